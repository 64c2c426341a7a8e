"""Outcome metrics against reference values, and each rule that sets a cohort's status."""

import math

import numpy as np
import pytest

from psi_monitor.checks.policy import Policy
from psi_monitor.domain.bins import BinEdge, NumericBins
from psi_monitor.domain.cohorts import CohortCounts, FrozenOutcome, GainsTable
from psi_monitor.domain.options import GiniLimits
from psi_monitor.domain.periods import Period
from psi_monitor.evaluation.cohort import evaluate_cohort
from psi_monitor.metrics.calibration import compute_calibration, compute_jeffreys_p_value
from psi_monitor.metrics.discrimination import compute_discrimination, estimate_from_score_distribution
from psi_monitor.metrics.information_value import compute_information_values

DEVELOPMENT = GainsTable(good_counts=np.array([490.0, 380, 270, 140]), bad_counts=np.array([10.0, 20, 30, 60]))
COHORT = GainsTable(good_counts=np.array([188.0, 186, 180, 76]), bad_counts=np.array([12.0, 14, 20, 24]))
LARGE_SAMPLE = GainsTable(DEVELOPMENT.good_counts * 100, DEVELOPMENT.bad_counts * 100)


def assert_close(actual, expected):
    assert actual == pytest.approx(expected, rel=5e-6)


def make_cohort_counts(table, pending_per_bin=0):
    excluded_counts = np.zeros(4)
    pending_counts = np.full(4, pending_per_bin)
    class_counts = np.column_stack([table.good_counts, table.bad_counts, excluded_counts, pending_counts])
    pd_sums = None if table.pd_sums is None else table.pd_sums[None]
    return CohortCounts(segments=(None,), class_counts=class_counts[None], pd_sums=pd_sums)


def scale_development(good_factor, bad_factor=None):
    if bad_factor is None:
        bad_factor = good_factor
    return GainsTable(DEVELOPMENT.good_counts * good_factor, DEVELOPMENT.bad_counts * bad_factor)


def stack_goods_and_bads(table):
    return np.column_stack([table.good_counts, table.bad_counts])


def evaluate_table(cohort, development=DEVELOPMENT, earlier_cohorts=(), pending_per_bin=0, **policy_options):
    """Return the overall result of `cohort`. Pooling is off unless `policy_options` enables it."""
    outcome = FrozenOutcome(
        window=12,
        bins=NumericBins(edges=tuple(BinEdge(value, is_right_closed=False) for value in (1.0, 2.0, 3.0))),
        risk_order=(0, 1, 2, 3),
        band_indices=(0, 1, 2, 3),
        development_counts=make_cohort_counts(development),
    )
    policy_options.setdefault("pooling", False)
    counts = make_cohort_counts(cohort, pending_per_bin)
    return evaluate_cohort(outcome, counts, Policy(**policy_options), 1, earlier_cohorts)[0]


@pytest.mark.parametrize(
    ("table", "reference_values"),
    [(DEVELOPMENT, (0.773438, 0.546875, 0.429688, 0.0219526)), (COHORT, (0.647392, 0.294785, 0.222222, 0.0358295))],
)
def test_auc_gini_ks_and_delong_error_match_reference(table, reference_values):
    metrics = compute_discrimination(table)
    assert_close((metrics.auc, metrics.gini, metrics.ks, math.sqrt(metrics.auc_variance)), reference_values)


def test_gini_drop_and_p_values_match_reference():
    result = evaluate_table(COHORT)
    relative_drop = 1 - result.gini / result.gini_development
    assert_close(relative_drop, 0.460965)
    assert_close(result.gini_p_value, 0.00100610)
    assert_close(result.ecb_p_value, 0.000217473)
    assert (result.gini_status, result.status) == ("critical", "critical")


def test_estimated_gini_and_bad_count_match_reference():
    estimate = estimate_from_score_distribution(COHORT.row_counts, DEVELOPMENT)
    assert_close(estimate.gini, 0.515920)
    assert_close(math.sqrt(estimate.gini_variance), 0.0721426)
    assert_close(estimate.bad_count, 64)
    assert_close(math.sqrt(estimate.bad_count_variance), 9.013213)


def test_calibration_against_development_rates_matches_reference():
    calibration = compute_calibration(COHORT, DEVELOPMENT, range(4))
    assert_close(calibration.underprediction_p_value, 0.258291)
    assert_close(calibration.bands[0].p_value, 0.00833558)


