"""Instants on a period boundary of a non-UTC zone require `timezone`, although warehouses store no offset."""

from datetime import UTC, datetime

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from psi_monitor.domain.periods import MONTHLY_FREQUENCY, QUARTERLY_FREQUENCY, WEEKLY_FREQUENCY, Period
from psi_monitor.errors import DataError
from psi_monitor.sources.dates import UNDATED, DateOptions, DateParser
from tests.support.engines import count_by_period
from tests.support.project import make_model_settings, make_scores

JUNE = [Period("2025-06")]


def create_source(engine, instants, timezone=None, **date_options):
    if engine.name == "sqlite":
        pytest.skip("SQLite has no timestamp type with a time zone")
    table = engine.create_table({"month": ("timestamptz", *(f"2025-{instant}+00:00" for instant in instants))})
    return engine.create_source(table, date_options=DateOptions(timezone, **date_options))


@pytest.mark.parametrize(
    ("instants", "frequency", "period"),
    [
        (["05-31 16:00:00", "06-30 16:00:00"], MONTHLY_FREQUENCY, "2025-06"),
        (["05-31 18:30:00"], MONTHLY_FREQUENCY, "2025-06"),
        (["06-01 03:59:59", "07-01 03:59:59"], MONTHLY_FREQUENCY, "2025-06"),
        (["03-31 16:00:00", "04-30 16:00:00", "05-31 16:00:00", "06-30 16:00:00"], QUARTERLY_FREQUENCY, "2025-Q2"),
        (["06-08 16:00:00", "06-15 16:00:00"], WEEKLY_FREQUENCY, "2025-W24"),
    ],
    ids=["Shanghai", "Kolkata", "New York", "quarter", "week"],
)
def test_boundary_instants_without_timezone_are_rejected(engine, instants, frequency, period):
    source = create_source(engine, instants, frequency=frequency)
    with pytest.raises(DataError, match="Set timezone"):
        count_by_period(source, [], [], [Period(period)])


@pytest.mark.parametrize(("timezone", "row_count"), [("Asia/Shanghai", 2), ("UTC", 1)])
def test_timezone_determines_period(engine, timezone, row_count):
    source = create_source(engine, ["05-31 16:00:00", "05-31 16:00:00", "06-30 16:00:00"], timezone=timezone)
    assert count_by_period(source, [], [], JUNE)["2025-06"].counts.row_count == row_count


@pytest.mark.parametrize(
    "instants",
    [
        ["06-01 00:00:00"],
        ["06-30 23:59:59"],
        ["06-30 17:23:05"],
        ["06-10 16:00:00", "06-20 16:00:00", "06-30 16:00:00"],
    ],
    ids=["midnight", "last second", "batch time", "daily"],
)
def test_other_instants_are_read_in_utc(engine, instants):
    assert count_by_period(create_source(engine, instants), [], [], JUNE)["2025-06"].counts.row_count == len(instants)


def test_placeholder_instant_is_undated():
    instants = pa.array([datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)])
    assert DateParser("month", DateOptions(None)).parse_period_ordinals(instants).tolist() == [UNDATED]


@pytest.mark.parametrize("source_type", ["duckdb", "parquet in UTC"])
def test_shanghai_snapshots_are_rejected_until_init_sets_timezone(project, monkeypatch, source_type):
    monkeypatch.chdir(project.directory)
    frame = pd.concat(make_scores(period) for period in MONTHLY_FREQUENCY.parse_period_range("2025-01", "2025-06"))
    frame["month"] = pd.to_datetime(frame.month).dt.tz_localize("Asia/Shanghai").dt.tz_convert("UTC")
    frame.to_parquet("loans")
    source = {"file": "loans"}
    init_options = []
    if source_type == "duckdb":
        with duckdb.connect("warehouse.db") as connection:
            connection.execute("CREATE TABLE loans AS FROM read_parquet('loans')")
        source = {"table": "loans"}
        init_options = ["--warehouse", "duckdb:///warehouse.db"]
    project.configure(make_model_settings(source=source), warehouse="duckdb:///warehouse.db")
    assert "Set timezone" in project("freeze", code=1).err

    project.config.unlink()
    project("init", "loans", *init_options)
    assert "timezone: Asia/Shanghai" in project.config.read_text()
    project("freeze")
    project("run", "--period", "2025-06")
    assert project.get_results("2025-06")["score"]["rows"] == 2000
