FROM python:3.14-slim

WORKDIR /srv/psi-monitor
COPY pyproject.toml requirements.txt README.md LICENSE ./
# Airflow, with the drivers for its own PostgreSQL.
RUN pip install --no-cache-dir -c requirements.txt apache-airflow "psycopg[binary]" asyncpg

COPY psi_monitor psi_monitor
COPY dags dags
COPY sql sql
COPY templates templates
# The product has an environment of its own, so that neither moves the other's pins.
RUN python -m venv /opt/psi-monitor \
  && /opt/psi-monitor/bin/pip install --no-cache-dir -c requirements.txt ".[postgresql,chat,oauth2]"
COPY deploy deploy

RUN useradd --create-home airflow && install -d -o airflow /srv/state
USER airflow
