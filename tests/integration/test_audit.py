"""The audit detects modified records, and stored_results results are immutable."""

import subprocess

import pandas as pd
import pytest

from tests.conftest import skip_if_not_installed
from tests.support.audits import APPROVAL, APPROVAL_ARGUMENTS, LAUNCH_THRESHOLDS, STANDARD_THRESHOLDS, run_audit
from tests.support.mailbox import get_text_body
from tests.support.project import make_model_settings, make_scores
from tests.support.servers import find_program


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE monitor_tallies SET counts = replace(counts, '[[', '[[1')",
        "UPDATE monitor_tallies SET contributions = replace(contributions, '[[0.', '[[0.1')",
        "UPDATE monitor_tallies SET totals = replace(totals, '[1', '[2')",
        "UPDATE monitor_baseline_bins SET expected_count = expected_count + 1 WHERE bin_number = 3",
        "UPDATE monitor_runs SET populations = replace(populations, '2000', '2001')",
        "UPDATE monitor_runs SET counts_json = 'x'",
        "UPDATE monitor_runs SET status = 'stable'",
        "UPDATE monitor_results SET status = 'stable'",
        "UPDATE monitor_results SET psi = psi * 0.999",
        "UPDATE monitor_results SET critical = 5",
        "DELETE FROM monitor_results WHERE variable = 'score'",
        "UPDATE monitor_baselines SET content = replace(content, 'branch', 'branches')",
        "UPDATE monitor_thresholds SET settings = replace(settings, '0.25', '0.5')",
    ],
)
def test_audit_fails_on_modified_record(project, statement):
    project.start()
    project.run(make_scores("2025-02", shift=1))
    project.query(statement)
    output, _ = run_audit(project, "2025-02", code=1)
    assert "does NOT match" in output.err


@pytest.mark.slow
def test_libreoffice_recalculates_workbook_to_stored_psi(project, tmp_path):
    with skip_if_not_installed("libreoffice"):
        soffice = find_program("soffice")
    entries = [
        {"from": "2025-02", "variable": "income", "smoothing": "merge", **APPROVAL},
        {"from": "2025-02", "variable": "channel", "smoothing": "half_count", **APPROVAL},
    ]
    project.start(make_model_settings(segments=["channel"], thresholds=entries))
    february = make_scores("2025-02", shift=2.5)
    project.run(
        february.assign(income=february.income.clip(lower=15_000), channel=february.channel.replace("web", "=1+1"))
    )
    run_audit(project, "2025-02")
    workbook = project.directory / "audit" / "revision-1" / "psi.xlsx"
    profile = (tmp_path / "profile").as_uri()
    command = [soffice, f"-env:UserInstallation={profile}", "--headless", "--convert-to", "csv", "--outdir", tmp_path]
    subprocess.run([*command, workbook], check=True, capture_output=True)
    sheet = pd.read_csv(tmp_path / "psi.csv")
    stored_results = project.query(
        "SELECT psi, level, noise_floor FROM monitor_results WHERE psi IS NOT NULL ORDER BY result_number"
    )
    assert set(sheet.smoothing) == {"epsilon", "merge", "half_count"}
    assert list(zip(sheet.live_psi, sheet.live_level, sheet.noise_floor, strict=True)) == [
        (pytest.approx(psi, abs=1e-9), level, pytest.approx(floor)) for psi, level, floor in stored_results
    ]


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"thresholds": [LAUNCH_THRESHOLDS | {"preset": "low_risk"}]}, "was edited"),
        ({"thresholds": [LAUNCH_THRESHOLDS | {"approved_by": "Someone else"}]}, "was edited"),
        ({"thresholds": []}, "was removed"),
        (
            {"thresholds": [LAUNCH_THRESHOLDS, STANDARD_THRESHOLDS | {"from": "2025-03"}]},
            "Set its `from` to 2025-04 or later",
        ),
        ({"thresholds": [LAUNCH_THRESHOLDS], "smoothing": "merge"}, "already evaluated with {smoothing: epsilon}"),
        ({"thresholds": [LAUNCH_THRESHOLDS], "log_base": 10}, "already evaluated with {log_base: e}"),
        ({"thresholds": [LAUNCH_THRESHOLDS], "alarms": {"volume": "off"}}, "add a thresholds entry from 2025-04"),
    ],
)
def test_retroactive_policy_edit_is_rejected(project, settings, expected_message):
    project.start(make_model_settings(thresholds=[LAUNCH_THRESHOLDS]))
    project.run(make_scores("2025-03", shift=0.43))
    original_history = project.query_history()
    project.configure(make_model_settings(**settings))
    assert expected_message in project("run", "--period", "2025-03", code=2).err
    assert expected_message in project("check", code=2).out
    assert project.query_history() == original_history


def test_variable_thresholds_override_model_thresholds(project):
    project.start(
        make_model_settings(
            thresholds=[STANDARD_THRESHOLDS | {"from": "2025-02", "variable": "score", "warning": 2, "critical": 3}]
        )
    )
    project.run(make_scores("2025-02", shift=1))
    assert project.query("SELECT variable, status, critical FROM psi_results ORDER BY variable")[1:] == [
        ("income", "stable", 0.25),
        ("score", "watch", 3),
    ]


