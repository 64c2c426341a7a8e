from dataclasses import replace

import pytest

from psi_monitor.checks.policy import Policy
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.results import CheckViolation, ResultMatrix
from psi_monitor.domain.status import Status
from psi_monitor.errors import ErrorMessage
from psi_monitor.evaluation.period import Evaluation
from psi_monitor.monitoring.period_counts import CountedPeriod
from psi_monitor.monitoring.planning import PeriodPlan
from psi_monitor.monitoring.revisions import (
    RevisionDecision,
    decide_later_revision,
    decide_revision,
    find_stale_periods,
    get_retained_policy,
    select_undated_row_count,
)
from tests.unit.monitoring.factories import PERIOD, make_counts, make_revision

ADD = RevisionDecision.ADD_REVISION
ADD_SILENTLY = RevisionDecision.ADD_SILENT_REVISION
KEEP = RevisionDecision.KEEP_STORED
INCIDENT = RevisionDecision.ADD_INCIDENT

COUNTS = make_counts(60, 40)
OTHER_COUNTS = make_counts(50, 50)
SCORE_ERROR_COUNTS = Counts({None: 100}, errors={"score": "The column is missing."})
FAILED_COUNTS = Counts(unmeasured_reason=ErrorMessage("run.no_baseline"), has_failed=True)
OTHER_FAILED_COUNTS = Counts(unmeasured_reason=ErrorMessage("run.task_ended"), has_failed=True)
NOT_READY_COUNTS = Counts({None: 100}, unmeasured_reason=ErrorMessage("run.not_ready"))

MEASURED = make_revision(COUNTS)
PROVISIONAL = make_revision(COUNTS, is_provisional=True)
FAILED = make_revision(FAILED_COUNTS)


def make_counted_period(counts, *, is_provisional=False, variables=("score",), undated_row_count=0):
    plan = PeriodPlan(baseline=None, first_baseline=None, variables=variables)
    count_result = CountResult(counts, undated_row_count=undated_row_count)
    return CountedPeriod(PERIOD, plan, count_result, is_provisional=is_provisional)


def make_evaluation(status=Status.STABLE, violations=(), **metrics):
    results = ResultMatrix([None], ["score"])
    results.status_severities[:] = status.severity
    for name, value in metrics.items():
        results.metrics[name][:] = value
    return Evaluation(status, Status.STABLE, status, results, list(violations))


DECISION_CASES = {
    "first run": (None, make_counted_period(COUNTS), ADD),
    "first run fails": (None, make_counted_period(FAILED_COUNTS), ADD),
    "same counts": (MEASURED, make_counted_period(COUNTS), KEEP),
    "other counts": (MEASURED, make_counted_period(OTHER_COUNTS), ADD),
    "other variables": (MEASURED, make_counted_period(COUNTS, variables=("score", "income")), ADD),
    "rerun fails": (MEASURED, make_counted_period(FAILED_COUNTS), INCIDENT),
    "rerun has no rows": (MEASURED, make_counted_period(Counts()), INCIDENT),
    "rerun is not ready": (MEASURED, make_counted_period(NOT_READY_COUNTS), INCIDENT),
    "measured variable fails": (MEASURED, make_counted_period(SCORE_ERROR_COUNTS), INCIDENT),
    "new variable fails": (MEASURED, make_counted_period(make_counts(60, 40, errors={"income": "Missing."})), ADD),
    "variable fails again": (make_revision(SCORE_ERROR_COUNTS), make_counted_period(SCORE_ERROR_COUNTS), KEEP),
    "same failure": (FAILED, make_counted_period(FAILED_COUNTS), KEEP),
    "other failure": (FAILED, make_counted_period(OTHER_FAILED_COUNTS), ADD),
    "failure is repaired": (FAILED, make_counted_period(COUNTS), ADD),
    "open period has the same counts": (PROVISIONAL, make_counted_period(COUNTS, is_provisional=True), KEEP),
    "open period fails": (PROVISIONAL, make_counted_period(FAILED_COUNTS, is_provisional=True), INCIDENT),
    "period ends with the same counts": (PROVISIONAL, make_counted_period(COUNTS), ADD),
    "period ends and fails": (PROVISIONAL, make_counted_period(FAILED_COUNTS), ADD),
}


@pytest.mark.parametrize(("stored", "counted_period", "expected"), DECISION_CASES.values(), ids=DECISION_CASES)
def test_decision_depends_on_stored_and_new_counts(stored, counted_period, expected):
    assert decide_revision(stored, counted_period, make_evaluation()) is expected


@pytest.mark.parametrize(
    "evaluation", [make_evaluation(Status.WATCH), make_evaluation(violations=[CheckViolation("volume")])]
)
def test_changed_status_or_alarm_adds_revision_for_the_same_counts(evaluation):
    assert decide_revision(MEASURED, make_counted_period(COUNTS), evaluation) is ADD
    assert decide_later_revision(MEASURED, evaluation) is ADD


@pytest.mark.parametrize(
    ("stored_metrics", "new_metrics", "expected"),
    [
        ({}, {}, KEEP),
        ({}, {"psi_previous": 0.1}, ADD_SILENTLY),
        ({"psi_previous": 0.2}, {"psi_previous": 0.1}, KEEP),
        ({"pooled_psi": 0.1}, {}, ADD_SILENTLY),
        ({"pooled_psi": 0.1}, {"pooled_psi": 0.2}, ADD_SILENTLY),
        ({"pooled_psi": 0.1}, {"pooled_psi": 0.1 + 1e-12}, KEEP),
    ],
)
def test_later_period_is_revised_silently_if_only_prior_period_metrics_change(stored_metrics, new_metrics, expected):
    stored = replace(MEASURED, results=[MEASURED.results[0]._replace(**stored_metrics)])
    assert decide_later_revision(stored, make_evaluation(**new_metrics)) is expected


@pytest.mark.parametrize(
    ("stored", "expected"), [(None, None), (FAILED, None), (PROVISIONAL, None), (MEASURED, Policy())]
)
def test_only_measured_complete_period_retains_its_policy(stored, expected):
    assert get_retained_policy(stored, make_counted_period(OTHER_COUNTS)) == expected


@pytest.mark.parametrize(
    ("stored", "undated_row_count", "expected"),
    [
        pytest.param(None, 30, 30, id="first run"),
        pytest.param(make_revision(COUNTS, undated_row_count=10), 30, 10, id="later load"),
        pytest.param(make_revision(COUNTS, undated_row_count=10), 0, 0, id="repaired dates"),
        pytest.param(make_revision(OTHER_COUNTS, undated_row_count=10), 30, 30, id="restatement"),
        pytest.param(PROVISIONAL, 30, 30, id="period ended"),
    ],
)
def test_additional_undated_rows_are_ignored_only_if_counts_are_unchanged(stored, undated_row_count, expected):
    counted_period = make_counted_period(COUNTS, undated_row_count=undated_row_count)
    assert select_undated_row_count(stored, counted_period) == expected


@pytest.mark.parametrize(
    ("run_ids", "expected"),
    [([], []), ([1, 2, 3], []), ([4, 2, 3], ["2025-03", "2025-04"]), ([1, 4, 3], ["2025-04"])],
)
def test_periods_stored_before_an_earlier_period_are_stale(run_ids, expected):
    assert find_stale_periods({PERIOD.shift(index): run_id for index, run_id in enumerate(run_ids)}) == expected
