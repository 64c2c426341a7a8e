"""Helpers for tests that follow a model through edits and restatements."""

import re

from tests.support.mailbox import get_text_body

ACK_OPTIONS = ("--owner", "Data team", "--note", "Looking")


def take_mail_text(mailbox):
    return "\n".join(f"{mail['Subject']}\n{get_text_body(mail)}" for mail in mailbox.take_messages())


def read_period_record(project, period):
    """Regenerate the pages and the audit export of `period`. Return each file's text, without navigation links."""
    project("report", "--period", period)
    export_directory = project.directory / "exports" / period
    project("audit", "--from", period, "--to", period, "--out", export_directory)
    files = [*(project.directory / "reports" / period).rglob("*.html"), *export_directory.rglob("*.json")]
    return {path: re.sub(r"(?s)<nav.*?</nav>", "", path.read_text("utf-8")) for path in files}
