import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meshpack.model.material import BLENDED, DEFAULT_MATERIAL, Material, RenderState
from tests.support.gltf_files import WOOD_PNG, make_triangle_builder

CLAMP, MIRROR, REPEAT = 33071, 33648, 10497
TEXTURE = {"index": 0}


def load_material(directory, members, sampler=(), uvs=((0, 0), (1, 0), (0, 1)), warning_codes=()):
    builder = make_triangle_builder(material=0, TEXCOORD_0=uvs)
    builder.add_texture(**dict(sampler))
    builder.add_element("materials", name="M", **members)
    (material,) = builder.load_scene(directory, warning_codes).materials
    return material


def test_primitive_without_a_material(tmp_path):
    assert make_triangle_builder().load_scene(tmp_path).materials == (DEFAULT_MATERIAL,)


@pytest.mark.parametrize(
    ("members", "expected_fields"),
    [
        ({}, {"base_color": (1, 0.5, 0, 1)}),
        ({"alphaMode": "MASK"}, {"alpha_cutoff": 0.5}),
        ({"alphaMode": "MASK", "alphaCutoff": 0.125}, {"alpha_cutoff": 0.125}),
        ({"alphaMode": "BLEND", "alphaCutoff": 0.125}, {"render_state": BLENDED}),
        (
            {"alphaMode": "MASK", "doubleSided": True},
            {"alpha_cutoff": 0.5, "render_state": RenderState(face_culling=False)},
        ),
    ],
)
def test_alpha_modes(tmp_path, members, expected_fields):
    material = load_material(
        tmp_path, {"pbrMetallicRoughness": {"baseColorFactor": [1, 0.5, 0, 0.75]}, **members}
    )
    fields = {"base_color": (1, 0.5, 0, 0.75), "metallic": 1, "roughness": 1, **expected_fields}
    assert material == Material("M", **fields)


def test_extensions(tmp_path):
    extensions = {
        "KHR_materials_emissive_strength": {"emissiveStrength": 4},
        "KHR_materials_transmission": {"transmissionFactor": 1},
        "KHR_materials_ior": {"ior": 1.25},
    }
    pbr = {"metallicFactor": 0, "roughnessFactor": 0.25}
    members = {"pbrMetallicRoughness": pbr, "emissiveFactor": [1, 0.5, 0], "extensions": extensions}
    assert load_material(tmp_path, members) == Material(
        "M", (1, 1, 1, 0.25), 0, 0.25, (4, 2, 0), render_state=BLENDED, transmission=1, ior=1.25
    )


def test_texture_slots_and_unlit(tmp_path):
    members = {
        "alphaMode": "BLEND",
        "pbrMetallicRoughness": {"baseColorTexture": TEXTURE, "metallicRoughnessTexture": TEXTURE},
        "emissiveFactor": [1, 1, 1],
        "emissiveTexture": TEXTURE,
        "normalTexture": {**TEXTURE, "scale": 0.5},
        "occlusionTexture": {**TEXTURE, "texCoord": 1},
    }
    material = load_material(tmp_path, members, {"magFilter": 9728, "wrapS": MIRROR, "wrapT": MIRROR})
    assert [(texture.slot, texture.channel, texture.uv_set) for texture in material.textures] == [
        *(("base_color", "r", 0), ("alpha", "a", 0), ("metallic", "b", 0), ("roughness", "g", 0)),
        *(("emission", "r", 0), ("normal", "r", 0), ("occlusion", "r", 1)),
    ]
    states = {(texture.wrap, texture.filter, texture.image.data) for texture in material.textures}
    assert states == {("mirror", "nearest", WOOD_PNG)}
    assert material.normal_scale == 0.5

    unlit = load_material(tmp_path, {**members, "extensions": {"KHR_materials_unlit": {}}})
    assert (unlit.unlit, unlit.emission) == (True, (0, 0, 0))
    assert [texture.slot for texture in unlit.textures] == ["base_color", "alpha"]


def test_texture_transform_of_the_specification_selects_the_lower_left_quadrant(tmp_path):
    transform = {"offset": [0, 1], "rotation": math.pi / 2, "scale": [0.5, 0.25], "texCoord": 2}
    reference = {**TEXTURE, "extensions": {"KHR_texture_transform": transform}}
    (texture,) = load_material(tmp_path, {"emissiveTexture": reference}).textures
    corners = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1]]) @ np.reshape(texture.transform, (2, 3)).T
    assert_allclose(corners, [[0, 1], [0, 0.5], [0.25, 1]], atol=1e-9)
    assert texture.uv_set == 2


@pytest.mark.parametrize(
    ("max_uv", "expected", "warning_codes"),
    [((3, 1), "clamp", []), ((1, 3), "repeat", []), ((3, 3), "clamp", ["gltf-wrap-modes-differ"])],
)
def test_different_wrap_modes(tmp_path, max_uv, expected, warning_codes):
    sampler, uvs = {"wrapS": CLAMP, "wrapT": REPEAT}, [(0, 0), (1, 0), max_uv]
    material = load_material(tmp_path, {"emissiveTexture": TEXTURE}, sampler, uvs, warning_codes)
    assert material.textures[0].wrap == expected


def test_specular_glossiness_keeps_the_diffuse_texture(tmp_path):
    legacy = {"diffuseFactor": [0, 1, 0, 1], "diffuseTexture": TEXTURE, "glossinessFactor": 0.25}
    members = {"extensions": {"KHR_materials_pbrSpecularGlossiness": legacy}}
    material = load_material(tmp_path, members, warning_codes=["shader-approximated"])
    assert (material.base_color, material.metallic, material.roughness) == ((0, 1, 0, 1), 0, 0.75)
    assert [texture.slot for texture in material.textures] == ["base_color"]


def test_image_of_a_texture_extension(tmp_path):
    builder = make_triangle_builder(material=0)
    builder.add_element("materials", emissiveTexture={"index": builder.add_texture()})
    builder.document["textures"] = [{"extensions": {"EXT_texture_webp": {"source": 0}}}]
    assert builder.load_scene(tmp_path).materials[0].textures[0].image.name == "wood"
    builder.document["textures"] = [{}]
    assert builder.load_scene(tmp_path, ["texture-without-image"]).materials[0].textures == ()
