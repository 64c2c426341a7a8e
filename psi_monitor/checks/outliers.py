"""The check for new codes or units in a numeric column. It examines only the overall population."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from psi_monitor.checks.context import OVERALL_INDEX, CheckContext
from psi_monitor.checks.definition import (
    BaselineScope,
    Check,
    ConfiguredCheck,
    FixedAlpha,
    Limit,
    RequiredCounts,
)
from psi_monitor.domain.bins import BinEdge
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.profiles import OutlierBounds
from psi_monitor.domain.results import CheckViolation, ViolationDetails
from psi_monitor.domain.status import Status
from psi_monitor.metrics.significance import (
    compute_fisher_p_value,
)

# The minimum ratio of a tail's actual share to its expected share.
_MIN_OUTLIER_SHARE_RATIO = 5
# Three lower bounds, three upper bounds, and zero.
_OUTLIER_TESTS_PER_VARIABLE = 7

_TailSide = Literal["zero", "below", "above"]
# A side and its bound.
_TailKey = tuple[_TailSide, float]


@dataclass(frozen=True)
class TailDetails:
    side: _TailSide
    bound: float
    expected_share: float
    actual_share: float

    def to_dict(self) -> ViolationDetails:
        return {
            "sentence": f"says_tail_{self.side}",
            "edge": f"{self.bound:,.10g}",
            "now": self.actual_share,
            "then": self.expected_share,
        }


@dataclass(frozen=True)
class _Proportion:
    count: int
    total: int

    @property
    def share(self) -> float:
        return self.count / max(self.total, 1)


def _check_outliers(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag each variable whose share of zeros, or of values beyond an outlier bound, has increased."""
    bounds_by_variable_index = _build_bounds_by_variable_index(context)
    share_limits = check.variable_limits
    test_count = _OUTLIER_TESTS_PER_VARIABLE * len(bounds_by_variable_index)
    for variable_index, bounds in bounds_by_variable_index.items():
        variable = context.variables[variable_index]
        details = _find_most_significant_tail(
            _count_tails(context.expected, variable, bounds),
            _count_tails(context.actual, variable, bounds),
            min_share=share_limits[variable_index],
            alpha=check.overall_alpha / test_count,
        )
        if details:
            yield check.build_variable_violation(context, OVERALL_INDEX, variable_index, details)


def _build_bounds_by_variable_index(context: CheckContext) -> dict[int, OutlierBounds]:
    """Return the outlier bounds, by variable index, of the variables whose tails were counted."""
    bounds_by_variable_index = {}
    for variable_index in context.bin_counts_by_variable_index:
        variable = context.variables[variable_index]
        if ("tails", variable) not in context.actual.histograms:
            continue
        if bounds := context.baseline.variables[variable].outlier_bounds:
            bounds_by_variable_index[variable_index] = bounds
    return bounds_by_variable_index


def _count_tails(counts: Counts, variable: str, bounds: OutlierBounds) -> dict[_TailKey, _Proportion]:
    """Count the zeros among all values, and the values beyond each bound among the non-zero values."""
    edges = bounds.edges
    regular_bin_count = len(edges) + 1
    bin_counts = counts.histograms["tails", variable].counts[OVERALL_INDEX, :regular_bin_count].tolist()
    zero_bin_index = edges.index(BinEdge(0.0, is_right_closed=True))
    zero_count = bin_counts[zero_bin_index]
    bin_counts[zero_bin_index] = 0
    nonzero_count = sum(bin_counts)

    tails: dict[_TailKey, _Proportion] = {("zero", 0.0): _Proportion(zero_count, zero_count + nonzero_count)}
    for bound in bounds.lower_bounds:
        split_index = edges.index(BinEdge(bound, is_right_closed=False)) + 1
        tails["below", bound] = _Proportion(sum(bin_counts[:split_index]), nonzero_count)
    for bound in bounds.upper_bounds:
        split_index = edges.index(BinEdge(bound, is_right_closed=True)) + 1
        tails["above", bound] = _Proportion(sum(bin_counts[split_index:]), nonzero_count)
    return tails


def _find_most_significant_tail(
    expected_tails: dict[_TailKey, _Proportion],
    actual_tails: dict[_TailKey, _Proportion],
    *,
    min_share: float,
    alpha: float,
) -> TailDetails | None:
    """Return the details of the enlarged tail with the lowest p-value, or None if no p-value is at most `alpha`."""
    best_details: TailDetails | None = None
    best_p_value = np.inf
    for (side, bound), actual in actual_tails.items():
        expected = expected_tails[side, bound]
        is_enlarged = actual.share >= min_share and actual.share >= _MIN_OUTLIER_SHARE_RATIO * expected.share
        if not is_enlarged:
            continue
        p_value = compute_fisher_p_value(expected.count, expected.total, actual.count, actual.total)
        if p_value <= alpha and p_value < best_p_value:
            best_p_value = p_value
            best_details = TailDetails(side, bound, expected_share=expected.share, actual_share=actual.share)
    return best_details


def _has_outlier_bounds(scope: BaselineScope) -> bool:
    variables = [variable for name, variable in scope.baseline.variables.items() if name in scope.variable_names]
    return all(variable.outlier_bounds for variable in variables if variable.bins.type == "numeric")


TAIL = Check(
    name="tail",
    category="data",
    scope="variable",
    min_status=Status.WATCH,
    find_violations=_check_outliers,
    limit=Limit("row_share", default=0.005),
    error_budget=FixedAlpha(0.001),
    required_counts=RequiredCounts(histogram_role="tails"),
    has_baseline_statistics=_has_outlier_bounds,
    recommended_action="feed",
    is_invisible_in_psi_bins=True,
)
