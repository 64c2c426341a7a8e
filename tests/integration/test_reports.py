"""The content of the report pages and emails."""

import csv
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml

from psi_monitor import Monitor
from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Period
from psi_monitor.publishing.views import build_period_views
from tests.support.clock import get_last_complete_month
from tests.support.mailbox import get_html_body, get_text_body
from tests.support.project import make_model_settings, make_scores
from tests.support.servers import ROOT

INJECTION_STRINGS = [
    "<script>alert(1)</script>",
    "{{7*7}}",
    "=1+1",
    "$x$",
    "../x",
    "line\r\nBcc: x@example.com",
    "{0.x}",
]


def load_model_view(project, period, model):
    workspace = Monitor.from_file(project.config)._workspace
    with workspace.begin_read() as store:
        views = build_period_views(workspace, store, Period(period))
    return next(view for view in views if view.name == model)


def test_demo_report_describes_each_scenario_and_its_cause(demo):
    page = demo.read_page("index.html")
    assert re.search(r"Scores fell \d+ points and the pass rate from 6\d% to 5\d%", page)
    assert re.search(r"recent_enquiries accounts for \d+ points, mostly in channel = broker", page)
    assert re.search(r"income is missing in 2\d.\d% of rows, against [23].\d% in development", page)
    assert "product has values not seen in development (pay_later)" in page
    assert {row["status"] for row in demo.query_history("--model", "collections")} == {"stable"}
    assert {row["segment"] for row in demo.query_history("--query", "first_breach")} == {None, "channel=broker"}
    last_period = get_last_complete_month()
    shifts = load_model_view(demo, last_period, "card_behaviour").attribution.shift_by_variable
    assert next(iter(shifts.items())) == ("income", pytest.approx(0.21 * 0.7, abs=0.02))


def make_scorecard_frame(period, age_shift, score_offset=0):
    """Make rows whose score is the points for age, plus the points for channel, plus `score_offset`."""
    generator = np.random.default_rng(int(period[-1]))
    frame = make_scores(period, 4000).assign(age=generator.normal(40 + age_shift, 10, 4000))
    age_points = np.where(frame.age < 35, 280, 320)
    channel_points = np.where(frame.channel == "web", 290, 300)
    return frame.assign(score=age_points + channel_points + score_offset)


@pytest.mark.parametrize("score_offset", [0, -7])
def test_score_shifts_sum_to_change_in_mean_score(project, score_offset):
    variables = {
        "age": {"edges": [35], "points": [280, 320]},
        "channel": {"groups": [["web"], ["branch", "broker"]], "points": [290, 300]},
    }
    development = make_scorecard_frame("2025-01", 0)
    february = make_scorecard_frame("2025-02", -6, score_offset)
    project.start(make_model_settings(variables=variables), development=development)
    project.run(february)
    attribution = load_model_view(project, "2025-02", "loans").attribution
    expected_age_shift = 40 * ((development.age < 35).mean() - (february.age < 35).mean())
    assert attribution.shift_by_variable["age"] == pytest.approx(expected_age_shift)
    assert attribution.unexplained_shift == pytest.approx(score_offset, abs=1e-9)
    total_shift = sum(attribution.shift_by_variable.values()) + attribution.unexplained_shift
    assert total_shift == pytest.approx(february.score.mean() - development.score.mean())


def make_channel_mix(period, channel_shares, score_drop=0):
    frame = make_scores(
        period, 9000, channel=np.random.default_rng(0).choice(["branch", "web"], 9000, p=channel_shares)
    )
    return frame.assign(score=frame.score - 120 * (frame.channel == "web") - score_drop)


@pytest.mark.parametrize(
    ("february", "expected_text"),
    [
        (make_channel_mix("2025-02", [0.15, 0.85]), "mostly because the mix of channel changed"),
        (make_channel_mix("2025-02", [0.5, 0.5], 60), ", across segments"),
    ],
    ids=["between", "within"],
)
def test_summary_attributes_shift_within_or_between_segments(project, february, expected_text):
    project.start(make_model_settings(segments=["channel"]), development=make_channel_mix("2025-01", [0.5, 0.5]))
    assert expected_text in project.run(february).err


