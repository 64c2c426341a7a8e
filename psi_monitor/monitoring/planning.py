"""Selects the baseline and the variables of each period. Stores nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from psi_monitor.baselines.config_diff import (
    find_unfrozen_columns,
    get_monitored_variable_names,
    validate_baseline_frequency,
)
from psi_monitor.config.schema import Model
from psi_monitor.config.threshold_schedule import (
    build_threshold_schedule,
    validate_no_retroactive_changes,
)
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.errors import ConfigError, format_suggestion
from psi_monitor.history.store import HistoryStore
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.workspace import Workspace


@dataclass(frozen=True)
class PeriodPlan:
    """The baseline and the variables with which a period is counted.

    `first_baseline` is version 1, and is set only if `baseline` is a later version.
    """

    baseline: BaselineRecord | None
    first_baseline: BaselineRecord | None
    variables: tuple[str, ...]
    unfrozen_columns: tuple[str, ...] = ()

    @property
    def frozen_baseline(self) -> FrozenBaseline:
        """The content of `baseline`, or an empty baseline if there is none."""
        return self.baseline.frozen_baseline if self.baseline else FrozenBaseline({})

    @property
    def first_frozen_baseline(self) -> FrozenBaseline | None:
        return self.first_baseline.frozen_baseline if self.first_baseline else None


def find_model_config_error(
    workspace: Workspace, store: HistoryStore, model: Model, baselines: Sequence[BaselineRecord]
) -> ConfigError | None:
    """Return the error that prevents the model's frequency or thresholds from being applied, or None."""
    known_variables = set(model.monitored_variables)
    for baseline in baselines:
        known_variables.update(baseline.frozen_baseline.variables)
    try:
        validate_baseline_frequency(model, baselines)
        _validate_threshold_variables(model, known_variables)
        validate_no_retroactive_changes(
            build_threshold_schedule(workspace.config, model),
            store.thresholds.list_threshold_entries(model.name),
            store.runs.find_last_measured_period(model.name),
        )
    except ConfigError as error:
        return error
    return None


def _validate_threshold_variables(model: Model, known_variables: set[str]) -> None:
    for entry in model.thresholds:
        if entry.variable and entry.variable not in known_variables:
            suggestion = format_suggestion(entry.variable, known_variables)
            raise ConfigError("run.unknown_threshold_variable", variable=entry.variable, suggestion=suggestion)


def plan_period(store: HistoryStore, model: Model, baselines: Sequence[BaselineRecord], period: Period) -> PeriodPlan:
    """Return the plan for `period`. A complete period that was measured keeps its stored baselines and variables."""
    stored_run = store.runs.find_latest_run(model.name, period)
    if stored_run and stored_run.is_measured and not stored_run.is_provisional and stored_run.status != Status.FAILED:
        baselines_by_id = {record.id: record for record in baselines}
        return PeriodPlan(
            baseline=baselines_by_id[stored_run.baseline_id],
            first_baseline=baselines_by_id.get(stored_run.first_baseline_id),
            variables=tuple(stored_run.variables),
        )
    baseline = next((record for record in reversed(baselines) if record.first_period <= period), None)
    if baseline is None:
        return PeriodPlan(baseline=None, first_baseline=None, variables=tuple(model.monitored_variables))

    effective_baseline = baseline.frozen_baseline
    latest_baseline = baselines[-1].frozen_baseline
    candidate_variables = list(get_monitored_variable_names(model, latest_baseline))
    if stored_run:
        candidate_variables += [
            result.variable for result in store.runs.list_results(stored_run) if result.psi is not None
        ]
    # A variable that a later version drops is still monitored until that version becomes effective.
    candidate_variables += _find_dropped_variables(store, model, period, effective_baseline, latest_baseline)
    # A variable that only a later version has is excluded. A variable that neither baseline has is included, so that
    # it is reported as failed.
    variables = tuple(
        variable
        for variable in dict.fromkeys(candidate_variables)
        if variable in effective_baseline.variables or variable not in latest_baseline.variables
    )
    first_baseline = None
    if baseline.version > 1:
        first_baseline = [record for record in baselines if record.version == 1][-1]
    return PeriodPlan(baseline, first_baseline, variables, tuple(find_unfrozen_columns(model, latest_baseline)))


def _find_dropped_variables(
    store: HistoryStore,
    model: Model,
    period: Period,
    effective_baseline: FrozenBaseline,
    latest_baseline: FrozenBaseline,
) -> list[str]:
    """Return the variables of `effective_baseline` that `latest_baseline` lacks and the previous run monitored."""
    dropped_variables = effective_baseline.variables.keys() - latest_baseline.variables.keys()
    if not dropped_variables:
        return []
    previous_run = store.runs.find_previous_run(model.name, period, measured_only=True)
    monitored_variables = previous_run.variables if previous_run else effective_baseline.variables
    return [variable for variable in monitored_variables if variable in dropped_variables]
