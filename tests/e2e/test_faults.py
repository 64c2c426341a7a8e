"""Recovery from runs killed at seeded random steps, and concurrent runs. PSI_TEST_KILLS sets the number of kills."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.support.mailbox import get_text_body
from tests.support.project import COMMAND, make_model_settings, make_scores
from tests.support.servers import ROOT, execute_sql

KILL_COUNT = int(os.environ.get("PSI_TEST_KILLS", "4"))
RECIPIENTS = ["a@example.com", "b@example.com", "c@example.com"]
MODEL_NAMES = ["loans", "other"]
RUN_ARGUMENTS = ["run", "--period", "2025-03"]
# Runs the CLI and sends itself SIGKILL at step argv[1]. A step is a SQL statement, a commit, a file rename or an SMTP
# write. With 0, it runs to completion and prints the number of steps.
CRASHING_CLI_SCRIPT = """
import atexit, itertools, os, signal, smtplib, sys
import sqlalchemy as sa
from psi_monitor.cli import main

step_counter = itertools.count(1)
kill_step = int(sys.argv[1])

def count_step(*_):
    if next(step_counter) == kill_step:
        os.kill(os.getpid(), signal.SIGKILL)

for event in ("before_cursor_execute", "commit"):
    sa.event.listen(sa.Engine, event, count_step)
sys.addaudithook(lambda name, _: name in ("smtplib.send", "os.rename") and count_step())
atexit.register(lambda: print(next(step_counter) - 1))
main(sys.argv[2:])
"""


@pytest.fixture
def reset_history(project, mailbox, new_history):
    """Return a function that creates a new history with a stable February, and returns its URL."""

    def reset():
        url = new_history()
        shutil.rmtree(project.directory / "reports", ignore_errors=True)
        project.start(*map(make_model_settings, MODEL_NAMES), history=url, email=mailbox.build_settings(to=RECIPIENTS))
        project.run(make_scores("2025-02"))
        mailbox.take_messages()
        return url

    project.load(make_scores("2025-03", shift=1))
    return reset


def read_history_snapshot(url):
    queries = [
        "SELECT * FROM psi_results",
        "SELECT * FROM psi_bins",
        "SELECT model, period, revision, status, seal FROM monitor_runs",
        "SELECT recipient, subject, sent_at IS NOT NULL FROM monitor_outbox",
    ]
    return [sorted(map(repr, execute_sql(url, f"{query} WHERE period = '2025-03'"))) for query in queries]


def run_until_killed(project, kill_step):
    command = [sys.executable, "-c", CRASHING_CLI_SCRIPT, str(kill_step), *RUN_ARGUMENTS, "--config", project.config]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


def test_results_stored_by_killed_run_are_mailed_by_send_or_next_run(project, mailbox, reset_history):
    # One model at a time, so that every run takes the same steps.
    project.configure(parallel=1)
    project.load(make_scores("2025-04"))
    url = reset_history()
    step_count = int(run_until_killed(project, 0).stdout.split()[-1])
    expected_snapshot = read_history_snapshot(url)
    duplicate_mail_count = 0
    incomplete_run_count = 0
    assert len(mailbox.messages) == len(RECIPIENTS)
    for iteration, kill_step in enumerate(random.Random(KILL_COUNT).sample(range(1, step_count), KILL_COUNT)):
        url = reset_history()
        assert run_until_killed(project, kill_step).returncode == -signal.SIGKILL
        stored_models = {name for (name,) in execute_sql(url, "SELECT model FROM psi_runs WHERE period = '2025-03'")}
        # A duplicate is possible only if the server accepted a message that is not yet marked as sent.
        marked_sent_count = execute_sql(url, "SELECT count(*) FROM monitor_outbox WHERE sent_at IS NOT NULL")[0][0]
        unrecorded_delivery_count = len(mailbox.messages) - marked_sent_count
        if iteration % 2:
            project("send")
            status_rows = project("status", "--format=json", code=1).rows
            missed_models = {row["model"] for row in status_rows if "2025-03" in row["never_run"]}
        else:
            project("run", "--period", "2025-04")
            notices = [get_text_body(message) for message in mailbox.messages if "April" in message["Subject"]]
            assert len(notices) == (0 if stored_models == set(MODEL_NAMES) else len(RECIPIENTS))
            missed_models = {name for text in notices for name in re.search("(.*): Never run", text)[1].split(", ")}
        assert missed_models == set(MODEL_NAMES) - stored_models
        alerts = [message for message in mailbox.messages if "March" in message["Subject"]]
        assert all(f"{name}: Critical" in get_text_body(message) for message in alerts for name in stored_models)
        delivery_counts = Counter((message["To"], message["Message-ID"]) for message in alerts)
        assert sorted(recipient for recipient, _ in delivery_counts) == (RECIPIENTS if stored_models else [])
        assert delivery_counts.total() - len(delivery_counts) == unrecorded_delivery_count <= 1
        duplicate_mail_count += unrecorded_delivery_count
        if missed_models:
            assert set(read_history_snapshot(url)[0]) <= set(expected_snapshot[0])
            incomplete_run_count += 1
        else:
            assert read_history_snapshot(url) == expected_snapshot
    print(
        f"{KILL_COUNT} kills among {step_count} steps: "
        f"{duplicate_mail_count} duplicated one message, and {incomplete_run_count} left a period unstored."
    )


def test_concurrent_runs_store_one_result_and_send_one_mail_per_recipient(project, mailbox, reset_history):
    url = reset_history()
    project(*RUN_ARGUMENTS)
    expected_snapshot = read_history_snapshot(url)
    url = reset_history()
    processes = [
        subprocess.Popen([*COMMAND, *RUN_ARGUMENTS, "--config", project.config], stdout=subprocess.DEVNULL)
        for _ in range(4)
    ]
    assert [process.wait() for process in processes] == [0] * 4
    assert read_history_snapshot(url) == expected_snapshot
    assert sorted(message["To"] for message in mailbox.messages) == RECIPIENTS
