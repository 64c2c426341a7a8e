# Airflow with the demo's warehouse. Run `make .env` once for random secrets, then `docker compose up --build`.
name: psi-monitor

x-airflow: &airflow
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment:
    AIRFLOW_HOME: /srv/state/airflow
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__DAGS_FOLDER: /srv/state/dags
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make .env}
    AIRFLOW__API__HOST: 0.0.0.0
    AIRFLOW__API__PORT: "8080"
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make .env}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make .env}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://postgres:${POSTGRES_PASSWORD:?run make .env}@postgres:5432/postgres
    AIRFLOW_CONN_WAREHOUSE: postgres://postgres:${POSTGRES_PASSWORD}@postgres:5432/warehouse
    AIRFLOW_CONN_HISTORY: postgres://postgres:${POSTGRES_PASSWORD}@postgres:5432/history
    AIRFLOW_CONN_MAIL: smtp://mailpit:1025?disable_tls=true&disable_ssl=true
    PSI_MONITOR_CONFIG: /srv/state/monitor/monitor.yaml
    PSI_MONITOR_PYTHON: /opt/psi-monitor/bin/python
  volumes: ["state:/srv/state"]
  depends_on:
    setup: {condition: service_completed_successfully}
  restart: unless-stopped

x-patience: &patience {interval: 15s, timeout: 30s, retries: 8, start_period: 30s}

services:
  postgres:
    image: postgres:15.10-bookworm
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {<<: *patience, test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]}
    restart: unless-stopped

  mailpit:
    image: axllent/mailpit:v1.29.5
    environment:
      MP_DISABLE_VERSION_CHECK: "true"
    ports: ["127.0.0.1:8025:8025"]
    healthcheck: {<<: *patience, test: [CMD, /mailpit, readyz]}
    restart: unless-stopped

  setup:
    <<: *airflow
    command: [sh, deploy/start.sh, setup]
    depends_on:
      postgres: {condition: service_healthy}
      mailpit: {condition: service_healthy}
    restart: "no"

  api-server:
    <<: *airflow
    command: [sh, deploy/start.sh, api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck: {<<: *patience, test: [CMD, sh, deploy/start.sh, api-server-health]}

  dag-processor:
    <<: *airflow
    command: [sh, deploy/start.sh, dag-processor]
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob]}

  scheduler:
    <<: *airflow
    command: [sh, deploy/start.sh, scheduler]
    depends_on:
      api-server: {condition: service_healthy}
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --job-type, SchedulerJob]}

volumes:
  postgres:
  state:
