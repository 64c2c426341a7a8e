"""Writes Excel workbooks: a plain table, and a period's PSI and performance as recomputable formulas."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from psi_monitor.checks.policy import Policy, VariableRules
from psi_monitor.domain.cohorts import CohortCounts, FrozenOutcome, GainsTable
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.segments import Segment
from psi_monitor.errors import MonitorError
from psi_monitor.evaluation.cohort import PerformanceResult
from psi_monitor.metrics.discrimination import compute_bad_rates
from psi_monitor.metrics.psi import find_merge_targets
from psi_monitor.runtime.atomic_writes import write_atomically

# Excel's limit, less the heading row.
_MAX_DATA_ROWS = 1_048_575
# Formulas number rows from 1, and row 1 holds the headings.
_FIRST_DATA_ROW = 2
_COLUMN_WIDTH = 17

# The formulas refer to these columns by letter, so their order matters.
_PSI_RESULT_HEADINGS = (
    "segment", "variable", "stored_psi", "live_psi", "agrees", "stored_level", "live_level", "status", "watch",
    "warning", "critical", "smoothing", "epsilon", "expected_rows", "actual_rows", "g", "filled_bins", "chi_square_p",
    "noise_floor",
)  # fmt: skip
_PSI_BIN_HEADINGS = (
    "segment", "variable", "bin_number", "label", "expected_count", "actual_count", "counted_in_bin", "expected_share",
    "actual_share", "expected_smoothed", "actual_smoothed", "contribution", "g_term", "filled",
)  # fmt: skip
_PERFORMANCE_RESULT_HEADINGS = (
    "segment", "status", "goods", "bads", "stored_auc", "live_auc", "stored_gini", "live_gini", "stored_ks", "live_ks",
    "stored_expected_bads", "live_expected_bads", "gini_development", "agrees",
)  # fmt: skip
_PERFORMANCE_BIN_HEADINGS = (
    "segment", "rank_from_safest", "label", "goods", "bads", "auc_term", "ks_gap", "development_bad_rate",
    "expected_bads",
)  # fmt: skip


class _Formula(str):
    """A string to write as a formula. Any other string is written as text, even if it starts with "="."""


@dataclass(frozen=True)
class _ResultLocation:
    """The number of a result's row in the Results sheet, and of its first and last rows in the Bins sheet."""

    result_row: int
    first_bin_row: int
    last_bin_row: int

    def build_aggregate(self, function: str, column: str) -> _Formula:
        """Build the formula that applies `function` to the result's cells in `column` of the Bins sheet."""
        return _Formula(f"={function}(Bins!{column}{self.first_bin_row}:{column}{self.last_bin_row})")


def _locate_next_result(result_row_count: int, bin_row_count: int, new_bin_count: int) -> _ResultLocation:
    first_bin_row = _FIRST_DATA_ROW + bin_row_count
    return _ResultLocation(_FIRST_DATA_ROW + result_row_count, first_bin_row, first_bin_row + new_bin_count - 1)


@contextmanager
def _create_workbook(path: Path) -> Iterator[Any]:
    """Yield a new workbook, and write it to `path` atomically on exit."""
    buffer = BytesIO()
    try:
        with xlsxwriter.Workbook(buffer, {"constant_memory": True}) as workbook:
            yield workbook
    except FileCreateError as error:
        # XlsxWriter wraps the OSError from its temporary files.
        raise error.args[0] from None
    write_atomically(path, buffer.getvalue())


def _add_sheet(workbook: Any, title: str, headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    if len(rows) > _MAX_DATA_ROWS:
        raise MonitorError("report.too_many_sheet_rows", row_count=len(rows), max_rows=_MAX_DATA_ROWS)
    sheet = workbook.add_worksheet(title)
    sheet.set_column(0, len(headings) - 1, _COLUMN_WIDTH)
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, headings, workbook.add_format({"bold": True, "bottom": 1}))
    for row_index, row in enumerate(rows, 1):
        for column_index, value in enumerate(row):
            if isinstance(value, _Formula):
                # No cached result is stored, so every displayed value is calculated by the spreadsheet application.
                sheet.write_formula(row_index, column_index, value, None, "")
            elif isinstance(value, str):
                sheet.write_string(row_index, column_index, value)
            elif value is not None:
                sheet.write_number(row_index, column_index, value)
    sheet.autofilter(0, 0, len(rows), len(headings) - 1)


