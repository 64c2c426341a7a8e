"""An alert stays pending until it has reached a recipient, and reaches each recipient once."""

import asyncio
import smtplib
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from psi_monitor import Monitor
from tests.support.mailbox import Mailbox, get_html_body, get_text_body
from tests.support.project import Project, make_model_settings, make_scores

DRIFTED_SCORES = make_scores("2025-02", shift=1)
CATCH_UP_COMMAND = ("run", "--from", "2025-03", "--to", "2025-04")


def get_pending_count(project):
    return project("status", "--format", "json", code=None).rows[0]["mail_owed"]


def take_subjects(mailbox):
    return [(mail["To"], mail["Subject"].split(" (")[0]) for mail in mailbox.take_messages()]


def has_attachment(mail):
    return any(part.is_attachment() for part in mail.walk())


@pytest.fixture
def notified_project(project, mailbox):
    """Return a project whose last sending run was for February. March has drift, and is loaded but not run."""
    project.start(email=mailbox.build_settings(all_clear=True))
    project.run(make_scores("2025-02"))
    project.load(make_scores("2025-03", shift=1), make_scores("2025-04"), make_scores("2025-05"))
    mailbox.take_messages()
    return project


def test_catch_up_range_leaves_alerts_pending_but_no_all_clear(notified_project, mailbox):
    assert "psi-monitor send" in notified_project(*CATCH_UP_COMMAND).err
    assert (mailbox.messages, get_pending_count(notified_project)) == ([], 1)
    notified_project("send")
    assert take_subjects(mailbox) == [("committee@example.com", "[PSI] March 2025: loans is critical")]
    notified_project(*CATCH_UP_COMMAND)
    assert get_pending_count(notified_project) == 0


def test_catch_up_range_with_no_send_leaves_nothing_pending(notified_project):
    notified_project(*CATCH_UP_COMMAND, "--no-send")
    assert get_pending_count(notified_project) == 0


def test_catch_up_ranges_may_run_in_reverse(notified_project):
    for period in ("2025-04", "2025-03"):
        notified_project("run", "--from", period, "--to", period)
    assert get_pending_count(notified_project) == 1


def test_range_that_backfills_skipped_periods_leaves_their_alerts_pending(notified_project):
    notified_project("run", "--period", "2025-05")
    notified_project(*CATCH_UP_COMMAND)
    assert get_pending_count(notified_project) == 1


