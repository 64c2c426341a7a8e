"""Read and append baselines."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.history import mappers, tables
from psi_monitor.history.bulk_insert import insert_rows
from psi_monitor.history.derived_rows import build_baseline_bin_rows
from psi_monitor.history.tables import baseline_bins
from psi_monitor.records.baselines import BaselineRecord


class BaselineRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def list_baselines(self, model: str) -> list[BaselineRecord]:
        """List the baselines of `model`, oldest first."""
        table = tables.baselines
        query = sa.select(table).where(table.c.model == model).order_by(table.c.id)
        return [mappers.baseline_from_row(row) for row in self._connection.execute(query).mappings()]

    def add_baseline(self, record: BaselineRecord) -> None:
        statement = tables.baselines.insert().returning(tables.baselines.c.id)
        baseline_id = self._connection.execute(statement, mappers.baseline_to_row(record)).scalar_one()
        self._insert_baseline_bins(baseline_id, record.frozen_baseline)

    def get_baseline_bin_rows(self, baseline: BaselineRecord) -> set[tuple[Any, ...]]:
        """Return the stored rows in the format of `build_baseline_bin_rows`."""
        query = sa.select(*baseline_bins.c[1:]).where(baseline_bins.c.baseline_id == baseline.id)
        return set(map(tuple, self._connection.execute(query)))

    def rebuild_bins(self, record: BaselineRecord) -> None:
        """Recompute the `baseline_bins` rows of `record`. A corrupt record is skipped, and the audit reports it."""
        self._connection.execute(baseline_bins.delete().filter_by(baseline_id=record.id))
        with suppress(*mappers.CORRUPT_RECORD_ERRORS):
            self._insert_baseline_bins(record.id, record.frozen_baseline)

    def _insert_baseline_bins(self, baseline_id: int | None, baseline: FrozenBaseline) -> None:
        rows = [(baseline_id, *row) for row in build_baseline_bin_rows(baseline)]
        insert_rows(self._connection, baseline_bins, baseline_bins.c.keys(), rows)
