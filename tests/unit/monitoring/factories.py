"""Builds stored revisions of one period, without a database."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from psi_monitor import serialization
from psi_monitor.checks.policy import Policy
from psi_monitor.domain.counts import Counts, Histogram
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.status import Status
from psi_monitor.monitoring.revisions import StoredRevision
from psi_monitor.records.runs import Run

PERIOD = Period("2025-02")


def make_counts(*bin_counts, **fields):
    """Return the counts of the variable `score`."""
    return Counts({None: sum(bin_counts)}, {("bins", "score"): Histogram(np.array([bin_counts]))}, **fields)


def make_revision(counts, status=Status.STABLE, score_alarms=(), **run_fields):
    """Return a revision in which `score`, and so the model, has `status`."""
    run = Run(
        model="loans",
        period=PERIOD,
        revision=1,
        is_measured=counts.is_measured,
        is_provisional=False,
        row_count=counts.row_count,
        status=status,
        data_status=Status.STABLE,
        population_status=status,
        alarms=(),
        alarm_categories=(),
        alarm_status=None,
        violations=[],
        typical_row_count=None,
        undated_row_count=0,
        baseline_id=1,
        first_baseline_id=None,
        variables=["score"],
        counts_json="",
        policy_json=serialization.serialize_policy(Policy()),
        notices=[],
        sql="",
        software_version="",
        recorded_at=datetime(2025, 3, 1, tzinfo=UTC),
    )
    result = VariableResult("score", None, status, row_count=counts.row_count, alarms=score_alarms)
    return StoredRevision(replace(run, **run_fields), counts, [result])
