"""A restatement that lowers an alert needs an approver, except for late data and a repaired feed."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from tests.support.project import Project, make_labelled_scores, make_model_settings, make_scores

APPROVAL_OPTIONS = ("--reason", "Wrong extract", "--approved-by", "CRO")
RUN_FEBRUARY = ("run", "--period", "2025-02")
WAIVER_OPTIONS = ("--owner", "A", "--note", "B", "--accept-until", "2025-12")
STABLE_SCORES = make_scores("2025-02")
DRIFTED_SCORES = make_scores("2025-02", shift=1)


def get_february_run(project):
    return project.query("SELECT status, revision FROM psi_runs WHERE period = '2025-02'")[0]


def assert_needs_approval(project, lowered_alert="score from critical"):
    stored_run = get_february_run(project)
    assert f"would lower {lowered_alert}" in project(*RUN_FEBRUARY, code=2).err
    assert get_february_run(project) == stored_run
    project(*RUN_FEBRUARY, *APPROVAL_OPTIONS)
    assert get_february_run(project) == ("stable", 2)


def test_overwritten_file_needs_approval(project):
    project.start()
    project.run(DRIFTED_SCORES)
    project.load(STABLE_SCORES)
    assert_needs_approval(project)


def test_purged_file_needs_approval(project):
    project.start()
    extra_file = project.directory / "data" / "extra.csv"
    make_scores("2025-02", 1500, shift=3).to_csv(extra_file, index=False)
    project.run(STABLE_SCORES)
    extra_file.unlink()
    assert_needs_approval(project)


def test_redefined_view_needs_approval(project):
    with closing(sqlite3.connect(project.directory / "warehouse.db")) as warehouse:
        versions = [
            make_scores("2025-01").assign(version=0),
            DRIFTED_SCORES.assign(version=1),
            STABLE_SCORES.assign(version=2),
        ]
        pd.concat(versions).to_sql("all_scores", warehouse)
        warehouse.execute("CREATE VIEW scores AS SELECT * FROM all_scores WHERE version <> 2")
        project.start(make_model_settings(source={"table": "scores"}), warehouse="sqlite:///warehouse.db")
        project(*RUN_FEBRUARY)
        warehouse.execute("DROP VIEW scores")
        warehouse.execute("CREATE VIEW scores AS SELECT * FROM all_scores WHERE version <> 1")
    assert_needs_approval(project)


@pytest.fixture
def duplicate_key_project(project):
    project.start(make_model_settings(key="id"), development=make_scores("2025-01").assign(id=range(2000)))
    project.run(STABLE_SCORES.assign(id=[*range(1500), *range(500)]))
    return project


def test_removed_key_needs_approval_and_is_reported(duplicate_key_project):
    duplicate_key_project.configure(make_model_settings())
    assert_needs_approval(duplicate_key_project, "duplicates from warning")
    assert "key changed from id to none" in duplicate_key_project.read_page("2025-02/index.html")


def test_key_column_removed_from_the_source_needs_approval(duplicate_key_project):
    duplicate_key_project.load(STABLE_SCORES)
    assert "would lower duplicates" in duplicate_key_project(*RUN_FEBRUARY, code=2).err


def test_repaired_load_with_a_model_wide_alarm_needs_no_approval(duplicate_key_project):
    duplicate_key_project.run(make_scores("2025-02", 1500).assign(id=range(1500)))
    assert get_february_run(duplicate_key_project) == ("stable", 2)


def test_late_rows_need_no_approval_unless_the_configuration_changed(project):
    first_rows = STABLE_SCORES[STABLE_SCORES.score > 570]
    project.start()
    project.run(first_rows)
    project.load(STABLE_SCORES)
    project.configure(make_model_settings(source={"file": "data/*.csv", "delimiter": ","}))
    assert "would lower score" in project(*RUN_FEBRUARY, code=2).err
    project.configure(make_model_settings(owner="Retail risk"))
    project(*RUN_FEBRUARY)
    assert get_february_run(project) == ("stable", 2)


def test_repaired_feed_may_lower_only_the_variables_with_a_data_alert(project):
    project.start()
    project.run(DRIFTED_SCORES.assign(income=None))
    assert "would lower score" in project.run(STABLE_SCORES, code=2).err
    project.run(DRIFTED_SCORES)
    statuses = {name: row["status"] for name, row in project.get_results("2025-02").items()}
    assert statuses == {"score": "critical", "income": "stable", "channel": "stable"}


def test_cohort_recount_needs_no_approval(project):
    project.start(
        make_model_settings(outcomes=[{"column": "bad", "window": 1, "lag": 0}]),
        development=make_labelled_scores("2025-01"),
    )
    project.load(make_labelled_scores("2025-02", odds=3))
    project.run(make_labelled_scores("2025-03"))
    assert project.query("SELECT status FROM psi_runs") == [("critical",)]
    project.load(make_labelled_scores("2025-02"))
    project("run", "--period", "2025-03")
    assert project.query("SELECT status FROM psi_runs") == [("stable",)]


def test_blank_approver_creates_no_waiver(project):
    project.start()
    project.run(DRIFTED_SCORES)
    assert "--approved-by" in project("ack", "--period", "2025-02", *WAIVER_OPTIONS, "--approved-by", " ", code=2).err


def test_stored_waiver_with_a_blank_approver_suppresses_nothing(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.run(DRIFTED_SCORES)
    project("ack", "--period", "2025-02", *WAIVER_OPTIONS, "--approved-by", "CRO")
    project.query("UPDATE monitor_acknowledgements SET approved_by = ' '")
    project.run(make_scores("2025-03", shift=1))
    assert len(mailbox.messages) == 2


def test_waiver_shown_as_lapsed_covers_none_of_its_alerts(project, mailbox):
    def make_shifted_scores(period, shift, income_factor):
        frame = make_scores(period, shift=shift)
        return frame.assign(income=frame.income * income_factor)

    project.start(email=mailbox.build_settings())
    project.run(make_shifted_scores("2025-02", 0.38, 2))
    project("ack", "--period", "2025-02", *WAIVER_OPTIONS, "--approved-by", "CRO")
    project.run(make_shifted_scores("2025-03", 1, 1))
    mailbox.take_messages()
    project.run(make_shifted_scores("2025-04", 0, 2))
    assert project.query("SELECT state FROM psi_actions") == [("lapsed",)]
    assert ["loans is critical (income" in mail["Subject"] for mail in mailbox.messages] == [True]


def test_two_directories_with_the_default_file_name_share_a_history(tmp_path, mailbox):
    projects = [Project(tmp_path / name) for name in ("loans", "cards")]
    for project in projects:
        project.start(
            make_model_settings(project.directory.name),
            history=f"sqlite:///{tmp_path}/history.db",
            email=mailbox.build_settings(),
        )
    for period in ("2025-02", "2025-03"):
        for project in projects:
            project.run(make_scores(period))
    assert not mailbox.messages


def test_removed_model_is_reported_after_the_directory_has_moved(project, tmp_path):
    project.start(make_model_settings(), make_model_settings("cards"))
    project.run(STABLE_SCORES)
    moved_project = Project(project.directory.rename(tmp_path / "moved"))
    moved_project.configure(make_model_settings())
    assert "cards: It is no longer monitored" in moved_project.run(make_scores("2025-03")).err


@pytest.mark.parametrize(
    "successor",
    [make_model_settings(), make_model_settings("quarterly_v2", replaces="quarterly")],
    ids=["other_frequency", "replacement"],
)
def test_only_model_of_its_frequency_is_reported_when_removed_during_a_move(project, tmp_path, successor):
    quarterly_model = make_model_settings(
        "quarterly", period="quarter", development={"from": "2025-Q1", "to": "2025-Q1"}
    )
    initial_models = [quarterly_model] if "replaces" in successor else [quarterly_model, successor]
    project.start(*initial_models)
    project.load(make_scores("2025-06"), make_scores("2025-07"))
    project("run", "--from", "2025-04", "--to", "2025-06", code=None)
    moved_project = Project(project.directory.rename(tmp_path / "moved"))
    moved_project.configure(successor)
    moved_project("freeze")
    assert "quarterly: It is no longer monitored" in moved_project("run", "--period", "2025-07").err


@pytest.mark.parametrize("row_count", [400, 1200], ids=["as_repaired_feed", "as_late_data"])
def test_intermediate_restatement_does_not_exempt_the_next(project, row_count):
    project.start()
    project.run(DRIFTED_SCORES)
    project.run(STABLE_SCORES.nlargest(row_count, "score"))
    assert "would lower score" in project.run(STABLE_SCORES, code=2).err


def test_changed_option_of_a_label_source_needs_approval(project):
    def make_model(period_column):
        source = {"file": "labels.csv", "period_column": period_column}
        return make_model_settings(key="id", outcomes=[{"column": "bad", "window": 1, "lag": 0, "source": source}])

    development = make_labelled_scores("2025-01")
    cohort = make_labelled_scores("2025-02", odds=3)
    labels = [
        development.assign(reported="2025-01", corrected="2025-01"),
        cohort.assign(reported="2025-02", corrected="2020-01"),
        make_labelled_scores("2025-02").assign(reported="2020-01", corrected="2025-02"),
    ]
    pd.concat(labels).to_csv(project.directory / "labels.csv", index=False)
    project.start(make_model("reported"), development=development)
    project.load(cohort)
    project.run(make_labelled_scores("2025-03"))
    project.configure(make_model("corrected"))
    assert "would lower bad from critical" in project("run", "--period", "2025-03", code=2).err
