"""Enforce a client-side statement timeout on a connection to a PostgreSQL history."""

import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from psi_monitor.runtime.timeouts import (
    POLL_INTERVAL_SECONDS,
    CallTimeoutError,
    current_interrupt_event,
    raise_if_interrupted,
)


@contextmanager
def enforce_statement_timeout(connection: sa.Connection, timeout_seconds: float) -> Iterator[None]:
    """Raise CallTimeoutError if one statement, commit or rollback exceeds `timeout_seconds`.

    The time between statements is not limited. The caller's thread blocks inside the driver, so a watchdog thread
    unblocks it by shutting down the socket.
    """
    get_fileno = getattr(connection.connection.driver_connection, "fileno", None)
    if get_fileno is None:
        # Without the socket, no timeout can be enforced. Only drivers other than psycopg and psycopg2 get here.
        yield
        return
    watchdog = _StatementWatchdog(timeout_seconds)
    for event_name in ("before_cursor_execute", "commit", "rollback"):
        sa.event.listen(connection, event_name, watchdog.set_deadline)
    sa.event.listen(connection, "after_cursor_execute", watchdog.clear_deadline)
    # Duplicate the descriptor: the driver may close the original, whose number could then refer to another file.
    with socket.socket(fileno=socket.dup(get_fileno())) as connection_socket:
        watchdog_thread = threading.Thread(target=watchdog.poll_deadline, args=(connection_socket,), daemon=True)
        watchdog_thread.start()
        try:
            yield
        except sa.exc.DBAPIError:
            if not watchdog.shutdown_event.is_set():
                raise
            raise_if_interrupted()
            raise CallTimeoutError from None
        finally:
            watchdog.stop_event.set()
            watchdog_thread.join()


class _StatementWatchdog:
    """The deadline of the statement in progress, and the loop that enforces it.

    Attributes:
        stop_event: Set by the caller to end `poll_deadline`.
        shutdown_event: Set by `poll_deadline` when it shuts down the socket.
    """

    def __init__(self, timeout_seconds: float) -> None:
        self.stop_event = threading.Event()
        self.shutdown_event = threading.Event()
        self._timeout_seconds = timeout_seconds
        self._deadline = math.inf
        # Read the context variable here, in the caller's thread, because it may be unset in the watchdog thread.
        self._interrupt_event = current_interrupt_event.get()

    def set_deadline(self, *_: object) -> None:
        self._deadline = time.monotonic() + self._timeout_seconds

    def clear_deadline(self, *_: object) -> None:
        self._deadline = math.inf

    def poll_deadline(self, connection_socket: socket.socket) -> None:
        """Shut down `connection_socket` when a statement exceeds its deadline or is interrupted."""
        while not self.stop_event.wait(POLL_INTERVAL_SECONDS):
            if self._should_abort_statement():
                self.shutdown_event.set()
                with suppress(OSError):
                    connection_socket.shutdown(socket.SHUT_RDWR)
                return

    def _should_abort_statement(self) -> bool:
        if time.monotonic() >= self._deadline:
            return True
        is_statement_running = self._deadline < math.inf
        return is_statement_running and self._interrupt_event is not None and self._interrupt_event.is_set()
