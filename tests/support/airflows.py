"""Runs Airflow in a subprocess. PSI_TEST_AIRFLOW is its virtual environment, by default that of the tests."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support.project import run_cli
from tests.support.servers import ROOT

AIRFLOW_ENVIRONMENT = os.environ.get("PSI_TEST_AIRFLOW")
PYTHON = Path(AIRFLOW_ENVIRONMENT).absolute() / "bin" / "python" if AIRFLOW_ENVIRONMENT else Path(sys.executable)


def create_product_environment(directory):
    """Create a virtual environment that imports this checkout and the tests' libraries without PYTHONPATH."""
    venv.create(directory, symlinks=True)
    (site_packages,) = directory.glob("lib/*/site-packages")
    (site_packages / "product.pth").write_text(f"{ROOT}\n{sysconfig.get_path('purelib')}\n")
    return directory / "bin" / "python"


class Airflow:
    def __init__(self, home):
        run_cli("dags", home / "dags" / "risk" / "psi")
        self.log_file = home / "log"
        self.python = create_product_environment(home / "product")
        self.environment = {}
        environment = os.environ | {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(home / "dags"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__MAX_MAP_LENGTH": "3",
            "AIRFLOW__DATABASE__LOAD_DEFAULT_CONNECTIONS": "false",
            "PYTHONUNBUFFERED": "1",
        }
        if AIRFLOW_ENVIRONMENT:
            environment.pop("PYTHONPATH", None)
        command = [PYTHON, "-P", ROOT / "tests" / "support" / "airflow_driver.py"]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment, cwd=home
            )

    @property
    def log(self):
        """The log text, without the ANSI colour codes and line wrapping of Airflow 3.0's tracebacks."""
        return re.sub(r"\x1b\[[\d;]*m", "", self.log_file.read_text(errors="replace")).replace(" \n", " ")

    def use(self, project):
        self.log_file.write_text("")
        self.environment = {"PSI_MONITOR_CONFIG": str(project.config), "PSI_MONITOR_PYTHON": str(self.python)}
        return self

    def start(self, action, **arguments):
        self.process.stdin.write(json.dumps([action, self.environment, arguments], default=str).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, action, **arguments):
        self.start(action, **arguments)
        reply = self.process.stdout.readline()
        assert reply, self.log[-5000:]
        return json.loads(reply)

    def run(self, name="psi_monthly", *, date=None, conf=None, state="success", **options):
        run = self.request("run", name=name, date=date, conf=conf, **options)
        assert run["state"] == state, self.log[-8000:]
        return run

    def stop(self):
        self.process.kill()
        self.process.communicate()
