"""Declares each command's options. `Monitor` does the work, and is imported lazily so that `--help` is fast."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Exit, Option

from psi_monitor import __version__
from psi_monitor.cli.exit_codes import EXIT_CONFIG_ERROR, EXIT_FAILURE, get_exit_code, get_run_exit_code
from psi_monitor.cli.options import (
    DEFAULT_CONFIG_PATH,
    ApprovedByOption,
    ConfigOption,
    DecimalMarkOption,
    DelimiterOption,
    EncodingOption,
    FailOnOption,
    FormatOption,
    FromPeriodOption,
    HeaderRowOption,
    ModelsOption,
    PeriodOption,
    RequiredPeriodOption,
    SheetOption,
    SingleModelOption,
    ToPeriodOption,
    VariableOption,
    add_verbose_option,
)
from psi_monitor.cli.output import convert_rows_to_records, print_message, print_records, print_rows, show_progress_bar
from psi_monitor.cli.run_summary import print_model_summaries, print_run_result
from psi_monitor.cli.sparklines import print_trends
from psi_monitor.cli.summaries import format_period_ranges, print_audit_result, print_backtest, print_explanation
from psi_monitor.errors import ConfigError
from psi_monitor.runtime.paths import parse_local_path

if TYPE_CHECKING:
    from psi_monitor.monitor import Monitor

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@contextmanager
def _open_monitor(config_path: Path) -> Iterator[Monitor]:
    from psi_monitor.monitor import Monitor

    with show_progress_bar() as progress:
        yield Monitor.from_file(config_path, progress=progress)


def _build_file_options(**options: str | int | None) -> Any:
    from psi_monitor.config.schema import FileOptions
    from psi_monitor.domain.settings import validate_settings

    return validate_settings(FileOptions, options, "options")


def _print_version(*, is_requested: bool) -> None:
    if is_requested:
        print(f"psi-monitor {__version__}")
        raise Exit


@app.callback()
def declare_global_options(
    *,
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Stability and performance monitoring for credit models."""


@app.command()
@add_verbose_option
def demo(directory: Annotated[Path, Argument(metavar="DIR")] = Path("demo")) -> None:
    """Build an example warehouse, freeze and run its models, and write the reports."""
    from psi_monitor.demo import DEVELOPMENT_MONTH_COUNT, build_demo

    config_path, periods = build_demo(parse_local_path(directory, "DIR"))
    with _open_monitor(config_path) as monitor:
        monitor.freeze()
        result = monitor.run(start=periods[DEVELOPMENT_MONTH_COUNT], end=periods[-1])
        monitor.report(eml=directory / "alert.eml")
    print_trends(*monitor.query_history_rows(query="trend", segment="none"))
    print_model_summaries(result)
    for problem in result.problems:
        print_message(problem)
    print_message(f"Report: {directory / 'reports' / 'index.html'}")
    print_message(f"Email:  {directory / 'alert.eml'}")
    print_message(f"Next:   psi-monitor history --config {config_path} --query first_breach")
    raise Exit(get_run_exit_code(result, None))


@app.command()
@add_verbose_option
def init(
    source: Annotated[str, Argument(help="A file or a glob; with --warehouse, a table.")],
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    warehouse: Annotated[str | None, Option(help="The SQLAlchemy URL of the table's database.")] = None,
    model: Annotated[str | None, Option(help="The model's name.")] = None,
    period_column: Annotated[str | None, Option(help="The column that gives each row's date or period.")] = None,
    score: Annotated[str | None, Option(help="The score's column.")] = None,
    first_period: FromPeriodOption = None,
    last_period: ToPeriodOption = None,
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, Option(help="For dates like 01/02/2026.")] = None,
    date_format: Annotated[str | None, Option(help="Such as %y%m%d; or sas or excel for day numbers.")] = None,
    period: Annotated[
        Literal["month", "quarter", "week"] | None,
        Option(help="The frequency. Default: that of --from or --to, or else month."),
    ] = None,
    encoding: EncodingOption = None,
    delimiter: DelimiterOption = None,
    decimal: DecimalMarkOption = None,
    sheet: SheetOption = None,
    header_row: HeaderRowOption = None,
) -> None:
    """Write a configuration from a table or a file. --from and --to give the development window."""
    from psi_monitor.commands.init import write_initial_config
    from psi_monitor.commands.init.arguments import InitArguments, SourceSettings
    from psi_monitor.config.schema import parse_date_format
    from psi_monitor.domain.periods import FREQUENCIES, MONTHLY_FREQUENCY, parse_period
    from psi_monitor.sources.dates import DateOptions

    file_options = _build_file_options(
        encoding=encoding, delimiter=delimiter, decimal=decimal, sheet=sheet, header_row=header_row
    )
    window_bounds = [parse_period(text) if text else None for text in (first_period, last_period)]
    inferred_frequency = next((bound.frequency for bound in window_bounds if bound), MONTHLY_FREQUENCY)
    frequency = FREQUENCIES[period] if period else inferred_frequency
    start, end = (frequency.validate_period(bound) if bound else None for bound in window_bounds)
    date_options = DateOptions(None, date_order, parse_date_format(date_format) if date_format else None, frequency)
    arguments = InitArguments(
        source=SourceSettings(source, warehouse, file_options, date_options),
        model_name=model,
        period_column=period_column,
        score_column=score,
        first_development_period=start,
        last_development_period=end,
    )
    with show_progress_bar():
        write_initial_config(config, arguments)
    print_message(f"Wrote {config}. Review it, then run `psi-monitor freeze`.")


