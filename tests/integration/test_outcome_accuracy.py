"""Outcome figures from the commands match direct calculations on the same rows."""

import json

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from psi_monitor.checks.policy import Policy
from psi_monitor.domain.bins import BinEdge, NumericBins
from psi_monitor.domain.cohorts import CohortCounts, FrozenOutcome
from psi_monitor.evaluation.cohort import evaluate_cohort
from tests.support.clock import get_last_complete_month
from tests.support.outcomes import (
    BAD_OUTCOME,
    JANUARY,
    compute_reference_auc,
    get_cohort_row,
    read_latest_model_page,
    run_until_mature,
    start_outcome_project,
)
from tests.support.portfolios import DEFAULT_DATE_OUTCOME, make_portfolio
from tests.support.project import extract_text, make_labelled_scores, make_model_settings

STATUS_OUTCOME = BAD_OUTCOME | {"column": "status", "bad": "Charged Off", "good": "Paid"}


def compute_gini(frame):
    return 2 * compute_reference_auc(frame) - 1


def make_panel(periods, account_count=3000):
    """Return three monthly snapshots of the same accounts, with one label for each account."""
    accounts = make_labelled_scores(periods[0], account_count)
    return [accounts.assign(month=period) for period in periods]


def test_rows_already_in_default_are_excluded_and_counted(project):
    january = make_portfolio("2025-01")
    february = make_portfolio("2025-02")
    output = start_outcome_project(project, DEFAULT_DATE_OUTCOME, january)
    project.run(february)
    assert get_cohort_row(project)["rows"] == (~february.is_in_default).sum()
    project.run(make_portfolio("2025-03"))
    actual = get_cohort_row(project)
    assert actual["gini"] == pytest.approx(compute_gini(february[~february.is_in_default]), abs=0.002)
    assert actual["gini_development"] == pytest.approx(compute_gini(january[~january.is_in_default]), abs=0.002)
    ((excluded_share,),) = project.query("SELECT excluded_share FROM psi_performance WHERE period = '2025-02'")
    assert excluded_share == pytest.approx(february.is_in_default.mean())
    assert f"{february.is_in_default.sum():,} rows were already in default" in extract_text(
        read_latest_model_page(project)
    )
    assert f"{january.is_in_default.sum():,} development rows were already in default" in output.err


@pytest.mark.parametrize("has_separate_source", [False, True])
@pytest.mark.parametrize(("age", "is_rejected"), [(3, True), (4, False)])
def test_freeze_rejects_immature_development_rows(project, age, is_rejected, has_separate_source):
    last_complete_period = get_last_complete_month()
    period = str(last_complete_period.shift(-age))
    development = {"source": {"file": "data/*.csv"}} if has_separate_source else {"from": period, "to": period}
    project.configure(make_model_settings(development=development, outcomes=[BAD_OUTCOME | {"window": 3, "lag": 1}]))
    project.load(make_labelled_scores(period))
    output = project("freeze", code=2 if is_rejected else 0)
    assert (f"last mature period is {last_complete_period.shift(-4)}" in output.err) == is_rejected


def test_monthly_panel_by_quarter_counts_each_key_once(project):
    quarters = [make_panel([f"2025-0{first + offset}" for offset in range(3)]) for first in (1, 4, 7)]
    project.load(*(frame for quarter in quarters for frame in quarter))
    settings = {"period": "quarter", "development": {"from": "2025-Q1", "to": "2025-Q1"}, "outcomes": [BAD_OUTCOME]}
    project.configure(make_model_settings(key="id", **settings))
    project("freeze")
    project("run", "--period", "2025-Q2")
    assert get_cohort_row(project, "2025-Q2")["rows"] == 3000
    # The baseline keeps its key.
    project.configure(make_model_settings(**settings))
    project("run", "--period", "2025-Q3")
    actual = get_cohort_row(project, "2025-Q2")
    assert (actual["rows"], actual["bads"]) == (3000, quarters[1][0].bad.sum())
    ((development_counts,),) = project.query(
        "SELECT json_extract(content, '$.outcomes.bad.development.good_bad_excluded_pending') FROM monitor_baselines"
    )
    assert np.sum(json.loads(development_counts)) == 3000


