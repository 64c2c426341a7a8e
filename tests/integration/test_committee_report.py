"""Summaries, recommended actions, site navigation, translated errors and the committee report."""

import re

import pytest

from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Period
from tests.support.mailbox import get_html_body, get_text_body
from tests.support.project import extract_text, find_dead_links, make_labelled_scores, make_model_settings, make_scores

SCORE_WITH_CUTOFF = {"column": "score", "cutoff": 580, "pass": "above"}
ACK_OPTIONS = ("--owner", "Data team", "--note", "Mend the feed")


def test_summary_starts_with_most_severe_alert(project):
    project.start(make_model_settings(score=SCORE_WITH_CUTOFF))
    frame = make_scores("2025-02", 4000, shift=0.07)
    output = project.run(frame.assign(income=2 * frame.income))
    assert "loans (critical): income has a PSI of" in output.err
    assert "Scores" not in output.err


def test_summary_gives_alerting_start_of_model_not_of_worst_alert(demo):
    last_period = Period(demo.query_history()[-1]["period"])
    expected_sentence = f"Alerting since {last_period.shift(-8).first_day:%B %Y}."
    for period in (last_period, last_period.shift(-5)):
        assert expected_sentence in demo.read_page(f"{period}/index.html")


def test_summary_does_not_claim_stability_from_cohort_before_drift(demo):
    last_period = Period(demo.query_history()[-1]["period"])
    first_alert_page = demo.read_page(f"{last_period.shift(-8)}/index.html")
    assert "too early to know whether the model holds on the moved population" in first_alert_page
    assert "the pass rate from 66% to 51%, over all segments" in demo.read_page("index.html")
    assert "The pass rate of channel = broker fell from 66% to 29%" in demo.read_page("index.html")


def test_committee_report_lists_loosened_thresholds(demo, tmp_path):
    last_period = Period(demo.query_history()[-1]["period"])
    demo("report", "--from", last_period.shift(-11), "--out", tmp_path / "pack.html")
    assert "changed from 0.080 / 0.150 / 0.200 to 0.100 / 0.200 / 0.250" in (tmp_path / "pack.html").read_text("utf-8")


FEBRUARY = make_scores("2025-02", 3000)
FRAME_AND_ACTION_BY_CAUSE = {
    "missing_values": (FEBRUARY.assign(income=FEBRUARY.income.mask(FEBRUARY.index < 1500)), "Check the feed with"),
    "missing_rows": (FEBRUARY[:1000], "Check the feed: find out"),
    "unit_change": (FEBRUARY.assign(income=100 * FEBRUARY.income), "Check the feed with"),
    "segment_mix": (FEBRUARY.assign(channel=["web"] * 2400 + ["branch", "broker"] * 300), "Confirm that the"),
    "score_shift": (make_scores("2025-02", 3000, shift=0.6), "Review for redevelopment"),
}


@pytest.mark.parametrize("cause", FRAME_AND_ACTION_BY_CAUSE)
def test_recommended_action_depends_on_cause(project, mailbox, cause):
    frame, expected_action = FRAME_AND_ACTION_BY_CAUSE[cause]
    project.start(make_model_settings(variables=["income"], segments=["channel"]), email=mailbox.build_settings())
    project.run(frame)
    for text in (extract_text(project.read_page("index.html")), get_text_body(mailbox.messages[0])):
        assert f"Suggested action: {expected_action}" in text
        assert bool(re.search("redevelop|recalibrat", text)) == (cause == "score_shift")


def test_missing_values_raise_data_status_not_population_status(project):
    project.start()
    frame, _ = FRAME_AND_ACTION_BY_CAUSE["missing_values"]
    project.run(frame)
    project.run(make_scores("2025-03", income=None))
    statuses = project.query("SELECT data_status, population_status FROM psi_runs ORDER BY period")
    assert statuses == [("critical", "stable"), ("critical", "inconclusive")]


def test_segment_pass_rate_alarm_shows_segment_rate_and_chart(project, mailbox):
    project.start(
        make_model_settings(score=SCORE_WITH_CUTOFF, segments=["channel"]),
        development=make_scores("2025-01", 30_000),
        email=mailbox.build_settings(),
    )
    project.run(make_scores("2025-02", 30_000))
    frame = make_scores("2025-03", 30_000)
    frame.loc[frame.channel == "broker", "score"] -= 12
    project.run(frame)
    expected_rate = (frame.score[frame.channel == "broker"] >= 580).mean()
    (mail,) = mailbox.messages
    assert re.search(rf"The pass rate of channel = broker fell from 6\d% to {expected_rate:.0%}", get_text_body(mail))
    assert 'alt="Pass rate: score (channel = broker)"' in get_html_body(mail)
    assert 'aria-label="Pass rate: channel = broker"' in project.read_page("2025-03/models/loans.html")


