"""A seeded warehouse of four credit models over 24 months, with simulated drift and faults."""

from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa
import yaml

from psi_monitor.connections.airflow import get_connection_uri_from_environment
from psi_monitor.connections.engines import create_database_engine
from psi_monitor.connections.urls import resolve_database_url
from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Period
from psi_monitor.errors import ConfigError
from psi_monitor.runtime.atomic_writes import write_atomically
from psi_monitor.runtime.clock import get_system_time

DEMO_MONTH_COUNT = 24
DEVELOPMENT_MONTH_COUNT = 6
_OUTCOME_WINDOW_MONTHS = 3
_CONFIG_HEADER = (
    "# The psi-monitor demo. `psi-monitor demo` replaces this file, and the history and warehouse beside it."
)
# Each variable's bin edges, and the points of each bin.
_SCORECARD: dict[str, tuple[list[float], list[int]]] = {
    "recent_enquiries": ([1, 2, 4, 6], [150, 138, 118, 92, 70]),
    "age": ([25, 35, 50], [128, 142, 152, 160]),
    "debt_to_income": ([15, 25, 35], [165, 155, 140, 120]),
    "months_at_address": ([12, 36, 96], [146, 154, 161, 168]),
}


def build_demo(directory: Path, warehouse: str = "duckdb:///warehouse.duckdb") -> tuple[Path, list[Period]]:
    """Write the warehouse and `monitor.yaml`. Return the path of `monitor.yaml`, and the generated periods."""
    config_path = directory / "monitor.yaml"
    database_paths = [directory / name for name in ("history.db", "warehouse.duckdb")]
    is_demo_directory = config_path.exists() and config_path.read_bytes().startswith(_CONFIG_HEADER.encode())
    if not is_demo_directory and any(path.exists() for path in (config_path, *database_paths)):
        raise ConfigError("system.demo_directory_in_use", directory=directory)
    directory.mkdir(parents=True, exist_ok=True)
    last_period = MONTHLY_FREQUENCY.get_period_containing(get_system_time(), "UTC").shift(-1)
    periods = last_period.shift(1 - DEMO_MONTH_COUNT).list_periods_through(last_period)
    url = resolve_database_url(warehouse, directory.absolute().joinpath, get_connection_uri_from_environment)
    settings = yaml.safe_dump(_build_settings(warehouse, periods), sort_keys=False, default_flow_style=None)
    write_atomically(config_path, f"{_CONFIG_HEADER}\n{settings}".encode())
    for path in database_paths:
        path.unlink(missing_ok=True)
    generator = np.random.default_rng(2024)
    with create_database_engine(url, poolclass=sa.NullPool).begin() as connection:
        for table, generate_rows in _GENERATOR_BY_TABLE.items():
            frame = pd.concat(
                generate_rows(generator, index).assign(snapshot_date=period.first_day)
                for index, period in enumerate(periods)
            )
            if url.get_backend_name() == "duckdb":
                connection.connection.register("generated", frame)
                connection.exec_driver_sql(f"CREATE OR REPLACE TABLE {table} AS FROM generated")
            else:
                frame.to_sql(table, connection, index=False, if_exists="replace", chunksize=20_000)
    return config_path, periods


def _generate_applications(generator: np.random.Generator, month_index: int) -> pd.DataFrame:
    """Simulate drift in one segment: from the second year, the broker channel's enquiry count rises."""
    row_count = generator.poisson(6000)
    channel = generator.choice(["branch", "broker", "web"], row_count, p=[0.25, 0.4, 0.35])
    enquiry_drift = max(0, month_index - 11) ** 2 * 0.014 * (channel == "broker")
    frame = pd.DataFrame(
        {
            "channel": channel,
            "recent_enquiries": generator.poisson(generator.gamma(4, 0.35, row_count) + enquiry_drift),
            "age": (19 + generator.gamma(3.5, 6, row_count)).astype(int),
            "debt_to_income": generator.gamma(5, 4.4, row_count).round(1),
            "months_at_address": generator.exponential(60, row_count).astype(int),
        }
    )
    points = (
        np.array(points)[np.searchsorted(edges, frame[name], "right")] for name, (edges, points) in _SCORECARD.items()
    )
    frame = frame.assign(score=sum(points))
    return frame.assign(bad_3m=_draw_bad_flags(month_index, -3 - (frame.score.to_numpy() - 580) / 28))


def _draw_bad_flags(month_index: int, log_odds: np.ndarray) -> np.ndarray:
    """Draw a bad flag for each row. The flag is NaN in the months whose outcome window is still open."""
    is_bad = np.random.default_rng([month_index, len(log_odds)]).random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))
    return np.where(month_index < DEMO_MONTH_COUNT - _OUTCOME_WINDOW_MONTHS, is_bad, np.nan)


