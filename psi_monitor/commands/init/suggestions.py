"""Suggests the key column, and whether and how to bin each other column."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from psi_monitor.binning.fitting import (
    SMALL_SAMPLE_ROW_COUNT,
    count_rows_by_category,
    extract_regular_numbers,
    fit_bins,
)
from psi_monitor.commands.init.profiling import SourceProfile
from psi_monitor.domain.bins import IntArray, NumericBins
from psi_monitor.domain.options import BinningOptions
from psi_monitor.domain.values import FloatArray
from psi_monitor.errors import DataError
from psi_monitor.sources import RowSample
from psi_monitor.sources.column_roles import is_identifier_column, is_outcome_name

_DEFAULT_BIN_COUNT = 10
# Equal-width bins are suggested only if each would contain at least this share of the rows.
_MIN_EQUAL_WIDTH_BIN_SHARE = 0.03
# Matches sentinel values such as 999, -9999 and 8888.
_SPECIAL_CODE_PATTERN = re.compile(r"-?(9{3,}|8{4,})")
# A special code's magnitude must be more than this multiple of the adjacent value's magnitude.
_MIN_SPECIAL_CODE_RATIO = 1.2


@dataclass(frozen=True)
class Suggestion:
    """A column's YAML `settings`, or None if it should not be monitored, and the reason."""

    settings: list[str] | None
    reason: str


def find_key_column(profile: SourceProfile) -> str | None:
    excluded_columns = (*profile.date_columns, profile.period_column, profile.score_column)
    for column in profile.columns:
        if column not in excluded_columns and _is_key_column(column, profile.sample):
            return column
    return None


def _is_key_column(name: str, sample: RowSample) -> bool:
    """Return whether the column `name` is an identifier without nulls that is unique within each period."""
    values = sample.columns[name]
    if values.null_count or name.startswith("__") or not is_identifier_column(name, values):
        return False
    table = pa.table({"period": sample.period_ordinals, "key": values})
    distinct_pairs = table.group_by(["period", "key"]).aggregate([])
    return bool(distinct_pairs.num_rows == sample.row_count)


def suggest_settings(name: str, values: pa.Array) -> Suggestion:
    if is_outcome_name(name):
        return Suggestion(None, "it looks like the outcome, which matures with time")
    if values.null_count == len(values):
        return Suggestion(None, "it is empty")
    if is_identifier_column(name, values):
        return Suggestion(None, "it looks like an identifier")
    try:
        bins = fit_bins(values, BinningOptions())
    except DataError:
        return Suggestion(None, "it looks like an identifier or free text")
    if isinstance(bins, NumericBins):
        return _suggest_numeric_settings(extract_regular_numbers(values, bins))
    category_count = len(count_rows_by_category(values).keys() - {""})
    bins_clause = f"; the {len(bins.rare_keys)} rarest share one bin" if bins.is_open_ended else ", a bin each"
    return Suggestion(["type: categorical"], f"{category_count} categories{bins_clause}")


def _suggest_numeric_settings(numbers: FloatArray) -> Suggestion:
    distinct_values, row_counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(distinct_values) <= 2:
        return Suggestion(["type: categorical"], f"few values ({len(distinct_values)}), a bin each")
    settings = ["type: numeric"]
    notes = []
    code_index = _find_special_code_index(distinct_values)
    if code_index is not None:
        code = f"{distinct_values[code_index]:.0f}"
        settings.append(f"special: [{code}]")
        notes.append(f"{code} looks like a code")
        distinct_values = np.delete(distinct_values, code_index)
        row_counts = np.delete(row_counts, code_index)
    method, method_reason = _suggest_binning_method(distinct_values, row_counts)
    settings.append(f"method: {method}")
    if row_counts.sum() < SMALL_SAMPLE_ROW_COUNT:
        settings.append("bins: 5")
        notes.append(f"small sample ({row_counts.sum()} values)")
    return Suggestion(settings, "; ".join([method_reason, *notes]))


def _find_special_code_index(sorted_values: FloatArray) -> int | None:
    """Return 0 if the minimum is an isolated sentinel value such as -999, or -1 if the maximum is, or else None."""
    for index, adjacent_index in ((0, 1), (-1, -2)):
        value = sorted_values[index]
        is_sentinel = float(value).is_integer() and _SPECIAL_CODE_PATTERN.fullmatch(f"{value:.0f}")
        if is_sentinel and abs(value) > _MIN_SPECIAL_CODE_RATIO * abs(sorted_values[adjacent_index]):
            return index
    return None


def _suggest_binning_method(distinct_values: FloatArray, row_counts: IntArray) -> tuple[str, str]:
    """Return a binning method and the reason for it. `row_counts` has the frequency of each of `distinct_values`."""
    row_count = row_counts.sum()
    if len(distinct_values) <= _DEFAULT_BIN_COUNT:
        return "equal_frequency", f"few values ({len(distinct_values)}); the common ones get a bin each"
    if row_counts.max() >= row_count / _DEFAULT_BIN_COUNT:
        return "equal_frequency", f"ties: one value holds {row_counts.max() / row_count:.0%}, and gets its own bin"

    deviations = distinct_values - np.average(distinct_values, weights=row_counts)
    variance = np.average(deviations**2, weights=row_counts)
    skewness = np.average(deviations**3, weights=row_counts) / variance**1.5
    equal_width_counts, _ = np.histogram(distinct_values, _DEFAULT_BIN_COUNT, weights=row_counts)
    if equal_width_counts.min() >= _MIN_EQUAL_WIDTH_BIN_SHARE * row_count:
        return "equal_width", f"evenly spread (skew {skewness:z.1f}), so equal steps all hold rows"
    shape = "skewed" if abs(skewness) >= 1 else "thin tails"
    return "equal_frequency", f"{shape} (skew {skewness:z.1f}), so equal steps would leave bins nearly empty"
