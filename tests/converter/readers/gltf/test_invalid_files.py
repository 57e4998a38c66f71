import copy
import random
from functools import reduce
from operator import getitem

import pytest

import meshpack
from meshpack.core.report import Report
from tests.support.assets import write_file
from tests.support.command import expect_error
from tests.support.gltf_files import WOOD_PNG, make_feature_builder, make_triangle_builder
from tests.support.gltf_mutation import check_round_trip, mutate_builder
from tests.support.platforms import requires_symlinks

ZERO_FILLED = {"componentType": 5126, "type": "VEC3", "count": 3_000_000_000}


@pytest.mark.parametrize(
    ("json_path", "value", "code", "location"),
    [
        (("asset", "version"), "1.0", "gltf-unsupported-version", "asset"),
        (("asset", "minVersion"), "2.1", "gltf-unsupported-version", "asset"),
        (("accessors", 3, "count"), 4, "gltf-out-of-bounds", "accessors[3]"),
        (("accessors", 3, "count"), 2, "gltf-count-mismatch", "accessors[4]"),
        (("accessors", 3, "count"), True, "gltf-invalid-value", "accessors[3].count"),
        (("accessors", 3, "byteOffset"), -4, "gltf-invalid-value", "accessors[3].byteOffset"),
        (("accessors", 3, "type"), "VEC2", "gltf-invalid-accessor", "accessors[3]"),
        (("accessors", 3), ZERO_FILLED, "gltf-too-large", "accessors[3]"),
        (("accessors", 0, "count"), 2, "index-out-of-range", "accessors[0].sparse.indices"),
        (("accessors", 0, "sparse", "count"), 2, "gltf-out-of-bounds", "accessors[0].sparse.indices"),
        (("bufferViews", 5, "byteStride"), 8, "gltf-invalid-accessor", "accessors[3]"),
        (("bufferViews", 5, "byteOffset"), 1 << 40, "gltf-out-of-bounds", "bufferViews[5]"),
        (("buffers",), [{"byteLength": 1 << 20}], "gltf-out-of-bounds", "buffers[0]"),
        (("buffers",), [{"byteLength": 1, "uri": "data:;base64,A"}], "gltf-invalid-data-uri", "buffers[0]"),
        (("nodes", 0, "mesh"), 2, "gltf-invalid-reference", "nodes[0].mesh"),
        (("nodes", 0, "children"), [2], "gltf-invalid-hierarchy", "nodes[0]"),
        (("nodes", 0, "children"), [0], "gltf-invalid-hierarchy", "nodes[1]"),
        (("nodes", 1, "scale"), [1, 1], "gltf-invalid-value", "nodes[1].scale"),
        (("nodes", 1, "scale"), [3e38] * 3, "non-finite-transform", "Prop/Mesh_1#1"),
        (("meshes", 1, "primitives", 0, "mode"), 4, "gltf-count-mismatch", "meshes[1].primitives[0]"),
        (
            ("animations", 0, "samplers", 0, "interpolation"),
            "CUBICSPLINE",
            "gltf-count-mismatch",
            "accessors[14]",
        ),
    ],
)
def test_invalid_member(tmp_path, json_path, value, code, location):
    builder = make_feature_builder()
    reduce(getitem, json_path[:-1], builder.document)[json_path[-1]] = value
    with expect_error(code) as raised:
        builder.load_scene(tmp_path, animation=True)
    assert (raised.value.faults[0].file, raised.value.faults[0].place) == (
        str(tmp_path / "model.glb"),
        location,
    )


@pytest.mark.parametrize(
    ("arguments", "code"),
    [({"indices": [0, 1, 3]}, "index-out-of-range"), ({"_HEAT": [0, float("nan"), 0]}, "gltf-non-finite")],
)
def test_invalid_vertex_data(tmp_path, arguments, code):
    with expect_error(code):
        make_triangle_builder(**arguments).load_scene(tmp_path)


@pytest.mark.parametrize(("times", "code"), [([1, 0], "gltf-invalid-key-times"), ([0, 1e9], "clip-too-long")])
def test_invalid_key_times(tmp_path, times, code):
    builder = make_triangle_builder()
    builder.add_animation("Move", (0, "scale", "LINEAR", times, [[1, 1, 1], [2, 2, 2]]))
    with expect_error(code):
        builder.load_scene(tmp_path, animation=True)


