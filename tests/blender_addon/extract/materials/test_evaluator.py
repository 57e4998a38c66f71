"""The exported material, rendered as the manual specifies, must match a Cycles bake of the node tree."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.nodes import (
    NodeBuilder,
    bake_material,
    bake_with_cycles,
    bpy,
    create_group,
    create_image_file,
    create_material,
    generate_noise,
    get_output,
    read_material,
    render_slot,
)

TINT, DARK = (0.9, 0.5, 0.25, 1), (0.05, 0.1, 0.2, 1)
MATH_OPERATIONS = (
    "ABSOLUTE CEIL FLOOR RADIANS ROUND SIGN SQRT TRUNC ADD DIVIDE GREATER_THAN LESS_THAN MAXIMUM MINIMUM"
)
MATH_OPERATIONS += " MULTIPLY POWER SUBTRACT MULTIPLY_ADD"
BLEND_MODES = (
    "MIX ADD DARKEN DIFFERENCE DIVIDE LIGHTEN LINEAR_LIGHT MULTIPLY OVERLAY SCREEN SOFT_LIGHT SUBTRACT"
)


def assert_matches_cycles(material, slot="emission", bake_type="EMIT"):
    actual, warnings = bake_material(material)
    expected = bake_with_cycles(material, bake_type).clip(0)
    assert not warnings
    np.testing.assert_allclose(render_slot(actual, slot), expected, atol=0.008 * max(expected.max(), 1))
    return actual


def create_emissive_material(build_nodes, image):
    return create_material(
        lambda nodes: nodes.Emission(build_nodes(nodes, nodes.add_texture(image, interpolation="Closest")))
    )


def mute_node(output):
    output.node.mute = True
    return output


def mute_input_link(output):
    next(socket for socket in output.node.inputs if socket.is_linked).links[0].is_muted = True
    return output


def add_curves(nodes, color):
    output = nodes.RGBCurve(0.8, color)
    mapping = output.node.mapping
    mapping.curves[3].points.new(0.3, 0.6)
    mapping.curves[1].points.new(0.6, 0.3)
    mapping.update()
    return output


def set_value(output, value):
    output.default_value = value
    return output


def create_tint_group():
    return create_group(
        ["Color", "Color"],
        "Color",
        lambda nodes, a, b: nodes.Mix(1, a, b, data_type="RGBA", blend_type="MULTIPLY"),
    )


def halve_value(nodes, value):
    return nodes.Math(value, 0.5, operation="MULTIPLY")


def create_nested_group():
    inner = create_tint_group()

    def tint_twice(nodes, color):
        return nodes.Group(nodes.Group(color, TINT, node_tree=inner), (1, 0.5, 1, 1), node_tree=inner)

    return create_group(["Color"], "Color", tint_twice)


SCALED_IMAGE_CASES = {
    "direct": lambda nodes, color: color,
    "reroutes": lambda nodes, color: nodes.NodeReroute(nodes.NodeReroute(color)),
    "multiply": lambda nodes, color: nodes.Mix(1, color, TINT, data_type="RGBA", blend_type="MULTIPLY"),
    "half multiply": lambda nodes, color: nodes.Mix(
        0.5, color, TINT, data_type="RGBA", blend_type="MULTIPLY"
    ),
    "legacy multiply": lambda nodes, color: nodes.MixRGB(
        1, set_value(nodes.RGB(), TINT), color, blend_type="MULTIPLY"
    ),
    "mix with black": lambda nodes, color: nodes.Mix(0.25, color, (0, 0, 0, 1), data_type="RGBA"),
    "scale": lambda nodes, color: nodes.VectorMath(color, set_value(nodes.Value(), 3), operation="SCALE"),
    "nested groups": lambda nodes, color: nodes.Group(color, node_tree=create_nested_group()),
    "muted node": lambda nodes, color: mute_node(nodes.Invert(1, color)),
    "muted group": lambda nodes, color: mute_node(nodes.Group(color, node_tree=create_nested_group())),
    "identity hue": lambda nodes, color: nodes.HueSaturation(Color=color),
    "identity curves": lambda nodes, color: nodes.RGBCurve(1, color),
    "inverted twice": lambda nodes, color: nodes.Invert(1, nodes.Invert(1, color)),
}
BAKED_IMAGE_CASES = {
    "invert": lambda nodes, color: nodes.Invert(0.9, color),
    "ramp": lambda nodes, color: nodes.add_ramp(color, (0.1, DARK), (0.7, TINT)),
    "stepped ramp": lambda nodes, color: nodes.add_ramp(
        color, (0.1, DARK), (0.4, TINT), interpolation="CONSTANT"
    ),
    "curves": add_curves,
    "hue": lambda nodes, color: nodes.HueSaturation(0.8, 1.3, 1.5, 0.7, color),
    "contrast": lambda nodes, color: nodes.BrightContrast(color, 0.1, 0.6),
    "gamma": lambda nodes, color: nodes.Gamma(color, 0.6),
    "grey": lambda nodes, color: nodes.RGBToBW(color),
    "alpha as colour": lambda nodes, color: get_output(color, "Alpha"),
    "swizzle": lambda nodes, color: nodes.CombineColor(
        get_output(nodes.SeparateColor(color), "Blue"), 0.5, nodes.SeparateXYZ(color)
    ),
    "map range": lambda nodes, color: nodes.MapRange(color, 0.2, 0.6, 0.9, 0.1),
    "clamp": lambda nodes, color: nodes.Clamp(color, 0.6, 0.2, clamp_type="RANGE"),
    "float socket of a group": lambda nodes, color: nodes.Group(
        color, node_tree=create_group(["Float"], "Color", halve_value)
    ),
    "mix of floats": lambda nodes, color: nodes.Mix(get_output(color, "Alpha"), 0.2, 0.7),
}
CONSTANT_CASES = {
    "muted link": lambda nodes, color: mute_input_link(nodes.Invert(Color=color)),
    "muted texture": lambda nodes, color: nodes.Mix(0.5, mute_node(color), TINT, data_type="RGBA"),
    "zero weight": lambda nodes, color: nodes.Mix(1, color, TINT, data_type="RGBA"),
    "times black": lambda nodes, color: nodes.MixRGB(1, color, (0, 0, 0, 1), blend_type="MULTIPLY"),
    "unlinked group input": lambda nodes, color: nodes.Group(DARK, TINT, node_tree=create_tint_group()),
}


@pytest.mark.parametrize("name", SCALED_IMAGE_CASES)
def test_factor_times_image_keeps_the_file(name, color_image, tmp_path):
    actual = assert_matches_cycles(create_emissive_material(SCALED_IMAGE_CASES[name], color_image))
    assert actual.get_texture("emission").image.path == tmp_path / "color.png"


@pytest.mark.parametrize("name", BAKED_IMAGE_CASES)
def test_other_image_expressions_are_baked(name, color_image):
    actual = assert_matches_cycles(create_emissive_material(BAKED_IMAGE_CASES[name], color_image))
    assert actual.get_texture("emission").image.name == "color_emission.png"


@pytest.mark.parametrize("name", CONSTANT_CASES)
def test_image_without_effect_is_omitted(name, color_image):
    assert not assert_matches_cycles(create_emissive_material(CONSTANT_CASES[name], color_image)).textures


@pytest.mark.parametrize("operation", MATH_OPERATIONS.split())
def test_math(operation, color_image):
    def build_nodes(nodes, color):
        signed = nodes.Math(get_output(color, "Alpha"), 3, -0.9, operation="MULTIPLY_ADD")
        return nodes.Math(nodes.Math(signed, 0.7, 0.2, operation=operation), 1)

    assert_matches_cycles(create_emissive_material(build_nodes, color_image))


@pytest.mark.parametrize("mode", BLEND_MODES.split())
def test_blend_of_two_images_has_the_larger_size(mode, color_image, tmp_path):
    small_image = create_image_file(
        tmp_path / "small.png", generate_noise(2, size=4) // 2 + 128, is_data=True
    )

    def build_nodes(nodes, color):
        return nodes.Mix(
            0.8,
            color,
            nodes.add_texture(small_image, interpolation="Closest"),
            data_type="RGBA",
            blend_type=mode,
        )

    assert_matches_cycles(create_emissive_material(build_nodes, color_image))


@pytest.mark.parametrize("extension", ["REPEAT", "EXTEND", "CLIP", "MIRROR"])
@pytest.mark.parametrize("vector_type", ["POINT", "TEXTURE", "VECTOR"])
def test_mapping_and_wrap(vector_type, extension, color_image):
    def build_nodes(nodes):
        uv = get_output(nodes.TexCoord(), "UV")
        transformed = nodes.Mapping(uv, Rotation=(0, 0, np.pi / 2), Scale=(1, -1, 1), vector_type=vector_type)
        transformed.node.inputs[1].default_value = (0.25, -0.5, 0)
        transformed = nodes.VectorMath(transformed, (3, 1, 1), (-0.125, 0.25, 0), operation="MULTIPLY_ADD")
        return nodes.add_texture(color_image, transformed, extension=extension, interpolation="Closest")

    assert assert_matches_cycles(create_material(build_nodes)).get_texture("emission").image.path


def test_texture_mapping_of_an_image_node(color_image):
    def build_nodes(nodes):
        color = nodes.add_texture(color_image, interpolation="Closest")
        color.node.texture_mapping.translation, color.node.texture_mapping.scale = (0.25, 0, 0), (3, 1, 1)
        return color

    assert_matches_cycles(create_material(build_nodes))


SHADERS = {
    "diffuse": lambda nodes, color: nodes.BsdfDiffuse(color),
    "two diffuse": lambda nodes, color: nodes.MixShader(
        get_output(color, "Alpha"), nodes.BsdfDiffuse(TINT), nodes.BsdfDiffuse(color)
    ),
    "mixed emission": lambda nodes, color: nodes.MixShader(
        0.25, nodes.BsdfDiffuse(color), nodes.Emission(TINT, 5)
    ),
    "added emission": lambda nodes, color: nodes.AddShader(nodes.Emission(color, 2), nodes.BsdfDiffuse(TINT)),
    "unlinked shader input": lambda nodes, color: nodes.MixShader(0.3, nodes.BsdfDiffuse(color)),
    "muted mix": lambda nodes, color: mute_node(
        nodes.MixShader(0.3, nodes.BsdfDiffuse(color), nodes.Emission())
    ),
    "principled": lambda nodes, color: nodes.BsdfPrincipled(
        TINT, IOR=1, Emission_Color=color, Emission_Strength=4
    ),
    "in a group": lambda nodes, color: nodes.Group(
        color, node_tree=create_group(["Color"], "Shader", lambda inner, value: inner.BsdfDiffuse(value))
    ),
}


@pytest.mark.parametrize("name", SHADERS)
def test_shaders(name, color_image):
    material = create_material(
        lambda nodes: SHADERS[name](nodes, nodes.add_texture(color_image, interpolation="Closest"))
    )
    assert_matches_cycles(material, "base_color", "DIFFUSE")
    assert_matches_cycles(material, "emission", "EMIT")


def test_sixteen_bit_colors_are_unpremultiplied(tmp_path):
    source = bpy.data.images.new("Source", 8, 8, alpha=True, float_buffer=True)
    source.pixels = [0.1, 0.2, 0.4, 0.5] * 64
    source.save(filepath=str(tmp_path / "16_bit.png"))
    image = bpy.data.images.load(str(tmp_path / "16_bit.png"))
    assert image.is_float
    assert_matches_cycles(
        create_emissive_material(
            lambda nodes, color: nodes.VectorMath(color, get_output(color, "Alpha")), image
        )
    )


def test_gloss_map_is_inverted(data_image):
    def build_nodes(nodes):
        gloss = nodes.SeparateColor(nodes.add_texture(data_image, interpolation="Closest"))
        return nodes.BsdfAnisotropic(Roughness=nodes.Math(1, gloss, operation="SUBTRACT"))

    assert_matches_cycles(create_material(build_nodes), "roughness", "ROUGHNESS")


@pytest.mark.skipif(bpy.app.version < (5, 3), reason="Shader trees support switch nodes from Blender 5.3")
@pytest.mark.parametrize(
    ("node_type", "selector"), [("MenuSwitch", "B"), ("IndexSwitch", 1), ("Switch", True)]
)
def test_switches(node_type, selector, color_image):
    def build_nodes(nodes, color):
        output = getattr(nodes, f"GeometryNode{node_type}")(None, TINT, color)
        output.node.inputs[0].default_value = selector
        return output

    assert assert_matches_cycles(create_emissive_material(build_nodes, color_image)).textures


def add_all_node_types(tree):
    for node_type in dir(bpy.types):
        if node_type.startswith(("ShaderNode", "FunctionNode", "GeometryNode", "Node")):
            with suppress(RuntimeError):  # The type is not a node, or is invalid in a shader tree.
                yield tree.nodes.new(node_type)


def test_every_node_type_can_be_exported(color_image):
    material = create_material(lambda nodes: nodes.BsdfPrincipled(Emission_Strength=1))
    tree = material.node_tree
    principled, output = tree.nodes
    color, transformed = (
        NodeBuilder(tree).add_texture(color_image),
        NodeBuilder(tree).add_texture(color_image),
    )
    tree.links.new(transformed, principled.inputs["Emission Color"])
    targets = (
        transformed.node.inputs[0],
        *(principled.inputs[name] for name in ("Base Color", "Alpha", "Normal")),
    )
    case_count = 0
    for node in add_all_node_types(tree):
        for socket in [socket for socket in node.inputs if socket.enabled and socket.type != "CUSTOM"][:2]:
            tree.links.new(color, socket)
        for result in [socket for socket in node.outputs if socket.enabled and socket.type != "CUSTOM"]:
            for target in targets:
                tree.links.new(result, target)
            for surface in (result, principled.outputs[0]):
                tree.links.new(surface, output.inputs[0])
                actual, _ = read_material(material)
                assert (len(actual.base_color), len(actual.emission)) == (4, 3), node.bl_idname
                case_count += 1
        tree.nodes.remove(node)
    assert case_count > 300


FLOATS = st.floats(width=32) | st.floats(-2, 2, width=32)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(MATH_OPERATIONS.split()), FLOATS, st.booleans()), max_size=4), FLOATS
)
def test_any_operands_give_values_within_the_schema_range(steps, initial_value):
    image = bpy.data.images.new("Grid", 4, 4)
    image.generated_type = "COLOR_GRID"

    def build_nodes(nodes):
        color, value = nodes.add_texture(image), set_value(nodes.Value(), initial_value)
        for operation, operand, is_textured in steps:
            value = nodes.Math(value, color if is_textured else operand, operand, operation=operation)
        transformed = nodes.add_texture(image, nodes.Mapping(nodes.UVMap(), Scale=(initial_value, 1, 1)))
        inputs = dict.fromkeys(("Metallic", "Roughness", "Alpha", "Emission_Strength"), value)
        return nodes.BsdfPrincipled(
            value, Emission_Color=transformed, Normal=nodes.NormalMap(value, color), **inputs
        )

    actual, _ = read_material(create_material(build_nodes))
    fractions = actual.base_color[3], actual.metallic, actual.roughness, actual.alpha_cutoff
    assert all(0 <= fraction <= 1 for fraction in fractions)
    assert all(0 <= value < 3.5e38 for value in (*actual.base_color, *actual.emission, actual.normal_scale))
    assert all(np.isfinite(texture.transform).all() for texture in actual.textures)