@pytest.mark.parametrize("shift", [-3, 3, 5])
@pytest.mark.parametrize("scale", ["points", "probability"])
@pytest.mark.slow
def test_gini_is_accurate_after_score_shift(project, shift, scale):
    def make_month(period, offset):
        frame = make_labelled_scores(period, 20_000)
        points = frame.score + 50 * offset
        return frame.assign(score=points if scale == "points" else 1 / (1 + np.exp(2.4 - (points - 600) / 50)))

    start_outcome_project(project, development=make_month("2025-01", 0))
    february = make_month("2025-02", shift)
    project.load(february, make_month("2025-03", 0))
    project("run", "--period", "2025-03")
    assert get_cohort_row(project)["gini"] == pytest.approx(compute_gini(february), abs=0.01)
    assert get_cohort_row(project)["gini_expected"] is None


def test_gini_is_withheld_beyond_the_outermost_bins(project):
    start_outcome_project(project)
    run_until_mature(
        project, make_labelled_scores("2025-02").pipe(lambda frame: frame.assign(score=frame.score + 5000))
    )
    actual = get_cohort_row(project)
    assert (actual["gini"], actual["auc"], actual["ks"], actual["gini_status"]) == (None, None, None, "inconclusive")
    assert "scores lie beyond the range of development" in extract_text(read_latest_model_page(project))
    project("audit", "--period", "2025-03", "--out", project.directory / "audit")


