import pytest

from psi_monitor.domain.status import Status
from psi_monitor.monitoring.restatements import find_alert_needing_approval
from psi_monitor.records.reports import ModelPeriodReport, PeriodSummary
from tests.unit.monitoring.factories import PERIOD, make_counts, make_revision

DRIFTED_COUNTS = make_counts(90, 10)
CRITICAL = make_revision(DRIFTED_COUNTS, Status.CRITICAL)
REPLACED = make_revision(make_counts(50, 50))
WITH_LATE_ROWS = make_revision(make_counts(90, 90))
TRUNCATED = make_revision(make_counts(9, 1), Status.CRITICAL)
NULL_FEED = make_revision(DRIFTED_COUNTS, Status.CRITICAL, score_alarms=("missing_rate",))
KEYED = make_revision(make_counts(90, 10, distinct_key_count=50), Status.CRITICAL)


def make_report(revision):
    run = revision.run
    summary = PeriodSummary(1, run.status, run.alarms, is_provisional=False, baseline_version=1)
    return ModelPeriodReport(
        "loans", PERIOD, run, counts=revision.counts, results=revision.results, period_summaries={PERIOD: summary}
    )


def find_alert(revisions, restated, *, is_config_changed=False):
    return find_alert_needing_approval(
        make_report(revisions[-1]), make_report(restated), revisions, is_config_changed=is_config_changed
    )


APPROVAL_CASES = {
    "replaced rows": ([CRITICAL], REPLACED),
    "lowered to another breach": ([CRITICAL], make_revision(make_counts(70, 30), Status.WARNING)),
    "key count is no longer available": ([KEYED], WITH_LATE_ROWS),
    "rows are late only relative to a truncated load": ([CRITICAL, TRUNCATED], REPLACED),
    "only an intermediate load had a data quality alarm": ([CRITICAL, NULL_FEED], REPLACED),
}
EXEMPT_CASES = {
    "no alert is stored": ([REPLACED], CRITICAL),
    "alert is unchanged": ([CRITICAL], TRUNCATED),
    "late rows": ([CRITICAL], WITH_LATE_ROWS),
    "repaired feed": ([NULL_FEED], REPLACED),
    "only an earlier period changed": ([CRITICAL], make_revision(DRIFTED_COUNTS)),
    "truncated load raised the alert": ([REPLACED, TRUNCATED], REPLACED),
    "truncated load was approved": (
        [CRITICAL, make_revision(TRUNCATED.counts, Status.CRITICAL, approved_by="Risk committee")],
        REPLACED,
    ),
}


@pytest.mark.parametrize(("revisions", "restated"), APPROVAL_CASES.values(), ids=APPROVAL_CASES)
def test_lowered_alert_needs_approval(revisions, restated):
    alert = find_alert(revisions, restated)
    assert (alert.variable, alert.status) == ("score", "critical")


@pytest.mark.parametrize(("revisions", "restated"), EXEMPT_CASES.values(), ids=EXEMPT_CASES)
def test_restatement_is_exempt(revisions, restated):
    assert find_alert(revisions, restated) is None


@pytest.mark.parametrize(("stored", "restated"), [(CRITICAL, WITH_LATE_ROWS), (NULL_FEED, REPLACED)])
def test_configuration_change_cancels_exemption(stored, restated):
    assert find_alert([stored], restated, is_config_changed=True).variable == "score"
