"""`preview --show` of every corpus file, compared with Cycles from the same camera."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from meshpack.kernels.color import decode_srgb, encode_srgb
from meshpack.model.material import RenderState
from meshpack.render.camera import CameraOptions
from meshpack.render.light_rig import BACKGROUND_COLOR
from meshpack.render.software.renderer import render_image
from tests.support import requirements
from tests.support.blender import add_object, bpy, extract_scene
from tests.support.meshes import get_world_triangles
from tests.support.rendering import BACKGROUND_RGB, make_image, read_png, render_scene

Vector = requirements.require_module("mathutils").Vector

IMAGE_SIZE = 64
SUPERSAMPLING = 3
MAX_SMOOTH_RANGE = 8
FOV_DEGREES = 30
VIEW_DIRECTION = np.array([0.48, -0.64, 0.6])
MAX_MEAN_ERRORS = {"base_color": 4.5, "roughness": 5, "shading_normals": 5.5}
MAX_SMOOTH_ERRORS = {"base_color": 2, "roughness": 5, "shading_normals": 9}
"""In 8-bit levels. Documented in docs/preview.md."""
MAX_OUTLIER_FRACTION = 0.02
"""Cycles can miss a subpixel triangle, so that its pixel appears smooth."""


def replace_missing_data(directory):
    """Cycles and the exporter have different placeholders for a missing image, node group or material."""
    u, v = np.meshgrid(*[np.linspace(0, 2 * np.pi, 64, endpoint=False)] * 2)
    gradient_path = directory / "gradient.png"
    gradient_path.write_bytes(make_image(np.dstack([np.sin(u), np.cos(v), np.sin(u + v)]) * 40 + 160).data)
    for image in bpy.data.images:
        if image.source == "FILE" and not image.size[0]:
            image.filepath = str(gradient_path)

    default_material = bpy.data.materials.new("Default")
    for material in bpy.data.materials:
        for node in list(material.node_tree.nodes) if material.node_tree else ():
            if node.type == "GROUP" and node.node_tree and node.node_tree.is_missing:
                material.user_remap(default_material)
            elif node.type == "TEX_IMAGE" and not node.image:
                node.image = bpy.data.images.load(str(gradient_path), check_existing=True)
    for data in (*bpy.data.meshes, *bpy.data.curves):
        if not data.materials:
            data.materials.append(None)
        for slot_index, material in enumerate(data.materials):
            data.materials[slot_index] = material or default_material


def triangulate_meshes():
    """Cycles shades a flat non-planar face per triangle, whereas the export has the face's normal."""
    for obj in bpy.data.objects:
        if obj.type == "MESH":
            obj.modifiers.new("Triangulate", "TRIANGULATE")


def replace_shaders_with_emission(tree, view):
    """Make every BSDF emit the input that `preview --show` draws for `view`."""
    bsdf_nodes = [
        node for node in tree.nodes if node.type.startswith("BSDF_") and node.type != "BSDF_TRANSPARENT"
    ]
    for node in [node for node in tree.nodes if node.type == "EMISSION"] if bsdf_nodes else ():
        tree.nodes.remove(node)  # An Emission node is the base colour only in a tree without a BSDF.
    for node in bsdf_nodes:
        emission, mix, transparent = (
            tree.nodes.new(f"ShaderNode{name}") for name in ("Emission", "MixShader", "BsdfTransparent")
        )
        INPUT_LINKERS[view](tree, node, emission.inputs[0])
        mix.inputs[0].default_value = 1
        if "Alpha" in node.inputs:
            copy_input(tree, node.inputs["Alpha"], mix.inputs[0])
        tree.links.new(transparent.outputs[0], mix.inputs[1])
        tree.links.new(emission.outputs[0], mix.inputs[2])
        for socket in [link.to_socket for link in node.outputs[0].links]:
            tree.links.new(mix.outputs[0], socket)


def copy_input(tree, source, destination):
    destination.default_value = source.default_value
    for link in source.links:
        tree.links.new(link.from_socket, destination)


def link_base_color(tree, bsdf, destination):
    copy_input(tree, bsdf.inputs[0], destination)


def link_roughness(tree, bsdf, destination):
    """A Diffuse BSDF is fully rough: its Roughness input is the Oren-Nayar parameter."""
    value = tree.nodes.new("ShaderNodeMath")
    value.inputs[0].default_value, value.inputs[1].default_value = 1, 0
    if bsdf.type != "BSDF_DIFFUSE" and "Roughness" in bsdf.inputs:
        copy_input(tree, bsdf.inputs["Roughness"], value.inputs[0])
    tree.links.new(value.outputs[0], destination)


def link_normal(tree, bsdf, destination):
    links = bsdf.inputs["Normal"].links
    normal = links[0].from_socket if links else tree.nodes.new("ShaderNodeNewGeometry").outputs["Normal"]
    encoded = tree.nodes.new("ShaderNodeVectorMath")
    encoded.operation = "MULTIPLY_ADD"
    encoded.inputs[1].default_value = encoded.inputs[2].default_value = (0.5,) * 3
    tree.links.new(normal, encoded.inputs[0])
    tree.links.new(encoded.outputs[0], destination)


