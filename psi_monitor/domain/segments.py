"""`Segment`: the rows that have one value in one column. Where a segment is optional, None is the whole population."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Self

from psi_monitor.errors import ConfigError

_SEPARATOR = "="
_MISSING_VALUE = "(missing)"
_PARSE_CACHE_SIZE = 4096


class Segment(str):
    """A segment. It is a string such as `channel=web`, the label that is stored, and that users type and receive."""

    __slots__ = ("column", "value")

    column: str
    value: str

    def __new__(cls, column: str, value: str) -> Self:
        """Create the segment of `value` in `column`. An empty `value` selects the rows whose value is missing."""
        value = value or _MISSING_VALUE
        segment = super().__new__(cls, f"{column}{_SEPARATOR}{value}")
        segment.column = column
        segment.value = value
        return segment

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.column, self.value)

    @property
    def is_missing(self) -> bool:
        return self.value == _MISSING_VALUE

    def belongs_to(self, column: str) -> bool:
        """Return whether this is a segment of `column`, even if its label was parsed without that column's name."""
        return self.startswith(f"{column}{_SEPARATOR}")


def parse_segment(label: str, columns: Iterable[str] = ()) -> Segment:
    """Parse a stored or typed `label`.

    Both a column name and a value may contain "=", so the longest matching name in `columns` is used. If none
    matches, the column name ends at the first "=".
    """
    matching_columns = [column for column in columns if label.startswith(f"{column}{_SEPARATOR}")]
    column = max(matching_columns, key=len, default=label.partition(_SEPARATOR)[0])
    value = label[len(column) + len(_SEPARATOR) :]
    if not value:
        raise ConfigError("option.invalid_segment", label=label)
    return Segment(column, value)


@lru_cache(_PARSE_CACHE_SIZE)
def parse_optional_segment(label: str | None) -> Segment | None:
    """Parse `label`. The whole population is stored as NULL, or as empty text in a primary key."""
    return parse_segment(label) if label else None
