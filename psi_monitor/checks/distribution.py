"""Checks for distribution changes that the PSI understates. Each examines every segment."""

from collections.abc import Iterator

import numpy as np

from psi_monitor.checks.context import LIMIT_TOLERANCE, CheckContext
from psi_monitor.checks.definition import (
    Check,
    ConfiguredCheck,
    Limit,
    Metric,
    RequiredCounts,
    SharedBudget,
)
from psi_monitor.domain.bins import MISSING_BIN_INDEX, UNSEEN_BIN_INDEX, IntArray
from psi_monitor.domain.results import CheckViolation
from psi_monitor.domain.status import Status
from psi_monitor.domain.values import BoolArray, FloatArray
from psi_monitor.metrics.significance import (
    is_g_test_significant,
)


def _compute_share_changes(expected: IntArray, actual: IntArray) -> FloatArray:
    """Return the change in the share of the second of two bins on the last axis, or NaN where there are no rows."""
    with np.errstate(invalid="ignore"):
        expected_shares = expected[..., 1] / expected.sum(axis=-1)
        actual_shares = actual[..., 1] / actual.sum(axis=-1)
    return np.asarray(actual_shares - expected_shares)


def _find_share_violations(
    check: ConfiguredCheck, context: CheckContext, expected: IntArray, actual: IntArray, share_changes: FloatArray
) -> Iterator[CheckViolation]:
    """Yield a violation wherever `share_changes` reaches the variable's limit and is significant.

    `expected` and `actual` are counts of shape (segment, variable, 2).
    """
    reaches_limit = share_changes >= check.variable_limits - LIMIT_TOLERANCE
    is_candidate: BoolArray = reaches_limit & ~np.isnan(context.results.metrics["psi"])
    if not is_candidate.any():
        return
    segment_indices, variable_indices = np.nonzero(is_candidate)
    alphas = check.alphas[segment_indices]
    is_significant = is_g_test_significant(
        expected[is_candidate], actual[is_candidate], alphas, approximate_p_values=context.approximate_p_values
    )
    for index in np.flatnonzero(is_significant):
        yield check.build_variable_violation(context, int(segment_indices[index]), int(variable_indices[index]))


def _check_missing_rate(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    expected, actual = context.count_outside_and_inside_bin(MISSING_BIN_INDEX)
    return _find_share_violations(check, context, expected, actual, abs(_compute_share_changes(expected, actual)))


def _check_unseen_values(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    expected, actual = context.count_outside_and_inside_bin(UNSEEN_BIN_INDEX)
    # An open-ended variable's new categories share a PSI bin with its rare ones, so they have a separate histogram.
    for variable_index, variable in enumerate(context.variables):
        if ("unseen", variable) in context.actual.histograms:
            expected[:, variable_index] = context.expected.histograms["unseen", variable].counts
            actual[:, variable_index] = context.actual.histograms["unseen", variable].counts
    return _find_share_violations(check, context, expected, actual, _compute_share_changes(expected, actual))


def _check_non_missing_psi(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag drift in the non-missing values that the missing bin dilutes to below the watch threshold."""
    # `variable_limits` is 1 where the check is enabled and NaN elsewhere, so a disabled threshold is never reached.
    thresholds = context.watch_thresholds * check.variable_limits
    reaches_threshold = context.results.metrics["psi_present"] >= thresholds
    is_candidate = reaches_threshold & (context.results.psi_severities < Status.WATCH.severity)
    for segment_index, variable_index in zip(*np.nonzero(is_candidate), strict=True):
        expected, actual = context.bin_counts_by_variable_index[variable_index]
        # Without missing values, this test would be identical to the PSI's test.
        if not expected[segment_index, MISSING_BIN_INDEX] and not actual[segment_index, MISSING_BIN_INDEX]:
            continue
        expected_non_missing = np.delete(expected[[segment_index]], MISSING_BIN_INDEX, axis=1)
        actual_non_missing = np.delete(actual[[segment_index]], MISSING_BIN_INDEX, axis=1)
        alphas = check.alphas[[segment_index]]
        if is_g_test_significant(
            expected_non_missing, actual_non_missing, alphas, approximate_p_values=context.approximate_p_values
        ):
            yield check.build_variable_violation(context, segment_index, variable_index)


def _check_pass_rate(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    baseline = context.baseline
    expected_decisions = baseline.get_declined_and_passed_counts(context.expected)
    actual_decisions = baseline.get_declined_and_passed_counts(context.actual)
    if expected_decisions is None or actual_decisions is None:
        return
    # Broadcast to (segment, variable, 2), with zero counts for every variable except the score.
    is_score = np.array([variable == baseline.score_variable for variable in context.variables])[:, None]
    expected = expected_decisions[:, None] * is_score
    actual = actual_decisions[:, None] * is_score
    yield from _find_share_violations(check, context, expected, actual, abs(_compute_share_changes(expected, actual)))


def _check_new_segments(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    for segment_index, (segment, row_count) in enumerate(context.actual.row_count_by_segment.items()):
        is_new = segment and row_count and not context.expected.row_count_by_segment[segment]
        if not is_new:
            continue
        expected = np.array([[context.expected.row_count, 0]])
        actual = np.array([[context.actual.row_count - row_count, row_count]])
        if is_g_test_significant(expected, actual, check.alphas[[segment_index]]):
            # A new segment has a single result, for the segment's column. `argmax` finds it: unset severities are -1.
            variable_index = int(context.results.status_severities[segment_index].argmax())
            yield check.build_variable_violation(context, segment_index, variable_index)


MISSING_RATE = Check(
    name="missing_rate",
    category="data",
    scope="variable",
    min_status=Status.WATCH,
    find_violations=_check_missing_rate,
    limit=Limit("percentage_points", default=0.05),
    error_budget=SharedBudget(tests_per_variable=1),
    recommended_action="feed",
    metric=Metric.MISSING_RATE,
    bin_index=MISSING_BIN_INDEX,
    is_backtested=True,
)

UNSEEN = Check(
    name="unseen",
    category="data",
    scope="variable",
    min_status=Status.WATCH,
    find_violations=_check_unseen_values,
    limit=Limit("percentage_points", default=0.01),
    error_budget=SharedBudget(tests_per_variable=1),
    required_counts=RequiredCounts(histogram_role="unseen"),
    recommended_action="codes",
    metric=Metric.UNSEEN_SHARE,
    bin_index=UNSEEN_BIN_INDEX,
    is_backtested=True,
)

PSI_PRESENT = Check(
    name="psi_present",
    category="population",
    scope="variable",
    min_status=Status.WATCH,
    find_violations=_check_non_missing_psi,
    limit=Limit("switch", default=True),
    error_budget=SharedBudget(tests_per_variable=1),
    # Applies only if the variable also has a data alarm.
    recommended_action="feed",
    metric=Metric.NON_MISSING_PSI,
    is_backtested=True,
)

PASS_RATE = Check(
    name="pass_rate",
    category="population",
    scope="variable",
    min_status=Status.WARNING,
    find_violations=_check_pass_rate,
    limit=Limit("percentage_points", default=0.05),
    error_budget=SharedBudget(tests_per_segment=1),
    required_counts=RequiredCounts(histogram_role="cutoff"),
    metric=Metric.PASS_RATE,
)

NEW_SEGMENT = Check(
    name="new_segment",
    category="population",
    scope="segment",
    min_status=Status.WATCH,
    find_violations=_check_new_segments,
    error_budget=SharedBudget(tests_per_segment=1),
    recommended_action="mix",
)
