"""Starts real servers on loopback, each on a free port with its data in a temporary directory. Each yields its URL."""

import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"


class NotInstalledError(Exception):
    pass


def find_program(name, *directories):
    program_path = shutil.which(name, path=os.pathsep.join([*map(str, directories), os.environ["PATH"]]))
    if not program_path:
        raise NotInstalledError(f"{name} is not installed")
    return program_path


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def create_temporary_directory():
    with tempfile.TemporaryDirectory(prefix="psi-", ignore_cleanup_errors=True) as directory:
        yield Path(directory)


@contextmanager
def run_process(command, log, stop=signal.SIGTERM, **options):
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, cwd=log.parent, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        process.send_signal(stop)
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def wait_until(ready, process, log, seconds=240):
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(Exception):
            if ready():
                return
        time.sleep(0.3)
    raise RuntimeError(f"The server did not start:\n{log.read_text(errors='replace')[-3000:]}")


def execute_sql(url, *statements):
    """Execute `statements` on one connection, and return the rows of the last."""
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        if url.startswith("postgresql"):
            connection.execution_options(isolation_level="AUTOCOMMIT")
        for statement in statements:
            result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            rows = result.fetchall() if result.returns_rows else []
        connection.commit()
    return rows


@contextmanager
def start_postgresql():
    search_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    bin_directory = Path(find_program("initdb", *search_directories)).parent
    # PostgreSQL refuses to run as root.
    user_options = {"user": "postgres"} if os.geteuid() == 0 else {}
    with create_temporary_directory() as directory:
        if user_options:
            shutil.chown(directory, "postgres")
        data_directory = directory / "data"
        log = directory / "log"
        port = find_free_port()
        init_command = [
            bin_directory / "initdb",
            "-A",
            "trust",
            "-U",
            "postgres",
            "-E",
            "UTF8",
            "--no-sync",
            data_directory,
        ]
        subprocess.run(init_command, check=True, capture_output=True, cwd=directory, **user_options)
        command = [
            bin_directory / "postgres",
            "-D",
            data_directory,
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-k",
            directory,
            "-F",
        ]
        url = f"postgresql+psycopg://postgres@127.0.0.1:{port}/postgres"
        with run_process(command, log, signal.SIGINT, **user_options) as process:
            wait_until(lambda: execute_sql(url, "SELECT 1"), process, log)
            yield url


@contextmanager
def start_mariadb(*options):
    server = find_program("mariadbd", "/usr/sbin")
    installer = find_program("mariadb-install-db")
    with create_temporary_directory() as directory:
        log = directory / "log"
        port = find_free_port()
        base_arguments = ["--no-defaults", f"--datadir={directory / 'data'}"]
        if os.geteuid() == 0:
            base_arguments.append("--user=root")
        subprocess.run(
            [installer, *base_arguments, "--auth-root-authentication-method=normal"], check=True, capture_output=True
        )
        command = [
            server,
            *base_arguments,
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={directory / 'socket'}",
        ]
        url = f"mariadb+pymysql://root@127.0.0.1:{port}/test"
        with run_process([*command, "--character-set-server=utf8mb4", *options], log) as process:
            wait_until(lambda: execute_sql(url, "ALTER DATABASE test CHARACTER SET utf8mb4", "SELECT 1"), process, log)
            yield url


@contextmanager
def start_mysql():
    server = TOOLS / "mysql" / "bin" / "mysqld"
    if not server.exists():
        raise NotInstalledError("MySQL is not installed: make mysql")
    with create_temporary_directory() as directory:
        log = directory / "log"
        port = find_free_port()
        base_arguments = [server, "--no-defaults", f"--datadir={directory / 'data'}"]
        if os.geteuid() == 0:
            base_arguments.append("--user=root")
        subprocess.run([*base_arguments, "--initialize-insecure"], check=True, capture_output=True)
        network_options = [
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={directory / 'socket'}",
            "--mysqlx=OFF",
        ]
        url = f"mysql+pymysql://root@127.0.0.1:{port}/"
        with run_process(
            [*base_arguments, *network_options, "--skip-log-bin", "--innodb-flush-log-at-trx-commit=0"], log
        ) as process:
            wait_until(lambda: execute_sql(url, "CREATE DATABASE test CHARACTER SET utf8mb4", "SELECT 1"), process, log)
            yield f"{url}test"


