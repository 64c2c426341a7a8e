"""The Airflow task protocol: one line of JSON on standard input, one on standard output, and logs on standard error.

The task names, their parameter names and the reply's keys are shared with deployed DAG files.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from psi_monitor.cli.exit_codes import EXIT_FAILURE
from psi_monitor.cli.output import format_os_error, print_message
from psi_monitor.cli.verbose import print_log_records
from psi_monitor.config import load_config
from psi_monitor.config.document import expand_env_references
from psi_monitor.config.schema import Config
from psi_monitor.domain.periods import FREQUENCIES
from psi_monitor.domain.status import Status
from psi_monitor.errors import ConfigError, MonitorError, add_context, format_internal_error, join_messages
from psi_monitor.runtime.clock import get_system_time

if TYPE_CHECKING:
    from psi_monitor.monitor import Monitor

# Must equal PROTOCOL in the DAG file. Increment both when a request or a reply changes.
PROTOCOL = 2


class NonRetryableError(MonitorError):
    """An error for which a retry of the Airflow task would fail in the same way."""


def describe_schedule(config: Config) -> dict[str, Any]:
    """Return the settings that DAG parsing needs. They contain no secret, and no database is opened."""
    schedule = config.schedule
    frequencies = dict.fromkeys(model.frequency for model in config.models)
    mail_connection = config.email.connection if config.email else None
    shared_connection_ids = [_find_connection_id(config.history), _filter_connection_id(mail_connection)]
    warehouse_id_by_model = {
        model.name: _find_connection_id(model.warehouse or config.warehouse) for model in config.models
    }
    return {
        "calendars": {
            frequency.name: {
                "cron": frequency.format_cron_expression(
                    hour=schedule.hour, day=schedule.day, weekday=schedule.weekday
                ),
                "example": frequency.example,
            }
            for frequency in frequencies
        },
        "timezone": config.timezone,
        "parallel": config.parallel,
        "wait_hours": schedule.wait_hours,
        "poke_minutes": schedule.poke_minutes,
        "retries": schedule.retries,
        "connections": [name for name in shared_connection_ids if name],
        "warehouses": {model: name for model, name in warehouse_id_by_model.items() if name},
    }


def choose_period(config: Config, unit: str, asked: str | None, logical_date: str | None) -> str:
    timestamp = datetime.fromisoformat(logical_date) if logical_date else None
    return FREQUENCIES[unit].resolve_dag_run_period(asked, timestamp, get_system_time(), config.timezone)


def choose_models(config: Config, unit: str, asked: list[str] | None) -> list[str]:
    return [model.name for model in config.select_models(asked) if asked or model.period == unit]


def mark_history(config: Config) -> str:
    return _create_monitor(config).add_history_marker()


def measure_model(
    config: Config, *, model: str, period: str, may_wait: bool, send: bool | None, marker: str, **approval: str | None
) -> bool:
    """Measure one model's period. Return False, and measure nothing, while `may_wait` and the data is not ready."""
    monitor = _create_monitor(config, marker)
    # If the readiness query fails, `measure_periods` runs it again and stores the error.
    with suppress(MonitorError):
        if may_wait and not monitor.is_data_ready(model, period):
            return False
    for result in monitor.measure_periods([period], model, send=send, **approval):
        if result.problems:
            is_retryable = not result.is_config_error and result.status != Status.NO_DATA
            error_type = MonitorError if is_retryable else NonRetryableError
            raise error_type(add_context(f"{model}, {period}", join_messages(*result.problems)))
    return True


def publish_period(config: Config, *, period: str, models: list[str], send: bool | None, marker: str | None) -> None:
    """Write the pages and send the alerts.

    `marker` is None if `mark_history` failed. No model was measured in that case, and the reports say so.
    """
    if problems := _create_monitor(config, marker).publish_period(period, models, send=send).problems:
        raise MonitorError(join_messages(*problems))


def freeze_baselines(config: Config, models: list[str] | None, **approval: Any) -> None:
    for result in _create_monitor(config).freeze(models, **approval):
        summary = f"{result.model}: baseline {result.baseline_record.version} {result.action}."
        print_message(" ".join([summary, *result.warnings]))


_TASK_BY_NAME: dict[str, Callable[..., Any]] = {
    "describe": describe_schedule,
    "choose_period": choose_period,
    "choose_models": choose_models,
    "mark_history": mark_history,
    "measure": measure_model,
    "publish": publish_period,
    "freeze": freeze_baselines,
}


def _find_connection_id(address: SecretStr | None) -> str | None:
    # An unset environment variable is ignored here, and reported by the task that opens the connection.
    with suppress(ConfigError):
        if address and (text := expand_env_references(address.get_secret_value())).startswith("airflow://"):
            return _filter_connection_id(text.removeprefix("airflow://"))
    return None


def _filter_connection_id(name: str | None) -> str | None:
    """Return `name`, or None if it looks like a URL. A URL may contain a password, and Airflow logs unknown ids."""
    if not name or "://" in name or (":" in name and "@" in name):
        return None
    return name


def _create_monitor(config: Config, marker: str | None = None) -> Monitor:
    # Imported here, so that DAG parsing does not load SQLAlchemy.
    from psi_monitor.monitor import Monitor

    uri_by_connection_id: dict[str, str] = json.loads(os.environ.pop("PSI_MONITOR_CONNECTIONS"))

    def get_connection_uri(name: str) -> str:
        if name not in uri_by_connection_id:
            # Retryable, because Airflow also reports a secrets backend's timeout as "not found".
            raise MonitorError("cli.connection_not_found", name=name)
        return uri_by_connection_id[name]

    monitor = Monitor(config, get_connection_uri)
    if marker and not monitor.has_history_marker(marker):
        raise NonRetryableError("cli.history_not_shared")
    return monitor


def _handle_request(request: dict[str, Any]) -> dict[str, Any]:
    try:
        if request["protocol"] != PROTOCOL:
            raise NonRetryableError("cli.protocol_mismatch", actual=request["protocol"], expected=PROTOCOL)
        task = _TASK_BY_NAME[request["task"]]
        return {"result": task(load_config(request["config"]), **request["arguments"])}
    except MonitorError as error:
        return {"error": str(error), "hopeless": isinstance(error, NonRetryableError)}
    except OSError as error:
        return {"error": format_os_error(error), "hopeless": False}
    except Exception as error:
        if os.environ.get("PSI_MONITOR_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        return {"error": format_internal_error(error), "hopeless": False}


def _exit_when_stdin_closes() -> None:
    """Exit when standard input closes, which means that the parent Airflow task has ended.

    An exit at any point leaves the history intact.
    """
    os.read(0, 1)
    os._exit(EXIT_FAILURE)


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
    with os.fdopen(os.dup(1), "w") as reply_stream, print_log_records():
        # Redirect standard output to the log, so that a driver's output cannot corrupt the reply.
        os.dup2(2, 1)
        print("", json.dumps(_handle_request(request)), sep="\n", file=reply_stream)


if __name__ == "__main__":
    main()
