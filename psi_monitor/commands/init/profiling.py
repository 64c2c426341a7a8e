"""Inspects a source for its period column, score, periods and a sample of its development rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import numpy as np
import pyarrow as pa

from psi_monitor import limits
from psi_monitor.commands.init.arguments import InitArguments, SourceSettings
from psi_monitor.commands.init.development_window import choose_development_window
from psi_monitor.counting.request import CountRequest
from psi_monitor.domain.periods import Frequency, Period
from psi_monitor.errors import ConfigError, DataError, format_suggestion
from psi_monitor.sources import ColumnResolver, RowSample
from psi_monitor.sources.column_roles import SCORE_NAME_PATTERN, is_date_column
from psi_monitor.sources.dates import DateParser, parse_aware_datetime
from psi_monitor.sources.files.source import FileSource
from psi_monitor.sources.timezones import infer_timezone

_TARGET_SAMPLE_CELL_COUNT = 5_000_000
_MIN_SAMPLE_ROW_LIMIT = 5000
_MAX_TIMEZONE_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class SourceProfile:
    """The column roles, periods and sample rows that were inferred from the source."""

    # The user's source settings, with the inferred time zone added.
    settings: SourceSettings
    columns: list[str]
    period_column: str
    score_column: str | None
    date_columns: list[str]
    # For each column that is absent from a file in or after the development window, the first such file.
    file_by_absent_column: dict[str, str]
    periods: list[Period]
    first_development_period: Period
    last_development_period: Period
    sample: RowSample


def profile_source(arguments: InitArguments) -> SourceProfile:
    settings = arguments.source
    location = settings.location
    undated_source = settings.create_source("")
    columns = undated_source.list_columns()
    if len(columns) > limits.MAX_VARIABLES:
        raise DataError(
            "command.too_many_columns", source=location, column_count=len(columns), limit=limits.MAX_VARIABLES
        )
    resolver = ColumnResolver(columns, location)
    # Maps each partial column (a column that some files lack) to the files that lack it.
    files_by_partial_column = {}
    if isinstance(undated_source, FileSource):
        files_by_partial_column = undated_source.find_missing_columns(columns)
    period_column = columns[resolver.get_index(arguments.period_column)] if arguments.period_column else None
    score_column = columns[resolver.get_index(arguments.score_column)] if arguments.score_column else None

    # If a file lacks `period_column`, or no column is in every file, `fetch_rows` raises an error that names the file.
    common_columns = [column for column in columns if column not in files_by_partial_column or column == period_column]
    row_limit = max(_TARGET_SAMPLE_CELL_COUNT // len(columns), _MIN_SAMPLE_ROW_LIMIT)
    preview = undated_source.fetch_rows(common_columns or columns, None, row_limit).columns
    date_columns = [column for column, values in preview.items() if is_date_column(column, values)]
    if not period_column:
        period_column = _choose_period_column(date_columns, location, has_partial_columns=bool(files_by_partial_column))
    timezone = _infer_column_timezone(preview[period_column], settings.date_options.frequency)
    settings = replace(settings, date_options=replace(settings.date_options, timezone=timezone))

    # A source keeps state from its scans, so each scan uses a new source.
    create_source = partial(settings.create_source, period_column)
    periods = create_source().list_periods()
    if not periods:
        parse_error = DateParser(period_column, settings.date_options).build_parse_error(location)
        suggestion = format_suggestion(period_column, date_columns)
        raise DataError("command.unreadable_period_column", cause=parse_error, suggestion=suggestion)
    result_by_period = dict(zip(periods, create_source().count(CountRequest(periods=periods)), strict=True))
    row_count_by_period = {period: result.counts.row_count for period, result in result_by_period.items()}
    first_period, last_period = choose_development_window(
        row_count_by_period, arguments.first_development_period, arguments.last_development_period
    )

    monitored_results = [result for period, result in result_by_period.items() if period >= first_period]
    monitored_files = {metadata["file"] for result in monitored_results for metadata in result.file_metadata}
    file_by_absent_column = _find_absent_columns(files_by_partial_column, monitored_files)
    columns = [column for column in columns if column not in file_by_absent_column or column == score_column]
    score_column = score_column or next(filter(SCORE_NAME_PATTERN.match, columns), None)

    development_periods = [period for period in periods if first_period <= period <= last_period]
    sample = create_source().fetch_rows(columns, development_periods or [first_period], len(preview[period_column]))
    if not sample.row_count:
        raise DataError("command.empty_development_window", source=location, first=first_period, last=last_period)
    partial_columns = [column for column in columns if column in files_by_partial_column]
    date_columns += [column for column in partial_columns if is_date_column(column, sample.columns[column])]
    return SourceProfile(
        settings=settings,
        columns=columns,
        period_column=period_column,
        score_column=score_column,
        date_columns=date_columns,
        file_by_absent_column=file_by_absent_column,
        periods=periods,
        first_development_period=first_period,
        last_development_period=last_period,
        sample=sample,
    )


def _find_absent_columns(
    files_by_partial_column: Mapping[str, Sequence[str]], monitored_files: set[str]
) -> dict[str, str]:
    """Map each column that is absent from any of `monitored_files` to the first such file."""
    file_by_column = {}
    for column, files in files_by_partial_column.items():
        matching_files = [file for file in files if file in monitored_files]
        if matching_files:
            file_by_column[column] = matching_files[0]
    return file_by_column


def _infer_column_timezone(values: pa.Array, frequency: Frequency) -> str | None:
    step = len(values) // _MAX_TIMEZONE_SAMPLE_SIZE + 1
    sampled_values = values.take(np.arange(0, len(values), step)).drop_null().to_pylist()
    timestamps = (value if isinstance(value, datetime) else parse_aware_datetime(value) for value in sampled_values)
    return infer_timezone([timestamp for timestamp in timestamps if timestamp and timestamp.tzinfo], frequency)


def _choose_period_column(date_columns: list[str], location: str, *, has_partial_columns: bool) -> str:
    if len(date_columns) == 1:
        return date_columns[0]
    candidates = [name for name in date_columns if re.search("period|snapshot|month", name, re.IGNORECASE)]
    if len(candidates) == 1:
        return candidates[0]
    if date_columns:
        raise ConfigError("command.several_date_columns", columns=", ".join(date_columns))
    if has_partial_columns:
        raise ConfigError("command.no_shared_date_column", source=location)
    raise ConfigError("command.no_date_column", source=location)