def test_information_value_and_woolf_statistic_match_reference():
    (result,) = compute_information_values(
        {"a": stack_goods_and_bads(DEVELOPMENT)}, {"a": stack_goods_and_bads(COHORT)}
    )
    assert_close(result.net_iv_development, 1.078101)
    assert_close(result.net_iv, 0.282239)
    assert_close(result.woolf_statistic, 8.430317)
    assert_close(result.p_value, 0.0379072)


@pytest.mark.parametrize(
    ("row_count", "bad_count", "mean_pd", "published_p_value"),
    [(406, 55, 0.103429, 0.01995857), (480, 41, 0.099524, 0.84955196), (114, 10, 0.095719, 0.59864873)],
)
def test_jeffreys_p_value_matches_published_value(row_count, bad_count, mean_pd, published_p_value):
    p_value = compute_jeffreys_p_value(row_count, bad_count, row_count * mean_pd)
    assert p_value == pytest.approx(published_p_value, abs=5e-6)


@pytest.mark.parametrize(
    ("cohort", "expected_status", "expected_alarms"),
    [
        (LARGE_SAMPLE, "stable", ()),
        (scale_development(0.2), "inconclusive", ()),
        (GainsTable(LARGE_SAMPLE.good_counts[::-1], LARGE_SAMPLE.bad_counts[::-1]), "critical", ("gini", "band")),
        (scale_development(100, 170), "warning", ("too_many",)),
        (scale_development(100, 35), "watch", ("too_few",)),
        (scale_development(np.array([0, 100, 100, 0])), "watch", ("mix",)),
    ],
)
def test_cohort_gets_expected_status_and_alarms(cohort, expected_status, expected_alarms):
    result = evaluate_table(cohort, LARGE_SAMPLE)
    assert result.status == expected_status
    if expected_alarms:
        assert set(expected_alarms) <= set(result.alarms)
    else:
        assert not result.alarms


def test_excess_bads_in_one_band_raise_watch():
    cohort = GainsTable(LARGE_SAMPLE.good_counts, LARGE_SAMPLE.bad_counts * [2.2, 1, 1, 1])
    result = evaluate_table(cohort, LARGE_SAMPLE, gini=GiniLimits(watch=0.5, warning=0.6, critical=0.7))
    assert (result.status, result.alarms) == ("watch", ("band",))


def test_gini_limits_can_be_absolute():
    limits = GiniLimits(watch=0.1, warning=0.2, critical=0.3, drop="absolute")
    assert evaluate_table(COHORT, gini=limits).gini_status == "warning"


def test_cohort_below_minimum_label_coverage_has_no_data_status():
    assert evaluate_table(LARGE_SAMPLE, LARGE_SAMPLE, pending_per_bin=1800).status == "stable"
    assert evaluate_table(LARGE_SAMPLE, LARGE_SAMPLE, pending_per_bin=1900).status == "no_data"


def test_small_cohorts_are_pooled_only_if_pooling_is_enabled():
    earlier_table = scale_development(0.2, 0.4)
    earlier_cohorts = [(Period(f"2025-0{month}"), make_cohort_counts(earlier_table)) for month in range(9, 0, -1)]
    cohort = scale_development(0.2, 0.3)
    assert evaluate_table(cohort, LARGE_SAMPLE, earlier_cohorts).status == "inconclusive"
    pooled_result = evaluate_table(cohort, LARGE_SAMPLE, earlier_cohorts, pooling=True)
    assert (pooled_result.status, pooled_result.pooled_from) == ("warning", "2025-07")


def test_reversed_variable_is_ranked_first_although_its_iv_is_unchanged():
    development_counts = stack_goods_and_bads(LARGE_SAMPLE)
    constant_rate_counts = np.column_stack([LARGE_SAMPLE.good_counts, LARGE_SAMPLE.good_counts / 10])
    cohort = {"a": development_counts, "b": constant_rate_counts, "c": development_counts[::-1]}
    results = compute_information_values(dict.fromkeys("abc", development_counts), cohort)
    changes = [(result.variable, result.change_kind) for result in results]
    assert changes == [("c", "reversed"), ("b", "weaker"), ("a", None)]


def test_weighted_bin_without_bads_has_same_effective_count_as_other_bins():
    good_counts = np.array([500.0, 495, 90, 80])
    bad_counts = np.array([0.0, 5, 10, 20])
    row_weights = np.array([5, 5, 1, 1])
    squared_weight_sums = np.column_stack([good_counts * row_weights, bad_counts * row_weights])
    table = GainsTable(good_counts, bad_counts, squared_weight_sums=squared_weight_sums)
    assert table.to_effective_counts().row_counts == pytest.approx([100] * 4)
