"""Converts columns to Arrow arrays, and finds their distinct values."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.values import is_text_type
from psi_monitor.errors import DataError

# `factorize_values` has a fast path for long text columns whose distinct values all occur in a short prefix.
_MIN_FAST_PATH_ROWS = 1 << 15
_FAST_PATH_PREFIX_ROWS = 1 << 13
_MAX_FAST_PATH_VALUES = 500


def to_arrow(values: Any) -> pa.Array:
    """Convert a list, a NumPy array or a Series of any dtype to an Arrow array, without copying if possible."""
    if isinstance(values, str | bytes | dict) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise DataError("count.not_a_column", type_name=type(values).__name__)
    if _has_interval_dtype(values):
        values = values.astype(object)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = _build_arrow_array(values)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if pa.types.is_nested(values.type):
        raise DataError("count.nested_type", type_name=values.type)
    return values.cast(pa.string()) if pa.types.is_string_view(values.type) else values


def _has_interval_dtype(values: Any) -> bool:
    """Return whether `values`, or its categories if it is categorical, has a pandas interval dtype."""
    dtype = getattr(values, "dtype", None)
    categories_or_values = getattr(dtype, "categories", values)
    return "interval" in str(getattr(categories_or_values, "dtype", ""))


def _build_arrow_array(values: Any) -> pa.Array | pa.ChunkedArray:
    """Convert `values` with Arrow's type inference, or to strings if that fails."""
    is_numpy_float = isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind == "f"
    try:
        # NaN is already counted as missing, and converting it to null would take an extra pass.
        return pa.array(values, from_pandas=not is_numpy_float)
    except pa.ArrowException, OverflowError:
        import pandas as pd

        return pa.array([None if pd.isna(value) is True else str(value) for value in values], pa.string())


def factorize_values(values: pa.Array) -> tuple[pa.Array, IntArray]:
    """Return the distinct values, including null, and each row's index into them."""
    if is_text_type(values.type) and len(values) > _MIN_FAST_PATH_ROWS:
        # A lookup in a fixed set takes a little over half as long as dictionary encoding.
        prefix_values = pc.unique(values[:_FAST_PATH_PREFIX_ROWS])
        if len(prefix_values) < _MAX_FAST_PATH_VALUES:
            codes = pc.index_in(values, prefix_values)
            if codes.null_count == 0:
                return prefix_values, np.asarray(codes)

    if pa.types.is_null(values.type):
        values = values.cast(pa.string())
    if not pa.types.is_dictionary(values.type):
        values = pc.dictionary_encode(values)
    distinct_values = values.dictionary
    codes = values.indices
    if pa.types.is_string_view(distinct_values.type):
        distinct_values = distinct_values.cast(pa.string())
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(distinct_values))
        distinct_values = pa.concat_arrays([distinct_values, pa.nulls(1, distinct_values.type)])
    return distinct_values, np.asarray(codes)


def decode_dictionary(values: pa.Array) -> pa.Array:
    """Decode a dictionary-encoded array. Return any other array unchanged."""
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
