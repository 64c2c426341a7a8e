#!/bin/sh
# Starts one service of docker-compose.yaml, in a container or as a local process.
set -eu

case "$1" in
  setup)
    airflow db migrate
    "$PSI_MONITOR_PYTHON" "$(dirname "$0")/seed.py"
    "$PSI_MONITOR_PYTHON" -P -m psi_monitor freeze --config "$PSI_MONITOR_CONFIG"
    "$PSI_MONITOR_PYTHON" -P -m psi_monitor dags "$AIRFLOW__CORE__DAGS_FOLDER"
    ;;
  api-server | dag-processor) exec airflow "$1" ;;
  # The services share the folder of logs, so the scheduler need not serve them.
  scheduler) exec airflow scheduler --skip-serve-logs ;;
  api-server-health)
    exec python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$AIRFLOW__API__PORT/api/v2/monitor/health')"
    ;;
  *) echo "There is no service \"$1\"." >&2; exit 2 ;;
esac
