"""Tests that a history from any release migrates without data loss.

`tests/fixtures/histories/` has one dump for each schema version, created by `make_history`.
"""

import json
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from psi_monitor.history.database import VERSION_TABLE, list_schema_versions
from psi_monitor.history.tables import metadata
from tests.support.histories import FIXTURE_DIRECTORY, MODEL, restore_history
from tests.support.project import make_model_settings, make_scores

BINS_QUERY = """SELECT segment, variable, bin_number, label, expected_count, actual_count, expected_share, actual_share,
    contribution FROM psi_bins ORDER BY 1, 2, 3"""


def make_history(project, mailbox):
    """Write the fixture files for the latest schema, with rows in every table. Run it once for each new schema."""
    project.start(MODEL, email=mailbox.build_settings())
    labelled_frames = [make_scores(period, 60, bad=[0, 0, 1] * 20) for period in ("2024-11", "2024-12")]
    project.load(*labelled_frames)
    outcome = {"column": "bad", "window": 1}
    project.configure(
        MODEL,
        make_model_settings(
            "labelled", development={"from": "2024-11", "to": "2024-11"}, variables=[], outcomes=[outcome]
        ),
    )
    project("freeze")
    project.run(make_scores("2025-02", 60), "--model", "labelled", "--no-send")
    project.configure(MODEL)
    project.run(make_scores("2025-02", shift=1))
    project.run(make_scores("2025-02", shift=0.5), "--no-send", "--reason", "Wrong extract", "--approved-by", "CRO")
    project("ack", "--period", "2025-02", "--owner", "Model risk", "--note", "Known", "--due", "2025-04-01")
    (project.directory / "data" / "2025-02.csv").unlink()
    project("run", "--period", "2025-02", code=1)
    project.query("INSERT INTO monitor_markers VALUES ('token', '2025-03-01 06:00:00')")
    version = list_schema_versions()[-1]
    with closing(sqlite3.connect(project.directory / "history.db")) as connection:
        (FIXTURE_DIRECTORY / f"{version}.sql").write_text("\n".join(connection.iterdump()) + "\n", "utf-8")
    (FIXTURE_DIRECTORY / f"{version}.json").write_text(json.dumps(project.query_history()) + "\n")


def count_table_rows(project, table_names):
    return [project.query(f"SELECT count(*) FROM {name}")[0][0] for name in table_names]


@pytest.mark.parametrize("version", list_schema_versions())
def test_history_of_each_schema_migrates_without_data_loss(project, version):
    restore_history(project, version)
    table_names = [name for (name,) in project.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    table_names = [name for name in table_names if name != "monitor_bins"] + ["psi_bins"]
    row_counts_before = count_table_rows(project, table_names)
    bin_rows_before = project.query(BINS_QUERY)
    project.configure(MODEL)
    expected_rows = json.loads((FIXTURE_DIRECTORY / f"{version}.json").read_text())
    column_names = list(expected_rows[0])
    assert [{name: row[name] for name in column_names} for row in project.query_history()] == expected_rows
    assert "Every figure matches" in project("audit", "--period", "2025-02").err
    project("report")
    assert "Model risk: Known" in project.read_page("index.html")
    assert "matches the configuration" in project("check", code=None).out
    assert all(row_counts_before)
    expected_bin_rows = [(*values, pytest.approx(contribution, rel=1e-14)) for *values, contribution in bin_rows_before]
    assert project.query(BINS_QUERY) == expected_bin_rows
    assert count_table_rows(project, table_names) == row_counts_before


@pytest.mark.parametrize("version", list_schema_versions())
def test_migration_sends_no_email_but_later_correction_does(project, mailbox, version):
    restore_history(project, version)
    project.configure(MODEL, email=mailbox.build_settings())
    project("send")
    assert not mailbox.messages
    project.run(make_scores("2025-02"), "--no-send", "--reason", "Wrong extract", "--approved-by", "CRO")
    project("send")
    assert ["Update for February 2025: No alerts" in message["Subject"] for message in mailbox.messages] == [True]


def test_migration_marks_run_of_open_period_as_provisional(project):
    restore_history(project, "0001")
    project.query("UPDATE monitor_runs SET recorded_at = '2025-02-20 10:00:00' WHERE revision = 1")
    project.configure(MODEL)
    project("audit", "--period", "2025-02")
    assert project.query("SELECT provisional, is_reported FROM psi_revisions ORDER BY revision") == [(1, 0), (0, 1)]


def test_migrated_schema_matches_table_definitions(project, new_history):
    url = new_history()
    project.start(history=url)
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_history_from_newer_release_is_rejected_and_unmodified(project):
    project.start()
    project.query(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    content_before = (project.directory / "history.db").read_bytes()
    for command in ("freeze", "run", "history", "send"):
        assert "from a newer release" in project(command, code=2).err
    assert (project.directory / "history.db").read_bytes() == content_before
