"""Baselines from a model document, with no development rows."""

import io
import json

import pandas as pd
import pytest

from tests.support.project import make_model_settings, make_scores

BIN_TABLE = """\
variable,bin,count,points
score,< 550,160,
score,550 - 600,340,
SCORE,600 - 650,340,-
score,>= 650,160,
channel,"branch, web",660,10
channel,broker,340,40
"""
EXPECTED_COUNTS_QUERY = (
    "SELECT variable, label, expected_count FROM psi_bins WHERE expected_count > 0 ORDER BY variable, bin_number"
)


def freeze_bin_file(project, content, file_name="bins.csv", code=0, **settings):
    path = project.directory / file_name
    if file_name.endswith(".xlsx"):
        pd.read_csv(io.StringIO(content)).to_excel(path, index=False, startrow=2, engine="xlsxwriter")
    else:
        path.write_text(content, "utf-8")
    defaults = {"development": {}, "variables": [], "score": None}
    project.configure(make_model_settings(**(defaults | settings)))
    return project("freeze", "--bins", path, code=code)


@pytest.mark.parametrize("file_name", ["bins.csv", "bins.xlsx"])
def test_bin_table_is_frozen_as_baseline(project, file_name):
    freeze_bin_file(project, BIN_TABLE, file_name, score={"column": "score", "cutoff": 600, "pass": "above"})
    assert "The pass rate moved from 50% to 84%" in project.run(make_scores("2025-02", 20_000, shift=1)).err
    assert project.query(EXPECTED_COUNTS_QUERY) == [
        ("channel", "branch, web", 660),
        ("channel", "broker", 340),
        ("score", "(-inf, 550)", 160),
        ("score", "[550, 600)", 340),
        ("score", "[600, 650)", 340),
        ("score", "[650, inf)", 160),
    ]


def test_shares_are_converted_to_counts_by_sample_size(project):
    freeze_bin_file(
        project, "Variable;Bin;Share;Sample size\nscore;(-inf, 600];33,3%;900\n;(600, inf);66,6%;\n;Missing;0,1%;\n"
    )
    project.run(make_scores("2025-02"))
    assert project.query(EXPECTED_COUNTS_QUERY) == [
        ("score", "(-inf, 600]", 300),
        ("score", "(600, inf)", 599),
        ("score", "Missing", 1),
    ]


@pytest.mark.parametrize(
    ("labels", "expected_message"),
    [
        (["[0, 10)", "[20, 30)"], 'score: there is a gap between "[0, 10)" and "[20, 30)"'),
        (["[0, 25)", "[20, 30)"], 'score: there is an overlap between "[0, 25)" and "[20, 30)"'),
        (["<= 10", ">= 10"], "overlap"),
        (["< 10", "> 10"], "neither includes 10"),
        (["0-10", "10-20"], "Set the variable's closed"),
        (["A", "A"], "more than once"),
        (["A, B", "B, C"], '"B" is listed more than once'),
    ],
)
def test_gaps_overlaps_and_duplicates_are_rejected(project, labels, expected_message):
    content = "variable,bin,count\n" + "".join(f'score,"{label}",100\n' for label in labels)
    assert expected_message in freeze_bin_file(project, content, code=2).err


def test_edited_bin_table_is_reported(project):
    freeze_bin_file(project, BIN_TABLE, development={"bins": "bins.csv"})
    (project.directory / "bins.csv").write_text(BIN_TABLE.replace("550", "560"))
    assert "score: changed since baseline 1" in project("freeze", code=2).err


def test_other_bin_contains_unlisted_categories(project):
    freeze_bin_file(project, "variable,bin,count\nchannel,web,1000\nchannel,Other,2000\n")
    project.run(make_scores("2025-02"))
    assert project.get_results("2025-02")["channel"]["status"] == "stable"


def test_percent_labels_require_percent_scale(project):
    content = "variable,bin,count\nrate,<20%,100\nrate,20-40%,100\nrate,40%+,100\n"
    assert "Set the variable's percent" in freeze_bin_file(project, content, code=2).err
    freeze_bin_file(project, content, variables={"rate": {"percent": "fraction"}})
    project.run(make_scores("2025-02", 3000, rate=[0.1, 0.2, 0.4] * 1000))
    assert project.get_results("2025-02")["rate"]["psi"] == 0


def test_interval_bounds_accept_underscore_separators(project):
    freeze_bin_file(
        project, 'variable,bin,count\nscore,"[0, 600)",100\nscore,"[600, 1_000)",80\nscore,"[1_000, inf)",20\n'
    )
    project.run(make_scores("2025-02"))
    assert [row[1:] for row in project.query(EXPECTED_COUNTS_QUERY)] == [
        ("(-inf, 600)", 100),
        ("[600, 1000)", 80),
        ("[1000, inf)", 20),
    ]


def test_toad_export_uses_development_counts(project):
    project.load(make_scores("2025-01", score=[500, 700, None, 700] * 500))
    export = json.dumps({"score": [600.0000244140625, float("nan")], "channel": [["web", "nan"], ["branch", "broker"]]})
    assert "have no counts" in freeze_bin_file(project, export, "toad.json", code=2).err
    freeze_bin_file(project, export, "toad.json", development={"from": "2025-01", "to": "2025-01"})
    project.run(make_scores("2025-02", score=600))
    assert project.query("SELECT expected_count, actual_count FROM psi_bins WHERE variable = 'score'") == [
        (500, 2000),
        (1000, 0),
        (500, 0),
        (0, 0),
    ]


@pytest.mark.parametrize("categories", [["web", "branch", "broker"], [["web"], ["branch", "broker"]]])
def test_optbinning_export_accepts_flat_and_nested_categories(project, categories):
    export = {"name": "channel", "dtype": "categorical", "special_codes": None, "cat_others": [], "splits": [0.5]}
    counts = {"categories": categories, "n_event": [30, 70, 0, 1], "n_nonevent": [300, 600, 0, 2]}
    freeze_bin_file(project, json.dumps(export | counts), "channel.json")
    project.run(make_scores("2025-02"))
    assert [row[1:] for row in project.query(EXPECTED_COUNTS_QUERY)] == [
        ("web", 330),
        ("branch, broker", 670),
        ("Missing", 3),
    ]
