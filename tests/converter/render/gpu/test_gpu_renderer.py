"""The GPU and software renderers share no rasterization code, so they serve as mutual oracles."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from meshpack.model.material import Material, RenderState, Texture
from meshpack.render.asset import RenderAsset
from meshpack.render.camera import CameraOptions
from meshpack.render.frame_pose import FramePose
from tests.support import requirements
from tests.support.meshes import make_grid, make_mesh, make_scene
from tests.support.rendering import (
    QUADRANT_TEXELS,
    assert_images_close,
    make_feature_scene,
    make_image,
    make_quad,
    make_three_solids,
    render_scene,
)

requirements.require_module("wgpu")
from meshpack.render.gpu.adapter import request_adapter  # noqa: E402
from meshpack.render.gpu.offscreen import render_offscreen  # noqa: E402
from meshpack.render.gpu.renderer import GpuRenderer  # noqa: E402

CAMERA_OPTIONS = CameraOptions(size=(512, 288))
TOLERANCE = {"max_mean_error": 0.25, "max_outlier_fraction": 0.002, "outlier_threshold": 4}
"""Documented in docs/preview.md."""


@cache
def get_device():
    return request_adapter().request_device_sync()


def render_on_gpu(draw_list, textures, camera, size):
    renderer = GpuRenderer(get_device(), RenderAsset(draw_list.packed, textures))
    return render_offscreen(renderer, FramePose(draw_list), camera, size)


def assert_renderers_match(scene, camera_options=CAMERA_OPTIONS, **options):
    assert_images_close(
        render_scene(scene, camera_options, **options),
        render_scene(scene, camera_options, render_on_gpu, **options),
        **TOLERANCE,
    )


@pytest.mark.parametrize("yaw", [15, 195])
def test_front_and_back_views_match(yaw):
    assert_renderers_match(make_three_solids(), replace(CAMERA_OPTIONS, yaw=yaw))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": "d3d", "layout": "compact"},
        {"winding": "cw", "layout": "uv1,color|tangent:snorm8x4,uv|normal:unorm10-10-10-2,position"},
    ],
    ids=str,
)
def test_material_features_match(options):
    assert_renderers_match(make_feature_scene(), **options)


@pytest.mark.parametrize("layout", ["position,normal,uv,color,color1", "position,normal,uv,color"])
def test_color_sets_unlit_and_occlusion_match(layout):
    occlusion = Texture("occlusion", make_image(QUADRANT_TEXELS), channel="g")
    materials = [
        Material(color_set=1, textures=(occlusion,)),
        Material(color_set=-1, metallic=1, textures=(occlusion,)),
        Material(base_color=(0.5, 0.5, 0.5, 1), emission=(0, 0, 0.2), unlit=True),
    ]
    colors = {"color": [[1, 0.3, 0, 1]] * 4, "color1": [[0.2, 1, 0.6, 1]] * 4}
    quads = [make_quad(material, y=2 * index, **colors) for index, material in enumerate(materials)]
    assert_renderers_match(
        make_scene(*quads), layout=layout, warning_codes=[] if "color1" in layout else ["color-set-dropped"]
    )


def test_position_only_layout_matches():
    assert_renderers_match(make_three_solids(), layout="position", target="d3d")


def test_all_render_state_combinations_match():
    rng = np.random.default_rng(1)
    meshes = []
    for flags in rng.permutation(16).tolist():
        material = Material(
            base_color=(*rng.random(3).tolist(), 0.6), render_state=RenderState.from_flags(flags)
        )
        meshes.append(make_mesh(range(12), str(flags), material, position=rng.normal(size=(12, 3))))
    assert_renderers_match(make_scene(*meshes))


def test_near_clipped_and_minified_texture_matches():
    texture = Texture(
        "base_color", make_image(np.kron(QUADRANT_TEXELS, np.ones((8, 8, 1)))), transform=(40, 0, 0, 0, 40, 0)
    )
    floor = make_grid(3, 3, material=Material(textures=(texture,)))
    camera_options = replace(CAMERA_OPTIONS, eye=(0.3, 0.2, 0.02), look_at=(0.4, 0.5, 0))
    # A driver may approximate the mip level.
    assert_images_close(
        render_scene(make_scene(floor), camera_options),
        render_scene(make_scene(floor), camera_options, render_on_gpu),
        **TOLERANCE | {"outlier_threshold": 8},
    )


def test_split_16_bit_draws_far_from_the_origin_match():
    grid = make_grid(260, 260)
    distant_grid = replace(
        grid, attributes={**grid.attributes, "position": grid.attributes["position"] * 259 + 1e6}
    )
    assert_renderers_match(make_scene(distant_grid), index="16")


def test_tolerance_detects_one_incorrect_render_state():
    unculled_scene = make_three_solids().with_materials(
        lambda material: replace(material, render_state=replace(material.render_state, face_culling=False))
    )
    with pytest.raises(AssertionError):
        assert_images_close(
            render_scene(make_three_solids(), CAMERA_OPTIONS),
            render_scene(unculled_scene, CAMERA_OPTIONS, render_on_gpu),
            **TOLERANCE,
        )
