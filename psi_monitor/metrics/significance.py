"""Hypothesis tests on counts, mainly the G-test on a 2 x B table of expected and actual counts in B bins."""

import math
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.values import BoolArray, FloatArray

# With a smaller expected count in any cell, the chi-square distribution underestimates the p-value at the small alpha
# that each test gets from a shared error budget.
MIN_EXPECTED_CELL_COUNT = 10
MAX_PERMUTATION_COUNT = 5_000_000

# An exceedance is a permutation whose G is at least the observed G. A permutation test draws enough permutations to
# expect this many exceedances if the p-value equals alpha.
_EXPECTED_EXCEEDANCES_AT_ALPHA = 10
_MIN_EXCEEDANCES_TO_STOP = 20
_MIN_PERMUTATIONS_PER_BATCH = 500
_MAX_CELLS_PER_BATCH = 1_000_000
# The number of permutations from which `_approximate_p_values` estimates the mean and variance of G.
_MOMENT_PERMUTATION_COUNT = 300
# Keeps the parameters of the gamma distribution positive.
_GAMMA_EPSILON = 1e-12


class GTestResults(NamedTuple):
    """The p-value and test method of each row of counts. They are NaN and None for a row that was not tested."""

    p_values: FloatArray
    methods: NDArray[np.object_]


@cache
def import_scipy_special() -> Any:
    # Imported lazily, because commands that only read the history import this package for its types.
    return import_module("scipy.special")


def compute_g_statistic(expected: ArrayLike, actual: ArrayLike) -> tuple[FloatArray, IntArray]:
    """Return G and its degrees of freedom. The last axis of `expected` and `actual` is the bin."""
    table = np.array([expected, actual], dtype=float)
    sample_totals = table.sum(axis=-1, keepdims=True)
    bin_totals = table.sum(axis=0)
    grand_totals = sample_totals.sum(axis=0)
    # Each cell's count divided by its count under independence. An empty cell gets 1, so it adds nothing to G.
    ratios = np.divide(table * grand_totals, sample_totals * bin_totals, out=np.ones_like(table), where=table > 0)
    g_statistics = np.maximum(2 * (table * np.log(ratios)).sum(axis=(0, -1)), 0.0)
    return g_statistics, np.count_nonzero(bin_totals, axis=-1) - 1


def compute_asymptotic_g_test_p_value(expected: ArrayLike, actual: ArrayLike) -> FloatArray:
    """Return the G-test's p-value from the chi-square distribution, however small the counts are."""
    g_statistics, degrees_of_freedom = compute_g_statistic(expected, actual)
    return compute_chi_square_p_value(g_statistics, degrees_of_freedom)


def compute_chi_square_p_value(statistics: FloatArray, degrees_of_freedom: IntArray) -> FloatArray:
    """Return the upper tail probability of each statistic, or 1 if it has no degrees of freedom."""
    p_values = import_scipy_special().chdtrc(np.maximum(degrees_of_freedom, 1), statistics)
    return np.asarray(np.where(degrees_of_freedom > 0, p_values, 1.0))


def run_g_tests(
    expected: IntArray,
    actual: IntArray,
    alphas: FloatArray,
    *,
    row_mask: BoolArray | bool = True,
    approximate_p_values: bool = False,
) -> GTestResults:
    """Run a G-test on each row of `expected` and `actual`.

    A row whose counts are too small for the chi-square distribution needs a slower method, and is tested only if
    its item in `row_mask` is true. `approximate_p_values` selects a faster method for those rows. It is meant
    for backtests, which run thousands of tests, and never for a stored result.
    """
    expected_totals = expected.sum(axis=1)
    actual_totals = actual.sum(axis=1)
    bin_totals = expected + actual
    min_bin_totals = np.where(bin_totals > 0, bin_totals, np.inf).min(axis=1)
    min_sample_totals = np.minimum(expected_totals, actual_totals)
    # The smallest expected cell count is min_bin_totals * min_sample_totals divided by the table's total.
    is_large_sample = min_bin_totals * min_sample_totals >= MIN_EXPECTED_CELL_COUNT * (expected_totals + actual_totals)

    g_statistics, degrees_of_freedom = compute_g_statistic(expected, actual)
    p_values = np.where(is_large_sample, compute_chi_square_p_value(g_statistics, degrees_of_freedom), np.nan)
    methods = np.full(len(g_statistics), None)
    methods[is_large_sample] = "chi_square"

    small_rows = np.flatnonzero(~is_large_sample & row_mask)
    if not approximate_p_values:
        for row in small_rows:
            p_values[row], methods[row] = _run_small_sample_test(
                expected[row], actual[row], g_statistics[row], int(degrees_of_freedom[row]), float(alphas[row])
            )
    elif len(small_rows):
        p_values[small_rows] = _approximate_p_values(expected[small_rows], actual[small_rows], g_statistics[small_rows])
        methods[small_rows] = "estimated"
    return GTestResults(p_values, methods)


