"""Builds the summary of a model's period from stored results: what shifted, why, and since when."""

from dataclasses import dataclass

from psi_monitor.alerts.alert import Alert
from psi_monitor.checks.definition import Metric
from psi_monitor.checks.registry import CHECKS, has_metric, has_segment_scope
from psi_monitor.domain.bins import MISSING_BIN_INDEX, UNSEEN_BIN_INDEX
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import CheckCategory, VariableResult
from psi_monitor.domain.segments import Segment, parse_segment
from psi_monitor.domain.status import Status
from psi_monitor.evaluation.attribution import Attribution, decompose_psi_by_segment, find_top_contributing_bins
from psi_monitor.reporting.text.actions import get_recommended_action
from psi_monitor.reporting.text.catalog import (
    MessageCatalog,
    format_detail_value,
    format_percent,
    format_score,
    truncate_text,
)
from psi_monitor.reporting.text.effective_settings import EffectiveSetting, build_effective_settings
from psi_monitor.reporting.text.footnotes import (
    format_acknowledgement_note,
    format_change_notes,
    format_error_notes,
    format_period_notes,
    format_run_notes,
)
from psi_monitor.reporting.view_models.model import ModelView
from psi_monitor.reporting.view_models.outcomes import (
    describe_performance_alert,
    describe_performance_without_alerts,
    format_gini,
)

# If the expected mean score has at least this magnitude, its shift is reported in points. For a smaller mean, such as
# a probability, the expected and the actual mean are reported instead.
_MIN_MEAN_FOR_POINTS = 20
_MIN_REPORTED_PASS_RATE_CHANGE = 0.01
# A shift is attributed to a segment, or to the segment mix, that accounts for at least this share of the PSI.
_MIN_ATTRIBUTED_PSI_SHARE = 0.6
# A segment's share of the PSI must also exceed its share of the rows by this much.
_MIN_EXCESS_PSI_SHARE = 0.15
_MAX_DESCRIBED_ALERTS = 2
_MAX_DESCRIBED_COHORT_ALERTS = 1
_MAX_LISTED_UNSEEN_VALUES = 3
_MAX_BIN_LABEL_LENGTH = 60
_NON_ALERTING_STATUSES = (Status.STABLE, Status.INCONCLUSIVE, Status.NOT_RUN, Status.RETIRED)


