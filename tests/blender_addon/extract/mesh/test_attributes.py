"""UV maps, color attributes, custom attributes and tangents."""

import numpy as np
import pytest

from meshpack.core.diagnostics import MeshpackError
from tests.support.blender import add_mesh_object, add_primitive, bpy, extract_scene, extract_warnings
from tests.support.evaluation import assert_matches_blender, read_values

QUAD = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], [(0, 1, 2, 3)]
SRGB_COLORS = np.array([[255, 0, 0, 255], [0, 128, 0, 255], [0, 0, 64, 51], [10, 20, 30, 0]]) / 255


def extract_point_values(name, **options):
    """Return the attribute `name` in the order of the points of `QUAD`."""
    attributes = extract_scene(**options)[0].meshes[0].attributes
    positions = list(map(tuple, attributes["position"].tolist()))
    return attributes[name][[positions.index(point) for point in QUAD[0]]]


@pytest.mark.parametrize("domain", ["POINT", "CORNER"])
@pytest.mark.parametrize("data_type", ["BYTE_COLOR", "FLOAT_COLOR"])
def test_colors_are_linear_or_srgb(data_type, domain):
    layer = add_mesh_object(*QUAD).data.color_attributes.new("Paint", data_type, domain)
    layer.data.foreach_set("color_srgb", SRGB_COLORS.ravel())
    linear = np.where(SRGB_COLORS <= 0.04045, SRGB_COLORS / 12.92, ((SRGB_COLORS + 0.055) / 1.055) ** 2.4)
    assert np.allclose(
        extract_point_values("color"), np.column_stack([linear[:, :3], SRGB_COLORS[:, 3]]), atol=1e-3
    )
    assert np.allclose(extract_point_values("color", colors="SRGB"), SRGB_COLORS, atol=1e-3)


def test_active_render_layers_are_first():
    mesh = add_mesh_object(*QUAD).data
    for index, name in enumerate("ABC"):
        mesh.uv_layers.new(name=name).uv.foreach_set("vector", [index] * 8)
        mesh.color_attributes.new(name * 2, "FLOAT_COLOR", "POINT").data.foreach_set("color", [index] * 16)
    mesh.uv_layers["B"].active_render = True
    mesh.color_attributes.render_color_index = 2
    attributes = extract_scene()[0].meshes[0].attributes
    first_values = {
        name: values[0, 0] for name, values in attributes.items() if name not in ("position", "normal")
    }
    assert first_values == pytest.approx({"uv": 1, "uv1": 0, "uv2": 2, "color": 2, "color1": 0, "color2": 1})
    assert list(extract_scene(layout="position,uv1")[0].meshes[0].attributes) == ["position", "uv1"]


@pytest.mark.parametrize(
    ("data_type", "domain", "field", "stored", "expected"),
    [
        ("FLOAT", "POINT", "value", [1, 2, 3, 4.5], [[1], [2], [3], [4.5]]),
        ("INT", "FACE", "value", [-7], [[-7]] * 4),
        ("BOOLEAN", "CORNER", "value", [True, False, False, True], [[1], [0], [0], [1]]),
        ("FLOAT2", "CORNER", "vector", range(8), [[0, 1], [2, 3], [4, 5], [6, 7]]),
        ("FLOAT_VECTOR", "FACE", "vector", [1, 2, 3], [[1, 2, 3]] * 4),
        ("FLOAT", "EDGE", "value", [3] * 4, [[3]] * 4),
    ],
)
def test_custom_attributes_keep_their_values(data_type, domain, field, stored, expected):
    mesh = add_mesh_object(*QUAD).data
    mesh.attributes.new("_wind", data_type, domain).data.foreach_set(field, list(stored))
    mesh.attributes.new("no underscore", "FLOAT", "POINT")
    assert extract_point_values("_wind").tolist() == expected
    assert list(extract_scene()[0].meshes[0].attributes) == ["position", "normal", "_wind"]


def test_non_numeric_attribute_is_skipped_with_a_warning():
    mesh = add_mesh_object(*QUAD).data
    mesh.attributes.new("_label", "STRING", "POINT")
    assert extract_warnings() == {"non-numeric-attribute": "_label"}


