"""Temporary files beside an output, and the removal of those that a killed process left.

The temporary files of a transaction are `.meshpack-ID-N.tmp`. The transaction holds the lock file
`.meshpack-ID.tmp` in the same directory while it runs, so files whose lock is free are orphans.
"""

import os
import re
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Self

if sys.platform != "win32":
    import fcntl

_TEMPORARY_NAME = re.compile(r"(\.meshpack-[0-9a-f]{16})(-[0-9]+)?\.tmp")
_MAX_RESCANNED_ENTRY_COUNT = 500
_scanned_large_directories: set[Path] = set()
"""Scanned once per process: otherwise N writes to one directory would take O(N²) time."""


class TemporaryFiles:
    """Allocates temporary paths, and deletes the files that remain at them when the `with` block exits."""

    def __init__(self) -> None:
        self._prefixes: dict[Path, str] = {}
        self._path_count = 0
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def allocate_path(self, directory: Path) -> Path:
        """Return an unused path in `directory`, which must exist."""
        if directory not in self._prefixes:
            remove_orphaned_files(directory)
            self._prefixes[directory] = self._acquire_lock(directory)
        self._path_count += 1
        path = directory / f"{self._prefixes[directory]}-{self._path_count}.tmp"
        self._cleanup.callback(_remove_file, path)
        return path

    def _acquire_lock(self, directory: Path) -> str:
        """Create and hold a lock file in `directory`. Return its name without the extension."""
        while True:
            lock_path = directory / f".meshpack-{os.urandom(8).hex()}.tmp"
            self._cleanup.callback(_remove_file, lock_path)
            lock_file = self._cleanup.enter_context(lock_path.open("xb", buffering=0))
            _lock_file(lock_file)
            if lock_path.exists():  # Another process may have removed it before it was locked.
                return lock_path.stem


def remove_orphaned_files(directory: Path) -> None:
    """Delete the temporary files in `directory` that belong to no running transaction."""
    if directory in _scanned_large_directories:
        return
    with suppress(OSError):
        names = os.listdir(directory)  # noqa: PTH208 (one Path per entry is slow in a large directory)
        if len(names) > _MAX_RESCANNED_ENTRY_COUNT:
            _scanned_large_directories.add(directory)
        matches = [match for name in names if (match := _TEMPORARY_NAME.fullmatch(name))]
        prefixes = {match[1] for match in matches}
        orphaned = {prefix for prefix in prefixes if _remove_free_lock(directory / f"{prefix}.tmp")}
        for match in matches:
            if match[1] in orphaned:
                _remove_file(directory / match[0])


def _lock_file(file: BinaryIO) -> None:
    """On Windows the open handle is the lock: it prevents deletion."""
    if sys.platform != "win32":
        with suppress(OSError):  # Without file locks, `_remove_free_lock` fails too and nothing is removed.
            fcntl.flock(file, fcntl.LOCK_EX)


def _remove_free_lock(lock_path: Path) -> bool:
    """Delete a lock file unless a process holds it. Return whether it is now absent."""
    try:
        with ExitStack() as stack:
            if sys.platform != "win32":
                descriptor = os.open(lock_path, os.O_RDONLY | os.O_NONBLOCK)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            lock_path.unlink()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


def _remove_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
