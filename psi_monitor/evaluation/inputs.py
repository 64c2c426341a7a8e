"""The inputs of a period's evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

import numpy as np

from psi_monitor.checks.context import CheckContext, PriorPeriods
from psi_monitor.checks.policy import Policy, VariableRules
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Frequency, Period
from psi_monitor.domain.results import ResultMatrix
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.values import FloatArray

_TYPICAL_VOLUME_PERIOD_COUNT = 3


@dataclass(frozen=True)
class EvaluationInput:
    """Everything that determines the evaluation of one period."""

    baseline: FrozenBaseline
    variables: Sequence[str]
    counts: Counts
    policy: Policy
    prior_periods: PriorPeriods = field(default_factory=PriorPeriods)
    first_baseline: FrozenBaseline | None = None
    # Counted over the entire source, since these rows have no period.
    undated_row_count: int = 0
    # Whether the period is still open.
    is_provisional: bool = False
    period: Period | None = None
    # Whether the p-values of small counts may be approximated.
    approximate_p_values: bool = False

    @property
    def frequency(self) -> Frequency:
        return self.period.frequency if self.period else MONTHLY_FREQUENCY

    @property
    def typical_row_count(self) -> float | None:
        """The median row count of the latest prior periods, or of the development periods if there are none."""
        if self.prior_periods.row_counts:
            return median(self.prior_periods.row_counts[:_TYPICAL_VOLUME_PERIOD_COUNT])
        volume_profile = self.baseline.volume_profile
        return volume_profile.typical_row_count if volume_profile else None

    @cached_property
    def variable_rules(self) -> list[VariableRules]:
        """The rules of each of `variables`."""
        return [self.policy.get_variable_rules(variable) for variable in self.variables]

    def build_check_context(self, segments: Sequence[Segment | None], error_budgets: FloatArray) -> CheckContext:
        """Align the counts with `segments`, each of which has one item in `error_budgets`."""
        return CheckContext(
            baseline=self.baseline,
            segments=segments,
            variables=self.variables,
            expected=self.baseline.counts.reindex_segments(segments),
            actual=self.counts.reindex_segments(segments),
            error_budgets=error_budgets,
            watch_thresholds=np.array([rules.thresholds.watch for rules in self.variable_rules]),
            period=self.period,
            frequency=self.frequency,
            is_provisional=self.is_provisional,
            prior_periods=self.prior_periods,
            typical_row_count=self.typical_row_count,
            undated_row_count=self.undated_row_count,
            approximate_p_values=self.approximate_p_values,
            requires_volume_significance=self.policy.requires_volume_significance,
            results=ResultMatrix(segments, self.variables, self.policy.context_variables),
        )
