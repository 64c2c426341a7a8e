"""A model's lifecycle, from its first period to retirement, and the configuration changes that could hide an alert."""

import pytest

from psi_monitor import Monitor
from tests.support.clock import get_last_complete_month
from tests.support.lifecycle import ACK_OPTIONS, take_mail_text
from tests.support.mailbox import get_text_body
from tests.support.project import make_labelled_scores, make_model_settings, make_scores
from tests.support.servers import execute_sql

APPROVAL_OPTIONS = ("--reason", "Wrong extract", "--approved-by", "CRO")


@pytest.fixture
def critical_project(project, mailbox):
    """Return a project whose critical February score was notified. `stable/` has the same periods without drift."""
    project.start(
        make_model_settings(),
        make_model_settings("other", variables=["income"], score=None),
        email=mailbox.build_settings(),
    )
    project.run(make_scores("2025-02", shift=1))
    project.load(make_scores("2025-02"), make_scores("2025-03"), make_scores("2025-04"), directory="stable")
    project.load(make_scores("2025-03", shift=1), make_scores("2025-04", shift=1))
    assert "loans is critical" in take_mail_text(mailbox)
    return project


OTHER_MODEL = make_model_settings("other", variables=["income"], score=None)
RETIREMENT = {"from": "2025-03", "approved_by": "CRO", "reason": "Replaced"}
VARIABLES_WITH_CONTEXT_SCORE = {"score": {"role": "context"}, "income": {}, "channel": {}}
# Maps a name to the changed models and the text that reports the change.
CONFIG_CHANGES = {
    "source": (
        [make_model_settings(source={"file": "stable/*.csv"}), OTHER_MODEL],
        "source changed from data/*.csv to stable/*.csv",
    ),
    "where": ([make_model_settings(where="score < 900"), OTHER_MODEL], "where changed from none to score < 900"),
    "score": ([make_model_settings(score=None), OTHER_MODEL], "score is no longer monitored. It was last critical"),
    "role": (
        [make_model_settings(score=None, variables=VARIABLES_WITH_CONTEXT_SCORE), OTHER_MODEL],
        "score.role changed from input to context",
    ),
    "model": ([OTHER_MODEL], "no retirement is recorded. In February 2025 it was critical"),
    "live": (
        [make_model_settings(live="2030-01"), OTHER_MODEL],
        "no retirement is recorded. In February 2025 it was critical",
    ),
    "retired": (
        [make_model_settings(retired=RETIREMENT), OTHER_MODEL],
        "In February 2025 it was critical. Approved by CRO: Replaced.",
    ),
}


@pytest.mark.parametrize("change_name", CONFIG_CHANGES)
@pytest.mark.slow
def test_config_change_is_reported_once_in_output_pages_and_email(critical_project, mailbox, change_name):
    models, expected_text = CONFIG_CHANGES[change_name]
    critical_project.configure(*models)
    march_outputs = [
        critical_project("run", "--period", "2025-03").err,
        critical_project.read_page("2025-03/index.html"),
        take_mail_text(mailbox),
    ]
    assert [expected_text in text.replace("&lt;", "<") for text in march_outputs] == [True] * 3
    critical_project("run", "--period", "2025-03")
    assert not mailbox.messages
    april_outputs = [
        critical_project("run", "--period", "2025-04").err,
        critical_project.read_page("2025-04/index.html"),
        take_mail_text(mailbox),
    ]
    assert not any(expected_text in text.replace("&lt;", "<") for text in april_outputs)


@pytest.mark.parametrize("change_name", ["score", "model"])
def test_config_change_detected_without_sending_is_in_next_email(critical_project, mailbox, change_name):
    models, expected_text = CONFIG_CHANGES[change_name]
    critical_project.configure(*models)
    critical_project("run", "--period", "2025-03", "--no-send")
    critical_project("run", "--period", "2025-04")
    assert expected_text in take_mail_text(mailbox)


def test_changed_timezone_and_dropped_segment_are_reported(project, mailbox):
    project.start(make_model_settings(variables=["income"], segments=["channel"]), email=mailbox.build_settings())
    frame = make_scores("2025-02", 6000)
    project.run(frame.assign(income=frame.income * (1 + (frame.channel == "web"))))
    project.configure(make_model_settings(variables=["income"]), timezone="Asia/Shanghai")
    project.run(make_scores("2025-03", 6000))
    mail = get_text_body(mailbox.messages[-1])
    assert "channel is no longer monitored. It was last critical" in mail
    assert "timezone changed from UTC to Asia/Shanghai" in mail


