"""Registers secrets, and redacts them from messages."""

import re
from urllib.parse import quote

from psi_monitor.errors import ErrorMessage

_registered_secrets: set[str] = set()


def register_secret(secret: str | None) -> None:
    """Make `redact_secrets` remove `secret`, in its plain and its percent-encoded form."""
    if secret:
        _registered_secrets.update((secret, quote(secret, safe="")))


def redact_secrets(message: str) -> str:
    """Replace the registered secrets, and the password of any URL, with asterisks.

    An `ErrorMessage` keeps its code, and its parameters are redacted too.
    """
    if isinstance(message, ErrorMessage):
        return message.map_text(redact_secrets)
    # Replace the longest secrets first, because one may contain another. A match inside a longer word is skipped.
    for secret in sorted(_registered_secrets, key=len, reverse=True):
        message = re.sub(rf"(?<![A-Za-z]){re.escape(secret)}(?![A-Za-z])", "***", message)
    # Matches "://user:password@".
    return re.sub(r"(://[^/\s:@]*:)\S+@", r"\1***@", message)
