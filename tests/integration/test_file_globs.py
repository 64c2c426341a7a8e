"""File selection by glob: hidden_path paths, partitions and transactional tables."""

import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.files.source import FileSource
from tests.support.project import make_scores


def write_parquet(path, row_count=100):
    path.parent.mkdir(parents=True, exist_ok=True)
    make_scores("2025-01", row_count).to_parquet(path)


def count_rows(directory, pattern):
    return FileSource(directory, pattern, FileOptions()).fetch_rows(["score"], None).row_count


def create_transactional_table(directory, metadata_path):
    write_parquet(directory / "loans/data/day=1/part-0.parquet")
    (directory / "loans" / metadata_path).parent.mkdir()
    (directory / "loans" / metadata_path).write_text("{}")


@pytest.mark.parametrize("hidden_path", ["_temporary/0/part-1.parquet", "_part-1.parquet", ".staging/part-1.parquet"])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_wildcard_skips_hidden_path_parts(tmp_path, hidden_path, is_absolute):
    write_parquet(tmp_path / "_exports/part-0.parquet")
    write_parquet(tmp_path / "_exports" / hidden_path, row_count=7)
    prefix = f"{tmp_path}/" if is_absolute else ""
    assert count_rows(tmp_path, f"{prefix}_exports/**/*.parquet") == 100


@pytest.mark.parametrize(
    ("relative_path", "pattern"),
    [("_a.parquet", "_*.parquet"), ("_day=1/a.parquet", "*/*.parquet"), ("_a/b.parquet", "_a/*")],
)
def test_explicit_underscore_and_partition_directory_are_read(tmp_path, relative_path, pattern):
    write_parquet(tmp_path / relative_path)
    assert count_rows(tmp_path, pattern) == 100


@pytest.mark.parametrize(
    ("table_format", "metadata_path"),
    [
        ("Delta", "_delta_log/00000000000000000000.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Iceberg", "metadata/00001-5f2c1c9e-7ead-415d-9ec8-700c1a49b8c4.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
    ],
)
@pytest.mark.parametrize("pattern", ["**/*.parquet", "loans/data/day=1/*.parquet"])
def test_glob_over_transactional_table_is_rejected(tmp_path, table_format, metadata_path, pattern):
    create_transactional_table(tmp_path, metadata_path)
    with pytest.raises(DataError, match=f"loans is a table in {table_format} format"):
        count_rows(tmp_path, pattern)


def test_explicit_file_in_transactional_table_is_read(tmp_path):
    create_transactional_table(tmp_path, "_delta_log/00000000000000000000.json")
    assert count_rows(tmp_path, "loans/data/day=1/part-0.parquet") == 100


def test_glob_outside_transactional_table_is_read(tmp_path):
    create_transactional_table(tmp_path, "_delta_log/00000000000000000000.json")
    write_parquet(tmp_path / "export/part-0.parquet", row_count=7)
    assert count_rows(tmp_path, "export/*.parquet") == 7
