"""Checks that a variable's bins match its development rows."""

from collections.abc import Sequence

from psi_monitor.domain.bins import Bins, CategoricalBins
from psi_monitor.errors import ConfigError


def validate_bin_coverage(name: str, bins: Bins, counts: Sequence[int]) -> None:
    """Raise ConfigError if most non-missing rows in `counts` are in the Unseen bin, where PSI can't detect drift.

    If every matched row is in the catch-all bin, no row counts as matched.
    """
    present_count = sum(counts) - counts[bins.missing_bin_index]
    matched_count = present_count - counts[bins.unseen_bin_index]
    if (
        isinstance(bins, CategoricalBins)
        and bins.catch_all_index is not None
        and counts[bins.catch_all_index] == matched_count
    ):
        matched_count = 0
    if 2 * matched_count < present_count:
        raise ConfigError(
            "baseline.low_bin_coverage", variable=name, matched_count=matched_count, row_count=present_count
        )