def test_resampled_clips_and_instances_count_toward_the_limit(tmp_path):
    builder = make_triangle_builder(targets=[{}] * 100)
    builder.add_animation("Long", (0, "weights", "LINEAR", [0, 8000], [0] * 100 + [1] * 100))
    with expect_error("gltf-too-large"):
        builder.load_scene(tmp_path, animation=True)
    attributes = {"TRANSLATION": builder.add_element("accessors", **{**ZERO_FILLED, "count": 1_000_000})}
    builder.document["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    with expect_error("gltf-too-large"):
        builder.load_scene(tmp_path)


def test_unknown_extension_is_an_error_only_if_required(tmp_path):
    builder = make_triangle_builder()
    builder.document["extensionsUsed"] = ["KHR_materials_unlit", "ACME_hair"]
    report = Report()
    meshpack.load(builder.write_file(tmp_path / "a.glb"), report=report)
    assert ["ACME_hair" in note for note in report.notes] == [True]
    builder.document["extensionsRequired"] = builder.document["extensionsUsed"]
    with expect_error("gltf-unsupported-extension") as raised:
        builder.load_scene(tmp_path)
    assert "ACME_hair" in str(raised.value)
    assert "KHR_materials_unlit" not in str(raised.value)


def test_every_truncated_glb_is_an_error(tmp_path):
    path = make_triangle_builder().write_file(tmp_path / "a.glb")
    data = path.read_bytes()
    for length in (*range(24), *range(24, len(data), 37)):
        path.write_bytes(data[:length])
        with expect_error("gltf-invalid-container"):
            meshpack.load(path)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("version https://git-lfs.github.com/spec/v1\n", "gltf-lfs-pointer"),
        ('{"asset": {"version": "2.0"},}', "json-trailing-comma"),
        ("[]", "gltf-invalid-value"),
        ("{}", "gltf-invalid-value"),
    ],
)
def test_invalid_text(tmp_path, text, code):
    with expect_error(code):
        meshpack.load(write_file(tmp_path / "a.gltf", text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark(tmp_path, encoding):
    path = make_triangle_builder().write_file(tmp_path / "a.gltf")
    path.write_bytes(path.read_text().encode(encoding))
    assert meshpack.load(path).triangle_count == 1


@pytest.mark.parametrize(
    "uri",
    [
        "https://host.invalid/a.bin",
        "file:///a.bin",
        "/a.bin",
        "%2Fa.bin",
        "C:\\a.bin",
        "\\\\host.invalid\\a",
        "a%00",
        "",
    ],
)
@pytest.mark.parametrize("table", ["buffers", "images"])
def test_uri_must_be_relative(tmp_path, table, uri):
    builder = make_feature_builder()
    builder.document[table] = [{"uri": uri, "byteLength": len(builder.binary)}]
    with expect_error("gltf-unsupported-uri"):
        builder.load_scene(tmp_path)


def test_external_files_are_dependencies_under_the_asset_root(tmp_path):
    builder = make_feature_builder()
    builder.document["images"] = [{"uri": "../wood%20%C3%A9.png"}]
    path = builder.write_file(tmp_path / "model/a.gltf", "..\\a b.bin")
    files = [
        write_file(tmp_path / "a b.bin", builder.binary),
        write_file(tmp_path / "wood é.png", WOOD_PNG),
    ]
    with expect_error("file-outside-asset-root"):
        meshpack.load(path, asset_root=path.parent)
    report = Report()
    meshpack.load(path, asset_root=tmp_path, report=report)
    assert [input_path.resolve() for input_path in report.inputs[1:]] == [file.resolve() for file in files]
    with expect_error("image-outside-asset-root"):
        meshpack.load(builder.write_file(path), asset_root=path.parent, report=report)


@requires_symlinks
def test_link_does_not_lead_a_buffer_out_of_the_asset_root(tmp_path):
    builder = make_triangle_builder()
    path = builder.write_file(tmp_path / "model/a.gltf", "a.bin")
    path.with_name("a.bin").symlink_to(write_file(tmp_path / "private.bin", builder.binary))
    with expect_error("file-outside-asset-root"):
        meshpack.load(path, asset_root=path.parent)


@pytest.mark.filterwarnings("error")
def test_mutated_files_give_an_error_or_a_valid_output(tmp_path):
    original, rng, error_count = make_feature_builder(), random.Random(0), 0
    for _ in range(100):
        builder = copy.deepcopy(original)
        mutate_builder(builder, rng)
        error_count += not check_round_trip(builder.write_file(tmp_path / "a.glb"), rng)
    assert 15 < error_count < 85


@pytest.mark.parametrize(
    "members",
    [{"name": "x" * 100_000}, {"primitives": [{"attributes": {"POSITION": 0}, "targets": [{}] * 5000}]}],
)
def test_copies_of_names_and_morph_weights_count_toward_the_limit(tmp_path, members):
    builder = make_triangle_builder()
    builder.document["meshes"][0] |= members
    builder.document["nodes"] = [{"mesh": 0}] * 4000
    with expect_error("gltf-too-large"):
        builder.load_scene(tmp_path, animation=True)
