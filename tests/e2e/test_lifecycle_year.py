"""Twelve months in which models are added, replaced and retired."""

import json

from tests.support.lifecycle import ACK_OPTIONS, read_period_record, take_mail_text
from tests.support.project import find_dead_links, make_labelled_scores, make_model_settings


def make_frame(period):
    """Return the rows of `period`. April has null incomes, scores drift from June, and August has more bads."""
    shift = 0.8 if period >= "2025-06" else 0.0
    odds = 3 if period == "2025-08" else 1
    frame = make_labelled_scores(period, 4000, shift=shift, odds=odds)
    frame = frame.assign(state=["CA", "NY", "TX", "WA"] * 1000)
    if period == "2025-04":
        frame = frame.assign(income=frame.income.mask(frame.state == "CA"))
    return frame


def respond_to_alerts(project, period):
    ack_command = ("ack", "--model", "old", "--period", period, *ACK_OPTIONS)
    if period == "2025-04":
        explanation = project("explain", "--model", "old", "--variable", "income", "--period", period).out
        assert "of the rise in Missing is in state = CA" in explanation
        project(*ack_command, "--variable", "income", "--due", "2025-05-20")
        project.run(make_labelled_scores(period, 4000), "--reason", "The feed was repaired")
    if period == "2025-05":
        project(*ack_command, "--variable", "income", "--close")
    if period == "2025-06":
        project(*ack_command, "--accept-until", "2025-08", "--approved-by", "CRO")


def test_year_of_model_changes_keeps_reports_emails_and_audits_consistent(project, mailbox):
    old_model = make_model_settings(
        "old", owner="Retail risk", tier=1, outcomes=[{"column": "bad", "window": 2}], live="2025-02"
    )
    new_model = make_model_settings(
        "new", replaces="old", live="2025-09", development={"from": "2025-06", "to": "2025-08"}
    )
    cards_model = make_model_settings("cards", score=None, variables=["channel"], live="2025-02")
    retired_model = old_model | {"retired": {"from": "2025-09", "approved_by": "CRO", "reason": "Replaced"}}
    project.start(old_model, development=make_frame("2025-01"), email=mailbox.build_settings())
    records = {}
    mails = {}
    for month_number in range(2, 13):
        period = f"2025-{month_number:02}"
        if period == "2025-05":
            project.configure(old_model | {"owner": "Group risk"}, cards_model)
            project("freeze")
        if period == "2025-09":
            project.configure(retired_model, cards_model, new_model)
            project("freeze")
        if period == "2025-12":
            project.configure(retired_model, new_model)
        project.run(make_frame(period))
        respond_to_alerts(project, period)
        records[period] = read_period_record(project, period)
        mails[period] = take_mail_text(mailbox)

    for period, record in records.items():
        assert read_period_record(project, period) == record
    assert [period[5:] for period, mail in mails.items() if mail] == ["04", "06", "09", "11", "12"]
    assert "old is critical" in mails["2025-06"]
    assert "Retail risk" in project.read_page("2025-04/models/old.html")
    assert "Retail risk" not in project.read_page("2025-05/models/old.html")
    assert "Retired from September 2025" in mails["2025-09"]
    assert "Risk is understated: on bad" in mails["2025-11"]
    assert "cards: It is no longer monitored" in mails["2025-12"]
    assert not find_dead_links(project.directory / "reports")
    assert "cards" not in project.read_page("2025-04/index.html")
    assert 'href="../../2025-08/models/old.html"' in project.read_page("2025-10/models/new.html")
    assert project.query("SELECT max(period) FROM psi_history WHERE model = 'old'") == [("2025-08",)]
    approvals = project.query_history("--query", "approvals", "--model", "old")
    kinds = [(row["kind"], row["first_period"]) for row in approvals]
    assert kinds == [("baseline", None), ("restatement", "2025-04"), ("retirement", "2025-09")]
    assert (
        "Read from: data/2025-02.csv, data/2025-03.csv\n"
        in project("audit", "--from", "2025-02", "--to", "2025-03").err
    )
    summary = json.loads((project.directory / "audits" / "old-2025-02" / "audit.json").read_text())
    assert summary["revisions"][0]["files"][0]["bytes"] == (project.directory / "data" / "2025-02.csv").stat().st_size
    assert project("status", "--model", "old", "--format", "json").rows[0]["status"] == "retired"
