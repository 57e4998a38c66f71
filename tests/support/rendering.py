"""Test scenes for the renderers, and functions that render and compare images."""

import io
from dataclasses import replace

import numpy as np
import PIL.Image

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.model.material import BLENDED, Image, Material, RenderState, Texture
from meshpack.model.mesh import Instances
from meshpack.packing.pack import pack
from meshpack.render.camera import CameraOptions, create_camera
from meshpack.render.draw_list import build_draw_list
from meshpack.render.software.renderer import render_image
from meshpack.render.textures import load_textures
from tests.support.meshes import make_mesh, make_scene

BACKGROUND_RGB = (47, 52, 62)
ORBIT_CAMERA = CameraOptions(size=(256, 144))
FRONT_CAMERA = CameraOptions(size=(64, 64), fov=90, eye=(0, -1, 0), look_at=(0, 0, 0))
"""A default `make_quad` fills this camera's image exactly."""
DOUBLE_SIDED = RenderState(face_culling=False)
QUADRANT_TEXELS = [[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]]


def render_scene(scene, camera_options=ORBIT_CAMERA, renderer=render_image, warning_codes=(), **options):
    """Pack `scene` with `options`, and return its (height, width, 3) integer image."""
    diagnostics = Diagnostics()
    packed = pack(scene, Options(**options), diagnostics)
    draw_list, textures = build_draw_list(packed), load_textures(packed, diagnostics, dependencies=[])
    assert [warning.code for warning in diagnostics.warnings] == list(warning_codes)
    camera = create_camera([draw_list], camera_options)
    return renderer(draw_list, textures, camera, camera_options.size).astype(int)


def read_png(path):
    return np.asarray(PIL.Image.open(path).convert("RGB")).astype(int)


def get_coverage_mask(image):
    return (image != BACKGROUND_RGB).any(axis=2)


def assert_images_close(first, second, max_mean_error=0.05, max_outlier_fraction=0.001, outlier_threshold=2):
    """Errors are in 8-bit levels. An outlier is a pixel whose error exceeds `outlier_threshold`."""
    errors = np.abs(first - second)
    assert get_coverage_mask(first).any()
    assert errors.mean() <= max_mean_error
    assert (errors.max(axis=2) > outlier_threshold).mean() <= max_outlier_fraction


def make_image(texels, image_format="PNG"):
    data = io.BytesIO()
    PIL.Image.fromarray(np.array(texels, np.uint8)).save(data, image_format)
    return Image(f"image.{image_format.lower()}", data=data.getvalue())


def make_emissive_material(*color, alpha=1.0, **fields):
    """Return a material that emits `color` and reflects a negligible amount of light."""
    return Material(base_color=(0, 0, 0, alpha), metallic=1, roughness=1, emission=color, **fields)


def make_double_sided(scene):
    return scene.with_materials(lambda material: replace(material, render_state=DOUBLE_SIDED))


