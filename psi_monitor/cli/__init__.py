"""The command line: parses arguments, prints results, and maps errors to exit codes."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from psi_monitor.errors import ConfigError, MonitorError, format_internal_error


def main(arguments: Sequence[str] | None = None) -> None:
    # The default GC threshold triggers many collections during imports. Never add gc.freeze() to speed up the exit:
    # DuckDB's module state would then be destroyed after the interpreter has finalized, which aborts the process.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale's encoding, on Windows or under cron, may be unable to encode a Chinese name.
        sys.stdout.reconfigure(encoding="utf-8")
    from psi_monitor.cli.commands import app
    from psi_monitor.cli.exit_codes import EXIT_CONFIG_ERROR, EXIT_FAILURE
    from psi_monitor.cli.output import format_os_error, print_message

    try:
        app(arguments, prog_name="psi-monitor")
    except MonitorError as error:
        print_message(str(error))
        sys.exit(EXIT_CONFIG_ERROR if isinstance(error, ConfigError) else EXIT_FAILURE)
    except OSError as error:
        print_message(format_os_error(error))
        sys.exit(EXIT_FAILURE)
    except Exception as error:
        if os.environ.get("PSI_MONITOR_DEBUG"):
            raise
        # The exception's message could quote a row or a password.
        print_message(format_internal_error(error))
        sys.exit(EXIT_FAILURE)
