"""Evaluates one cohort on one outcome, overall and by segment. A breach must be both large and significant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

from psi_monitor.checks.policy import Policy
from psi_monitor.domain.cohorts import BAD, EXCLUDED, GOOD, MIN_LABEL_COVERAGE, CohortCounts, FrozenOutcome, GainsTable
from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status, get_worst_status
from psi_monitor.domain.values import FloatArray
from psi_monitor.metrics.calibration import (
    CalibrationBand,
    CalibrationMetrics,
    compute_binomial_variance,
    compute_calibration,
)
from psi_monitor.metrics.discrimination import (
    DiscriminationMetrics,
    PerformanceEstimate,
    compute_bad_rates,
    compute_discrimination,
    compute_gini_drop_p_value,
    compute_ks_margin,
    compute_upper_tail_probability,
    estimate_from_score_distribution,
    has_unresolved_tail,
)

# The parts of a cohort's error budget.
_GINI_ALPHA = 0.002
_UNDERPREDICTION_ALPHA = 0.0015
_OVERPREDICTION_ALPHA = 0.0005
_ALL_BANDS_ALPHA = 0.001

# A stable status requires that a critical deterioration is rejected at this level.
_NON_INFERIORITY_ALPHA = 0.01
_NON_INFERIORITY_Z_SCORE = 2.326
_Z_SCORE_95_PERCENT = 1.96

# The minimum number of goods, and of bads, for inference on the Gini and KS.
_MIN_CLASS_ROW_COUNT = 30
# A cohort that has fewer expected bads may be pooled with prior cohorts.
_POOLING_TARGET_BAD_COUNT = 100
_MIN_BAND_BAD_COUNT = 10
# The minimum ratio of actual to expected bads for a "band" alarm.
_MIN_BAND_BAD_RATIO = 2
# The maximum ratio of actual to expected bads for a "too_few" alarm.
_OVERPREDICTION_RATIO = 0.5

PerformanceAlarm = Literal["gini", "mix", "too_many", "too_few", "band", "coverage"]
# Evaluated cohorts that may be pooled, latest first.
_PriorCohorts = Sequence[tuple[Period, CohortCounts]]


@dataclass(frozen=True)
class PerformanceResult:
    """The performance metrics of one segment. A field that ends in `_margin` is the half-width of a 95% interval.

    `row_count` and `bad_count` count the labelled rows that have a score. `alarms` gives the reasons for a status
    other than stable. If cohorts were pooled, `pooled_from` is the earliest of them, and `pooled_gini` and
    `pooled_ratio` are the metrics of the pool.
    """

    segment: Segment | None
    status: Status
    alarms: tuple[PerformanceAlarm, ...] = ()
    row_count: int | None = None
    bad_count: int | None = None
    unscored_row_count: int | None = None
    coverage: float | None = None
    excluded_share: float | None = None
    auc: float | None = None
    gini: float | None = None
    gini_margin: float | None = None
    ks: float | None = None
    ks_margin: float | None = None
    binning_error: float | None = None
    gini_development: float | None = None
    gini_expected: float | None = None
    gini_expected_margin: float | None = None
    gini_p_value: float | None = None
    ecb_p_value: float | None = None
    gini_status: Status | None = None
    expected_bad_count: float | None = None
    expected_bad_count_margin: float | None = None
    calibration_p_value: float | None = None
    jeffreys_p_value: float | None = None
    calibration_status: Status | None = None
    pooled_from: Period | None = None
    pooled_gini: float | None = None
    pooled_ratio: float | None = None
    bands: tuple[CalibrationBand, ...] = ()

    @property
    def is_gini_withheld(self) -> bool:
        """Whether too many scores lie in one tail bin for the Gini, AUC and KS to be accurate."""
        return self.gini is None and self.binning_error is not None


@dataclass(frozen=True)
class _TestResult:
    """The result of the Gini test or of the calibration test."""

    status: Status
    alarm: PerformanceAlarm | None = None
    p_value: float | None = None


def get_cohort_status(results: Sequence[PerformanceResult]) -> Status:
    """Return the worst of the overall status, in `results[0]`, and the segments' breaches.

    A segment that is too small to be conclusive does not affect the status.
    """
    statuses = [results[0].status]
    statuses += [result.status for result in results if result.status.is_breach]
    return get_worst_status(*statuses)


def estimate_performance(outcome: FrozenOutcome, counts: CohortCounts) -> list[PerformanceResult]:
    """Estimate the Gini and the bad count of each segment of a cohort that is not mature yet."""
    return [
        _estimate_segment_performance(outcome, counts, segment_index) for segment_index in range(len(counts.segments))
    ]


def evaluate_cohort(
    outcome: FrozenOutcome,
    counts: CohortCounts,
    policy: Policy,
    outcome_count: int,
    prior_cohorts: _PriorCohorts = (),
) -> list[PerformanceResult]:
    """Evaluate each segment of a mature cohort. The model's `outcome_count` outcomes share one error budget."""
    budget_shares = _split_error_budget(len(counts.segments) - 1)
    results = []
    for segment, budget_share in zip(counts.segments, budget_shares, strict=True):
        evaluator = _SegmentEvaluator(outcome, policy, segment, budget_share / outcome_count, counts.method_version)
        results.append(evaluator.evaluate_counts(counts, prior_cohorts))
    return results