def make_quad(material, y=0.0, size=1.0, **fields):
    """Return a square of half extent `size` that faces -Y, with U along +X and V along +Z."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    attributes = {"position": np.insert(corners * float(size), 1, y, axis=1), "uv": (corners + 1) / 2}
    return make_mesh([0, 1, 2, 0, 2, 3], material=material, **{"name": f"Quad {y}", **attributes, **fields})


def make_prism(name, material, y, side_count=24, radius=1.0, top_scale=1.0, height=2.0):
    """Return a capped prism with UVs and shared side vertices. `top_scale=0` gives a pyramid."""
    u = np.linspace(0, 1, side_count + 1)
    ring = np.c_[np.cos(u * 2 * np.pi), np.sin(u * 2 * np.pi), 0 * u] * radius
    rings = [ring * 0, ring, ring, ring * top_scale, ring * top_scale, ring * 0]
    positions = np.vstack(
        [points + np.array([0, y, height * (ring_index > 2)]) for ring_index, points in enumerate(rings)]
    )
    first_vertices = np.arange(6 * (side_count + 1)).reshape(6, -1)[::2, :-1].reshape(-1, 1)
    indices = first_vertices + np.array([0, 1, side_count + 2, 0, side_count + 2, side_count + 1])
    uv = np.c_[np.tile(u, 6), np.repeat([-0.2, 0, 0, 1, 1, 1.2], side_count + 1)]
    return make_mesh(indices, name, material, position=positions, uv=uv)


def make_three_solids():
    """From front to back, in increasing width: a blue cylinder, a green glass cylinder and a red pyramid."""
    glass = Material("Glass", (0.1, 1, 0.1, 0.4), render_state=BLENDED)
    blue, red = Material("Blue", (0.02, 0.02, 1, 1)), Material("Red", (1, 0.02, 0.02, 1))
    return make_scene(
        make_prism("Glass", glass, 0, radius=0.9),
        make_prism("Cylinder", blue, -2, radius=0.25),
        make_prism("Pyramid", red, 4, side_count=4, radius=2.8, top_scale=0, height=2.5),
    )


def make_instances(*translations, z_angle=0.0, scale=(1, 1, 1)):
    """Return one instance per translation, rotated by `z_angle` radians."""
    matrices = np.tile(np.eye(4, dtype=np.float32), (len(translations), 1, 1))
    matrices[:, :2, :2] = [[np.cos(z_angle), -np.sin(z_angle)], [np.sin(z_angle), np.cos(z_angle)]]
    matrices[:, :3, :3] *= np.array(scale, np.float32)
    matrices[:, :3, 3] = translations
    return Instances(tuple(map(str, range(len(translations)))), matrices)


def make_feature_scene():
    """Return an asymmetric scene with all texture slots, wrap modes, vertex colors, alpha and instances."""
    u, v = np.meshgrid(*[np.linspace(0, 2 * np.pi, 32, endpoint=False)] * 2)
    pattern = make_image(np.dstack([np.sin(u), np.cos(v), np.sin(u + v), np.cos(u) * np.sin(v)]) * 127 + 128)
    normal_map = make_image(np.dstack([np.sin(2 * u) * 0.5, np.sin(v) * 0.5, 0.8 + 0 * u]) * 127 + 128)
    quadrants = make_image(np.kron(QUADRANT_TEXELS, np.ones((8, 8, 1))))
    uv_transform = (1.5, 0.3, -0.4, -0.2, 1.7, -0.3)
    textures = (
        Texture("base_color", pattern, wrap="mirror", transform=uv_transform),
        Texture("metallic", pattern, wrap="clamp", channel="g", transform=uv_transform),
        Texture("roughness", pattern, channel="b"),
        Texture("emission", quadrants, uv_set=1, wrap="border", filter="nearest", transform=uv_transform),
        Texture("normal", normal_map),
    )
    textured = Material(
        "Textured", metallic=0.8, roughness=1, emission=(0.1,) * 3, normal_scale=0.7, textures=textures
    )
    alpha_texture = Texture("alpha", pattern, channel="a")
    cutout = Material("Cutout", alpha_cutoff=0.4, render_state=DOUBLE_SIDED, textures=(alpha_texture,))
    glass = Material("Glass", (1, 1, 1, 0.5), render_state=replace(BLENDED, face_culling=False))
    cylinder = make_prism("Cylinder", textured, 0)
    uv1 = cylinder.attributes["uv"][:, ::-1].copy()
    cylinder = replace(cylinder, attributes={**cylinder.attributes, "uv1": uv1})
    vertex_colors = [[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 0.3], [1, 1, 0, 1]]
    glass_instances = make_instances((2, -3, 1), (1.5, -2, 1), (2.2, -2.5, 0.5))
    return make_scene(
        replace(cylinder, instances=make_instances((0, 0, 0), (3, 1, 0), z_angle=0.5, scale=(1, 0.6, 1.2))),
        replace(cylinder, name="Mirrored", instances=make_instances((-2.5, 0, 0), scale=(-1, 1, 0.7))),
        make_quad(cutout, name="Cutout", instances=make_instances((-1, -2, 1), z_angle=3.0)),
        make_quad(glass, name="Glass", color=vertex_colors, instances=glass_instances),
    )
