"""The frozen baseline: the bins and development counts that later periods are compared with."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from psi_monitor.domain.bins import BinEdge, Bins, IntArray, NumericBins
from psi_monitor.domain.cohorts import FrozenOutcome
from psi_monitor.domain.counts import Counts, HistogramSpec
from psi_monitor.domain.periods import MAX_PERIOD, MIN_PERIOD, Period
from psi_monitor.domain.profiles import OutlierBounds, VolumeProfile
from psi_monitor.errors import ConfigError

PassDirection = Literal["above", "below"]


@dataclass(frozen=True)
class FrozenVariable:
    """A variable's bins, and the other values that are frozen with them."""

    bins: Bins
    # The variable's configuration at freeze time, stored to detect later changes.
    options: dict[str, Any] = field(default_factory=dict)
    points: tuple[float | None, ...] | None = None
    contribution_column: str | None = None
    outlier_bounds: OutlierBounds | None = None
    # The unweighted number of development rows in the Unseen bin. Set only for a weighted sample.
    unseen_row_count: int | None = None


@dataclass(frozen=True)
class DevelopmentSampleInfo:
    """The origin of the development sample.

    `where` and `development` are the settings at freeze time, stored to detect later changes.
    """

    where: str | None = None
    development: dict[str, Any] = field(default_factory=dict)
    imported_variables: tuple[str, ...] = ()
    empty_periods: tuple[Period, ...] = ()
    undated_row_count: int = 0

    def contains_period(self, period: Period) -> bool:
        """Return whether `period` is in the development window. Without a window, return False."""
        first_period = self.development.get("first", MAX_PERIOD)
        last_period = self.development.get("last", MIN_PERIOD)
        return bool(first_period <= period <= last_period)


@dataclass(frozen=True)
class FrozenBaseline:
    variables: dict[str, FrozenVariable]
    counts: Counts = field(default_factory=Counts)
    score_variable: str | None = None
    cutoff: float | None = None
    pass_direction: PassDirection | None = None
    segment_columns: tuple[str, ...] = ()
    sample_info: DevelopmentSampleInfo = field(default_factory=DevelopmentSampleInfo)
    volume_profile: VolumeProfile | None = None
    outcomes: dict[str, FrozenOutcome] = field(default_factory=dict)

    def build_histogram_specs(
        self, variable_names: Collection[str], first_baseline: FrozenBaseline | None = None
    ) -> list[HistogramSpec]:
        """Return the histograms that a source must count to evaluate `variable_names`.

        If `first_baseline` is given, each variable is also counted in that baseline's bins.
        """
        specs = []
        for name in self.variables:
            if name not in variable_names:
                continue
            specs += self._build_variable_specs(name)
            if first_baseline and name in first_baseline.variables:
                specs.append(HistogramSpec("first", name, name, first_baseline.variables[name].bins))
        return specs

    def _build_variable_specs(self, name: str) -> list[HistogramSpec]:
        variable = self.variables[name]
        bins = variable.bins
        is_numeric_score = name == self.score_variable and isinstance(bins, NumericBins)
        specs = [HistogramSpec("bins", name, name, bins, is_summed=is_numeric_score)]
        if isinstance(bins, NumericBins):
            if is_numeric_score and self.cutoff is not None:
                # A score equal to the cut-off passes, in either `pass_direction`.
                cutoff_edge = BinEdge(self.cutoff, is_right_closed=self.pass_direction == "below")
                specs.append(HistogramSpec("cutoff", name, name, replace(bins, edges=(cutoff_edge,))))
            if variable.outlier_bounds:
                specs.append(HistogramSpec("tails", name, name, variable.outlier_bounds.build_bins(bins)))
        if variable.contribution_column:
            single_bin = NumericBins(edges=())
            specs.append(HistogramSpec("contribution", name, variable.contribution_column, single_bin, is_summed=True))
        return specs

    def get_expected_counts(self, variable: str) -> list[int]:
        """Return the overall development count of each bin of `variable`."""
        counts: list[int] = self.counts.histograms["bins", variable].counts_for_shares[0].tolist()
        return counts

    def get_declined_and_passed_counts(self, counts: Counts) -> IntArray | None:
        """Return a [declined, passed] row for each segment, or None if `counts` has no cut-off histogram."""
        histogram = counts.histograms.get(("cutoff", self.score_variable or ""))
        if histogram is None:
            return None
        bin_indices = [0, 1] if self.pass_direction == "above" else [1, 0]
        return histogram.counts[:, bin_indices]

    def merge_additions(self, newer: FrozenBaseline) -> FrozenBaseline:
        """Return this baseline plus the variables, segments and outlier bounds that only `newer` has.

        `newer.volume_profile` replaces this baseline's volume profile, unless it is None.
        """
        variables = {}
        for name, variable in self.variables.items():
            outlier_bounds = variable.outlier_bounds
            if outlier_bounds is None and name in newer.variables:
                outlier_bounds = newer.variables[name].outlier_bounds
            variables[name] = replace(variable, outlier_bounds=outlier_bounds)
        added_variables = {name: variable for name, variable in newer.variables.items() if name not in variables}
        # If the score variable was added, `score_variable`, `cutoff` and `pass_direction` come from `newer`.
        base = newer if newer.score_variable in added_variables else self
        return replace(
            base,
            variables=variables | added_variables,
            volume_profile=newer.volume_profile or self.volume_profile,
            counts=self.counts.merge_additions(newer.counts),
            segment_columns=tuple(dict.fromkeys([*self.segment_columns, *newer.segment_columns])),
            sample_info=self.sample_info,
            outcomes=self.outcomes,
        )


def pad_bin_points(bins: Bins, points: tuple[float | None, ...] | None) -> tuple[float | None, ...] | None:
    """Pad `points` with None to one item for each bin.

    `points` must cover either the regular bins only, or every bin except Unseen.
    """
    if points is None:
        return None
    if len(points) not in (bins.regular_bin_count, bins.unseen_bin_index):
        raise ConfigError(
            "option.point_count",
            point_count=len(points),
            bin_count=bins.regular_bin_count,
            full_count=bins.unseen_bin_index,
        )
    padding = [None] * (bins.bin_count - len(points))
    return (*points, *padding)
