"""Expands a source's `file` pattern to its data files."""

import glob
from fnmatch import fnmatch
from pathlib import Path

from psi_monitor.errors import DataError

# By table format, the glob that matches the metadata in a table's root directory.
_TABLE_METADATA_PATTERNS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/[v0-9]*.metadata.json*"}
_EXCEL_LOCK_FILE_PREFIX = "~$"


def find_files(directory: Path, pattern: str) -> list[Path]:
    """Return the sorted files that match `pattern`, which is a path or a glob relative to `directory`."""
    pattern_path = Path(pattern).expanduser()
    if (directory / pattern_path).is_file():
        return [directory / pattern_path]
    matches = map(Path, glob.glob(str(pattern_path), root_dir=directory, recursive=True))
    visible_paths = [directory / match for match in matches if not _is_hidden(match, pattern_path)]
    file_paths = sorted(path for path in visible_paths if path.is_file())
    if not file_paths:
        raise DataError("file.not_found", pattern=directory / pattern_path)
    _reject_transactional_tables(file_paths)
    return file_paths


def _is_hidden(match: Path, pattern: Path) -> bool:
    """Return whether a wildcard matched a name reserved for temporary files. `glob` already skips a leading dot."""
    if match.name.startswith(_EXCEL_LOCK_FILE_PREFIX):
        return True
    explicit_patterns = [part for part in pattern.parts if part.startswith("_")]
    for part in match.parts:
        # A leading underscore marks a temporary name, except in a partition directory such as `_day=1`.
        is_reserved = part.startswith("_") and "=" not in part
        if is_reserved and not any(fnmatch(part, explicit_pattern) for explicit_pattern in explicit_patterns):
            return True
    return False


def _reject_transactional_tables(paths: list[Path]) -> None:
    """Raise DataError if any of `paths` is inside a Delta, Hudi or Iceberg table.

    These formats keep replaced and deleted rows on disk, and only their metadata lists the current files.
    """
    directories = set()
    for parent in {path.parent for path in paths}:
        resolved_parent = parent.resolve()
        directories.add(resolved_parent)
        directories.update(resolved_parent.parents)
    for directory in sorted(directories):
        for table_format, metadata_pattern in _TABLE_METADATA_PATTERNS.items():
            if glob.glob(metadata_pattern, root_dir=directory):
                raise DataError("file.transactional_table", directory=directory, table_format=table_format)
