"""The current schema of the history. A test verifies that the migrations produce the same schema."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Boolean, Date, Double, Integer, LargeBinary, Text

from psi_monitor.domain.periods import Period


class UtcDateTime(sa.TypeDecorator[datetime]):
    """A timestamp that is written and read in UTC. SQLite does not store time zones."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class PeriodText(sa.TypeDecorator[Period]):
    impl = Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Period | None:
        return None if value is None else Period(value)


class CommaSeparatedList(sa.TypeDecorator[tuple[str, ...]]):
    """A tuple of names, stored as comma-separated text so that it can be searched with LIKE."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: sa.Dialect) -> str:
        return ",".join(value or ())

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> tuple[str, ...]:
        return tuple(value.split(",")) if value else ()


def _build_required_columns(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=False) for name in names]


def _build_nullable_columns(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type) for name in names]


def _build_id_column() -> sa.Column[int]:
    return sa.Column("id", Integer, primary_key=True)


# The type of the `coded_*` columns, which store a failure cause's code and parameters.
# They are NULL in rows from a release that stored only the text.
_NULLABLE_JSON = sa.JSON(none_as_null=True)

metadata = sa.MetaData()
baselines = sa.Table(
    "monitor_baselines",
    metadata,
    _build_id_column(),
    *_build_required_columns(Text, "model", "content", "content_hash", "software", "calendar"),
    *_build_required_columns(PeriodText, "first_period"),
    *_build_required_columns(Integer, "version", "amendment"),
    *_build_nullable_columns(Text, "approved_by", "reason"),
    *_build_required_columns(UtcDateTime, "recorded_at"),
    sa.UniqueConstraint("model", "version", "amendment", name="monitor_baselines_version"),
)
threshold_entries = sa.Table(
    "monitor_thresholds",
    metadata,
    _build_id_column(),
    *_build_required_columns(Text, "model", "variable"),
    *_build_required_columns(PeriodText, "first_period"),
    *_build_required_columns(sa.JSON, "settings"),
    *_build_nullable_columns(Text, "approved_by", "reason"),
    *_build_required_columns(UtcDateTime, "recorded_at"),
    sa.UniqueConstraint("model", "first_period", "variable", name="monitor_thresholds_entry"),
)
runs = sa.Table(
    "monitor_runs",
    metadata,
    _build_id_column(),
    *_build_required_columns(Text, "model", "status", "data_status", "population_status"),
    *_build_required_columns(PeriodText, "period"),
    *_build_required_columns(Integer, "revision"),
    *_build_required_columns(Boolean, "measured", "provisional", "in_sample"),
    *_build_nullable_columns(Text, "alarm_status", "reason", "approved_by"),
    *_build_required_columns(CommaSeparatedList, "alarms", "alarm_categories"),
    *_build_nullable_columns(sa.BigInteger, "rows"),
    *_build_nullable_columns(Double, "usual_rows"),
    *_build_required_columns(sa.BigInteger, "undated_rows"),
    sa.Column("baseline_id", Integer, sa.ForeignKey(baselines.c.id)),
    sa.Column("first_baseline_id", Integer, sa.ForeignKey(baselines.c.id)),
    *_build_required_columns(UtcDateTime, "recorded_at"),
    *_build_required_columns(sa.JSON, "notices", "variables", "facts", "setup", "files"),
    *_build_required_columns(Text, "software", "seal", "policy_json", "counts_json", "populations", "sql"),
    *_build_nullable_columns(_NULLABLE_JSON, "coded_notices"),
    sa.UniqueConstraint("model", "period", "revision", name="monitor_runs_revision"),
    sa.Index("monitor_runs_period", "period"),
)
results = sa.Table(
    "monitor_results",
    metadata,
    sa.Column("run_id", Integer, sa.ForeignKey(runs.c.id), primary_key=True),
    sa.Column("result_number", Integer, primary_key=True),
    *_build_required_columns(Text, "variable", "status", "smoothing"),
    *_build_nullable_columns(Text, "segment", "level", "test", "error"),
    *_build_required_columns(CommaSeparatedList, "alarms"),
    *_build_nullable_columns(sa.BigInteger, "rows"),
    *_build_nullable_columns(Integer, "pooled_months"),
    *_build_nullable_columns(Double, "psi", "p_value", "alpha", "noise_floor"),
    *_build_nullable_columns(Double, "kl_actual", "kl_expected", "missing_rate"),
    *_build_nullable_columns(Double, "psi_present", "psi_previous", "psi_first", "pooled_psi", "pooled_p_value"),
    *_build_required_columns(Double, "watch", "warning", "critical", "epsilon"),
    *_build_required_columns(Boolean, "rests_on_smoothing"),
    *_build_nullable_columns(Text, "psi_status"),
    *_build_required_columns(CommaSeparatedList, "categories"),
    sa.Index("monitor_results_status", "run_id", "status"),
    sa.Index("monitor_results_variable", "run_id", "segment", "variable"),
)
# A run's bin counts and PSI contributions, as JSON arrays indexed by segment and bin.
run_histograms = sa.Table(
    "monitor_tallies",
    metadata,
    sa.Column("run_id", Integer, sa.ForeignKey(runs.c.id), primary_key=True),
    *(sa.Column(name, Text, primary_key=True) for name in ("role", "variable")),
    *_build_required_columns(Text, "counts", "totals", "unseen", "contributions"),
)
# Derived from `baselines.content`, for the `psi_bins` view. `segment` is empty for the overall population.
baseline_bins = sa.Table(
    "monitor_baseline_bins",
    metadata,
    sa.Column("baseline_id", Integer, sa.ForeignKey(baselines.c.id), primary_key=True),
    *(sa.Column(name, Text, primary_key=True) for name in ("variable", "segment")),
    sa.Column("bin_number", Integer, primary_key=True),
    *_build_required_columns(Text, "label"),
    *_build_required_columns(sa.BigInteger, "expected_count", "expected_rows"),
    sqlite_with_rowid=False,
)
# Derived from a run's histograms and results, for trends and the `psi_scores` view. `segment` is empty for the
# overall population.
segment_summaries = sa.Table(
    "monitor_populations",
    metadata,
    sa.Column("run_id", Integer, sa.ForeignKey(runs.c.id), primary_key=True),
    sa.Column("segment", Text, primary_key=True),
    *_build_nullable_columns(sa.BigInteger, "rows"),
    *_build_required_columns(Text, "status"),
    *_build_nullable_columns(Double, "psi", "mean_score", "pass_rate"),
)

# `mailed_in` is the period whose notification reports the change. It is NULL until a run assigns that period.
changes = sa.Table(
    "monitor_changes",
    metadata,
    _build_id_column(),
    *_build_required_columns(Text, "model", "kind", "subject", "before", "after", "last_status"),
    *_build_required_columns(PeriodText, "period"),
    *_build_nullable_columns(PeriodText, "mailed_in"),
    *_build_nullable_columns(Text, "reason", "approved_by"),
    *_build_required_columns(UtcDateTime, "recorded_at"),
)

incidents = sa.Table(
    "monitor_incidents",
    metadata,
    _build_id_column(),
    sa.Column("run_id", Integer, sa.ForeignKey(runs.c.id), nullable=False),
    *_build_required_columns(Text, "cause"),
    *_build_nullable_columns(_NULLABLE_JSON, "coded_cause"),
    *_build_required_columns(UtcDateTime, "recorded_at"),
)
acknowledgements = sa.Table(
    "monitor_acknowledgements",
    metadata,
    _build_id_column(),
    *_build_required_columns(Text, "model", "owner", "note"),
    *_build_required_columns(PeriodText, "period"),
    *_build_nullable_columns(PeriodText, "accepted_until"),
    *_build_nullable_columns(Text, "segment", "variable", "approved_by"),
    *_build_nullable_columns(Date, "due"),
    *_build_required_columns(Boolean, "closes"),
    # Derived, for the `psi_actions` view: whether the waiver had lapsed in the model's latest measured period.
    sa.Column("lapsed", Boolean, nullable=False, server_default=sa.false()),
    *_build_required_columns(sa.JSON, "accepted"),
    *_build_required_columns(UtcDateTime, "recorded_at"),
)
outbox = sa.Table(
    "monitor_outbox",
    metadata,
    _build_id_column(),
    *_build_required_columns(Text, "channel", "recipient", "subject", "form"),
    *_build_required_columns(PeriodText, "period"),
    *_build_nullable_columns(Integer, "refusal_of", "fallback_of"),
    *_build_required_columns(UtcDateTime, "queued_at"),
    *_build_nullable_columns(UtcDateTime, "sent_at"),
    *_build_required_columns(Integer, "attempts"),
    *_build_nullable_columns(Text, "last_error"),
    *_build_required_columns(sa.JSON, "models", "findings"),
    *_build_required_columns(LargeBinary, "content"),
    sa.Index("monitor_outbox_recipient", "period", "channel", "recipient"),
)
# One row for each recipient of each model and period. `pending` is set in the transaction that stores a run's results,
# and is cleared when the recipient's message is queued.
notification_states = sa.Table(
    "monitor_dues",
    metadata,
    sa.Column("period", PeriodText, primary_key=True),
    *(sa.Column(name, Text, primary_key=True) for name in ("model", "channel", "recipient")),
    *_build_required_columns(Boolean, "pending", "from_sending_run"),
)
# One token for each DAG run, with which its tasks verify that they all use the same history database.
markers = sa.Table(
    "monitor_markers",
    metadata,
    sa.Column("token", Text, primary_key=True),
    *_build_required_columns(UtcDateTime, "recorded_at"),
)
# One row for each count or recount of a cohort. `severity` is the rank of `status`, for use in the views.
cohorts = sa.Table(
    "monitor_cohorts",
    metadata,
    _build_id_column(),
    *_build_required_columns(Text, "model", "outcome", "kind", "status"),
    *_build_required_columns(PeriodText, "period", "judged_in"),
    *_build_required_columns(Boolean, "is_due"),
    *_build_required_columns(Integer, "severity", "outcomes"),
    *_build_nullable_columns(Text, "previous_status", "error"),
    *_build_nullable_columns(_NULLABLE_JSON, "coded_error"),
    sa.Column("baseline_id", Integer, sa.ForeignKey(baselines.c.id)),
    *_build_required_columns(UtcDateTime, "recorded_at"),
    *_build_required_columns(sa.JSON, "variables"),
    *_build_required_columns(Text, "software", "seal", "policy_json", "counts_json", "sql"),
    sa.Index("monitor_cohorts_judged_in", "model", "judged_in"),
    sa.Index("monitor_cohorts_period", "model", "period"),
)
performance = sa.Table(
    "monitor_performance",
    metadata,
    sa.Column("cohort_id", Integer, sa.ForeignKey(cohorts.c.id), primary_key=True),
    sa.Column("result_number", Integer, primary_key=True),
    *_build_required_columns(Text, "status"),
    *_build_required_columns(CommaSeparatedList, "alarms"),
    *_build_nullable_columns(Text, "segment", "gini_status", "calibration_status"),
    *_build_nullable_columns(PeriodText, "pooled_from"),
    *_build_nullable_columns(sa.BigInteger, "rows", "bads", "unscored_rows"),
    *_build_nullable_columns(Double, "coverage", "excluded_share", "auc", "gini", "gini_margin"),
    *_build_nullable_columns(Double, "ks", "ks_margin", "binning_error"),
    *_build_nullable_columns(Double, "gini_development", "gini_expected", "gini_expected_margin"),
    *_build_nullable_columns(Double, "gini_p_value", "ecb_p_value"),
    *_build_nullable_columns(Double, "expected_bads", "expected_bads_margin"),
    *_build_nullable_columns(Double, "calibration_p_value", "jeffreys_p_value"),
    *_build_nullable_columns(Double, "pooled_gini", "pooled_ratio"),
    *_build_required_columns(sa.JSON, "bands"),
)