def test_edited_bins_are_reported_and_not_applied(project):
    project.start()
    project.configure(make_model_settings(variables={"income": {"bins": 3}, "channel": {}}))
    assert "income no longer matches" in project.run(make_scores("2025-02")).err
    assert "income no longer matches" in project.read_page("2025-02/index.html")
    assert project.query("SELECT count(*) FROM psi_bins WHERE variable = 'income'") == [(12,)]


@pytest.mark.parametrize("corrupt_frame", [lambda frame: frame.iloc[:0], lambda frame: frame.drop(columns="score")])
def test_failed_or_empty_rerun_keeps_measured_results(project, mailbox, corrupt_frame):
    project.start(email=mailbox.build_settings(operators=["ops@example.com"]))
    project.run(make_scores("2025-02", shift=1))
    original_history = project.query_history()
    mailbox.take_messages()
    corrupt_frame(make_scores("2025-02")).to_csv(project.directory / "data" / "2025-02.csv", index=False)
    project("run", "--period", "2025-02", code=1)
    assert project.query_history() == original_history
    assert [mail["To"] for mail in mailbox.messages] == ["ops@example.com"]


def test_changed_development_source_is_reported(project):
    project.start(make_model_settings(development={"source": {"file": "data/2025-01.csv"}}))
    project.configure(make_model_settings(development={"source": {"file": "data/other.csv"}}))
    assert "development: changed since baseline 1" in project("freeze", code=2).err


def test_score_removed_by_future_baseline_is_monitored_until_it_starts(project):
    project.start()
    project.run(make_scores("2025-02"))
    project.configure(make_model_settings(score="income", variables=["channel"]))
    project("freeze", "--from", "2025-04", *APPROVAL_ARGUMENTS)
    project.load(make_scores("2025-03", shift=1), make_scores("2025-04", shift=1))
    project("run", "--from", "2025-03", "--to", "2025-04")
    assert [row["status"] for row in project.query_history("--variable", "score")] == ["stable", "critical"]


def test_new_segment_column_fails_until_frozen(project):
    project.start()
    project.configure(make_model_settings(segments=["channel"]))
    assert "channel: not in the baseline" in project("check", code=2).out
    assert "psi-monitor freeze" in project.run(make_scores("2025-02"), code=1).err
    project("freeze")
    project("run", "--period", "2025-02")
    assert len(project.query_history("--segment", "channel=web")) == 2


def test_restating_incomplete_period_clears_next_period_volume_alarm(project):
    project.start()
    project.run(make_scores("2025-02", 400))
    project.run(make_scores("2025-03"))
    project.run(make_scores("2025-02"))
    project("run", "--period", "2025-03")
    revisions = project.query("SELECT alarms FROM psi_revisions WHERE period = '2025-03' ORDER BY revision")
    assert revisions == [("volume",), ("",)]
    _, summary = run_audit(project, "2025-03")
    assert summary["matches"]


@pytest.mark.parametrize(
    ("waived_data", "similar_data", "worse_data"),
    [
        ({"shift": 0.8}, {"shift": 0.9}, {"shift": 2}),
        ({"shift": 0.8}, {"shift": 0.9}, {"score": None}),
        ({"row_count": 700}, {"row_count": 600}, {"row_count": 4}),
    ],
)
def test_waiver_does_not_cover_worse_alert_with_same_status(project, mailbox, waived_data, similar_data, worse_data):
    project.start(email=mailbox.build_settings())
    project.run(make_scores("2025-02"))
    project.run(make_scores("2025-03", **waived_data))
    project(
        "ack", "--period", "2025-03", "--owner", "A", "--note", "B", "--accept-until", "2025-12", "--approved-by", "C"
    )
    project.run(make_scores("2025-04", **similar_data))
    project.run(make_scores("2025-05", **worse_data))
    assert [mail["Subject"].split()[1] for mail in mailbox.messages] == ["March", "May"]


def test_removed_model_keeps_its_history(project):
    project.start(make_model_settings(), make_model_settings("old"))
    project.run(make_scores("2025-02"))
    project.configure(make_model_settings())
    project.run(make_scores("2025-03"))
    assert {row["period"] for row in project.query_history("--model", "old")} == {"2025-02"}
    assert "Every figure matches" in project("audit", "--model", "old", "--period", "2025-02").err


def test_waiver_lapses_when_level_worsens(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.run(make_scores("2025-02", shift=0.38))
    ack_arguments = ("ack", "--period", "2025-02", "--owner", "Model risk", "--note", "Known")
    assert "needs both" in project(*ack_arguments, "--accept-until", "2025-12", code=2).err
    assert "no such alert" in project(*ack_arguments, "--variable", "income", code=2).err
    project(*ack_arguments, "--accept-until", "2025-12", "--approved-by", "CRO")
    project.run(make_scores("2025-03", shift=1))
    project.run(make_scores("2025-04", shift=0.38))
    assert ["has lapsed" in get_text_body(mail) for mail in mailbox.messages] == [False, True, True]
