"""Computes a cohort's Gini, KS and calibration with pandas, scikit-learn and SciPy. Runs in `.tools/peers`."""

import json
import sys
import time
from datetime import date

import adbc_driver_postgresql.dbapi as adbc
import pandas as pd
import sqlalchemy as sa
from scipy import stats
from sklearn.metrics import roc_auc_score

job = json.load(sys.stdin)
start_date, end_date = map(date.fromisoformat, job["date_range"])


def read_cohort():
    url = job["url"]
    if not url:
        filters = [("month", ">=", start_date), ("month", "<", end_date)]
        return pd.read_parquet(job["parquet"], columns=["score", "chance", "bad"], filters=filters)
    condition = f"month >= '{start_date}' AND month < '{end_date}'"
    with adbc.connect(url.replace("+psycopg", "")) if job["adbc"] else sa.create_engine(url).connect() as connection:
        return pd.read_sql(f"SELECT score, chance, bad FROM {job['table']} WHERE {condition}", connection)


def compute_metrics():
    start_time = time.perf_counter()
    frame = read_cohort()
    is_bad = frame.bad == 1
    bands = frame.groupby(pd.cut(frame.score, job["edges"]), observed=True).agg(
        row_count=("bad", "size"), bad_count=("bad", "sum"), mean_pd=("chance", "mean")
    )
    good_counts = bands.row_count - bands.bad_count
    metrics = {
        "auc": roc_auc_score(is_bad, -frame.score),
        "ks": stats.ks_2samp(frame.score[is_bad], frame.score[~is_bad], method="asymp").statistic,
        "expected_bads": frame.chance.sum(),
        "jeffreys": stats.beta.cdf(bands.mean_pd, bands.bad_count + 0.5, good_counts + 0.5).tolist(),
    }
    return metrics | {"seconds": time.perf_counter() - start_time}


results = [compute_metrics() for _ in range(3)]
print(json.dumps(min(results, key=lambda result: result["seconds"])))
