"""Tests that code outside `checks/` uses a check's declared properties, and never its name."""

import ast
import re
from pathlib import Path

import pytest

from psi_monitor.checks.registry import CHECKS

ROOT = Path(__file__).parents[3]
PACKAGE_DIRECTORY = ROOT / "psi_monitor"
# A migration describes the checks of its own release.
EXEMPT_DIRECTORIES = (PACKAGE_DIRECTORY / "checks", PACKAGE_DIRECTORY / "history" / "migrations")
QUOTED_CHECK_NAME = re.compile(rf"""['"]%?({"|".join(CHECKS)})%?['"]""")
# Literals that only share a check's name, by module.
HOMONYMS = {
    # Result columns.
    "api/baseline.py": {"missing_rate"},
    "api/results.py": {"missing_rate"},
    "monitor.py": {"missing_rate"},
    "domain/results.py": {"missing_rate", "psi_present"},
    "evaluation/psi_status.py": {"missing_rate", "psi_present"},
    # The kind or label of a bin, and the role of a histogram.
    "domain/bins.py": {"unseen"},
    "baselines/fitting.py": {"unseen"},
    "api/samples.py": {"unseen"},
    # Stored keys.
    "serialization/baselines.py": {"duplicates"},
    "serialization/counts.py": {"unseen"},
}


def find_check_names(source):
    """Return the check names that `source` compares with, matches, lists in a collection or looks up in `CHECKS`."""
    operands = []
    subscripts = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Subscript(value=ast.Name(id="CHECKS")):
                operands.append(node.slice)
            case ast.Subscript():
                subscripts.add(node.slice)
            case ast.Compare():
                operands += [node.left, *node.comparators]
            case ast.Dict():
                operands += node.keys
            case ast.Set() | ast.List() | ast.Tuple() if node not in subscripts:
                operands += node.elts
            case ast.MatchValue():
                operands.append(node.value)
    return {node.value for node in operands if isinstance(node, ast.Constant) and node.value in CHECKS}


@pytest.mark.parametrize(
    "source",
    [
        'name == "tail"',
        '"tail" in result.alarms',
        'names = ("tail", other)',
        'alarms <= {"tail"}',
        'actions = {"tail": action}',
        'CHECKS["tail"]',
        'match name:\n    case "tail": pass',
    ],
)
def test_branch_on_check_name_is_detected(source):
    assert find_check_names(source) == {"tail"}


def test_no_module_outside_checks_branches_on_a_check_name():
    names_by_module = {}
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        source = path.read_text("utf-8")
        if any(map(path.is_relative_to, EXEMPT_DIRECTORIES)) or not QUOTED_CHECK_NAME.search(source):
            continue
        if names := find_check_names(source):
            names_by_module[path.relative_to(PACKAGE_DIRECTORY).as_posix()] = names
    assert names_by_module == HOMONYMS


def test_no_template_or_query_branches_on_a_check_name():
    paths = [*(ROOT / "templates").rglob("*.j2"), *(ROOT / "sql").rglob("*.sql")]
    assert paths
    for path in paths:
        text_without_message_keys = re.sub(r"\bt\('\w+'", "", path.read_text("utf-8"))
        assert not QUOTED_CHECK_NAME.findall(text_without_message_keys), path
