"""Triangles, normals, transforms and materials of extracted meshes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meshpack.core.diagnostics import MeshpackError
from meshpack.model.material import DEFAULT_MATERIAL
from tests.support.blender import add_mesh_object, add_object, add_primitive, bpy, extract_scene
from tests.support.evaluation import assert_matches_blender, is_outward_facing, read_values
from tests.support.meshes import compute_area, get_world_triangles

ALL_TRANSFORM_MODES = pytest.mark.parametrize("transforms", ["BAKE", "INSTANCE"])
U_SHAPE = [(0, 0, 0), (3, 0, 0), (3, 3, 0), (2, 3, 0), (2, 1, 0), (1, 1, 0), (1, 3, 0), (0, 3, 0)]


def list_triangle_materials(mesh):
    return [submesh.material.name for submesh in mesh.submeshes for _ in range(submesh.index_count // 3)]


def test_concave_polygon_is_triangulated_without_overlap():
    add_mesh_object(U_SHAPE, [range(8)])
    assert compute_area(get_world_triangles(extract_scene()[0])) == 7


@ALL_TRANSFORM_MODES
@pytest.mark.parametrize("scale", [(-1, 1, 1), (-1, -2, 1), (-3, -1, -1), (0.01, 1, 0.02)])
def test_faces_point_outward_under_any_scale(scale, transforms):
    add_primitive("ico_sphere", rotation=(0.3, 0.2, 0)).scale = scale
    scene, _ = extract_scene(transforms=transforms)
    assert_matches_blender(scene)
    assert is_outward_facing(scene)


@ALL_TRANSFORM_MODES
def test_scaling_one_linked_duplicate_does_not_affect_the_other(transforms):
    ball = add_primitive("uv_sphere", "Ball")
    ball.data.shade_smooth()
    add_object("Egg", ball.data, scale=(1, 1, 4), location=(5, 0, 0))
    scene, _ = extract_scene(transforms=transforms)
    assert_matches_blender(scene)
    if transforms == "BAKE":
        for mesh, center, height in zip(scene.meshes, (0, 5), (1, 4), strict=True):
            gradient = (mesh.attributes["position"] - (center, 0, 0)) / (1, 1, height**2)
            gradient /= np.linalg.norm(gradient, axis=1, keepdims=True)
            assert np.abs(mesh.attributes["normal"] - gradient).max() < 0.05


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_random_sheared_hierarchies_match_blender(seed):
    bpy.ops.wm.read_homefile(use_empty=True)
    rng, parent = np.random.default_rng(seed), None
    for primitive_type in rng.choice(["cube", "cone", "torus", "monkey"], 4):
        obj = add_primitive(primitive_type, location=rng.normal(size=3), rotation=rng.normal(size=3))
        obj.scale, obj.parent = rng.uniform(0.5, 2, 3) * rng.choice([-1, 1], 3), parent
        obj.data.polygons.foreach_set("use_smooth", rng.random(len(obj.data.polygons)) < 0.7)
        parent = add_object("Duplicate", obj.data, parent=obj, location=(1, 2, 3))
    for transforms in ("BAKE", "INSTANCE"):
        assert_matches_blender(extract_scene(transforms=transforms)[0])


def test_zero_scale_gives_the_plane_normal():
    add_primitive("monkey").scale = (1, 1, 0)
    normals = extract_scene()[0].meshes[0].attributes["normal"]
    assert np.allclose(np.abs(normals), (0, 0, 1))


def test_tilted_flat_grid_is_fully_welded():
    grid = add_primitive("grid", x_subdivisions=20, y_subdivisions=20, rotation=(0.4, 0.7, 0.2))
    assert extract_scene()[0].meshes[0].vertex_count == 441
    grid.data.transform(grid.matrix_world)
    assert extract_scene()[0].meshes[0].vertex_count == 441


def test_report_counts_vertex_splits_by_attribute():
    add_primitive("cube")
    assert "8 vertices became 24, split where faces differ: normal adds 16" in extract_scene()[1]
    assert "8 vertices became 14, split where faces differ: uv adds 6" in extract_scene(normals="VERTEX")[1]
    assert "became" not in extract_scene(layout="position")[1]


def test_opposing_faces_get_unit_normals():
    add_mesh_object([(0, 0, 0), (1, 0, 0), (0, 1, 0), (2, 0, 0)], [(0, 1, 2), (2, 1, 0), (0, 1, 3)])
    bpy.data.meshes[0].shade_smooth()
    for normals in ("SHADED", "VERTEX"):
        actual = extract_scene(normals=normals)[0].meshes[0].attributes["normal"]
        assert np.allclose(np.linalg.norm(actual, axis=1), 1)


@ALL_TRANSFORM_MODES
def test_scene_units_are_converted_to_meters(transforms):
    add_primitive("cube", size=200, location=(300, 0, 0))
    bpy.context.scene.unit_settings.scale_length = 0.01
    scene, _ = extract_scene(transforms=transforms)
    corners = get_world_triangles(scene).reshape(-1, 3)
    assert np.allclose([corners.min(axis=0), corners.max(axis=0)], [(2, -1, -1), (4, 1, 1)])


def test_empty_slot_gives_default_material_and_slot_index_is_clamped():
    mesh = add_primitive("cube").data
    for name in ("A", None, "B"):
        mesh.materials.append(name and bpy.data.materials.new(name))
    mesh.attributes.new("material_index", "INT", "FACE").data.foreach_set("value", [7, 0, 1, 2, 0, 0])
    (actual,) = extract_scene()[0].meshes
    assert list_triangle_materials(actual) == ["A"] * 6 + [DEFAULT_MATERIAL.name] * 2 + ["B"] * 4
    assert actual.submeshes[1].material == DEFAULT_MATERIAL
    normals = actual.attributes["normal"][actual.indices[actual.submeshes[2].span]]
    assert set(map(tuple, normals.tolist())) == {tuple(mesh.polygons[face].normal) for face in (0, 3)}


@ALL_TRANSFORM_MODES
def test_object_linked_materials_are_kept_on_a_shared_mesh(transforms):
    first = add_primitive("plane", "First")
    first.data.materials.append(None)
    for obj in (first, add_object("Second", first.data)):
        obj.material_slots[0].link = "OBJECT"
        obj.material_slots[0].material = bpy.data.materials.new(f"Material of {obj.name}")
    scene, _ = extract_scene(transforms=transforms)
    assert [list_triangle_materials(mesh)[0] for mesh in scene.meshes] == [
        "Material of First",
        "Material of Second",
    ]


def test_nan_error_identifies_object_vertex_and_attribute():
    model = add_primitive("cube").data
    for index in range(1699):
        add_object(f"Object {index}", model.copy())
    add_primitive("cube", "Object 1234b").data.uv_layers[0].uv[5].vector.y = np.nan
    with pytest.raises(
        MeshpackError, match=rf"Object 1234b\.vertices\[{model.loops[5].vertex_index}\]\.uv: .*NaN"
    ):
        extract_scene()


def test_nan_in_a_loose_vertex_is_ignored():
    add_mesh_object([(0, 0, 0), (1, 0, 0), (0, 1, 0), (np.nan, 0, 0)], [(0, 1, 2)])
    assert extract_scene()[0].meshes[0].vertex_count == 3


def test_position_overflow_error_identifies_the_object():
    add_primitive("cube", "Huge", size=1e10).scale = (1e30, 1, 1)
    with pytest.raises(MeshpackError) as raised:
        extract_scene()
    assert (raised.value.faults[0].code, raised.value.faults[0].place) == ("position-overflow", "Huge")


@pytest.mark.parametrize("options", [{}, {"transforms": "INSTANCE"}, {"animation": True}], ids=str)
def test_distant_mesh_keeps_submillimeter_precision(options):
    location = (500_000, 4_000_000, 0)
    monkey = add_primitive("monkey", location=location)
    expected = read_values(monkey.data.vertices, "co", 3).astype(np.float64) + location
    (mesh,) = extract_scene(**options)[0].meshes
    (matrix,) = mesh.instances.matrices.astype(np.float64)
    actual = mesh.attributes["position"] @ matrix[:3, :3].T + matrix[:3, 3]
    distances = np.linalg.norm(actual[:, None] - expected, axis=2)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-5


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from(["", "position,normal,tangent,uv"]))
def test_pooled_meshes_equal_separately_exported_meshes(seed, layout):
    bpy.ops.wm.read_homefile(use_empty=True)
    rng = np.random.default_rng(seed)
    materials = [None, *(bpy.data.materials.new(name) for name in "ABC")]
    for index, primitive_type in enumerate(rng.choice(["cube", "cone", "ico_sphere"], 6)):
        obj = add_primitive(
            primitive_type, f"Object {5 - index}", calc_uvs=bool(rng.integers(4)), rotation=rng.normal(size=3)
        )
        face_count = len(obj.data.polygons)
        obj.data.polygons.foreach_set("use_smooth", [bool(rng.integers(2))] * face_count)
        obj.data.polygons.foreach_set("material_index", rng.integers(4, size=face_count).tolist())
        for material_index in rng.integers(4, size=rng.integers(4)):
            obj.data.materials.append(materials[material_index])
        if rng.integers(2):  # Degenerate faces have zero normals.
            for vertex_index in obj.data.polygons[0].vertices:
                obj.data.vertices[vertex_index].co = (0, 0, 0)

    pooled_meshes = extract_scene(layout=layout)[0].meshes
    assert [mesh.name for mesh in pooled_meshes] == [f"Object {index}" for index in range(6)]
    for actual in pooled_meshes:
        for obj in bpy.data.objects:
            obj.select_set(obj.name == actual.name)
        (expected,) = extract_scene(layout=layout, use_selection=True)[0].meshes
        assert actual.submeshes == expected.submeshes
        assert actual.indices.tolist() == expected.indices.tolist()
        assert list(actual.attributes) == list(expected.attributes)
        for name, values in expected.attributes.items():
            np.testing.assert_allclose(actual.attributes[name], values, atol=1e-6, err_msg=name)
