"""Period arguments are validated, and select only the periods of the model's frequency."""

import pytest

from psi_monitor import Monitor
from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Period
from tests.support.project import make_model_settings, make_scores

QUARTERLY_MODEL = make_model_settings(period="quarter", development={"from": "2024-Q4", "to": "2024-Q4"})


@pytest.fixture
def quarterly_project(project, new_history):
    project.start(QUARTERLY_MODEL, development=make_scores("2024-12", 3000), history=new_history())
    project.load(*(make_scores(period) for period in ("2025-02", "2025-05", "2025-08", "2025-11")))
    project("run", "--from", "2025-Q1", "--to", "2025-Q4")
    return project


def test_history_range_selects_only_quarters_in_range(quarterly_project):
    def get_periods(*options):
        return sorted({row["period"] for row in quarterly_project.query_history(*options)})

    assert get_periods("--from", "2025-Q4") == ["2025-Q4"]
    assert get_periods("--from", "2025-07", "--query", "trend") == ["2025-Q3", "2025-Q4"]
    assert get_periods("--from", "2025-Q2", "--to", "2026-Q1") == ["2025-Q2", "2025-Q3", "2025-Q4"]
    assert get_periods("--to", "2025-Q1") == ["2025-Q1"]


def test_monthly_model_ignores_failed_run_of_another_frequency(project):
    project.configure(QUARTERLY_MODEL)
    project("run", "--period", "2024-Q4", code=None)
    assert project.query("SELECT period, status FROM monitor_runs") == [("2024-Q4", "failed")]
    project.start(make_model_settings())
    project.run(make_scores("2025-02"))
    with Monitor.from_file(project.config)._workspace.begin_read() as store:
        assert list(store.reports.load_period_summaries("loans", MONTHLY_FREQUENCY)) == ["2025-02"]
        assert store.runs.find_previous_run("loans", Period("2025-02")) is None


@pytest.mark.parametrize("period", ["2025-02-99", "2025-02-29", "2025-04-31", "2025-02-00"])
def test_period_with_nonexistent_day_is_an_error(project, period):
    project.configure()
    assert f'"{period}" is not a month' in project("run", "--period", period, code=2).err


def test_period_with_existing_day_resolves_to_its_month(project):
    project.start()
    project.load(make_scores("2025-02"))
    project("run", "--period", "2025-02-28")
    assert project.query("SELECT period FROM monitor_runs") == [("2025-02",)]
