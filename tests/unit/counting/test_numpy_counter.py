import numpy as np
import pyarrow as pa
import pytest

from psi_monitor.counting.batches import RowBatch
from psi_monitor.counting.crosstab import build_crosstab_request, read_crosstab
from psi_monitor.counting.numpy_counter import count_sample
from psi_monitor.counting.request import CountRequest, DayDimension, OutcomeDimension, SegmentDimension
from psi_monitor.domain.bins import BinEdge, NumericBins
from psi_monitor.domain.cohorts import BAD, GOOD
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.errors import DataError

# The bins are: below 5, from 5, Missing, Unseen.
SPEC = HistogramSpec("bins", "x", "x", NumericBins(edges=(BinEdge(5, is_right_closed=False),)))


def make_batch(columns, **row_arrays):
    return RowBatch({name: pa.array(values) for name, values in columns.items()}, len(columns["x"]), **row_arrays)


def count_crosstab(columns):
    request = build_crosstab_request(SPEC, [name for name in columns if name != "x"], None)
    return read_crosstab(request, count_sample(request, iter([make_batch(columns)])))


def test_weights_are_summed_by_segment_bin_and_outcome_class():
    columns = {"x": [1, 1, 9, 9], "channel": ["web", "shop", "web", "web"], "weight": [0.5, 2.0, 3.0, 4.0]}
    batch = make_batch(columns, outcome_classes=np.array([GOOD, GOOD, BAD, BAD]))
    request = CountRequest([SPEC], [OutcomeDimension(), SegmentDimension("channel")], weight_column="weight")
    result = count_sample(request, iter([batch]))
    overall_sums, web_sums = result.stack_strata(SPEC, [None, "channel=web"], lambda histogram: histogram.weight_sums)
    assert overall_sums[:, GOOD].tolist() == [2.5, 0, 0, 0]
    assert web_sums[:, GOOD].tolist() == [0.5, 0, 0, 0]
    assert web_sums[:, BAD].tolist() == [0, 7, 0, 0]
    assert result.counts.histograms["bins", "x"].squared_weight_sums[0].tolist() == [4.25, 25, 0, 0]


def test_day_dimension_counts_rows_without_histograms():
    batch = make_batch({"x": [1, 1, 1]}, days=np.array([100, 102, 102]))
    result = count_sample(CountRequest(dimensions=[DayDimension(range(100, 103))]), iter([batch]))
    assert [counts.row_count for counts in result.counts_by_stratum] == [1, 0, 2]
    assert result.counts.row_count == 3


@pytest.mark.parametrize(("value_count", "expected_columns"), [(1000, ["code"]), (1001, [])])
def test_crosstab_drops_column_above_value_limit(value_count, expected_columns):
    crosstab = count_crosstab({"x": [1] * value_count, "code": range(value_count)})
    assert list(crosstab.counts_by_column) == expected_columns
    assert crosstab.row_count == value_count


def test_crosstab_keeps_similar_names_and_values_separate():
    crosstab = count_crosstab({"x": [1, 9], "a": [None, "(missing)"], "a=b": ["c", "c"]})
    assert {column: list(counts) for column, counts in crosstab.counts_by_column.items()} == {
        "a": ["", "(missing)"],
        "a=b": ["c"],
    }


def test_crosstab_counts_many_constant_columns():
    crosstab = count_crosstab({"x": [1] * 40} | {f"flag_{index}": ["y"] * 40 for index in range(70)})
    assert crosstab.overall_counts.tolist() == [[40, 0, 0, 0]]
    assert [counts["y"].tolist() for counts in crosstab.counts_by_column.values()] == [[[40, 0, 0, 0]]] * 70


def test_unreadable_column_raises_only_without_error_isolation():
    batch = RowBatch({"x": DataError("count.unsupported_values", column="x")}, 1)
    assert count_sample(CountRequest([SPEC]), iter([batch])).counts.errors["x"].code == "count.unsupported_values"
    with pytest.raises(DataError, match="neither numbers nor text"):
        count_sample(CountRequest([SPEC], isolate_errors=False), iter([batch]))


def test_request_rejects_two_stratum_dimensions():
    with pytest.raises(ValueError, match="at most one stratum dimension"):
        CountRequest(dimensions=[OutcomeDimension(), DayDimension(range(3))])
