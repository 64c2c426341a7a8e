"""Converts the weight sums of a stratified development sample to the counts that a baseline stores."""

import math
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from psi_monitor.binning.fitting import extract_regular_numbers
from psi_monitor.counting.batches import ColumnsByName, RowBatch
from psi_monitor.counting.numpy_counter import count_sample
from psi_monitor.counting.request import (
    CountRequest,
    build_segment_dimensions,
)
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.bins import NumericBins
from psi_monitor.domain.counts import Counts, Histogram, HistogramSpec
from psi_monitor.domain.values import FloatArray
from psi_monitor.errors import DataError

# Sums of fractional weights are stored as integers, after scaling their total to at least this value.
_MIN_SCALED_WEIGHT_TOTAL = 1e8
# The key of the weights among the columns. No column name contains a null character.
_WEIGHT_KEY = "\0weight"


def read_weights(column: str, values: pa.Array) -> FloatArray:
    """Return `values` as floats. Raise DataError if any value is missing, non-numeric, infinite or negative."""
    weights = extract_regular_numbers(values, NumericBins(edges=()))
    is_valid = np.isfinite(weights) & (weights >= 0)
    invalid_count = np.count_nonzero(~is_valid)
    if invalid_count:
        raise DataError("count.invalid_weights", column=column, row_count=invalid_count)
    return weights


def count_development_sample(request: CountRequest, rows: RowBatch, weights: FloatArray | None) -> CountResult:
    """Count `rows` with optional `weights`.

    The rows are counted as one batch, so the stored floating-point sums don't depend on thread scheduling.
    """
    if weights is not None:
        request = replace(request, weight_column=_WEIGHT_KEY)
        columns = ChainMap({_WEIGHT_KEY: pa.array(weights)}, rows.columns)  # type: ignore[arg-type]
        rows = replace(rows, columns=columns)
    return count_sample(request, iter([rows]))


def compute_weighted_counts(
    counts: Counts,
    specs: Sequence[HistogramSpec],
    segment_columns: Sequence[str],
    columns: ColumnsByName,
    weights: FloatArray,
) -> Counts:
    """Return `counts` with a weighted histogram for each of `specs`, and segment sizes in proportion to weight."""
    total_spec = HistogramSpec("bins", _WEIGHT_KEY, _WEIGHT_KEY, NumericBins(edges=()))
    request = CountRequest([*specs, total_spec], build_segment_dimensions(segment_columns), isolate_errors=False)
    result = count_development_sample(request, RowBatch(columns, len(weights)), weights)
    summed_histograms = result.counts.reindex_segments(list(counts.row_count_by_segment)).histograms

    total_weight = weights.sum()
    scale = 1
    has_fractional_weights = (weights % 1).any()
    if has_fractional_weights:
        scale = 10 ** math.ceil(math.log10(_MIN_SCALED_WEIGHT_TOTAL / total_weight))
    histograms = dict(counts.histograms)
    for spec in specs:
        key = (spec.role, spec.variable)
        histograms[key] = _build_weighted_histogram(summed_histograms[key], scale)
    weight_sums_by_segment = summed_histograms[total_spec.role, total_spec.variable].weight_sums
    assert weight_sums_by_segment is not None
    segment_shares = weight_sums_by_segment.sum(axis=1) / total_weight
    row_count_by_segment = {
        segment: math.ceil(round(share * counts.row_count, 6))
        for segment, share in zip(counts.row_count_by_segment, segment_shares, strict=True)
    }
    return replace(counts, row_count_by_segment=row_count_by_segment, histograms=histograms)


def _build_weighted_histogram(histogram: Histogram, scale: float) -> Histogram:
    """Return a histogram of effective counts, with the sums of weights multiplied by `scale`."""
    weight_sums = histogram.weight_sums
    assert weight_sums is not None
    assert histogram.squared_weight_sums is not None
    # Kish's effective sample size is sum(w) divided by the ratio sum(w^2) / sum(w). That overestimates the sample size
    # if the weights correlate with the bins, so each segment uses the largest ratio of any of its bins.
    weight_ratios = _divide_or_zero(histogram.squared_weight_sums, weight_sums)
    effective_counts = _divide_or_zero(weight_sums, weight_ratios.max(axis=1, keepdims=True))
    value_sums = None if histogram.sums is None else scale * histogram.sums
    weighted_counts = (scale * weight_sums).round().astype(np.int64)
    return Histogram(effective_counts.round().astype(np.int64), value_sums, weighted_counts=weighted_counts)


def _divide_or_zero(dividends: FloatArray, divisors: FloatArray) -> FloatArray:
    return np.asarray(np.divide(dividends, divisors, out=np.zeros_like(dividends), where=divisors > 0))