@dataclass(frozen=True)
class SummaryBuilder:
    """The source of the localized sentences that templates show about a model."""

    catalog: MessageCatalog

    def bind_frequency(self, period: Period) -> SummaryBuilder:
        return SummaryBuilder(self.catalog.bind_frequency(period))

    def build_summary(self, view: ModelView, alerts: list[Alert] | None = None) -> str:
        """Summarize the main alerts, the model's performance, and how long it has been alerting.

        `alerts` defaults to all of the model's alerts.
        """
        if alerts is None:
            alerts = view.alerts
        alerts = sorted(alerts, key=lambda alert: bool(alert.waiver))
        drift_alerts = [alert for alert in alerts if not alert.cohort]
        cohort_alerts = [alert for alert in alerts if alert.cohort]
        drift_sentences = self._describe_alerts(view, drift_alerts, _MAX_DESCRIBED_ALERTS)
        cohort_sentences = self._describe_alerts(view, cohort_alerts, _MAX_DESCRIBED_COHORT_ALERTS)
        if alerts and alerts[0].cohort:
            sentences = cohort_sentences + drift_sentences
        else:
            sentences = drift_sentences + cohort_sentences

        run = view.period_report.run
        status = run.status if run else view.status
        is_removed_without_run = view.removal_change and not run
        if not drift_alerts and status in _NON_ALERTING_STATUSES and not is_removed_without_run:
            sentences.append(self.catalog(f"lead_{status}"))
        if not cohort_alerts:
            sentences += self._describe_performance_without_alerts(view)
        if alerts and view.alerting_start_period:
            key = "running_1" if view.alerting_start_period == view.period else "alerting_since"
            sentences.append(self.catalog(key, month=self.catalog.format_period(view.alerting_start_period)))
        return self._join_sentences(sentences)

    def build_category_summary(self, view: ModelView, category: CheckCategory) -> str:
        alerts = [alert for alert in view.alerts if category in alert.categories]
        if category == "population":
            # Omit the alerts that the data category's summary describes, unless that would leave no alert.
            alerts = [alert for alert in alerts if "data" not in alert.categories] or alerts
        if alerts:
            return self._join_sentences(self._describe_alerts(view, alerts, _MAX_DESCRIBED_ALERTS))
        if category == "performance":
            summary = self._join_sentences(self._describe_performance_without_alerts(view))
            return summary or self.catalog("answer_no_outcomes")

        status = view.status_by_category[category]
        if status == Status.RETIRED:
            return self.catalog("lead_retired")
        if status.is_unmeasured:
            return self.catalog("answer_unknown")
        if category == "data":
            return self.catalog("answer_sound")
        if status == Status.INCONCLUSIVE and view.status_by_category["data"] != Status.STABLE:
            return self.catalog("answer_unknown")
        return self.catalog(f"lead_{status}")

    def _describe_performance_without_alerts(self, view: ModelView) -> list[str]:
        has_drifted = view.status_by_category["population"].is_breach
        drift_start_period = view.alerting_start_period if has_drifted else None
        return describe_performance_without_alerts(self.catalog, view.outcomes, drift_start_period)

    def _describe_alerts(self, view: ModelView, alerts: list[Alert], max_count: int) -> list[str]:
        """Describe the first `max_count` distinct subjects of `alerts`, which are sorted by descending severity.

        If the overall score is in breach, an alert on the score is described by `_describe_score_shift`. The exception
        is a segment's score alert at the start of `alerts`: it is the most severe, so it keeps its own description.
        """
        score_alert = next(
            (alert for alert in alerts if alert.result and alert.variable == view.score_name and not alert.segment),
            None,
        )
        score_sentences = []
        if score_alert and score_alert.status.is_breach:
            score_sentences = self._describe_score_shift(view)

        descriptions: dict[object, str] = {}
        for alert in alerts:
            if len(descriptions) >= max_count:
                break
            subject = _get_description_key(alert)
            if subject in descriptions:
                continue
            if score_sentences and alert.variable == view.score_name and (alert is score_alert or descriptions):
                description = self._join_sentences(score_sentences)
                if alert.segment and has_metric(alert.alarms, Metric.PASS_RATE):
                    description += self.catalog("sentence_separator") + self._describe_pass_rate(view, alert.segment)
            else:
                description = self.describe_alert(view, alert)
            descriptions[subject] = description
        return list(descriptions.values())

    def _join_sentences(self, sentences: list[str]) -> str:
        return self.catalog("sentence_separator").join(filter(None, sentences))

    def get_recommended_action(self, view: ModelView, alerts: list[Alert] | None = None) -> str:
        return get_recommended_action(self.catalog, view, alerts or view.alerts)

    def format_subject(self, segment: Segment | None, variable: str | None) -> str:
        if variable is None:
            return self.catalog("whole_model")
        if not segment:
            return variable
        return self.catalog("in_segment", variable=variable, segment=self.catalog.format_segment(segment))

    def format_alert_start(self, view: ModelView, alert: Alert) -> str:
        first_period = view.period.shift(1 - alert.consecutive_period_count)
        if first_period == view.period:
            return self.catalog("since_new")
        return self.catalog.format_period(first_period, "month_short")

    def format_alert_metric(self, view: ModelView, alert: Alert) -> str:
        """Format the metric that determined the status of `alert`, or return "" if there is none."""
        if performance := alert.performance:
            is_calibration_alert = performance.alarms and performance.alarms[0] in ("too_many", "too_few")
            if is_calibration_alert and performance.expected_bad_count:
                ratio = performance.pooled_ratio or (performance.bad_count or 0) / performance.expected_bad_count
                return self.catalog("times_expected", ratio=f"{ratio:.2f}")
            if performance.gini is not None:
                gini = performance.gini if performance.pooled_gini is None else performance.pooled_gini
                return f"{self.catalog('gini')} {format_gini(gini)}"
        if not alert.result or alert.result.psi is None:
            return ""
        return self._format_psi_metric(view, alert.result)

    def _format_psi_metric(self, view: ModelView, result: VariableResult) -> str:
        catalog = self.catalog
        text = f"{catalog('psi')} {view.format_psi(result.effective_psi)}"
        if has_metric(result.alarms, Metric.MISSING_RATE) and result.bins:
            missing_bin = result.bins[MISSING_BIN_INDEX]
            rates = _build_rate_placeholders(missing_bin.expected_share, missing_bin.actual_share, digits=0)
            text += catalog("clause_separator") + catalog("figure_missing", **rates)
        elif has_metric(result.alarms, Metric.PASS_RATE):
            rates = _build_rate_placeholders(*view.compute_pass_rates(result.segment), digits=0)
            text += catalog("clause_separator") + catalog("figure_pass_rate", **rates)
        if result.is_pooled:
            pooled_periods = catalog.format_period_range(*view.get_pooled_period_range(result))
            return catalog("pooled_over", psi=text, months=pooled_periods)
        return text

    def format_acknowledgement_notes(self, view: ModelView, *, is_overdue: bool) -> list[str]:
        return [
            format_acknowledgement_note(self.catalog, state, self.format_subject)
            for state in view.acknowledgement_states
            if state.is_overdue == is_overdue
        ]

    def format_run_notes(self, view: ModelView) -> list[str]:
        return format_run_notes(self.catalog, view)

    def format_error_notes(self, view: ModelView) -> list[str]:
        return format_error_notes(self.catalog, view)

    def format_change_notes(self, view: ModelView) -> list[str]:
        return format_change_notes(self.catalog, view.period_report.changes)

    def format_period_notes(self, view: ModelView) -> list[str]:
        return format_period_notes(self.catalog, view)

    def build_effective_settings(self, view: ModelView) -> list[EffectiveSetting]:
        return build_effective_settings(self.catalog, view)

    def describe_alert(self, view: ModelView, alert: Alert) -> str:
        run = view.period_report.run
        assert run is not None
        if alert.cohort:
            subject = self.format_subject(alert.segment, alert.cohort.cohort.outcome)
            return self.catalog("sentence_separator").join(describe_performance_alert(self.catalog, alert, subject))
        if alert.result is not None:
            return self.describe_shift(view, alert.result)
        if alert.alarms:
            return self._describe_violation(view, alert.alarms[0])
        if run.status == Status.NO_DATA and view.period_report.counts.unmeasured_reason:
            return self.catalog("says_not_ready")
        return self.catalog(f"says_{run.status}")

    def _describe_violation(self, view: ModelView, check_name: str, result: VariableResult | None = None) -> str:
        """Fill the check's message with the violation's stored details.

        If `result` is None, the violation is model-level.
        """
        segment = result.segment if result else None
        variable = result.variable if result else None
        details = view.get_violation_details(check_name, segment, variable)
        placeholders = {name: format_detail_value(value) for name, value in details.items()}
        if "month" in placeholders:
            placeholders["month"] = self.catalog.format_period(Period(placeholders["month"]))
        if "segment" in placeholders:
            columns = [variable] if variable else []
            placeholders["segment"] = self.catalog.format_segment(parse_segment(placeholders["segment"], columns))
        if result and "bin" in placeholders:
            bin_label = self.catalog.format_bin(result.bins[int(details["bin"])])
            placeholders["bin"] = truncate_text(bin_label, _MAX_BIN_LABEL_LENGTH)
        key = placeholders.get("sentence") or CHECKS[check_name].message_key or f"says_{check_name}"
        return self.catalog(key, name=self.format_subject(segment, variable), **placeholders)

    def describe_shift(self, view: ModelView, result: VariableResult) -> str:
        """Describe how a variable's distribution changed, followed by each data quality violation.

        A large genuine shift also violates the `tail` check, so a violation does not replace the description of drift.
        """
        checks_with_details = [
            check_name
            for check_name in result.alarms
            if view.get_violation_details(check_name, result.segment, result.variable)
        ]
        sentences = []
        if has_metric(result.alarms, Metric.PASS_RATE):
            sentences.append(self._describe_pass_rate(view, result.segment))
        has_undescribed_alarms = len(sentences) + len(checks_with_details) != len(result.alarms)
        if not result.alarms or has_undescribed_alarms or result.has_drifted:
            sentences.append(self._describe_distribution_change(view, result))
        sentences += [self._describe_violation(view, check_name, result) for check_name in checks_with_details]
        return self._join_sentences(sentences)

    def _describe_pass_rate(self, view: ModelView, segment: Segment | None) -> str:
        expected_rate, actual_rate = view.compute_pass_rates(segment)
        rates = _build_rate_placeholders(expected_rate, actual_rate, digits=0)
        if segment is None:
            return self.catalog("says_pass_rate", **rates)
        direction = "rose" if (actual_rate or 0) > (expected_rate or 0) else "fell"
        return self.catalog(f"segment_pass_rate_{direction}", segment=self.catalog.format_segment(segment), **rates)

    def _describe_distribution_change(self, view: ModelView, result: VariableResult) -> str:
        catalog = self.catalog
        subject = self.format_subject(result.segment, result.variable)
        if result.segment and has_segment_scope(result.alarms):
            segment_name = catalog.format_segment(result.segment)
            return catalog("says_new_segment", segment=segment_name, rows=f"{result.row_count:,}")
        if result.psi is None:
            return catalog("says_variable_failed", name=subject)
        if has_metric(result.alarms, Metric.MISSING_RATE):
            missing_bin = result.bins[MISSING_BIN_INDEX]
            rates = _build_rate_placeholders(missing_bin.expected_share, missing_bin.actual_share)
            return catalog("says_missing", name=subject, where=self.describe_segment_attribution(view, result), **rates)
        if has_metric(result.alarms, Metric.UNSEEN_SHARE):
            return self._describe_unseen_values(view, result, subject)
        if has_metric(result.alarms, Metric.NON_MISSING_PSI):
            return catalog("says_present", name=subject, psi=view.format_psi(result.psi_present))
        if result.is_pooled:
            pooled_psi = view.format_psi(result.pooled_psi)
            return catalog("says_pooled", name=subject, psi=pooled_psi, count=result.pooled_period_count)
        return self._describe_bin_changes(view, result, subject)

    def _describe_unseen_values(self, view: ModelView, result: VariableResult, subject: str) -> str:
        catalog = self.catalog
        examples = ""
        if result.segment is None:
            values = [value for value, _ in view.get_unseen_values(result.variable)[:_MAX_LISTED_UNSEEN_VALUES]]
            if values:
                examples = catalog("named_values", values=catalog.format_list(values))
        # In an open-ended categorical variable, known and unseen values share a bin. Its "unseen" histogram separates
        # them, as (known count, unseen count).
        counts = view.period_report.counts.get_bin_counts(result.variable, result.segment, "unseen")
        unseen_share = counts[1] / sum(counts) if counts else result.bins[UNSEEN_BIN_INDEX].actual_share
        return catalog("says_unseen", name=subject, now=format_percent(unseen_share), values=examples)

    def _describe_bin_changes(self, view: ModelView, result: VariableResult, subject: str) -> str:
        catalog = self.catalog
        clauses = [
            catalog(
                "bin_rose" if bin_result.actual_share > bin_result.expected_share else "bin_fell",
                bin=truncate_text(catalog.format_bin(bin_result), _MAX_BIN_LABEL_LENGTH),
                **_build_rate_placeholders(bin_result.expected_share, bin_result.actual_share),
            )
            for bin_result in find_top_contributing_bins(result)
        ]
        return catalog(
            "says_psi" if clauses else "says_unmoved",
            name=subject,
            psi=view.format_psi(result.psi),
            where=self.describe_segment_attribution(view, result),
            moves=catalog("clause_separator").join(clauses),
        )

    def describe_segment_attribution(self, view: ModelView, result: VariableResult) -> str:
        """Attribute a variable's shift to the segment mix, to one segment or to all segments, or return ""."""
        counts = view.period_report.counts
        baseline = view.period_report.baseline
        is_in_breach = result.status.is_breach or view.status.is_breach
        if not baseline or result.segment or not is_in_breach:
            return ""
        if result.variable in baseline.frozen_baseline.segment_columns:
            return ""
        decompositions = decompose_psi_by_segment(baseline.frozen_baseline, counts, result)
        if not decompositions:
            return ""

        candidates = []
        for decomposition in decompositions:
            if decomposition.between_segment_share >= _MIN_ATTRIBUTED_PSI_SHARE:
                return self.catalog("where_mix", column=decomposition.column)
            for segment, psi_share in decomposition.within_segment_shares.items():
                if psi_share >= _MIN_ATTRIBUTED_PSI_SHARE:
                    row_share = counts.row_count_by_segment[segment] / counts.row_count
                    candidates.append((psi_share - row_share, segment))
        if candidates:
            excess_share, segment = max(candidates)
            if excess_share >= _MIN_EXCESS_PSI_SHARE:
                return self.catalog("where_segment", segment=self.catalog.format_segment(segment))
        return self.catalog("where_within")

    def _describe_score_shift(self, view: ModelView) -> list[str]:
        """Describe the change in the mean score and the pass rate, and its main driver. May return no sentences."""
        attribution = view.attribution
        score_result = next(result for result in view.overall_results if result.variable == view.score_name)
        # The mean excludes special codes and missing scores, so it would understate a shift into those bins.
        # The mean also covers only this period, so it cannot explain a pooled PSI.
        if attribution is None or _is_dominated_by_special_bins(score_result) or score_result.is_pooled:
            return []
        pass_rates = attribution.pass_rate
        if pass_rates and abs(pass_rates[1] - pass_rates[0]) < _MIN_REPORTED_PASS_RATE_CHANGE:
            pass_rates = None

        if attribution.mean_score:
            sentence = self._describe_mean_score_change(view, attribution.mean_score, pass_rates)
        elif pass_rates:
            sentence = self.catalog("says_pass_rate", **_build_rate_placeholders(*pass_rates, digits=0))
        else:
            return []
        return [sentence, *self._describe_main_driver(view, attribution)]

    def _describe_mean_score_change(
        self, view: ModelView, mean_scores: tuple[float, float], pass_rates: tuple[float, float] | None
    ) -> str:
        """Describe the change in `mean_scores` and `pass_rates`, which are (expected, actual) pairs."""
        catalog = self.catalog
        expected_mean, actual_mean = mean_scores
        has_mean_increased = actual_mean > expected_mean
        direction = "rose" if has_mean_increased else "fell"
        if abs(expected_mean) >= _MIN_MEAN_FOR_POINTS:
            text = catalog(f"scores_{direction}", points=self._format_points(actual_mean - expected_mean))
        else:
            text = catalog(f"mean_{direction}", then=format_score(expected_mean), now=format_score(actual_mean))
        if pass_rates:
            expected_rate, actual_rate = pass_rates
            has_rate_increased = actual_rate > expected_rate
            if has_rate_increased == has_mean_increased:
                key = "and_pass_rate"
            else:
                key = "and_pass_rate_rose" if has_rate_increased else "and_pass_rate_fell"
            text += catalog(key, **_build_rate_placeholders(expected_rate, actual_rate, digits=0))
        if view.segments:
            text = catalog("in_all", text=text)
        return catalog("sentence", text=text)

    def _describe_main_driver(self, view: ModelView, attribution: Attribution) -> list[str]:
        """Describe the variable that contributed most to the score's shift, or else the score's own distribution."""
        if not attribution.shift_by_variable:
            return self._describe_score_distribution(view)
        variable, shift = next(iter(attribution.shift_by_variable.items()))
        result = _find_overall_result(view, variable)
        location = self.describe_segment_attribution(view, result) if result else ""
        if attribution.basis == "contribution":
            signed_shift = format_score(shift, signed=True)
            return [self.catalog("driver_contribution", name=variable, shift=signed_shift, where=location)]

        if attribution.mean_score:
            expected_mean, actual_mean = attribution.mean_score
            has_same_direction = (shift > 0) == (actual_mean > expected_mean)
            key = "driver_points" if has_same_direction else "driver_points_against"
        else:
            key = "driver_points_up" if shift > 0 else "driver_points_down"
        sentences = [self.catalog(key, name=variable, points=self._format_points(shift), where=location)]
        unexplained_shift = attribution.unexplained_shift
        if unexplained_shift is not None and abs(unexplained_shift) > abs(shift):
            sentences.append(self.catalog("driver_unexplained", points=self._format_points(unexplained_shift)))
        return sentences

    def _describe_score_distribution(self, view: ModelView) -> list[str]:
        """Describe the score's shift without its pass rate, which the preceding sentence covers."""
        result = _find_overall_result(view, view.score_name or "")
        if not result:
            return []
        other_alarms = tuple(alarm for alarm in result.alarms if CHECKS[alarm].metric is not Metric.PASS_RATE)
        if result.alarms and not other_alarms and not result.has_drifted:
            return []
        return [self.describe_shift(view, result._replace(alarms=other_alarms))]

    def _format_points(self, shift: float) -> str:
        magnitude = abs(shift)
        decimals = 0 if magnitude >= 2 else 1
        return self.catalog("points", count=f"{magnitude:.{decimals}f}")


def _get_description_key(alert: Alert) -> object:
    """Return the key that is equal for alerts that share one description."""
    if has_segment_scope(alert.alarms):
        return alert.segment
    return alert.variable or alert.alarms


def _find_overall_result(view: ModelView, variable: str) -> VariableResult | None:
    return next((result for result in view.overall_results if result.variable == variable), None)


def _is_dominated_by_special_bins(result: VariableResult) -> bool:
    """Return whether the special, missing and unseen bins contribute more than half of the PSI."""
    special_bins = [bin_result for bin_result in result.bins if bin_result.kind not in ("regular", "rare")]
    return sum(bin_result.contribution for bin_result in special_bins) > (result.psi or 0) / 2


def _build_rate_placeholders(expected: float | None, actual: float | None, *, digits: int = 1) -> dict[str, str]:
    return {"then": format_percent(expected, digits), "now": format_percent(actual, digits)}
