"""Builds bins from the labels in a bin table, such as `[10, 20)`, `>= 35` or `A, B`."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from psi_monitor import limits
from psi_monitor.binning.fitting import build_configured_bins, infer_percent_scale
from psi_monitor.domain.bins import BinEdge, Bins, CategoricalBins, NumericBins
from psi_monitor.domain.options import BinningOptions
from psi_monitor.domain.settings import validate_settings
from psi_monitor.domain.values import normalize_category
from psi_monitor.errors import ConfigError

# Matches a number with an optional sign, thousands separators, exponent and percent sign, or an infinity.
_NUMBER = r"[-+]?(?:inf(?:inity)?|(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?(?:e[-+]?\d+)?%?|\.\d+%?)"
# Like `_NUMBER`, but with "_" as the thousands separator, so that it never matches a comma.
_NUMBER_WITHOUT_COMMAS = _NUMBER.replace("(?:,", "(?:_")
_LOW = rf"(?P<low>{_NUMBER})"
_HIGH = rf"(?P<high>{_NUMBER})"
_IDENTIFIER = r"[^\W\d]\w*"
_RANGE_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        # [1,200). The comma separates the bounds, and is never a thousands separator.
        rf"(?P<open>[\[(]) ?(?P<low>{_NUMBER_WITHOUT_COMMAS}), ?(?P<high>{_NUMBER_WITHOUT_COMMAS}) ?(?P<close>[\])])",
        # [1,000, 2,000). The space distinguishes the comma between the bounds from thousands separators.
        rf"(?P<open>[\[(]) ?{_LOW} ?(?:, |[;~]) ?{_HIGH} ?(?P<close>[\])])",
        # 10 <= age < 20
        rf"{_LOW} ?(?P<open><=?) ?(?:{_IDENTIFIER}|-) ?(?P<close><=?) ?{_HIGH}",
        # 10-20, 10 to <20
        rf"{_LOW} ?(?:-|to|~) ?(?P<close><=?)? ?{_HIGH}",
        # age < 20
        rf"(?:{_IDENTIFIER} ?-? ?)?(?P<close><=?) ?{_HIGH}",
        # age >= 10
        rf"(?:{_IDENTIFIER} ?)?(?P<open>>=?) ?{_LOW}",
        # 10+, 10 or more
        rf"{_LOW} ?(?P<open>\+|or more|and over|- ?high)",
    )
]
_EXCLUSIVE_BOUND_SYMBOLS = {"(", ")", "<", ">"}
_ASCII_TRANSLATION = str.maketrans({"≤": "<=", "≥": ">=", "∞": "inf", "−": "-", "–": "-"})
_MISSING_LABELS = {"missing", "nan", "null", "", "缺失", "缺失值", "空值"}


@dataclass(frozen=True)
class BinTableRow:
    """One bin of a bin table. `members` contains one label, or the categories of a group."""

    members: Sequence[str]
    count: float | None = None
    points: float | None = None
    is_catch_all: bool = False
    # The members are categories, even if they parse as ranges.
    is_categorical: bool = False
    # optbinning's "Special" row, which covers all special codes without listing them.
    is_special: bool = False


@dataclass(frozen=True)
class ImportedBinning:
    """One variable's imported bins.

    `counts` is None if a row has no count, if a row's count spans several bins, or if every count is 0.
    """

    bins: Bins
    counts: tuple[int, ...] | None
    points: tuple[float | None, ...] | None


@dataclass(frozen=True)
class _Interval:
    """A parsed range label. `includes_low` and `includes_high` are None if the label doesn't specify them."""

    label: str
    low: Decimal
    high: Decimal
    includes_low: bool | None
    includes_high: bool | None

    def contains_value(self, value: Decimal) -> bool:
        is_included_low = value == self.low and self.includes_low
        is_included_high = value == self.high and self.includes_high
        return bool(self.low < value < self.high or is_included_low or is_included_high)


