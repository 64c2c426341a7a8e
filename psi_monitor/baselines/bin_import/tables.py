"""Reads bin files: a model document's table, or an export of toad, optbinning or scorecardpy."""

import json
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from psi_monitor.baselines.bin_import.category_lists import parse_category_list
from psi_monitor.baselines.bin_import.labels import BinTableRow, ImportedBinning, build_imported_binning, is_range_label
from psi_monitor.config.schema import FileOptions
from psi_monitor.domain.options import BinningOptions
from psi_monitor.domain.values import parse_numbers, to_string_array
from psi_monitor.errors import ConfigError
from psi_monitor.sources import normalize_column_name
from psi_monitor.sources.files.layout import TOTAL_LABEL_PATTERN
from psi_monitor.sources.files.source import FileSource
from psi_monitor.sources.files.table import translate_read_errors

_CATCH_ALL_LABELS = ("other", "others", "all other", "all others", "else", "其他", "其它")
_HEADERS_BY_FIELD = {
    "variable": ("variable", "characteristic", "feature", "变量", "变量名"),
    "bin": ("bin", "attribute", "band", "分箱"),
    "count": ("count", "样本数"),
    "share": ("share", "percent", "占比"),
    "sample_size": ("sample_size", "样本量"),
    "points": ("points", "分数"),
}
_FIELD_BY_HEADER = {header: field for field, headers in _HEADERS_BY_FIELD.items() for header in headers}
_SCORECARDPY_SEPARATOR = "%,%"

# The text of one table row's cells, by field.
type _Record = dict[str, str]


def read_bin_files(
    paths: Sequence[Path], options: Mapping[str, BinningOptions], sample_size: int | None
) -> dict[str, ImportedBinning]:
    """Return the binning of each variable in the files at `paths`. `sample_size` converts shares to counts.

    If two files have the same bins for a variable, one file may provide the counts and the other the points.
    """
    name_by_normalized_name = {normalize_column_name(name): name for name in options}
    binnings: dict[str, ImportedBinning] = {}
    for path in paths:
        for name_in_file, rows in _read_bin_file(path, sample_size).items():
            name = name_by_normalized_name.get(normalize_column_name(name_in_file), name_in_file)
            try:
                binning = build_imported_binning(rows, options.get(name, BinningOptions()))
                binnings[name] = _merge_binnings(binnings.get(name, binning), binning)
            except ConfigError as error:
                raise error.with_context(f"{path.name}: {name_in_file}") from None
    return binnings


def _merge_binnings(earlier: ImportedBinning, later: ImportedBinning) -> ImportedBinning:
    if earlier.bins != later.bins:
        raise ConfigError("bin_table.conflicting_files")
    return replace(later, counts=later.counts or earlier.counts, points=later.points or earlier.points)


def _read_bin_file(path: Path, sample_size: int | None) -> dict[str, list[BinTableRow]]:
    is_json = path.suffix.lower() == ".json"
    rows_by_variable = _read_json_export(path) if is_json else _read_bin_table(path, sample_size)
    if not rows_by_variable:
        raise ConfigError("bin_table.no_bins", file=path.name)
    return rows_by_variable


def _read_bin_table(path: Path, sample_size: int | None) -> dict[str, list[BinTableRow]]:
    records_by_variable = defaultdict(list)
    spelling_by_normalized_name: dict[str, str] = {}
    variable = ""
    for record in _read_records(path):
        # A merged cell has the variable's name only in its first row.
        variable = record["variable"] or variable
        variable = spelling_by_normalized_name.setdefault(normalize_column_name(variable), variable)
        is_total = TOTAL_LABEL_PATTERN.fullmatch(record["bin"]) or TOTAL_LABEL_PATTERN.fullmatch(variable)
        # scorecardpy's "basepoints" row is the scorecard's intercept, not a variable.
        if not is_total and variable != "basepoints":
            records_by_variable[variable].append(record)
    return {
        name: _parse_records(f"{path.name}: {name}", records, sample_size)
        for name, records in records_by_variable.items()
    }


