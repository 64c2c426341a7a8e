"""psi-monitor's DAGs. Each task runs psi-monitor in the interpreter PSI_MONITOR_PYTHON, by default Airflow's own.

This is a single file, so that it works in any subdirectory of Airflow's DAG directory. It must stay compatible with
Python 3.9, the oldest version that Airflow 2.11 supports.
"""

from __future__ import annotations

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import airflow

AIRFLOW_VERSION = tuple(map(int, airflow.__version__.split(".")[:2]))
if TYPE_CHECKING or AIRFLOW_VERSION >= (3, 2):
    from airflow.sdk import CronDataIntervalTimetable, conf
    from airflow.sdk.exceptions import AirflowFailException
else:
    from airflow.configuration import conf
    from airflow.exceptions import AirflowFailException
    from airflow.timetables.interval import CronDataIntervalTimetable
if TYPE_CHECKING or AIRFLOW_VERSION >= (3, 0):
    from airflow.sdk import DAG, Asset, Connection, Param, task

    get_connection = Connection.get
else:
    from airflow.datasets import Dataset as Asset
    from airflow.decorators import task
    from airflow.models import DAG, Connection, Param

    get_connection = Connection.get_connection_from_secrets

CONFIG_FILE = os.environ.get("PSI_MONITOR_CONFIG") or str(Path(__file__).with_name("monitor.yaml"))
# Must equal psi_monitor.cli.tasks.PROTOCOL. Increment both when a request or a reply changes.
PROTOCOL = 2
# The schedule settings to use if `read_plan` fails. They must produce the same DAG ids as a valid configuration,
# because Airflow pauses a DAG with a new id.
FALLBACK_PLAN: dict[str, Any] = {
    "calendars": {
        "month": {"cron": "0 6 1 * *", "example": "2026-03"},
        "quarter": {"cron": "0 6 1 1,4,7,10 *", "example": "2026-Q1"},
        "week": {"cron": "0 6 * * 1", "example": "2026-W09"},
    },
    "timezone": "UTC",
    "parallel": 1,
    "wait_hours": 0,
    "poke_minutes": 30,
    "retries": 0,
    "connections": [],
    "warehouses": {},
}
log = logging.getLogger("airflow.task")


def build_environment(connections: Iterable[str]) -> dict[str, str]:
    uris = {}
    for name in connections:
        try:
            # Unlike a hook's SQLAlchemy URL, the URI keeps the Connection's TLS settings.
            uris[name] = get_connection(name).get_uri()
        except Exception as error:
            # Continue without this Connection. If the task needs it, the child process fails and stores the error.
            log.warning('Airflow gave no Connection "%s" (%s).', name, type(error).__name__)
    # Airflow's PYTHONPATH would shadow the packages of a separate environment.
    excluded_names = ("PYTHONPATH", "PYTHONHOME") if os.environ.get("PSI_MONITOR_PYTHON") else ()
    environment = {name: value for name, value in os.environ.items() if name not in excluded_names}
    return environment | {"PSI_MONITOR_CONNECTIONS": json.dumps(uris)}


def call_monitor(name: str, connections: Iterable[str] = (), **arguments: Any) -> Any:
    """Run the task `name` of psi_monitor.cli.tasks in a child process, and log its standard error."""
    python = os.environ.get("PSI_MONITOR_PYTHON") or sys.executable
    hint = "PSI_MONITOR_PYTHON must name a Python in which psi-monitor is installed."
    request = {"protocol": PROTOCOL, "config": CONFIG_FILE, "task": name, "arguments": arguments}
    command = [python, "-P", "-m", "psi_monitor.cli.tasks"]
    last_line = ""
    with TemporaryFile() as output:
        try:
            child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.PIPE,
                env=build_environment(connections),
            )
        except OSError as error:
            raise RuntimeError(f"Can't start {python}: {error.strerror}. {hint}") from None
        assert child.stdin
        assert child.stderr
        try:
            # Keep stdin open. The child exits when its stdin closes, so it also exits if this process is killed.
            with suppress(BrokenPipeError):
                child.stdin.write(json.dumps(request).encode() + b"\n")
                child.stdin.flush()
            for line in child.stderr:
                last_line = line.decode(errors="replace").rstrip()
                log.info("%s", last_line)
            child.wait()
        finally:
            child.kill()
            child.wait()
            child.stderr.close()
            with suppress(BrokenPipeError):
                child.stdin.close()
        if child.returncode < 0:
            raise RuntimeError(f"psi-monitor was killed by signal {-child.returncode}.")
        output.seek(0)
        try:
            # A wrapper or a site hook may have printed lines before the reply.
            reply = json.loads(output.read().splitlines()[-1])
        except (IndexError, ValueError):
            raise RuntimeError(f"{python} exited with {child.returncode}: {last_line}\n{hint}") from None
    if "error" in reply:
        # Airflow does not retry after AirflowFailException.
        error_type = AirflowFailException if reply["hopeless"] else RuntimeError
        raise error_type(reply["error"])
    return reply["result"]


def read_plan() -> dict[str, Any]:
    """Return the schedule settings, or the fallback plan with the error.

    Raising here would remove the DAGs silently. With the fallback, every frequency keeps its DAG, and its runs fail.
    """
    try:
        return dict(call_monitor("describe"))
    except (RuntimeError, AirflowFailException) as error:
        log.error("psi-monitor's DAGs will fail: %s", error)
        return FALLBACK_PLAN | {"error": str(error)}


plan = read_plan()
history_asset = Asset("psi_history")
max_wait = timedelta(hours=plan["wait_hours"])


