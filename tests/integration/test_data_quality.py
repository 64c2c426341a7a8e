"""Data quality checks detect faults that bin shares do not reveal, and raise no alarm on healthy data."""

import calendar

import numpy as np
import pandas as pd
import pytest

from psi_monitor import psi
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from psi_monitor.metrics.significance import compute_fisher_p_value, compute_multinomial_probability
from tests.support.histories import MODEL, restore_history
from tests.support.mailbox import get_text_body
from tests.support.project import make_model_settings, make_scores

VARIABLES = ["income", "channel", "age", "flag"]


def make_applications(period, row_count=3000, day_offsets=None):
    """Return applications dated at random among `day_offsets`, or among all days of the month."""
    frame = make_scores(period, row_count)
    first_day = pd.Timestamp(period)
    generator = np.random.default_rng([int(period.replace("-", "")), 1])
    dates = first_day + pd.to_timedelta(generator.choice(day_offsets or first_day.days_in_month, row_count), "D")
    return frame.assign(
        day=dates.strftime("%Y-%m-%d"),
        id=[f"{period}/{index}" for index in range(row_count)],
        age=generator.normal(40, 9, row_count).round(1),
        flag=np.where(generator.random(row_count) < 0.005, "Y", "N"),
        channel=frame.channel.mask(generator.random(row_count) < 0.01, "partner"),
    )


def start_project(project, development_frames, mailbox=None, **overrides):
    project.load(*development_frames[1:])
    window = {"from": development_frames[0].month[0], "to": development_frames[-1].month[0]}
    defaults = {"period_column": "day", "variables": VARIABLES, "development": window}
    model = make_model_settings(**defaults | overrides)
    settings = {"email": mailbox.build_settings()} if mailbox else {}
    return project.start(model, development=development_frames[0], **settings)


def get_alarms(project, period=None):
    """Return the alarms of `period`, or of all periods, as "variable check" or "check"."""
    records = project.query(
        "SELECT period, variable, alarms FROM psi_history UNION SELECT period, NULL, alarms FROM psi_runs"
    )
    labels = set()
    for record_period, variable, check_names in records:
        if period not in (None, record_period):
            continue
        for check_name in filter(None, check_names.split(",")):
            labels.add(f"{variable} {check_name}" if variable else check_name)
    return labels


def test_probabilities_match_reference_values():
    assert compute_fisher_p_value(0, 1400, 5, 70) == pytest.approx(2.13032e-7, rel=1e-5)
    assert compute_multinomial_probability(np.array([140, 120, 140])) == pytest.approx(0.00207206, rel=1e-5)


def build_income_fault(share, value):
    """Return a function that replaces `share` of the incomes with `value`."""
    return lambda frame: frame.assign(income=frame.income.mask(np.arange(len(frame)) % 100 < 100 * share, value))


def rescale_top_decile(frame):
    return frame.assign(income=frame.income.mask(frame.income > frame.income.quantile(0.9), frame.income * 1000))


def duplicate_some_rows(frame):
    return pd.concat([frame[:2000], frame[:1200]])


FAULTS = {
    "10% of incomes are -999": (build_income_fault(0.1, -999), "income tail", "far below"),
    "10% of incomes are 0": (build_income_fault(0.1, 0), "income tail", "exactly 0"),
    "8% of incomes are 999999999": (build_income_fault(0.08, 999_999_999), "income tail", "far above"),
    "the top decile is in another unit": (rescale_top_decile, "income tail", "far above"),
    "every row is loaded twice": (lambda frame: pd.concat([frame[:1600]] * 2), "doubled", "multiple of 2"),
    "60% are loaded twice": (duplicate_some_rows, "duplicates", "37.5% of the rows repeat"),
    "the load stops on the 16th": (lambda frame: frame[frame.day <= "2025-03-16"], "cut_short", "last 7 days"),
    "40% are dated 1970": (
        lambda frame: frame.assign(day=frame.day.mask(frame.index % 5 < 2, "1970-01-01")),
        "undated",
        "lost their period",
    ),
    "the month is a copy of the previous one": (
        lambda _: make_applications("2025-02").assign(month="2025-03", day=make_applications("2025-03").day),
        "repeat",
        "those of February 2025",
    ),
}


