"""Obtains the OAuth2 access token for an SMTP login."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from psi_monitor.config.document import expand_env_references
from psi_monitor.config.schema import EmailSettings
from psi_monitor.connections.redaction import redact_secrets, register_secret
from psi_monitor.errors import ConfigError, MonitorError
from psi_monitor.notifications.certificates import get_certificate_hint

_ENTRA_URL = "https://login.microsoftonline.com/{}/oauth2/v2.0/token"
_EXCHANGE_SCOPE = "https://outlook.office365.com/.default"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class StaticTokenProvider:
    """A provider of a token that is stored in an Airflow Connection and refreshed externally."""

    access_token: str = field(repr=False)

    def get_access_token(self, ca_file: str | None) -> str:
        return self.access_token


@dataclass(frozen=True)
class ClientCredentialsTokenProvider:
    """A provider that requests each token with the client credentials grant."""

    token_url: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str

    def get_access_token(self, ca_file: str | None) -> str:
        # Authlib is used because requests-oauthlib logs the client secret and the token.
        try:
            from authlib.integrations.requests_client import OAuth2Session, OAuthError
            from requests import Timeout
        except ImportError:
            raise ConfigError("mail.oauth_extra_missing") from None

        redacted_url = redact_secrets(self.token_url)
        try:
            with OAuth2Session(self.client_id, self.client_secret, "client_secret_post", scope=self.scope) as session:
                response = session.fetch_token(
                    self.token_url,
                    grant_type="client_credentials",
                    timeout=_TIMEOUT_SECONDS,
                    verify=ca_file or True,
                    # A redirect could send the client secret to another host, or without TLS.
                    allow_redirects=False,
                )
            token = response.get("access_token")
            if token and isinstance(token, str):
                register_secret(token)
                return token
        except Timeout:
            raise MonitorError("mail.oauth_timeout", url=redacted_url, timeout_seconds=_TIMEOUT_SECONDS) from None
        except ValueError, TypeError:
            # The malformed response is omitted from the error message, because it may contain a token.
            pass
        except (OAuthError, OSError) as error:
            cause = " ".join(redact_secrets(str(error)).split()).rstrip(".")
            hint = get_certificate_hint(error, ca_file)
            raise MonitorError("mail.oauth_request_failed", url=redacted_url, cause=cause, hint=hint) from None
        raise MonitorError("mail.oauth_token_missing", url=redacted_url)


TokenProvider = ClientCredentialsTokenProvider | StaticTokenProvider


def build_token_provider(email: EmailSettings, extra: Mapping[str, Any]) -> TokenProvider | None:
    """Return the token provider, or None if OAuth2 is not configured.

    The settings in `email` take precedence over `extra`, the extras of an Airflow Connection.
    """
    config_settings = email.model_dump(include={"client_id", "tenant_id", "token_url", "scope"}, exclude_none=True)
    if email.client_secret:
        config_settings["client_secret"] = expand_env_references(email.client_secret.get_secret_value())
    should_use_connection_oauth = extra.get("auth_type") == "oauth2" and not email.password
    if not config_settings and not should_use_connection_oauth:
        return None

    settings = {name: str(value) for name, value in {**extra, **config_settings}.items() if value}
    register_secret(settings.get("client_secret"))
    register_secret(settings.get("access_token"))
    if "access_token" in settings and "client_secret" not in config_settings:
        return StaticTokenProvider(settings["access_token"])

    token_url = settings.get("token_url")
    if "tenant_id" in config_settings or ("tenant_id" in settings and not token_url):
        token_url = _ENTRA_URL.format(quote(settings["tenant_id"], safe=""))
    if not token_url or "client_id" not in settings or "client_secret" not in settings:
        raise ConfigError("mail.oauth_settings_incomplete")
    if not re.match(r"https://[^/\s]", token_url):
        raise ConfigError("mail.oauth_url_not_https")
    return ClientCredentialsTokenProvider(
        token_url=token_url,
        client_id=settings["client_id"],
        client_secret=settings["client_secret"],
        scope=settings.get("scope", _EXCHANGE_SCOPE),
    )
