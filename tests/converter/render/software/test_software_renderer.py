from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.core.diagnostics import MeshpackError
from meshpack.model.attributes import WIDTHS
from meshpack.model.material import BLENDED, Filter, Material, RenderState, Slot, Texture, Wrap
from meshpack.model.mesh import Instances
from meshpack.render.camera import CameraOptions
from meshpack.render.software import renderer as software_renderer
from meshpack.render.software.debug import DEBUG_VIEWS
from meshpack.render.software.renderer import render_image
from meshpack.transforms.bake import bake_nodes
from tests.support.meshes import make_grid, make_mesh, make_scene
from tests.support.rendering import (
    BACKGROUND_RGB,
    DOUBLE_SIDED,
    FRONT_CAMERA,
    QUADRANT_TEXELS,
    assert_images_close,
    get_coverage_mask,
    make_emissive_material,
    make_feature_scene,
    make_image,
    make_instances,
    make_prism,
    make_quad,
    make_three_solids,
    render_scene,
)

RED, GREEN, BLUE = (1, 0, 0), (0, 1, 0), (0, 0, 1)


def render_center_pixel(*meshes, camera_options=FRONT_CAMERA):
    return render_scene(make_scene(*meshes), camera_options)[32, 30].tolist()


def test_occlusion_and_blending_from_the_front():
    row = render_scene(
        make_three_solids(), CameraOptions((400, 100), fov=4, eye=(0, -50, 0.5), look_at=(0, 0, 0.5))
    )[50]
    cylinder, pyramid_behind_glass, pyramid, background = row[[200, 215, 240, 290]]
    assert cylinder[2] > 2 * max(cylinder[:2])
    assert min(pyramid_behind_glass[:2]) > 1.5 * pyramid_behind_glass[2] and pyramid_behind_glass[1] > 100
    assert pyramid[0] > 2 * max(pyramid[1:])
    assert tuple(background) == BACKGROUND_RGB


def test_occlusion_and_blending_from_the_back():
    image = render_scene(
        make_three_solids(), CameraOptions((400, 100), fov=4, eye=(0, 50, 1), look_at=(0, 0, 1))
    )
    red, green, blue = image[55:70, 170:230].reshape(-1, 3).T
    assert (red > 2 * np.maximum(green, blue)).all()

    row = render_scene(
        make_three_solids(), CameraOptions((400, 100), fov=4, eye=(0, 40, 30), look_at=(0, -2, 0.3))
    )[50]
    cylinder_behind_glass, glass = row[[200, 212]]
    assert cylinder_behind_glass[1] > 100 and cylinder_behind_glass[2] > glass[2] + 30
    assert glass[1] > 1.5 * max(glass[0], glass[2])


@pytest.mark.parametrize(
    "options",
    [
        *({"target": target} for target in ("d3d", "opengl", "vulkan")),
        {"handedness": "left"},
        {"winding": "cw", "uv_origin": "top"},
        {"up": "-x", "forward": "z", "scale": 100},
        {"index": "32", "optimize": False, "layout": "color,uv1|tangent,uv|normal,position"},
    ],
    ids=str,
)
def test_image_is_independent_of_space_and_layout(options):
    assert_images_close(render_scene(make_feature_scene()), render_scene(make_feature_scene(), **options))


def test_compact_layout_is_within_tolerance():
    assert_images_close(
        render_scene(make_feature_scene()),
        render_scene(make_feature_scene(), layout="compact"),
        max_outlier_fraction=0.002,
    )


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-100, 0), (2.0**100, 0), (1, 2.0**20)])
def test_image_is_independent_of_scale_and_offset(scale, offset):
    def make_grid_scene(scale, offset):
        positions = make_grid(9, 9).attributes["position"]
        positions[:, 2] = np.arange(81) % 4 / 8
        return make_scene(make_grid(9, 9, position=positions * scale + offset))

    assert_images_close(
        render_scene(make_grid_scene(1, 0), layout="position"),
        render_scene(make_grid_scene(scale, offset), layout="position"),
    )


def test_instances_match_baked_copies():
    cylinder = make_prism("Cylinder", Material(), 0)
    cylinder = replace(
        cylinder,
        attributes={**cylinder.attributes, "normal": cylinder.attributes["position"] - np.float32([0, 0, 1])},
    )
    matrices = np.vstack(
        [
            make_instances((0, 0, 0), z_angle=1, scale=(1, 2, 0.5)).matrices,
            make_instances((4, 0, 0), scale=(-1, 1, 3)).matrices,
        ]
    )
    instanced = replace(cylinder, instances=Instances(("a", "b"), matrices))
    assert_images_close(render_scene(bake_nodes(make_scene(instanced))), render_scene(make_scene(instanced)))


def test_blending_is_in_linear_space_after_opaque_draws():
    glass = make_quad(make_emissive_material(*RED, alpha=0.5, render_state=BLENDED))
    assert render_center_pixel(glass, make_quad(make_emissive_material(*BLUE), y=1)) == [188, 0, 188]
    assert render_center_pixel(glass, make_quad(make_emissive_material(*BLUE), y=-0.5)) == [0, 0, 255]


