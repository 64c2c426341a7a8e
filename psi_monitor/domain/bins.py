"""Bin definitions, and the assignment of values to bins.

A variable's bins are ordered: the regular bins, one bin for each special code, Missing, Unseen.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2s
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from psi_monitor.domain.values import FloatArray, PercentScale, normalize_category, parse_numbers, widen_float32

IntArray = NDArray[np.integer]
BinKind = Literal["regular", "rare", "special", "missing", "unseen"]

MISSING_LABEL = "Missing"
UNSEEN_LABEL = "Unseen"
RARE_LABEL = "Rare categories"
SPECIAL_LABEL_PREFIX = "Special "

# Every variable's counts end with these two bins.
MISSING_BIN_INDEX = -2
UNSEEN_BIN_INDEX = -1
_TRAILING_BIN_COUNT = 2

# 64 bits: among 50,000 rare values, a new value collides with a probability of 3e-15.
_RARE_KEY_HEX_DIGITS = 16
# The significant digits of an edge in a bin label. 17 digits distinguish any two float64 values.
_MIN_LABEL_DIGITS = 6
_MAX_LABEL_DIGITS = 17


class BinEdge(NamedTuple):
    """The boundary between two bins. If `is_right_closed`, `value` itself belongs to the lower bin."""

    value: float
    is_right_closed: bool

    def is_in_lower_bin(self, numbers: Any) -> Any:
        """Return whether `numbers`, a scalar or an array, fall on the lower side of this edge."""
        return numbers <= self.value if self.is_right_closed else numbers < self.value

    @property
    def upper_bin_minimum(self) -> float:
        return math.nextafter(self.value, math.inf) if self.is_right_closed else self.value

    def to_float32(self) -> BinEdge:
        """Return the edge that splits float32 values as this edge splits their shortest decimal representations."""
        with np.errstate(over="ignore"):
            nearest_float32 = np.float32(self.value)
        if not math.isfinite(nearest_float32):
            nearest_float32 = np.float32(math.copysign(np.finfo(np.float32).max, self.value))
        decimal_value = float(str(nearest_float32))
        is_right_closed = self.is_right_closed if decimal_value == self.value else decimal_value < self.value
        return BinEdge(float(nearest_float32), is_right_closed)


class ValueRange(NamedTuple):
    """The minimum and maximum of an array, ignoring NaN. An edge outside the range needs no pass over the array."""

    minimum: float
    maximum: float
    has_nan: bool

    @classmethod
    def from_numbers(cls, numbers: FloatArray) -> ValueRange:
        minimum = float(numbers.min(initial=math.inf))
        if math.isnan(minimum):
            return cls(float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers)), has_nan=True)
        return cls(minimum, float(numbers.max(initial=-math.inf)), has_nan=False)

    def has_values_below(self, edge: BinEdge) -> bool:
        return bool(edge.is_in_lower_bin(self.minimum))

    def is_split_by(self, edge: BinEdge) -> bool:
        return self.has_values_below(edge) and not edge.is_in_lower_bin(self.maximum)


@dataclass(frozen=True, kw_only=True)
class _BaseBins:
    """The bin order that numeric and categorical bins share. A subclass defines the regular bins."""

    special_codes: tuple[str, ...] = ()
    missing_codes: tuple[str, ...] = ()

    @property
    def regular_labels(self) -> list[str]:
        raise NotImplementedError

    @cached_property
    def labels(self) -> list[str]:
        special_labels = [SPECIAL_LABEL_PREFIX + code for code in self.special_codes]
        return [*self.regular_labels, *special_labels, MISSING_LABEL, UNSEEN_LABEL]

    @property
    def regular_kinds(self) -> list[BinKind]:
        return ["regular"] * self.regular_bin_count

    @cached_property
    def kinds(self) -> list[BinKind]:
        special_kinds: list[BinKind] = ["special"] * len(self.special_codes)
        return [*self.regular_kinds, *special_kinds, "missing", "unseen"]

    @property
    def regular_bin_count(self) -> int:
        return len(self.labels) - len(self.special_codes) - _TRAILING_BIN_COUNT

    @property
    def bin_count(self) -> int:
        return self.regular_bin_count + len(self.special_codes) + _TRAILING_BIN_COUNT

    @property
    def missing_bin_index(self) -> int:
        return self.bin_count + MISSING_BIN_INDEX

    @property
    def unseen_bin_index(self) -> int:
        return self.bin_count + UNSEEN_BIN_INDEX

    @cached_property
    def bin_index_by_code(self) -> dict[str, int]:
        """The bin index of each special code, each missing code and the empty string."""
        missing_indices = dict.fromkeys(("", *self.missing_codes), self.missing_bin_index)
        special_indices = {code: index for index, code in enumerate(self.special_codes, start=self.regular_bin_count)}
        return missing_indices | special_indices


@dataclass(frozen=True, kw_only=True)
class NumericBins(_BaseBins):
    edges: tuple[BinEdge, ...]
    percent_scale: PercentScale = "points"
    type: Literal["numeric"] = "numeric"

    @property
    def regular_bin_count(self) -> int:
        return len(self.edges) + 1

    @property
    def regular_labels(self) -> list[str]:
        text_by_value = _format_edge_values({edge.value for edge in self.edges})
        intervals = zip((None, *self.edges), (*self.edges, None), strict=True)
        return [_format_interval(lower_edge, upper_edge, text_by_value) for lower_edge, upper_edge in intervals]

    @cached_property
    def bin_index_by_numeric_code(self) -> dict[float, int]:
        """The bin index of each special or missing code that parses as a finite number."""
        if not self.special_codes and not self.missing_codes:
            return {}
        codes, _ = parse_numbers(pa.array(self.bin_index_by_code), self.percent_scale)
        codes_and_indices = zip(codes.tolist(), self.bin_index_by_code.values(), strict=True)
        return {code: bin_index for code, bin_index in codes_and_indices if math.isfinite(code)}

    def get_edges_and_codes(self, *, is_float32: bool) -> tuple[Sequence[BinEdge], list[float]]:
        """Return the edges and numeric codes to compare a column with. `is_float32` describes the column's type."""
        if not is_float32:
            return self.edges, list(self.bin_index_by_numeric_code)
        edges = [edge.to_float32() for edge in self.edges]
        codes = [BinEdge(code, is_right_closed=False).to_float32().value for code in self.bin_index_by_numeric_code]
        return edges, codes

    def compute_bin_counts(
        self, missing_count: Any, number_count: Any, counts_below_edges: Sequence[Any], code_counts: Sequence[Any]
    ) -> IntArray:
        """Convert the cumulative count at each edge, and the count of each numeric code, to bin counts.

        `number_count` and `counts_below_edges` include the codes. If every count is an array instead of a scalar,
        the result has one row for each array element.
        """
        counts = np.zeros((self.bin_count, *np.shape(number_count)), dtype=np.int64)
        counts[: self.regular_bin_count] = [*counts_below_edges, number_count]
        counts[1 : self.regular_bin_count] -= counts[: len(counts_below_edges)].copy()
        counts[self.missing_bin_index] = missing_count
        # Move each code's rows from the regular bin that contains its value to the code's bin.
        for (code, code_bin_index), code_count in zip(self.bin_index_by_numeric_code.items(), code_counts, strict=True):
            regular_bin_index = sum(not edge.is_in_lower_bin(code) for edge in self.edges)
            counts[regular_bin_index] -= code_count
            counts[code_bin_index] += code_count
        return counts.T

    def zero_irregular_values(self, numbers: FloatArray) -> FloatArray:
        """Return `numbers` with 0 in place of codes, NaN and infinities."""
        _, codes = self.get_edges_and_codes(is_float32=numbers.dtype == np.float32)
        is_regular = np.isfinite(numbers)
        for code in codes:
            is_regular &= numbers != code
        return np.where(is_regular, widen_float32(numbers), 0.0)

    def count_numbers(self, numbers: FloatArray) -> IntArray:
        """Return the count of each bin. This is faster than counting the result of `assign_number_bins`."""
        edges, codes = self.get_edges_and_codes(is_float32=numbers.dtype == np.float32)
        value_range = ValueRange.from_numbers(numbers)
        missing_count = np.count_nonzero(np.isnan(numbers)) if value_range.has_nan else 0
        number_count = len(numbers) - missing_count
        counts_below_edges: list[Any] = []
        for edge in edges:
            if value_range.is_split_by(edge):
                counts_below_edges.append(np.count_nonzero(edge.is_in_lower_bin(numbers)))
            elif value_range.has_values_below(edge):
                counts_below_edges.append(number_count)
            else:
                counts_below_edges.append(0)
        code_counts = [np.count_nonzero(numbers == code) for code in codes]
        return self.compute_bin_counts(missing_count, number_count, counts_below_edges, code_counts)

    def assign_number_bins(self, numbers: FloatArray) -> IntArray:
        """Return the bin index of each number."""
        edges, codes = self.get_edges_and_codes(is_float32=numbers.dtype == np.float32)
        value_range = ValueRange.from_numbers(numbers)
        # Start in the last regular bin, and subtract 1 for each edge that the number is below.
        bin_indices = np.full(len(numbers), len(edges), dtype=np.min_scalar_type(self.bin_count))
        for edge in edges:
            if value_range.is_split_by(edge):
                bin_indices -= edge.is_in_lower_bin(numbers).view(np.uint8)
            elif value_range.has_values_below(edge):
                bin_indices -= 1
        for code, code_bin_index in zip(codes, self.bin_index_by_numeric_code.values(), strict=True):
            bin_indices[numbers == code] = code_bin_index
        if value_range.has_nan:
            bin_indices[np.isnan(numbers)] = self.missing_bin_index
        return bin_indices

    def assign_text_bins(self, texts: pa.Array) -> tuple[IntArray, FloatArray]:
        """Return the bin index of each text, and its parsed number or NaN."""
        numbers, is_missing = parse_numbers(texts, self.percent_scale)
        bin_indices = self.assign_number_bins(numbers)
        non_numeric_rows = np.flatnonzero(np.isnan(numbers))
        for row, text in zip(non_numeric_rows, texts.take(non_numeric_rows).to_pylist(), strict=True):
            default_bin_index = self.missing_bin_index if is_missing[row] else self.unseen_bin_index
            bin_indices[row] = self.bin_index_by_code.get(normalize_category(text), default_bin_index)
        return bin_indices, numbers


