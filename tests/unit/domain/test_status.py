import json

import pytest

from psi_monitor.domain.status import Status, get_worst_status


def test_status_is_shown_and_serialized_as_its_text():
    assert repr(Status.NO_DATA) == "'no_data'"
    assert f"{Status.NO_DATA}" == "no_data"
    assert json.dumps({Status.WATCH: Status.STABLE}) == '{"watch": "stable"}'


def test_stored_severities_are_unchanged():
    statuses = [Status.from_severity(severity) for severity in range(7)]
    assert statuses == ["stable", "inconclusive", "watch", "warning", "critical", "no_data", "failed"]
    assert [status.severity for status in statuses] == list(range(7))
    assert {status.severity for status in Status if status not in statuses} == {-1}


@pytest.mark.parametrize("severity", [-1, 7])
def test_from_severity_rejects_value_out_of_range(severity):
    with pytest.raises(ValueError, match="from 0 to 6"):
        Status.from_severity(severity)


def test_worst_status_is_by_severity_not_alphabetical():
    assert get_worst_status(Status.WATCH, Status.CRITICAL, Status.RETIRED) is Status.CRITICAL
