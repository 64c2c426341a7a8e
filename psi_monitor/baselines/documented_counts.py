"""Applies the counts in a model's bin files to its baseline."""

from collections.abc import Mapping, Sequence

import numpy as np

from psi_monitor.baselines.bin_import.labels import ImportedBinning
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.bins import Bins, NumericBins
from psi_monitor.domain.counts import Counts, Histogram, HistogramRole
from psi_monitor.errors import ConfigError


def get_documented_counts(
    imported_binnings: Mapping[str, ImportedBinning], names: Sequence[str]
) -> dict[str, tuple[int, ...]]:
    """Return the bin counts of each of `names` that has counts in a bin file."""
    counts_by_variable = {}
    for name in names:
        binning = imported_binnings.get(name)
        if binning and binning.counts:
            counts_by_variable[name] = binning.counts
    return counts_by_variable


def apply_documented_counts(baseline: FrozenBaseline, documented_counts: Mapping[str, Sequence[int]]) -> Counts:
    """Return the baseline's counts, overridden by `documented_counts`, the counts in the approved bin files."""
    sample_counts = baseline.counts
    histograms: dict[tuple[HistogramRole, str], Histogram] = {
        ("bins", name): Histogram(np.array([bin_counts]))
        for name, bin_counts in documented_counts.items()
        if list(bin_counts) != sample_counts.get_bin_counts(name)
    }
    for spec in baseline.build_histogram_specs(documented_counts):
        if spec.role == "cutoff" and not sample_counts.row_count:
            score_counts = documented_counts[spec.variable]
            histograms["cutoff", spec.variable] = _build_cutoff_histogram(baseline, spec.bins, score_counts)
    row_count = sample_counts.row_count or max(map(sum, documented_counts.values()))
    return Counts({None: row_count}, histograms).merge_additions(sample_counts)


def _build_cutoff_histogram(baseline: FrozenBaseline, cutoff_bins: Bins, score_counts: Sequence[int]) -> Histogram:
    """Sum `score_counts` on each side of the cut-off, which must be an edge of the score's bins."""
    score_bins = baseline.variables[baseline.score_variable or ""].bins
    assert isinstance(score_bins, NumericBins)
    assert isinstance(cutoff_bins, NumericBins)
    cutoff_edge = cutoff_bins.edges[0]
    if cutoff_edge not in score_bins.edges:
        raise ConfigError("baseline.cutoff_not_an_edge", cutoff=baseline.cutoff)
    split_index = score_bins.edges.index(cutoff_edge) + 1
    below_count = sum(score_counts[:split_index])
    above_count = sum(score_counts[split_index : score_bins.regular_bin_count])
    irregular_counts = score_counts[score_bins.regular_bin_count :]
    return Histogram(np.array([[below_count, above_count, *irregular_counts]]))
