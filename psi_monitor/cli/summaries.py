"""Formats the results of `status`, `audit`, `backtest` and `explain` for a terminal."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from psi_monitor.cli.output import print_message, print_records, print_rows, replace_control_characters

if TYPE_CHECKING:
    from psi_monitor.commands.audit import AuditResult
    from psi_monitor.domain.periods import Period

_MAX_MISMATCH_COUNT = 50
_MAX_EXPLANATION_ROW_COUNT = 10
_MAX_EXPLANATION_CELL_LENGTH = 40


def format_period_ranges(periods: list[Period]) -> str:
    """Collapse consecutive `periods`, as in "2025-01,2025-04 to 2025-09"."""
    ranges: list[list[Period]] = []
    for period in periods:
        if ranges and period.ordinal == ranges[-1][-1].ordinal + 1:
            ranges[-1].append(period)
        else:
            ranges.append([period])
    return ",".join(
        period_range[0] if len(period_range) == 1 else f"{period_range[0]} to {period_range[-1]}"
        for period_range in ranges
    )


def print_audit_result(result: AuditResult, output_format: str) -> None:
    if output_format == "table":
        print_records([figure for figure in result.figures if not figure["segment"] or not figure["matches"]], "table")
        if result.cohort_summaries:
            print()
            columns = [name for name in result.cohort_summaries[0] if name != "recorded_at"]
            print_rows(columns, [[summary[name] for name in columns] for summary in result.cohort_summaries], "table")
    else:
        print_records(result.figures, output_format)
    if result.files:
        print_message(f"Read from: {', '.join(result.files)}")
    for mismatch in result.mismatches[:_MAX_MISMATCH_COUNT]:
        print_message(mismatch)
    print_message("Every figure matches." if result.matches else "The record does NOT match.")
    print_message(f"Export: {result.folder}")


def print_backtest(records: list[dict[str, Any]]) -> None:
    for model_name in dict.fromkeys(record["model"] for record in records):
        print_message(f"\n{model_name}: the worst variable's PSI in each period; * marks an alert.")
        _print_model_backtest([record for record in records if record["model"] == model_name])


def _print_model_backtest(records: list[dict[str, Any]]) -> None:
    records_by_strategy = defaultdict(list)
    for record in records:
        records_by_strategy[record["method"], record["bins"]].append(record)

    headings = [f"{method.removeprefix('equal_')[:5]} {bin_count}" for method, bin_count in records_by_strategy]
    rows = []
    for period_records in zip(*records_by_strategy.values(), strict=True):
        cells = [f"{record['psi']:.3f}{'*' if record['alerts'] else ''}" for record in period_records]
        rows.append([period_records[0]["period"], *cells])
    print_rows(["period", *headings], rows, "table")
    print()

    summaries = []
    for strategy_records in records_by_strategy.values():
        summary = {name: strategy_records[0][name] for name in ("method", "bins", "false_alarm_rate", "power")}
        summary["months_alerted"] = sum(bool(record["alerts"]) for record in strategy_records)
        summary["recommended"] = strategy_records[0]["recommended"]
        summaries.append(summary)
    print_records(summaries, "table")


def print_explanation(sentence: str, splits: list[dict[str, Any]]) -> None:
    print(replace_control_characters(sentence))
    if not splits:
        return
    print()
    records = [
        {name: _format_explanation_cell(value) for name, value in split.items()}
        for split in splits[:_MAX_EXPLANATION_ROW_COUNT]
    ]
    print_records(records, "table")


def _format_explanation_cell(value: Any) -> Any:
    from psi_monitor.reporting.text.catalog import format_percent, truncate_text

    if isinstance(value, float):
        return format_percent(value)
    if isinstance(value, str):
        return truncate_text(value, _MAX_EXPLANATION_CELL_LENGTH)
    return value
