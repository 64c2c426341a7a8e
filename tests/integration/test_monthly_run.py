import pandas as pd
import pytest

from tests.support.clock import get_last_complete_month
from tests.support.mailbox import get_html_body, get_text_body
from tests.support.project import make_labelled_scores, make_model_settings, make_scores, run_cli
from tests.support.servers import ROOT, execute_sql

HISTORY_COLUMNS = "model period segment variable psi level status alarms pooled_months p_value rows missing_rate"
HISTORY_COLUMNS += " baseline_version revision provisional"


def test_repeated_run_changes_nothing_and_sends_one_email(project, mailbox):
    project.start(make_model_settings(segments=["channel"]), email=mailbox.build_settings())
    project.run(make_scores("2025-02", shift=0.7))
    tables = [name for (name,) in project.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    expected_contents = [project.query(f"SELECT * FROM {name}") for name in tables]
    project("run", "--period", "2025-02")
    assert [project.query(f"SELECT * FROM {name}") for name in tables] == expected_contents
    assert len(mailbox.messages) == 1


def test_run_does_not_need_development_rows(project):
    project.start()
    (project.directory / "data" / "2025-01.csv").unlink()
    project.run(make_scores("2025-02"))
    assert project.get_results("2025-02")["score"]["status"] == "stable"


def test_one_email_lists_all_subscribed_models_by_severity(project, mailbox):
    models = [
        make_model_settings("quiet", score=None),
        make_model_settings("mild", score="income", variables=["channel"]),
        make_model_settings("severe"),
    ]
    project.start(*models, email=mailbox.build_settings())
    february_frame = make_scores("2025-02", shift=1)
    project.run(february_frame.assign(income=february_frame.income * 1.2))
    (mail,) = mailbox.messages
    for body in (get_text_body(mail), get_html_body(mail)):
        assert body.index("severe") < body.index("mild")
    assert "severe is critical" in mail["Subject"]
    assert mail["Date"]
    assert mail["Message-ID"]
    (report,) = mail.iter_attachments()
    assert report.get_content().splitlines() == project.read_page("2025-02/report.html").splitlines()


def test_failed_model_or_column_is_reported_and_blocks_nothing_else(project, mailbox):
    project.start(
        make_model_settings("broken", source={"file": "data/*.csv"}),
        make_model_settings(),
        email=mailbox.build_settings(),
    )
    project.configure(make_model_settings("broken", source={"file": "gone/*.csv"}), make_model_settings())
    result = project.run(make_scores("2025-02").drop(columns="income"), code=1)
    statuses = {(row["model"], row["variable"]): row["status"] for row in project.query_history()}
    assert statuses["broken", "score"] == statuses["loans", "income"] == "failed"
    assert statuses["loans", "score"] == "stable"
    for text in (
        result.err,
        get_text_body(mailbox.messages[0]),
        project.read_page("2025-02/index.html").replace("&#34;", '"'),
    ):
        assert "no file matches" in text
        assert 'no column "income"' in text


def test_empty_period_is_no_data_and_is_notified(project, mailbox):
    project.start(email=mailbox.build_settings())
    project("run", "--period", "2025-02", code=1)
    assert {(row["status"], row["psi"], row["level"]) for row in project.query_history()} == {("no_data", None, None)}
    assert "without data" in mailbox.messages[0]["Subject"]


def test_freeze_reports_empty_development_periods(project):
    result = project.start(make_model_settings(development={"from": "2024-11", "to": "2025-01"}))
    assert "no rows in 2024-11, 2024-12" in result.err


def test_unfrozen_model_fails(project):
    project.configure()
    assert "psi-monitor freeze" in project.run(make_scores("2025-02"), code=1).err


def test_default_period_is_last_complete_period(project):
    project.start()
    last_period = get_last_complete_month()
    project.load(make_scores(last_period))
    assert {row["period"] for row in project("run", "--format", "json").rows} == {last_period}


def test_range_sends_nothing_without_send_option(project, mailbox):
    project.start(email=mailbox.build_settings())
    project.load(make_scores("2025-02", shift=1), make_scores("2025-03", shift=1))
    project("run", "--from", "2025-02", "--to", "2025-03")
    project("run", "--period", "2025-03", "--no-send")
    project("send")
    assert not mailbox.messages
    project("run", "--from", "2025-02", "--to", "2025-03", "--send")
    assert len(mailbox.messages) == 2


@pytest.mark.parametrize(("options", "code"), [((), 0), (("--fail-on", "watch"), 3), (("--fail-on", "critical"), 0)])
def test_drift_changes_exit_code_only_with_fail_on(project, options, code):
    project.start()
    assert "watch" in project.run(make_scores("2025-02", shift=0.38), *options, code=code).out


def test_views_and_named_queries_return_consistent_results(project, new_history):
    url = new_history()
    project.start(
        make_model_settings(outcomes=[{"column": "bad", "window": 12}]),
        development=make_labelled_scores("2025-01", 3000),
        history=url,
    )
    project.load(make_scores("2025-02"), make_scores("2025-03", shift=0.4), make_scores("2025-04", shift=1))
    project("run", "--from", "2025-02", "--to", "2025-04")
    rows = project.query_history("--variable", "score")
    assert " ".join(rows[0]) == HISTORY_COLUMNS
    assert execute_sql(url, "SELECT * FROM psi_history WHERE variable = 'score' ORDER BY period") == [
        tuple(row.values()) for row in rows
    ]
    sums_query = (
        "SELECT sum(contribution), sum(actual_count) FROM psi_bins WHERE variable = 'score' AND period = '2025-04'"
    )
    assert execute_sql(url, sums_query) == [(pytest.approx(rows[2]["psi"]), 2000)]
    assert [row["period"] for row in project.query_history("--query", "first_breach")] == ["2025-03"]
    assert [row["months_in_breach"] for row in project.query_history("--query", "months_in_breach")] == [2]
    worst_movers = project.query_history("--query", "worst_movers")
    assert worst_movers[0]["change"] == pytest.approx(rows[2]["psi"] - rows[1]["psi"])
    trend = project.query_history("--query", "trend", "--variable", "score", "--from", "2025-03")
    assert trend[0]["psi"] == rows[1]["psi"]
    project("ack", "--period", "2025-04", "--owner", "Model risk", "--note", "Seen", "--due", "2025-06-01")
    for query in (ROOT / "sql" / "queries").iterdir():
        assert len(execute_sql(url, query.read_text())) == len(project.query_history("--query", query.stem)) > 0
    assert "▁▄█" in project("history", "--format", "chart").out.replace("▃", "▄").replace("▅", "▄")
    project("history", "--format", "xlsx", "--variable", "score", "--out", project.directory / "out.xlsx")
    assert list(pd.read_excel(project.directory / "out.xlsx", engine="openpyxl").psi) == pytest.approx(
        [row["psi"] for row in rows]
    )


@pytest.mark.parametrize("option", ["--model", "--variable", "--segment", "--query"])
def test_misspelled_history_filter_is_error(project, option):
    project.start()
    project.run(make_scores("2025-02"))
    assert "scroe" in project("history", option, "scroe", code=2).err


def test_check_changes_and_sends_nothing(project, mailbox):
    project.configure(make_model_settings(variables=["incmoe"]), email=mailbox.build_settings())
    project.load(make_scores("2025-01"))
    checks = {row["check"]: row for row in project("check", "--format", "json", code=1).rows}
    assert 'Did you mean "income"?' in checks["loans: source"]["detail"]
    assert checks["email"]["ok"]
    assert sorted(path.name for path in project.directory.iterdir()) == ["data", "monitor.yaml"]
    assert not mailbox.messages


def test_every_command_succeeds_on_demo(demo, tmp_path):
    last_period = get_last_complete_month()
    assert (demo.directory / "alert.eml").is_file()
    assert "index.html" in demo.printed.err
    for command in ("check", "freeze", "run", "history", "report", "send"):
        demo(command)
    demo("backtest", "--model", "collections", "--bins", "5")
    demo("audit", "--model", "application_scorecard", "--period", last_period, "--out", tmp_path)
    assert len(run_cli("dags", tmp_path).out.split()) == 1


def test_demo_does_not_overwrite_existing_history(project):
    project.start()
    assert "not the demo's" in run_cli("demo", project.directory, code=2).err
