"""How thresholds, significance tests, alarms and pooling determine a status."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from psi_monitor import psi, psi_from_counts
from psi_monitor.domain.options import THRESHOLD_PRESETS, Thresholds
from psi_monitor.domain.status import Status
from psi_monitor.metrics.significance import compute_g_statistic, compute_p_value_upper_bound, run_g_tests
from tests.support.mailbox import get_text_body
from tests.support.project import make_model_settings, make_scores


@pytest.mark.parametrize(
    ("preset", "boundaries"),
    [
        ("standard", (0.10, 0.20, 0.25)),
        ("launch", (0.08, 0.15, 0.20)),
        ("high_risk", (0.08, 0.15, 0.25)),
        ("low_risk", (0.12, 0.22, 0.25)),
    ],
)
def test_psi_equal_to_threshold_gets_higher_level(preset, boundaries):
    thresholds = Thresholds(**THRESHOLD_PRESETS[preset])

    def get_level(psi_value):
        return Status.from_severity(int(thresholds.compute_severities(psi_value)))

    assert [get_level(boundary) for boundary in boundaries] == ["watch", "warning", "critical"]
    assert [get_level(boundary - 1e-9) for boundary in boundaries] == ["stable", "watch", "warning"]


def test_p_value_matches_scipy_g_test():
    table = [[400, 350, 250], [120, 200, 180]]
    reference = stats.chi2_contingency(table, lambda_="log-likelihood")
    assert psi_from_counts(*table).p_value == pytest.approx(reference.pvalue)


class ExactTestResult(NamedTuple):
    g_statistic: float
    p_value: float


def run_exact_g_tests(bin_totals, actual_total):
    """Return the exact test result for every possible tuple of actual counts with these margins."""
    combinations = itertools.product(*(range(bin_total + 1) for bin_total in bin_totals))
    samples = [counts for counts in combinations if sum(counts) == actual_total]
    g_statistics = np.array([compute_g_statistic(np.subtract(bin_totals, counts), counts)[0] for counts in samples])
    probabilities = stats.multivariate_hypergeom.pmf(samples, bin_totals, actual_total)
    return {
        counts: ExactTestResult(g_statistic, probabilities[g_statistics >= g_statistic - 1e-9].sum())
        for counts, g_statistic in zip(samples, g_statistics, strict=True)
    }


@pytest.mark.parametrize(
    ("bin_totals", "actual_total"), [((40, 30, 3), 20), ((600, 9), 15), ((12, 12, 12, 1), 18), ((300, 300), 300)]
)
def test_upper_bound_is_never_below_exact_p_value(bin_totals, actual_total):
    expected_total = sum(bin_totals) - actual_total
    upper_bounds = []
    for exact_result in run_exact_g_tests(bin_totals, actual_total).values():
        upper_bound = compute_p_value_upper_bound(
            exact_result.g_statistic, len(bin_totals), expected_total, actual_total
        )
        assert upper_bound >= exact_result.p_value - 1e-9
        upper_bounds.append(upper_bound)
    assert min(upper_bounds) < 1


def test_permutation_test_is_deterministic_and_close_to_exact_p_value():
    results = run_g_tests(np.array([[35, 18, 0]] * 2), np.array([[5, 12, 3]] * 2), np.full(2, 0.0002))
    exact_p_value = run_exact_g_tests((40, 30, 3), 20)[5, 12, 3].p_value
    assert list(results.methods) == ["simulated"] * 2
    assert results.p_values[0] == results.p_values[1] == pytest.approx(exact_p_value, rel=0.6)


def test_breach_that_is_not_significant_is_inconclusive():
    result = psi_from_counts([2000] * 10, [9, 2, 5, 7, 3, 4, 8, 2, 5, 5])
    assert (result.level, result.status) == ("warning", "inconclusive")


def test_small_sample_with_zero_psi_is_inconclusive():
    result = psi_from_counts([2000] * 10, [10] * 10)
    assert (result.psi, result.level, result.status) == (0, "stable", "inconclusive")
    assert result.noise_floor == pytest.approx((1 / 100 + 1 / 20000) * stats.chi2.ppf(0.99, 9))


def test_single_row_in_empty_development_bin_is_inconclusive():
    result = psi_from_counts([100, 100, 0], [25, 24, 1])
    assert (result.level, result.status) == ("watch", "inconclusive")


@pytest.mark.parametrize(
    ("missing_count", "expected_alarms", "expected_status"), [(1490, (), "stable"), (1500, ("missing_rate",), "watch")]
)
def test_missing_rate_alarm_is_raised_at_its_limit(missing_count, expected_alarms, expected_status):
    result = psi([1] * 9000 + [None] * 1000, [1] * (10_000 - missing_count) + [None] * missing_count)
    assert (result.level, result.alarms, result.status) == ("stable", expected_alarms, expected_status)


def test_unseen_alarm_is_raised_unless_disabled():
    expected = ["a"] * 10_000
    actual = ["a"] * 9900 + ["b"] * 100
    assert psi(expected, actual).alarms == ("unseen",)
    assert psi(expected, actual, alarms={"unseen": "off"}).status == "stable"


def test_drift_in_mostly_missing_column_raises_psi_present_alarm():
    result = psi([1] * 700 + [2] * 700 + [None] * 8600, [1] * 220 + [2] * 1180 + [None] * 8600)
    assert (result.level, result.status, result.alarms) == ("stable", "watch", ("psi_present",))
    assert result.psi_present == pytest.approx((1180 - 700) / 1400 * math.log(1180 / 220))


def test_pass_rate_drop_is_warning_although_psi_is_stable(project, mailbox):
    settings = make_model_settings(score={"column": "score", "cutoff": 574, "pass": "above"})
    project.start(settings, development=make_scores("2025-01", 20_000), email=mailbox.build_settings())
    project.run(make_scores("2025-02", 20_000, shift=-0.27))
    result = project.get_results("2025-02")["score"]
    assert (result["level"], result["status"], result["alarms"]) == ("stable", "warning", "pass_rate")
    assert "the pass rate from 70% to 60%" in get_text_body(mailbox.messages[0])


@pytest.mark.parametrize("pass_direction", ["above", "below"])
def test_score_equal_to_cutoff_passes(project, pass_direction):
    project.start(make_model_settings(score={"column": "score", "cutoff": 600, "pass": pass_direction}))
    assert "to 100%" in project.run(make_scores("2025-02", score=600)).err


@pytest.mark.parametrize(
    ("row_count", "expected_status"), [(999, "warning"), (1000, "stable"), (4000, "stable"), (4001, "warning")]
)
def test_volume_is_compared_with_median_of_three_periods(project, row_count, expected_status):
    project.start()
    project.load(
        make_scores("2025-02", 1900),
        make_scores("2025-03", 3000),
        make_scores("2025-04", 2000),
        make_scores("2025-05", row_count),
    )
    project("run", "--from", "2025-02", "--to", "2025-05")
    expected_alarms = "volume" if expected_status == "warning" else ""
    runs = project.query("SELECT status, alarms FROM psi_runs WHERE period = '2025-05'")
    assert runs == [(expected_status, expected_alarms)]


@pytest.mark.parametrize(("population", "is_pooled"), [("new_each_month", True), ("same_accounts", False)])
def test_pooling_confirms_breach_only_for_independent_samples(project, population, is_pooled):
    project.start(make_model_settings(population=population))
    project.load(*(make_scores(f"2025-0{month}", 50, shift=0.45) for month in range(2, 9)))
    project("run", "--from", "2025-02", "--to", "2025-08")
    result = project.get_results("2025-08")["score"]
    is_conclusive = result["status"] != "inconclusive"
    assert is_conclusive == is_pooled
    assert result["pooled_months"] == (6 if is_pooled else 1)


def test_undated_rows_raise_alarm_once(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.run(make_scores("2025-02"))
    project.run(make_scores("2025-03", month=["2025-03"] * 1200 + ["n/a"] * 800))
    project.run(make_scores("2025-04"))
    project("run", "--period", "2025-02")
    assert project.query("SELECT alarms FROM psi_runs ORDER BY period") == [("",), ("undated",), ("",)]
    (mail,) = mailbox.messages
    assert "lost their period, now 800" in get_text_body(mail)
    project("audit", "--period", "2025-03")


def test_freeze_warns_if_outlier_puts_all_other_values_in_one_bin(project):
    variables = {"income": {"method": "equal_width"}, "flat": {}}
    development = make_scores("2025-01", income=[*range(1999), 1e9], flat=5)
    output = project.start(make_model_settings(variables=variables), development=development)
    assert [line.split(":")[1] for line in output.err.splitlines()] == [" income"]


def test_pooling_never_makes_small_period_stable(project):
    project.start(make_model_settings(population="new_each_month"))
    project.load(*(make_scores(f"2025-0{month}", 100) for month in range(2, 9)))
    project("run", "--from", "2025-02", "--to", "2025-08")
    assert {row["status"] for row in project.query_history("--variable", "score")} == {"inconclusive"}


def test_three_inconclusive_periods_send_one_notification(project, mailbox):
    settings = make_model_settings(development={"source": {"file": "data/2025-01.csv"}})
    project.start(settings, email=mailbox.build_settings())
    for month, row_count in enumerate([200, 200, 200, 200, 390, 200, 200, 200], start=2):
        project.run(make_scores(f"2025-0{month}", row_count))
    assert project.query("SELECT period FROM psi_runs WHERE status = 'stable'") == [("2025-06",)]
    (mail,) = mailbox.messages
    assert "April 2025" in mail["Subject"]
    assert "three months running" in get_text_body(mail)


def test_freeze_warns_if_sample_is_too_small_for_stable_status(project):
    assert "too small ever to show score" in project.start(development=make_scores("2025-01", 100)).err


def test_psi_previous_is_computed_from_stored_counts(project):
    project.start(make_model_settings(variables={"channel": {}}))
    project.run(make_scores("2025-02", 1000, channel=["web"] * 500 + ["broker"] * 500))
    (project.directory / "data" / "2025-02.csv").unlink()
    project.run(make_scores("2025-03", 1000, channel=["web"] * 200 + ["broker"] * 800))
    rows = project.query("SELECT psi_previous FROM psi_results WHERE variable = 'channel' ORDER BY period")
    assert rows == [(None,), (pytest.approx(0.415888, abs=1e-6),)]
