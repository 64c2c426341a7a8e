"""Defines `CountRequest`, which the file and SQL sources and their counters accept.

A request asks for histograms, by period and by any number of dimensions. There are two kinds of dimension:

- A column dimension splits the rows by the values of one column. Each is counted separately from the others.
- A stratum dimension is counted jointly with each column dimension. Each of its values is a *stratum*.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from psi_monitor import limits
from psi_monitor.counting.labels import OutcomeDefinition
from psi_monitor.domain.cohorts import OUTCOME_CLASS_COUNT
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment

# Keeps an empty value of a `ValueDimension` distinct from the text "(missing)", which a `Segment` would merge it with.
_VALUE_PREFIX = ":"


@dataclass(frozen=True)
class SegmentDimension:
    """A column whose values are segments. It fails if it has more than `max_value_count` values."""

    column: str
    max_value_count: int = limits.MAX_SEGMENT_VALUES

    @property
    def max_raw_value_count(self) -> int:
        """The maximum number of distinct values before normalization, which can merge several values."""
        return limits.MAX_CATEGORIES

    @property
    def segment_column(self) -> str:
        return self.column

    def create_segment(self, value: str) -> Segment:
        return Segment(self.segment_column, value)


@dataclass(frozen=True)
class ValueDimension:
    """A column of unknown cardinality. A request can have many, so SQL counts them in grouping sets."""

    column: str
    max_value_count: int = limits.MAX_CROSSTAB_VALUES

    @property
    def max_raw_value_count(self) -> int:
        return self.max_value_count

    @property
    def segment_column(self) -> str:
        """The `Segment.column` of this dimension's segments. It is quoted, so that two columns never share a label."""
        return repr(self.column)

    def create_segment(self, value: str) -> Segment:
        return Segment(self.segment_column, _VALUE_PREFIX + value)

    def get_value(self, segment: Segment) -> str:
        """Return the value that `create_segment` received."""
        return segment.value.removeprefix(_VALUE_PREFIX)


@dataclass(frozen=True)
class OutcomeDimension:
    """One stratum for each outcome class. `definition` is None for rows in memory that are already classified."""

    definition: OutcomeDefinition | None = None

    @property
    def stratum_count(self) -> int:
        return OUTCOME_CLASS_COUNT


@dataclass(frozen=True)
class DayDimension:
    """One stratum for each of `epoch_days`, which must cover the request's periods."""

    epoch_days: range

    @property
    def stratum_count(self) -> int:
        return len(self.epoch_days)


type ColumnDimension = SegmentDimension | ValueDimension
type StratumDimension = OutcomeDimension | DayDimension
type Dimension = ColumnDimension | StratumDimension


@dataclass(frozen=True)
class CountRequest:
    """What to count. The result is one `CountResult` for each period, or a single one if `is_pooled`."""

    histograms: Sequence[HistogramSpec] = ()
    # At most one is a stratum dimension.
    dimensions: Sequence[Dimension] = ()
    # Consecutive periods, or None for all rows.
    periods: Sequence[Period] | None = None
    # Count all `periods` as one sample.
    pool_periods: bool = False
    # Also sum this column, and its square, in each bin. Only the NumPy counter supports it.
    weight_column: str | None = None
    # Also count the distinct values of this column in each period.
    key_column: str | None = None
    # Also count the rows in these days. There is one range, which may be empty, for each period.
    closing_days: Sequence[range] = ()
    # Also count the rows that belong to no period. In SQL, this takes another query.
    count_undated_rows: bool = False
    # Count every histogram by each row's bin index. The result then has no `top_unseen_values`.
    group_by_bin_index: bool = False
    # Record a histogram's error in the result, instead of raising it.
    isolate_errors: bool = True

    def __post_init__(self) -> None:
        if len(self.dimensions) - len(self.column_dimensions) > 1:
            raise ValueError("dimensions must have at most one stratum dimension.")
        if self.stratum_dimension and (self.key_column or self.closing_days):
            raise ValueError("key_column and closing_days can't be combined with a stratum dimension.")

    @property
    def is_pooled(self) -> bool:
        return self.pool_periods or self.periods is None

    @property
    def period_count(self) -> int:
        """The number of results."""
        return 1 if self.is_pooled else len(self.periods or ())

    @property
    def column_dimensions(self) -> list[ColumnDimension]:
        return [dimension for dimension in self.dimensions if isinstance(dimension, SegmentDimension | ValueDimension)]

    @property
    def stratum_dimension(self) -> StratumDimension | None:
        for dimension in self.dimensions:
            if isinstance(dimension, OutcomeDimension | DayDimension):
                return dimension
        return None

    @property
    def stratum_count(self) -> int:
        return self.stratum_dimension.stratum_count if self.stratum_dimension else 1

    @property
    def outcome_definition(self) -> OutcomeDefinition | None:
        dimension = self.stratum_dimension
        return dimension.definition if isinstance(dimension, OutcomeDimension) else None

    @property
    def closing_days_by_period_index(self) -> dict[int, range]:
        return {index: days for index, days in enumerate(self.closing_days) if days}

    def is_counted_by_bin_index(self, spec: HistogramSpec) -> bool:
        """Return whether `spec` is counted by bin index. Per-bin sums require this, and it is faster for many bins."""
        return self.group_by_bin_index or self.weight_column is not None or spec.role == "fine"

    def list_columns(self, specs: Sequence[HistogramSpec]) -> list[str]:
        """List the columns that `specs`, the column dimensions and the weight read."""
        names = [name for spec in specs for name in (spec.column, spec.pd_column) if name]
        names += [dimension.column for dimension in self.column_dimensions]
        if self.weight_column:
            names.append(self.weight_column)
        return names


def build_segment_dimensions(columns: Sequence[str]) -> list[Dimension]:
    return [SegmentDimension(column) for column in columns]
