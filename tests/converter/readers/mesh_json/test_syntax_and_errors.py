"""JSON syntax variants produce the same scene. Errors report a code, a location and the value."""

import json

import numpy as np
import pytest

import meshpack
from meshpack.readers import mesh_json
from meshpack.readers.mesh_json import arrays, elements
from tests.support.meshes import make_grid, make_scene
from tests.support.strategies import get_scene_contents

CANONICAL_JSON = """{
  "Würfel 箱": {
    "vertices": [
      {"position": [0.0, 0.0, 0.0], "normal": [0.0, 0.0, 1.0], "color": [1.0, 0.5, 0.0, 1.0], "_id": [7.0]},
      {"position": [1.0, 0.0, 0.0], "normal": [0.0, 0.0, 1.0], "color": [1.0, 0.5, 0.0, 1.0], "_id": [8.0]},
      {"position": [0.0, 1.0, 0.0], "normal": [0.0, 0.0, 1.0], "color": [1.0, 0.5, 0.0, 1.0], "_id": [9.0]}
    ],
    "indices": [0, 1, 2]
  }
}"""


@pytest.fixture
def load_text(tmp_path):
    def load_text(text):
        (tmp_path / "mesh.json").write_bytes(text if isinstance(text, bytes) else text.encode())
        return meshpack.load(tmp_path / "mesh.json")

    return load_text


def replace_text(old, new, count=1):
    assert old in CANONICAL_JSON
    return CANONICAL_JSON.replace(old, new, count)


def insert_member(text):
    return replace_text('"indices"', f'{text}, "indices"')


VARIANTS = {
    "crlf and tabs": CANONICAL_JSON.replace("\n", "\r\n").replace("  ", "\t"),
    "minified": json.dumps(json.loads(CANONICAL_JSON), separators=(",", ":")),
    "indented and sorted": json.dumps(json.loads(CANONICAL_JSON), indent=4, sort_keys=True),
    "spaces before colons": CANONICAL_JSON.replace('":', '" :').replace(",", " ,"),
    "byte-order mark": CANONICAL_JSON.encode("utf-8-sig"),
    "utf-16": CANONICAL_JSON.encode("utf-16"),
    "utf-16 without a byte-order mark": CANONICAL_JSON.encode("utf-16-be"),
    "integers": CANONICAL_JSON.replace(".0", ""),
    "exponents": CANONICAL_JSON.replace("1.0", "10E-1").replace("0.5", "0.05e+1").replace("[0.0", "[-0"),
    "float indices": replace_text("[0, 1, 2]", "[0.0, 1e0, 2.0]"),
    "one vertex with reordered keys": replace_text(
        '"position": [1.0, 0.0, 0.0], "normal": [0.0, 0.0, 1.0]',
        '"normal": [0.0, 0.0, 1.0], "position": [1.0, 0.0, 0.0]',
    ),
    "one colour as RGB": replace_text("0.5, 0.0, 1.0]", "0.5, 0.0]"),
    "all colours as RGB": replace_text("0.5, 0.0, 1.0]", "0.5, 0.0]", 3),
    "scalar custom attribute": replace_text("[8.0]", "8"),
    "$schema": '{"$schema": "mesh.schema.json",' + CANONICAL_JSON[1:],
}


@pytest.mark.parametrize("name", VARIANTS)
def test_syntax_variant_matches_canonical_file_on_fast_path(name, load_text, monkeypatch):
    expected = get_scene_contents(load_text(CANONICAL_JSON))
    monkeypatch.delattr(elements, "_validate_elements")
    assert get_scene_contents(load_text(VARIANTS[name])) == expected


def test_values_are_parsed_exactly(load_text):
    (mesh,) = load_text(replace_text('"normal"', '"norm\\u0061l"')).meshes
    assert mesh.name == "Würfel 箱"
    assert mesh.attributes["position"].tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    assert mesh.attributes["normal"].tolist() == [[0, 0, 1]] * 3
    assert mesh.attributes["_id"].tolist() == [[7], [8], [9]]


