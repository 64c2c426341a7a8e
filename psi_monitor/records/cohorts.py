"""A stored count of a cohort, and its results."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from psi_monitor import serialization
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.cohorts import CohortCounts
from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.evaluation.cohort import PerformanceResult
from psi_monitor.metrics.information_value import InformationValue
from psi_monitor.records.provenance import compute_sha256


@dataclass(frozen=True)
class Cohort:
    """One count of the rows of `period` for one outcome.

    Attributes:
        evaluated_in: The period whose run made this count.
        is_newly_mature: Whether `evaluated_in` is the first period in which the cohort is mature. Later runs recount
            the cohort.
        previous_status: For a recount, the cohort's status before the recount.
        outcome_count: The number of outcomes that shared the model's error budget.
    """

    model: str
    period: Period
    outcome: str
    evaluated_in: Period
    kind: Literal["estimate", "first", "update", "restatement", "unmeasured"]
    is_newly_mature: bool
    status: Status
    previous_status: Status | None
    error: str | None
    baseline_id: int | None
    outcome_count: int
    counts_json: str
    policy_json: str
    sql: str
    software_version: str
    recorded_at: datetime
    information_values: list[InformationValue] = field(default_factory=list)
    checksum: str = ""
    id: int | None = None

    @cached_property
    def counts(self) -> CohortCounts | None:
        return serialization.deserialize_cohort_counts(self.counts_json) if self.counts_json else None

    @property
    def is_reportable(self) -> bool:
        """Whether this count contributes to the status of the period `evaluated_in`."""
        return self.is_newly_mature or self.status != self.previous_status

    def compute_checksum(self) -> str:
        hashed_fields = [
            self.model,
            self.period,
            self.outcome,
            self.evaluated_in,
            self.kind,
            self.is_newly_mature,
            self.previous_status,
            self.baseline_id,
            self.outcome_count,
        ]
        return compute_sha256(json.dumps(hashed_fields), self.counts_json, self.policy_json, self.sql)


@dataclass(frozen=True)
class EvaluatedCohort:
    """A cohort with its results, the overall result first, and the baseline that they were computed from."""

    cohort: Cohort
    results: list[PerformanceResult]
    frozen_baseline: FrozenBaseline | None
