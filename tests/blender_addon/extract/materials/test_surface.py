"""The source of Alpha determines whether a material is opaque, cut-out or blended."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.nodes import (
    bake_material,
    bpy,
    create_image_file,
    create_material,
    generate_noise,
    get_output,
    read_material,
    render_slot,
)

OPAQUE, BLENDED = 0x06, 0x03
BLACK, WHITE = (0, 0, 0, 1), (1, 1, 1, 1)


def read_with_alpha(build_nodes, image, convert_material=read_material):
    def build_shader(nodes):
        color = nodes.add_texture(image)
        return nodes.BsdfPrincipled(color, Alpha=build_nodes(nodes, get_output(color, "Alpha")))

    return convert_material(create_material(build_shader))


def add_greater_than(nodes, value, threshold):
    return nodes.Math(value, threshold, operation="GREATER_THAN")


def add_less_than(nodes, value, threshold):
    return nodes.Math(value, threshold, operation="LESS_THAN")


CUT_OUTS = {
    "round": (0.5, lambda nodes, alpha: nodes.Math(alpha, operation="ROUND")),
    "greater than": (0.3, lambda nodes, alpha: add_greater_than(nodes, alpha, 0.3)),
    "greater than zero": (0.001, lambda nodes, alpha: add_greater_than(nodes, alpha, 0)),
    "less than, swapped": (0.3, lambda nodes, alpha: add_less_than(nodes, 0.3, alpha)),
    "less than and subtract": (
        0.75,
        lambda nodes, alpha: nodes.Math(1, add_less_than(nodes, alpha, 0.75), operation="SUBTRACT"),
    ),
    "less than and invert": (0.2, lambda nodes, alpha: nodes.Invert(1, add_less_than(nodes, alpha, 0.2))),
    "constant ramp": (
        0.4,
        lambda nodes, alpha: nodes.add_ramp(alpha, (0, BLACK), (0.4, WHITE), interpolation="CONSTANT"),
    ),
    "scaled first": (
        0.625,
        lambda nodes, alpha: add_greater_than(nodes, nodes.Math(alpha, 0.8, operation="MULTIPLY"), 0.5),
    ),
    "floor": (0.999, lambda nodes, alpha: nodes.Math(alpha, operation="FLOOR")),
}


@pytest.mark.parametrize("name", CUT_OUTS)
def test_threshold_gives_alpha_cutoff(name, color_image):
    cutoff, build_nodes = CUT_OUTS[name]
    actual, warnings = read_with_alpha(build_nodes, color_image)
    assert (actual.render_state.flags, actual.base_color[3], warnings) == (OPAQUE, 1, [])
    assert actual.alpha_cutoff == pytest.approx(cutoff, abs=0.0011 if name == "floor" else 1e-6)
    assert actual.get_texture("alpha") == replace(actual.get_texture("base_color"), slot="alpha", channel="a")


@given(st.integers(1, 999))
def test_cutoff_equals_the_threshold(thousandths):
    image = bpy.data.images.new("Leaf", 1, 1, alpha=True)
    image.generated_color = (0, 0, 0, 0.5)
    actual, _ = read_with_alpha(
        lambda nodes, alpha: add_greater_than(nodes, alpha, thousandths / 1000), image
    )
    assert actual.alpha_cutoff == np.float32(thousandths / 1000)


def test_inverted_threshold_is_baked_to_a_mask(color_image):
    actual, warnings = read_with_alpha(
        lambda nodes, alpha: add_less_than(nodes, alpha, 0.3), color_image, bake_material
    )
    assert (actual.draw_pass, warnings) == (1, [])
    is_drawn = render_slot(actual, "alpha")[::-1, :, 0] >= actual.alpha_cutoff
    assert (is_drawn == (generate_noise()[..., 3] < 0.3 * 255)).all()


@pytest.mark.parametrize(
    ("build_nodes", "flags", "expected_alpha", "is_textured"),
    [
        (lambda nodes, alpha: 1, OPAQUE, 1, False),
        (lambda nodes, alpha: nodes.Math(2, 2), OPAQUE, 1, False),
        (lambda nodes, alpha: add_greater_than(nodes, 1, 0.5), OPAQUE, 1, False),
        (lambda nodes, alpha: nodes.Math(alpha, 1, operation="MAXIMUM"), OPAQUE, 1, False),
        (lambda nodes, alpha: nodes.add_ramp(1, (0, BLACK), (1, WHITE)), OPAQUE, 1, False),
        (lambda nodes, alpha: 0.25, BLENDED, 0.25, False),
        (lambda nodes, alpha: alpha, BLENDED, 1, True),
        (lambda nodes, alpha: nodes.Math(alpha, 0.5, operation="MULTIPLY"), BLENDED, 0.5, True),
    ],
)
def test_opaque_or_blended(build_nodes, flags, expected_alpha, is_textured, color_image):
    actual, warnings = read_with_alpha(build_nodes, color_image)
    assert (actual.render_state.flags, actual.base_color[3], actual.alpha_cutoff) == (
        flags,
        expected_alpha,
        0,
    )
    assert (bool(actual.get_texture("alpha")), warnings) == (is_textured, [])


def test_vertex_alpha_gives_blending():
    def build_nodes(nodes):
        color = nodes.VertexColor()
        return nodes.BsdfPrincipled(color, Alpha=get_output(color, "Alpha"))

    actual, warnings = read_material(create_material(build_nodes))
    assert (actual.render_state.flags, actual.base_color[3], actual.alpha_cutoff) == (BLENDED, 1, 0)
    assert (actual.textures, warnings) == ((), [])


@pytest.mark.parametrize(
    ("alpha_values", "draw_pass"), [((255, 255), 0), ((0, 255), 1), ((128, 255), 2), ((0, 254), 2)]
)
def test_draw_pass_follows_the_alpha_values(alpha_values, draw_pass, tmp_path):
    pixels = np.array([[(9, 9, 9, alpha) for alpha in alpha_values]], np.uint8)
    actual, warnings = read_with_alpha(
        lambda nodes, alpha: alpha, create_image_file(tmp_path / "a.png", pixels)
    )
    assert (actual.draw_pass, bool(actual.get_texture("alpha")), warnings) == (draw_pass, draw_pass > 0, [])


@pytest.mark.parametrize(
    ("build_shader", "transmission"),
    [
        (lambda nodes: nodes.BsdfGlass(IOR=1.25), 1),
        (lambda nodes: nodes.BsdfPrincipled(IOR=1.25, Transmission_Weight=0.5), 0.5),
        (lambda nodes: nodes.MixShader(0.25, nodes.BsdfDiffuse(), nodes.BsdfRefraction(IOR=1.25)), 0.25),
    ],
)
def test_transmission_has_an_alpha_fallback(build_shader, transmission):
    actual, warnings = read_material(create_material(build_shader))
    assert (actual.transmission, actual.ior, warnings) == (transmission, 1.25, [])
    assert (actual.base_color[3], actual.render_state.flags) == (1 - 0.75 * transmission, BLENDED)


def test_only_a_surface_without_a_bsdf_is_unlit():
    unlit, _ = read_material(create_material(lambda nodes: nodes.Emission(WHITE, 2)))
    lit, _ = read_material(
        create_material(lambda nodes: nodes.AddShader(nodes.Emission(), nodes.BsdfDiffuse()))
    )
    assert (unlit.unlit, unlit.base_color, unlit.emission, lit.unlit) == (True, BLACK, (2, 2, 2), False)


def test_occlusion_is_read_from_the_gltf_group(data_image):
    group = bpy.data.node_groups.new("glTF Material Output", "ShaderNodeTree")
    group.interface.new_socket("Occlusion", socket_type="NodeSocketFloat")

    def build_nodes(nodes):
        nodes.Group(nodes.SeparateColor(nodes.add_texture(data_image)), node_tree=group)
        return nodes.BsdfPrincipled()

    actual, warnings = read_material(create_material(build_nodes))
    [texture] = actual.textures
    assert (texture.slot, texture.channel, texture.image.name, warnings) == ("occlusion", "r", "map.png", [])


def test_render_method_does_not_enable_blending():
    material = create_material(lambda nodes: nodes.BsdfPrincipled())
    material.surface_render_method, material.use_backface_culling = "BLENDED", True
    assert read_material(material)[0].render_state.flags == 0x0E


def test_image_with_alpha_mode_none_is_opaque(color_image):
    color_image.alpha_mode = "NONE"
    assert read_with_alpha(lambda nodes, alpha: alpha, color_image)[0].draw_pass == 0


def test_vertex_alpha_threshold_gives_alpha_cutoff(color_image):
    def build_nodes(nodes):
        color, texture = nodes.VertexColor(), nodes.add_texture(color_image)
        alpha = nodes.Math(get_output(texture, "Alpha"), get_output(color, "Alpha"), operation="MULTIPLY")
        return nodes.BsdfPrincipled(color, Alpha=add_greater_than(nodes, alpha, 0.25))

    actual, warnings = read_material(create_material(build_nodes))
    assert (actual.alpha_cutoff, actual.render_state.flags, warnings) == (0.25, OPAQUE, [])


def test_approximated_alpha_of_zero_becomes_opaque(color_image):
    actual, [warning] = read_with_alpha(
        lambda nodes, alpha: add_greater_than(nodes, nodes.TexNoise(), 0.6), color_image
    )
    assert (actual.base_color[3], actual.draw_pass) == (1, 0)
    assert warning.code == "node-unsupported"
    assert "Noise Texture" in warning.cause


def test_color_linked_to_alpha_gives_luminance(tmp_path):
    red = create_image_file(tmp_path / "red.png", np.full((2, 2, 3), (255, 0, 0), np.uint8))
    actual, warnings = read_with_alpha(lambda nodes, alpha: get_output(alpha, "Color"), red, bake_material)
    assert render_slot(actual, "alpha") == pytest.approx(0.2126, abs=0.003)
    assert not warnings


@pytest.mark.parametrize(("is_first", "alpha"), [(True, 0.25), (False, 0.75)])
def test_mix_with_transparent_keeps_the_color(is_first, alpha):
    def build_nodes(nodes):
        shaders = nodes.BsdfTransparent(), nodes.BsdfPrincipled((0.5, 0, 1, 1), 0.125)
        return nodes.MixShader(0.25, *(shaders if is_first else shaders[::-1]))

    actual, warnings = read_material(create_material(build_nodes))
    assert (actual.base_color, actual.metallic, actual.render_state.flags) == (
        (0.5, 0, 1, alpha),
        0.125,
        BLENDED,
    )
    assert not warnings


def test_transparency_mask_affects_only_alpha(color_image, data_image):
    def build_nodes(nodes):
        mask = add_greater_than(nodes, nodes.add_texture(data_image), 0.5)
        return nodes.MixShader(
            mask, nodes.BsdfTransparent(), nodes.Emission(nodes.add_texture(color_image), 2)
        )

    actual, warnings = read_material(create_material(build_nodes))
    assert {texture.slot: texture.image.name for texture in actual.textures} == {
        "alpha": "map.png",
        "emission": "color.png",
    }
    assert (actual.alpha_cutoff, actual.emission, warnings) == (0.5, (2, 2, 2), [])


@pytest.mark.parametrize(
    ("node_type", "name"), [("LightPath", "Is Shadow Ray"), ("NewGeometry", "Backfacing")]
)
def test_ray_queries_assume_a_camera_ray_on_a_front_face(node_type, name):
    def build_nodes(nodes):
        return nodes.MixShader(
            get_output(getattr(nodes, node_type)(), name), nodes.BsdfPrincipled(), nodes.BsdfTransparent()
        )

    actual, warnings = read_material(create_material(build_nodes))
    assert (actual.draw_pass, warnings) == (0, [])
