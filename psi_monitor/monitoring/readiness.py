"""Checks whether a period's data is completely loaded."""

import math
import re
from datetime import date

from psi_monitor.config.schema import Model
from psi_monitor.connections.sql_references import expand_sql
from psi_monitor.counting.request import CountRequest
from psi_monitor.domain.periods import Period
from psi_monitor.errors import DataError
from psi_monitor.workspace import Workspace

_TRUE_STRINGS = ("true", "t", "yes", "y", "on")
_FALSE_STRINGS = ("false", "f", "no", "n", "off", "")
# Matches `:period`, `:start` or `:end`. The lookbehind excludes a cast such as `x::period`.
_PLACEHOLDER_PATTERN = re.compile(r"(?<![:\w]):(period|start|end)\b")


def is_period_ready(workspace: Workspace, model: Model, period: Period) -> bool:
    """Return whether `period` satisfies both `ready.query` and `ready.min_rows`."""
    if not run_readiness_query(workspace, model, period):
        return False
    if not model.ready.min_rows:
        return True
    (result,) = workspace.create_source(model).count(CountRequest(periods=[period]))
    return result.counts.row_count >= model.ready.min_rows


def run_readiness_query(workspace: Workspace, model: Model, period: Period) -> bool:
    """Return the first value of `ready.query` as a boolean, or True if the model has no such query."""
    query = expand_sql(model.ready.query)
    if not query:
        return True
    placeholder_values = {"period": period, "start": period.first_day, "end": period.exclusive_end}
    sql = _PLACEHOLDER_PATTERN.sub(lambda match: f"'{placeholder_values[match[1]]}'", query)
    with workspace.create_warehouse(model).open_session() as session:
        rows = session.fetch_rows(sql.strip().rstrip(";"))
    if not rows or not rows[0]:
        return False
    return _parse_readiness_value(rows[0][0])


def _parse_readiness_value(value: object) -> bool:
    if value is None:
        return False
    if isinstance(value, date):
        # A date or a timestamp is taken as the completion time of the load, so the data is ready.
        return True
    if isinstance(value, bytes | bytearray | memoryview):
        # MySQL returns bytes both for a BIT value and for text in a binary collation.
        raw_bytes = bytes(value)
        is_bit = raw_bytes in (b"\x00", b"\x01")
        value = raw_bytes[0] if is_bit else raw_bytes.decode(errors="replace")
    text = str(value).strip().lower()
    if text in _TRUE_STRINGS:
        return True
    if text in _FALSE_STRINGS:
        return False
    try:
        number = float(text)
    except ValueError:
        # The message omits the value, which may be customer data.
        raise DataError("run.invalid_readiness_value") from None
    return number != 0 and not math.isnan(number)
