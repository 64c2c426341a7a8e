import logging
import re

import pytest
import sqlalchemy as sa

from psi_monitor.connections.sql_references import expand_sql
from psi_monitor.sources.sql.session import QueryError, Warehouse


def test_query_is_logged_with_duration_and_without_secrets_or_rows(monkeypatch, caplog):
    monkeypatch.setenv("TOKEN", "s3cret  value")
    warehouse = Warehouse(sa.make_url("sqlite://"), timeout_seconds=60)
    with caplog.at_level(logging.INFO, "psi_monitor.sources"), warehouse.open_session() as session:
        session.fetch_rows(expand_sql("SELECT upper('x'),\n  '${TOKEN}'"))
        with pytest.raises(QueryError):
            session.fetch_rows("SELECT " + "absent, " * 100 + "1")
    short_message, long_message = caplog.messages
    assert re.fullmatch(r"Query took \d+\.\d+ s: SELECT upper\('x'\), '\$\{TOKEN}'", short_message)
    assert len(long_message) < 230
