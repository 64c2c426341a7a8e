"""Random tokens with which processes verify that they use the same history database.

A copy of the database that was made before a token was added does not contain that token.
"""

import uuid
from datetime import datetime

import sqlalchemy as sa

from psi_monitor.history.tables import markers


class MarkerRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def add_marker(self, recorded_at: datetime) -> str:
        token = uuid.uuid4().hex
        self._connection.execute(markers.insert().values(token=token, recorded_at=recorded_at))
        return token

    def has_marker(self, token: str) -> bool:
        return self._connection.scalar(sa.select(markers.c.token).filter_by(token=token)) is not None
