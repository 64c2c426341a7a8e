"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "monitor_acknowledgements",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("period", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("segment", sa.Text()),
        sa.Column("variable", sa.Text()),
        sa.Column("accepted_until", sa.Text()),
        sa.Column("approved_by", sa.Text()),
        sa.Column("due", sa.Date()),
        sa.Column("closes", sa.Boolean(), nullable=False),
        sa.Column("accepted", sa.JSON(), nullable=False),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "monitor_baselines",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("first_period", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.Column("software", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("amendment", sa.Integer(), nullable=False),
        sa.Column("approved_by", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("model", "version", "amendment", name="monitor_baselines_version"),
    )
    op.create_table(
        "monitor_outbox",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("period", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("last_error", sa.Text()),
        sa.Column("models", sa.JSON(), nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("monitor_outbox_recipient", "monitor_outbox", ["period", "channel", "recipient"])
    op.create_table(
        "monitor_thresholds",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("first_period", sa.Text(), nullable=False),
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("approved_by", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("model", "first_period", "variable", name="monitor_thresholds_entry"),
    )
    op.create_table(
        "monitor_runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("period", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("measured", sa.Boolean(), nullable=False),
        sa.Column("alarms", sa.Text(), nullable=False),
        sa.Column("rows", sa.BigInteger()),
        sa.Column("usual_rows", sa.Double()),
        sa.Column("undated_rows", sa.BigInteger(), nullable=False),
        sa.Column("baseline_id", sa.Integer()),
        sa.Column("first_baseline_id", sa.Integer()),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("notices", sa.JSON(), nullable=False),
        sa.Column("variables", sa.JSON(), nullable=False),
        sa.Column("software", sa.Text(), nullable=False),
        sa.Column("seal", sa.Text(), nullable=False),
        sa.Column("policy_json", sa.Text(), nullable=False),
        sa.Column("counts_json", sa.Text(), nullable=False),
        sa.Column("sql", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["baseline_id"],
            ["monitor_baselines.id"],
        ),
        sa.ForeignKeyConstraint(
            ["first_baseline_id"],
            ["monitor_baselines.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("model", "period", "revision", name="monitor_runs_revision"),
    )
    op.create_index("monitor_runs_period", "monitor_runs", ["period"])
    op.create_table(
        "monitor_incidents",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["monitor_runs.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "monitor_results",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("result_number", sa.Integer(), nullable=False),
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("smoothing", sa.Text(), nullable=False),
        sa.Column("segment", sa.Text()),
        sa.Column("level", sa.Text()),
        sa.Column("test", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("alarms", sa.Text(), nullable=False),
        sa.Column("rows", sa.BigInteger()),
        sa.Column("pooled_months", sa.Integer()),
        sa.Column("psi", sa.Double()),
        sa.Column("p_value", sa.Double()),
        sa.Column("alpha", sa.Double()),
        sa.Column("noise_floor", sa.Double()),
        sa.Column("kl_actual", sa.Double()),
        sa.Column("kl_expected", sa.Double()),
        sa.Column("missing_rate", sa.Double()),
        sa.Column("psi_present", sa.Double()),
        sa.Column("psi_previous", sa.Double()),
        sa.Column("psi_first", sa.Double()),
        sa.Column("pooled_psi", sa.Double()),
        sa.Column("pooled_p_value", sa.Double()),
        sa.Column("watch", sa.Double(), nullable=False),
        sa.Column("warning", sa.Double(), nullable=False),
        sa.Column("critical", sa.Double(), nullable=False),
        sa.Column("epsilon", sa.Double(), nullable=False),
        sa.Column("rests_on_smoothing", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["monitor_runs.id"],
        ),
        sa.PrimaryKeyConstraint("run_id", "result_number"),
    )
    op.create_index("monitor_results_status", "monitor_results", ["run_id", "status"])
    op.create_index("monitor_results_variable", "monitor_results", ["run_id", "segment", "variable"])
    op.create_table(
        "monitor_bins",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("result_number", sa.Integer(), nullable=False),
        sa.Column("bin_number", sa.Integer(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("expected_count", sa.BigInteger(), nullable=False),
        sa.Column("actual_count", sa.BigInteger(), nullable=False),
        sa.Column("expected_share", sa.Double(), nullable=False),
        sa.Column("actual_share", sa.Double(), nullable=False),
        sa.Column("contribution", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id", "result_number"],
            ["monitor_results.run_id", "monitor_results.result_number"],
        ),
        sa.PrimaryKeyConstraint("run_id", "result_number", "bin_number"),
        sqlite_with_rowid=False,
    )
