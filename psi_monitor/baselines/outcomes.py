"""Fits an outcome: the score's fine bins, its risk direction, and the development goods and bads in each bin."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations, pairwise
from operator import attrgetter

import numpy as np

from psi_monitor import limits
from psi_monitor.baselines.weights import count_development_sample
from psi_monitor.binning.fitting import extract_regular_numbers, fit_fine_edges
from psi_monitor.config.schema import OutcomeSettings
from psi_monitor.counting.batches import ColumnsByName, RowBatch, require_array
from psi_monitor.counting.labels import REDACTED_LABEL
from psi_monitor.counting.request import CountRequest, OutcomeDimension, SegmentDimension
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.bins import BinEdge, CategoricalBins, IntArray, NumericBins, get_natural_sort_key
from psi_monitor.domain.cohorts import (
    BAD,
    GOOD,
    MIN_LABEL_COVERAGE,
    CohortCounts,
    FrozenOutcome,
    GainsTable,
)
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.values import FloatArray
from psi_monitor.errors import ConfigError, DataError, ErrorMessage, join_messages
from psi_monitor.metrics.discrimination import compute_discrimination
from psi_monitor.metrics.significance import compute_fisher_p_value

FINE_BIN_COUNT = 200
# The number of edges in each tail. For a normal score, the first step between edges is about 0.1 standard deviations,
# and the last edge is about 9 standard deviations beyond the inner edges.
_TAIL_EDGE_COUNT = 32
_FIRST_TAIL_STEP_SHARE = 1 / 50
_TAIL_STEP_GROWTH = 1.06
# A score that is a probability converges to one of these limits as it shifts. Each tail step therefore covers at most
# `_MAX_STEP_SHARE_TO_LIMIT` of the remaining distance to the limit.
_SCORE_LIMITS = (0, 1, 100)
_MAX_STEP_SHARE_TO_LIMIT = 0.18
# Without development scores, each unbounded band is assumed to be this many times as wide as its neighbour.
_OUTER_BAND_WIDTH_FACTOR = 3
_OUT_OF_ORDER_ALPHA = 0.001
_MAX_LISTED_LABELS = 5
_MAX_LISTED_GRADES = 6
# Prevents division by zero for a class that has no rows.
_MIN_WEIGHT_SUM = 1e-300


@dataclass(frozen=True)
class OutcomeSample:
    """The development rows of an outcome. `classes` is None if their labels are not available."""

    columns: ColumnsByName
    classes: IntArray | None = None
    weights: FloatArray | None = None
    unknown_label_counts: dict[str, int] = field(default_factory=dict)
    in_default_row_count: int = 0


def fit_outcome(
    baseline: FrozenBaseline,
    sample: OutcomeSample | None,
    settings: OutcomeSettings,
    risk_direction: str | None,
    *,
    is_ordered: bool,
) -> FrozenOutcome:
    """Fit the fine bins of the baseline's score, order them by risk, and count the labels of `sample` in them.

    `risk_direction` is the configured risky end of the score: "high", "low" or None. `is_ordered` means that a
    categorical score's grades were configured or imported in risk order.
    """
    score_column = baseline.score_variable or ""
    bands = baseline.variables[score_column].bins
    if isinstance(bands, NumericBins):
        scores = extract_regular_numbers(require_array(sample.columns[score_column]), bands) if sample else None
        ascending_outcome = _fit_numeric_outcome(bands, scores, settings.window)
    elif is_ordered:
        band_indices = tuple(range(bands.regular_bin_count))
        ascending_outcome = FrozenOutcome(settings.window, bands, risk_order=band_indices, band_indices=band_indices)
    else:
        ascending_outcome = _order_grades_by_name(bands, settings.window)

    if sample is not None and sample.classes is not None:
        counts = _count_development_classes(baseline, ascending_outcome, sample)
        ascending_outcome = replace(ascending_outcome, development_counts=counts)
        return _orient_by_labels(ascending_outcome, settings, risk_direction, score_column, is_ordered=is_ordered)

    if not risk_direction:
        raise ConfigError("baseline.risk_direction_required", score=score_column)
    if isinstance(bands, CategoricalBins) and not is_ordered:
        raise ConfigError("baseline.grade_order_unverifiable", score=score_column)
    return ascending_outcome if risk_direction == "high" else _reverse_risk_order(ascending_outcome)


def _reverse_risk_order(outcome: FrozenOutcome) -> FrozenOutcome:
    return replace(outcome, risk_order=outcome.risk_order[::-1], band_indices=outcome.band_indices[::-1])


def _fit_numeric_outcome(bands: NumericBins, scores: FloatArray | None, window: int) -> FrozenOutcome:
    """Return an outcome whose fine bins subdivide `bands`, in ascending order of score."""
    tail_edges = []
    if scores is None:
        inner_edges = sorted(_subdivide_bands(bands.edges))
    else:
        inner_edges = sorted(fit_fine_edges(scores, FINE_BIN_COUNT))
        if inner_edges:
            finite_scores = scores[np.isfinite(scores)]
            inner_edges = _enclose_tied_extremes(inner_edges, finite_scores)
            tail_edges = _build_tail_edges(inner_edges, finite_scores)
    fine_edges = tuple(sorted({*inner_edges, *tail_edges, *bands.edges}))
    fine_bins = replace(bands, edges=fine_edges)

    # The band index of the bin above a fine edge is the number of band edges at or below that edge. Adding 0.5 to
    # `is_right_closed` sorts the search key just after an equal band edge, so that `bisect_left` counts that edge.
    band_indices = [bisect_left(bands.edges, (edge.value, edge.is_right_closed + 0.5)) for edge in fine_edges]
    tail_bin_counts = (1, 1)
    if tail_edges:
        low_tail_bin_count = fine_edges.index(inner_edges[0]) + 1
        high_tail_bin_count = len(fine_edges) - fine_edges.index(inner_edges[-1])
        tail_bin_counts = (low_tail_bin_count, high_tail_bin_count)
    return FrozenOutcome(
        window,
        fine_bins,
        risk_order=tuple(range(fine_bins.regular_bin_count)),
        band_indices=(0, *band_indices),
        tail_bin_counts=tail_bin_counts,
    )


def _enclose_tied_extremes(edges: Sequence[BinEdge], scores: FloatArray) -> list[BinEdge]:
    """Extend the sorted `edges` so that tied scores at either extreme are in an inner bin, not a tail bin."""
    low_score = float(np.quantile(scores, 1 / FINE_BIN_COUNT, method="higher"))
    high_score = float(np.quantile(scores, 1 - 1 / FINE_BIN_COUNT, method="lower"))
    lowest_edge = min(BinEdge(low_score, is_right_closed=False), edges[0])
    highest_edge = max(BinEdge(high_score, is_right_closed=True), edges[-1])
    return sorted({lowest_edge, *edges, highest_edge})


def _build_tail_edges(inner_edges: Sequence[BinEdge], scores: FloatArray) -> list[BinEdge]:
    """Return edges below and above `inner_edges`, which rank scores that shift out of the development range."""
    low = inner_edges[0].value
    high = inner_edges[-1].value
    first_step = (high - low) * _FIRST_TAIL_STEP_SHARE

    def build_values_above(start: float, max_score: float, limits: Sequence[float]) -> list[float]:
        limit = min((limit for limit in limits if limit >= max_score and limit > start), default=math.inf)
        values = [start]
        for index in range(_TAIL_EDGE_COUNT):
            max_step = (limit - values[-1]) * _MAX_STEP_SHARE_TO_LIMIT
            values.append(values[-1] + min(first_step * _TAIL_STEP_GROWTH**index, max_step))
        return [value for value in values if start < value < math.inf]

    # The low tail is the high tail of the negated scores.
    negated_limits = [-limit for limit in _SCORE_LIMITS]
    low_values = [-value for value in build_values_above(-low, -float(scores.min()), negated_limits)]
    high_values = build_values_above(high, float(scores.max()), _SCORE_LIMITS)
    return [BinEdge(value, is_right_closed=False) for value in low_values + high_values]


def _subdivide_bands(band_edges: Sequence[BinEdge]) -> set[BinEdge]:
    """Return evenly spaced edges inside each band, for a score that has no development rows."""
    bounds = sorted({edge.value for edge in band_edges})
    if len(bounds) < 2:
        return set()
    lower_bound = bounds[0] - _OUTER_BAND_WIDTH_FACTOR * (bounds[1] - bounds[0])
    upper_bound = bounds[-1] + _OUTER_BAND_WIDTH_FACTOR * (bounds[-1] - bounds[-2])
    bounds = [lower_bound, *bounds, upper_bound]
    points_per_band = FINE_BIN_COUNT // len(bounds) + 2
    edges: set[BinEdge] = set()
    for low, high in pairwise(bounds):
        interior_values = np.linspace(low, high, points_per_band)[1:-1].tolist()
        edges.update(BinEdge(value, is_right_closed=False) for value in interior_values)
    return edges


def _order_grades_by_name(grades: CategoricalBins, window: int) -> FrozenOutcome:
    """Return an outcome with a bin for each grade in natural sort order, and an empty bin before and after each.

    A grade that is absent from the development sample is often the riskiest. Such a grade is counted in the empty bin
    at its sort position, which shares the band of an adjacent grade.
    """
    names = [group[0] for group in grades.groups]
    # Detects a name that is another name plus a non-numeric suffix. Names such as A, AA and A+ don't sort by risk.
    has_prefix_names = any(re.match(rf"{re.escape(prefix)}[^\d.]", name) for prefix in names for name in names)
    if has_prefix_names or grades.regular_bin_count > len(names):
        listed_names = ", ".join(names[:_MAX_LISTED_GRADES])
        raise ConfigError("baseline.grade_order_unknown", grades=listed_names)

    sorted_indices = sorted(range(len(names)), key=lambda index: get_natural_sort_key(names[index]))
    groups: list[tuple[str, ...]] = [()]
    band_indices = [sorted_indices[0]]
    for index in sorted_indices:
        groups += [(names[index],), ()]
        band_indices += [index, index]
    bins = replace(grades, groups=tuple(groups), is_ordinal=True)
    risk_order = tuple(range(bins.regular_bin_count))
    return FrozenOutcome(window, bins, risk_order, tuple(band_indices))


def _build_tail_mapping(ascending_outcome: FrozenOutcome) -> IntArray:
    """Map each tail bin to the innermost tail bin of its band, and every other bin to itself."""
    mapping = np.arange(ascending_outcome.bins.bin_count)
    band_indices = ascending_outcome.band_indices
    regular_bin_count = ascending_outcome.bins.regular_bin_count
    low_tail_bin_count, high_tail_bin_count = ascending_outcome.tail_bin_counts
    # Both ranges run from the innermost bin to the outermost.
    low_tail = range(low_tail_bin_count - 1, -1, -1)
    high_tail = range(regular_bin_count - high_tail_bin_count, regular_bin_count)
    for tail in (low_tail, high_tail):
        for inner_index, outer_index in pairwise(tail):
            if band_indices[inner_index] == band_indices[outer_index]:
                mapping[outer_index] = mapping[inner_index]
    return mapping


def _count_by_class(
    sample: OutcomeSample, specs: Sequence[HistogramSpec], segment_columns: Sequence[str]
) -> CountResult:
    assert sample.classes is not None
    # Only the baseline's segments are read from the result. The limit is `MAX_CATEGORIES` so that counting doesn't
    # fail if a segment column has gained values since the baseline was frozen.
    segment_dimensions = [SegmentDimension(column, limits.MAX_CATEGORIES) for column in segment_columns]
    request = CountRequest(
        specs, [OutcomeDimension(), *segment_dimensions], group_by_bin_index=True, isolate_errors=False
    )
    rows = RowBatch(sample.columns, len(sample.classes), outcome_classes=sample.classes)
    return count_development_sample(request, rows, sample.weights)


def _count_development_classes(
    baseline: FrozenBaseline, ascending_outcome: FrozenOutcome, sample: OutcomeSample
) -> CohortCounts:
    segments = tuple(baseline.counts.row_count_by_segment)
    score_column = baseline.score_variable or ""
    score_spec = HistogramSpec("fine", score_column, score_column, ascending_outcome.bins)
    segment_columns = [name for name in baseline.segment_columns if name in sample.columns]
    score_result = _count_by_class(sample, [score_spec], segment_columns)
    tail_mapping = _build_tail_mapping(ascending_outcome)

    def stack_score_sums(field_name: str) -> FloatArray:
        """Return a field of the score's histogram by segment, bin and class, with the tail bins merged."""
        sums = score_result.stack_strata(score_spec, segments, attrgetter(field_name))
        merged_sums = np.zeros(sums.shape)
        np.add.at(merged_sums.swapaxes(0, 1), tail_mapping, sums.swapaxes(0, 1))
        return merged_sums

    count_field_name = "counts" if sample.weights is None else "weight_sums"
    class_counts = stack_score_sums(count_field_name)
    squared_weight_sums = None
    class_divisors: FloatArray | int = 1
    if sample.weights is not None:
        squared_weight_sums = stack_score_sums("squared_weight_sums")[..., [GOOD, BAD]]
        # WoE doesn't depend on the scale of goods or of bads, so each class is scaled to its effective sample size.
        squared_weight_totals = np.maximum(squared_weight_sums[0].sum(axis=0), _MIN_WEIGHT_SUM)
        weight_totals = np.maximum(class_counts[0, :, : BAD + 1].sum(axis=0), _MIN_WEIGHT_SUM)
        class_divisors = squared_weight_totals / weight_totals
    variable_specs = [
        HistogramSpec("bins", name, name, variable.bins)
        for name, variable in baseline.variables.items()
        if name != score_column and name in sample.columns
    ]
    variable_result = _count_by_class(sample, variable_specs, segment_columns=())
    class_counts_by_variable = {}
    for spec in variable_specs:
        (sums,) = variable_result.stack_strata(spec, [None], attrgetter(count_field_name))
        class_counts_by_variable[spec.variable] = sums[:, : BAD + 1] / class_divisors
    return CohortCounts(
        segments,
        class_counts,
        squared_weight_sums=squared_weight_sums,
        counts_by_variable=class_counts_by_variable,
        unknown_label_counts=sample.unknown_label_counts,
        in_default_row_count=sample.in_default_row_count,
    )


