"""Build arm.blend in the working directory: a small skinned mesh with a shape key and one action."""

from pathlib import Path

import bpy


def make_rig() -> bpy.types.Object:
    bpy.ops.object.armature_add(enter_editmode=True)
    rig = bpy.context.object
    upper, lower = rig.data.edit_bones[0], rig.data.edit_bones.new("Lower")
    upper.name = "Upper"
    lower.head, lower.tail, lower.parent = upper.tail, (0, 0, 2), upper
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def make_skinned_mesh(rig: bpy.types.Object) -> bpy.types.Object:
    bpy.ops.mesh.primitive_uv_sphere_add(location=(0, 0, 1), scale=(0.25, 0.25, 1))
    arm = bpy.context.object
    arm.name, arm.parent = "Arm", rig
    arm.data.shade_smooth()
    arm.modifiers.new("Armature", "ARMATURE").object = rig
    upper, lower = (arm.vertex_groups.new(name=bone.name) for bone in rig.data.bones)
    arm.shape_key_add(name="Basis")
    for vertex_index, point in enumerate(arm.shape_key_add(name="Muscle").data):
        lower_weight = min(max(0.5 + 2 * point.co.z, 0), 1)
        upper.add([vertex_index], 1 - lower_weight, "REPLACE")
        lower.add([vertex_index], lower_weight, "REPLACE")
        point.co.y *= 1 + max(0, 1 - 8 * (point.co.z + 0.5) ** 2)
    return arm


def add_animation(rig: bpy.types.Object, arm: bpy.types.Object) -> None:
    """Keyframe the elbow rotation, and drive the shape key from it."""
    elbow = rig.pose.bones["Lower"]
    elbow.rotation_mode = "XYZ"
    for frame, angle in ((1, 0), (13, 1.6), (25, 0)):
        elbow.rotation_euler.x = angle
        elbow.keyframe_insert("rotation_euler", frame=frame)
    rig.animation_data.action.name = "Flex"
    driver = arm.data.shape_keys.key_blocks["Muscle"].driver_add("value").driver
    driver.expression = "var / 1.6"
    target = driver.variables.new().targets[0]
    target.id, target.data_path = rig, 'pose.bones["Lower"].rotation_euler[0]'


if __name__ == "__main__":
    bpy.ops.wm.read_homefile(use_empty=True)
    armature = make_rig()
    add_animation(armature, make_skinned_mesh(armature))
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("arm.blend").resolve()))
