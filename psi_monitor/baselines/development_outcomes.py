"""Adds a model's configured outcomes to its baseline, from the labels of its development rows."""

from contextlib import suppress
from dataclasses import replace

from psi_monitor.baselines.config_diff import get_monitored_variable_names, serialize_outcome_options
from psi_monitor.baselines.development_sample import extract_weights, load_development_rows
from psi_monitor.baselines.outcome_definitions import (
    build_outcome_definition,
    get_development_periods,
    get_last_mature_period,
)
from psi_monitor.baselines.outcomes import OutcomeSample, fit_outcome
from psi_monitor.config.schema import Model, OutcomeSettings
from psi_monitor.connections.sql_references import add_value_hashes
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.cohorts import FrozenOutcome
from psi_monitor.errors import ConfigError, MonitorError
from psi_monitor.workspace import Workspace

_RISK_DIRECTION_BY_PASS_DIRECTION = {"above": "low", "below": "high", None: None}


def fit_missing_outcomes(
    workspace: Workspace, model: Model, baseline: FrozenBaseline
) -> tuple[FrozenBaseline, list[MonitorError]]:
    """Return `baseline` with the configured outcomes that it lacks, and an error for each failed outcome.

    A failed outcome blocks neither the other outcomes nor the PSI baseline. If no outcome is added, the same
    `baseline` object is returned.
    """
    outcomes = dict(baseline.outcomes)
    errors = []
    for settings in model.outcomes:
        name = settings.display_name
        if name in outcomes:
            continue
        try:
            outcomes[name] = _fit_configured_outcome(workspace, model, baseline, settings)
        except MonitorError as error:
            errors.append(type(error)("baseline.outcome_not_frozen", outcome=name, cause=error))
    if outcomes.keys() == baseline.outcomes.keys():
        return baseline, errors
    return replace(baseline, outcomes=outcomes), errors


def _fit_configured_outcome(
    workspace: Workspace, model: Model, baseline: FrozenBaseline, settings: OutcomeSettings
) -> FrozenOutcome:
    score = model.score
    assert score is not None
    development = model.development
    has_documented_gini = bool(development.gini) and settings is model.outcomes[0]
    sample = None
    if has_documented_gini:
        # No labels are needed. If the development scores are still readable, the fine bins are fitted to them.
        with suppress(MonitorError):
            sample = OutcomeSample(load_development_rows(workspace, model, [score.column]).columns)
    else:
        _validate_development_maturity(workspace, model, settings, score.column)
        sample = _load_labelled_sample(workspace, model, baseline, settings)

    risk_direction = score.risk or _RISK_DIRECTION_BY_PASS_DIRECTION[score.passes]
    is_ordered = bool(score.groups) or score.column in baseline.sample_info.imported_variables
    outcome = fit_outcome(baseline, sample, settings, risk_direction, is_ordered=is_ordered)
    if has_documented_gini:
        outcome = replace(outcome, documented_gini=development.gini, documented_bad_count=development.bads)
    return replace(outcome, options=add_value_hashes(serialize_outcome_options(model, settings)), key_column=model.key)


def _load_labelled_sample(
    workspace: Workspace, model: Model, baseline: FrozenBaseline, settings: OutcomeSettings
) -> OutcomeSample:
    names = [name for name in get_monitored_variable_names(model, baseline) if name in baseline.variables]
    outcome_definition = build_outcome_definition(workspace, model, settings, baseline)
    sample, weights = extract_weights(model, load_development_rows(workspace, model, names, outcome_definition))
    return OutcomeSample(
        sample.columns, sample.outcome_classes, weights, sample.unknown_label_counts, sample.in_default_row_count
    )


def _validate_development_maturity(
    workspace: Workspace, model: Model, settings: OutcomeSettings, score_column: str
) -> None:
    """Raise ConfigError if a development row is less than `settings.window` + `settings.lag` months old.

    Such a row would be frozen as a good even if it defaults later.
    """
    if not model.development.has_sample:
        return
    source = workspace.create_development_source(model)
    last_complete_period = workspace.get_last_complete_period(model.frequency)
    last_mature_period = get_last_mature_period(settings, last_complete_period)
    development_periods = get_development_periods(model, source) or ()
    immature_periods = [period for period in development_periods if period > last_mature_period]
    if not immature_periods:
        return
    row_count = source.fetch_rows([score_column], immature_periods).row_count
    if row_count:
        raise ConfigError(
            "baseline.immature_development_rows",
            row_count=row_count,
            window=settings.window,
            lag=settings.lag,
            period=last_mature_period,
        )