def describe_unlabelled_rows(counts: CohortCounts, default_date: str | None) -> list[str]:
    """Return a sentence for the unknown labels in the development `counts`, and one for rows already in default."""
    sentences: list[str] = []
    row_count = sum(counts.unknown_label_counts.values())
    if row_count and default_date:
        sentences.append(ErrorMessage("baseline.unreadable_default_dates", row_count=row_count, column=default_date))
    elif row_count:
        labels = _format_label_counts(counts.unknown_label_counts)
        sentences.append(ErrorMessage("baseline.unlisted_labels", row_count=row_count, labels=labels))
    if counts.in_default_row_count:
        sentences.append(ErrorMessage("baseline.already_in_default", row_count=counts.in_default_row_count))
    return sentences


def _format_label_counts(row_count_by_label: dict[str, int]) -> str:
    items = [
        ErrorMessage("baseline.rare_labels", row_count=row_count)
        if label == REDACTED_LABEL
        else ErrorMessage("baseline.label_count", label=label, row_count=row_count)
        for label, row_count in list(row_count_by_label.items())[:_MAX_LISTED_LABELS]
    ]
    return reduce(lambda first, second: ErrorMessage("baseline.list_items", first=first, second=second), items)


def _orient_by_labels(
    ascending_outcome: FrozenOutcome,
    settings: OutcomeSettings,
    risk_direction: str | None,
    score_column: str,
    *,
    is_ordered: bool,
) -> FrozenOutcome:
    """Return the outcome in the risk order that gives a non-negative development Gini.

    The order never changes after it is frozen, so a score that reverses later has a critical status.
    """
    counts = ascending_outcome.development_counts
    assert counts is not None
    gains_table = ascending_outcome.build_gains_table(counts, None)
    assert gains_table is not None
    hints = describe_unlabelled_rows(counts, settings.default_date)
    coverage = counts.compute_coverage() or 0
    if coverage < MIN_LABEL_COVERAGE:
        if not counts.unknown_label_counts:
            hints.append(ErrorMessage("baseline.exclude_rejects_hint"))
        problem = ErrorMessage("baseline.low_label_coverage", coverage=coverage, min_coverage=MIN_LABEL_COVERAGE)
        raise DataError(join_messages(problem, *hints))
    discrimination = compute_discrimination(gains_table)
    if not discrimination:
        problem = (
            ErrorMessage("baseline.no_goods") if gains_table.bad_counts.any() else ErrorMessage("baseline.no_bads")
        )
        raise DataError(join_messages(problem, *hints))

    observed_direction = "high" if discrimination.gini >= 0 else "low"
    if risk_direction not in (None, observed_direction):
        raise ConfigError(
            "baseline.negative_gini", gini=-abs(discrimination.gini), direction=risk_direction, score=score_column
        )
    outcome = ascending_outcome if observed_direction == "high" else _reverse_risk_order(ascending_outcome)
    if isinstance(outcome.bins, CategoricalBins) and not is_ordered:
        _validate_grade_order(outcome, outcome.build_gains_table(counts, None), score_column)
    return outcome


