import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import meshpack
from meshpack.writers import json_text
from meshpack.writers.mesh_json import serialize_mesh_json
from tests.support.meshes import make_grid, make_mesh, make_scene, make_triangle
from tests.support.strategies import get_scene_contents, scenes


def serialize_to_string(scene):
    return b"".join(serialize_mesh_json(scene)).decode()


@given(scenes())
def test_scene_round_trips_exactly(tmp_path_factory, scene):
    path = tmp_path_factory.getbasetemp() / "written.json"
    meshpack.save(scene, path)
    assert get_scene_contents(meshpack.load(path)) == get_scene_contents(scene)


@pytest.mark.parametrize("has_orjson", [True, False])
def test_random_float32_values_round_trip(has_orjson, monkeypatch):
    if not has_orjson:
        monkeypatch.setattr(json_text, "orjson", None)
    values = np.random.default_rng(1).integers(0, 2**32, 120_000, np.uint32).view(np.float32)
    values = values[np.isfinite(values)][:99_999].reshape(-1, 3)
    vertices = json.loads(serialize_to_string(make_scene(make_mesh([0, 1, 2], position=values))))["Mesh"][
        "vertices"
    ]
    assert np.array_equal(np.array([vertex["position"] for vertex in vertices], np.float32), values)


def test_output_has_one_record_per_line_and_shortest_decimals():
    assert serialize_to_string(
        make_scene(make_triangle(name="三", uv=[[0.1, -0.0], [1, 0], [0, 1]]))
    ).splitlines() == [
        "{",
        '  "三": {',
        '    "vertices": [',
        '      {"position": [0.0,0.0,0.0], "uv": [0.1,0.0]},',
        '      {"position": [1.0,0.0,0.0], "uv": [1.0,0.0]},',
        '      {"position": [0.0,1.0,0.0], "uv": [0.0,1.0]}',
        "    ],",
        '    "indices": [',
        "      0,1,2",
        "    ]",
        "  }",
        "}",
    ]


def test_indices_are_complete_across_block_boundaries():
    mesh = make_grid(120, 120)
    assert json.loads(serialize_to_string(make_scene(mesh)))["Mesh"]["indices"] == mesh.indices.tolist()


def test_batched_output_equals_individual_output():
    empty = make_mesh([], position=np.zeros((0, 3)))
    source_meshes = [
        make_triangle(),
        make_triangle(),
        empty,
        empty,
        make_grid(3, 2),
        make_grid(90, 90),
        make_grid(2, 2),
        make_grid(5, 1),
        make_triangle(),
    ]
    meshes = [replace(mesh, name=str(index)) for index, mesh in enumerate(source_meshes)]
    individual_texts = (serialize_to_string(make_scene(mesh))[1:-3] for mesh in meshes)
    assert serialize_to_string(make_scene(*meshes)) == "{" + ",".join(individual_texts) + "\n}\n"


def test_mesh_with_100_attributes_round_trips(tmp_path):
    scene = make_scene(make_triangle(**{f"_{index:03}": [[index]] * 3 for index in range(100)}))
    meshpack.save(scene, tmp_path / "wide.json")
    assert get_scene_contents(meshpack.load(tmp_path / "wide.json")) == get_scene_contents(scene)
