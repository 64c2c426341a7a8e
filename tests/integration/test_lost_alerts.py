"""A stable period sends no notification, so no failure may suppress one."""

from contextlib import contextmanager
from unittest.mock import patch

import pandas as pd
import pytest

from psi_monitor.reporting.text.summaries import SummaryBuilder
from tests.support.clock import get_last_complete_month
from tests.support.mailbox import Mailbox, get_text_body
from tests.support.project import make_model_settings, make_scores

DRIFTED_SCORES = make_scores("2025-02", shift=1)


def make_grades(period, a_count, b_count):
    return pd.DataFrame({"month": period, "grade": ["A"] * a_count + ["B"] * b_count})


def write_custom_template(project, name, text):
    path = project.directory / "custom" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    project.configure(templates="custom")


@contextmanager
def simulate_kill_before_publishing():
    with patch("psi_monitor.commands.run.publish_period", side_effect=SystemExit(137)):
        yield


def test_model_without_score_is_notified_when_volume_also_changes(project, mailbox):
    project.start(
        make_model_settings(score=None, variables=["grade"]),
        development=make_grades("2025-01", 300, 300),
        email=mailbox.build_settings(),
    )
    project.run(make_grades("2025-02", 300, 300))
    project.run(make_grades("2025-03", 1800, 200))
    (mail,) = mailbox.messages
    assert "loans is critical (grade" in mail["Subject"]
    assert "against a usual 600" in get_text_body(mail)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("email.html.j2", "{{ 1 // 0 }}"),
        ("email.txt.j2", "{% if %}"),
        ("report.html.j2", "{{ nothing }}"),
        ("portfolio.html.j2", "{{ models[5].name }}"),
        ("messages/en.yaml", 'subject: "{nothing}"'),
        ("messages/en.yaml", "action_critical: [a, list]"),
        ("messages/en.yaml", "- not: [valid"),
    ],
)
@pytest.mark.slow
def test_broken_template_fails_check_and_blocks_no_email(project, mailbox, name, text):
    project.start(make_model_settings(), make_model_settings("quiet", score=None), email=mailbox.build_settings())
    write_custom_template(project, name, text)
    checks = {row["check"]: row["ok"] for row in project("check", "--format", "json", code=2).rows}
    assert not checks["templates"]
    project.run(DRIFTED_SCORES, code=1)
    (mail,) = mailbox.messages
    assert "critical" in mail["Subject"]
    assert "loans: Critical" in get_text_body(mail)
    assert "quiet" in get_text_body(mail)
    for page in ("index.html", "2025-02/index.html", "2025-02/models/loans.html"):
        assert "Critical" in project.read_page(page)


def test_check_detects_broken_message_of_rare_alarm(project):
    project.start()
    write_custom_template(project, "messages/en.yaml", 'says_undated: "{count} rows lost their date"')
    assert "says_undated" in project("check", code=2).out


def test_summary_error_in_one_model_does_not_affect_other_pages(project, mailbox, monkeypatch):
    def build_faulty_summary(self, view, *alerts, original=SummaryBuilder.build_summary):
        if view.name == "loans":
            raise StopIteration
        return original(self, view, *alerts)

    project.start(make_model_settings(), make_model_settings("other"), email=mailbox.build_settings())
    monkeypatch.setattr(SummaryBuilder, "build_summary", build_faulty_summary)
    assert "StopIteration" in project.run(DRIFTED_SCORES, code=1).err
    assert "loans: Critical" in get_text_body(mailbox.messages[0])
    assert "Scores rose" in project.read_page("2025-02/models/other.html")


@pytest.mark.parametrize("recovery_command", [("send",), ("run", "--period", "2025-03")])
def test_notification_stays_pending_when_run_is_killed_after_storing(project, mailbox, recovery_command):
    project.start(email=mailbox.build_settings())
    project.load(make_scores("2025-03"))
    with simulate_kill_before_publishing():
        project.run(DRIFTED_SCORES, code=137)
    assert project("status", "--format", "json", code=1).rows[0]["mail_owed"] == 1
    project(*recovery_command)
    assert ["February 2025: loans is critical" in mail["Subject"] for mail in mailbox.messages] == [True]
    assert "Critical" in project.read_page("2025-02/index.html")
    assert project("status", "--format", "json", code=None).rows[0]["mail_owed"] == 0


@pytest.mark.parametrize("all_clear", [False, True])
@pytest.mark.parametrize(
    "no_send_options", [("--from", "2025-02", "--to", "2025-02"), ("--period", "2025-02", "--no-send")]
)
def test_restatement_without_sending_leaves_correction_pending(project, mailbox, all_clear, no_send_options):
    project.start(email=mailbox.build_settings(all_clear=all_clear))
    project.run(make_scores("2025-02"))
    mailbox.take_messages()
    project.load(DRIFTED_SCORES)
    assert "psi-monitor send" in project("run", *no_send_options).err
    assert not mailbox.messages
    project("send")
    assert ["loans is critical" in mail["Subject"] for mail in mailbox.messages] == [True]


