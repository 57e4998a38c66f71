"""`preview --show nodes`, and the errors of `preview --camera`."""

import argparse
import math

import numpy as np
import pytest

from meshpack.cli import preview
from meshpack.core.diagnostics import MeshpackError
from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.components import Camera, Collider, Curve, Light, Spline
from meshpack.model.material import Material
from meshpack.model.space import TARGETS
from meshpack.packing.pack import pack
from meshpack.pipeline.convert import save_scene
from meshpack.render.asset import RenderAsset
from meshpack.render.camera import CameraOptions
from meshpack.render.node_overlay import COLORS
from meshpack.render.textures import load_textures
from meshpack.render.viewer_state import ViewerState
from tests.support.command import expect_error, run_in_process
from tests.support.levels import make_level, make_node_scene, make_translation
from tests.support.meshes import make_scene
from tests.support.rendering import assert_images_close, get_coverage_mask, make_quad, read_png

TOP_CAMERA = Camera(type="orthographic", height=10)
"""At 100 x 100 pixels, (x, y) projects to column 50 + 10 * x and row 50 - 10 * y."""
TOP_VIEW_FLAGS = "--camera", "Top", "--size", "100x100", "--show", "nodes"
POLYLINE = np.float32([[-2, -1, 0], [2, -1, 0], [0, 1, 0]])
TRIANGLE_CURVE = Curve((Spline(type="poly", is_cyclic=True, points=POLYLINE, polyline=POLYLINE),))
CAPSULE = Collider(shape="capsule", radius=1, half_height=1, axis=(1, 0, 0))
TRIANGLE_COLLIDER = Collider(shape="mesh", positions=POLYLINE, indices=np.uint32([0, 1, 2]))


def render_preview(scene, directory, *flags, **options):
    save_scene(scene, directory / "scene.mpk", Options(**options), Report())
    run_in_process("preview", "scene.mpk", "-o", "scene.png", "--strict", *flags, cwd=directory)
    return read_png(directory / "scene.png")


def make_top_view_scene(camera=TOP_CAMERA, camera_scale=1, **fields):
    """Node 1 is at (1, 2, 0). Its name is blank, so it has no visible label."""
    matrices = {
        "Top": make_translation(0, 0, 5) @ np.diag([camera_scale] * 3 + [1]),
        " ": make_translation(1, 2, 0),
    }
    return make_node_scene(matrices, cameras={0: camera}, **fields)


def get_color_mask(image, name):
    return (image == COLORS[name]).all(axis=2)


@pytest.mark.parametrize(
    ("fields", "color_name"),
    [
        (
            {"colliders": {1: Collider(shape="box", half_extents=(2, 1, 3))}, "roles": {1: "trigger"}},
            "trigger",
        ),
        ({"colliders": {1: CAPSULE}, "roles": {1: "collider"}}, "collider"),
        ({"colliders": {1: TRIANGLE_COLLIDER}, "roles": {1: "collider"}}, "collider"),
        ({"curves": {1: TRIANGLE_CURVE}}, "curve"),
        ({"lights": {1: Light(type="area", size=(4, 2))}}, "light"),
        ({"lights": {1: Light(type="area", size=(4, 2), shape="ellipse")}}, "light"),
    ],
)
@pytest.mark.parametrize("target", ["blender", "d3d"])
def test_outlines_have_their_size_and_position(fields, color_name, target, tmp_path):
    image = render_preview(make_top_view_scene(**fields), tmp_path, *TOP_VIEW_FLAGS, target=target, scale=100)
    pixels = np.argwhere(get_coverage_mask(image)) + 0.5
    np.testing.assert_allclose([pixels.min(axis=0), pixels.max(axis=0)], [[20, 40], [40, 80]], atol=1)
    assert get_color_mask(image, color_name).any()


def test_marker_axes_are_drawn_over_occluding_geometry(tmp_path):
    matrices = {"Front": make_translation(0, -5, 0), "Marker": make_translation(0, 1, 0), "Wall": np.eye(4)}
    camera = Camera(direction=(0, 1, 0), up=(0, 0, 1), vertical_fov=1)
    scene = make_node_scene(matrices, cameras={0: camera}, meshes={2: make_quad(Material(), size=9)})
    image = render_preview(scene, tmp_path, "--camera", "Front", "--size", "101x101", "--show", "nodes")
    assert get_color_mask(image, "x")[50, 65:90].all()
    assert get_color_mask(image, "z")[11:49, 50].all()


