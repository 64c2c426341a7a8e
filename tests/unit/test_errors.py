import ast
import builtins
import json
import pickle
import re
from string import Formatter

import numpy as np
import pytest

from psi_monitor.errors import (
    DataError,
    ErrorMessage,
    add_context,
    format_suggestion,
    join_messages,
    load_error_catalog,
)
from tests.support.servers import ROOT

TOPICS = sorted(path.stem for path in (ROOT / "templates" / "messages" / "errors").glob("*.yaml"))
ENTRY_BY_CODE = {f"{topic}.{key}": entry for topic in TOPICS for key, entry in load_error_catalog(topic).items()}
CODE_PATTERN = re.compile(rf"({'|'.join(TOPICS)})\.(?!(yaml|html|json|csv|xlsx|sql|db)$)[a-z0-9_]+")


def get_placeholders(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def is_code(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and CODE_PATTERN.fullmatch(node.value)


@pytest.fixture(scope="module")
def source_nodes():
    paths = (ROOT / "psi_monitor").rglob("*.py")
    return [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


def test_every_entry_has_both_languages_with_the_same_placeholders():
    invalid_codes = [
        code
        for code, entry in ENTRY_BY_CODE.items()
        if set(entry) != {"en", "zh"} or get_placeholders(entry["en"]) != get_placeholders(entry["zh"])
    ]
    assert invalid_codes == []


def test_every_entry_is_used(source_nodes):
    assert set(ENTRY_BY_CODE) - {node.value for node in source_nodes if is_code(node)} == set()


def test_every_call_passes_the_placeholders_of_its_code(source_nodes):
    calls = [node for node in source_nodes if isinstance(node, ast.Call) and node.args and is_code(node.args[0])]
    assert calls
    for call in calls:
        keywords = {keyword.arg for keyword in call.keywords}
        template = ENTRY_BY_CODE[call.args[0].value]["en"]
        # A keyword of None is a `**` argument.
        assert None in keywords or get_placeholders(template) <= keywords, ast.unparse(call)


def test_no_error_is_raised_with_literal_text(source_nodes):
    literal_errors = [
        ast.unparse(node)
        for node in source_nodes
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "").endswith("Error")
        and not hasattr(builtins, node.func.id)
        and node.args
        and isinstance(node.args[0], ast.Constant | ast.JoinedStr)
        and not is_code(node.args[0])
    ]
    assert literal_errors == []


def test_thousands_of_messages_can_be_joined_and_translated():
    message = join_messages(*(add_context(index, "x") for index in range(3000)))
    assert message == " ".join(f"{index}: x" for index in range(3000))
    assert message.format_in("zh") == "".join(f"{index}：x" for index in range(3000))


def test_nested_message_is_translated():
    error = DataError(format_suggestion("incme", ["income"])).with_context("loans")
    assert str(error) == 'loans:  Did you mean "income"?'
    assert error.message.format_in("zh") == "loans：是否应为“income”？"
    assert isinstance(error, DataError)


def test_message_survives_json_and_pickle():
    error = DataError(add_context(np.int64(7), format_suggestion("incme", ["income"])))
    from_json = ErrorMessage.from_dict(json.loads(json.dumps(error.message.to_dict())))
    for restored in (from_json, pickle.loads(pickle.dumps(error)).message):
        assert (restored, restored.code) == (str(error), "common.context")
        assert restored.format_in("zh") == "7：是否应为“income”？"


@pytest.mark.parametrize("code", ["common.removed", "common.context"])
def test_stored_message_that_no_longer_fits_the_catalog_shows_its_stored_text(code):
    message = ErrorMessage.from_dict({"code": code, "text": "Old text.", "parameters": {}})
    assert message.format_in("zh") == "Old text."


def test_map_text_reaches_nested_parameters():
    message = add_context("loans", add_context("warehouse", "password hunter2 was rejected"))
    redacted = message.map_text(lambda text: text.replace("hunter2", "***"))
    assert "hunter2" not in json.dumps(redacted.to_dict())
    assert redacted.format_in("zh") == "loans：warehouse：password *** was rejected"
