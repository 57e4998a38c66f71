"""Corpus files, and a level with every kind of node, through every format, target and entry point."""

import os
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest

import meshpack
from meshpack.model.builder import build_scene
from meshpack.model.hierarchy import compute_world_matrices
from meshpack.model.material import DEFAULT_MATERIAL
from meshpack.model.mesh import Mesh, Submesh
from meshpack.model.space import TARGETS
from tests.support import requirements
from tests.support.blender import add_collection, add_object, bpy, extract_scene
from tests.support.blender_levels import SKEWED_TRANSFORM, assert_consistent_nodes
from tests.support.characters import (
    add_action,
    add_character,
    add_column,
    assert_matches_blender,
    round_trip_scene,
)
from tests.support.command import run_meshpack


def assert_close(actual, expected, path="hierarchy"):
    """Compare nested containers and dataclasses, to float32 precision."""
    if is_dataclass(expected):
        for field in fields(expected):
            assert_close(getattr(actual, field.name), getattr(expected, field.name), f"{path}.{field.name}")
    elif isinstance(expected, dict):
        assert set(actual) == set(expected), path
        for key, value in expected.items():
            assert_close(actual[key], value, f"{path}[{key!r}]")
    elif isinstance(expected, tuple):
        for actual_element, element in zip(actual, expected, strict=True):
            assert_close(actual_element, element, path)
    elif isinstance(expected, float | np.ndarray):
        tolerance = 1e-5 * np.abs(expected).max(initial=1)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=path)
    else:
        assert (actual, type(actual)) == (expected, type(expected)), path


def assert_world_matrices_match_blender(scene):
    """An object's node has its name. Any other node must have the matrix of an instance."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    objects = {obj.name_full: obj for obj in bpy.context.scene.objects}
    instance_matrices = np.array(
        [np.array(entry.matrix_world) for entry in depsgraph.object_instances if entry.is_instance]
    )
    axes = np.eye(4)
    axes[:3, :3] = scene.space.axes
    matrices = (
        axes.T @ compute_world_matrices(scene.nodes.parents, scene.nodes.hierarchy.local_matrices) @ axes
    )
    matrices[:, :3, 3] /= bpy.context.scene.unit_settings.scale_length
    for name, matrix in zip(scene.nodes.names, matrices, strict=True):
        if name in objects:
            assert_close(matrix, np.array(objects[name].evaluated_get(depsgraph).matrix_world), name)
        else:
            assert np.abs(instance_matrices - matrix).max(axis=(1, 2)).min() < 1e-4, name


def assert_formats_keep_the_hierarchy(scene, directory):
    loaded = scene
    for file_name in ("a.json", "a.mpk", "b.json"):
        loaded = round_trip_scene(loaded, directory / file_name)
    assert_close(loaded.nodes, scene.nodes)
    for target in TARGETS:
        assert_world_matrices_match_blender(round_trip_scene(scene, directory / "b.mpk", target=target))


def replace_meshes_with_triangles(scene):
    """Replace every mesh with one triangle, so that the time does not depend on the geometry."""
    triangle = {"position": np.eye(3, dtype=np.float32)}
    meshes = [
        Mesh(name, triangle, np.arange(3, dtype=np.uint32), (Submesh(0, 3, DEFAULT_MATERIAL),))
        for name in scene.mesh_names
    ]
    hierarchy = replace(scene.nodes.hierarchy, material_properties={})
    return replace(build_scene(meshes), nodes=replace(scene.nodes, hierarchy=hierarchy))


def build_level():
    add_character(location=(3, 0, 0))
    add_object("Socket", parent=bpy.data.objects["Rig"], parent_type="BONE", parent_bone="B2")
    door = add_column("Door", collection=add_collection("Room"), **SKEWED_TRANSFORM)
    add_column("Handle", parent=door, location=(1, 0, 0), scale=(-1, 1, 1))
    add_action(door, "Open", {"rotation_euler": {1: (0, 0, 0), 9: (0, 0, 2)}})
    door["lock"] = {"key": add_object("Key"), "strength": 2, "delay": 1.0}
    for name in ("UBX_A", "USP_A", "UCP_A", "UCX_A", "A-colonly"):
        add_column(name, parent=door).hide_render = True
    for light_type in ("POINT", "SPOT", "SUN", "AREA"):
        add_object(light_type, bpy.data.lights.new(light_type, light_type), **SKEWED_TRANSFORM)
    bpy.context.scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"))
    bpy.ops.curve.primitive_nurbs_path_add()
    bpy.ops.curve.primitive_bezier_circle_add()


@pytest.mark.parametrize("name", requirements.list_corpus_files("*.blend"))
def test_corpus_nodes_match_blender_in_every_target_and_format(name, tmp_path):
    bpy.ops.wm.open_mainfile(filepath=str(requirements.require_shared(name)))
    scene, _ = extract_scene(transforms="HIERARCHY", layout="position")
    assert_consistent_nodes(scene.nodes)
    assert set(scene.nodes.meshes.tolist()) >= set(range(scene.mesh_count))
    assert_formats_keep_the_hierarchy(replace_meshes_with_triangles(scene), tmp_path)


def test_level_matches_blender_in_every_target_and_format(tmp_path):
    build_level()
    assert_formats_keep_the_hierarchy(extract_scene(transforms="HIERARCHY")[0], tmp_path)


@pytest.mark.parametrize("clip_name", ["Bend", "Open"])
def test_posed_level_matches_blender_in_every_target_and_format(clip_name, tmp_path):
    build_level()
    add_column("Sword", parent=bpy.data.objects["Socket"])
    bpy.data.objects["Door" if clip_name == "Bend" else "Rig"].animation_data_clear()
    if clip_name == "Open":
        bpy.data.actions.remove(bpy.data.actions["Bend"])
    assert_matches_blender(tmp_path, clip_name, range(1, 10), transforms="HIERARCHY")


def test_operator_background_script_and_cli_write_the_same_file(tmp_path):
    import blender_addon

    build_level()
    blend_path = tmp_path / "level.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(blend_path), copy=True)
    blender_addon.register()
    try:
        bpy.ops.export_scene.meshpack(
            filepath=str(tmp_path / "operator.mpk"), transforms="HIERARCHY", animation=True
        )
    finally:
        blender_addon.unregister()
    flags = ["--transforms", "hierarchy", "--animation"]
    run_meshpack("export", blend_path, "-o", tmp_path / "cli.mpk", *flags)
    script = requirements.ROOT / "blender_addon/background.py"
    command = [sys.executable, script, "--", blend_path, "-o", tmp_path / "script.mpk", *flags]
    subprocess.run(command, check=True, timeout=120, env=os.environ)
    assert len({(tmp_path / f"{name}.mpk").read_bytes() for name in ("operator", "cli", "script")}) == 1
    scene = meshpack.load(tmp_path / "cli.mpk")
    assert [len(scene.nodes.hierarchy.colliders), len(scene.nodes.hierarchy.lights)] == [5, 4]
    assert {clip.name: len(clip.node_tracks) for clip in scene.rig.clips} == {
        "Bend": 0,
        "Open": 1,
        "Scene": 1,
    }