@pytest.mark.parametrize(("has_development_labels", "edges"), [(True, None), (False, None), (True, [12])])
def test_gini_of_tied_scores_is_not_withheld(project, has_development_labels, edges):
    def make_month(period):
        return make_labelled_scores(period).pipe(lambda frame: frame.assign(score=(frame.score // 50).clip(10, 13)))

    development = JANUARY if has_development_labels else JANUARY | {"gini": 0.45, "bads": 900}
    score = {"column": "score", "type": "numeric", "risk": "low", "edges": edges}
    start_outcome_project(project, development=make_month("2025-01"), window=development, score=score)
    project.load(make_month("2025-02"), make_month("2025-03"))
    project("run", "--period", "2025-03")
    assert get_cohort_row(project)["gini"] == pytest.approx(compute_gini(make_month("2025-02")))


def test_five_bads_give_no_confidence_interval(project):
    start_outcome_project(project)
    february = make_labelled_scores("2025-02", 1000)
    run_until_mature(project, february.assign(bad=february.bad.where(february.bad.cumsum() <= 5, 0)))
    assert project.query("SELECT bads, ks > 0, ks_margin, gini_margin FROM psi_performance WHERE bads") == [
        (5, 1, None, None)
    ]
    assert "± –" not in extract_text(read_latest_model_page(project))


@pytest.mark.parametrize(("separation", "bad_count"), [(0.1, 30), (0.95, 30), (0.95, 100), (0.95, 1000)])
def test_ks_interval_has_nominal_coverage(separation, bad_count):
    edges = ndtri(np.arange(201) / 200)
    good_shares = np.diff(ndtr(edges))
    bad_shares = np.diff(ndtr(edges - separation))
    true_ks = 2 * ndtr(separation / 2) - 1
    outcome = FrozenOutcome(12, NumericBins(edges=()), tuple(range(200)), (0,) * 200)
    generator = np.random.default_rng(1)
    is_covered = []
    for _ in range(400):
        class_counts = np.zeros((1, 200, 4))
        class_counts[0, :, 0] = generator.multinomial(20 * bad_count, good_shares)
        class_counts[0, :, 1] = generator.multinomial(bad_count, bad_shares)
        (result,) = evaluate_cohort(outcome, CohortCounts((None,), class_counts), Policy(pooling=False), 1)
        is_covered.append(abs(result.ks - true_ks) <= result.ks_margin)
    assert 0.92 <= np.mean(is_covered) <= 0.99


def test_expected_bads_is_the_pd_sum_before_and_after_maturity(project):
    def make_month(period):
        frame = make_labelled_scores(period, 3000)
        status = frame.bad.map({0: "Paid", 1: "Charged Off"}).mask(frame.index < 1000, "Declined")
        return frame.assign(status=status, chance=np.where(status == "Declined", np.nan, 0.15))

    start_outcome_project(project, STATUS_OUTCOME | {"excluded": "Declined", "pd": "chance"}, make_month("2025-01"))
    project.run(make_month("2025-02"))
    project.run(make_month("2025-03"))
    assert project.query("SELECT kind, rows, round(expected_bads, 6) FROM psi_performance ORDER BY period") == [
        ("first", 2000, 300),
        ("estimate", 2000, 300),
    ]


@pytest.mark.parametrize(
    "remove_pd", [lambda frame: frame.assign(chance=None), lambda frame: frame.drop(columns="chance")]
)
def test_pending_cohort_without_its_pd_has_no_expected_bads(project, remove_pd):
    start_outcome_project(project, BAD_OUTCOME | {"pd": "chance"})
    project.run(remove_pd(make_labelled_scores("2025-02")))
    assert (get_cohort_row(project)["status"], get_cohort_row(project)["expected_bads"]) == ("pending", None)


def test_pending_cohort_needs_no_default_date_column(project):
    start_outcome_project(project, DEFAULT_DATE_OUTCOME, make_portfolio("2025-01"))
    project.run(make_labelled_scores("2025-02"))
    assert get_cohort_row(project)["rows"] == 8000


@pytest.mark.parametrize(("row_count", "exit_code"), [(800, 1), (100, 0)])
def test_freeze_reports_unlisted_label(project, row_count, exit_code):
    frame = make_labelled_scores("2025-01")
    project.configure(make_model_settings(outcomes=[STATUS_OUTCOME]))
    project.load(
        frame.assign(status=frame.bad.map({0: "Paid", 1: "Charged Off"}).mask(frame.index < row_count, "Late"))
    )
    message = project("freeze", code=exit_code).err
    assert f'"Late" ({row_count})' in message
    assert "rejects" not in message


def test_freeze_reports_unreadable_default_dates(project):
    project.configure(make_model_settings(outcomes=[DEFAULT_DATE_OUTCOME]))
    frame = make_portfolio("2025-01")
    project.load(frame.assign(defaulted_on=frame.defaulted_on.fillna("1970-01-01")))
    message = project("freeze", code=1).err
    assert f"{frame.defaulted_on.isna().sum():,} development rows have a value of defaulted_on" in message
    assert "rejects" not in message


@pytest.mark.parametrize("weights", [[0.5], [10], [0.001, 0.3, 7]])
def test_freeze_counts_unseen_rows_without_weights(project, weights):
    frame = make_labelled_scores("2025-01", 3000).assign(weight=np.resize(weights, 3000))
    frame["income"] = frame.income.astype(object).mask(frame.index < 2, "oops")
    output = project.start(make_model_settings(development=JANUARY | {"weight": "weight"}), development=frame)
    assert "income: 2 development rows fit no bin" in output.err


def test_freeze_warns_of_small_weighted_sample(project):
    frame = make_labelled_scores("2025-01", 60).assign(weight=0.5)
    output = project.start(make_model_settings(development=JANUARY | {"weight": "weight"}), development=frame)
    assert "too small ever to show" in output.err


def test_gini_is_accurate_when_scores_shift_towards_a_distant_psi_edge(project):
    start_outcome_project(project, score={"column": "score", "edges": [0, 600, 730, 1200]})
    february = make_labelled_scores("2025-02").pipe(lambda frame: frame.assign(score=frame.score + 200))
    project.load(february, make_labelled_scores("2025-03"))
    project("run", "--period", "2025-03")
    assert get_cohort_row(project)["gini"] == pytest.approx(compute_gini(february), abs=0.01)


@pytest.mark.parametrize(("method_version", "is_withheld"), [(1, False), (2, True)])
def test_gini_of_an_open_end_bin_is_withheld_without_tail_edges(method_version, is_withheld):
    development = np.zeros((1, 200, 4))
    development[0, :, :2] = np.column_stack([np.full(200, 100), np.arange(200) // 10])
    shifted = development.copy()
    shifted[0, -1, :2] = 20_000, 4000
    bins = NumericBins(edges=tuple(BinEdge(float(edge), is_right_closed=False) for edge in range(199)))
    outcome = FrozenOutcome(12, bins, tuple(range(200)), (0,) * 200, CohortCounts((None,), development))
    counts = CohortCounts((None,), shifted, method_version=method_version)
    (result,) = evaluate_cohort(outcome, counts, Policy(pooling=False), 1)
    assert (result.gini is None) == is_withheld


def test_duplicate_keys_on_same_day_do_not_bias_cohort(project):
    outcome = {"column": "bad", "window": 1, "lag": 0}
    project.start(make_model_settings(key="id", outcomes=[outcome]), development=make_labelled_scores("2025-01"))
    frame = make_labelled_scores("2025-02").assign(id=np.arange(8000) % 4000)
    project.load(frame)
    project.run(make_labelled_scores("2025-03"))
    ((row_count, bad_count),) = project.query("""SELECT "rows", bads FROM psi_performance WHERE period = '2025-02'""")
    assert (row_count, bad_count / row_count) == (4000, pytest.approx(frame.bad.mean(), abs=0.015))