def write_table_workbook(path: Path, headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    with _create_workbook(path) as workbook:
        _add_sheet(workbook, "History", headings, rows)


def write_psi_workbook(path: Path, results: Sequence[VariableResult], policy: Policy) -> None:
    """Write a workbook that recomputes each PSI from its bin counts and compares it with the stored value."""
    result_rows: list[list[Any]] = []
    bin_rows: list[list[Any]] = []
    for result in results:
        if not result.bins:
            continue
        rules = policy.get_variable_rules(result.variable)
        location = _locate_next_result(len(result_rows), len(bin_rows), len(result.bins))
        bin_rows += _build_psi_bin_rows(result, rules, location)
        result_rows.append(_build_psi_result_row(result, rules, location))
    with _create_workbook(path) as workbook:
        _add_sheet(workbook, "Results", _PSI_RESULT_HEADINGS, result_rows)
        _add_sheet(workbook, "Bins", _PSI_BIN_HEADINGS, bin_rows)


def _build_psi_result_row(result: VariableResult, rules: VariableRules, location: _ResultLocation) -> list[Any]:
    row = location.result_row
    live_level = f'=IF(D{row}>=K{row},"critical",IF(D{row}>=J{row},"warning",IF(D{row}>=I{row},"watch","stable")))'
    return [
        result.segment,
        result.variable,
        result.psi,
        location.build_aggregate("SUM", "L"),  # live_psi
        _Formula(f'=IF(ABS(C{row}-D{row})<1E-9,"yes","NO")'),  # agrees
        result.level,
        _Formula(live_level),
        result.status,
        *rules.thresholds.to_tuple(),
        rules.smoothing,
        rules.epsilon,
        location.build_aggregate("SUM", "E"),  # expected_rows
        location.build_aggregate("SUM", "F"),  # actual_rows
        location.build_aggregate("SUM", "M"),  # g
        location.build_aggregate("SUM", "N"),  # filled_bins
        _Formula(f"=IF(Q{row}>1,CHIDIST(MAX(P{row},0),Q{row}-1),1)"),  # chi_square_p
        _Formula(f"=(1/N{row}+1/O{row})*CHIINV(0.01,MAX(Q{row}-1,1))"),  # noise_floor
    ]


def _build_psi_bin_rows(result: VariableResult, rules: VariableRules, location: _ResultLocation) -> list[list[Any]]:
    if rules.smoothing == "merge":
        expected_counts = np.array([[bin_result.expected_count for bin_result in result.bins]])
        actual_counts = np.array([[bin_result.actual_count for bin_result in result.bins]])
        merge_targets = find_merge_targets(expected_counts, actual_counts)[0].tolist()
    else:
        merge_targets = list(range(len(result.bins)))
    return [
        [
            result.segment,
            result.variable,
            index + 1,
            bin_result.label,
            bin_result.expected_count,
            bin_result.actual_count,
            merge_targets[index] + 1,
            *_build_psi_bin_formulas(location.first_bin_row + index, location),
        ]
        for index, bin_result in enumerate(result.bins)
    ]


def _build_psi_bin_formulas(row: int, location: _ResultLocation) -> list[_Formula]:
    """Build the cells from expected_share onwards, for row number `row` of the Bins sheet."""
    first_row = location.first_bin_row
    last_row = location.last_bin_row
    smoothing = f"Results!L{location.result_row}"
    epsilon = f"Results!M{location.result_row}"
    expected_total = f"Results!N{location.result_row}"
    actual_total = f"Results!O{location.result_row}"

    def build_share(count_column: str, total: str) -> str:
        counts = f"{count_column}{first_row}:{count_column}{last_row}"
        return f"=SUMIF(G{first_row}:G{last_row},C{row},{counts})/{total}"

    def build_smoothed_share(share: str, other_share: str, total: str) -> str:
        empty_bin_share = f'IF({smoothing}="half_count",MIN(0.5/{total},{other_share}),{epsilon})'
        return f"=IF({share}>0,{share},{empty_bin_share})"

    def build_g_term(count: str, total: str) -> str:
        """Build one sample's term of the G statistic: count * ln(count / the count expected from both samples)."""
        return f"IF({count}>0,{count}*LN({count}*({expected_total}+{actual_total})/({total}*(E{row}+F{row}))),0)"

    expected_g_term = build_g_term(f"E{row}", expected_total)
    actual_g_term = build_g_term(f"F{row}", actual_total)
    formulas = [
        build_share("E", expected_total),
        build_share("F", actual_total),
        build_smoothed_share(f"H{row}", f"I{row}", expected_total),
        build_smoothed_share(f"I{row}", f"H{row}", actual_total),
        f"=IF(H{row}=I{row},0,(K{row}-J{row})*LN(K{row}/J{row}))",  # contribution
        f"=2*({expected_g_term}+{actual_g_term})",
        f"=IF(E{row}+F{row}>0,1,0)",  # filled
    ]
    return [_Formula(formula) for formula in formulas]


def write_performance_workbook(
    path: Path, outcome: FrozenOutcome, counts: CohortCounts, results: Sequence[PerformanceResult]
) -> None:
    """Write a workbook that recomputes a cohort's AUC, Gini, KS and expected bads from its goods and bads."""
    result_rows: list[list[Any]] = []
    bin_rows: list[list[Any]] = []
    for result in results:
        cohort_table = outcome.build_gains_table(counts, result.segment)
        development_table = outcome.build_gains_table(outcome.development_counts, result.segment)
        if result.auc is None or cohort_table is None:
            continue
        location = _locate_next_result(len(result_rows), len(bin_rows), len(outcome.risk_order))
        bin_rows += _build_performance_bin_rows(outcome, result.segment, cohort_table, development_table, location)
        result_rows.append(_build_performance_result_row(result, location))
    with _create_workbook(path) as workbook:
        _add_sheet(workbook, "Results", _PERFORMANCE_RESULT_HEADINGS, result_rows)
        _add_sheet(workbook, "Bins", _PERFORMANCE_BIN_HEADINGS, bin_rows)


def _build_performance_result_row(result: PerformanceResult, location: _ResultLocation) -> list[Any]:
    row = location.result_row
    return [
        result.segment,
        result.status,
        location.build_aggregate("SUM", "D"),  # goods
        location.build_aggregate("SUM", "E"),  # bads
        result.auc,
        location.build_aggregate("SUM", "F"),  # live_auc
        result.gini,
        _Formula(f"=2*F{row}-1"),  # live_gini
        result.ks,
        location.build_aggregate("MAX", "G"),  # live_ks
        result.expected_bad_count,
        location.build_aggregate("SUM", "I"),  # live_expected_bads
        result.gini_development,
        _Formula(f'=IF(ABS(E{row}-F{row})+ABS(I{row}-J{row})+ABS(K{row}-L{row})<1E-6,"yes","NO")'),  # agrees
    ]


def _build_performance_bin_rows(
    outcome: FrozenOutcome,
    segment: Segment | None,
    cohort_table: GainsTable,
    development_table: GainsTable | None,
    location: _ResultLocation,
) -> list[list[Any]]:
    """Build one row for each score bin, from the lowest risk to the highest.

    Expected bads are the sum of the PDs if the cohort has them, and otherwise follow from the development bad rates.
    """
    development_rates = None
    if cohort_table.pd_sums is None and development_table and development_table.row_counts.any():
        development_rates = compute_bad_rates(development_table)
    total_goods = f"Results!C{location.result_row}"
    total_bads = f"Results!D{location.result_row}"

    rows = []
    for rank, bin_index in enumerate(outcome.risk_order):
        row = location.first_bin_row + rank
        cumulative_goods = f"SUM(D{location.first_bin_row}:D{row})"
        cumulative_bads = f"SUM(E{location.first_bin_row}:E{row})"
        development_rate = None
        expected_bads = None
        if development_rates is not None:
            development_rate = development_rates[rank]
            expected_bads = _Formula(f"=(D{row}+E{row})*H{row}")
        elif cohort_table.pd_sums is not None:
            expected_bads = cohort_table.pd_sums[rank]
        rows.append(
            [
                segment,
                rank + 1,
                outcome.bins.labels[bin_index],
                cohort_table.good_counts[rank],
                cohort_table.bad_counts[rank],
                _Formula(f"=E{row}*({cumulative_goods}-D{row}/2)/({total_goods}*{total_bads})"),  # auc_term
                _Formula(f"=ABS({cumulative_goods}/{total_goods}-{cumulative_bads}/{total_bads})"),  # ks_gap
                development_rate,
                expected_bads,
            ]
        )
    return rows
