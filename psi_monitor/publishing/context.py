"""Holds the state that the publishing steps of one command share."""

from dataclasses import dataclass, field
from functools import cached_property

from psi_monitor.reporting.rendering import TemplateRenderer, load_renderer
from psi_monitor.reporting.text.catalog import MessageCatalog
from psi_monitor.workspace import Workspace


@dataclass(frozen=True)
class PublishingContext:
    """A workspace and its templates.

    Rendering and write errors are appended to `problems` instead of being raised, so that alerts are still sent.
    """

    workspace: Workspace
    problems: list[str] = field(default_factory=list)

    @cached_property
    def renderer(self) -> TemplateRenderer:
        """The renderer. It is loaded on first use, because invalid template overrides raise ConfigError."""
        config = self.workspace.config
        return load_renderer(config.language, config.templates_directory)

    @cached_property
    def builtin_catalog(self) -> MessageCatalog:
        """The message catalog without the user's overrides."""
        return MessageCatalog(self.workspace.config.language)
