"""Tests that run the services of docker-compose.yaml as local processes, with its commands and environment."""

import os
import re
import secrets
import subprocess
import sys
from base64 import urlsafe_b64encode
from contextlib import ExitStack
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml

from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from tests.support.airflows import create_product_environment
from tests.support.clock import get_last_complete_month
from tests.support.mailbox import get_text_body
from tests.support.servers import ROOT, execute_sql, find_free_port, run_process, wait_until

SERVICES = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["services"]


def test_compose_file_has_health_checks_pinned_images_and_no_secrets():
    for name, service in SERVICES.items():
        assert name == "setup" or service["healthcheck"]["test"]
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        if "image" in service:
            assert re.search(r":v?\d+\.\d+", service["image"])
        else:
            assert service["build"]["context"] == "."
        for key, value in service.get("environment", {}).items():
            assert "${" in value or not re.search("SECRET|PASSWORD|KEY|@", key + value)
    dockerfile = (ROOT / SERVICES["setup"]["build"]["dockerfile"]).read_text()
    copied_paths = []
    for copy_sources in re.findall(r"^COPY (.*) \S+$", dockerfile, re.MULTILINE):
        copied_paths += copy_sources.split()
    assert {"psi_monitor", "dags", "sql", "templates", "deploy"} < set(copied_paths)
    assert all((ROOT / name).exists() for name in copied_paths)
    (venv_directory,) = re.findall(r"-m venv (\S+)", dockerfile)
    assert SERVICES["setup"]["environment"]["PSI_MONITOR_PYTHON"] == f"{venv_directory}/bin/python"


def build_local_environment(state_directory, postgresql_url, mail_port, password):
    api_port = str(find_free_port())
    replacements = {
        "postgres:5432": f"127.0.0.1:{sa.make_url(postgresql_url).port}",
        "mailpit:1025": f"127.0.0.1:{mail_port}",
        "api-server:8080": f"127.0.0.1:{api_port}",
        "8080": api_port,
        "0.0.0.0": "127.0.0.1",
        "/srv/state": str(state_directory),
        "/opt/psi-monitor/bin/python": str(create_product_environment(state_directory / "product")),
    }
    secret_key = urlsafe_b64encode(os.urandom(32)).decode()
    replacement_pattern = "|".join(map(re.escape, replacements))

    def resolve_variable(match):
        return password if match[1] == "POSTGRES_PASSWORD" else secret_key

    environment = dict(os.environ)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name, compose_value in SERVICES["setup"]["environment"].items():
        local_value = re.sub(replacement_pattern, lambda match: replacements[match[0]], compose_value)
        environment[name] = re.sub(r"\$\{(\w+).*?\}", resolve_variable, local_value)
    return environment


@pytest.mark.stack
def test_scheduled_run_and_backfill_succeed(server, mailbox, tmp_path):
    postgresql_url = server("postgresql")
    password = secrets.token_hex(12)
    environment = build_local_environment(tmp_path, postgresql_url, mailbox.port, password)
    history_url = f"{postgresql_url.rpartition('/')[0]}/history"
    log_file = tmp_path / "services.log"

    def resolve_script_paths(command):
        return [ROOT / part if part.startswith("deploy/") else part for part in command]

    def run_command(*command):
        result = subprocess.run(
            resolve_script_paths(command), env=environment, capture_output=True, text=True, cwd=tmp_path
        )
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
        return True

    def wait_for_finished_runs(run_count):
        query = "SELECT run_type, state FROM dag_run WHERE state IN ('success', 'failed') ORDER BY id"
        wait_until(lambda: len(execute_sql(postgresql_url, query)) >= run_count, process, log_file, 600)
        return execute_sql(postgresql_url, query)

    # Setup must be idempotent, because it runs again when the containers restart.
    run_command(*SERVICES["setup"]["command"])
    run_command(*SERVICES["setup"]["command"])
    with ExitStack() as stack:
        for name in ("api-server", "dag-processor", "scheduler"):
            process = stack.enter_context(
                run_process(resolve_script_paths(SERVICES[name]["command"]), log_file, env=environment)
            )
            wait_until(lambda name=name: run_command(*SERVICES[name]["healthcheck"]["test"][1:]), process, log_file)
        assert wait_for_finished_runs(1) == [("scheduled", "success")]
        # The schedule triggers at 06:00 on day 1. Before that time, the latest scheduled period is one month earlier.
        ((logical_date,),) = execute_sql(postgresql_url, "SELECT logical_date FROM dag_run")
        last_period = MONTHLY_FREQUENCY.get_period_containing(logical_date, "UTC")
        assert last_period >= get_last_complete_month().shift(-1)
        assert execute_sql(history_url, "SELECT DISTINCT period FROM psi_runs") == [(last_period,)]

        date_options = ("--from-date", f"{last_period.shift(-3)}-01", "--to-date", f"{last_period.shift(-1)}-28")
        run_command("airflow", "backfill", "create", "--dag-id", "psi_monthly", *date_options, "--max-active-runs", "1")
        assert wait_for_finished_runs(4)[1:] == [("backfill", "success")] * 3

    run_summaries = execute_sql(
        history_url, "SELECT period, count(*), max(revision) > 1 FROM psi_runs GROUP BY 1 ORDER BY 1"
    )
    # The scheduled period is revised once the backfill has run_summaries the periods before it.
    assert run_summaries == [
        (period, 4, period == last_period)
        for period in MONTHLY_FREQUENCY.parse_period_range(last_period.shift(-3), last_period)
    ]
    (message,) = mailbox.messages
    assert f"psi-report-{last_period}.html" in get_text_body(message)
    assert "income is missing" in get_text_body(message)
    assert execute_sql(postgresql_url, "SELECT count(*) FROM asset_event") == [(4,)]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]
