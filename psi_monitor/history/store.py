"""The facade of the history: one repository for each kind of record, all in one transaction."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from psi_monitor.alerts.acknowledgements import get_acknowledgement_states
from psi_monitor.history.queries import HistoryFilters, query_history
from psi_monitor.history.repositories.acknowledgements import AcknowledgementRepository
from psi_monitor.history.repositories.baselines import BaselineRepository
from psi_monitor.history.repositories.cohorts import CohortRepository
from psi_monitor.history.repositories.incidents import IncidentRepository
from psi_monitor.history.repositories.inventory import InventoryRepository
from psi_monitor.history.repositories.markers import MarkerRepository
from psi_monitor.history.repositories.outbox import OutboxRepository
from psi_monitor.history.repositories.reports import ReportRepository
from psi_monitor.history.repositories.runs import RunRepository
from psi_monitor.history.repositories.thresholds import ThresholdRepository


class HistoryStore:
    """The repositories of one transaction, and the operations that span several of them."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self.acknowledgements = AcknowledgementRepository(connection)
        self.baselines = BaselineRepository(connection)
        self.cohorts = CohortRepository(connection)
        self.incidents = IncidentRepository(connection)
        self.inventory = InventoryRepository(connection)
        self.markers = MarkerRepository(connection)
        self.outbox = OutboxRepository(connection)
        self.reports = ReportRepository(connection)
        self.runs = RunRepository(connection)
        self.thresholds = ThresholdRepository(connection)

    def query_history(
        self, query_name: str | None, filters: HistoryFilters, *, include_alarms: bool
    ) -> tuple[list[str], Sequence[Sequence[Any]]]:
        """Run the query `query_name`, or the default query, and return its column names and rows."""
        return query_history(self._connection, query_name, filters, include_alarms=include_alarms)

    def rebuild_derived_tables(self) -> None:
        """Recompute `baseline_bins` and `segment_summaries` from the stored baselines and runs."""
        for model in self.inventory.list_models():
            for baseline in self.baselines.list_baselines(model):
                self.baselines.rebuild_bins(baseline)
                self.runs.rebuild_segment_summaries(baseline)

    def update_lapsed_waivers(self, model: str) -> None:
        """Store whether each unexpired waiver has lapsed, because the `psi_actions` view cannot compute that in SQL."""
        has_waivers = any(
            acknowledgement.waived_until for acknowledgement in self.acknowledgements.list_acknowledgements(model)
        )
        if not has_waivers:
            return
        last_period = self.runs.find_last_measured_period(model)
        if not last_period:
            return
        report = self.reports.load_model_period_report(model, last_period)
        for state in get_acknowledgement_states(report, date.min):
            if state.waiver_state and state.waiver_state != "expired":
                self.acknowledgements.set_waiver_lapsed(state.acknowledgement, lapsed=state.waiver_state == "lapsed")