@pytest.mark.parametrize("is_smooth", [False, True])
def test_tangents_match_calc_tangents(is_smooth):
    mesh = add_primitive("monkey").data
    mesh.polygons.foreach_set("use_smooth", [is_smooth] * len(mesh.polygons))
    for corner in mesh.uv_layers[0].uv:  # Mirror half of the UV map.
        corner.vector.x = abs(corner.vector.x - 0.5)
    (actual,) = extract_scene(layout="position,normal,tangent,uv")[0].meshes
    mesh.calc_tangents()
    expected = np.hstack(
        [read_values(mesh.loops, "tangent", 3), read_values(mesh.loops, "bitangent_sign", 1)]
    )
    errors = (
        actual.attributes["tangent"][actual.indices]
        - expected[read_values(mesh.loop_triangles, "loops", 3, "i4").ravel()]
    )
    assert np.abs(errors).max() < 5e-3


def test_weighted_normals_and_ngon_tangents_are_preserved():
    cylinder = add_primitive("cylinder")
    cylinder.data.shade_smooth()
    cylinder.modifiers.new("Bevel", "BEVEL")
    cylinder.modifiers.new("Weighted", "WEIGHTED_NORMAL")
    scene, _ = extract_scene(layout="position,normal,tangent,uv")
    assert_matches_blender(scene)
    (mesh,) = scene.meshes
    position, tangent, uv = (
        mesh.attributes[name][mesh.indices.reshape(-1, 3)] for name in ("position", "tangent", "uv")
    )
    is_cap = (np.abs(position[..., 2]) > 0.999).all(axis=1)
    along_u = np.linalg.solve(uv[is_cap, 1:] - uv[is_cap, :1], position[is_cap, 1:] - position[is_cap, :1])[
        :, :1
    ]
    along_u /= np.linalg.norm(along_u, axis=2, keepdims=True)
    assert is_cap.sum() == 60 and (tangent[is_cap, :, :3] * along_u).sum(axis=2).min() > 0.9


@pytest.mark.parametrize("scale", [(1, 1, 1), (-1, 1, 1)])
def test_tangents_decode_a_normal_map_baked_by_cycles(scale):
    """Decoding a baked tangent-space normal with the exported frame must give the original normal."""
    from tests.support.nodes import create_material, get_output

    expected_normal = np.array([0.3, 0.4, np.sqrt(0.75)])
    plane = add_primitive("plane")
    for corner in plane.data.uv_layers[0].uv:
        corner.vector = corner.vector.yx
    plane.scale = scale
    target = bpy.data.images.new("Target", 4, 4, float_buffer=True, is_data=True)

    def build_shader(tree):
        tree.tree.nodes.active = tree.add_texture(target).node
        return tree.BsdfDiffuse(
            Normal=tree.VectorMath(get_output(tree.NewGeometry(), "Normal"), expected_normal - (0, 0, 1))
        )

    plane.data.materials.append(create_material(build_shader))
    bpy.context.scene.render.engine, bpy.context.scene.cycles.samples = "CYCLES", 1
    bpy.ops.object.bake(type="NORMAL", margin=0)
    texel = 2 * np.array(target.pixels[20:23]) - 1

    attributes = extract_scene(layout="position,normal,tangent,uv")[0].meshes[0].attributes
    normal, (*tangent, sign) = attributes["normal"][0], attributes["tangent"][0]
    assert np.allclose(
        texel @ [tangent, np.cross(normal, tangent) * sign, normal], expected_normal, atol=1e-3
    )


@pytest.mark.parametrize("value", [2**24, -(2**24), 2**24 - 1])
def test_integer_attribute_within_float32_range_is_exact(value):
    add_mesh_object(*QUAD).data.attributes.new("_id", "INT", "POINT").data[0].value = value
    assert extract_point_values("_id")[0].tolist() == [value]


@pytest.mark.parametrize("value", [2**24 + 1, -(2**24) - 1, 2**31 - 1, -(2**31)])
@pytest.mark.parametrize("domain", ["POINT", "FACE", "CORNER"])
def test_integer_attribute_beyond_float32_range_is_rejected(domain, value):
    add_mesh_object(*QUAD).data.attributes.new("_id", "INT", domain).data[0].value = value
    with pytest.raises(MeshpackError, match=str(value)) as raised:
        extract_scene()
    assert (raised.value.faults[0].code, raised.value.faults[0].place) == ("integer-precision", "Shape._id")
    assert list(extract_scene(layout="position")[0].meshes[0].attributes) == ["position"]
