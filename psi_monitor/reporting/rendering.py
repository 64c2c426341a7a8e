"""Renders Jinja2 templates. Templates in the override directory take precedence over the built-in ones."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from psi_monitor import __version__
from psi_monitor.errors import ConfigError, ErrorMessage
from psi_monitor.reporting.text.catalog import MessageCatalog, format_percent, format_score, truncate_text
from psi_monitor.reporting.text.summaries import SummaryBuilder
from psi_monitor.reporting.view_models.outcomes import format_gini
from psi_monitor.runtime.assets import get_asset_directory

_FINGERPRINTED_SUFFIXES = (".j2", ".css", ".yaml")
_FINGERPRINT_LENGTH = 12
_MIN_DISPLAYED_P_VALUE = 0.0001


class TemplateRenderer:
    """The Jinja2 environment of one language. Every template gets `t`, the message catalog, and `summary_builder`."""

    def __init__(self, language: str, override_directory: Path | None) -> None:
        if override_directory and not override_directory.is_dir():
            raise ConfigError("report.templates_not_directory", path=override_directory)
        self.catalog = MessageCatalog(language, override_directory)
        self.summary_builder = SummaryBuilder(self.catalog)

        builtin_directory = get_asset_directory("templates")
        builtin_loader = jinja2.FileSystemLoader(builtin_directory)
        self._directories = [builtin_directory]
        # The prefix lets an override extend the built-in template that it replaces.
        loaders = [builtin_loader, jinja2.PrefixLoader({"default": builtin_loader})]
        if override_directory:
            self._directories.append(override_directory)
            loaders.insert(0, jinja2.FileSystemLoader(override_directory))

        self.environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader(loaders),
            autoescape=lambda name: not (name or "").endswith(".txt.j2"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.environment.globals.update(t=self.catalog, summary_builder=self.summary_builder, version=__version__)
        self.environment.filters.update(
            format_percent=format_percent,
            format_gini=format_gini,
            format_p_value=_format_p_value,
            format_score=format_score,
            format_count="{:,}".format,
            truncate_text=truncate_text,
            add_word_breaks=_add_word_breaks,
            to_css_variables=_to_css_variables,
            to_svg_path=_to_svg_path,
        )

    def render_template(self, template: str, **context: Any) -> str:
        """Render `template`. `context` must include `period`, whose frequency selects the messages' time unit."""
        period = context["period"]
        with wrap_render_errors(ErrorMessage("report.template_subject", template=template)):
            return self.environment.get_template(template).render(
                t=self.catalog.bind_frequency(period),
                summary_builder=self.summary_builder.bind_frequency(period),
                **context,
            )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the package version, the language, and every template, style sheet and message file."""
        paths: list[Path] = []
        for directory in self._directories:
            paths += [path for path in directory.rglob("*") if path.suffix in _FINGERPRINTED_SUFFIXES]
        digest = hashlib.sha256(__version__.encode() + self.catalog.language.encode())
        for path in sorted(paths):
            digest.update(path.read_bytes())
        return digest.hexdigest()[:_FINGERPRINT_LENGTH]

    def compile_templates(self) -> None:
        """Compile every template, and raise `ConfigError` for the first that fails."""
        for template in self.environment.list_templates(["j2", "css"]):
            with wrap_render_errors(ErrorMessage("report.template_subject", template=template)):
                self.environment.get_template(template)


def load_renderer(language: str, override_directory: Path | None) -> TemplateRenderer:
    """Return a renderer. One with overrides is never reused, because the user may edit them between calls."""
    if override_directory:
        return TemplateRenderer(language, override_directory)
    return _load_builtin_renderer(language)


@cache
def _load_builtin_renderer(language: str) -> TemplateRenderer:
    # Its environment keeps the compiled templates. Compiling takes longer than rendering a small report.
    return TemplateRenderer(language, override_directory=None)


def _format_p_value(p_value: float | None) -> str:
    if p_value is None:
        return "–"
    if p_value < _MIN_DISPLAYED_P_VALUE:
        return f"<{_MIN_DISPLAYED_P_VALUE}"
    return f"{p_value:.4f}"


def _to_css_variables(headings: Iterable[str]) -> str:
    """Declare `headings` as --c1, --c2 and so on, which the narrow-screen layout shows beside each cell."""
    safe_headings = (heading.replace("\\", "").replace("'", "’") for heading in headings)
    return ";".join(f"--c{number}:'{heading}'" for number, heading in enumerate(safe_headings, 1))


def _to_svg_path(lines: Iterable[Iterable[tuple[int, int]]]) -> str:
    return "".join("M" + "L".join(f"{x} {y}" for x, y in line) for line in lines)


def _add_word_breaks(name: str) -> Markup:
    """Escape `name` and allow a line break after each underscore, so that a narrow column does not split a word."""
    return Markup("_<wbr>").join(name.split("_")) if "_" in name else escape(name)


@contextmanager
def wrap_render_errors(subject: ErrorMessage) -> Iterator[None]:
    """Convert every exception to a `ConfigError` about `subject`. A template runs user code, so it can raise any."""
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        raise ConfigError(
            "report.template_syntax", path=error.filename, line=error.lineno, cause=error.message
        ) from None
    except ConfigError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__} {error}".strip()
        raise ConfigError("report.render_failed", subject=subject, cause=cause) from None