INVALID_DOCUMENTS = [
    ("", "json-empty", "line 1"),
    ("[]", "invalid-type", "[]"),
    ("{}", "no-meshes", "mesh.json"),
    (CANONICAL_JSON[:200], "json-truncated", "line 5"),
    (CANONICAL_JSON[:-1], "json-truncated", "line 10"),
    (CANONICAL_JSON + CANONICAL_JSON, "json-extra-data", "line 10"),
    (CANONICAL_JSON.replace("箱", "").encode("cp1252"), "json-encoding", "line 2: byte 0xFC"),
    ("// mine\n" + CANONICAL_JSON, "json-comment", "line 1, column 1"),
    (replace_text("[8.0]},", "[8.0]}, /* x */"), "json-comment", "line 5, column 110"),
    (replace_text("[9.0]}", "[9.0]},"), "json-trailing-comma", "column"),
    (replace_text("1, 2]", "1, 2,]"), "json-trailing-comma", "column"),
    (replace_text("[8.0]},", "[8.0]}"), "json-missing-delimiter", "line 6, column 7"),
    (replace_text('"indices"', "'indices'"), "json-invalid-quote", "line 8, column 5"),
    (replace_text('"indices"', "indices"), "json-unquoted-key", "line 8"),
    (replace_text("0.5", ".5"), "json-invalid-number", "line 4"),
    (replace_text("0.5", "0.5f"), "json-invalid-number", "line 4"),
    (replace_text("0.5", "0,5"), "invalid-array-length", "vertices[0].color"),
    (replace_text("[8.0]", "[NaN]"), "json-non-finite", "箱.vertices[1]._id[0]: NaN"),
    (
        replace_text("[1.0, 0.0, 0.0]", "[1e39, 0.0, 0.0]"),
        "float32-overflow",
        "vertices[1].position[0]: 1e+39",
    ),
    (replace_text("[1.0, 0.0, 0.0]", '["1", 0.0, 0.0]'), "invalid-type", 'vertices[1].position[0]: "1"'),
    (replace_text("[1.0, 0.0, 0.0]", "[true, 0.0, 0.0]"), "invalid-type", "position[0]: true"),
    (replace_text("[1.0, 0.0, 0.0]", '{"x": 1, "y": 0, "z": 0}'), "invalid-type", "vertices[1].position: {"),
    (replace_text("[1.0, 0.0, 0.0]", "[1.0, 0.0]"), "invalid-array-length", "vertices[1].position"),
    (replace_text("[8.0]", "[]"), "invalid-array-length", "vertices[1]._id"),
    (replace_text("[8.0]", "[8, 8]"), "inconsistent-attributes", "vertices[1]._id: length 2"),
    (replace_text(', "_id": [9.0]', ""), "inconsistent-attributes", "vertices[2]._id"),
    (replace_text('"_id": [9.0]', '"_id": [9.0], "_id": [9.0]'), "json-duplicate-key", "vertices[2]._id"),
    (replace_text('"normal"', '"normals"'), "unknown-key", "vertices[0].normals: unknown key. Use 'normal'"),
    (replace_text('"position"', '"Position"', 3), "unknown-key", "'position'"),
    (replace_text('"indices"', '"indexes"'), "unknown-key", "箱.indexes: unknown key. Use 'indices'"),
    (replace_text("1, 2]", "1.5, 2]"), "invalid-type", "indices[1]: 1.5"),
    (replace_text("1, 2]", "-1, 2]"), "value-out-of-range", "indices[1]: -1"),
    (replace_text("1, 2]", "1, 3]"), "index-out-of-range", "indices[2]: index 3"),
    (replace_text("1, 2]", "1]"), "incomplete-triangle", "count 2"),
    (replace_text("[0, 1, 2]", "[[0, 1, 2]]"), "invalid-type", "indices[0]: [0, 1, 2]"),
    (CANONICAL_JSON[:-1] + "," + CANONICAL_JSON[1:], "json-duplicate-key", "Würfel 箱"),
    (replace_text("Würfel", "\\ud800"), "json-unpaired-surrogate", "U+D800"),
    (replace_text("Würfel", "\\u0000"), "invalid-string", "NUL"),
    (json.dumps(json.loads(CANONICAL_JSON)["Würfel 箱"]), "unnamed-mesh", "vertices"),
    (
        insert_member('"submeshes": [{"first_index": 0, "index_count": 6}]'),
        "invalid-submesh-range",
        "submeshes[0]",
    ),
    (insert_member('"submeshes": [{"first_index": 0, "index_count": 0}]'), "invalid-submesh-range", "0 of 3"),
    (insert_member('"space": {"up": "y"}'), "parallel-axes", "箱.space"),
    (insert_member('"rig": "C:\\assets"'), "json-invalid-escape", "line 8"),
    (
        insert_member('"morphs": [{"name": "a", "vertices": []}]'),
        "morph-count-mismatch",
        "morphs[0].vertices",
    ),
    (insert_member('"space": ' + "[" * 100 + "]" * 100), "json-too-deep", "64"),
    ("[" * 100_000, "json-too-deep", "64"),
    (replace_text("0.5", "5" * 5000), "json-number-too-long", "digits"),
]


