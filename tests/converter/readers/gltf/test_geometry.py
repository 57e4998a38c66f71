import sys

import meshopt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.command import expect_error
from tests.support.gltf_files import TRIANGLE, GltfBuilder, get_world_corners, make_triangle_builder
from tests.support.requirements import require_module

QUAD = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
FOLD = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
FOLD_INDICES = [0, 1, 2, 0, 3, 1]


def get_corner_values(scene, name):
    (mesh,) = scene.meshes
    return mesh.attributes[name][mesh.indices]


@pytest.mark.parametrize(
    ("mode", "indices", "expected"),
    [
        (4, [2, 1, 3], [2, 1, 3]),
        (5, None, [0, 1, 2, 1, 3, 2]),
        (5, [0, 1, 2, 2, 1, 1, 1, 3, 2], [0, 1, 2, 1, 3, 2]),
        (6, [0, 1, 3, 2], [0, 1, 3, 0, 3, 2]),
    ],
)
def test_triangle_lists_strips_and_fans(tmp_path, mode, indices, expected):
    scene = make_triangle_builder(mode=mode, indices=indices, POSITION=QUAD).load_scene(tmp_path)
    assert_array_equal(get_corner_values(scene, "position"), np.take(QUAD, expected, axis=0))
    assert scene.vertex_count == len(set(expected))


def test_points_and_lines_give_one_warning(tmp_path):
    builder = make_triangle_builder()
    builder.document["meshes"][0]["primitives"] += [builder.make_primitive(mode=mode) for mode in range(4)]
    assert builder.load_scene(tmp_path, ["gltf-primitive-skipped"]).triangle_count == 1


@pytest.mark.parametrize(
    ("dtype", "is_normalized", "stored", "expected"),
    [
        ("i1", True, [-128, -127, 127], [-1, -1, 1]),
        ("u1", True, [0, 51, 255], [0, 0.2, 1]),
        ("i2", True, [-32768, 0, 32767], [-1, 0, 1]),
        ("u2", True, [0, 13107, 65535], [0, 0.2, 1]),
        ("i2", False, [-300, 0, 7], [-300, 0, 7]),
    ],
)
def test_component_types(tmp_path, dtype, is_normalized, stored, expected):
    builder = GltfBuilder()
    accessor = builder.add_accessor(stored, dtype, normalized=is_normalized)
    builder.add_node("Triangle", mesh=builder.add_mesh(_VALUE=accessor))
    assert_allclose(get_corner_values(builder.load_scene(tmp_path), "_VALUE")[:, 0], expected, rtol=1e-6)


def test_interleaved_accessors_of_several_meshes(tmp_path):
    builder = GltfBuilder()
    for name, offset in ("A", 0), ("B", 5):
        rows = np.hstack([np.add(TRIANGLE, offset), np.eye(3, 2), np.full((3, 1), np.nan)]).astype("f4")
        view = builder.add_view(rows.tobytes()[:-4], byteStride=24)  # The last element needs no padding.
        positions = builder.add_accessor(rows[:, :3], bufferView=view)
        uvs = builder.add_accessor(rows[:, 3:5], bufferView=view, byteOffset=12)
        builder.add_node(name, mesh=builder.add_mesh(POSITION=positions, TEXCOORD_0=uvs))
    for mesh, offset in zip(builder.load_scene(tmp_path).meshes, (0, 5), strict=True):
        assert_array_equal(mesh.attributes["position"], np.add(TRIANGLE, offset))
        assert_array_equal(mesh.attributes["uv"], np.eye(3, 2))


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_accessor(tmp_path, has_base):
    builder = make_triangle_builder(_VALUE=[1, 2, 3])
    accessor = builder.document["accessors"][1]
    accessor["sparse"] = {
        "count": 1,
        "indices": {
            "bufferView": builder.add_view(bytes([9, 9, 1, 0])),
            "byteOffset": 2,
            "componentType": 5123,
        },
        "values": {"bufferView": builder.add_view(np.float32([0, 7]).tobytes()), "byteOffset": 4},
    }
    if not has_base:
        del accessor["bufferView"]
    values = get_corner_values(builder.load_scene(tmp_path), "_VALUE")[:, 0]
    assert values.tolist() == ([1, 7, 3] if has_base else [0, 7, 0])


def test_meshes_that_share_an_accessor_keep_only_their_vertices(tmp_path):
    builder = GltfBuilder()
    positions = builder.add_accessor([*QUAD, [50, 50, 50]])
    index_lists = {"A": [3, 2, 1], "B": [0, 1, 2]}
    for name, indices in index_lists.items():
        builder.add_node(name, mesh=builder.add_mesh(indices=indices, POSITION=positions))
    scene = builder.load_scene(tmp_path, transforms="instance")
    assert scene.vertex_counts.tolist() == [3, 3]
    for name, corners in get_world_corners(scene).items():
        assert_array_equal(corners, np.take(QUAD, index_lists[name], axis=0))


def test_primitives_with_different_attributes(tmp_path):
    builder = GltfBuilder()
    red, blue = (builder.add_element("materials", name=name) for name in ("Red", "Blue"))
    tilted = [[0, 0.6, 0.8]] * 3
    primitives = [
        builder.make_primitive(material=red, COLOR_0=np.eye(3), NORMAL=tilted, TANGENT=[[1, 0, 0, 1]] * 3),
        builder.make_primitive(material=red, COLOR_0=np.full((3, 4), 0.5)),
        builder.make_primitive(material=blue),
    ]
    builder.add_node("Mixed", mesh=builder.add_element("meshes", primitives=primitives))
    scene = builder.load_scene(tmp_path)
    submeshes = [(submesh.material.name, submesh.index_count) for submesh in scene.meshes[0].submeshes]
    assert submeshes == [("Red", 6), ("Blue", 3)]
    assert list(scene.meshes[0].attributes) == ["position", "normal", "color"]
    assert get_corner_values(scene, "color")[::3].tolist() == [[1, 0, 0, 1], [0.5] * 4, [1] * 4]
    assert_allclose(get_corner_values(scene, "normal")[::3], [tilted[0], [0, 0, 1], [0, 0, 1]], atol=1e-6)


