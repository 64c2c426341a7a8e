"""Infers a column's variable type, and fits its bins to a development sample."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from hashlib import blake2s

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor import limits
from psi_monitor.domain.bins import BinEdge, Bins, CategoricalBins, IntArray, NumericBins
from psi_monitor.domain.counts import MIN_DISCLOSURE_ROW_COUNT
from psi_monitor.domain.options import BinningOptions
from psi_monitor.domain.values import (
    FloatArray,
    PercentScale,
    is_numeric_type,
    is_text_type,
    normalize_category,
    parse_numbers,
    to_string_array,
    try_cast_to_floats,
    widen_float32,
)
from psi_monitor.errors import ConfigError, UnbinnableColumnError
from psi_monitor.metrics.significance import compute_asymptotic_g_test_p_value

SMALL_SAMPLE_ROW_COUNT = 500
MAX_CATEGORY_BINS = 50
MIN_CHI_MERGE_BINS = 5

_DEFAULT_BIN_COUNT = 10
_SMALL_SAMPLE_BIN_COUNT = 5
_CHI_MERGE_ALPHA = 0.05
# The minimum size of a bin that subdivides the values between two tied values.
_MIN_SUBDIVISION_ROW_COUNT = 30
# In an open-ended variable, a category with fewer rows goes in the rare bin.
_MIN_COMMON_CATEGORY_ROW_COUNT = 20
# Small categories make a variable open-ended only if together they hold less than this share of the rows.
_MAX_SPARSE_SHARE = 0.05
# The maximum length of the array that `_repeat_by_weight` returns.
_MAX_REPEATED_ROW_COUNT = 1_000_000
# A text column is numeric if it has more than this many numeric rows per non-numeric row (over 95% numeric).
_MIN_NUMERIC_ROW_RATIO = 19


def fit_bins(
    values: pa.Array, options: BinningOptions, classes: IntArray | None = None, weights: FloatArray | None = None
) -> Bins:
    """Fit bins to `values`, unless `options` defines them with `edges` or `groups`.

    `classes` gives each row's class for chi-merge, or -1 for a row without one. By default, the two classes are the
    first and the second half of the rows.
    """
    if options.edges or options.groups:
        return build_configured_bins(options)
    if options.type != "categorical":
        values = coerce_numeric_text(values)
    variable_type = options.type or infer_variable_type(values, options)
    if variable_type == "categorical":
        return _fit_categorical_bins(values, options)
    return _fit_numeric_bins(values, options, classes, weights)


def fit_fine_edges(numbers: FloatArray, bin_count: int) -> set[BinEdge]:
    """Return the edges of up to `bin_count` equal-frequency bins. Equal numbers are never split across bins."""
    sorted_numbers = np.sort(numbers[np.isfinite(numbers)])
    if not len(sorted_numbers):
        return set()
    return set(_fit_quantile_edges(sorted_numbers, bin_count, tie_edges=set(), is_right_closed=False))


def build_configured_bins(options: BinningOptions) -> Bins:
    """Return the bins that `options.edges` or `options.groups` defines."""
    if options.groups is None:
        edges = tuple(BinEdge(value, is_right_closed=options.closed == "right") for value in options.edges or ())
        return _build_numeric_bins(options, edges, options.percent or infer_percent_scale(edges))
    groups = tuple(tuple(map(normalize_category, group)) for group in options.groups)
    occurrence_counts = Counter(category for group in groups for category in group)
    for category, occurrence_count in occurrence_counts.items():
        if occurrence_count > 1:
            raise ConfigError("baseline.category_in_several_groups", category=category)
    return _build_categorical_bins(options, groups)


def coerce_numeric_text(values: pa.Array) -> pa.Array:
    """Cast a text column of plain numbers to floats, so that it is parsed once. Return any other column unchanged."""
    if not is_text_type(values.type) or values.null_count == len(values):
        return values
    numbers = try_cast_to_floats(values)
    if numbers is None or _has_zero_padded_code(values.filter(pc.starts_with(values, "0"))):
        return values
    return pa.array(numbers)


def _has_zero_padded_code(texts: pa.Array) -> bool:
    """Return whether any text is an integer with a leading zero, such as "01"."""
    return bool(pc.any(pc.match_substring_regex(texts, r"^\s*0\d+\s*$")).as_py())


def infer_variable_type(values: pa.Array, options: BinningOptions) -> str:
    """Return "numeric" or "categorical". A text column is numeric if nearly all its values parse as numbers."""
    if is_numeric_type(values.type):
        return "numeric"
    if not is_text_type(values.type):
        return "categorical"
    value_counts = pc.value_counts(values)
    texts = value_counts.field("values")
    row_counts = np.asarray(value_counts.field("counts"))
    if _has_zero_padded_code(texts):
        return "categorical"
    # In numeric bins, a text that is not a number, a code or a missing value is assigned to Unseen.
    probe_bins = _build_numeric_bins(options, (), "points")
    bin_indices, numbers = probe_bins.assign_text_bins(texts)
    is_non_numeric = bin_indices == probe_bins.unseen_bin_index
    is_boolean = np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(["true", "false"])))
    is_number = ~np.isnan(numbers) & ~is_boolean
    has_mostly_numeric_distinct_values = is_non_numeric.sum() <= 1 and is_number.sum() > 1
    has_mostly_numeric_rows = row_counts[is_number].sum() > _MIN_NUMERIC_ROW_RATIO * row_counts[is_non_numeric].sum()
    return "numeric" if has_mostly_numeric_distinct_values or has_mostly_numeric_rows else "categorical"


def extract_regular_numbers(values: pa.Array, bins: NumericBins) -> FloatArray:
    """Return `values` as floats, with NaN in place of codes, missing values and non-numeric text."""
    numbers = try_cast_to_floats(values)
    if numbers is None:
        numbers, _ = parse_numbers(to_string_array(values), bins.percent_scale)
    else:
        numbers = widen_float32(numbers)
    codes = list(bins.bin_index_by_numeric_code)
    if not codes:
        return numbers
    return np.where(np.isin(numbers, codes), np.nan, numbers)


def count_rows_by_category(values: pa.Array) -> Counter[str]:
    value_counts = pc.value_counts(values)
    if len(value_counts) > limits.MAX_CATEGORIES:
        raise UnbinnableColumnError("baseline.too_many_categories", limit=limits.MAX_CATEGORIES)
    texts = to_string_array(value_counts.field("values")).to_pylist()
    row_counts: Counter[str] = Counter()
    for text, row_count in zip(texts, value_counts.field("counts").to_pylist(), strict=True):
        row_counts[normalize_category(text)] += row_count
    return row_counts


def infer_percent_scale(edges: Sequence[BinEdge]) -> PercentScale:
    """Infer from the median magnitude of `edges` whether "13.5%" means 13.5 ("points") or 0.135 ("fraction")."""
    magnitudes = sorted({abs(edge.value) for edge in edges})
    if magnitudes and magnitudes[len(magnitudes) // 2] <= 1:
        return "fraction"
    return "points"


def _normalize_codes(codes: Sequence[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(normalize_category, codes)))


def _build_numeric_bins(
    options: BinningOptions, edges: tuple[BinEdge, ...], percent_scale: PercentScale
) -> NumericBins:
    return NumericBins(
        edges=edges,
        percent_scale=percent_scale,
        special_codes=_normalize_codes(options.special),
        missing_codes=_normalize_codes(options.missing),
    )


def _build_categorical_bins(options: BinningOptions, groups: tuple[tuple[str, ...], ...]) -> CategoricalBins:
    return CategoricalBins(
        groups=groups,
        special_codes=_normalize_codes(options.special),
        missing_codes=_normalize_codes(options.missing),
    )


def _fit_categorical_bins(values: pa.Array, options: BinningOptions) -> CategoricalBins:
    """Give each category a bin. In an open-ended variable, the infrequent categories share the rare bin."""
    row_counts = count_rows_by_category(values)
    for code in ("", *_normalize_codes(options.special), *_normalize_codes(options.missing)):
        row_counts.pop(code, None)
    if len(row_counts) > max(2 * MAX_CATEGORY_BINS, row_counts.total() / 2):
        raise UnbinnableColumnError(
            "baseline.mostly_distinct_values", value_count=len(row_counts), row_count=row_counts.total()
        )
    if not _is_open_ended(list(row_counts.values()), len(values)):
        return _build_categorical_bins(options, _build_singleton_groups(row_counts))

    categories_by_frequency = sorted(row_counts, key=lambda category: (-row_counts[category], category))
    common_category_count = sum(row_count >= _MIN_COMMON_CATEGORY_ROW_COUNT for row_count in row_counts.values())
    group_count = min(common_category_count, MAX_CATEGORY_BINS - 1)
    bins = _build_categorical_bins(options, _build_singleton_groups(categories_by_frequency[:group_count]))
    bins = replace(bins, is_open_ended=True, salt=_derive_salt(row_counts))
    rare_keys = sorted(map(bins.get_rare_key, categories_by_frequency[group_count:]))
    return replace(bins, rare_keys=tuple(rare_keys))


def _build_singleton_groups(categories: Iterable[str]) -> tuple[tuple[str, ...], ...]:
    return tuple((category,) for category in sorted(categories))


def _is_open_ended(category_row_counts: Sequence[int], total_row_count: int) -> bool:
    """Return whether new categories are normal for a column, as with postcodes and personal names.

    `total_row_count` includes the rows with missing values.
    """
    category_count = len(category_row_counts)
    if category_count > MAX_CATEGORY_BINS:
        return True
    if total_row_count < limits.MIN_DEVELOPMENT_ROWS:
        # The sample is too small to freeze, and in such a sample any category may occur only once.
        return False
    singleton_count = category_row_counts.count(1)
    if 2 * singleton_count > category_count:
        return True
    # In panel data, one customer's value occurs once in each period, so it is not a singleton. A majority of small
    # categories therefore also counts. `_MAX_SPARSE_SHARE` excludes small samples, in which any category is small.
    small_counts = [row_count for row_count in category_row_counts if row_count < MIN_DISCLOSURE_ROW_COUNT]
    return 2 * len(small_counts) > category_count and sum(small_counts) < _MAX_SPARSE_SHARE * total_row_count


def _derive_salt(row_counts: Counter[str]) -> str:
    """Hash all categories and counts. A random salt would give the same sample a new content hash in each freeze."""
    return blake2s(ascii(sorted(row_counts.items())).encode(), digest_size=16).hexdigest()


def _fit_numeric_bins(
    values: pa.Array, options: BinningOptions, classes: IntArray | None, weights: FloatArray | None
) -> NumericBins:
    bins_without_edges = _build_numeric_bins(options, (), options.percent or "points")
    numbers = extract_regular_numbers(values, bins_without_edges)
    is_finite = np.isfinite(numbers)
    sorted_numbers = numbers[is_finite]
    sorted_numbers.sort()
    if not len(sorted_numbers):
        return bins_without_edges
    default_bin_count = _DEFAULT_BIN_COUNT if len(sorted_numbers) >= SMALL_SAMPLE_ROW_COUNT else _SMALL_SAMPLE_BIN_COUNT
    bin_count = options.bins or default_bin_count
    if weights is not None:
        sorted_numbers = _repeat_by_weight(numbers[is_finite], weights[is_finite])
    is_right_closed = options.closed == "right"
    tie_edges = _find_tie_edges(sorted_numbers, bin_count)

    if options.method == "equal_width":
        edges = _fit_equal_width_edges(sorted_numbers, bin_count, tie_edges, is_right_closed=is_right_closed)
    elif options.method == "chi_merge":
        if classes is None:
            classes = (np.arange(len(values)) >= len(values) / 2).astype(np.intp)
        edges = _fit_equal_frequency_edges(sorted_numbers, 2 * bin_count, tie_edges, is_right_closed=is_right_closed)
        initial_bins = replace(bins_without_edges, edges=tuple(edges))
        has_class = is_finite & (classes >= 0)
        edges = _run_chi_merge(initial_bins, numbers[has_class], classes[has_class], bin_count, tie_edges)
    else:
        edges = _fit_equal_frequency_edges(sorted_numbers, bin_count, tie_edges, is_right_closed=is_right_closed)

    # With percent signs in the development values, the edges were fitted in percentage points.
    has_percent_signs = is_text_type(values.type) and pc.any(pc.match_substring(values, "%")).as_py()
    inferred_scale: PercentScale = "points" if has_percent_signs else infer_percent_scale(edges)
    return replace(bins_without_edges, edges=tuple(edges), percent_scale=options.percent or inferred_scale)


def _repeat_by_weight(numbers: FloatArray, weights: FloatArray) -> FloatArray:
    """Sort `numbers` and repeat each in proportion to its weight, so that the result has the weighted quantiles."""
    sort_order = np.argsort(numbers)
    has_fractional_weights = (weights != np.floor(weights)).any()
    if has_fractional_weights or weights.sum() > _MAX_REPEATED_ROW_COUNT:
        weights = weights * (_MAX_REPEATED_ROW_COUNT / weights.sum())
    repeat_counts = np.diff(np.cumsum(weights[sort_order]).round(), prepend=0).astype(int)
    return np.repeat(numbers[sort_order], repeat_counts)


def _interpolate_exactly(lower: float, upper: float, fraction: Fraction) -> float:
    """Interpolate in exact decimal arithmetic, so that an edge labelled 0.3 is not 0.30000000000000004."""
    return float(Fraction(repr(lower)) * (1 - fraction) + Fraction(repr(upper)) * fraction)


def _find_tie_edges(sorted_numbers: FloatArray, bin_count: int) -> set[BinEdge]:
    """Return an edge on each side of every tied value. A value is tied if its rows fill an equal-frequency bin."""
    row_count = len(sorted_numbers)
    rows_per_bin = -(-row_count // bin_count)
    window_size = min(max(2, rows_per_bin), row_count)
    # In a sorted array, a window whose first and last numbers are equal contains only that value.
    window_starts = sorted_numbers[: row_count - window_size + 1]
    window_ends = sorted_numbers[window_size - 1 :]
    # Adding 0.0 converts -0.0 to 0.0.
    tied_values = [value + 0.0 for value in np.unique(window_starts[window_starts == window_ends]).tolist()]
    return {BinEdge(value, is_right_closed) for value in tied_values for is_right_closed in (False, True)}


def _count_rows_below(sorted_numbers: FloatArray, edge: BinEdge) -> int:
    return int(np.searchsorted(sorted_numbers, edge.value, side="right" if edge.is_right_closed else "left"))


def _find_split_indices(sorted_numbers: FloatArray, edges: Iterable[BinEdge]) -> set[int]:
    """Return the indices at which `edges` split `sorted_numbers`, including both ends of the array."""
    return {0, len(sorted_numbers), *(_count_rows_below(sorted_numbers, edge) for edge in edges)}


def _count_non_empty_bins(sorted_numbers: FloatArray, edges: Iterable[BinEdge]) -> int:
    return len(_find_split_indices(sorted_numbers, edges)) - 1


def _fit_equal_width_edges(
    sorted_numbers: FloatArray, bin_count: int, tie_edges: set[BinEdge], *, is_right_closed: bool
) -> list[BinEdge]:
    minimum = float(sorted_numbers[0])
    maximum = float(sorted_numbers[-1])
    values = [_interpolate_exactly(minimum, maximum, Fraction(step, bin_count)) for step in range(1, bin_count)]
    return sorted(tie_edges | {BinEdge(value, is_right_closed) for value in values})


def _fit_equal_frequency_edges(
    sorted_numbers: FloatArray, bin_count: int, tie_edges: set[BinEdge], *, is_right_closed: bool
) -> list[BinEdge]:
    """Return quantile edges. If tied values leave fewer than `bin_count` bins, subdivide the other values."""
    quantile_edges = _fit_quantile_edges(sorted_numbers, bin_count, tie_edges, is_right_closed=is_right_closed)
    if not tie_edges:
        return quantile_edges
    untied_slices = _split_at_tied_values(sorted_numbers, tie_edges)
    distinct_value_count = np.count_nonzero(sorted_numbers[1:] != sorted_numbers[:-1]) + 1
    if distinct_value_count <= bin_count:
        return sorted(tie_edges | _build_distinct_value_edges(untied_slices, is_right_closed=is_right_closed))
    quantile_bin_count = _count_non_empty_bins(sorted_numbers, quantile_edges)
    if quantile_bin_count >= bin_count:
        return quantile_edges

    tied_value_count = len(tie_edges) // 2
    slice_bin_counts = _allocate_bins(untied_slices, bin_count - tied_value_count)
    subdivided_edges = set(tie_edges)
    for untied_slice, slice_bin_count in zip(untied_slices, slice_bin_counts, strict=True):
        subdivided_edges.update(_subdivide_slice(untied_slice, slice_bin_count, is_right_closed=is_right_closed))
    if _count_non_empty_bins(sorted_numbers, subdivided_edges) > quantile_bin_count:
        return sorted(subdivided_edges)
    return quantile_edges


def _split_at_tied_values(sorted_numbers: FloatArray, tie_edges: set[BinEdge]) -> list[FloatArray]:
    """Return the non-empty slices of `sorted_numbers` before, between and after the tied values."""
    tie_indices = [_count_rows_below(sorted_numbers, edge) for edge in sorted(tie_edges)]
    boundaries = [0, *tie_indices, len(sorted_numbers)]
    slice_ranges = zip(boundaries[::2], boundaries[1::2], strict=True)
    return [sorted_numbers[start:stop] for start, stop in slice_ranges if stop > start]


def _build_distinct_value_edges(untied_slices: Sequence[FloatArray], *, is_right_closed: bool) -> set[BinEdge]:
    """Return the edges that put each distinct value in `untied_slices` in a separate bin."""
    edges: set[BinEdge] = set()
    for untied_slice in untied_slices:
        distinct_values = np.unique(untied_slice).tolist()
        edge_values = distinct_values[:-1] if is_right_closed else distinct_values[1:]
        edges.update(BinEdge(value, is_right_closed) for value in edge_values)
    return edges


def _allocate_bins(untied_slices: Sequence[FloatArray], bin_count: int) -> list[int]:
    """Divide `bin_count` bins among `untied_slices`, and return the bin count of each slice.

    Every slice gets one bin. Each remaining bin goes to the slice that would then have the most rows per bin.
    """
    slice_row_counts = np.array([len(untied_slice) for untied_slice in untied_slices])
    slice_bin_counts = np.ones(len(untied_slices), dtype=int)
    for _ in range(bin_count - len(untied_slices)):
        slice_bin_counts[np.argmax(slice_row_counts / (slice_bin_counts + 1))] += 1
    return [int(count) for count in slice_bin_counts]


def _subdivide_slice(untied_slice: FloatArray, bin_count: int, *, is_right_closed: bool) -> Iterator[BinEdge]:
    """Yield quantile edges for up to `bin_count` bins of at least `_MIN_SUBDIVISION_ROW_COUNT` rows each."""
    bin_count = min(bin_count, len(untied_slice) // _MIN_SUBDIVISION_ROW_COUNT)
    previous_split_index = 0
    for edge in _fit_quantile_edges(untied_slice, bin_count, tie_edges=set(), is_right_closed=is_right_closed):
        split_index = _count_rows_below(untied_slice, edge)
        if min(split_index - previous_split_index, len(untied_slice) - split_index) >= _MIN_SUBDIVISION_ROW_COUNT:
            previous_split_index = split_index
            yield edge


def _fit_quantile_edges(
    sorted_numbers: FloatArray, bin_count: int, tie_edges: set[BinEdge], *, is_right_closed: bool
) -> list[BinEdge]:
    """Return `tie_edges` plus the linearly interpolated quantiles that divide the rows into `bin_count` bins."""
    edges = set(tie_edges)
    split_indices = _find_split_indices(sorted_numbers, tie_edges)
    for step in range(1, bin_count):
        index, remainder = divmod((len(sorted_numbers) - 1) * step, bin_count)
        quantile = float(sorted_numbers[index])
        if remainder and sorted_numbers[index + 1] != quantile:
            quantile = _interpolate_exactly(quantile, float(sorted_numbers[index + 1]), Fraction(remainder, bin_count))
        edge = BinEdge(quantile, is_right_closed)
        split_index = _count_rows_below(sorted_numbers, edge)
        # A second edge at the same split index would only add an empty bin.
        if split_index not in split_indices:
            split_indices.add(split_index)
            edges.add(edge)
    return sorted(edges)


def _run_chi_merge(
    initial_bins: NumericBins, numbers: FloatArray, classes: IntArray, max_bin_count: int, tie_edges: set[BinEdge]
) -> list[BinEdge]:
    """Repeatedly merge the two adjacent bins with the most similar class distributions, and return the edges left.

    Once there are `max_bin_count` bins, merging continues down to `MIN_CHI_MERGE_BINS` unless every adjacent pair
    differs significantly. An edge in `tie_edges` is never removed.
    """
    class_count = int(classes.max(initial=0)) + 1
    table = np.zeros((initial_bins.regular_bin_count, class_count), dtype=np.int64)
    np.add.at(table, (initial_bins.assign_number_bins(numbers), classes), 1)
    edges = list(initial_bins.edges)
    min_bin_count = min(max_bin_count, MIN_CHI_MERGE_BINS)
    while True:
        non_empty_bin_count = np.count_nonzero(table.any(axis=1))
        if non_empty_bin_count <= min_bin_count:
            return edges
        is_tie_edge = [edge in tie_edges for edge in edges]
        if all(is_tie_edge):
            return edges
        p_values = compute_asymptotic_g_test_p_value(table[:-1], table[1:])
        # Among equal p-values, `argmax` selects the lowest edge.
        edge_index = int(np.where(is_tie_edge, -1, p_values).argmax())
        if non_empty_bin_count <= max_bin_count and p_values[edge_index] <= _CHI_MERGE_ALPHA:
            return edges
        table[edge_index] += table[edge_index + 1]
        table = np.delete(table, edge_index + 1, axis=0)
        del edges[edge_index]
