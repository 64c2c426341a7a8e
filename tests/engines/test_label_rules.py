"""Default dates and repeated keys produce the same counts in files and in every SQL engine."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from psi_monitor.config.schema import OutcomeSettings
from psi_monitor.counting.labels import OutcomeDefinition
from psi_monitor.domain.cohorts import BAD, EXCLUDED, GOOD, PENDING
from tests.support.engines import count_by_period
from tests.support.outcome_sources import (
    HISTOGRAM_SPECS,
    PERIODS,
    assert_counts,
    make_scored_frame,
)

ROW_DATE = "2026-01-15"
# The expected class for each default date. The 3-month window ends on 2026-04-15.
TYPED_DEFAULTS = {
    None: GOOD,
    "2026-01-16": BAD,
    "2026-04-15": BAD,
    "2026-04-16": GOOD,
    "2026-01-15": EXCLUDED,
    "2019-06-30": EXCLUDED,
    "1970-01-01": PENDING,
    "1960-01-01": PENDING,
    "1900-01-01": GOOD,
    "2199-12-31": GOOD,
    "5999-12-31": GOOD,
    "9999-12-31": GOOD,
}
TEXT_DEFAULTS = TYPED_DEFAULTS | {
    "03-MAR-26 12.00.00.000000 AM": BAD,
    "03-MAY-25 12.00.00.000000 AM": EXCLUDED,
    "1772496000000": BAD,
    "1772496000000.0": BAD,
    "253402214400000": GOOD,
    "1772400000": PENDING,
    "2026-13-45 00:00:00.000000": PENDING,
    "case 19000": PENDING,
    "31122025": PENDING,
    "0": GOOD,
    "0000-00-00 00:00:00": GOOD,
    "0001-01-01T00:00:00Z": GOOD,
    "00/01/1900": GOOD,
    "31DEC4712": GOOD,
    "31-DEC-99": GOOD,
    "01-JAN-00 12.00.00.000000 AM": GOOD,
    "01-JAN-01": GOOD,
    "29991231": GOOD,
    "999912": GOOD,
    "99999999": GOOD,
    "N/A": GOOD,
    "2025-12": EXCLUDED,
    "2026-01": BAD,
    "2026-04": BAD,
    "Apr-26": BAD,
    "2026-05": GOOD,
}
EPOCH_DEFAULTS = {None: GOOD, 0: GOOD, 1772496000000: BAD, 1746230400000: EXCLUDED, 1782000000000: GOOD}


def make_outcome(*, is_joined=False, **settings):
    source = {"source": {"table": "labels"}} if is_joined else {}
    return OutcomeSettings.model_validate({"window": 3} | source | settings)


def make_default_rows(defaults):
    return make_scored_frame(len(defaults)).assign(month=ROW_DATE, defaulted=pd.Series(list(defaults), dtype=object))


@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize(
    ("sql_type", "expected"), [("date", TYPED_DEFAULTS), ("text", TEXT_DEFAULTS), ("bigint", EPOCH_DEFAULTS)]
)
def test_default_date_sets_class(create_source, sql_type, expected, is_joined):
    frame = make_default_rows(expected)
    label_source = create_source(frame[["id", "defaulted"]], defaulted=sql_type) if is_joined else None
    definition = OutcomeDefinition(make_outcome(default_date="defaulted", is_joined=is_joined), "id", label_source)
    source = create_source(frame, defaulted=sql_type)
    sample = source.fetch_rows(["id"], PERIODS, outcome_definition=definition)
    actual = {
        frame.defaulted[int(key)]: outcome_class
        for key, outcome_class in zip(sample.columns["id"].to_pylist(), sample.outcome_classes, strict=True)
    }
    assert actual == expected
    cohorts = count_by_period(source, HISTOGRAM_SPECS, ["channel"], PERIODS, definition)
    assert_counts(cohorts, frame, list(expected.values()))
    assert cohorts["2026-01"].labels.in_default_row_count == Counter(expected.values())[EXCLUDED]


@pytest.mark.parametrize("is_joined", [False, True])
def test_version_1_label_rules_are_unchanged(create_source, is_joined):
    expected = {
        "2026-01-16": BAD,
        "2026-01-15": GOOD,
        "1970-01-01": GOOD,
        "2026-04": GOOD,
        "1772496000000": GOOD,
        "5999-12-31": PENDING,
    }
    frame = make_default_rows(expected)
    label_source = create_source(frame[["id", "defaulted"]], defaulted="text") if is_joined else None
    definition = OutcomeDefinition(
        make_outcome(default_date="defaulted", is_joined=is_joined), "id", label_source, rules_version=1
    )
    cohorts = count_by_period(create_source(frame, defaulted="text"), HISTOGRAM_SPECS, ["channel"], PERIODS, definition)
    assert_counts(cohorts, frame, list(expected.values()))


def test_immature_cohort_has_only_excluded_and_pending_rows(create_source):
    frame = make_default_rows(TYPED_DEFAULTS)
    definition = OutcomeDefinition(make_outcome(default_date="defaulted"), is_mature=False)
    cohorts = count_by_period(create_source(frame), HISTOGRAM_SPECS, ["channel"], PERIODS, definition)
    expected = [EXCLUDED if mature_class == EXCLUDED else PENDING for mature_class in TYPED_DEFAULTS.values()]
    assert_counts(cohorts, frame, expected)


@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize(("date_type", "date_format"), [("date", "{}"), ("text", "{:%d/%m/%Y}")])
def test_key_counts_once_per_cohort(create_source, date_type, date_format, is_joined):
    frame = make_scored_frame(200)
    frame["id"] = pd.array(frame.id % 30, dtype="Int64")
    frame.loc[:9, "id"] = None
    # These repeat a key and its date, so the score is the tiebreaker.
    frame = pd.concat([frame, frame[10:60].assign(score=frame.score[10:60] // 2)], ignore_index=True)
    frame["flag"] = (frame.id.fillna(0) % 2).astype(int)
    label_source = create_source(frame[["id", "flag"]].dropna().drop_duplicates()) if is_joined else None
    source = create_source(frame.assign(month=frame.month.map(date_format.format)), month=date_type)
    outcome = make_outcome(column="flag", where="age >= 30", is_joined=is_joined)
    definition = OutcomeDefinition(outcome, "id", label_source, tiebreak_columns=("score", "pd_estimate", "channel"))

    sorted_rows = frame.assign(is_outside=frame.age < 30, period=frame.month.astype(str).str[:7])
    sign = np.where(frame.id.fillna(0) % 2, 1, -1)
    sorted_rows = sorted_rows.assign(signed_score=sign * frame.score, signed_pd=sign * frame.pd_estimate)
    sorted_rows = sorted_rows.sort_values(["is_outside", "month", "signed_score", "signed_pd"])
    unique_rows = sorted_rows[sorted_rows.id.isna() | ~sorted_rows.duplicated(["id", "period"])]
    is_unmatched = unique_rows.id.isna() & is_joined
    classes = unique_rows.flag.mask(is_unmatched, PENDING).mask(unique_rows.is_outside, EXCLUDED)
    assert_counts(count_by_period(source, HISTOGRAM_SPECS, ["channel"], PERIODS, definition), unique_rows, classes)
    sample = source.fetch_rows(["score"], PERIODS, outcome_definition=definition)
    actual_scores = np.array(sample.columns["score"].to_pylist(), dtype=float)
    assert sorted(actual_scores) == sorted(unique_rows.score[unique_rows.period.isin(PERIODS)])
