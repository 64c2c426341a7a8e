"""The options that several commands share."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

ConfigOption = Annotated[Path, Option("--config", help="The configuration file.")]
ModelsOption = Annotated[list[str] | None, Option("--model", help="Only this model. May be repeated.")]
SingleModelOption = Annotated[str | None, Option("--model", help="The model. Required if there are several.")]
FormatOption = Annotated[Literal["table", "csv", "json"], Option("--format", help="The output format.")]
PeriodOption = Annotated[str | None, Option("--period", metavar="PERIOD", help="Such as 2026-03, 2026-Q1 or 2026-W09.")]
RequiredPeriodOption = Annotated[
    str, Option("--period", metavar="PERIOD", help="Such as 2026-03, 2026-Q1 or 2026-W09.")
]
FromPeriodOption = Annotated[str | None, Option("--from", metavar="PERIOD", help="The first period.")]
ToPeriodOption = Annotated[str | None, Option("--to", metavar="PERIOD", help="The last period.")]
VariableOption = Annotated[str | None, Option(help="Only this variable.")]
ApprovedByOption = Annotated[str | None, Option(help="Who approved it.")]
FailOnOption = Annotated[
    Literal["watch", "warning", "critical"] | None, Option(help="Exit with 3 if a status is at least this severe.")
]
EncodingOption = Annotated[str | None, Option(help="A text file's encoding. Default: detected.")]
DelimiterOption = Annotated[str | None, Option(help="A text file's delimiter. Default: detected.")]
DecimalMarkOption = Annotated[
    Literal[".", ","] | None, Option("--decimal", help="The decimal mark, if it is ambiguous.")
]
SheetOption = Annotated[str | None, Option(help="The sheet, in a workbook with several.")]
HeaderRowOption = Annotated[int | None, Option(help="The number of the row that holds the column names, from 1.")]
_VerboseOption = Annotated[bool, Option("--verbose", help="Log each step and query, with its duration.")]
DEFAULT_CONFIG_PATH = Path("monitor.yaml")


def add_verbose_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--verbose` to the signature of `command`, from which Typer derives its options."""

    @wraps(command)
    def run_command(*, verbose: bool, **options: Any) -> None:
        # Imported here, because `logging` would add a tenth to the time of `--help`.
        from psi_monitor.cli.verbose import print_log_records

        with print_log_records() if verbose else nullcontext():
            command(**options)

    signature = inspect.signature(command)
    parameter = inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_VerboseOption)
    parameters = [*signature.parameters.values(), parameter]
    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return run_command
