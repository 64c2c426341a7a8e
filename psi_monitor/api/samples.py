"""Computes the PSI of one variable from two samples, given as values or as bin counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psi_monitor.api.baseline import Baseline, evaluate_variable
from psi_monitor.api.options import pop_policy
from psi_monitor.api.results import PsiResult
from psi_monitor.checks.policy import Policy
from psi_monitor.domain.baseline import FrozenBaseline, FrozenVariable
from psi_monitor.domain.bins import MISSING_LABEL, CategoricalBins
from psi_monitor.domain.counts import Counts, Histogram
from psi_monitor.domain.values import normalize_category
from psi_monitor.errors import ConfigError, DataError

# The variable name that `psi` and `psi_from_counts` use internally.
_DEFAULT_VARIABLE = "values"
# Labels that denote the Missing bin, in order of precedence. Ambiguous labels are last, because "n/a" and "None"
# are real categories if an unambiguous label is also present.
_MISSING_LABELS = (
    "", "missing", "missing value", "missing values", "缺失", "缺失值", "nan", "nat", "null", "blank",
    ".", "na", "n/a", "#n/a", "none",
)  # fmt: skip
_UNSEEN_LABELS = ("unseen",)


def psi(expected: Any, actual: Any, bins: int | None = None, method: str | None = None, **options: Any) -> PsiResult:
    """Compute the PSI of the values in `actual`, in bins that are fitted to the values in `expected`.

    `options` accepts a variable's binning options, such as `edges` and `special`, and evaluation options, such as
    `thresholds`, `smoothing` and `log_base`.
    """
    baseline = Baseline.fit({_DEFAULT_VARIABLE: expected}, [_DEFAULT_VARIABLE], bins=bins, method=method, **options)
    return baseline.result({_DEFAULT_VARIABLE: actual}, _DEFAULT_VARIABLE)


def psi_from_counts(expected: Any, actual: Any, labels: Sequence[str] | None = None, **options: Any) -> PsiResult:
    """Compute the PSI from the row count of each bin. Two mappings or Series are matched by key.

    `options` accepts evaluation options, such as `thresholds`, `smoothing` and `log_base`.
    """
    policy = pop_policy(options)
    if options:
        unknown_option = next(iter(options))
        raise ConfigError("api.unknown_option", option=unknown_option)
    if hasattr(expected, "keys") and hasattr(actual, "keys"):
        # Two results of value_counts() can differ in both order and keys.
        expected_by_category = _sum_counts_by_category("expected", expected)
        actual_by_category = _sum_counts_by_category("actual", actual)
        categories = list(expected_by_category | actual_by_category)
        expected = [expected_by_category.get(category, 0) for category in categories]
        actual = [actual_by_category.get(category, 0) for category in categories]
        if labels is None:
            labels = categories
    expected_counts = _parse_counts("expected", expected)
    actual_counts = _parse_counts("actual", actual)
    if labels is None:
        labels = [str(number) for number in range(1, len(expected_counts) + 1)]
    labels = list(labels)
    if not len(expected_counts) == len(actual_counts) == len(labels):
        raise DataError(
            "api.length_mismatch",
            expected_length=len(expected_counts),
            actual_length=len(actual_counts),
            label_count=len(labels),
        )
    if not any(expected_counts):
        raise DataError("api.zero_expected_counts")
    return _evaluate_bin_counts(expected_counts, actual_counts, [_format_label(label) for label in labels], policy)


def _evaluate_bin_counts(
    expected_counts: list[int], actual_counts: list[int], labels: list[str], policy: Policy
) -> PsiResult:
    """Evaluate the counts as a categorical variable, and return its bins in the order of `labels`."""
    missing_index = _find_label_index(labels, _MISSING_LABELS)
    unseen_index = _find_label_index(labels, _UNSEEN_LABELS)
    regular_indices = [index for index in range(len(labels)) if index not in (missing_index, unseen_index)]
    # Evaluation requires Missing and Unseen as the last two bins, whatever their input order.
    input_indices = [*regular_indices, missing_index, unseen_index]

    bins = CategoricalBins(groups=tuple((labels[index],) for index in regular_indices))
    variables = {_DEFAULT_VARIABLE: FrozenVariable(bins)}
    frozen_baseline = FrozenBaseline(variables, _build_counts(expected_counts, input_indices))
    baseline = Baseline(frozen_baseline, policy, fit_errors={})
    result = evaluate_variable(baseline, _build_counts(actual_counts, input_indices), _DEFAULT_VARIABLE)

    # `result.bins` is empty if the actual counts have no rows.
    bin_by_input_index = dict(zip(input_indices, result.bins, strict=False))
    bin_results = [
        bin_by_input_index[index]._replace(label=label or MISSING_LABEL)
        for index, label in enumerate(labels)
        if index in bin_by_input_index
    ]
    return replace(result, bins=tuple(bin_results))


def _build_counts(input_counts: list[int], input_indices: Sequence[int | None]) -> Counts:
    """Return one histogram of `input_counts` in the order of `input_indices`. An index of None is an empty bin."""
    bin_counts = [0 if index is None else input_counts[index] for index in input_indices]
    histogram = Histogram(np.array([bin_counts]))
    return Counts({None: sum(input_counts)}, {("bins", _DEFAULT_VARIABLE): histogram})


def _format_label(key: object) -> str:
    """Return `key` as text, or an empty string if it is a missing value."""
    is_missing = str(key) in ("<NA>", "NaT") or not normalize_category(key)
    return "" if is_missing else str(key)


def _find_label_index(labels: Sequence[str], candidates: Sequence[str]) -> int | None:
    """Return the index of the label that matches the earliest of `candidates`, ignoring case and brackets."""
    normalized_labels = [label.casefold().strip(" ()<>[]_") for label in labels]
    for candidate in candidates:
        if candidate in normalized_labels:
            return normalized_labels.index(candidate)
    return None


def _sum_counts_by_category(sample_name: str, count_by_key: Any) -> dict[str, int]:
    """Add up the counts of a mapping or Series whose keys normalize to the same category."""
    keys = list(count_by_key.keys())
    counts = _parse_counts(sample_name, [count for _, count in count_by_key.items()])
    count_by_category: dict[str, int] = {}
    for key, count in zip(keys, counts, strict=True):
        category = normalize_category(_format_label(key))
        count_by_category[category] = count_by_category.get(category, 0) + count
    return count_by_category


def _parse_counts(sample_name: str, counts: Any) -> list[int]:
    """Return `counts` as a list of non-negative integers, or raise a `DataError` that names `sample_name`."""
    try:
        numbers = np.array(list(counts), dtype=float)
    except TypeError, ValueError:
        # NaN fails the validation below.
        numbers = np.array([np.nan])
    if numbers.ndim != 1 or not np.all(np.isfinite(numbers)) or np.any(numbers < 0) or np.any(numbers % 1):
        raise DataError("api.invalid_counts", parameter=sample_name)
    return [int(number) for number in numbers]
