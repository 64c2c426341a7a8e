"""Decides whether an evaluation becomes a new revision of its period. Does no I/O."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from psi_monitor.checks.policy import Policy
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import VariableResult
from psi_monitor.evaluation.period import Evaluation
from psi_monitor.monitoring.period_counts import CountedPeriod
from psi_monitor.records.runs import Run

_RELATIVE_TOLERANCE = 1e-9


class RevisionDecision(Enum):
    # Store a revision, and reopen the period's notifications.
    ADD_REVISION = auto()
    # Store a revision whose statuses are unchanged, so that no recipient needs a correction.
    ADD_SILENT_REVISION = auto()
    # The evaluation repeats the stored revision.
    KEEP_STORED = auto()
    # The rerun failed to measure the period, or a variable, that the stored revision measured. The stored revision
    # stays effective, and the failure is recorded as its incident.
    ADD_INCIDENT = auto()


@dataclass(frozen=True)
class StoredRevision:
    run: Run
    counts: Counts
    results: Sequence[VariableResult]


def decide_revision(
    stored: StoredRevision | None, counted_period: CountedPeriod, evaluation: Evaluation
) -> RevisionDecision:
    """Decide what a run stores.

    `stored` is the period's latest revision. `evaluation` is the result of evaluating `counted_period`.
    """
    if stored is None or _is_superseded_provisional(stored, counted_period):
        return RevisionDecision.ADD_REVISION
    if stored.run.is_measured and _has_lost_measurements(stored.counts, counted_period.counts):
        return RevisionDecision.ADD_INCIDENT
    # Identical counts get different statuses only if an earlier period was restated or backfilled.
    if _has_same_counts(stored, counted_period) and _has_same_statuses(stored, evaluation):
        return RevisionDecision.KEEP_STORED
    return RevisionDecision.ADD_REVISION


def decide_later_revision(stored: StoredRevision, evaluation: Evaluation) -> RevisionDecision:
    """Decide what to store after the counts of `stored` were reevaluated, because an earlier period changed."""
    if not _has_same_statuses(stored, evaluation):
        return RevisionDecision.ADD_REVISION
    if _has_changed_prior_period_values(stored, evaluation):
        return RevisionDecision.ADD_SILENT_REVISION
    return RevisionDecision.KEEP_STORED


def get_retained_policy(stored: StoredRevision | None, counted_period: CountedPeriod) -> Policy | None:
    """Return the policy of `stored`, or None if `stored` is missing, unmeasured or a superseded provisional revision.

    A rerun keeps the checks of this policy, even if a later release adds checks.
    """
    if stored and stored.run.is_measured and not _is_superseded_provisional(stored, counted_period):
        return stored.run.policy
    return None


def select_undated_row_count(stored: StoredRevision | None, counted_period: CountedPeriod) -> int:
    """Return the number of undated rows to evaluate the period with."""
    undated_row_count = counted_period.count_result.undated_row_count
    if stored and not _is_superseded_provisional(stored, counted_period) and _has_same_counts(stored, counted_period):
        # The counts are unchanged, so any additional undated rows belong to a later load.
        return min(undated_row_count, stored.run.undated_row_count)
    return undated_row_count


def find_stale_periods(latest_ids: Mapping[Period, int]) -> list[Period]:
    """Return the first period that was stored before an earlier period, and all periods after it.

    `latest_ids` has the id of each period's latest revision. Ids increase in the order of insertion.
    """
    periods = sorted(latest_ids)
    for index in range(1, len(periods)):
        if latest_ids[periods[index]] < latest_ids[periods[index - 1]]:
            return periods[index:]
    return []


def is_same_metric(stored_value: float | None, new_value: float | None) -> bool:
    if stored_value is None or new_value is None:
        return stored_value is new_value
    return math.isclose(stored_value, new_value, rel_tol=_RELATIVE_TOLERANCE)


def _is_superseded_provisional(stored: StoredRevision, counted_period: CountedPeriod) -> bool:
    # A provisional revision is always replaced once the period is complete, even if the new count failed.
    return stored.run.is_provisional and not counted_period.is_provisional


def _has_lost_measurements(stored_counts: Counts, new_counts: Counts) -> bool:
    """Return whether `new_counts` is unmeasured, or has an error for a variable that `stored_counts` measured."""
    if not new_counts.is_measured:
        return True
    return any(
        stored_counts.get_bin_counts(variable) and variable not in stored_counts.errors
        for variable in new_counts.errors
    )


def _has_same_counts(stored: StoredRevision, counted_period: CountedPeriod) -> bool:
    return stored.run.variables == list(counted_period.plan.variables) and stored.counts == counted_period.counts


def _has_same_statuses(stored: StoredRevision, evaluation: Evaluation) -> bool:
    """Return whether `evaluation` has the stored model-wide alarms and variable statuses."""
    stored_statuses = [result.status for result in stored.results]
    return evaluation.alarms == stored.run.alarms and evaluation.results.to_columns()["status"] == stored_statuses


def _has_changed_prior_period_values(stored: StoredRevision, evaluation: Evaluation) -> bool:
    """Return whether a violation's details, a pooled PSI, or the presence of `psi_previous` differs from `stored`."""
    if evaluation.detailed_violations != stored.run.violations:
        return True
    for stored_result, new_result in zip(stored.results, evaluation.results, strict=True):
        if (stored_result.psi_previous is None) != (new_result.psi_previous is None):
            return True
        if not is_same_metric(stored_result.pooled_psi, new_result.pooled_psi):
            return True
    return False