def build_imported_binning(rows: Sequence[BinTableRow], options: BinningOptions) -> ImportedBinning:
    """Build the bins, counts and points of one variable from its `rows` in a bin table."""
    if options.edges or options.groups or options.method or options.bins:
        raise ConfigError("bin_table.also_configured")
    is_categorical = any(row.is_categorical for row in rows)
    rows = _resolve_special_row(rows, options, is_categorical=is_categorical)
    labels = [member for row in rows for member in row.members]
    for label in labels:
        if labels.count(label) > 1:
            raise ConfigError("bin_table.duplicate_bin", label=label)

    intervals = [] if is_categorical else _parse_intervals(labels, options)
    is_numeric = options.type == "numeric" if options.type else _has_mostly_intervals(labels, intervals)
    bins: Bins
    if is_numeric:
        bins, bin_index_by_label = _build_numeric_bins(labels, intervals, options)
    else:
        bins, bin_index_by_label = _build_categorical_bins(rows, options)
    return ImportedBinning(
        bins,
        counts=_collect_bin_counts(rows, bin_index_by_label, bins.bin_count),
        points=_collect_bin_points(rows, bin_index_by_label, bins.bin_count),
    )


def is_range_label(label: str) -> bool:
    return _parse_interval(label, BinningOptions()) is not None


def _collect_bin_counts(
    rows: Sequence[BinTableRow], bin_index_by_label: dict[str, int], bin_count: int
) -> tuple[int, ...] | None:
    counts = [0] * bin_count
    is_complete = True
    for row in rows:
        bin_indices = {bin_index_by_label[member] for member in row.members}
        if row.count is None or (row.count and len(bin_indices) > 1):
            is_complete = False
        counts[min(bin_indices)] += round(row.count or 0)
    return tuple(counts) if is_complete and any(counts) else None


def _collect_bin_points(
    rows: Sequence[BinTableRow], bin_index_by_label: dict[str, int], bin_count: int
) -> tuple[float | None, ...] | None:
    points: list[float | None] = [None] * bin_count
    for row in rows:
        for member in row.members:
            points[bin_index_by_label[member]] = row.points
    return tuple(points) if any(value is not None for value in points) else None


def _resolve_special_row(
    rows: Sequence[BinTableRow], options: BinningOptions, *, is_categorical: bool
) -> list[BinTableRow]:
    """Set the members of the `is_special` row to the codes in `options.special` that no other row lists."""
    listed_codes = {_parse_special_code(member) for row in rows for member in row.members}
    unlisted_codes = [code for code in map(normalize_category, options.special) if code not in listed_codes]
    resolved_rows = []
    for row in rows:
        if row.is_special and unlisted_codes:
            resolved_rows.append(replace(row, members=unlisted_codes))
        elif row.is_special and row.count:
            raise ConfigError("bin_table.special_row_without_codes", row_count=row.count)
        elif not (row.is_special and is_categorical):
            resolved_rows.append(row)
    return resolved_rows


def _has_mostly_intervals(labels: Sequence[str], intervals: Sequence[_Interval]) -> bool:
    """Return whether there is at least one interval, and no fewer `intervals` than plain-text `labels`.

    A single "10+" among "1 year", "2 years" and so on is a category, not an interval.
    """
    return bool(intervals) and len(intervals) >= sum(map(_is_text_label, labels))


def _is_text_label(label: str) -> bool:
    if is_range_label(label) or _is_missing_label(label):
        return False
    return _parse_number(_parse_special_code(label)) is None


def _is_missing_label(label: str) -> bool:
    return label.strip().lower() in _MISSING_LABELS


def _parse_special_code(label: str) -> str:
    """Return the normalized `label`, without a prefix such as "Special: "."""
    return normalize_category(re.sub(r"^\s*special:? +", "", label, flags=re.IGNORECASE))


def _parse_number(text: str, exponent: int = 0) -> Decimal | None:
    return _parse_decimal(text, exponent) if re.fullmatch(_NUMBER, text) else None


