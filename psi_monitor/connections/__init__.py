"""Resolves configured URLs and Airflow Connections, and redacts their secrets from messages."""
