import numpy as np
import pytest

from blender_addon.extract.materials.reader import MaterialReader
from meshpack.core.diagnostics import Diagnostics
from meshpack.model.material import DEFAULT_MATERIAL, IDENTITY_UV_TRANSFORM
from tests.support import requirements
from tests.support.nodes import (
    NodeBuilder,
    add_plane,
    bake_material,
    bpy,
    create_material,
    decode_image,
    generate_noise,
    get_output,
    read_material,
    render_slot,
)

TINT = (0.5, 0.25, 0.125, 1)
requires_blender_5 = pytest.mark.skipif(
    bpy.app.version < (5, 0), reason="Working color spaces need Blender 5"
)


def test_empty_slot_gives_the_default_material():
    assert read_material(None) == (DEFAULT_MATERIAL, [])


def test_startup_material_is_opaque():
    bpy.ops.wm.read_homefile()
    actual, warnings = read_material(bpy.data.materials["Material"])
    assert actual.base_color == pytest.approx((0.8, 0.8, 0.8, 1))
    assert (actual.metallic, actual.roughness, actual.emission) == (0, 0.5, (0, 0, 0))
    assert (actual.render_state.flags, actual.alpha_cutoff, warnings) == (0x06, 0, [])


@pytest.mark.skipif(bpy.app.version >= (5, 0), reason="Every material uses nodes from Blender 5")
def test_material_without_nodes_uses_viewport_settings():
    material = create_material(lambda nodes: nodes.BsdfPrincipled(TINT))
    material.use_nodes = False
    material.diffuse_color, material.metallic, material.roughness = (1, 0, 0, 0.5), 0.25, 0.75
    actual, warnings = read_material(material)
    assert (actual.base_color, actual.metallic, actual.roughness, warnings) == (
        (1, 0, 0, 0.5),
        0.25,
        0.75,
        [],
    )
    assert actual.render_state.alpha_blending


def test_node_names_are_ignored(color_image):
    material = create_material(
        lambda nodes: nodes.BsdfPrincipled(nodes.add_texture(color_image), 0.25), "金属"
    )
    before = read_material(material)
    for index, node in enumerate(material.node_tree.nodes):
        node.name = node.label = f"ノード{index}"
    NodeBuilder(material.node_tree).BsdfPrincipled(TINT, name="Principled BSDF")
    assert read_material(material) == before
    assert before[0].get_texture("base_color").image.name == "color.png"
    assert (before[0].name, before[0].metallic) == ("金属", 0.25)


def test_active_output_is_used():
    material = create_material(lambda nodes: nodes.BsdfPrincipled((1, 1, 1, 1)))
    nodes = NodeBuilder(material.node_tree)
    second = nodes.OutputMaterial(nodes.BsdfPrincipled(TINT))
    assert read_material(material)[0].base_color == (1, 1, 1, 1)
    second.is_active_output = True
    assert read_material(material)[0].base_color == TINT


def test_evaluated_copy_equals_the_original(color_image):
    material = create_material(
        lambda nodes: nodes.BsdfPrincipled(nodes.add_texture(color_image), Alpha=nodes.TexNoise())
    )
    plane = add_plane(material)
    evaluated = plane.evaluated_get(bpy.context.evaluated_depsgraph_get()).material_slots[0].material
    material["meshpack_depth_test"] = False
    assert evaluated.is_evaluated
    assert read_material(evaluated) == read_material(material)
    assert (read_material(evaluated)[0].name, read_material(evaluated)[0].render_state.depth_test) == (
        "Paint",
        False,
    )
    reader = MaterialReader(Diagnostics())
    assert reader.read_material(evaluated, ["UVMap"]) is reader.read_material(material, ["UVMap"])