def test_backfill_and_new_recipient_create_no_notifications(project, mailbox):
    project.start(make_model_settings(), make_model_settings("later"), email=mailbox.build_settings())
    project.run(DRIFTED_SCORES, "--model", "loans")
    mailbox.take_messages()
    project.configure(email=mailbox.build_settings(to=["committee@example.com", "new@example.com"]))
    project.load(make_scores("2025-03", shift=1))
    project("run", "--from", "2025-02", "--to", "2025-02")
    project.run(make_scores("2025-03", shift=2), "--no-send")
    project("send")
    assert not mailbox.messages


def test_permanent_rejection_blocks_no_later_email_and_notifies_operators(project, mailbox):
    project.start(email=mailbox.build_settings(operators=["ops@example.com"]))
    mailbox.get_rejection = lambda mail: (
        "554 5.7.1 Policy" if mail["To"] != "ops@example.com" and "Feb" in mail["Subject"] else None
    )
    project.run(DRIFTED_SCORES, code=1)
    project.run(make_scores("2025-03", shift=1), code=1)
    notice, march_mail = mailbox.take_messages()
    assert (notice["To"], march_mail["To"]) == ("ops@example.com", "committee@example.com")
    assert "committee@example.com" in notice["Subject"]
    assert "5.7.1 Policy" in get_text_body(notice)
    mailbox.get_rejection = lambda mail: None
    project("send")
    assert ["February" in mail["Subject"] for mail in mailbox.messages] == [True]


def test_rejected_email_is_not_delivered_after_its_correction(project, mailbox):
    project.start(email=mailbox.build_settings())
    mailbox.get_rejection = lambda mail: "451 Try later" if "critical" in mail["Subject"] else None
    project.run(DRIFTED_SCORES, code=1)
    project.run(make_scores("2025-02", shift=0.38), "--reason", "Wrong extract", "--approved-by", "CRO", code=None)
    mailbox.get_rejection = lambda mail: None
    project("send")
    assert ["at watch" in mail["Subject"] for mail in mailbox.messages] == [True]


@pytest.mark.parametrize(("max_bytes", "has_html"), [(15_000, True), (3000, False)])
def test_oversized_email_is_resent_in_smaller_variant(project, max_bytes, has_html):
    with Mailbox(data_size_limit=max_bytes) as mailbox:
        project.start(email=mailbox.build_settings())
        project.run(DRIFTED_SCORES)
        project("send")
    (mail,) = mailbox.messages
    assert "loans is critical" in mail["Subject"]
    assert "Update" not in mail["Subject"]
    assert not [part for part in mail.walk() if part.is_attachment()]
    assert bool(mail.get_body(["html"])) == has_html
    assert "The attached" not in get_text_body(mail)


def test_oversized_attachment_is_omitted(project, mailbox):
    project.start(email=mailbox.build_settings())
    write_custom_template(project, "report.html.j2", "{{ 'x' * 4000000 }}")
    project.run(DRIFTED_SCORES)
    assert len(mailbox.raw_messages[0]) < 100_000
    assert "not attached" in get_text_body(mailbox.messages[0])


def test_skipped_periods_are_reported_once_even_without_alerts(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.run(make_scores("2025-02"))
    result = project.run(make_scores("2025-05"))
    project.run(make_scores("2025-06"))
    (mail,) = mailbox.messages
    for text in (result.err, get_text_body(mail), project.read_page("2025-05/index.html")):
        assert "March 2025 to April 2025" in text


def test_status_reports_missed_runs_and_overdue_actions(project, monkeypatch):
    last_period = get_last_complete_month()
    first_period = last_period.shift(-3)
    skipped_period = last_period.shift(-2)
    previous_period = last_period.shift(-1)
    project.start(schedule={"day": 28, "wait_hours": 480})
    project.run(make_scores(first_period, shift=1))
    project("ack", "--period", first_period, "--owner", "A", "--note", "B", "--due", "2025-01-31")
    project.run(make_scores(previous_period))
    (row,) = project("status", "--format", "json", code=1).rows
    assert row == {
        "model": "loans",
        "period": previous_period,
        "status": "stable",
        "provisional": False,
        "never_run": f"{skipped_period},{last_period}",
        "mail_owed": 0,
        "actions_open": 1,
        "actions_overdue": 1,
        "ok": False,
    }
    project.run(make_scores(skipped_period))
    project("status")
    project.configure(schedule={"day": 1, "hour": 0, "wait_hours": 0})
    assert last_period in project("status", code=1).out


def test_status_reports_not_run_for_model_without_runs(project):
    project.start()
    assert project("status", "--format", "json", code=1).rows[0]["status"] == "not_run"
