"""Prints the package's log records, for `--verbose` and for Airflow's task log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from psi_monitor.cli.output import print_message


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Each record is one line, so that a name with a line feed cannot imitate another record.
        print_message(self.format(record).replace("\n", " "))


@contextmanager
def print_log_records() -> Iterator[None]:
    """Print the records of the `psi_monitor.*` loggers, from INFO level, to standard error."""
    logger = logging.getLogger("psi_monitor")
    previous_level = logger.level
    handler = _StandardErrorHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s", datefmt="%H:%M:%S"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(previous_level)
        logger.removeHandler(handler)
