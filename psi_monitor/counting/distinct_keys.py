"""Counts the distinct values of a key column in each period."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.counting.arrays import decode_dictionary
from psi_monitor.counting.spill_buffer import concatenate_arrays
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.values import to_string_array


class DistinctKeyCounter:
    """A counter of distinct keys by period. It stores every key, so its memory use is linear in the row count."""

    def __init__(self) -> None:
        self._key_arrays_by_period: defaultdict[int, list[pa.Array]] = defaultdict(list)

    def add_keys(self, keys: pa.Array, period_indices: IntArray | None) -> None:
        keys = decode_dictionary(keys)
        if period_indices is None:
            self._key_arrays_by_period[0].append(keys)
            return
        for period_index in np.unique(period_indices).tolist():
            self._key_arrays_by_period[period_index].append(keys.filter(period_indices == period_index))

    def count_by_period(self) -> dict[int, int]:
        return {
            period_index: _count_distinct_keys(concatenate_arrays(key_arrays))
            for period_index, key_arrays in self._key_arrays_by_period.items()
        }


def _count_distinct_keys(keys: pa.Array) -> int:
    if pa.types.is_null(keys.type) or pa.types.is_floating(keys.type):
        keys = to_string_array(keys)
    return int(pc.count_distinct(keys).as_py())
