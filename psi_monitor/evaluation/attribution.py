"""Attributes a period's change in score to variables, bins and segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.results import BinResult, VariableResult
from psi_monitor.domain.segments import Segment

ExpectedActualPair = tuple[float, float]
_AttributionBasis = Literal["points", "contribution"]

_MAX_TOP_BIN_COUNT = 3
_TOP_BINS_PSI_SHARE = 0.75


@dataclass(frozen=True)
class Attribution:
    """The change in mean score and pass rate, and each variable's effect on the score."""

    mean_score: ExpectedActualPair | None
    pass_rate: ExpectedActualPair | None
    basis: _AttributionBasis | None
    # Ordered by absolute value, largest first.
    shift_by_variable: dict[str, float]
    # The part of the change in mean score that the points do not account for.
    unexplained_shift: float | None


@dataclass(frozen=True)
class SegmentDecomposition:
    """The share of a variable's PSI that arose within each segment. The remainder is due to the segment mix."""

    column: str
    within_segment_shares: dict[Segment, float]

    @property
    def between_segment_share(self) -> float:
        return 1 - sum(self.within_segment_shares.values())


def compute_attribution(baseline: FrozenBaseline, counts: Counts) -> Attribution:
    """Attribute the change in score by scorecard points, or by contribution columns if no variable has points."""
    mean_score = _build_pair(compute_mean_score(baseline, baseline.counts), compute_mean_score(baseline, counts))
    pass_rate = _build_pair(compute_pass_rate(baseline, baseline.counts), compute_pass_rate(baseline, counts))
    point_shifts = _compute_point_shifts(baseline, counts)
    shifts = point_shifts or _compute_contribution_shifts(baseline, counts)

    basis: _AttributionBasis | None = None
    if point_shifts:
        basis = "points"
    elif shifts:
        basis = "contribution"

    # SHAP values are often log-odds while the score is not, so only points are compared with the mean score.
    unexplained_shift = None
    if mean_score and point_shifts:
        expected_mean, actual_mean = mean_score
        unexplained_shift = actual_mean - expected_mean - sum(point_shifts.values())

    shift_by_variable = dict(sorted(shifts.items(), key=lambda item: -abs(item[1])))
    return Attribution(mean_score, pass_rate, basis, shift_by_variable, unexplained_shift)


def find_top_contributing_bins(result: VariableResult) -> list[BinResult]:
    """Return the fewest bins, up to `_MAX_TOP_BIN_COUNT`, that account for `_TOP_BINS_PSI_SHARE` of the PSI."""
    target_contribution = _TOP_BINS_PSI_SHARE * (result.psi or 0)
    ranked_bins = sorted(result.bins, key=lambda bin_result: -bin_result.contribution)
    top_bins: list[BinResult] = []
    for bin_result in ranked_bins[:_MAX_TOP_BIN_COUNT]:
        if sum(top_bin.contribution for top_bin in top_bins) < target_contribution:
            top_bins.append(bin_result)
    return top_bins


def decompose_psi_by_segment(
    baseline: FrozenBaseline, counts: Counts, result: VariableResult
) -> list[SegmentDecomposition]:
    """Split the PSI of `result` into within-segment and between-segment parts, for each segment column.

    The split is exact, because the PSI is a sum of share changes weighted by log ratios.
    """
    if not result.psi:
        return []
    log_ratios = [_compute_log_ratio(bin_result) for bin_result in result.bins]
    decompositions = []
    for column in baseline.segment_columns:
        within_segment_shares = {}
        for segment in counts.get_column_segments(column):
            expected = baseline.counts.get_bin_counts(result.variable, segment)
            actual = counts.get_bin_counts(result.variable, segment)
            if expected and actual:
                shift = _compute_weighted_mean(log_ratios, actual) - _compute_weighted_mean(log_ratios, expected)
                row_share = counts.row_count_by_segment[segment] / counts.row_count
                within_segment_shares[segment] = row_share * shift / result.psi
        if within_segment_shares and column != result.variable:
            decompositions.append(SegmentDecomposition(column, within_segment_shares))
    return decompositions


def _compute_log_ratio(bin_result: BinResult) -> float:
    """Recover the log ratio of a bin's shares from its PSI contribution."""
    if not bin_result.contribution:
        return 0.0
    return bin_result.contribution / (bin_result.actual_share - bin_result.expected_share)


def _build_pair(expected: float | None, actual: float | None) -> ExpectedActualPair | None:
    if expected is None or actual is None:
        return None
    return expected, actual


def _compute_weighted_mean(values: Sequence[float], weights: Sequence[int]) -> float:
    return sum(weight * value for weight, value in zip(weights, values, strict=True)) / sum(weights)


def compute_mean_score(baseline: FrozenBaseline, counts: Counts, segment: Segment | None = None) -> float | None:
    score_variable = baseline.score_variable
    if not score_variable:
        return None
    score_sum = counts.get_sum(score_variable, segment=segment)
    if score_sum is None:
        return None
    bin_counts = counts.get_bin_counts(score_variable, segment) or []
    regular_bin_count = baseline.variables[score_variable].bins.regular_bin_count
    scored_row_count = sum(bin_counts[:regular_bin_count])
    return score_sum / scored_row_count if scored_row_count else None


def compute_pass_rate(baseline: FrozenBaseline, counts: Counts, segment: Segment | None = None) -> float | None:
    cutoff_counts = counts.get_bin_counts(baseline.score_variable or "", segment, "cutoff")
    if not cutoff_counts:
        return None
    below_count, above_count, *_ = cutoff_counts
    scored_row_count = below_count + above_count
    passed_count = above_count if baseline.pass_direction == "above" else below_count
    return passed_count / scored_row_count if scored_row_count else None


def _compute_point_shifts(baseline: FrozenBaseline, counts: Counts) -> dict[str, float]:
    """Return the change in mean points of each variable that has scorecard points."""
    shifts = {}
    for variable in baseline.variables:
        points = _impute_bin_points(baseline, variable)
        if not points:
            continue
        if actual := counts.get_bin_counts(variable):
            expected = baseline.get_expected_counts(variable)
            shifts[variable] = _compute_weighted_mean(points, actual) - _compute_weighted_mean(points, expected)
    return shifts


def _compute_contribution_shifts(baseline: FrozenBaseline, counts: Counts) -> dict[str, float]:
    """Return the change in mean contribution of each variable that has a contribution column."""
    shifts = {}
    for variable in baseline.variables:
        expected_sum = baseline.counts.get_sum(variable, "contribution")
        actual_sum = counts.get_sum(variable, "contribution")
        if expected_sum is None or actual_sum is None:
            continue
        expected_row_count = sum(baseline.counts.get_bin_counts(variable, role="contribution") or ())
        actual_row_count = sum(counts.get_bin_counts(variable, role="contribution") or ())
        shifts[variable] = actual_sum / actual_row_count - expected_sum / expected_row_count
    return shifts


def _impute_bin_points(baseline: FrozenBaseline, variable: str) -> list[float] | None:
    """Return the points of each bin, with the baseline's mean for a bin that has none.

    The true effect of such a bin's rows therefore becomes part of `Attribution.unexplained_shift`.
    """
    bin_points = baseline.variables[variable].points
    if not bin_points:
        return None
    defined_points = []
    row_counts = []
    for row_count, points in zip(baseline.get_expected_counts(variable), bin_points, strict=False):
        if points is not None:
            defined_points.append(points)
            row_counts.append(row_count)
    if not any(row_counts):
        return None
    mean_points = _compute_weighted_mean(defined_points, row_counts)
    return [mean_points if points is None else points for points in bin_points]