def _generate_small_business(generator: np.random.Generator, month_index: int) -> pd.DataFrame:
    """Simulate performance decay without drift: in the second year, `bureau_rating` loses its predictive power."""
    row_count = generator.poisson(7000)
    rating, cover = generator.normal(size=(2, row_count))
    rating_weight = np.clip(1 - (month_index - 11) / 9, 0, 1)
    return pd.DataFrame(
        {
            "bureau_rating": (50 + 12 * rating).round(),
            "interest_cover": np.exp(1 + 0.5 * cover).round(2),
            "score": (600 + 36 * rating + 20 * cover).round(),
            "bad_3m": _draw_bad_flags(
                month_index, -2.7 - 0.3 * rating_weight - 0.9 * rating_weight * rating - 0.5 * cover
            ),
        }
    )


def _generate_card_accounts(generator: np.random.Generator, month_index: int) -> pd.DataFrame:
    """Simulate a new product in the last four months, and 24% null incomes in the last two."""
    row_count = generator.poisson(8000)
    new_product_share = max(0, month_index - 19) * 0.003 + 0.008 * (month_index > 19)
    product_shares = [*np.array([0.55, 0.3, 0.15]) * (1 - new_product_share), new_product_share]
    income = generator.lognormal(10.6, 0.5, row_count).round(-1)
    income[generator.random(row_count) < (0.24 if month_index >= 22 else 0.03)] = np.nan
    utilisation = generator.beta(1.6, 2.6, row_count).round(3)
    late_payments = generator.poisson(0.35, row_count)
    contributions = {
        "shap_income": np.where(np.isnan(income), 0.7, -0.6 * (np.log(income) - 10.6)),
        "shap_utilisation": 2.2 * (utilisation - 0.38),
        "shap_late_payments": 0.6 * (late_payments - 0.35),
    }
    return pd.DataFrame(
        {
            "product": generator.choice(["classic", "rewards", "premium", "pay_later"], row_count, p=product_shares),
            "income": income,
            "utilisation": utilisation,
            "late_payments": late_payments,
            "default_probability": 1 / (1 + np.exp(3.2 - sum(contributions.values()))),
            **contributions,
        }
    )


def _generate_collections(generator: np.random.Generator, _month_index: int) -> pd.DataFrame:
    """Simulate a stable population."""
    row_count = generator.poisson(3000)
    days_past_due = generator.integers(5, 180, row_count)
    balance = generator.lognormal(7.5, 0.9, row_count).round(2)
    return pd.DataFrame(
        {
            "days_past_due": days_past_due,
            "balance": balance,
            "region": generator.choice(["north", "south", "east", "west"], row_count),
            "recovery_score": (
                760 - 1.1 * days_past_due - 12 * np.log(balance) + generator.normal(0, 25, row_count)
            ).round(),
        }
    )


_GENERATOR_BY_TABLE = {
    "demo_applications": _generate_applications,
    "demo_card_accounts": _generate_card_accounts,
    "demo_collections": _generate_collections,
    "demo_small_business": _generate_small_business,
}


def _build_settings(warehouse: str, periods: list[Period]) -> dict[str, object]:
    months = list(map(str, periods))

    def build_model(name: str, table: str, **settings: object) -> dict[str, object]:
        development = {"from": months[0], "to": months[DEVELOPMENT_MONTH_COUNT - 1]}
        return {
            "name": name,
            "source": {"table": table},
            "period_column": "snapshot_date",
            "development": development,
            **settings,
        }

    approval = {"approved_by": "Risk committee"}
    return {
        "warehouse": warehouse,
        "models": [
            build_model(
                "application_scorecard",
                "demo_applications",
                owner="Retail risk",
                tier=1,
                score={"column": "score", "cutoff": 580, "pass": "above"},
                variables={name: {"edges": edges, "points": points} for name, (edges, points) in _SCORECARD.items()},
                segments=["channel"],
                population="new_each_month",
                outcomes=[{"column": "bad_3m", "window": _OUTCOME_WINDOW_MONTHS}],
                thresholds=[
                    {"from": months[6], "preset": "launch", **approval, "reason": "First year in use"},
                    {"from": months[18], "preset": "standard", **approval, "reason": "A year in use"},
                ],
            ),
            build_model(
                "card_behaviour",
                "demo_card_accounts",
                owner="Card risk",
                tier=2,
                score={"column": "default_probability"},
                variables={
                    name: {"contribution": f"shap_{name}"} for name in ("income", "utilisation", "late_payments")
                }
                | {"product": {}},
            ),
            build_model(
                "collections",
                "demo_collections",
                owner="Recoveries",
                tier=3,
                score={"column": "recovery_score"},
                variables=["days_past_due", "balance", "region"],
            ),
            build_model(
                "small_business",
                "demo_small_business",
                owner="Business risk",
                tier=2,
                score={"column": "score", "risk": "low"},
                variables=["bureau_rating", "interest_cover"],
                outcomes=[{"column": "bad_3m", "window": _OUTCOME_WINDOW_MONTHS}],
            ),
        ],
    }