@pytest.mark.parametrize("change_name", ["source", "role"])
def test_lowering_status_after_config_change_needs_approval(critical_project, mailbox, change_name):
    models, expected_text = CONFIG_CHANGES[change_name]
    critical_project.configure(*models)
    for options in ((), APPROVAL_OPTIONS[:2]):
        assert "would lower score from critical" in critical_project("run", "--period", "2025-02", *options, code=2).err
    assert critical_project.query("SELECT status, revision FROM psi_runs WHERE model = 'loans'") == [("critical", 1)]
    assert not mailbox.messages
    critical_project("run", "--period", "2025-02", *APPROVAL_OPTIONS)
    assert f"{expected_text}. Before that, it was critical. Approved by CRO: Wrong extract." in take_mail_text(mailbox)
    approvals = critical_project.query(
        "SELECT first_period, approved_by, reason FROM psi_approvals WHERE kind = 'restatement'"
    )
    assert approvals == [("2025-02", "CRO", "Wrong extract")]
    critical_project("audit", "--model", "loans", "--period", "2025-02")
    critical_project.query("UPDATE monitor_runs SET approved_by = 'CEO'")
    critical_project("audit", "--model", "loans", "--period", "2025-02", code=1)


def test_changed_label_source_cannot_clear_cohort_without_approval(project):
    def make_model_with_labels(label_directory):
        outcome = {"column": "bad", "window": 1, "lag": 0, "source": {"file": f"{label_directory}/*.csv"}}
        return make_model_settings(key="id", outcomes=[outcome])

    project.load(make_labelled_scores("2025-02", odds=3), make_labelled_scores("2025-03"))
    project.load(make_labelled_scores("2025-01"), make_labelled_scores("2025-02"), directory="better_labels")
    project.start(make_model_with_labels("data"), development=make_labelled_scores("2025-01"))
    project("run", "--period", "2025-03")
    project.configure(make_model_with_labels("better_labels"))
    assert "bad.source changed, and that would lower bad" in project("run", "--period", "2025-03", code=2).err
    assert project.query("SELECT status FROM psi_runs") == [("critical",)]


def test_renamed_directory_needs_no_approval(critical_project, mailbox):
    (critical_project.directory / "data").rename(critical_project.directory / "moved")
    critical_project.configure(make_model_settings(source={"file": "moved/*.csv"}), OTHER_MODEL)
    critical_project("run", "--period", "2025-02", "--model", "loans")
    assert not mailbox.messages
    (critical_project.directory / "moved").rename(critical_project.directory / "data")
    critical_project.configure(make_model_settings(), OTHER_MODEL)
    critical_project.run(make_scores("2025-02"), *APPROVAL_OPTIONS)
    assert "now without an alert" in take_mail_text(mailbox)


def test_shared_history_does_not_report_other_configs_models_as_removed(critical_project):
    critical_project.config = critical_project.directory / "second.yaml"
    critical_project.configure(make_model_settings("second"))
    critical_project("freeze")
    assert "no longer monitored" not in critical_project("run", "--period", "2025-03").err


def test_period_outside_active_range_is_not_run_failed_or_shown(project, mailbox):
    project.start(make_model_settings(), make_model_settings("later", live="2025-03"), email=mailbox.build_settings())
    assert "outside its active range" in project("run", "--period", "2024-12").err
    project("run", "--period", "2025-01")
    project.run(make_scores("2025-02"))
    assert project.query("SELECT model, period, in_sample FROM psi_runs") == [
        ("loans", "2025-01", 1),
        ("loans", "2025-02", 0),
    ]
    assert "In-sample" in project.read_page("2025-01/index.html")
    assert "later" not in project.read_page("2025-02/index.html")
    assert not mailbox.messages


def test_context_variable_is_measured_and_shown_but_sets_no_status(project, mailbox):
    model = make_model_settings(variables=["income"], segments=["channel"])
    project.start(model, email=mailbox.build_settings())
    project.configure(model | {"variables": {"income": {}, "channel": {"role": "context"}}})
    project("check")
    project.run(make_scores("2025-02", channel=["web"] * 1500 + ["app"] * 500))
    channel = project.get_results("2025-02")["channel"]
    assert (channel["level"], channel["status"]) == ("critical", "context")
    assert project.query("SELECT status, data_status, population_status FROM psi_runs") == [("stable",) * 3]
    assert not mailbox.messages
    assert not project.query_history("--query", "first_breach")
    assert f"{channel['psi']:.3f}" in project.read_page("2025-02/models/loans.html")
    project("audit", "--period", "2025-02")
    project.run(make_scores("2025-03").drop(columns="channel"), code=1)
    assert "not measured" in take_mail_text(mailbox)


