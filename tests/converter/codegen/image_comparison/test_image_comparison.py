"""A Blender scene, exported for each target and rendered on real graphics APIs, matches Blender's render."""

import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.space import TARGETS
from meshpack.pipeline.convert import save_scene
from meshpack.pipeline.load import load_scene
from meshpack.readers.blend import Blender
from meshpack.readers.mpk import read_mpk
from tests.converter.codegen.image_comparison.renderers import render_opengl_image, render_webgpu_image
from tests.support import requirements, samples
from tests.support.compilers import run_program
from tests.support.meshes import with_meshes

NATIVE_TARGETS = {"d3d12": "d3d", "opengl": "opengl", "vulkan": "vulkan", "webgpu": "webgpu"}
# The samples read the coordinate system from the file, so they can render any target.
API_TARGET_PAIRS = [
    *(("d3d12", target) for target in TARGETS),
    ("opengl", "opengl"),
    ("vulkan", "vulkan"),
    ("vulkan", "d3d"),
    ("webgpu", "webgpu"),
    ("webgpu", "vulkan"),
]

# An outlier is a pixel that differs by more than OUTLIER_THRESHOLD 8-bit levels.
OUTLIER_THRESHOLD = 12
MAX_API_OUTLIER_FRACTION = 0.0005
MAX_BLENDER_OUTLIER_FRACTION = 0.01


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    requirements.require_module("bpy")
    directory = tmp_path_factory.mktemp("image_comparison")
    run_program(
        Path(sys.executable),
        "-m",
        "tests.converter.codegen.image_comparison.make_scene",
        directory,
        cwd=requirements.ROOT,
    )
    return directory


@pytest.fixture(scope="module")
def scenes(directory):
    with Blender():
        return {
            transforms: load_scene(directory / "scene.blend", Options(transforms=transforms), Report())
            for transforms in ("bake", "instance")
        }


@pytest.fixture(scope="module")
def reference(directory):
    return np.asarray(Image.open(directory / "blender.png").convert("RGB"))


def decode_srgb(pixels):
    encoded = pixels / 255
    return np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def downsample_image(linear):
    linear = linear.reshape(144, 4, 256, 4, 3).mean(axis=(1, 3))
    encoded = np.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(encoded * 255).astype(np.uint8)


def render_downsampled(api, path):
    """Render `path` with `api`, and box-filter it 4x to the size of Blender's image."""
    packed = read_mpk(path)
    if api in samples.APIS:
        program = samples.get_program(api, str(packed.layout), path.parents[1])
        linear = decode_srgb(samples.render_file(program, path))
    else:
        linear = {"opengl": render_opengl_image, "webgpu": render_webgpu_image}[api](packed, path.parent)
    pixels = downsample_image(linear)
    Image.fromarray(pixels).save(path.with_suffix(f".{api}.small.png"))
    return pixels


def compute_outlier_fraction(first, second):
    return (np.abs(first.astype(int) - second).max(axis=2) > OUTLIER_THRESHOLD).mean()


@pytest.mark.parametrize("layout", ["", "compact"])
@pytest.mark.parametrize("transforms", ["bake", "instance"])
def test_every_api_matches_blender(layout, transforms, scenes, reference, directory):
    images = {}
    for api, target in API_TARGET_PAIRS:
        path = directory / f"{target}-{transforms}-{layout}.mpk"
        packed = save_scene(scenes[transforms], path, Options(target=target, layout=layout), Report())
        assert all(material.render_state.face_culling for material in packed.materials)
        assert (len(packed.instances.names) > 1) == (transforms == "instance")
        images[api, target] = render_downsampled(api, path)
        assert compute_outlier_fraction(images[api, target], reference) < MAX_BLENDER_OUTLIER_FRACTION, (
            api,
            target,
        )
    for first, second in combinations(images, 2):
        assert compute_outlier_fraction(images[first], images[second]) < MAX_API_OUTLIER_FRACTION, (
            first,
            second,
        )


def flip_winding(mesh):
    return replace(mesh, indices=mesh.indices[::-1].copy())


def make_attribute_flipper(name, scale, offset):
    def flip_attribute(mesh):
        if name not in mesh.attributes:
            return mesh
        values = (mesh.attributes[name] * scale + offset).astype(np.float32)
        return replace(mesh, attributes={**mesh.attributes, name: values})

    return flip_attribute


DEFECTS = {
    "winding": flip_winding,
    "v": make_attribute_flipper("uv", [1, -1], [0, 1]),
    "bitangent": make_attribute_flipper("tangent", [1, 1, 1, -1], 0),
}


@pytest.mark.parametrize("defect", DEFECTS)
@pytest.mark.parametrize("api", NATIVE_TARGETS)
def test_comparison_detects_an_injected_defect(api, defect, scenes, reference, directory):
    scene = with_meshes(scenes["bake"], tuple(map(DEFECTS[defect], scenes["bake"].meshes)))
    path = directory / f"flipped-{defect}-{api}.mpk"
    save_scene(scene, path, Options(target=NATIVE_TARGETS[api]), Report())
    assert (
        compute_outlier_fraction(render_downsampled(api, path), reference) > 10 * MAX_BLENDER_OUTLIER_FRACTION
    )
