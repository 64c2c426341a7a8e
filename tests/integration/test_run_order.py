"""Results and pages depend on the stored counts, and not on the order of the runs."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from psi_monitor import Monitor
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from tests.support.project import Project, extract_text, make_labelled_scores, make_model_settings, make_scores

PERIODS = MONTHLY_FREQUENCY.parse_period_range("2025-02", "2025-07")
POOLING_SETTINGS = {"population": "new_each_month"}
RESULTS_QUERY = """SELECT period, variable, status, alarms, pooled_months, round(pooled_psi, 9), round(psi_previous, 9)
    FROM psi_results WHERE is_latest ORDER BY 1, 2"""
RUNS_QUERY = "SELECT period, status, alarms, performance_status FROM psi_runs ORDER BY 1"
PERFORMANCE_QUERY = """SELECT period, status, bads, pooled_from, round(pooled_ratio, 9) FROM psi_performance
    ORDER BY 1"""
SCORES_QUERY = "SELECT period, round(expected_bad_rate, 9) FROM psi_scores ORDER BY 1"


def run_in_reverse(monitor):
    for period in reversed(PERIODS):
        monitor.measure_periods([period])


def run_concurrently(monitor):
    with ThreadPoolExecutor(len(PERIODS)) as executor:
        list(executor.map(lambda period: Monitor(monitor.config).measure_periods([period]), reversed(PERIODS)))


def create_projects(tmp_path, configured_model, development, frames):
    """Return a project that was run in order, and one that is only frozen."""
    projects = Project(tmp_path / "ordered"), Project(tmp_path / "unordered")
    for project in projects:
        project.start(configured_model, development=development)
        project.load(*frames)
    Monitor.from_file(projects[0].config).measure_periods(PERIODS)
    return projects


@pytest.mark.parametrize("run_periods", [run_in_reverse, run_concurrently])
@pytest.mark.slow
def test_pooled_statuses_and_volume_alarms_do_not_depend_on_run_order(tmp_path, run_periods):
    frames = [make_scores(period, 400 if period == PERIODS[-1] else 70, shift=0.45) for period in PERIODS]
    ordered_project, unordered_project = create_projects(
        tmp_path, make_model_settings(**POOLING_SETTINGS), make_scores("2025-01", 3000), frames
    )
    run_periods(Monitor.from_file(unordered_project.config))
    assert ordered_project.query(
        "SELECT 1 FROM psi_history WHERE pooled_months > 1 AND status IN ('warning', 'critical')"
    )
    for query in (RESULTS_QUERY, RUNS_QUERY):
        assert unordered_project.query(query) == ordered_project.query(query)
    unordered_project("audit", "--from", PERIODS[0])


@pytest.mark.parametrize("run_periods", [run_in_reverse, run_concurrently])
@pytest.mark.slow
def test_cohort_statuses_do_not_depend_on_run_order(tmp_path, run_periods):
    frames = [make_labelled_scores(period, 150, odds=4 if period == "2025-03" else 1.3) for period in PERIODS]
    model_with_outcome = make_model_settings(
        outcomes=[{"column": "bad", "window": 1, "lag": 0}], alarms={"volume": "off"}, **POOLING_SETTINGS
    )
    ordered_project, unordered_project = create_projects(
        tmp_path, model_with_outcome, make_labelled_scores("2025-01"), frames
    )
    run_periods(Monitor.from_file(unordered_project.config))
    assert ordered_project.query("SELECT 1 FROM psi_performance WHERE pooled_from IS NOT NULL")
    for query in (RUNS_QUERY, PERFORMANCE_QUERY, SCORES_QUERY):
        assert unordered_project.query(query) == ordered_project.query(query)
    unordered_project("audit", "--from", PERIODS[0])


def test_alert_raised_by_an_earlier_periods_restatement_is_sent(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.run(make_scores("2025-02", 2500))
    project.run(make_scores("2025-03", 2000))
    project.run(make_scores("2025-02", 5000), "--no-send")
    project("send")
    assert project.query("SELECT alarms FROM psi_runs WHERE period = '2025-03'") == [("volume",)]
    assert ["March 2025: loans is at warning" in mail["Subject"] for mail in mailbox.messages] == [True]


def test_pages_that_could_not_be_written_are_rewritten_by_the_next_run(project):
    project.start()
    project.run(make_scores("2025-02"))
    with patch("os.replace", side_effect=PermissionError(13, "Read-only file system", "reports")):
        assert "Can't write the report" in project.run(make_scores("2025-02", shift=1), code=1).err
    project.run(make_scores("2025-03"))
    for page in ("index.html", "report.html", "models/loans.html"):
        assert "Scores rose" in extract_text(project.read_page(f"2025-02/{page}"))
