"""Reports each model's latest status, missed runs, pending notifications and open actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from psi_monitor.alerts.acknowledgements import get_acknowledgement_states
from psi_monitor.config.schema import Model
from psi_monitor.domain.periods import WEEKLY_FREQUENCY, Frequency, Period
from psi_monitor.domain.status import Status
from psi_monitor.history.store import HistoryStore
from psi_monitor.publishing.drafts import list_pending_message_models
from psi_monitor.records.reports import ModelPeriodReport
from psi_monitor.workspace import Workspace


@dataclass(frozen=True)
class ModelStatus:
    """A model's operational status, for a user or a watchdog.

    `ok` is false if a notification is pending (`mail_owed`) or a period in `never_run` is past its deadline. In both
    cases, the absence of notifications doesn't show that the model is healthy.
    """

    model: str
    period: Period | None
    status: Status
    provisional: bool
    never_run: list[Period]
    mail_owed: int
    actions_open: int
    actions_overdue: int
    ok: bool


def get_model_statuses(workspace: Workspace, models: Sequence[Model]) -> list[ModelStatus]:
    statuses = []
    with workspace.begin_read() as store:
        model_names_per_message = list_pending_message_models(workspace, store)
        stored_frequencies = store.inventory.get_model_frequencies()
        for model in models:
            frequency = stored_frequencies.get(model.name, model.frequency)
            pending_message_count = sum(model.name in names for names in model_names_per_message)
            statuses.append(_build_model_status(workspace, store, model, frequency, pending_message_count))
    return statuses


def _build_model_status(
    workspace: Workspace, store: HistoryStore, model: Model, frequency: Frequency, pending_message_count: int
) -> ModelStatus:
    summaries = store.reports.load_period_summaries(model.name, frequency)
    latest_period = max(summaries, default=None)
    last_complete_period = workspace.get_last_complete_period(frequency)
    last_due_period = _get_last_due_period(workspace, frequency)

    # If a model has no runs, its first expected run is for `last_due_period`, or for the period after its development
    # window if that period is later.
    if summaries:
        first_period = min(summaries)
    elif model.development.last:
        first_period = max(last_due_period, model.development.last.shift(1))
    else:
        first_period = last_due_period
    periods = frequency.get_first_period_from(first_period).list_periods_through(last_complete_period)
    final_periods = {period for period, summary in summaries.items() if not summary.is_provisional}
    missed_periods = [period for period in periods if model.is_active_in(period) and period not in final_periods]
    has_overdue_run = any(period <= last_due_period for period in missed_periods)

    if model.is_retired_in(last_complete_period):
        status = Status.RETIRED
    elif latest_period:
        status = summaries[latest_period].status
    else:
        status = Status.NOT_RUN

    acknowledgements = store.acknowledgements.list_acknowledgements(model.name)
    report = ModelPeriodReport(model.name, latest_period or last_complete_period, acknowledgements=acknowledgements)
    actions = get_acknowledgement_states(report, workspace.get_current_date())
    return ModelStatus(
        model=model.name,
        period=latest_period,
        status=status,
        provisional=bool(latest_period and summaries[latest_period].is_provisional),
        never_run=missed_periods,
        mail_owed=pending_message_count,
        actions_open=sum(action.is_open for action in actions),
        actions_overdue=sum(action.is_overdue for action in actions),
        ok=not pending_message_count and not has_overdue_run,
    )


def _get_last_due_period(workspace: Workspace, frequency: Frequency) -> Period:
    """Return the latest period whose scheduled start time plus `schedule.wait_hours` has passed."""
    schedule = workspace.config.schedule
    day_number = schedule.weekday if frequency is WEEKLY_FREQUENCY else schedule.day
    period = workspace.get_last_complete_period(frequency)
    while True:
        start_date = period.exclusive_end + timedelta(days=day_number - 1)
        start_time = datetime.combine(start_date, time(schedule.hour), ZoneInfo(workspace.config.timezone))
        if start_time + timedelta(hours=schedule.wait_hours) <= workspace.get_current_time():
            return period
        period = period.shift(-1)