def _read_records(path: Path) -> list[_Record]:
    source = FileSource(path.parent, path.name, FileOptions(), expected_columns=list(_FIELD_BY_HEADER))
    column_by_field = {}
    for column in source.list_columns():
        if field := _FIELD_BY_HEADER.get(normalize_column_name(column)):
            column_by_field[field] = column
    if "variable" not in column_by_field or "bin" not in column_by_field:
        raise ConfigError("bin_table.missing_columns", file=path.name)
    table = source.fetch_rows(list(column_by_field.values()), None)
    cells_by_field = {
        field: to_string_array(table.columns[column]).fill_null("").to_pylist()
        for field, column in column_by_field.items()
    }
    return [
        {field: cells[row_index].strip() for field, cells in cells_by_field.items()}
        for row_index in range(table.row_count)
    ]


def _parse_records(location: str, records: Sequence[_Record], sample_size: int | None) -> list[BinTableRow]:
    """Parse the `records` of one variable. `location` names the file and the variable in errors."""
    counts = _parse_counts(location, records, sample_size)
    points = _parse_numeric_field(location, records, "points", is_frequency=False)
    try:
        rows = _parse_labels([record["bin"] for record in records])
    except ConfigError as error:
        raise error.with_context(location) from None
    return [
        replace(row, count=count, points=bin_points)
        for row, count, bin_points in zip(rows, counts, points, strict=True)
    ]


def _parse_counts(location: str, records: Sequence[_Record], default_sample_size: int | None) -> list[float | None]:
    """Return each record's count, computed from its share if the table has no counts."""
    counts = _parse_numeric_field(location, records, "count", is_frequency=True)
    if counts[0] is not None:
        return counts
    shares = _parse_numeric_field(location, records, "share", is_frequency=True)
    if shares[0] is None:
        return counts

    sample_sizes = _parse_numeric_field(location, records, "sample_size", is_frequency=False)
    sample_size = next(filter(None, sample_sizes), default_sample_size)
    if not sample_size:
        raise ConfigError("bin_table.sample_size_required", location=location)
    share_array = np.array(shares, dtype=float)
    share_sum = share_array.sum()
    # The shares are fractions or percentages, and their sum may have a rounding error of 2%.
    if not (0.98 <= share_sum <= 1.02 or 98 <= share_sum <= 102):
        raise ConfigError("bin_table.invalid_share_sum", location=location, share_sum=share_sum)
    # Rounding the cumulative counts makes the counts sum to `sample_size`.
    cumulative_counts = np.round(np.cumsum([0, *share_array]) / share_sum * sample_size)
    return list(np.diff(cumulative_counts).tolist())


def _parse_numeric_field(
    location: str, records: Sequence[_Record], field: str, *, is_frequency: bool
) -> list[float | None]:
    """Return each record's `field` as a number, or None where it is blank.

    With `is_frequency`, values must not be negative, and may be blank only if the whole column is empty.
    """
    cells = [record.get(field, "") for record in records]
    # With the percent scale "points", "12%" parses as 12.
    number_array, blank_mask = parse_numbers(pa.array(cells, pa.string()), "points")
    numbers = number_array.tolist()
    allows_blanks = not (is_frequency and any(cells))
    for record, cell, number, is_blank in zip(records, cells, numbers, blank_mask.tolist(), strict=True):
        if is_blank and allows_blanks:
            continue
        is_negative_frequency = is_frequency and number < 0
        is_fractional_count = field == "count" and not number.is_integer()
        if not math.isfinite(number) or is_negative_frequency or is_fractional_count:
            raise ConfigError(
                "bin_table.invalid_number", location=location, field=field, label=record["bin"], value=cell
            )
    return [None if math.isnan(number) else number for number in numbers]


