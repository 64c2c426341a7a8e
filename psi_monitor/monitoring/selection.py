"""Converts a command's model and period arguments to the periods that each model is run for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from psi_monitor.config.schema import Model
from psi_monitor.domain.periods import Frequency, Period, parse_period
from psi_monitor.errors import ConfigError
from psi_monitor.workspace import Workspace


@dataclass(frozen=True)
class PeriodBatch:
    """Consecutive periods, and the models of their frequency.

    `is_default_period` is true if the user requested no period.
    """

    periods: list[Period]
    models: list[Model]
    is_default_period: bool = False


def select_period_batches(
    workspace: Workspace,
    model_names: str | Sequence[str] | None,
    period: str | None,
    start: str | None,
    end: str | None,
) -> list[PeriodBatch]:
    """Return a batch for each frequency to run.

    `period` selects only the models of its frequency. A range from `start` to `end` selects the models of every
    frequency, and so does the default, which is the last complete period.
    """
    if period and (start or end):
        raise ConfigError("run.period_and_range")
    if end and not start:
        raise ConfigError("run.range_without_start")
    frequency_by_model = workspace.get_frequencies()
    last_requested_period = _parse_started_period(workspace, period or end)
    models_by_frequency: dict[Frequency, list[Model]] = {}
    for model in workspace.config.select_models(model_names):
        models_by_frequency.setdefault(frequency_by_model[model.name], []).append(model)
    if period and last_requested_period:
        return [
            _build_single_period_batch(last_requested_period, models_by_frequency, has_model_names=bool(model_names))
        ]

    batches = []
    for frequency, models in models_by_frequency.items():
        last_complete_period = workspace.get_last_complete_period(frequency)
        # An open period is run only if it is requested explicitly.
        periods = [
            candidate
            for candidate in _list_candidate_periods(last_complete_period, start, end)
            if candidate <= last_complete_period or candidate == last_requested_period
        ]
        if periods:
            batches.append(PeriodBatch(periods, models, is_default_period=not start))
    if not batches:
        if end:
            raise ConfigError("run.no_complete_period_in_range", start=start, end=end)
        raise ConfigError("run.no_complete_period_since", start=start)
    return batches


def _parse_started_period(workspace: Workspace, text: str | None) -> Period | None:
    """Parse `text`, and raise if it is a future period."""
    if not text:
        return None
    period = parse_period(text)
    current_period = workspace.get_last_complete_period(period.frequency).shift(1)
    if period > current_period:
        raise ConfigError("run.future_period", period=period, current_period=current_period)
    return period


def _build_single_period_batch(
    period: Period, models_by_frequency: Mapping[Frequency, list[Model]], *, has_model_names: bool
) -> PeriodBatch:
    """Return the batch for `period`.

    A model with another frequency is skipped. It raises an error instead if `has_model_names` is true, or if no model
    has the frequency of `period`.
    """
    if has_model_names or period.frequency not in models_by_frequency:
        for frequency, models in models_by_frequency.items():
            frequency.validate_period(period, models[0].name)
    return PeriodBatch([period], models_by_frequency[period.frequency])


def _list_candidate_periods(last_complete_period: Period, start: str | None, end: str | None) -> list[Period]:
    """Return the periods from `start` to `end` in the frequency of `last_complete_period`.

    Without `start`, return only `last_complete_period`. `end` defaults to `last_complete_period`, or to `start` if
    `start` ends later.
    """
    if not start:
        return [last_complete_period]
    range_end = end or max(last_complete_period, parse_period(start), key=lambda period: period.exclusive_end)
    return last_complete_period.frequency.parse_period_range(start, range_end)
