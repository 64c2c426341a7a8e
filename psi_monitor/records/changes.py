"""A detected configuration change."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status


@dataclass(frozen=True)
class ConfigChange:
    """A configuration change that could suppress an alert, detected by the run of `period`.

    Attributes:
        kind: For "setting", the value of `subject` changed from `before` to `after`. For "dropped", a variable,
            segment or outcome is no longer monitored. For "removed" and "retired", `before` is the last period that
            the model was run for, and `after` is the first period in which it is not in the portfolio.
        last_status: The status before the change.
    """

    model: str
    period: Period
    kind: Literal["setting", "dropped", "removed", "retired"]
    subject: str
    before: str
    after: str
    last_status: Status
    recorded_at: datetime
    reason: str | None = None
    approved_by: str | None = None
    id: int | None = None

    @property
    def is_model_removal(self) -> bool:
        return self.kind in ("removed", "retired")

    @property
    def comparison_key(self) -> tuple[str, str, str, str]:
        return self.kind, self.subject, self.before, self.after
