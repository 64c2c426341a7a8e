"""Finds the groups of rows, and the days, that account for the shift in a variable's distribution.

The functions here take count pairs: arrays whose last axis holds a shifted count and a total count.
The shifted count is the number of rows on the side of a `BinShift` that grew, and its share of the total is the rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.counts import MIN_DISCLOSURE_ROW_COUNT
from psi_monitor.domain.values import BoolArray, FloatArray
from psi_monitor.metrics.psi import compute_psi_components
from psi_monitor.metrics.significance import import_scipy_special

# The indices in a count pair.
_SHIFTED = 0
_TOTAL = 1
# Divided among all the groups, or all the day ranges, that are tested.
_FAMILYWISE_ALPHA = 0.01
# A root cause accounts for at least this share of the shift.
_MIN_SHIFT_SHARE = 0.5
# The rate of a root cause increases at least this many times as much as that of the other rows.
_MIN_RATE_INCREASE_RATIO = 4
_MAX_SHIFT_BIN_COUNT = 5
# The share of the increased bins' total PSI contribution that a shift of several bins should cover.
_TARGET_CONTRIBUTION_SHARE = 0.9
# Subtracted from a day range's squared z-score for each of its ends that lies inside the period.
_CHANGE_POINT_PENALTY = 8


@dataclass(frozen=True)
class BinShift:
    """A set of bins whose share of the rows increased or decreased."""

    bin_indices: tuple[int, ...]
    is_increase: bool

    def count_shifted_and_total(self, bin_counts: IntArray) -> FloatArray:
        """Reduce the last axis of `bin_counts` to a count pair: the rows on the side that grew, and all rows."""
        inside_counts = bin_counts[..., list(self.bin_indices)].sum(axis=-1)
        total_counts = bin_counts.sum(axis=-1)
        shifted_counts = inside_counts if self.is_increase else total_counts - inside_counts
        return np.stack([shifted_counts, total_counts], axis=-1).astype(float)

    def compute_bin_share(self, count_pair: FloatArray) -> float | None:
        """Return the share of the rows of `count_pair` that lies in the bins, or None if it has no rows."""
        if not count_pair[_TOTAL]:
            return None
        rate = _compute_rate(count_pair)
        return float(rate if self.is_increase else 1 - rate)


@dataclass(frozen=True)
class GroupContribution:
    """The groups of one column that best isolate a shift.

    `expected_share`, `actual_share` and `other_groups_share` are shares of rows that lie in the shift's bins.
    `mix_effect` is the share of the shift that is due to a change in the sizes of the column's groups.
    """

    column: str
    groups: tuple[str, ...]
    shift_share: float
    row_share: float
    expected_share: float | None
    actual_share: float | None
    other_groups_share: float | None
    mix_effect: float
    is_root_cause: bool

    @property
    def concentration(self) -> float:
        return min(self.shift_share, 1) - self.row_share


@dataclass(frozen=True)
class MainShifts:
    """The shifts that describe a change in distribution.

    Attributes:
        primary: The shift to analyse.
        offsetting_decrease: The bin with the largest PSI contribution, which an alert reports first. It is set only
            if that bin decreased and `primary` consists of increased bins.
    """

    primary: BinShift
    offsetting_decrease: BinShift | None = None


def find_main_shifts(expected: IntArray, actual: IntArray, violation_bin_index: int | None = None) -> MainShifts:
    """Select the shifts that describe the change from `expected` to `actual`.

    The primary shift is the bin at `violation_bin_index`, or else a bin that contributes over half of the PSI,
    or else the increased bins that contribute most.
    """
    contributions = compute_psi_components(expected[None], actual[None], "half_count", 0).contributions[0]
    has_increased = actual / actual.sum() > expected / expected.sum()
    if violation_bin_index is not None:
        return MainShifts(BinShift((violation_bin_index,), is_increase=bool(has_increased[violation_bin_index])))

    top_bin_index = int(contributions.argmax())
    top_bin_shift = BinShift((top_bin_index,), is_increase=bool(has_increased[top_bin_index]))
    if contributions[top_bin_index] > contributions.sum() / 2 or not has_increased.any():
        return MainShifts(top_bin_shift)

    bin_count = min(has_increased.sum(), _MAX_SHIFT_BIN_COUNT)
    ranked_indices = np.argsort(-contributions * has_increased)[:bin_count]
    preceding_contributions = np.cumsum(contributions[ranked_indices]) - contributions[ranked_indices]
    target_contribution = _TARGET_CONTRIBUTION_SHARE * contributions[has_increased].sum()
    selected_indices = ranked_indices[preceding_contributions < target_contribution]
    increase = BinShift(tuple(sorted(selected_indices.tolist())), is_increase=True)
    decrease = None if top_bin_shift.is_increase else top_bin_shift
    return MainShifts(increase, decrease)


def compute_group_contribution(
    column: str,
    groups: Sequence[str],
    expected: FloatArray,
    actual: FloatArray,
    overall_expected: FloatArray,
    shift: BinShift,
    test_count: int,
) -> GroupContribution | None:
    """Find the `groups` of `column` that best isolate `shift`, or return None if the column can't separate it.

    `expected` and `actual` have one count pair per group. `test_count` is the number of groups in all columns.
    """
    row_counts = actual[:, _TOTAL]
    total_row_count = row_counts.sum()
    is_disclosable = row_counts >= MIN_DISCLOSURE_ROW_COUNT
    overall_excess = float(actual[:, _SHIFTED].sum() - total_row_count * _compute_rate(overall_expected))
    if not is_disclosable.any() or np.count_nonzero(row_counts) < 2 or overall_excess <= 0:
        return None

    # A group with few or no reference rows is compared with the overall reference.
    has_reference = expected[:, _TOTAL] >= MIN_DISCLOSURE_ROW_COUNT
    reference = np.where(has_reference[:, None], expected, overall_expected)
    # A group's excess is its shifted count minus the count that its reference rate predicts.
    excess_counts = actual[:, _SHIFTED] - row_counts * reference[:, _SHIFTED] / reference[:, _TOTAL]
    is_significant = _find_significant_groups(
        reference,
        actual,
        excess_counts,
        is_disclosable,
        reference_row_count=overall_expected[_TOTAL],
        min_z_score=_compute_critical_z_score(test_count),
    )
    if is_significant.any():
        selected_indices = _select_best_groups(is_significant, excess_counts, row_counts, overall_excess)
    else:
        # Without a significant group, a set of several groups would only accumulate noise.
        selected_indices = _select_best_single_group(is_disclosable, excess_counts, row_counts, overall_excess)

    selected_excess = excess_counts[selected_indices].sum()
    selected_pair = actual[selected_indices].sum(axis=0)
    other_excess = excess_counts.sum() - selected_excess
    other_pair = np.delete(actual, selected_indices, axis=0).sum(axis=0)
    is_root_cause = (
        is_significant.any()
        and other_pair[_TOTAL] > 0
        and selected_excess / selected_pair[_TOTAL] >= _MIN_RATE_INCREASE_RATIO * other_excess / other_pair[_TOTAL]
        and selected_excess >= _MIN_SHIFT_SHARE * overall_excess
    )

    expected_share = None
    if has_reference[selected_indices].any():
        expected_share = shift.compute_bin_share(expected[selected_indices].sum(axis=0))
    other_groups_share = None
    if other_pair[_TOTAL] >= MIN_DISCLOSURE_ROW_COUNT:
        other_groups_share = shift.compute_bin_share(other_pair)
    indices_by_excess = selected_indices[np.argsort(-excess_counts[selected_indices])]
    return GroupContribution(
        column=column,
        groups=tuple(groups[index] for index in indices_by_excess),
        shift_share=float(selected_excess / overall_excess),
        row_share=float(selected_pair[_TOTAL] / total_row_count),
        expected_share=expected_share,
        actual_share=shift.compute_bin_share(selected_pair),
        other_groups_share=other_groups_share,
        mix_effect=float(1 - excess_counts.sum() / overall_excess),
        is_root_cause=bool(is_root_cause),
    )


def find_shift_day_range(daily_pairs: FloatArray, expected_rate: float) -> range | None:
    """Return the indices of the consecutive days that account for the shift, if there are such days.

    `daily_pairs` has one count pair per day, and `expected_rate` is the rate in the reference sample.
    """
    cumulative_pairs = np.vstack([[0, 0], np.cumsum(daily_pairs, axis=0)])
    starts, stops = np.triu_indices(len(cumulative_pairs), 1)
    inside_pairs = cumulative_pairs[stops] - cumulative_pairs[starts]
    outside_pairs = cumulative_pairs[-1] - inside_pairs
    z_scores = _compute_contrast_z_scores((1, inside_pairs), (-1, outside_pairs))

    # A range must start and end on days with rows. Including empty days would widen it without changing its counts.
    has_nonempty_ends = (daily_pairs[starts, _TOTAL] > 0) & (daily_pairs[stops - 1, _TOTAL] > 0)
    is_disclosable = np.minimum(inside_pairs[:, _TOTAL], outside_pairs[:, _TOTAL]) >= MIN_DISCLOSURE_ROW_COUNT
    is_significant = z_scores >= _compute_critical_z_score(len(z_scores))
    is_candidate = has_nonempty_ends & is_disclosable & is_significant
    if not is_candidate.any():
        return None

    has_rows_before = cumulative_pairs[starts, _TOTAL] > 0
    has_rows_after = cumulative_pairs[stops, _TOTAL] < cumulative_pairs[-1, _TOTAL]
    change_point_counts = has_rows_before.astype(int) + has_rows_after
    penalised_scores = z_scores**2 - _CHANGE_POINT_PENALTY * change_point_counts
    best_index = int(np.where(is_candidate, penalised_scores, -np.inf).argmax())
    inside_increase = _compute_rate(inside_pairs[best_index]) - expected_rate
    outside_increase = _compute_rate(outside_pairs[best_index]) - expected_rate
    if inside_increase < _MIN_RATE_INCREASE_RATIO * outside_increase or inside_increase <= 0:
        return None
    start = starts[best_index] if has_rows_before[best_index] else 0
    stop = stops[best_index] if has_rows_after[best_index] else len(daily_pairs)
    return range(start, stop)


def _compute_rate(count_pair: FloatArray) -> float:
    return float(count_pair[_SHIFTED] / count_pair[_TOTAL])


def _apply_anscombe_transform(count_pairs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return Anscombe's arcsine transform of each rate, and its variance, which depends only on the total count."""
    shifted_counts = count_pairs[..., _SHIFTED]
    total_counts = count_pairs[..., _TOTAL]
    angles = np.arcsin(np.sqrt((shifted_counts + 3 / 8) / (total_counts + 3 / 4)))
    variances = 1 / (4 * total_counts + 2)
    return angles, variances


