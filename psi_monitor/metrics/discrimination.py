"""Discrimination metrics from binned counts: AUC, Gini and KS, with DeLong's variance."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.cohorts import GainsTable
from psi_monitor.domain.values import FloatArray
from psi_monitor.metrics.significance import import_scipy_special

# Keeps the Fisher z-transform finite.
_MAX_ABSOLUTE_GINI = 0.999
# The largest error in a reported Gini that the unknown order of the scores in one tail may cause.
_MAX_TAIL_GINI_ERROR = 0.02
# The 95% quantile of the Kolmogorov distribution.
_KS_CRITICAL_VALUE = 1.358
# The 97.5% quantile of the standard normal distribution.
_NORMAL_CRITICAL_VALUE = 1.96


@dataclass(frozen=True)
class DiscriminationMetrics:
    auc: float
    auc_variance: float
    ks: float
    ks_variance: float
    # An upper bound on the difference between `auc` and the AUC of the unbinned scores.
    binning_error: float

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    @property
    def gini_variance(self) -> float:
        return 4 * self.auc_variance


@dataclass(frozen=True)
class PerformanceEstimate:
    """The expected performance of a score distribution, if each bin keeps its development bad rate."""

    bad_count: float
    bad_count_variance: float
    gini: float | None
    gini_variance: float


@dataclass(frozen=True)
class _PlacementValues:
    """DeLong's placement values for each bin, and their mean, the AUC. A tie within a bin counts as half."""

    # For a good in each bin, the share of bads with a higher risk.
    goods: FloatArray
    # For a bad in each bin, the share of goods with a lower risk.
    bads: FloatArray
    auc: float


def compute_discrimination(table: GainsTable | None) -> DiscriminationMetrics | None:
    """Return the AUC and KS of `table`, or None unless it has both goods and bads."""
    if table is None:
        return None
    good_count = float(table.good_counts.sum())
    bad_count = float(table.bad_counts.sum())
    if not good_count or not bad_count:
        return None
    good_squared_weights, bad_squared_weights = table.variance_weights

    placements = _compute_placement_values(table.good_counts, table.bad_counts)
    auc_variance = _compute_placement_variance(placements.goods - placements.auc, good_count, good_squared_weights)
    auc_variance += _compute_placement_variance(placements.bads - placements.auc, bad_count, bad_squared_weights)

    good_cdf = np.cumsum(table.good_counts) / good_count
    bad_cdf = np.cumsum(table.bad_counts) / bad_count
    cdf_distances = abs(good_cdf - bad_cdf)
    ks_index = int(np.argmax(cdf_distances))
    ks_variance = _compute_share_variance(float(good_cdf[ks_index]), good_count, good_squared_weights)
    ks_variance += _compute_share_variance(float(bad_cdf[ks_index]), bad_count, bad_squared_weights)

    tied_pair_count = float(table.bad_counts @ table.good_counts)
    return DiscriminationMetrics(
        auc=placements.auc,
        auc_variance=auc_variance,
        ks=float(cdf_distances[ks_index]),
        ks_variance=ks_variance,
        binning_error=tied_pair_count / (2 * bad_count * good_count),
    )


def _compute_placement_values(good_counts: FloatArray, bad_counts: FloatArray) -> _PlacementValues:
    good_placements = 1 - (np.cumsum(bad_counts) - bad_counts / 2) / bad_counts.sum()
    bad_placements = (np.cumsum(good_counts) - good_counts / 2) / good_counts.sum()
    auc = float(bad_counts @ bad_placements / bad_counts.sum())
    return _PlacementValues(good_placements, bad_placements, auc)


def _compute_placement_variance(deviations: FloatArray, total_weight: float, squared_weight_sums: FloatArray) -> float:
    """Return one outcome class's term of DeLong's variance. `deviations` are its placement values minus the AUC."""
    total_squared_weight = squared_weight_sums.sum()
    # For n unweighted rows, the divisor is n * (n - 1).
    divisor = max(total_weight**2 - total_squared_weight, total_squared_weight)
    return float(float(squared_weight_sums @ deviations**2) / divisor)


def _compute_share_variance(share: float, total_weight: float, squared_weight_sums: FloatArray) -> float:
    """Return the sampling variance of a weighted `share` of one outcome class."""
    return max(share * (1 - share), 0) * float(squared_weight_sums.sum()) / total_weight**2


def compute_ks_margin(ks: float, good_count: float, bad_count: float) -> float:
    """Return the half-width of a 95% confidence interval for `ks`.

    KS is a maximum over thresholds, so the variance at the observed threshold is too small. This uses the largest
    variance that any threshold has. A KS that is not significant is mostly bias, so its margin is the critical KS.
    """
    scale = math.sqrt(1 / good_count + 1 / bad_count)
    critical_ks = _KS_CRITICAL_VALUE * scale
    if ks <= critical_ks:
        return critical_ks
    return _NORMAL_CRITICAL_VALUE * scale / 2


