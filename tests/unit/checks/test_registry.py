import numpy as np
import pytest

from psi_monitor.checks.definition import BaselineScope, FixedAlpha
from psi_monitor.checks.registry import CHECKS, allocate_alphas, find_checks_without_baseline_statistics
from psi_monitor.domain.baseline import FrozenBaseline, FrozenVariable
from psi_monitor.domain.bins import NumericBins

ERROR_BUDGETS = np.array([0.005, 0.0025, 0.0025])
# Stored periods were evaluated with these values. If one changes, their audit can fail.
SHARED_BUDGET_CHECKS = ("missing_rate", "unseen", "psi_present", "pass_rate", "new_segment")
FIXED_ALPHAS = {
    "tail": 0.001,
    "vanished": 0.0005,
    "repeat": 0.0005,
    "duplicates": 0.0002,
    "cut_short": 0.0002,
    "volume": 0.0005,
    "volume_trend": 0.0001,
}


@pytest.mark.parametrize("name", SHARED_BUDGET_CHECKS)
@pytest.mark.parametrize(("variable_count", "test_count"), [(1, 5), (7, 23), (200, 602)])
def test_shared_alpha_is_exactly_the_released_value(name, variable_count, test_count):
    expected = [0.2 * budget / test_count for budget in ERROR_BUDGETS.tolist()]
    assert allocate_alphas(CHECKS[name], ERROR_BUDGETS, variable_count).tolist() == expected


@pytest.mark.parametrize(("name", "alpha"), FIXED_ALPHAS.items())
def test_fixed_alpha_is_exactly_the_released_value(name, alpha):
    assert allocate_alphas(CHECKS[name], ERROR_BUDGETS, variable_count=7).tolist() == [alpha] * 3


def test_every_check_with_an_error_budget_has_a_pinned_alpha():
    assert {check.name for check in CHECKS.values() if check.error_budget} == {*SHARED_BUDGET_CHECKS, *FIXED_ALPHAS}


def test_fixed_alphas_add_up_to_the_data_quality_budget():
    budgets = [check.error_budget for check in CHECKS.values() if isinstance(check.error_budget, FixedAlpha)]
    assert sum(budget.alpha for budget in budgets) == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("variable_names", "key_column", "expected"),
    [(["income"], "id", ["tail", "cut_short", "duplicates"]), ([], None, ["cut_short"])],
)
def test_baseline_without_statistics_lacks_the_checks_that_apply(variable_names, key_column, expected):
    baseline = FrozenBaseline({"income": FrozenVariable(NumericBins(edges=()))})
    assert find_checks_without_baseline_statistics(BaselineScope(baseline, variable_names, key_column)) == expected
