"""Creates project directories with test data, and runs the CLI on them."""

import io
import json
import os
import re
import sqlite3
import sys
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
import yaml

from psi_monitor.cli import main
from psi_monitor.history.database import HistoryDatabase
from tests.support.caches import serialize_csv
from tests.support.servers import ROOT

SHARED_DATA = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real data in ../shared/data is absent")
COMMAND = [sys.executable, "-m", "psi_monitor"]


@dataclass
class CliResult:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return json.loads(self.out)


def run_cli(*arguments, code=0):
    stdout = io.StringIO()
    stderr = io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as exit_info:
        main(list(map(str, arguments)))
    cli_result = CliResult(exit_info.value.code or 0, stdout.getvalue(), stderr.getvalue())
    assert code is None or cli_result.code == code, cli_result.out + cli_result.err
    return cli_result


def make_scores(period, row_count=2000, shift=0.0, **columns):
    """Generate one month of scores, seeded by `period`. `shift` is added to the mean, in standard deviations."""
    generator = np.random.default_rng(int(period.replace("-", "")))
    frame = pd.DataFrame(
        {
            "month": period,
            "score": generator.normal(600 + 50 * shift, 50, row_count).round(1),
            "income": generator.lognormal(10, 0.5, row_count).round(),
            "channel": generator.choice(["branch", "broker", "web"], row_count),
        }
    )
    return frame.assign(**columns)


def make_model_settings(name="loans", **settings):
    return {
        "name": name,
        "source": {"file": "data/*.csv"},
        "period_column": "month",
        "development": {"from": "2025-01", "to": "2025-01"},
        "score": {"column": "score"},
        "variables": ["income", "channel"],
    } | settings


class Project:
    def __init__(self, directory):
        self.directory = directory
        self.config = directory / "monitor.yaml"
        self.settings = {}
        self.directory.mkdir(parents=True, exist_ok=True)

    def __call__(self, *arguments, code=0):
        return run_cli(*arguments, "--config", self.config, code=code)

    def configure(self, *models, **settings):
        """Merge `settings` into the configuration file. `models`, if any, replace the configured models."""
        self.settings = {"models": [make_model_settings()]} | self.settings | settings
        if models:
            self.settings["models"] = list(models)
        self.config.write_text(yaml.safe_dump(self.settings, sort_keys=False, allow_unicode=True), "utf-8")

    def load(self, *frames, directory="data"):
        (self.directory / directory).mkdir(exist_ok=True)
        for frame in frames:
            (self.directory / directory / f"{frame['month'].iloc[0]}.csv").write_bytes(serialize_csv(frame))

    def start(self, *models, development=None, **settings):
        """Configure, load the development sample and freeze. A new default project copies a cached template."""
        is_new = not any(self.directory.iterdir())
        self.configure(*models, **settings)
        history_file = self.directory / "history.db"
        if is_new and not models and development is None and set(settings) <= {"email"}:
            development_file, history, cli_result = build_frozen_template()
            (self.directory / "data").mkdir()
            (self.directory / "data" / "2025-01.csv").write_bytes(development_file)
            history_file.write_bytes(history)
            return cli_result
        if "history" not in self.settings and not history_file.exists():
            history_file.write_bytes(build_migrated_history())
        self.load(make_scores("2025-01", 3000) if development is None else development)
        return self("freeze")

    def run(self, frame, *options, code=0):
        self.load(frame)
        return self("run", "--period", frame["month"].iloc[0], *options, code=code)

    def query_history(self, *options):
        return self("history", "--format", "json", *options).rows

    def get_results(self, period, *options):
        """Return the overall (unsegmented) results for `period`, by variable."""
        rows = self.query_history("--from", period, "--to", period, "--segment", "none", *options)
        return {row["variable"]: row for row in rows}

    def query(self, sql):
        with closing(sqlite3.connect(self.directory / "history.db")) as connection, connection:
            return connection.execute(sql).fetchall()

    def read_page(self, name):
        return (self.directory / "reports" / name).read_text("utf-8")


@cache
def build_migrated_history():
    with TemporaryDirectory() as directory:
        path = Path(directory) / "history.db"
        with HistoryDatabase(sa.URL.create("sqlite", database=str(path))).begin_write():
            pass
        return path.read_bytes()


@cache
def build_frozen_template():
    """Return the default model's development file, its history, and the output of `freeze`."""
    with TemporaryDirectory() as directory:
        project = Project(Path(directory))
        cli_result = project.start(make_model_settings())
        development_file = (project.directory / "data" / "2025-01.csv").read_bytes()
        return development_file, (project.directory / "history.db").read_bytes(), cli_result


def make_labelled_scores(period, row_count=8000, shift=0.0, strength=1.0, odds=1.0):
    """Generate one month of labelled scores, by default with a Gini near 0.5. The column `chance` is the model's PD.

    `strength` is the correlation of true risk with scored risk. `odds` multiplies the true default probability.
    """
    frame = make_scores(period, row_count, shift)
    generator = np.random.default_rng([int(period.replace("-", "")), 1])
    risk = (600 - frame.score) / 50
    predicted_pd = 1 / (1 + np.exp(2.4 - risk))
    true_risk = strength * risk + np.sqrt(1 - strength**2) * generator.normal(size=row_count)
    is_bad = generator.random(row_count) < odds / (1 + np.exp(2.4 - true_risk))
    return frame.assign(id=period + frame.index.astype(str), chance=predicted_pd.round(5), bad=is_bad.astype(int))


def find_dead_links(directory):
    pages = {path: path.read_text("utf-8") for path in directory.resolve().rglob("*.html")}
    ids_by_page = {path: {"", *re.findall(r' id="([^"]+)"', text)} for path, text in pages.items()}
    dead_links = []
    for path, text in pages.items():
        for target, fragment in set(re.findall(r'<a href="([^"#]*)#?([^"]*)"', text)):
            target_path = Path(os.path.normpath(path.parent / target)) if target else path
            if fragment not in ids_by_page.get(target_path, ()):
                dead_links.append((path.name, target, fragment))
    return dead_links


def extract_text(html):
    text = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", html.replace("<wbr>", ""))
    return " ".join(unescape(text).split())
