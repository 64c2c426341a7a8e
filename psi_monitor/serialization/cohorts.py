"""Serialize cohort counts, calibration bands and information values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic_core import from_json

from psi_monitor.domain.cohorts import CohortCounts
from psi_monitor.domain.segments import parse_optional_segment
from psi_monitor.domain.values import FloatArray
from psi_monitor.metrics.calibration import CalibrationBand
from psi_monitor.metrics.information_value import InformationValue
from psi_monitor.serialization.json_text import JsonObject, dump_json, omit_none_values


def serialize_cohort_counts(counts: CohortCounts) -> str:
    return dump_json(cohort_counts_to_dict(counts))


def deserialize_cohort_counts(text: str) -> CohortCounts:
    return cohort_counts_from_dict(from_json(text))


def cohort_counts_to_dict(counts: CohortCounts) -> JsonObject:
    required_fields = {
        "populations": counts.segments,
        "good_bad_excluded_pending": _array_to_list(counts.class_counts),
        "pd": _array_to_list(counts.pd_sums),
        "squares": _array_to_list(counts.squared_weight_sums),
        "variables": {name: _array_to_list(bin_counts) for name, bin_counts in counts.counts_by_variable.items()},
        "unknown": counts.unknown_label_counts,
    }
    optional_fields = omit_none_values(
        in_default_rows=counts.in_default_row_count or None,
        method_version=counts.method_version if counts.method_version > 1 else None,
    )
    return required_fields | optional_fields


def cohort_counts_from_dict(stored: JsonObject) -> CohortCounts:
    return CohortCounts(
        segments=tuple(map(parse_optional_segment, stored["populations"])),
        class_counts=np.array(stored["good_bad_excluded_pending"], dtype=float),
        pd_sums=_array_from_list(stored["pd"]),
        squared_weight_sums=_array_from_list(stored["squares"]),
        counts_by_variable={
            name: np.array(bin_counts, dtype=float) for name, bin_counts in stored["variables"].items()
        },
        unknown_label_counts=stored["unknown"],
        in_default_row_count=stored.get("in_default_rows", 0),
        method_version=stored.get("method_version", 1),
    )


def _array_to_list(values: FloatArray | None) -> Any:
    """Convert `values` to nested lists, of integers if no value has a fractional part."""
    if values is None:
        return None
    has_fractions = (values % 1).any()
    if has_fractions:
        return values.tolist()
    return values.astype(np.int64).tolist()


def _array_from_list(values: list[Any] | None) -> FloatArray | None:
    return None if values is None else np.array(values, dtype=float)


def serialize_bands(bands: Sequence[CalibrationBand]) -> list[JsonObject]:
    return [
        {
            "number": band.bin_index,
            "rows": band.row_count,
            "bads": band.bad_count,
            "expected_bads": band.expected_bad_count,
            "p_value": band.p_value,
            "jeffreys_p_value": band.jeffreys_p_value,
        }
        for band in bands
    ]


def deserialize_bands(stored: list[JsonObject]) -> tuple[CalibrationBand, ...]:
    return tuple(
        CalibrationBand(
            bin_index=band["number"],
            row_count=band["rows"],
            bad_count=band["bads"],
            expected_bad_count=band["expected_bads"],
            p_value=band["p_value"],
            jeffreys_p_value=band["jeffreys_p_value"],
        )
        for band in stored
    )


def serialize_information_values(information_values: Sequence[InformationValue]) -> list[JsonObject]:
    return [
        {
            "variable": item.variable,
            "iv_development": item.iv_development,
            "iv": item.iv,
            "net_iv_development": item.net_iv_development,
            "net_iv": item.net_iv,
            "q": item.woolf_statistic,
            "p_value": item.p_value,
            "finding": item.change_kind,
        }
        for item in information_values
    ]


def deserialize_information_values(stored: list[JsonObject]) -> list[InformationValue]:
    return [
        InformationValue(
            variable=item["variable"],
            iv_development=item["iv_development"],
            iv=item["iv"],
            net_iv_development=item["net_iv_development"],
            net_iv=item["net_iv"],
            woolf_statistic=item["q"],
            p_value=item["p_value"],
            change_kind=item["finding"],
        )
        for item in stored
    ]