def test_packed_occlusion_roughness_metallic_map(data_image):
    def build_nodes(nodes):
        channels = nodes.SeparateColor(nodes.add_texture(data_image))
        roughness = nodes.Math(get_output(channels, "Green"), 0.75, operation="MULTIPLY")
        return nodes.BsdfPrincipled(Metallic=get_output(channels, "Blue"), Roughness=roughness)

    actual, warnings = read_material(create_material(build_nodes))
    assert [(texture.slot, texture.channel) for texture in actual.textures] == [
        ("metallic", "b"),
        ("roughness", "g"),
    ]
    assert (actual.metallic, actual.roughness, warnings) == (1, 0.75, [])


def test_uv_set_index_is_resolved_per_mesh(color_image, data_image):
    def build_nodes(nodes):
        return nodes.BsdfPrincipled(
            nodes.add_texture(color_image, nodes.UVMap(uv_map="Detail")),
            Metallic=nodes.add_texture(
                data_image, get_output(nodes.Attribute(attribute_name="Light"), "Vector")
            ),
            Roughness=nodes.add_texture(data_image, nodes.UVMap()),
        )

    material, diagnostics = create_material(build_nodes), Diagnostics()
    reader = MaterialReader(diagnostics)

    def get_uv_sets(*names):
        return [texture.uv_set for texture in reader.read_material(material, names).textures]

    assert get_uv_sets("Main", "Light", "Detail") == [2, 1, 0]
    assert get_uv_sets("Detail", "Light") == [0, 1, 0]
    assert not diagnostics.warnings
    assert get_uv_sets("Main", "Light") == get_uv_sets("Other", "Light") == [0, 1, 0]
    [warning] = diagnostics.warnings
    assert warning.code == "uv-map-missing"
    assert "'Detail'" in warning.cause


def test_normal_map_and_strength(data_image):
    actual, warnings = read_material(
        create_material(
            lambda nodes: nodes.BsdfPrincipled(Normal=nodes.NormalMap(0.5, nodes.add_texture(data_image)))
        )
    )
    assert (actual.get_texture("normal").image.name, actual.normal_scale, warnings) == ("map.png", 0.5, [])


def flip_green_with_nodes(nodes, color):
    red = nodes.SeparateColor(color)
    return nodes.NormalMap(
        1, nodes.CombineColor(red, nodes.Invert(1, get_output(red, "Green")), get_output(red, "Blue"))
    )


@pytest.mark.parametrize(
    "build_nodes",
    [flip_green_with_nodes, lambda nodes, color: nodes.NormalMap(1, color, convention="DIRECTX")],
)
def test_directx_normal_map_is_converted_to_opengl(build_nodes, data_image):
    if (
        build_nodes is not flip_green_with_nodes
        and "convention" not in bpy.types.ShaderNodeNormalMap.bl_rna.properties
    ):
        pytest.skip("The Normal Map node of this Blender has no `convention` property")
    actual, warnings = bake_material(
        create_material(
            lambda nodes: nodes.BsdfPrincipled(Normal=build_nodes(nodes, nodes.add_texture(data_image)))
        )
    )
    assert (
        decode_image(actual.get_texture("normal").image)[..., :3] == generate_noise(1)[..., :3] ^ (0, 255, 0)
    ).all()
    assert not warnings


def test_color_attribute_multiplier_is_deferred_to_the_renderer(color_image):
    def build_nodes(nodes):
        return nodes.BsdfPrincipled(
            nodes.MixRGB(1, nodes.add_texture(color_image), nodes.VertexColor(), blend_type="MULTIPLY")
        )

    actual, warnings = read_material(create_material(build_nodes))
    assert (actual.base_color, actual.get_texture("base_color").image.name, warnings) == (
        (1,) * 4,
        "color.png",
        [],
    )
    actual, warnings = read_material(
        create_material(lambda nodes: nodes.BsdfPrincipled(nodes.Attribute(attribute_name="Col")))
    )
    assert (actual.base_color, actual.render_state.alpha_blending, warnings) == ((1,) * 4, False, [])


