"""Read the stored models and their periods, and read and append configuration changes."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from psi_monitor.domain.periods import FREQUENCIES, Frequency, Period
from psi_monitor.domain.status import Status
from psi_monitor.history import mappers
from psi_monitor.history.tables import baselines, changes, notification_states, runs
from psi_monitor.records.changes import ConfigChange


class ActiveRange(NamedTuple):
    """The first and last periods for which a model was run, excluding periods with the status `RETIRED`."""

    first_period: Period
    last_period: Period


class InventoryRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def list_models(self, period: Period | None = None) -> list[str]:
        """List the models that have a run in `period`, or by default all models that have a run or a baseline."""
        run_models = sa.select(runs.c.model).distinct()
        baseline_models = sa.select(baselines.c.model)
        query = run_models.filter_by(period=period) if period else run_models.union(baseline_models)
        return sorted(self._connection.scalars(query))

    def list_periods(self) -> list[Period]:
        """List the periods of all frequencies that have a run or a configuration change, oldest first."""
        query = sa.select(runs.c.period).union(sa.select(changes.c.period))
        return sorted(self._connection.scalars(query), key=lambda period: period.sort_key)

    def get_model_frequencies(self) -> dict[str, Frequency]:
        """Return the frequency of each model that has a baseline."""
        query = sa.select(baselines.c.model, baselines.c.calendar).distinct()
        return {model: FREQUENCIES[frequency_name] for model, frequency_name in self._connection.execute(query)}

    def get_active_ranges(self) -> dict[str, ActiveRange]:
        query = (
            sa.select(runs.c.model, sa.func.min(runs.c.period), sa.func.max(runs.c.period))
            .where(runs.c.status != Status.RETIRED)
            .group_by(runs.c.model)
        )
        return {
            model: ActiveRange(first_period, last_period)
            for model, first_period, last_period in self._connection.execute(query)
        }

    def get_first_run_time(self, period: Period) -> datetime | None:
        query = sa.select(sa.func.min(runs.c.recorded_at)).where(runs.c.period == period)
        first_run_time: datetime | None = self._connection.scalar(query)
        return first_run_time

    def list_models_frozen_before(self, timestamp: datetime) -> set[str]:
        query = sa.select(baselines.c.model, sa.func.min(baselines.c.recorded_at)).group_by(baselines.c.model)
        return {model for model, frozen_at in self._connection.execute(query) if frozen_at < timestamp}

    def list_changes(self, model: str | None = None, reported_in: Period | None = None) -> list[ConfigChange]:
        """List changes, oldest first. `reported_in` selects the changes detected or notified in that period."""
        query = sa.select(changes).order_by(changes.c.id)
        if model:
            query = query.where(changes.c.model == model)
        if reported_in:
            query = query.where((changes.c.period == reported_in) | (changes.c.mailed_in == reported_in))
        return [mappers.change_from_row(row) for row in self._connection.execute(query).mappings()]

    def add_changes(self, config_changes: Sequence[ConfigChange]) -> None:
        for change in config_changes:
            # If the period already has recipients, they get a correction message, which reports this change.
            recipients_query = sa.select(notification_states).filter_by(model=change.model, period=change.period)
            has_recipients = self._connection.scalar(recipients_query) is not None
            row = mappers.change_to_row(change) | {"mailed_in": change.period if has_recipients else None}
            self._connection.execute(changes.insert(), row)

    def list_models_with_unnotified_changes(self) -> set[str]:
        return set(self._connection.scalars(sa.select(changes.c.model).where(changes.c.mailed_in.is_(None))))

    def assign_notification_period(self, model: str, period: Period) -> None:
        """Include the unnotified changes of `model` in the notification for `period`.

        These are the changes that were detected by a backfill, or by a run with sending disabled.
        """
        self._connection.execute(changes.update().filter_by(model=model, mailed_in=None).values(mailed_in=period))
