"""Prints the result of `run`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

from psi_monitor.cli.output import convert_rows_to_records, print_message, print_rows
from psi_monitor.domain.status import Status

if TYPE_CHECKING:
    from psi_monitor.checks.policy import Policy
    from psi_monitor.commands.run import RunResult
    from psi_monitor.monitor import Monitor

_Record = dict[str, Any]
_PERIOD_COLUMNS = ("model", "period", "segment", "variable", "psi", "level", "status", "alarms", "rows", "pooled")
_WORST_RESULT_COLUMNS = ("segment", "psi", "rows", "pooled")


def print_run_result(monitor: Monitor, result: RunResult, output_format: str, *, show_sql: bool) -> None:
    if show_sql:
        _print_sql_statements(result)
    columns: list[str] = []
    rows: list[Any] = []
    is_range = False
    for _, group in groupby(result.outcomes, lambda period_result: period_result.period.frequency):
        period_results = list(group)
        periods = {period_result.period for period_result in period_results}
        model_names = list(dict.fromkeys(period_result.model for period_result in period_results))
        columns, history_rows = monitor.query_history_rows(
            model_names, start=min(periods), end=max(periods), include_alarms=True
        )
        rows += history_rows
        is_range |= len(periods) > 1
    if output_format != "table":
        print_rows(columns, rows, output_format)
    elif result.outcomes:
        _print_result_table(monitor, result, convert_rows_to_records(columns, rows), is_range=is_range)
        print_model_summaries(result)
    for line in dict.fromkeys([*_format_model_notes(result), *_format_delivery_notes(result), *result.problems]):
        print_message(line)


def print_model_summaries(result: RunResult) -> None:
    status_by_model = {period_result.model: period_result.status for period_result in result.outcomes}
    for model_name, summary in result.model_summaries.items():
        if model_name in status_by_model:
            print_message(f"\n{model_name} ({status_by_model[model_name]}): {summary}")
    if result.model_summaries:
        print_message("")


def _print_sql_statements(result: RunResult) -> None:
    statements = [statement for period_result in result.outcomes for statement in period_result.sql_statements]
    for statement in dict.fromkeys(statements):
        print_message(f"{statement};\n")


def _format_model_notes(result: RunResult) -> Iterator[str]:
    """Yield the notes on all models in `result`, grouped by kind of note, not by model."""
    from psi_monitor.reporting.text.catalog import MessageCatalog
    from psi_monitor.reporting.text.footnotes import format_change_note

    catalog = MessageCatalog("en")
    runs = result.outcomes
    for change in result.changes:
        yield f"{change.model}: {format_change_note(catalog, change)}"
    for model_name in result.inactive_models:
        yield f"{model_name}: not run, because the period is outside its active range (`live` and `retired`)."
    for run in runs:
        yield from (f"{run.model}: {catalog.format_notice(notice)}" for notice in run.notices)
    for run in runs:
        if run.undated_row_count:
            yield f"{run.model}: {catalog.bind_frequency(run.period).format_plural('undated', run.undated_row_count)}"
    for run in runs:
        if run.is_new_revision and run.revision > 1:
            yield f"{run.model}, {run.period}: stored as revision {run.revision}."
    yield from (f"{run.period} is still open, so its results are provisional." for run in runs if run.is_provisional)


def _format_delivery_notes(result: RunResult) -> Iterator[str]:
    if result.owed:
        yield f"Messages pending: {result.owed}. `psi-monitor send` delivers them."
    if result.report:
        yield f"Report: {result.report}"
    if result.sent:
        yield f"Sent to {', '.join(dict.fromkeys(result.sent))}."


def _print_result_table(monitor: Monitor, result: RunResult, records: list[_Record], *, is_range: bool) -> None:
    from psi_monitor.reporting.text.catalog import MessageCatalog

    policy_by_model = _build_latest_policy_by_model(monitor, result)
    _substitute_pooled_results(records, result)
    for record in records:
        if record["psi"]:
            record["psi"] = policy_by_model[record["model"]].convert_log_base(record["psi"])
    records_by_run = _group_by_run_worst_first(records)
    if is_range:
        _print_worst_results(result, records_by_run)
    else:
        rows = []
        for run_records in records_by_run.values():
            rows += [[record[column] for column in _PERIOD_COLUMNS] for record in run_records]
        print_rows(_PERIOD_COLUMNS, rows, "table")
    for model_name, policy in policy_by_model.items():
        if policy.log_base != "e":
            log_base_name = MessageCatalog("en")(f"log_{policy.log_base}")
            print_message(f"{model_name}: PSI is shown in {log_base_name}.")


def _build_latest_policy_by_model(monitor: Monitor, result: RunResult) -> dict[str, Policy]:
    from psi_monitor.config.threshold_schedule import build_threshold_schedule, get_effective_policy

    last_period_by_model = {period_result.model: period_result.period for period_result in result.outcomes}
    policy_by_model = {}
    for model in monitor.config.select_models(last_period_by_model):
        schedule = build_threshold_schedule(monitor.config, model)
        policy_by_model[model.name] = get_effective_policy(schedule, last_period_by_model[model.name])
    return policy_by_model


def _substitute_pooled_results(records: list[_Record], result: RunResult) -> None:
    """Where a status comes from pooled periods, replace the period's own PSI with the pooled PSI."""
    pooled_result_by_key = {
        (run.model, run.period, pooled_result.segment, pooled_result.variable): pooled_result
        for run in result.outcomes
        for pooled_result in run.pooled_results
    }
    for record in records:
        record["pooled"] = None
        pooled_result = pooled_result_by_key.get(
            (record["model"], record["period"], record["segment"], record["variable"])
        )
        if pooled_result:
            record.update(
                psi=pooled_result.pooled_psi,
                level=None,
                rows=None,
                pooled=f"{pooled_result.pooled_period_count} periods",
            )


def _group_by_run_worst_first(records: list[_Record]) -> dict[tuple[str, str], list[_Record]]:
    """Group `records` by model and period, worst first. A segment's record is kept only if it is in breach."""
    records_by_run = defaultdict(list)
    for record in records:
        if not record["segment"] or Status(record["status"]).is_breach:
            records_by_run[record["model"], record["period"]].append(record)
    for run_records in records_by_run.values():
        run_records.sort(key=lambda record: (-Status(record["status"]).severity, -(record["psi"] or 0)))
    return dict(records_by_run)


def _print_worst_results(result: RunResult, records_by_run: dict[tuple[str, str], list[_Record]]) -> None:
    rows = []
    for run in result.outcomes:
        worst_record = records_by_run.get((run.model, run.period), [{}])[0]
        cells = map(worst_record.get, ("variable", *_WORST_RESULT_COLUMNS))
        rows.append((run.model, run.period, run.status, *cells))
    print_rows(("model", "period", "status", "worst_variable", *_WORST_RESULT_COLUMNS), rows, "table")
