"""Corpus files compared with Blender's evaluation and its OBJ exporter."""

from dataclasses import replace

import numpy as np
import pytest

import meshpack
from meshpack.model.builder import build_scene
from meshpack.transforms.affine import reverse_winding
from tests.support import requirements
from tests.support.blender import add_primitive, bpy, extract_scene, extract_warnings
from tests.support.evaluation import assert_matches_blender, get_blender_corners
from tests.support.meshes import compute_area, get_world_triangles


def open_corpus_file(name):
    bpy.ops.wm.open_mainfile(filepath=str(requirements.require_shared(f"corpus/blend/{name}.blend")))


@pytest.mark.parametrize("name", requirements.list_corpus_files("*.blend"))
def test_baked_and_instanced_exports_match_blender(name):
    bpy.ops.wm.open_mainfile(filepath=str(requirements.require_shared(name)))
    baked, instanced = (extract_scene(transforms=transforms)[0] for transforms in ("BAKE", "INSTANCE"))
    is_reevaluated = bpy.context.mode != "OBJECT"
    if is_reevaluated:
        bpy.ops.object.mode_set(mode="OBJECT")
    expected = get_blender_corners()
    # The last bits of Bevel's UVs differ between evaluations, and between duplicates that share one mesh.
    bevel_tolerance = 1e-6 + 2**-23
    assert_matches_blender(baked, expected, uv_tolerance=bevel_tolerance if is_reevaluated else 2**-23)
    assert_matches_blender(instanced, expected, uv_tolerance=bevel_tolerance)


@pytest.mark.parametrize("corruption", ["winding", "normal", "uv"])
def test_oracle_detects_one_corrupted_triangle(corruption):
    add_primitive("monkey")
    scene, _ = extract_scene()
    (mesh,) = scene.meshes
    if corruption == "winding":
        mesh = replace(mesh, indices=np.concatenate([reverse_winding(mesh.indices[:3]), mesh.indices[3:]]))
    else:
        mesh.attributes[corruption][0] *= -1
    with pytest.raises(AssertionError):
        assert_matches_blender(build_scene([mesh]))


@pytest.mark.parametrize("name", ["godot-demo-projects/zdm2", "armory-templates/race_track"])
def test_json_and_mpk_round_trip_matches_blender(name, tmp_path):
    open_corpus_file(name)
    scene, _ = extract_scene()
    for path in (tmp_path / "a.json", tmp_path / "a.mpk", tmp_path / "b.json"):
        meshpack.save(scene, path, report=meshpack.Report())
        scene = meshpack.load(path)
    expected = get_blender_corners()
    assert_matches_blender(scene, expected)


@pytest.mark.parametrize(
    ("name", "instance_count", "triangle_count"),
    [("gltf-blender-io/22_simple_GN", 240, 9840), ("gltf-blender-io/C", 12, 8528)],
)
def test_instance_totals_match_the_obj_exporter(name, instance_count, triangle_count, tmp_path):
    open_corpus_file(name)
    scene, _ = extract_scene(transforms="INSTANCE")
    names = [name for mesh in scene.meshes for name in mesh.instances.names]
    assert len(set(names)) == len(names)
    assert len(names) == instance_count
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "a.obj"), export_materials=False)
    actual, expected = get_world_triangles(scene), get_world_triangles(meshpack.load(tmp_path / "a.obj"))
    assert len(actual) == len(expected) == triangle_count
    assert compute_area(actual) == pytest.approx(compute_area(expected), rel=1e-3)


def test_file_saved_in_edit_mode_is_complete():
    open_corpus_file("godot-demo-projects/godot_ball")
    assert bpy.context.mode == "EDIT_MESH"
    scene, _ = extract_scene()
    assert len(get_world_triangles(scene)) == 75_592
    assert all("uv" in mesh.attributes for mesh in scene.meshes)


def test_render_modifiers_option_changes_the_geometry():
    open_corpus_file("godot-demo-projects/player")
    assert "render-modifiers-differ" in extract_warnings()
    assert not any(code.startswith("render-modifiers") for code in extract_warnings(render_modifiers=True))
    (viewport, _), (render, _) = extract_scene(), extract_scene(render_modifiers=True)
    assert len(get_world_triangles(render)) != len(get_world_triangles(viewport))


@pytest.mark.parametrize("name", ["armory-templates/race_track", "godot-demo-projects/living_room"])
def test_tangents_are_orthonormal_for_degenerate_uvs_and_normals(name):
    open_corpus_file(name)
    scene, _ = extract_scene(layout="position,normal,tangent,uv")
    with_tangents = [mesh.attributes for mesh in scene.meshes if "tangent" in mesh.attributes]
    tangents, normals = (
        np.concatenate([attributes[key] for attributes in with_tangents]) for key in ("tangent", "normal")
    )
    assert np.allclose(np.linalg.norm(tangents[:, :3], axis=1), 1, atol=1e-4)
    assert np.abs((tangents[:, :3] * normals).sum(axis=1)).max() < 1e-3
    assert set(tangents[:, 3].tolist()) <= {-1, 1}


@pytest.mark.parametrize("suffix", [".json", ".mpk"])
def test_export_is_deterministic(suffix, tmp_path):
    for directory in "ab":
        open_corpus_file("armory-templates/race_track")
        meshpack.save(extract_scene()[0], tmp_path / directory / f"out{suffix}", report=meshpack.Report())
    assert (tmp_path / f"a/out{suffix}").read_bytes() == (tmp_path / f"b/out{suffix}").read_bytes()
