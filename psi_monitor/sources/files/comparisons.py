"""Finds the columns of a SQL condition, and the literals and other columns that each is directly compared with."""

import re
from dataclasses import dataclass

# Each token has a one-character symbol, so that a sequence of tokens can be matched by a regular expression.
# The first pattern that matches applies.
_TOKEN_PATTERN_BY_SYMBOL = {
    " ": r"\s+|--[^\n]*|/\*.*?\*/|snapshot\.",  # Ignored: whitespace, comments and the table's name.
    "S": r"(?:date|timestamp|timestamptz)?\s*'(?:[^']|'')*'",
    "N": r"-?\.?\d[\w.]*",
    "=": r"==?|<>|!=|(?:not\s+)?in\b|is\s+(?:not\s+)?distinct\s+from\b",
    "<": r"[<>]=?",
    "b": r"(?:not\s+)?between\b",
    "a": r"and\b",
    "c": r"case\b",
    "w": r"when\b",
    "t": r"(?:as\s+|::\s*)(?:varchar|text|string)\b",  # A cast to text.
    "f": r"(?:coalesce|ifnull|nullif)\s*\(",  # A function whose arguments have one type.
    # Any other keyword, type name or function name.
    "k": r"(?:or|not|is|null|true|false|i?like|then|else|end|select|as\s+\w+)\b|\w+(?=\s*\()",
    "C": r'"(?:[^"]|"")+"|\w[\w$]*',  # A possible column name.
    "(": r"\(",
    ")": r"\)",
    ",": ",",
    "+": r"::\s*\w+|.",  # Any other operator.
}
_TOKEN_PATTERN = re.compile("|".join(f"({pattern})" for pattern in _TOKEN_PATTERN_BY_SYMBOL.values()), re.I | re.DOTALL)
# Matches token symbols. The alternatives are a direct comparison (an operator, IN or BETWEEN), a call such as COALESCE,
# and `CASE column WHEN literal`.
_COMPARISON_PATTERN = re.compile(
    r"""
    (?<![+CSN)]) [CSN] (?: [=<][CSN] | =\([CSN](?:,[CSN])*\) | b[CSN]a[CSN] ) (?![+tN])  # Not part of an expression.
    | f [CSN](?:,[CSN])+ \)
    | c C w [SN]
    """,
    re.VERBOSE,
)
_NUMERIC_CAST_PATTERN = re.compile(
    r"(?:as\s+|::\s*)(?:double|float|real|decimal|numeric|integer|(?:tiny|small|big)?int)", re.IGNORECASE
)


@dataclass(frozen=True)
class ComparisonGroup:
    """Columns that are compared with each other, and so need the same type. Their names are case-folded."""

    column_names: frozenset[str]
    string_literals: frozenset[str] = frozenset()
    has_number_literal: bool = False
    # Whether any comparison is <, <=, >, >= or BETWEEN.
    is_ordered: bool = False
    # Whether VARCHAR is the first type to try. It is set only for a column that is in no direct comparison.
    prefers_text: bool = False
    # Whether every reference to the column is cast to a numeric type, as in `CAST(a AS DOUBLE)`.
    is_only_cast_to_number: bool = False

    def merge(self, other: ComparisonGroup) -> ComparisonGroup:
        return ComparisonGroup(
            column_names=self.column_names | other.column_names,
            string_literals=self.string_literals | other.string_literals,
            has_number_literal=self.has_number_literal or other.has_number_literal,
            is_ordered=self.is_ordered or other.is_ordered,
        )


@dataclass(frozen=True)
class _Token:
    symbol: str
    # Without quotes.
    text: str


def find_identifiers(condition: str) -> list[str]:
    """Return the names in `condition` that may be columns. A few keywords, such as MONTH, are included."""
    return list(dict.fromkeys(_select_texts(_tokenize(condition), "C")))


def find_comparison_groups(condition: str) -> list[ComparisonGroup]:
    """Partition the identifiers in `condition` into groups."""
    tokens = _tokenize(condition)
    symbols = "".join(token.symbol for token in tokens)
    uncast_names = {fold_case(tokens[match.start()].text) for match in re.finditer("C(?!t)", symbols)}
    # Detect an expression compared with a zero-padded code, as in `CASE ... END = '01'`. Its columns must stay text,
    # because the number 1 would also equal '01'.
    compares_expression_with_code = any(
        re.fullmatch(r"0\d+", tokens[match.end() - 1].text) for match in re.finditer(r"[)k]=\(?S", symbols)
    )
    names_without_numeric_cast = {
        fold_case(token.text)
        for index, token in enumerate(tokens)
        if token.symbol == "C" and not _is_numeric_cast_operand(tokens, index)
    }
    groups = [
        ComparisonGroup(
            frozenset([name]),
            prefers_text=compares_expression_with_code or name not in uncast_names,
            is_only_cast_to_number=name not in names_without_numeric_cast,
        )
        for name in dict.fromkeys(map(fold_case, _select_texts(tokens, "C")))
    ]
    for match in _COMPARISON_PATTERN.finditer(symbols):
        comparison_tokens = tokens[match.start() : match.end()]
        merged_group = ComparisonGroup(
            column_names=frozenset(map(fold_case, _select_texts(comparison_tokens, "C"))),
            string_literals=frozenset(_select_texts(comparison_tokens, "S")),
            has_number_literal="N" in match[0],
            is_ordered="<" in match[0] or "b" in match[0],
        )
        for group in [group for group in groups if group.column_names & merged_group.column_names]:
            groups.remove(group)
            merged_group = merged_group.merge(group)
        groups.append(merged_group)
    return groups


def fold_case(name: str) -> str:
    """Lowercase only ASCII letters, because DuckDB's identifiers are case-sensitive in other alphabets."""
    return name.encode().lower().decode()


def _is_numeric_cast_operand(tokens: list[_Token], index: int) -> bool:
    """Return whether `tokens[index]` is the entire operand of a numeric cast, unlike `b` in `CAST(a - b AS INT)`."""
    if index + 1 == len(tokens) or not _NUMERIC_CAST_PATTERN.fullmatch(tokens[index + 1].text):
        return False
    return tokens[index + 1].text.startswith("::") or tokens[index - 1].symbol == "("


def _tokenize(condition: str) -> list[_Token]:
    symbols = list(_TOKEN_PATTERN_BY_SYMBOL)
    tokens = []
    for match in _TOKEN_PATTERN.finditer(condition):
        symbol = symbols[(match.lastindex or 0) - 1]
        text = match[0]
        if symbol == "S":
            text = text[text.index("'") + 1 : -1]
        elif text.startswith('"'):
            text = text[1:-1].replace('""', '"')
        if symbol != " ":
            tokens.append(_Token(symbol, text))
    return tokens


def _select_texts(tokens: list[_Token], symbol: str) -> list[str]:
    return [token.text for token in tokens if token.symbol == symbol]