def has_unresolved_tail(table: GainsTable, tails: Iterable[list[int]]) -> bool:
    """Return whether the order of the scores in any of `tails`, each a list of bin indices, could change the Gini.

    Changes of up to `_MAX_TAIL_GINI_ERROR` are ignored.
    """
    pair_count = table.good_counts.sum() * table.bad_counts.sum()
    max_tail_pair_count = _MAX_TAIL_GINI_ERROR * pair_count
    return any(table.good_counts[tail].sum() * table.bad_counts[tail].sum() > max_tail_pair_count for tail in tails)


def compute_gini_drop_p_value(
    expected_gini: float, expected_variance: float, actual_gini: float, actual_variance: float
) -> float:
    """Return the one-sided p-value that `actual_gini` is below `expected_gini`, on the Fisher z scale."""
    expected_z, expected_z_variance = _apply_fisher_transform(expected_gini, expected_variance)
    actual_z, actual_z_variance = _apply_fisher_transform(actual_gini, actual_variance)
    standard_error = math.sqrt(expected_z_variance + actual_z_variance)
    return compute_upper_tail_probability(expected_z - actual_z, standard_error)


def _apply_fisher_transform(gini: float, variance: float) -> tuple[float, float]:
    """Return atanh(`gini`) and its variance."""
    clipped_gini = min(max(gini, -_MAX_ABSOLUTE_GINI), _MAX_ABSOLUTE_GINI)
    return math.atanh(clipped_gini), variance / (1 - clipped_gini**2) ** 2


def compute_upper_tail_probability(difference: float, standard_error: float) -> float:
    """Return 1 - Φ(`difference` / `standard_error`), where Φ is the standard normal CDF."""
    if not standard_error:
        return float(difference <= 0)
    return float(import_scipy_special().ndtr(-difference / standard_error))


def merge_into_labelled_bins(values: FloatArray, development: GainsTable) -> FloatArray:
    """Sum `values` into the bins that have development labels. An unlabelled bin joins the nearest labelled bin."""
    labelled_bin_count = np.count_nonzero(development.row_counts)
    sums = np.bincount(find_nearest_labelled_bins(development), weights=values, minlength=labelled_bin_count)
    return sums.astype(float)


def find_nearest_labelled_bins(development: GainsTable) -> IntArray:
    """Return each bin's nearest bin that has labels, as an index into the labelled bins only."""
    labelled_bins = np.flatnonzero(development.row_counts)
    midpoints = (labelled_bins[:-1] + labelled_bins[1:]) / 2
    return np.searchsorted(midpoints, np.arange(len(development.row_counts)))


def compute_bad_rates(development: GainsTable) -> FloatArray:
    """Return the bad rate of each bin. A bin without labels gets the rate of the nearest labelled bin."""
    is_labelled = development.row_counts > 0
    bad_rates = development.bad_counts[is_labelled] / development.row_counts[is_labelled]
    return bad_rates[find_nearest_labelled_bins(development)]


def estimate_from_score_distribution(
    row_counts: FloatArray, development: GainsTable | None
) -> PerformanceEstimate | None:
    """Apply the bad rates of `development` to `row_counts`, a period's scored rows in each fine bin."""
    if development is None or not row_counts.any() or not development.row_counts.any():
        return None
    development = development.to_effective_counts()
    is_labelled = development.row_counts > 0
    development_counts = development.row_counts[is_labelled]
    bad_rates = development.bad_counts[is_labelled] / development_counts

    period_counts = merge_into_labelled_bins(row_counts, development)
    bad_counts = period_counts * bad_rates
    good_counts = period_counts * (1 - bad_rates)
    # The last factor adds the sampling error of the development bad rates to the binomial variance.
    variances = bad_counts * (1 - bad_rates) * (1 + period_counts / development_counts)
    bad_count = float(bad_counts.sum())
    bad_count_variance = float(variances.sum())
    if not bad_counts.any() or not good_counts.any():
        return PerformanceEstimate(bad_count, bad_count_variance, gini=None, gini_variance=0.0)

    placements = _compute_placement_values(good_counts, bad_counts)
    auc = placements.auc
    # The delta method: the derivative of the AUC with respect to each bin's bad count.
    auc_gradient = (placements.bads - auc) / bad_counts.sum() - (placements.goods - auc) / good_counts.sum()
    gini_variance = float(4 * variances @ auc_gradient**2)
    return PerformanceEstimate(bad_count, bad_count_variance, gini=2 * auc - 1, gini_variance=gini_variance)
