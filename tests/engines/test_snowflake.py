"""Tests Snowflake's driver and SQLAlchemy dialect on an emulator. It runs on DuckDB, so the engine is not tested."""

from dataclasses import replace

import pytest

from psi_monitor.sources.sql.dialects import DIALECTS
from tests.support.engines import Engine
from tests.support.project import make_model_settings, make_scores

fakesnow = pytest.importorskip("fakesnow", reason="the emulator needs an older SQLAlchemy: make floors")


def test_verification_passes_and_table_run_matches_file_run(project, monkeypatch):
    # The emulator has no ALTER SESSION.
    monkeypatch.setitem(DIALECTS, "snowflake", replace(DIALECTS["snowflake"], setup_statements=()))
    frames = [make_scores("2025-01", 600), make_scores("2025-02", 300, shift=1)]
    project.load(*frames)
    values = {name: [str(value) for frame in frames for value in frame[name]] for name in frames[0]}
    values["month"] = [f"{period}-28" for period in values["month"]]
    sql_types = {"month": "date", "score": "double", "income": "decimal(12,2)", "channel": "text"}
    with fakesnow.patch():
        engine = Engine("snowflake", "snowflake://user:password@account/risk/scores")
        table = engine.create_table({name.upper(): (sql_type, *values[name]) for name, sql_type in sql_types.items()})
        models = (
            make_model_settings("file", segments=["channel"]),
            make_model_settings("table", source={"table": table}, segments=["channel"]),
        )
        project.configure(*models, warehouse=engine.url)
        project("freeze")
        assert "counts match for edge-case values and for 2025-02" in project("check").out
        project("run", "--period", "2025-02")
    file_rows = [row | {"model": ""} for row in project.query_history("--model", "file")]
    table_rows = [row | {"model": ""} for row in project.query_history("--model", "table")]
    assert file_rows == table_rows != []
