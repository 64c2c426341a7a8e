"""Information value (IV), and the change in each variable's weight of evidence (WoE). Neither affects a status."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from psi_monitor.domain.cohorts import BAD, GOOD
from psi_monitor.domain.values import FloatArray
from psi_monitor.metrics.significance import compute_chi_square_p_value

_ChangeKind = Literal["weaker", "reversed"]

# Divided equally among the variables.
_FAMILY_ALPHA = 0.01
# "weaker" requires at least this net IV in development.
_MIN_DEVELOPMENT_IV = 0.02
# "weaker" also requires that the cohort's net IV is at most this multiple of the development net IV.
_MAX_WEAKER_IV_RATIO = 0.7
# "reversed" requires a bin whose WoE changes sign, and is at least this far from zero in both samples.
_MIN_ABSOLUTE_WOE = 0.1
_MIN_WOE_STANDARD_ERRORS = 2
# Added to each cell, so that the WoE is finite in a bin without goods or without bads.
_PSEUDOCOUNT = 0.5
# Indices along the sample axis.
_DEVELOPMENT = 0
_COHORT = 1


@dataclass(frozen=True)
class InformationValue:
    """A variable's IV in development and in a cohort. A net IV is the IV minus its expected value under noise alone."""

    variable: str
    iv_development: float
    iv: float
    net_iv_development: float
    net_iv: float
    # Woolf's heterogeneity statistic of the change in WoE across bins.
    woolf_statistic: float
    p_value: float
    change_kind: _ChangeKind | None


def compute_information_values(
    development: Mapping[str, FloatArray], cohort: Mapping[str, FloatArray]
) -> list[InformationValue]:
    """Compare the goods and bads by bin of each variable in both samples, and return the largest change first.

    The order is by Woolf's statistic, not by IV, because a variable whose WoE reverses keeps its IV.
    """
    shared_variables = [variable for variable in cohort if variable in development]
    results = []
    for variable in shared_variables:
        alpha = _FAMILY_ALPHA / len(shared_variables)
        if result := _compare_variable(variable, development[variable], cohort[variable], alpha):
            results.append(result)
    return sorted(results, key=lambda result: (not result.change_kind, -result.woolf_statistic))


def _compare_variable(
    variable: str, development_counts: FloatArray, cohort_counts: FloatArray, alpha: float
) -> InformationValue | None:
    """Compare the bins that have rows in both samples. Return None if either sample has no goods or no bads there."""
    is_shared_bin = (development_counts.sum(axis=1) > 0) & (cohort_counts.sum(axis=1) > 0)
    # Axes: sample, bin, outcome class.
    counts = np.array([development_counts[is_shared_bin], cohort_counts[is_shared_bin]])
    class_totals = counts.sum(axis=1)
    if not class_totals.all():
        return None
    degrees_of_freedom = int(is_shared_bin.sum()) - 1

    smoothed_counts = counts + _PSEUDOCOUNT
    shares = smoothed_counts / smoothed_counts.sum(axis=1, keepdims=True)
    woe = np.log(shares[..., GOOD] / shares[..., BAD])
    woe_variances = (1 / smoothed_counts).sum(axis=2)
    iv = ((shares[..., GOOD] - shares[..., BAD]) * woe).sum(axis=1)
    net_iv = iv - degrees_of_freedom * (1 / class_totals).sum(axis=1)

    woe_changes = woe[_COHORT] - woe[_DEVELOPMENT]
    precisions = 1 / woe_variances.sum(axis=0)
    woolf_statistic = float(precisions @ (woe_changes - np.average(woe_changes, weights=precisions)) ** 2)
    p_value = float(compute_chi_square_p_value(np.array(woolf_statistic), np.array(degrees_of_freedom)))
    return InformationValue(
        variable=variable,
        iv_development=float(iv[_DEVELOPMENT]),
        iv=float(iv[_COHORT]),
        net_iv_development=float(net_iv[_DEVELOPMENT]),
        net_iv=float(net_iv[_COHORT]),
        woolf_statistic=woolf_statistic,
        p_value=p_value,
        change_kind=_classify_change(woe, woe_variances, net_iv) if p_value <= alpha else None,
    )


def _classify_change(woe: FloatArray, woe_variances: FloatArray, net_iv: FloatArray) -> _ChangeKind | None:
    """Classify a significant change in WoE. The first axis of each argument is the sample."""
    min_absolute_woe = np.maximum(_MIN_ABSOLUTE_WOE, _MIN_WOE_STANDARD_ERRORS * np.sqrt(woe_variances))
    is_material = (abs(woe) >= min_absolute_woe).all(axis=0)
    has_sign_changed = woe[_DEVELOPMENT] * woe[_COHORT] < 0
    if (is_material & has_sign_changed).any():
        return "reversed"
    development_iv = net_iv[_DEVELOPMENT]
    if development_iv >= _MIN_DEVELOPMENT_IV and net_iv[_COHORT] <= _MAX_WEAKER_IV_RATIO * development_iv:
        return "weaker"
    return None
