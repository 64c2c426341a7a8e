"""Generates labelled rows, and checks their outcome counts."""

import numpy as np
import pandas as pd
import pytest

from psi_monitor.domain.bins import BinEdge, NumericBins
from psi_monitor.domain.cohorts import BAD, EXCLUDED, GOOD
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.periods import MONTHLY_FREQUENCY

PERIODS = MONTHLY_FREQUENCY.parse_period_range("2026-01", "2026-02")
BINS = NumericBins(edges=tuple(BinEdge(edge / 2, is_right_closed=False) for edge in range(1, 200)))
HISTOGRAM_SPECS = [
    HistogramSpec("fine", "score", "score", BINS, pd_column="pd_estimate"),
    HistogramSpec("bins", "age", "age", BINS),
]
CLASS_BY_STATUS = {"Charged Off": BAD, "Current": GOOD, "Paid": GOOD, "Declined": EXCLUDED}
SQL_TYPES = {
    "id": "integer",
    "score": "double",
    "age": "integer",
    "pd_estimate": "double",
    "flag": "integer",
    "month": "date",
    "defaulted": "date",
    "as_of": "date",
}


def make_scored_frame(row_count=120):
    generator = np.random.default_rng(3)
    days = np.datetime64("2025-12-28") + generator.integers(0, 66, row_count).astype("timedelta64[D]")
    default_delays = generator.choice([-5, 0, 1, 89, 90, 91, 92, 400], row_count).astype("timedelta64[D]")
    default_dates = pd.Series(days + default_delays).dt.date
    return pd.DataFrame(
        {
            "id": np.arange(row_count),
            "month": pd.Series(days).dt.date,
            "score": generator.integers(0, 200, row_count) / 2,
            "age": generator.integers(18, 90, row_count),
            "pd_estimate": generator.random(row_count).round(3),
            "channel": generator.choice(["web", "branch"], row_count),
            "flag": pd.array(generator.choice([0, 1, None], row_count), dtype="Int64"),
            "status": generator.choice([*CLASS_BY_STATUS, "Odd", None], row_count),
            "defaulted": default_dates.where(generator.random(row_count) < 0.8),
        }
    )


def assert_counts(cohorts, frame, expected_classes):
    """Assert that `cohorts` has the histograms of `frame`, whose rows have `expected_classes`."""
    frame = frame.assign(outcome_class=expected_classes)
    row_periods = frame.month.astype(str).str[:7]
    for period, cohort in cohorts.items():
        assert not cohort.labels.error
        for outcome_class, counts in enumerate(cohort.counts_by_stratum):
            rows = frame[(row_periods == period) & (frame.outcome_class == outcome_class)]
            assert counts.row_count == len(rows), (period, outcome_class)
            if rows.empty:
                continue
            histogram = counts.histograms["fine", "score"]
            for segment_index, segment in enumerate(counts.row_count_by_segment):
                segment_rows = rows[rows.channel == segment.partition("=")[2]] if segment else rows
                bin_indices = (segment_rows.score * 2).astype(int)
                expected_counts = np.bincount(bin_indices, minlength=BINS.bin_count)
                expected_pd_sums = np.bincount(bin_indices, segment_rows.pd_estimate, BINS.bin_count)
                assert histogram.counts[segment_index].tolist() == expected_counts.tolist()
                assert histogram.pd_sums[segment_index] == pytest.approx(expected_pd_sums)
            assert counts.get_bin_counts("age") == np.bincount(rows.age * 2, minlength=BINS.bin_count).tolist()
