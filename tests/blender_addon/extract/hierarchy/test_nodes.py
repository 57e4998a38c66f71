"""The node tree: names, parents, matrices, collections and the scope of an export."""

import numpy as np
import pytest

from tests.support.blender import (
    add_collection,
    add_object,
    add_primitive,
    bpy,
    extract_scene,
    extract_scene_with_report,
)
from tests.support.blender_levels import (
    SKEWED_TRANSFORM,
    add_collection_instance,
    assert_matrices_match_blender,
    extract_hierarchy,
    get_parent_names,
    index_by_name,
    list_drawn_nodes,
    move_to_collection,
)
from tests.support.characters import add_armature
from tests.support.command import expect_error
from tests.support.evaluation import assert_matches_blender


def add_door(collection=None):
    mesh = add_primitive("cube").data
    bpy.data.objects.remove(bpy.context.object)
    hinge = add_object("Hinge", None, collection, **SKEWED_TRANSFORM)
    door = add_object("Door", mesh, collection, parent=hinge, **SKEWED_TRANSFORM)
    return hinge, door, add_object("Handle", mesh, collection, parent=door, location=(1, 0, 0))


@pytest.mark.parametrize("unit_scale", [1, 0.01])
def test_nodes_have_the_parents_and_matrices_of_blender(unit_scale):
    bpy.context.scene.unit_settings.scale_length = unit_scale
    add_door()
    armature = add_armature(**SKEWED_TRANSFORM)
    armature.pose.bones["B1"].rotation_euler = (1, 0, 0.5)
    add_object("Socket", parent=armature, parent_type="BONE", parent_bone="B2")
    bpy.ops.object.text_add(location=(4, 0, 0))
    nodes, _ = extract_hierarchy()
    assert get_parent_names(nodes) == {
        "Hinge": None, "Door": "Hinge", "Handle": "Door", "Rig": None, "Socket": "Rig", "Text": None
    }  # fmt: skip
    assert list_drawn_nodes(nodes) == ["Door", "Handle", "Text"]
    assert_matrices_match_blender(nodes.names, nodes.world_matrices)
    expected = np.eye(4)
    expected[0, 3] = unit_scale
    np.testing.assert_allclose(nodes.hierarchy.local_matrices[2], expected, atol=1e-5)
    assert_matches_blender(extract_scene(transforms="HIERARCHY")[0])


def test_collection_instances_keep_the_tree_of_their_members():
    kit, house = bpy.data.collections.new("Kit"), bpy.data.collections.new("House")
    kit.instance_offset = (1, 2, 3)
    add_door(kit)
    add_collection_instance("Front", kit, collection=house, **SKEWED_TRANSFORM)
    for index, name in enumerate("AB"):
        add_collection_instance(name, house, collection=add_collection(f"Plot{name}"), location=(index, 0, 0))
    nodes, _ = extract_hierarchy()
    parents = get_parent_names(nodes)
    assert len(parents) == 10
    assert [parents[f"B/Front{suffix}"] for suffix in ("", "/Hinge", "/Door", "/Handle")] == [
        "B", "B/Front", "B/Front/Hinge", "B/Front/Door"
    ]  # fmt: skip
    assert_matrices_match_blender([name.replace("Front/", "") for name in nodes.names], nodes.world_matrices)
    assert set(nodes.meshes.tolist()) == {-1, 0}
    collections = nodes.hierarchy.collections
    memberships = {
        name: [collections[row].name for row in rows]
        for name, rows in index_by_name(nodes, "node_collections").items()
    }
    assert [memberships[name] for name in ("B", "B/Front", "B/Front/Door")] == [["PlotB"], ["House"], ["Kit"]]


def test_generated_instances_are_children_of_their_instancer():
    prefab = bpy.data.collections.new("Lamp")
    add_object("Bulb", bpy.data.lights.new("Bulb", "POINT"), prefab, location=(0, 0, 2))
    move_to_collection(add_primitive("cube", "Post"), prefab)
    move_to_collection(add_primitive("cube", "UBX_Post"), prefab)
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    node_types = (
        "GeometryNodeMeshLine GeometryNodeCollectionInfo GeometryNodeInstanceOnPoints NodeGroupOutput"
    )
    line, source, instancer, output = map(tree.nodes.new, node_types.split())
    line.inputs["Count"].default_value, source.inputs["Collection"].default_value = 2, prefab
    tree.links.new(line.outputs[0], instancer.inputs["Points"])
    tree.links.new(source.outputs[0], instancer.inputs["Instance"])
    tree.links.new(instancer.outputs[0], output.inputs[0])
    add_primitive("plane", "Street", location=(5, 0, 0)).modifiers.new("Scatter", "NODES").node_group = tree
    nodes, _ = extract_hierarchy()
    assert nodes.parents.tolist() == [-1] + [0] * 6
    assert list_drawn_nodes(nodes) == ["Street/Post", "Street/Post#1"]
    assert list(index_by_name(nodes, "colliders")) == ["Street/UBX_Post", "Street/UBX_Post#1"]
    assert nodes.world_matrices[list(nodes.hierarchy.lights), :3, 3].tolist() == [[5, 0, 2], [5, 0, 3]]


def test_collections_form_a_tree_and_a_node_can_be_in_several():
    outer = add_collection("Outer")
    marker = add_object("Marker", None, add_collection("Inner", outer))
    add_collection("Spawns").objects.link(marker)
    add_object("Loose")
    nodes, _ = extract_hierarchy()
    assert [(row.name, row.parent) for row in nodes.hierarchy.collections] == [
        ("Outer", -1), ("Inner", 0), ("Spawns", -1)
    ]  # fmt: skip
    assert index_by_name(nodes, "node_collections") == {"Marker": (1, 2)}


