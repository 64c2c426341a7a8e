"""Build the SQL text and the checksums that make a stored record auditable."""

import hashlib
from collections.abc import Sequence


def join_sql_statements(statements: Sequence[str]) -> str:
    """Join `statements` into the text that is stored in `Run.sql` and `Cohort.sql`."""
    return "".join(f"{statement};\n\n" for statement in statements)


def compute_sha256(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()