@dataclass(frozen=True, kw_only=True)
class CategoricalBins(_BaseBins):
    groups: tuple[tuple[str, ...], ...]
    # The rare categories: as hashes from `get_rare_key` if there is a `salt`, otherwise as plain values.
    rare_keys: tuple[str, ...] = ()
    salt: str | None = None
    # The index of the group, such as a model document's "Other", that receives every unlisted category.
    catch_all_index: int | None = None
    # Whether new categories are normal, as with postcodes. They then share the bin of the rare categories.
    is_open_ended: bool = False
    # Whether `groups` holds single grades in natural sort order, with an empty group before and after each.
    # A new grade is assigned to the empty group at its sort position.
    is_ordinal: bool = False
    type: Literal["categorical"] = "categorical"

    @property
    def regular_labels(self) -> list[str]:
        labels = [", ".join(group) or UNSEEN_LABEL for group in self.groups]
        if self.rare_keys or self.is_open_ended:
            labels.append(RARE_LABEL)
        return labels

    @property
    def regular_kinds(self) -> list[BinKind]:
        return ["regular" if index < len(self.groups) else "rare" for index in range(self.regular_bin_count)]

    @cached_property
    def _bin_index_by_category(self) -> dict[str, int]:
        group_indices = {category: index for index, group in enumerate(self.groups) for category in group}
        return group_indices | self.bin_index_by_code

    @cached_property
    def _rare_key_set(self) -> frozenset[str]:
        return frozenset(self.rare_keys)

    def get_rare_key(self, category: str) -> str:
        """Return the key that represents `category` in `rare_keys`."""
        if not self.salt:
            return category
        return blake2s((self.salt + category).encode()).hexdigest()[:_RARE_KEY_HEX_DIGITS]

    def assign_text_bins(self, texts: pa.Array) -> tuple[IntArray, None]:
        """Return the bin index of each text, and None where `NumericBins` returns the parsed numbers."""
        categories = [normalize_category(text) for text in texts.to_pylist()]
        index_by_category = self._bin_index_by_category
        if self.is_ordinal:
            index_by_category = index_by_category | self._assign_grade_bins(set(categories) - index_by_category.keys())
        if self.rare_keys:
            index_by_category = index_by_category | self._assign_rare_bin(set(categories) - index_by_category.keys())
        default_index = self.unseen_bin_index if self.catch_all_index is None else self.catch_all_index
        bin_indices = [index_by_category.get(category, default_index) for category in categories]
        return np.array(bin_indices, dtype=np.intp), None

    def _assign_grade_bins(self, unlisted_categories: set[str]) -> dict[str, int]:
        """Map each category that has the character pattern of a grade to the empty group at its sort position."""
        # Grades are at the odd indices of `groups`, so the empty group before grade i is at index 2 * i.
        grades = [grade for (grade,) in self.groups[1::2]]
        grade_patterns = set(map(_get_character_pattern, grades))
        return {
            category: 2 * bisect_left(grades, get_natural_sort_key(category), key=get_natural_sort_key)
            for category in unlisted_categories
            if _get_character_pattern(category) in grade_patterns
        }

    def _assign_rare_bin(self, unlisted_categories: set[str]) -> dict[str, int]:
        """Map each category whose key is in `rare_keys` to the rare bin."""
        rare_bin_index = len(self.groups)
        return {
            category: rare_bin_index
            for category in unlisted_categories
            if self.get_rare_key(category) in self._rare_key_set
        }


