"""An alert: a breach or a failed measurement in one period."""

from dataclasses import dataclass

from psi_monitor.domain.results import CheckCategory, VariableResult
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.evaluation.cohort import PerformanceResult
from psi_monitor.records.acknowledgements import Acknowledgement
from psi_monitor.records.cohorts import EvaluatedCohort
from psi_monitor.records.notifications import NotifiedItem


@dataclass(frozen=True)
class Alert:
    """A breach or a failed measurement of a model, a variable or an outcome."""

    model: str
    segment: Segment | None
    # None for a model-level alert. For an outcome alert, the result of `format_cohort_name`.
    variable: str | None
    status: Status
    alarms: tuple[str, ...] = ()
    consecutive_period_count: int = 1
    result: VariableResult | None = None
    waiver: Acknowledgement | None = None
    # For a segment alert, the overall alert of the same variable, if the overall alert is at least as severe.
    parent_alert: Alert | None = None
    # An outcome alert has `cohort` and `performance` instead of `result`.
    cohort: EvaluatedCohort | None = None
    performance: PerformanceResult | None = None
    categories: tuple[CheckCategory, ...] = ()

    @property
    def psi(self) -> float | None:
        return self.result.psi if self.result else None

    @property
    def is_reportable(self) -> bool:
        """Whether this alert is reported separately: it has no `parent_alert`, or the parent is waived and it isn't."""
        if self.parent_alert is None:
            return True
        return self.parent_alert.waiver is not None and self.waiver is None

    def to_notified_item(self) -> NotifiedItem:
        psi = None if self.psi is None else round(self.psi, 3)
        return NotifiedItem(self.model, self.segment, self.variable, self.status, self.alarms, psi)
