"""Buffers a sample's columns in memory, and spills them to a temporary file above a size limit."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

import pyarrow as pa

from psi_monitor.counting.arrays import decode_dictionary
from psi_monitor.domain.values import to_string_array
from psi_monitor.errors import MonitorError

_MAX_BUFFERED_BYTES = 128 << 20


@dataclass(frozen=True)
class _SpilledChunk:
    """The location of one array in the temporary file."""

    offset: int
    byte_count: int


def concatenate_arrays(arrays: list[pa.Array]) -> pa.Array:
    """Concatenate `arrays`. Convert them to strings unless they have exactly one non-null type."""
    data_types = {array.type for array in arrays} - {pa.null()}
    if len(data_types) != 1:
        string_arrays = [to_string_array(array).cast(pa.string()) for array in arrays]
        return pa.chunked_array(string_arrays, pa.string()).combine_chunks()
    (data_type,) = data_types
    return pa.concat_arrays([array.cast(data_type) for array in arrays])


class SpillBuffer(Mapping[str, pa.Array]):
    """A mapping from column name to values. Columns are not cached: each lookup reads and concatenates the chunks.

    The temporary file is anonymous, so it is deleted when this object is garbage-collected or the process exits.
    """

    def __init__(self, column_names: Sequence[str]) -> None:
        self.row_count = 0
        self._chunks_by_column: dict[str, list[pa.Array | _SpilledChunk]] = {name: [] for name in column_names}
        self._batch_row_counts: list[int] = []
        self._total_byte_count = 0
        self._file: IO[bytes] | None = None
        self._read_lock = threading.Lock()

    def add_batch(self, columns: Mapping[str, pa.Array], row_count: int) -> None:
        self.row_count += row_count
        self._batch_row_counts.append(row_count)
        for name, chunks in self._chunks_by_column.items():
            values = decode_dictionary(columns[name])
            chunks.append(values)
            self._total_byte_count += values.nbytes
        if self._total_byte_count > _MAX_BUFFERED_BYTES:
            for chunks in self._chunks_by_column.values():
                chunks[:] = map(self._spill_chunk, chunks)

    def finalize_columns(self) -> Mapping[str, pa.Array]:
        """Return this buffer if it has spilled. Otherwise move its columns to a dict of arrays, and return that."""
        if self._file:
            return self
        return {name: concatenate_arrays(self._chunks_by_column.pop(name)) for name in list(self._chunks_by_column)}

    def iter_batches(self) -> Iterator[tuple[dict[str, pa.Array], int]]:
        """Yield the columns and the row count of each batch that was added."""
        for index, row_count in enumerate(self._batch_row_counts):
            columns = {name: self._read_chunk(chunks[index]) for name, chunks in self._chunks_by_column.items()}
            yield columns, row_count

    def __getitem__(self, name: str) -> pa.Array:
        pa.default_memory_pool().release_unused()
        values = concatenate_arrays([self._read_chunk(chunk) for chunk in self._chunks_by_column[name]])
        pa.default_memory_pool().release_unused()
        return values

    def __contains__(self, name: object) -> bool:
        return name in self._chunks_by_column

    def __iter__(self) -> Iterator[str]:
        return iter(self._chunks_by_column)

    def __len__(self) -> int:
        return len(self._chunks_by_column)

    def _spill_chunk(self, chunk: pa.Array | _SpilledChunk) -> _SpilledChunk:
        if isinstance(chunk, _SpilledChunk):
            return chunk
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            offset = self._file.seek(0, os.SEEK_END)
            batch = pa.record_batch([chunk], ["values"])
            with pa.ipc.new_stream(self._file, batch.schema) as writer:
                writer.write(batch)
            return _SpilledChunk(offset, self._file.tell() - offset)
        except OSError as error:
            raise MonitorError(
                "count.spill_failed", directory=tempfile.gettempdir(), cause=error.strerror or error
            ) from None

    def _read_chunk(self, chunk: pa.Array | _SpilledChunk) -> pa.Array:
        if not isinstance(chunk, _SpilledChunk):
            return chunk
        assert self._file is not None
        with self._read_lock:
            self._file.seek(chunk.offset)
            content = self._file.read(chunk.byte_count)
        return pa.ipc.open_stream(content).read_next_batch().column(0)