def test_heat_map_distinguishes_stable_segment_from_skipped_period(project):
    project.start(make_model_settings(segments=["channel"]))
    for period in ("2025-02", "2025-04"):
        project.run(make_scores(period, 6000))
    page = extract_text(project.read_page("2025-04/models/loans.html"))
    assert re.search(
        r"channel = web Stable Feb 2025 Mar 2025 Apr 2025 Highest PSI \S+ stable not run \S+ stable Rows", page
    )


def test_pooled_result_shows_pooled_psi_and_period_range(project, mailbox):
    project.start(
        make_model_settings(population="new_each_month", variables=[], alarms={"volume": "off"}),
        email=mailbox.build_settings(),
    )
    project.load(
        *(make_scores(period, 7, shift=1.2) for period in MONTHLY_FREQUENCY.parse_period_range("2025-02", "2025-06"))
    )
    project("run", "--from", "2025-02", "--to", "2025-06")
    output = project.run(make_scores("2025-07", 7, shift=1.2))
    (row,) = project.query("SELECT psi, pooled_psi, status FROM psi_results WHERE period = '2025-07'")
    period_psi, pooled_psi, status = row
    assert status == "critical"
    texts = [
        output.out,
        mailbox.messages[0]["Subject"],
        get_text_body(mailbox.messages[0]),
        extract_text(project.read_page("index.html")),
    ]
    for text in texts:
        assert f"{pooled_psi:.3f}" in text
        assert f"{period_psi:.3f}" not in text
    assert all("pooled over February 2025 to July 2025" in text for text in texts[2:])


def test_language_change_rewrites_all_pages_and_quotes_warehouse_errors(project):
    project.start(make_model_settings(), make_model_settings("second"))
    project.run(make_scores("2025-02").drop(columns="income"), code=1)
    project.configure(
        make_model_settings(), make_model_settings("second", source={"table": "gone"}), warehouse="sqlite:///history.db"
    )
    project.run(make_scores("2025-03"), code=1)
    project.configure(language="zh")
    project("report")
    assert all('lang="zh-Hans"' in path.read_text("utf-8") for path in (project.directory / "reports").rglob("*.html"))
    assert "原因：2025-02.csv 中没有“income”列。" in project.read_page("2025-02/index.html")
    assert "原因：数据仓库查询失败：“no such table: gone”" in project.read_page("2025-03/index.html")


def test_pages_link_to_adjacent_periods_and_missing_pages_are_regenerated(project):
    project.start()
    for period in ("2025-02", "2025-04", "2025-03"):
        project.run(make_scores(period, shift=period == "2025-03"))
    assert 'href="../../2025-03/models/loans.html" rel="next"' in project.read_page("2025-02/models/loans.html")
    assert 'href="../2025-03/index.html" rel="prev"' in project.read_page("2025-04/index.html")
    assert "April 2025 1 Stable March 2025 1 Critical loans" in extract_text(project.read_page("months.html"))
    (project.directory / "reports").rename(project.directory / "moved")
    project.run(make_scores("2025-05"))
    assert not find_dead_links(project.directory / "reports")


def test_model_page_lists_effective_settings_with_provenance(project):
    entry = {"from": "2025-02", "preset": "launch", "alarms": {"volume": 3}, "approved_by": "CRO", "reason": "New"}
    project.start(make_model_settings(thresholds=[entry], alarms={"unseen": 0.02}))
    project.run(make_scores("2025-02"))
    page = extract_text(project.read_page("2025-02/models/loans.html"))
    for expected_setting in (
        "Development window January 2025 no approval recorded",
        "Thresholds watch 0.080, warning 0.150, critical 0.200 From February 2025, approved by CRO: New",
        "Alarm: volume 3 times the usual, up or down From February 2025, approved by CRO",
        "Alarm: unseen values a 2-point change in its percentage set in the configuration",
        "Alarm: missing rate a 5-point change in its percentage the default",
    ):
        assert expected_setting in page


def test_email_shows_overdue_action_with_its_model(project, mailbox):
    project.start(
        make_model_settings(),
        make_model_settings("calm", score=None, variables=["income"]),
        email=mailbox.build_settings(),
    )
    project.run(make_scores("2025-02", income=None), "--no-send")
    project("ack", "--model", "calm", "--period", "2025-02", *ACK_OPTIONS, "--due", "2025-03-20")
    project.run(make_scores("2025-03", shift=1))
    for text in (get_text_body(mailbox.messages[0]), extract_text(get_html_body(mailbox.messages[0]))):
        assert "calm: February 2025, whole model. Data team: Mend the feed · Overdue since 2025-03-20" in text
    assert "Model Data Population Performance loans Stable Critical" in extract_text(get_html_body(mailbox.messages[0]))
    assert "calm 1 action overdue" in extract_text(project.read_page("index.html"))


