"""Reports the errors that a run handles without stopping."""

import os
import sys
import traceback

from psi_monitor.errors import ErrorMessage, MonitorError


def report_error(error: Exception, *, is_counting: bool = False) -> ErrorMessage:
    """Return the cause to store for a handled `error`.

    The message of an unexpected error could contain row data or a password, so the cause names only the error's type.
    The traceback is printed to standard error if PSI_MONITOR_DEBUG is set.
    """
    if isinstance(error, MonitorError):
        return error.message
    if os.environ.get("PSI_MONITOR_DEBUG"):
        # A single write prevents the tracebacks of parallel models from interleaving.
        sys.stderr.write("".join(traceback.format_exception(error)))
    if is_counting:
        return ErrorMessage("run.unexpected_counting_error", error_type=type(error).__name__)
    return ErrorMessage("run.unexpected_error", error_type=type(error).__name__)
