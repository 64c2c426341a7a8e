"""An incorrect dialect fails verification: in `freeze` on the source's rows, and in `check` on edge case values."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import sqlalchemy as sa

from psi_monitor.counting import spill_buffer
from psi_monitor.sources.sql import queries
from psi_monitor.sources.sql.dialects import DIALECTS, ColumnType
from tests.support.engines import Engine
from tests.support.project import make_labelled_scores, make_model_settings

UNTESTED_POSTGRESQL = replace(DIALECTS["postgresql"], is_tested=False)
TYPES_BY_CODE = UNTESTED_POSTGRESQL.column_types_by_code
TABLE_COLUMNS = {
    "month": ("timestamptz", "2024-12-31 16:00:00+00:00", "2025-01-20 00:00:00+00:00", "2025-01-31 16:00:00+00:00"),
    "ratio": ("double", "0.1", "0.7", "NaN", "0.3"),
    "rate": ("double", "1234.5678", "0.25"),
    "share": ("decimal(6,2)", "0.5", "2"),
    "term": ("integer", "12", "36", None, "12"),
    "state": ("text", "CA", "ca", "NY", "NY", "NY", *["TX"] * 115),
}
VARIABLES = {
    "ratio": {"edges": [0.1, 0.7]},
    "term": {"edges": [24]},
    "state": {},
    "rate": {"type": "categorical"},
    "share": {"type": "categorical"},
}


@dataclass(frozen=True)
class DialectFault:
    """Incorrect dialect fields, and how the errors of `freeze` and `check` begin. None skips that command."""

    overrides: dict
    freeze_error: str | None
    check_error: str | None
    uses_invalid_join_condition: bool = False


DIALECT_FAULTS = {
    "NaN is counted in the top bin": DialectFault({"infinity_literal": None}, "ratio", "nan_values"),
    "time zone is ignored": DialectFault(
        {"column_types_by_code": TYPES_BY_CODE | {1184: ColumnType.DATE}}, "month", "instant_values"
    ),
    "cast fails on null": DialectFault(
        {"double_cast_template": "({}::float8 + 0 / num_nonnulls({}))"}, "term", "double_values"
    ),
    "cast is invalid": DialectFault({"double_cast_template": "CAST({} AS FLOAT64)"}, "share", "double_values"),
    "0.5 is formatted as .5": DialectFault(
        {"number_to_text_templates": {ColumnType.DECIMAL: "ltrim({}::text, '0')"}}, "share", "decimal_values"
    ),
    "text is rounded to six digits": DialectFault(
        {"number_to_text_templates": {ColumnType.DOUBLE: "to_char({}, '9.99999EEEE')"}}, "rate", "double_values"
    ),
    "double is described as float32": DialectFault(
        {"column_types_by_code": TYPES_BY_CODE | {701: ColumnType.FLOAT32}},
        'the driver reports column "ratio"',
        "double_values",
    ),
    "collation is case-insensitive": DialectFault({"binary_collation_template": "upper({})"}, None, "text_values"),
    # This only slows `freeze` down, since it then counts each column separately.
    "join condition is invalid": DialectFault(
        {"has_grouping_sets": False}, None, "double_values", uses_invalid_join_condition=True
    ),
    "describe statement is invalid": DialectFault(
        {"describe_template": "DESCRIBE QUERY {sql}"}, "a warehouse query failed", None
    ),
}
pytestmark = pytest.mark.xdist_group("postgresql")


@pytest.fixture
def postgresql_project(project, server):
    engine = Engine("postgresql", server("postgresql"))
    model_settings = make_model_settings(
        source={"table": engine.create_table(TABLE_COLUMNS)}, score=None, variables=VARIABLES
    )
    project.configure(model_settings, warehouse=engine.url, timezone="Asia/Shanghai", dialect="portable")
    return project


def test_correct_dialect_passes_verification(postgresql_project, monkeypatch):
    monkeypatch.setitem(DIALECTS, "portable", UNTESTED_POSTGRESQL)
    postgresql_project("freeze")
    assert "counts match for edge-case values and for 2025-02" in postgresql_project("check").out
    postgresql_project.configure(dialect=None)
    assert "edge-case values" not in postgresql_project("check").out
    postgresql_project.configure(dialect="postgres")
    result = postgresql_project("freeze", "--from", "2026-01", "--approved-by", "A", "--reason", "B", code=2)
    assert 'Did you mean "postgresql"' in result.err


@pytest.mark.parametrize("fault", DIALECT_FAULTS.values(), ids=list(DIALECT_FAULTS))
def test_incorrect_dialect_fails_verification_with_column_name(postgresql_project, monkeypatch, fault):
    monkeypatch.setitem(DIALECTS, "portable", replace(UNTESTED_POSTGRESQL, **fault.overrides))
    if fault.uses_invalid_join_condition:
        monkeypatch.setattr(queries, "_TRUE_CONDITION", sa.literal_column("1"))
    if fault.check_error:
        assert fault.check_error in postgresql_project("check", code=1).out
    if fault.freeze_error:
        error_text = postgresql_project("freeze", code=1).err
        assert f"loans: {fault.freeze_error}" in error_text.replace('SQL verification failed for column "', "")
        assert not (postgresql_project.directory / "history.db").exists()


@pytest.mark.xdist_group("mariadb")
def test_unquoted_date_literal_fails_and_unknown_date_type_code_passes(project, server, monkeypatch):
    engine = Engine("mariadb", server("mariadb"))
    table = engine.create_table({"month": ("date", "2025-01-31"), "score": ("double", *map(str, range(50)))})
    project.configure(
        make_model_settings(source={"table": table}, variables=[]), warehouse=engine.url, dialect="portable"
    )
    monkeypatch.setitem(DIALECTS, "portable", replace(DIALECTS["mariadb"], date_literal_template="{}"))
    expected_text = 'loans: SQL verification failed for column "month": the warehouse assigned some rows to the wrong'
    assert expected_text in project("freeze", code=1).err
    monkeypatch.setitem(DIALECTS, "portable", replace(DIALECTS["mariadb"], column_types_by_code={5: ColumnType.DOUBLE}))
    assert project("freeze", "--format", "json").rows[0]["rows"] == 50


def test_nondeterministic_query_is_rejected(postgresql_project):
    query = "SELECT DATE '2025-01-01' AS month, random() AS score FROM generate_series(1, 5000)"
    postgresql_project.configure(make_model_settings(source={"query": query}, variables=[]), dialect=None)
    assert "store them in a table first" in postgresql_project("freeze", code=1).err


def test_spilled_sample_produces_same_baseline(project, monkeypatch):
    frames = [
        make_labelled_scores(period, 3000).assign(weight=np.arange(3000) % 3) for period in ("2025-01", "2025-02")
    ]
    project.load(frames[0].assign(income=None), frames[1])
    settings = {"key": "id", "segments": ["channel"], "outcomes": [{"column": "bad", "window": 1}]}
    settings["development"] = {"from": "2025-01", "to": "2025-02", "weight": "weight"}
    project.configure(make_model_settings(**settings), make_model_settings("spilled", **settings))
    in_memory_rows = project("freeze", "--model", "loans", "--format", "json").rows
    monkeypatch.setattr(spill_buffer, "_MAX_BUFFERED_BYTES", 1000)
    spilled_rows = project("freeze", "--model", "spilled", "--format", "json").rows
    assert spilled_rows == [in_memory_rows[0] | {"model": "spilled"}]
