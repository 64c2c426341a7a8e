"""Spark's timestamps in Parquet, and truncated SAS transport files."""

from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pyreadstat
import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.dates import DateOptions
from psi_monitor.sources.files.source import FileSource

SPARK_METADATA = {"org.apache.spark.version": "3.5.1"}
# Midnight on 1 December in Shanghai.
INSTANT = datetime(2025, 11, 30, 16, tzinfo=UTC)


def create_timestamp_source(directory, timestamp, metadata, *, is_int96=True):
    table = pa.table({"month": pa.array([timestamp] * 3, pa.timestamp("us"))})
    path = directory / "a.parquet"
    writer = parquet.ParquetWriter(path, table.schema, use_deprecated_int96_timestamps=is_int96, store_schema=False)
    with writer:
        writer.write_table(table)
        writer.add_key_value_metadata(metadata)
    return FileSource(directory, path.name, FileOptions(), "month", date_options=DateOptions("Asia/Shanghai"))


@pytest.mark.parametrize(
    ("metadata", "is_int96", "expected_period"),
    [
        (SPARK_METADATA, True, "2025-12"),
        ({"org.apache.spark.sql.parquet.row.metadata": "{}"}, True, "2025-12"),
        # Impala's INT96 and Spark's TIMESTAMP_NTZ are local times.
        ({}, True, "2025-11"),
        (SPARK_METADATA, False, "2025-11"),
    ],
)
def test_only_spark_int96_is_read_as_utc(tmp_path, metadata, is_int96, expected_period):
    source = create_timestamp_source(tmp_path, INSTANT, metadata, is_int96=is_int96)
    periods = source.list_periods()
    assert list(map(str, periods)) == [expected_period]
    assert source.fetch_rows(["month"], periods).row_count == 3


def test_int96_beyond_nanosecond_range_does_not_overflow(tmp_path):
    source = create_timestamp_source(tmp_path, datetime(9999, 12, 31, tzinfo=UTC), SPARK_METADATA)
    assert source.fetch_rows(["month"], None).columns["month"][0].as_py().year == 9999


def create_transport_source(directory, version, removed_bytes=0, row_count=100):
    """Write a SAS transport file with 24-byte rows, so 240 bytes is a multiple of both a row and an 80-byte record."""
    path = directory / "a.xpt"
    frame = pd.DataFrame({name: range(1, row_count + 1) for name in "abc"}, dtype=float)
    pyreadstat.write_xport(frame, path, file_format_version=version)
    if removed_bytes:
        path.write_bytes(path.read_bytes()[:-removed_bytes])
    return FileSource(directory, path.name, FileOptions())


@pytest.mark.parametrize(("version", "removed_bytes"), [(5, 80), (5, 160), (8, 80), (8, 240)])
def test_transport_file_truncated_at_record_boundary_raises_error(tmp_path, version, removed_bytes):
    with pytest.raises(DataError, match="corrupt, truncated"):
        create_transport_source(tmp_path, version, removed_bytes).fetch_rows(["a"], None)


@pytest.mark.parametrize("version", [5, 8])
@pytest.mark.parametrize("row_count", [1, 99, 100, 101])
def test_transport_file_with_any_padding_is_read(tmp_path, version, row_count):
    source = create_transport_source(tmp_path, version, row_count=row_count)
    assert source.fetch_rows(["a"], None).row_count == row_count
