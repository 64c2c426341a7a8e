"""Read and append acknowledgements and waivers."""

import sqlalchemy as sa

from psi_monitor.history import mappers, tables
from psi_monitor.records.acknowledgements import Acknowledgement


class AcknowledgementRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def list_acknowledgements(self, model: str) -> list[Acknowledgement]:
        table = tables.acknowledgements
        query = sa.select(table).where(table.c.model == model).order_by(table.c.id)
        return [mappers.acknowledgement_from_row(row) for row in self._connection.execute(query).mappings()]

    def add_acknowledgement(self, acknowledgement: Acknowledgement) -> None:
        self._connection.execute(tables.acknowledgements.insert(), mappers.acknowledgement_to_row(acknowledgement))

    def set_waiver_lapsed(self, waiver: Acknowledgement, *, lapsed: bool) -> None:
        self._connection.execute(tables.acknowledgements.update().filter_by(id=waiver.id).values(lapsed=lapsed))