def compute_effective_bad_count(outcome: FrozenOutcome, segment: Segment | None) -> float:
    """Return Kish's effective sample size of the weighted development bads, or else the documented bad count."""
    development_table = outcome.build_gains_table(outcome.development_counts, segment)
    if not development_table:
        return outcome.documented_bad_count or 0
    squared_weight_sum = float(development_table.variance_weights[BAD].sum())
    # The lower bound prevents a division by zero in a segment without bads.
    return float(development_table.bad_counts.sum() ** 2 / max(squared_weight_sum, 1e-300))


def find_worst_band(bands: Sequence[CalibrationBand]) -> CalibrationBand | None:
    """Return the underpredicted band with the lowest p-value, or None if no band is underpredicted.

    Such a band has at least `_MIN_BAND_BAD_COUNT` bads, and at least `_MIN_BAND_BAD_RATIO` times its expected bads.
    """
    underpredicted_bands = [
        band
        for band in bands
        if band.bad_count >= max(_MIN_BAND_BAD_COUNT, _MIN_BAND_BAD_RATIO * band.expected_bad_count)
    ]
    return min(underpredicted_bands, key=lambda band: band.p_value, default=None)


def _split_error_budget(segment_count: int) -> list[float]:
    """Return the budget shares: half for the overall population, then equal parts for the segments."""
    if not segment_count:
        return [1.0]
    return [0.5] + [0.5 / segment_count] * segment_count


def _compute_margin(variance: float) -> float:
    return _Z_SCORE_95_PERCENT * math.sqrt(variance)


def _estimate_segment_performance(
    outcome: FrozenOutcome, counts: CohortCounts, segment_index: int
) -> PerformanceResult:
    segment = counts.segments[segment_index]
    scored_counts = counts.class_counts[segment_index, list(outcome.risk_order)]
    row_counts = scored_counts.sum(axis=1) - scored_counts[:, EXCLUDED]
    development_table = outcome.build_gains_table(outcome.development_counts, segment)
    result = PerformanceResult(
        segment,
        Status.PENDING,
        row_count=int(row_counts.sum()),
        excluded_share=counts.compute_excluded_share(segment_index),
        gini_development=_compute_development_gini(outcome, segment),
    )
    result = _add_expected_gini(result, _estimate_gini(outcome, row_counts, development_table, counts.method_version))

    if counts.method_version > 1 and "pd" in outcome.options:
        if counts.pd_sums is None or not row_counts.any():
            return result
        expected_bad_count = float(counts.pd_sums[segment_index].sum())
        variance = max(compute_binomial_variance(expected_bad_count, float(row_counts.sum())), 0)
    else:
        estimate = estimate_from_score_distribution(row_counts, development_table)
        if not estimate:
            return result
        expected_bad_count = estimate.bad_count
        variance = estimate.bad_count_variance
    return replace(result, expected_bad_count=expected_bad_count, expected_bad_count_margin=_compute_margin(variance))


def _estimate_gini(
    outcome: FrozenOutcome, row_counts: FloatArray, development_table: GainsTable | None, method_version: int
) -> PerformanceEstimate | None:
    """Estimate the Gini from the score distribution `row_counts` and the development bad rates.

    Return None if too many rows lie in a tail, since development has one bad rate for all of a tail's bins.
    """
    estimate = estimate_from_score_distribution(row_counts, development_table)
    if estimate and development_table and method_version > 1:
        bad_rates = compute_bad_rates(development_table.to_effective_counts())
        expected_table = GainsTable(row_counts * (1 - bad_rates), row_counts * bad_rates)
        if has_unresolved_tail(expected_table, outcome.tail_bin_indices):
            return None
    return estimate


def _add_expected_gini(result: PerformanceResult, estimate: PerformanceEstimate | None) -> PerformanceResult:
    if not estimate or estimate.gini is None:
        return result
    return replace(result, gini_expected=estimate.gini, gini_expected_margin=_compute_margin(estimate.gini_variance))