Bins = NumericBins | CategoricalBins


def get_natural_sort_key(text: str) -> list[str | float]:
    """Return a key that compares embedded numbers by value: A1, A2, A10, B1."""
    # Splitting on a capture group puts the numbers at the odd indices.
    parts = re.split(r"(\d+(?:\.\d+)?)", text)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _get_character_pattern(category: str) -> str:
    """Replace each digit sequence with "0" and each letter with "A", so that "G5" matches "A1" and "ERROR" doesn't."""
    return re.sub(r"[^\W\d]", "A", re.sub(r"\d+", "0", category))


def _format_interval(lower_edge: BinEdge | None, upper_edge: BinEdge | None, text_by_value: dict[float, str]) -> str:
    """Return a label such as "[10, 20)", or "10" for a single-value bin. An edge of None is infinite."""
    if lower_edge and upper_edge and lower_edge.value == upper_edge.value:
        return text_by_value[lower_edge.value]
    start = "(-inf"
    if lower_edge:
        opening_bracket = "(" if lower_edge.is_right_closed else "["
        start = opening_bracket + text_by_value[lower_edge.value]
    end = "inf)"
    if upper_edge:
        closing_bracket = "]" if upper_edge.is_right_closed else ")"
        end = text_by_value[upper_edge.value] + closing_bracket
    return f"{start}, {end}"


def _format_edge_values(values: set[float]) -> dict[float, str]:
    """Format `values` with the fewest significant digits that keep them distinct."""
    for digit_count in range(_MIN_LABEL_DIGITS, _MAX_LABEL_DIGITS + 1):
        text_by_value = {value: _format_edge_value(value, digit_count) for value in values}
        if len(set(text_by_value.values())) == len(values):
            break
    return text_by_value


def _format_edge_value(value: float, digit_count: int) -> str:
    """Format `value` exactly if 9 significant digits suffice, otherwise with at least `digit_count` digits."""
    # Adding 0.0 converts -0.0 to 0.0.
    text = f"{value + 0.0:.9g}"
    if float(text) == value and "e" not in text:
        return text
    # Below 1e15, keep every integer digit, which avoids exponent notation.
    integer_digit_count = len(str(int(abs(value)))) if abs(value) < 1e15 else 0
    return f"{value:.{max(digit_count, integer_digit_count)}g}"
