"""Size-limited reads, and transactional writes: a set of files is replaced completely or not at all."""

import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from .diagnostics import MeshpackError
from .limits import MAX_FILE_BYTES
from .temporary_files import TemporaryFiles, remove_orphaned_files

Chunks = Iterable[bytes | bytearray | memoryview]
"""A file's content as a stream, so that a large file is never in memory all at once."""

FILE_IN_USE = "file-in-use"
"""The diagnostic code for a file that another process holds open. The job may succeed if it is repeated."""
WRITE_REMEDY = "Check the path, its permissions and the free disk space"

_WRITE_BUFFER_BYTES = 1 << 20
"""Unbuffered, thousands of small meshes would cost one system call per chunk."""
_RETRY_DELAYS_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)
_WINDOWS_ACCESS_DENIED = 5
_WINDOWS_SHARING_ERRORS = (32, 33, 1224)
"""ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION and ERROR_USER_MAPPED_FILE."""
_POSIX_ACL_ATTRIBUTE = "system.posix_acl_access"

_prefetched_files: dict[Path, Callable[[], bytes]] = {}


class ImageSource(Protocol):
    """An image that is either in memory or in a file."""

    @property
    def data(self) -> bytes | None: ...
    @property
    def file(self) -> Path: ...


@contextmanager
def prefetch_file(path: Path) -> Iterator[None]:
    """Read `path` in a thread, for the block's first `read_file(path)`. That call reports any error."""
    contents: list[bytes] = []

    def read_content() -> None:
        with suppress(MeshpackError, MemoryError):
            contents.append(_read_regular_file(path))

    def take_content() -> bytes:
        thread.join()
        return contents.pop() if contents else _read_regular_file(path)

    thread = threading.Thread(target=read_content, daemon=True)
    thread.start()
    _prefetched_files[path] = take_content
    try:
        yield
    finally:
        del _prefetched_files[path]


def read_file(path: Path) -> bytes:
    take_content = _prefetched_files.get(path)
    return take_content() if take_content else _read_regular_file(path)


def _read_regular_file(path: Path) -> bytes:
    with translate_os_errors(path, "read", "Check the path and its permissions"):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            remedy = "Specify a regular file"
            raise MeshpackError("cannot read: not a regular file", remedy, file=path, code="not-a-file")
        if status.st_size > MAX_FILE_BYTES:
            cause = f"file size of {status.st_size:,} bytes exceeds the limit of {MAX_FILE_BYTES >> 30} GiB"
            raise MeshpackError(cause, "Split it into several files", file=path, code="file-too-large")
        return path.read_bytes()


def read_image_bytes(image: ImageSource) -> bytes:
    return image.data if image.data is not None else read_file(image.file)


