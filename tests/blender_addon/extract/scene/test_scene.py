"""Object filtering, instancing, naming and evaluation state."""

import tracemalloc

import numpy as np
import pytest

import meshpack
from meshpack.core.diagnostics import MeshpackError
from tests.support import requirements
from tests.support.blender import (
    add_collection,
    add_mesh_object,
    add_object,
    add_primitive,
    bpy,
    extract_scene,
    extract_warnings,
)
from tests.support.evaluation import assert_matches_blender
from tests.support.meshes import compute_area, get_world_triangles

ALL_TRANSFORM_MODES = pytest.mark.parametrize("transforms", ["BAKE", "INSTANCE"])


def extract_mesh_names(**options):
    return [mesh.name for mesh in extract_scene(**options)[0].meshes]


def count_triangles(**options):
    return len(get_world_triangles(extract_scene(**options)[0]))


def add_scatter_object(grid_size, subdivisions=1):
    """Add an object named Scatter whose geometry nodes instance `grid_size` squared icospheres."""
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    node_types = "GeometryNodeMeshGrid GeometryNodeMeshIcoSphere GeometryNodeInstanceOnPoints NodeGroupOutput"
    grid, sphere, instancer, output = map(tree.nodes.new, node_types.split())
    for socket, value in zip(grid.inputs, (3 * grid_size, 3 * grid_size, grid_size, grid_size), strict=True):
        socket.default_value = value
    sphere.inputs["Subdivisions"].default_value = subdivisions
    tree.links.new(grid.outputs[0], instancer.inputs["Points"])
    tree.links.new(sphere.outputs[0], instancer.inputs["Instance"])
    tree.links.new(instancer.outputs[0], output.inputs[0])
    add_primitive("plane", "Scatter").modifiers.new("Scatter", "NODES").node_group = tree


def link_library_object(name, path):
    bpy.data.libraries.write(str(path), {add_primitive("cone", name)})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(path), link=True) as (_, linked):
        linked.objects = [name]
    bpy.context.scene.collection.objects.link(linked.objects[0])


@ALL_TRANSFORM_MODES
def test_text_curves_surfaces_and_metaballs_are_exported_once(transforms, tmp_path):
    bpy.ops.object.text_add()
    bpy.ops.curve.primitive_bezier_circle_add(location=(5, 0, 0))
    bpy.context.object.data.bevel_depth = 0.1
    bpy.ops.surface.primitive_nurbs_surface_sphere_add(location=(10, 0, 0))
    for x in (15, 16):
        bpy.ops.object.metaball_add(location=(x, 0, 0))
    scene, report = extract_scene(transforms=transforms)
    assert len(scene.meshes) == 4 and "Skipped" not in report
    assert_matches_blender(scene)
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.convert(target="MESH")
    converted = [obj.data for obj in bpy.context.scene.objects if obj.type == "MESH"]
    assert len(get_world_triangles(scene)) == sum(len(mesh.loop_triangles) for mesh in converted)


@ALL_TRANSFORM_MODES
def test_nested_mirrored_collection_instances_match_blender(transforms):
    inner, outer = bpy.data.collections.new("Inner"), bpy.data.collections.new("Outer")
    add_object("Rock", add_primitive("monkey", "Model").data, inner, location=(1, 0, 0))
    for x in (-1, 1):
        add_object(
            "Pile", None, outer, instance_type="COLLECTION", instance_collection=inner, scale=(x, 1, 2)
        )
    add_object("Field", instance_type="COLLECTION", instance_collection=outer, location=(0, 9, 0))
    scene, _ = extract_scene(transforms=transforms)
    assert_matches_blender(scene)
    keys = (
        scene.meshes[0].instances.names if transforms == "INSTANCE" else [mesh.name for mesh in scene.meshes]
    )
    assert list(keys) == ["Field/Rock", "Field/Rock#1", "Model"]


def test_render_disabled_collection_member_is_skipped():
    collection = bpy.data.collections.new("Kit")
    mesh = add_mesh_object([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(0, 1, 2)], "Model").data
    add_object("Wall", mesh, collection)
    add_object("Cutter", mesh, collection, hide_render=True)
    add_object("Collider", mesh, add_collection("Physics", collection)).users_collection[0].hide_render = True
    add_object("House", instance_type="COLLECTION", instance_collection=collection)
    assert extract_mesh_names() == ["House/Wall", "Model"]


