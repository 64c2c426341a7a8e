"""A `Monitor` takes every date and timestamp from its clock."""

from datetime import datetime

import pytest

from psi_monitor import ConfigError, Monitor
from tests.support.project import make_model_settings, make_scores


def create_monitor(project, iso_time):
    return Monitor.from_file(project.config, clock=lambda: datetime.fromisoformat(iso_time))


@pytest.mark.parametrize(("timezone", "current_period"), [("UTC", "2025-02"), ("Asia/Shanghai", "2025-03")])
def test_current_period_is_that_of_the_clock_in_the_configured_timezone(project, timezone, current_period):
    project.configure(timezone=timezone)
    with pytest.raises(ConfigError, match=f"The current period is {current_period}"):
        create_monitor(project, "2025-02-28T20:00Z").run("2025-04")


def test_default_period_and_stored_timestamps_come_from_the_clock(project, mailbox):
    project.configure(make_model_settings(), email=mailbox.build_settings())
    project.load(make_scores("2025-01"), make_scores("2025-02", shift=1))
    monitor = create_monitor(project, "2025-03-02T08:00+08:00")
    monitor.freeze()
    assert [result.period for result in monitor.run().outcomes] == ["2025-02"]
    timestamps = project.query(
        "SELECT recorded_at FROM monitor_baselines UNION SELECT recorded_at FROM monitor_runs "
        "UNION SELECT recorded_at FROM monitor_thresholds "
        "UNION SELECT queued_at FROM monitor_outbox UNION SELECT sent_at FROM monitor_outbox"
    )
    assert timestamps == [("2025-03-02 00:00:00.000000",)]


def test_rows_dated_after_the_clocks_next_year_are_undated(project):
    project.start()
    project.load(make_scores("2025-02"), make_scores("2027-01", row_count=7))
    (result,) = create_monitor(project, "2025-03-02T00:00Z").run().outcomes
    assert result.undated_row_count == 7
