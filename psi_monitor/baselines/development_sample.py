"""Loads a model's development rows, with their weights and ChiMerge classes."""

from collections.abc import Sequence

import numpy as np

from psi_monitor import limits
from psi_monitor.baselines.outcome_definitions import adapt_definition_to_development, get_development_periods
from psi_monitor.baselines.weights import read_weights
from psi_monitor.config.schema import Model
from psi_monitor.counting.arrays import factorize_values
from psi_monitor.counting.labels import OutcomeDefinition
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.cohorts import BAD
from psi_monitor.domain.values import FloatArray
from psi_monitor.errors import ConfigError, DataError, ErrorMessage
from psi_monitor.sources import RowSample
from psi_monitor.sources.sql.source import SqlSource
from psi_monitor.sources.sql.verification import verify_period_filter
from psi_monitor.workspace import Workspace

_MAX_TARGET_CLASS_COUNT = 20
# The ChiMerge class of a row that is neither good nor bad.
_NO_CLASS = -1


def load_development_rows(
    workspace: Workspace, model: Model, columns: Sequence[str], outcome_definition: OutcomeDefinition | None = None
) -> RowSample:
    """Fetch `columns` and the weight column of the development sample, and classify rows by `outcome_definition`."""
    development = model.development
    if not development.has_sample:
        raise ConfigError("baseline.development_sample_required")
    source = workspace.create_development_source(model)
    periods = development.periods
    if outcome_definition:
        outcome_definition = adapt_definition_to_development(model, source, outcome_definition)
        if outcome_definition.tiebreak_columns:
            periods = get_development_periods(model, source)
    column_names = list(columns)
    if development.weight:
        column_names.append(development.weight)
    if isinstance(source, SqlSource) and development.periods:
        verify_period_filter(source)

    def report_progress(row_count: int) -> None:
        workspace.report_progress(f"{model.name}: {row_count:,} development rows read", 0, 1)

    sample = source.fetch_rows(
        list(dict.fromkeys(column_names)), periods, outcome_definition=outcome_definition, on_progress=report_progress
    )
    _validate_row_count(sample.row_count, model, source.name)
    return sample


def _validate_row_count(row_count: int, model: Model, source_name: str) -> None:
    development = model.development
    window = (
        ErrorMessage("baseline.window", first=development.first, last=development.last) if development.first else ""
    )
    if not row_count:
        raise DataError("baseline.no_development_rows", source=source_name, window=window)
    if row_count < limits.MIN_DEVELOPMENT_ROWS:
        raise DataError(
            "baseline.too_few_development_rows",
            row_count=row_count,
            window=window,
            min_row_count=limits.MIN_DEVELOPMENT_ROWS,
        )


def extract_weights(model: Model, sample: RowSample) -> tuple[RowSample, FloatArray | None]:
    """Return the rows of `sample` whose weight is not 0, and their weights, or None if the sample is unweighted."""
    weight_column = model.development.weight
    if not weight_column:
        return sample, None
    weights = read_weights(weight_column, sample.columns[weight_column])
    if not weights.any():
        raise DataError("baseline.all_weights_zero", column=weight_column)
    if weights.all():
        return sample, weights
    is_positive = weights > 0
    return sample.filter_rows(is_positive), weights[is_positive]


def get_chi_merge_outcome_definition(workspace: Workspace, model: Model) -> OutcomeDefinition | None:
    """Return the first outcome's definition if that outcome is the ChiMerge target, or else None.

    The definition keeps rows with duplicate keys, as the PSI counts do.
    """
    if not model.outcomes or model.target or model.development.gini:
        return None
    return workspace.create_outcome_definition(model, model.outcomes[0])


def compute_chi_merge_classes(model: Model, sample: RowSample) -> IntArray | None:
    """Return each row's ChiMerge class, or None if the sample has no target, no outcome and at most one period.

    The class is the value of `model.target`, or else the row's outcome class. Without either, the periods are split
    into an early class (0) and a late class (1) whose row counts are as equal as possible.
    """
    if model.target:
        target_values, target_codes = factorize_values(sample.columns[model.target])
        if not 2 <= len(target_values) <= _MAX_TARGET_CLASS_COUNT:
            raise DataError(
                "baseline.invalid_target",
                column=model.target,
                max_count=_MAX_TARGET_CLASS_COUNT,
                value_count=len(target_values),
            )
        return target_codes
    if sample.outcome_classes is not None:
        return np.where(sample.outcome_classes <= BAD, sample.outcome_classes, _NO_CLASS)
    if sample.period_ordinals is None:
        return None
    ordinals, row_counts = np.unique(sample.period_ordinals, return_counts=True)
    if len(ordinals) == 1:
        return None
    distances_from_half = np.abs(np.cumsum(row_counts)[:-1] - sample.row_count / 2)
    last_early_ordinal = int(ordinals[np.argmin(distances_from_half)])
    return (sample.period_ordinals > last_early_ordinal).astype(np.intp)
