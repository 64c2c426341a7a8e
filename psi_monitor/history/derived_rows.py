"""Compute the rows and columns that are derived from a baseline or a run. The audit also uses these functions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from psi_monitor import serialization
from psi_monitor.checks.policy import Policy
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.results import ResultMatrix, is_pooled_test_significant
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.evaluation.attribution import compute_mean_score, compute_pass_rate

_RULE_COLUMNS = ("watch", "warning", "critical", "smoothing", "epsilon")


def build_result_columns(result_matrix: ResultMatrix, policy: Policy) -> dict[str, list[Any]]:
    """Return the columns of `result_matrix`, plus the thresholds and smoothing that each result was evaluated with."""
    columns = result_matrix.to_columns()
    rule_values_by_variable = {}
    for variable in result_matrix.variables:
        rules = policy.get_variable_rules(variable)
        rule_values_by_variable[variable] = (*rules.thresholds.to_tuple(), rules.smoothing, rules.epsilon)
    rule_rows = [rule_values_by_variable[variable] for variable in columns["variable"]]
    rule_columns = map(list, zip(*rule_rows, strict=True))
    # `strict` is False because `rule_columns` is empty if there are no results.
    return columns | dict(zip(_RULE_COLUMNS, rule_columns, strict=False))


def serialize_contributions_by_variable(result_matrix: ResultMatrix, counts: Counts) -> dict[str, str]:
    """Serialize each variable's PSI contributions, with one row for each segment of `counts`."""
    index_by_segment = {segment: index for index, segment in enumerate(result_matrix.segments)}
    # A segment that was not evaluated gets index -1, which selects the NaN row that is appended below.
    row_indices = [index_by_segment.get(segment, -1) for segment in counts.row_count_by_segment]
    json_by_variable = {}
    for variable, contributions in result_matrix.contributions.items():
        nan_row = np.full_like(contributions[0], np.nan)
        padded_contributions = np.vstack([contributions, nan_row])
        json_by_variable[variable] = serialization.serialize_contributions(padded_contributions[row_indices])
    return json_by_variable


def build_baseline_bin_rows(baseline: FrozenBaseline) -> Iterator[tuple[str, str, int, str, int, int]]:
    """Yield the `baseline_bins` rows of `baseline`, without the `baseline_id` column."""
    segments = baseline.counts.row_count_by_segment
    for name, variable in baseline.variables.items():
        histogram = baseline.counts.histograms["bins", name]
        for segment, bin_counts in zip(segments, histogram.counts_for_shares.tolist(), strict=True):
            row_count = sum(bin_counts)
            labelled_counts = zip(variable.bins.labels, bin_counts, strict=True)
            for bin_number, (label, count) in enumerate(labelled_counts, start=1):
                yield name, segment or "", bin_number, label, count, row_count


def build_segment_summary_rows(
    baseline: FrozenBaseline, counts: Counts, result_columns: Mapping[str, Sequence[Any]]
) -> list[tuple[Any, ...]]:
    """Return the sorted `segment_summaries` rows of a run, without the `run_id` column.

    Each row is (segment, row count, worst status, highest PSI, mean score, pass rate).
    """
    statuses_by_segment: dict[Segment | None, set[str]] = {}
    max_psi_by_segment: dict[Segment | None, float] = {}
    column_names = ("segment", "status", "psi", "pooled_psi", "pooled_p_value", "alpha")
    result_rows = zip(*(result_columns[name] for name in column_names), strict=True)
    for segment, status, psi, pooled_psi, pooled_p_value, alpha in result_rows:
        statuses_by_segment.setdefault(segment, set()).add(status)
        if psi is not None and status != Status.CONTEXT:
            reported_psi = pooled_psi if is_pooled_test_significant(pooled_p_value, alpha) else psi
            max_psi_by_segment[segment] = max(max_psi_by_segment.get(segment, 0.0), reported_psi)

    summary_rows = []
    for segment, statuses in statuses_by_segment.items():
        row_count = counts.row_count_by_segment.get(segment, 0)
        worst_status = max(statuses, key=lambda status: (Status(status).severity, status))
        max_psi = max_psi_by_segment.get(segment)
        mean_score = compute_mean_score(baseline, counts, segment)
        pass_rate = compute_pass_rate(baseline, counts, segment)
        summary_rows.append((segment or "", row_count, worst_status, max_psi, mean_score, pass_rate))
    return sorted(summary_rows)
