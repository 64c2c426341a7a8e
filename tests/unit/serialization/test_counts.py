import json

import pytest

from psi_monitor.domain.counts import RETIRED_CAUSE_CODE, Counts
from psi_monitor.errors import ErrorMessage, add_context
from psi_monitor.serialization import SerializedCounts


def make_cause(code="common.suggestion", text="Text.", **parameters):
    return ErrorMessage.from_dict({"code": code, "text": text, "parameters": parameters})


def store_and_load(counts):
    return SerializedCounts.from_counts(counts).to_counts()


def test_summary_keeps_english_text_beside_code_and_parameters():
    cause = add_context("income", ErrorMessage("common.suggestion", name="salary"))
    serialized = SerializedCounts.from_counts(Counts(errors={"income": cause}, unmeasured_reason=cause))
    summary = json.loads(serialized.summary_json)
    assert summary["cause"] == summary["errors"]["income"] == 'income:  Did you mean "salary"?'
    counts = serialized.to_counts()
    for loaded_cause in (counts.unmeasured_reason, counts.errors["income"]):
        assert loaded_cause.format_in("zh") == "income：是否应为“salary”？"


@pytest.mark.parametrize(
    ("stored_cause", "is_equal"),
    [
        pytest.param(make_cause(text="Reworded.", name="a"), True, id="other_text"),
        pytest.param(make_cause(name="a", removed=1), True, id="other_parameter_names"),
        pytest.param("Text of an older release.", True, id="no_code"),
        pytest.param(make_cause(name="b"), False, id="other_parameter_value"),
        pytest.param(make_cause("common.text", name="a"), False, id="other_code"),
    ],
)
def test_counts_compare_causes_by_code_and_shared_parameters(stored_cause, is_equal):
    cause = make_cause(name="a")
    assert (store_and_load(Counts(errors={"age": stored_cause})) == Counts(errors={"age": cause})) is is_equal
    assert (store_and_load(Counts(unmeasured_reason=stored_cause)) == Counts(unmeasured_reason=cause)) is is_equal


def test_uncoded_cause_differs_from_no_cause_and_from_another_variables_cause():
    assert Counts(unmeasured_reason="Old text.") != Counts()
    assert Counts(unmeasured_reason=make_cause()) != Counts()
    assert Counts(errors={"age": "Old text."}) != Counts(errors={"income": make_cause()})


@pytest.mark.parametrize(
    ("cause", "is_retired"),
    [
        (make_cause(RETIRED_CAUSE_CODE, text="Reworded."), True),
        ("the model is retired.", True),
        (make_cause(text="the model is retired."), False),
        (None, False),
    ],
)
def test_retired_state_is_read_from_code_or_from_text_of_older_release(cause, is_retired):
    assert store_and_load(Counts(unmeasured_reason=cause)).is_retired is is_retired