def test_first_backfill_and_earlier_periods_leave_nothing_pending(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.load(DRIFTED_SCORES, make_scores("2025-03", shift=1))
    project("run", "--from", "2025-03", "--to", "2025-03")
    project.run(make_scores("2025-04"))
    project("run", "--from", "2025-02", "--to", "2025-03")
    assert get_pending_count(project) == 0


def test_undelivered_alert_is_rerouted_to_corrected_address_once(project, mailbox):
    project.start(email=mailbox.build_settings(to=["comittee@example.com"], operators=["ops@example.com"]))
    mailbox.rejected_recipients.add("comittee@example.com")
    project.run(DRIFTED_SCORES, code=1)
    mailbox.take_messages()
    project.configure(email=mailbox.build_settings(operators=["ops@example.com"]))
    assert get_pending_count(project) == 1
    project("send")
    assert take_subjects(mailbox) == [("committee@example.com", "[PSI] February 2025: loans is critical")]
    project.configure(email=mailbox.build_settings(to=["committee@example.com", "new@example.com"]))
    project("send")
    assert (mailbox.messages, get_pending_count(project)) == ([], 0)


def test_delivered_alert_is_not_sent_to_a_replacement_address(project, mailbox):
    project.start(email=mailbox.build_settings(to=["committee@example.com", "left@example.com"]))
    mailbox.rejected_recipients.add("left@example.com")
    project.run(DRIFTED_SCORES, code=1)
    mailbox.take_messages()
    project.configure(email=mailbox.build_settings(to=["committee@example.com", "new@example.com"]))
    project("send")
    assert not mailbox.messages


def test_pending_alert_is_rerouted_before_its_message_is_enqueued(notified_project, mailbox):
    notified_project(*CATCH_UP_COMMAND)
    notified_project.configure(email=mailbox.build_settings(to=["new@example.com"]))
    notified_project("send")
    assert take_subjects(mailbox) == [("new@example.com", "[PSI] March 2025: loans is critical")]


@pytest.mark.parametrize("is_queued", [False, True])
def test_shared_history_keeps_pending_alerts_of_other_config(notified_project, mailbox, tmp_path, is_queued):
    other_project = Project(tmp_path / "other")
    other_project.config = other_project.directory / "other.yaml"
    other_project.start(
        make_model_settings("cards"),
        history=f"sqlite:///{notified_project.directory}/history.db",
        email=mailbox.build_settings(),
    )
    mailbox.get_rejection = lambda mail: "451 Try later" if "loans" in mail["Subject"] else None
    send_options = ["--send"] if is_queued else []
    notified_project(*CATCH_UP_COMMAND, *send_options, code=None)
    other_project.run(make_scores("2025-03", shift=1), code=None)
    mailbox.get_rejection = lambda mail: None
    notified_project("send")
    subjects = [subject for _, subject in take_subjects(mailbox) if "March" in subject]
    assert subjects == ["[PSI] March 2025: cards is critical", "[PSI] March 2025: loans is critical"]


def test_permanent_rejection_of_the_attachment_sends_the_mail_without_it(project, mailbox):
    project.start(email=mailbox.build_settings())
    mailbox.get_rejection = lambda mail: "550 5.7.1 Attachment type not allowed" if has_attachment(mail) else None
    project.run(DRIFTED_SCORES)
    project("send")
    (mail,) = mailbox.messages
    assert "loans is critical" in get_html_body(mail)
    assert "too large" not in get_text_body(mail)


@pytest.mark.parametrize("reply", ["554 5.7.1 Policy", "552 5.3.4 Too large"])
def test_mail_rejected_in_every_format_is_delivered_once_when_the_server_recovers(project, mailbox, reply):
    project.start(email=mailbox.build_settings())
    mailbox.get_rejection = lambda mail: reply
    assert "Messages pending: 1." in project.run(DRIFTED_SCORES, code=1).err
    mailbox.get_rejection = lambda mail: None
    project("send")
    assert list(map(has_attachment, mailbox.messages)) == [True]


def test_attach_false_sends_html_without_the_report(project, mailbox):
    project.start(email=mailbox.build_settings(attach=False))
    project.run(DRIFTED_SCORES)
    (mail,) = mailbox.messages
    assert not has_attachment(mail)
    assert "loans is critical" in get_html_body(mail)


def test_smtp_timeouts_are_at_least_those_of_rfc_5321(project, mailbox):
    timeouts = {}

    def read_reply(smtp, original=smtplib.SMTP.getreply):
        timeout = smtp.sock.gettimeout()
        code, text = original(smtp)
        timeouts["end_of_data" if mailbox.messages and code == 250 else code] = timeout
        return code, text

    project.start(email=mailbox.build_settings())
    with patch.object(smtplib.SMTP, "getreply", read_reply):
        project.run(DRIFTED_SCORES)
    assert min(timeouts[220], timeouts[250], timeouts[354]) >= 5 * 60
    assert timeouts["end_of_data"] >= 10 * 60


class SlowMailbox(Mailbox):
    def __init__(self):
        super().__init__()
        self.data_received = threading.Event()
        self.reply_allowed = threading.Event()

    async def handle_DATA(self, server, session, envelope):
        self.data_received.set()
        await asyncio.to_thread(self.reply_allowed.wait, 120)
        return await super().handle_DATA(server, session, envelope)


def test_slow_server_blocks_no_writer_and_concurrent_senders_deliver_once(project, new_history):
    with SlowMailbox() as mailbox, ThreadPoolExecutor() as executor:
        project.start(email=mailbox.build_settings(), history=new_history())
        project.load(DRIFTED_SCORES)
        try:
            first_sender = executor.submit(Monitor.from_file(project.config).run, "2025-02")
            assert mailbox.data_received.wait(120)
            second_sender = executor.submit(Monitor.from_file(project.config).send)
            executor.submit(Monitor.from_file(project.config).ack, None, "2025-02", owner="A", note="B").result(30)
        finally:
            mailbox.reply_allowed.set()
        assert first_sender.result().sent + second_sender.result().sent == ["committee@example.com"]
    assert len(mailbox.messages) == 1


def test_chat_names_that_differ_only_in_case_are_rejected(project):
    project.configure(chat=[{"name": name, "url": "json://127.0.0.1"} for name in ("Risk", "risk")])
    assert 'the chat "risk" more than once' in project("check", code=2).err


def test_operators_do_not_get_the_inconclusive_notice(project, mailbox):
    project.start(email=mailbox.build_settings(operators=["ops@example.com"]), alarms={"volume": "off"})
    for period in ("2025-02", "2025-03", "2025-04"):
        project.run(make_scores(period, 60))
    assert [mail["To"] for mail in mailbox.messages] == ["committee@example.com"]


def test_undelivered_removal_notice_is_rerouted_to_corrected_address(project, mailbox):
    project.start(
        make_model_settings(), make_model_settings("cards"), email=mailbox.build_settings(to=["comittee@example.com"])
    )
    mailbox.rejected_recipients.add("comittee@example.com")
    project.run(make_scores("2025-02"))
    project.configure(make_model_settings())
    project.run(make_scores("2025-03"), code=1)
    project.configure(email=mailbox.build_settings())
    project("send")
    assert ["cards: It is no longer monitored" in get_text_body(mail) for mail in mailbox.messages] == [True]


def test_pending_alert_waits_for_a_recipient_of_its_level(notified_project, mailbox):
    notified_project(*CATCH_UP_COMMAND)
    for recipients in ([], ["new@example.com"]):
        notified_project.configure(email=mailbox.build_settings(to=recipients, operators=["ops@example.com"]))
        notified_project("send")
    assert take_subjects(mailbox) == [("new@example.com", "[PSI] March 2025: loans is critical")]


def test_sending_run_with_rejected_restatement_sends_the_stored_alert(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.run(DRIFTED_SCORES, "--no-send")
    project.run(make_scores("2025-02"), code=2)
    assert take_subjects(mailbox) == [("committee@example.com", "[PSI] February 2025: loans is critical")]
