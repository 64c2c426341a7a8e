"""Tests of upgrades in separate processes, with a modified copy of the package or with concurrent starts."""

import ast
import shutil
import subprocess

import pytest

from tests.support.histories import MODEL, restore_history
from tests.support.project import COMMAND, make_scores
from tests.support.servers import ROOT, execute_sql


def add_class_field(source, class_name, field_declaration):
    """Return `source` with `field_declaration` inserted after the last field of the class `class_name`."""
    (class_node,) = (node for node in ast.parse(source).body if getattr(node, "name", None) == class_name)
    last_field_line = max(node.end_lineno for node in class_node.body if isinstance(node, ast.AnnAssign))
    lines = source.splitlines()
    lines.insert(last_field_line, f"    {field_declaration}")
    return "\n".join(lines)


ALWAYS_VIOLATED_CHECK_SOURCE = """
def _evaluate_added_check(check, context):
    return [check.build_model_violation()] if check.model_limit else []

from psi_monitor.checks.definition import Limit
from psi_monitor.domain.status import Status

CHECKS["added"] = Check(
    name="added",
    category="data",
    scope="model",
    min_status=Status.CRITICAL,
    find_violations=_evaluate_added_check,
    limit=Limit("switch", default=True),
)
"""


LATER_RELEASE_PATCHES = {
    "new_rule": ("checks/policy.py", lambda source: add_class_field(source, "VariableRules", "added: int = 1")),
    "new_count": ("domain/counts.py", lambda source: add_class_field(source, "Histogram", "added: int = 0")),
    "new_check": ("checks/registry.py", lambda source: source + ALWAYS_VIOLATED_CHECK_SOURCE),
}


@pytest.mark.parametrize("patch_name", LATER_RELEASE_PATCHES)
def test_new_fields_and_checks_in_later_release_do_not_change_stored_records(project, tmp_path, patch_name):
    for directory_name in ("psi_monitor", "sql", "templates"):
        shutil.copytree(ROOT / directory_name, tmp_path / directory_name)
    relative_path, patch_source = LATER_RELEASE_PATCHES[patch_name]
    module_path = tmp_path / "psi_monitor" / relative_path
    module_path.write_text(patch_source(module_path.read_text("utf-8")), "utf-8")
    with (tmp_path / "templates" / "messages" / "en.yaml").open("a") as messages:
        messages.write("alarm_added: added\n")
    restore_history(project, "0001")
    project.configure(MODEL)
    # Omit the development rows, with which `freeze` would amend the baseline to add data quality checks.
    project.load(make_scores("2025-02", shift=0.5))
    for command in (["freeze"], ["run", "--period", "2025-02"], ["audit", "--period", "2025-02"]):
        subprocess.run([*COMMAND, *command, "--config", project.config], cwd=tmp_path, check=True)
    assert project.query("SELECT (SELECT count(*) FROM monitor_baselines), count(*) FROM monitor_runs") == [(1, 2)]


def test_concurrent_processes_migrate_once(project, new_history):
    url = new_history()
    project.configure(history=url)
    project.load(make_scores("2025-01"))
    processes = [subprocess.Popen([*COMMAND, "freeze", "--config", project.config]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0] * 3
    assert execute_sql(url, "SELECT version FROM monitor_baselines") == [(1,)]