@app.command()
@add_verbose_option
def check(
    config: ConfigOption = DEFAULT_CONFIG_PATH, model: ModelsOption = None, output_format: FormatOption = "table"
) -> None:
    """Validate the configuration, connections, columns and mail server. Stores and sends nothing."""
    with _open_monitor(config) as monitor:
        results = monitor.check(model)
    rows = [(result.subject, result.ok, result.detail) for result in results]
    print_rows(("check", "ok", "detail"), rows, output_format)
    failures = [result for result in results if not result.ok]
    if any(failure.is_config_error for failure in failures):
        raise Exit(EXIT_CONFIG_ERROR)
    raise Exit(EXIT_FAILURE if failures else 0)


@app.command()
@add_verbose_option
def freeze(
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    model: ModelsOption = None,
    first_period: FromPeriodOption = None,
    approved_by: ApprovedByOption = None,
    reason: Annotated[str | None, Option(help="Why the baseline changes.")] = None,
    bins: Annotated[list[Path] | None, Option(help="A bin table, or another tool's export. May be repeated.")] = None,
    output_format: FormatOption = "table",
) -> None:
    """Fit and store the baseline. A second version needs --from, --approved-by and --reason."""
    with _open_monitor(config) as monitor:
        results = monitor.freeze(model, start=first_period, approved_by=approved_by, reason=reason, bins=bins or ())
    records = [
        {
            "model": result.model,
            "action": result.action,
            "version": result.baseline_record.version,
            "from": result.baseline_record.first_period or None,
            "variables": len(result.baseline_record.frozen_baseline.variables),
            "rows": result.baseline_record.frozen_baseline.counts.row_count,
            "content_hash": result.baseline_record.content_hash[:12],
        }
        for result in results
    ]
    print_records(records, output_format)
    for result in results:
        for warning in result.warnings:
            print_message(f"{result.model}: {warning}")


@app.command()
@add_verbose_option
def run(
    *,
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    model: ModelsOption = None,
    period: PeriodOption = None,
    first_period: FromPeriodOption = None,
    last_period: ToPeriodOption = None,
    send: Annotated[bool | None, Option(help="By default, one period sends its alerts and a range does not.")] = None,
    show_sql: Annotated[bool, Option("--show-sql", help="Print the counting queries.")] = False,
    reason: Annotated[str | None, Option(help="Why a period is restated.")] = None,
    approved_by: ApprovedByOption = None,
    fail_on: FailOnOption = None,
    output_format: FormatOption = "table",
) -> None:
    """Count, evaluate, store, write reports and send alerts. Default: each model's last complete period."""
    with _open_monitor(config) as monitor:
        result = monitor.run(
            period, start=first_period, end=last_period, model=model, send=send, reason=reason, approved_by=approved_by
        )
    print_run_result(monitor, result, output_format, show_sql=show_sql)
    raise Exit(get_run_exit_code(result, fail_on))