def _compute_development_gini(outcome: FrozenOutcome, segment: Segment | None) -> float | None:
    discrimination = compute_discrimination(outcome.build_gains_table(outcome.development_counts, segment))
    if discrimination:
        return discrimination.gini
    # The documented Gini applies only to the overall population.
    return outcome.documented_gini if segment is None else None


def _add_test_results(
    result: PerformanceResult, gini_test: _TestResult, calibration_test: _TestResult | None
) -> PerformanceResult:
    tests = [gini_test, calibration_test] if calibration_test else [gini_test]
    return replace(
        result,
        status=get_worst_status(*(test.status for test in tests)),
        alarms=tuple(test.alarm for test in tests if test.alarm),
        gini_status=gini_test.status,
        gini_p_value=gini_test.p_value,
        calibration_status=calibration_test.status if calibration_test else None,
        calibration_p_value=calibration_test.p_value if calibration_test else None,
    )


class _SegmentEvaluator:
    """The evaluator of one segment, which may spend `budget_share` of the cohort's error budget."""

    def __init__(
        self, outcome: FrozenOutcome, policy: Policy, segment: Segment | None, budget_share: float, method_version: int
    ) -> None:
        self._outcome = outcome
        self._policy = policy
        self._segment = segment
        self._budget_share = budget_share
        self._method_version = method_version
        self._development_table = outcome.build_gains_table(outcome.development_counts, segment)
        self._development_discrimination = compute_discrimination(self._development_table)
        self._development_gini = _compute_development_gini(outcome, segment)
        self._development_bad_count = compute_effective_bad_count(outcome, segment)

    def evaluate_counts(self, counts: CohortCounts, prior_cohorts: _PriorCohorts) -> PerformanceResult:
        table = self._outcome.build_gains_table(counts, self._segment)
        assert table is not None
        result = self._build_no_data_result(counts, table)
        if (result.coverage or 0) < MIN_LABEL_COVERAGE or not result.row_count:
            return result

        calibration = self._compute_calibration(table)
        result = self._add_metrics(result, table, calibration)
        should_pool = self._policy.pooling and self._estimate_bad_count(table) < _POOLING_TARGET_BAD_COUNT
        # The cohort and the pool are tested separately, so each gets half of the budget.
        budget_share = self._budget_share / 2 if should_pool else self._budget_share
        gini_test = self._test_gini(table, budget_share)
        calibration_test = self._test_calibration(calibration, budget_share)

        pool = self._pool_cohorts(table, prior_cohorts) if should_pool else None
        if pool:
            first_period, pooled_table = pool
            pooled_discrimination = self._compute_reliable_discrimination(pooled_table)
            pooled_calibration = self._compute_calibration(pooled_table)
            # A breach in the cohort itself takes precedence over the pool's result.
            if not gini_test.status.is_breach:
                gini_test = self._test_gini(pooled_table, budget_share)
            if not calibration_test or not calibration_test.status.is_breach:
                calibration_test = self._test_calibration(pooled_calibration, budget_share)
            result = replace(
                result,
                pooled_from=first_period,
                pooled_gini=pooled_discrimination.gini if pooled_discrimination else None,
                pooled_ratio=pooled_calibration.actual_to_expected_ratio if pooled_calibration else None,
            )

        if (
            calibration_test
            and calibration_test.status == Status.STABLE
            and self._can_unknown_labels_cause_breach(counts, calibration)
        ):
            calibration_test = replace(calibration_test, status=Status.INCONCLUSIVE)
        return _add_test_results(result, gini_test, calibration_test)

    def _build_no_data_result(self, counts: CohortCounts, table: GainsTable) -> PerformanceResult:
        """Return a `NO_DATA` result with the row counts and coverage. It is used unchanged if labels are too few."""
        segment_index = counts.segments.index(self._segment)
        scored_row_count = round(table.row_counts.sum())
        labelled_row_count = round(counts.class_counts[segment_index, :, [GOOD, BAD]].sum())
        return PerformanceResult(
            self._segment,
            Status.NO_DATA,
            ("coverage",),
            row_count=scored_row_count,
            bad_count=round(table.bad_counts.sum()),
            unscored_row_count=labelled_row_count - scored_row_count,
            coverage=counts.compute_coverage(segment_index),
            excluded_share=counts.compute_excluded_share(segment_index),
            gini_development=self._development_gini,
        )

    def _can_unknown_labels_cause_breach(self, counts: CohortCounts, calibration: CalibrationMetrics | None) -> bool:
        """Return whether the overall calibration would breach if every unconfigured label meant bad."""
        if not calibration or self._segment is not None or not counts.unknown_label_counts:
            return False
        max_bad_count = calibration.bad_count + sum(counts.unknown_label_counts.values())
        return self._policy.calibration.classify_ratio(max_bad_count / calibration.expected_bad_count) != Status.STABLE

    def _compute_reliable_discrimination(self, table: GainsTable) -> DiscriminationMetrics | None:
        """Return None if the Gini is undefined, or too many scores lie in one tail bin."""
        if self._method_version > 1:
            single_bin_groups = ([bin_index] for tail in self._outcome.tail_bin_indices for bin_index in tail)
            if has_unresolved_tail(table, single_bin_groups):
                return None
        return compute_discrimination(table)

    def _compute_margins(
        self, table: GainsTable, discrimination: DiscriminationMetrics
    ) -> tuple[float | None, float | None]:
        """Return the margins of the Gini and of KS. With few goods or bads, neither interval has 95% coverage."""
        if self._method_version == 1:
            return _compute_margin(discrimination.gini_variance), _compute_margin(discrimination.ks_variance)
        good_count = float(table.good_counts.sum())
        bad_count = float(table.bad_counts.sum())
        if min(good_count, bad_count) < _MIN_CLASS_ROW_COUNT:
            return None, None
        ks_margin = compute_ks_margin(discrimination.ks, good_count, bad_count)
        return _compute_margin(discrimination.gini_variance), ks_margin

    def _add_metrics(
        self, result: PerformanceResult, table: GainsTable, calibration: CalibrationMetrics | None
    ) -> PerformanceResult:
        result = _add_expected_gini(result, self._estimate_gini(table))
        # The binning error is reported even when the Gini is withheld.
        if raw_discrimination := compute_discrimination(table):
            result = replace(result, binning_error=raw_discrimination.binning_error)
        if discrimination := self._compute_reliable_discrimination(table):
            gini_margin, ks_margin = self._compute_margins(table, discrimination)
            result = replace(
                result,
                auc=discrimination.auc,
                gini=discrimination.gini,
                gini_margin=gini_margin,
                ks=discrimination.ks,
                ks_margin=ks_margin,
                ecb_p_value=self._compute_ecb_p_value(discrimination),
            )
        if calibration:
            result = replace(
                result,
                expected_bad_count=calibration.expected_bad_count,
                expected_bad_count_margin=_compute_margin(calibration.variance),
                jeffreys_p_value=calibration.jeffreys_p_value,
                bands=calibration.bands,
            )
        return result

    def _compute_ecb_p_value(self, discrimination: DiscriminationMetrics) -> float | None:
        if self._development_gini is None:
            return None
        # Gini = 2 * AUC - 1, so the AUC drops by half as much as the Gini.
        auc_drop = (self._development_gini - discrimination.gini) / 2
        return compute_upper_tail_probability(auc_drop, math.sqrt(discrimination.auc_variance))

    def _compute_calibration(self, table: GainsTable) -> CalibrationMetrics | None:
        return compute_calibration(table, self._development_table, self._outcome.band_indices)

    def _estimate_gini(self, table: GainsTable) -> PerformanceEstimate | None:
        return _estimate_gini(self._outcome, table.row_counts, self._development_table, self._method_version)

    def _estimate_bad_count(self, table: GainsTable) -> float:
        """Return the expected bad count from the PDs or the development bad rates, or else the actual bad count."""
        if table.pd_sums is not None:
            return float(table.pd_sums.sum())
        estimate = estimate_from_score_distribution(table.row_counts, self._development_table)
        return estimate.bad_count if estimate else float(table.bad_counts.sum())

    def _pool_cohorts(self, table: GainsTable, prior_cohorts: _PriorCohorts) -> tuple[Period, GainsTable] | None:
        """Add prior cohorts to `table` until it has enough expected bads. Return the earliest period and the sum.

        The window depends only on expected bads. Choosing it by the observed results would be multiple testing.
        """
        first_period = None
        tables = [table]
        expected_bad_count = self._estimate_bad_count(table)
        for period, counts in prior_cohorts:
            if expected_bad_count >= _POOLING_TARGET_BAD_COUNT:
                break
            if prior_table := self._outcome.build_gains_table(counts, self._segment):
                first_period = period
                expected_bad_count += self._estimate_bad_count(prior_table)
                tables.append(prior_table)
        if not first_period:
            return None
        return first_period, reduce(GainsTable.add_counts, tables)

    def _test_gini(self, table: GainsTable, budget_share: float) -> _TestResult:
        discrimination = self._compute_reliable_discrimination(table)
        development_gini = self._development_gini
        if not discrimination or development_gini is None or development_gini <= 0:
            return _TestResult(Status.INCONCLUSIVE)
        bad_count = float(table.bad_counts.sum())
        good_count = float(table.good_counts.sum())
        if min(bad_count, good_count, self._development_bad_count) < _MIN_CLASS_ROW_COUNT:
            return _TestResult(Status.INCONCLUSIVE)

        development_variance = self._estimate_development_variance(development_gini, discrimination, bad_count)
        p_value = compute_gini_drop_p_value(
            development_gini, development_variance, discrimination.gini, discrimination.gini_variance
        )
        level = self._policy.gini.classify_drop(development_gini, discrimination.gini)
        if level == Status.STABLE:
            is_conclusive = self._is_critical_drop_rejected(development_gini, development_variance, discrimination)
            return _TestResult(Status.STABLE if is_conclusive else Status.INCONCLUSIVE, p_value=p_value)
        if p_value > _GINI_ALPHA * budget_share:
            return _TestResult(Status.INCONCLUSIVE, p_value=p_value)
        if self._is_drop_explained_by_mix(table, development_gini, discrimination.gini):
            return _TestResult(Status.WATCH, "mix", p_value)
        return _TestResult(level, "gini", p_value)

    def _estimate_development_variance(
        self, development_gini: float, discrimination: DiscriminationMetrics, bad_count: float
    ) -> float:
        if self._development_discrimination:
            return self._development_discrimination.gini_variance
        # A documented Gini has no variance. Assume that, on the Fisher z scale, it equals the cohort's variance times
        # the ratio of the cohort's bad count to the development bad count.
        fisher_z_factor = ((1 - development_gini**2) / max(1 - discrimination.gini**2, 1e-3)) ** 2
        return discrimination.gini_variance * bad_count / self._development_bad_count * fisher_z_factor

    def _is_critical_drop_rejected(
        self, development_gini: float, development_variance: float, discrimination: DiscriminationMetrics
    ) -> bool:
        limits = self._policy.gini
        critical_gini = limits.apply_drop(development_gini, limits.critical)
        variance_factor = (critical_gini / development_gini) ** 2 if limits.drop == "relative" else 1
        p_value = compute_gini_drop_p_value(
            discrimination.gini, discrimination.gini_variance, critical_gini, variance_factor * development_variance
        )
        return p_value <= _NON_INFERIORITY_ALPHA

    def _is_drop_explained_by_mix(self, table: GainsTable, development_gini: float, actual_gini: float) -> bool:
        """Return whether the score distribution alone predicts a drop, and `actual_gini` agrees with the prediction."""
        limits = self._policy.gini
        estimate = self._estimate_gini(table)
        if not estimate or estimate.gini is None:
            return False
        if limits.classify_drop(development_gini, estimate.gini) == Status.STABLE:
            return False
        watch_gini = limits.apply_drop(estimate.gini, limits.watch)
        lower_confidence_bound = estimate.gini - _compute_margin(estimate.gini_variance)
        return actual_gini > min(watch_gini, lower_confidence_bound)

    def _test_calibration(self, calibration: CalibrationMetrics | None, budget_share: float) -> _TestResult | None:
        if not calibration:
            return None
        limits = self._policy.calibration
        ratio = calibration.actual_to_expected_ratio
        level = limits.classify_ratio(ratio)
        if level != Status.STABLE and calibration.underprediction_p_value <= _UNDERPREDICTION_ALPHA * budget_share:
            return _TestResult(level, "too_many", calibration.underprediction_p_value)
        if (
            ratio <= _OVERPREDICTION_RATIO
            and calibration.overprediction_p_value <= _OVERPREDICTION_ALPHA * budget_share
        ):
            return _TestResult(Status.WATCH, "too_few", calibration.overprediction_p_value)

        band = find_worst_band(calibration.bands)
        band_count = len(set(self._outcome.band_indices))
        if band and band.p_value <= _ALL_BANDS_ALPHA * budget_share / band_count:
            return _TestResult(Status.WATCH, "band", band.p_value)

        # A stable status requires that the bad count is significantly below `limits.critical` times the expected count.
        margin = _NON_INFERIORITY_Z_SCORE * math.sqrt(limits.critical * calibration.variance)
        is_critical_rejected = calibration.bad_count + margin < limits.critical * calibration.expected_bad_count
        is_stable = level == Status.STABLE and ratio > _OVERPREDICTION_RATIO and is_critical_rejected
        return _TestResult(
            Status.STABLE if is_stable else Status.INCONCLUSIVE, p_value=calibration.underprediction_p_value
        )
