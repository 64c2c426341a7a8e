"""An alert is not hidden by a waiver, by an open period, or by the text of a message."""

import numpy as np
import pytest

from tests.support.mailbox import get_html_body, get_text_body
from tests.support.project import make_model_settings, make_scores

WAIVER_OPTIONS = ("--owner", "A", "--note", "B", "--accept-until", "2025-12", "--approved-by", "CRO")


def make_scaled_incomes(period, factor, small_segment_factor=1.0):
    frame = make_scores(period, 20_000)
    frame["channel"] = np.where(frame.index < 600, "partner", frame.channel)
    return frame.assign(income=frame.income * factor * np.where(frame.channel == "partner", small_segment_factor, 1))


@pytest.mark.parametrize(
    ("april_frame", "expected_text"),
    [
        (make_scaled_incomes("2025-04", 1.4, 100), "income (channel = partner), critical"),
        (make_scaled_incomes("2025-04", 1 / 1.4), "has lapsed"),
    ],
    ids=["new_fault_in_one_segment", "reversed_drift"],
)
def test_waiver_covers_only_accepted_drift(project, mailbox, april_frame, expected_text):
    project.start(
        make_model_settings(segments=["channel"]),
        development=make_scaled_incomes("2025-01", 1),
        email=mailbox.build_settings(),
    )
    project.run(make_scaled_incomes("2025-02", 1.4))
    project("ack", "--period", "2025-02", "--variable", "income", *WAIVER_OPTIONS)
    project.run(make_scaled_incomes("2025-03", 1.4))
    project.run(april_frame)
    _, april_mail = mailbox.messages
    assert "April" in april_mail["Subject"]
    assert expected_text in get_text_body(april_mail)


def test_segment_alert_stays_on_page_when_overall_population_also_drifts(project):
    project.start(make_model_settings(segments=["channel"]))
    for period, shift in (("2025-02", 1), ("2025-03", 4)):
        frame = make_scores(period)
        project.run(frame.assign(score=frame.score + 50 * shift * (frame.channel == "web")))
        assert "score (channel = web)" in project.read_page(f"{period}/index.html")
    assert project.get_results("2025-03")["score"]["status"] == "critical"


def test_open_period_is_marked_provisional_and_sends_no_all_clear(project, mailbox, set_clock):
    project.start(email=mailbox.build_settings(all_clear=True))
    set_clock("2025-03-15")
    project.run(make_scores("2025-02"))
    result = project.run(make_scores("2025-03", 700))
    assert len(mailbox.take_messages()) == 1
    assert "provisional" in result.out + result.err
    assert project.query("SELECT provisional, status FROM psi_runs ORDER BY period") == [(0, "stable"), (1, "stable")]
    assert project.get_results("2025-03")["score"]["provisional"]
    for page in ("index.html", "2025-03/models/loans.html", "2025-03/report.html"):
        assert "Provisional" in project.read_page(page)
    project("audit", "--period", "2025-03")

    set_clock("2025-04-15")
    project.run(make_scores("2025-03"))
    assert ["No alerts" in mail["Subject"] for mail in mailbox.messages] == [True]
    assert project.query_history("--as-reported", "--from", "2025-03")[0]["rows"] == 2000
    assert "Provisional" not in project.read_page("index.html")


@pytest.mark.parametrize("corrupt_frame", [lambda frame: frame.iloc[:0], lambda frame: frame.drop(columns="income")])
def test_provisional_result_does_not_replace_failed_complete_period(project, mailbox, set_clock, corrupt_frame):
    project.start(email=mailbox.build_settings())
    set_clock("2025-02-15")
    project.run(make_scores("2025-02"))
    set_clock("2025-03-15")
    corrupt_frame(make_scores("2025-02")).to_csv(project.directory / "data" / "2025-02.csv", index=False)
    project("run", "--period", "2025-02", code=1)
    assert project.query("SELECT status FROM psi_runs")[0][0] in ("no_data", "failed")
    assert [mail["To"] for mail in mailbox.messages] == ["committee@example.com"]


def test_provisional_alert_is_sent_again_when_period_is_complete(project, mailbox, set_clock):
    project.start(email=mailbox.build_settings())
    set_clock("2025-02-15")
    project.run(make_scores("2025-02", shift=1))
    set_clock("2025-03-15")
    project("run", "--period", "2025-02")
    assert ["provisional" in mail["Subject"] for mail in mailbox.messages] == [True, False]


def test_provisional_period_counts_as_skipped_and_sets_no_typical_volume(project, set_clock):
    project.start()
    set_clock("2025-02-15")
    project.run(make_scores("2025-02", 400))
    set_clock("2025-04-15")
    assert "February 2025" in project.run(make_scores("2025-03")).err
    assert project.query("SELECT alarms FROM psi_runs WHERE period = '2025-03'") == [("",)]


@pytest.mark.parametrize("slice_step", [1, -1])
def test_all_clear_does_not_depend_on_model_order(project, mailbox, slice_step):
    models = [make_model_settings(), make_model_settings("own", to=["ops@example.com"])][::slice_step]
    project.start(*models, email=mailbox.build_settings(all_clear=True, operators=["ops@example.com"]))
    project.run(make_scores("2025-02"))
    assert sorted(mail["To"] for mail in mailbox.messages) == ["committee@example.com", "ops@example.com"]


def test_no_intervention_is_recommended_when_every_alert_is_waived(project, mailbox):
    project.start(email=mailbox.build_settings(all_clear=True))
    project.run(make_scores("2025-02", shift=1))
    project("ack", "--period", "2025-02", *WAIVER_OPTIONS)
    project.run(make_scores("2025-03", shift=1))
    mail = mailbox.messages[1]
    assert "accepted" in mail["Subject"]
    for text in (get_text_body(mail), get_html_body(mail), project.read_page("index.html")):
        assert "intervene" not in text


@pytest.mark.parametrize(
    "models", [[make_model_settings()], [make_model_settings("first", score=None), make_model_settings(variables=[])]]
)
def test_missing_column_does_not_hide_critical_score_in_subject(project, mailbox, models):
    project.start(*models, email=mailbox.build_settings())
    project.run(make_scores("2025-02", shift=1).drop(columns="income"), code=1)
    assert "loans is critical (score" in mailbox.messages[0]["Subject"]
    assert "not measured" in mailbox.messages[0]["Subject"]


def test_model_wide_alarm_appears_in_run_output_and_named_queries(project, new_history):
    project.start(history=new_history())
    project.run(make_scores("2025-02"))
    rows = project.run(make_scores("2025-03", 600), "--format", "json").rows
    assert [(row["variable"], row["status"], row["alarms"]) for row in rows if row["alarms"]] == [
        (None, "warning", "volume")
    ]
    assert "warning,volume" in project("run", "--period", "2025-03", "--format", "csv").out
    (breach,) = project.query_history("--query", "first_breach")
    assert (breach["variable"], breach["period"], breach["alarms"]) == (None, "2025-03", "volume")
    assert [row["months_in_breach"] for row in project.query_history("--query", "months_in_breach")] == [1]
    assert project.query_history("--query", "first_breach", "--variable", "score") == []