def test_absent_normals_are_flat_also_in_morph_targets(tmp_path):
    targets = [{"POSITION": [[0, 0, 0], [0, 0, 0], [0, -1, -1], [0, 0, 0]]}]
    builder = make_triangle_builder(indices=FOLD_INDICES, POSITION=FOLD, targets=targets)
    (mesh,) = builder.load_scene(tmp_path, animation=True).meshes
    assert mesh.attributes["normal"][mesh.indices].tolist() == [[0, 0, 1]] * 3 + [[0, 1, 0]] * 3
    assert mesh.morphs[0].normal[mesh.indices].tolist() == [[0, 1, -1]] * 3 + [[0, 0, 0]] * 3


def test_vertex_normals_join_split_vertices(tmp_path):
    normals = [[0, 0, 1]] * 3 + [[0, 1, 0]] * 3
    builder = make_triangle_builder(POSITION=np.take(FOLD, FOLD_INDICES, axis=0), NORMAL=normals)
    scene = builder.load_scene(tmp_path, normals="vertex")
    assert scene.vertex_count == 4
    assert_allclose(get_corner_values(scene, "normal")[0], [0, 0.5**0.5, 0.5**0.5], atol=1e-6)


def test_srgb_colors(tmp_path):
    scene = make_triangle_builder(COLOR_0=[[0.2140411, 0, 1, 0.25]] * 3).load_scene(tmp_path, colors="srgb")
    assert_allclose(get_corner_values(scene, "color")[0], [0.5, 0, 1, 0.25], atol=1e-6)


def test_unsupported_attributes_are_skipped(tmp_path):
    builder = make_triangle_builder(_MATRIX=np.zeros((3, 16)), HEAT=[1, 2, 3])
    scene = builder.load_scene(tmp_path, ["gltf-attribute-skipped"] * 2)
    assert list(scene.meshes[0].attributes) == ["position", "normal"]


@pytest.mark.parametrize(("extension", "version"), [("EXT", 0), ("KHR", 1)])
def test_meshopt_compression(tmp_path, extension, version):
    builder = make_triangle_builder(indices=FOLD_INDICES, POSITION=FOLD)
    filtered = meshopt.encode_filter_exp(np.float32(FOLD), 16)
    streams = [
        (meshopt.encode_gltf_buffer(filtered, "ATTRIBUTES", version), "ATTRIBUTES", "EXPONENTIAL", 4, 12),
        (meshopt.encode_gltf_buffer(np.uint32(FOLD_INDICES), "INDICES"), "INDICES", "NONE", 6, 2),
    ]
    builder.binary, views = b"", builder.document["bufferViews"]
    for view, (data, mode, filter_name, count, stride) in zip(views[:], streams, strict=True):
        compression = {"mode": mode, "filter": filter_name, "count": count, "byteStride": stride}
        compression |= views[builder.add_view(data)]
        view |= {"buffer": 1, "extensions": {f"{extension}_meshopt_compression": compression}}
    builder.document["buffers"] = [{"byteLength": len(builder.binary)}, {"byteLength": 60}]
    corners = get_corner_values(builder.load_scene(tmp_path), "position")
    assert_array_equal(corners, np.take(FOLD, FOLD_INDICES, axis=0))
    builder.binary = bytes(len(builder.binary))
    with expect_error("gltf-invalid-compression"):
        builder.load_scene(tmp_path)


def make_draco_builder(data):
    builder = make_triangle_builder(indices=FOLD_INDICES, POSITION=FOLD, COLOR_0=np.zeros((4, 4)))
    builder.document["accessors"][1] |= {"componentType": 5121, "normalized": True}
    for accessor in builder.document["accessors"]:
        del accessor["bufferView"]
    compression = {"bufferView": builder.add_view(data), "attributes": {"POSITION": 1, "COLOR_0": 0}}
    builder.document["meshes"][0]["primitives"][0]["extensions"] = {"KHR_draco_mesh_compression": compression}
    return builder


def test_draco_compression(tmp_path):
    draco = require_module("DracoPy")
    faces, colors = np.reshape(FOLD_INDICES, (2, 3)), np.full((4, 4), 51, np.uint8)
    data = draco.encode(np.float32(FOLD), faces, quantization_bits=20, preserve_order=True, colors=colors)
    scene = make_draco_builder(data).load_scene(tmp_path)
    assert_allclose(get_corner_values(scene, "position"), np.take(FOLD, FOLD_INDICES, axis=0), atol=1e-5)
    assert_allclose(get_corner_values(scene, "color"), 0.2, rtol=1e-6)
    with expect_error("gltf-invalid-compression"):
        make_draco_builder(data[:20]).load_scene(tmp_path)


def test_draco_without_the_extra_needs_a_fallback(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "DracoPy", None)
    builder = make_draco_builder(b"DRACO")
    with expect_error("missing-dependency"):
        builder.load_scene(tmp_path)
    for index in 0, 2:
        builder.document["accessors"][index]["bufferView"] = index
    assert builder.load_scene(tmp_path).triangle_count == 2
