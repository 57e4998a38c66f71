import errno
import os
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from meshpack.core import filesystem
from meshpack.core.diagnostics import MeshpackError
from meshpack.core.filesystem import prefetch_file, read_file, replace_files, write_files
from tests.support.assets import snapshot_directory
from tests.support.platforms import requires_symlinks, skip_on_windows, skip_unless_windows


def get_error_code(function, *arguments):
    with pytest.raises(MeshpackError) as raised:
        function(*arguments)
    return raised.value.faults[0].code


def fail_renames(monkeypatch, name, error, failure_count):
    """Make the first `failure_count` renames from or to the file `name` raise `error`."""
    errors, original_replace = [error] * failure_count, Path.replace

    def replace_path(source, destination):
        if errors and name in (source.name, destination.name):
            raise errors.pop()
        return original_replace(source, destination)

    monkeypatch.setattr(Path, "replace", replace_path)


def make_sharing_error():
    error = PermissionError(errno.EACCES, "Access is denied")
    error.winerror = 5
    return error


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), MeshpackError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_failed_write_of_last_file_changes_nothing(error, expected_type, tmp_path):
    def generate_chunks():
        yield b"half"
        raise error

    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(expected_type):
        write_files({tmp_path / "a": [b"new"], tmp_path / "b": generate_chunks()})
    assert snapshot_directory(tmp_path) == {"a": b"old"}


@pytest.mark.parametrize("has_hard_links", [True, False])
@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing_name", "abcd")
def test_failed_rename_is_rolled_back(failing_name, error, has_hard_links, tmp_path, monkeypatch):
    def refuse_link(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    write_files({tmp_path / name: [name.encode()] for name in "ac"})
    fail_renames(monkeypatch, failing_name, error, 1)
    if not has_hard_links:
        monkeypatch.setattr(os, "link", refuse_link)
    with pytest.raises((MeshpackError, KeyboardInterrupt)):
        write_files({tmp_path / name: [b"new"] for name in "abcd"})
    assert snapshot_directory(tmp_path) == {"a": b"a", "c": b"c"}


def test_replace_files_moves_and_deletes(tmp_path):
    write_files({tmp_path / name: [name.encode()] for name in ("staged", "out/a", "out/stale")})
    replace_files({tmp_path / "out/a": tmp_path / "staged", tmp_path / "out/stale": None})
    assert snapshot_directory(tmp_path / "out") == {"a": b"staged"}


def test_sharing_error_is_retried(tmp_path, monkeypatch):
    fail_renames(monkeypatch, "a", make_sharing_error(), 3)
    write_files({tmp_path / "a": [b"new"]})
    assert snapshot_directory(tmp_path) == {"a": b"new"}


def test_retries_are_bounded_and_keep_the_previous_files(tmp_path, monkeypatch):
    write_files({tmp_path / name: [b"old"] for name in ("a.vb", "a.ib")})
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    fail_renames(monkeypatch, "a.ib", make_sharing_error(), 1000)
    files = {tmp_path / name: [b"new"] for name in ("a.vb", "a.ib")}
    assert get_error_code(write_files, files) == "file-in-use"
    assert snapshot_directory(tmp_path) == {"a.vb": b"old", "a.ib": b"old"}
    assert 1 < sum(delays) < 5


@skip_unless_windows("only Windows refuses to replace an open file")
def test_open_file_keeps_the_previous_files(tmp_path):
    write_files({tmp_path / name: [b"old"] for name in ("a.vb", "a.ib")})
    with (tmp_path / "a.ib").open("rb"):
        files = {tmp_path / name: [b"new"] for name in ("a.vb", "a.ib")}
        assert get_error_code(write_files, files) == "file-in-use"
    assert snapshot_directory(tmp_path) == {"a.vb": b"old", "a.ib": b"old"}


@skip_on_windows("files have no POSIX mode")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_mode_is_preserved(mode, tmp_path):
    write_files({tmp_path / "a": [b"old"]})
    (tmp_path / "a").chmod(mode)
    write_files({tmp_path / "a": [b"new"]})
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == mode


def test_read_only_file_is_refused(tmp_path):
    write_files({tmp_path / name: [b"old"] for name in "ab"})
    (tmp_path / "b").chmod(0o444)
    assert get_error_code(write_files, {tmp_path / name: [b"new"] for name in "ab"}) == "read-only-output"
    assert snapshot_directory(tmp_path) == {"a": b"old", "b": b"old"}


def test_temporary_files_of_a_killed_process_are_removed(tmp_path):
    script = (
        "import os, pathlib; from meshpack.core.filesystem import write_files\n"
        "write_files({pathlib.Path('a'): map(os._exit, [9])})"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert snapshot_directory(tmp_path)
    (tmp_path / ".meshpack-notes.tmp").write_bytes(b"unrelated")
    write_files({tmp_path / "b": [b"new"]})
    assert snapshot_directory(tmp_path) == {"b": b"new", ".meshpack-notes.tmp": b"unrelated"}


def test_temporary_files_of_a_concurrent_write_are_kept(tmp_path):
    def generate_chunks():
        write_files({tmp_path / "inner": [b"inner"]})
        yield b"b"

    write_files({tmp_path / "a": [b"a"], tmp_path / "b": generate_chunks()})
    assert snapshot_directory(tmp_path) == {"a": b"a", "b": b"b", "inner": b"inner"}


@requires_symlinks
def test_symbolic_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_files({tmp_path / "link": [b"new"]})
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_bytes() == b"new"


def test_directory_is_neither_read_nor_replaced(tmp_path):
    assert get_error_code(read_file, tmp_path) == "not-a-file"
    assert get_error_code(write_files, {tmp_path: [b""]}) == "not-a-file"


def test_oversized_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(filesystem, "MAX_FILE_BYTES", 100)
    (tmp_path / "a.json").write_bytes(bytes(101))
    assert get_error_code(read_file, tmp_path / "a.json") == "file-too-large"


def test_target_may_be_removed_concurrently(tmp_path, monkeypatch):
    target, original_stat = tmp_path / "shared.png", os.stat
    target.write_bytes(b"old")

    def stat_and_remove(path, **keywords):
        status = original_stat(path, **keywords)
        if str(path) == str(target):
            target.unlink()
        return status

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", stat_and_remove)
        write_files({target: [b"new"]})
    assert target.read_bytes() == b"new"


def test_only_the_first_read_uses_the_prefetched_content(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_bytes(b"old")
    reading_threads, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(
        Path,
        "read_bytes",
        lambda path: reading_threads.append(threading.current_thread()) or read_bytes(path),
    )
    with prefetch_file(path):
        assert read_file(path) == b"old"
        path.write_bytes(b"new")
        assert read_file(path) == b"new"
    assert [thread is threading.current_thread() for thread in reading_threads] == [False, True]


def test_the_read_reports_the_error_of_a_prefetch(tmp_path):
    with prefetch_file(tmp_path):
        assert get_error_code(read_file, tmp_path) == "not-a-file"