@pytest.mark.parametrize(
    ("text", "code", "detail"), INVALID_DOCUMENTS, ids=[code for _, code, _ in INVALID_DOCUMENTS]
)
def test_error_has_code_and_location(text, code, detail, load_text):
    with pytest.raises(meshpack.MeshpackError) as raised:
        load_text(text)
    assert raised.value.faults[0].code == code
    assert detail in str(raised.value.faults[0])
    assert all(error.file.endswith("mesh.json") and error.remedy for error in raised.value.faults)


def test_errors_of_several_meshes_are_reported_together(load_text):
    mesh = json.loads(CANONICAL_JSON)["Würfel 箱"]
    with pytest.raises(meshpack.MeshpackError) as raised:
        load_text(
            json.dumps(
                {"A": mesh | {"indices": [0, 1, 9]}, "B": mesh | {"colour": 1}, "C": mesh | {"indices": [0]}}
            )
        )
    assert {error.place for error in raised.value.faults} == {"A.indices[2]", "B.colour", "C.indices"}


def test_error_in_later_block_has_absolute_vertex_index(load_text, tmp_path):
    meshpack.save(make_scene(make_grid(100, 100)), tmp_path / "grid.json")
    lines = (tmp_path / "grid.json").read_text().splitlines()
    lines[3 + 9876] = lines[3 + 9876].replace('"normal": [0.0,', '"normal": [')
    with pytest.raises(meshpack.MeshpackError, match=r"Mesh\.vertices\[9876\]\.normal: .* 2"):
        load_text("\n".join(lines))


def test_triangle_limit_is_enforced(load_text, monkeypatch):
    monkeypatch.setattr(mesh_json, "MAX_TRIANGLES", 1)
    with pytest.raises(meshpack.MeshpackError, match="limit of 1") as raised:
        load_text(replace_text("[0, 1, 2]", "[0, 1, 2, 0, 1, 2]"))
    assert raised.value.faults[0].code == "too-many-triangles"