@pytest.mark.parametrize("fault_name", FAULTS)
def test_data_fault_raises_alarm_and_sets_data_status(project, mailbox, fault_name):
    inject_fault, expected_alarm, expected_message = FAULTS[fault_name]
    start_project(
        project, [make_applications("2025-01")], mailbox, key="id" if expected_alarm == "duplicates" else None
    )
    project.run(make_applications("2025-02"))
    assert get_alarms(project) == set()
    project.run(inject_fault(make_applications("2025-03")))
    assert get_alarms(project) == {expected_alarm}
    assert expected_message in get_text_body(mailbox.messages[0])
    data_status, population_status, status = project.query(
        "SELECT data_status, population_status, status FROM psi_runs"
    )[-1]
    assert status == data_status
    assert status != population_status
    assert population_status == "stable"
    project("audit", "--period", "2025-03")


@pytest.mark.parametrize(
    ("inject_fault", "expected_alarm", "expected_message"),
    [
        (lambda frame: frame[frame.channel != "partner"], "channel vanished", "no rows in partner"),
        (lambda frame: frame.assign(flag="N"), "flag vanished", "no rows in Y"),
    ],
)
def test_vanished_rare_category_raises_alarm(project, inject_fault, expected_alarm, expected_message):
    start_project(project, [make_applications("2025-01", 50_000)])
    assert expected_message in project.run(inject_fault(make_applications("2025-02", 50_000))).err
    assert get_alarms(project) == {expected_alarm}


def test_vanished_segment_inside_category_group_raises_alarm(project):
    groups = {"channel": {"groups": [["web", "partner"], ["branch", "broker"]]}}
    start_project(project, [make_applications("2025-01", 9000)], variables=groups, segments=["channel"])
    project.run(make_applications("2025-02", 9000).query("channel != 'partner'"))
    assert get_alarms(project) == {"channel vanished"}


def test_drift_leaves_data_status_stable(project):
    project.start()
    project.run(make_scores("2025-02", shift=1))
    project("run", "--period", "2025-03", code=1)
    assert project.query("SELECT data_status, population_status FROM psi_runs ORDER BY period") == [
        ("stable", "critical"),
        ("no_data", "no_data"),
    ]


def test_first_period_volume_is_compared_with_development_volume(project):
    start_project(project, [make_applications("2025-01")])
    project.run(make_applications("2025-02", 360))
    assert get_alarms(project) == {"volume"}


def test_separate_development_source_sets_no_expected_volume(project):
    project.start(make_model_settings(development={"source": {"file": "data/2025-01.csv"}}))
    project.run(make_scores("2025-02", 360))
    assert get_alarms(project) == set()


def run_periods(project, frames):
    project.load(*frames)
    project("run", "--from", frames[0].month[0], "--to", frames[-1].month[0])


MONITORED_PERIODS = MONTHLY_FREQUENCY.parse_period_range("2025-02", "2026-01")


def test_gradual_volume_decline_raises_volume_trend_alarm(project):
    start_project(project, [make_applications("2025-01", 20_000)])
    run_periods(
        project,
        [make_applications(period, round(20_000 * 0.75**index)) for index, period in enumerate(MONITORED_PERIODS, 1)],
    )
    assert get_alarms(project) == get_alarms(project, MONITORED_PERIODS[-1]) == {"volume_trend"}


def test_small_steady_portfolio_raises_no_volume_alarm(project):
    project.start(make_model_settings(development={"source": {"file": "data/2025-01.csv"}}))
    row_counts = [10, 11, 4, 10, 9, 21, 10, 12, 3, 9, 10, 22]
    run_periods(
        project,
        [make_scores(period, row_count) for period, row_count in zip(MONITORED_PERIODS, row_counts, strict=True)],
    )
    assert not get_alarms(project) & {"volume", "volume_trend"}


