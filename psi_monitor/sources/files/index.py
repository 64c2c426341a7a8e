"""Caches the periods that each file of a glob contains, so that a run can skip the files of other periods."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from psi_monitor import __version__
from psi_monitor.runtime.atomic_writes import write_atomically
from psi_monitor.runtime.paths import parse_local_path

# Some file systems have a timestamp resolution of two seconds, so a file modified more recently than this
# could change again without a change in its fingerprint.
MIN_FILE_AGE_SECONDS = 3


class FileIndexEntry(NamedTuple):
    """The cached facts about one file, stored as a JSON array. `fingerprint` is taken before the file is read."""

    fingerprint: list[int]
    period_ordinals: list[int]
    undated_row_count: int


def get_file_fingerprint(path: Path) -> list[int]:
    """Return values that change when the file does, or an empty list if it is newer than `MIN_FILE_AGE_SECONDS`."""
    file_stat = path.stat()
    # ctime changes even when a copy preserves mtime.
    age_seconds = time.time() - max(file_stat.st_mtime, file_stat.st_ctime)
    if age_seconds < MIN_FILE_AGE_SECONDS:
        return []
    return [file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns, file_stat.st_ino]


class FileIndex:
    """An on-disk cache of `FileIndexEntry` by path. Failures to read or write it are ignored.

    The `repr` of `cache_key` must include every setting that determines a row's period.
    """

    def __init__(self, cache_key: object) -> None:
        cache_location = os.environ.get("PSI_MONITOR_CACHE") or os.path.expanduser("~/.cache/psi-monitor")
        cache_directory = parse_local_path(cache_location, "PSI_MONITOR_CACHE")
        key_digest = hashlib.sha256(repr((__version__, cache_key)).encode()).hexdigest()
        self._path = cache_directory / f"{key_digest[:32]}.json"
        self._entries: dict[str, FileIndexEntry] = {}
        with suppress(OSError, ValueError, TypeError):
            stored_entries = dict(json.loads(self._path.read_bytes()))
            self._entries = {
                path: FileIndexEntry(fingerprint, list(map(int, period_ordinals)), int(undated_row_count))
                for path, (fingerprint, period_ordinals, undated_row_count) in stored_entries.items()
            }

    def get_entry(self, path: Path, fingerprint: list[int]) -> FileIndexEntry | None:
        """Return the entry for `path`, or None if there is none with this `fingerprint`."""
        entry = self._entries.get(str(path))
        if entry and entry.fingerprint == fingerprint:
            return entry
        return None

    def replace_entries(self, entries: dict[Path, FileIndexEntry]) -> None:
        """Overwrite the cache with those `entries` that have a fingerprint."""
        new_entries = {str(path): entry for path, entry in entries.items() if entry.fingerprint}
        if new_entries == self._entries:
            return
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path, json.dumps(new_entries).encode())
