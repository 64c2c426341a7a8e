"""Read and append the entries of each model's threshold schedule."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from psi_monitor.config.threshold_schedule import ThresholdScheduleEntry
from psi_monitor.history import mappers, tables


class ThresholdRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def list_threshold_entries(self, model: str) -> list[ThresholdScheduleEntry]:
        table = tables.threshold_entries
        query = sa.select(table).where(table.c.model == model).order_by(table.c.first_period, table.c.id)
        return [mappers.threshold_entry_from_row(row) for row in self._connection.execute(query).mappings()]

    def add_threshold_entries(
        self, model: str, entries: Sequence[ThresholdScheduleEntry], recorded_at: datetime
    ) -> None:
        for entry in entries:
            row = mappers.threshold_entry_to_row(entry) | {"model": model, "recorded_at": recorded_at}
            self._connection.execute(tables.threshold_entries.insert(), row)
