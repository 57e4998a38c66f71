"""Build level.blend beside this script: a door, a spawn marker, a trigger, a light and a camera."""

from math import radians
from pathlib import Path

import bpy
from mathutils import Matrix, Vector

Triple = tuple[float, float, float]


def add_object(
    name: str, data: bpy.types.ID | None, location: Triple, parent: bpy.types.Object | None = None
) -> bpy.types.Object:
    scene_object = bpy.data.objects.new(name, data)
    scene_object.location, scene_object.parent = location, parent
    bpy.context.scene.collection.objects.link(scene_object)
    return scene_object


def make_material(name: str, color: Triple, metallic: float = 0.0) -> bpy.types.Material:
    material = bpy.data.materials.new(name)
    if material.node_tree is None:  # Before Blender 5.0, a new material has no nodes.
        material.use_nodes = True
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = material.diffuse_color = (*color, 1)
    inputs["Metallic"].default_value = metallic
    return material


def make_box_mesh(
    name: str, size: Triple, center: Triple = (0, 0, 0), material: bpy.types.Material | None = None
) -> bpy.types.Mesh:
    corners = [(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)]
    faces = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(corners, [], faces)
    mesh.transform(Matrix.LocRotScale(center, None, size))
    if material:
        mesh.materials.append(material)
    return mesh


def add_room() -> None:
    """Add a floor, and a wall at y = 2 with a doorway 1.2 m wide."""
    stone, plaster = make_material("Stone", (0.25, 0.27, 0.3)), make_material("Plaster", (0.7, 0.62, 0.5))
    add_object("Floor", make_box_mesh("Floor", (6, 7, 0.2), material=stone), (0, 0.5, -0.1))
    wall_mesh = make_box_mesh("Wall", (2.4, 0.2, 2.8), material=plaster)
    add_object("WallLeft", wall_mesh, (-1.8, 2, 1.4))
    add_object("WallRight", wall_mesh, (1.8, 2, 1.4))
    add_object("Lintel", make_box_mesh("Lintel", (1.2, 0.2, 0.6), material=plaster), (0, 2, 2.5))


def add_door() -> None:
    """The door's origin is on its hinge, and the handle is its child."""
    wood, brass = make_material("Wood", (0.35, 0.13, 0.04)), make_material("Brass", (0.9, 0.65, 0.2), 1)
    door = add_object("Door", make_box_mesh("Door", (1.2, 0.08, 2.2), (0.6, 0, 1.1), wood), (-0.6, 2, 0))
    door["open_angle"] = 90.0
    add_object("Handle", make_box_mesh("Handle", (0.2, 0.24, 0.06), material=brass), (1, 0, 1.1), door)

    trigger = add_object("DoorTrigger", None, (0, 1.2, 1))
    trigger.empty_display_type, trigger.scale = "CUBE", (0.9, 0.7, 1)
    trigger["meshpack_role"] = "trigger"  # The role that the add-on's Object panel sets.
    trigger["target"] = door


def add_spawn_marker() -> None:
    spawn = add_object("Spawn", None, (1.5, -2, 0))
    spawn.empty_display_type = "ARROWS"
    spawn["health"] = 100


def add_light_and_camera() -> None:
    light = bpy.data.lights.new("Lamp", "SPOT")
    light.energy, light.color, light.spot_size = 400, (1, 0.85, 0.6), radians(70)
    add_object("Lamp", light, (-2, -0.5, 3)).rotation_euler = (radians(50), 0, radians(-40))

    camera = add_object("Overview", bpy.data.cameras.new("Overview"), (-3.5, -4.5, 3))
    camera.data.lens = 28
    camera.rotation_euler = (Vector((0.3, 1, 0.7)) - camera.location).to_track_quat("-Z", "Y").to_euler()
    bpy.context.scene.camera = camera


def remove_local_paths() -> None:
    for space in (space for screen in bpy.data.screens for area in screen.areas for space in area.spaces):
        if space.type == "FILE_BROWSER" and space.params:
            # Overwrite the entire fixed-size buffer: Blender also saves the bytes after the terminator.
            space.params.directory = b"/" * 1000
            space.params.directory = b"//"
    bpy.context.scene.render.filepath = "//"


if __name__ == "__main__":
    bpy.ops.wm.read_homefile(use_empty=True)
    add_room()
    add_door()
    add_spawn_marker()
    add_light_and_camera()
    remove_local_paths()
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(
        filepath=str(Path(__file__).resolve().with_name("level.blend")), compress=True
    )
