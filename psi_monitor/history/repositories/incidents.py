"""Read and append incidents: failed reruns of a period that was already measured."""

from datetime import datetime

import sqlalchemy as sa

from psi_monitor import serialization
from psi_monitor.errors import is_same_cause
from psi_monitor.history import tables
from psi_monitor.records.runs import Run


class IncidentRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def list_incidents(self, run: Run) -> list[str]:
        table = tables.incidents
        query = sa.select(table.c.cause, table.c.coded_cause).where(table.c.run_id == run.id).order_by(table.c.id)
        return [serialization.deserialize_cause(row.cause, row.coded_cause) for row in self._connection.execute(query)]

    def add_incident(self, run: Run, cause: str, recorded_at: datetime) -> None:
        """Record a failed rerun of the period that `run` measured. Each `cause` is recorded once."""
        # Without `strict`, a cause that an older release stored without a code would equal every later cause, so no
        # later failure would be recorded or notified.
        if any(is_same_cause(stored_cause, cause, strict=True) for stored_cause in self.list_incidents(run)):
            return
        row = {
            "run_id": run.id,
            "cause": cause,
            "coded_cause": serialization.serialize_cause(cause),
            "recorded_at": recorded_at,
        }
        self._connection.execute(tables.incidents.insert(), row)
