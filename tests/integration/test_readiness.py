import pytest

from psi_monitor import DataError, Monitor
from tests.support.project import make_model_settings, make_scores


def check_readiness(project, query, warehouse="duckdb:///:memory:"):
    project.configure(make_model_settings(ready={"query": query}), warehouse=warehouse)
    return Monitor.from_file(project.config).is_data_ready("loans", "2025-02")


@pytest.mark.parametrize(
    "value",
    [
        *("false", "0", "0.0", "NULL", "'NaN'::DOUBLE", "1 WHERE false"),
        *("'false'", "' FALSE '", "'f'", "'N'", "'no'", "'off'", "'0'", "'0.0'", "'-0'", "'NaN'", "''", "'  '"),
        *("'false'::BLOB", "'0'::BLOB", r"'\x00'::BLOB", "''::BLOB"),
    ],
)
def test_false_values_are_not_ready(project, value):
    assert check_readiness(project, f"SELECT {value}") is False


@pytest.mark.parametrize(
    "value",
    ["true", "12", "0.5", "'true'", "'T'", "'y'", "'Yes '", "'1'", "'12.0'", r"'\x01'::BLOB", "DATE '2025-03-01'"],
)
def test_true_values_are_ready(project, value):
    assert check_readiness(project, f"SELECT {value}") is True


@pytest.mark.parametrize("value", ["'Jane Doe'", r"'Jane\xFF'::BLOB", "['Jane']", "{'name': 'Jane'}"])
def test_other_values_raise_error_that_omits_value(project, value):
    with pytest.raises(DataError, match=r"ready\.query .* not a boolean") as error_info:
        check_readiness(project, f"SELECT {value}")
    assert "Jane" not in str(error_info.value)


def test_query_receives_period_start_and_end(project):
    assert check_readiness(
        project, "SELECT :period = '2025-02' AND :start = '2025-02-01' AND :end::DATE = '2025-03-01';"
    )


@pytest.mark.xdist_group("mariadb")
def test_bit_column_is_parsed_as_number(project, server):
    assert [check_readiness(project, f"SELECT b'{bit}'", server("mariadb")) for bit in "01"] == [False, True]


@pytest.mark.parametrize(("value", "status"), [("false", "no_data"), ("loading", "failed"), ("true", "stable")])
def test_run_evaluates_only_ready_period(project, value, status):
    project.start(make_model_settings(ready={"query": f"SELECT '{value}'"}), warehouse="duckdb:///:memory:")
    project.run(make_scores("2025-02"), code=0 if status == "stable" else 1)
    assert project.get_results("2025-02")["score"]["status"] == status
