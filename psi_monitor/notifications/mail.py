"""Builds MIME messages and sends them through an SMTP server."""

import re
import smtplib
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email import policy
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid
from typing import Any

from psi_monitor.config.document import expand_env_references
from psi_monitor.config.schema import Config
from psi_monitor.connections.airflow import ConnectionResolver, load_airflow_connection
from psi_monitor.connections.redaction import redact_secrets, register_secret
from psi_monitor.errors import ConfigError, ErrorMessage, MonitorError
from psi_monitor.notifications.certificates import get_certificate_hint
from psi_monitor.notifications.oauth import TokenProvider, build_token_provider
from psi_monitor.records.notifications import EmailBody

MAX_MAIL_BYTES = 5_000_000
_DEFAULT_PORT_BY_SECURITY = {"starttls": 587, "tls": 465, "none": 25}
# The minimum timeouts of RFC 5321, section 4.5.3.2. With a shorter timeout after DATA, the client could resend a
# message that the server has already accepted.
_COMMAND_TIMEOUT_SECONDS = 5 * 60
_TRANSACTION_TIMEOUT_SECONDS = 10 * 60
_QUIT_TIMEOUT_SECONDS = 10

_MIN_PERMANENT_FAILURE_CODE = 500
_AUTHENTICATION_FAILED_CODE = 535
_MESSAGE_TOO_LARGE_CODES = (523, 552)
# The enhanced status codes 5.2.3 and 5.3.4 of RFC 3463.
_MESSAGE_TOO_LARGE_PATTERN = re.compile(r"\b5\.(2\.3|3\.4)\b")


class MailServerUnavailableError(MonitorError):
    """The connection or the login failed, so no message can be sent to any recipient."""


class MailRejectedError(MonitorError):
    """The server did not accept one message."""

    def __init__(self, recipient: str, code: int, reply: str, *, is_after_data: bool = False) -> None:
        super().__init__("mail.message_rejected", recipient=recipient, reply=redact_secrets(reply))
        self.is_permanent = code >= _MIN_PERMANENT_FAILURE_CODE
        # A size rejection does not require `is_after_data`: a server with the SIZE extension sends it before DATA.
        is_too_large = code in _MESSAGE_TOO_LARGE_CODES or bool(_MESSAGE_TOO_LARGE_PATTERN.search(reply))
        self.is_content_rejection = is_too_large or (self.is_permanent and is_after_data)


def build_mail(sender: str, recipient: str, body: EmailBody, now: datetime) -> bytes:
    """Serialise a message. The bytes include the Message-ID, so a resend after a crash is a detectable duplicate."""
    message = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    message["From"] = sender
    message["To"] = recipient
    # "=?" would start an RFC 2047 encoded word, which can contain a line break.
    message["Subject"] = " ".join(body.subject.split()).replace("=?", "= ?")
    message["Date"] = format_datetime(now)
    message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(body.text)
    if body.html:
        message.add_alternative(body.html, subtype="html")
        html_part = list(message.iter_parts())[-1]
        for name, image in body.images.items():
            html_part.add_related(image, "image", "png", cid=f"<{name}>", disposition="inline", filename=f"{name}.png")
    for filename, content in body.attachments.items():
        message.add_attachment(content, subtype="html", filename=filename, cte="base64")
    return message.as_bytes()


