"""The Population Stability Index, in natural logarithms.

Count arrays have a row for each comparison and a column for each bin.
"""

from dataclasses import dataclass

import numpy as np

from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.options import Smoothing
from psi_monitor.domain.values import FloatArray


@dataclass(frozen=True)
class PsiComponents:
    """Smoothed bin shares and their log ratios. A comparison's PSI is NaN if either sample has no rows."""

    expected_shares: FloatArray
    actual_shares: FloatArray
    log_ratios: FloatArray

    @property
    def contributions(self) -> FloatArray:
        return (self.actual_shares - self.expected_shares) * self.log_ratios

    @property
    def psi(self) -> FloatArray:
        return np.asarray(self.contributions.sum(axis=1))

    @property
    def kl_actual(self) -> FloatArray:
        return np.asarray((self.actual_shares * self.log_ratios).sum(axis=1))

    @property
    def kl_expected(self) -> FloatArray:
        # Subtracting from 0.0 avoids the -0.0 that negation would give.
        return np.asarray(0.0 - (self.expected_shares * self.log_ratios).sum(axis=1))


def compute_psi_components(expected: IntArray, actual: IntArray, smoothing: Smoothing, epsilon: float) -> PsiComponents:
    """Convert bin counts to shares, and apply `smoothing` to the bins that are empty in a sample."""
    if smoothing == "merge":
        merge_targets = find_merge_targets(expected, actual)
        expected = _merge_bins(expected, merge_targets)
        actual = _merge_bins(actual, merge_targets)
    expected_totals = expected.sum(axis=1, keepdims=True)
    actual_totals = actual.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        expected_shares = expected / expected_totals
        actual_shares = actual / actual_totals
        expected_fill: FloatArray | float = epsilon
        actual_fill: FloatArray | float = epsilon
        if smoothing == "half_count":
            # Half a row, capped at the other sample's share so that the direction of the change can't reverse.
            expected_fill = np.minimum(0.5 / expected_totals, actual_shares)
            actual_fill = np.minimum(0.5 / actual_totals, expected_shares)
        smoothed_expected = np.where(expected_shares == 0, expected_fill, expected_shares)
        smoothed_actual = np.where(actual_shares == 0, actual_fill, actual_shares)
        log_ratios = np.where(expected_shares == actual_shares, 0.0, np.log(smoothed_actual / smoothed_expected))
    return PsiComponents(smoothed_expected, smoothed_actual, log_ratios)


def find_merge_targets(expected: IntArray, actual: IntArray) -> IntArray:
    """Return the index that each bin is merged into: the nearest bin with rows in both samples, the lower on a tie."""
    is_target = (expected > 0) & (actual > 0)
    bin_count = expected.shape[1]
    bin_indices = np.arange(bin_count)
    # The sentinels -bin_count and 2 * bin_count are further away than any real bin.
    lower_targets = np.maximum.accumulate(np.where(is_target, bin_indices, -bin_count), axis=1)
    reversed_candidates = np.where(is_target, bin_indices, 2 * bin_count)[:, ::-1]
    upper_targets = np.minimum.accumulate(reversed_candidates, axis=1)[:, ::-1]
    is_lower_nearest = bin_indices - lower_targets <= upper_targets - bin_indices
    nearest_targets = np.where(is_lower_nearest, lower_targets, upper_targets)
    # Merging into a single target would leave one bin, whose PSI is always 0.
    can_merge = is_target.sum(axis=1, keepdims=True) >= 2
    return np.where(can_merge, nearest_targets, bin_indices)


def _merge_bins(counts: IntArray, merge_targets: IntArray) -> IntArray:
    merged_counts = np.zeros_like(counts)
    row_indices = np.arange(len(counts))[:, None]
    np.add.at(merged_counts, (row_indices, merge_targets), counts)
    return merged_counts
