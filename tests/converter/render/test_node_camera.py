"""`preview --camera` against Cycles renders from the same cameras."""

import numpy as np
import PIL.Image
import pytest

from meshpack.model.space import TARGETS
from tests.support.blender import add_object, add_primitive, bpy
from tests.support.command import run_in_process
from tests.support.rendering import BACKGROUND_RGB, read_png

CAMERAS = {
    "Auto": {"lens": 24},
    "Shifted": {"lens": 30, "shift_x": 0.15, "shift_y": -0.1},
    "Vertical": {"lens": 20, "sensor_fit": "VERTICAL", "shift_x": -0.2, "shift_y": 0.1},
    "Horizontal": {"lens": 28, "sensor_fit": "HORIZONTAL", "shift_y": 0.2},
    "Orthographic": {"type": "ORTHO", "ortho_scale": 9, "shift_x": 0.1, "shift_y": 0.05},
    "Mirrored": {"lens": 24, "shift_x": 0.1},
    "Clipped": {"lens": 24, "clip_start": 6.2, "clip_end": 8.5},
    "ClippedOrthographic": {"type": "ORTHO", "ortho_scale": 8, "clip_start": 6.2, "clip_end": 8.5},
}


def add_emissive_primitive(primitive_type, color, **operator_properties):
    material = bpy.data.materials.new(primitive_type)
    if material.node_tree is None:  # Before Blender 5.0, a new material has no nodes.
        material.use_nodes = True
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value, inputs["Emission Color"].default_value = (0, 0, 0, 1), (*color, 1)
    inputs["Emission Strength"].default_value = inputs["Roughness"].default_value = 1
    add_primitive(primitive_type, **operator_properties).data.materials.append(material)


@pytest.fixture(scope="module", params=[(96, 64), (56, 80)], ids=str)
def reference_directory(request, tmp_path_factory):
    """Return a directory with a Cycles render per camera, and the scene as an .mpk file per target."""
    from blender_addon.export import read_blender_scene
    from meshpack.core.options import Options
    from meshpack.core.report import Report
    from meshpack.pipeline.convert import save_scene

    directory = tmp_path_factory.mktemp("cameras")
    bpy.ops.wm.read_homefile(use_empty=True)
    add_emissive_primitive("cube", (1, 0, 0), location=(-1, 0, 0), rotation=(0.3, 0.2, 0.5))
    add_emissive_primitive("cone", (0, 1, 0), location=(0.3, -0.5, 0.4), vertices=5)
    add_emissive_primitive("plane", (0, 0, 1), location=(1, 1, -0.5), size=4)
    parent = add_object("Crane", location=(0.5, 0, 0), rotation_euler=(0, 0, 0.4), scale=(2, 2, 2))
    scene = bpy.context.scene
    scene.render.engine, scene.render.dither_intensity = "CYCLES", 0
    scene.render.resolution_x, scene.render.resolution_y = request.param
    scene.view_settings.view_transform = "Standard"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 8, 0, False
    scene.cycles.pixel_filter_type = "BOX"
    for name, settings in CAMERAS.items():
        scene.camera = add_object(name, bpy.data.cameras.new(name), parent=parent, location=(0, -3, 1.8))
        scene.camera.rotation_mode, scene.camera.rotation_euler = "ZXY", (1.05, 0, 0.35)  # Z is the roll.
        scene.camera.scale.x = -1 if name == "Mirrored" else 1
        for setting_name, value in settings.items():
            setattr(scene.camera.data, setting_name, value)
        scene.render.filepath = str(directory / f"{name}.png")
        bpy.ops.render.render(write_still=True)
    for index, target in enumerate(TARGETS):
        options = Options(transforms="hierarchy", target=target, scale=10.0**index)
        save_scene(
            read_blender_scene(bpy.context, options, Report()), directory / f"{target}.mpk", options, Report()
        )
    return directory


def compute_coverage(image):
    """Return (height, width, 3): about the fraction of a pixel that the red, green and blue object cover."""
    return ((image / 255) ** 2.2 - 0.1).clip(0) / 0.9


def compute_centroids(image):
    """Return (3, 2): the mean row and column of each object."""
    coverage = compute_coverage(image)
    return np.einsum("yxc,ayx->ca", coverage / coverage.sum(axis=(0, 1)), np.indices(image.shape[:2]))


@pytest.mark.parametrize("name", CAMERAS)
def test_image_lines_up_with_cycles_in_every_target(name, reference_directory):
    expected = read_png(reference_directory / f"{name}.png")
    assert compute_coverage(expected).sum(axis=(0, 1)).min() > 20
    for target in TARGETS:
        output_path, size = reference_directory / f"{name}-{target}.png", "{1}x{0}".format(*expected.shape)
        flags = "--camera", name, "--size", size, "-o", output_path
        run_in_process("preview", reference_directory / f"{target}.mpk", *flags)
        actual = read_png(output_path)
        # No pixel is entirely inside an object in one image and entirely outside it in the other.
        assert not ((actual > 250) & (expected < 40)).any()
        assert not ((expected > 250) & (actual < 100)).any()
        np.testing.assert_allclose(compute_centroids(actual), compute_centroids(expected), atol=0.25)


def test_default_size_has_the_aspect_ratio_of_the_camera(reference_directory, tmp_path):
    run_in_process("preview", reference_directory / "d3d.mpk", "--camera", "Auto", "-o", tmp_path / "a.png")
    width, height = PIL.Image.open(reference_directory / "Auto.png").size
    expected = tuple(round(1024 * dimension / max(width, height)) for dimension in (width, height))
    assert PIL.Image.open(tmp_path / "a.png").size == expected


@pytest.mark.parametrize("padding", [(20, 0), (0, 20)], ids=str)
def test_other_aspect_ratios_contain_the_frame(padding, reference_directory, tmp_path):
    width, height = PIL.Image.open(reference_directory / "Shifted.png").size
    images = []
    for x, y in (0, 0), padding:
        flags = "--camera", "Shifted", "--size", f"{width + 2 * x}x{height + 2 * y}", "-o", tmp_path / "a.png"
        run_in_process("preview", reference_directory / "d3d.mpk", *flags)
        images.append(read_png(tmp_path / "a.png")[y : y + height, x : x + width])
    assert (images[0] != BACKGROUND_RGB).any()
    assert np.abs(images[0] - images[1]).mean() < 0.05
