"""A batch of rows, which is the input of the NumPy counter."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from psi_monitor.domain.bins import IntArray
from psi_monitor.errors import DataError

# A column that could not be read maps to the error that occurred.
# Small enough to stay in the CPU cache during one comparison per edge, and large enough to use threads efficiently.
_MAX_CHUNK_ROWS = 1 << 18

ColumnsByName = Mapping[str, "pa.Array | DataError"]


@dataclass(frozen=True)
class RowBatch:
    """Columns of equal length, and arrays with one item for each row.

    `period_indices` may be None if there is one period. `days` holds dates as days since 1970. `days` and
    `outcome_classes` may be None unless the request needs them.
    """

    columns: ColumnsByName
    row_count: int
    period_indices: IntArray | None = None
    days: IntArray | None = None
    outcome_classes: IntArray | None = None

    def iter_chunks(self) -> Iterator[RowBatch]:
        """Split the batch evenly into chunks of at most `_MAX_CHUNK_ROWS` rows."""
        chunk_count = math.ceil(self.row_count / _MAX_CHUNK_ROWS)
        boundaries = np.linspace(0, self.row_count, chunk_count + 1, dtype=int).tolist()
        for start, stop in pairwise(boundaries):
            yield self._select_rows(slice(start, stop), stop - start)

    def take_rows(self, row_indices: IntArray) -> RowBatch:
        return self._select_rows(row_indices, len(row_indices))

    def require_days(self) -> IntArray:
        assert self.days is not None
        return self.days

    def _select_rows(self, rows: slice | IntArray, row_count: int) -> RowBatch:
        def select_values(values: pa.Array | DataError) -> pa.Array | DataError:
            if isinstance(values, DataError):
                return values
            return values[rows] if isinstance(rows, slice) else values.take(rows)

        return RowBatch(
            {name: select_values(values) for name, values in self.columns.items()},
            row_count,
            None if self.period_indices is None else self.period_indices[rows],
            None if self.days is None else self.days[rows],
            None if self.outcome_classes is None else self.outcome_classes[rows],
        )


def require_array(values: pa.Array | DataError) -> pa.Array:
    """Return a column of `ColumnsByName`, or raise the error that is stored instead of it."""
    if isinstance(values, DataError):
        raise values
    return values
