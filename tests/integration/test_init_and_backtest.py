"""The `init` and `backtest` commands."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from psi_monitor.config import load_config
from psi_monitor.metrics.significance import is_g_test_significant
from tests.support.project import make_model_settings, make_scores


@pytest.fixture
def snapshots():
    frame = pd.concat(make_scores(f"2025-0{number}", 700) for number in range(1, 7))
    generator = np.random.default_rng(1)
    row_count = len(frame)
    return frame.assign(
        account_id=generator.permutation(10 * row_count)[:row_count],
        holder=[f"person {number}" for number in range(row_count)],
        arrears=generator.poisson(0.2, row_count) * generator.integers(1, 900, row_count),
        day=generator.uniform(0, 30, row_count),
        flag=generator.integers(0, 2, row_count),
        branch=generator.choice(["001", "002", "010"], row_count),
        dti=np.where(generator.random(row_count) < 0.05, 999, generator.normal(20, 4, row_count)),
        **{"odd: #name": 1.5},
    )


@pytest.mark.parametrize("source_type", ["file", "table"])
def test_init_writes_runnable_config_with_reasons(project, snapshots, source_type, monkeypatch):
    monkeypatch.chdir(project.directory)
    snapshots.to_csv("scores.csv", index=False)
    with duckdb.connect("risk.duckdb") as connection:
        connection.from_df(snapshots).create("scores")
    if source_type == "file":
        project("init", "scores.csv")
    else:
        project("init", "scores", "--warehouse", "duckdb:///risk.duckdb")
    for expected in (
        "account_id is left out: it looks like an identifier",
        "holder is left out: it looks like an identifier",
        "income: {type: numeric, method: equal_frequency}  # skewed",
        "arrears: {type: numeric, method: equal_frequency}  # ties",
        "day: {type: numeric, method: equal_width}  # evenly spread",
        "flag: {type: categorical}  # few values",
        "branch: {type: categorical}  # 3 categories",
        "dti: {type: numeric, special: [999]",
    ):
        assert expected in project.config.read_text()
    assert load_config(project.config).models[0].score.column == "score"
    project("freeze")
    project("run", "--period", "2025-06")
    assert {row["status"] for row in project.query_history()} == {"stable"}
    assert "exists" in project("init", "scores.csv", code=2).err


def test_init_rejects_ambiguous_period_column(project, snapshots):
    snapshots.rename(columns={"month": "opened"}).assign(closed="2025-07-01").to_csv(project.directory / "s.csv")
    assert "Several columns contain dates: opened, closed" in project("init", project.directory / "s.csv", code=2).err


def test_backtest_recommends_fewest_false_alarms_at_target_power_and_stores_nothing(project):
    project.configure(make_model_settings(development={"from": "2025-01", "to": "2025-02"}))
    project.load(
        make_scores("2025-01"),
        make_scores("2025-02"),
        make_scores("2025-03", 200),
        make_scores("2025-04", 200, shift=1),
    )
    rows = pd.DataFrame(project("backtest", "--format", "json").rows)
    assert len(rows.groupby(["method", "bins"])) == 9
    assert rows.groupby("period").alerts.agg(set).to_dict() == {"2025-03": {0}, "2025-04": {1}}
    (recommended_row,) = rows[rows.recommended & (rows.period == "2025-04")].itertuples()
    assert recommended_row.power >= 0.8
    assert recommended_row.false_alarm_rate == rows[rows.power >= 0.8].false_alarm_rate.min()
    assert rows.power.min() < rows.power.max()
    assert "recommended" in project("backtest", "--bins", "5").out
    assert not (project.directory / "history.db").exists()


@pytest.mark.parametrize("shares", [[0.1] * 10, [0.6, 0.25, 0.1, 0.03, 0.01, 0.005, 0.003, 0.002]])
def test_approximate_p_values_agree_with_simulated_p_values(shares):
    generator = np.random.default_rng(0)
    alphas = np.full(150, 0.003)
    tilted_shares = np.exp(np.linspace(0, 0.9, 150)[:, None] * np.arange(len(shares))) * shares
    expected = np.tile(generator.multinomial(800, shares), (150, 1))
    actual = generator.multinomial(45, tilted_shares / tilted_shares.sum(axis=1, keepdims=True))
    simulated = is_g_test_significant(expected, actual, alphas, approximate_p_values=False)
    estimated = is_g_test_significant(expected, actual, alphas, approximate_p_values=True)
    assert 20 < simulated.sum() < 130
    assert np.mean(simulated == estimated) >= 0.95


def test_backtest_excludes_sampling_noise_from_false_alarms(project):
    project.configure(make_model_settings(development={"from": "2022-01", "to": "2024-12"}))
    project.load(pd.concat(make_scores(str(period), 60) for period in pd.period_range("2022-01", "2025-02", freq="M")))
    rows = pd.DataFrame(project("backtest", "--bins", "5", "--format", "json").rows)
    assert rows.false_alarm_rate.max() <= 0.03


def test_backtest_counts_variation_between_development_periods_as_false_alarms(project):
    project.configure(make_model_settings(development={"from": "2025-01", "to": "2025-02"}))
    project.load(make_scores("2025-01", shift=-0.5), make_scores("2025-02", shift=0.5), make_scores("2025-03"))
    rows = pd.DataFrame(project("backtest", "--bins", "5", "--format", "json").rows)
    assert rows.false_alarm_rate.max() > 0.9