def _parse_labels(labels: Sequence[str]) -> list[BinTableRow]:
    """Parse one variable's labels together, because the other labels decide if `[1, 3]` is a range or a list."""
    categories_by_label = {}
    for label in labels:
        if categories := parse_category_list(label):
            categories_by_label[label] = categories
    range_labels = [label for label in labels if is_range_label(label)]
    # optbinning ends each variable with these two rows.
    is_optbinning = labels[-2:] == ["Special", "Missing"]
    ranges_are_lists = all(is_optbinning and label in categories_by_label for label in range_labels)
    is_categorical = len(categories_by_label) > len(range_labels) and ranges_are_lists

    rows = []
    for label in labels:
        if is_categorical and label in categories_by_label:
            rows.append(BinTableRow(categories_by_label[label], is_categorical=True))
        else:
            rows.append(BinTableRow(_split_label(label), is_catch_all=label.lower() in _CATCH_ALL_LABELS))
    # If the other labels are plain categories, "Special" is a category too.
    if is_optbinning and (is_categorical or range_labels):
        rows[-2] = replace(rows[-2], is_special=True)
    return rows


def _split_label(label: str) -> list[str]:
    """Return the members of the bin `label`. A range, or any label that starts with a bracket, is one member."""
    if _SCORECARDPY_SEPARATOR in label:
        return label.split(_SCORECARDPY_SEPARATOR)
    if is_range_label(label) or label.lstrip()[:1] in "[(":
        return [label]
    return [member.strip() for member in label.split(",")]


def _read_json_export(path: Path) -> dict[str, list[BinTableRow]]:
    with translate_read_errors(path):
        content = path.read_bytes()
    try:
        export = json.loads(content)
        if "splits" in export and "dtype" in export:
            return {export["name"]: _parse_optbinning_export(export)}
        return {name: _parse_toad_bins(bins) for name, bins in export.items()}
    except ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError:
        raise ConfigError("bin_table.unknown_json_format", file=path.name) from None


def _format_interval_labels(edges: Sequence[float]) -> list[str]:
    return [f"[{low!r}, {high!r})" for low, high in pairwise([-math.inf, *edges, math.inf])]


def _parse_toad_bins(bins: Any) -> list[BinTableRow]:
    """Parse one variable's `bins`: a mapping of labels to points, a list of category groups, or a list of edges."""
    if isinstance(bins, dict):
        return [BinTableRow(_split_label(label), points=float(points)) for label, points in bins.items()]
    if bins and isinstance(bins[0], list):
        return [BinTableRow([str(member) for member in group]) for group in bins]
    edges = [edge for edge in bins if not math.isnan(edge)]
    return [BinTableRow([label]) for label in _format_interval_labels(edges)]


def _parse_optbinning_export(export: dict[str, Any]) -> list[BinTableRow]:
    groups = _build_optbinning_regular_groups(export)
    if export["cat_others"]:
        groups.append(export["cat_others"])
    special_codes = export["special_codes"] or []
    special_groups = special_codes.values() if isinstance(special_codes, dict) else [special_codes]
    groups += [codes if isinstance(codes, list) else [codes] for codes in special_groups]
    groups.append(["nan"])

    if "n_event" in export:
        counts = np.add(export["n_event"], export["n_nonevent"]).tolist()
    else:
        counts = export.get("n_records", [])
    is_categorical = export["dtype"] != "numerical"
    return [
        BinTableRow(list(map(str, group)), count, is_categorical=is_categorical)
        for group, count in zip_longest(groups, counts)
        if group
    ]


def _build_optbinning_regular_groups(export: dict[str, Any]) -> list[list[Any]]:
    """Return the members of each regular bin in `export`: one interval label, or its categories."""
    categories = export["categories"]
    splits = export["splits"]
    if export["dtype"] == "numerical":
        return [[label] for label in _format_interval_labels(splits)]
    if categories and isinstance(categories[0], list):
        return list(categories)
    groups: list[list[Any]] = [[] for _ in range(len(splits) + 1)]
    for index, category in enumerate(categories):
        groups[bisect_right(splits, index)].append(category)
    return groups
