"""Materials compared with those of Blender's glTF exporter."""

import io
import json
import struct

import numpy as np
import pytest

from tests.support import requirements
from tests.support.nodes import (
    add_plane,
    bpy,
    create_image_file,
    create_material,
    get_output,
    read_material,
)

TINT = (0.5, 0.25, 0.125, 1)


def export_gltf_materials(path):
    bpy.ops.export_scene.gltf(
        filepath=str(path), export_animations=False, export_skins=False, export_morph=False
    )
    stream = io.BytesIO(path.read_bytes()[12:])
    size, _ = struct.unpack("<II", stream.read(8))
    return json.loads(stream.read(size))["materials"]


def assert_matches_gltf(expected):
    actual, _ = read_material(bpy.data.materials[expected["name"]])
    pbr = expected.get("pbrMetallicRoughness", {})
    strength = (
        expected.get("extensions", {}).get("KHR_materials_emissive_strength", {}).get("emissiveStrength", 1)
    )
    assert actual.base_color == pytest.approx(pbr.get("baseColorFactor", [1] * 4))
    assert actual.metallic == pytest.approx(pbr.get("metallicFactor", 1))
    assert actual.roughness == pytest.approx(pbr.get("roughnessFactor", 1))
    assert actual.emission == pytest.approx(np.multiply(expected.get("emissiveFactor", [0] * 3), strength))
    assert ("OPAQUE", "MASK", "BLEND")[actual.draw_pass] == expected.get("alphaMode", "OPAQUE")
    assert actual.render_state.face_culling != expected.get("doubleSided", False)
    assert bool(actual.get_texture("base_color")) == ("baseColorTexture" in pbr)
    assert actual.normal_scale == expected.get("normalTexture", {}).get("scale", 1)
    if actual.draw_pass == 1:
        assert actual.alpha_cutoff == pytest.approx(expected.get("alphaCutoff", 0.5))


def test_materials_match_the_gltf_exporter(tmp_path, data_image):
    color_image = create_image_file(tmp_path / "leaf.png")

    def build_leaf(nodes):
        color = nodes.add_texture(color_image)
        alpha = nodes.Math(
            1, nodes.Math(get_output(color, "Alpha"), 0.3, operation="LESS_THAN"), operation="SUBTRACT"
        )
        tinted = nodes.Mix(1, color, TINT, data_type="RGBA", blend_type="MULTIPLY")
        return nodes.BsdfPrincipled(
            tinted, Alpha=alpha, Normal=nodes.NormalMap(2, nodes.add_texture(data_image))
        )

    add_plane(create_material(build_leaf, "Leaf"))
    add_plane(create_material(lambda nodes: nodes.BsdfPrincipled(TINT, 0.3, 0.1, Alpha=0.4), "Glass"))
    add_plane(
        create_material(lambda nodes: nodes.BsdfPrincipled(Emission_Color=TINT, Emission_Strength=8), "Lamp")
    )
    bpy.data.materials["Lamp"].use_backface_culling = True
    materials = export_gltf_materials(tmp_path / "scene.glb")
    assert len(materials) == 3
    for expected in materials:
        assert_matches_gltf(expected)


@pytest.mark.parametrize("name", ["living_room", "mob", "player"])
def test_corpus_materials_match_the_gltf_exporter(name, tmp_path):
    path = requirements.require_shared(f"corpus/blend/godot-demo-projects/{name}.blend")
    bpy.ops.wm.open_mainfile(filepath=str(path))
    materials = export_gltf_materials(tmp_path / "scene.glb")
    assert materials
    for expected in materials:
        assert_matches_gltf(expected)
