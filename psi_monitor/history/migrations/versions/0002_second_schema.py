"""Who is meant to hear of each month, which months were still open, counts as arrays, outcomes and a model's life."""

import json
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
_RANKS = ("stable", "inconclusive", "watch", "warning", "critical", "no_data", "failed")
_DATA_ALARMS = {"missing_rate": "watch", "unseen": "watch", "undated": "watch", "volume": "warning"}
_POPULATION_ALARMS = {"psi_present": "watch", "new_segment": "watch", "pass_rate": "warning"}


def upgrade() -> None:
    op.add_column("monitor_runs", sa.Column("provisional", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("monitor_runs", sa.Column("alarm_status", sa.Text()))
    op.add_column("monitor_outbox", sa.Column("form", sa.Text(), nullable=False, server_default="full"))
    op.add_column("monitor_outbox", sa.Column("refusal_of", sa.Integer()))
    op.execute(
        "UPDATE monitor_runs SET alarm_status = CASE WHEN alarms LIKE '%volume%' THEN 'warning' "
        "WHEN alarms LIKE '%undated%' THEN 'watch' ELSE 'inconclusive' END WHERE alarms <> ''"
    )
    op.add_column("monitor_runs", sa.Column("facts", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("monitor_runs", sa.Column("populations", sa.Text(), nullable=False, server_default="[]"))
    _keep_counts_as_arrays()
    _answer_each_question()
    _mark_open_months()
    _note_who_was_told()
    _add_cohorts()
    _add_life()


def _add_life() -> None:
    op.add_column("monitor_baselines", sa.Column("calendar", sa.Text(), nullable=False, server_default="month"))
    for table, name in (("monitor_runs", "in_sample"), ("monitor_acknowledgements", "lapsed")):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    for name, empty in (("setup", "{}"), ("files", "[]")):
        op.add_column("monitor_runs", sa.Column(name, sa.JSON(), nullable=False, server_default=empty))
    for name in ("reason", "approved_by"):
        op.add_column("monitor_runs", sa.Column(name, sa.Text()))
    op.create_table(
        "monitor_populations",
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("monitor_runs.id"), primary_key=True),
        sa.Column("segment", sa.Text(), primary_key=True),
        sa.Column("rows", sa.BigInteger()),
        sa.Column("status", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("psi", "mean_score", "pass_rate")),
    )
    required = ("model", "period", "kind", "subject", "before", "after", "last_status")
    op.create_table(
        "monitor_changes",
        sa.Column("id", sa.Integer(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in required),
        *(sa.Column(name, sa.Text()) for name in ("mailed_in", "reason", "approved_by")),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
    )
    mark = sa.text(
        "UPDATE monitor_runs SET in_sample = true WHERE baseline_id = :id AND period BETWEEN :first AND :last"
    )
    connection = op.get_bind()
    for baseline_id, content in connection.execute(sa.text("SELECT id, content FROM monitor_baselines")).all():
        with suppress(ValueError, LookupError, TypeError):
            window = json.loads(content)["origin"]["development"]
            connection.execute(mark, {"id": baseline_id, "first": window["first"], "last": window["last"]})


def _add_cohorts() -> None:
    def columns(kind: Any, *names: str, nullable: bool = False) -> list[sa.Column[Any]]:
        return [sa.Column(name, kind, nullable=nullable) for name in names]

    op.create_table(
        "monitor_cohorts",
        sa.Column("id", sa.Integer(), primary_key=True),
        *columns(sa.Text, "model", "outcome", "kind", "status", "period", "judged_in"),
        *columns(sa.Boolean, "is_due"),
        *columns(sa.Integer, "severity", "outcomes"),
        *columns(sa.Text, "previous_status", "error", nullable=True),
        sa.Column("baseline_id", sa.Integer(), sa.ForeignKey("monitor_baselines.id")),
        *columns(sa.DateTime(timezone=True), "recorded_at"),
        *columns(sa.JSON, "variables"),
        *columns(sa.Text, "software", "seal", "policy_json", "counts_json", "sql"),
    )
    for name in ("judged_in", "period"):
        op.create_index(f"monitor_cohorts_{name}", "monitor_cohorts", ["model", name])
    figures = (
        "coverage",
        "excluded_share",
        "auc",
        "gini",
        "gini_margin",
        "ks",
        "ks_margin",
        "binning_error",
        "gini_development",
        "gini_expected",
        "gini_expected_margin",
        "gini_p_value",
        "ecb_p_value",
        "expected_bads",
        "expected_bads_margin",
        "calibration_p_value",
        "jeffreys_p_value",
        "pooled_gini",
        "pooled_ratio",
    )
    op.create_table(
        "monitor_performance",
        sa.Column("cohort_id", sa.Integer(), sa.ForeignKey("monitor_cohorts.id"), primary_key=True),
        sa.Column("result_number", sa.Integer(), primary_key=True),
        *columns(sa.Text, "status", "alarms"),
        *columns(sa.Text, "segment", "gini_status", "calibration_status", "pooled_from", nullable=True),
        *columns(sa.BigInteger, "rows", "bads", "unscored_rows", nullable=True),
        *columns(sa.Double, *figures, nullable=True),
        *columns(sa.JSON, "bands"),
    )


def _keep_counts_as_arrays() -> None:
    """`counts_json` stays, since the seals cover it. What `monitor_bins` held is carried over as it stood."""
    tallies = op.create_table(
        "monitor_tallies",
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("monitor_runs.id"), primary_key=True),
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("role", "variable")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("counts", "totals", "unseen", "contributions")),
    )
    op.create_table(
        "monitor_baseline_bins",
        sa.Column("baseline_id", sa.Integer(), sa.ForeignKey("monitor_baselines.id"), primary_key=True),
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("variable", "segment")),
        sa.Column("bin_number", sa.Integer(), primary_key=True),
        sa.Column("label", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("expected_count", "expected_rows")),
        sqlite_with_rowid=False,
    )
    connection = op.get_bind()
    select = sa.text('SELECT counts_json, alarms, "rows", usual_rows, undated_rows FROM monitor_runs WHERE id = :id')
    update = sa.text("UPDATE monitor_runs SET populations = :populations, facts = :facts WHERE id = :id")
    for run_id in connection.scalars(sa.text("SELECT id FROM monitor_runs")).all():
        text, alarms, rows, usual, undated = connection.execute(select, {"id": run_id}).one()
        # A damaged run is left for its audit to report, and must not lock the rest away.
        with suppress(ValueError, LookupError, TypeError):
            stored = json.loads(text)
            samples = {None: stored["whole"], **stored["segments"]}
            op.bulk_insert(tallies, _tally_rows(run_id, samples))
            facts = {"volume": {"rows": rows, "usual": round(usual or 0)}, "undated": {"rows": undated}}
            values = {
                "populations": json.dumps([[label, sample["rows"]] for label, sample in samples.items()]),
                "facts": [[name, None, None, facts[name]] for name in alarms.split(",") if name in facts],
            }
            connection.execute(update.bindparams(sa.bindparam("facts", type_=sa.JSON)), values | {"id": run_id})
    op.drop_table("monitor_bins")


def _tally_rows(run_id: int, samples: dict[str | None, Any]) -> list[dict[str, Any]]:
    query = sa.text(
        "SELECT s.segment, s.variable, b.actual_count, b.contribution FROM monitor_results s JOIN monitor_bins b "
        "ON b.run_id = s.run_id AND b.result_number = s.result_number WHERE s.run_id = :id ORDER BY b.bin_number"
    )
    actual, contributions = defaultdict(list), defaultdict(list)
    for label, name, count, contribution in op.get_bind().execute(query, {"id": run_id}):
        actual["bins", name, label].append(count)
        contributions["bins", name, label].append(contribution)
    rows = []
    for role, by_name in samples[None]["tallies"].items():
        for name, whole in by_name.items():
            each = {label: sample["tallies"][role][name] for label, sample in samples.items()}
            arrays = {
                "counts": [actual[role, name, label] or one["counts"] for label, one in each.items()],
                "totals": [one["total"] for one in each.values()],
                "unseen": whole["unseen"],
                "contributions": [contributions[role, name, label] for label in each],
            }
            texts = {column: json.dumps(value, separators=(",", ":")) for column, value in arrays.items()}
            rows.append({"run_id": run_id, "role": role, "variable": name} | texts)
    return rows


def _answer_each_question() -> None:
    """Splits each stored status into the data's and the population's."""
    for name in ("data_status", "population_status"):
        op.add_column("monitor_runs", sa.Column(name, sa.Text(), nullable=False, server_default=""))
    op.execute("UPDATE monitor_runs SET data_status = status, population_status = status")
    connection = op.get_bind()
    select = sa.text("SELECT * FROM monitor_results WHERE run_id = :id")
    update = sa.text("UPDATE monitor_runs SET data_status = :data, population_status = :population WHERE id = :id")
    for run_id, alarms in connection.execute(sa.text("SELECT id, alarms FROM monitor_runs WHERE measured")).all():
        raised, data, population = set(alarms.split(",")), ["stable"], ["stable"]
        for result in connection.execute(select, {"id": run_id}).all():
            raised.update(result.alarms.split(","))
            data += ["failed"] * (result.status == "failed")
            status = _by_psi(result)
            if status in _RANKS[2:5] and "missing_rate" in result.alarms and (result.psi_present or 0) < result.watch:
                data.append(status)
                status = "inconclusive" if result.psi_present is None else "stable"
            if status in _RANKS[2:5] or result.segment is None:
                population.append(status)
        data += [_DATA_ALARMS[name] for name in raised & _DATA_ALARMS.keys()]
        population += [_POPULATION_ALARMS[name] for name in raised & _POPULATION_ALARMS.keys()]
        worst = {"data": max(data, key=_RANKS.index), "population": max(population, key=_RANKS.index)}
        connection.execute(update, worst | {"id": run_id})


def _by_psi(result: Any) -> str:
    """A result's status before its alarms."""
    if result.psi is None:
        return "inconclusive"
    if result.noise_floor <= result.watch if result.level == "stable" else result.p_value <= result.alpha:
        return str(result.level)
    if result.pooled_p_value is not None and result.pooled_p_value <= result.alpha / 3:
        return next(level for level in ("critical", "warning", "watch") if result.pooled_psi >= getattr(result, level))
    return "inconclusive"


def _mark_open_months() -> None:
    """Only where no stored verdict would differ: none rests on the run, and it has no alarm that it would be spared."""
    query = sa.text(
        "SELECT id, period, recorded_at FROM monitor_runs r WHERE alarms IN ('', 'undated') AND NOT EXISTS "
        "(SELECT 1 FROM monitor_runs later WHERE later.model = r.model AND later.period > r.period)"
    ).columns(recorded_at=sa.DateTime(timezone=True))
    for run_id, period, recorded_at in op.get_bind().execute(query).all():
        moment: datetime = recorded_at.astimezone(UTC) if recorded_at.tzinfo else recorded_at
        # The zone was not stored, and none is more than 14 hours ahead.
        if f"{moment + timedelta(hours=14):%Y-%m}" <= period:
            op.execute(f"UPDATE monitor_runs SET provisional = true WHERE id = {run_id}")


def _note_who_was_told() -> None:
    """They are owed later corrections, and nothing now."""
    dues = op.create_table(
        "monitor_dues",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("period", "model", "channel", "recipient")),
        sa.Column("pending", sa.Boolean(), nullable=False),
    )
    connection = op.get_bind()
    stored = {tuple(row) for row in connection.execute(sa.text("SELECT period, model FROM monitor_runs"))}
    messages = sa.text("SELECT period, channel, recipient, models FROM monitor_outbox").columns(models=sa.JSON)
    told = {
        (period, model, channel, recipient, False)
        for period, channel, recipient, models in connection.execute(messages)
        for model in models
        if (period, model) in stored
    }
    op.bulk_insert(dues, [dict(zip(dues.c.keys(), row, strict=True)) for row in sorted(told)])
