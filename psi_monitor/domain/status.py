"""`Status`: the result of an evaluation, and its severity."""

from enum import StrEnum
from functools import cache


class Status(StrEnum):
    """The status of a result, a cohort or a model. Its value is the text that is stored and shown.

    Like any string, a status sorts alphabetically, so compare `severity`. NumPy arrays hold severities, not statuses.
    """

    STABLE = "stable"
    INCONCLUSIVE = "inconclusive"
    WATCH = "watch"
    WARNING = "warning"
    CRITICAL = "critical"
    NO_DATA = "no_data"
    FAILED = "failed"
    # A variable that does not affect its model's status.
    CONTEXT = "context"
    RETIRED = "retired"
    # A cohort that is not mature yet, and so has only estimates.
    PENDING = "pending"
    # The remaining statuses are shown in reports, and never stored.
    NOT_RUN = "not_run"
    # A model that was removed from the configuration without being retired.
    REMOVED = "removed"
    # No result is expected, such as in a period before the model went live.
    ABSENT = "absent"

    def __repr__(self) -> str:
        """Return the `repr` of the text, because the Python API documents a status as a string."""
        return repr(self.value)

    @classmethod
    def from_severity(cls, severity: int) -> Status:
        if not 0 <= severity < len(STATUSES_BY_SEVERITY):
            raise ValueError(f"severity must be from 0 to {len(STATUSES_BY_SEVERITY) - 1}, but is {severity}.")
        return STATUSES_BY_SEVERITY[severity]

    @property
    def severity(self) -> int:
        """The rank of this status, from 0 for `STABLE`. It is -1 for a status that is not an evaluation result."""
        return _SEVERITY_BY_STATUS.get(self, -1)

    @property
    def is_breach(self) -> bool:
        return self in _BREACH_STATUSES

    @property
    def is_unmeasured(self) -> bool:
        return self in _UNMEASURED_STATUSES

    @property
    def is_alerting(self) -> bool:
        """Whether this status raises an alert: it is a breach, or nothing could be measured."""
        return self.is_breach or self.is_unmeasured


STATUSES_BY_SEVERITY = (
    Status.STABLE,
    Status.INCONCLUSIVE,
    Status.WATCH,
    Status.WARNING,
    Status.CRITICAL,
    Status.NO_DATA,
    Status.FAILED,
)
_SEVERITY_BY_STATUS = {status: severity for severity, status in enumerate(STATUSES_BY_SEVERITY)}
_BREACH_STATUSES = frozenset({Status.WATCH, Status.WARNING, Status.CRITICAL})
_UNMEASURED_STATUSES = frozenset({Status.NO_DATA, Status.FAILED})


@cache
def parse_status(text: str) -> Status:
    """Return `Status(text)`. The cache makes it several times faster, for rows that are read in bulk."""
    return Status(text)


@cache
def parse_optional_status(text: str | None) -> Status | None:
    return None if text is None else Status(text)


def get_worst_status(*statuses: Status) -> Status:
    return max(statuses, key=lambda status: status.severity)
