"""The documented exit codes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from psi_monitor.domain.status import Status

if TYPE_CHECKING:
    from psi_monitor.commands.run import RunResult

EXIT_FAILURE = 1
EXIT_CONFIG_ERROR = 2
EXIT_THRESHOLD_REACHED = 3


def get_run_exit_code(result: RunResult, fail_on: str | None) -> int:
    if any(period_result.is_config_error for period_result in result.outcomes):
        return EXIT_CONFIG_ERROR
    statuses = [period_result.status for period_result in result.outcomes]
    return get_exit_code(statuses, fail_on, has_succeeded=result.ok)


def get_exit_code(statuses: Iterable[str], fail_on: str | None, *, has_succeeded: bool) -> int:
    if not has_succeeded:
        return EXIT_FAILURE
    if fail_on and any(Status(status).severity >= Status(fail_on).severity for status in statuses):
        return EXIT_THRESHOLD_REACHED
    return 0
