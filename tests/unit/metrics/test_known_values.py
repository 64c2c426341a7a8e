"""PSI against published values, and edge cases that other packages compute incorrectly."""

import math
from decimal import Decimal

import numpy as np
import pytest

from psi_monitor import psi, psi_from_counts
from psi_monitor.metrics.significance import compute_noise_floor

TWO_VALUE_SAMPLE = [1] * 50 + [9] * 50


@pytest.mark.parametrize(
    ("expected", "actual", "reference_psi", "tolerance"),
    [
        pytest.param(
            [565, 803, 807, 729, 1015, 565, 417, 752, 823, 845],
            [236, 334, 331, 310, 416, 269, 185, 298, 407, 352],
            0.004776,
            1e-6,
            id="optbinning's scorecard monitoring tutorial",
        ),
        pytest.param([144, 112, 105, 139], [149, 86, 108, 157], 0.018630024627, 1e-12, id="toad's test suite"),
        pytest.param([100] * 10, [125, 110, 105, 100, 95, 90, 85, 80, 75, 135], 0.032682, 1e-6, id="ten score bands"),
    ],
)
def test_psi_from_counts_matches_published_value(expected, actual, reference_psi, tolerance):
    assert psi_from_counts(expected, actual).psi == pytest.approx(reference_psi, abs=tolerance)


@pytest.mark.parametrize(
    ("actual_total", "expected_total", "bin_count", "critical_value"),
    [(100, 100, 10, 0.338), (400, 400, 10, 0.085), (100, 1000, 10, 0.186), (1000, 1000, 20, 0.060)],
)
def test_noise_floor_matches_yurdakul_and_naranjo(actual_total, expected_total, bin_count, critical_value):
    noise_floor = compute_noise_floor(expected_total, actual_total, bin_count, confidence=0.95)
    assert noise_floor == pytest.approx(critical_value, abs=5e-4)


@pytest.mark.parametrize(("method", "reference_psi"), [("equal_frequency", 0.149937), ("equal_width", 0.154840)])
def test_psi_of_seeded_normal_samples_matches_reference(method, reference_psi):
    generator = np.random.RandomState(42)
    actual = generator.normal(50, 15, 10000)
    expected = generator.normal(55, 18, 10000)
    assert psi(expected, actual, bins=10, method=method).psi == pytest.approx(reference_psi, abs=1e-6)


@pytest.mark.parametrize(
    ("expected", "actual", "options", "reference_psi"),
    [
        pytest.param(TWO_VALUE_SAMPLE, [1] * 25 + [9] * 25 + [None] * 50, {}, 6.907742, id="rising nulls"),
        pytest.param(["A"] * 50 + ["B"] * 50, ["A"] * 45 + ["B"] * 45 + ["C"] * 10, {}, 1.161817, id="new category"),
        pytest.param(TWO_VALUE_SAMPLE, [None] * 100, {}, 26.937834, id="all null"),
        pytest.param([0] * 92 + [5] * 8, [0] * 50 + [5] * 50, {}, 1.025786, id="mostly zeros"),
        pytest.param([0] * 95 + [1] * 5, [0] * 40 + [1] * 60, {}, 1.842447, id="rare flag"),
        pytest.param(list(range(1, 101)), [1] * 20 + [1e15] * 80, {"bins": 2}, 0.415888, id="outliers"),
        pytest.param(
            [1] * 40 + [9] * 40 + [-9999] * 10 + [-8888] * 10,
            [1] * 40 + [9] * 40 + [-9999] * 18 + [-8888] * 2,
            {"special": [-9999, -8888]},
            0.175778,
            id="special codes",
        ),
        pytest.param([1, 2] * 50, [1.0, 2.0] * 50, {"type": "categorical"}, 0, id="categories as floats"),
        pytest.param([1, 2] * 50, ["1", "2"] * 50, {"type": "categorical"}, 0, id="categories as text"),
    ],
)
def test_psi_of_edge_case_matches_reference(expected, actual, options, reference_psi):
    assert psi(expected, actual, **options).psi == pytest.approx(reference_psi, abs=1e-6)


def test_unseen_category_is_disclosed_only_with_at_least_ten_rows():
    assert psi(["A", "B"] * 50, ["A"] * 81 + ["C"] * 10 + ["Jane Doe"] * 9).unseen == {"C": 10}


@pytest.mark.parametrize("actual_value", [3, 7])
def test_shift_of_constant_column_is_critical_in_either_direction(actual_value):
    assert psi([5] * 100, [actual_value] * 100).status == "critical"


@pytest.mark.parametrize("value_type", [Decimal, np.float32, float, str])
@pytest.mark.parametrize(("values", "edge"), [(("0.09", "0.10", "0.11"), 0.1), (("0.69", "0.7", "0.71"), 0.7)])
def test_value_equal_to_edge_is_binned_by_closed_side(value_type, values, edge):
    column = np.array([value_type(value) for value in values])
    assert list(psi(column, column, edges=[edge]).table.actual_count[:2]) == [1, 2]
    assert list(psi(column, column, edges=[edge], closed="right").table.actual_count[:2]) == [2, 1]


def test_empty_actual_sample_has_no_data_status_and_no_psi():
    result = psi(TWO_VALUE_SAMPLE, [])
    assert (result.status, result.psi, result.level) == ("no_data", None, None)


def test_kl_divergences_sum_to_psi():
    result = psi_from_counts([50, 50], [20, 80])
    assert result.kl_actual == pytest.approx(0.2 * math.log(0.4) + 0.8 * math.log(1.6))
    assert result.kl_expected == pytest.approx(0.5 * math.log(2.5) + 0.5 * math.log(0.625))
    assert result.psi == pytest.approx(result.kl_actual + result.kl_expected)


@pytest.mark.parametrize(
    ("options", "expected_contribution"),
    [
        ({}, 0.198),
        ({"epsilon": 1e-3}, 0.057),
        ({"smoothing": "half_count"}, (0.0005 - 0.02) * math.log(0.0005 / 0.02)),
        ({"smoothing": "merge"}, 0),
    ],
)
def test_contribution_of_empty_bin_depends_on_smoothing(options, expected_contribution):
    result = psi_from_counts([490, 490, 20], [500, 500, 0], **options)
    assert result.table.contribution[2] == pytest.approx(expected_contribution, abs=5e-4)
    assert result.rests_on_smoothing == ("epsilon" not in options)


def test_merge_smoothing_merges_empty_bin_into_adjacent_bin():
    result = psi_from_counts([490, 490, 20], [400, 600, 0], smoothing="merge")
    reference_psi = (0.4 - 0.49) * math.log(0.4 / 0.49) + (0.6 - 0.51) * math.log(0.6 / 0.51)
    assert result.psi == pytest.approx(reference_psi)


@pytest.mark.parametrize("base", [2, 10])
def test_log_base_scales_psi_but_does_not_change_level(base):
    natural_log_result = psi_from_counts([500, 500], [280, 720])
    result = psi_from_counts([500, 500], [280, 720], log_base=base)
    assert result.psi == pytest.approx(natural_log_result.psi / math.log(base))
    assert result.level == natural_log_result.level == "warning"
