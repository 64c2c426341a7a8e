"""One revision of a model's results for one period."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from psi_monitor import serialization
from psi_monitor.checks.policy import Policy
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import CheckCategory, CheckViolation
from psi_monitor.domain.status import Status
from psi_monitor.records.provenance import compute_sha256


class Notice(NamedTuple):
    """An informational message about a run. It does not affect any status."""

    kind: Literal[
        "settings_differ",
        "population_differs",
        "contribution",
        "retired",
        "key",
        "guards_lacking",
        "development_immature",
        "label_rules_outdated",
    ]
    subject: str


@dataclass(frozen=True)
class Run:
    """One revision of a model's results for one period.

    Attributes:
        is_provisional: Whether the period had not yet ended at the time of the run.
        alarms: The names of the model-level checks that were violated.
        alarm_categories: The category of each of `alarms`.
        alarm_status: The status that results from `alarms` alone.
        counts_json: The summary and checksum of the counts that the results were computed from.
        policy_json: The serialized policy that the results were evaluated with.
        config_snapshot: The model's inventory attributes and source settings at the time of the run.
        files: The source files that contained rows of the period.
    """

    model: str
    period: Period
    revision: int
    is_measured: bool
    is_provisional: bool
    row_count: int | None
    status: Status
    data_status: Status
    population_status: Status
    alarms: tuple[str, ...]
    alarm_categories: tuple[CheckCategory, ...]
    alarm_status: Status | None
    violations: list[CheckViolation]
    typical_row_count: float | None
    undated_row_count: int
    baseline_id: int | None
    first_baseline_id: int | None
    variables: list[str]
    counts_json: str
    policy_json: str
    notices: list[Notice]
    sql: str
    software_version: str
    recorded_at: datetime
    is_in_sample: bool = False
    config_snapshot: dict[str, Any] = field(default_factory=dict)
    files: list[dict[str, Any]] = field(default_factory=list)
    reason: str | None = None
    approved_by: str | None = None
    checksum: str = ""
    id: int | None = None

    @cached_property
    def policy(self) -> Policy:
        return serialization.deserialize_policy(self.policy_json)

    def compute_checksum(self, baseline_hash: str) -> str:
        identity_json = json.dumps([self.model, self.period, self.revision, self.variables])
        parts = [identity_json, baseline_hash, self.counts_json, self.policy_json, self.sql]
        provenance = [self.config_snapshot, self.files, self.reason, self.approved_by]
        if any(provenance):
            parts.append(json.dumps(provenance, sort_keys=True))
        return compute_sha256(*parts)


def get_reported_revision(revisions: Sequence[Run]) -> Run:
    """Return the first revision that is measured and not provisional, or the latest revision if there is none."""
    return next((run for run in revisions if run.is_measured and not run.is_provisional), revisions[-1])