def test_segment_uses_its_development_counts_and_new_segment_is_reported(project):
    project.start(make_model_settings(segments=["channel"]), development=make_channel_mix("2025-01", [0.5, 0.5]))
    february = make_channel_mix("2025-02", [0.5, 0.5])
    february.loc[:59, "channel"] = "app"
    february.loc[60, "channel"] = "Jane Doe"
    assert "channel = app is a new segment, with 60 rows" in project.run(february).err
    assert [row["status"] for row in project.query_history("--segment", "channel=web")] == ["stable", "stable"]
    assert b"Jane" not in (project.directory / "history.db").read_bytes()


def test_summary_leads_with_segment_alert_worse_than_overall(project, mailbox):
    def make_frame(period, shift):
        frame = make_scores(period, 6000)
        shifted_score = frame.score + 50 * shift * (frame.channel == "web")
        return frame.assign(**{f"v{number}": shifted_score for number in range(12)})

    loans = make_model_settings(score=None, variables=[f"v{number}" for number in range(12)], segments=["channel"])
    project.start(loans, development=make_frame("2025-01", 0), email=mailbox.build_settings())
    project.run(make_frame("2025-02", 1.5))
    assert project.get_results("2025-02")["v0"]["status"] == "watch"
    assert "\nv0 (channel = web) has a PSI" in get_text_body(mailbox.messages[0])


def test_shift_into_special_code_is_described_by_psi_not_mean_score(project):
    project.start(make_model_settings(score={"column": "score", "special": [-1]}))
    february = make_scores("2025-02")
    february["score"] = february.score.mask(february.index < 600, -1)
    assert "): score has a PSI" in project.run(february).err


def test_both_languages_have_same_keys_and_placeholders():
    english, chinese = (
        yaml.safe_load((ROOT / "templates" / "messages" / f"{name}.yaml").read_bytes()) for name in ("en", "zh")
    )
    assert english.keys() == chinese.keys()

    def extract_placeholders(text):
        return set(re.findall("{(.*?)}", text)) - {"count", "unit", "units", "Unit", "this"}

    for key in english:
        if not key.endswith("_short"):
            assert extract_placeholders(chinese[key]) == extract_placeholders(english[key])


def test_chinese_reports_and_email_contain_no_english(project, mailbox):
    def translate_to_chinese(frame):
        frame = frame.assign(channel=frame.channel.map({"branch": "网点", "broker": "中介", "web": "线上"}))
        return frame.rename(columns={"score": "评分", "income": "收入", "channel": "渠道"})

    loans = make_model_settings(
        "申请模型", score={"column": "评分", "cutoff": 580, "pass": "above"}, variables=["收入"], segments=["渠道"]
    )
    project.start(
        loans, development=translate_to_chinese(make_scores("2025-01")), language="zh", email=mailbox.build_settings()
    )
    project.run(translate_to_chinese(make_scores("2025-02", shift=1)))
    (mail,) = mailbox.messages
    pages = [path.read_text("utf-8") for path in (project.directory / "reports").rglob("*.html")]
    visible_text = re.sub(
        r"(?s)<style.*?</style>|<code.*?</code>|<[^>]*>|&\w+;|psi-\S+|[0-9a-f]{12}",
        " ",
        " ".join([*pages, get_html_body(mail)]),
    )
    assert set(re.findall("[A-Za-z]{2,}", f"{visible_text} {mail['Subject']}")) <= {"PSI", "inf"}
    assert "严重预警" in get_text_body(mail)


