"""Blender's importer is the reference for geometry, and its exporter generates test inputs."""

import numpy as np
import pytest
from PIL import Image

from meshpack.core.diagnostics import MeshpackError
from tests.support import requirements
from tests.support.meshes import compute_area, compute_area_vectors, get_world_triangles
from tests.support.obj_files import get_corner_values, read_obj_file, read_obj_text

bpy = requirements.require_module("bpy")
IDENTITY_AXES = {"forward_axis": "Y", "up_axis": "Z"}


def import_with_blender(path):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.obj_import(filepath=str(path), **IDENTITY_AXES)
    return [blender_object.data for blender_object in bpy.data.objects if blender_object.type == "MESH"]


def get_blender_triangles(mesh):
    return [[mesh.vertices[index].co[:] for index in triangle.vertices] for triangle in mesh.loop_triangles]


@pytest.mark.parametrize("name", requirements.list_corpus_files("*.obj"))
def test_corpus_area_and_bounds_match_blender(name):
    path = requirements.require_shared(name)
    expected = np.array(
        [triangle for mesh in import_with_blender(path) for triangle in get_blender_triangles(mesh)]
    )
    if not len(expected):
        with pytest.raises(MeshpackError) as raised:
            read_obj_file(path)
        assert raised.value.faults[0].code in ("obj-no-faces", "obj-no-vertices", "index-out-of-range")
        return
    triangles = get_world_triangles(read_obj_file(path).scene)
    # Blender and earcut triangulate concave non-planar faces differently.
    assert compute_area(triangles) == pytest.approx(
        compute_area(expected), rel=2e-4 if "control_mesh" in name else 1e-5
    )
    for reduction in (np.min, np.max):
        np.testing.assert_array_equal(reduction(triangles, axis=(0, 1)), reduction(expected, axis=(0, 1)))
    area_vector_error = compute_area_vectors(triangles).sum(axis=0) - compute_area_vectors(expected).sum(
        axis=0
    )
    assert np.abs(area_vector_error).max() < 1e-5 * compute_area(expected)


@pytest.mark.parametrize("size", [4, 5, 6, 7, 12, 13])
def test_non_planar_triangulation_matches_blender(size, tmp_path):
    rng, angles = np.random.default_rng(size), np.arange(size) * 2 * np.pi / size
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    faces = ring + rng.normal(size=(30, size, 3)) * (1 if size == 4 else [0, 0, 0.05])
    text = "".join(
        "".join(f"v {x} {y} {z}\n" for x, y, z in face) + f"f {' '.join(map(str, range(-size, 0)))}\n"
        for face in faces
    )
    actual = get_world_triangles(read_obj_text(text, tmp_path).scene).tolist()
    (mesh,) = import_with_blender(tmp_path / "model.obj")
    assert sorted(map(sorted, actual)) == sorted(
        sorted(map(list, triangle)) for triangle in get_blender_triangles(mesh)
    )


@pytest.mark.parametrize("is_smooth", [False, True])
@pytest.mark.parametrize("has_normals", [False, True])
def test_blender_export_round_trips(is_smooth, has_normals, tmp_path):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_uv_sphere_add(segments=9, ring_count=6)
    mesh, rng = bpy.context.object.data, np.random.default_rng(1)
    for vertex in mesh.vertices:
        vertex.co *= rng.uniform(0.9, 1.1)
    mesh.shade_smooth() if is_smooth else mesh.shade_flat()
    colors = mesh.color_attributes.active_color = mesh.color_attributes.new("Paint", "FLOAT_COLOR", "POINT")
    for element in colors.data:
        element.color = (*rng.uniform(size=3), 1)
    mesh.materials.append(blender_material := bpy.data.materials.new("Glass"))
    if not blender_material.node_tree:
        blender_material.use_nodes = True
    sockets = blender_material.node_tree.nodes["Principled BSDF"].inputs
    sockets["Base Color"].default_value = (0.1, 0.2, 0.3, 1)
    sockets["Alpha"].default_value, sockets["Roughness"].default_value = 0.4, 0.7
    path = tmp_path / "ball.obj"
    bpy.ops.wm.obj_export(filepath=str(path), export_normals=has_normals, export_colors=True, **IDENTITY_AXES)

    (actual,) = read_obj_file(path).scene.meshes
    loops = [mesh.loops[loop] for triangle in mesh.loop_triangles for loop in triangle.loops]
    expected = {
        "position": [mesh.vertices[loop.vertex_index].co for loop in loops],
        "normal": [mesh.corner_normals[loop.index].vector for loop in loops],
        "uv": [mesh.uv_layers[0].uv[loop.index].vector for loop in loops],
        "color": [colors.data[loop.vertex_index].color[:] for loop in loops],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(get_corner_values(actual, name), values, atol=5e-4, err_msg=name)
    material = actual.submeshes[0].material
    assert (*material.base_color, material.roughness) == pytest.approx((0.1, 0.2, 0.3, 0.4, 0.7))


@pytest.mark.parametrize("has_pbr_extensions", [False, True])
@pytest.mark.parametrize("has_textures", [False, True])
def test_blender_metallic_and_roughness_round_trip(has_pbr_extensions, has_textures, tmp_path):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_plane_add()
    bpy.context.object.data.materials.append(blender_material := bpy.data.materials.new("Steel"))
    if not blender_material.node_tree:
        blender_material.use_nodes = True
    tree = blender_material.node_tree
    factors = {"metallic": 0.75, "roughness": 0.25}
    for slot, factor in factors.items():
        socket = tree.nodes["Principled BSDF"].inputs[slot.title()]
        socket.default_value = factor
        if has_textures:
            Image.new("L", (2, 2), 200).save(tmp_path / f"{slot}.png")
            node = tree.nodes.new("ShaderNodeTexImage")
            node.image = bpy.data.images.load(str(tmp_path / f"{slot}.png"))
            tree.links.new(node.outputs[0], socket)
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "a.obj"), export_pbr_extensions=has_pbr_extensions)

    (material,) = read_obj_file(tmp_path / "a.obj").scene.materials
    images = {texture.slot: texture.image.name for texture in material.textures}
    assert images == {slot: f"{slot}.png" for slot in factors if has_textures}
    assert (material.metallic, material.roughness) == pytest.approx((1, 1) if has_textures else (0.75, 0.25))