@ALL_TRANSFORM_MODES
def test_particle_instances_match_blender(transforms):
    rock, ground = add_primitive("cone", "Rock"), add_primitive("grid", "Ground", size=9)
    particles = ground.modifiers.new("Rocks", "PARTICLE_SYSTEM").particle_system.settings
    particles.type, particles.count = "HAIR", 30
    particles.render_type, particles.instance_object = "OBJECT", rock
    scene, _ = extract_scene(transforms=transforms)
    assert_matches_blender(scene)
    assert len(get_world_triangles(scene)) == 200 + 31 * 62
    particles.display_percentage = 10
    assert extract_warnings() == {"render-modifiers-differ": "Ground"}
    assert count_triangles(render_modifiers=True) == 200 + 31 * 62


def test_vertex_instanced_child_is_exported_only_as_instances():
    ground = add_primitive("plane", "Ground")
    ground.instance_type = "VERTS"
    add_primitive("cube", "Post").parent = ground
    scene, report = extract_scene()
    assert [mesh.name for mesh in scene.meshes if "Post" in mesh.name] == [
        f"Ground/Post{suffix}" for suffix in ("", "#1", "#2", "#3")
    ]
    assert "(rendered only as instances of the parent): Post" in report


@pytest.mark.parametrize("count", [3, 40])
def test_geometry_nodes_instances_are_shared_or_baked(count):
    add_scatter_object(count)
    (shared, _), (baked, report) = extract_scene(transforms="INSTANCE"), extract_scene()
    assert [len(set(mesh.instances.names)) for mesh in shared.meshes] == [count**2]
    assert len(baked.meshes) == (9 if count == 3 else 1)
    assert ("Merged 1,600 instances of Scatter" in report) == (count == 40)
    assert_matches_blender(shared)
    assert_matches_blender(baked)


def test_triangle_limit_is_checked_before_allocation():
    add_scatter_object(100, subdivisions=6)
    tracemalloc.start()
    with pytest.raises(MeshpackError, match=r"204,800,000.*INSTANCE") as raised:
        extract_scene()
    assert raised.value.faults[0].code == "too-many-triangles"
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6


def test_linked_duplicates_with_equal_modifiers_share_a_mesh():
    first = add_primitive("cube")
    for obj, width in (
        (first, 0.1),
        (add_object("Same", first.data), 0.1),
        (add_object("Wider", first.data), 0.3),
    ):
        obj.modifiers.new("Bevel", "BEVEL").width = width
    scene, _ = extract_scene(transforms="INSTANCE")
    assert [mesh.instances.names for mesh in scene.meshes] == [("Cube", "Same"), ("Wider",)]


def test_hidden_and_disabled_objects_are_skipped_and_reported():
    mesh = add_primitive("cube", "Shown").data
    add_object("Hidden", mesh).hide_set(True)
    add_object("No viewport", mesh, hide_viewport=True)
    add_object("No render", mesh, hide_render=True)
    add_object("In no render", mesh, add_collection("Unrendered")).users_collection[0].hide_render = True
    add_object("In excluded", mesh, add_collection("Excluded"))
    bpy.context.view_layer.layer_collection.children["Excluded"].exclude = True
    add_mesh_object([(0, 0, 0)], [], "Point")
    scene, report = extract_scene()
    assert [mesh.name for mesh in scene.meshes] == ["Shown"]
    assert "Skipped 2 objects (disabled for rendering): In no render, No render" in report
    assert "Skipped 3 objects (hidden): Hidden, In excluded, No viewport" in report
    assert "Skipped 1 object (no faces): Point" in report


def test_selection_includes_all_members_of_a_collection_instance():
    collection = bpy.data.collections.new("Kit")
    add_object("Wall", add_primitive("cube", "Model").data, collection)
    house = add_object("House", instance_type="COLLECTION", instance_collection=collection)
    bpy.ops.object.select_all(action="DESELECT")
    with pytest.raises(MeshpackError, match="--use-selection") as raised:
        extract_scene(use_selection=True)
    assert raised.value.faults[0].code == "nothing-to-export"
    house.select_set(True)
    assert extract_mesh_names(use_selection=True) == ["House/Wall"]


