import shutil

import pytest

from meshpack import load
from tests.support import requirements
from tests.support.command import run_meshpack

requirements.require_module("bpy")

ROCKET_PATH = requirements.ROOT / "examples/rocket.blend"


def test_non_ascii_relative_path_exports_without_blender_log_output(tmp_path):
    shutil.copy(ROCKET_PATH, tmp_path / "-ロケット 1.blend")
    result = run_meshpack("export", "./-ロケット 1.blend", "-o", "new/a.json", cwd=tmp_path)
    assert result.stdout.endswith(f"Exported {load(tmp_path / 'new/a.json').summary} to a.json\n")
    assert "blend" not in result.stdout.lower()
    assert result.stderr == ""


def test_export_and_pack_write_identical_bytes(tmp_path):
    for command in ("export", "pack"):
        run_meshpack(
            command,
            ROCKET_PATH,
            "-o",
            tmp_path / f"{command}.mpk",
            "--target",
            "vulkan",
            "--layout",
            "compact",
        )
    assert (tmp_path / "export.mpk").read_bytes() == (tmp_path / "pack.mpk").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["a.blend", "-o", "a.blend"], 2, "expected .json or .mpk"),
        (["a.blend", "-o", "a.json", "--normals", "vertx"], 2, "Use 'vertex'"),
        (["b.blend", "-o", "a.json"], 1, "b.blend: cannot read"),
        (["a.blend", "-o", "a.json"], 1, "a.blend: Blender"),
    ],
)
def test_failed_export_changes_no_file(tmp_path, arguments, status, message):
    for name in ("a.blend", "a.json"):
        (tmp_path / name).write_text("previous")
    result = run_meshpack("export", *arguments, cwd=tmp_path, status=status)
    assert message in result.stderr
    assert result.stdout == ""
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"] * 2
