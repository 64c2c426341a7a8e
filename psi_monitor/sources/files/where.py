"""Evaluates a `where` condition on a file's rows with DuckDB.

Each text column is cast to one type, inferred from its values and from what it is compared with. A row's result
must not depend on the other rows of its batch. So if a column mixes types of value, the rows of each type are also
evaluated separately, and DataError is raised if any result differs.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache
from itertools import islice, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.connections.redaction import redact_secrets
from psi_monitor.counting.arrays import decode_dictionary
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.values import BoolArray, FloatArray, is_numeric_type, is_text_type, parse_numbers
from psi_monitor.errors import DataError
from psi_monitor.sources.files.comparisons import ComparisonGroup, find_comparison_groups, find_identifiers, fold_case


class _Type(IntEnum):
    """The type of a text value. Except for NULL and MISSING_MARKER, the names are DuckDB type names."""

    NULL = auto()
    # A value such as "NA", which is null among numbers or dates.
    MISSING_MARKER = auto()
    VARCHAR = auto()
    BOOLEAN = auto()
    BIGINT = auto()
    DOUBLE = auto()
    DATE = auto()
    TIMESTAMP = auto()
    TIMESTAMPTZ = auto()


_NUMBER_TYPES = {_Type.BIGINT, _Type.DOUBLE}
_DATE_TYPES = {_Type.DATE, _Type.TIMESTAMP, _Type.TIMESTAMPTZ}
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_ISO_TIMESTAMP = rf"{_ISO_DATE}[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?"
# A match overrides the type from `parse_numbers`. Two kinds of value stay VARCHAR: a number with leading zeros, which
# is a code, and a duration such as "3 days", which DuckDB casts from text. BIGINT matches only values within 64 bits.
_PATTERN_BY_TYPE = {
    _Type.VARCHAR: r"0\d+|-?\d+ days?.*",
    _Type.BOOLEAN: r"(?i:true|false)",
    _Type.BIGINT: r"0|-?[1-9]\d{0,17}|-?[1-8]\d{18}",
    _Type.DATE: _ISO_DATE,
    _Type.TIMESTAMP: _ISO_TIMESTAMP,
    _Type.TIMESTAMPTZ: rf"{_ISO_TIMESTAMP} ?(Z|[-+]\d\d(:?\d\d)?)",
}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_LAST_DATE = rf"\d\d?([-/]\d\d?[-/]\d\d|\.\d\d?\.\d{{4}}|[-/. ]?{_MONTH}[-/. ]?\d\d)|{_MONTH}[-. ]+\d\d?[-, ]+\d\d"
# Dates such as 2026.03.01 sort correctly as text among themselves, but can't be compared with an ISO date.
_NON_ISO_YEAR_FIRST_DATE = r"\d{4}[.年]\d\d?[.月]\d"
_MAX_TYPE_COMBINATIONS = 4096


@dataclass(frozen=True)
class _TextColumn:
    """Trimmed texts, with the type of each and its value as a number, or NaN."""

    texts: pa.Array
    value_types: IntArray
    numbers: FloatArray

    def take(self, row_indices: IntArray) -> _TextColumn:
        return _TextColumn(self.texts.take(row_indices), self.value_types[row_indices], self.numbers[row_indices])

    def get_distinct_types(self) -> set[_Type]:
        return set(map(_Type, np.flatnonzero(np.bincount(self.value_types)).tolist())) - {_Type.NULL}


# By case-folded name. A column that is not text keeps its stored type.
_Columns = dict[str, "_TextColumn | pa.Array"]


class RowFilter:
    """A parsed `where` condition. `identifiers` includes the names of all columns that it refers to."""

    def __init__(self, where: str) -> None:
        import duckdb

        self.identifiers = find_identifiers(where)
        self._groups = find_comparison_groups(where)
        # The line break ends a trailing comment.
        self._select_sql = f"SELECT ({where}\n) IS TRUE AS is_match"
        self._connection = duckdb.connect(config={"enable_external_access": False, "threads": 1})
        # The default is the system's time zone, so two workers could select different rows.
        self._connection.execute("SET TimeZone = 'UTC'")
        try:
            statements = self._connection.extract_statements(self._select_sql)
        except duckdb.Error as error:
            raise _build_invalid_condition_error(error) from None
        if len(statements) > 1:
            raise DataError("where.multiple_statements")

    def compute_mask(self, arrays_by_name: Mapping[str, pa.Array], row_count: int) -> BoolArray:
        """Return whether each row satisfies the condition."""
        columns = {fold_case(name): _parse_column(values) for name, values in arrays_by_name.items()}
        row_mask = self._evaluate_condition(columns, row_count)
        # A literal such as 'web' fixes the type, whatever the values are.
        text_names = {name for group in self._groups if _has_text_literal(group) for name in group.column_names}
        mixed_columns = {
            name: column
            for name, column in columns.items()
            if isinstance(column, _TextColumn) and name not in text_names and len(column.get_distinct_types()) > 1
        }
        for row_indices in _partition_rows_by_types(list(mixed_columns.values()), row_count):
            partition = {name: column.take(row_indices) for name, column in columns.items()}
            if not np.array_equal(self._evaluate_condition(partition, len(row_indices)), row_mask[row_indices]):
                names = [name for name in arrays_by_name if fold_case(name) in mixed_columns]
                raise DataError("where.ambiguous_type", columns=", ".join(names), column=_quote_identifier(names[0]))
        return row_mask

    def _evaluate_condition(self, columns: _Columns, row_count: int) -> BoolArray:
        """Evaluate the condition with the first combination of candidate types that DuckDB accepts."""
        import duckdb

        groups = [group for group in self._groups if _select_text_columns(group, columns)]
        candidate_types = [_list_candidate_types(group, columns) for group in groups]
        binding_errors = []
        value_errors = []
        for group_types in islice(product(*candidate_types), _MAX_TYPE_COMBINATIONS):
            types_by_name = {
                name: group_type
                for group, group_type in zip(groups, group_types, strict=True)
                for name in group.column_names
            }
            try:
                return self._execute_query(columns, types_by_name, row_count)
            except (duckdb.BinderException, duckdb.CatalogException) as error:
                binding_errors.append(_build_invalid_condition_error(error))
            except duckdb.Error as error:
                # DuckDB's message would quote a row's value.
                value_errors.append(DataError("where.invalid_value", error_type=type(error).__name__))
        raise (value_errors or binding_errors)[0]

    def _execute_query(self, columns: _Columns, types_by_name: dict[str, _Type], row_count: int) -> BoolArray:
        # `__row` gives the table `row_count` rows even if the condition refers to no column.
        arrays = {"__row": pa.nulls(row_count, pa.int8())}
        expressions = ["__row"]
        for name, column in columns.items():
            quoted_name = _quote_identifier(name)
            if isinstance(column, _TextColumn):
                column_type = types_by_name[name]
                arrays[name] = (
                    pa.array(column.numbers, from_pandas=True) if column_type is _Type.DOUBLE else column.texts
                )
                expressions.append(f"TRY_CAST({quoted_name} AS {column_type.name}) AS {quoted_name}")
            else:
                arrays[name] = column
                expressions.append(quoted_name)
        self._connection.register("batch", pa.table(arrays))
        result = self._connection.execute(
            f"{self._select_sql} FROM (SELECT {', '.join(expressions)} FROM batch) snapshot"
        )
        return np.asarray(result.fetchnumpy()["is_match"], dtype=bool)


def _parse_column(values: pa.Array) -> _TextColumn | pa.Array:
    values = decode_dictionary(values)
    if not is_text_type(values.type):
        return values
    encoded_values = values.dictionary_encode(null_encoding="encode")
    return _parse_texts(encoded_values.dictionary).take(np.asarray(encoded_values.indices))


def _parse_texts(texts: pa.Array) -> _TextColumn:
    texts = pc.utf8_trim_whitespace(texts)
    numbers, is_missing = parse_numbers(texts, "points")
    value_types = np.where(np.isnan(numbers), _Type.VARCHAR, _Type.DOUBLE)
    for value_type, pattern in _PATTERN_BY_TYPE.items():
        value_types[np.asarray(pc.match_substring_regex(texts, f"^({pattern})$").fill_null(fill_value=False))] = (
            value_type
        )
    value_types[is_missing] = _Type.MISSING_MARKER
    value_types[np.asarray(texts.is_null())] = _Type.NULL
    return _TextColumn(texts, value_types, numbers)


def _select_text_columns(group: ComparisonGroup, columns: _Columns) -> dict[str, _TextColumn]:
    return {
        name: column
        for name, column in columns.items()
        if name in group.column_names and isinstance(column, _TextColumn)
    }


def _list_candidate_types(group: ComparisonGroup, columns: _Columns) -> list[_Type]:
    """Return the types that the text columns of `group` can have, in order of preference."""
    text_columns = _select_text_columns(group, columns)
    stored_types = [
        column.type for name, column in columns.items() if name in group.column_names and isinstance(column, pa.Array)
    ]
    literal_types = _get_literal_types(group)
    has_only_integers = all(
        np.isnan(column.numbers[column.value_types != _Type.BIGINT]).all() for column in text_columns.values()
    )
    number_type = _Type.BIGINT if has_only_integers and _Type.DOUBLE not in literal_types else _Type.DOUBLE
    if group.has_number_literal or any(map(is_numeric_type, stored_types)):
        return [number_type]

    has_date_operand = bool(literal_types & _DATE_TYPES) or any(map(pa.types.is_temporal, stored_types))
    if has_date_operand:
        _validate_date_format(text_columns, f"{_YEAR_LAST_DATE}|{_NON_ISO_YEAR_FIRST_DATE}")
    elif group.is_ordered:
        _validate_date_format(text_columns, _YEAR_LAST_DATE)
    if _has_text_literal(group):
        return [_Type.VARCHAR]

    value_types = literal_types.union(*(column.get_distinct_types() for column in text_columns.values()))
    non_missing_types = value_types - {_Type.MISSING_MARKER}
    if group.is_only_cast_to_number and _Type.BOOLEAN not in value_types:
        return [number_type]
    # A missing marker such as "NA" is null in a date, boolean, ordered or column-to-column comparison. In other
    # conditions, such as `code <> '1'` or `code IS NULL`, it may be a category.
    has_boolean_literal = _Type.BOOLEAN in literal_types
    are_markers_null = has_date_operand or has_boolean_literal or group.is_ordered or len(group.column_names) > 1
    common_type = _find_common_type(non_missing_types if are_markers_null else value_types)
    if group.is_ordered and _Type.DOUBLE in literal_types and common_type is _Type.DOUBLE:
        # DuckDB can't cast a literal such as '10%', and a fallback to VARCHAR would order '7%' after it.
        return [_Type.DOUBLE]
    preferred_type = _Type.VARCHAR if group.prefers_text else common_type
    fallback_types = [_find_common_type(non_missing_types), number_type, _Type.VARCHAR]
    if not non_missing_types:
        fallback_types += [_Type.DATE, _Type.TIMESTAMP]
    return list(dict.fromkeys([preferred_type, *fallback_types]))


@cache
def _get_literal_types(group: ComparisonGroup) -> set[_Type]:
    return _parse_texts(pa.array(group.string_literals, pa.string())).get_distinct_types()


def _has_text_literal(group: ComparisonGroup) -> bool:
    literal_types = _get_literal_types(group)
    # For equality, a quoted decimal is text: version '1.1' is not version '1.10'.
    has_version_literal = _Type.DOUBLE in literal_types and not group.is_ordered
    return has_version_literal or bool(literal_types & {_Type.VARCHAR, _Type.MISSING_MARKER})


def _find_common_type(types: set[_Type]) -> _Type:
    """Return the narrowest type that can represent values of all `types`."""
    if types and (types <= _NUMBER_TYPES or types <= _DATE_TYPES or types == {_Type.BOOLEAN}):
        return max(types)
    return _Type.VARCHAR


def _validate_date_format(columns: dict[str, _TextColumn], unsupported_pattern: str) -> None:
    for name, column in columns.items():
        texts = column.texts.filter(column.value_types == _Type.VARCHAR).unique()
        if pc.any(pc.match_substring_regex(texts, f"^({unsupported_pattern})", ignore_case=True)).as_py():
            raise DataError("where.non_iso_dates", column=_quote_identifier(name))


def _partition_rows_by_types(columns: list[_TextColumn], row_count: int) -> Iterator[IntArray]:
    """Yield the row indices for each combination of value types in `columns`."""
    if not columns:
        return
    partition_ids = np.zeros(row_count, dtype=np.int64)
    for column in columns:
        combined_ids = pa.array(partition_ids * (max(_Type) + 1) + column.value_types)
        partition_ids = np.asarray(combined_ids.dictionary_encode().indices, dtype=np.int64)
    for partition_id in range(partition_ids.max() + 1):
        yield np.flatnonzero(partition_ids == partition_id)


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _build_invalid_condition_error(error: Exception) -> DataError:
    return DataError("where.invalid_condition", cause=redact_secrets(str(error).splitlines()[0]))