def is_g_test_significant(
    expected: IntArray, actual: IntArray, alphas: FloatArray, *, approximate_p_values: bool = False
) -> BoolArray:
    """Return whether each row's p-value is at most its alpha."""
    return run_g_tests(expected, actual, alphas, approximate_p_values=approximate_p_values).p_values <= alphas


def _run_small_sample_test(
    expected: IntArray, actual: IntArray, g_statistic: float, degrees_of_freedom: int, alpha: float
) -> tuple[float, str]:
    """Return one row's p-value and test method.

    The p-value is the upper bound if the bound is at most `alpha`, or if a permutation test would need more than
    `MAX_PERMUTATION_COUNT` permutations. Otherwise it comes from a permutation test.
    """
    upper_bound = compute_p_value_upper_bound(
        g_statistic, degrees_of_freedom + 1, int(expected.sum()), int(actual.sum())
    )
    permutation_count = math.ceil(_EXPECTED_EXCEEDANCES_AT_ALPHA / alpha)
    if upper_bound <= alpha or permutation_count > MAX_PERMUTATION_COUNT:
        return upper_bound, "bound"
    return _run_permutation_test(expected.tolist(), actual.tolist(), alpha, permutation_count), "simulated"


def compute_p_value_upper_bound(
    g_statistic: float, non_empty_bin_count: int, expected_total: int, actual_total: int
) -> float:
    """Return an upper bound on the exact p-value, valid for any counts. It is derived in docs/method.md.

    For large drift, the bound is below alpha, so no permutation test is needed.
    """
    if g_statistic <= 2 * non_empty_bin_count:
        return 1.0
    log_size_factor = math.log(8 * expected_total * actual_total / (expected_total + actual_total)) / 2
    log_bin_factor = non_empty_bin_count * math.log(g_statistic / (2 * non_empty_bin_count))
    log_bound = log_size_factor + log_bin_factor + non_empty_bin_count - g_statistic / 2
    return math.exp(min(log_bound, 0.0))


def _run_permutation_test(
    expected: Sequence[int], actual: Sequence[int], alpha: float, max_permutation_count: int
) -> float:
    """Estimate the G-test's p-value from at most `max_permutation_count` permutations of the pooled rows."""
    xlogy = import_scipy_special().xlogy
    bin_totals = np.add(expected, actual)
    is_non_empty = bin_totals > 0
    bin_totals = bin_totals[is_non_empty]
    actual_counts = np.asarray(actual)[is_non_empty]

    def compute_statistic(counts: np.ndarray) -> np.ndarray:
        # G / 2, without the terms that depend only on the table's margins.
        other_counts = bin_totals - counts
        return np.asarray((xlogy(counts, counts) + xlogy(other_counts, other_counts)).sum(axis=-1))

    # The tolerance makes a tie count as an exceedance despite rounding errors.
    observed_statistic = compute_statistic(actual_counts) * (1 - 1e-13)
    # Seeded with the counts, so that an audit draws the same permutations.
    generator = np.random.default_rng([*expected, *actual])
    # Stop early only once the remaining permutations can't make the test significant.
    exceedances_to_stop = max(_MIN_EXCEEDANCES_TO_STOP, alpha * (max_permutation_count + 1))
    permutation_count = 0
    exceedance_count = 0
    while permutation_count < max_permutation_count and exceedance_count < exceedances_to_stop:
        batch_size = min(
            max(permutation_count, _MIN_PERMUTATIONS_PER_BATCH),
            max_permutation_count - permutation_count,
            _MAX_CELLS_PER_BATCH // len(bin_totals),
        )
        permuted_counts = generator.multivariate_hypergeometric(bin_totals, int(actual_counts.sum()), size=batch_size)
        exceedance_count += int(np.count_nonzero(compute_statistic(permuted_counts) >= observed_statistic))
        permutation_count += batch_size
    return (exceedance_count + 1) / (permutation_count + 1)


