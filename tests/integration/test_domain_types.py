"""Tests that `Status` and `Segment` reach users as text, and that stored labels are parsed correctly."""

import pandas as pd

from psi_monitor import Baseline, psi
from tests.support.project import extract_text, make_model_settings, make_scores


def test_api_results_hold_plain_strings():
    expected = [1] * 50 + [9] * 50
    actual = [1] * 95 + [9] * 5
    result = psi(expected, actual)
    comparison = Baseline.fit(pd.DataFrame({"age": expected})).compare(pd.DataFrame({"age": actual}))
    values = [result.status, result.level, *comparison["status"], *comparison["level"]]
    assert [(type(value), value) for value in values] == [(str, "critical")] * 4


def test_report_names_segment_column_that_contains_equals_sign(project, new_history):
    def make_frame(period, shift):
        return make_scores(period, shift=shift).rename(columns={"channel": "a=b"})

    model = make_model_settings(variables=["income"], segments=["a=b"])
    project.start(model, development=make_frame("2025-01", 0), history=new_history())
    project.run(make_frame("2025-02", 1))
    assert "a=b = web" in extract_text(project.read_page("2025-02/models/loans.html"))
    assert project.query_history("--segment", "a=b=web", "--from", "2025-Q1")
    assert not project.query_history("--from", "2025-03")
