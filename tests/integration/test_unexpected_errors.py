"""PSI_MONITOR_DEBUG prints the traceback of an unexpected error that a run records as a failure."""

import pytest

from psi_monitor.sources.files.source import FileSource
from tests.support.project import make_labelled_scores, make_model_settings, make_scores

ROW_VALUE = "Jane Doe"


def raise_key_error(*_arguments, **_options):
    raise KeyError(ROW_VALUE)


@pytest.fixture(params=[True, False], ids=["debug", "default"])
def is_debug(request, monkeypatch):
    monkeypatch.delenv("PSI_MONITOR_DEBUG")
    if request.param:
        monkeypatch.setenv("PSI_MONITOR_DEBUG", "1")
    return request.param


def test_crash_in_psi_counting_is_recorded_and_traced_only_in_debug(project, monkeypatch, is_debug):
    project.start()
    monkeypatch.setattr(FileSource, "count", raise_key_error)
    stderr = project.run(make_scores("2025-02"), code=1).err
    assert ("in raise_key_error" in stderr, ROW_VALUE in stderr) == (is_debug, is_debug)
    assert project.query("SELECT status FROM monitor_runs") == [("failed",)]
    assert ROW_VALUE.encode() not in (project.directory / "history.db").read_bytes()


def test_crash_in_cohort_counting_is_recorded_and_traced_only_in_debug(project, monkeypatch, is_debug):
    project.start(
        make_model_settings(outcomes=[{"column": "bad", "window": 1, "lag": 0}]),
        development=make_labelled_scores("2025-01"),
    )
    project.run(make_labelled_scores("2025-02"))
    original_count = FileSource.count

    def count_or_raise(source, request):
        return raise_key_error() if request.outcome_definition else original_count(source, request)

    monkeypatch.setattr(FileSource, "count", count_or_raise)
    stderr = project.run(make_labelled_scores("2025-03"), code=1).err
    assert ("in raise_key_error" in stderr, ROW_VALUE in stderr) == (is_debug, is_debug)
    assert ("unexpected KeyError.",) in project.query("SELECT error FROM monitor_cohorts")


def test_data_error_has_no_traceback(project, is_debug):
    project.start()
    (project.directory / "data" / "2025-01.csv").unlink()
    assert "Traceback" not in project("run", "--period", "2025-02", code=1).err