@dataclass
class SmtpClient:
    """An SMTP client that connects on first use, and reconnects after a failure."""

    host: str
    port: int
    security: str
    sender: str
    username: str | None
    password: str | None = field(repr=False)
    ca_file: str | None
    token_provider: TokenProvider | None = None
    _smtp: smtplib.SMTP | None = None

    @classmethod
    def from_config(cls, config: Config, resolve_connection: ConnectionResolver) -> SmtpClient:
        """Build a client from `config.email`, and from the Airflow Connection that it names, if any."""
        email = config.email
        assert email is not None
        host = email.host
        port = email.port
        security: str | None = email.security
        username = expand_env_references(email.username) if email.username else email.username
        password = expand_env_references(email.password.get_secret_value()) if email.password else None
        extra: dict[str, Any] = {}
        if email.connection:
            connection = load_airflow_connection(email.connection, resolve_connection)
            host = connection.host
            extra = connection.extra
            port = port or connection.port
            username = username or connection.login
            password = password or connection.password
            security = security or _infer_security(port, extra)
        register_secret(password)
        security = security or "starttls"
        token_provider = build_token_provider(email, extra)
        if token_provider:
            username = username or extra.get("from_email") or email.sender
            password = None
        client = cls(
            host=host or "",
            port=port or _DEFAULT_PORT_BY_SECURITY[security],
            security=security,
            sender=email.sender,
            username=username,
            password=password,
            ca_file=str(config.resolve_path(email.ca_file)) if email.ca_file else None,
            token_provider=token_provider,
        )
        client._validate_credentials()
        return client

    def connect(self) -> smtplib.SMTP:
        """Return the open connection, or connect and log in."""
        if self._smtp is not None:
            return self._smtp
        # Request a token for each connection, so that an expired token is never used.
        token = self.token_provider.get_access_token(self.ca_file) if self.token_provider else None
        try:
            # Loading the system's certificates takes longer than sending a mail.
            ssl_context = None if self.security == "none" else self._create_ssl_context()
            self._smtp = self._open_connection(ssl_context)
            if self.security == "starttls":
                self._smtp.starttls(context=ssl_context)
            self._smtp.ehlo_or_helo_if_needed()
            if self.username and token:
                _log_in_with_token(self._smtp, self.username, token)
            elif self.username and self.password:
                self._smtp.login(self.username, self.password)
        except (OSError, UnicodeError) as error:
            self.close()
            raise self._build_unavailable_error(error, has_token=bool(token)) from None
        return self._smtp

    def send_mail(self, recipient: str, content: bytes) -> None:
        try:
            smtp = self.connect()
            _set_timeout(smtp, _TRANSACTION_TIMEOUT_SECONDS)
            smtp.sendmail(self.sender, [recipient], content)
        except OSError as error:
            self.close()
            raise _build_rejected_error(recipient, error) from None

    def close(self) -> None:
        smtp = self._smtp
        self._smtp = None
        if smtp:
            with suppress(OSError):
                _set_timeout(smtp, _QUIT_TIMEOUT_SECONDS)
                smtp.quit()
            smtp.close()

    def _validate_credentials(self) -> None:
        if self.security == "none" and self.token_provider:
            raise ConfigError("mail.unencrypted_token")
        if self.security == "none" and self.password:
            raise ConfigError("mail.unencrypted_password")
        if bool(self.username) != bool(self.password or self.token_provider):
            raise ConfigError("mail.incomplete_credentials")

    def _create_ssl_context(self) -> ssl.SSLContext:
        ssl_context = ssl.create_default_context(cafile=self.ca_file)
        # Disable the strict checks, because a relay's certificate often lacks a field that RFC 5280 requires, and
        # rejecting the certificate would block alerts.
        ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return ssl_context

    def _open_connection(self, ssl_context: ssl.SSLContext | None) -> smtplib.SMTP:
        if self.security == "tls":
            return smtplib.SMTP_SSL(self.host, self.port, timeout=_COMMAND_TIMEOUT_SECONDS, context=ssl_context)
        return smtplib.SMTP(self.host, self.port, timeout=_COMMAND_TIMEOUT_SECONDS)

    def _build_unavailable_error(self, error: OSError | UnicodeError, *, has_token: bool) -> MailServerUnavailableError:
        address = f"{self.host}:{self.port}"
        if isinstance(error, UnicodeError):
            return MailServerUnavailableError("mail.non_ascii_credentials", address=address)
        is_login_rejected = (
            isinstance(error, smtplib.SMTPAuthenticationError) and error.smtp_code == _AUTHENTICATION_FAILED_CODE
        )
        hint: str
        if has_token and is_login_rejected:
            hint = ErrorMessage("mail.exchange_permission_hint", username=self.username)
        elif isinstance(error, smtplib.SMTPNotSupportedError) and "STARTTLS" in str(error):
            hint = ErrorMessage("mail.starttls_unsupported_hint")
        else:
            hint = get_certificate_hint(error, self.ca_file)
        cause = redact_secrets(str(error)).rstrip(".")
        return MailServerUnavailableError("mail.server_unavailable", address=address, cause=cause, hint=hint)


def _infer_security(port: int | None, extra: Mapping[str, Any]) -> str:
    """Return the `security` setting that corresponds to an Airflow Connection's port and extras."""
    is_implicit_tls_disabled = str(extra.get("disable_ssl")).lower() == "true"
    is_starttls_disabled = str(extra.get("disable_tls")).lower() == "true"
    if is_implicit_tls_disabled:
        return "none" if is_starttls_disabled else "starttls"
    if is_starttls_disabled or port == _DEFAULT_PORT_BY_SECURITY["tls"]:
        return "tls"
    return "starttls"


def _log_in_with_token(smtp: smtplib.SMTP, username: str, token: str) -> None:
    credentials = f"user={username}\x01auth=Bearer {token}\x01\x01"
    register_secret(b64encode(credentials.encode()).decode())
    # A second challenge carries the details of a failure, and must be answered with an empty line.
    responses = iter([credentials])
    # Send no initial response, because a token may exceed the length limit of the AUTH command line.
    smtp.auth("XOAUTH2", lambda challenge=None: next(responses, ""), initial_response_ok=False)


def _set_timeout(smtp: smtplib.SMTP, timeout_seconds: int) -> None:
    if smtp.sock:
        smtp.sock.settimeout(timeout_seconds)


def _build_rejected_error(recipient: str, error: OSError) -> MailRejectedError:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        error = smtplib.SMTPResponseException(*error.recipients[recipient])
    if not isinstance(error, smtplib.SMTPResponseException):
        return MailRejectedError(recipient, code=0, reply=str(error))
    reply_text = error.smtp_error.decode(errors="replace") if isinstance(error.smtp_error, bytes) else ""
    return MailRejectedError(
        recipient,
        code=error.smtp_code,
        reply=f"{error.smtp_code} {reply_text}",
        is_after_data=isinstance(error, smtplib.SMTPDataError),
    )
