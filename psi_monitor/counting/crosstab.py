"""Builds the request for one variable's bin counts by the values of other columns, and reads its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from psi_monitor.counting.request import CountRequest, DayDimension, Dimension, ValueDimension
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.periods import Period


@dataclass(frozen=True)
class Crosstab:
    """Count matrices with one column for each bin, and one row for each day (a single row if not counted by day).

    `counts_by_column` omits a column that can't be read, or that has more than `MAX_CROSSTAB_VALUES` values.
    """

    overall_counts: IntArray
    counts_by_column: dict[str, dict[str, IntArray]]

    @property
    def row_count(self) -> int:
        return int(self.overall_counts.sum())


def build_crosstab_request(
    spec: HistogramSpec, columns: Sequence[str], periods: Sequence[Period] | None, *, by_day: bool = False
) -> CountRequest:
    """Build the request for `read_crosstab`. With `by_day`, `periods` must have exactly one item."""
    dimensions: list[Dimension] = [ValueDimension(column) for column in dict.fromkeys(columns)]
    if periods and by_day:
        dimensions.append(DayDimension(periods[0].epoch_days))
    return CountRequest(
        [replace(spec, is_summed=False)],
        dimensions,
        periods,
        pool_periods=True,
        group_by_bin_index=True,
        isolate_errors=False,
    )


def read_crosstab(request: CountRequest, result: CountResult) -> Crosstab:
    (spec,) = request.histograms
    labels = result.counts.segment_labels
    overall_counts, *count_matrices = result.stack_strata(spec, [None, *labels]).swapaxes(1, 2)
    counts_by_label = dict(zip(labels, count_matrices, strict=True))
    counts_by_column = {}
    for dimension in request.dimensions:
        if not isinstance(dimension, ValueDimension):
            continue
        counts_by_value = {
            dimension.get_value(segment): counts
            for segment, counts in counts_by_label.items()
            if segment.column == dimension.segment_column
        }
        if counts_by_value:
            counts_by_column[dimension.column] = counts_by_value
    return Crosstab(overall_counts, counts_by_column)
