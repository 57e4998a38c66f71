import json
import os
from contextlib import suppress
from itertools import count

import pytest

from meshpack.build.hash_cache import FileHashCache, hash_file
from meshpack.build.manifest import AssetRecord, BuildManifest
from meshpack.core.diagnostics import MeshpackError
from meshpack.core.project_files import BUILD_MANIFEST_PATH
from tests.support.assets import snapshot_directory, write_file
from tests.support.platforms import requires_symlinks


def commit_files(directory, files):
    manifest = BuildManifest(directory, FileHashCache(directory))
    try:
        staged = {
            name: write_file(manifest.work_directory / "staged" / name, text) for name, text in files.items()
        }
        digests = {name: hash_file(path) for name, path in staged.items()}
        manifest.commit_asset("a", AssetRecord("a.obj", "hash", {}, digests), staged)
    finally:
        manifest.finalize_build()


def has_code(code):
    return lambda error: error.faults[0].code == code


class SimulatedKill(BaseException):
    pass


def test_kill_at_any_file_operation_is_recovered(tmp_path, monkeypatch):
    versions = [{f"textures/{version}.png": version, "a.vb": version, "a.ib": version} for version in "123"]
    commit_files(tmp_path / "clean", versions[2])

    def inject_failure(function):
        def call_or_fail(*arguments, **keywords):
            if next(call_indices) >= failing_call_index:  # Every later call fails too, including cleanup.
                raise SimulatedKill
            return function(*arguments, **keywords)

        return call_or_fail

    for failing_call_index in count():
        directory, call_indices = tmp_path / str(failing_call_index), count()
        commit_files(directory, versions[0])
        with monkeypatch.context() as patch, suppress(SimulatedKill):
            for name in ("replace", "unlink", "rmdir"):
                patch.setattr(os, name, inject_failure(getattr(os, name)))
            commit_files(directory, versions[1])
            break
        with suppress(FileNotFoundError), (directory / ".meshpack/work/journal").open("a") as journal:
            journal.write('\n{"records": {"a": {"sou')
        commit_files(directory, versions[2])
        assert snapshot_directory(directory) == snapshot_directory(tmp_path / "clean")
    assert failing_call_index > 5


@pytest.mark.parametrize(
    "obstruction", ["file", "directory", pytest.param("dangling link", marks=requires_symlinks)]
)
def test_one_unowned_file_prevents_the_whole_commit(tmp_path, obstruction):
    directory = tmp_path / "built"
    write_file(directory / {"file": "a.ib", "directory": "a.ib/x"}.get(obstruction, "other"), "user data")
    if obstruction == "dangling link":
        (directory / "a.ib").symlink_to(tmp_path / "outside")
    previous_snapshot = snapshot_directory(tmp_path)
    with pytest.raises(MeshpackError, check=has_code("unowned-output")):
        commit_files(directory, {"a.vb": "1", "a.ib": "1"})
    assert {
        name: data for name, data in snapshot_directory(tmp_path).items() if ".meshpack" not in name
    } == previous_snapshot


def test_case_only_rename_is_not_deleted_as_an_orphan(tmp_path):
    """On a case-sensitive file system, a link simulates case insensitivity."""
    commit_files(tmp_path, {"textures/a.png": "1"})
    if not (tmp_path / "Textures").exists():
        (tmp_path / "Textures").symlink_to("textures")
    commit_files(tmp_path, {"Textures/a.png": "1"})
    assert (tmp_path / "textures/a.png").read_text() == "1"


def test_manifest_cannot_reference_files_outside_the_output_directory(tmp_path):
    outside_file = write_file(tmp_path / "outside", "user data")
    for name in ("../outside", str(outside_file)):
        entry = {"records": {}, "made": [[name, hash_file(outside_file)]]}
        write_file(tmp_path / "built" / BUILD_MANIFEST_PATH, json.dumps(entry))
        with pytest.raises(MeshpackError, check=has_code("corrupt-manifest")):
            commit_files(tmp_path / "built", {"a.mpk": "1"})
    assert outside_file.exists()


@pytest.mark.parametrize("text", ["", "[]", "<<<<<<< HEAD", '{"made": [], "records": {"a": {"b": 1}}}'])
def test_corrupt_manifest_is_reported(tmp_path, text):
    write_file(tmp_path / BUILD_MANIFEST_PATH, text)
    with pytest.raises(MeshpackError, check=has_code("corrupt-manifest")):
        commit_files(tmp_path, {"a.mpk": "1"})
