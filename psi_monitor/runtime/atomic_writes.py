"""Atomic file writes."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path` atomically. A failure leaves the old content, and no temporary file."""
    try:
        if path.exists() and not path.is_file():
            # Write directly to a device or a pipe, such as /dev/stdout, because a rename would replace it with a file.
            path.write_bytes(content)
        else:
            _replace_file(path.resolve(), content)
    except OSError as error:
        # Report `path` as the file name, because `error` names the temporary file or has no file name.
        raise OSError(error.errno, error.strerror, str(path)) from None


def _replace_file(path: Path, content: bytes) -> None:
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with temporary_path.open("wb") as stream:
            # `path` may not exist yet, and some network file systems reject chmod.
            with suppress(OSError):
                shutil.copymode(path, temporary_path)
            stream.write(content)
        os.replace(temporary_path, path)
    except BaseException:
        with suppress(OSError):
            temporary_path.unlink()
        raise