INPUT_LINKERS = {"base_color": link_base_color, "roughness": link_roughness, "shading_normals": link_normal}


def render_with_cycles(camera_options, view, path):
    scene = bpy.context.scene
    for tree in (*(material.node_tree for material in bpy.data.materials), *bpy.data.node_groups):
        if tree and tree.type == "SHADER":
            replace_shaders_with_emission(tree, view)
    for obj in list(scene.objects):
        obj.hide_render |= obj.type == "LIGHT" or not obj.visible_get()

    eye, look_at = Vector(camera_options.eye), Vector(camera_options.look_at)
    scene.timeline_markers.clear()
    scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"), location=eye)
    scene.camera.rotation_euler = (eye - look_at).to_track_quat("Z", "Y").to_euler()
    camera, distance = scene.camera.data, (eye - look_at).length
    camera.angle, camera.clip_start, camera.clip_end = math.radians(FOV_DEGREES), distance / 10, distance * 2

    scene.world = bpy.data.worlds.new("Background")
    is_srgb = view == "base_color"
    background = BACKGROUND_COLOR if is_srgb else np.divide(BACKGROUND_RGB, 255)
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (*background, 1)
    settings = {
        scene.render: {
            "engine": "CYCLES", "resolution_x": IMAGE_SIZE, "resolution_y": IMAGE_SIZE,
            "resolution_percentage": 100, "dither_intensity": 0, "film_transparent": False,
            "use_compositing": False, "use_sequencer": False, "use_border": False, "filepath": str(path),
        },
        scene.render.image_settings: {"media_type": "IMAGE", "file_format": "PNG", "color_depth": "8"},
        scene.cycles: {
            "samples": 32, "use_denoising": False, "use_adaptive_sampling": False, "max_bounces": 0,
            "pixel_filter_type": "BOX", "film_exposure": 1, "transparent_max_bounces": 32,
        },
        scene.view_settings: {
            "view_transform": "Standard" if is_srgb else "Raw", "look": "None", "exposure": 0, "gamma": 1,
            "use_curve_mapping": False,
        },
    }  # fmt: skip
    for struct, values in settings.items():
        for name, value in values.items():
            setattr(struct, name, value)
    bpy.ops.render.render(write_still=True)
    return read_png(path)


def downsample_image(image, view):
    """Apply a box filter in linear space, as Cycles does within a pixel."""
    blocks = (image / 255).astype(np.float32).reshape(*[IMAGE_SIZE, SUPERSAMPLING] * 2, 3)
    if view == "base_color":
        return encode_srgb(decode_srgb(blocks).mean(axis=(1, 3))) * 255
    return blocks.mean(axis=(1, 3)) * 255


def find_smooth_pixels(image):
    """Return the mask of pixels that are not near an edge, where sampling noise dominates the error."""
    windows = sliding_window_view(np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge"), (3, 3), axis=(0, 1))
    return np.ptp(windows, axis=(3, 4)).max(axis=2) <= MAX_SMOOTH_RANGE


def match_cycles_visibility(material):
    """Cycles draws back faces, and the reference render has no transmission."""
    if material.transmission:
        material = replace(material, base_color=(*material.base_color[:3], 1), render_state=RenderState())
    return replace(material, render_state=replace(material.render_state, face_culling=False))


@pytest.mark.skipif(bpy.app.version < (5, 0), reason="The reference render uses Blender 5's API")
@pytest.mark.parametrize("name", requirements.list_corpus_files("*.blend"))
@pytest.mark.parametrize("view", INPUT_LINKERS)
def test_preview_matches_cycles(name, view, tmp_path):
    bpy.ops.wm.open_mainfile(filepath=str(requirements.require_shared(name)))
    replace_missing_data(tmp_path)
    if view == "shading_normals":
        triangulate_meshes()
    scene = extract_scene(render_modifiers=True)[0].with_materials(match_cycles_visibility)
    points = np.reshape(get_world_triangles(scene), (-1, 3))
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = np.linalg.norm(points - center, axis=1).max()
    eye = center + VIEW_DIRECTION * radius / math.sin(math.radians(FOV_DEGREES / 2))
    camera_options = CameraOptions(
        (IMAGE_SIZE * SUPERSAMPLING,) * 2, FOV_DEGREES, eye=tuple(eye), look_at=tuple(center)
    )

    actual = render_scene(scene, camera_options, partial(render_image, debug_view=view), optimize=False)
    expected = render_with_cycles(camera_options, view, tmp_path / "cycles.png")
    actual = downsample_image(actual, view)
    is_covered = (np.abs(np.stack([actual, expected]) - BACKGROUND_RGB) > 1).any(axis=(0, 3))
    errors = np.abs(actual - expected).mean(axis=2)
    assert errors[is_covered].mean() <= MAX_MEAN_ERRORS[view]
    smooth_errors = errors[is_covered & find_smooth_pixels(expected)]
    assert (smooth_errors > MAX_SMOOTH_ERRORS[view]).sum() <= MAX_OUTLIER_FRACTION * len(smooth_errors)
