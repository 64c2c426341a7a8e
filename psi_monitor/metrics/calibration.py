"""Compares actual with expected bads, overall and by score band."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psi_monitor.domain.cohorts import GainsTable
from psi_monitor.domain.values import FloatArray
from psi_monitor.metrics.discrimination import (
    compute_bad_rates,
    compute_upper_tail_probability,
    estimate_from_score_distribution,
    merge_into_labelled_bins,
)
from psi_monitor.metrics.significance import compute_fisher_p_value, import_scipy_special

_CONTINUITY_CORRECTION = 0.5


@dataclass(frozen=True)
class CalibrationBand:
    # The index of the score's PSI bin.
    bin_index: int
    row_count: int
    bad_count: int
    expected_bad_count: float
    # The one-sided p-value for excess bads, which determines the status. It is from the Jeffreys test if the cohort
    # has PDs, and otherwise from Fisher's test against the development sample.
    p_value: float
    jeffreys_p_value: float


@dataclass(frozen=True)
class CalibrationMetrics:
    bad_count: float
    expected_bad_count: float
    variance: float
    underprediction_p_value: float
    overprediction_p_value: float
    jeffreys_p_value: float
    bands: tuple[CalibrationBand, ...]

    @property
    def actual_to_expected_ratio(self) -> float:
        return self.bad_count / self.expected_bad_count


def compute_jeffreys_p_value(row_count: float, bad_count: float, expected_bad_count: float) -> float:
    """Return the one-sided p-value of the Jeffreys test for more bads than expected."""
    expected_bad_rate = min(expected_bad_count / row_count, 1.0)
    return float(import_scipy_special().betainc(bad_count + 0.5, row_count - bad_count + 0.5, expected_bad_rate))


def compute_binomial_variance(expected_bad_count: float, row_count: float) -> float:
    return expected_bad_count * (1 - expected_bad_count / row_count)


def compute_calibration(
    cohort: GainsTable, development: GainsTable | None, band_indices: Sequence[int]
) -> CalibrationMetrics | None:
    """Compare the cohort's bads with its PD if it has one, otherwise with the bad rates of `development`.

    `band_indices` gives the band of each fine bin. Return None if the expected bad count is unknown or zero.
    """
    if cohort.pd_sums is not None:
        return _compare_with_pd(cohort, cohort.pd_sums, band_indices)
    if development is not None:
        return _compare_with_development(cohort, development, band_indices)
    return None


def _compare_with_pd(cohort: GainsTable, pd_sums: FloatArray, band_indices: Sequence[int]) -> CalibrationMetrics | None:
    expected_bad_count = float(pd_sums.sum())
    if not expected_bad_count:
        return None
    row_count = float(cohort.row_counts.sum())
    bad_count = float(cohort.bad_counts.sum())
    p_value = compute_jeffreys_p_value(row_count, bad_count, expected_bad_count)
    return CalibrationMetrics(
        bad_count=bad_count,
        expected_bad_count=expected_bad_count,
        variance=compute_binomial_variance(expected_bad_count, row_count),
        underprediction_p_value=p_value,
        overprediction_p_value=1 - p_value,
        jeffreys_p_value=p_value,
        bands=_build_bands(cohort, pd_sums, band_indices),
    )


def _compare_with_development(
    cohort: GainsTable, development: GainsTable, band_indices: Sequence[int]
) -> CalibrationMetrics | None:
    estimate = estimate_from_score_distribution(cohort.row_counts, development)
    if estimate is None or not estimate.bad_count:
        return None
    development = development.to_effective_counts()
    excess_bads, standard_error = _compute_mantel_haenszel_excess(cohort, development)
    row_count = float(cohort.row_counts.sum())
    bad_count = float(cohort.bad_counts.sum())
    expected_bad_counts = cohort.row_counts * compute_bad_rates(development)
    return CalibrationMetrics(
        bad_count=bad_count,
        expected_bad_count=estimate.bad_count,
        variance=estimate.bad_count_variance,
        underprediction_p_value=compute_upper_tail_probability(excess_bads - _CONTINUITY_CORRECTION, standard_error),
        overprediction_p_value=compute_upper_tail_probability(-excess_bads - _CONTINUITY_CORRECTION, standard_error),
        jeffreys_p_value=compute_jeffreys_p_value(row_count, bad_count, estimate.bad_count),
        bands=_build_bands(cohort, expected_bad_counts, band_indices, development),
    )


def _compute_mantel_haenszel_excess(cohort: GainsTable, development: GainsTable) -> tuple[float, float]:
    """Return the cohort's excess bad count, stratified by fine bin, and its standard error.

    The Mantel-Haenszel test accounts for the sampling error in the development bad rates.
    """
    cohort_counts = merge_into_labelled_bins(cohort.row_counts, development)
    cohort_bad_counts = merge_into_labelled_bins(cohort.bad_counts, development)
    is_labelled = development.row_counts > 0
    development_counts = development.row_counts[is_labelled]
    pooled_counts = cohort_counts + development_counts
    pooled_rates = (cohort_bad_counts + development.bad_counts[is_labelled]) / pooled_counts
    excess_bads = cohort_bad_counts - cohort_counts * pooled_rates
    variances = (
        cohort_counts * development_counts * pooled_rates * (1 - pooled_rates) / np.maximum(pooled_counts - 1, 1)
    )
    return float(excess_bads.sum()), math.sqrt(variances.sum())


def _build_bands(
    cohort: GainsTable,
    expected_bad_counts: FloatArray,
    band_indices: Sequence[int],
    development: GainsTable | None = None,
) -> tuple[CalibrationBand, ...]:
    """Test each band that has rows: with Fisher's test if `development` is given, otherwise with the Jeffreys test."""
    bands = []
    for band_index in dict.fromkeys(band_indices):
        is_in_band = np.equal(band_indices, band_index)
        row_count = round(cohort.row_counts[is_in_band].sum())
        if not row_count:
            continue
        bad_count = round(cohort.bad_counts[is_in_band].sum())
        expected_bad_count = float(expected_bad_counts[is_in_band].sum())
        jeffreys_p_value = compute_jeffreys_p_value(row_count, bad_count, expected_bad_count)
        if development is None:
            p_value = jeffreys_p_value
        else:
            development_bad_count = round(development.bad_counts[is_in_band].sum())
            development_row_count = round(development.row_counts[is_in_band].sum())
            p_value = compute_fisher_p_value(development_bad_count, development_row_count, bad_count, row_count)
        bands.append(CalibrationBand(band_index, row_count, bad_count, expected_bad_count, p_value, jeffreys_p_value))
    return tuple(bands)
