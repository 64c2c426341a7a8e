"""Serialize bin counts, PSI contributions and check violations."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from psi_monitor.domain.counts import RETIRED_CAUSE_CODE, Counts, Histogram, HistogramRole
from psi_monitor.domain.results import CheckViolation
from psi_monitor.domain.segments import Segment, parse_optional_segment, parse_segment
from psi_monitor.domain.values import FloatArray
from psi_monitor.errors import ErrorMessage
from psi_monitor.serialization.causes import deserialize_cause, serialize_cause
from psi_monitor.serialization.json_text import JsonObject, dump_json, omit_none_values

# Further decimal places contain only floating-point error.
_CONTRIBUTION_DECIMAL_PLACES = 15
# Older releases stored this `unmeasured_reason`, without an error code, for a period in which the model was retired.
_UNCODED_RETIRED_CAUSE = "the model is retired."


def serialize_counts(counts: Counts) -> str:
    """Serialize `counts` in the format of baselines and audit exports. Runs use `SerializedCounts`."""
    return dump_json(counts_to_dict(counts))


def counts_to_dict(counts: Counts) -> JsonObject:
    """Convert `counts` to one object for each segment. A segment's histogram is omitted if all its bins are empty."""
    stored_segments: list[JsonObject] = [
        {"rows": row_count, "tallies": {}} for row_count in counts.row_count_by_segment.values()
    ]
    for (role, variable), histogram in counts.histograms.items():
        sums = _list_sums(histogram) or [None] * len(stored_segments)
        for segment_index, (bin_counts, value_sum) in enumerate(zip(histogram.counts.tolist(), sums, strict=True)):
            if not histogram.counts_for_shares[segment_index].any():
                continue
            is_overall = segment_index == 0
            stored_histogram = {
                "counts": bin_counts,
                "total": value_sum,
                "unseen": histogram.top_unseen_values if is_overall else (),
            }
            if histogram.weighted_counts is not None:
                stored_histogram["weighted"] = histogram.weighted_counts[segment_index].tolist()
            stored_segments[segment_index]["tallies"].setdefault(role, {})[variable] = stored_histogram
    return {
        "whole": stored_segments[0],
        "segments": dict(zip(counts.segment_labels, stored_segments[1:], strict=True)),
        **_summary_to_dict(counts),
    }


def counts_from_dict(stored: JsonObject) -> Counts:
    stored_segments: dict[Segment | None, JsonObject] = {None: stored["whole"]}
    stored_segments |= {parse_segment(label): stored_segment for label, stored_segment in stored["segments"].items()}
    stored_histograms: dict[tuple[HistogramRole, str], dict[int, JsonObject]] = {}
    for segment_index, stored_segment in enumerate(stored_segments.values()):
        for role, histograms_by_variable in stored_segment["tallies"].items():
            for variable, stored_histogram in histograms_by_variable.items():
                stored_histograms.setdefault((role, variable), {})[segment_index] = stored_histogram

    row_count_by_segment = {segment: stored_segment["rows"] for segment, stored_segment in stored_segments.items()}
    histograms = {
        key: _combine_segment_histograms(rows_by_index, len(stored_segments))
        for key, rows_by_index in stored_histograms.items()
    }
    return _build_counts(row_count_by_segment, histograms, stored)


def _combine_segment_histograms(rows_by_index: dict[int, JsonObject], segment_count: int) -> Histogram:
    """Build a histogram from its stored rows by segment index. A segment without a row has zero counts."""
    first_row = next(iter(rows_by_index.values()))
    empty_row = {"counts": [0] * len(first_row["counts"]), "total": None, "unseen": ()}
    rows = [rows_by_index.get(segment_index, empty_row) for segment_index in range(segment_count)]
    histogram = _build_histogram(
        bin_counts=[row["counts"] for row in rows],
        sums=[row["total"] for row in rows],
        unseen_values=rows[0]["unseen"],
    )
    if any("weighted" in row for row in rows):
        weighted_counts = np.array([row.get("weighted", row["counts"]) for row in rows])
        return replace(histogram, weighted_counts=weighted_counts)
    return histogram


def _summary_to_dict(counts: Counts) -> JsonObject:
    """Convert the fields of `counts` that are not indexed by segment."""
    required_fields = {"errors": counts.errors, "cause": counts.unmeasured_reason, "failed": counts.has_failed}
    optional_fields = omit_none_values(distinct_keys=counts.distinct_key_count, closing_rows=counts.closing_row_count)
    return required_fields | optional_fields


def _cause_codes_to_dict(counts: Counts) -> JsonObject:
    """Convert the codes and parameters of `errors` and `unmeasured_reason`. `_summary_to_dict` has their text."""
    return omit_none_values(
        coded_errors={variable: serialize_cause(error) for variable, error in counts.errors.items()} or None,
        coded_cause=serialize_cause(counts.unmeasured_reason),
    )