@app.command()
@add_verbose_option
def history(
    *,
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    model: ModelsOption = None,
    variable: VariableOption = None,
    segment: Annotated[str | None, Option(help="Such as channel=web, or none for the whole population.")] = None,
    first_period: FromPeriodOption = None,
    last_period: ToPeriodOption = None,
    query: Annotated[
        str | None,
        Option(
            help="trend, worst_movers, months_in_breach, first_breach, performance, scores, bins, actions or approvals."
        ),
    ] = None,
    as_reported: Annotated[
        bool, Option("--as-reported", help="Each period as first measured, not as restated.")
    ] = False,
    output_format: Annotated[
        Literal["table", "csv", "json", "xlsx", "chart"], Option("--format", help="The output format.")
    ] = "table",
    out: Annotated[Path, Option(help="The file for --format xlsx.")] = Path("history.xlsx"),
) -> None:
    """Query the stored results."""
    if output_format == "chart":
        if query not in (None, "trend"):
            raise ConfigError("cli.chart_query", query=query)
        query = "trend"
    with _open_monitor(config) as monitor:
        columns, rows = monitor.query_history_rows(
            model,
            variable=variable,
            segment=segment,
            start=first_period,
            end=last_period,
            query=query,
            as_reported=as_reported,
        )
    if output_format == "xlsx":
        from psi_monitor.reporting.workbooks import write_table_workbook

        write_table_workbook(parse_local_path(out, "--out"), columns, rows)
        print_message(f"Wrote {out}.")
    elif output_format == "chart":
        print_trends(columns, rows)
    else:
        print_rows(columns, rows, output_format)


@app.command()
@add_verbose_option
def report(
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    model: ModelsOption = None,
    period: PeriodOption = None,
    eml: Annotated[Path | None, Option(help="Also save a preview of the period's mail here.")] = None,
    first_period: FromPeriodOption = None,
    last_period: ToPeriodOption = None,
    output_format: Annotated[
        Literal["html", "pdf"] | None, Option("--format", help="The committee report's format. Default: html.")
    ] = None,
    notes: Annotated[Path | None, Option(help="The committee report's commentary, as text or Markdown.")] = None,
    out: Annotated[
        Path | None, Option(help="The committee report's file. Default: pack-FROM-TO in the reports directory.")
    ] = None,
) -> None:
    """Regenerate a stored period's pages, by default the latest. With --from, write the committee report."""
    with _open_monitor(config) as monitor:
        report_path = monitor.report(
            period, model, eml=eml, start=first_period, end=last_period, format=output_format, notes=notes, out=out
        )
    print(report_path)


@app.command()
@add_verbose_option
def send(config: ConfigOption = DEFAULT_CONFIG_PATH) -> None:
    """Deliver the pending notifications."""
    with _open_monitor(config) as monitor:
        delivery = monitor.send()
    print_message("\n".join([*delivery.problems, f"Sent {len(delivery.sent)}; still pending {delivery.owed}."]))
    raise Exit(EXIT_FAILURE if delivery.owed or delivery.problems else 0)


@app.command()
@add_verbose_option
def status(
    config: ConfigOption = DEFAULT_CONFIG_PATH, model: ModelsOption = None, output_format: FormatOption = "table"
) -> None:
    """Show each model's latest status. Exits with 1 if a notification is pending or a run is overdue."""
    with _open_monitor(config) as monitor:
        model_statuses = monitor.status(model)
    records = [
        {
            "model": model_status.model,
            "period": model_status.period,
            "status": model_status.status,
            "provisional": model_status.provisional,
            "never_run": format_period_ranges(model_status.never_run),
            "mail_owed": model_status.mail_owed,
            "actions_open": model_status.actions_open,
            "actions_overdue": model_status.actions_overdue,
            "ok": model_status.ok,
        }
        for model_status in model_statuses
    ]
    print_records(records, output_format)
    raise Exit(0 if all(model_status.ok for model_status in model_statuses) else EXIT_FAILURE)


@app.command()
@add_verbose_option
def compare(
    expected: Annotated[str, Argument(help="The development file, or a glob.")],
    actual: Annotated[str, Argument(help="The later file, or a glob.")],
    bins: Annotated[int | None, Option(help="The bin count for numeric columns.")] = None,
    method: Annotated[
        Literal["equal_frequency", "equal_width", "chi_merge"] | None, Option(help="The binning method.")
    ] = None,
    encoding: EncodingOption = None,
    delimiter: DelimiterOption = None,
    decimal: DecimalMarkOption = None,
    sheet: SheetOption = None,
    header_row: HeaderRowOption = None,
    fail_on: FailOnOption = None,
    output_format: FormatOption = "table",
) -> None:
    """Compute the PSI of every column that two files share, with no configuration and no history."""
    from psi_monitor.api.files import compare_files
    from psi_monitor.api.results import COMPARISON_COLUMNS

    file_options = _build_file_options(
        encoding=encoding, delimiter=delimiter, decimal=decimal, sheet=sheet, header_row=header_row
    )
    with show_progress_bar():
        rows, notes = compare_files(expected, actual, file_options, bins=bins, method=method)
    # The last column is the error, which goes to standard error.
    print_rows(COMPARISON_COLUMNS[:-1], [row[:-1] for row in rows], output_format)
    records = convert_rows_to_records(COMPARISON_COLUMNS, rows)
    errors = [record["error"] for record in records if record["error"]]
    for line in (*notes, *errors):
        print_message(line)
    has_succeeded = all(record["psi"] is not None for record in records)
    raise Exit(get_exit_code([record["status"] for record in records], fail_on, has_succeeded=has_succeeded))