def test_ack_accepts_several_variables_and_alert_cleared_by_restatement(project, new_history):
    url = new_history()
    project.start(history=url)
    project.run(make_scores("2025-02", shift=1, income=None))
    project.run(make_scores("2025-02"), *APPROVAL_OPTIONS)
    ack_command = ("ack", "--period", "2025-02", *ACK_OPTIONS, "--variable", "score", "--variable")
    assert "no such alert on channel" in project(*ack_command, "channel", code=2).err
    assert (
        "not in the period's latest revision"
        in project(*ack_command, "income", "--accept-until", "2025-05", "--approved-by", "CRO", code=2).err
    )
    project(*ack_command, "income", "--due", "2025-03-01")
    project("ack", "--period", "2025-02", *ACK_OPTIONS, "--variable", "score", "--close")
    states = execute_sql(url, "SELECT variable, state FROM psi_actions ORDER BY 1, 2")
    assert states == [("income", "overdue"), ("score", "closed"), ("score", "closed")]


def test_failed_run_creates_no_variable_alerts(project):
    project.start()
    project("run", "--period", "2025-02", code=1)
    project.run(make_scores("2025-02"))
    ack_command = ("ack", "--period", "2025-02", *ACK_OPTIONS)
    assert "no such alert on income" in project(*ack_command, "--variable", "income", code=2).err
    project(*ack_command)


def test_history_suggests_performance_query_for_outcome_name(project):
    project.start(
        make_model_settings(outcomes=[{"column": "bad", "window": 1}]), development=make_labelled_scores("2025-01")
    )
    project.load(make_labelled_scores("2025-02"))
    project.run(make_labelled_scores("2025-03"))
    assert "--query performance" in project("history", "--variable", "bad", code=2).err
    assert project.query_history("--variable", "bad", "--query", "performance")


def test_default_run_on_historical_data_stores_and_sends_nothing(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.run(make_scores("2025-02"))
    assert "--period" in project("run", code=1).err
    assert project.query("SELECT period FROM monitor_runs") == [("2025-02",)]
    assert not mailbox.messages


@pytest.mark.parametrize("evidence", ["live", "rows", "run", "named"])
def test_missing_data_is_notified_given_evidence_of_production_use(project, mailbox, evidence):
    last_period = get_last_complete_month()
    model = make_model_settings(live="2025-02") if evidence == "live" else make_model_settings()
    project.start(model, email=mailbox.build_settings())
    if evidence == "rows":
        project.load(make_scores(last_period.shift(-12)))
    if evidence == "run":
        project("run", "--period", last_period.shift(-12), "--no-send", code=1)
    period_options = ["--period", last_period] if evidence == "named" else []
    project("run", *period_options, code=1)
    assert project.query(f"SELECT status FROM monitor_runs WHERE period = '{last_period}'") == [("no_data",)]
    assert len(mailbox.messages) == 1


def test_psi_actions_tracks_waiver_state(project, new_history):
    project.start(history=new_history())
    states = []
    for period, shift in (("2025-02", 0.6), ("2025-03", 1.5), ("2025-04", 0.6), ("2025-05", 0.6)):
        project.run(make_scores(period, shift=shift))
        if not states:
            project("ack", "--period", period, *ACK_OPTIONS, "--accept-until", "2025-04", "--approved-by", "CRO")
        states += [row["state"] for row in project.query_history("--query", "actions")]
    assert states == ["in_force", "lapsed", "in_force", "expired"]


def test_api_returns_score_statistics_and_bins(project):
    scored_model = make_model_settings(score={"column": "score", "cutoff": 580, "pass": "above"}, segments=["channel"])
    project.start(
        scored_model | {"outcomes": [{"column": "bad", "window": 12}]}, development=make_labelled_scores("2025-01")
    )
    frame = make_labelled_scores("2025-02", shift=-0.5)
    project.run(frame)
    monitor = Monitor.from_file(project.config)
    web_rows = frame[frame.channel == "web"]
    (row,) = monitor.history(query="scores", segment="channel=web").itertuples()
    assert (row.mean_score, row.pass_rate) == pytest.approx((web_rows.score.mean(), (web_rows.score >= 580).mean()))
    assert row.expected_bad_rate == pytest.approx(web_rows.chance.mean(), rel=0.15)
    bins = monitor.bins("loans", "2025-02", variable="channel", segment="none").set_index("label").actual_count
    assert bins["web"] == len(web_rows)
    project.query("UPDATE monitor_populations SET pass_rate = 0.9")
    assert "psi_scores" in project("audit", "--period", "2025-02", code=1).err
