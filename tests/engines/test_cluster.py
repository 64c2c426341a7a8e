import pytest

from benchmarks.data import MONTH, Shape
from tests.conftest import skip_if_not_installed
from tests.support import servers
from tests.support.project import make_model_settings

BIN_COUNTS_SQL = (
    "SELECT segment, variable, label, actual_count FROM psi_bins WHERE model = '{}' ORDER BY 1, 2, bin_number"
)


@pytest.mark.slow
@pytest.mark.cluster
def test_spark_cluster_counts_match_duckdb_on_twenty_million_rows(project):
    shape = Shape(20_000_000, 8, 2)
    common_settings = {
        "source": {"table": shape.name},
        "development": {"source": {"file": str(shape.ensure_development_parquet())}},
        "score": "x0",
        "variables": shape.variables[1:],
        "segments": ["c0"],
    }
    with skip_if_not_installed("spark"), servers.start_spark(workers=2) as spark_url:
        servers.execute_sql(spark_url, f"CREATE TABLE {shape.name} USING parquet LOCATION '{shape.ensure_parquet()}'")
        project.configure(
            make_model_settings("spark", warehouse=spark_url, **common_settings),
            make_model_settings("duckdb", warehouse=shape.ensure_duckdb(), **common_settings),
        )
        project("freeze")
        project("run", "--period", MONTH)
    assert project.query('SELECT "rows" FROM psi_runs') == [(shape.row_count,)] * 2
    assert project.query(BIN_COUNTS_SQL.format("spark")) == project.query(BIN_COUNTS_SQL.format("duckdb")) != []
