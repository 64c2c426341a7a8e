"""Fits bins to columns and counts them, for `freeze`, `backtest`, `compare` and the Python API."""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.baselines.weights import compute_weighted_counts
from psi_monitor.binning.fitting import count_rows_by_category, extract_regular_numbers, fit_bins
from psi_monitor.counting.batches import ColumnsByName
from psi_monitor.counting.numpy_counter import THREAD_COUNT, count_columns
from psi_monitor.domain.baseline import FrozenBaseline, FrozenVariable, pad_bin_points
from psi_monitor.domain.bins import CategoricalBins, IntArray, NumericBins
from psi_monitor.domain.counts import Counts, Histogram
from psi_monitor.domain.options import BinningOptions
from psi_monitor.domain.profiles import OutlierBounds
from psi_monitor.domain.values import FloatArray, is_text_type
from psi_monitor.errors import ConfigError, DataError, MonitorError, UnbinnableColumnError
from psi_monitor.sources.column_roles import is_identifier_column

# Each thread keeps a full column and its sorted copy in memory, so larger samples are fitted on one thread.
_MAX_PARALLEL_ROW_COUNT = 4_000_000
# Edges up to this magnitude could be either fractions or percentage points.
_MAX_AMBIGUOUS_PERCENT_EDGE = 2


@dataclass(frozen=True)
class BaselineFitResult:
    """A fitted baseline, and the error of each column that was omitted from it."""

    baseline: FrozenBaseline
    column_errors: dict[str, MonitorError]

    def require_complete_baseline(self) -> FrozenBaseline:
        """Return `baseline`, or raise the first of `column_errors`."""
        if self.column_errors:
            raise next(iter(self.column_errors.values()))
        return self.baseline


def dump_binning_options(options: BinningOptions) -> dict[str, Any]:
    """Return the `options` that a baseline stores to detect later edits."""
    return options.model_dump(mode="json", exclude_defaults=True, exclude={"risk", "role"})


def fit_baseline_from_columns(
    columns: ColumnsByName,
    row_count: int,
    options: Mapping[str, BinningOptions],
    partial_baseline: FrozenBaseline | None = None,
    classes: IntArray | None = None,
    *,
    reject_identifiers: bool = False,
    fit_outlier_bounds: bool = True,
    weights: FloatArray | None = None,
    on_progress: Callable[[str, int, int], None] | None = None,
) -> BaselineFitResult:
    """Fit and count each variable in `options`.

    `partial_baseline` provides the score, the segments, and the variables that already have bins and are only
    counted. `classes` is the ChiMerge target.
    """
    partial_baseline = partial_baseline or FrozenBaseline({})

    def fit_or_return_error(name: str) -> FrozenVariable | MonitorError:
        if not row_count:
            return partial_baseline.variables[name]
        values = columns[name]
        if isinstance(values, DataError):
            return values
        try:
            variable = partial_baseline.variables.get(name) or _fit_variable(
                name, values, options[name], classes, weights, reject_identifiers=reject_identifiers
            )
        except MonitorError as error:
            return error.with_context(name)
        return _add_outlier_bounds(variable, values) if fit_outlier_bounds else variable

    variables = {}
    column_errors = {}
    thread_count = THREAD_COUNT if row_count <= _MAX_PARALLEL_ROW_COUNT else 1
    with ThreadPoolExecutor(thread_count) as executor:
        for name, result in zip(options, executor.map(fit_or_return_error, options), strict=True):
            if isinstance(result, MonitorError):
                column_errors[name] = result
            else:
                variables[name] = result
            if on_progress:
                on_progress(name, len(variables) + len(column_errors), len(options))
    fit_result = BaselineFitResult(replace(partial_baseline, variables=variables), column_errors)
    return _add_counts(fit_result, columns, row_count, weights) if row_count else fit_result


