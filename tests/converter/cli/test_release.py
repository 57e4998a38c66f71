"""`--preset release` on the command line, and `inspect`'s accounting of a file."""

import json
import shutil

import pytest

from meshpack.core.presets import create_options
from tests.support import requirements
from tests.support.assets import make_json_text, write_file
from tests.support.command import run_in_process

FORMATS = requirements.ROOT / "tests/formats"


def describe_file(path):
    return json.loads(run_in_process("inspect", path, "--json").stdout)


def test_explicit_options_override_the_preset():
    options = create_options(
        {"preset": "release", "transforms": "hierarchy", "compress": False, "uv_bits": 0}
    )
    assert (options.transforms, options.compress, options.uv_bits) == ("HIERARCHY", False, 0)
    assert (options.layout, options.position_bits, options.normal_bits) == ("compact", 14, 8)
    assert create_options({"preset": "release"}).transforms == "INSTANCE"


@pytest.mark.parametrize(("flags", "is_compressed"), [((), True), (("--no-compress",), False)])
def test_preset_in_a_configuration_file(tmp_path, flags, is_compressed):
    write_file(tmp_path / "meshpack.toml", 'preset = "release"\n')
    run_in_process(
        "pack", write_file(tmp_path / "a.json", make_json_text()), "-o", tmp_path / "a.mpk", *flags
    )
    description = describe_file(tmp_path / "a.mpk")
    assert description["layout"].startswith("position:unorm16x4")
    assert ("decoded_sections" in description) == is_compressed


@pytest.mark.parametrize("name", ["level", "scene"])
def test_preset_keeps_nodes_clips_and_morphs(tmp_path, name):
    directory = shutil.copytree(FORMATS / "v1", tmp_path / "v1")
    run_in_process("pack", directory / f"{name}.mpk", "-o", directory / "release.mpk", "--preset", "release")
    run_in_process("pack", directory / f"{name}.mpk", "-o", directory / "default.mpk")
    actual, expected = describe_file(directory / "release.mpk"), describe_file(directory / "default.mpk")
    for node in (*actual.get("nodes", ()), *expected.get("nodes", ())):
        node.pop("mesh_matrix", None)  # It undoes the scaling to the quantization range.
    for key in ("meshes", "joints", "clips", "materials", "textures", "nodes"):
        assert actual.get(key) == expected.get(key), key
    run_in_process("validate", directory / "release.mpk")
    run_in_process("unpack", directory / "release.mpk", "-o", directory / "release.json")


@pytest.mark.parametrize("name", ["v1/scene.mpk", "v1/level.mpk", "compressed/scene.mpk"])
def test_sections_add_up_to_the_file_size(name):
    description, size = describe_file(FORMATS / name), (FORMATS / name).stat().st_size
    assert sum(description["sections"].values()) == description["file_bytes"] == size
    assert 0 <= description["sections"]["padding"] < 16 * len(description["sections"])
    assert description.get("decoded_sections", description["sections"])["VERT"] == description["vertex_bytes"]
    assert run_in_process("inspect", FORMATS / name).stdout.splitlines()[-1].split()[:2] == [
        "total",
        f"{size:,}",
    ]


def test_index_streams_count_as_indices():
    description = describe_file(FORMATS / "compressed/scene.mpk")
    assert 0 < description["sections"]["INDX"] < description["index_bytes"] / 6


def test_overview_lists_textures_morphs_and_joints():
    description = describe_file(FORMATS / "v1/scene.mpk")
    rows = [line.split() for line in run_in_process("inspect", FORMATS / "v1/scene.mpk").stdout.splitlines()]
    assert description["textures"] == ["tile-36f1626e.png"]
    assert any(row[:1] == description["textures"] for row in rows)
    assert any(row[:2] == [description["meshes"][0]["morphs"][0], "Flag"] for row in rows)
    assert ["1", description["joints"][1], "0"] in rows
