"""Insert many rows through the database driver."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa


def insert_rows(
    connection: sa.Connection, table: sa.Table, column_names: Iterable[str], rows: Sequence[tuple[Any, ...]]
) -> None:
    """Insert `rows` in bulk through the driver. For speed, this bypasses SQLAlchemy's type conversion."""
    if not rows:
        return
    quoted_names = [f'"{name}"' for name in column_names]
    placeholder = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    placeholders = [placeholder] * len(quoted_names)
    sql = f"INSERT INTO {table.name} ({', '.join(quoted_names)}) VALUES ({', '.join(placeholders)})"
    connection.exec_driver_sql(sql, rows)