def _get_scale_exponent(label: str, options: BinningOptions) -> int:
    """Return the power of ten that converts the numbers in `label` to the unit of the data."""
    return -2 if "%" in label and options.percent == "fraction" else 0


def _parse_decimal(text: str, exponent: int = 0) -> Decimal:
    return Decimal(text.replace(",", "").rstrip("%")).scaleb(exponent)


def _parse_intervals(labels: Sequence[str], options: BinningOptions) -> list[_Interval]:
    intervals = (_parse_interval(label, options) for label in labels)
    return [interval for interval in intervals if interval]


def _parse_interval(label: str, options: BinningOptions) -> _Interval | None:
    normalized_label = unicodedata.normalize("NFKC", label).lower()
    text = " ".join(normalized_label.split()).translate(_ASCII_TRANSLATION)
    matches = (pattern.fullmatch(text) for pattern in _RANGE_PATTERNS)
    match = next(filter(None, matches), None)
    if match is None:
        return None
    groups = match.groupdict()
    exponent = _get_scale_exponent(text, options)
    return _Interval(
        label,
        low=_parse_decimal(groups.get("low") or "-inf", exponent),
        high=_parse_decimal(groups.get("high") or "inf", exponent),
        includes_low=_is_inclusive_bound(groups.get("open")),
        includes_high=_is_inclusive_bound(groups.get("close")),
    )


def _is_inclusive_bound(symbol: str | None) -> bool | None:
    return symbol not in _EXCLUSIVE_BOUND_SYMBOLS if symbol else None


def _build_numeric_bins(
    labels: Sequence[str], range_intervals: Sequence[_Interval], options: BinningOptions
) -> tuple[NumericBins, dict[str, int]]:
    """Return the bins, and the bin index of each of `labels`."""
    if not options.percent and any("%" in interval.label for interval in range_intervals):
        raise ConfigError("bin_table.percent_scale_required")
    intervals = list(range_intervals)
    special_code_by_label = {}
    for label in labels:
        if _is_missing_label(label) or is_range_label(label):
            continue
        value = _parse_number(label.strip(), _get_scale_exponent(label, options))
        # A single value in the gap between two intervals is a regular bin. Any other value is a special code.
        if value is not None and _is_between_intervals(value, range_intervals):
            intervals.append(_Interval(label, value, value, includes_low=True, includes_high=True))
        else:
            special_code_by_label[label] = _parse_special_code(label)
    intervals.sort(key=lambda interval: (interval.low, interval.high))
    for interval in intervals:
        if interval.high < interval.low:
            raise ConfigError("bin_table.reversed_bounds", label=interval.label)
    if len(intervals) > limits.MAX_BINS or len(special_code_by_label) > limits.MAX_SPECIAL_CODES:
        raise ConfigError(
            "bin_table.too_many_bins",
            bin_count=len(intervals),
            code_count=len(special_code_by_label),
            max_bins=limits.MAX_BINS,
            max_codes=limits.MAX_SPECIAL_CODES,
        )

    closed_side = options.closed if "closed" in options.model_fields_set else _infer_closed_side(intervals)
    edges = tuple(_build_edge(lower, upper, closed_side) for lower, upper in pairwise(intervals))
    bins = NumericBins(
        edges=edges,
        special_codes=tuple(special_code_by_label.values()),
        missing_codes=tuple(map(normalize_category, options.missing)),
        percent_scale=options.percent or infer_percent_scale(edges),
    )
    unlisted_codes = set(map(normalize_category, options.special)) - set(bins.special_codes)
    if unlisted_codes:
        raise ConfigError("bin_table.special_code_without_row", code=min(unlisted_codes))

    bin_index_by_label = dict.fromkeys(labels, bins.missing_bin_index)
    bin_index_by_label |= {label: bins.bin_index_by_code[code] for label, code in special_code_by_label.items()}
    bin_index_by_label |= {interval.label: index for index, interval in enumerate(intervals)}
    return bins, bin_index_by_label


