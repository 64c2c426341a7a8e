"""Converts evaluation results to the public result types."""

# Without this import, inspect.signature fails on the types that are imported under TYPE_CHECKING.
from __future__ import annotations

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

from psi_monitor.checks.policy import Policy
from psi_monitor.domain.results import BinResult, VariableResult

if TYPE_CHECKING:
    import pandas as pd


COMPARISON_COLUMNS = ("variable", "psi", "level", "status", "alarms", "p_value", "rows", "missing_rate", "error")
_BIN_COLUMNS = ("label", "expected_count", "actual_count", "expected_share", "actual_share", "contribution")


@dataclass(frozen=True)
class PsiResult:
    """The PSI of one variable, with its status and bins.

    `psi` and `level` are None if the actual sample has no rows. `unseen` maps the most frequent values that the
    expected sample doesn't contain to their row counts.
    """

    psi: float | None
    level: str | None
    status: str
    alarms: tuple[str, ...]
    p_value: float | None
    noise_floor: float | None
    kl_actual: float | None
    kl_expected: float | None
    psi_present: float | None
    missing_rate: float | None
    rows: int | None
    rests_on_smoothing: bool
    unseen: dict[str, int]
    bins: tuple[BinResult, ...] = field(repr=False)

    @property
    def table(self) -> pd.DataFrame:
        """The counts, shares and PSI contribution of each bin."""
        import pandas as pd

        rows = [
            (row.label, row.expected_count, row.actual_count, row.expected_share, row.actual_share, row.contribution)
            for row in self.bins
        ]
        return pd.DataFrame(rows, columns=list(_BIN_COLUMNS))

    def _repr_html_(self) -> str:
        psi_text = "not measured" if self.psi is None else f"{self.psi:.4f}"
        unseen_notes = [f"unseen: {value}" for value in self.unseen]
        status_html = escape(", ".join([self.status, *self.alarms, *unseen_notes]))
        table_html = self.table.to_html(index=False, float_format="{:.4f}".format)
        return f"<p><b>PSI {psi_text}</b> ({status_html})</p>{table_html}"


def _convert_log_base(value: float | None, policy: Policy) -> float | None:
    return policy.convert_log_base(value) if value else value


def to_comparison_row(result: VariableResult, policy: Policy) -> tuple[Any, ...]:
    """Return the values of `COMPARISON_COLUMNS`."""
    return (
        result.variable,
        _convert_log_base(result.psi, policy),
        result.level.value if result.level else None,
        result.status.value,
        ",".join(result.alarms),
        result.p_value,
        result.row_count,
        result.missing_rate,
        result.error,
    )


def to_psi_result(result: VariableResult, policy: Policy, unseen_counts: dict[str, int]) -> PsiResult:
    """Convert `result` to the public result type, in the log base of `policy`."""
    bin_results = [row._replace(contribution=policy.convert_log_base(row.contribution)) for row in result.bins]
    return PsiResult(
        psi=_convert_log_base(result.psi, policy),
        level=result.level.value if result.level else None,
        status=result.status.value,
        alarms=result.alarms,
        p_value=result.p_value,
        noise_floor=_convert_log_base(result.noise_floor, policy),
        kl_actual=_convert_log_base(result.kl_actual, policy),
        kl_expected=_convert_log_base(result.kl_expected, policy),
        psi_present=_convert_log_base(result.psi_present, policy),
        missing_rate=result.missing_rate,
        rows=result.row_count,
        rests_on_smoothing=result.depends_on_smoothing,
        unseen=unseen_counts,
        bins=tuple(bin_results),
    )
