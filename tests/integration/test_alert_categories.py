"""Tests the stored status before alarms and the stored alert categories, and their backfill in older histories."""

import importlib

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from tests.support.project import make_model_settings, make_scores

RESULTS_QUERY = (
    "SELECT run_id, segment, variable, psi_status, categories FROM monitor_results ORDER BY run_id, result_number"
)
RUNS_QUERY = "SELECT alarms, alarm_categories FROM monitor_runs ORDER BY id"
POOLED_CONTEXT_QUERY = "SELECT count(*) FROM monitor_results WHERE status = 'context' AND pooled_p_value <= alpha / 3"
COLUMNS = ["stable", "drifted", "missing", "missing_and_drifted", "outliers"]


def make_frame(period, row_count):
    generator = np.random.default_rng(row_count)
    return make_scores(
        period, row_count, **{column: generator.normal(50, 5, row_count) for column in (*COLUMNS, "context")}
    )


def make_faulty_frame(period, row_count):
    frame = make_frame(period, row_count)
    is_missing = frame.index % 3 == 0
    return frame.assign(
        drifted=frame.drifted + 5,
        context=frame.context + 3,
        missing=frame.missing.mask(is_missing),
        missing_and_drifted=(frame.missing_and_drifted + 5).mask(is_missing),
        outliers=frame.outliers.mask(frame.index % 50 == 0, 999),
        channel=frame.channel.mask(frame.index % 50 == 1, "partner"),
    )


def rebuild_columns_with_migration(connection):
    connection.exec_driver_sql("ALTER TABLE monitor_results DROP COLUMN psi_status")
    connection.exec_driver_sql("ALTER TABLE monitor_results DROP COLUMN categories")
    connection.exec_driver_sql("ALTER TABLE monitor_runs DROP COLUMN alarm_categories")
    migration = importlib.import_module("psi_monitor.history.migrations.versions.0003_third_schema")
    with Operations.context(MigrationContext.configure(connection)):
        migration._add_psi_statuses()
        migration._add_result_categories()
        migration._add_alarm_categories()


@pytest.fixture
def connection(project, new_history):
    """Yield a connection to a history with each kind of alert."""
    url = new_history()
    model = make_model_settings(
        variables={column: {} for column in COLUMNS} | {"context": {"role": "context"}},
        segments=["channel"],
        population="new_each_month",
    )
    project.start(model, development=make_frame("2025-01", 2000), history=url)
    project.run(make_faulty_frame("2025-02", 5000))
    # Few enough rows to be pooled.
    project.run(make_faulty_frame("2025-03", 60))
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def test_migration_backfills_the_values_that_a_run_stores(connection):
    stored_results = connection.exec_driver_sql(RESULTS_QUERY).all()
    stored_runs = connection.exec_driver_sql(RUNS_QUERY).all()
    overall_results = {
        row.variable: (row.psi_status, row.categories) for row in stored_results if row.run_id == 1 and not row.segment
    }
    assert {column: overall_results[column] for column in COLUMNS} == {
        "stable": ("stable", ""),
        "drifted": ("critical", "population"),
        "missing": ("critical", "data"),
        "missing_and_drifted": ("critical", "data,population"),
        "outliers": ("stable", "data"),
    }
    assert (1, "channel=partner", "channel", "inconclusive", "population") in stored_results
    assert stored_runs == [("volume", "data")] * 2
    assert connection.scalar(sa.text(POOLED_CONTEXT_QUERY))

    rebuild_columns_with_migration(connection)

    assert connection.exec_driver_sql(RESULTS_QUERY).all() == stored_results
    assert connection.exec_driver_sql(RUNS_QUERY).all() == stored_runs
