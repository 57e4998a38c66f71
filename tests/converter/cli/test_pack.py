import json
import subprocess
import sys

import pytest

from meshpack.readers.mpk import read_mpk
from tests.support.assets import (
    list_outputs,
    make_json_text,
    make_obj_text,
    make_png,
    snapshot_directory,
    write_file,
    write_textured_obj,
)
from tests.support.command import run_in_process, run_meshpack
from tests.support.platforms import requires_symlinks


def test_single_file_replaces_its_output_and_creates_no_other_file(tmp_path):
    write_file(tmp_path / "a.json", make_json_text(size=3))
    write_file(tmp_path / "a.mpk", "previous")
    result = run_meshpack("pack", "a.json", "-o", "a.mpk", cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("a.mpk: 1 mesh, 1 triangle, 3 vertices, 1 draw\n", "")
    assert read_mpk(tmp_path / "a.mpk").bounds.max == (3, 1, 0)
    assert sorted(snapshot_directory(tmp_path)) == ["a.json", "a.mpk"]


def test_raw_writes_three_files(tmp_path):
    run_meshpack("pack", write_file(tmp_path / "a.json", make_json_text()), "--raw", "-o", tmp_path / "out/a")
    files = snapshot_directory(tmp_path / "out")
    assert (len(files["a.vb"]), len(files["a.ib"])) == (72, 8)
    assert json.loads(files["a.layout.json"])["index_count"] == 3


def test_mpk_extension_overrides_raw_in_the_configuration(tmp_path):
    write_file(tmp_path / "meshpack.toml", "raw = true\nscale = 2")
    source = write_file(tmp_path / "a.json", make_json_text())
    run_meshpack("pack", source, "-o", tmp_path / "out/a.mpk")
    run_meshpack("pack", source, "-o", tmp_path / "out/b")
    assert list_outputs(tmp_path / "out") == ["a.mpk", "b.ib", "b.layout.json", "b.vb"]
    assert read_mpk(tmp_path / "out/a.mpk").bounds.max == (2, 2, 0)


@pytest.mark.parametrize(
    "arguments",
    [
        "a.obj -o a.obj",
        "a.obj -o other.BLEND",
        "a.obj -o a.mtl",
        "a.obj -o wood.png",
        pytest.param("a.obj -o link.mpk", marks=requires_symlinks),
        "b.layout.json --raw -o b",
        "a.obj b.layout.json -o both.mpk",
        ". -o wood.png",
        "a.obj -o x.mpk --jobs 0",
        ". -o built --layout position,nromal",
    ],
)
def test_usage_error_changes_no_file(tmp_path, arguments):
    write_textured_obj(tmp_path / "a.obj", "wood.png")
    write_file(tmp_path / "wood.png", make_png("red"))
    write_file(tmp_path / "b.layout.json", make_json_text())
    if "link.mpk" in arguments:
        (tmp_path / "link.mpk").symlink_to("b.layout.json")
    snapshot = snapshot_directory(tmp_path)
    run_in_process("pack", *arguments.split(), cwd=tmp_path, status=2)
    assert snapshot_directory(tmp_path) == snapshot


def test_mpk_input_is_not_overwritten(tmp_path):
    run_meshpack("pack", write_file(tmp_path / "a.obj", make_obj_text()), "-o", f"{tmp_path}/built/")
    snapshot = snapshot_directory(tmp_path)
    run_meshpack("pack", "built/a.mpk", "-o", "built/a.mpk", "--scale", 2, cwd=tmp_path, status=2)
    run_meshpack("pack", "built/a.mpk", "-o", "built", "--scale", 2, cwd=tmp_path, status=1)
    assert snapshot_directory(tmp_path) == snapshot


def test_missing_input_does_not_prevent_other_outputs(tmp_path):
    sources = [write_file(tmp_path / name, make_obj_text()) for name in ("x/a.obj", "y/b.obj")]
    result = run_meshpack("pack", *sources, sources[0], "gone.obj", "-o", tmp_path / "out", status=1)
    assert list_outputs(tmp_path / "out") == ["a.mpk", "b.mpk"]
    assert "error: gone.obj: cannot read" in result.stderr


def test_empty_or_missing_input_directory_is_an_error(tmp_path):
    assert "no source files" in run_meshpack("pack", ".", "-o", "out", cwd=tmp_path, status=1).stderr
    assert "no such file" in run_meshpack("pack", "asets", "-o", "out", cwd=tmp_path, status=1).stderr
    assert not snapshot_directory(tmp_path)


@pytest.mark.parametrize("flags", ["a.mpk", "a.mpk --textures dds", ""])
def test_unwritable_output_is_reported(tmp_path, flags):
    write_file(tmp_path / "wood.png", make_png("red"))
    source = write_textured_obj(tmp_path / "a.obj", "wood.png")
    result = run_meshpack("pack", source, "-o", *f"{'x' * 300}/{flags}".split(), cwd=tmp_path, status=1)
    assert "cannot write" in result.stderr


def test_pack_imports_only_required_modules(tmp_path):
    def list_imports(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "meshpack", "pack", *arguments]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        return {line.split("|")[-1].strip() for line in log.splitlines()}

    write_file(tmp_path / "assets/a.json", make_json_text())
    slow_modules = {"multiprocessing", "PIL", "pathspec", "watchfiles", "tomllib"}
    assert list_imports("assets/a.json", "-o", "a.mpk") & (slow_modules | {"numpy"}) == {"numpy"}
    run_meshpack("pack", "assets", "-o", "built", "--layout", "compact", cwd=tmp_path)
    assert not list_imports("assets", "-o", "built", "--layout", "compact") & (slow_modules | {"numpy"})
