"""Builds the `OutcomeDefinition` that classifies an outcome's cohorts and its development sample."""

from contextlib import suppress
from dataclasses import replace

from psi_monitor.config.schema import Model, OutcomeSettings
from psi_monitor.counting.labels import OutcomeDefinition
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.cohorts import LABEL_RULES_VERSION, FrozenOutcome
from psi_monitor.domain.periods import Period
from psi_monitor.errors import DataError
from psi_monitor.sources import ColumnResolver, RowSource
from psi_monitor.workspace import Workspace


def build_outcome_definition(
    workspace: Workspace,
    model: Model,
    settings: OutcomeSettings,
    baseline: FrozenBaseline,
    frozen_outcome: FrozenOutcome | None = None,
) -> OutcomeDefinition:
    """Build a definition with the label rules and key of `frozen_outcome`, or else the current rules and key."""
    deduplication_key = frozen_outcome.key_column if frozen_outcome else model.key
    key_column = deduplication_key or model.key
    tiebreak_columns = (baseline.score_variable, settings.pd, *baseline.segment_columns) if deduplication_key else ()
    definition = workspace.create_outcome_definition(model.model_copy(update={"key": key_column}), settings)
    return replace(
        definition,
        key_column=key_column,
        rules_version=frozen_outcome.label_rules_version if frozen_outcome else LABEL_RULES_VERSION,
        tiebreak_columns=tuple(filter(None, tiebreak_columns)),
    )


def adapt_definition_to_development(
    model: Model, source: RowSource, definition: OutcomeDefinition
) -> OutcomeDefinition:
    """Adapt `definition` to the columns and the sampling of the development `source`."""
    if model.development.weight:
        # Each weight represents a number of rows, so dropping duplicate keys would bias the bad rate.
        definition = replace(definition, tiebreak_columns=())
    if not model.development.source or not (definition.label_source or definition.tiebreak_columns):
        return definition
    # A separate development source may contain the label column, and may lack the key column.
    columns = ColumnResolver(source.list_columns(), source.name)
    if definition.outcome.label_column in columns:
        definition = replace(definition, label_source=None)
    if (definition.key_column or "") not in columns:
        definition = replace(definition, tiebreak_columns=())
    return definition


def get_development_periods(model: Model, source: RowSource) -> list[Period] | None:
    """Return the configured development periods, or else the periods in `source`, or None if it has no dates."""
    if model.development.periods:
        return model.development.periods
    with suppress(DataError):
        return source.list_periods() or None
    return None


def get_last_mature_period(settings: OutcomeSettings, last_complete_period: Period) -> Period:
    """Return the latest cohort whose labels are final at the end of `last_complete_period`."""
    period_count = last_complete_period.frequency.count_periods_in_months(settings.window + settings.lag)
    return last_complete_period.shift(-period_count)
