"""On the first start, creates the demo's warehouse, an empty history and the configuration that names them."""

import os
from pathlib import Path

import sqlalchemy as sa

from psi_monitor.demo import build_demo

SETTINGS = """\
history: airflow://history
email: {connection: mail, sender: model-risk@example.com, to: [risk-committee@example.com]}
"""

config = Path(os.environ["PSI_MONITOR_CONFIG"])
if not config.exists():
    server = sa.create_engine(os.environ["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"], isolation_level="AUTOCOMMIT")
    with server.connect() as connection:
        existing = set(connection.exec_driver_sql("SELECT datname FROM pg_database").scalars())
        for name in {"warehouse", "history"} - existing:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
    # The configuration is written last, so that an interrupted first start is repeated.
    draft, _ = build_demo(config.parent / "draft", "airflow://warehouse")
    config.write_text(draft.read_text().partition("\n")[2] + SETTINGS)
    draft.unlink()
    draft.parent.rmdir()
