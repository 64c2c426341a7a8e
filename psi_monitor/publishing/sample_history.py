"""Builds a temporary history with every kind of alert, which `check` uses to test custom templates."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet

from psi_monitor.baselines.versioning import Approval, freeze_baselines
from psi_monitor.config.schema import Config
from psi_monitor.connections.airflow import get_connection_uri_from_environment
from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Period
from psi_monitor.monitoring.model_run import run_model
from psi_monitor.monitoring.pending_notifications import SendMode
from psi_monitor.workspace import Workspace

# The first period is the development sample, and the last period has drift.
_PERIODS = MONTHLY_FREQUENCY.parse_period_range("2025-01", "2025-03")


def build_sample_history(config: Config, directory: Path) -> Workspace:
    """Build a history in `directory`, and return a workspace for it with the language and templates of `config`.

    One model has drift and a volume drop, one has no score, one is stable, one has no data and one is not run.
    """
    generator = np.random.default_rng(0)
    tables = [_generate_scores(generator, period, has_drift=period == _PERIODS[-1]) for period in _PERIODS]
    scores_path = directory / "scores.parquet"
    parquet.write_table(pa.concat_tables(tables), scores_path)

    common_settings = {
        "source": {"file": str(scores_path)},
        "period_column": "month",
        "variables": ["income"],
        "development": {"from": _PERIODS[0], "to": _PERIODS[0]},
    }
    overrides_by_model: dict[str, dict[str, object]] = {
        "drifting": {"score": {"column": "score", "cutoff": 580, "pass": "above"}, "segments": ["channel"]},
        "unscored": {},
        "stable": {"variables": ["age"], "where": "number < 900"},
        "empty": {"where": f"month < '{_PERIODS[-1]}'"},
        "not_run": {},
    }
    settings = {
        "history": f"sqlite:///{directory / 'history.db'}",
        "language": config.language,
        "templates": str(config.resolve_path(config.templates or "")),
        "models": [{"name": name, **common_settings, **overrides} for name, overrides in overrides_by_model.items()],
    }
    workspace = Workspace(Config.model_validate(settings), get_connection_uri_from_environment)
    freeze_baselines(workspace, workspace.config.models, Approval(), ())
    for model in workspace.config.models:
        if model.name != "not_run":
            run_model(workspace, model, _PERIODS[1:], SendMode.NO_SEND)
    return workspace


def _generate_scores(generator: np.random.Generator, period: Period, *, has_drift: bool) -> pa.Table:
    row_count = 900 if has_drift else 2000
    mean_score = 550 if has_drift else 600
    missing_income_rate = 0.3 if has_drift else 0.0
    channels = ["branch", "web", "app"] if has_drift else ["branch", "web"]
    columns = {
        "month": [period] * row_count,
        "score": generator.normal(mean_score, 50, row_count),
        "income": pa.array(
            generator.lognormal(10, 0.5, row_count), mask=generator.random(row_count) < missing_income_rate
        ),
        "channel": generator.choice(channels, row_count),
        "age": generator.normal(40, 10, row_count),
        "number": np.arange(row_count),
    }
    return pa.table(columns)
