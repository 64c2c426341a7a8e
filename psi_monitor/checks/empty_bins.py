"""The check for bins and segments that have become empty. It examines only the overall population."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from psi_monitor.checks.context import OVERALL_INDEX, CheckContext
from psi_monitor.checks.definition import (
    Check,
    ConfiguredCheck,
    FixedAlpha,
    Limit,
)
from psi_monitor.domain.results import CheckViolation, ViolationDetails
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.metrics.significance import (
    compute_fisher_p_value,
)


@dataclass(frozen=True)
class VanishedBinDetails:
    bin_index: int
    expected_share: float

    def to_dict(self) -> ViolationDetails:
        return {"bin": self.bin_index, "sentence": "says_vanished", "then": self.expected_share}


@dataclass(frozen=True)
class VanishedSegmentDetails:
    segment: Segment
    expected_share: float

    def to_dict(self) -> ViolationDetails:
        return {"segment": self.segment, "sentence": "says_vanished_segment", "then": self.expected_share}


@dataclass(frozen=True)
class _VanishedGroup:
    """A bin or a segment that had rows in the baseline and has none in the evaluated period."""

    variable_index: int
    expected_count: int
    expected_total: int
    details: VanishedBinDetails | VanishedSegmentDetails


def _check_vanished_bins(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag each variable's largest bin or segment that has become empty."""
    share_limits = check.variable_limits
    candidates: list[_VanishedGroup] = []
    test_count = 0
    for variable_index, (expected, actual) in context.bin_counts_by_variable_index.items():
        expected_counts = expected[OVERALL_INDEX]
        expected_total = int(expected_counts.sum())
        min_count = share_limits[variable_index] * expected_total

        is_tested_bin = expected_counts >= min_count
        test_count += int(is_tested_bin.sum())
        for bin_index in np.flatnonzero(is_tested_bin & (actual[OVERALL_INDEX] == 0)).tolist():
            if not _is_emptied_by_drift(context, variable_index, bin_index):
                expected_count = int(expected_counts[bin_index])
                bin_details = VanishedBinDetails(bin_index, expected_count / expected_total)
                candidates.append(_VanishedGroup(variable_index, expected_count, expected_total, bin_details))

        tested_segments = _find_large_segments(context, variable_index, min_count)
        test_count += len(tested_segments)
        for segment in tested_segments:
            if not context.actual.row_count_by_segment[segment]:
                expected_count = context.expected.row_count_by_segment[segment]
                segment_details = VanishedSegmentDetails(segment, expected_count / expected_total)
                candidates.append(_VanishedGroup(variable_index, expected_count, expected_total, segment_details))

    if candidates:
        alpha = check.overall_alpha / test_count
        yield from _build_vanished_violations(check, context, candidates, alpha)


def _is_emptied_by_drift(context: CheckContext, variable_index: int, bin_index: int) -> bool:
    """Return whether the PSI already reports a numeric bin that the population has drifted out of.

    For example, the youngest bin of an ageing portfolio empties without any fault in the data.
    """
    bins = context.baseline.variables[context.variables[variable_index]].bins
    _, actual = context.bin_counts_by_variable_index[variable_index]
    is_numeric_range = bins.type == "numeric" and bin_index < bins.regular_bin_count
    has_several_nonempty_bins = np.count_nonzero(actual[OVERALL_INDEX, : bins.regular_bin_count]) > 1
    is_psi_breach = context.results.psi_severities[OVERALL_INDEX, variable_index] >= Status.WATCH.severity
    return bool(is_numeric_range and has_several_nonempty_bins and is_psi_breach)


def _find_large_segments(context: CheckContext, variable_index: int, min_count: float) -> list[Segment]:
    """Return the variable's segments with at least `min_count` baseline rows. Only a segment column has any."""
    variable = context.variables[variable_index]
    if variable not in context.baseline.segment_columns:
        return []
    segments = context.expected.get_column_segments(variable)
    return [segment for segment in segments if context.expected.row_count_by_segment[segment] >= min_count]


def _build_vanished_violations(
    check: ConfiguredCheck, context: CheckContext, candidates: list[_VanishedGroup], alpha: float
) -> Iterator[CheckViolation]:
    """Yield a violation for each variable's largest candidate that is significant at `alpha`."""
    flagged_variable_indices = set()
    for group in sorted(candidates, key=lambda group: -group.expected_count):
        if group.variable_index in flagged_variable_indices:
            continue
        p_value = compute_fisher_p_value(0, context.actual.row_count, group.expected_count, group.expected_total)
        if p_value <= alpha:
            flagged_variable_indices.add(group.variable_index)
            yield check.build_variable_violation(context, OVERALL_INDEX, group.variable_index, group.details)


VANISHED = Check(
    name="vanished",
    category="data",
    scope="variable",
    min_status=Status.WATCH,
    find_violations=_check_vanished_bins,
    limit=Limit("row_share", default=0.0025),
    error_budget=FixedAlpha(0.0005),
    recommended_action="feed",
)
