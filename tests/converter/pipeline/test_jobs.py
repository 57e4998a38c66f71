"""Which meshpack.toml keys the single-file commands apply."""

import json
import shutil
from pathlib import Path

import pytest

import meshpack
from tests.support import requirements
from tests.support.assets import make_json_text, write_file
from tests.support.command import run_in_process


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / "meshpack.toml", 'layout = "compact"\ntarget = "d3d"\nscale = 100')
    write_file(tmp_path / "a.json", make_json_text())


def get_extent(path):
    return max(abs(mesh.attributes["position"]).max() for mesh in meshpack.load(path).meshes)


def test_inspect_of_a_source_equals_its_packed_file():
    run_in_process("pack", "a.json", "-o", "a.mpk")
    source, packed = (
        json.loads(run_in_process("inspect", name, "--json").stdout) for name in ("a.json", "a.mpk")
    )
    assert source == packed
    assert source["streams"][0]["attributes"][0]["format"] != "float32x3"


def test_preview_of_a_source_equals_its_packed_file():
    run_in_process("pack", "a.json", "-o", "a.mpk")
    for name in "a.json", "a.mpk":  # --eye is in output units, so the image depends on `scale`.
        run_in_process("preview", name, "--size", "16x16", "--eye", 30, 300, 20, "-o", f"{name}.png")
    assert Path("a.json.png").read_bytes() == Path("a.mpk.png").read_bytes()


def test_unpack_converts_a_source_but_not_a_packed_file():
    run_in_process("pack", "a.json", "-o", "a.mpk", "--scale", 5)
    run_in_process("unpack", "a.mpk", "-o", "from_packed.json")
    run_in_process("unpack", "a.json", "-o", "from_source.json")
    assert [get_extent(f"from_{name}.json") for name in ("packed", "source")] == pytest.approx([5, 100])


def test_export_then_pack_applies_scale_once():
    requirements.require_module("bpy")
    shutil.copy(requirements.ROOT / "examples/rocket.blend", "rocket.blend")
    run_in_process("export", "rocket.blend", "-o", "rocket.json")
    run_in_process("pack", "rocket.json", "-o", "rocket.mpk")
    assert meshpack.load("rocket.json").space.scale == 100
    assert get_extent("rocket.mpk") == pytest.approx(get_extent("rocket.json"), rel=1e-3)


def test_codegen_without_a_file_uses_the_configured_layout():
    expected = run_in_process("codegen", "--lang", "c", "--layout", "compact").stdout
    assert run_in_process("codegen", "--lang", "c").stdout == expected
