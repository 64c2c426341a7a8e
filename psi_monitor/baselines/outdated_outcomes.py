"""Finds the frozen outcomes whose figures a new baseline version would correct."""

from collections.abc import Sequence
from contextlib import suppress

from psi_monitor.baselines.config_diff import get_frozen_outcome_settings
from psi_monitor.baselines.outcome_definitions import (
    adapt_definition_to_development,
    build_outcome_definition,
    get_development_periods,
    get_last_mature_period,
)
from psi_monitor.config.schema import Model, OutcomeSettings
from psi_monitor.counting.labels import OutcomeDefinition
from psi_monitor.counting.request import CountRequest, OutcomeDimension
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.cohorts import LABEL_RULES_VERSION
from psi_monitor.domain.periods import Period
from psi_monitor.errors import ConfigError, MonitorError
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.runs import Notice
from psi_monitor.sources import RowSource
from psi_monitor.workspace import Workspace


def find_outdated_outcomes(
    workspace: Workspace, model: Model, baselines: Sequence[BaselineRecord], period: Period
) -> list[Notice]:
    """Return a notice for each outcome of the latest baseline that was frozen immature or with outdated label rules.

    The label rules are compared on the development sample, and on the cohort that matures in `period`.
    """
    if not baselines:
        return []
    latest_record = baselines[-1]
    baseline = latest_record.frozen_baseline
    version_records = [record for record in baselines if record.version == latest_record.version]
    notices = []
    for configured_settings in model.outcomes:
        name = configured_settings.display_name
        if name not in baseline.outcomes:
            continue
        try:
            settings = get_frozen_outcome_settings(configured_settings, baseline.outcomes[name])
        except ConfigError:
            # This error is reported when the outcome is counted.
            continue
        first_record_with_outcome = next(
            record for record in version_records if name in record.frozen_baseline.outcomes
        )
        if _was_frozen_immature(first_record_with_outcome, settings, workspace.config.timezone):
            notices.append(Notice("development_immature", name))
        elif _has_outdated_rules(workspace, model, baseline, settings, period):
            notices.append(Notice("label_rules_outdated", name))
    return notices


def _was_frozen_immature(record: BaselineRecord, settings: OutcomeSettings, timezone: str) -> bool:
    sample_info = record.frozen_baseline.sample_info
    outcome = record.frozen_baseline.outcomes[settings.display_name]
    # From version 2 of the label rules, `freeze` rejects immature rows.
    if outcome.label_rules_version > 1 or not outcome.development_counts or "last" not in sample_info.development:
        return False
    first_period = Period(sample_info.development["first"])
    last_period = Period(sample_info.development["last"])
    freeze_period = last_period.frequency.get_period_containing(record.recorded_at, timezone)
    last_mature_period = get_last_mature_period(settings, freeze_period.shift(-1))
    return any(
        period > last_mature_period and period not in sample_info.empty_periods
        for period in first_period.list_periods_through(last_period)
    )


def _has_outdated_rules(
    workspace: Workspace, model: Model, baseline: FrozenBaseline, settings: OutcomeSettings, period: Period
) -> bool:
    """Return whether the current label rules and key classify rows differently from the frozen rules and key."""
    outcome = baseline.outcomes[settings.display_name]
    has_old_date_rules = settings.default_date and outcome.label_rules_version < LABEL_RULES_VERSION
    has_new_key = model.key and not outcome.key_column
    if not (has_old_date_rules or has_new_key):
        return False

    def has_different_counts(source: RowSource, periods: Sequence[Period], *, is_development: bool) -> bool:
        frozen_definition = build_outcome_definition(workspace, model, settings, baseline, outcome)
        current_definition = build_outcome_definition(workspace, model, settings, baseline)
        if is_development:
            frozen_definition = adapt_definition_to_development(model, source, frozen_definition)
            current_definition = adapt_definition_to_development(model, source, current_definition)
        frozen_counts = _count_rows_by_class(source, periods, frozen_definition)
        return frozen_counts != _count_rows_by_class(source, periods, current_definition)

    # Deleted or unreadable rows count as no difference. The run reports source errors separately, and must not abort.
    if outcome.development_counts:
        with suppress(MonitorError):
            source = workspace.create_development_source(model)
            periods = get_development_periods(model, source)
            if periods and has_different_counts(source, periods, is_development=True):
                return True
    with suppress(MonitorError):
        cohort_period = get_last_mature_period(settings, period)
        return has_different_counts(workspace.create_source(model), [cohort_period], is_development=False)
    return False


def _count_rows_by_class(source: RowSource, periods: Sequence[Period], definition: OutcomeDefinition) -> list[int]:
    cohorts = source.count(CountRequest(dimensions=[OutcomeDimension(definition)], periods=periods))
    return [counts.row_count for cohort in cohorts for counts in cohort.counts_by_stratum]