def _compute_contrast_z_scores(*terms: tuple[int, FloatArray]) -> FloatArray:
    """Return the z-scores of a signed sum of transformed rates. Each term is a sign and an array of count pairs."""
    signed_angles = []
    term_variances = []
    for sign, count_pairs in terms:
        angles, variances = _apply_anscombe_transform(count_pairs)
        signed_angles.append(sign * angles)
        term_variances.append(variances)
    return np.asarray(sum(signed_angles) / np.sqrt(sum(term_variances)))


def _compute_critical_z_score(test_count: int) -> float:
    """Return the one-sided critical value with a Bonferroni correction for `test_count` tests."""
    return float(-import_scipy_special().ndtri(_FAMILYWISE_ALPHA / max(test_count, 1)))


def _find_significant_groups(
    reference: FloatArray,
    actual: FloatArray,
    excess_counts: FloatArray,
    is_disclosable: BoolArray,
    *,
    reference_row_count: float,
    min_z_score: float,
) -> BoolArray:
    """Return a mask of the groups whose rate increased significantly more than that of the other groups.

    The test is repeated with the significant groups removed from the comparison rows, so that a group with a large
    increase does not mask a group with a smaller increase.
    """
    row_counts = actual[:, _TOTAL]
    # The count pairs that the groups would have at their reference rates and their actual sizes.
    mix_adjusted_reference = np.column_stack([actual[:, _SHIFTED] - excess_counts, row_counts])
    is_significant = np.zeros(len(actual), dtype=bool)
    while True:
        other_actual = _sum_other_groups(actual, ~is_significant)
        other_reference = np.maximum(_sum_other_groups(mix_adjusted_reference, ~is_significant), 0)
        other_reference = other_reference * reference_row_count / row_counts.sum()
        z_scores = _compute_contrast_z_scores((1, actual), (-1, reference), (-1, other_actual), (1, other_reference))
        is_newly_significant = is_disclosable & ~is_significant & (z_scores >= min_z_score)
        if not is_newly_significant.any():
            return is_significant
        is_significant |= is_newly_significant


