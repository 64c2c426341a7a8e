"""Performance monitoring on outcomes, from the configuration to the email, the page and the audit."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from tests.conftest import skip_if_not_installed
from tests.support.mailbox import get_text_body
from tests.support.outcomes import (
    BAD_OUTCOME,
    JANUARY,
    compute_reference_auc,
    get_cohort_row,
    read_latest_model_page,
    run_until_mature,
    start_outcome_project,
)
from tests.support.project import make_labelled_scores, make_model_settings
from tests.support.servers import find_program

APPROVED = {"approved_by": "Risk committee", "reason": "Minute 12"}


def test_immature_cohort_has_estimates_and_pending_status(project, mailbox, new_history):
    start_outcome_project(project, email=mailbox.build_settings(), global_settings={"history": new_history()})
    february = make_labelled_scores("2025-02")
    project.run(february.assign(bad=1))
    immature_row = get_cohort_row(project)
    assert (immature_row["status"], immature_row["bads"], immature_row["gini"]) == ("pending", None, None)
    assert immature_row["expected_bads"] == pytest.approx(february.chance.sum(), rel=0.1)
    assert immature_row["gini_expected"] == pytest.approx(immature_row["gini_development"], abs=0.03)
    assert "too early to know" in read_latest_model_page(project)
    run_until_mature(project, february)
    assert (get_cohort_row(project)["status"], get_cohort_row(project)["bads"]) == ("stable", february.bad.sum())
    assert get_cohort_row(project)["auc"] == pytest.approx(compute_reference_auc(february), abs=0.001)
    assert "The model holds" in read_latest_model_page(project)
    assert not mailbox.messages


def test_gini_drop_with_stable_psi_sends_email_and_fails_run(project, mailbox):
    start_outcome_project(project, email=mailbox.build_settings(), segments=["channel"])
    run_until_mature(project, make_labelled_scores("2025-02", strength=0.4), "--fail-on", "critical", code=3)
    status_query = "SELECT status, population_status, performance_status FROM psi_runs WHERE period = '2025-03'"
    assert project.query(status_query) == [("critical", "stable", "critical")]
    (mail,) = mailbox.take_messages()
    assert "The model has weakened" in get_text_body(mail)
    assert project.query("SELECT COUNT(*) FROM psi_performance WHERE period = '2025-02'") == [(4,)]
    project("run", "--period", "2025-03")
    assert not mailbox.messages


def test_reversed_score_is_critical(project):
    start_outcome_project(project)
    february = make_labelled_scores("2025-02")
    run_until_mature(project, february.assign(score=1200 - february.score))
    assert get_cohort_row(project)["gini"] < -0.4
    assert get_cohort_row(project)["status"] == "critical"


def test_calibration_uses_pd_column_instead_of_development_rates(project, mailbox):
    start_outcome_project(
        project, BAD_OUTCOME | {"pd": "chance"}, make_labelled_scores("2025-01", odds=1.7), mailbox.build_settings()
    )
    february = make_labelled_scores("2025-02", odds=1.7)
    run_until_mature(project, february)
    assert get_cohort_row(project)["expected_bads"] == pytest.approx(february.chance.sum())
    assert get_cohort_row(project)["calibration_status"] == "warning"
    assert "Risk is understated" in get_text_body(mailbox.messages[0])


def test_late_labels_add_no_revision_and_send_email_only_on_status_change(project, mailbox):
    start_outcome_project(project, email=mailbox.build_settings())
    february = make_labelled_scores("2025-02")
    run_until_mature(project, february.assign(bad=february.bad.mask(february.index < 200)))
    first_row = get_cohort_row(project)
    project.load(february)
    project.run(make_labelled_scores("2025-04"))
    assert (get_cohort_row(project)["bads"], get_cohort_row(project)["coverage"]) == (february.bad.sum(), 1)
    assert get_cohort_row(project)["gini"] != first_row["gini"]
    assert not mailbox.messages
    project.load(february.assign(bad=february.bad.mask(february.index % 10 == 0, 1)))
    project.run(make_labelled_scores("2025-05"))
    (mail,) = mailbox.take_messages()
    assert "bad for February 2025 was counted again: it was stable" in get_text_body(mail)
    project.run(make_labelled_scores("2025-06"))
    assert not mailbox.messages
    kinds = project.query("SELECT kind FROM monitor_cohorts WHERE period = '2025-02' ORDER BY id")
    assert kinds == [("estimate",), ("first",), ("update",), ("update",)]
    assert project.query("SELECT MAX(revision) FROM monitor_runs") == [(1,)]
    for month_number in range(2, 7):
        project("audit", "--period", f"2025-0{month_number}", "--out", project.directory / f"audit{month_number}")


def test_rerun_counts_late_labels_without_new_revision(project, mailbox):
    start_outcome_project(project, email=mailbox.build_settings())
    february = make_labelled_scores("2025-02")
    run_until_mature(project, february.assign(bad=february.bad.mask(february.index < 800)), code=1)
    assert get_cohort_row(project)["status"] == "no_data"
    assert "only 90.0% of February 2025 has a label" in get_text_body(mailbox.take_messages()[0])
    project.load(february)
    project("run", "--period", "2025-03")
    assert get_cohort_row(project)["status"] == "stable"
    assert len(mailbox.take_messages()) == 1
    assert project.query("SELECT MAX(revision) FROM monitor_runs") == [(1,)]


@pytest.mark.parametrize(
    ("transform", "expected_pattern"),
    [
        (lambda frame: frame.assign(bad=frame.bad.replace(1, 2)), 'bad is neither 0 nor 1 in .* such as "2"'),
        (lambda frame: frame.assign(chance=frame.chance * 100), "chance is not a number from 0 to 1"),
        (lambda frame: frame.drop(columns="bad"), "no column.*bad"),
    ],
)
def test_invalid_labels_are_reported_and_psi_is_still_measured(project, mailbox, transform, expected_pattern):
    start_outcome_project(project, BAD_OUTCOME | {"pd": "chance"}, email=mailbox.build_settings())
    output = run_until_mature(project, transform(make_labelled_scores("2025-02")), code=1)
    assert re.search(expected_pattern, output.err)
    assert project.get_results("2025-03")["score"]["status"] == "stable"
    assert get_cohort_row(project)["status"] == "failed"
    assert "could not be measured" in get_text_body(mailbox.messages[0])


@pytest.mark.parametrize(
    ("transform", "settings", "expected_pattern"),
    [
        (lambda frame: frame.assign(bad=0), {}, "bad.*no bads"),
        (lambda frame: frame.assign(bad=frame.bad.mask(frame.score < 560)), {}, "If the unlabelled rows are rejects"),
        (lambda frame: frame, {"score": {"column": "score", "risk": "high"}}, "the labels show the opposite"),
    ],
)
def test_unusable_development_labels_do_not_block_psi_baseline(project, transform, settings, expected_pattern):
    project.configure(make_model_settings(outcomes=[BAD_OUTCOME], **settings))
    project.load(transform(make_labelled_scores("2025-01")))
    assert re.search(expected_pattern, project("freeze", code=None).err)
    project.run(make_labelled_scores("2025-02"), code=1)
    assert project.get_results("2025-02")["score"]["status"] == "stable"


def test_rejects_are_excluded_and_unknown_label_is_pending_and_reported(project):
    def add_status_column(frame):
        return frame.assign(status=frame.bad.map({0: "Paid", 1: "Charged Off"}).mask(frame.score < 540, "Declined"))

    label_settings = {"column": "status", "bad": "Charged Off", "good": "Paid", "excluded": "Declined"}
    start_outcome_project(project, BAD_OUTCOME | label_settings, add_status_column(make_labelled_scores("2025-01")))
    february = add_status_column(make_labelled_scores("2025-02"))
    february.loc[february[february.status == "Paid"].index[:50], "status"] = "In Grace"
    run_until_mature(project, february)
    assert get_cohort_row(project)["coverage"] == pytest.approx(1 - 50 / (february.status != "Declined").sum())
    assert "In Grace" in read_latest_model_page(project)
    assert get_cohort_row(project)["status"] == "stable"


def test_status_is_inconclusive_if_unknown_labels_could_cause_breach(project):
    label_settings = {"bad": 1, "good": 0}
    start_outcome_project(project, BAD_OUTCOME | label_settings)
    february = make_labelled_scores("2025-02")
    run_until_mature(project, february.assign(bad=february.bad.astype(str).mask(february.index < 350, "Default")))
    assert get_cohort_row(project)["status"] == "inconclusive"


def test_labels_are_joined_from_separate_file(project):
    frames = [make_labelled_scores(f"2025-0{month_number}") for month_number in (1, 2)]
    defaults = pd.concat(frames).query("bad == 1")
    defaults = defaults.assign(defaulted=defaults.month + "-20")
    defaults[["id", "defaulted"]].to_csv(project.directory / "d.csv", index=False)
    outcome = {"default_date": "defaulted", "window": 1, "lag": 0, "source": {"file": "d.csv"}, "unmatched": "good"}
    start_outcome_project(project, outcome, frames[0].drop(columns="bad"), key="id")
    run_until_mature(project, frames[1].drop(columns="bad"))
    assert (get_cohort_row(project)["status"], get_cohort_row(project)["bads"]) == ("stable", frames[1].bad.sum())


def test_configured_development_gini_is_used_without_development_labels(project):
    development_settings = JANUARY | {"gini": 0.5, "bads": 1000}
    score = {"column": "score", "risk": "low"}
    start_outcome_project(
        project,
        development=make_labelled_scores("2025-01").drop(columns="bad"),
        window=development_settings,
        score=score,
    )
    run_until_mature(project, make_labelled_scores("2025-02", strength=0.4))
    row = get_cohort_row(project)
    assert row["gini_development"] == 0.5
    assert row["status"] == "critical"
    assert row["expected_bads"] is None


def test_stratified_sample_is_reweighted(project):
    population = make_labelled_scores("2025-01", 40_000)
    sample = population[(population.bad == 1) | (population.index % 10 == 0)]
    sample = sample.assign(weight=np.where(sample.bad, 1, 10))
    start_outcome_project(project, development=sample, window=JANUARY | {"weight": "weight"})
    february = make_labelled_scores("2025-02", 40_000)
    project.run(february)
    project.run(make_labelled_scores("2025-03", 40_000))
    assert project.query("SELECT DISTINCT status FROM psi_runs") == [("stable",)]
    assert project.get_results("2025-02")["score"]["psi"] < 0.005
    assert get_cohort_row(project)["expected_bads"] == pytest.approx(february.bad.sum(), rel=0.06)
    project("audit", "--period", "2025-03", "--out", project.directory / "audit")


@pytest.mark.parametrize("weight", [None, -1])
def test_missing_or_negative_weight_is_rejected(project, weight):
    project.configure(make_model_settings(development=JANUARY | {"weight": "weight"}))
    january = make_labelled_scores("2025-01")
    project.load(january.assign(weight=np.where(january.index < 3, weight, 1)))
    expected_message = "the weight weight is missing, non-numeric, infinite or negative in 3 development rows"
    assert expected_message in project("freeze", code=None).err


def make_graded_scores(period, grades):
    frame = make_labelled_scores(period)
    return frame.assign(grade=pd.cut(-frame.score, [-np.inf, -630, -600, -570, np.inf], labels=grades))


@pytest.mark.parametrize("grades", [["AAA", "AA", "A", "B"], ["good", "fair", "poor", "awful"]])
def test_grades_without_inferable_order_require_groups(project, grades):
    project.configure(make_model_settings(score="grade", outcomes=[BAD_OUTCOME]))
    project.load(make_graded_scores("2025-01", grades))
    assert "in score.groups" in project("freeze", code=None).err


@pytest.mark.parametrize("score", ["grade", {"column": "grade", "groups": [["A1"], ["A2"], ["A10"], ["B1"]]}])
def test_grades_are_ordered_by_groups_or_by_name(project, score):
    frames = [make_graded_scores(f"2025-0{month_number}", ["A1", "A2", "A10", "B1"]) for month_number in (1, 2, 3)]
    start_outcome_project(project, development=frames[0], score=score)
    project.load(*frames)
    project("run", "--from", "2025-02", "--to", "2025-03")
    expected_auc = compute_reference_auc(frames[1].assign(score=-frames[1].grade.cat.codes))
    assert get_cohort_row(project)["auc"] == pytest.approx(expected_auc)


def test_unseen_grade_is_ranked_and_invalid_grade_is_excluded(project):
    start_outcome_project(project, development=make_graded_scores("2025-01", ["A1", "A2", "B1", "B2"]), score="grade")
    february = make_graded_scores("2025-02", ["A1", "A3", "B1", "C1"])
    project.load(february.assign(grade=february.grade.astype(str).mask(february.index < 500, "ERROR")))
    project.run(make_graded_scores("2025-03", ["A1", "A2", "B1", "B2"]))
    expected_auc = compute_reference_auc(february.assign(score=-february.grade.cat.codes)[500:])
    assert get_cohort_row(project)["auc"] == pytest.approx(expected_auc)


def test_outcome_added_later_amends_baseline(project):
    project.start(development=make_labelled_scores("2025-01"))
    project.run(make_labelled_scores("2025-02"))
    project.configure(make_model_settings(outcomes=[BAD_OUTCOME]))
    project("freeze")
    project.run(make_labelled_scores("2025-03"))
    assert get_cohort_row(project)["status"] == "stable"
    assert project.query("SELECT DISTINCT version FROM monitor_baselines") == [(1,)]
    project.configure(make_model_settings(outcomes=[BAD_OUTCOME | {"window": 2}]))
    assert "bad: changed since baseline 1 was frozen" in project("check", code=2).out


def test_gini_thresholds_apply_from_their_start_period(project):
    lenient_thresholds = {"from": "2025-04", "gini": {"watch": 0.8, "warning": 0.85, "critical": 0.9}, **APPROVED}
    start_outcome_project(project, thresholds=[lenient_thresholds])
    run_until_mature(project, make_labelled_scores("2025-02", strength=0.5))
    project.load(make_labelled_scores("2025-03", strength=0.5))
    project.run(make_labelled_scores("2025-04"))
    assert [get_cohort_row(project, f"2025-0{month_number}")["gini_status"] for month_number in (2, 3)] == [
        "critical",
        "stable",
    ]


def test_outcome_alert_can_be_waived(project, mailbox):
    start_outcome_project(project, email=mailbox.build_settings())
    run_until_mature(project, make_labelled_scores("2025-02", strength=0.4))
    assert len(mailbox.take_messages()) == 1
    waiver_options = ("--accept-until", "2025-12", "--approved-by", "CRO", "--owner", "Risk", "--note", "Being rebuilt")
    project("ack", "--model", "loans", "--period", "2025-03", "--variable", "bad", *waiver_options)
    project.load(make_labelled_scores("2025-03", strength=0.4))
    project.run(make_labelled_scores("2025-04"))
    assert get_cohort_row(project, "2025-03")["status"] == "critical"
    assert not mailbox.messages
    assert "Being rebuilt" in read_latest_model_page(project)


def test_outcome_email_uses_configured_language(project, mailbox):
    start_outcome_project(project, email=mailbox.build_settings(), global_settings={"language": "zh"})
    run_until_mature(project, make_labelled_scores("2025-02", strength=0.4))
    assert not re.search(r"weakened|development|cohort|expected", get_text_body(mailbox.messages[0]), re.IGNORECASE)


@pytest.mark.parametrize(
    "update_statement",
    [
        "UPDATE monitor_performance SET gini = 0.5 WHERE gini IS NOT NULL",
        "UPDATE monitor_cohorts SET status = 'stable' WHERE status = 'critical'",
        "UPDATE monitor_cohorts SET counts_json = replace(counts_json, '1', '2') WHERE kind = 'first'",
    ],
)
def test_modified_cohort_fails_audit(project, update_statement):
    start_outcome_project(project)
    run_until_mature(project, make_labelled_scores("2025-02", strength=0.4))
    project("audit", "--period", "2025-03", "--out", project.directory / "before")
    project.query(update_statement)
    output = project("audit", "--period", "2025-03", "--out", project.directory / "after", code=1)
    assert "bad, for 2025-02" in output.err


@pytest.mark.slow
def test_libreoffice_recalculates_workbook_to_stored_gini(project, tmp_path):
    with skip_if_not_installed("libreoffice"):
        soffice = find_program("soffice")
    start_outcome_project(project, segments=["channel"])
    run_until_mature(project, make_labelled_scores("2025-02"))
    project("audit", "--period", "2025-03", "--out", tmp_path / "audit")
    (workbook,) = (tmp_path / "audit").glob("*/performance.xlsx")
    options = [f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless", "--convert-to", "csv"]
    subprocess.run([soffice, *options, "--outdir", tmp_path, workbook], check=True, capture_output=True)
    sheet = pd.read_csv(tmp_path / "performance.csv")
    assert sheet.agrees.tolist() == ["yes"] * 4
    assert sheet.live_gini[0] == pytest.approx(get_cohort_row(project)["gini"])


def test_chi_merge_target_defaults_to_first_outcome(project, tmp_path):
    target_project = type(project)(tmp_path / "other")
    start_outcome_project(project, variables={"chance": {"method": "chi_merge"}})
    target_project.start(
        make_model_settings(variables={"chance": {"method": "chi_merge"}}, target="bad"),
        development=make_labelled_scores("2025-01"),
    )
    for configured_project in (project, target_project):
        configured_project.run(make_labelled_scores("2025-02"))
    assert project.get_results("2025-02")["chance"]["psi"] == target_project.get_results("2025-02")["chance"]["psi"]


def test_init_suggests_outcome_in_comment(project):
    frame = pd.concat(make_labelled_scores(f"2025-0{month_number}") for month_number in (1, 2, 3))
    frame.to_csv(project.directory / "rows.csv", index=False)
    project("init", project.directory / "rows.csv", "--period-column", "month")
    assert "    # outcomes: [{column: bad, window: 12}]" in project.config.read_text()


def test_demo_has_one_degraded_model_and_one_drifted_model_with_stable_gini(demo):
    assert "The model has weakened" in read_latest_model_page(demo, "small_business")
    assert demo.query("SELECT DISTINCT population_status FROM psi_runs WHERE model = 'small_business'") == [("stable",)]
    assert "The population has moved, but the model holds" in read_latest_model_page(demo, "application_scorecard")


def test_check_reports_misspelt_period_column_of_label_source(project):
    frame = make_labelled_scores("2025-01", 500).assign(id=range(500))
    project.load(frame)
    frame.to_csv(project.directory / "labels.csv", index=False)
    outcome = {"column": "bad", "window": 1, "source": {"file": "labels.csv", "period_column": "mnth"}}
    project.configure(make_model_settings(key="id", outcomes=[outcome]))
    assert "mnth" in str(project("check", "--format", "json", code=1).rows)