def run_task(name: str, connections: Iterable[str] = (), **arguments: Any) -> Any:
    # The fallback plan names no Connections, so fail even if the error has been fixed since this file was parsed.
    if "error" in plan:
        raise RuntimeError(plan["error"])
    return call_monitor(name, connections, **arguments)


def get_connection_ids(models: Iterable[str]) -> set[str]:
    return {*plan["connections"], *(plan["warehouses"][name] for name in models if name in plan["warehouses"])}


def build_optional_param(json_type: str, description: str) -> Param:
    return Param(None, type=["null", json_type], description=description)


def get_send_flag(params: Any, dag_run: Any) -> bool | None:
    """Return `params["send"]` if it is set. The default is None in a backfill, and True otherwise.

    With None, the task sends nothing, but leaves the alerts of missed periods pending.
    """
    if params["send"] is not None:
        return bool(params["send"])
    return None if dag_run.run_type == "backfill" else True


def add_monitoring_tasks(unit: str) -> None:
    @task(task_id=f"choose_{unit}", retries=0)
    def choose_period(params: Any = None, dag_run: Any = None) -> str:
        logical_date = dag_run.logical_date.isoformat() if dag_run.logical_date else None
        return str(run_task("choose_period", unit=unit, asked=params[unit], logical_date=logical_date))

    @task(retries=0)
    def choose_models(params: Any = None) -> list[str]:
        models = list(run_task("choose_models", unit=unit, asked=params["models"]))
        max_map_length = conf.getint("core", "max_map_length")
        if len(models) > max_map_length:
            raise AirflowFailException(
                f"This run has {len(models):,} models, and Airflow maps at most {max_map_length:,} tasks. "
                "Raise max_map_length in the [core] section of Airflow's configuration, or name fewer in `models`."
            )
        return models

    @task
    def mark_history() -> str:
        """Store a marker that the other tasks verify, so that workers with separate histories fail."""
        return str(run_task("mark_history", get_connection_ids([])))

    @task.sensor(
        mode="reschedule",
        poke_interval=60 * plan["poke_minutes"],
        timeout=(max_wait + timedelta(days=7)).total_seconds(),
        max_active_tis_per_dagrun=plan["parallel"],
        map_index_template="{{ task.op_kwargs.model }}",
    )
    def measure(model: str, period: str, marker: str, params: Any = None, dag_run: Any = None) -> bool:
        may_wait = dag_run.run_type != "backfill" and datetime.now(timezone.utc) < dag_run.start_date + max_wait
        arguments = {
            "model": model,
            "period": period,
            "may_wait": may_wait,
            "send": get_send_flag(params, dag_run),
            "marker": marker,
            "reason": params["reason"],
            "approved_by": params["approved_by"],
        }
        return bool(run_task("measure", get_connection_ids([model]), **arguments))

    @task(trigger_rule="all_done", outlets=[history_asset])
    def publish(
        period: Any, models: Any, marker: Any, params: Any = None, dag_run: Any = None, outlet_events: Any = None
    ) -> None:
        if not period or not models:
            raise AirflowFailException(f"The {unit} or the models could not be chosen.")
        send = get_send_flag(params, dag_run)
        run_task("publish", get_connection_ids([]), period=period, models=list(models), send=send, marker=marker)
        outlet_events[history_asset].extra = {unit: period, "models": list(models)}

    @task(retries=0)
    def all_measured() -> None:
        """Fail the DAG run if a model failed.

        A DAG run takes the state of its last task, and `publish` succeeds even if a `measure` task failed.
        """

    period = choose_period()
    models = choose_models()
    marker = mark_history()
    measured = measure.partial(period=period, marker=marker).expand(model=models)
    published = publish(period, models, marker)
    measured >> published
    [measured, published] >> all_measured()


for unit, frequency in plan["calendars"].items():
    with DAG(
        f"psi_{unit}ly",
        schedule=CronDataIntervalTimetable(frequency["cron"], timezone=plan["timezone"]),
        start_date=datetime(2000, 1, 1, tzinfo=timezone.utc),
        catchup=False,
        max_active_runs=1,
        default_args={"retries": plan["retries"], "retry_delay": timedelta(minutes=5)},
        params={
            unit: build_optional_param(
                "string", f"Such as {frequency['example']}. Default: that of the logical date, once closed."
            ),
            "models": build_optional_param("array", "Default: all."),
            "send": build_optional_param("boolean", "Default: yes, except in a backfill."),
            "reason": build_optional_param("string", "Why a stored period is restated."),
            "approved_by": build_optional_param("string", "Who approved a restatement that lowers an alert."),
        },
        doc_md="Measures each model's last closed period, then reports and alerts. Red means not measured or not sent.",
    ):
        add_monitoring_tasks(unit)

with DAG(
    "psi_freeze",
    schedule=None,
    params={
        "models": build_optional_param("array", "Default: all."),
        "from": build_optional_param("string", "The first month of a new version, such as 2026-07."),
        "approved_by": build_optional_param("string", "Who approved the new version."),
        "reason": build_optional_param("string", "Why the baseline changes."),
    },
    doc_md="Freezes a baseline when triggered. A second version needs its first month, an approver and a reason.",
):

    @task
    def freeze(params: Any = None) -> None:
        approval = {"start": params["from"], "approved_by": params["approved_by"], "reason": params["reason"]}
        run_task(
            "freeze", get_connection_ids(params["models"] or plan["warehouses"]), models=params["models"], **approval
        )

    freeze()
