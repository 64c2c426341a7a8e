"""Secrets in the configuration never appear in output, logs, reports or the history."""

import logging

import pytest
import yaml

from psi_monitor.config import document
from psi_monitor.connections.urls import resolve_database_url
from tests.support.project import make_model_settings, make_scores, run_cli
from tests.support.servers import execute_sql, find_free_port

SECRET = "hunter2Tr0ub4dor"


def test_secret_is_absent_from_output_logs_reports_and_history(project, new_postgresql, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("SECRET", f"{SECRET}@/:#")
    closed_address = f"127.0.0.1:{find_free_port()}"
    server_url = new_postgresql()
    execute_sql(server_url, "SELECT 1")
    warehouse_urls = [
        f"postgresql://user:${{SECRET}}@{closed_address}/db",
        f"postgresql://user@{closed_address}/db?password={SECRET}",
        f"mysql://user:{SECRET}@{closed_address}/db",
        f"postgresql://user:{SECRET}@{SECRET}@{closed_address}/db",
        f"nonsense://user:{SECRET}@{closed_address}/db",
        f"user:{SECRET}@{closed_address}",
        server_url.replace("postgres@", "nobody:${SECRET}@"),
    ]
    model_names = [f"m{index}" for index in range(len(warehouse_urls))]
    project.start(*map(make_model_settings, model_names))
    email = {"host": "127.0.0.1", "port": find_free_port(), "username": "u", "password": "${SECRET}"}
    models = [
        make_model_settings(name, source={"table": "t"}, warehouse=url)
        for name, url in zip(model_names, warehouse_urls, strict=True)
    ]
    project.configure(
        *models,
        email=email | {"sender": "a@example.com", "to": "b@example.com"},
        chat=[
            {"name": "team", "url": f"json://{closed_address}/{SECRET}"},
            {"name": "typo", "url": f"nothing://{SECRET}"},
        ],
    )
    outputs = [project.run(make_scores("2025-02"), code=2), project("check", code=2), project("send", code=1)]
    project("audit", "--model", "m0", "--period", "2025-02")
    assert {row["status"] for row in project.query_history()} == {"failed"}
    project.configure(history=warehouse_urls[0])
    outputs.append(project("history", code=1))
    project.config.unlink()
    file_contents = [path.read_bytes().decode("latin-1") for path in project.directory.rglob("*") if path.is_file()]
    texts = [*map(repr, outputs), caplog.text, *file_contents]
    assert not [text[:200] for text in texts if SECRET in text]


@pytest.mark.parametrize(
    "config_text", [f"warehouse: [{SECRET}", f"warehouse: [{SECRET}]", f"email: {{pasword: {SECRET}}}"]
)
def test_configuration_error_omits_value(project, config_text):
    project.config.write_text(config_text)
    assert SECRET not in project("check", code=2).err


MODELS_YAML = "models: [{name: m, source: {file: a.csv}, period_column: p}]\n"
EMAIL_YAML_PREFIX = MODELS_YAML + "email: {host: 127.0.0.1, port: 1, username: u, sender: a@b, to: c@d, "


@pytest.mark.parametrize("loader", [document._LOADER, yaml.BaseLoader])
@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (EMAIL_YAML_PREFIX + "password:SECRET}", 'line 2: "password:" needs a space'),
        (EMAIL_YAML_PREFIX + "password:SECRET, password:SECRET}", "needs a space"),
        (EMAIL_YAML_PREFIX + "pasword:SECRET}", 'Did you mean "password"?'),
        (EMAIL_YAML_PREFIX + "pasword:SECRET, pasword:SECRET}", "duplicate key"),
        (EMAIL_YAML_PREFIX + "password=SECRET}", "unknown key"),
        (EMAIL_YAML_PREFIX + "password SECRET}", "unknown key"),
        (EMAIL_YAML_PREFIX + "passwordSECRET}", "unknown key"),
        (EMAIL_YAML_PREFIX + "SECRET}", 'unknown key after "to"'),
        (
            EMAIL_YAML_PREFIX + "password: ab,SECRET}",
            'line 2: the value of "password" ends at a comma. Put it in quotes',
        ),
        (EMAIL_YAML_PREFIX + "password: ab, SECRET}", "in quotes"),
        (EMAIL_YAML_PREFIX + "password: ,SECRET}", "in quotes"),
        (EMAIL_YAML_PREFIX + "password: ab,SECRET,SECRET}", "in quotes"),
        (EMAIL_YAML_PREFIX + "password: ab,level}", "in quotes"),
        (EMAIL_YAML_PREFIX + "password: ab,SECRET: cd}", 'unknown key after "password"'),
        (EMAIL_YAML_PREFIX + "client_secret:SECRET}", '"client_secret:" needs a space'),
        (EMAIL_YAML_PREFIX + "client_secret: ab,SECRET}", "in quotes"),
        (EMAIL_YAML_PREFIX + "client_secret: ,SECRET}", "in quotes"),
        (EMAIL_YAML_PREFIX + "client_secret: ab,SECRET: cd}", 'unknown key after "client_secret"'),
        (EMAIL_YAML_PREFIX + "password: *SECRET}", "undefined alias"),
        (EMAIL_YAML_PREFIX + "password: !SECRET!x y}", "tag handle"),
        (EMAIL_YAML_PREFIX + "password: 'ab${SECRET}cd'}", "is not set"),
        (EMAIL_YAML_PREFIX + "pasword: 'ab${SECRET}cd'}", "is not set"),
        (MODELS_YAML + "email: {host: 127.0.0.1, to: c@d, sender: a@b password:SECRET}", "needs a space"),
        (MODELS_YAML + "timezone: UTC\n  warehouse:mysql://u:SECRET@127.0.0.1/db", "needs a space"),
        (MODELS_YAML + "email: {connection: 'smtp://u:SECRET@127.0.0.1', to: c@d, sender: a@b}", "got a URL"),
        (MODELS_YAML + "chat: {name: a, url:json://127.0.0.1/SECRET}", "needs a space"),
        (MODELS_YAML + "chat: {name: a, url: json://127.0.0.1/a,SECRET}", "in quotes"),
        (MODELS_YAML + "chat: {name: a, json://127.0.0.1/SECRET}", "unknown key"),
        (MODELS_YAML + "mysql://u:SECRET@127.0.0.1/db: x", "unknown key"),
        ("models: [{name: m, warehouse: mysql://u:a,SECRET@127.0.0.1/db}]", "in quotes"),
        ("models: [{name: m, variables: {warehouse:mysql://u:SECRET@127.0.0.1/db: 3}}]", "needs a space"),
    ],
)
def test_secret_misparsed_by_yaml_is_omitted_from_error(project, monkeypatch, loader, text, expected_message):
    monkeypatch.setattr(document, "_LOADER", loader)
    project.config.write_text(text.replace("SECRET", SECRET))
    output = project("check", code=2)
    assert SECRET not in output.out + output.err
    assert expected_message in output.out + output.err


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (EMAIL_YAML_PREFIX + "pasword: x}", 'unknown key "pasword". Did you mean "password"?'),
        (EMAIL_YAML_PREFIX + "password: x,levl: watch}", 'unknown key "levl". Did you mean "level"?'),
        (MODELS_YAML + "colour: red", 'unknown key "colour". Known keys:'),
        (MODELS_YAML + "query timeout: 5", 'Did you mean "query_timeout"?'),
        (MODELS_YAML + "schedule: {day:5}", 'Did you mean "day"? A colon needs a space after it.'),
        (EMAIL_YAML_PREFIX + "password: '${not_set}'}", "${not_set}"),
        (MODELS_YAML + "history: postgresql://u:${NOT_SET}@127.0.0.1/db", "${NOT_SET}"),
    ],
)
def test_error_next_to_secret_still_names_key_or_reference(project, text, expected_message):
    project.config.write_text(text)
    output = project("check", code=2)
    assert expected_message in output.out + output.err


