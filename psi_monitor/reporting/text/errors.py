"""Translate a failure cause by its code, or by matching its English text if an older release stored it."""

import re
from functools import cache

import yaml

from psi_monitor.errors import ErrorMessage
from psi_monitor.runtime.assets import get_asset_directory

# A sentence ends at the end of the text, or at a space before a capital letter.
_SENTENCE_END_PATTERN = r"(?:$| (?=[A-Z]))"
# A `{placeholder}`, after re.escape.
_ESCAPED_PLACEHOLDER_PATTERN = r"\\\{(\w+)\\\}"


def _build_placeholder_pattern(match: re.Match[str]) -> str:
    """Return the regular expression that matches a placeholder's value. The value of `{_}` is not captured."""
    placeholder = match[1]
    if placeholder in ("said", "inner"):
        # `said` is another program's message, and `inner` is a nested error. Both extend to the end of the text.
        value_pattern = ".+"
    elif placeholder in ("name", "owner"):
        # A name cannot span a sentence boundary or a colon.
        value_pattern = r"(?:(?![.?] [A-Z]|: ).)+?"
    else:
        value_pattern = ".+?"
    return f"(?:{value_pattern})" if placeholder == "_" else f"(?P<{placeholder}>{value_pattern})"


@cache
def _load_translations(language: str) -> list[tuple[re.Pattern[str], str]]:
    """Return each English template as a regular expression, paired with its template in `language`."""
    path = get_asset_directory("templates") / "messages" / f"failures.{language}.yaml"
    if not path.is_file():
        return []
    translations = []
    for english_template, translated_template in yaml.safe_load(path.read_bytes()).items():
        pattern = re.sub(_ESCAPED_PLACEHOLDER_PATTERN, _build_placeholder_pattern, re.escape(english_template))
        translations.append((re.compile(pattern + _SENTENCE_END_PATTERN, re.DOTALL), translated_template))
    return translations


def translate_error_message(message: str, language: str) -> str:
    if isinstance(message, ErrorMessage):
        return message.format_in(language)
    return _translate_uncoded_message(message, language)


def _translate_uncoded_message(message: str, language: str) -> str:
    """Translate `message` sentence by sentence. From the first sentence with no match, the rest is quoted as is."""
    if not message:
        return message
    translations = _load_translations(language)
    if not translations:
        return message
    for pattern, translated_template in translations:
        if match := pattern.match(message):
            placeholders = match.groupdict()
            if "inner" in placeholders:
                placeholders["inner"] = _translate_uncoded_message(placeholders["inner"], language)
            remainder = message[match.end() :]
            return translated_template.format(**placeholders) + _translate_uncoded_message(remainder, language)
    return f"“{message}”"
