"""Selects the recommended action for a model's alerts, by cause and then by status."""

from collections.abc import Sequence

from psi_monitor.alerts.alert import Alert
from psi_monitor.checks.registry import get_checks
from psi_monitor.domain.status import Status
from psi_monitor.reporting.text.catalog import MessageCatalog
from psi_monitor.reporting.view_models.model import ModelView

_CALIBRATION_ALARMS = {"too_many", "too_few", "band"}
# An action's name is the suffix of its `action_*` message key.
_DATA_QUALITY_ACTIONS = {"load", "feed", "codes"}
# An alert without a more specific action has the action that is named after its status.
_BREACH_ACTIONS = {status for status in Status if status.is_breach}
_DATA_ACTIONS = {Status.FAILED, Status.NO_DATA, "labels", *_DATA_QUALITY_ACTIONS}
_MAX_DATA_ACTIONS = 2


def get_recommended_action(catalog: MessageCatalog, view: ModelView, alerts: Sequence[Alert]) -> str:
    """Return the actions for data problems, followed by the action for the most severe other alert.

    `alerts` must be sorted by descending severity.
    """
    active_alerts = [alert for alert in alerts if not alert.waiver]
    actions = list(dict.fromkeys(_select_action(view, _get_causing_alert(alert)) for alert in active_alerts))
    data_actions = [action for action in actions if action in _DATA_ACTIONS]
    model_action = next((action for action in actions if action not in _DATA_ACTIONS), None)

    sentences = [catalog(f"action_{action}") for action in data_actions[:_MAX_DATA_ACTIONS]]
    if model_action:
        sentence = catalog(f"action_{model_action}")
        if model_action in _BREACH_ACTIONS and view.status_by_category["performance"] == Status.STABLE:
            sentence += catalog("sentence_separator") + catalog("action_while_it_holds")
        # A data quality problem may have caused the drift, so the model action applies only if the drift remains
        # after the data is fixed. A cohort's alert is exempt: mature labels do not depend on this period's feed.
        has_cohort_alert = any(alert.cohort for alert in active_alerts)
        if _DATA_QUALITY_ACTIONS.intersection(data_actions) and not has_cohort_alert:
            sentence = catalog("action_then", action=sentence)
        sentences.append(sentence)
    if not sentences:
        return catalog("action_accepted")
    return catalog("sentence_separator").join(sentences)


def _get_causing_alert(alert: Alert) -> Alert:
    """Return the parent of `alert` if that is a data quality alert, and otherwise `alert`.

    Data quality checks run only on the overall population, so a segment's drift may be a symptom of the data
    problem that the parent reports.
    """
    if alert.parent_alert and "data" in alert.parent_alert.categories:
        return alert.parent_alert
    return alert


def _select_action(view: ModelView, alert: Alert) -> str:
    if alert.status.is_unmeasured:
        return "labels" if alert.cohort and alert.status == Status.NO_DATA else alert.status
    check_actions = {check.recommended_action for check in get_checks(alert.alarms) if check.recommended_action}
    if "data" in alert.categories:
        # "feed" is the most general action, so it is used unless the checks recommend exactly one action.
        return check_actions.pop() if len(check_actions) == 1 else "feed"
    if alert.cohort and set(alert.alarms) <= _CALIBRATION_ALARMS and alert.status != Status.WATCH:
        return "calibration"
    run = view.period_report.run
    non_input_variables = run.config_snapshot.get("not_inputs", ()) if run else ()
    is_mix_change = "mix" in check_actions or alert.variable in non_input_variables
    return "mix" if is_mix_change and alert.status.is_breach else alert.status
