"""Renders the Markdown notes of a committee report, within size limits."""

from collections.abc import Iterable
from pathlib import Path

from charset_normalizer import from_path
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup

from psi_monitor import limits
from psi_monitor.errors import ConfigError


def render_notes(path: Path) -> Markup:
    """Render the file at `path` as HTML. Raw HTML and images are disabled, to keep the report self-contained."""
    if not path.is_file() or path.stat().st_size > limits.MAX_NOTES_BYTES:
        raise ConfigError("report.notes_invalid_file", path=path, max_bytes=limits.MAX_NOTES_BYTES)
    # `threshold=1.0` disables the detector's limit on unusual characters, so only a decoding error rejects an encoding.
    text = from_path(path, cp_isolation=["utf_8", "utf_16", "gb18030", "cp1252"], threshold=1.0).best()
    if text is None or "\0" in str(text):
        raise ConfigError("report.notes_not_text", file_name=path.name)

    def install_bounded_tokens(state: StateCore) -> None:
        state.tokens = _BoundedTokens(path)

    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "code"])
    parser.core.ruler.before("block", "bound_tokens", install_bounded_tokens)
    tokens = parser.parse(str(text).removeprefix("\ufeff"))
    _check_html_size(path, _sum_attribute_lengths(tokens))
    html = parser.renderer.render(tokens, parser.options, {})
    _check_html_size(path, len(html.encode()))
    return Markup(html)


class _BoundedTokens(list[Token]):
    """A token list that stops the parser as soon as the tags alone exceed `MAX_NOTES_HTML_BYTES`.

    The parser pads short table rows, so 2 bytes of input can add 250 cells.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._tag_bytes = 0

    def append(self, token: Token) -> None:
        # Skip <p> tags, because they are not rendered inside a tight list and so could inflate the count.
        if token.tag not in ("", "p"):
            tag = f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>"
            self._tag_bytes += len(tag)
            _check_html_size(self._path, self._tag_bytes)
        super().append(token)


def _sum_attribute_lengths(tokens: Iterable[Token]) -> int:
    """Return the total length of the links' URLs and titles.

    This is checked before rendering, because rendering copies a reference's URL and title into each link that uses it.
    """
    inline_tokens = (child for token in tokens for child in token.children or ())
    return sum(len(str(value)) for token in inline_tokens for value in token.attrs.values())


def _check_html_size(path: Path, byte_count: int) -> None:
    if byte_count > limits.MAX_NOTES_HTML_BYTES:
        raise ConfigError("report.notes_html_too_large", file_name=path.name, max_bytes=limits.MAX_NOTES_HTML_BYTES)
