"""Builders for rigged Blender scenes, and comparison of their export with Blender's evaluation."""

import numpy as np

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.space import TARGETS
from meshpack.pipeline.convert import save_scene
from meshpack.pipeline.load import load_scene
from meshpack.transforms.pose import pose_scene
from meshpack.transforms.select import select_meshes
from tests.support.blender import add_object, bpy, build_kd_tree
from tests.support.meshes import get_world_triangles

HAS_ACTION_SLOTS = bpy.app.version >= (4, 4)


def add_column(name="Body", height=3, **settings):
    """Add an asymmetric four-sided tube along Z, with a ring of vertices every 0.5 units."""
    ring = [(0.1, -0.2), (0.5, -0.2), (0.4, 0.3), (0.1, 0.2)]
    points = [(x, y, ring_index / 2) for ring_index in range(2 * height + 1) for x, y in ring]
    ring_edges = [(vertex, vertex // 4 * 4 + (vertex + 1) % 4) for vertex in range(8 * height)]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points, [], [(start, end, end + 4, start + 4) for start, end in ring_edges])
    mesh.shade_smooth()
    return add_object(name, mesh, **settings)


def add_armature(name="Rig", bone_count=3, **settings):
    """Add a chain of unit-length bones along Z, named B0, B1 and so on."""
    armature = add_object(name, bpy.data.armatures.new(name), **settings)
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    parent = None
    for index in range(bone_count):
        bone = armature.data.edit_bones.new(f"B{index}")
        bone.head, bone.tail, bone.roll = (0, 0, index), (0, 0.05, index + 1), 0.3 * index
        bone.parent = parent
        parent = bone
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in armature.pose.bones:
        bone.rotation_mode = "XYZ"
    return armature


def add_skin(body, armature, falloff_distance=1.0):
    """Add an Armature modifier, and unnormalized weights that decrease with the distance from each bone."""
    for index, bone in enumerate(armature.data.bones):
        group = body.vertex_groups.new(name=bone.name)
        for vertex in body.data.vertices:
            if (weight := 0.7 * (1 - abs(vertex.co.z - index - 0.5) / falloff_distance)) > 0:
                group.add([vertex.index], weight, "REPLACE")
    modifier = body.modifiers.new("Armature", "ARMATURE")
    modifier.object = armature
    return modifier


def set_property(data_block, data_path, value):
    separator = "" if data_path.startswith("[") else "."
    exec(f"data_block{separator}{data_path} = value", {"data_block": data_block, "value": value})


def add_action(data_block, name, keyframes):
    """Assign a new action, built from `keyframes` of the form {data path: {frame: value}}."""
    data_block.animation_data_create().action = None
    for data_path, values_by_frame in keyframes.items():
        for frame, value in values_by_frame.items():
            set_property(data_block, data_path, value)
            data_block.keyframe_insert(data_path, frame=frame)
    data_block.animation_data.action.name = name
    return data_block.animation_data.action


def stash_action(data_block):
    """Move the active action to a muted NLA track, and return its strip."""
    animation_data = data_block.animation_data
    track = animation_data.nla_tracks.new()
    strip = track.strips.new("Stash", 1, animation_data.action)
    track.mute, animation_data.action = True, None
    return strip


def add_bend_action(armature, name="Bend", bone="B1"):
    return add_action(
        armature, name, {f'pose.bones["{bone}"].rotation_euler': {1: (0, 0, 0), 9: (1.1, 0.8, -0.5)}}
    )


def add_character(**settings):
    """Return an armature with the action 'Bend' over frames 1 to 9, and the column that is skinned to it."""
    armature = add_armature(**settings)
    body = add_column(parent=armature, collection=settings.get("collection"))
    add_skin(body, armature)
    add_bend_action(armature)
    return armature, body


def prepend_modifier(body, modifier_type):
    """Insert a modifier at the top of the stack, with equal viewport and render settings."""
    modifier = body.modifiers.new(modifier_type.title(), modifier_type)
    body.modifiers.move(len(body.modifiers) - 1, 0)
    if modifier_type == "SUBSURF":
        modifier.render_levels = modifier.levels


def add_shape_key(body, name, offset):
    """Add a shape key that moves each vertex by `offset` times its height above z = 1.5."""
    if not body.data.shape_keys:
        body.shape_key_add(name="Basis")
    key_block = body.shape_key_add(name=name, from_mix=False)
    key_block.value = 0
    for point in key_block.data:
        point.co = np.array(point.co) + np.array(offset) * max(point.co.z - 1.5, 0)
    return key_block


def add_driver(struct, data_path, expression, index=-1, **variables):
    """`variables` maps each name in `expression` to (data-block, data path)."""
    driver = struct.driver_add(data_path, index).driver
    driver.expression = expression
    for name, (data_block, source_path) in variables.items():
        variable = driver.variables.new()
        variable.name = name
        variable.targets[0].id_type = data_block.id_type
        variable.targets[0].id, variable.targets[0].data_path = data_block, source_path


def export_animation(**options):
    """Return the scene and the list of warnings."""
    from blender_addon.extract.animation.reader import read_animated_scene

    report = Report()
    scene = read_animated_scene(bpy.context, Options(animation=True, **options), report)
    return scene, report.warnings


def list_codes_and_places(warnings):
    return [(warning.code, warning.place) for warning in warnings]


def round_trip_scene(scene, path, **options):
    save_scene(scene, path, Options(**options), Report())
    return load_scene(path, Options(), Report())


def round_trip_all_formats(scene, directory):
    """Yield `scene` after saving and loading it as .mpk for every target, and as JSON."""
    yield from (round_trip_scene(scene, directory / "out.mpk", target=target) for target in TARGETS)
    yield round_trip_scene(scene, directory / "out.json", target="d3d")


def evaluate_blender_points(frame):
    """Return the (n, 3) world positions, in meters, of the face vertices that Blender renders at `frame`."""
    bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)
    points = []
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        if instance.object.type == "MESH" and instance.show_self and not instance.object.hide_render:
            mesh = instance.object.to_mesh()
            positions = np.empty(3 * len(mesh.vertices), np.float32)
            corner_vertices = np.empty(len(mesh.loops), np.int32)
            mesh.vertices.foreach_get("co", positions)
            mesh.loops.foreach_get("vertex_index", corner_vertices)
            instance.object.to_mesh_clear()
            matrix = np.array(instance.matrix_world)
            points.append(
                positions.reshape(-1, 3)[np.unique(corner_vertices)] @ matrix[:3, :3].T + matrix[:3, 3]
            )
    return np.concatenate(points) * bpy.context.scene.unit_settings.scale_length


def compute_posed_points(scene, clip_name, time):
    """Return the (n, 3) triangle corners at `time` seconds, in Blender's axes."""
    return get_world_triangles(pose_scene(scene, clip_name, time)).reshape(-1, 3) @ scene.space.axes


def compute_hausdorff_distance(first_points, second_points):
    point_sets = [
        points[np.unique(points @ (1, np.e, np.pi), return_index=True)[1]].tolist()  # Drops duplicates.
        for points in (first_points, second_points)
    ]
    distance = 0
    for queries, references in (point_sets, point_sets[::-1]):
        tree = build_kd_tree(references)
        distance = max(distance, max(tree.find(point)[2] for point in queries))
    return distance


def measure_relative_error(scene, clip_name, frames=range(1, 10, 2), first_frame=1):
    """Return the maximum distance to Blender's evaluation, as a fraction of the bounding-box diagonal."""
    render = bpy.context.scene.render
    expected = {frame: evaluate_blender_points(frame) for frame in frames}
    diagonal = max(np.linalg.norm(np.ptp(points, axis=0)) for points in expected.values())
    distances = []
    for frame in frames:
        actual = compute_posed_points(scene, clip_name, (frame - first_frame) * render.fps_base / render.fps)
        distances.append(compute_hausdorff_distance(actual, expected[frame]))
    return max(distances) / diagonal


def assert_matches_blender(directory, clip_name="Bend", frames=range(1, 10, 2), first_frame=1, **options):
    """Assert that the export has no warnings and matches Blender in every format. Return the scene."""
    scene, warnings = export_animation(**options)
    assert not warnings, warnings
    for loaded in round_trip_all_formats(scene, directory):
        assert measure_relative_error(loaded, clip_name, frames, first_frame) < 1e-4
    return scene


def filter_meshes(scene, *names):
    return select_meshes(scene, np.flatnonzero([name in names for name in scene.mesh_names]))
