"""The result that a run returns for each model and period."""

from dataclasses import dataclass, field

from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.status import Status
from psi_monitor.records.changes import ConfigChange
from psi_monitor.records.runs import Notice


@dataclass(frozen=True)
class PeriodRunResult:
    """The result of running one model for one period. `problems` describes what this run could not measure."""

    model: str
    period: Period
    status: Status
    revision: int
    is_new_revision: bool
    is_provisional: bool = False
    problems: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    undated_row_count: int = 0
    sql_statements: tuple[str, ...] = ()
    is_config_error: bool = False
    changes: list[ConfigChange] = field(default_factory=list)
    # The results whose status comes from the pooled counts of several periods.
    pooled_results: list[VariableResult] = field(default_factory=list)