def _sum_other_groups(count_pairs: FloatArray, is_included: BoolArray) -> FloatArray:
    """Return, for each group, the sum of the count pairs of all other `is_included` groups."""
    return np.asarray(count_pairs[is_included].sum(axis=0) - count_pairs * is_included[:, None])


def _rank_by_excess_rate(is_candidate: BoolArray, excess_counts: FloatArray, row_counts: FloatArray) -> IntArray:
    """Return the indices of the candidate groups, in descending order of excess per row."""
    indices = np.flatnonzero(is_candidate)
    return indices[np.argsort(-excess_counts[indices] / row_counts[indices])]


def _select_best_groups(
    is_candidate: BoolArray, excess_counts: FloatArray, row_counts: FloatArray, overall_excess: float
) -> IntArray:
    """Return the indices of the top-ranked groups whose share of the shift most exceeds their share of the rows."""
    ranked_indices = _rank_by_excess_rate(is_candidate, excess_counts, row_counts)
    cumulative_shift_shares = np.cumsum(excess_counts[ranked_indices]) / max(overall_excess, float(excess_counts.sum()))
    cumulative_row_shares = np.cumsum(row_counts[ranked_indices]) / row_counts.sum()
    concentrations = cumulative_shift_shares - cumulative_row_shares
    return ranked_indices[: concentrations.argmax() + 1]


def _select_best_single_group(
    is_candidate: BoolArray, excess_counts: FloatArray, row_counts: FloatArray, overall_excess: float
) -> IntArray:
    """Return, in an array, the index of the group whose share of the shift most exceeds its share of the rows."""
    ranked_indices = _rank_by_excess_rate(is_candidate, excess_counts, row_counts)
    concentrations = excess_counts[ranked_indices] / overall_excess - row_counts[ranked_indices] / row_counts.sum()
    return ranked_indices[[concentrations.argmax()]]
