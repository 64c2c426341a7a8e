"""Posts short messages to Slack, Teams, DingTalk, WeCom, Feishu or any other service that Apprise supports."""

import logging
import re
from typing import Any

from psi_monitor.config.document import expand_env_references
from psi_monitor.config.schema import ChatSettings
from psi_monitor.errors import ConfigError, MonitorError

_MIN_APPRISE_VERSION = (2, 5)


def build_chat_client(chat: ChatSettings) -> Any:
    try:
        import apprise
    except ImportError:
        raise ConfigError("mail.chat_extra_missing") from None
    installed_version = tuple(int(number) for number in re.findall(r"\d+", apprise.__version__))
    if installed_version < _MIN_APPRISE_VERSION:
        raise ConfigError("mail.apprise_outdated", version=apprise.__version__)
    # Apprise may log the URL, which contains the access token.
    logging.getLogger("apprise").disabled = True
    client = apprise.Apprise()
    url = expand_env_references(chat.url.get_secret_value())
    if not client.add(url):
        raise ConfigError("mail.chat_url_unsupported", name=chat.name)
    return client


def post_chat_message(chat: ChatSettings, title: str, body: str) -> None:
    is_delivered = build_chat_client(chat).notify(title=title, body=body, body_format="text")
    if not is_delivered:
        raise MonitorError("mail.chat_delivery_failed", name=chat.name)
