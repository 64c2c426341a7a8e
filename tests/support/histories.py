"""Restores the stored history fixtures."""

import sqlite3
from contextlib import closing

from tests.support.project import make_model_settings
from tests.support.servers import ROOT

FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures" / "histories"
LAUNCH_THRESHOLDS = {"from": "2025-02", "preset": "launch", "approved_by": "Risk committee", "reason": "Launch"}
MODEL = make_model_settings(
    score={"column": "score", "bins": 3}, variables=[], segments=["channel"], thresholds=[LAUNCH_THRESHOLDS]
)


def restore_history(project, version):
    with closing(sqlite3.connect(project.directory / "history.db")) as connection:
        connection.executescript((FIXTURE_DIRECTORY / f"{version}.sql").read_text("utf-8"))