def test_color_set_is_resolved_per_mesh():
    material, diagnostics = (
        create_material(lambda nodes: nodes.BsdfPrincipled(nodes.VertexColor(layer_name="Paint"))),
        Diagnostics(),
    )
    reader = MaterialReader(diagnostics)
    assert reader.read_material(material, [], ["Paint", "Dirt"]).color_set == 0
    assert reader.read_material(material, [], ["Dirt", "Paint"]).color_set == 1
    assert reader.read_material(material, [], ["Dirt"]).color_set == -1
    assert not diagnostics.warnings


def test_unlit_vertex_colors_become_base_color():
    actual, warnings = read_material(create_material(lambda nodes: nodes.VertexColor()))
    assert (actual.base_color, actual.emission) == ((1, 1, 1, 1), (0, 0, 0))
    assert (actual.unlit, warnings) == (True, [])


def test_different_uv_mappings_keep_the_color_image(color_image, data_image):
    def build_nodes(nodes):
        shadows = nodes.add_texture(data_image, nodes.UVMap(uv_map="Light"))
        return nodes.BsdfPrincipled(
            nodes.MixRGB(1, shadows, nodes.add_texture(color_image), blend_type="MULTIPLY")
        )

    actual, [warning] = read_material(create_material(build_nodes), ["UVMap", "Light"])
    assert (actual.base_color, actual.get_texture("base_color").image.name) == ((1, 1, 1, 1), "color.png")
    assert warning.code == "uv-mappings-differ"
    assert "'color.png'" in warning.cause


def build_long_chain(nodes, color):
    for _ in range(400):
        color = nodes.Invert(1, color)
    return nodes.BsdfPrincipled(color)


UNSUPPORTED_CASES = [
    (
        "node-unsupported",
        "Noise Texture",
        lambda nodes, color: nodes.BsdfPrincipled(color, Metallic=(n := nodes.TexNoise()), Roughness=n),
    ),
    (
        "node-unsupported",
        "Rust",
        lambda nodes, color: nodes.BsdfPrincipled(color, Roughness=nodes.TexVoronoi(label="Rust")),
    ),
    (
        "node-unsupported",
        "Bump",
        lambda nodes, color: nodes.BsdfPrincipled(color, Normal=nodes.Bump(Height=color)),
    ),
    (
        "normal-map-space",
        "OBJECT",
        lambda nodes, color: nodes.BsdfPrincipled(color, Normal=nodes.NormalMap(1, color, space="OBJECT")),
    ),
    (
        "shader-approximated",
        "Transmission",
        lambda nodes, color: nodes.BsdfPrincipled(color, Transmission_Weight=color),
    ),
    ("shader-layer-unsupported", "Coat", lambda nodes, color: nodes.BsdfPrincipled(color, Coat_Weight=color)),
    ("node-view-dependent", "Fresnel", lambda nodes, color: nodes.BsdfPrincipled(color, nodes.Fresnel())),
    ("shader-approximated", "Toon BSDF", lambda nodes, color: nodes.BsdfToon(color)),
    (
        "shader-approximated",
        "Add Shader",
        lambda nodes, color: nodes.AddShader(nodes.BsdfDiffuse(color), nodes.BsdfTransparent()),
    ),
    (
        "node-bypassed",
        "Mix",
        lambda nodes, color: nodes.BsdfPrincipled(
            nodes.Mix(1, color, TINT, data_type="RGBA", blend_type="HUE")
        ),
    ),
    (
        "texture-without-image",
        "Image Texture",
        lambda nodes, color: nodes.BsdfPrincipled(color, Metallic=nodes.TexImage()),
    ),
    (
        "color-attribute-unsupported",
        "in Metallic",
        lambda nodes, color: nodes.BsdfPrincipled(color, Metallic=nodes.VertexColor()),
    ),
    (
        "color-attribute-unsupported",
        "in Base Color",
        lambda nodes, color: nodes.BsdfPrincipled(nodes.MixRGB(0.5, color, nodes.VertexColor())),
    ),
    (
        "texture-coordinates-unsupported",
        "Image Texture",
        lambda nodes, color: nodes.BsdfPrincipled(nodes.add_texture(color.node.image, nodes.TexCoord())),
    ),
    (
        "texture-coordinates-unsupported",
        "Image Texture",
        lambda nodes, color: nodes.BsdfPrincipled(nodes.add_texture(color.node.image, projection="BOX")),
    ),
    ("image-color-space", "Roughness", lambda nodes, color: nodes.BsdfPrincipled(color, Roughness=color)),
]