def test_local_and_linked_objects_get_distinct_names(tmp_path):
    link_library_object("Door", tmp_path / "kit.blend")
    add_primitive("cube", "Door")
    assert extract_mesh_names() == ["Door", "Door [kit.blend]"]


def test_missing_library_is_reported(tmp_path):
    link_library_object("Door", tmp_path / "kit.blend")
    add_primitive("cube")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "level.blend"))
    (tmp_path / "kit.blend").unlink()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "level.blend"))
    assert extract_warnings()["missing-library"] == "Door"


@pytest.mark.parametrize("name", ["扉", 'a"b\\c', "$schema"])
@pytest.mark.parametrize("suffix", [".json", ".mpk"])
def test_special_characters_in_names_round_trip(name, suffix, tmp_path):
    add_primitive("cube", name)
    meshpack.save(extract_scene()[0], tmp_path / f"a{suffix}")
    assert [mesh.name for mesh in meshpack.load(tmp_path / f"a{suffix}").meshes] == [name]


@pytest.mark.parametrize("has_modifier", [False, True])
def test_edit_mode_exports_current_edits_and_preserves_selection(has_modifier):
    bmesh, cube = requirements.require_module("bmesh"), add_primitive("cube")
    if has_modifier:
        cube.modifiers.new("Array", "ARRAY").show_in_editmode = False
    bpy.ops.object.mode_set(mode="EDIT")
    edit_mesh = bmesh.from_edit_mesh(cube.data)
    for vertex in edit_mesh.verts:
        vertex.co *= 2
    for face in edit_mesh.faces:
        face.select_set(False)
    edit_mesh.faces.ensure_lookup_table()
    edit_mesh.faces[0].select_set(True)
    bmesh.update_edit_mesh(cube.data)

    scene, _ = extract_scene()
    assert compute_area(get_world_triangles(scene)) == 96 * (1 + has_modifier)
    assert np.ptp(scene.meshes[0].attributes["uv"]) > 0.5
    assert [face.select for face in bmesh.from_edit_mesh(cube.data).faces] == [True] + [False] * 5


def test_render_modifier_settings_are_reported_or_applied():
    cube = add_primitive("cube")
    subdivision = cube.modifiers.new("Smooth", "SUBSURF")
    subdivision.levels, subdivision.render_levels = 1, 2
    cube.modifiers.new("Array", "ARRAY").show_viewport = False
    assert extract_warnings() == {"render-modifiers-differ": "Cube"}
    assert (count_triangles(), count_triangles(render_modifiers=True)) == (48, 384)


def test_nodes_reference_exported_parents():
    body = add_primitive("cube", "Body", location=(1, 0, 0))
    add_object("Arm", body.data, parent=body, location=(0, 2, 0))
    add_object("Child of empty", body.data, parent=add_object("Empty"))
    add_object("Label", bpy.data.curves.new("Label", "FONT"), parent=body).data.body = "A"
    ground = add_primitive("plane", "Ground")
    ground.instance_type = "FACES"
    add_object("Post", body.data, parent=ground)
    nodes = extract_scene(transforms="INSTANCE")[0].nodes
    parent_names = [nodes.names[parent] if parent >= 0 else None for parent in nodes.parents]
    assert dict(zip(nodes.names, parent_names, strict=True)) == {
        "Arm": "Body",
        "Body": None,
        "Child of empty": None,
        "Ground": None,
        "Ground/Post": "Ground",
        "Label": "Body",
    }
    assert nodes.world_matrices[nodes.names.index("Arm"), :3, 3].tolist() == [1, 2, 0]


def test_edit_mode_mesh_is_complete_in_a_collection_instance():
    collection = add_collection("Kit")
    cube = add_primitive("cube")
    collection.objects.link(cube)
    add_object("Copy", instance_type="COLLECTION", instance_collection=collection, location=(5, 0, 0))
    bpy.ops.object.mode_set(mode="EDIT")
    scene, _ = extract_scene()
    assert [(mesh.triangle_count, "uv" in mesh.attributes) for mesh in scene.meshes] == [(12, True)] * 2
