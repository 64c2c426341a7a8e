"""The result type of a `CountRequest`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psi_monitor.domain.counts import Counts, Histogram, HistogramSpec
from psi_monitor.domain.segments import Segment


@dataclass(frozen=True)
class LabelSummary:
    """The diagnostics of a period's outcome labels. `error` is set if the labels are unusable."""

    unknown_label_counts: dict[str, int] = field(default_factory=dict)
    in_default_row_count: int = 0
    error: str | None = None


@dataclass(frozen=True)
class CountResult:
    """The counts of one period.

    `counts` is the total of `counts_by_stratum`, which has one item if the request had no stratum dimension.
    `undated_row_count` is the number of rows in the entire source that belong to no period.
    `file_metadata` describes the files that contain rows of this period.
    """

    counts: Counts
    contribution_errors: tuple[str, ...] = ()
    undated_row_count: int = 0
    sql_statements: tuple[str, ...] = ()
    key_error: str | None = None
    file_metadata: tuple[dict[str, Any], ...] = ()
    counts_by_stratum: Sequence[Counts] = ()
    labels: LabelSummary = field(default_factory=LabelSummary)

    def stack_strata(
        self,
        spec: HistogramSpec,
        segments: Sequence[Segment | None],
        get_values: Callable[[Histogram], Any] = lambda histogram: histogram.counts,
    ) -> NDArray[Any]:
        """Return the histogram of `spec` as an array indexed by segment, bin and stratum, with 0 for no rows."""
        key = (spec.role, spec.variable)
        arrays = []
        for counts in self.counts_by_stratum:
            if key in counts.histograms:
                aligned_counts = replace(counts, histograms={key: counts.histograms[key]}).reindex_segments(segments)
                arrays.append(get_values(aligned_counts.histograms[key]))
            else:
                arrays.append(np.zeros((len(segments), spec.bins.bin_count), dtype=np.int64))
        return np.stack(arrays, axis=-1)
