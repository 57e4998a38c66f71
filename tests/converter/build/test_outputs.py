"""The guarantees for replacing the outputs of a directory build."""

import json
import os
import stat
from hashlib import sha256

import pytest

from meshpack.readers.mpk import read_mpk
from tests.support.assets import list_outputs, make_obj_text, make_png, snapshot_directory, write_file
from tests.support.platforms import skip_on_windows


@skip_on_windows("there are no POSIX permissions")
def test_replaced_output_keeps_its_permissions(input_directory, output_directory, build_in_process):
    build_in_process(input_directory)
    (output_directory / "crate.mpk").chmod(0o640)
    assert build_in_process(input_directory, scale=2).packed_count == 4
    assert stat.S_IMODE((output_directory / "crate.mpk").stat().st_mode) == 0o640


def test_read_only_output_is_neither_replaced_nor_deleted(
    input_directory, output_directory, build_in_process
):
    source = input_directory / "crate.obj"
    build_in_process(input_directory, raw=True)
    expected = snapshot_directory(output_directory)
    (output_directory / "crate.ib").chmod(0o444)
    write_file(source, make_obj_text(size=2))
    assert [error.code for error in build_in_process(input_directory, raw=True).errors] == [
        "read-only-output"
    ]
    assert snapshot_directory(output_directory) == expected
    source.unlink()
    assert [error.code for error in build_in_process(input_directory, raw=True).errors] == [
        "read-only-output"
    ]
    (output_directory / "crate.ib").chmod(0o644)
    assert build_in_process(input_directory, raw=True).errors == []
    assert not list(output_directory.glob("crate.*"))


@pytest.mark.parametrize("failing_name", ["lamp.vb", "lamp.ib", "lamp.layout.json"])
def test_failed_commit_restores_the_previous_files(
    input_directory, output_directory, build_in_process, monkeypatch, failing_name
):
    build_in_process(input_directory, raw=True)
    expected = snapshot_directory(output_directory)
    write_file(input_directory / "art/brass.png", make_png("gold"))
    write_file(input_directory / "props/lamp.obj", make_obj_text(2, "mtllib lamp.mtl\nusemtl Paint\n"))
    replace, errors = os.replace, [OSError(28, "No space left on device")]

    def replace_or_fail(source, destination):
        if os.fspath(destination).endswith(failing_name) and errors:
            raise errors.pop()
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    assert [error.code for error in build_in_process(input_directory, raw=True).errors] == ["write-failed"]
    assert snapshot_directory(output_directory) == expected
    assert build_in_process(input_directory, raw=True).packed_count == 1


def test_output_directory_of_the_first_release_is_updated(tmp_path, output_directory, build_in_process):
    source = write_file(tmp_path / "assets/a.obj", make_obj_text(size=3))
    digests = {}
    for name in ("a.mpk", "textures/old-00000000.png"):
        digests[name] = sha256(write_file(output_directory / name, name).read_bytes()).hexdigest()[:32]
    record = {"inputs": {"a.obj": "0" * 32}, "outputs": digests, "recipe": "1" * 32, "source": "a.obj"}
    manifest_path = output_directory / ".meshpack/ledger.json"
    write_file(manifest_path, json.dumps({"made": list(digests.items()), "records": {"a": record}}))
    write_file(output_directory / ".meshpack/lock", "")
    assert build_in_process(source.parent).packed_count == 1
    assert list_outputs(output_directory) == ["a.mpk"]
    assert read_mpk(output_directory / "a.mpk").bounds.max[0] == 3
    document = json.loads(manifest_path.read_text())
    assert (document.keys(), document["records"]["a"].keys()) == ({"made", "records"}, record.keys())
