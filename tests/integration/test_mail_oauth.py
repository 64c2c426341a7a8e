"""OAuth2 logins against a loopback token endpoint and a real SMTP server, and hints for certificate errors."""

import json
import logging
import ssl
import sys
import threading
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from psi_monitor.config import load_config
from psi_monitor.notifications import oauth
from psi_monitor.notifications.mail import SmtpClient
from tests.support.mailbox import Mailbox
from tests.support.project import make_scores

DRIFTED_SCORES = make_scores("2025-02", shift=1)
SECRET = "Qx8~hunter2+Tr0ub/4dor"
# As long as an Entra token, which exceeds the length limit of an SMTP command.
TOKEN = "eyJ0eXAi." + "t0ken" * 300
SASL_RESPONSE = f"user=monitor@example.com\x01auth=Bearer {TOKEN}\x01\x01".encode()
BASE_EMAIL_SETTINGS = {"sender": "monitor@example.com", "to": "b@example.com", "ca_file": "ca.pem"}


class OAuthMailbox(Mailbox):
    def __init__(self, **options):
        super().__init__(**options)
        self.logins = []
        self.accepts_logins = True

    async def auth_XOAUTH2(self, server, arguments):
        self.logins.append(await server.challenge_auth(""))
        if self.accepts_logins and self.logins[-1] == SASL_RESPONSE:
            return AuthResult(success=True)
        await server.challenge_auth('{"status": "401"}')
        return AuthResult(success=False, handled=False, message=f"535 5.7.3 Bad {b64encode(SASL_RESPONSE).decode()}")


class TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request_body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append(dict(parse_qsl(request_body)))
        if self.server.response is None:
            self.server.shutdown_event.wait(30)
            return
        status, body = self.server.response
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


TOKEN_RESPONSE = 200, {"token_type": "Bearer", "expires_in": 3599, "access_token": TOKEN}


@pytest.fixture
def authority(project):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(project.directory / "ca.pem")
    return authority