@pytest.mark.parametrize(("code", "subject", "build_nodes"), UNSUPPORTED_CASES)
def test_unsupported_feature_warns_once_and_keeps_the_base_color(code, subject, build_nodes, color_image):
    actual, [warning] = read_material(
        create_material(lambda nodes: build_nodes(nodes, nodes.add_texture(color_image)))
    )
    assert warning.code == code
    assert subject in warning.cause
    assert warning.place == ("image 'color.png'" if code == "image-color-space" else "material 'Paint'")
    assert actual.get_texture("base_color").transform == IDENTITY_UV_TRANSFORM
    assert min(actual.base_color) > 0


@pytest.mark.parametrize(
    ("build_nodes", "code"),
    [(lambda nodes, color: None, "surface-unlinked"), (build_long_chain, "node-chain-too-long")],
)
def test_viewport_color_is_the_fallback(build_nodes, code):
    material = create_material(lambda nodes: build_nodes(nodes, nodes.RGB()))
    material.diffuse_color = TINT
    actual, [warning] = read_material(material)
    assert actual.base_color == TINT
    assert warning.code == code


def test_displacement_is_reported():
    material = create_material(lambda nodes: nodes.BsdfPrincipled())
    nodes = NodeBuilder(material.node_tree)
    nodes.set_input(material.node_tree.get_output_node("ALL").inputs["Displacement"], nodes.Displacement())
    _, [warning] = read_material(material)
    assert (warning.code, warning.place) == ("displacement-unsupported", "material 'Paint'")
    assert "Displacement" in warning.cause


@requires_blender_5
def test_acescg_working_space_gives_the_same_colors(color_image):
    def build_nodes(nodes):
        inverse = nodes.Invert(1, nodes.add_texture(color_image))
        return nodes.BsdfPrincipled(TINT, Emission_Color=inverse, Emission_Strength=1)

    material = create_material(build_nodes)
    before, _ = bake_material(material)
    bpy.ops.wm.set_working_color_space(working_space="ACEScg", convert_colors=True)
    assert material.node_tree.nodes["Principled BSDF"].inputs[0].default_value[0] != pytest.approx(
        0.5, abs=0.01
    )
    after, _ = bake_material(material)
    assert after.base_color == pytest.approx(TINT, abs=1e-3)
    np.testing.assert_allclose(render_slot(after, "emission"), render_slot(before, "emission"), atol=0.01)


def test_node_group_from_a_missing_library_is_reported():
    bpy.ops.wm.open_mainfile(
        filepath=str(requirements.require_shared("corpus/blend/gltf-blender-io/01_morphed_cube.blend"))
    )
    _, [warning] = read_material(bpy.data.materials["Cube"])
    assert warning.code == "node-group-missing"
    assert "'glTF Metallic Roughness'" in warning.cause


@pytest.mark.parametrize(
    ("node_type", "identifier", "value"),
    [
        ("BsdfPrincipled", "Specular Tint", TINT),
        ("BsdfPrincipled", "Anisotropic", 0.5),
        ("BsdfPrincipled", "Thin Film Thickness", 400),
        ("BsdfAnisotropic", "Anisotropy", -0.5),
    ],
)
def test_input_that_the_material_model_lacks_warns_unless_it_is_neutral(node_type, identifier, value):
    material = create_material(lambda nodes: getattr(nodes, node_type)())
    assert read_material(material)[1] == []
    (shader,) = (node for node in material.node_tree.nodes if node.outputs and node.outputs[0].is_linked)
    shader.inputs[identifier].default_value = value
    (warning,) = read_material(material)[1]
    assert warning.code == "shader-layer-unsupported" and identifier in warning.cause
