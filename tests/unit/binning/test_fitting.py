"""Fitting bins, and assigning values to them."""

import numpy as np
import pyarrow as pa
import pytest

from psi_monitor import ConfigError, DataError, psi
from psi_monitor.binning.fitting import fit_bins
from psi_monitor.domain.options import BinningOptions

NORMAL_SAMPLE = np.random.default_rng(1).normal(size=5003)


def fit_edges(values, classes=None, **options):
    bins = fit_bins(pa.array(values), BinningOptions(**options), classes)
    return [edge.value for edge in bins.edges]


def count_by_label(expected, actual, **options):
    """Return the actual count of each non-empty bin."""
    table = psi(expected, actual, **options).table
    return {label: count for label, count in zip(table.label, table.actual_count, strict=True) if count}


def test_default_edges_equal_numpy_deciles():
    deciles = np.quantile(NORMAL_SAMPLE, np.arange(1, 10) / 10)
    assert fit_edges(NORMAL_SAMPLE) == pytest.approx(deciles, rel=1e-13)


def test_sample_under_500_rows_gets_five_bins():
    assert len(fit_edges(NORMAL_SAMPLE[:499])) == 4
    assert len(fit_edges(NORMAL_SAMPLE[:500])) == 9


def test_quantiles_exclude_missing_and_special_values():
    values = [*NORMAL_SAMPLE, *[np.nan] * 900, *[999.0] * 900]
    assert fit_edges(values, special=[999]) == fit_edges(NORMAL_SAMPLE)


def test_equal_width_edges_divide_range_evenly():
    assert fit_edges(np.linspace(0, 1, 1000), method="equal_width", bins=5) == [0.2, 0.4, 0.6, 0.8]


def test_tied_value_gets_separate_bin():
    counts = count_by_label([*NORMAL_SAMPLE, *[0.0] * 2000], [0.0] * 7 + [1e-9])
    assert counts["0"] == 7


def test_infinities_are_counted_in_outer_bins():
    assert count_by_label(NORMAL_SAMPLE, [-np.inf, np.inf, np.inf], edges=[0]) == {"(-inf, 0)": 1, "[0, inf)": 2}


def test_labels_distinguish_close_edges():
    labels = psi(NORMAL_SAMPLE, NORMAL_SAMPLE, edges=[1.00000001234, 1.00000001235]).table.label
    assert labels[1] == "[1.00000001234, 1.00000001235)"


def test_chi_merge_keeps_edges_where_bad_rate_changes():
    values = np.arange(20_000.0)
    change_points = [2000, 5000, 9000, 14000, 18000]
    band_indices = np.searchsorted(change_points, values, side="right")
    bad_rates = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.7])[band_indices]
    classes = (values % 100 < 100 * bad_rates).astype(int)
    assert fit_edges(values, classes, method="chi_merge") == pytest.approx(change_points, abs=1)


def test_chi_merge_stops_at_five_bins():
    assert len(fit_edges(np.arange(20_000.0), np.arange(20_000) % 2, method="chi_merge")) == 4


def test_least_frequent_of_over_fifty_categories_share_rare_bin():
    values = [f"c{index}" for index in range(60) for _ in range(100 - index)]
    assert count_by_label(values, ["c0", "c58", "c59"]) == {"c0": 1, "Rare categories": 2}


def test_categories_are_trimmed_normalized_and_case_sensitive():
    counts = count_by_label(["é", "a", "1"] * 9, ["e\u0301", " a ", "A", "1.0", True, "01", " "], type="categorical")
    assert counts == {"é": 1, "a": 1, "1": 2, "Unseen": 2, "Missing": 1}


def test_missing_tokens_apply_only_to_numeric_columns():
    assert count_by_label(NORMAL_SAMPLE, ["NA", "n/a", "None", "", "oops"]) == {"Missing": 4, "Unseen": 1}
    assert count_by_label(["n/a", "x", "y"] * 9, ["n/a"]) == {"n/a": 1}


def test_configured_groups_and_missing_codes_are_applied():
    counts = count_by_label(list("ABC") * 9, list("ABC?Z"), groups=[["A"], ["B", "C"]], missing=["?"])
    assert counts == {"A": 1, "B, C": 2, "Missing": 1, "Unseen": 1}


def test_column_with_one_non_numeric_value_is_numeric():
    assert psi([*map(str, NORMAL_SAMPLE), "error"], NORMAL_SAMPLE).psi < 0.01


def test_identifier_column_raises_data_error():
    with pytest.raises(DataError, match="50,000 distinct values"):
        psi([f"id{index}" for index in range(60_000)], ["a"])


def test_category_in_two_groups_raises_config_error():
    with pytest.raises(ConfigError, match='"A" is in more than one group'):
        psi(["A"], ["A"], groups=[["A"], ["A", "B"]])