def test_init_writes_no_password(new_postgresql, tmp_path):
    url = new_postgresql()
    execute_sql(
        url, "CREATE TABLE scores AS SELECT DATE '2025-01-01' + n AS day, random() AS x FROM generate_series(1, 200) n"
    )
    url_with_password = url.replace("postgres@", f"postgres:{SECRET}@")
    run_cli("init", "scores", "--warehouse", url_with_password, "--config", tmp_path / "m.yaml")
    assert "warehouse: ${WAREHOUSE_URL}" in (tmp_path / "m.yaml").read_text()


@pytest.mark.parametrize(
    ("uri", "expected_driver", "expected_query"),
    [
        ("postgres://u:p%40@h:5432/db?sslmode=require", "postgresql+psycopg", {"sslmode": "require"}),
        (
            "mysql://u:p%40@h/db?__extra__=%7B%22ssl%22%3A+%7B%22ca%22%3A+%22c.pem%22%7D%7D",
            "mysql+pymysql",
            {"ssl_ca": "c.pem"},
        ),
    ],
)
def test_airflow_connection_keeps_tls_settings(uri, expected_driver, expected_query):
    url = resolve_database_url("airflow://warehouse", None, lambda _: uri)
    assert url.drivername == expected_driver
    assert url.password == "p@"
    assert dict(url.query) == expected_query
