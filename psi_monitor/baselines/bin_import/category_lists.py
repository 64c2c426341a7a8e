"""Parses the category lists in optbinning's tables, which are the printed forms of NumPy and pandas arrays."""

import ast
import re

from psi_monitor.errors import ConfigError

_QUOTED_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# Matches one list item: a quoted string, or an unquoted token such as 3 or nan.
_ITEM_PATTERN = re.compile(rf"""{_QUOTED_STRING}|[^\s,'"\[\]()]++""")
# Matches a NumPy scalar such as np.str_("own"). It also matches quoted strings, so that their content is unchanged.
_SCALAR_TYPE_PATTERN = re.compile(rf"np\.\w+\(({_ITEM_PATTERN.pattern})\)|({_QUOTED_STRING})")
# Matches a bracketed list. pandas also prints the array's class above it, and its length or categories below it.
_LIST_PATTERN = re.compile(
    rf"(?:<\w+>\s+)?\[(?P<items>(?:{_ITEM_PATTERN.pattern}|[\s,])*+)\](?:\s+(?:Length:|Categories ).*)?", re.DOTALL
)


def parse_category_list(label: str) -> list[str] | None:
    """Return the categories in a `label` such as `['own' 'rent']` or `[3 8]`, or None if it is not a list."""
    unwrapped_label = _SCALAR_TYPE_PATTERN.sub(lambda scalar: scalar[1] or scalar[2], label)
    match = _LIST_PATTERN.fullmatch(unwrapped_label)
    if not match:
        return None
    items = _ITEM_PATTERN.findall(match["items"])
    if "..." in items:
        raise ConfigError("bin_table.truncated_category_list")
    try:
        categories = [item if item == "nan" else str(ast.literal_eval(item)) for item in items]
    except ValueError, SyntaxError:
        return None
    return categories or None