def make_friday_applications(period):
    days = pd.date_range(period, periods=pd.Timestamp(period).days_in_month)
    return make_applications(period, day_offsets=[day.day - 1 for day in days if day.day_of_week == calendar.FRIDAY])


@pytest.mark.parametrize(
    "make_frame",
    [
        lambda index, period: make_applications(period).pipe(
            lambda frame: frame.assign(age=frame.index % 48 + 12 + index)
        ),
        lambda _, period: make_friday_applications(period),
        lambda index, period: make_applications(period, round(3000 * 1.1**index)),
    ],
    ids=["ageing portfolio", "weekly load", "steady growth"],
)
@pytest.mark.slow
def test_healthy_data_raises_no_alarm(project, make_frame):
    start_project(project, [make_frame(0, "2025-01")], key="id")
    run_periods(project, [make_frame(index, period) for index, period in enumerate(MONITORED_PERIODS, 1)])
    assert get_alarms(project) == set()


def test_check_limit_applies_from_its_effective_period(project):
    entry = {"from": "2025-03", "variable": "income", "alarms": {"tail": "off"}, "approved_by": "A", "reason": "B"}
    start_project(project, [make_applications("2025-01")], thresholds=[entry])
    run_periods(project, [build_income_fault(0.1, 0)(make_applications(period)) for period in MONITORED_PERIODS[:2]])
    assert get_alarms(project, "2025-02") == {"income tail"}
    assert get_alarms(project, "2025-03") == set()


def test_missing_key_column_is_reported(project):
    start_project(project, [make_applications("2025-01")], key="id")
    assert 'no column "id"' in project.run(make_applications("2025-02").drop(columns="id"), code=1).err
    assert "Duplicates could not be counted" in project.read_page("index.html")


@pytest.mark.parametrize(
    "transform", [lambda values: values + 90, lambda values: values * 100, lambda values: values / 100]
)
def test_shift_in_nonzero_values_is_detected_among_many_zeros(transform):
    generator = np.random.default_rng(0)
    expected = generator.integers(1, 30, 5000) * (generator.random(5000) < 0.08)
    actual = generator.integers(1, 30, 5000) * (generator.random(5000) < 0.08)
    assert psi(expected, actual).status == "stable"
    assert psi(expected, np.where(actual > 0, transform(actual), 0)).level == "critical"


def test_low_cardinality_values_get_one_bin_each():
    expected = np.repeat([0, 1, 2, 3], [600, 300, 60, 40])
    actual = np.repeat([0, 1, 2, 3], [600, 300, 10, 90])
    assert psi(expected, actual).psi == pytest.approx(0.130134, abs=1e-6)


def make_postcodes(seed, row_count):
    shares = 1 / np.arange(1, 801)
    return [f"P{index}" for index in np.random.default_rng(seed).choice(800, row_count, p=shares / shares.sum())]


@pytest.mark.parametrize(("expected_size", "actual_size"), [(1000, 50_000), (3000, 3000), (20_000, 500)])
def test_high_cardinality_categories_do_not_breach_on_rare_unseen_values(expected_size, actual_size):
    statuses = {
        psi(make_postcodes(seed, expected_size), make_postcodes(seed + 99, actual_size)).status for seed in range(10)
    }
    assert statuses <= {"stable", "inconclusive"}


def test_frequent_unseen_value_among_high_cardinality_categories_is_reported():
    result = psi(make_postcodes(0, 5000), make_postcodes(1, 4500) + ["UNKNOWN"] * 500)
    assert result.alarms == ("unseen",)
    assert next(iter(result.unseen)) == "UNKNOWN"


