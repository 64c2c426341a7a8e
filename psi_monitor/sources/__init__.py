"""Defines the interface that SQL sources and file sources implement."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from psi_monitor.counting.labels import LabelMapper, OutcomeDefinition
from psi_monitor.counting.request import CountRequest
from psi_monitor.counting.results import CountResult
from psi_monitor.counting.spill_buffer import SpillBuffer
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Frequency, Period
from psi_monitor.domain.values import BoolArray
from psi_monitor.errors import ColumnNotFoundError, DataError, format_suggestion


@dataclass(frozen=True)
class RowSample:
    """Rows fetched from a source, stored by column.

    `days` holds each row's date as days since 1970, and is None unless periods were requested. `outcome_classes` is
    None unless an outcome definition was passed.
    """

    columns: Mapping[str, pa.Array]
    row_count: int
    days: IntArray | None = None
    undated_row_count: int = 0
    outcome_classes: IntArray | None = None
    frequency: Frequency = MONTHLY_FREQUENCY
    unknown_label_counts: dict[str, int] = field(default_factory=dict)
    in_default_row_count: int = 0

    def with_label_counts(self, label_mapper: LabelMapper | None) -> RowSample:
        """Return a copy with the counts that `label_mapper` recorded while it classified these rows."""
        if not label_mapper:
            return self
        return replace(
            self,
            unknown_label_counts=label_mapper.get_unknown_label_counts(),
            in_default_row_count=label_mapper.in_default_row_counts[0],
        )

    def filter_rows(self, row_mask: BoolArray) -> RowSample:
        """Return a copy with only the rows where `row_mask` is true."""
        buffer = SpillBuffer(list(self.columns))
        offset = 0
        for columns, row_count in self._iter_batches():
            batch_mask = row_mask[offset : offset + row_count]
            offset += row_count
            filtered_columns = {name: values.filter(batch_mask) for name, values in columns.items()}
            buffer.add_batch(filtered_columns, int(batch_mask.sum()))
        return replace(
            self,
            columns=buffer.finalize_columns(),
            row_count=buffer.row_count,
            days=None if self.days is None else self.days[row_mask],
            outcome_classes=None if self.outcome_classes is None else self.outcome_classes[row_mask],
        )

    @cached_property
    def period_ordinals(self) -> IntArray | None:
        """The ordinal of each row's period."""
        if self.days is None or not len(self.days):
            return self.days
        first_day = int(self.days.min())
        spanned_days = np.arange(first_day, self.days.max() + 1)
        ordinal_by_day_offset = self.frequency.get_ordinals(spanned_days).astype(np.int16)
        return ordinal_by_day_offset[self.days - first_day]

    def _iter_batches(self) -> Iterable[tuple[Mapping[str, pa.Array], int]]:
        """Return each batch's columns and row count."""
        if isinstance(self.columns, SpillBuffer):
            return self.columns.iter_batches()
        return [(self.columns, self.row_count)]


class RowSource(Protocol):
    """A table, query or set of files whose rows can be counted or fetched."""

    @property
    def name(self) -> str: ...

    def list_columns(self) -> list[str]: ...

    def list_periods(self) -> list[Period]:
        """Return every period from the earliest that has rows to the latest."""

    def count(self, request: CountRequest) -> list[CountResult]:
        """Return one result for each of the request's periods, or a single result if it is pooled."""

    def fetch_rows(
        self,
        columns: Sequence[str],
        periods: Sequence[Period] | None,
        limit: int | None = None,
        outcome_definition: OutcomeDefinition | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> RowSample:
        """Fetch the values of `columns`, calling `on_progress` with the number of rows read so far."""


def normalize_column_name(name: str) -> str:
    return "_".join(name.casefold().split())


class ColumnResolver:
    """A lookup of columns by name, which prefers an exact match and otherwise ignores case and whitespace."""

    def __init__(self, names: Iterable[str], source_name: str) -> None:
        self.names = list(names)
        self.source_name = source_name
        self._indices_by_normalized_name: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            self._indices_by_normalized_name.setdefault(normalize_column_name(name), []).append(index)

    def __contains__(self, name: str) -> bool:
        return normalize_column_name(name) in self._indices_by_normalized_name

    def get_index(self, name: str) -> int:
        normalized_matches = self._indices_by_normalized_name.get(normalize_column_name(name), [])
        exact_matches = [index for index in normalized_matches if self.names[index] == name]
        matches = exact_matches or normalized_matches
        if not matches:
            raise ColumnNotFoundError(
                "count.column_not_found", source=self.source_name, column=name, hint=format_suggestion(name, self.names)
            )
        if len(matches) > 1:
            raise DataError("count.duplicate_column", source=self.source_name, column=name, column_count=len(matches))
        return matches[0]
