"""Builders for NLA tracks and stepped keys, and comparison of in-memory clips with Blender's evaluation."""

import numpy as np

from meshpack.transforms.pose import find_clip
from tests.support.blender_levels import SKEWED_TRANSFORM
from tests.support.characters import add_action, add_column, bpy, export_animation, measure_relative_error

TRANSFORM_MODES = ("BAKE", "INSTANCE", "HIERARCHY")


def set_frame_range(first_frame, last_frame):
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = first_frame, last_frame


def list_fcurves(data_block):
    from blender_addon.extract.animation.animation_data import get_active_slot

    return get_active_slot(data_block.animation_data).list_fcurves()


def add_stepped_action(data_block, name, keyframes):
    """`add_action` with constant interpolation."""
    action = add_action(data_block, name, keyframes)
    for fcurve in list_fcurves(data_block):
        for key in fcurve.keyframe_points:
            key.interpolation = "CONSTANT"
    return action


def push_down_action(data_block, track_name="NlaTrack", first_frame=1, **strip_settings):
    """Move the active action to a strip on a new NLA track, and return the strip."""
    animation_data = data_block.animation_data
    track = animation_data.nla_tracks.new()
    track.name = track_name
    strip = track.strips.new("Strip", first_frame, animation_data.action)
    animation_data.action = None
    for name, value in strip_settings.items():
        setattr(strip, name, value)
    return strip


def add_spinning_instances(count_expression):
    """Add an object whose geometry nodes instance cubes on a line, and rotate them with the scene time."""
    tree = bpy.data.node_groups.new("Spin", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    node_types = ("MeshLine", "MeshCube", "InputSceneTime", "InstanceOnPoints")
    line, cube, time, instancer = (tree.nodes.new(f"GeometryNode{name}") for name in node_types)
    line.inputs["Count"].driver_add("default_value").driver.expression = count_expression
    tree.links.new(line.outputs[0], instancer.inputs["Points"])
    tree.links.new(cube.outputs[0], instancer.inputs["Instance"])
    tree.links.new(time.outputs["Frame"], instancer.inputs["Rotation"])
    tree.links.new(instancer.outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
    generator = add_column("Rocks", **SKEWED_TRANSFORM)
    generator.modifiers.new("Spin", "NODES").node_group = tree
    return generator


def export_without_warnings(**options):
    scene, warnings = export_animation(**options)
    assert warnings == []
    return scene


def list_clip_names(scene):
    return [clip.name for clip in scene.rig.clips]


def assert_clip_matches_blender(scene, clip_name, first_frame=1, subframes=(0,)):
    """Compare every frame of the clip, plus each of `subframes`, with what Blender now plays."""
    sample_count = find_clip(scene.rig, clip_name).sample_count
    offsets = [*np.add.outer(np.arange(sample_count - 1), subframes).ravel().tolist(), sample_count - 1]
    frames = [first_frame + offset for offset in offsets]
    assert measure_relative_error(scene, clip_name, frames, first_frame) < 1e-4
