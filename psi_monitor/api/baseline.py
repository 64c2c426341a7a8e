"""Fits an in-memory baseline to one data frame, and compares other frames with it."""

# Without this import, inspect.signature fails on the types that are imported under TYPE_CHECKING.
from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from psi_monitor.api.frames import count_stream, get_column_errors, get_column_keys, is_arrow_stream, read_columns
from psi_monitor.api.options import build_binning_options, pop_policy, resolve_variables
from psi_monitor.api.results import COMPARISON_COLUMNS, PsiResult, to_comparison_row, to_psi_result
from psi_monitor.baselines.fitting import BaselineFitResult, fit_baseline_from_columns
from psi_monitor.checks.policy import Policy
from psi_monitor.counting.batches import ColumnsByName
from psi_monitor.counting.numpy_counter import count_columns
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.options import BinningOptions
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.status import Status
from psi_monitor.errors import ConfigError, DataError, ErrorMessage, format_suggestion
from psi_monitor.evaluation.inputs import EvaluationInput
from psi_monitor.evaluation.period import attach_bin_results, evaluate_period
from psi_monitor.sources.column_roles import is_date_column, is_identifier_column

if TYPE_CHECKING:
    import pandas as pd

_MAX_HTML_TABLE_ROWS = 60
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Baseline:
    """Bins and counts that are frozen from a development frame.

    `fit_errors` gives the error of each column that could not be binned, and `left_out` the reason that each date or
    identifier column was skipped.
    """

    frozen_baseline: FrozenBaseline = field(repr=False)
    policy: Policy = field(repr=False)
    fit_errors: dict[str, str]
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(
        cls, frame: Any, variables: Iterable[str] | Mapping[str, Mapping[str, Any]] | None = None, **options: Any
    ) -> Baseline:
        """Fit bins to the columns of `frame`.

        `variables` lists the columns to fit, or maps each to its binning options. By default, all columns except
        dates and identifiers are fitted. `options` applies to every variable.
        """
        if is_arrow_stream(frame):
            frame = pa.table(frame)
        policy = pop_policy(options)
        options_by_variable = resolve_variables(variables, get_column_keys(frame))
        columns, row_count = read_columns(frame, options_by_variable)
        if not row_count:
            column_errors = get_column_errors(columns)
            raise column_errors[0] if column_errors else DataError("api.empty_expected_sample")
        binning_options = {
            name: build_binning_options(options, variable_options, name)
            for name, variable_options in options_by_variable.items()
        }
        if variables is not None:
            fit_result = fit_baseline_from_columns(columns, row_count, binning_options)
            return cls(fit_result.require_complete_baseline(), policy, fit_errors={})

        fit_result, skip_reasons = fit_without_dates_and_identifiers(columns, row_count, binning_options)
        if len(skip_reasons) == len(options_by_variable):
            raise DataError("api.no_comparable_columns")
        if skip_reasons:
            printable_names = [name if name.isprintable() else repr(name) for name in skip_reasons]
            _logger.warning("Left out as dates or identifiers: %s.", ", ".join(printable_names))
        return replace(build_baseline(fit_result, policy), left_out=skip_reasons)

    def compare(self, frame: Any) -> pd.DataFrame:
        """Return a row of results for each variable. The variables share one error budget, as in a monitored model."""
        import pandas as pd

        counts = self._count_frame(frame, list(self.frozen_baseline.variables))
        comparison = pd.DataFrame(build_comparison_rows(self, counts), columns=list(COMPARISON_COLUMNS))
        return comparison.astype({"psi": float, "p_value": float, "missing_rate": float})

    def result(self, frame: Any, variable: str) -> PsiResult:
        """Return the detailed result of `variable`, which is tested with the entire error budget."""
        if variable in self.left_out:
            raise DataError("api.skipped_variable", variable=variable, reason=self.left_out[variable])
        if variable not in self.frozen_baseline.variables:
            if fit_error := self.fit_errors.get(variable):
                raise DataError(fit_error)
            suggestion = format_suggestion(variable, self.frozen_baseline.variables)
            raise DataError("api.unknown_variable", variable=variable, suggestion=suggestion)
        counts = self._count_frame(frame, [variable])
        if variable in counts.errors:
            raise DataError(counts.errors[variable])
        return evaluate_variable(self, counts, variable)

    @property
    def table(self) -> pd.DataFrame:
        """The label and development count of every bin of every variable."""
        import pandas as pd

        rows = []
        for name, variable in self.frozen_baseline.variables.items():
            expected_counts = self.frozen_baseline.get_expected_counts(name)
            for label, expected_count in zip(variable.bins.labels, expected_counts, strict=True):
                rows.append((name, label, expected_count))
        return pd.DataFrame(rows, columns=["variable", "label", "expected_count"])

    def _repr_html_(self) -> str:
        return self.table.to_html(index=False, max_rows=_MAX_HTML_TABLE_ROWS)

    def _count_frame(self, frame: Any, variables: Sequence[str]) -> Counts:
        specs = self.frozen_baseline.build_histogram_specs(variables)
        if is_arrow_stream(frame):
            return count_stream(pa.RecordBatchReader.from_stream(frame), specs)
        columns, row_count = read_columns(frame, variables)
        column_errors = get_column_errors(columns)
        if column_errors and len(column_errors) == len(variables):
            raise column_errors[0]
        return count_columns(columns, row_count, specs)


