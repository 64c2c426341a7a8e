"""Catch-up notifications, fallback formats, DAG run markers, statuses before alarms, and alert categories."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# The checks of schema 0002, by category.
_VARIABLE_DATA_ALARMS = ("missing_rate", "unseen", "tail", "vanished")
_VARIABLE_POPULATION_ALARMS = ("psi_present", "pass_rate", "new_segment")
_MODEL_POPULATION_ALARM = "inconclusive_3_months"


def upgrade() -> None:
    op.add_column("monitor_dues", sa.Column("from_sending_run", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("monitor_outbox", sa.Column("fallback_of", sa.Integer()))
    op.add_column("monitor_runs", sa.Column("coded_notices", sa.JSON()))
    op.add_column("monitor_incidents", sa.Column("coded_cause", sa.JSON()))
    op.add_column("monitor_cohorts", sa.Column("coded_error", sa.JSON()))
    op.create_table(
        "monitor_markers",
        sa.Column("token", sa.Text(), primary_key=True),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
    )
    _add_psi_statuses()
    _add_result_categories()
    _add_alarm_categories()


def _add_psi_statuses() -> None:
    """Add each result's status before its alarms. A pooled test has a third of the single-period `alpha`."""
    op.add_column("monitor_results", sa.Column("psi_status", sa.Text()))
    op.execute("""
        UPDATE monitor_results SET psi_status = CASE
            WHEN alarms = '' AND status <> 'context' THEN status
            WHEN psi IS NULL AND "rows" = 0 THEN 'no_data'
            WHEN level = 'stable' AND noise_floor <= watch THEN 'stable'
            WHEN level <> 'stable' AND p_value <= alpha THEN level
            WHEN pooled_p_value <= alpha / 3 AND pooled_psi >= critical THEN 'critical'
            WHEN pooled_p_value <= alpha / 3 AND pooled_psi >= warning THEN 'warning'
            WHEN pooled_p_value <= alpha / 3 THEN 'watch'
            ELSE 'inconclusive'
        END
    """)


def _add_result_categories() -> None:
    """Add the categories of each result that is an alert. A PSI breach that missing values cause is not drift."""
    op.add_column("monitor_results", sa.Column("categories", sa.Text(), nullable=False, server_default=""))
    has_data_alarm = _build_alarm_condition(*_VARIABLE_DATA_ALARMS)
    has_population_alarm = _build_alarm_condition(*_VARIABLE_POPULATION_ALARMS)
    is_caused_by_missing_values = f"{_build_alarm_condition('missing_rate')} AND coalesce(psi_present, 0) < watch"
    is_drift = f"psi_status IN ('watch', 'warning', 'critical') AND NOT ({is_caused_by_missing_values})"
    op.execute(f"""
        UPDATE monitor_results SET categories = CASE
            WHEN NOT {has_data_alarm} THEN 'population'
            WHEN {has_population_alarm} OR ({is_drift}) THEN 'data,population'
            ELSE 'data'
        END
        WHERE status IN ('watch', 'warning', 'critical')
    """)
    op.execute(
        "UPDATE monitor_results SET categories = 'data' WHERE status IN ('no_data', 'failed') AND segment IS NULL"
    )


def _build_alarm_condition(*alarms: str) -> str:
    """Return the SQL condition that a row has one of `alarms`."""
    conditions = [f"',' || alarms || ',' LIKE '%,{alarm},%'" for alarm in alarms]
    return f"({' OR '.join(conditions)})"


def _add_alarm_categories() -> None:
    """Add the category of each model-level alarm."""
    op.add_column("monitor_runs", sa.Column("alarm_categories", sa.Text(), nullable=False, server_default=""))
    connection = op.get_bind()
    update = sa.text("UPDATE monitor_runs SET alarm_categories = :categories WHERE alarms = :alarms")
    for alarms in connection.scalars(sa.text("SELECT DISTINCT alarms FROM monitor_runs WHERE alarms <> ''")).all():
        categories = ["population" if alarm == _MODEL_POPULATION_ALARM else "data" for alarm in alarms.split(",")]
        connection.execute(update, {"categories": ",".join(categories), "alarms": alarms})
