"""`query_file`, `target` and `ack --close`, through the command line."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.support.project import make_model_settings, make_scores

QUERY = "SELECT * FROM scores WHERE channel <> '网点'"
ACTION_OPTIONS = ("--owner", "Model risk", "--note", "Recalibrate", "--due", "2025-03-15")
CLOSE_OPTIONS = ("--owner", "Model risk", "--note", "Done", "--close")
OVERDUE_TEXT = "Overdue since 2025-03-15"


@pytest.fixture
def query_path(project):
    """Configure a model with a `query_file`, and return its path. The file does not exist yet."""
    channels = ["web", "web", "broker", "网点"] * 500
    frame = pd.concat(make_scores(period, channel=channels) for period in ("2025-01", "2025-02"))
    with closing(sqlite3.connect(project.directory / "risk.db")) as connection:
        frame.to_sql("scores", connection)
    project.configure(make_model_settings(source={"query_file": "sql/scores.sql"}), warehouse="sqlite:///risk.db")
    (project.directory / "sql").mkdir()
    return project.directory / "sql" / "scores.sql"


@pytest.mark.parametrize(
    "query_text",
    [
        QUERY,
        f"\ufeff-- As an editor saves it\r\n{QUERY};\r\n",
        f"{QUERY} -- no branches",
        f"WITH kept AS ({QUERY}) SELECT * FROM kept WHERE channel NOT LIKE '%:test'",
        f"{QUERY}; -- that's all\n",
    ],
    ids=["plain", "bom_and_semicolon", "comment", "percent_and_colon", "comment_after_semicolon"],
)
def test_query_file_relative_to_config_selects_rows(project, query_path, query_text):
    query_path.write_bytes(query_text.encode())
    project("freeze")
    project("run", "--period", "2025-02")
    assert project.query('SELECT "rows" FROM psi_runs') == [(1500,)]


@pytest.mark.parametrize(
    ("content", "expected_message"), [(None, "No such file"), (QUERY.encode("gbk"), "it is not UTF-8")]
)
def test_unreadable_query_file_error_includes_path(project, query_path, content, expected_message):
    if content:
        query_path.write_bytes(content)
    assert f"can't read query_file sql/scores.sql: {expected_message}" in project("freeze", code=2).err


def test_empty_query_file_error_includes_path(project, query_path):
    query_path.write_text("")
    assert "scores.sql" in project("freeze", code=2).err


def configure_target(project, target_values):
    variables = {"income": {"type": "numeric", "method": "chi_merge", "bins": 5}}
    project.configure(make_model_settings(score=None, variables=variables, target="bad"))
    project.load(make_scores("2025-01", 10_000, income=np.arange(10_000), bad=target_values))


def test_chi_merge_splits_at_bad_rate_changes_and_later_periods_need_no_target(project):
    income = np.arange(10_000)
    percent_bad = np.array([5, 20, 40, 60, 90])[np.digitize(income, [1000, 3000, 4000, 8000])]
    configure_target(project, np.where(income % 100 < percent_bad, "yes", "no"))
    project("freeze")
    project.run(make_scores("2025-02", 10_000, income=income))
    non_empty_bins = project.query("SELECT expected_count FROM psi_bins WHERE expected_count > 0 ORDER BY bin_number")
    assert [row_count for (row_count,) in non_empty_bins] == pytest.approx([1000, 2000, 1000, 4000, 2000], abs=1)
    assert list(project.get_results("2025-02")) == ["income"]


@pytest.mark.parametrize(
    ("target_values", "expected_message"), [(0, "values, not 1."), (np.arange(10_000), "values, not 10,000.")]
)
def test_target_with_too_few_or_too_many_classes_is_rejected(project, target_values, expected_message):
    configure_target(project, target_values)
    message = project("freeze", code=1).err
    assert "the target bad" in message
    assert expected_message in message


def test_misspelled_target_error_suggests_column(project):
    configure_target(project, [0, 1] * 5000)
    project.configure(project.settings["models"][0] | {"target": "badd"})
    assert 'no column "badd". Did you mean "bad"?' in project("freeze", code=1).err


@pytest.fixture
def overdue_project(project):
    """Return a project whose action on February's score alert is still open in March, when the alert has cleared."""
    project.start()
    project.run(make_scores("2025-02", shift=1))
    project("ack", "--period", "2025-02", "--variable", "score", *ACTION_OPTIONS)
    project.run(make_scores("2025-03"))
    assert OVERDUE_TEXT in project.read_page("2025-03/index.html")
    return project


@pytest.mark.parametrize("period", ["2025-02", "2025-03"])
def test_closed_action_is_omitted_from_later_reports(overdue_project, period):
    overdue_project("ack", "--period", period, "--variable", "score", *CLOSE_OPTIONS)
    overdue_project.run(make_scores("2025-04"))
    assert "Recalibrate" not in overdue_project.read_page("2025-04/index.html")
    overdue_project("report", "--period", period)
    assert "Closed" in overdue_project.read_page(f"{period}/index.html")
    assert OVERDUE_TEXT not in overdue_project.read_page(f"{period}/index.html")


def test_closing_another_subject_keeps_action_open(overdue_project):
    assert (
        "no such alert"
        in overdue_project("ack", "--period", "2025-03", "--variable", "income", *CLOSE_OPTIONS, code=2).err
    )
    overdue_project("ack", "--period", "2025-02", *CLOSE_OPTIONS)
    overdue_project("report")
    assert OVERDUE_TEXT in overdue_project.read_page("2025-03/index.html")


def test_action_recorded_after_close_is_open(overdue_project):
    overdue_project("ack", "--period", "2025-02", "--variable", "score", *CLOSE_OPTIONS)
    overdue_project("ack", "--period", "2025-02", "--variable", "score", *ACTION_OPTIONS)
    overdue_project("report")
    assert overdue_project.read_page("2025-03/index.html").count(OVERDUE_TEXT) == 1
