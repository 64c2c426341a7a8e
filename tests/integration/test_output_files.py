"""Output files are written atomically, and only to local paths."""

import os
import resource
import stat
import subprocess
from contextlib import contextmanager

import pytest

from psi_monitor import Monitor
from psi_monitor.errors import ConfigError
from psi_monitor.runtime.atomic_writes import write_atomically
from tests.support.project import COMMAND, make_model_settings, make_scores, run_cli

URL = "s3://key:hunter2@bucket/x"


@pytest.fixture
def measured_project(project, monkeypatch):
    monkeypatch.chdir(project.directory)
    project.start()
    project.run(make_scores("2025-02"))
    return project


def list_files(directory):
    return {path for path in directory.rglob("*") if path.is_file()}


@contextmanager
def limit_file_size(byte_count):
    """Simulate a full disk: a write beyond `byte_count` raises OSError, because Python ignores SIGXFSZ."""
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


def test_failed_write_keeps_old_content_and_names_destination(tmp_path):
    path = tmp_path / "page.html"
    path.write_text("old")
    with pytest.raises(OSError, match=r"page\.html"), limit_file_size(10):
        write_atomically(path, b"new" * 100)
    assert list_files(tmp_path) == {path}
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    "arguments",
    [
        ("report", "--from", "2025-02", "--out"),
        ("report", "--eml"),
        ("history", "--format", "xlsx", "--out"),
    ],
    ids=["pack", "eml", "xlsx"],
)
def test_directory_as_destination_leaves_no_partial_file(measured_project, arguments):
    (measured_project.directory / "existing").mkdir()
    stderr = measured_project(*arguments, "existing", code=1).err
    assert list(measured_project.directory.rglob("*.partial")) == []
    assert "existing: Is a directory" in stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("init", "data/2025-01.csv", "--config", "out/new.yaml"),
        ("dags", "out"),
        ("demo", "out"),
        ("history", "--format", "xlsx", "--out", "out/history.xlsx"),
        ("audit", "--period", "2025-02", "--out", "out"),
    ],
    ids=lambda arguments: arguments[0],
)
@pytest.mark.slow
def test_full_disk_leaves_no_truncated_file(measured_project, arguments):
    output_directory = measured_project.directory / "out"
    output_directory.mkdir()
    with limit_file_size(100):
        process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    stderr = process.communicate()[1]
    assert process.returncode == 1
    assert list_files(output_directory) == set()
    assert "File too large" in stderr


def test_write_follows_symlink_and_keeps_permissions(tmp_path):
    target = tmp_path / "target"
    link = tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert link.is_symlink()


def test_write_to_pipe_does_not_replace_it(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(path, b"content")
        assert reader.read() == b"content"


@pytest.mark.parametrize(
    ("settings", "setting_name"),
    [
        ({"reports": URL}, "reports"),
        ({"reports": "dbfs:/mnt/reports"}, "reports"),
        ({"templates": URL}, "templates"),
        ({"history": f"sqlite:///{URL}"}, "path"),
        ({"email": {"host": "127.0.0.1", "sender": "a@b.c", "to": "d@b.c", "ca_file": URL}}, "ca_file"),
        ({"models": [make_model_settings(source={"file": URL})]}, "source.file"),
        ({"models": [make_model_settings(source={"query_file": URL})], "warehouse": "sqlite:///w.db"}, "query_file"),
        ({"models": [make_model_settings(development={"bins": URL})]}, "bins"),
    ],
)
def test_url_as_path_setting_is_an_error(project, settings, setting_name):
    project.configure(**settings)
    project.load(make_scores("2025-01"))
    stderr = project("freeze", code=2).err
    assert setting_name in stderr
    assert "must be a local path" in stderr
    assert "hunter2" not in stderr
    assert {path.name for path in project.directory.iterdir()} == {"data", "monitor.yaml"}


@pytest.mark.parametrize(
    "command",
    [
        "report --eml URL",
        "report --from 2025-02 --out URL",
        "report --from 2025-02 --notes URL",
        "history --format xlsx --out URL",
        "audit --period 2025-02 --out URL",
        "freeze --bins URL",
        "status --config URL",
        "init data/2025-01.csv --config URL",
        "init URL --config new.yaml",
        "compare URL data/2025-01.csv",
        "compare data/2025-01.csv URL",
        "demo URL",
        "dags URL",
    ],
)
def test_url_as_path_argument_is_an_error(measured_project, command):
    stderr = run_cli(*command.replace("URL", URL).split(), code=2).err
    assert "must be a local path" in stderr
    assert "hunter2" not in stderr
    assert not (measured_project.directory / "s3:").exists()


def test_url_as_python_argument_is_an_error(measured_project):
    with pytest.raises(ConfigError, match="must be a local path"):
        Monitor.from_file().audit(period="2025-02", out=URL)


def test_url_as_cache_directory_is_an_error(measured_project, monkeypatch):
    monkeypatch.setenv("PSI_MONITOR_CACHE", URL)
    assert "PSI_MONITOR_CACHE must be a local path" in measured_project.run(make_scores("2025-03"), code=2).err


@pytest.mark.parametrize("directory", ["C:/reports", "run 10:30/reports", "out/s3:/reports"])
def test_local_path_may_contain_colon(project, directory):
    project.start(reports=directory)
    project.run(make_scores("2025-02"))
    assert (project.directory / directory / "index.html").is_file()
