import pyarrow as pa

from psi_monitor.sources.dates import DateOptions, DateParser


def test_empty_text_column_has_no_periods():
    assert len(DateParser("month", DateOptions()).parse_period_ordinals(pa.array([], pa.string()))) == 0
