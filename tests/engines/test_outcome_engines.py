"""Outcome counts from files and from every SQL engine match a reference implementation in Python."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from psi_monitor.config.schema import OutcomeSettings
from psi_monitor.counting.labels import OutcomeDefinition
from psi_monitor.domain.cohorts import BAD, EXCLUDED, GOOD, PENDING
from tests.support.engines import count_by_period
from tests.support.outcome_sources import CLASS_BY_STATUS, HISTOGRAM_SPECS, PERIODS, assert_counts, make_scored_frame

STATUS_SETTINGS = {"bad": ["Charged Off"], "good": ["Current", "Paid"], "excluded": ["Declined"]}


def count_outcomes(scored_source, label_source=None, **overrides):
    settings = {"window": 3}
    if label_source:
        settings["source"] = {"table": "t"}
    definition = OutcomeDefinition(OutcomeSettings.model_validate(settings | overrides), "id", label_source)
    return count_by_period(scored_source, HISTOGRAM_SPECS, ["channel"], PERIODS, definition)


def get_window_end(day):
    window = pd.offsets.MonthEnd(3) if pd.Timestamp(day).is_month_end else pd.DateOffset(months=3)
    return (pd.Timestamp(day) + window).date()


def classify_by_dates(day, defaults):
    defaults = [default for default in defaults if not pd.isna(default)]
    if any(default <= day for default in defaults):
        return EXCLUDED
    return BAD if any(default <= get_window_end(day) for default in defaults) else GOOD


def test_flag_status_and_default_date_in_scored_rows_set_class(create_source):
    frame = make_scored_frame()
    source = create_source(frame)

    flag_classes = frame.flag.map({0: GOOD, 1: BAD}).fillna(PENDING)
    assert_counts(count_outcomes(source, column="flag"), frame, flag_classes)

    status_classes = frame.status.map(CLASS_BY_STATUS).fillna(PENDING).where(frame.age >= 30, EXCLUDED)
    cohorts = count_outcomes(source, column="status", where="age >= 29.5 AND age < 99.5", **STATUS_SETTINGS)
    assert_counts(cohorts, frame, status_classes)

    date_pairs = zip(frame.month, frame.defaulted, strict=True)
    date_classes = [classify_by_dates(day, [default]) for day, default in date_pairs]
    assert_counts(count_outcomes(source, default_date="defaulted"), frame, date_classes)


@pytest.mark.parametrize(
    ("sql_type", "value_format"), [("integer", "{}"), ("text", " {}"), ("double", "{}.0"), ("text", "{:06}")]
)
def test_label_source_is_joined_on_keys_of_any_type(create_source, sql_type, value_format):
    frame = make_scored_frame()
    labels = frame[["id", "status"]][:100].assign(id=lambda rows: rows.id.map(value_format.format))
    cohorts = count_outcomes(
        create_source(frame),
        create_source(labels, id=sql_type),
        column="status",
        unmatched="excluded",
        **STATUS_SETTINGS,
    )
    assert_counts(cohorts, frame, frame.status.map(CLASS_BY_STATUS).fillna(PENDING).where(frame.id < 100, EXCLUDED))


def test_label_join_uses_period_column_and_duplicates_no_rows(create_source):
    frame = make_scored_frame().assign(month=lambda rows: rows.id.map(lambda key: f"2026-0{key % 2 + 1}-28"))
    frame = frame.assign(id=frame.id // 2)
    source = create_source(frame)
    labels = create_source(frame[["id", "flag"]].assign(as_of=frame.month.str.replace("-28", "-01")))
    cohorts = count_outcomes(source, labels, column="flag", source={"table": "t", "period_column": "as_of"})
    assert_counts(cohorts, frame, frame.flag.map({0: GOOD, 1: BAD}).fillna(PENDING))
    for cohort in count_outcomes(source, labels, column="flag").values():
        assert "60 rows have more than one label in flag" in cohort.labels.error
        assert sum(counts.row_count for counts in cohort.counts_by_stratum) == 60


@pytest.mark.parametrize(("sql_type", "value_format"), [("date", "{}"), ("text", "{:%d/%m/%Y}")])
def test_earliest_of_several_default_dates_sets_class(create_source, sql_type, value_format):
    frame = make_scored_frame()
    defaults = frame[["id", "defaulted"]].dropna().assign(id=lambda rows: rows.id % 50)
    frame = frame.assign(id=frame.id % 70).drop(columns="defaulted")
    labels = create_source(defaults.assign(defaulted=defaults.defaulted.map(value_format.format)), defaulted=sql_type)
    cohorts = count_outcomes(create_source(frame), labels, default_date="defaulted", unmatched="good")
    classes = [
        classify_by_dates(day, defaults.defaulted[defaults.id == key])
        for key, day in zip(frame.id, frame.month, strict=True)
    ]
    assert min(Counter(classes).values()) > 10
    assert_counts(cohorts, frame, classes)


@pytest.mark.parametrize("is_joined", [False, True])
def test_default_month_is_compared_at_month_precision(create_source, is_joined):
    frame = make_scored_frame()
    days = pd.to_datetime(frame.month).dt
    defaults = pd.to_datetime(frame.defaulted).dt
    month_gaps = 12 * (defaults.year - days.year) + defaults.month - days.month
    is_in_default = (month_gaps < 0) | ((month_gaps == 0) & days.is_month_end)
    frame["defaulted"] = pd.to_datetime(frame.defaulted).dt.strftime("%Y-%m")
    labels = create_source(frame[["id", "defaulted"]], defaulted="text") if is_joined else None
    cohorts = count_outcomes(create_source(frame, defaulted="text"), labels, default_date="defaulted")
    assert_counts(cohorts, frame, np.select([is_in_default, month_gaps <= 3], [EXCLUDED, BAD], GOOD))
