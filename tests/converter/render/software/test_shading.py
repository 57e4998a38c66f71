from dataclasses import replace

import numpy as np
import pytest

from meshpack.model.material import BLENDED, Material, Texture
from meshpack.render.camera import CameraOptions
from tests.support.meshes import make_grid, make_scene
from tests.support.rendering import (
    FRONT_CAMERA,
    QUADRANT_TEXELS,
    assert_images_close,
    make_emissive_material,
    make_image,
    make_instances,
    make_quad,
    render_scene,
)

RAMP = [[0, 60, 120, 240]]


def render_emissive_quad(texels, camera_options=FRONT_CAMERA, options=None, **texture_fields):
    """Render a quad with `texels` as its emission texture."""
    material = make_emissive_material(
        1, 1, 1, textures=(Texture("emission", make_image(texels), **texture_fields),)
    )
    return render_scene(
        make_scene(make_quad(material, uv1=[[1, 1], [0, 1], [0, 0], [1, 0]])), camera_options, **options or {}
    )


@pytest.mark.parametrize("target", ["blender", "d3d"])
def test_texture_is_upright_and_preserves_srgb_values(target):
    texels = np.random.default_rng(0).integers(30, 256, (64, 64, 3))
    camera_options = replace(FRONT_CAMERA, eye=(0, 0, -1)) if target == "d3d" else FRONT_CAMERA
    np.testing.assert_array_equal(render_emissive_quad(texels, camera_options, {"target": target}), texels)


def test_texture_uses_the_specified_uv_set():
    image = render_emissive_quad(QUADRANT_TEXELS, uv_set=1, filter="nearest")
    np.testing.assert_array_equal(image[31:33, 31:33], np.array(QUADRANT_TEXELS)[::-1, ::-1])


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        ("repeat", [120, 240, 0, 60, 120, 240, 0, 60]),
        ("mirror", [60, 0, 0, 60, 120, 240, 240, 120]),
        ("clamp", [0, 0, 0, 60, 120, 240, 240, 240]),
        ("border", [0, 0, 0, 60, 120, 240, 0, 0]),
    ],
)
def test_transform_and_wrap(wrap, expected):
    image = render_emissive_quad(RAMP, wrap=wrap, filter="nearest", transform=(2, 0, -0.5, 0, 1, 0))
    assert image[32, :, 0].tolist() == np.repeat(expected, 8).tolist()


@pytest.mark.parametrize("filter", ["linear", "nearest"])
@pytest.mark.parametrize("repeat_count", [2.3, 57.1])
def test_minified_checkerboard_is_uniform_gray(filter, repeat_count):
    checkerboard = np.indices((64, 64)).sum(axis=0) % 2 * 255
    assert (
        render_emissive_quad(checkerboard, filter=filter, transform=(repeat_count, 0, 0, 0, repeat_count, 0))
        == 188
    ).all()


def test_uv_interpolation_is_perspective_correct():
    stripes = Texture("emission", make_image([[255] * 8, [0] * 8]), filter="nearest")
    floor = make_grid(2, 2, material=make_emissive_material(1, 1, 1, textures=(stripes,)))
    image = render_scene(
        make_scene(floor), CameraOptions((64, 64), eye=(0.5, -0.1, 0.3), look_at=(0.5, 0.5, 0))
    )
    # The boundary between the stripes, at the floor's center, projects to the image's center.
    assert image[30:34, 32, 0].tolist() == [255, 255, 0, 0]


@pytest.mark.parametrize("channel", "rgba")
def test_alpha_is_read_from_its_channel_without_srgb_decoding(channel):
    texel = [128 if name == channel else 255 for name in "rgba"]
    glass = make_emissive_material(
        1, 1, 1, render_state=BLENDED, textures=(Texture("alpha", make_image([[texel]]), channel=channel),)
    )
    assert (
        render_scene(
            make_scene(make_quad(glass), make_quad(make_emissive_material(0, 0, 0), y=1, size=3)),
            FRONT_CAMERA,
        )[32, 32]
        == 188
    ).all()


def test_discarded_fragments_do_not_occlude():
    alpha_texture = Texture("alpha", make_image(RAMP), filter="nearest")
    front = make_quad(make_emissive_material(1, 0, 0, alpha_cutoff=0.4, textures=(alpha_texture,)))
    back = make_quad(make_emissive_material(0, 1, 0, alpha_cutoff=0.1), y=0.1, size=2)
    assert (
        render_scene(make_scene(front, back), FRONT_CAMERA)[32, 8::16].tolist()
        == [[0, 255, 0]] * 2 + [[255, 0, 0]] * 2
    )


def test_vertex_colors_multiply_the_base_color():
    colored = make_quad(Material(base_color=(1, 0.5, 1, 1)), color=[[0.25, 0.5, 1, 1]] * 4)
    assert_images_close(
        render_scene(make_scene(colored), FRONT_CAMERA),
        render_scene(make_scene(make_quad(Material(base_color=(0.25, 0.25, 1, 1)))), FRONT_CAMERA),
    )


@pytest.mark.parametrize(
    ("texel", "normal"), [((204, 128, 230), (0.6, -0.8, 0)), ((128, 204, 230), (0, -0.8, 0.6))]
)
def test_normal_map_red_is_tangent_and_green_is_bitangent(texel, normal):
    normal_mapped = make_quad(Material(textures=(Texture("normal", make_image([[texel]])),)))
    assert_images_close(
        render_scene(make_scene(normal_mapped), FRONT_CAMERA),
        render_scene(make_scene(make_quad(Material(), normal=[normal] * 4)), FRONT_CAMERA),
        max_mean_error=0.6,
    )


def test_materials_in_one_batch_sample_separate_textures():
    levels = range(10, 250, 30)
    tiles = (
        make_quad(
            make_emissive_material(
                1, 1, 1, textures=(Texture("emission", make_image([[level]])),) * (level != 100)
            ),
            name=str(level),
            size=1 / 8,
            instances=make_instances(((index - 3.5) / 4, 0, 0)),
        )
        for index, level in enumerate(levels)
    )
    image = render_scene(make_scene(*tiles), FRONT_CAMERA)
    assert image[32, 4::8, 0].tolist() == [10, 40, 70, 255, 130, 160, 190, 220]
