"""python -m ...make_scene DIRECTORY: saves scene.blend and its Cycles render, blender.png.

The scene is asymmetric. Two of its objects share a mesh, and one of them is mirrored.
"""

import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Vector

from tests.converter.codegen.image_comparison import view_setup


def make_image(name, rgb, is_data):
    """`rgb` is (height, width, 3), with the bottom row first."""
    image = bpy.data.images.new(name, *rgb.shape[:2], is_data=is_data)
    image.pixels = np.dstack([rgb, np.ones(rgb.shape[:2])]).ravel()
    image.pack()
    return image


def make_letter_image():
    rgb = np.tile([0.9, 0.85, 0.7], (64, 64, 1))
    rgb[8:56, 12:22] = rgb[46:56, 12:52] = rgb[28:37, 12:42] = 0.8, 0.1, 0.1
    rgb[4:20, 40:60] = 0.1, 0.3, 0.9
    # Upscale to minimize filtering: Cycles filters before sRGB decoding, and graphics APIs filter after it.
    return make_image("letter", rgb.repeat(8, axis=0).repeat(8, axis=1), is_data=False)


def make_normal_map():
    v, u = np.mgrid[0:64, 0:64] / 64 * 2 * np.pi
    normals = np.dstack([0.6 * np.sin(2 * u), 0.6 * np.sin(3 * v), np.ones_like(u)])
    return make_image(
        "normal map", normals / np.linalg.norm(normals, axis=2, keepdims=True) / 2 + 0.5, is_data=True
    )


def make_material(name):
    material = bpy.data.materials.new(name)
    material.use_nodes = material.use_backface_culling = True
    material.cycles.use_bump_map_correction = False
    shader = material.node_tree.nodes["Principled BSDF"]
    shader.inputs["Specular IOR Level"].default_value = 0
    return material, shader


def make_textured_material():
    material, shader = make_material("Textured")
    nodes, link = material.node_tree.nodes, material.node_tree.links.new
    color, normals, normal_map_node = map(
        nodes.new, ("ShaderNodeTexImage", "ShaderNodeTexImage", "ShaderNodeNormalMap")
    )
    color.image, normals.image = make_letter_image(), make_normal_map()
    link(color.outputs["Color"], shader.inputs["Base Color"])
    link(normals.outputs["Color"], normal_map_node.inputs["Color"])
    link(normal_map_node.outputs["Normal"], shader.inputs["Normal"])
    return material


def make_vertex_color_material():
    material, shader = make_material("Vertex color")
    color_node = material.node_tree.nodes.new("ShaderNodeVertexColor")
    material.node_tree.links.new(color_node.outputs["Color"], shader.inputs["Base Color"])
    return material


def make_quad_mesh(name, corners, faces, material):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(corners, [], faces)
    mesh.uv_layers.new().uv.foreach_set("vector", np.tile([0, 0, 1, 0, 1, 1, 0, 1], len(faces)))
    mesh.materials.append(material)
    return mesh


def make_frustum_mesh(name, material):
    """Return a unit cube on the XY plane whose top face is smaller than its base and off-center."""
    base, top = (
        [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)],
        [(0, 0.3, 1), (0.7, 0.3, 1), (0.7, 1, 1), (0, 1, 1)],
    )
    sides = [(side, (side + 1) % 4, (side + 1) % 4 + 4, side + 4) for side in range(4)]
    return make_quad_mesh(name, base + top, [*sides, (4, 5, 6, 7), (3, 2, 1, 0)], material)


def add_object(name, data, location=(0, 0, 0), z_angle=0, scale=(1, 1, 1)):
    new_object = bpy.data.objects.new(name, data)
    new_object.location, new_object.rotation_euler.z, new_object.scale = location, z_angle, scale
    new_object.visible_shadow = new_object.visible_diffuse = (
        False  # Not supported by the renderers under test.
    )
    bpy.context.scene.collection.objects.link(new_object)
    return new_object


def build_scene():
    (left, front, _), (right, back, height) = view_setup.BOUNDS
    material = make_textured_material()
    corners = [(left, front, 0), (right, front, 0), (right, back, 0), (left, back, 0)]
    add_object("Floor", make_quad_mesh("Floor", corners, [(0, 1, 2, 3)], material))
    shared_mesh = make_frustum_mesh("Frustum", material)
    add_object("Frustum", shared_mesh, (-2.6, -0.6, 0.01), -0.2, (1.5, 1.5, 1.5))
    add_object("Mirrored frustum", shared_mesh, (2.2, -1.2, 0.01), 0.3, (-1.7, 1.6, 1.6))
    colored_mesh = make_frustum_mesh("Colored frustum", make_vertex_color_material())
    colors = colored_mesh.color_attributes.new("Color", "FLOAT_COLOR", "POINT")
    colors.data.foreach_set("color", [0.1, 0.8, 0.1, 1] * 4 + [0.9, 0.1, 0.9, 1] * 4)
    colored_mesh.color_attributes.render_color_index = 0
    add_object("Colored frustum", colored_mesh, (-0.9, 0.8, 0), scale=(0.8, 1, height))


def render_reference(path):
    scene = bpy.context.scene
    scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.matrix_world = Matrix(view_setup.CAMERA_MATRIX)
    scene.camera.data.sensor_fit, scene.camera.data.angle_y = "VERTICAL", view_setup.FIELD_OF_VIEW
    sun = add_object("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.rotation_euler = Vector(view_setup.LIGHT_DIRECTION).to_track_quat("Z").to_euler()
    sun.data.energy, sun.data.angle, sun.visible_diffuse = view_setup.LIGHT_INTENSITY * np.pi, 0, True
    scene.world = bpy.data.worlds.new("World")
    scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (*[view_setup.AMBIENT] * 3, 1)
    scene.view_settings.view_transform = "Standard"
    scene.render.engine, scene.render.filepath, scene.render.dither_intensity = "CYCLES", str(path), 0
    scene.render.resolution_x, scene.render.resolution_y = 256, 144
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.pixel_filter_type = 32, False, "BOX"
    bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    bpy.ops.wm.read_factory_settings(use_empty=True)
    build_scene()
    bpy.ops.wm.save_as_mainfile(filepath=str(directory / "scene.blend"))
    render_reference(directory / "blender.png")
