"""A C++ loader that supports only position, normal and indices reads the default export unchanged."""

import json
from pathlib import Path

import pytest

from meshpack import load
from tests.support import requirements
from tests.support.command import run_meshpack
from tests.support.compilers import run_program
from tests.support.meshes import compute_area, get_world_triangles, make_scene


def test_loader_reads_every_top_level_key_as_a_mesh(tmp_path):
    requirements.require_module("bpy")
    requirements.require_path("/usr/include/nlohmann/json.hpp")
    run_program(
        "g++", "-std=c++17", Path(__file__).with_name("existing_loader.cpp"), "-o", tmp_path / "loader"
    )
    run_meshpack("export", requirements.ROOT / "examples" / "rocket.blend", "-o", tmp_path / "rocket.json")
    results = json.loads(run_program(tmp_path / "loader", tmp_path / "rocket.json").stdout)

    meshes = load(tmp_path / "rocket.json").meshes
    assert len(meshes) > 1 and set(results) == {mesh.name for mesh in meshes}
    for mesh in meshes:
        triangle_count, area, outward_count = results[mesh.name]
        assert triangle_count == mesh.triangle_count and outward_count > 0.95 * triangle_count
        assert area == pytest.approx(compute_area(get_world_triangles(make_scene(mesh))), rel=1e-4)
