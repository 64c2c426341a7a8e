"""The value of a `${NAME}` in `query` or `where` is sent to the engine, but is never stored or displayed."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from tests.support.mailbox import get_html_body, get_text_body
from tests.support.project import make_labelled_scores, make_model_settings

SECRET = "Tr0ub4dor3"
ROTATED_SECRET = "C0rrectH0rse"
CONDITION = "channel <> '${TOKEN}'"
OUTCOME = {"column": "bad", "window": 1, "lag": 0, "where": CONDITION}
TABLE_SOURCE_SETTINGS = {"source": {"table": "scores"}}
MODEL_BY_SCENARIO = {
    "file_where": make_model_settings(where=CONDITION, outcomes=[OUTCOME]),
    "table_where": make_model_settings(where=CONDITION, outcomes=[OUTCOME], **TABLE_SOURCE_SETTINGS),
    "query": make_model_settings(
        source={"query": f"SELECT *, 'a:b' AS label\nFROM scores WHERE {CONDITION};\n"},
        development={"source": {"query": f"SELECT * FROM scores WHERE month = '2025-01' AND {CONDITION}"}},
    ),
}


@pytest.fixture
def loaded_project(project, mailbox, monkeypatch):
    frames = [make_labelled_scores(period, 1000) for period in ("2025-01", "2025-02", "2025-03")]
    project.load(*frames)
    with closing(sqlite3.connect(project.directory / "warehouse.db")) as warehouse:
        pd.concat(frames).to_sql("scores", warehouse)
    project.configure(warehouse="sqlite:///warehouse.db", email=mailbox.build_settings())
    monkeypatch.setenv("TOKEN", SECRET)
    return project


def read_written_files(project):
    return "".join(
        path.read_bytes().decode(errors="replace") for path in project.directory.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("scenario", MODEL_BY_SCENARIO)
def test_secret_is_stored_unexpanded_and_its_change_is_notified(loaded_project, mailbox, monkeypatch, scenario):
    loaded_project.configure(MODEL_BY_SCENARIO[scenario])
    results = [
        loaded_project("freeze"),
        loaded_project("check"),
        loaded_project("run", "--period", "2025-02", "--show-sql"),
    ]
    monkeypatch.setenv("TOKEN", ROTATED_SECRET)
    results += [
        loaded_project("run", "--period", "2025-03", "--show-sql", code=None),
        loaded_project("audit", "--from", "2025-02"),
    ]
    message = mailbox.messages[-1]
    assert "changed from" in get_text_body(message)
    output = "".join(result.out + result.err for result in results)
    output += read_written_files(loaded_project) + get_text_body(message) + get_html_body(message)
    assert SECRET not in output
    assert ROTATED_SECRET not in output
    if scenario != "file_where":
        assert CONDITION in (loaded_project.directory / "audits/loans-2025-02/revision-1/queries.sql").read_text()


def test_expanded_value_filters_rows(loaded_project, monkeypatch):
    monkeypatch.setenv("TOKEN", "web")
    loaded_project.configure(MODEL_BY_SCENARIO["table_where"])
    loaded_project("freeze")
    loaded_project("run", "--period", "2025-02")
    expected_row_count = (make_labelled_scores("2025-02", 1000).channel != "web").sum()
    assert loaded_project.query('SELECT "rows" FROM psi_runs') == [(expected_row_count,)]


@pytest.mark.parametrize("source", [{}, TABLE_SOURCE_SETTINGS])
def test_engine_error_omits_secret(loaded_project, source):
    loaded_project.configure(make_model_settings(**source))
    loaded_project("freeze")
    loaded_project.configure(make_model_settings(where="channel = ${TOKEN}", **source))
    result = loaded_project("run", "--period", "2025-02", code=1)
    assert SECRET not in result.err + read_written_files(loaded_project)


def test_unset_variable_fails_only_its_model(loaded_project, monkeypatch):
    loaded_project.configure(make_model_settings(where=CONDITION), make_model_settings("cards"))
    loaded_project("freeze")
    monkeypatch.delenv("TOKEN")
    assert (
        "${TOKEN}, but that environment variable is not set" in loaded_project("run", "--period", "2025-02", code=2).err
    )
    assert loaded_project.query("SELECT model, status FROM psi_runs ORDER BY 1") == [
        ("cards", "stable"),
        ("loans", "failed"),
    ]


@pytest.mark.parametrize("scenario", MODEL_BY_SCENARIO)
def test_history_with_expanded_sql_matches_unexpanded_configuration(loaded_project, scenario):
    loaded_project.configure(MODEL_BY_SCENARIO[scenario])
    unexpanded_config = loaded_project.config.read_text()
    loaded_project.config.write_text(unexpanded_config.replace("${TOKEN}", SECRET))
    loaded_project("freeze")
    loaded_project("run", "--period", "2025-02")
    loaded_project.config.write_text(unexpanded_config)
    loaded_project("check")
    assert "changed" not in loaded_project("run", "--period", "2025-03").err


def test_changed_value_in_frozen_outcome_filter_fails_outcome(loaded_project, monkeypatch):
    loaded_project.configure(make_model_settings(outcomes=[OUTCOME]))
    loaded_project("freeze")
    monkeypatch.setenv("TOKEN", "web")
    assert "bad: changed since baseline 1" in loaded_project("check", code=2).out
    assert "differs from the frozen one" in loaded_project("run", "--period", "2025-03", code=1).err
    assert loaded_project.query("SELECT status FROM psi_performance") == [("failed",)]


def test_outcome_frozen_with_expanded_sql_is_counted_with_reference(loaded_project, monkeypatch):
    unregistered_secret = "N0tSeenBef0re"
    loaded_project.configure(
        make_model_settings(
            outcomes=[OUTCOME | {"where": f"channel <> '{unregistered_secret}'"}], **TABLE_SOURCE_SETTINGS
        )
    )
    loaded_project("freeze")
    monkeypatch.setenv("TOKEN", unregistered_secret)
    loaded_project.configure(make_model_settings(outcomes=[OUTCOME], **TABLE_SOURCE_SETTINGS))
    loaded_project("run", "--period", "2025-03")
    assert CONDITION in loaded_project.query("SELECT sql FROM monitor_cohorts WHERE period = '2025-02'")[0][0]
