"""Cohorts are counted by the outcome definition in their baseline, regardless of later configuration edits."""

import pandas as pd
import pytest

from tests.support.project import make_labelled_scores, make_model_settings

FLAG_OUTCOME = {"name": "bad12", "column": "bad", "window": 1, "lag": 0}
STATUS_OUTCOME = FLAG_OUTCOME | {"column": "status", "bad": "default", "good": "paid", "excluded": "declined"}
DEFAULT_DATE_OUTCOME = {"name": "bad12", "default_date": "defaulted_on", "window": 1, "lag": 0}
JOINED_OUTCOME = FLAG_OUTCOME | {"source": {"file": "bads.csv"}, "unmatched": "good"}


def make_month(period):
    frame = make_labelled_scores(period, 3000)
    return frame.assign(
        status=frame.bad.map({0: "paid", 1: "default"}).mask(frame.index % 10 == 0, "declined"),
        defaulted_on=frame.bad.map({0: None, 1: f"{period}-20"}),
        never=None,
        zero=0,
        half=0.5,
    )


def get_cohort_counts(project):
    return project.query("SELECT counts_json FROM monitor_cohorts WHERE period = '2025-02' AND kind <> 'estimate'")


def run_first_cohort(project, **settings):
    frames = [make_month(f"2025-0{month_number}") for month_number in (1, 2, 3, 4)]
    pd.concat(frames).query("bad == 1")[["id", "bad"]].to_csv(project.directory / "bads.csv", index=False)
    project.start(make_model_settings(key="id", **settings), development=frames[0])
    project.load(*frames)
    project("run", "--from", "2025-02", "--to", "2025-03")


@pytest.mark.parametrize(
    ("frozen_settings", "edited_settings"),
    [
        (FLAG_OUTCOME, {"column": "zero"}),
        (FLAG_OUTCOME, {"where": "score > 600"}),
        (FLAG_OUTCOME, {"pd": "half"}),
        (FLAG_OUTCOME | {"pd": "chance"}, {"pd": None}),
        (FLAG_OUTCOME, {"column": None, "default_date": "never"}),
        (STATUS_OUTCOME, {"bad": "paid", "good": "default"}),
        (STATUS_OUTCOME, {"good": ["paid", "declined"], "excluded": []}),
        (DEFAULT_DATE_OUTCOME, {"default_date": "never"}),
        (JOINED_OUTCOME, {"unmatched": "excluded"}),
    ],
)
@pytest.mark.slow
def test_edited_outcome_does_not_change_cohort_counts(project, frozen_settings, edited_settings):
    run_first_cohort(project, outcomes=[frozen_settings])
    expected_counts = get_cohort_counts(project)
    project.configure(make_model_settings(key="id", outcomes=[frozen_settings | edited_settings]))
    project("run", "--period", "2025-04", code=None)
    assert get_cohort_counts(project) == expected_counts


def test_edited_window_does_not_change_cohort_counts(project):
    late_defaults = make_month("2025-02").assign(defaulted_on=lambda frame: frame.defaulted_on.fillna("2025-06-10"))
    project.start(make_model_settings(outcomes=[DEFAULT_DATE_OUTCOME]), development=make_month("2025-01"))
    project.configure(make_model_settings(outcomes=[DEFAULT_DATE_OUTCOME | {"window": 12}]))
    project.run(late_defaults)
    project.run(make_month("2025-03"), code=None)
    assert project.query("SELECT bads FROM psi_performance WHERE period = '2025-02'") == [(late_defaults.bad.sum(),)]


def test_removed_segment_is_still_counted_in_cohorts(project):
    run_first_cohort(project, outcomes=[FLAG_OUTCOME], segments=["channel"])
    expected_counts = get_cohort_counts(project)
    project.configure(make_model_settings(key="id", outcomes=[FLAG_OUTCOME]))
    project("run", "--period", "2025-04")
    assert get_cohort_counts(project) == expected_counts
    assert project.query("SELECT COUNT(*) FROM psi_performance WHERE period = '2025-03'") == [(4,)]
