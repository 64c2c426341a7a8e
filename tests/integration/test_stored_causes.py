"""Failure causes are stored, compared and translated by their code and parameters, not by their English text."""

from psi_monitor import errors
from psi_monitor.connections.redaction import redact_secrets, register_secret
from psi_monitor.errors import ErrorMessage, add_context, is_same_cause
from psi_monitor.serialization import serialize_cause
from tests.support.project import make_labelled_scores, make_model_settings, make_scores

RECORD_COUNTS_QUERY = """SELECT (SELECT count(*) FROM monitor_runs), (SELECT count(*) FROM monitor_cohorts),
    (SELECT count(*) FROM monitor_incidents), (SELECT count(*) FROM monitor_outbox)"""
REPLACE_WITH_UNCODED_CAUSES = (
    """UPDATE monitor_runs SET counts_json = json_replace(
        json_remove(counts_json, '$.coded_errors', '$.coded_cause'),
        '$.errors.income', 'old.csv has no column "income".',
        '$.cause', CASE WHEN NOT measured THEN 'old.csv has no column "month".' END)""",
    """UPDATE monitor_cohorts SET coded_error = NULL, error = 'old.csv has no column "bad".' WHERE error NOTNULL""",
    """UPDATE monitor_incidents SET coded_cause = NULL, cause = 'old.csv has no column "month".'""",
)


def reword_all_errors(monkeypatch):
    get_template = errors._get_template
    monkeypatch.setattr(errors, "_get_template", lambda code, language: f"Reworded: {get_template(code, language)}")


def run_failing_periods(project):
    """Fail a variable and a cohort in 2025-03, then a rerun of 2025-03, and then the entire period 2025-04."""
    project.run(make_scores("2025-03", 200).drop(columns="income"), code=1)
    invalid_file = project.directory / "data" / "invalid.csv"
    invalid_file.write_text("score\n600\n")
    project("run", "--period", "2025-03", code=1)
    project("run", "--period", "2025-04", code=1)
    invalid_file.unlink()


def store_failures(project, mailbox):
    model = make_model_settings(outcomes=[{"column": "bad", "window": 1, "lag": 0}])
    email = mailbox.build_settings() | {"operators": ["operator@example.com"]}
    project.start(model, development=make_labelled_scores("2025-01", 1000), email=email)
    project.load(make_scores("2025-02", 200))
    run_failing_periods(project)


def list_columns_in_chinese_causes(project):
    """Return the missing columns that the Chinese pages of 2025-03 and 2025-04 name."""
    project.configure(language="zh")
    project("report")
    pages = [project.read_page(f"{period}/models/loans.html") for period in ("2025-03", "2025-04")]
    return [[column for column in ("income", "bad", "month") if f"“{column}”" in page] for page in pages]


def test_reworded_causes_create_no_record_and_are_translated_by_code(project, mailbox, monkeypatch):
    store_failures(project, mailbox)
    record_counts = project.query(RECORD_COUNTS_QUERY)
    assert all(record_counts[0])
    reword_all_errors(monkeypatch)
    run_failing_periods(project)
    assert project.query(RECORD_COUNTS_QUERY) == record_counts
    assert list_columns_in_chinese_causes(project) == [["income", "bad", "month"], ["bad", "month"]]
    assert "Reworded" in project.read_page("2025-04/models/loans.html")
    project("audit", "--from", "2025-03")


def test_causes_of_older_release_create_no_revision_and_are_translated_by_text(project, mailbox):
    store_failures(project, mailbox)
    for statement in REPLACE_WITH_UNCODED_CAUSES:
        project.query(statement)
    run_and_cohort_counts = project.query(RECORD_COUNTS_QUERY)[0][:2]
    run_failing_periods(project)
    assert project.query(RECORD_COUNTS_QUERY)[0][:2] == run_and_cohort_counts
    assert list_columns_in_chinese_causes(project) == [["income", "bad", "month"], ["bad", "month"]]
    assert "old.csv 中没有“month”列。" in project.read_page("2025-04/models/loans.html")


def test_uncoded_incident_does_not_suppress_notice_of_different_failure(project, mailbox):
    store_failures(project, mailbox)
    project.query("UPDATE monitor_incidents SET coded_cause = NULL, cause = 'The warehouse refused the connection.'")
    notice_count_query = """SELECT count(*) FROM monitor_outbox
        WHERE period = '2025-03' AND recipient = 'operator@example.com' AND findings LIKE '%repeat_failed%'"""
    [(notice_count,)] = project.query(notice_count_query)
    for _ in range(2):
        run_failing_periods(project)
        assert project.query(notice_count_query) == [(notice_count + 1,)]


def test_uncoded_incident_with_same_text_creates_no_record(project, mailbox):
    store_failures(project, mailbox)
    project.query("UPDATE monitor_incidents SET coded_cause = NULL")
    record_counts = project.query(RECORD_COUNTS_QUERY)
    run_failing_periods(project)
    assert project.query(RECORD_COUNTS_QUERY) == record_counts


def test_run_reports_current_cohort_error_instead_of_uncoded_one(project, mailbox):
    store_failures(project, mailbox)
    project.query("UPDATE monitor_cohorts SET coded_error = NULL, error = 'An outdated cause.' WHERE error NOTNULL")
    stderr = project("run", "--period", "2025-03", code=1).err
    assert 'no column "bad"' in stderr
    assert "An outdated cause." not in stderr


def test_text_parameter_differs_from_coded_parameter():
    assert not is_same_cause(add_context("loans", "timeout"), add_context("loans", ErrorMessage("run.no_rows")))


def test_notice_is_translated_by_code(project, monkeypatch):
    project.start(make_model_settings(key="id"), development=make_scores("2025-01", id=range(2000)), language="zh")
    project.run(make_scores("2025-02", 200), code=1)
    reword_all_errors(monkeypatch)
    project("report")
    assert "Reworded" in project.read_page("2025-02/models/loans.html")


def test_redacted_cause_keeps_its_code_and_has_no_secret_in_any_parameter():
    register_secret("Tr0ub4dor3")
    cause = redact_secrets(add_context("mysql://user:hunter2@host", ErrorMessage("common.text", text="bad Tr0ub4dor3")))
    assert serialize_cause(cause) == {
        "code": "common.context",
        "parameters": {
            "context": "mysql://user:***@host",
            "cause": {"code": "common.text", "text": "bad ***", "parameters": {"text": "bad ***"}},
        },
    }