def build_baseline(fit_result: BaselineFitResult, policy: Policy) -> Baseline:
    """Raise the first `ConfigError` of `fit_result`, and record any other column errors in `fit_errors`."""
    for error in fit_result.column_errors.values():
        if isinstance(error, ConfigError):
            raise error
    fit_errors: dict[str, str] = {name: error.message for name, error in fit_result.column_errors.items()}
    return Baseline(fit_result.baseline, policy, fit_errors)


def _evaluate_counts(baseline: Baseline, counts: Counts, variables: list[str]) -> list[VariableResult]:
    return list(evaluate_period(EvaluationInput(baseline.frozen_baseline, variables, counts, baseline.policy)).results)


def evaluate_variable(baseline: Baseline, counts: Counts, variable: str) -> PsiResult:
    (result,) = _evaluate_counts(baseline, counts, [variable])
    result = attach_bin_results(result, baseline.frozen_baseline, counts, baseline.policy)
    histogram = counts.histograms.get(("bins", variable))
    unseen_counts = dict(histogram.top_unseen_values) if histogram else {}
    return to_psi_result(result, baseline.policy, unseen_counts)


def build_comparison_rows(baseline: Baseline, counts: Counts) -> list[tuple[Any, ...]]:
    variables = list(baseline.frozen_baseline.variables)
    results = _evaluate_counts(baseline, counts, variables) if variables else []
    for name, fit_error in baseline.fit_errors.items():
        results.append(VariableResult(name, segment=None, status=Status.FAILED, error=fit_error))
    return [to_comparison_row(result, baseline.policy) for result in results]


def fit_without_dates_and_identifiers(
    columns: ColumnsByName, row_count: int, binning_options: Mapping[str, BinningOptions]
) -> tuple[BaselineFitResult, dict[str, str]]:
    """Return the fit result, and the reason that each date or identifier column was skipped."""
    arrays = {name: values for name, values in columns.items() if not isinstance(values, DataError)}
    skip_reasons: dict[str, str] = {
        name: ErrorMessage("api.date_column") for name, values in arrays.items() if is_date_column(name, values)
    }
    non_date_options = {name: options for name, options in binning_options.items() if name not in skip_reasons}
    fit_result = fit_baseline_from_columns(columns, row_count, non_date_options)
    variables = {}
    for name, variable in fit_result.baseline.variables.items():
        if is_identifier_column(name, arrays[name]):
            skip_reasons[name] = ErrorMessage("api.identifier_column")
        else:
            variables[name] = variable
    baseline = replace(fit_result.baseline, variables=variables)
    return replace(fit_result, baseline=baseline), skip_reasons
