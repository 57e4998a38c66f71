"""OBJ syntax variants produce the same scene. Syntax errors report the line number."""

import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.core.diagnostics import MeshpackError
from meshpack.readers.obj import lines, parser
from tests.support.meshes import get_triangle_set
from tests.support.obj_files import (
    TRIANGLE,
    get_corner_values,
    get_submesh_corners,
    read_obj_text,
    read_single_mesh,
    read_submesh_corners_reference,
)

CANONICAL_OBJ = """\
o Tür
v 0 0 -0.5
v 1.5 0 0
v 1.5 2.25 0
v 0 2.25 0
vt 0.25 0.5
vt 1 0
vn 0 0.6 0.8
f 1/1/1 2/2/1 3/1/1
f 1/1/1 3/1/1 4/2/1
"""
VARIANTS = {
    "crlf": CANONICAL_OBJ.replace("\n", "\r\n"),
    "cr": CANONICAL_OBJ.replace("\n", "\r"),
    "doubled cr": CANONICAL_OBJ.replace("\n", "\r\r\n"),
    "no final newline": CANONICAL_OBJ.rstrip(),
    "tabs": CANONICAL_OBJ.replace(" ", "\t"),
    "padded": CANONICAL_OBJ.replace(" ", "   ").replace("\n", " \n\n \t"),
    "comments": "# C:\\art\\\n" + CANONICAL_OBJ.replace("\n", " # v 1, 2 / [3]\n#f 1 2 3\n"),
    "comments without whitespace": re.sub(r"(\d)\n", r"\1#9\n", CANONICAL_OBJ),
    "continued": CANONICAL_OBJ.replace(" ", " \\\n"),
    "continued with crlf": CANONICAL_OBJ.replace(" ", "\\ \n").replace("\n", "\r\n"),
    "bom": CANONICAL_OBJ.encode("utf-8-sig"),
    "utf-16": CANONICAL_OBJ.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without bom": CANONICAL_OBJ.encode("utf-16-be"),
    "dos eof marker": CANONICAL_OBJ + "\x1a\0\0",
    "uppercase keywords": re.sub(r"(?m)^\w+", lambda keyword: keyword[0].upper(), CANONICAL_OBJ),
    "decimal commas": CANONICAL_OBJ.replace(".", ","),
    "comma separators": re.sub(
        r"(?m)^v .*", lambda line: "v " + line[0][2:].replace(" ", ", "), CANONICAL_OBJ
    ),
    "short numbers": CANONICAL_OBJ.replace("0.", ".").replace(" 0 ", " 0. "),
    "signs and exponents": CANONICAL_OBJ.replace(" 1.5", " +15E-001").replace("2.25", "002.25e+00"),
    "padded indices": CANONICAL_OBJ.replace("/1", "/001"),
    "negative": CANONICAL_OBJ.replace("f 1/1/1 2/2/1 3/1/1", "f -4/-2/-1 -3/-1/-1 3/-2/1"),
    "faces first": CANONICAL_OBJ[:6]
    + CANONICAL_OBJ[CANONICAL_OBJ.index("f 1") :]
    + CANONICAL_OBJ[6 : CANONICAL_OBJ.index("f 1")],
    "w": CANONICAL_OBJ.replace("vt 1 0", "vt 1").replace("0.25 0.5", "0.25 0.5 0").replace("-0.5", "-0.5 1"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_syntax_variant_matches_canonical_file(variant):
    mesh = read_single_mesh(VARIANTS[variant])
    assert mesh.name == "Tür"
    assert get_triangle_set(mesh) == get_triangle_set(read_single_mesh(CANONICAL_OBJ))
    assert get_corner_values(mesh, "position")[:3].tolist() == [[0, 0, -0.5], [1.5, 0, 0], [1.5, 2.25, 0]]


@pytest.mark.parametrize(
    "corners", ["1/ 2/ 3/", "1// 2// 3//", "1/1/1 2/2/2 3/3/3", "1/0/0 2/0/0 3/0/0", "1.0 2.0 3.0"]
)
def test_corners_without_valid_uv_or_normal_references(corners):
    mesh = read_single_mesh(f"{TRIANGLE}f {corners}")
    assert list(mesh.attributes) == ["position", "normal"]
    assert mesh.triangle_count == 1


@pytest.mark.parametrize(
    ("line", "code", "value"),
    [
        ("v 1 2", "obj-missing-number", "found 2"),
        ("vn 1 0", "obj-missing-number", "found 2"),
        ("vt", "obj-missing-number", "found 0"),
        ("v 1 2 x", "obj-invalid-number", "'x'"),
        ("v 1 2 1_0", "obj-invalid-number", "'1_0'"),
        ("v [1 2] 3", "obj-invalid-number", "'[1'"),
        ("v 1 2 true", "obj-invalid-number", "'true'"),
        ("v 1 2 \u22123", "obj-invalid-number", "'\u22123'"),
        ("v 1,2,3", "obj-invalid-number", "'1,2,3'"),
        ("v 1,234.5 0 0", "obj-invalid-number", "'1,234.5'"),
        ("v 1,234 0 0", "obj-ambiguous-comma", "','"),
        ("v 1,5 0.5 0", "obj-ambiguous-comma", "'.'"),
        ("v 1/2 0 0", "obj-unexpected-slash", "1/2"),
        ("v\xa01 2 3", "obj-malformed-keyword", r"\xa0"),
        ("\ufeffv 1 2 3", "obj-malformed-keyword", r"\ufeff"),
        ("v-1 2 3", "obj-malformed-keyword", "'v-1'"),
        ("f 1 2 4", "index-out-of-range", "vertex index 4"),
        ("f 0 1 2", "index-out-of-range", "vertex index 0"),
        ("f -4 -2 -1", "index-out-of-range", "vertex index -4"),
        ("f 1/2 2/1 3/1", "index-out-of-range", "UV index 2"),
        ("f 1 2 1.5", "obj-invalid-index", "index 1.5"),
        ("f 1 2 4294967299", "obj-invalid-index", "index 4294967299"),
        ("f 1 2 nan", "obj-invalid-index", "index nan"),
        ("f 1,000 2 3", "obj-unexpected-comma", "1,000"),
        ("f 1/1/1/1 2 3", "obj-invalid-corner", "1/1/1/1"),
        ("f 1///1 2 3", "obj-unexpected-slash", "1///1"),
        ("f 1 / 1 2 / 1 3 / 1", "obj-unexpected-slash", "1 / 1"),
        ("f 1/ 1 2/ 1 3/ 1", "obj-invalid-corner", "1/ 1"),
    ],
)
@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
def test_syntax_error_reports_line_and_value(line, code, value, block_bytes, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    with pytest.raises(MeshpackError) as raised:
        read_obj_text(f"# note\r\n\n{TRIANGLE}vt 0 \\\n 0\n{line}\nf 1 2 3\n")
    (error,) = raised.value.faults
    assert value in error.cause
    assert (error.code, error.file[-9:], error.place, bool(error.remedy)) == (
        code,
        "model.obj",
        "line 8",
        True,
    )


def test_shift_jis_trail_byte_is_not_line_continuation():
    (mesh,) = read_obj_text(f"{TRIANGLE}g 表\nf 1 2 3\nf 1 \\\n 3 2\n".encode("cp932")).scene.meshes
    assert mesh.triangle_count == 2


def test_one_unambiguous_decimal_comma_applies_to_whole_file():
    mesh = read_single_mesh("v 0,000 0,000 0,000\nv 1,234 0,000 0,000\nv 0,000 1,000 0,000\nf 1 2 3")
    assert mesh.attributes["position"][1, 0] == np.float32(1.234)


def test_non_utf8_names_stay_distinct():
    result = read_obj_text(f"{TRIANGLE}g Tür\nf 1 2 3\ng Tör\nf 1 2 3\n".encode("latin-1"))
    assert [mesh.name for mesh in result.scene.meshes] == ["T\ufffdr", "T\ufffdr.001"]
    assert [warning.code for warning in result.warnings] == ["obj-name-encoding"]


def test_triangle_limit_stops_parsing(monkeypatch):
    monkeypatch.setattr(parser, "MAX_TRIANGLES", 3)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1)
    read_obj_text(TRIANGLE + "f 1 2 3\n" * 3)
    with pytest.raises(MeshpackError, match="limit of 3") as raised:
        read_obj_text(TRIANGLE + "f 1 2 3\n" * 4 + "v never parsed\n")
    assert raised.value.faults[0].code == "too-many-triangles"


def generate_obj_text(rng):
    def generate_number():
        value = rng.uniform(-9, 9)
        return rng.choice([f"{value:.4f}"] * 20 + [f"{value:+e}", repr(value), f"{value:09.5f}"])

    def format_index(keyword, index):
        return str(rng.choice([index + 1, index - counts[keyword]]))

    def generate_corner(point_index, corner_format):
        uv, normal = (format_index(keyword, rng.randrange(counts[keyword])) for keyword in ("vt", "vn"))
        return (corner_format or rng.choice(corner_formats)).format(
            format_index("v", point_index), uv, normal
        )

    counts, corner_formats, statements = (
        {"v": 0, "vt": 0, "vn": 0},
        ["{}", "{}/{}", "{0}//{2}", "{}/{}/{}"],
        [],
    )
    file_format = rng.choice([*corner_formats, None])
    for keyword in [*["v"] * 4, "vt", "vn", *rng.choices([*counts, *"ffffgs", "usemtl"], k=30), "f"]:
        if keyword in counts:
            counts[keyword] += 1
            tokens = [generate_number() for _ in range(2 if keyword == "vt" else 3)]
        elif keyword == "f":
            tokens = [
                generate_corner(point_index, file_format)
                for point_index in rng.sample(range(counts["v"]), rng.choice([3, 4]))
            ]
        else:
            tokens = [rng.choice(["off", "1", "2"] if keyword == "s" else "abc")]
        separator = rng.choice([" "] * 8 + ["\t", "  ", " \\\n"])
        statements.append(rng.choice([""] * 20 + [" ", "\n", "# f\n"]) + separator.join([keyword, *tokens]))
        statements.append(rng.choice(["\n"] * 8 + ["\r\n", " \n", " # v 1\n"]))
    return "".join(statements)


@given(st.integers(), st.sampled_from([1, 100, 1 << 20]))
def test_matches_reference_reader(seed, block_bytes):
    text = generate_obj_text(random.Random(seed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", block_bytes)
        actual = get_submesh_corners(read_obj_text(text).scene)
    expected = read_submesh_corners_reference(text)
    assert actual.keys() == expected.keys()
    for key, rows in actual.items():
        np.testing.assert_array_equal(rows[:, :5], np.array(expected[key])[:, :5])
        np.testing.assert_allclose(rows[:, 5:], np.array(expected[key])[:, 5:], atol=2e-4)