def create_server_context(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    return context


@pytest.fixture
def token_endpoint(authority, monkeypatch, request):
    certificate = request.param(authority) if hasattr(request, "param") else authority.issue_cert("127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("CLIENT_SECRET", SECRET)
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenHandler) as server:
        server.socket = create_server_context(certificate).wrap_socket(server.socket, server_side=True)
        server.requests = []
        server.response = TOKEN_RESPONSE
        server.shutdown_event = threading.Event()
        server.url = f"https://127.0.0.1:{server.server_port}/token"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown_event.set()
        server.shutdown()


@pytest.fixture
def oauth_mailbox(authority, monkeypatch):
    # RFC 4954's limit on the length of an AUTH line. aiosmtpd has one limit for all lines.
    monkeypatch.setattr(SMTP, "line_length_limit", 12_288)
    context = create_server_context(authority.issue_cert("127.0.0.1"))
    with OAuthMailbox(tls_context=context, auth_required=True, auth_require_tls=True) as mailbox:
        yield mailbox


def build_email_settings(mailbox, token_endpoint, **overrides):
    client_settings = {"client_id": "app", "client_secret": "${CLIENT_SECRET}", "token_url": token_endpoint.url}
    return mailbox.build_settings(**{"security": "starttls", "ca_file": "ca.pem"} | client_settings | overrides)


def find_leaked_secrets(project, caplog, *outputs):
    """Return the start of each command output, log message or project file that contains a secret."""
    file_contents = [path.read_bytes().decode("latin-1") for path in project.directory.rglob("*") if path.is_file()]
    # The "mail." loggers belong to the test's SMTP server.
    log_messages = [record.getMessage() for record in caplog.records if not record.name.startswith("mail.")]
    secret_fragments = "hunter2", "t0ken", b64encode(SASL_RESPONSE).decode()[80:120]
    texts = [*map(repr, outputs), *log_messages, *file_contents]
    return [text[:300] for text in texts if any(fragment in text for fragment in secret_fragments)]


def test_client_credentials_log_in_as_sender(project, oauth_mailbox, token_endpoint, caplog):
    caplog.set_level(logging.DEBUG)
    project.start(email=build_email_settings(oauth_mailbox, token_endpoint))
    outputs = [project.run(DRIFTED_SCORES), project("check")]
    assert len(oauth_mailbox.messages) == 1
    assert oauth_mailbox.logins == [SASL_RESPONSE, SASL_RESPONSE]
    assert token_endpoint.requests[0] == {
        "grant_type": "client_credentials",
        "client_id": "app",
        "client_secret": SECRET,
        "scope": "https://outlook.office365.com/.default",
    }
    assert not find_leaked_secrets(project, caplog, *outputs)


@pytest.mark.parametrize("has_access_token", [False, True])
def test_oauth2_settings_are_read_from_airflow_connection(
    project, oauth_mailbox, token_endpoint, monkeypatch, has_access_token
):
    monkeypatch.setattr(oauth, "_ENTRA_URL", token_endpoint.url + "/{}")
    extra = {"auth_type": "oauth2", "client_id": "app", "client_secret": SECRET, "tenant_id": "bank", "scope": "mail"}
    query = urlencode({"__extra__": json.dumps(extra | {"access_token": TOKEN if has_access_token else None})})
    monkeypatch.setenv("AIRFLOW_CONN_MAIL", f"smtp://monitor%40example.com:old@127.0.0.1:{oauth_mailbox.port}?{query}")
    project.start(email=BASE_EMAIL_SETTINGS | {"connection": "mail", "sender": "reports@example.com"})
    project.run(DRIFTED_SCORES)
    assert len(oauth_mailbox.messages) == 1
    expected_requests = [] if has_access_token else [(SECRET, "mail")]
    assert [(form["client_secret"], form["scope"]) for form in token_endpoint.requests] == expected_requests


def test_tenant_id_selects_entra_endpoint(project):
    client_settings = {"tenant_id": "bank.example", "client_id": "app", "client_secret": SECRET}
    project.configure(email=BASE_EMAIL_SETTINGS | client_settings | {"host": "127.0.0.1"})
    smtp_client = SmtpClient.from_config(load_config(project.config), str)
    assert smtp_client.token_provider.token_url == "https://login.microsoftonline.com/bank.example/oauth2/v2.0/token"
    assert "hunter2" not in repr(smtp_client)


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        ((401, {"error": "invalid_client", "error_description": f"AADSTS7000215: not {SECRET}."}), "AADSTS7000215"),
        ((503, "busy"), "503"),
        ((200, f"<html>{TOKEN}</html>"), "contains no access_token"),
        ((200, {"id_token": TOKEN}), "contains no access_token"),
        ((200, [TOKEN]), "contains no access_token"),
        ((307, ""), "contains no access_token"),
        (None, "timed out after 2 seconds"),
    ],
)
@pytest.mark.slow
def test_mail_stays_pending_when_token_request_fails(
    project, oauth_mailbox, token_endpoint, caplog, monkeypatch, response, expected_message
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(oauth, "_TIMEOUT_SECONDS", 2)
    token_endpoint.response = response
    project.start(email=build_email_settings(oauth_mailbox, token_endpoint, to=["a@example.com", "b@example.com"]))
    run_output = project.run(DRIFTED_SCORES, code=1)
    check_output = project("check", "--format", "json", code=1)
    assert expected_message in run_output.err
    assert expected_message in check_output.out
    assert len(token_endpoint.requests) == 2
    assert oauth_mailbox.logins == []
    assert not find_leaked_secrets(project, caplog, run_output, check_output)
    token_endpoint.response = TOKEN_RESPONSE
    project("send")
    assert len(oauth_mailbox.messages) == 2


def test_rejected_token_is_redacted_and_mail_stays_pending(project, oauth_mailbox, token_endpoint, caplog):
    oauth_mailbox.accepts_logins = False
    project.start(email=build_email_settings(oauth_mailbox, token_endpoint))
    output = project.run(DRIFTED_SCORES, code=1)
    assert "5.7.3" in output.err
    assert "SMTP.SendAsApp" in output.err
    assert not find_leaked_secrets(project, caplog, output)
    oauth_mailbox.accepts_logins = True
    project("send")
    assert len(oauth_mailbox.messages) == 1


def test_client_secret_is_sent_only_to_verified_endpoint(project, oauth_mailbox, token_endpoint):
    project.start(email=build_email_settings(oauth_mailbox, token_endpoint, ca_file=None))
    assert "set email.ca_file" in project.run(DRIFTED_SCORES, code=1).err
    assert not token_endpoint.requests


def test_token_is_not_sent_to_server_without_starttls(project, token_endpoint):
    with OAuthMailbox(auth_require_tls=False) as mailbox:
        project.start(email=build_email_settings(mailbox, token_endpoint))
        assert "STARTTLS" in project.run(DRIFTED_SCORES, code=1).err
    assert not mailbox.logins


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"security": "none"}, "unencrypted"),
        ({"token_url": "http://127.0.0.1:1/token"}, "must start with https://"),
        ({"client_secret": None}, "requires client_id, client_secret"),
        ({"token_url": None}, "tenant_id or token_url"),
        ({"tenant_id": "bank"}, "not both"),
        ({"username": "u", "password": "p"}, "not both"),
    ],
)
def test_invalid_or_insecure_settings_are_rejected(project, oauth_mailbox, token_endpoint, overrides, expected_message):
    project.start()
    project.configure(email=build_email_settings(oauth_mailbox, token_endpoint, **overrides))
    output = project("check", "--format", "json", code=2)
    assert expected_message in output.out + output.err
    assert not token_endpoint.requests


