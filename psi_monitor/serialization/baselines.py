"""Serialize frozen baselines. A baseline's `content_hash` is computed from this JSON text."""

from pydantic_core import from_json

from psi_monitor.domain.baseline import DevelopmentSampleInfo, FrozenBaseline, FrozenVariable
from psi_monitor.domain.bins import BinEdge, Bins, CategoricalBins, NumericBins
from psi_monitor.domain.cohorts import FrozenOutcome
from psi_monitor.domain.periods import Period
from psi_monitor.domain.profiles import OutlierBounds, VolumeProfile
from psi_monitor.serialization.cohorts import cohort_counts_from_dict, cohort_counts_to_dict
from psi_monitor.serialization.counts import counts_from_dict, counts_to_dict
from psi_monitor.serialization.json_text import JsonObject, dump_json, omit_none_values

_DEFAULT_TAIL_BIN_COUNTS = (1, 1)


def serialize_baseline(baseline: FrozenBaseline) -> str:
    stored: JsonObject = {
        "variables": {name: _variable_to_dict(variable) for name, variable in baseline.variables.items()},
        "counts": counts_to_dict(baseline.counts),
        "score": baseline.score_variable,
        "cutoff": baseline.cutoff,
        "passes": baseline.pass_direction,
        "segments": baseline.segment_columns,
        "origin": _sample_info_to_dict(baseline.sample_info),
    }
    if baseline.volume_profile:
        stored["arrivals"] = _volume_profile_to_dict(baseline.volume_profile)
    if baseline.outcomes:
        stored["outcomes"] = {name: _outcome_to_dict(outcome) for name, outcome in baseline.outcomes.items()}
    return dump_json(stored)


def deserialize_baseline(text: str) -> FrozenBaseline:
    stored = from_json(text)
    sample_info = _sample_info_from_dict(stored["origin"])
    return FrozenBaseline(
        variables={name: _variable_from_dict(variable) for name, variable in stored["variables"].items()},
        counts=counts_from_dict(stored["counts"]),
        score_variable=stored["score"],
        cutoff=stored["cutoff"],
        pass_direction=stored["passes"],
        segment_columns=tuple(stored["segments"]),
        sample_info=sample_info,
        volume_profile=_volume_profile_from_dict(stored["arrivals"]) if "arrivals" in stored else None,
        outcomes={name: _outcome_from_dict(outcome) for name, outcome in stored.get("outcomes", {}).items()},
    )


def _variable_to_dict(variable: FrozenVariable) -> JsonObject:
    stored: JsonObject = {
        "bins": _bins_to_dict(variable.bins),
        "options": variable.options,
        "points": variable.points,
        "contribution": variable.contribution_column,
    }
    if bounds := variable.outlier_bounds:
        stored["tails"] = {"low": bounds.lower_bounds, "high": bounds.upper_bounds}
    if variable.unseen_row_count is not None:
        stored["unseen_rows"] = variable.unseen_row_count
    return stored


def _variable_from_dict(stored: JsonObject) -> FrozenVariable:
    outlier_bounds = None
    if "tails" in stored:
        outlier_bounds = OutlierBounds(tuple(stored["tails"]["low"]), tuple(stored["tails"]["high"]))
    points = stored["points"]
    return FrozenVariable(
        bins=_bins_from_dict(stored["bins"]),
        options=stored["options"],
        points=tuple(points) if points else points,
        contribution_column=stored["contribution"],
        outlier_bounds=outlier_bounds,
        unseen_row_count=stored.get("unseen_rows"),
    )


def _sample_info_to_dict(sample_info: DevelopmentSampleInfo) -> JsonObject:
    return {
        "where": sample_info.where,
        "development": sample_info.development,
        "imported": sample_info.imported_variables,
        "empty_months": sample_info.empty_periods,
        "undated_rows": sample_info.undated_row_count,
    }


def _sample_info_from_dict(stored: JsonObject) -> DevelopmentSampleInfo:
    return DevelopmentSampleInfo(
        where=stored["where"],
        development=stored["development"],
        imported_variables=tuple(stored["imported"]),
        empty_periods=tuple(map(Period, stored.get("empty_months", ()))),
        undated_row_count=stored.get("undated_rows", 0),
    )


