"""examples/web, in headless Chromium, draws the same images as Blender and the other graphics APIs."""

from dataclasses import replace

import numpy as np
import pytest

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.animation import WORLD_SKELETON, Clip, NodeTrack, Rig
from meshpack.model.material import Material, Texture
from meshpack.model.mesh import Morph
from meshpack.pipeline.convert import save_scene
from meshpack.readers.mpk import read_mpk
from meshpack.transforms.pose import pose_scene
from tests.converter.codegen import mpk_files
from tests.converter.codegen.image_comparison import test_image_comparison as comparison
from tests.converter.codegen.image_comparison.browser import capture_pages
from tests.support import rendering, requirements, samples
from tests.support.command import run_in_process
from tests.support.levels import make_level, make_node_scene, make_translation
from tests.support.meshes import make_mesh, make_scene, with_meshes
from tests.support.mpk_corruption import copy_sections
from tests.support.playback import make_stage

requirements.require_tool("chromium")
directory, scenes, reference = comparison.directory, comparison.scenes, comparison.reference

# The page filters with mipmaps and the other renderers do not, which changes texture edges at grazing angles.
MAX_MIPMAPPED_OUTLIER_FRACTION = 0.0025
SPLIT_LAYOUT = "uv:float16x2,color:float32x3|tangent:unorm10-10-10-2,normal:unorm8x4|position:snorm16x4"
FEATURE_LAYOUT = "position,normal,tangent,uv,uv1,color"
BLENDER_CASES = {
    "blender": {"target": "blender", "transforms": "instance", "layout": "compact"},
    "d3d": {"target": "d3d", "transforms": "instance", "layout": SPLIT_LAYOUT},
    "opengl": {"target": "opengl", "transforms": "bake", "index": "32"},
    "webgpu": {"target": "webgpu", "transforms": "instance"},
}
# `pack` converts the file of the case 'opengl' with these flags.
REPACKED_CASES = {
    "dds": ("--textures", "dds"),
    "ktx2": ("--textures", "ktx2", "--compress"),
    "astc": ("--textures", "astc", "--target", "vulkan"),
}
# The page's second frame is at 1.3 seconds, which wraps to 0.3 in the clip Open, of 0.5 seconds.
POSE_CASES = {
    "skin": ({"clip": "Walk", "time": 0.06}, "Walk", 0.06),
    "nodes": ({"clip": "Open"}, "Open", 0.3),
    "visibility": ({"time": 0.1}, "Walk", 0.1),
    "mirror": ({"time": 0}, "Mirror", 0),
    "rigid": ({"clip": "Walk", "time": 0.06}, "Walk", 0.06),
}


def make_material_scene():
    scene = rendering.make_feature_scene()
    image = rendering.make_image(np.kron(rendering.QUADRANT_TEXELS, np.ones((8, 8, 1))))
    occluded = Material("Occluded", color_set=-1, textures=(Texture("occlusion", image, channel="g"),))
    unlit = Material("Unlit", unlit=True, textures=(Texture("base_color", image),))
    quads = (
        rendering.make_quad(
            material,
            name=material.name,
            color=[[1, 0.5, 0.5, 1]] * 4,
            instances=rendering.make_instances((x, 1, 3)),
        )
        for material, x in ((occluded, -2), (unlit, 0.5))
    )
    return with_meshes(scene, (*scene.meshes, *quads))


def make_animated_character():
    """Return a cylinder with eight influences per vertex and two morph targets, after a static mesh."""
    rng, material = np.random.default_rng(0), Material("Skin", (1, 0.5, 0.2, 1))
    mesh = rendering.make_prism("Body", material, 0)
    positions = mesh.attributes["position"]
    blend = positions[:, 2:] / 2
    attributes = {
        "normal": positions * [1, 1, 0] + [0, 0, 0.1],
        "joints": np.tile([0, 1, 0, 0], (len(positions), 1)),
        "weights": (1 - blend) * [0.25, 0.75, 0, 0],
        "joints1": np.tile([2, 0, 0, 0], (len(positions), 1)),
        "weights1": blend * [1, 0, 0, 0],
    }
    attributes["normal"] /= np.linalg.norm(attributes["normal"], axis=1, keepdims=True)
    morphs = tuple(
        Morph(name, *(positions @ rng.uniform(-0.5, 0.5, (2, 3, 3))).astype(np.float32), 0.5) for name in "AB"
    )
    body = make_mesh(mesh.indices, "Body", material, morphs=morphs, **mesh.attributes, **attributes)
    rig = mpk_files.make_character().rig
    for name in ("translation", "rotation", "scale", "inverse_bind"):  # Static meshes are bound to joint 0.
        getattr(rig.skeleton, name)[0] = getattr(WORLD_SKELETON, name)[0]
    return make_scene(rendering.make_prism("Post", Material("Wood"), 1, radius=0.3), body, rig=rig)


def make_rigid_character():
    """Return the animated character with one joint per vertex and no weights."""
    scene = make_animated_character()
    post, body = scene.meshes
    attributes = {name: body.attributes[name] for name in ("position", "normal")}
    attributes["joints"] = body.attributes["joints1"]
    return make_scene(post, replace(body, attributes=attributes), rig=scene.rig)


