import re

import numpy as np
import pytest

import meshpack
from meshpack.model.layout import list_supported_formats
from meshpack.model.packed import Decode
from meshpack.model.vertex_formats import FORMATS
from meshpack.packing.unpack import decode_vertices
from tests.support.meshes import make_mesh, make_scene, make_triangle

RNG = np.random.default_rng(1)
DIRECTIONS = np.vstack([np.eye(3), -np.eye(3), RNG.normal(size=(294, 3))])
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)
VALUES = {
    "position": RNG.uniform(-30, 70, (300, 3)),
    "normal": DIRECTIONS,
    "tangent": np.column_stack([DIRECTIONS, RNG.choice([-1, 1], 300)]),
    "uv": RNG.uniform(-3, 500, (300, 2)),
    "color": np.column_stack([RNG.random((300, 3)), np.ones(300)]),
    "joints": RNG.integers(0, 100, (300, 4)),
    "weights": RNG.dirichlet(np.ones(4), 300),
    "_count": RNG.integers(0, 100, (300, 1)),
}
PAIRS = [
    (name, vertex_format.name)
    for name, values in VALUES.items()
    for vertex_format in list_supported_formats(name, values.shape[1])
]


def pack_mesh(mesh, layout):
    report = meshpack.Report()
    return meshpack.pack(make_scene(mesh), layout=layout, optimize=False, report=report), report


@pytest.mark.parametrize(("name", "format_name"), PAIRS)
def test_error_is_within_a_step_and_is_reported_accurately(name, format_name):
    mesh = make_mesh(range(300), **{"position": VALUES["position"], name: VALUES[name]})
    packed, report = pack_mesh(
        mesh, f"position,{name}:{format_name}".replace("position,position", "position")
    )
    values = mesh.attributes[name].astype(float)
    errors = decode_vertices(packed)[name][:, : values.shape[1]] - values
    vertex_format = FORMATS[format_name]
    if vertex_format.is_integer or vertex_format.bits[0] == 32:
        assert np.abs(errors).max() <= (1e-6 if packed.layout.attributes[-1].is_octahedral else 0)
        return
    step = (
        np.abs(values).max() / 1024
        if vertex_format.kind == "float"
        else max(np.ptp(values), 2) / vertex_format.max_codes[0]
    )
    assert np.abs(errors).max() <= step * (2 if name == "normal" else 1)
    reported = float(re.search(r"error (\S+)", report.notes[0])[1]) / (
        1000 if " mm " in report.notes[0] else 1
    )
    if name in ("normal", "tangent"):
        decoded = (values + errors)[:, :3]
        sines = np.linalg.norm(np.cross(decoded, values[:, :3]), axis=1) / np.linalg.norm(decoded, axis=1)
        assert reported == pytest.approx(np.degrees(np.arcsin(sines.max())), rel=0.02)
    else:
        assert reported == pytest.approx(np.abs(errors).max(), rel=0.02)


def test_snorm_never_writes_the_most_negative_code():
    packed, _ = pack_mesh(
        make_triangle(normal=[[-1, 0, 0], [0, 1, 0], [0, 0, -2]]), "position,normal:snorm8x4"
    )
    assert packed.get_attribute_view(packed.layout.attributes[1]).tolist() == [
        [-127, 0, 0, 0],
        [0, 127, 0, 0],
        [0, 0, -127, 0],
    ]


@pytest.mark.parametrize(("format_name", "total"), [("unorm8x4", 255), ("unorm16x4", 65535)])
@pytest.mark.parametrize("sets", [["weights"], ["weights", "weights1"]])
def test_weights_sum_exactly(format_name, total, sets):
    weights = dict(zip(sets, np.hsplit(RNG.dirichlet(np.ones(4 * len(sets)), 300), len(sets)), strict=True))
    layout = "position" + "".join(f",{name}:{format_name}" for name in sets)
    packed, _ = pack_mesh(make_mesh(range(300), position=VALUES["position"], **weights), layout)
    assert set(
        np.hstack([packed.get_attribute_view(attribute) for attribute in packed.layout.attributes[1:]]).sum(
            axis=1
        )
    ) == {total}


@pytest.mark.parametrize(
    ("name", "value", "layout", "suggestion"),
    [
        ("position", [100_000, 0, 0], "position:float16x4", "float32x3"),
        ("color", [4, 0, 0, 1], "position,color:unorm8x4", "float32x4"),
        ("joints", [256, 0, 0, 0], "position,joints:uint8x4", "uint16x4"),
        ("_id", [0.5], "position,_id:uint32", "float32"),
        ("_id", [2**32], "position,_id:uint32", "float32"),
    ],
)
def test_out_of_range_value_is_refused_with_a_format_that_fits(name, value, layout, suggestion):
    with pytest.raises(
        meshpack.MeshpackError, match=rf"Mesh\.{name}: .* out of range .*'{name}:{suggestion}'"
    ):
        pack_mesh(make_triangle(**{name: [np.zeros(len(value)), value, value]}), layout)


def test_uvs_within_the_image_need_no_decode():
    packed, _ = pack_mesh(make_triangle(uv=[[0.25, 0.25], [0.5, 0.25], [0.25, 0.5]]), "compact")
    assert packed.decodes["uv"] == Decode(scale=(1, 1, 1, 1), offset=(0, 0, 0, 0))