def _volume_profile_to_dict(profile: VolumeProfile) -> JsonObject:
    return {
        "rows": profile.row_count,
        "key": profile.key_column,
        "duplicates": profile.duplicate_count,
        "usual_rows": profile.typical_row_count,
        "closing_rows": profile.closing_row_count,
        "longest_gap": profile.max_gap_days,
    }


def _volume_profile_from_dict(stored: JsonObject) -> VolumeProfile:
    return VolumeProfile(
        row_count=stored["rows"],
        key_column=stored["key"],
        duplicate_count=stored["duplicates"],
        typical_row_count=stored["usual_rows"],
        closing_row_count=stored["closing_rows"],
        max_gap_days=stored["longest_gap"],
    )


def _outcome_to_dict(outcome: FrozenOutcome) -> JsonObject:
    required_fields = {
        "window": outcome.window,
        "bins": _bins_to_dict(outcome.bins),
        "order": outcome.risk_order,
        "bands": outcome.band_indices,
        "development": cohort_counts_to_dict(outcome.development_counts) if outcome.development_counts else None,
        "gini": outcome.documented_gini,
        "bads": outcome.documented_bad_count,
        "options": outcome.options,
    }
    optional_fields = omit_none_values(
        label_rules_version=outcome.label_rules_version if outcome.label_rules_version > 1 else None,
        key=outcome.key_column,
        tail_bin_counts=outcome.tail_bin_counts if outcome.tail_bin_counts != _DEFAULT_TAIL_BIN_COUNTS else None,
    )
    return required_fields | optional_fields


def _outcome_from_dict(stored: JsonObject) -> FrozenOutcome:
    return FrozenOutcome(
        window=stored["window"],
        bins=_bins_from_dict(stored["bins"]),
        risk_order=tuple(stored["order"]),
        band_indices=tuple(stored["bands"]),
        development_counts=cohort_counts_from_dict(stored["development"]) if stored["development"] else None,
        documented_gini=stored["gini"],
        documented_bad_count=stored["bads"],
        options=stored["options"],
        label_rules_version=stored.get("label_rules_version", 1),
        key_column=stored.get("key"),
        tail_bin_counts=tuple(stored.get("tail_bin_counts", _DEFAULT_TAIL_BIN_COUNTS)),
    )


def _bins_to_dict(bins: Bins) -> JsonObject:
    if isinstance(bins, NumericBins):
        return {
            "special": bins.special_codes,
            "missing": bins.missing_codes,
            "cuts": [[edge.value, edge.is_right_closed] for edge in bins.edges],
            "percent": bins.percent_scale,
            "type": "numeric",
        }
    required_fields = {
        "special": bins.special_codes,
        "missing": bins.missing_codes,
        "groups": bins.groups,
        "rare": bins.rare_keys,
        "catch_all": bins.catch_all_index,
        "type": "categorical",
    }
    optional_fields = omit_none_values(
        open_ended=bins.is_open_ended or None,
        is_scale=bins.is_ordinal or None,
        salt=bins.salt,
    )
    return required_fields | optional_fields


def _bins_from_dict(stored: JsonObject) -> Bins:
    special_codes = tuple(stored["special"])
    missing_codes = tuple(stored["missing"])
    if stored["type"] == "numeric":
        return NumericBins(
            special_codes=special_codes,
            missing_codes=missing_codes,
            edges=tuple(BinEdge(float(value), is_right_closed) for value, is_right_closed in stored["cuts"]),
            percent_scale=stored["percent"],
        )
    return CategoricalBins(
        special_codes=special_codes,
        missing_codes=missing_codes,
        groups=tuple(map(tuple, stored["groups"])),
        rare_keys=tuple(stored["rare"]),
        salt=stored.get("salt"),
        catch_all_index=stored["catch_all"],
        is_open_ended=stored.get("open_ended", False),
        is_ordinal=stored.get("is_scale", False),
    )
