"""Tests that run the documentation's shell examples in a real shell."""

import os
import subprocess
import sys
from pathlib import Path

from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from tests.support.clock import get_last_complete_month
from tests.support.documentation import extract_examples
from tests.support.project import make_scores


def run_shell_script(script):
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": search_path, "MONTH": get_last_complete_month()}
    result = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_command_reference_examples_run(demo_copy):
    run_shell_script("".join(extract_examples("sh", "commands.md")))


def test_readme_quickstart_produces_a_report(project, monkeypatch):
    monkeypatch.chdir(project.directory)
    project.load(
        *(make_scores(period) for period in MONTHLY_FREQUENCY.parse_period_range("2025-01", "2025-12")),
        directory="scores",
    )
    run_shell_script("".join(extract_examples("sh", "README.md")))
    assert "December 2025" in project.read_page("index.html")