def _validate_grade_order(outcome: FrozenOutcome, gains_table: GainsTable | None, score_column: str) -> None:
    """Raise ConfigError if a grade's bad rate is significantly higher than the bad rate of a riskier-ranked grade."""
    assert gains_table is not None
    effective_table = gains_table.to_effective_counts()
    bad_counts = effective_table.bad_counts.round().astype(int).tolist()
    row_counts = effective_table.row_counts.round().astype(int).tolist()
    rank_pairs = list(combinations(range(len(row_counts)), 2))
    for safer_rank, riskier_rank in rank_pairs:
        safer_bad_count = bad_counts[safer_rank]
        safer_row_count = row_counts[safer_rank]
        riskier_bad_count = bad_counts[riskier_rank]
        riskier_row_count = row_counts[riskier_rank]
        if safer_bad_count * riskier_row_count <= riskier_bad_count * safer_row_count:
            continue
        p_value = compute_fisher_p_value(riskier_bad_count, riskier_row_count, safer_bad_count, safer_row_count)
        if p_value <= _OUT_OF_ORDER_ALPHA / len(rank_pairs):
            earlier_grade = outcome.bins.labels[outcome.risk_order[safer_rank]]
            later_grade = outcome.bins.labels[outcome.risk_order[riskier_rank]]
            raise ConfigError(
                "baseline.grades_out_of_order", score=score_column, earlier_grade=earlier_grade, later_grade=later_grade
            )