def test_segments_are_clipped_at_the_near_plane(tmp_path):
    points = np.float32([[0, -2, 0], [0, -2, 50]])  # From (1, 0, 0) to behind the camera.
    curve = Curve((Spline(type="poly", is_cyclic=False, points=points, polyline=points),))
    scene = make_top_view_scene(Camera(vertical_fov=math.pi / 2), curves={1: curve})
    pixels = np.argwhere(get_coverage_mask(render_preview(scene, tmp_path, *TOP_VIEW_FLAGS))) + 0.5
    np.testing.assert_allclose([pixels.min(axis=0), pixels.max(axis=0)], [[50, 60], [50, 100]], atol=1)


@pytest.mark.parametrize("has_meshes", [True, False])
def test_every_target_gives_the_same_image(has_meshes, tmp_path):
    flags = "--show", "nodes", "--size", "256x256"
    scene = make_level(has_meshes)
    expected, *images = (render_preview(scene, tmp_path, *flags, target=target) for target in TARGETS)
    assert all(get_color_mask(expected, name).any() for name in ("collider", "curve", "light", "camera"))
    for image in images:
        assert_images_close(image, expected)


def test_nodes_follow_the_clip(tmp_path):
    flags = "--show", "nodes", "--size", "128x128", "--clip", "Open", "--time"
    first, second = (render_preview(make_level(False), tmp_path, *flags, time) for time in (0, 0.5))
    assert (get_color_mask(first, "collider") != get_color_mask(second, "collider")).any()


@pytest.mark.parametrize("target", ["blender", "d3d"])
def test_mirrored_camera_keeps_front_faces(target, tmp_path):
    cameras = dict.fromkeys((0, 1), Camera(direction=(0, 1, 0), up=(0, 0, 1), vertical_fov=1))
    eye_matrix = make_translation(0, -5, 0)
    matrices = {"A": eye_matrix, "B": eye_matrix @ np.diag([-1, 1, 1, 1]), "Wall": make_translation(1, 0, 0)}
    scene = make_node_scene(matrices, cameras=cameras, meshes={2: make_quad(Material())})
    first, second = (
        render_preview(scene, tmp_path, "--camera", name, "--size", "64x64", target=target) for name in "AB"
    )
    assert not get_coverage_mask(first)[:, :31].any()
    np.testing.assert_allclose(first[32, 44], second[32, 19], atol=8)


def test_viewer_rejects_a_file_without_a_mesh(tmp_path):
    packed = pack(make_level(has_meshes=False), Options(), Report())
    asset = RenderAsset(packed, load_textures(packed, Report(), []))
    with expect_error("no-mesh-to-view"):
        ViewerState(tmp_path / "level.mpk", lambda dependencies: asset, CameraOptions(), None)


def test_single_distant_marker_is_framed(tmp_path):
    scene = make_node_scene({"Spawn": make_translation(-3e4, 1e4, 0)})
    image = render_preview(scene, tmp_path, "--show", "nodes", "--size", "201x201")
    assert all(get_color_mask(image, name).any() for name in "xyz")


@pytest.mark.parametrize(
    ("scene", "flags", "code"),
    [
        (make_scene(make_quad(Material())), ["--show", "nodes"], "hierarchy-missing"),
        (make_scene(make_quad(Material())), ["--camera", "Top"], "hierarchy-missing"),
        (make_top_view_scene(), ["--camera", " "], "unknown-camera"),
        (make_top_view_scene(), ["--camera", "Top", "--zoom", "2"], "conflicting-camera-options"),
        (make_top_view_scene(camera_scale=0), ["--camera", "Top"], "invalid-camera"),
        (make_top_view_scene(Camera(vertical_fov=0)), ["--camera", "Top"], "invalid-camera"),
        (make_top_view_scene(Camera(vertical_fov=1, aspect_ratio=0)), ["--camera", "Top"], "invalid-camera"),
        (make_top_view_scene(), ["--strict"], "empty-image"),
    ],
)
def test_errors_have_codes(scene, flags, code, tmp_path):
    save_scene(scene, tmp_path / "scene.mpk", Options(), Report())
    parser = argparse.ArgumentParser()
    preview.add_arguments(parser)
    args = parser.parse_args([str(tmp_path / "scene.mpk"), "-o", str(tmp_path / "scene.png"), *flags])
    with pytest.raises(MeshpackError) as raised:
        preview.run(args, report := Report())
    assert code in {diagnostic.code for diagnostic in (*raised.value.faults, *report.warnings)}
    assert not (tmp_path / "scene.png").exists()
