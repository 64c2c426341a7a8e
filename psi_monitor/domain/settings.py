"""The base class of validated settings, and the conversion of pydantic's errors to a `ConfigError`."""

import re
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from psi_monitor.errors import ConfigError, ErrorMessage, MonitorError, add_context, format_suggestion, join_messages

SECRET_KEYS = ("warehouse", "history", "username", "password", "client_secret", "url")

_MAX_REPORTED_ERRORS = 10
# The placeholders of each code are keys of pydantic's error context, which holds limits and never the input.
_CODE_BY_ERROR_TYPE = {
    "missing": "option.required",
    "int_type": "option.not_integer",
    "int_parsing": "option.not_integer",
    "int_from_float": "option.not_integer",
    "float_type": "option.not_number",
    "float_parsing": "option.not_number",
    "finite_number": "option.not_number",
    "bool_type": "option.not_boolean",
    "bool_parsing": "option.not_boolean",
    "string_type": "option.not_string",
    "list_type": "option.not_list",
    "tuple_type": "option.not_list",
    "dict_type": "option.not_mapping",
    "model_type": "option.not_mapping",
    "greater_than": "option.greater_than",
    "greater_than_equal": "option.greater_than_or_equal",
    "less_than": "option.less_than",
    "less_than_equal": "option.less_than_or_equal",
    "too_short": "option.too_few_items",
    "too_long": "option.too_many_items",
    "string_too_short": "option.too_few_characters",
    "string_too_long": "option.too_many_characters",
    "string_pattern_mismatch": "option.pattern_mismatch",
}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for previous_key, key in pairwise([None, *data]):
            if key not in valid_keys:
                raise _build_unknown_key_error(str(key), previous_key, valid_keys, has_value=data[key] is not None)
        return data


def _build_unknown_key_error(
    key: str, previous_key: str | None, valid_keys: list[str], *, has_value: bool
) -> ConfigError:
    """Describe an unknown key, and quote it only if it can't be part of a secret.

    YAML also parses `password:abc` as a key, and likewise the text after a comma in a flow mapping's value.
    """
    key_prefix = re.split(r"[:=]", key)[0]
    suggestion = format_suggestion(key_prefix, valid_keys)
    hint = suggestion or ErrorMessage("option.known_keys", keys=", ".join(valid_keys))
    if ":" in key:
        hint = join_messages(hint, ErrorMessage("option.colon_without_space"))
    may_be_secret_fragment = previous_key in SECRET_KEYS and not suggestion
    if has_value and re.fullmatch(r"[\w-]+", key) and not may_be_secret_fragment:
        return ConfigError("option.unknown_key", key=key, hint=hint)
    if previous_key:
        return ConfigError("option.unknown_key_after", previous_key=previous_key, hint=hint)
    return ConfigError("option.unknown_first_key", hint=hint)


def validate_settings[S: Settings](settings_class: type[S], data: Any, source_name: str) -> S:
    """Validate `data`, or raise a `ConfigError` with one line for each error, prefixed with `source_name`.

    A line gives the path of the invalid key but not its value, which may be a secret.
    """
    try:
        return settings_class.model_validate(data)
    except ValidationError as validation_error:
        errors = validation_error.errors()
        # pydantic also reports a list as too short if all its items are invalid, which is misleading.
        relevant_errors = [error for error in errors if error["type"] != "too_short"] or errors
        lines = [add_context(source_name, _build_sentence(error)) for error in relevant_errors[:_MAX_REPORTED_ERRORS]]
        message = reduce(lambda first, rest: ErrorMessage("option.lines", first=first, rest=rest), lines)
        raise ConfigError(message) from None


def _build_sentence(error: Mapping[str, Any]) -> str:
    """Convert an item of `ValidationError.errors()` to a sentence that starts with the key path."""
    key_path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    text = _prepend_key_path(key_path, _get_problem(error))
    return text if text.endswith((".", "?")) else ErrorMessage("option.sentence", text=text)


def _prepend_key_path(key_path: str, problem: ErrorMessage) -> ErrorMessage:
    """Return `problem` after `key_path`. A problem that starts with a dot continues the path."""
    if not problem.startswith("."):
        return ErrorMessage("option.key_problem", key_path=key_path, problem=problem) if key_path else problem
    if key_path:
        return ErrorMessage("option.subkey_problem", key_path=key_path, problem=problem)
    return problem.map_text(lambda text: text.removeprefix("."))


def _get_problem(error: Mapping[str, Any]) -> ErrorMessage:
    context = error.get("ctx", {})
    if code := _CODE_BY_ERROR_TYPE.get(error["type"]):
        return ErrorMessage(code, **context)
    if error["type"] == "literal_error":
        return ErrorMessage("option.not_a_choice", choices=context["expected"].replace(" or ", ", "))
    if error["type"] == "value_error":
        cause = context["error"]
        return cause.message if isinstance(cause, MonitorError) else ErrorMessage("common.text", text=cause)
    return ErrorMessage("option.invalid", cause=error["msg"])
