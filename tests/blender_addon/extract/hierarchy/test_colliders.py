"""Roles, visibility and shapes of colliders and triggers."""

import numpy as np
import pytest

from tests.support.blender import add_collection, add_object, add_primitive, bpy
from tests.support.blender_levels import (
    add_collection_instance,
    extract_hierarchy,
    index_by_name,
    list_drawn_nodes,
    move_to_collection,
)
from tests.support.characters import add_action, add_column


def compute_volume(collider):
    return np.linalg.det(collider.positions[collider.indices].reshape(-1, 3, 3)).sum() / 6


def test_names_and_rigid_bodies_select_shape_and_visibility():
    shapes = {
        "UBX_A": "box", "USP_A": "sphere", "UCP_A": "capsule", "UCX_A.001": "hull", "A-col": "mesh",
        "A-col.001": "mesh", "A-colonly.002": "mesh", "A-convcolonly": "hull", "Body": "sphere",
    }  # fmt: skip
    for name in ["A-column", "My UCX_A", *shapes]:
        add_primitive("cube", name)
    bpy.ops.rigidbody.object_add()
    bpy.context.object.rigid_body.collision_shape = "SPHERE"
    nodes, _ = extract_hierarchy()
    assert {name: collider.shape for name, collider in index_by_name(nodes, "colliders").items()} == shapes
    assert index_by_name(nodes, "roles") == dict.fromkeys(shapes, "collider")
    assert list_drawn_nodes(nodes) == ["A-col", "A-col.001", "A-column", "Body", "My UCX_A"]


def test_panel_overrides_the_name():
    import blender_addon

    blender_addon.register()
    try:
        zone = add_object("Zone", empty_display_type="CUBE", empty_display_size=2)
        zone.meshpack_collision_role = "TRIGGER"
        add_primitive("cube", "UCX_Decoration").meshpack_collision_role = "NONE"
        wall = add_primitive("cube", "Wall")
        wall.meshpack_collision_role, wall.meshpack_collision_shape = "COLLIDER", "SPHERE"
        assert (zone.meshpack_collision_role, zone.meshpack_collision_shape) == ("TRIGGER", "AUTO")
    finally:
        blender_addon.unregister()
    nodes, _ = extract_hierarchy()
    colliders = index_by_name(nodes, "colliders")
    assert index_by_name(nodes, "roles") == {"Wall": "collider", "Zone": "trigger"}
    assert (colliders["Zone"].half_extents, colliders["Wall"].radius) == ((2, 2, 2), 1)
    assert list_drawn_nodes(nodes) == ["UCX_Decoration"]
    assert not nodes.hierarchy.node_properties


@pytest.mark.parametrize("animation", [False, True])
@pytest.mark.parametrize("method", ["hide_render", "hide_viewport", "hide_set", "collection", "instance"])
def test_hidden_collider_is_evaluated(method, animation):
    parent = add_object("Parent")
    collider = add_primitive("cube", "Wall-col")
    collider.parent = parent
    if method == "collection":
        move_to_collection(collider, add_collection("Hidden")).users_collection[0].hide_viewport = True
    elif method == "instance":
        prefab = bpy.data.collections.new("Prefab")
        move_to_collection(collider, prefab).hide_viewport = True
        add_collection_instance("Instance", prefab)
    elif method == "hide_set":
        collider.hide_set(True)
    else:
        setattr(collider, method, True)
    bpy.context.view_layer.update()
    collider.modifiers.new("Array", "ARRAY")
    parent.location, collider.location = (1, 0, 0), (0, 2, 0)
    nodes, _ = extract_hierarchy(animation=animation)
    ((node, shape),) = nodes.hierarchy.colliders.items()
    assert nodes.world_matrices[node, :3, 3].tolist() == [1, 2, 0]
    assert compute_volume(shape) == pytest.approx(16)
    assert not list_drawn_nodes(nodes)