@contextmanager
def start_clickhouse():
    """Start an in-process ClickHouse. Its tables persist only while a connection is open."""
    if not importlib.util.find_spec("chdb"):
        raise NotInstalledError("ClickHouse is not installed: pip install chdb")
    url = "clickhousedb://?interface=chdb"
    with sa.create_engine(url, poolclass=sa.NullPool).connect():
        yield url


@contextmanager
def start_spark(workers=0):
    """Start a Spark Thrift server. If `workers` > 0, run it on a standalone cluster with that many workers."""
    home = next(TOOLS.glob("spark/lib/python*/site-packages/pyspark"), None)
    if home is None:
        raise NotInstalledError("Spark is not installed: make spark")
    find_program("java")
    with create_temporary_directory() as directory, ExitStack() as stack:
        log = directory / "log"
        port = find_free_port()
        master = "local[2]"
        environment = os.environ | {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "TZ": "UTC"}

        def start_script(script, *arguments):
            return stack.enter_context(run_process([home / "bin" / script, *arguments], log, env=environment))

        if workers:
            master_port = find_free_port()
            master = f"spark://127.0.0.1:{master_port}"
            environment |= {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false", "SPARK_SCALA_VERSION": "2.13"}
            network_options = ["--host", "127.0.0.1", "--webui-port", 0]
            start_script(
                "spark-class", "org.apache.spark.deploy.master.Master", *network_options, "--port", master_port
            )
            for index in range(workers):
                resource_options = ["--cores", 1, "--memory", "3g", "--work-dir", directory / f"worker{index}"]
                start_script(
                    "spark-class", "org.apache.spark.deploy.worker.Worker", *network_options, *resource_options, master
                )
        settings = {
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.executor.memory": "3g",
            "spark.local.dir": directory,
            "spark.sql.shuffle.partitions": 2,
            "spark.sql.catalogImplementation": "hive",
            "spark.hadoop.hive.server2.thrift.bind.host": "127.0.0.1",
            "spark.hadoop.hive.server2.thrift.port": port,
        }
        process = start_script(
            "spark-submit",
            *("--master", master, "--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"),
            *(part for name, value in settings.items() for part in ("--conf", f"{name}={value}")),
            "spark-internal",
        )
        url = f"hive://127.0.0.1:{port}/default"
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, process, log)
        wait_until(lambda: execute_sql(url, "SELECT 1"), process, log)
        if workers:
            wait_until(lambda: log.read_text().count("Launch command") >= workers, process, log)
        yield url


@contextmanager
def start_trino():
    plugin = next(TOOLS.glob("trino/opt/*/plugin/memory"), None)
    if plugin is None:
        raise NotInstalledError("Trino is not installed: make trino")
    with create_temporary_directory() as directory:
        log = directory / "log"
        port = find_free_port()
        (directory / "etc" / "catalog").mkdir(parents=True)
        (directory / "plugin").mkdir()
        (directory / "plugin" / "memory").symlink_to(plugin.resolve())
        files = {
            "node.properties": [
                "node.environment=test",
                f"node.data-dir={directory / 'data'}",
                "node.bind-ip=127.0.0.1",
                "node.internal-address=127.0.0.1",
            ],
            "config.properties": [
                "coordinator=true",
                f"http-server.http.port={port}",
                f"discovery.uri=http://127.0.0.1:{port}",
                f"plugin.dir={directory / 'plugin'}",
            ],
            "jvm.config": ["-Xmx3G", "-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8"],
            "catalog/memory.properties": ["connector.name=memory"],
        }
        for name, lines in files.items():
            (directory / "etc" / name).write_text("\n".join(lines))
        bin_directory = (TOOLS / "trino" / "bin").resolve()
        environment = os.environ | {"PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"}
        url = f"trino://test@127.0.0.1:{port}/memory/default"
        with run_process(
            ["sh", bin_directory / "trino-server", "run", "--etc-dir", directory / "etc"], log, env=environment
        ) as process:
            wait_until(lambda: execute_sql(url, "CREATE TABLE IF NOT EXISTS started AS SELECT 1 AS one"), process, log)
            # Trino accepts CREATE TABLE before its node has registered to run scans.
            wait_until(lambda: execute_sql(url, "SELECT one, count(*) FROM started GROUP BY one"), process, log)
            yield url