def _is_between_intervals(value: Decimal, intervals: Sequence[_Interval]) -> bool:
    if any(interval.contains_value(value) for interval in intervals):
        return False
    has_interval_below = any(interval.high <= value for interval in intervals)
    has_interval_above = any(interval.low >= value for interval in intervals)
    return has_interval_below and has_interval_above


def _infer_closed_side(intervals: Sequence[_Interval]) -> str | None:
    """Infer the closed side of labels such as "10-20" from labels such as "< 10", or return None if it is ambiguous."""
    sides = set()
    for interval in intervals:
        if interval.includes_high is not None and interval.high.is_finite():
            sides.add("right" if interval.includes_high else "left")
        if interval.includes_low is not None and interval.low.is_finite():
            sides.add("left" if interval.includes_low else "right")
    return sides.pop() if len(sides) == 1 else None


def _build_edge(lower: _Interval, upper: _Interval, closed_side: str | None) -> BinEdge:
    """Return the edge between consecutive intervals. `closed_side` applies if neither label has a bound symbol."""
    value = float(upper.low)
    if lower.high < upper.low:
        if not _are_adjacent_at_precision(lower, upper):
            raise ConfigError("bin_table.gap", lower=lower.label, upper=upper.label)
        return BinEdge(value, is_right_closed=False)
    if lower.high > upper.low or (lower.includes_high and upper.includes_low) or not math.isfinite(value):
        raise ConfigError("bin_table.overlap", lower=lower.label, upper=upper.label)
    if lower.includes_high is False and upper.includes_low is False:
        raise ConfigError("bin_table.excluded_edge", lower=lower.label, upper=upper.label, edge=upper.low)
    if lower.includes_high is not None or upper.includes_low is not None:
        return BinEdge(value, is_right_closed=bool(lower.includes_high) or upper.includes_low is False)
    if closed_side is None:
        raise ConfigError("bin_table.ambiguous_edge", lower=lower.label, upper=upper.label, edge=upper.low)
    return BinEdge(value, is_right_closed=closed_side == "right")


def _are_adjacent_at_precision(lower: _Interval, upper: _Interval) -> bool:
    """Return whether two intervals are adjacent at the precision of their labels, as 18-25 and 26-35 are.

    `lower.high` and `upper.low` must differ by one unit in their last digit, and neither may be exclusive.
    """
    exponent = min(int(lower.high.as_tuple().exponent), int(upper.low.as_tuple().exponent))
    has_exclusive_bound = lower.includes_high is False or upper.includes_low is False
    return upper.low - lower.high == Decimal(1).scaleb(exponent) and not has_exclusive_bound


def _build_categorical_bins(
    rows: Sequence[BinTableRow], options: BinningOptions
) -> tuple[CategoricalBins, dict[str, int]]:
    """Return the bins, and the bin index of each member of `rows`."""
    groups = []
    for row in rows:
        categories = [member for member in row.members if not _is_missing_label(member)]
        if categories:
            groups.append(categories)
    group_options = validate_settings(BinningOptions, {"groups": groups, "missing": options.missing}, "the bin table")
    bins = build_configured_bins(group_options)
    assert isinstance(bins, CategoricalBins)

    labels = [member for row in rows for member in row.members]
    # A bin labelled "Missing" also covers that literal text in the data.
    missing_codes = [normalize_category(label) for label in labels if label.strip() and _is_missing_label(label)]
    catch_all_index = next((groups.index(list(row.members)) for row in rows if row.is_catch_all), None)
    bins = replace(bins, missing_codes=(*bins.missing_codes, *missing_codes), catch_all_index=catch_all_index)

    bin_index_by_label = dict.fromkeys(labels, bins.missing_bin_index)
    for index, group in enumerate(groups):
        bin_index_by_label |= dict.fromkeys(group, index)
    return bins, bin_index_by_label