def write_files(files: Mapping[Path, Chunks]) -> None:
    """Write `files` to temporary paths, then commit them in order with `replace_files`.

    A symbolic link is followed, and remains a link. Commands use `pipeline.outputs`, which adds the guards.
    """
    with TemporaryFiles() as temporary_files:
        staged_paths: dict[Path, Path] = {}
        for path, chunks in files.items():
            with translate_os_errors(path, "write", WRITE_REMEDY):
                target = Path(os.path.realpath(path))
                status = check_replaceable(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                staged_paths[target] = temporary_files.allocate_path(target.parent)
                # The new content of a private file must not be readable while it is staged.
                opener = _open_private_file if status else None
                with open(staged_paths[target], "xb", _WRITE_BUFFER_BYTES, opener=opener) as file:
                    file.writelines(chunks)
        _commit_files(staged_paths, temporary_files)


def replace_files(staged_paths: Mapping[Path, Path | None]) -> None:
    """Move staged files to their targets, in order. On any exception, restore every target.

    `staged_paths` maps a target to a file on the same file system, or to None to delete the target.
    Missing directories are created. A target keeps its permissions, and a read-only one is refused.
    A target that another process holds open is retried for 2 seconds, then reported as `FILE_IN_USE`.
    """
    for directory in {target.parent for target in staged_paths}:
        remove_orphaned_files(directory)
    with TemporaryFiles() as temporary_files:
        _commit_files(staged_paths, temporary_files)


def check_replaceable(path: Path) -> os.stat_result | None:
    """Raise unless `path` is absent or a writable regular file. Return its status if it exists."""
    with translate_os_errors(path, "write", WRITE_REMEDY):
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
    if not stat.S_ISREG(status.st_mode):
        remedy = "Specify a regular file"
        raise MeshpackError("cannot write: not a regular file", remedy, file=path, code="not-a-file")
    # The mode is tested too, because `os.access` is always true for the superuser.
    if not status.st_mode & 0o222 or (not os.access(path, os.W_OK) and path.exists()):
        remedy = "Make it writable, or specify another output path"
        raise MeshpackError("cannot write: the file is read-only", remedy, file=path, code="read-only-output")
    return status


@contextmanager
def translate_os_errors(path: Path, verb: str, remedy: str) -> Iterator[None]:
    """Convert an `OSError` into a `MeshpackError` about `path`, with the code 'VERB-failed'."""
    try:
        yield
    except OSError as error:
        if getattr(error, "winerror", None) in _WINDOWS_SHARING_ERRORS:
            raise _create_in_use_error(path, verb) from error
        cause = f"cannot {verb}: {error.strerror or error}"
        raise MeshpackError(cause, remedy, file=path, code=f"{verb}-failed") from error


def _commit_files(staged_paths: Mapping[Path, Path | None], temporary_files: TemporaryFiles) -> None:
    existing_targets = []
    for target, staged_path in staged_paths.items():
        status = check_replaceable(target)
        if os.path.lexists(target):
            existing_targets.append(target)
        if staged_path:
            with translate_os_errors(target, "write", WRITE_REMEDY):
                target.parent.mkdir(parents=True, exist_ok=True)
                if status:
                    _copy_permissions(target, status, staged_path)
    with ExitStack() as rollback:
        if len(staged_paths) > 1:  # A single rename is atomic.
            for target in staged_paths.keys() - existing_targets:
                rollback.callback(_restore_file, None, target)
            for target in existing_targets:
                with translate_os_errors(target, "write", WRITE_REMEDY):
                    backup_path = temporary_files.allocate_path(target.parent)
                    rollback.callback(_restore_file, backup_path, target)
                    _back_up_file(target, backup_path)
        for target, staged_path in staged_paths.items():
            with translate_os_errors(target, "write", WRITE_REMEDY):
                _move_file(staged_path, target, target)
        rollback.pop_all()


def _back_up_file(target: Path, backup_path: Path) -> None:
    """Use a hard link where possible, so that `target` exists throughout.

    On Windows a rename is the test for an open file, and it precedes every replacement.
    """
    if sys.platform != "win32":
        with suppress(OSError):
            os.link(target, backup_path, follow_symlinks=False)
            return
    with suppress(FileNotFoundError):  # A concurrent job is replacing it too.
        _move_file(target, backup_path, target)


def _restore_file(backup_path: Path | None, target: Path) -> None:
    with suppress(OSError, MeshpackError):  # Report the original error, and restore the other files.
        _move_file(backup_path, target, target)


def _move_file(source: Path | None, destination: Path, reported_path: Path) -> None:
    """Rename `source`, or delete `destination` if `source` is None. Retry while either is open on Windows."""
    for delay in (*_RETRY_DELAYS_SECONDS, None):
        try:
            if source:
                source.replace(destination)
            else:
                destination.unlink(missing_ok=True)
            return
        except OSError as error:
            # Replacing an open file gives "access denied". Read-only files were refused earlier.
            if getattr(error, "winerror", None) not in (_WINDOWS_ACCESS_DENIED, *_WINDOWS_SHARING_ERRORS):
                raise
            if delay is None:
                raise _create_in_use_error(reported_path, "write") from error
            time.sleep(delay)


def _create_in_use_error(path: Path, verb: str) -> MeshpackError:
    cause = f"cannot {verb}: the file is open in another program"
    return MeshpackError(cause, "Close it there, then run the command again", file=path, code=FILE_IN_USE)


def _open_private_file(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _copy_permissions(source: Path, status: os.stat_result, destination: Path) -> None:
    """Copy the group, owner, mode and ACL, as far as the user's privileges and the file system allow."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(destination, -1, status.st_gid)
            os.chown(destination, status.st_uid, -1)
    with suppress(OSError):
        destination.chmod(stat.S_IMODE(status.st_mode))
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(destination, _POSIX_ACL_ATTRIBUTE, os.getxattr(source, _POSIX_ACL_ATTRIBUTE))
