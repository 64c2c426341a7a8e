"""Serialize the code and parameters of a failure cause. They are stored beside the cause's English text."""

from psi_monitor.errors import ErrorMessage
from psi_monitor.serialization.json_text import JsonObject


def serialize_cause(cause: str | None) -> JsonObject | None:
    """Return the code and parameters of `cause`, or None if it has no code."""
    if not isinstance(cause, ErrorMessage):
        return None
    return {key: value for key, value in cause.to_dict().items() if key != "text"}


def deserialize_cause[Text: str | None](text: Text, stored: JsonObject | None) -> Text | ErrorMessage:
    """Attach the stored code and parameters to `text`. A cause that an older release stored has only its text."""
    if stored is None:
        return text
    return ErrorMessage.from_dict(stored | {"text": text})
