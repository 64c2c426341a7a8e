"""Computes the PSI, level and status of many (segment, variable) cells in vectorised batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from psi_monitor.checks.context import CheckContext
from psi_monitor.checks.policy import VariableRules
from psi_monitor.domain.bins import MISSING_BIN_INDEX, IntArray
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.options import Smoothing
from psi_monitor.domain.results import POOLING_BUDGET_SHARE, PSI_BUDGET_SHARE
from psi_monitor.domain.status import Status
from psi_monitor.domain.values import BoolArray, FloatArray
from psi_monitor.evaluation.inputs import EvaluationInput
from psi_monitor.metrics.psi import compute_psi_components
from psi_monitor.metrics.significance import compute_noise_floor, run_g_tests

_STABLE = Status.STABLE.severity
_INCONCLUSIVE = Status.INCONCLUSIVE.severity


@dataclass(frozen=True)
class _Batch:
    """The cells of variables that have the same rules and bin count. Count arrays have shape (cell, bin)."""

    variables: list[str]
    rules: VariableRules
    # A mask of shape (variable, segment) that is true for the batch's cells.
    is_included: BoolArray
    # The segment indices and variable indices of the cells in the ResultMatrix.
    cells: tuple[IntArray, IntArray]
    # The baseline's effective counts, for significance tests.
    expected: IntArray
    # The baseline's weighted counts, for shares.
    weighted_expected: IntArray
    actual: IntArray
    error_budgets: FloatArray

    def select_counts(self, counts: Counts) -> IntArray:
        """Return another period's `counts` for the batch's cells, with zeros for a variable that it lacks."""
        segment_count = self.is_included.shape[1]
        bin_count = self.actual.shape[1]
        zero_counts = np.zeros((segment_count, bin_count), dtype=self.actual.dtype)
        histograms = [counts.histograms.get(("bins", variable)) for variable in self.variables]
        stacked_counts = np.array([zero_counts if histogram is None else histogram.counts for histogram in histograms])
        return stacked_counts[self.is_included]


def evaluate_psi(inputs: EvaluationInput, context: CheckContext, is_selected: BoolArray) -> None:
    """Fill in `context.results` for the cells in the `is_selected` mask that have both expected and actual rows."""
    prior_counts_by_lag = _align_prior_counts(inputs, context)
    for variable_indices in _group_compatible_variables(inputs, context):
        batch = _build_batch(inputs, context, np.array(variable_indices), is_selected)
        _evaluate_batch(inputs, context, batch, prior_counts_by_lag)
    context.results.psi_severities[:] = context.results.status_severities
    _compare_with_first_baseline(inputs, context)


def _align_prior_counts(inputs: EvaluationInput, context: CheckContext) -> dict[int, Counts]:
    """Return the counts by ascending lag: of the previous period, and of earlier periods if pooling is enabled."""
    max_lag = inputs.frequency.max_pooled_periods - 1 if inputs.policy.pooling else 1
    return {
        lag: counts.reindex_segments(context.segments)
        for lag, counts in sorted(inputs.prior_periods.counts_by_lag.items())
        if lag <= max_lag
    }


def _group_compatible_variables(inputs: EvaluationInput, context: CheckContext) -> list[list[int]]:
    """Group the indices of variables that have the same rules and bin count, so that their counts can be stacked."""
    groups = defaultdict(list)
    for variable_index, (expected, _) in context.bin_counts_by_variable_index.items():
        bin_count = expected.shape[1]
        groups[bin_count, id(inputs.variable_rules[variable_index])].append(variable_index)
    return list(groups.values())


def _build_batch(
    inputs: EvaluationInput, context: CheckContext, variable_indices: IntArray, is_selected: BoolArray
) -> _Batch:
    variables = [context.variables[index] for index in variable_indices]
    count_pairs = [context.bin_counts_by_variable_index[index] for index in variable_indices]
    expected = np.array([expected_counts for expected_counts, _ in count_pairs])
    actual = np.array([actual_counts for _, actual_counts in count_pairs])
    weighted_expected = np.array(
        [context.expected.histograms["bins", variable].counts_for_shares for variable in variables]
    )
    is_included = is_selected[:, variable_indices].T & expected.any(axis=2) & actual.any(axis=2)
    batch_variable_indices, segment_indices = np.nonzero(is_included)
    segment_budgets = context.error_budgets[segment_indices] * inputs.frequency.alpha_factor
    return _Batch(
        variables=variables,
        rules=inputs.variable_rules[variable_indices[0]],
        is_included=is_included,
        cells=(segment_indices, variable_indices[batch_variable_indices]),
        expected=expected[is_included],
        weighted_expected=weighted_expected[is_included],
        actual=actual[is_included],
        error_budgets=segment_budgets / len(context.variables),
    )


def _evaluate_batch(
    inputs: EvaluationInput, context: CheckContext, batch: _Batch, prior_counts_by_lag: dict[int, Counts]
) -> None:
    rules = batch.rules
    row_counts = batch.actual.sum(axis=1)
    components = compute_psi_components(batch.weighted_expected, batch.actual, rules.smoothing, rules.epsilon)
    levels = rules.thresholds.compute_severities(components.psi)
    exceeds_threshold = levels != _STABLE
    alphas = PSI_BUDGET_SHARE * batch.error_budgets
    nonempty_bin_counts = np.count_nonzero(batch.expected + batch.actual, axis=1)
    noise_floors = compute_noise_floor(batch.expected.sum(axis=1), row_counts, nonempty_bin_counts)
    tests = run_g_tests(
        batch.expected,
        batch.actual,
        alphas,
        row_mask=exceeds_threshold,
        approximate_p_values=inputs.approximate_p_values,
    )
    # A breach must be significant, and a stable level needs a sample large enough to detect a breach.
    is_conclusive = np.where(exceeds_threshold, tests.p_values <= alphas, noise_floors <= rules.thresholds.watch)
    statuses = np.where(is_conclusive, levels, _INCONCLUSIVE)

    metrics = {
        "rows": row_counts,
        "psi": components.psi,
        "p_value": tests.p_values,
        "alpha": alphas,
        "noise_floor": noise_floors,
        "kl_actual": components.kl_actual,
        "kl_expected": components.kl_expected,
        "missing_rate": batch.actual[:, MISSING_BIN_INDEX] / row_counts,
        "psi_present": _compute_non_missing_psi(batch),
        "psi_previous": np.nan,
        "pooled_months": 1,
    }
    previous_counts = prior_counts_by_lag.get(1)
    if previous_counts is not None:
        metrics["psi_previous"] = _compute_psi(batch.select_counts(previous_counts), batch.actual, rules)
    if inputs.policy.pooling and (statuses == _INCONCLUSIVE).any():
        prior_counts = [batch.select_counts(counts) for counts in prior_counts_by_lag.values()]
        statuses, pooled_metrics = _evaluate_pooled_counts(batch, statuses, prior_counts)
        metrics |= pooled_metrics

    results = context.results
    results.status_severities[batch.cells] = statuses
    results.level_severities[batch.cells] = levels
    results.test_methods[batch.cells] = tests.methods
    results.depends_on_smoothing[batch.cells] = _find_smoothing_dependent_levels(batch, levels)
    for metric_name, values in metrics.items():
        results.metrics[metric_name][batch.cells] = values
    bin_count = batch.actual.shape[1]
    contributions = np.full((*batch.is_included.shape, bin_count), np.nan)
    contributions[batch.is_included] = components.contributions
    results.contributions.update(zip(batch.variables, contributions, strict=True))


def _compute_psi(expected: IntArray, actual: IntArray, rules: VariableRules) -> FloatArray:
    return compute_psi_components(expected, actual, rules.smoothing, rules.epsilon).psi


def _compute_non_missing_psi(batch: _Batch) -> FloatArray:
    expected = np.delete(batch.weighted_expected, MISSING_BIN_INDEX, axis=1)
    actual = np.delete(batch.actual, MISSING_BIN_INDEX, axis=1)
    return _compute_psi(expected, actual, batch.rules)


def _evaluate_pooled_counts(
    batch: _Batch, statuses: IntArray, prior_counts: Sequence[IntArray]
) -> tuple[IntArray, dict[str, IntArray | FloatArray]]:
    """Retest the inconclusive cells together with prior periods. Return the new statuses and the pooled metrics."""
    pooled_counts, period_counts = _pool_counts(batch, prior_counts, statuses == _INCONCLUSIVE)
    is_pooled = period_counts > 1
    pooled_psi = np.where(is_pooled, _compute_psi(batch.weighted_expected, pooled_counts, batch.rules), np.nan)
    pooled_levels = batch.rules.thresholds.compute_severities(pooled_psi)
    alphas = POOLING_BUDGET_SHARE * batch.error_budgets
    p_values = np.full(len(statuses), np.nan)
    needs_test = is_pooled & (pooled_levels != _STABLE)
    if needs_test.any():
        tests = run_g_tests(batch.expected[needs_test], pooled_counts[needs_test], alphas[needs_test])
        p_values[needs_test] = tests.p_values
    new_statuses = np.where(p_values <= alphas, pooled_levels, statuses)
    return new_statuses, {"pooled_months": period_counts, "pooled_psi": pooled_psi, "pooled_p_value": p_values}


def _pool_counts(batch: _Batch, prior_counts: Sequence[IntArray], should_pool: BoolArray) -> tuple[IntArray, IntArray]:
    """Add `prior_counts`, latest first, to each `should_pool` cell until its noise floor is low enough.

    Return the pooled counts and the number of periods in each cell. The window depends only on row counts,
    because choosing it by the PSI would be multiple testing without a correction.
    """
    expected_row_counts = batch.expected.sum(axis=1)
    nonempty_bin_counts = np.count_nonzero(batch.expected, axis=1)
    target_noise_floor = batch.rules.thresholds.watch / 2
    pooled_counts = batch.actual
    period_counts = np.ones(len(batch.actual), dtype=int)
    needs_more_rows = should_pool
    for counts in prior_counts:
        is_added = needs_more_rows & counts.any(axis=1)
        pooled_counts = pooled_counts + counts * is_added[:, None]
        period_counts = period_counts + is_added
        noise_floors = compute_noise_floor(expected_row_counts, pooled_counts.sum(axis=1), nonempty_bin_counts)
        has_reached_target = is_added & (noise_floors <= target_noise_floor)
        needs_more_rows = needs_more_rows & ~has_reached_target
    return pooled_counts, period_counts


def _find_smoothing_dependent_levels(batch: _Batch, levels: IntArray) -> BoolArray:
    """Return a mask of the cells whose level would differ under another smoothing method."""
    depends_on_smoothing = np.zeros(len(levels), dtype=bool)
    # Smoothing applies only to a bin that is empty in exactly one of the two samples.
    is_smoothed = ((batch.weighted_expected > 0) != (batch.actual > 0)).any(axis=1)
    if not is_smoothed.any():
        return depends_on_smoothing
    expected = batch.weighted_expected[is_smoothed]
    actual = batch.actual[is_smoothed]
    for smoothing in get_args(Smoothing):
        psi = compute_psi_components(expected, actual, smoothing, batch.rules.epsilon).psi
        depends_on_smoothing[is_smoothed] |= batch.rules.thresholds.compute_severities(psi) != levels[is_smoothed]
    return depends_on_smoothing


def _compare_with_first_baseline(inputs: EvaluationInput, context: CheckContext) -> None:
    """Fill in the `psi_first` metric: the PSI against the first version of the baseline."""
    psi = context.results.metrics["psi"]
    psi_first = context.results.metrics["psi_first"]
    first_baseline = inputs.first_baseline
    if not first_baseline:
        psi_first[:] = psi
        return
    first_counts = first_baseline.counts.reindex_segments(context.segments)
    for variable_index, variable in enumerate(context.variables):
        expected = first_counts.histograms.get(("bins", variable))
        actual = context.actual.histograms.get(("first", variable))
        if expected and actual:
            rules = inputs.variable_rules[variable_index]
            psi_first[:, variable_index] = _compute_psi(expected.counts_for_shares, actual.counts, rules)
    psi_first[np.isnan(psi)] = np.nan
