"""Material debug views, and the material fields that select colour sets and lighting."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from meshpack.model.material import BLENDED, NO_COLOR_SET, Material, Texture
from meshpack.render.software.renderer import render_image
from tests.support.meshes import make_scene
from tests.support.rendering import (
    BACKGROUND_RGB,
    FRONT_CAMERA,
    make_image,
    make_instances,
    make_quad,
    render_scene,
)

VERTEX_COLORS = {"color": [[1, 0, 0, 1]] * 4, "color1": [[0, 1, 0, 1]] * 4}


def render_view(view, *meshes, **options):
    return render_scene(make_scene(*meshes), FRONT_CAMERA, partial(render_image, debug_view=view), **options)


def test_base_color_view_preserves_srgb_texels():
    texels = np.random.default_rng(0).integers(0, 256, (64, 64, 3))
    material = Material(metallic=1, emission=(1, 1, 1), textures=(Texture("base_color", make_image(texels)),))
    np.testing.assert_array_equal(render_view("base_color", make_quad(material)), texels)


@pytest.mark.parametrize("slot", ["metallic", "roughness"])
def test_scalar_view_is_factor_times_channel(slot):
    texture = Texture(slot, make_image([[[255, 200, 0]]]), channel="g")
    material = Material(**{slot: 0.5}, textures=(texture,))
    assert (render_view(slot, make_quad(material)) == 100).all()


def test_shading_normals_view_applies_the_normal_map():
    material = Material(textures=(Texture("normal", make_image([[[204, 128, 230]]])),))
    # The tangent-space normal is (0.6, 0, 0.8). The quad's tangent is +X, and its normal is -Y.
    image = render_view("shading_normals", make_quad(material))
    np.testing.assert_allclose(image[32, 32], [204, 25.5, 128], atol=1)


@pytest.mark.parametrize("view", ["base_color", "roughness", "shading_normals"])
@pytest.mark.parametrize("fields", [{"alpha_cutoff": 0.5}, {"render_state": BLENDED}])
def test_transparent_fragments_are_invisible(view, fields):
    assert (render_view(view, make_quad(Material(base_color=(1, 1, 1, 0), **fields))) == BACKGROUND_RGB).all()


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("position,color,color1", [[255, 255, 255], [255, 0, 0], [0, 255, 0]]),
        ("position,color", [[255, 255, 255], [255, 0, 0], [255, 255, 255]]),
        ("position,color1", [[255, 255, 255], [255, 255, 255], [0, 255, 0]]),
    ],
)
def test_color_set_selects_its_attribute_or_white(layout, expected):
    quads = [
        make_quad(
            Material(color_set=color_set),
            size=0.25,
            name=str(color_set),
            instances=make_instances((color_set / 2, 0, 0)),
            **VERTEX_COLORS,
        )
        for color_set in (NO_COLOR_SET, 0, 1)
    ]
    warning_codes = [] if layout == "position,color,color1" else ["color-set-dropped"]
    image = render_view("base_color", *quads, layout=layout, warning_codes=warning_codes)
    assert image[32, [16, 32, 48]].tolist() == expected


def test_unlit_material_is_base_color_plus_emission_beside_a_lit_material():
    lit = Material(base_color=(1, 0.2159, 0, 1), emission=(0, 0, 0.0513))
    image = render_view(None, make_quad(replace(lit, unlit=True), y=-0.5, size=0.1), make_quad(lit))
    assert image[32, 32].tolist() == [255, 128, 64]
    assert image[8, 8].tolist() == render_view(None, make_quad(lit))[8, 8].tolist() != [255, 128, 64]


def test_occlusion_scales_only_indirect_light():
    def render_occlusion(level):
        texture = Texture("occlusion", make_image([[[0, 0, level]]]), channel="b")
        return render_view(None, make_quad(Material(textures=(texture,))))

    np.testing.assert_array_equal(render_occlusion(255), render_view(None, make_quad(Material())))
    assert (render_occlusion(0) < render_occlusion(255) - 10).all()
    assert (render_occlusion(0) > 150).all()
