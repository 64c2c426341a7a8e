import os
import shutil
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import servers
from tests.support.caches import install_caches
from tests.support.clock import ShiftedClock
from tests.support.engines import ENGINES, Engine
from tests.support.mailbox import Mailbox
from tests.support.project import Project, needs_shared_data, run_cli

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["PSI_MONITOR_DEBUG"] = "1"
install_caches()


@pytest.fixture(scope="session", autouse=True)
def isolate_cache_directory(tmp_path_factory):
    os.environ["PSI_MONITOR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        uses_large_data = "demo" in item.fixturenames or needs_shared_data.mark in item.iter_markers()
        if item.path.parent.name == "e2e" or uses_large_data or needs_other_engine(item):
            item.add_marker("slow")


def needs_other_engine(item):
    """Return whether `item` runs on an engine other than SQLite, the one engine of the fast tier."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    backends = {value for value in parameters if isinstance(value, str) and value in (*ENGINES, "csv")}
    if backends and {"server", "new_history", "request"} & set(item.fixturenames):
        return not backends <= {"sqlite", "csv"}
    return "server" in item.fixturenames


@contextmanager
def skip_if_not_installed(name):
    """Skip the test if the server `name` is not installed. Fail instead if PSI_TEST_REQUIRE lists it, as in CI."""
    try:
        yield
    except servers.NotInstalledError as error:
        if name in os.environ.get("PSI_TEST_REQUIRE", "").split():
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def server():
    """Yield a function that returns a server's URL, and starts the server on first use."""
    with ExitStack() as stack:
        urls = {}

        def get_url(name):
            if name not in urls:
                with skip_if_not_installed(name):
                    urls[name] = stack.enter_context(getattr(servers, f"start_{name}")())
            return urls[name]

        yield get_url


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ENGINES])
def engine(request, server, tmp_path):
    name = request.param
    return Engine(name, f"{name}:///{tmp_path / 'warehouse.db'}" if name in ("sqlite", "duckdb") else server(name))


@pytest.fixture
def new_postgresql(server):
    def create_database():
        url = server("postgresql")
        name = f"db_{uuid.uuid4().hex}"
        servers.execute_sql(url, f"CREATE DATABASE {name}")
        return f"{url.rpartition('/')[0]}/{name}"

    return create_database


@pytest.fixture(params=["sqlite", "postgresql"])
def new_history(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("new_postgresql")
    return lambda: f"sqlite:///{tmp_path / uuid.uuid4().hex}.db"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def set_clock(monkeypatch):
    """Return a function that sets the default clock, also of the in-process CLI, to an ISO date or time in UTC."""

    def set_current_time(iso_time):
        start_time = datetime.fromisoformat(iso_time).replace(tzinfo=UTC)
        monkeypatch.setattr("psi_monitor.runtime.clock.datetime", ShiftedClock(start_time))

    return set_current_time


@pytest.fixture
def mailbox():
    with Mailbox() as smtp_server:
        yield smtp_server


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"))
    project.printed = run_cli("demo", project.directory)
    return project


@pytest.fixture
def demo_copy(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo.directory, tmp_path / "demo"))
    return Project(Path.cwd())
