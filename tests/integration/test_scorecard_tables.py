"""optbinning's `Scorecard.table()` is read as a bin table, and bins must match the development rows."""

import pandas as pd
import pytest

from tests.support.project import make_model_settings, make_scores


def write_table(project, variable, labels, counts=None):
    table = pd.DataFrame({"Variable": variable, "Bin": labels, "Points": range(len(labels))})
    if counts is not None:
        table["Count"] = counts
    table.to_csv(project.directory / "card.csv")


def configure_model(project, variable, **options):
    development = {"from": "2025-01", "to": "2025-01", "bins": "card.csv"}
    project.configure(make_model_settings(development=development, variables={variable: options}))


def make_month(period, values, counts):
    return make_scores(period, sum(counts), x=pd.Series(values).repeat(counts).to_numpy())


def get_expected_counts(project):
    return project.query("SELECT label, expected_count FROM psi_bins WHERE variable = 'x' ORDER BY bin_number")


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["['own' 'rent']", "['other']"], ["rent", "other"]),
        (["['own' 'a, b'\n \"o'clock\"]", "['x]']"], ["o'clock", "x]"]),
        (["['own', 'rent']", "[np.str_('free')]"], ["rent", "free"]),
        (["<StringArray>\n['own', 'rent']\nLength: 2, dtype: str", "['free']"], ["rent", "free"]),
        (["['own', 'rent']\nCategories (3, object): ['free', 'own', 'rent']", "['free']"], ["rent", "free"]),
        (["['18-25' '26-35']", "['36+']"], ["18-25", "36+"]),
        (["[ 3 10]", "[2]"], [10, 2]),
        (["[1, 3]", "[2]"], [3, 2]),
        (["[1.  2.5]", "[-1.]"], [1, -1]),
        (["['01' '02']", "['1']"], ["01", "1"]),
    ],
    ids=["numpy", "quotes", "list", "pandas", "categorical", "bands", "integers", "integer list", "floats", "codes"],
)
def test_category_lists_are_read(project, labels, values):
    configure_model(project, "x")
    write_table(project, "x", [*labels, "Special", "Missing"])
    project.load(make_month("2025-01", values, [900, 100]))
    project("freeze")
    project.run(make_month("2025-02", values, [100, 900]))
    # 2 * 0.8 * ln(9)
    assert project.get_results("2025-02")["x"]["psi"] == pytest.approx(3.515559)
    assert [count for _, count in get_expected_counts(project)] == [900, 100, 0, 0]


def test_truncated_category_list_is_rejected(project):
    configure_model(project, "x")
    write_table(project, "x", ["['a', 'b', ..., 'y', 'z']\nLength: 26", "['A']", "Special", "Missing"])
    project.load(make_month("2025-01", ["a", "A"], [900, 100]))
    assert 'truncated with "..."' in project("freeze", code=2).err


def test_special_row_uses_configured_codes(project):
    write_table(project, "x", ["(-inf, 5.00)", "[5.00, inf)", "Special", "Missing"], [500, 400, 100, 0])
    project.load(make_month("2025-01", [1, 7, 999], [500, 400, 100]))
    configure_model(project, "x")
    assert "List them in the variable's special" in project("freeze", code=2).err
    configure_model(project, "x", special=[999])
    project("freeze")
    project.run(make_month("2025-02", [1, 7, 999], [500, 400, 100]))
    assert ("Special 999", 100) in get_expected_counts(project)
    assert project.get_results("2025-02")["x"]["psi"] == 0


@pytest.mark.parametrize(
    ("labels", "counts", "matched_count"),
    [
        (["OWN", "RENT"], None, 0),
        (["OWN", "RENT"], [900, 100], 0),
        (["OWN", "rent"], None, 100),
        (["OWN", "RENT", "Other"], None, 0),
        (["< 5", ">= 5"], None, 0),
    ],
    ids=["none", "with counts", "few", "catch-all", "numeric"],
)
def test_bins_that_match_few_development_rows_are_rejected(project, labels, counts, matched_count):
    configure_model(project, "x")
    write_table(project, "x", labels, counts)
    project.load(make_month("2025-01", ["own", "rent", None], [900, 100, 50]))
    stderr = project("freeze", code=2).err
    assert f"the bins of x match only {matched_count} of its 1,000 non-missing development rows" in stderr
    assert not (project.directory / "history.db").exists()


def test_table_with_counts_for_every_variable_is_checked_against_rows(project):
    project.configure(
        make_model_settings(
            development={"from": "2025-01", "to": "2025-01", "bins": "card.csv"}, score=None, variables=[]
        )
    )
    write_table(project, "x", ["OWN", "RENT"], [900, 100])
    project.load(make_month("2025-01", ["own", "rent"], [900, 100]))
    assert "the bins of x match only 0" in project("freeze", code=2).err


def test_configured_groups_that_match_few_rows_are_rejected(project):
    project.configure(make_model_settings(variables={"channel": {"groups": [["WEB"], ["BRANCH", "BROKER"]]}}))
    project.load(make_scores("2025-01"))
    assert "the bins of channel match only 0" in project("freeze", code=2).err


def test_catch_all_bin_may_contain_most_rows(project):
    configure_model(project, "x")
    write_table(project, "x", ["rent", "Other"])
    project.load(make_month("2025-01", ["own", "rent", None], [900, 100, 5000]))
    assert project("freeze", "--format", "json").rows[0]["action"] == "frozen"
