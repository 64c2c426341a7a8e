"""Prints tables and messages. Results go to standard output, and everything else to standard error."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from psi_monitor.errors import ErrorMessage

TableRows = Sequence[Sequence[Any]]

# C0 and C1 controls except the line feed, and the bidirectional overrides that reorder a line.
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ANSI_COLOUR_BY_STATUS = {
    "stable": 32,
    "inconclusive": 90,
    "watch": 33,
    "warning": 91,
    "critical": 41,
    "no_data": 35,
    "failed": 35,
}


def replace_control_characters(text: str) -> str:
    return _CONTROL_CHARACTER_PATTERN.sub(" ", text)


def print_message(message: str) -> None:
    print(replace_control_characters(message), file=sys.stderr)


def format_os_error(error: OSError) -> ErrorMessage:
    reason = error.strerror or error
    if error.filename:
        return ErrorMessage("cli.file_error", path=error.filename, reason=reason)
    return ErrorMessage("cli.output_error", reason=reason)


def print_rows(columns: Sequence[str], rows: TableRows, output_format: str) -> None:
    if output_format == "json":
        print(json.dumps(convert_rows_to_records(columns, rows), allow_nan=False))
    elif output_format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_sanitize_csv_cell, columns))
        writer.writerows(map(_sanitize_csv_cell, row) for row in rows)
    else:
        _print_table(columns, rows)


def print_records(records: Sequence[dict[str, Any]], output_format: str) -> None:
    columns = list(records[0]) if records else []
    print_rows(columns, [list(record.values()) for record in records], output_format)


def convert_rows_to_records(columns: Sequence[str], rows: TableRows) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in rows]


@contextmanager
def show_progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """Yield a callback that updates the bar, or None if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress_bar:
        task_id = progress_bar.add_task("Working", total=None)

        def update_progress(label: str, completed: int, total: int) -> None:
            progress_bar.update(task_id, description=escape(_format_cell(label)), completed=completed, total=total)

        yield update_progress


def _sanitize_csv_cell(value: Any) -> Any:
    """Prevent text from being interpreted as a terminal escape sequence or as a spreadsheet formula."""
    if not isinstance(value, str):
        return value
    text = replace_control_characters(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return replace_control_characters(str(value)).replace("\n", " ")


def _print_table(headings: Sequence[str], rows: TableRows) -> None:
    if not rows:
        print_message("No rows.")
        return
    values_by_column = zip(*rows, strict=True)
    columns = [_format_column(heading, values) for heading, values in zip(headings, values_by_column, strict=True)]
    lines = zip(*filter(None, columns), strict=True)
    print("\n".join("  ".join(cells).rstrip() for cells in lines))


def _format_column(heading: str, values: Sequence[Any]) -> list[str]:
    """Return the padded heading and cells, or an empty list if every value is blank."""
    from rich.cells import cell_len

    # Values repeat, so formatting each distinct value once keeps a long history fast.
    distinct_values = set(values)
    text_by_value = {value: _format_cell(value) for value in {heading, *distinct_values}}
    if not any(text_by_value[value] for value in distinct_values):
        return []
    width = max(map(cell_len, text_by_value.values()))
    is_numeric = any(type(value) in (int, float) for value in distinct_values)
    is_coloured = heading in ("status", "level") and sys.stdout.isatty()
    for value, text in text_by_value.items():
        padding = " " * (width - cell_len(text))
        if is_coloured and text in _ANSI_COLOUR_BY_STATUS:
            text = f"\x1b[{_ANSI_COLOUR_BY_STATUS[text]}m{text}\x1b[0m"
        text_by_value[value] = padding + text if is_numeric else text + padding
    return [text_by_value[value] for value in (heading, *values)]
