"""Tests that the documentation's examples run, and that it covers every command, option and setting."""

import re

import pytest
import typer

from psi_monitor.cli.commands import app
from psi_monitor.config import load_config
from psi_monitor.domain.settings import Settings
from tests.support.documentation import PAGES, extract_examples
from tests.support.project import make_model_settings
from tests.support.servers import ROOT


def list_pages_with_examples(language):
    return [page for page in PAGES if extract_examples(language, page)]


@pytest.mark.parametrize("page", list_pages_with_examples("python"))
def test_python_examples_run(demo_copy, page):
    exec("\n".join(extract_examples("python", page)), {})


@pytest.mark.parametrize("page", list_pages_with_examples("yaml"))
def test_yaml_examples_are_valid_configurations(project, page):
    for text in extract_examples("yaml", page):
        project.config.write_text(text, "utf-8")
        assert load_config(project.config).models


def test_sql_example_returns_rows(demo_copy):
    assert [len(demo_copy.query(sql)) for sql in extract_examples("sql", "history.md")] == [18]


def test_bin_table_example_can_be_frozen(project):
    (project.directory / "bins.csv").write_text(extract_examples("csv", "files.md")[0])
    project.configure(make_model_settings(development={"bins": "bins.csv"}, score=None, variables=[]))
    assert [(row["variables"], row["rows"]) for row in project("freeze", "--format", "json").rows] == [(2, 10_000)]


def test_every_command_and_option_is_documented():
    commands = typer.main.get_command(app).commands
    option_names = set()
    for command in commands.values():
        for parameter in command.params:
            option_names.update(name for name in parameter.opts if name.startswith("-"))
    assert {name for name in commands if f"\n## {name}\n" not in PAGES["commands.md"]} == set()
    assert option_names - set(re.findall(r"--[a-z-]+", PAGES["commands.md"])) == set()


def collect_setting_keys(settings_class):
    """Return the YAML keys of `settings_class` and of all its subclasses."""
    keys = {field.alias or name for name, field in settings_class.model_fields.items()}
    for subclass in settings_class.__subclasses__():
        keys |= collect_setting_keys(subclass)
    return keys


def test_every_setting_is_documented():
    documented_keys = set(re.findall(r"`(\w+)[`:]", PAGES["configuration.md"]))
    # The exceptions are fields of the stored policy, which are not configuration keys.
    assert collect_setting_keys(Settings) - documented_keys == {
        "rules",
        "rules_by_variable",
        "pooling",
        "requires_volume_significance",
        "context_variables",
    }


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_and_anchors_exist(page):
    page_directory = ROOT if page == "README.md" else ROOT / "docs"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = page_directory / (target or page)
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        heading_anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert anchor in heading_anchors