def test_hidden_collider_is_at_the_current_frame_and_unkeyed_edits_are_kept():
    visible, hidden = add_column("Crate"), add_column("UCX_Crate")
    for obj in (visible, hidden):
        add_action(obj, "Lift", {"location": {1: (0, 0, 0), 9: (0, 0, 1)}})
    bpy.context.scene.frame_set(1)
    hidden.hide_viewport = True
    bpy.context.scene.frame_set(9)
    visible.location.z = 5
    assert extract_hierarchy()[0].world_matrices[:, 2, 3].tolist() == [5, 1]


def test_hidden_curve_is_a_collider():
    bpy.ops.curve.primitive_bezier_circle_add()
    ring = bpy.context.object
    ring.name, ring.hide_viewport, ring.location, ring.data.extrude = "UBX_Ring", True, (0, 0, 2), 0.5
    nodes, _ = extract_hierarchy()
    assert nodes.world_matrices[0, 2, 3] == 2
    assert nodes.hierarchy.colliders[0].half_extents == pytest.approx((1, 1, 0.5))


def test_collider_in_an_excluded_collection_is_exported_only_through_instances():
    prefab = add_collection("Prefab")
    move_to_collection(add_primitive("cube", "UBX_Crate"), prefab)
    bpy.context.view_layer.layer_collection.children["Prefab"].exclude = True
    add_collection_instance("Crate", prefab)
    assert list(index_by_name(extract_hierarchy()[0], "colliders")) == ["Crate/UBX_Crate"]


def test_shapes_fit_the_geometry_in_meters():
    bpy.context.scene.unit_settings.scale_length = 0.5
    for name, primitive, rotation, scale in [
        ("UBX_Box", "cube", (0, 0, 0), (1, 2, 3)),
        ("UBX_Rotated", "cube", (0, 0, 0.5), (1, 2, 3)),
        ("USP_Sphere", "uv_sphere", (0, 0, 0), (2, 2, 2)),
        ("UCP_Upright", "cylinder", (0, 0, 0), (1, 1, 3)),
        ("UCP_Tilted", "cylinder", (0.6, 0, 0), (1, 1, 3)),
        ("UCX_Torus", "torus", (0, 0, 0), (1, 1, 1)),
        ("UCX_Plane", "plane", (0, 0, 0), (1, 1, 1)),
    ]:
        add_primitive(primitive, name, location=(2, 0, 0), rotation=rotation).scale = scale
        bpy.ops.object.transform_apply()
    colliders = index_by_name(extract_hierarchy()[0], "colliders")
    assert (colliders["UBX_Box"].center, colliders["UBX_Box"].half_extents) == ((1, 0, 0), (0.5, 1, 1.5))
    assert (colliders["UBX_Rotated"].shape, compute_volume(colliders["UBX_Rotated"])) == (
        "hull",
        pytest.approx(6),
    )
    assert colliders["USP_Sphere"].radius == pytest.approx(1)
    for name, axis in [("UCP_Upright", (0, 0, 1)), ("UCP_Tilted", (0, -np.sin(0.6), np.cos(0.6)))]:
        capsule = colliders[name]
        assert (*capsule.center, capsule.radius, capsule.half_height) == pytest.approx(
            (1, 0, 0, 0.5, 1), abs=0.005
        )
        assert abs(np.dot(capsule.axis, axis)) == pytest.approx(1)
    hull = colliders["UCX_Torus"]
    triangles = hull.positions[hull.indices].reshape(-1, 3, 3)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    points = np.array([vertex.co[:] for vertex in bpy.data.objects["UCX_Torus"].data.vertices]) / 2
    assert ((points[:, None] - triangles[:, 0]) * normals).sum(axis=2).max() < 1e-5
    assert len(colliders["UCX_Plane"].positions) == 4


def test_collider_without_geometry_is_reported():
    add_object("UCX_Group")
    nodes, report = extract_hierarchy()
    assert [(warning.code, warning.place) for warning in report.warnings] == [
        ("collider-without-shape", "UCX_Group")
    ]
    assert not nodes.hierarchy.roles
