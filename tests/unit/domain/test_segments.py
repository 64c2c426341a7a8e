import copy
import pickle

import pytest

from psi_monitor.domain.segments import Segment, parse_segment


def test_empty_value_is_the_missing_segment():
    assert Segment("channel", "") == "channel=(missing)"
    assert parse_segment("channel=(missing)").is_missing


@pytest.mark.parametrize(
    ("label", "columns", "expected"),
    [("age=>=30", (), ("age", ">=30")), ("age>=30=yes", ("age>", "age>=30"), ("age>=30", "yes"))],
)
def test_column_or_value_may_contain_the_separator(label, columns, expected):
    segment = parse_segment(label, columns)
    for restored in (segment, copy.deepcopy(segment), pickle.loads(pickle.dumps(segment))):
        assert restored == label
        assert (restored.column, restored.value) == expected


def test_segment_belongs_to_column_that_was_unknown_when_parsed():
    segment = parse_segment("age>=30=yes")
    assert segment.belongs_to("age>=30")
    assert not segment.belongs_to("age")
