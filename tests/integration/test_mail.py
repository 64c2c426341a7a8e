"""Mail is delivered over real SMTP exactly once, to the subscribed recipients, without exposing credentials."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from tests.support.mailbox import Mailbox, get_text_body
from tests.support.project import make_model_settings, make_scores

DRIFTED_SCORES = make_scores("2025-02", shift=1)


def take_recipient_names(mailbox):
    """Empty `mailbox`, and return the sorted local parts of its recipients' addresses."""
    return sorted(message["To"].partition("@")[0] for message in mailbox.take_messages())


def test_late_data_sends_update_that_lists_changes(project, mailbox):
    project.start(email=mailbox.build_settings())
    project("run", "--period", "2025-02", code=1)
    project("run", "--period", "2025-02", code=1)
    project.run(DRIFTED_SCORES)
    project.run(make_scores("2025-02"), "--reason", "Wrong extract", "--approved-by", "CRO")
    first_message, late_data_message, restatement_message = mailbox.messages
    assert ["Update" in message["Subject"] for message in (first_message, late_data_message, restatement_message)] == [
        False,
        True,
        True,
    ]
    assert "whole model: was without data, now without an alert" in get_text_body(late_data_message)
    assert "score: was without data, now critical" in get_text_body(late_data_message)
    assert "score: was critical" in get_text_body(restatement_message)


def test_update_reports_one_status_change_for_the_model(project, mailbox):
    project.start(email=mailbox.build_settings())
    project("run", "--period", "2025-02", code=1)
    project.run(make_scores("2025-02", 300))
    status_lines = [line for line in get_text_body(mailbox.messages[-1]).splitlines() if "whole model: was" in line]
    assert len(status_lines) == 1
    assert "was without data, now at" in status_lines[0]


def test_server_without_starttls_gives_configuration_hint(project, mailbox):
    project.start(email=mailbox.build_settings() | {"security": "starttls"})
    assert "by server. Set email.security" in project.run(DRIFTED_SCORES, code=1).err


def test_mail_stays_pending_while_server_is_down(project):
    mailbox = Mailbox()
    project.start(email=mailbox.build_settings())
    assert "Can't connect or log in" in project.run(DRIFTED_SCORES, code=1).err
    assert "still pending 1" in project("send", code=1).err
    with mailbox:
        project("send")
        project("run", "--period", "2025-02")
    assert len(mailbox.messages) == 1
    assert project.query("SELECT content, attempts FROM monitor_outbox WHERE sent_at IS NOT NULL") == [
        (mailbox.raw_messages[0], 3)
    ]


def test_rejected_recipient_does_not_block_other_recipients(project, mailbox):
    project.start(email=mailbox.build_settings(to=["a@example.com", "b@example.com", "c@example.com"]))
    mailbox.rejected_recipients = {"b@example.com"}
    project.run(DRIFTED_SCORES, code=1)
    assert take_recipient_names(mailbox) == ["a", "c"]
    mailbox.rejected_recipients = set()
    project("send")
    assert take_recipient_names(mailbox) == ["b"]


def test_mail_is_routed_by_model_level_and_failure(project, mailbox):
    addresses = ["analyst@example.com", {"address": "committee@example.com", "level": "warning"}]
    models = make_model_settings(), make_model_settings("other", score=None, to=["owner@example.com"])
    project.start(*models, email=mailbox.build_settings(to=addresses, operators=["ops@example.com"]))
    project.run(make_scores("2025-02", shift=0.38))
    assert take_recipient_names(mailbox) == ["analyst"]
    project.run(make_scores("2025-03", shift=1))
    assert take_recipient_names(mailbox) == ["analyst", "committee"]
    project("run", "--period", "2025-04", code=1)
    assert not any(
        b"loans" in message.as_bytes() for message in mailbox.messages if message["To"] == "owner@example.com"
    )
    assert take_recipient_names(mailbox) == ["analyst", "committee", "ops", "owner"]