def _build_counts(
    row_count_by_segment: dict[Segment | None, int],
    histograms: dict[tuple[HistogramRole, str], Histogram],
    summary: JsonObject,
) -> Counts:
    coded_cause = summary.get("coded_cause")
    if coded_cause is None and summary["cause"] == _UNCODED_RETIRED_CAUSE:
        coded_cause = serialize_cause(ErrorMessage(RETIRED_CAUSE_CODE))
    coded_errors = summary.get("coded_errors", {})
    return Counts(
        row_count_by_segment=row_count_by_segment,
        histograms=histograms,
        distinct_key_count=summary.get("distinct_keys"),
        closing_row_count=summary.get("closing_rows"),
        errors={name: deserialize_cause(text, coded_errors.get(name)) for name, text in summary["errors"].items()},
        unmeasured_reason=deserialize_cause(summary["cause"], coded_cause),
        has_failed=summary["failed"],
    )


def _list_sums(histogram: Histogram) -> list[float | None]:
    """Return `histogram.sums` with NaN replaced by None, or an empty list if it has no sums."""
    if histogram.sums is None:
        return []
    return [None if math.isnan(value_sum) else value_sum for value_sum in histogram.sums.tolist()]


def _build_histogram(
    bin_counts: list[list[int]], sums: list[float | None], unseen_values: list[list[Any]]
) -> Histogram:
    has_sums = any(value_sum is not None for value_sum in sums)
    return Histogram(
        counts=np.array(bin_counts, dtype=np.int64),
        sums=np.array(sums, dtype=float) if has_sums else None,
        top_unseen_values=tuple((value, row_count) for value, row_count in unseen_values),
    )


class HistogramRow(NamedTuple):
    """One stored histogram of a run.

    `counts` and `totals` are JSON arrays with one item for each segment of the run. The `psi_bins` view unpacks them.
    """

    role: HistogramRole
    variable: str
    counts: str
    totals: str
    unseen: str

    def to_list(self) -> list[str]:
        """Return the values in the order in which they are stored and hashed."""
        return [self.role, self.variable, self.counts, self.totals, self.unseen]


@dataclass(frozen=True)
class SerializedCounts:
    """The stored form of a run's counts.

    The run's checksum covers `summary_json`, which in turn contains the SHA-256 of `segments_json` and `histograms`.
    For a run that was stored with schema 0001, `summary_json` contains the complete counts instead.
    """

    summary_json: str
    segments_json: str
    histograms: list[HistogramRow]

    @classmethod
    def from_counts(cls, counts: Counts) -> SerializedCounts:
        histogram_rows = [
            HistogramRow(
                role=role,
                variable=variable,
                counts=dump_json(histogram.counts.tolist()),
                totals=dump_json(_list_sums(histogram)),
                unseen=dump_json(histogram.top_unseen_values),
            )
            for (role, variable), histogram in counts.histograms.items()
        ]
        segments_json = dump_json(list(counts.row_count_by_segment.items()))
        checksum = _compute_checksum(segments_json, histogram_rows)
        summary = _summary_to_dict(counts) | _cause_codes_to_dict(counts) | {"sha256": checksum}
        return cls(dump_json(summary), segments_json, histogram_rows)

    def to_counts(self) -> Counts:
        summary = from_json(self.summary_json)
        histograms = {}
        for row in self.histograms:
            histogram = _build_histogram(from_json(row.counts), from_json(row.totals), from_json(row.unseen))
            histograms[row.role, row.variable] = histogram
        row_count_by_segment = {
            parse_optional_segment(label): row_count for label, row_count in from_json(self.segments_json)
        }
        return _build_counts(row_count_by_segment, histograms, summary)

    def has_valid_checksum(self) -> bool:
        summary = from_json(self.summary_json)
        if "sha256" in summary:
            return bool(summary["sha256"] == _compute_checksum(self.segments_json, self.histograms))
        return counts_from_dict(summary) == self.to_counts()


def _compute_checksum(segments_json: str, histogram_rows: list[HistogramRow]) -> str:
    sorted_rows = sorted(row.to_list() for row in histogram_rows)
    return hashlib.sha256(to_json([segments_json, *sorted_rows])).hexdigest()


def serialize_contributions(contributions: FloatArray | None) -> str:
    """Serialize PSI contributions by segment and bin. A segment that was not evaluated (NaN) becomes an empty list."""
    rows = [] if contributions is None else contributions.round(_CONTRIBUTION_DECIMAL_PLACES).tolist()
    return dump_json([[] if math.isnan(row[0]) else row for row in rows])


def serialize_violations(violations: Sequence[CheckViolation]) -> list[Any]:
    return [
        [violation.check_name, violation.segment, violation.variable, violation.details] for violation in violations
    ]


def deserialize_violations(stored: list[Any]) -> list[CheckViolation]:
    return [
        CheckViolation(
            check_name=check_name, segment=parse_optional_segment(segment), variable=variable, details=details
        )
        for check_name, segment, variable, details in stored
    ]
