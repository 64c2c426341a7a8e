"""Renders a source's profile as a commented YAML configuration."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

import sqlalchemy as sa

from psi_monitor.binning.fitting import (
    count_rows_by_category,
)
from psi_monitor.commands.init.arguments import SourceSettings
from psi_monitor.commands.init.profiling import SourceProfile
from psi_monitor.commands.init.suggestions import Suggestion, find_key_column, suggest_settings
from psi_monitor.connections.urls import is_file_database
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from psi_monitor.sources.column_roles import is_outcome_name

_MAX_LABEL_SAMPLE_SIZE = 10_000


def render_config(profile: SourceProfile, model_name: str, config_directory: Path) -> str:
    """Return the text of a configuration file, with paths relative to `config_directory`."""
    lines = [
        *_render_global_settings(profile, config_directory),
        "models:",
        *_render_model_settings(profile, model_name, config_directory),
        *_render_score_and_variables(profile),
        *_render_outcome_hint(profile),
    ]
    return "\n".join(lines) + "\n"


def _render_global_settings(profile: SourceProfile, config_directory: Path) -> list[str]:
    date_options = profile.settings.date_options
    lines = ["# Read this through, then run: psi-monitor freeze"]
    if profile.settings.warehouse:
        lines.append(f"warehouse: {_format_warehouse_setting(profile.settings.warehouse, config_directory)}")
    if date_options.timezone:
        lines.append(
            f"timezone: {date_options.timezone}  # inferred from {_format_yaml_string(profile.period_column)}; "
            f"it decides each row's {date_options.frequency.name}"
        )
    lines.append("# email: {host: smtp.example.com, sender: model-risk@example.com, to: [risk-committee@example.com]}")
    return lines


def _render_model_settings(profile: SourceProfile, model_name: str, config_directory: Path) -> list[str]:
    date_options = profile.settings.date_options
    period_unit = date_options.frequency.name
    period_column = _format_yaml_string(profile.period_column)
    lines = [
        f"  - name: {_format_yaml_string(model_name)}",
        f"    source: {_format_source_setting(profile.settings, config_directory)}",
        f"    period_column: {period_column}  # rows from {profile.periods[0]} to {profile.periods[-1]}",
    ]
    if date_options.frequency is not MONTHLY_FREQUENCY:
        lines.append(f"    period: {period_unit}")
    if date_options.order:
        lines.append(f"    date_order: {date_options.order}")
    if date_options.format:
        lines.append(f"    date_format: {_format_yaml_string(date_options.format)}")
    lines.append(
        f"    development: {{from: {profile.first_development_period}, to: {profile.last_development_period}}}"
        f"  # set these to the {period_unit}s that the model was built on"
    )
    if key_column := find_key_column(profile):
        lines.append(
            f"    key: {_format_yaml_string(key_column)}"
            f"  # unique in each {period_unit}, so rows that are loaded twice will show"
        )
    return lines


def _render_score_and_variables(profile: SourceProfile) -> list[str]:
    score_lines = []
    variable_lines = []
    for column, values in profile.sample.columns.items():
        if column == profile.period_column:
            continue
        name = _format_yaml_string(column)
        is_date = column in profile.date_columns
        suggestion = Suggestion(None, "a date") if is_date else suggest_settings(column, values)
        if suggestion.settings is None:
            variable_lines.append(f"      # {name} is left out: {suggestion.reason}")
        elif column == profile.score_column:
            mapping = _format_yaml_mapping([f"column: {name}", *suggestion.settings])
            score_lines.append(f"    score: {mapping}  # {suggestion.reason}")
        else:
            variable_lines.append(f"      {name}: {_format_yaml_mapping(suggestion.settings)}  # {suggestion.reason}")
    for column, file in profile.file_by_absent_column.items():
        if column != profile.score_column:
            name = _format_yaml_string(column)
            variable_lines.append(f"      # {name} is left out: {_format_yaml_string(file)} lacks it")
    return [*score_lines, "    variables:", *variable_lines]


def _render_outcome_hint(profile: SourceProfile) -> list[str]:
    """Return a commented-out `outcomes` setting for the first column with an outcome's name, if there is one."""
    column = next(filter(is_outcome_name, profile.columns), None)
    if column is None:
        return []
    labels = count_rows_by_category(profile.sample.columns[column][:_MAX_LABEL_SAMPLE_SIZE]).keys() - {""}
    label_settings = "" if labels <= {"0", "1"} else ", bad: [...], good: [...]"
    return [
        '    # With a score, this tells whether the model still works. The column must mean "bad within `window`',
        '    # months". A current status will not do: old loans have had longer to go bad than young ones.',
        f"    # outcomes: [{{column: {_format_yaml_string(column)}, window: 12{label_settings}}}]",
    ]


def _format_yaml_string(text: str) -> str:
    # Text that has only word characters, dots, slashes and hyphens needs no quotes.
    if re.fullmatch(r"\w[\w./-]*", text) and text != "null":
        return text
    # JSON leaves DEL and the C1 controls unescaped, and YAML rejects them.
    quoted_text = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in quoted_text)


def _format_yaml_mapping(entries: Sequence[str]) -> str:
    return f"{{{', '.join(entries)}}}"


def _format_source_setting(settings: SourceSettings, config_directory: Path) -> str:
    if settings.warehouse:
        fields = {"table": settings.location}
    else:
        fields = {"file": _rebase_path(settings.location, config_directory)}
        fields |= settings.file_options.model_dump(exclude_none=True)
    return _format_yaml_mapping([f"{name}: {_format_yaml_string(str(value))}" for name, value in fields.items()])


def _format_warehouse_setting(warehouse: str, config_directory: Path) -> str:
    if "${" in warehouse or warehouse.startswith("airflow://"):
        return _format_yaml_string(warehouse)
    url = sa.make_url(warehouse)
    if url.password or url.query:
        return "${WAREHOUSE_URL}  # set this in the environment, so that no secret is in this file"
    if is_file_database(url):
        url = url.set(database=_rebase_path(url.database or "", config_directory))
    return _format_yaml_string(str(url))


def _rebase_path(path: str, directory: Path) -> str:
    """Return `path` relative to `directory` instead of the working directory. An absolute path is unchanged."""
    return path if Path(path).is_absolute() else Path(os.path.relpath(path, directory)).as_posix()
