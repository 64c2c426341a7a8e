"""Prints the `trend` query as one sparkline for each variable."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from psi_monitor.cli.output import TableRows, convert_rows_to_records, print_message, print_rows

_BARS = "▁▂▃▄▅▆▇█"
_PSI_PER_BAR_STEP = 0.04
_MAX_PERIOD_COUNT = 36


def print_trends(columns: Sequence[str], rows: TableRows) -> None:
    """Print one table for each frequency, with every sparkline on the same scale."""
    from psi_monitor.domain.periods import Period

    records_by_frequency = defaultdict(list)
    for record in convert_rows_to_records(columns, rows):
        records_by_frequency[Period(record["period"]).frequency].append(record)
    for records in records_by_frequency.values():
        _print_sparkline_table(records)
    if rows:
        print_message(
            f"A bar rises by one step for each {_PSI_PER_BAR_STEP} of PSI. ? was not measured; | is a new baseline."
        )


def _print_sparkline_table(records: Sequence[dict[str, Any]]) -> None:
    series_by_subject: defaultdict[tuple[str, ...], dict[str, dict[str, Any]]] = defaultdict(dict)
    for record in records:
        series_by_subject[record["model"], record["segment"], record["variable"]][record["period"]] = record
    periods = sorted({record["period"] for record in records})[-_MAX_PERIOD_COUNT:]
    rows = []
    for subject, record_by_period in series_by_subject.items():
        sparkline = _format_sparkline(map(record_by_period.get, periods))
        latest_record = record_by_period[max(record_by_period)]
        note = "provisional" if latest_record["provisional"] else None
        rows.append((*subject, sparkline, latest_record["psi"], latest_record["status"], note))
    headings = ("model", "segment", "variable", f"{periods[0]} to {periods[-1]}", "psi", "status", "note")
    print_rows(headings, rows, "table")


def _format_sparkline(records: Iterable[dict[str, Any] | None]) -> str:
    sparkline = ""
    previous_version = None
    for record in records:
        if record is None:
            sparkline += " "
            continue
        version = record["baseline_version"] or previous_version
        if previous_version and version != previous_version:
            sparkline += "|"
        sparkline += _get_bar(record["psi"])
        previous_version = version
    return sparkline


def _get_bar(psi: float | None) -> str:
    if psi is None:
        return "?"
    return _BARS[min(int(psi / _PSI_PER_BAR_STEP), len(_BARS) - 1)]
