"""Determines which acknowledgements a report shows, and whether their actions are open or overdue."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from psi_monitor.alerts.waivers import WaiverState, get_waiver_state
from psi_monitor.domain.periods import Period
from psi_monitor.records.acknowledgements import Acknowledgement
from psi_monitor.records.reports import ModelPeriodReport


@dataclass(frozen=True)
class AcknowledgementState:
    acknowledgement: Acknowledgement
    is_open: bool
    is_overdue: bool
    waiver_state: WaiverState | None


def get_acknowledgement_states(
    report: ModelPeriodReport, today: date, first_period: Period | None = None
) -> list[AcknowledgementState]:
    """Return the acknowledgements to show for the range from `first_period` (default: `report.period`) to the report.

    An acknowledgement is shown if its period is in that range, if its action is open, or if it is a waiver whose
    `waived_until` is at most one period before `first_period`.
    """
    first_period = first_period or report.period
    states = []
    for index, acknowledgement in enumerate(report.acknowledgements):
        if acknowledgement.period > report.period:
            continue
        is_open = _has_open_action(acknowledgement, report.acknowledgements[index + 1 :])
        waived_until = acknowledgement.waived_until
        is_recent_waiver = waived_until is not None and first_period <= waived_until.shift(1)
        if acknowledgement.period >= first_period or is_recent_waiver or is_open:
            due_date = acknowledgement.due_date
            is_overdue = is_open and due_date is not None and due_date < today
            waiver_state = get_waiver_state(report, acknowledgement)
            states.append(AcknowledgementState(acknowledgement, is_open, is_overdue, waiver_state))
    return states


def _has_open_action(acknowledgement: Acknowledgement, later_acknowledgements: Sequence[Acknowledgement]) -> bool:
    """Return whether `acknowledgement` has a due date, and neither it nor a later one closes its action."""
    if acknowledgement.due_date is None or acknowledgement.closes_actions:
        return False
    return not any(
        later.closes_actions
        and later.period >= acknowledgement.period
        and (later.segment, later.variable) == (acknowledgement.segment, acknowledgement.variable)
        for later in later_acknowledgements
    )
