"""Parse a YAML configuration file into dictionaries, lists and strings.

Scalars are not converted, so that the country `NO` and the code `010` keep their text. The schema converts the types.
"""

import os
import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from psi_monitor import limits
from psi_monitor.domain.settings import SECRET_KEYS
from psi_monitor.errors import ConfigError, ErrorMessage

ENV_REFERENCE_PATTERN = re.compile(r"\$\{(\w+)\}")
# The values of these keys are stored and displayed, so their ${...} references are expanded only for execution.
SQL_KEYS = ("query", "where")

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULL_LITERALS = ("", "~", "null")
_MERGE_KEY = "<<"
# Matches a secret key with no space after its colon. YAML parses such a secret as part of a key or of the preceding
# value, and error messages quote keys and values.
_MISSING_SPACE_PATTERN = re.compile(
    r"(?:^|\s)((?:password|client_secret)(?=:[^\s:])|(?:warehouse|history|url)(?=:[\w+]+://))"
)
# The values of these keys may be arbitrary text, so they are not searched for `_MISSING_SPACE_PATTERN`.
_PASSWORD_KEYS = ("password", "client_secret")
# The characters that can delimit a ${...} reference in a URL, a path or a query. A reference next to any other
# character may be part of a literal password, so error messages must not quote it.
_REFERENCE_DELIMITERS = " \n\"'/\\:@?&=._-,()"


def expand_env_references(text: str, transform: Callable[[re.Match[str], str], str] = lambda _, value: value) -> str:
    """Replace each `${NAME}` in `text` with `transform(match, value)`, where `value` is that environment variable."""

    def resolve_reference(match: re.Match[str]) -> str:
        variable_name = match[1]
        if variable_name not in os.environ:
            raise _build_unset_variable_error(match)
        return transform(match, os.environ[variable_name])

    return ENV_REFERENCE_PATTERN.sub(resolve_reference, text)


def _build_unset_variable_error(match: re.Match[str]) -> ConfigError:
    """Build the error for a `${...}` reference. It does not quote a reference that may be part of a password."""
    previous_character = match.string[: match.start()][-1:]
    next_character = match.string[match.end() :][:1]
    if (previous_character + next_character).strip(_REFERENCE_DELIMITERS):
        return ConfigError("config.embedded_variable_not_set")
    return ConfigError("config.variable_not_set", reference=match[0])


def read_yaml_document(path: Path) -> Any:
    try:
        if path.stat().st_size > limits.MAX_CONFIG_BYTES:
            raise ConfigError("config.file_too_large", file_name=path.name, max_bytes=limits.MAX_CONFIG_BYTES)
        content = path.read_bytes()
        _validate_nesting_depth(content, path.name)
        root = yaml.compose(content, _LOADER)
    except FileNotFoundError:
        raise ConfigError("config.file_not_found", path=path) from None
    except OSError as error:
        raise ConfigError("config.file_unreadable", path=path, cause=error.strerror) from None
    except yaml.MarkedYAMLError as error:
        raise _build_syntax_error(error, path.name) from None
    except yaml.YAMLError:
        raise ConfigError("config.invalid_encoding", file_name=path.name) from None
    if not isinstance(root, yaml.MappingNode):
        raise ConfigError("config.not_a_mapping", file_name=path.name)
    return _NodeConverter(path.name).convert_node(root, key="", depth=0)


def _build_syntax_error(error: yaml.MarkedYAMLError, file_name: str) -> ConfigError:
    """Describe `error` without quoting the file, which may contain a password.

    `str(error)` quotes the source line. Without libyaml, `error.problem` also quotes an alias, tag or character.
    """
    line_number = error.problem_mark.line + 1 if error.problem_mark else 1
    # Remove the quoted source text that follows "found ..." or ", but got".
    problem = re.sub(r"""(found[^'"]*) ['"].*['"]""", r"\1", error.problem or "")
    problem = problem.partition(", but got")[0]
    return ConfigError("config.invalid_yaml", file_name=file_name, line_number=line_number, problem=problem)