def _fit_variable(
    name: str,
    values: pa.Array,
    options: BinningOptions,
    classes: IntArray | None,
    weights: FloatArray | None,
    *,
    reject_identifiers: bool,
) -> FrozenVariable:
    bins = fit_bins(values, options, classes, weights)
    is_inferred_numeric = bins.type == "numeric" and not (options.type or options.edges)
    if reject_identifiers and is_inferred_numeric and is_identifier_column(name, values):
        raise UnbinnableColumnError("baseline.identifier_column")
    has_ambiguous_edges = options.edges and max(map(abs, options.edges)) <= _MAX_AMBIGUOUS_PERCENT_EDGE
    if has_ambiguous_edges and not options.percent and _has_percent_signs(values):
        raise ConfigError("baseline.ambiguous_percent_edges")
    points = pad_bin_points(bins, options.points)
    return FrozenVariable(bins, dump_binning_options(options), points, options.contribution)


def _has_percent_signs(values: pa.Array) -> bool:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary
    return is_text_type(values.type) and bool(pc.any(pc.ends_with(values, "%")).as_py())


def _add_outlier_bounds(variable: FrozenVariable, values: pa.Array) -> FrozenVariable:
    if variable.outlier_bounds or not isinstance(variable.bins, NumericBins):
        return variable
    numbers = extract_regular_numbers(values, variable.bins)
    return replace(variable, outlier_bounds=OutlierBounds.from_numbers(numbers))


def _add_counts(
    fit_result: BaselineFitResult, columns: ColumnsByName, row_count: int, weights: FloatArray | None
) -> BaselineFitResult:
    """Return `fit_result` with the development counts. A variable that can't be counted moves to `column_errors`."""
    baseline = fit_result.baseline
    counts = _count_development_rows(columns, row_count, baseline)
    column_errors = dict(fit_result.column_errors)
    for name, message in counts.errors.items():
        column_errors.setdefault(name, DataError(message))
    if weights is not None:
        baseline = _add_unseen_row_counts(baseline, counts)
        specs = baseline.build_histogram_specs(baseline.variables.keys() - column_errors)
        counts = compute_weighted_counts(counts, specs, baseline.segment_columns, columns, weights)
    variables = {name: variable for name, variable in baseline.variables.items() if name not in column_errors}
    return BaselineFitResult(replace(baseline, variables=variables, counts=counts), column_errors)


def _add_unseen_row_counts(baseline: FrozenBaseline, unweighted_counts: Counts) -> FrozenBaseline:
    variables = {}
    for name, variable in baseline.variables.items():
        bin_counts = unweighted_counts.get_bin_counts(name)
        # Unseen is the last bin.
        unseen_row_count = bin_counts[-1] if bin_counts else 0
        variables[name] = replace(variable, unseen_row_count=unseen_row_count or None)
    return replace(baseline, variables=variables)


def _count_development_rows(columns: ColumnsByName, row_count: int, baseline: FrozenBaseline) -> Counts:
    """Count `columns` in the bins of `baseline`.

    In an open-ended categorical variable, singletons (categories that occur once) are counted as unseen. Their share
    is the Good-Turing estimate of the share of new categories in future periods.
    """
    specs = baseline.build_histogram_specs(baseline.variables)
    variance_factors = {}
    for index, spec in enumerate(specs):
        bins = spec.bins
        if not isinstance(bins, CategoricalBins) or not bins.is_open_ended:
            continue
        category_counts = count_rows_by_category(columns[spec.column])
        count_by_key = Counter({bins.get_rare_key(category): count for category, count in category_counts.items()})
        singleton_count = sum(count_by_key[key] == 1 for key in bins.rare_keys)
        doubleton_count = sum(count_by_key[key] == 2 for key in bins.rare_keys)
        # The variance of the Good-Turing estimate, divided by the variance of a binomial share.
        variance_factors[spec.variable] = 1 + 2 * doubleton_count / max(singleton_count, 1)
        recurring_keys = tuple(key for key in bins.rare_keys if count_by_key[key] > 1)
        specs[index] = replace(spec, bins=replace(bins, rare_keys=recurring_keys))

    counts = count_columns(columns, row_count, specs, baseline.segment_columns)
    for name, variance_factor in variance_factors.items():
        if histogram := counts.histograms.get(("unseen", name)):
            effective_counts = np.ceil(histogram.counts / variance_factor).astype(np.int64)
            counts.histograms["unseen", name] = Histogram(effective_counts)
            counts.histograms["bins", name] = replace(counts.histograms["bins", name], top_unseen_values=())
    return counts