def test_committee_report_covers_all_events_of_quarter(project):
    old_model = make_model_settings("old", outcomes=[{"column": "bad", "window": 1, "lag": 0}])
    project.start(old_model, make_model_settings("idle"), development=make_labelled_scores("2025-01", 3000))
    project.run(make_labelled_scores("2025-02", 3000, shift=1))
    project(
        "ack",
        "--model",
        "old",
        "--period",
        "2025-02",
        *ACK_OPTIONS,
        "--accept-until",
        "2025-03",
        "--approved-by",
        "CRO",
    )
    project.run(make_labelled_scores("2025-03", 3000).assign(income=None), "--model", "old")
    project("ack", "--model", "old", "--period", "2025-03", *ACK_OPTIONS, "--due", "2025-04-20")
    project.run(make_labelled_scores("2025-03", 3000), "--model", "old", "--reason", "Feed mended")
    retirement = {"retired": {"from": "2025-04", "approved_by": "CRO", "reason": "Replaced"}}
    project.configure(old_model | retirement, make_model_settings("idle"), make_model_settings("new", replaces="old"))
    project("freeze")
    project.run(make_labelled_scores("2025-04", 3000), "--model", "new")
    notes_path = project.directory / "notes.md"
    notes_path.write_bytes(
        "\ufeff## Our view\r\n\r\nIt’s **fine** <script>x</script> ![](file:///etc/hosts)".encode("utf-16-le")
    )
    project(
        "report",
        "--from",
        "2025-02",
        "--to",
        "2025-04",
        "--notes",
        notes_path,
        "--out",
        project.directory / "pack.html",
    )
    html = (project.directory / "pack.html").read_text("utf-8")
    assert not re.search(r'<script|<img|href="[^#d]', html)
    for expected_text in (
        "idle as of February 2025 2 periods not run",
        "have neither an open action nor an exception in force: idle (score).",
        "Our view It’s fine",
        "old bad Feb 2025",
        "old score Critical Feb 2025 Mar 2025",
        "idle score Critical Feb 2025 still standing",
        "February 2025 to March 2025 CRO Mend the feed",
        "Data team Mend the feed Overdue since 2025-04-20",
        "old Mar 2025 Critical Stable",
        "Feed mended",
        "Retired from April 2025",
        "First monitored, in place of old.",
        "Sign-off Name Signature Date",
    ):
        assert expected_text in extract_text(html)
    assert "no results from 2024-01" in project("report", "--from", "2024-01", "--to", "2024-03", code=2).err
    assert "which requires --from" in project("report", "--format", "pdf", code=2).err
    notes_path.write_bytes((project.directory / "history.db").read_bytes()[:100_000])
    assert "is not text" in project("report", "--from", "2025-02", "--notes", notes_path, code=2).err


def test_action_on_one_alert_leaves_other_alerts_unacknowledged(project):
    project.start()
    project.run(make_scores("2025-02", shift=1).assign(income=None))

    def acknowledge_and_list_unacknowledged(*subject_options):
        project("ack", "--period", "2025-02", *ACK_OPTIONS, "--due", "2099-01-01", *subject_options)
        project("report", "--from", "2025-02", "--out", project.directory / "pack.html")
        text = extract_text((project.directory / "pack.html").read_text("utf-8"))
        return re.findall(r"exception in force: (.*?)\.", text)

    assert acknowledge_and_list_unacknowledged("--variable", "score") == ["loans (income)"]
    assert acknowledge_and_list_unacknowledged() == []


def test_period_without_data_shows_performance_as_no_data(project, mailbox):
    outcomes = [{"column": "bad", "window": 1, "lag": 0}]
    project.start(
        make_model_settings(outcomes=outcomes),
        development=make_labelled_scores("2025-01", 3000),
        email=mailbox.build_settings(),
    )
    project("run", "--period", "2025-09", code=1)
    assert "Performance no data" in get_text_body(mailbox.messages[0])
    assert "is an outcome" in project("explain", "--variable", "bad", "--period", "2025-09", code=2).err


def test_committee_report_includes_model_removed_since_last_run(project):
    project.start(make_model_settings(), make_model_settings("other"))
    project.run(make_scores("2025-02"))
    project.configure(make_model_settings())
    project("report", "--from", "2025-02", "--to", "2025-03")
    assert "2 models 1 Not run 1 Not monitored" in extract_text(project.read_page("pack-2025-02-2025-03.html"))
