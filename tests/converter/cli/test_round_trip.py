"""End-to-end tests of validate, pack, inspect and unpack."""

import json
import os

import numpy as np
import pytest

import meshpack
from tests.support import requirements
from tests.support.command import run_meshpack
from tests.support.meshes import (
    compute_area,
    compute_area_vectors,
    get_triangle_set,
    get_world_triangles,
    make_grid,
    make_scene,
    make_triangle,
)
from tests.support.platforms import skip_on_windows


@pytest.fixture
def source(tmp_path):
    meshpack.save(make_scene(make_grid(30, 30, name="箱")), tmp_path / "in.json")
    return tmp_path / "in.json"


def test_sample_cube_packs_to_192_and_72_bytes(tmp_path):
    cube = requirements.require_shared("samples/cube.json")
    run_meshpack("pack", cube, "--raw", "-o", tmp_path / "cube")
    run_meshpack("pack", cube, "-o", tmp_path / "cube.mpk")
    vertices, indices = np.fromfile(tmp_path / "cube.vb", "<f4"), np.fromfile(tmp_path / "cube.ib", "<u2")
    assert (vertices.nbytes, indices.nbytes) == (192, 72)
    assert compute_area(vertices.reshape(8, 6)[indices, :3].reshape(-1, 3, 3)) == 24

    layout = json.loads((tmp_path / "cube.layout.json").read_text())
    description = json.loads(run_meshpack("inspect", tmp_path / "cube.mpk", "--json").stdout)
    assert description == layout | {
        key: description[key] for key in ("textures", "lods", "meshlet_count", "file_bytes", "sections")
    }
    assert layout["streams"][0]["attributes"][0] == {"name": "position", "format": "float32x3", "offset": 0}
    assert layout.items() >= {"vertex_count": 8, "index_count": 36, "index_format": "uint16"}.items()
    draw = {"mesh": "Cube", "first_index": 0, "index_count": 36, "base_vertex": 0, "render_state": 14}
    assert layout["draws"][0].items() >= draw.items()


@pytest.mark.parametrize("name", ["godot-demo-projects/zdm2.blend", "armory-templates/race_track.blend"])
def test_corpus_file_round_trips_through_json_and_mpk(name, tmp_path):
    requirements.require_module("bpy")
    run_meshpack("export", requirements.require_shared(f"corpus/blend/{name}"), "-o", tmp_path / "a.json")
    run_meshpack("pack", tmp_path / "a.json", "-o", tmp_path / "a.mpk")
    run_meshpack("unpack", tmp_path / "a.mpk", "-o", tmp_path / "b.json")
    exported, unpacked = (
        compute_area_vectors(get_world_triangles(meshpack.load(tmp_path / file_name)))
        for file_name in ("a.json", "b.json")
    )
    assert np.array_equal(np.sort(exported, axis=0), np.sort(unpacked, axis=0))


def test_unpack_restores_the_triangles(source, tmp_path):
    run_meshpack("pack", source, "-o", tmp_path / "a.mpk")
    run_meshpack("unpack", tmp_path / "a.mpk", "-o", tmp_path / "b.json")
    assert get_triangle_set(meshpack.load(tmp_path / "b.json").meshes[0]) == get_triangle_set(
        meshpack.load(source).meshes[0]
    )


def test_invalid_input_exits_1_and_keeps_the_previous_output(source, tmp_path):
    (tmp_path / "a.mpk").write_bytes(b"previous")
    source.write_bytes(source.read_bytes().replace(b"[0.0,0.0,1.0]", b"[0.0,1.0]", 1))
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"}  # On Windows a pipe uses the ANSI code page.
    result = run_meshpack("pack", source, "-o", tmp_path / "a.mpk", status=1, env=environment)
    assert (
        result.stderr
        == f"error: {source}: 箱.vertices[0].normal: invalid array length 2. Use a length of 3.\n"
    )
    assert (result.stdout, (tmp_path / "a.mpk").read_bytes()) == ("", b"previous")


@skip_on_windows("there is no file size limit to set")
def test_write_past_the_file_size_limit_leaves_no_file(source, tmp_path):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    result = run_meshpack("pack", source, "--raw", "-o", tmp_path / "a", status=1, preexec_fn=limit_file_size)
    assert "cannot write" in result.stderr
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    "flags", ["--target directx", "--layout position:float16x3", "--scale 0", "--up y", "--what"]
)
def test_invalid_usage_exits_2(flags, source, tmp_path):
    run_meshpack("pack", source, "-o", tmp_path / "a.mpk", *flags.split(), status=2)
    assert not (tmp_path / "a.mpk").exists()


def test_negative_axis_is_parsed_as_a_value_and_stdout_is_json(source):
    result = run_meshpack("inspect", source, "--json", "--up", "y", "--forward", "-z", "--layout", "compact")
    assert json.loads(result.stdout)["bounds"] == {"min": [0, 0, -1], "max": [1, 0, 0]}


def test_inspect_escapes_characters_that_stdout_cannot_encode(source):
    result = run_meshpack("inspect", source, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "1,682 triangles" in result.stdout and "\\u7bb1" in result.stdout


def test_validate_continues_after_an_invalid_file(source, tmp_path):
    meshpack.save(make_scene(make_triangle(normal=[[0, 0, 2]] * 3)), tmp_path / "long_normals.json")
    files = tmp_path / "missing.json", tmp_path / "long_normals.json", source
    results = json.loads(run_meshpack("validate", "--json", *files, status=1).stdout)
    assert [(result["valid"], len(result["errors"]), len(result["warnings"])) for result in results] == [
        (False, 1, 0),
        (True, 0, 1),
        (True, 0, 0),
    ]
    result = run_meshpack("validate", *files[1:])
    assert (
        result.stdout.count(": valid") == 2
        and "long_normals.json: Mesh.vertices[0]: 3 vertices" in result.stderr
    )
