"""Maps each row's label to an outcome class (good, bad, excluded or pending), for both the SQL and NumPy counters."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from psi_monitor import limits
from psi_monitor.config.schema import OutcomeSettings
from psi_monitor.counting.results import LabelSummary
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.cohorts import BAD, EXCLUDED, GOOD, LABEL_RULES_VERSION, PENDING
from psi_monitor.domain.counts import MIN_DISCLOSURE_ROW_COUNT
from psi_monitor.domain.values import normalize_category, parse_numbers, to_string_array
from psi_monitor.errors import DataError, ErrorMessage

# Row states. A row's label is used only if its state is LABELLED.
LABELLED, OUTSIDE_WHERE, UNMATCHED, MULTIPLE_MATCHES = range(4)
# Labels derived from a default date. If a row has several default dates, the highest label applies.
NO_DEFAULT, INVALID_DATE, DEFAULTED, IN_DEFAULT = range(4)
REDACTED_LABEL = "…"
_CLASS_BY_UNMATCHED_SETTING = {"pending": PENDING, "good": GOOD, "excluded": EXCLUDED}
_MAX_LABEL_CHARACTERS = 40


class LabelRows(Protocol):
    @property
    def columns(self) -> Mapping[str, pa.Array]: ...


class LabelSource(Protocol):
    """The part of a row source that is needed to validate its label columns and to join them."""

    @property
    def name(self) -> str: ...

    def list_columns(self) -> Sequence[str]: ...

    def fetch_rows(self, columns: Sequence[str], periods: None) -> LabelRows: ...


@dataclass(frozen=True)
class OutcomeDefinition:
    """The rules that classify the rows of a cohort.

    `label_source` is set if the labels are not in the scored rows. If `is_mature` is false, every row is excluded or
    pending. In that case, `has_labels` indicates whether the labels are available to identify the excluded rows.

    If `tiebreak_columns` is set, each value of `key_column` is counted once in a period, using its earliest row that
    matches the outcome's `where`. Rows of the same day are ordered by `tiebreak_columns`. Numbers are in descending
    order if the key ends in an even digit, because selecting the lowest score of every key would bias the cohort.
    """

    outcome: OutcomeSettings
    key_column: str | None = None
    label_source: LabelSource | None = None
    is_mature: bool = True
    has_labels: bool = True
    rules_version: int = LABEL_RULES_VERSION
    tiebreak_columns: tuple[str, ...] = ()

    @property
    def should_read_labels(self) -> bool:
        has_exclusions = self.rules_version > 1 and bool(self.outcome.default_date or self.outcome.excluded)
        return self.is_mature or (self.has_labels and has_exclusions)

    @property
    def sort_columns(self) -> tuple[str, ...]:
        """`tiebreak_columns`, then the label column if it is read from the scored rows, where labels can differ."""
        if self.tiebreak_columns and self.should_read_labels and not self.label_source:
            return (*self.tiebreak_columns, self.outcome.label_column)
        return self.tiebreak_columns

    @property
    def requires_row_dates(self) -> bool:
        if self.outcome.default_date:
            return True
        return bool(self.label_source and self.outcome.source and self.outcome.source.period_column)


class LabelMapper:
    """A mapper from labels to outcome classes, which counts unknown labels and multiple matches by period."""

    def __init__(self, definition: OutcomeDefinition) -> None:
        self.outcome = definition.outcome
        self.in_default_row_counts: Counter[int] = Counter()
        self._is_mature = definition.is_mature
        self._class_by_label = _build_class_by_label(definition.outcome)
        self._unknown_label_counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._multiple_match_row_counts: Counter[int] = Counter()

    def classify_rows(
        self,
        states: IntArray,
        distinct_labels: pa.Array,
        codes: IntArray,
        period_indices: IntArray | None,
        row_counts: IntArray | int,
    ) -> IntArray:
        """Return the outcome class of each item, and update the counts by period.

        Item `i` represents `row_counts[i]` rows with the label `distinct_labels[codes[i]]`. Pass `row_counts=0` to
        classify rows without counting them again.
        """
        if period_indices is None:
            period_indices = np.zeros(len(codes), dtype=int)
        labels = [normalize_category(text) for text in to_string_array(distinct_labels).to_pylist()]
        classes = np.array([self._class_by_label.get(label, PENDING) for label in labels], dtype=np.intp)[codes]
        is_excluded = (classes == EXCLUDED) & (states == LABELLED)
        if self.outcome.default_date and is_excluded.any():
            excluded_row_counts = np.bincount(period_indices, is_excluded * row_counts).astype(int)
            self.in_default_row_counts.update(dict(enumerate(excluded_row_counts.tolist())))
        if not self._is_mature:
            return np.where(is_excluded | (states == OUTSIDE_WHERE), EXCLUDED, PENDING)

        if states.any():
            unmatched_class = _CLASS_BY_UNMATCHED_SETTING[self.outcome.unmatched]
            class_by_state = np.array([PENDING, EXCLUDED, unmatched_class, PENDING])
            classes = np.where(states == LABELLED, classes, class_by_state[states])

        is_blank_label = parse_numbers(pa.array(labels, pa.string()), "points")[1]
        is_unknown_label = np.array([label not in self._class_by_label for label in labels], dtype=bool)
        is_unknown_label &= ~is_blank_label
        if is_unknown_label.any() or states.max(initial=0) == MULTIPLE_MATCHES:
            period_indices, row_counts = np.broadcast_arrays(period_indices, row_counts)
            has_rows = row_counts > 0
            for index in np.flatnonzero((states == MULTIPLE_MATCHES) & has_rows):
                self._multiple_match_row_counts[int(period_indices[index])] += int(row_counts[index])
            is_unknown = is_unknown_label[codes] & (states == LABELLED) & has_rows
            self._add_unknown_labels(labels, codes[is_unknown], period_indices[is_unknown], row_counts[is_unknown])
        return classes

    def get_unknown_label_counts(self, period_index: int = 0) -> dict[str, int]:
        """Return the row count of each unknown label, most frequent first.

        Rare labels and default dates may be personal data, so they are summed under `REDACTED_LABEL`.
        """
        label_counts: Counter[str] = Counter()
        for label, row_count in sorted(self._unknown_label_counts[period_index].items()):
            is_disclosable = row_count >= MIN_DISCLOSURE_ROW_COUNT and not self.outcome.default_date
            display_label = label[:_MAX_LABEL_CHARACTERS] if is_disclosable else REDACTED_LABEL
            label_counts[display_label] += row_count
        return dict(label_counts.most_common())

    def get_error_message(self, period_index: int = 0) -> str | None:
        """Return the reason that the period's labels are unusable, or None."""
        column = self.outcome.label_column
        if row_count := self._multiple_match_row_counts[period_index]:
            return ErrorMessage("label.multiple_matches", column=column, row_count=row_count)
        label_counts = self.get_unknown_label_counts(period_index)
        if not label_counts or not self.outcome.column or self.outcome.bad:
            return None
        row_count = sum(label_counts.values())
        for label in label_counts:
            if label != REDACTED_LABEL:
                return ErrorMessage("label.not_binary_with_example", column=column, row_count=row_count, label=label)
        return ErrorMessage("label.not_binary", column=column, row_count=row_count)

    def validate_labels(self) -> None:
        if message := self.get_error_message():
            raise DataError(message)

    def build_summary(self, period_index: int) -> LabelSummary:
        return LabelSummary(
            self.get_unknown_label_counts(period_index),
            self.in_default_row_counts[period_index],
            self.get_error_message(period_index),
        )

    def _add_unknown_labels(
        self, labels: Sequence[str], codes: IntArray, period_indices: IntArray, row_counts: IntArray
    ) -> None:
        """Count labels by period. After `MAX_OUTCOME_LABELS` labels, new labels are summed under `REDACTED_LABEL`."""
        group_keys, group_indices = np.unique(period_indices * len(labels) + codes, return_inverse=True)
        group_row_counts = np.bincount(group_indices, row_counts)
        for group_key, row_count in zip(group_keys.tolist(), group_row_counts.tolist(), strict=True):
            period_index, code = divmod(group_key, len(labels))
            label_counts = self._unknown_label_counts[period_index]
            label = labels[code]
            if label not in label_counts and len(label_counts) >= limits.MAX_OUTCOME_LABELS:
                label = REDACTED_LABEL
            label_counts[label] += int(row_count)


def _build_class_by_label(outcome: OutcomeSettings) -> dict[str, int]:
    labels_by_class = {BAD: outcome.bad or ("1",), GOOD: outcome.good or ("0",), EXCLUDED: outcome.excluded}
    if outcome.default_date:
        labels_by_class = {BAD: (str(DEFAULTED),), GOOD: (str(NO_DEFAULT),), EXCLUDED: (str(IN_DEFAULT),)}
    return {
        normalize_category(label): outcome_class
        for outcome_class, labels in labels_by_class.items()
        for label in labels
    }
