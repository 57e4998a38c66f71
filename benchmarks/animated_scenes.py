"""Generators of the animated benchmark scenes."""

import bpy

# isort: split
import bmesh  # The bpy module provides bmesh and mathutils.
import numpy as np
from mathutils import Matrix

CLIP_COUNT, FRAME_COUNT, KEY_INTERVAL = 4, 300, 13
ROCK_COUNT = 500

_LOCATION_CONTROLS = ("torso", "hand_ik.L", "hand_ik.R", "foot_ik.L", "foot_ik.R", "jaw_master")
_ROTATION_CONTROLS = (
    "torso", "hips", "chest", "neck", "head", "shoulder.L", "shoulder.R", "hand_ik.L", "hand_ik.R",
    "foot_ik.L", "foot_ik.R", "f_index.01_master.L", "f_index.01_master.R", "thumb.01_master.L",
)  # fmt: skip


def add_rigify_human() -> None:
    """Add Rigify's full human rig, a sphere for every deforming bone, and four stashed actions."""
    bpy.ops.preferences.addon_enable(module="rigify")
    bpy.ops.object.armature_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    bpy.data.objects.remove(bpy.data.objects["metarig"])
    armature = bpy.data.objects["rig"]
    _add_skinned_spheres(armature)
    rng, animation_data = np.random.default_rng(1), armature.animation_data_create()
    for clip_index in range(CLIP_COUNT):
        for frame in range(1, FRAME_COUNT + 1, KEY_INTERVAL):
            for name in _LOCATION_CONTROLS:
                armature.pose.bones[name].location = rng.uniform(-0.05, 0.05, 3)
                armature.pose.bones[name].keyframe_insert("location", frame=frame)
            for name in _ROTATION_CONTROLS:
                armature.pose.bones[name].rotation_quaternion = (1, *rng.uniform(-0.15, 0.15, 3))
                armature.pose.bones[name].keyframe_insert("rotation_quaternion", frame=frame)
        action, track = animation_data.action, animation_data.nla_tracks.new()
        action.name = track.name = f"Clip {clip_index}"
        track.strips.new(action.name, 1, action)
        track.mute, animation_data.action = True, None


def add_tumbling_rocks() -> None:
    """Add linked duplicates that each have an action of 250 frames."""
    bpy.ops.mesh.primitive_ico_sphere_add()
    template, rng = bpy.context.object, np.random.default_rng(1)
    for index in range(ROCK_COUNT):
        rock = bpy.data.objects.new(f"Rock {index}", template.data)
        bpy.context.collection.objects.link(rock)
        for frame in (1, 250):
            rock.location, rock.rotation_euler = rng.uniform(-50, 50, 3), rng.uniform(0, 6, 3)
            rock.keyframe_insert("location", frame=frame)
            rock.keyframe_insert("rotation_euler", frame=frame)
    bpy.data.objects.remove(template)


def _add_skinned_spheres(armature: bpy.types.Object) -> None:
    body = bpy.data.objects.new("Body", bpy.data.meshes.new("Body"))
    bpy.context.collection.objects.link(body)
    spheres = bmesh.new()
    weight_layer = spheres.verts.layers.deform.verify()
    for bone in (bone for bone in armature.data.bones if bone.use_deform):
        group = body.vertex_groups.new(name=bone.name)
        matrix = Matrix.Translation((bone.head_local + bone.tail_local) / 2)
        sphere = bmesh.ops.create_icosphere(spheres, subdivisions=3, radius=bone.length / 2, matrix=matrix)
        for vertex in sphere["verts"]:
            vertex[weight_layer][group.index] = 1
    spheres.to_mesh(body.data)
    spheres.free()
    body.data.shade_smooth()
    body.modifiers.new("Armature", "ARMATURE").object = body.parent = armature