@pytest.mark.slow
def test_names_and_categories_are_escaped_in_every_output(project, mailbox):
    def make_frame(period, shift):
        frame = make_scores(period, shift=shift)
        return frame.assign(
            channel=np.resize(INJECTION_STRINGS, len(frame)), **dict.fromkeys(INJECTION_STRINGS, frame.score)
        )

    models = [
        make_model_settings(
            name,
            score=name,
            variables=[variable for variable in INJECTION_STRINGS if variable != name],
            segments=["channel"],
        )
        for name in INJECTION_STRINGS
    ]
    project.start(*models, development=make_frame("2025-01", 0), email=mailbox.build_settings())
    project.run(make_frame("2025-02", 1), "--model", INJECTION_STRINGS[5])
    project("run", "--period", "2025-02")
    for name in INJECTION_STRINGS:
        project("audit", "--model", name, "--period", "2025-02")
    assert {path.name for path in project.directory.iterdir()} == {
        "audits",
        "data",
        "history.db",
        "history.db-delivery",
        "monitor.yaml",
        "reports",
    }
    assert len(list(project.directory.glob("reports/2025-02/models/*"))) == 7
    assert len(list(project.directory.glob("audits/*"))) == 7
    pages = [path.read_text("utf-8") for path in project.directory.glob("reports/2025-02/**/*.html")]
    for page in [*pages, get_html_body(mailbox.messages[1])]:
        assert "<script" not in page
        assert "{{7*7}}" in page
    assert "line Bcc: x@example.com is critical" in mailbox.messages[0]["Subject"]
    assert not mailbox.messages[0]["Bcc"]
    cells = {cell for row in csv.reader(io.StringIO(project("history", "--format", "csv").out)) for cell in row}
    assert "'=1+1" in cells
    assert "=1+1" not in cells
    project("history", "--format", "xlsx", "--out", project.directory / "audits" / "history.xlsx")
    for path in project.directory.glob("audits/**/*.xlsx"):
        sheet = openpyxl.load_workbook(path).worksheets[0]
        assert {cell.data_type for row in sheet for cell in row if cell.value == "=1+1"} == {"s"}


@pytest.mark.slow
def test_page_size_does_not_depend_on_row_count(project):
    def make_frame(period, row_count):
        mean = 0 if period == "2025-01" else 1
        values = np.random.default_rng(int(period[-2:])).normal(mean, size=(row_count, 50)).round(3)
        return pd.DataFrame(values).add_prefix("v").assign(month=period, tenth=np.arange(row_count) % 10)

    variables = [f"v{number}" for number in range(50)]
    models = [
        make_model_settings(name, score=None, variables=variables, where=where)
        for name, where in (("few", "tenth = 0"), ("all", None))
    ]
    project.start(*models, development=make_frame("2025-01", 5000))
    project.load(*(make_frame(period, 5000) for period in MONTHLY_FREQUENCY.parse_period_range("2025-02", "2026-02")))
    project("run", "--from", "2025-02", "--to", "2026-02")
    small_model_bytes = len(project.read_page("2026-02/models/few.html").encode())
    large_model_bytes = len(project.read_page("2026-02/models/all.html").encode())
    assert large_model_bytes < min(1.1 * small_model_bytes, 1_000_000)


def test_override_directory_replaces_templates_and_messages(project):
    (project.directory / "overrides" / "messages").mkdir(parents=True)
    base_template = '{% extends "default/base.html.j2" %}{% block brand %}Example Bank{% endblock %}'
    (project.directory / "overrides" / "base.html.j2").write_text(base_template)
    (project.directory / "overrides" / "messages" / "en.yaml").write_text("action_critical: Call the CRO.")
    project.start(templates="overrides")
    project.run(make_scores("2025-02", shift=1))
    assert "Example Bank" in project.read_page("index.html")
    assert "Call the CRO." in project.read_page("index.html")


def test_broken_page_template_does_not_block_email(project, mailbox):
    (project.directory / "overrides").mkdir()
    (project.directory / "overrides" / "model.html.j2").write_text("{{ nothing }}")
    project.start(templates="overrides", email=mailbox.build_settings())
    assert "model.html.j2 failed" in project.run(make_scores("2025-02", shift=1), code=1).err
    assert len(mailbox.messages) == 1


def test_report_names_log_base_and_converts_psi_and_thresholds(project):
    project.start(log_base=10)
    project.run(make_scores("2025-02", shift=1))
    page = project.read_page("2025-02/models/loans.html")
    assert f"{project.get_results('2025-02')['score']['psi'] / np.log(10):.3f}" in page
    assert "watch 0.043, warning 0.087, critical 0.109" in page
    assert "logarithms to base 10" in page
