from types import SimpleNamespace

from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.status import Status
from psi_monitor.reporting.text.summaries import SummaryBuilder


def test_score_alarms_are_described_in_their_stored_order(monkeypatch):
    alarms = ("missing_rate", "unseen", "psi_present", "pass_rate", "tail", "vanished")
    result = VariableResult("score", segment=None, status=Status.WARNING, alarms=alarms)
    view = SimpleNamespace(score_name="score", overall_results=[result])
    monkeypatch.setattr(SummaryBuilder, "describe_shift", lambda _self, _view, result: " ".join(result.alarms))
    sentences = SummaryBuilder(catalog=None)._describe_score_distribution(view)
    assert sentences == ["missing_rate unseen psi_present tail vanished"]