def test_new_segment_is_rejected_after_development_rows_change(project):
    project.start()
    project.load(make_scores("2025-01", 3000, shift=2))
    project.configure(make_model_settings(segments=["channel"]))
    assert "--from" in project("freeze", code=2).err
    assert project.query("SELECT count(*) FROM monitor_baselines") == [(1,)]


def test_freeze_rejects_sample_under_30_rows(project):
    project.configure()
    project.load(make_scores("2025-01", 29))
    assert "29 rows" in project("freeze", code=1).err


def test_score_that_is_also_segment_column_keeps_its_groups(project):
    score = {"column": "channel", "groups": [["web"], ["branch", "broker"]]}
    project.start(make_model_settings(score=score, variables=["income"], segments=["channel"]))
    project.run(make_scores("2025-02"))
    assert ("branch, broker",) in project.query("SELECT label FROM psi_bins WHERE variable = 'channel'")


def make_month_end_scores():
    frames = []
    for period in MONTHLY_FREQUENCY.parse_period_range("2025-01", "2025-06"):
        last_day = period.exclusive_end.toordinal() - period.first_day.toordinal()
        frames.append(make_scores(period).assign(stamp=f"{period}-{last_day} 23:59:59"))
    frame = pd.concat(frames).drop(columns="month")
    return frame.assign(stamp=pd.to_datetime(frame.stamp).dt.tz_localize("America/New_York"))


@pytest.mark.parametrize("file_format", ["csv", "parquet", "parquet in UTC"])
def test_month_end_timestamps_with_offset_require_timezone(project, file_format, monkeypatch):
    monkeypatch.chdir(project.directory)
    frame = make_month_end_scores()
    if "UTC" in file_format:
        frame = frame.assign(stamp=frame.stamp.dt.tz_convert("UTC"))
    if file_format == "csv":
        frame.to_csv("data", index=False)
    else:
        frame.to_parquet("data")
    project.configure(
        make_model_settings(
            source={"file": "data"}, period_column="stamp", development={"from": "2025-02", "to": "2025-02"}
        )
    )
    assert "Set timezone" in project("freeze", code=1).err
    project.configure(timezone="UTC")
    assert "matches" not in project("check").out
    project.config.unlink()
    project("init", "data")
    assert "timezone: America/New_York" in project.config.read_text()
    assert "rows from 2025-01 to 2025-06" in project.config.read_text()
    project("freeze")


@pytest.mark.parametrize("is_development_unchanged", [True, False])
def test_migrated_history_gets_data_quality_checks_from_first_unevaluated_period(project, is_development_unchanged):
    restore_history(project, "0001")
    project.configure(MODEL)
    project.load(
        make_scores("2025-01", 3000, shift=0 if is_development_unchanged else 1), make_scores("2025-02", shift=0.5)
    )
    assert "tail" in project("check").out
    project.run(make_scores("2025-03").query("channel != 'web'"))
    assert "not frozen in this baseline" in project.read_page("index.html")
    assert ("could not be added" in project("freeze").err) != is_development_unchanged
    april = make_scores("2025-04")
    project.run(april.assign(score=april.score.mask(april.index < 60, -999)))
    project("run", "--from", "2025-02", "--to", "2025-04")
    expected_alarms = {"channel vanished", "score tail"} if is_development_unchanged else {"channel vanished"}
    assert get_alarms(project) == expected_alarms
    assert ("not frozen in this baseline" in project.read_page("index.html")) != is_development_unchanged
    assert project.query("SELECT count(*) FROM monitor_runs") == [(4,)]
    for period in ("2025-02", "2025-03", "2025-04"):
        project("audit", "--period", period)


def test_run_skips_the_row_counts_of_a_disabled_check(project):
    start_project(project, [make_applications("2025-01")], key="id", alarms={"duplicates": "off"})
    project.run(make_applications("2025-02"))
    [(counts_json,)] = project.query("SELECT counts_json FROM monitor_runs")
    assert "closing_rows" in counts_json
    assert "distinct_keys" not in counts_json