def _validate_nesting_depth(content: bytes, file_name: str) -> None:
    depth = 0
    for event in yaml.parse(content, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > limits.MAX_CONFIG_DEPTH:
            raise ConfigError("config.too_deeply_nested", file_name=file_name, max_depth=limits.MAX_CONFIG_DEPTH)


def _describe_duplicate_key(key: str) -> ErrorMessage:
    """Quote `key` only if it is an identifier, because other text may be part of a secret."""
    if re.fullmatch(r"[\w-]+", key):
        return ErrorMessage("config.duplicate_key", key=key)
    return ErrorMessage("config.duplicate_unnamed_key")


class _NodeConverter:
    """A converter from YAML nodes to Python values that limits the size and depth of alias expansion."""

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._node_count = 0

    def convert_node(self, node: yaml.Node, key: str, depth: int) -> Any:
        """Convert `node` recursively. `key` is the key of the nearest enclosing mapping entry."""
        self._node_count += 1
        if self._node_count > limits.MAX_CONFIG_NODES or depth > limits.MAX_CONFIG_DEPTH:
            raise ConfigError(
                "config.alias_expansion_limit",
                file_name=self._file_name,
                max_nodes=limits.MAX_CONFIG_NODES,
                max_depth=limits.MAX_CONFIG_DEPTH,
            )
        if isinstance(node, yaml.ScalarNode):
            return self._convert_scalar(node, key)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert_node(item, key, depth + 1) for item in node.value]
        return self._convert_mapping(node, depth)

    def _convert_mapping(self, node: yaml.Node, depth: int) -> dict[str, Any]:
        self._validate_secrets_not_truncated(node)
        inherited_values: dict[str, Any] = {}
        explicit_values: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._build_error(key_node, ErrorMessage("config.key_not_scalar"))
            self._validate_space_after_secret_key(key_node)
            key = key_node.value
            if key in explicit_values:
                raise self._build_error(key_node, _describe_duplicate_key(key))
            value = self.convert_node(value_node, key, depth + 1)
            if key == _MERGE_KEY and isinstance(value, dict):
                inherited_values |= value
            else:
                explicit_values[key] = value
        return inherited_values | explicit_values

    def _convert_scalar(self, node: yaml.ScalarNode, key: str) -> str | None:
        if not node.style and node.value in _NULL_LITERALS:
            return None
        if key not in _PASSWORD_KEYS:
            self._validate_space_after_secret_key(node)
        # Secrets are expanded on use, so that reading the history or parsing a DAG does not require every password.
        if key in SECRET_KEYS or key in SQL_KEYS:
            return str(node.value)
        try:
            return expand_env_references(node.value)
        except ConfigError as error:
            raise self._build_error(node, error.message) from None

    def _validate_space_after_secret_key(self, node: yaml.ScalarNode) -> None:
        if node.style:  # A quoted or block scalar.
            return
        if match := _MISSING_SPACE_PATTERN.search(node.value):
            raise self._build_error(node, ErrorMessage("config.missing_space", key=match[1]))

    def _validate_secrets_not_truncated(self, node: yaml.Node) -> None:
        """Reject an unquoted secret that contains a comma in a flow mapping (`{...}`).

        The comma ends the value, and YAML parses the rest of the secret as a key with no value.
        """
        if not (isinstance(node, yaml.MappingNode) and node.flow_style):
            return
        for (key_node, value_node), (next_key_node, next_value_node) in pairwise(node.value):
            key = key_node.value
            is_unquoted_secret = key in SECRET_KEYS and isinstance(value_node, yaml.ScalarNode) and not value_node.style
            # An empty value is valid for a monitored variable that is named "url" and has no options.
            may_contain_secret = value_node.value != "" or key in _PASSWORD_KEYS
            is_next_value_missing = next_value_node.value == "" and not next_value_node.style
            if is_unquoted_secret and may_contain_secret and is_next_value_missing:
                if isinstance(next_key_node, yaml.ScalarNode):
                    self._validate_space_after_secret_key(next_key_node)
                raise self._build_error(key_node, ErrorMessage("config.truncated_secret", key=key))

    def _build_error(self, node: yaml.Node, problem: ErrorMessage) -> ConfigError:
        return ConfigError(
            "config.line_context", file_name=self._file_name, line_number=node.start_mark.line + 1, problem=problem
        )
