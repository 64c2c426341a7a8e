"""Avoids repeating, in each in-process CLI call, the setup that a real process does once.

Subprocesses are unaffected, so the end-to-end tests still cover the uncached paths and fsync.
"""

import hashlib
import pickle
import sqlite3
from contextlib import suppress
from functools import cache

import sqlalchemy as sa
import typer.main


class SharedStatementCache(dict):
    """A `compiled_cache` for several engines. SQLAlchemy's key starts with the dialect instance, which this drops."""

    def get(self, key, default=None):
        return super().get(key[1:], default)

    def __setitem__(self, key, statement):
        super().__setitem__(key[1:], statement)


HISTORY_STATEMENTS = SharedStatementCache()


def configure_history_connection(connection):
    """Share compiled statements between SQLite histories, and disable fsync on them."""
    if connection.dialect.name == "sqlite" and (connection.engine.url.database or "").endswith("history.db"):
        connection.execution_options(compiled_cache=HISTORY_STATEMENTS)
        # The pragma fails on a locked or corrupt file, which the product must detect and report itself.
        with suppress(sqlite3.Error):
            connection.connection.driver_connection.execute("PRAGMA synchronous = OFF")


CSV_BY_DIGEST = {}


def serialize_csv(frame):
    """Return `frame` as CSV bytes. Many tests write equal frames, and hashing is much faster than `to_csv`."""
    digest = hashlib.sha256(pickle.dumps(frame)).digest()
    if digest not in CSV_BY_DIGEST:
        CSV_BY_DIGEST[digest] = frame.to_csv(index=False).encode()
    return CSV_BY_DIGEST[digest]


def install_caches():
    typer.main.get_command = cache(typer.main.get_command)
    sa.event.listen(sa.Engine, "engine_connect", configure_history_connection)
