"""Generates seeded tables, and caches them in `work/`."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import sqlalchemy as sa

from tests.support.project import Project
from tests.support.servers import execute_sql

WORK_DIRECTORY = Path(__file__).parent / "work"
DEVELOPMENT_MONTH = "2025-01"
MONTH = "2025-02"
MAX_ROW_GROUP_ROWS = 500_000
_MAX_ROW_GROUP_CELLS = 50_000_000


def create_empty_project(name):
    shutil.rmtree(WORK_DIRECTORY / name, ignore_errors=True)
    return Project(WORK_DIRECTORY / name)


def cache_parquet(file_name, schema, tables):
    """Return the path of `file_name`. If it is missing, write it atomically from the lazy iterable `tables`."""
    path = WORK_DIRECTORY / file_name
    if not path.exists():
        WORK_DIRECTORY.mkdir(exist_ok=True)
        temporary_path = WORK_DIRECTORY / "temporary"
        with pa.parquet.ParquetWriter(temporary_path, schema) as writer:
            for table in tables:
                writer.write_table(table)
        temporary_path.rename(path)
    return path


@dataclass(frozen=True)
class Shape:
    """A table's dimensions. In `nullable_column_share` of the numeric columns, `null_share` of the rows are null."""

    row_count: int
    numeric_column_count: int = 40
    text_column_count: int = 10
    nullable_column_share: float = 0.2
    null_share: float = 0.05

    @property
    def name(self):
        null_percent = round(100 * self.null_share)
        return f"t_{self.row_count}_{self.numeric_column_count}_{self.text_column_count}_{null_percent}"

    @property
    def numeric_variables(self):
        return [f"x{index}" for index in range(self.numeric_column_count)]

    @property
    def text_variables(self):
        return [f"c{index}" for index in range(self.text_column_count)]

    @property
    def variables(self):
        return self.numeric_variables + self.text_variables

    def generate_table(self, row_count, period, seed=0):
        generator = np.random.default_rng([seed, int(period[-2:])])
        drift = 0.0 if period == DEVELOPMENT_MONTH else 0.1
        samplers = [
            lambda: generator.normal(drift, 1, row_count),
            lambda: generator.lognormal(drift, 1, row_count),
            lambda: generator.poisson(3 + drift, row_count).astype(float),
            lambda: generator.beta(2 + drift, 5, row_count),
        ]
        columns = {"month": pa.array(np.full(row_count, f"{period}-15", "datetime64[D]"))}
        for index, name in enumerate(self.numeric_variables):
            is_nullable = index % 5 < 5 * self.nullable_column_share
            null_mask = generator.random(row_count) < self.null_share if is_nullable else None
            columns[name] = pa.array(samplers[index % len(samplers)](), mask=null_mask)
        for index, name in enumerate(self.text_variables):
            level_count = 3 + 3 * (index % 10)
            levels = pa.array([f"level_{level}" for level in range(level_count)])
            columns[name] = levels.take(generator.integers(0, level_count, row_count))
        return pa.table(columns)

    def ensure_development_parquet(self):
        row_count = 200_000 if len(self.variables) <= 100 else 20_000
        return self._ensure_period_parquet("development", row_count, DEVELOPMENT_MONTH)

    def ensure_parquet(self):
        return self._ensure_period_parquet("month", self.row_count, MONTH)

    def ensure_duckdb(self):
        """Create the DuckDB database if it is missing, and return its URL."""
        path = WORK_DIRECTORY / f"{self.name}.duckdb"
        if not path.exists():
            with duckdb.connect(path) as connection:
                connection.read_parquet(str(self.ensure_parquet())).create(self.name)
        return f"duckdb:///{path}"

    def load_postgresql(self, url):
        """Recreate the table in the database at `url`, and return `url`."""
        columns = ", ".join(f"{name} {'float8' if name[0] == 'x' else 'text'}" for name in self.variables)
        execute_sql(url, f"DROP TABLE IF EXISTS {self.name}", f"CREATE TABLE {self.name} (month date, {columns})")
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            for batch in pa.parquet.ParquetFile(self.ensure_parquet()).iter_batches(100_000):
                buffer = pa.BufferOutputStream()
                pa.csv.write_csv(batch, buffer)
                with connection.connection.cursor().copy(f"COPY {self.name} FROM STDIN (FORMAT csv, HEADER)") as copy:
                    copy.write(buffer.getvalue().to_pybytes())
        execute_sql(url, f"VACUUM ANALYZE {self.name}", "CHECKPOINT")
        return url

    def _ensure_period_parquet(self, suffix, row_count, period):
        group_size = min(MAX_ROW_GROUP_ROWS, _MAX_ROW_GROUP_CELLS // len(self.variables))
        tables = (
            self.generate_table(min(group_size, row_count - offset), period, seed=offset)
            for offset in range(0, row_count, group_size)
        )
        return cache_parquet(f"{self.name}_{suffix}.parquet", self.generate_table(1, period).schema, tables)