def make_mirroring_scene():
    """Return two instances of a single-sided cone. The clip mirrors the second."""
    cone = rendering.make_prism("Cone", Material("Wood", (1, 0.5, 0.2, 1)), 0, top_scale=0.2)
    track = NodeTrack(
        1, np.float32([[3, 0, 0]]), np.float32([[0, 0, 0, 1]]), np.float32([[-1, 1, 1]]), np.eye(4)
    )
    rig = Rig(WORLD_SKELETON, (Clip("Mirror", 24.0, 1, node_tracks=(track,)),))
    matrices = {"Left": np.eye(4), "Right": make_translation(3, 0, 0)}
    return make_node_scene(matrices, meshes={0: cone, 1: cone}, rig=rig)


def make_contrasting(scene):
    """White in ambient light alone has the color of the background."""
    scene = scene.with_materials(lambda material: replace(material, base_color=(0.1, 0.4, 1, 1)))
    return rendering.make_double_sided(scene)


@pytest.fixture(scope="module")
def captures(directory, scenes):
    queries = {}

    def add_page(name, scene, parameters=None, **options):
        save_scene(scene, directory / f"{name}.mpk", Options(**options), Report())
        queries[name] = {"file": f"../{name}.mpk", **(parameters or {})}

    for name, options in BLENDER_CASES.items():
        add_page(name, scenes[options["transforms"]], **options)
    for name, flags in REPACKED_CASES.items():
        run_in_process("pack", directory / "opengl.mpk", "-o", directory / f"{name}.mpk", *flags)
        queries[name] = {"file": f"../{name}.mpk"}
    add_page("materials", make_material_scene(), target="d3d", layout=FEATURE_LAYOUT)
    animated_scenes = {
        "skin": make_animated_character(),
        "nodes": make_contrasting(make_level()),
        "visibility": make_contrasting(make_stage()),
        "mirror": make_mirroring_scene(),
        "rigid": make_rigid_character(),
    }
    for name, (parameters, clip_name, seconds) in POSE_CASES.items():
        scene = animated_scenes[name]
        add_page(name, scene, parameters, target="d3d", morphs="sparse" if name == "visibility" else "dense")
        add_page(f"{name}-static", pose_scene(scene, clip_name, seconds), target="d3d")
        copy_bounds(directory / f"{name}-static.mpk", directory / f"{name}.mpk")
    (directory / "truncated.mpk").write_bytes((directory / "opengl.mpk").read_bytes()[:-16])
    (directory / "moved").mkdir()
    (directory / "moved/opengl.mpk").write_bytes((directory / "opengl.mpk").read_bytes())
    queries |= {"truncated": {"file": "../truncated.mpk"}, "untextured": {"file": "../moved/opengl.mpk"}}
    return capture_pages(directory, queries)


def copy_bounds(source_path, destination_path):
    """Give two files the same camera."""
    info, data = copy_sections(source_path.read_bytes())[b"INFO"][0], destination_path.read_bytes()
    for field in ("bounds_min", "bounds_max"):
        data = mpk_files.set_field(data, b"INFO", field, info[field])
    destination_path.write_bytes(data)


def get_image(capture):
    assert (capture.state, capture.message, capture.errors) == ("drawn", "", [])
    return capture.image


@pytest.fixture(scope="module")
def api_images(captures, directory):
    return [comparison.render_downsampled(api, directory / f"{api}.mpk") for api in ("opengl", "webgpu")]


@pytest.mark.parametrize("name", [*BLENDER_CASES, *REPACKED_CASES])
def test_page_matches_blender_and_the_other_apis(name, captures, reference, api_images):
    image = comparison.downsample_image(comparison.decode_srgb(get_image(captures[name])))
    assert comparison.compute_outlier_fraction(image, reference) < comparison.MAX_BLENDER_OUTLIER_FRACTION
    for api_image in api_images:
        assert comparison.compute_outlier_fraction(image, api_image) < MAX_MIPMAPPED_OUTLIER_FRACTION


def test_materials_match_direct3d_12(captures, directory):
    path = directory / "materials.mpk"
    expected = samples.render_file(samples.get_program("d3d12", str(read_mpk(path).layout), directory), path)
    images = (
        comparison.downsample_image(comparison.decode_srgb(image))
        for image in (get_image(captures["materials"]), expected)
    )
    fraction = comparison.compute_outlier_fraction(*images)
    assert fraction < comparison.MAX_API_OUTLIER_FRACTION


@pytest.mark.parametrize("name", POSE_CASES)
def test_animation_matches_the_scene_posed_in_python(name, captures):
    image, expected = get_image(captures[name]), get_image(captures[f"{name}-static"])
    assert (image != image[0, 0]).any(axis=2).mean() > 0.002
    assert comparison.compute_outlier_fraction(image, expected) < 0.0001


def test_invalid_file_is_reported_on_the_page(captures):
    capture = captures["truncated"]
    assert (capture.state, capture.errors) == ("failed", [])
    assert "truncated.mpk" in capture.message and "fileSize" in capture.message


def test_missing_textures_are_reported_and_the_geometry_is_drawn(captures):
    capture = captures["untextured"]
    assert capture.state == "drawn" and capture.message.count("404") == 2
    coverage_masks = [
        (image != image[0, 0]).any(axis=2) for image in (capture.image, captures["opengl"].image)
    ]
    assert np.not_equal(*coverage_masks).mean() < 0.001
