"""`explain` locates an injected fault, and reports no root cause for a uniform shift."""

import numpy as np
import pandas as pd
import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.counting.crosstab import build_crosstab_request, read_crosstab
from psi_monitor.domain.bins import BinEdge, CategoricalBins, NumericBins
from psi_monitor.domain.periods import Period
from psi_monitor.sources.files.source import FileSource
from tests.support.engines import make_histogram_specs
from tests.support.project import make_model_settings

STATES = ["CA", "NY", "TX", "FL", "WA", "OH", "IL", "GA"]
MODEL_SETTINGS = make_model_settings(period_column="day", score=None, variables=["utilisation"])


def make_accounts(period, row_count=6000):
    generator = np.random.default_rng(int(period.replace("-", "")))
    days = Period(period).epoch_days
    frame = pd.DataFrame(
        {
            "month": period,
            "day": pd.to_datetime(generator.choice(days, row_count), unit="D"),
            "account": np.arange(row_count),
            "state": generator.choice(STATES, row_count),
            "product": generator.choice(["classic", "student"], row_count, p=[0.8, 0.2]),
            "branch": generator.integers(100, 130, row_count),
            "utilisation": generator.beta(2, 3, row_count).round(3),
        }
    )
    # The student product has a higher missing rate in every period.
    missing_rates = 0.01 + 0.4 * (frame["product"] == "student")
    return frame.assign(utilisation=frame.utilisation.mask(generator.random(row_count) < missing_rates))


def make_accounts_with_outage(period="2025-06"):
    """Return rows whose utilisation is missing in CA and NY from day 14."""
    frame = make_accounts(period)
    return frame.assign(utilisation=frame.utilisation.mask(frame.state.isin(["CA", "NY"]) & (frame.day.dt.day >= 14)))


def run_explain(project, *options, code=0):
    return project("explain", "--variable", "utilisation", "--period", "2025-06", *options, code=code)


@pytest.fixture
def frozen_project(project):
    project.start(MODEL_SETTINGS, development=make_accounts("2025-01"))
    return project


def test_explain_reports_groups_and_start_date_without_writing_history(frozen_project):
    frozen_project.run(make_accounts_with_outage())
    original_history = (frozen_project.directory / "history.db").read_bytes()
    sentence = run_explain(frozen_project).out.splitlines()[0]
    assert " of the rise in Missing is in state = " in sentence
    assert "CA and NY, from 14 June." in sentence.replace("NY and CA", "CA and NY")
    top_row, *other_rows = run_explain(frozen_project, "--format", "json").rows
    assert top_row["share_of_move"] == pytest.approx(1, abs=0.1)
    assert {row["column"]: row["stands_out"] for row in other_rows} == {"product": False, "branch": False}
    assert (frozen_project.directory / "history.db").read_bytes() == original_history
    assert "psi-monitor explain --model loans --variable utilisation --period 2025-06" in frozen_project.read_page(
        "2025-06/models/loans.html"
    )


def test_by_option_selects_column_and_rejects_invalid_ones(frozen_project):
    frozen_project.load(make_accounts_with_outage())
    assert "Nothing stands out" in run_explain(frozen_project, "--by", "product").out
    assert 'Did you mean "state"' in run_explain(frozen_project, "--by", "stat", code=2).err
    assert "more than 1,000 distinct values" in run_explain(frozen_project, "--by", "account", code=1).err


def test_reference_falls_back_to_last_stable_period_then_frozen_counts(frozen_project):
    frozen_project.run(make_accounts("2025-04"))
    frozen_project.run(make_accounts_with_outage("2025-05"))
    frozen_project.load(make_accounts_with_outage())
    (frozen_project.directory / "data" / "2025-01.csv").unlink()
    assert "of rows in April 2025 to" in run_explain(frozen_project).out
    (frozen_project.directory / "data" / "2025-04.csv").unlink()
    assert "No earlier rows are left" in run_explain(frozen_project).out


def test_explain_reports_absent_or_uniform_shift_without_root_cause(frozen_project):
    frame = make_accounts("2025-06")
    frozen_project.load(frame)
    assert "no more than chance" in run_explain(frozen_project).out
    frozen_project.load(frame.assign(utilisation=frame.utilisation + 0.15))
    assert "Nothing stands out" in run_explain(frozen_project).out
    frozen_project.load(frame.assign(utilisation=frame.utilisation.mask(frame.day.dt.day.between(9, 12))))
    assert "in all groups, from 9 June to 12 June." in run_explain(frozen_project).out


def test_explain_reports_mix_change(frozen_project):
    frame = make_accounts("2025-06")
    frozen_project.load(frame[(frame["product"] == "student") | (frame.account % 5 == 0)])
    assert "a change in the mix of product" in run_explain(frozen_project).out


def test_group_under_ten_rows_is_not_disclosed(frozen_project):
    frame = make_accounts("2025-06", 300)
    frame.loc[:8, ["state", "utilisation"]] = ["Alice Smith", None]
    frozen_project.load(frame)
    assert "Alice" not in repr(run_explain(frozen_project))


def test_explain_uses_configured_language(frozen_project):
    frozen_project.configure(language="zh")
    frozen_project.load(make_accounts_with_outage())
    assert "，自6月14日起。" in run_explain(frozen_project).out


def test_sql_crosstab_equals_numpy_crosstab(engine, tmp_path):
    columns = {
        "month": ("date", "2026-03-01", "2026-03-14", "2026-03-14", "2026-03-31", "2026-03-31", "2026-04-01"),
        "number": ("double", "1", "5", None, "999", "7.5", "1"),
        "numeric_text": ("text", "1", "n/a", "7", "word", None, "1"),
        "state": ("text", "CA", "ca", None, "CA", "NY", "NY"),
        "flag": ("integer", "0", "1", "1", None, "0", "1"),
    }
    pd.DataFrame({name: values for name, (_, *values) in columns.items()}).to_csv(tmp_path / "rows.csv", index=False)
    sources = (
        engine.create_source(engine.create_table(columns)),
        FileSource(tmp_path, "rows.csv", FileOptions(), "month"),
    )
    numeric_bins = NumericBins(edges=(BinEdge(5, is_right_closed=False),), special_codes=("999",))
    for spec in make_histogram_specs(
        number=numeric_bins, numeric_text=numeric_bins, state=CategoricalBins(groups=(("CA",), ("NY",)))
    ):
        for group_columns, by_day in ((["state", "flag"], False), (["flag"], True), ([], True)):
            request = build_crosstab_request(spec, group_columns, [Period("2026-03")], by_day=by_day)
            sql_crosstab, numpy_crosstab = (read_crosstab(request, source.count(request)[0]) for source in sources)
            assert (sql_crosstab.row_count, list(sql_crosstab.counts_by_column)) == (5, group_columns)
            np.testing.assert_equal(vars(sql_crosstab), vars(numpy_crosstab))


def test_largest_decrease_is_reported_before_increases(project):
    def make_graded_accounts(period, grade_counts):
        return make_accounts(period, sum(grade_counts)).assign(utilisation=np.repeat(list("ABCDEF"), grade_counts))

    project.start(MODEL_SETTINGS, development=make_graded_accounts("2025-01", [1000] * 6))
    alert = project.run(make_graded_accounts("2025-06", [1600, 1600, 1000, 700, 700, 400])).err
    assert "“F” fell from 16.7% to 6.7%" in alert
    sentence = run_explain(project).out
    assert sentence.startswith("utilisation: F fell from 16.7% of rows in development to 6.7%.")
    assert "rose from 33.3% of rows in development to 53.3%." in sentence