@app.command()
@add_verbose_option
def backtest(
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    model: ModelsOption = None,
    first_period: FromPeriodOption = None,
    last_period: ToPeriodOption = None,
    bins: Annotated[
        list[int] | None, Option(help="A bin count to compare. May be repeated. Default: 5, 10 and 20.")
    ] = None,
    output_format: FormatOption = "table",
) -> None:
    """Replay past periods under each binning strategy, and recommend one. Stores nothing."""
    bin_options = {"bins": bins} if bins else {}
    with _open_monitor(config) as monitor:
        records = monitor.compute_backtest_rows(model, start=first_period, end=last_period, **bin_options)
    if output_format == "table":
        print_backtest(records)
    else:
        print_records(records, output_format)


@app.command()
@add_verbose_option
def explain(
    variable: Annotated[str, Option(help="The variable that drifted.")],
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    model: SingleModelOption = None,
    period: PeriodOption = None,
    by: Annotated[list[str] | None, Option(help="Split by this column. Default: each categorical one.")] = None,
    output_format: FormatOption = "table",
) -> None:
    """Attribute a variable's drift to groups of rows and to days. Stores nothing."""
    with _open_monitor(config) as monitor:
        explanation = monitor.explain(model, variable, period, by=by)
    if output_format == "table":
        print_explanation(explanation.sentence, explanation.splits)
    else:
        print_records(explanation.splits, output_format)
        print_message(explanation.sentence)


@app.command()
@add_verbose_option
def ack(
    *,
    period: RequiredPeriodOption,
    owner: Annotated[str, Option(help="Who acts on the alert.")],
    note: Annotated[str, Option(help="What was found, or will be done.")],
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    model: SingleModelOption = None,
    variable: Annotated[list[str] | None, Option(help="Only this variable. May be repeated.")] = None,
    segment: Annotated[str | None, Option(help="Only this segment, such as channel=web.")] = None,
    due: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], metavar="DATE", help="When the action is due.")
    ] = None,
    accept_until: Annotated[str | None, Option(metavar="PERIOD", help="Waive the alert through this period.")] = None,
    approved_by: ApprovedByOption = None,
    close: Annotated[bool, Option("--close", help="Mark the earlier actions on this subject as done.")] = False,
) -> None:
    """Acknowledge an alert."""
    with _open_monitor(config) as monitor:
        acknowledgement = monitor.ack(
            model,
            period,
            owner=owner,
            note=note,
            due=due.date() if due else None,
            variable=variable,
            segment=segment,
            accept_until=accept_until,
            approved_by=approved_by,
            close=close,
        )
    print_message(
        f"Recorded for {acknowledgement.model}, {acknowledgement.period}. Run `psi-monitor report` to update the pages."
    )


@app.command()
@add_verbose_option
def audit(
    config: ConfigOption = DEFAULT_CONFIG_PATH,
    model: SingleModelOption = None,
    period: PeriodOption = None,
    first_period: FromPeriodOption = None,
    last_period: ToPeriodOption = None,
    out: Annotated[Path | None, Option(help="The export directory. Default: audits/MODEL-PERIOD.")] = None,
    output_format: FormatOption = "table",
) -> None:
    """Recompute a past period, or a range, from the stored counts, and export its inputs and results."""
    with _open_monitor(config) as monitor:
        result = monitor.audit(model, period, start=first_period, end=last_period, out=out)
    print_audit_result(result, output_format)
    raise Exit(0 if result.matches else EXIT_FAILURE)


@app.command()
def dags(directory: Annotated[Path, Argument(metavar="DIR", help="Airflow's DAG directory.")]) -> None:
    """Copy the Airflow DAG file into a directory, replacing any earlier version."""
    from psi_monitor.runtime.assets import get_asset_directory
    from psi_monitor.runtime.atomic_writes import write_atomically

    parse_local_path(directory, "DIR").mkdir(parents=True, exist_ok=True)
    dag_path = directory / "psi_dags.py"
    write_atomically(dag_path, (get_asset_directory("dags") / dag_path.name).read_bytes())
    print(dag_path)
