"""Control characters in the data never reach a terminal."""

import csv
import io
import re

import pytest

from psi_monitor import Baseline
from tests.support.project import make_model_settings, make_scores, run_cli

ESCAPES = "\x1b]0;title\x07\x9b2J\x7f\u202e"
CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def make_scores_with_escapes(period, shift=0.0):
    frame = make_scores(period, shift=shift)
    return frame.assign(channel=frame.channel.replace({"web": f"w{ESCAPES}eb", "broker": "\x07=1+1"}))


@pytest.mark.parametrize("output_format", ["csv", "table", "json"])
def test_commands_print_no_control_characters(project, output_format):
    project.start(make_model_settings(segments=["channel"]), development=make_scores_with_escapes("2025-01"))
    project.load(make_scores_with_escapes("2025-02", shift=1))
    for command in (
        "run --period 2025-02",
        "history",
        "history --query bins",
        "explain --variable score --period 2025-02",
        "audit --period 2025-02",
    ):
        output = project(*command.split(), "--format", output_format)
        assert CONTROL_CHARACTER.findall(output.out + output.err) == [], command


def test_csv_quotes_formula_after_control_character(project):
    project.start(development=make_scores_with_escapes("2025-01"))
    project.run(make_scores_with_escapes("2025-02"))
    rows = csv.DictReader(io.StringIO(project("history", "--query", "bins", "--format", "csv").out))
    assert "' =1+1" in {row["label"] for row in rows}


def test_column_name_is_escaped_by_compare_and_init(project, monkeypatch):
    monkeypatch.chdir(project.directory)
    project.load(make_scores("2025-01").rename(columns={"income": f"in{ESCAPES}come"}))
    path = "data/2025-01.csv"
    assert CONTROL_CHARACTER.findall(run_cli("compare", path, path, "--format", "csv").out) == []
    project("init", path)
    assert CONTROL_CHARACTER.findall(project.config.read_text("utf-8")) == []
    assert project("freeze", "--format", "json").rows[0]["variables"] == 3


def test_log_has_no_control_characters(caplog):
    Baseline.fit(make_scores("2025-01").rename(columns={"month": f"mo{ESCAPES}nth"}))
    (message,) = caplog.messages
    assert CONTROL_CHARACTER.findall(message) == []