def test_missing_oauth2_extra_is_reported(project, oauth_mailbox, token_endpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "authlib.integrations.requests_client", None)
    project.start(email=build_email_settings(oauth_mailbox, token_endpoint))
    assert ".[oauth2]" in project("check", "--format", "json", code=2).out


def issue_certificate_without_authority_key_id(authority):
    leaf = authority.issue_cert("127.0.0.1")
    original = x509.load_pem_x509_certificate(leaf.cert_chain_pems[0].bytes())
    extensions = [
        extension for extension in original.extensions if not isinstance(extension.value, x509.AuthorityKeyIdentifier)
    ]
    builder = x509.CertificateBuilder(
        issuer_name=original.issuer,
        subject_name=original.subject,
        public_key=original.public_key(),
        serial_number=1,
        not_valid_before=original.not_valid_before_utc.replace(tzinfo=None),
        not_valid_after=original.not_valid_after_utc.replace(tzinfo=None),
        extensions=extensions,
    )
    authority_key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    certificate = builder.sign(authority_key, hashes.SHA256())
    return trustme.LeafCert(leaf.private_key_pem.bytes(), certificate.public_bytes(serialization.Encoding.PEM), [])


def test_relay_certificate_without_authority_key_identifier_is_accepted(project, authority):
    with Mailbox(tls_context=create_server_context(issue_certificate_without_authority_key_id(authority))) as mailbox:
        project.start(email=mailbox.build_settings(security="starttls", ca_file="ca.pem"))
        project.run(DRIFTED_SCORES)
    assert len(mailbox.messages) == 1


@pytest.mark.parametrize("token_endpoint", [issue_certificate_without_authority_key_id], indirect=True)
def test_token_endpoint_certificate_without_authority_key_identifier_is_rejected(
    project, oauth_mailbox, token_endpoint
):
    project.start(email=build_email_settings(oauth_mailbox, token_endpoint))
    message = project.run(DRIFTED_SCORES, code=1).err
    assert "reissued" in message
    assert "ca_file" not in message
    assert not token_endpoint.requests


@pytest.mark.parametrize(
    ("issue_certificate", "expected_message"),
    [
        (lambda authority: authority.issue_cert("mail.example.com"), "name that is on the certificate"),
        (lambda authority: authority.issue_cert("127.0.0.1", not_after=datetime.now(UTC) - timedelta(1)), "renewed"),
        (lambda _: trustme.CA().issue_cert("127.0.0.1"), "must contain the root CA"),
        (lambda _: issue_certificate_without_authority_key_id(trustme.CA()), "must contain the root CA"),
    ],
)
def test_certificate_hint_matches_verification_error(project, authority, issue_certificate, expected_message):
    with Mailbox(tls_context=create_server_context(issue_certificate(authority))) as mailbox:
        project.start(email=mailbox.build_settings(security="starttls", ca_file="ca.pem"))
        message = project.run(DRIFTED_SCORES, code=1).err
    assert "set email.ca_file" not in message
    assert expected_message in message
    assert not mailbox.messages
