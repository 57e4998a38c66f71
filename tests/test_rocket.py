"""The example that the README and the manual use."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from meshpack import load
from tests.support import requirements
from tests.support.command import run_meshpack
from tests.support.meshes import get_world_triangles, make_scene

EXAMPLES = requirements.ROOT / "examples"


def export_json(blend_path, output_directory, *flags):
    requirements.require_module("bpy")
    result = run_meshpack("export", blend_path, "-o", output_directory / "rocket.json", *flags)
    assert "warning" not in result.stderr.lower()
    return json.loads((output_directory / "rocket.json").read_bytes())


def test_export_has_texture_blending_and_instances_without_warnings(tmp_path):
    meshes = export_json(EXAMPLES / "rocket.blend", tmp_path, "--transforms", "instance")
    materials = {
        submesh["material"]["name"]: submesh["material"]
        for mesh in meshes.values()
        for submesh in mesh["submeshes"]
    }
    assert (tmp_path / materials["Hull"]["textures"]["base_color"]["path"]).is_file()
    assert {name for name, material in materials.items() if material["render_state"]["alpha_blending"]} == {
        "Glass",
        "Flame",
    }
    assert [len(mesh["instances"]) for name, mesh in meshes.items() if name.startswith("Fin")] == [4]
    assert "warning" not in run_meshpack("validate", tmp_path / "rocket.json").stderr.lower()


def test_every_mesh_has_positive_signed_volume(tmp_path):
    export_json(EXAMPLES / "rocket.blend", tmp_path)
    for mesh in load(tmp_path / "rocket.json").meshes:
        triangles = get_world_triangles(make_scene(mesh))
        assert np.linalg.det(triangles - triangles.mean(axis=(0, 1))).sum() > 0, mesh.name


def test_generator_script_reproduces_the_committed_file(tmp_path):
    expected = export_json(EXAMPLES / "rocket.blend", tmp_path)
    subprocess.run([sys.executable, shutil.copy(EXAMPLES / "make_rocket.py", tmp_path)], check=True)
    generated = export_json(tmp_path / "rocket.blend", tmp_path)
    assert generated.keys() == expected.keys()
    for name, mesh in generated.items():
        assert len(mesh["indices"]) == len(expected[name]["indices"])
        for get_extremum in (min, max):
            heights = [
                get_extremum(vertex["position"][2] for vertex in source["vertices"])
                for source in (mesh, expected[name])
            ]
            assert heights[0] == pytest.approx(heights[1], abs=1e-4)