@pytest.mark.parametrize(
    ("eye", "expected"), [(-5, [207, 137, 0]), (5, [207, 137, 0]), (-0.5, [137, 188, 0])]
)
def test_blended_instances_of_different_draws_interleave_from_back_to_front(eye, expected):
    state = replace(BLENDED, face_culling=False)
    red = make_quad(
        make_emissive_material(*RED, alpha=0.5, render_state=state),
        name="R",
        instances=make_instances((0, -1, 0), (0, 1, 0)),
    )
    green = make_quad(make_emissive_material(*GREEN, alpha=0.5, render_state=state), name="G")
    black = make_quad(
        make_emissive_material(0, 0, 0, render_state=DOUBLE_SIDED),
        name="K",
        instances=make_instances((0, -9, 0), (0, 9, 0)),
    )
    assert (
        render_center_pixel(red, green, black, camera_options=replace(FRONT_CAMERA, eye=(0, eye, 0)))
        == expected
    )


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (RenderState(), RenderState(), RED),
        (RenderState(depth_write=False), RenderState(), BLUE),
        (RenderState(), RenderState(depth_test=False), BLUE),
        (RenderState(depth_test=False), RenderState(), RED),
    ],
)
def test_depth_test_and_depth_write(first, second, expected):
    near, far = (
        make_quad(make_emissive_material(*RED, render_state=first)),
        make_quad(make_emissive_material(*BLUE, render_state=second), y=1),
    )
    assert render_center_pixel(near, far) == [255 * channel for channel in expected]


def test_back_face_is_culled_or_lit_like_a_front_face():
    back_camera = replace(FRONT_CAMERA, eye=(0, 1, 0))
    assert not get_coverage_mask(render_scene(make_scene(make_quad(Material())), back_camera)).any()
    scene = make_scene(make_quad(Material(render_state=DOUBLE_SIDED)))
    assert_images_close(render_scene(scene, FRONT_CAMERA), render_scene(scene, back_camera))
    assert_images_close(
        render_scene(scene, FRONT_CAMERA), render_scene(scene, back_camera, layout="position")
    )


@pytest.mark.parametrize("grid_size", [2, 5, 30])
def test_near_plane_clipping_has_no_gaps_or_overlaps(grid_size):
    floor = make_grid(
        grid_size, grid_size, material=make_emissive_material(1, 1, 1, alpha=0.5, render_state=BLENDED)
    )
    image = render_scene(
        make_scene(floor), CameraOptions((96, 64), eye=(0.41, 0.37, 0.0005), look_at=(0.9, 0.8, 0.0005))
    )
    assert not get_coverage_mask(image[:32]).any()
    assert len(np.unique(image[36:].reshape(-1, 3), axis=0)) == 1
    assert image[-1, 0, 0] == 190


def test_msaa_resolve_is_in_linear_space():
    image = render_scene(
        make_scene(
            make_quad(make_emissive_material(1, 1, 1), size=33 / 64),
            make_quad(make_emissive_material(0, 0, 0), y=1, size=3),
        ),
        FRONT_CAMERA,
    )
    assert image[32, 14:17, 0].tolist() == [0, 188, 255]


def test_banded_rendering_matches_a_single_band(monkeypatch):
    single_band = render_scene(make_feature_scene())
    monkeypatch.setattr(software_renderer, "MAX_BAND_PIXEL_COUNT", 256 * 50)
    assert_images_close(
        single_band, render_scene(make_feature_scene()), max_mean_error=0.001, max_outlier_fraction=0
    )


def test_1000_blended_layers_accumulate():
    layers = make_instances(*((0, depth, 0) for depth in np.linspace(0, 1, 1000)))
    glass = make_quad(
        make_emissive_material(1, 1, 1, alpha=0.001, render_state=BLENDED), size=0.15, instances=layers
    )
    assert (
        render_center_pixel(glass, make_quad(make_emissive_material(0, 0, 0), y=2)) == [208] * 3
    )  # 1 - 0.999 ** 1000, in sRGB.


def test_too_many_instanced_triangles_are_rejected():
    mesh = make_grid(101, 101, instances=make_instances(*[(0, 0, 0)] * 50_001))
    with pytest.raises(MeshpackError, match="1,000,020,000") as error:
        render_scene(make_scene(mesh))
    assert error.value.faults[0].code == "too-many-instanced-triangles"


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 10**6), st.sampled_from([None, *DEBUG_VIEWS]))
def test_extreme_values_render_without_warnings(seed, view):
    rng = np.random.default_rng(seed)

    def generate_extreme_values(*shape):
        exponents = rng.choice([-44, -20, 0, 0, 0, 0, 0, 0, 9, 20, 37], shape if rng.random() < 0.5 else 1)
        return (rng.normal(size=shape).round(1) * 10.0**exponents).astype(np.float32)

    textures = tuple(
        Texture(
            slot,
            make_image(QUADRANT_TEXELS),
            0,
            rng.choice(get_args(Wrap)),
            rng.choice(get_args(Filter)),
            "g",
            tuple(generate_extreme_values(6).tolist()),
        )
        for slot in get_args(Slot)
    )
    state = RenderState.from_flags(int(rng.integers(16)))
    material = Material(
        base_color=tuple(generate_extreme_values(4).tolist()),
        alpha_cutoff=seed % 2 / 2,
        render_state=state,
        textures=textures,
    )
    attributes = {
        name: generate_extreme_values(12, WIDTHS[name])
        for name in ("position", "normal", "tangent", "uv", "color")
    }
    camera_options = CameraOptions((9, 7), zoom=rng.choice([1e-3, 1, 10, 1e6]))
    image = render_scene(
        make_scene(make_mesh(range(12), material=material, **attributes)),
        camera_options,
        partial(render_image, debug_view=view),
    )
    assert image.shape == (7, 9, 3)
