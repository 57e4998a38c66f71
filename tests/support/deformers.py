"""Changes to `add_character`'s armature and body that linear blend skinning cannot reproduce."""

from tests.support.characters import (
    add_armature,
    add_driver,
    add_object,
    add_shape_key,
    bpy,
    measure_relative_error,
)

TOLERANCE = 0.005
FRAMES = range(1, 10)
BEND_ANGLE_PATH = 'pose.bones["B1"].rotation_euler[0]'


def assert_within_tolerance(scene, clip_name, frames=FRAMES, tolerance=TOLERANCE):
    for frame in frames:
        assert measure_relative_error(scene, clip_name, [frame]) <= tolerance, frame


def add_grid(name="Grid", size=6, **settings):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=size, y_subdivisions=size, **settings)
    bpy.context.object.name = name
    return bpy.context.object


def enable_preserve_volume(armature, body):
    body.modifiers[0].use_deform_preserve_volume = True


def enable_envelopes(armature, body):
    body.vertex_groups.clear()
    body.modifiers[0].use_bone_envelopes = True
    armature.data.bones["B1"].envelope_distance = 1


def enable_bendy_bones(armature, body):
    armature.data.bones["B1"].bbone_segments = 6
    armature.pose.bones["B1"].bbone_curveinx = 0.5


def add_shear(armature, body):
    constraint = armature.pose.bones["B2"].constraints.new("COPY_TRANSFORMS")
    constraint.target = add_object(
        "Sheared", parent=add_object("Squash", scale=(1, 3, 1)), rotation_euler=(0.7, 0, 0)
    )


def append_mirror_modifier(armature, body):
    body.modifiers.new("Other half", "MIRROR")


def prepend_wave_modifier(armature, body):
    body.modifiers.new("Ripple", "WAVE")
    body.modifiers.move(1, 0)


def add_absolute_shape_keys(armature, body):
    add_shape_key(body, "Wide", (1, 0, 0))
    body.data.shape_keys.use_relative = False
    add_driver(body.data.shape_keys, "eval_time", "x * 9", x=(armature, BEND_ANGLE_PATH))


def append_subdivision(armature, body):
    body.modifiers.new("Smooth", "SUBSURF").render_levels = 1


def append_subdivision_and_triangulation(armature, body):
    append_subdivision(armature, body)
    body.modifiers.new("Triangulate", "TRIANGULATE")


def append_second_armature(armature, body):
    body.modifiers.new("Second", "ARMATURE").object = second = add_armature("Second")
    second.pose.bones["B2"].rotation_euler = (0, 0, 1)


def add_lattice(armature, body):
    lattice = add_object("Cage", bpy.data.lattices.new("Cage"), scale=(4, 4, 4), location=(0, 0, 1))
    lattice.data.points[7].co_deform = (1.5, 0.5, 1)
    body.modifiers.new("Cage", "LATTICE").object = lattice


def add_driven_twist(armature, body):
    modifier = body.modifiers.new("Twist", "SIMPLE_DEFORM")
    modifier.deform_axis = "Z"
    body.modifiers.move(1, 0)
    add_driver(modifier, "angle", "x * 2", x=(armature, BEND_ANGLE_PATH))


def add_shape_key_before_cast(armature, body):
    add_driver(
        add_shape_key(body, "Corrective0", (2, 0, 0)), "value", "x / 1.1", x=(armature, BEND_ANGLE_PATH)
    )
    body.modifiers.new("Cast", "CAST").factor = 1
    body.modifiers.move(1, 0)


def stretch_parent_bone(armature, body):
    armature.data.bones["B1"].inherit_scale = "NONE"
    armature.pose.bones["B0"].scale = (0.7, 2, 0.7)


def add_fifth_influence(armature, body):
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    for index in range(3):
        armature.data.edit_bones.new(f"Extra{index}").tail = (0, 0, 1)
        body.vertex_groups.new(name=f"Extra{index}").add(range(28), 0.3, "REPLACE")
    bpy.ops.object.mode_set(mode="OBJECT")