def _approximate_p_values(expected: IntArray, actual: IntArray, g_statistics: FloatArray) -> FloatArray:
    """Approximate each row's p-value with a gamma distribution that has the mean and variance of a permutation sample.

    A row whose G is too small to be significant gets 1, without sampling.
    """
    generator = np.random.default_rng(0)
    bin_totals = expected + actual
    actual_totals = actual.sum(axis=1, keepdims=True)

    # The bins with an expected count of at least 1 give a low estimate of G's mean and variance. Only a G more than
    # two standard deviations above that mean is sampled.
    populated_bin_counts = np.count_nonzero(bin_totals * actual_totals >= bin_totals.sum(axis=1, keepdims=True), axis=1)
    min_means = populated_bin_counts - 1
    min_standard_deviations = np.sqrt(2 * np.maximum(min_means, 0))
    candidate_rows = np.flatnonzero(g_statistics > min_means + 2 * min_standard_deviations)

    p_values = np.ones(len(g_statistics))
    cell_count = len(candidate_rows) * _MOMENT_PERMUTATION_COUNT * bin_totals.shape[1]
    for rows in np.array_split(candidate_rows, cell_count // _MAX_CELLS_PER_BATCH + 1):
        samples = _sample_g_statistics(bin_totals[rows], actual_totals[rows], generator)
        means = samples.mean(axis=1)
        variances = samples.var(axis=1) + _GAMMA_EPSILON
        gamma_shapes = means**2 / variances + _GAMMA_EPSILON
        gamma_p_values = import_scipy_special().gammaincc(gamma_shapes, g_statistics[rows] * means / variances)
        # The tolerance makes a tie count as an exceedance despite rounding errors.
        empirical_p_values = np.mean(samples >= g_statistics[rows, None] * (1 - 1e-9), axis=1)
        p_values[rows] = np.maximum(gamma_p_values, empirical_p_values)
    return p_values


def _sample_g_statistics(bin_totals: IntArray, actual_totals: IntArray, generator: np.random.Generator) -> FloatArray:
    """Return G for `_MOMENT_PERMUTATION_COUNT` permutations of each row, drawn one bin at a time."""
    # Axes: row, permutation, bin.
    repeated_totals = np.repeat(bin_totals[:, None], _MOMENT_PERMUTATION_COUNT, axis=1)
    drawn_counts = np.zeros_like(repeated_totals)
    later_bin_totals = repeated_totals.sum(axis=2)
    remaining_draws = actual_totals
    for bin_index in np.flatnonzero(bin_totals.any(axis=0)):
        bin_total = repeated_totals[..., bin_index]
        later_bin_totals = later_bin_totals - bin_total
        drawn_counts[..., bin_index] = generator.hypergeometric(bin_total, later_bin_totals, remaining_draws)
        remaining_draws = remaining_draws - drawn_counts[..., bin_index]
    g_statistics, _ = compute_g_statistic(repeated_totals - drawn_counts, drawn_counts)
    return g_statistics


def compute_noise_floor(
    expected_totals: ArrayLike, actual_totals: ArrayLike, non_empty_bin_counts: ArrayLike, confidence: float = 0.99
) -> FloatArray:
    """Return the `confidence` quantile of the PSI between two samples of the same distribution."""
    degrees_of_freedom = np.maximum(np.asarray(non_empty_bin_counts) - 1, 1)
    quantiles = _compute_chi_square_quantiles(confidence, int(degrees_of_freedom.max(initial=1)))
    scale = 1 / np.asarray(expected_totals) + 1 / np.asarray(actual_totals)
    return np.asarray(scale * quantiles[degrees_of_freedom])


@cache
def _compute_chi_square_quantiles(confidence: float, max_degrees_of_freedom: int) -> FloatArray:
    """Return a table of `confidence` quantiles, indexed by degrees of freedom."""
    return np.asarray(import_scipy_special().chdtri(np.arange(max_degrees_of_freedom + 1), 1 - confidence))


def compute_fisher_p_value(expected_count: int, expected_total: int, actual_count: int, actual_total: int) -> float:
    """Return the p-value of Fisher's exact test that the actual rate exceeds the expected rate.

    Each rate is an event count over its sample's total row count.
    """
    event_count = expected_count + actual_count
    row_count = expected_total + actual_total
    tail_counts = np.arange(actual_count, min(event_count, actual_total) + 1)
    log_probabilities = (
        _compute_log_binomial(event_count, tail_counts)
        + _compute_log_binomial(row_count - event_count, actual_total - tail_counts)
        - _compute_log_binomial(row_count, actual_total)
    )
    return min(float(np.exp(log_probabilities).sum()), 1.0)


def _compute_log_binomial(n: Any, k: Any) -> Any:
    """Return the logarithm of `n` choose `k`."""
    gammaln = import_scipy_special().gammaln
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def compute_equal_rate_p_value(first_count: int, second_count: int) -> float:
    """Return the two-sided binomial p-value that two counts have equal probability."""
    lower_tail = import_scipy_special().bdtr(min(first_count, second_count), first_count + second_count, 0.5)
    return min(2 * float(lower_tail), 1.0)


def compute_multinomial_probability(counts: IntArray) -> float:
    """Return the multinomial probability of `counts`, with their observed shares as the bin probabilities."""
    special = import_scipy_special()
    total = counts.sum()
    log_coefficient = special.gammaln(total + 1) - special.gammaln(counts + 1).sum()
    return float(np.exp(log_coefficient + special.xlogy(counts, counts / total).sum()))
