"""Tests that run the code blocks of docs/walkthrough.md in order and compare their output with the page."""

import os
import re
import shlex
import smtplib
import subprocess
import sys
import time
from pathlib import Path

from tests.support.mailbox import get_text_body
from tests.support.project import Project, extract_text
from tests.support.servers import ROOT, find_free_port

PAGE = (ROOT / "docs" / "walkthrough.md").read_text("utf-8")
CODE_BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
DOCUMENTED_SMTP_PORT = "2525"
FILE_NAME_BY_LANGUAGE = {"python": "make_table.py", "yaml": "monitor.yaml"}
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONUNBUFFERED": "1",
}
MERGED_OUTPUT_OPTIONS = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def run_shell_script(script, working_directory):
    result = subprocess.run(["sh", "-ec", script], cwd=working_directory, env=ENVIRONMENT, **MERGED_OUTPUT_OPTIONS)
    assert result.returncode == 0, result.stdout
    return result.stdout


def matches_excerpt(excerpt, output):
    """Return whether `output` matches `excerpt`, ignoring line wrapping. `...` in `excerpt` matches any text."""
    part_patterns = (re.escape(" ".join(part.split())) for part in excerpt.split("...\n"))
    return re.fullmatch(".*".join(part_patterns), " ".join(output.split()))


def test_walkthrough_blocks_produce_documented_output(tmp_path, mailbox):
    output = ""
    messages_by_script = {}
    for language, text in CODE_BLOCKS:
        if language in FILE_NAME_BY_LANGUAGE:
            assert f"`{FILE_NAME_BY_LANGUAGE[language]}`" in PAGE
            (tmp_path / FILE_NAME_BY_LANGUAGE[language]).write_text(
                text.replace(DOCUMENTED_SMTP_PORT, str(mailbox.port)), "utf-8"
            )
        elif language == "sh":
            output = run_shell_script(text, tmp_path)
            if messages := mailbox.take_messages():
                messages_by_script[text] = messages
        elif language == "text":
            assert matches_excerpt(text, output), output

    [(command, [message])] = messages_by_script.items()
    assert command == "psi-monitor run --period 2025-12\n"
    assert message["To"] == "committee@example.com"
    assert f"`{message['Subject']}`" in PAGE
    assert "Data critical; Population stable" in get_text_body(message)
    run_shell_script(command, tmp_path)
    assert mailbox.take_messages() == []

    project = Project(tmp_path)
    assert project.query("SELECT period, status FROM psi_runs ORDER BY period") == [
        *((f"2025-{month:02}", "stable") for month in range(7, 12)),
        ("2025-12", "critical"),
    ]
    assert "income is missing in 24.5% of rows" in extract_text(project.read_page("index.html"))
    pack_text = extract_text((tmp_path / "pack.html").read_text("utf-8"))
    assert "July 2025 to December 2025" in pack_text
    assert "income is missing in 24.5% of rows" in pack_text
    assert "Data team Brokers' feed lost income Overdue since 2026-01-15" in pack_text
    assert "Sign-off" in pack_text


def connect_smtp(port, server):
    deadline = time.monotonic() + 60
    while True:
        try:
            return smtplib.SMTP("127.0.0.1", port, local_hostname="localhost", timeout=60)
        except ConnectionRefusedError:
            assert server.poll() is None, server.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_documented_smtp_server_prints_received_messages():
    [(_, command)] = [text.splitlines() for language, text in CODE_BLOCKS if language == "console"]
    port = find_free_port()
    with subprocess.Popen(
        shlex.split(command.replace(DOCUMENTED_SMTP_PORT, str(port))), env=ENVIRONMENT, **MERGED_OUTPUT_OPTIONS
    ) as server:
        try:
            with connect_smtp(port, server) as client:
                client.sendmail("monitor@example.com", ["committee@example.com"], "Subject: An alert\r\n\r\nIts text")
        finally:
            server.terminate()
        assert "Subject: An alert" in server.stdout.read()