def test_meshes_are_converted_to_space_of_first_mesh(load_text):
    mesh = json.loads(CANONICAL_JSON)["Würfel 箱"]
    instance = {"matrix": [[1, 0, 0, 0], [0, 1, 0, 5], [0, 0, 1, 0], [0, 0, 0, 1]]}
    y_up_mesh = mesh | {"space": {"up": "y", "forward": "-z"}, "instances": [instance]}
    scene = load_text(json.dumps({"A": mesh, "B": y_up_mesh, "C": mesh}))
    assert (scene.mesh_names, len(scene.nodes)) == (("A", "B", "C"), 1)
    assert scene.meshes[1].attributes["position"].tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 1]]
    assert scene.meshes[1].instances.matrices[0, :3, 3].tolist() == [0, 0, 5]
    assert scene.meshes[2].attributes["position"].tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("material", "flags"),
    [
        ({}, 0x0E),
        ({"base_color": [1, 1, 1, 0.5]}, 0x0B),
        ({"base_color": [1, 1, 1, 0.5], "alpha_cutoff": 0.5}, 0x0E),
        ({"render_state": {"alpha_blending": True, "face_culling": False}}, 0x03),
    ],
)
def test_default_render_state_depends_on_alpha(material, flags, load_text):
    scene = load_text(
        insert_member(
            f'"submeshes": [{json.dumps({"first_index": 0, "index_count": 3, "material": material})}]'
        )
    )
    assert scene.materials[0].render_state.flags == flags


@pytest.mark.parametrize("literal", ["16777217", "-16777217", "16777217.0", "123456790", str(2**53 + 1)])
def test_inexact_custom_integer_is_rejected(literal, load_text):
    with pytest.raises(meshpack.MeshpackError) as raised:
        load_text(replace_text("[8.0]", f"[{literal}]"))
    (error,) = raised.value.faults
    assert (error.code, error.place) == ("inexact-integer", "Würfel 箱.vertices[1]._id")
    assert literal.removesuffix(".0") in error.cause


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("16777216", 2**24),
        ("16777218", 2**24 + 2),
        ("123456790.0", 123456792),
        ("6.02214076e23", np.float32(6.02214076e23)),
    ],
)
def test_exact_integer_and_shortest_float32_decimal_are_accepted(literal, expected, load_text):
    assert load_text(replace_text("[8.0]", f"[{literal}]")).meshes[0].attributes["_id"][1, 0] == expected


@pytest.mark.parametrize("scale", [None, 2])
def test_distant_mesh_is_stored_relative_to_instance_matrix(scale, load_text):
    positions = np.array([[0.01, 0.02, 0.03], [2.04, 0.05, 0], [0, 1.96, 0.07]]) + np.array(
        [500_000, 4_000_000, 0]
    )
    mesh = {"vertices": [{"position": position} for position in positions.tolist()], "indices": [0, 1, 2]}
    if scale:
        mesh["instances"] = [{"matrix": np.diag([scale, scale, scale, 1]).tolist()}]
    near_mesh, distant_mesh = load_text(json.dumps(json.loads(CANONICAL_JSON) | {"Distant": mesh})).meshes
    (matrix,) = distant_mesh.instances.matrices.astype(np.float64)
    actual = distant_mesh.attributes["position"] @ matrix[:3, :3].T + matrix[:3, 3]
    np.testing.assert_allclose(actual, positions * (scale or 1), rtol=0, atol=1e-6)
    assert near_mesh.instances is None


def test_small_meshes_are_parsed_in_one_batch(load_text, monkeypatch):
    blocks, parse_block = [], arrays.parse_vertex_block
    monkeypatch.setattr(
        arrays, "parse_vertex_block", lambda block, *rest: blocks.append(block) or parse_block(block, *rest)
    )
    mesh = json.loads(CANONICAL_JSON)["Würfel 箱"]
    scene = load_text(json.dumps({str(index): mesh for index in range(100)}))
    assert (scene.vertex_count, len(scene.geometries), len(blocks)) == (300, 1, 1)


def test_materials_with_equal_names_and_different_values_stay_distinct(load_text):
    mesh = json.loads(CANONICAL_JSON)["Würfel 箱"]
    document = {
        str(index): mesh
        | {
            "submeshes": [
                {"first_index": 0, "index_count": 3, "material": {"name": "M", "metallic": metallic}}
            ]
        }
        for index, metallic in enumerate([0, 1, 1, 0])
    }
    scene = load_text(json.dumps(document))
    assert [material.metallic for material in scene.materials] == [0, 1]
    assert scene.primitives.materials.tolist() == [0, 1, 1, 0]