def test_all_clear_is_sent_only_after_every_model_has_run(project, mailbox):
    project.start(
        make_model_settings(),
        make_model_settings("other"),
        email=mailbox.build_settings(all_clear=True, operators=["ops@example.com"]),
    )
    project.run(make_scores("2025-02"), "--model", "loans")
    assert not mailbox.messages
    project("run", "--period", "2025-02")
    project("run", "--period", "2025-02")
    assert take_recipient_names(mailbox) == ["committee"]


@pytest.fixture
def create_authenticating_mailbox(project):
    """Return a factory of mailboxes that require a login and have a certificate from a private CA."""
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    logins = []
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(project.directory / "ca.pem")

    def authenticate(server, session, envelope, mechanism, login):
        logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=logins[-1] == ("monitor", "s3cret/@pass"), handled=False)

    def create_mailbox(security):
        options_by_security = {
            "starttls": {"tls_context": context, "require_starttls": True},
            "tls": {"ssl_context": context},
        }
        mailbox = Mailbox(authenticator=authenticate, auth_require_tls=False, **options_by_security.get(security, {}))
        mailbox.logins = logins
        return mailbox

    return create_mailbox


CREDENTIALS = {"username": "monitor", "password": "s3cret/@pass"}


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_credentials_are_sent_only_to_verified_server(project, create_authenticating_mailbox, security):
    with create_authenticating_mailbox(security) as mailbox:
        project.start(email=mailbox.build_settings(security=security, **CREDENTIALS))
        assert "ca_file" in project.run(DRIFTED_SCORES, code=1).err
        assert not mailbox.logins
        project.configure(email=mailbox.build_settings(security=security, ca_file="ca.pem", **CREDENTIALS))
        project("send")
    assert mailbox.logins == [tuple(CREDENTIALS.values())]
    assert len(mailbox.messages) == 1


def test_password_is_not_sent_to_server_without_starttls(project, create_authenticating_mailbox):
    with create_authenticating_mailbox("none") as mailbox:
        project.start(email=mailbox.build_settings(security=None, **CREDENTIALS))
        assert "STARTTLS" in project.run(DRIFTED_SCORES, code=1).err
    assert not mailbox.logins


def test_credentials_are_read_from_airflow_connection(project, create_authenticating_mailbox, monkeypatch):
    with create_authenticating_mailbox("starttls") as mailbox:
        monkeypatch.setenv("AIRFLOW_CONN_MAIL", f"smtp://monitor:s3cret%2F%40pass@127.0.0.1:{mailbox.port}")
        project.start(
            email={"connection": "mail", "ca_file": "ca.pem", "sender": "a@example.com", "to": "b@example.com"}
        )
        project.run(DRIFTED_SCORES)
    assert mailbox.logins == [tuple(CREDENTIALS.values())]


def test_chat_message_is_retried_through_outbox(project):
    posts = []
    status_codes = [500, 200]

    class WebhookHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status_codes.pop(0))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), WebhookHandler) as webhook_server:
        threading.Thread(target=webhook_server.serve_forever, daemon=True).start()
        chat = {"name": "team", "url": f"json://127.0.0.1:{webhook_server.server_port}/token"}
        project.start(chat=[chat], reports_url="https://reports.example.com")
        project.run(DRIFTED_SCORES, code=1)
        project("send")
        project("run", "--period", "2025-02")
        webhook_server.shutdown()
    expected_message = "loans is critical\nhttps://reports.example.com/2025-02/index.html"
    assert [post["message"] for post in posts] == [expected_message, expected_message]


@pytest.mark.parametrize(
    "url",
    [
        "slack://T0000000A/B0000000A/abcdefghijklmnopqrstuvwx",
        "workflows://teams.example.com:443/abcdef0123/signature",
        "dingtalk://abcdef0123456789",
        "wecombot://abcdef0123456789",
        "feishu://abcdef0123456789",
    ],
)
def test_check_accepts_url_of_each_chat_service(project, url):
    project.start(chat=[{"name": "team", "url": url}])
    assert "well formed" in project("check").out
