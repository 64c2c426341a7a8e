"""Serves JSON Lines requests in the Python of the Airflow under test, which may lack psi-monitor and pytest."""

import importlib
import json
import os
import shutil
import sys
import traceback
from datetime import datetime, timedelta, timezone

# Airflow logs to stdout, so reserve the original descriptor for replies and redirect the rest to stderr.
reply_stream = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

import airflow  # noqa: E402
from airflow.models.renderedtifields import RenderedTaskInstanceFields  # noqa: E402
from airflow.secrets.environment_variables import EnvironmentVariablesBackend  # noqa: E402
from airflow.utils.db import initdb  # noqa: E402
from airflow.utils.session import create_session  # noqa: E402
from sqlalchemy import select, text  # noqa: E402

VERSION = tuple(map(int, airflow.__version__.split(".")[:2]))
DagBag = importlib.import_module(
    "airflow.dag_processing.dagbag" if VERSION >= (3, 2) else "airflow.models.dagbag"
).DagBag
exceptions = importlib.import_module("airflow.sdk.exceptions" if VERSION >= (3, 2) else "airflow.exceptions")
original_reschedule_init = exceptions.AirflowRescheduleException.__init__
original_get_conn_value = EnvironmentVariablesBackend.get_conn_value


def fetch_rows(query, **parameters):
    with create_session() as session:
        return [list(row) for row in session.execute(text(query), parameters)]


def fetch_xcom_values(run):
    model = getattr(importlib.import_module("airflow.models.xcom"), "XComModel" if VERSION >= (3, 0) else "BaseXCom")
    with create_session() as session:
        xcoms = session.scalars(select(model).where(model.run_id == run.run_id, model.dag_id == run.dag_id))
        # Airflow 2 stores a task's outlets as an XCom automatically.
        return [xcom.value for xcom in xcoms if xcom.key != "pipeline_outlets"]


def parse_dags():
    bag = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
    dags = {
        name: {
            "params": sorted(dag.params),
            "cron": getattr(dag.timetable, "expression", None) or getattr(dag.timetable, "_expression", None),
            "outlets": [outlet.uri for task in dag.tasks for outlet in task.outlets],
        }
        for name, dag in bag.dags.items()
    }
    return {"dags": dags, "errors": "".join(bag.import_errors.values())}


def add_connection(name, uri):
    from airflow.models import Connection

    with create_session() as session:
        session.add(Connection(conn_id=name, uri=uri))


def run_dag(name, date, conf, late=None, timeout=None, timed_out_connection=None):
    """Run the DAG `name` with `dag.test`.

    `late` is a (source, destination) pair of paths to copy when a sensor is rescheduled. `timeout` is every task's
    execution timeout in seconds. The secrets backend times out on `timed_out_connection` until a task is retried.
    """

    def get_conn_value(self, conn_id, *args, **kwargs):
        retried_tasks_sql = """SELECT 1 FROM task_instance
            WHERE try_number > 1 AND run_id = (SELECT run_id FROM dag_run ORDER BY id DESC LIMIT 1)"""
        if conn_id == timed_out_connection and not fetch_rows(retried_tasks_sql):
            raise TimeoutError
        return original_get_conn_value(self, conn_id, *args, **kwargs)

    EnvironmentVariablesBackend.get_conn_value = get_conn_value
    reschedule_delays = []

    def copy_file_on_reschedule(self, reschedule_date):
        reschedule_delays.append((reschedule_date - datetime.now(timezone.utc)).total_seconds())
        shutil.copy(*late)
        original_reschedule_init(self, datetime.now(timezone.utc))

    exceptions.AirflowRescheduleException.__init__ = copy_file_on_reschedule
    bag = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
    assert not bag.import_errors, bag.import_errors
    dag = bag.dags[name]
    logical_date = datetime.fromisoformat(date) if date else None
    for task in dag.tasks:
        if timeout:
            task.execution_timeout = timedelta(seconds=timeout)
        if timed_out_connection:
            task.retry_delay = timedelta(0)
    if VERSION < (3, 2):
        # From Airflow 3.2, dag.test() registers the DAG.
        register_dags(bag)
    event_table = "asset_event" if VERSION >= (3, 0) else "dataset_event"
    ((last_event_id,),) = fetch_rows(f"SELECT coalesce(max(id), 0) FROM {event_table}")
    date_keyword = "logical_date" if VERSION >= (3, 0) else "execution_date"
    try:
        dag_run = dag.test(**{date_keyword: logical_date}, run_conf=conf)
    except exceptions.AirflowTaskTimeout:
        # In Airflow 2, dag.test() propagates the timeout.
        traceback.print_exc()
        return {"state": "failed"}
    events = fetch_rows(f"SELECT extra FROM {event_table} WHERE id > :id", id=last_event_id)
    run_key = {"dag": name, "run": dag_run.run_id}
    where_clause = "WHERE dag_id = :dag AND run_id = :run"
    return {
        "state": dag_run.state,
        "waits": reschedule_delays,
        "xcom": fetch_xcom_values(dag_run),
        "tasks": fetch_rows(f"SELECT task_id, state, try_number FROM task_instance {where_clause}", **run_key),
        "rendered": fetch_rows(f"SELECT rendered_fields FROM {RenderedTaskInstanceFields.__tablename__}"),
        "events": [json.loads(extra) for (extra,) in events],
    }


def register_dags(bag):
    if VERSION < (3, 0):
        bag.sync_to_db()
        return
    from airflow.dag_processing.bundles.manager import DagBundlesManager

    DagBundlesManager().sync_bundles_to_db()
    # "dags-folder" is the name of Airflow's default bundle.
    if VERSION < (3, 1):
        bag.sync_to_db("dags-folder", None)
    else:
        importlib.import_module("airflow.models.dagbag").sync_bag_to_db(bag, "dags-folder", None)


HANDLERS = {"parse": parse_dags, "connect": add_connection, "run": run_dag}

initdb()
for line in sys.stdin:
    action, environment, arguments = json.loads(line)
    os.environ.update(environment)
    reply = HANDLERS[action](**arguments)
    for name in environment:
        del os.environ[name]
    sys.stdout.flush()
    print(json.dumps(reply), file=reply_stream)
