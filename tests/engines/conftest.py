import itertools

import pandas as pd
import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.sources.files.source import FileSource
from tests.support.engines import ENGINES, Engine
from tests.support.outcome_sources import SQL_TYPES


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ["csv", *ENGINES]])
def create_source(request, server, tmp_path):
    """Return a function that stores a DataFrame in a CSV file or a table, and returns its source."""
    backend = request.param
    file_numbers = itertools.count()

    def create_file_source(frame, **_type_overrides):
        file_name = f"{next(file_numbers)}.csv"
        frame.to_csv(tmp_path / file_name, index=False)
        return FileSource(tmp_path, file_name, FileOptions(), "month")

    def create_table_source(frame, **type_overrides):
        url = f"{backend}:///{tmp_path / 'a.db'}" if backend in ("sqlite", "duckdb") else server(backend)
        engine = Engine(backend, url)
        sql_types = SQL_TYPES | type_overrides
        columns = {}
        for name in frame:
            texts = [None if pd.isna(value) else str(value) for value in frame[name]]
            columns[name] = (sql_types.get(name, "text"), *texts)
        return engine.create_source(engine.create_table(columns))

    return create_file_source if backend == "csv" else create_table_source
