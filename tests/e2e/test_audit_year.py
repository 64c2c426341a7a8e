"""Twelve months of runs, waivers and baselines, verified by the audit."""

from hashlib import sha256

from tests.support.audits import APPROVAL_ARGUMENTS, LAUNCH_THRESHOLDS, STANDARD_THRESHOLDS, run_audit
from tests.support.mailbox import get_text_body
from tests.support.project import make_model_settings, make_scores


def test_audit_matches_after_year_of_waivers_restatements_and_new_baselines(project, mailbox):
    def run_month(month_number, shift, *options):
        """Return the month's results by variable, and the bodies of the emails that were sent."""
        period = f"2025-{month_number:02}"
        project.run(make_scores(period, 20_000, shift, age=30), *options)
        return project.get_results(period), [get_text_body(mail) for mail in mailbox.take_messages()]

    project.start(
        make_model_settings(thresholds=[LAUNCH_THRESHOLDS]),
        development=make_scores("2025-01", 20_000),
        email=mailbox.build_settings(),
    )
    _, february_bodies = run_month(2, 0)
    assert february_bodies == []
    march_results, _ = run_month(3, 0.43)
    march_mail = mailbox.raw_messages[-1]
    assert march_results["score"]["status"] == "warning"
    assert 0.15 < march_results["score"]["psi"] < 0.2

    waiver_arguments = ("--accept-until", "2025-05", "--approved-by", "CRO", "--due", "2025-04-30")
    project(
        "ack",
        "--period",
        "2025-03",
        "--variable",
        "score",
        "--owner",
        "Model risk",
        "--note",
        "Campaign",
        *waiver_arguments,
    )
    _, april_bodies = run_month(4, 0.43)
    assert april_bodies == []
    assert "Exception approved by CRO" in project.read_page("2025-04/index.html")
    assert "Overdue since 2025-04-30" in project.read_page("2025-04/index.html")

    restated_results, (correction_body,) = run_month(3, 0.33, "--reason", "Wrong extract", "--approved-by", "CRO")
    assert (restated_results["score"]["revision"], restated_results["score"]["status"]) == (2, "watch")
    assert "was at warning" in correction_body
    run_month(5, 0.43)

    project.configure(make_model_settings(thresholds=[LAUNCH_THRESHOLDS, STANDARD_THRESHOLDS]))
    june_results, (june_body,) = run_month(6, 0.43)
    assert june_results["score"]["status"] == "watch"
    assert "expired after May 2025" in june_body
    assert "Alerting since March 2025" in june_body

    redeveloped_settings = {
        "thresholds": [LAUNCH_THRESHOLDS, STANDARD_THRESHOLDS],
        "development": {"from": "2025-06", "to": "2025-06"},
    }
    project.configure(make_model_settings(**redeveloped_settings))
    assert "needs --from, --approved-by and --reason" in project("freeze", code=2).err
    assert "keep their baseline" in project("freeze", "--from", "2025-06", *APPROVAL_ARGUMENTS, code=2).err
    project("freeze", "--from", "2025-07", *APPROVAL_ARGUMENTS)
    july_results, _ = run_month(7, 0.43)
    assert (july_results["score"]["status"], july_results["score"]["baseline_version"]) == ("stable", 2)
    assert (
        project.query("SELECT psi_first FROM psi_results WHERE period = '2025-07' AND variable = 'score'")[0][0] > 0.15
    )
    assert "Cleared since last month: score" in project.read_page("2025-07/index.html")
    assert 'class="stable break"' in project.read_page("2025-07/index.html")

    project.configure(make_model_settings(**redeveloped_settings, variables=["channel", "age"]))
    project("freeze")
    for month_number in range(8, 13):
        results, _ = run_month(month_number, 0.43)
        assert set(results) == {"score", "channel", "age"}
    project("run", "--from", "2025-02", "--to", "2025-12")
    assert project.query("SELECT period FROM monitor_runs WHERE revision > 1") == [("2025-03",)]

    project.configure(make_model_settings(**redeveloped_settings, source={"file": "purged.csv"}))
    assert project.get_results("2025-03", "--as-reported") == march_results
    output, summary = run_audit(project, "2025-03")
    reported_figures = {
        row["variable"]: (row["recomputed_psi"], row["status"]) for row in output.rows if row["as_reported"]
    }
    assert reported_figures == {name: (row["psi"], row["status"]) for name, row in march_results.items()}
    audit_directory = project.directory / "audit"
    assert (audit_directory / summary["messages"][0]["file"]).read_bytes() == march_mail
    assert (
        sha256((audit_directory / "revision-1" / "baseline.json").read_bytes()).hexdigest()
        == summary["baselines"][0]["content_hash"]
    )
    assert summary["thresholds"][-1]["settings"]["thresholds"]["warning"] == 0.15
    for month_number in range(2, 13):
        _, summary = run_audit(project, f"2025-{month_number:02}")
        assert summary["matches"]
