"""The `header_row` setting, and the error that suggests it."""

import pandas as pd
import pytest
import yaml

from tests.support.project import make_scores, run_cli

FRAME = pd.concat([make_scores("2025-01", 300), make_scores("2025-02", 300)])
GROUP_NAMES = ["Snapshot", "Model", "Applicant", "Origination"]


@pytest.fixture(params=["csv", "xlsx"])
def data_path(request, tmp_path):
    """Write a file with a blank row, group names in row 2, and column names in row 3."""
    rows = pd.DataFrame([GROUP_NAMES, list(FRAME), *FRAME.to_numpy().tolist()])
    path = tmp_path / f"data.{request.param}"
    if request.param == "csv":
        path.write_text("\n" + rows.to_csv(index=False, header=False))
    else:
        rows.to_excel(path, index=False, header=False, startrow=1)
    return path


def test_second_header_row_is_rejected_with_suggestion(data_path):
    message = run_cli("compare", data_path, data_path, code=1).err
    assert "Set header_row (--header-row) to 3 if it holds the column names, or to 2 if it is data." in message


def test_compare_reads_names_from_header_row(data_path):
    results = run_cli("compare", data_path, data_path, "--header-row", 3, "--format", "json").rows
    assert {row["variable"] for row in results} == {"score", "income", "channel"}


def test_init_writes_header_row_and_freeze_uses_it(data_path, project):
    project("init", data_path, "--header-row", 3, "--from", "2025-01", "--to", "2025-01")
    assert yaml.safe_load(project.config.read_text())["models"][0]["source"]["header_row"] == 3
    assert project("freeze", "--format", "json").rows[0]["rows"] == 300


def test_header_row_overrides_second_header_detection(data_path):
    results = run_cli("compare", data_path, data_path, "--header-row", 2, "--format", "json").rows
    assert "Origination" in {row["variable"] for row in results}


@pytest.mark.parametrize("header_row", [1, 900])
def test_blank_or_out_of_range_header_row_is_rejected(data_path, header_row):
    message = run_cli("compare", data_path, data_path, "--header-row", header_row, code=1).err
    assert f"header_row is {header_row}, but that row is empty" in message


def test_header_row_zero_is_rejected(data_path):
    assert "header_row" in run_cli("compare", data_path, data_path, "--header-row", 0, code=2).err


@pytest.mark.parametrize("first_row", ["web,NA,n/a", "web,,", "web,unknown,5", "web,unknown,"])
def test_first_data_row_with_text_is_not_a_header(tmp_path, first_row):
    path = tmp_path / "data.csv"
    other_rows = FRAME.to_csv(columns=["channel", "score", "income"], index=False, header=False)
    path.write_text(f"channel,score,income\n{first_row}\n{other_rows}")
    assert len(run_cli("compare", path, path, "--format", "json").rows) == 3
