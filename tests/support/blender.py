"""Scene construction in Blender, and extraction that asserts that the scene is unchanged."""

import numpy as np

from meshpack.core.options import Options
from meshpack.core.report import Report

from . import requirements

bpy = requirements.require_module("bpy")


def add_object(name, data=None, collection=None, **properties):
    obj = bpy.data.objects.new(name, data)
    (collection or bpy.context.scene.collection).objects.link(obj)
    for property_name, value in properties.items():
        setattr(obj, property_name, value)
    return obj


def add_mesh_object(points, faces, name="Shape", **properties):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points, [], faces)
    return add_object(name, mesh, **properties)


def add_primitive(primitive_type, name=None, **operator_properties):
    """`primitive_type` names an operator: 'cube' calls `mesh.primitive_cube_add`."""
    getattr(bpy.ops.mesh, f"primitive_{primitive_type}_add")(**operator_properties)
    bpy.context.object.name = name or bpy.context.object.name
    return bpy.context.object


def add_collection(name, parent=None):
    collection = bpy.data.collections.new(name)
    (parent or bpy.context.scene.collection).children.link(collection)
    return collection


def extract_scene(**options):
    """Return the extracted scene, and its notes and warnings as text."""
    scene, report = extract_scene_with_report(**options)
    return scene, "\n".join([*report.notes, *map(str, report.warnings)])


def extract_warnings(**options):
    """Return the location of every warning by diagnostic code."""
    _, report = extract_scene_with_report(**options)
    return {warning.code: warning.place for warning in report.warnings}


def extract_scene_with_report(**options):
    from blender_addon import export

    bpy.context.view_layer.update()
    snapshot, report = snapshot_scene(), Report()
    scene = export.read_blender_scene(bpy.context, Options(**options), report)
    bpy.context.view_layer.update()
    assert snapshot_scene() == snapshot
    return scene, report


def build_kd_tree(points):
    tree = requirements.require_module("mathutils.kdtree").KDTree(len(points))
    for index, point in enumerate(points):
        tree.insert(point, index)
    tree.balance()
    return tree


def snapshot_scene():
    """Return all state that an export modifies temporarily."""
    objects, shape_keys = list(bpy.data.objects), list(bpy.data.shape_keys)
    animation_data = [block.animation_data for block in objects + shape_keys if block.animation_data]
    structs = [bpy.context.scene.render, *objects, *bpy.data.armatures, *animation_data]
    structs += [modifier for obj in objects for modifier in obj.modifiers]
    structs += [*bpy.data.particles, *bpy.data.metaballs]
    structs += [bone for obj in objects if obj.pose for bone in obj.pose.bones]
    structs += [block for key in shape_keys for block in key.key_blocks]
    structs += [driver for data in animation_data for driver in data.drivers]
    properties = {
        (repr(struct), name): value for struct in structs for name, value in _read_properties(struct).items()
    }
    return properties | {
        "frame": bpy.context.scene.frame_float,
        "action_users": [action.users for action in bpy.data.actions],
        "data_blocks": sorted(map(repr, bpy.data.user_map())),
        "active_object": bpy.context.view_layer.objects.active,
        "mode": bpy.context.mode,
        "objects": [(obj.select_get(), len(obj.users_collection)) for obj in objects],
    }


def _read_properties(struct):
    names = {
        prop.identifier
        for prop in struct.bl_rna.properties
        if not prop.is_readonly and prop.type != "COLLECTION"
    }
    names -= {"dimensions"}  # A derived value, which is stale in Edit Mode.
    if bpy.context.mode == "EDIT_ARMATURE":  # Pose matrices are not evaluated in this mode.
        names -= {"matrix"}
    values = {name: getattr(struct, name) for name in names}
    return {
        name: np.array(value).tolist() if hasattr(value, "__len__") else value
        for name, value in values.items()
    }
