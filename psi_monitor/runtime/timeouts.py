"""Makes blocking calls interruptible by a timeout or by Ctrl-C, in any thread."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any

POLL_INTERVAL_SECONDS = 0.05
# The time allowed for a cancelled call to return. DuckDB aborts a process that exits during a query.
CANCEL_GRACE_SECONDS = 2.0
# Python raises KeyboardInterrupt only in the main thread, so the main thread sets this event to stop the workers.
current_interrupt_event: ContextVar[threading.Event | None] = ContextVar("interruption", default=None)


class CallTimeoutError(Exception):
    """A call exceeded its timeout. It does not subclass TimeoutError, which drivers raise for their own timeouts."""


def raise_if_interrupted() -> None:
    interrupt_event = current_interrupt_event.get()
    if interrupt_event and interrupt_event.is_set():
        raise KeyboardInterrupt


class DriverThread:
    """A daemon thread that executes one connection's calls, so that the caller can abandon a call that hangs.

    Not every driver has a socket read timeout. An executor is unsuitable, because Python joins its threads at exit.
    All calls run in the same thread, because some drivers require that.
    """

    def __init__(self) -> None:
        self._call_queue: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self.is_abandoned = False
        threading.Thread(target=self._process_calls, daemon=True).start()

    def call[T](
        self, function: Callable[[], T], timeout_seconds: float, cancel: Callable[[], object] | None = None
    ) -> T:
        """Run `function` in the thread and return its result.

        On a timeout or an interrupt, call `cancel` and abandon the thread. Later calls raise CallTimeoutError.
        """
        if self.is_abandoned:
            raise CallTimeoutError
        future = self.submit(function)
        deadline = time.monotonic() + timeout_seconds
        try:
            while not wait([future], POLL_INTERVAL_SECONDS).done:
                raise_if_interrupted()
                if time.monotonic() >= deadline:
                    raise CallTimeoutError
        except BaseException:
            self.is_abandoned = True
            if cancel:
                # The cancel request goes to the same server, so it may hang too.
                threading.Thread(target=_call_ignoring_errors, args=[cancel], daemon=True).start()
                wait([future], CANCEL_GRACE_SECONDS)
            raise
        return future.result()

    def submit[T](self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._call_queue.put((function, future))
        return future

    def close(self) -> None:
        """Stop the thread after the calls that are already queued."""
        self._call_queue.put(None)

    def _process_calls(self) -> None:
        for function, future in iter(self._call_queue.get, None):
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)


def _call_ignoring_errors(function: Callable[[], object]) -> None:
    with suppress(Exception):
        function()