def test_selection_skips_unselected_ancestors_and_includes_hidden_colliders():
    hinge, door, handle = add_door()
    add_object("UCX_Handle", door.data, parent=handle, hide_viewport=True)
    add_object("UCX_Door", door.data, parent=door, hide_viewport=True)
    hinge.select_set(True)
    handle.select_set(True)
    nodes, _ = extract_hierarchy(use_selection=True)
    assert get_parent_names(nodes) == {"Hinge": None, "Handle": "Hinge", "UCX_Handle": "Handle"}
    assert_matrices_match_blender(["Hinge", "Handle", "Handle"], nodes.world_matrices)


def test_hidden_parent_is_a_node_without_content():
    _, door, _ = add_door()
    door.hide_viewport = True
    add_object("Hidden", hide_viewport=True)
    add_object("Unrendered", hide_render=True)
    add_object("Lamp", bpy.data.lights.new("Lamp", "SUN"), hide_render=True)
    nodes, report = extract_hierarchy()
    assert nodes.names == ("Hinge", "Door", "Handle", "Unrendered")
    assert list_drawn_nodes(nodes) == ["Handle"]
    assert any(note.endswith(": Hidden, Lamp") for note in report.notes)


def test_zero_scale_parent_keeps_local_and_world_matrices():
    parent = add_object("Parent", scale=(0, 0, 0))
    add_object("Child", parent=parent, location=(1, 2, 3))
    constrained = add_object("Constrained", parent=parent)
    constrained.constraints.new("COPY_TRANSFORMS").target = add_object("Target", location=(4, 5, 6))
    nodes, _ = extract_hierarchy()
    assert nodes.hierarchy.local_matrices[nodes.names.index("Child"), :3, 3].tolist() == [1, 2, 3]
    assert get_parent_names(nodes) == {"Parent": None, "Child": "Parent", "Constrained": None, "Target": None}
    assert_matrices_match_blender(nodes.names, nodes.world_matrices)


def test_scene_needs_a_node_but_no_mesh():
    with expect_error("nothing-to-export"):
        extract_hierarchy()
    add_object("Spawn")
    scene, _ = extract_scene(transforms="HIERARCHY")
    assert (scene.mesh_count, scene.nodes.names) == (0, ("Spawn",))


@pytest.mark.parametrize("transforms", ["BAKE", "INSTANCE"])
def test_other_modes_draw_no_colliders_and_note_what_they_omit(transforms):
    prefab = bpy.data.collections.new("Prefab")
    move_to_collection(add_primitive("cube", "UCX_Member"), prefab)
    add_collection_instance("Instance", prefab)
    add_primitive("cube", "Floor-col")["friction"] = 0.5
    add_primitive("cone", "Ramp-colonly")
    add_object("Spawn")
    bpy.ops.curve.primitive_nurbs_path_add()
    scene, report = extract_scene_with_report(transforms=transforms)
    assert scene.mesh_names == ("Floor-col",)
    (note,) = [note for note in report.notes if "--transforms hierarchy" in note]
    assert "1 empty, 1 curve, 2 collision shapes, custom properties" in note


def test_hierarchy_draws_the_same_instances_as_the_instance_mode():
    collection = bpy.data.collections.new("Level0")
    _, door, _ = add_door(collection)
    for depth in range(1, 11):  # Deeper than `persistent_id`.
        inner, collection = collection, bpy.data.collections.new(f"Level{depth}")
        add_collection("Hidden", collection).hide_viewport = True
        add_object("Hidden", door.data, collection.children[0])
        add_object("Block", door.data, collection, location=(0, depth, 0))
        add_collection_instance("Nested", inner, collection=collection, location=(1, 0, 0))
    add_collection_instance("Root", collection)
    grid = add_primitive("plane", "Grid")
    grid.instance_type, grid.show_instancer_for_render = "VERTS", False
    add_object("Post", door.data, parent=grid)
    bpy.ops.object.metaball_add()
    translations = []
    for transforms in ("HIERARCHY", "INSTANCE"):
        nodes = extract_scene(transforms=transforms)[0].nodes
        translations.append(sorted(nodes.world_matrices[nodes.meshes >= 0, :3, 3].tolist()))
    assert translations[0] == translations[1]
    assert len(translations[0]) > 10


def test_linked_collection_has_hidden_colliders_and_is_a_dependency(tmp_path):
    prefab, path = bpy.data.collections.new("Prefab"), tmp_path / "kit.blend"
    collider = move_to_collection(add_primitive("cube", "UBX_Crate"), prefab)
    collider.hide_viewport, collider.location = True, (0, 0, 2)
    bpy.data.libraries.write(str(path), {prefab})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(path), link=True) as (_, linked):
        linked.collections = ["Prefab"]
    add_collection_instance("Crate", linked.collections[0], location=(1, 0, 0))
    nodes, report = extract_hierarchy()
    assert list(index_by_name(nodes, "colliders")) == ["Crate/UBX_Crate [kit.blend]"]
    assert nodes.world_matrices[1, :3, 3].tolist() == [1, 0, 2]
    assert path in report.inputs


def test_scene_option_selects_the_nodes():
    add_object("Other")
    level = bpy.data.scenes.new("Level")
    add_object("UBX_Wall", None, level.collection, hide_viewport=True, location=(0, 0, 2))
    nodes, _ = extract_hierarchy(scene="Level")
    assert (nodes.names, nodes.world_matrices[0, 2, 3]) == (("UBX_Wall",), 2)
