"""The data for the report on one model and period, with its trends."""

from dataclasses import dataclass, field
from typing import NamedTuple

from psi_monitor.config.threshold_schedule import ThresholdScheduleEntry
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.periods import MIN_PERIOD, Period
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status, get_worst_status
from psi_monitor.records.acknowledgements import Acknowledgement
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.changes import ConfigChange
from psi_monitor.records.cohorts import EvaluatedCohort
from psi_monitor.records.runs import Run

# The number of periods that a report loads. It is fixed so that a report's cost does not grow with the history.
TREND_PERIOD_COUNT = 12


class TrendPoint(NamedTuple):
    psi: float | None
    status: Status
    noise_floor: float | None
    watch: float
    warning: float
    critical: float
    is_pooled: bool = False


class SegmentTrendPoint(NamedTuple):
    """A segment's (or the overall) worst status, highest PSI and score metrics in one period."""

    row_count: int | None
    status: Status
    psi: float | None
    mean_score: float | None
    pass_rate: float | None


class PeriodSummary(NamedTuple):
    run_id: int
    run_status: Status
    alarms: tuple[str, ...]
    is_provisional: bool
    baseline_version: int | None
    performance_status: Status | None = None

    @property
    def status(self) -> Status:
        return get_worst_status(self.run_status, self.performance_status or self.run_status)


@dataclass(frozen=True)
class ModelPeriodReport:
    """The data for the report on one model and period.

    Attributes:
        run: The latest revision, or None if the period was never run.
        alert_history: The alerting statuses of all periods up to `period`, keyed by (segment, variable).
        results_by_waiver_id: For each waiver whose range includes `period`, the results at the time of its approval.
        cohorts: The latest cohorts as of `period`, oldest first.
        changes: The configuration changes that are reported in `period`.
        predecessor_last_period: The last period of the model that this model replaces.
        segment_trends: Trends by (segment, variable), for the segments and variables that have an alert in `period`.
        first_trend_period: The first period of all trends.
    """

    model: str
    period: Period
    run: Run | None = None
    counts: Counts = field(default_factory=Counts)
    results: list[VariableResult] = field(default_factory=list)
    baseline: BaselineRecord | None = None
    period_summaries: dict[Period, PeriodSummary] = field(default_factory=dict)
    trends: dict[str, dict[Period, TrendPoint]] = field(default_factory=dict)
    alert_history: dict[tuple[Segment | None, str], dict[Period, Status]] = field(default_factory=dict)
    threshold_entries: list[ThresholdScheduleEntry] = field(default_factory=list)
    acknowledgements: list[Acknowledgement] = field(default_factory=list)
    results_by_waiver_id: dict[int | None, list[VariableResult]] = field(default_factory=dict)
    incidents: list[str] = field(default_factory=list)
    reported_status: Status | None = None
    cohorts: list[EvaluatedCohort] = field(default_factory=list)
    changes: list[ConfigChange] = field(default_factory=list)
    predecessor_last_period: Period | None = None
    segment_summary_trends: dict[Segment | None, dict[Period, SegmentTrendPoint]] = field(default_factory=dict)
    segment_trends: dict[tuple[Segment | None, str], dict[Period, TrendPoint]] = field(default_factory=dict)
    first_trend_period: Period = MIN_PERIOD

    @property
    def reportable_cohorts(self) -> list[EvaluatedCohort]:
        return [
            evaluated
            for evaluated in self.cohorts
            if evaluated.cohort.evaluated_in == self.period and evaluated.cohort.is_reportable
        ]
