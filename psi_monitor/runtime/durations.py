"""Logs the duration of a step."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from logging import Logger


@contextmanager
def log_duration(logger: Logger, step: str, **fields: object) -> Iterator[None]:
    """Log `step`, its `fields` and its duration at INFO level when the block ends, even if it raises.

    `fields` identify the step, such as by model and period. They must never contain a row or a secret. An exception's
    message may contain either, so only its type is logged.
    """
    description = " ".join([step, *(f"{name}={value}" for name, value in fields.items())])
    start_time = time.perf_counter()
    try:
        yield
    except BaseException as error:
        logger.info(
            "%s failed with %s after %.3f s", description, type(error).__name__, time.perf_counter() - start_time
        )
        raise
    logger.info("%s took %.3f s", description, time.perf_counter() - start_time)
