"""Quarterly and weekly periods, and dates that need a `date_format`."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.domain.periods import EPOCH, FREQUENCIES, QUARTERLY_FREQUENCY, WEEKLY_FREQUENCY, Period, parse_period
from psi_monitor.sources.dates import UNDATED, DateOptions, DateParser
from psi_monitor.sources.files.source import FileSource
from tests.support.engines import count_by_period
from tests.support.mailbox import get_text_body
from tests.support.project import (
    SHARED_DATA,
    find_dead_links,
    make_labelled_scores,
    make_model_settings,
    make_scores,
    needs_shared_data,
    run_cli,
)

WEEKLY_MODEL = make_model_settings(
    "fast", period="week", development={"from": "2025-W02", "to": "2025-W04"}, period_column="day"
)
QUARTERLY_MODEL = make_model_settings(
    "small", period="quarter", development={"from": "2025-Q1", "to": "2025-Q1"}, period_column="day"
)
# The last second before, and the first second of, ISO weeks 2020-W53 and 2021-W01.
NEW_YEAR_TIMESTAMPS = ("2020-12-27 23:59:59", "2020-12-28 00:00:00", "2021-01-03 23:59:59", "2021-01-04 00:00:00")


def add_day_column(frame):
    """Spread the rows of one month evenly over its days."""
    epoch_days = Period(frame.month.iloc[0]).epoch_days
    return frame.assign(day=pd.to_datetime(np.resize(epoch_days, len(frame)), unit="D"))


def test_period_of_every_day_matches_pandas():
    days = pd.date_range("1971-01-01", "2040-12-31")
    epoch_days = (days - pd.Timestamp(EPOCH)).days.to_numpy()
    expected_periods = {
        "month": days.strftime("%Y-%m"),
        "week": days.strftime("%G-W%V"),
        "quarter": days.to_period("Q").strftime("%Y-Q%q"),
    }
    for name, frequency in FREQUENCIES.items():
        periods = [frequency.get_period(ordinal) for ordinal in frequency.get_ordinals(epoch_days).tolist()]
        assert periods == list(expected_periods[name]) == sorted(periods)
        for epoch_day, period in zip(epoch_days.tolist()[::5], periods[::5], strict=True):
            assert epoch_day in period.epoch_days


def test_periods_and_ranges_are_parsed_from_user_input():
    assert [parse_period(text) for text in ("2026q1", "2026-w9", "2020-W53")] == ["2026-Q1", "2026-W09", "2020-W53"]
    for text in ("2025-W53", "2026-Q5", "2026-W00"):
        with pytest.raises(ValueError, match="is not a month, a quarter or a week"):
            parse_period(text)
    assert QUARTERLY_FREQUENCY.parse_period_range("2026-02", "2026-09") == ["2026-Q2", "2026-Q3"]
    january_weeks = WEEKLY_FREQUENCY.parse_period_range("2026-01", "2026-01")
    february_weeks = WEEKLY_FREQUENCY.parse_period_range("2026-02", "2026-02")
    assert january_weeks + february_weeks == WEEKLY_FREQUENCY.parse_period_range("2026-W01", "2026-W08")


@pytest.mark.parametrize(
    ("column", "first_week"),
    [
        (("timestamp", *NEW_YEAR_TIMESTAMPS), "2020-W52"),
        (("date", *(timestamp[:10] for timestamp in NEW_YEAR_TIMESTAMPS)), "2020-W52"),
        (("text", "27.12.2020", "28.12.2020", "03.01.2021", "04.01.2021"), "2020-W52"),
        (("text", "2020-W52", "2020-W53", "2020-W53", "2021-W01"), "2020-W52"),
        (("integer", "20241229", "20241230", "20250105", "20250106"), "2024-W52"),
        # Daylight saving time makes these weeks 167 and 169 hours long in London.
        (("timestamptz", "03-22 23:59:59", "03-23 00:00:00", "03-29 22:59:59", "03-29 23:00:00"), "2026-W12"),
        (("timestamptz", "10-18 22:59:59", "10-18 23:00:00", "10-25 23:59:59", "10-26 00:00:00"), "2026-W42"),
    ],
    ids=lambda argument: " ".join(argument[:2]) if isinstance(argument, tuple) else "",
)
def test_week_boundaries_are_correct_across_new_year_and_dst(engine, tmp_path, column, first_week):
    column_type, *values = column
    if column_type == "timestamptz":
        values = [f"2026-{value}+00:00" for value in values]
    date_options = DateOptions("Europe/London", frequency=WEEKLY_FREQUENCY)
    weeks = Period(first_week).list_periods_through(Period(first_week).shift(2))
    (tmp_path / "rows.csv").write_text("\n".join(["month,other", *(f"{value},1" for value in values)]))
    file_source = FileSource(tmp_path, "rows.csv", FileOptions(), "month", None, date_options)
    table = engine.create_table({"month": (column_type, *values)})
    sql_source = engine.create_source(table, date_options=date_options)
    for source in (sql_source, file_source):
        assert [result.counts.row_count for result in count_by_period(source, [], [], weeks).values()] == [1, 2, 1]
        assert source.list_periods() == weeks


@pytest.mark.parametrize(
    ("date_format", "column_type", "values"),
    [
        ("%y%m%d", "integer", ("991231", "101", "331", "401")),
        ("sas", "double", ("14609", "14610", "14700", "14701")),
        ("excel", "integer", ("36525", "36526", "36616", "36617")),
        ("%d%b%Y", "text", ("31DEC1999", "01JAN2000", "31MAR2000", "01APR2000")),
    ],
)
def test_date_format_is_applied_on_every_engine(engine, date_format, column_type, values):
    table = engine.create_table({"month": (column_type, *values)})
    source = engine.create_source(table, date_options=DateOptions(format=date_format, frequency=QUARTERLY_FREQUENCY))
    results = count_by_period(source, [], [], QUARTERLY_FREQUENCY.parse_period_range("1999-Q4", "2000-Q2"))
    assert [result.counts.row_count for result in results.values()] == [1, 2, 1]


def test_sas_format_parses_seconds_and_iso_dates_but_not_ambiguous_values():
    parse_day = DateParser("day", DateOptions(format="sas")).parse_day
    assert parse_day(14610 * 86_400 + 5) == parse_day("2000-01-01") == (date(2000, 1, 1) - EPOCH).days
    assert parse_day("01/02/2000") == parse_day(0) == UNDATED


def test_weekly_model_rejects_month_values(project):
    project.configure(WEEKLY_MODEL | {"period_column": "month"})
    project.load(make_scores("2025-01"))
    assert "can be parsed as a date or a week" in project("freeze", code=1).err


def test_unparsed_date_error_suggests_date_format_and_init_accepts_it(project, monkeypatch):
    monkeypatch.chdir(project.directory)
    project.load(*(make_scores(f"1993-0{month}", day=f"930{month}05") for month in range(1, 8)))
    project.configure(make_model_settings(development={"from": "1993-01", "to": "1993-01"}, period_column="day"))
    assert "set `date_format`" in project("freeze", code=1).err
    project.config.unlink()
    run_cli("init", "data/*.csv", "--period-column", "day", "--date-format", "%y%m%d", "--period", "quarter")
    project("freeze")
    assert {row["rows"] for row in project("run", "--period", "1993-Q2", "--format", "json").rows} == {6000}


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        (
            WEEKLY_MODEL | {"live": "2025-03"},
            "monitored by week, and 2025-03 is a month. Give a week, such as 2025-W09",
        ),
        (WEEKLY_MODEL | {"outcomes": [{"column": "bad", "window": 3}]}, "must be month or quarter"),
        (make_model_settings(date_format="yymmdd"), '"yymmdd" is not a valid date format'),
    ],
)
def test_invalid_period_settings_are_rejected(project, settings, expected_message):
    project.configure(settings)
    assert expected_message in project("freeze", code=2).err


@pytest.fixture
def mixed_project(project, mailbox):
    """Return a frozen project with a monthly, a weekly and a quarterly model, whose score drifts from April."""
    project.configure(make_model_settings(), WEEKLY_MODEL, QUARTERLY_MODEL, email=mailbox.build_settings())
    project.load(*(add_day_column(make_scores(f"2025-0{month}", 4000, shift=month > 3)) for month in range(1, 8)))
    project("freeze")
    return project


def test_commands_support_mixed_frequencies_in_one_project(mixed_project, mailbox, set_clock):
    project = mixed_project
    project("run", "--from", "2025-04", "--to", "2025-05")
    assert {row["model"]: row["period"] for row in project.query_history()} == {"loans": "2025-05", "fast": "2025-W21"}

    set_clock("2025-07-08")
    project("run")
    subject_prefixes = sorted(mail["Subject"].partition(" is critical")[0] for mail in mailbox.messages)
    assert subject_prefixes == ["[PSI] June 2025: loans", "[PSI] Q2 2025: small", "[PSI] Week 27, 2025: fast"]
    assert "Alerting since Week 14, 2025" in get_text_body(mailbox.messages[-1])
    index_page = project.read_page("index.html")
    for model_page in ("2025-06/models/loans", "2025-Q2/models/small", "2025-W27/models/fast"):
        assert f'"{model_page}.html"' in index_page

    project("report", "--from", "2025-Q2", "--to", "2025-Q2")
    committee_report = project.read_page("pack-2025-Q2-2025-Q2.html")
    for expected_text in ("Jun 2025", "W26 2025", "small"):
        assert expected_text in committee_report
    assert not find_dead_links(project.directory / "reports")
    assert "fast" not in project.read_page("2025-06/index.html")

    assert {row["period"] for row in project.query_history("--from", "2025-06", "--to", "2025-06")} == {"2025-06"}
    assert {row["period"] for row in project.query_history("--from", "2025-Q2", "--model", "small")} == {"2025-Q2"}
    status_rows = project("status", "--format", "json", code=1).rows
    assert [row["never_run"] for row in status_rows] == ["", "2025-W22 to 2025-W26", ""]
    assert "Every figure matches" in project("audit", "--from", "2025-Q2").err
    project("ack", "--model", "fast", "--period", "2025-W27", "--owner", "Risk", "--note", "Seen")
    assert "Give a week" in project("run", "--model", "fast", "--period", "2025-06", code=2).err
    assert "2025-W14 to 2025-W27" in project("history", "--format", "chart").out


def test_chinese_pages_use_quarter_and_week_names(mixed_project):
    mixed_project.configure(language="zh")
    for period, period_name, unit in (("2025-Q2", "2025年第2季度", "本季度"), ("2025-W20", "2025年第20周", "本周")):
        mixed_project("run", "--period", period)
        page = mixed_project.read_page(f"{period}/report.html")
        assert period_name in page
        assert unit in page
        assert "本月" not in page


def test_weekly_model_accepts_dated_thresholds_and_has_smaller_alpha(mixed_project):
    entry = {"from": "2025-W21", "watch": 5, "warning": 6, "critical": 7, "approved_by": "CRO", "reason": "Launch"}
    mixed_project.configure(make_model_settings(), WEEKLY_MODEL | {"thresholds": [entry]})
    mixed_project("run", "--from", "2025-05", "--to", "2025-05")
    rows = mixed_project.query("SELECT period, level, alpha FROM psi_results WHERE variable = 'score' ORDER BY period")
    assert [level for _, level, _ in rows] == ["critical"] * 4 + ["stable"]
    monthly_alpha, weekly_alpha = [alpha for _, _, alpha in rows[:2]]
    assert weekly_alpha == pytest.approx(monthly_alpha * 12 / 52)


def test_frequency_cannot_change_after_first_freeze(project):
    project.start(development=add_day_column(make_scores("2025-01")))
    project.configure(QUARTERLY_MODEL | {"name": "loans"})
    approval_flags = ("--from", "2025-Q3", "--approved-by", "CRO", "--reason", "Small")
    for command in (("freeze", *approval_flags), ("run", "--period", "2025-02"), ("check",)):
        output = project(*command, code=2)
        assert "frozen with period: month" in output.out + output.err
    assert project.query("SELECT period, status FROM psi_runs") == [("2025-02", "failed")]


def test_quarterly_cohort_is_evaluated_only_when_fully_mature(project):
    project.configure(QUARTERLY_MODEL | {"period_column": "month", "outcomes": [{"column": "bad", "window": 3}]})
    project.load(*(make_labelled_scores(f"2025-{month:02}", 1000) for month in range(1, 13)))
    project("freeze")
    project("run", "--from", "2025-Q2", "--to", "2025-Q4")
    cohorts = project.query("SELECT period, judged_in, \"rows\" FROM psi_performance WHERE status <> 'pending'")
    assert cohorts == [("2025-Q2", "2025-Q4", 3000)]


def compute_smoothed_shares(values, edges):
    bin_counts, _ = np.histogram(values, [-np.inf, *edges, np.inf])
    return np.maximum(bin_counts / len(values), 1e-6)


@needs_shared_data
def test_quarterly_psi_of_real_loans_matches_independent_calculation(project):
    edges_by_variable = {"Term": [60, 84, 120, 240], "GrAppv": [30_000, 60_000, 150_000, 400_000], "NoEmp": [2, 3, 6]}
    settings = {
        "source": {"file": str(SHARED_DATA / "sba_loans.csv")},
        "period_column": "ApprovalDate",
        "score": None,
        "date_format": "sas",
        "development": {"from": "2000-Q1", "to": "2003-Q4"},
        "variables": {variable: {"edges": edges} for variable, edges in edges_by_variable.items()},
    }
    project.configure(QUARTERLY_MODEL | settings)
    project("freeze")
    project("run", "--from", "2004-Q1", "--to", "2010-Q3")

    loans = pd.read_csv(SHARED_DATA / "sba_loans.csv")
    approval_dates = pd.to_datetime(loans.ApprovalDate, unit="D", origin="1960-01-01")
    quarters = approval_dates.dt.to_period("Q").dt.strftime("%Y-Q%q")
    history_rows = project.query_history()
    for row in history_rows:
        values = loans[row["variable"]]
        edges = edges_by_variable[row["variable"]]
        expected_shares = compute_smoothed_shares(values[quarters.between("2000-Q1", "2003-Q4")], edges)
        actual_shares = compute_smoothed_shares(values[quarters == row["period"]], edges)
        reference_psi = np.sum((actual_shares - expected_shares) * np.log(actual_shares / expected_shares))
        assert row["psi"] == pytest.approx(reference_psi, abs=1e-9)
    assert len(history_rows) == 27 * 3
