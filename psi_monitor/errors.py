"""The errors that users can act on. Each has a code and parameters; its text is in `templates/messages/errors/`."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from numbers import Integral
from typing import Any, Self

from psi_monitor.runtime.assets import get_asset_directory


class ErrorMessage(str):
    """The English text of an error, with the code and parameters that identify and translate it.

    `code` is `<topic>.<key>`, the entry `key` of the catalog `<topic>.yaml`. Codes are stored, so they never change.
    A parameter is a number, another `ErrorMessage`, or any value, which is converted to text.
    """

    code: str
    parameters: dict[str, str | float]

    def __new__(cls, code: str, /, **parameters: object) -> Self:
        values = {name: _normalize_parameter(value) for name, value in parameters.items()}
        return cls._create(_get_template(code, "en").format(**values), code, values)

    @classmethod
    def _create(cls, text: str, code: str, parameters: dict[str, str | float]) -> Self:
        message = super().__new__(cls, text)
        message.code = code
        message.parameters = parameters
        return message

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Restore a stored message with its stored text, which a later rewording does not change."""
        parameters = {
            name: cls.from_dict(value) if isinstance(value, dict) else value
            for name, value in stored["parameters"].items()
        }
        return cls._create(stored["text"], stored["code"], parameters)

    def to_dict(self) -> dict[str, Any]:
        parameters = {
            name: value.to_dict() if isinstance(value, ErrorMessage) else value
            for name, value in self.parameters.items()
        }
        return {"code": self.code, "text": str(self), "parameters": parameters}

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_dict, (self.to_dict(),)

    def format_in(self, language: str) -> str:
        """Return the text in `language`, or the English text if a stored message no longer fits its catalog entry."""
        parameters = {
            name: value.format_in(language) if isinstance(value, ErrorMessage) else value
            for name, value in self.parameters.items()
        }
        try:
            return _get_template(self.code, language).format(**parameters)
        except KeyError:
            return str(self)

    def map_text(self, transform: Callable[[str], str]) -> Self:
        """Apply `transform` to the text and to every text parameter, such as to redact secrets."""
        parameters = dict(self.parameters)
        for name, value in parameters.items():
            if isinstance(value, ErrorMessage):
                parameters[name] = value.map_text(transform)
            elif isinstance(value, str):
                parameters[name] = transform(value)
        return self._create(transform(str(self)), self.code, parameters)


class MonitorError(Exception):
    """Something could not be measured, stored or delivered."""

    def __init__(self, code_or_message: str, /, **parameters: object) -> None:
        """Accept a code with its `parameters`, an `ErrorMessage`, or text that was already formatted."""
        if isinstance(code_or_message, ErrorMessage):
            self.message = code_or_message
        elif not re.fullmatch(r"[a-z_]+\.[a-z0-9_]+", code_or_message):
            self.message = ErrorMessage("common.text", text=code_or_message)
        else:
            self.message = ErrorMessage(code_or_message, **parameters)
        super().__init__(self.message)

    def with_context(self, context: object) -> Self:
        """Return an error of the same type whose text starts with `context`, such as a model's name."""
        return type(self)(add_context(context, self.message))


class ConfigError(MonitorError, ValueError):
    """The configuration or an argument is invalid."""


class DataError(MonitorError, ValueError):
    """A table, a file or a column can't be read as configured."""


class ColumnNotFoundError(DataError):
    """A table or a file lacks the column."""


class UnbinnableColumnError(DataError):
    """The column holds identifiers or free text, so its values have no shares to compare."""


def add_context(context: object, cause: str) -> ErrorMessage:
    return ErrorMessage("common.context", context=context, cause=cause)


def join_messages(*messages: str) -> str:
    """Join one or more sentences so that each is still translated."""
    return _join_pairwise(messages, "common.sequence")


def join_lines(*messages: str) -> str:
    """Join one or more messages, one on each line, so that each is still translated."""
    return _join_pairwise(messages, "common.lines")


def _join_pairwise(messages: Sequence[str], code: str) -> str:
    if len(messages) == 1:
        return messages[0]
    # Halving keeps the nesting shallow, so that a large portfolio's errors stay within the recursion limit.
    middle = len(messages) // 2
    first = _join_pairwise(messages[:middle], code)
    return ErrorMessage(code, first=first, rest=_join_pairwise(messages[middle:], code))


def is_same_cause(left: str | float | None, right: str | float | None, *, strict: bool = False) -> bool:
    """Compare two failure causes by code and by the parameters that both have, so that rewording has no effect.

    A cause that an older release stored has no code. It equals every cause that has one or, if `strict` is true, only
    a cause with the same text.
    """
    if isinstance(left, ErrorMessage) and isinstance(right, ErrorMessage):
        shared_names = left.parameters.keys() & right.parameters.keys()
        return left.code == right.code and all(
            is_same_cause(left.parameters[name], right.parameters[name], strict=True) for name in shared_names
        )
    if not strict and (isinstance(left, ErrorMessage) or isinstance(right, ErrorMessage)):
        return bool(left and right)
    return left == right


def format_internal_error(error: Exception) -> ErrorMessage:
    """Name only the type of an unhandled `error`, because its text could quote a row or a password."""
    return ErrorMessage("common.internal_error", error_type=type(error).__name__)


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that suggests the closest of `candidates`; or "" if none is close."""
    matches = get_close_matches(name, list(candidates), n=1)
    return ErrorMessage("common.suggestion", name=matches[0]) if matches else ""


@cache
def load_error_catalog(topic: str) -> dict[str, dict[str, str]]:
    """Return the templates of `topic`, by key and then by language."""
    # Imported here, because `--help` and successful commands need no error text.
    import yaml

    path = get_asset_directory("templates") / "messages" / "errors" / f"{topic}.yaml"
    return dict(yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader)))


def _get_template(code: str, language: str) -> str:
    topic, _, key = code.partition(".")
    return load_error_catalog(topic)[key][language]


def _normalize_parameter(value: object) -> str | float:
    """Return a value that JSON can hold, and that a format such as `{row_count:,}` accepts."""
    if isinstance(value, ErrorMessage):
        return value
    if isinstance(value, MonitorError):
        return value.message
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, float):
        return float(value)
    return str(value)
