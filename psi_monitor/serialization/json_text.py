"""JSON encoding functions that the serializers share."""

from typing import Any

from pydantic_core import to_json

JsonObject = dict[str, Any]


def dump_json(value: object) -> str:
    return to_json(value).decode()


def omit_none_values(**values: object) -> JsonObject:
    return {key: value for key, value in values.items() if value is not None}
