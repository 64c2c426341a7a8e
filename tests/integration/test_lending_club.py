"""Results on Lending Club data match independently computed reference values."""

import json
import shutil

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa
import yaml

from psi_monitor import Monitor
from tests.support.mailbox import get_html_body, get_text_body
from tests.support.project import SHARED_DATA, needs_shared_data

pytestmark = needs_shared_data
EXPORT_DIRECTORY = SHARED_DATA / "bin_exports"


@pytest.fixture
def model_settings(project):
    shutil.copy(SHARED_DATA / "lendingclub_2018.csv", project.directory)
    (settings,) = yaml.safe_load((SHARED_DATA / "lendingclub.yaml").read_text())["models"]
    return settings


@pytest.mark.parametrize("source_type", ["csv", "duckdb", "postgresql"])
def test_psi_matches_all_117_reference_values(project, model_settings, source_type, request):
    if source_type != "csv":
        columns = ["issue_d", "sub_grade", *model_settings["variables"]]
        frame = pd.read_csv(
            SHARED_DATA / "lendingclub_2018.csv",
            usecols=columns,
            dtype={"dti_joint": str},
            keep_default_na=False,
            na_values=[""],
        )
        model_settings["source"] = {"table": "loans"}
    if source_type == "duckdb":
        with duckdb.connect(project.directory / "loans.duckdb") as connection:
            connection.from_df(frame).create("loans")
        project.configure(model_settings, warehouse="duckdb:///loans.duckdb")
    elif source_type == "postgresql":
        url = request.getfixturevalue("new_postgresql")()
        frame.assign(issue_d=pd.to_datetime(frame.issue_d)).to_sql(
            "loans", sa.create_engine(url, poolclass=sa.NullPool)
        )
        project.configure(model_settings, warehouse=url, history=url)
    else:
        project.configure(model_settings)
    project("freeze")
    project("run", "--from", "2018-04", "--to", "2018-12")
    expected = pd.read_csv(SHARED_DATA / "lendingclub_expected.csv").set_index(["period", "variable"]).psi.to_dict()
    assert len(expected) == 117
    assert {(row["period"], row["variable"]): row["psi"] for row in project.query_history()} == pytest.approx(
        expected, abs=1e-6
    )


def test_email_is_sent_for_december_alert_but_not_for_stable_april(project, model_settings, mailbox):
    project.configure(model_settings, email=mailbox.build_settings())
    project("freeze")
    project("run", "--period", "2018-04")
    assert not mailbox.messages
    project("run", "--period", "2018-12")
    (mail,) = mailbox.messages
    assert "sub_grade, at warning, PSI 0.232" in get_text_body(mail)
    assert "0.232" in get_html_body(mail)


@pytest.mark.parametrize("has_score", [True, False])
def test_all_clear_sends_email_every_month_with_or_without_score(project, model_settings, mailbox, has_score):
    if not has_score:
        model_settings |= {"score": None, "variables": model_settings["variables"] | {"sub_grade": {}}}
    project.configure(model_settings, email=mailbox.build_settings(all_clear=True))
    project("freeze")
    for month_number in range(1, 13):
        project("run", "--period", f"2018-{month_number:02}")
    assert len(mailbox.messages) == 12
    assert "sub_grade 0.232" in mailbox.messages[-1]["Subject"]


def recount_development_rows(project, model_settings, export_name):
    """Return the frozen and the recount_development_rows development count of each bin in the file `export_name`."""
    model_settings = {key: model_settings[key] for key in ("name", "source", "period_column")}
    project.configure(
        model_settings
        | {"development": {"from": "2018-01", "to": "2018-03", "bins": str(EXPORT_DIRECTORY / export_name)}}
    )
    Monitor.from_file(project.config).freeze()
    project("run", "--from", "2018-01", "--to", "2018-03")
    query = "SELECT variable, max(expected_count), sum(actual_count) FROM psi_bins GROUP BY variable, bin_number"
    return pd.DataFrame(project.query(query), columns=["variable", "expected_count", "actual_count"])


@pytest.mark.parametrize("export_name", ["optbinning_bc_util.json", "optbinning_dti.json", "optbinning_purpose.json"])
def test_optbinning_export_counts_match_source_rows(project, model_settings, export_name):
    counts = recount_development_rows(project, model_settings, export_name)
    document = json.loads((EXPORT_DIRECTORY / export_name).read_text())
    assert [count for count in counts.expected_count if count] == [
        bad + good for bad, good in zip(document["n_event"], document["n_nonevent"], strict=True) if bad + good
    ]
    assert list(counts.expected_count) == list(counts.actual_count)


def test_scorecardpy_table_counts_match_source_rows(project, model_settings):
    counts = recount_development_rows(project, model_settings, "scorecardpy_woebin.csv")
    table = pd.read_csv(EXPORT_DIRECTORY / "scorecardpy_woebin.csv")
    assert sorted(count for count in counts.expected_count if count) == sorted(table["count"])
    assert list(counts.expected_count) == list(counts.actual_count)


@pytest.mark.parametrize("export_name", ["toad_combiner.json", "toad_scorecard.json"])
def test_toad_export_bins_cover_every_development_row(project, model_settings, export_name):
    counts = recount_development_rows(project, model_settings, export_name)
    assert set(counts.variable) == set(json.loads((EXPORT_DIRECTORY / export_name).read_text()))
    assert list(counts.expected_count) == list(counts.actual_count)
    assert project.query("SELECT sum(actual_count) FROM psi_bins WHERE label = 'Unseen'") == [(0,)]


def test_monthly_auc_matches_scikit_learn(project, model_settings):
    # From scikit-learn's roc_auc_score on the ranks of sub_grade, for April to December.
    expected_aucs = [0.687532, 0.662491, 0.70174, 0.663386, 0.662793, 0.696199, 0.639577, 0.668202, 0.629644]
    project.configure(model_settings | {"outcomes": [{"column": "loan_status", "window": 1, "lag": 0}]})
    project("freeze")
    # January has no rows, but its run still evaluates the December cohort.
    project("run", "--from", "2018-04", "--to", "2019-01", code=1)
    assert [row["auc"] for row in project.query_history("--query", "performance")] == pytest.approx(
        expected_aucs, abs=0.001
    )
