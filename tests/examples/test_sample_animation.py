"""The Direct3D 12 and Vulkan samples pose a clip as `meshpack preview --clip` does."""

from dataclasses import replace

import numpy as np
import pytest

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.packed import Bounds
from meshpack.pipeline.convert import save_scene
from meshpack.transforms.pose import pose_scene
from meshpack.writers.mpk import serialize_mpk
from tests.converter.codegen.image_comparison import view_setup
from tests.support import samples
from tests.support.animated_scenes import (
    SAMPLE_COUNT,
    make_blinking_scene,
    make_deforming_scene,
    make_node_scene,
)
from tests.support.command import run_meshpack
from tests.support.compilers import run_program
from tests.support.rendering import BACKGROUND_RGB, read_png

LAYOUT = "position,normal,tangent,uv,color|joints,weights,joints1,weights1"
SAMPLE_BACKGROUND_RGB = (137, 137, 137)
SCENES = {"deforming": make_deforming_scene, "nodes": make_node_scene}
SCENE_SCALE = 0.6
"""Fits the scenes into `view_setup.BOUNDS`."""


@pytest.fixture(params=samples.APIS)
def program(request, tmp_path):
    return samples.get_program(request.param, LAYOUT, tmp_path.parent)


def save_with_fixed_camera(scene, path, **options):
    """The samples frame the file's bounds, so replace them with those of `view_setup`."""
    packed = save_scene(scene, path, Options(layout=LAYOUT, scale=SCENE_SCALE, **options), Report())
    corners = np.sort(view_setup.BOUNDS @ packed.space.axes.T, axis=0)
    path.write_bytes(b"".join(serialize_mpk(replace(packed, bounds=Bounds(*map(tuple, corners.tolist()))))))
    return path


def compute_outlier_fraction(first, second, threshold):
    return (np.abs(first.astype(int) - second).max(axis=2) > threshold).mean()


@pytest.mark.parametrize("scene_name", SCENES)
def test_unlit_pose_matches_preview(scene_name, program, tmp_path):
    path = save_with_fixed_camera(SCENES[scene_name](unlit=True), tmp_path / "a.mpk")
    camera_flags = "--eye", *view_setup.EYE, "--look-at", *view_setup.BOUNDS.mean(axis=0)
    run_meshpack(
        "preview", path, "-o", tmp_path / "preview.png", "--clip", "Move", "--time", 0.17, *camera_flags
    )
    expected = read_png(tmp_path / "preview.png")
    expected[(expected == BACKGROUND_RGB).all(axis=2)] = SAMPLE_BACKGROUND_RGB
    # Only `preview` anti-aliases, so the silhouettes are outliers.
    assert compute_outlier_fraction(samples.render_file(program, path, "Move", 0.17), expected, 3) < 0.006
    assert compute_outlier_fraction(samples.render_file(program, path, "Move", 0.1), expected, 3) > 0.02


@pytest.mark.parametrize("target", ["d3d", "vulkan"])
@pytest.mark.parametrize("scene_name", SCENES)
def test_lit_pose_matches_a_static_file_of_that_pose(scene_name, target, program, tmp_path):
    scene = SCENES[scene_name]()
    animated = save_with_fixed_camera(scene, tmp_path / "animated.mpk", target=target)
    static = save_with_fixed_camera(pose_scene(scene, "Move", 0.17), tmp_path / "static.mpk", target=target)
    expected = samples.render_file(program, static)
    assert compute_outlier_fraction(samples.render_file(program, animated, "Move", 0.17), expected, 2) < 1e-4
    assert compute_outlier_fraction(samples.render_file(program, animated), expected, 2) > 0.02


def test_sparse_morph_targets_match_dense_ones(program, tmp_path):
    dense, sparse = (
        samples.render_file(
            program,
            save_with_fixed_camera(make_deforming_scene(), tmp_path / f"{mode}.mpk", morphs=mode),
            "Move",
            0.17,
        )
        for mode in ("dense", "sparse")
    )
    assert (tmp_path / "sparse.mpk").stat().st_size < (tmp_path / "dense.mpk").stat().st_size
    assert compute_outlier_fraction(dense, sparse, 1) < 1e-4


@pytest.mark.parametrize("has_hierarchy", [False, True])
def test_visibility_matches_static_files(has_hierarchy, program, tmp_path):
    scene = make_blinking_scene(has_hierarchy)
    animated = save_with_fixed_camera(scene, tmp_path / "animated.mpk", transforms="instance")
    for clip_name, time in (None, 0), ("Move", 0.1), ("Move", 0.2):
        static = save_with_fixed_camera(pose_scene(scene, clip_name, time), tmp_path / "static.mpk")
        image = samples.render_file(program, animated, *[clip_name, time] if clip_name else [])
        assert compute_outlier_fraction(image, samples.render_file(program, static), 2) < 1e-4


def test_clip_without_a_time_writes_every_frame(program, tmp_path):
    path = save_with_fixed_camera(make_deforming_scene(), tmp_path / "a.mpk")
    run_program(program, path, tmp_path / "frame.png", "Move")
    frames = [read_png(frame_path) for frame_path in sorted(tmp_path.glob("frame.*.png"))]
    assert len({frame.tobytes() for frame in frames}) == len(frames) == SAMPLE_COUNT
    assert compute_outlier_fraction(frames[2], samples.render_file(program, path, "Move", 0.2), 0) < 1e-4


@pytest.mark.parametrize("arguments", [["Walk"], ["Move", "1s"], ["Move", "nan"]], ids=str)
def test_unknown_clip_and_invalid_time_are_rejected(arguments, program, tmp_path):
    path = save_with_fixed_camera(make_node_scene(), tmp_path / "a.mpk")
    stderr = run_program(program, path, tmp_path / "a.png", *arguments, status=1).stderr
    assert f"'{arguments[-1]}'" in stderr.decode()
    assert not list(tmp_path.glob("a*.png"))
