"""CAMR, LITE, CURV and CLDR, with the sections that they refer to: the components of nodes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar, get_args

import numpy as np

from ...kernels.arrays import Floats, Integers
from ...model import components
from ...model.components import Camera, Collider, Curve, Light, Spline
from ...model.hierarchy import Hierarchy
from ...model.mpk import RECORDS, Records
from .records import (
    Choices,
    create_records,
    create_records_from_rows,
    decode_enumerations,
    encode_enumerations,
    set_ranges,
)
from .validation import Sections, check_enumerations, check_partition, check_values, get_range

Component = TypeVar("Component")

_CHOICES: dict[bytes, Choices] = {
    b"CAMR": {"type": get_args(components.CameraType)},
    b"LITE": {"type": get_args(components.LightType), "shape": get_args(components.AreaShape)},
    b"SPLN": {"type": get_args(components.SplineType)},
    b"CLDR": {"shape": get_args(components.ColliderShape)},
}
_FLAGS = {b"LITE": ("casts_shadows",), b"SPLN": ("is_cyclic",)}
_PARTITIONS = (
    (b"CURV", "spline", b"SPLN"),
    (b"SPLN", "point", b"CPNT"),
    (b"SPLN", "sample", b"CSMP"),
    (b"CLDR", "vertex", b"CVTX"),
    (b"CLDR", "index", b"CIDX"),
)


def encode_components(hierarchy: Hierarchy) -> tuple[Sections, dict[str, Integers]]:
    """Return the sections, and the NODE columns that refer to them. Equal components share a record."""
    node_count = len(hierarchy.local_matrices)
    cameras, camera_column = _deduplicate(hierarchy.cameras, node_count, _encode_cameras)
    lights, light_column = _deduplicate(hierarchy.lights, node_count, _encode_lights)
    curves, curve_column = _deduplicate(hierarchy.curves, node_count, _encode_curves)
    colliders, collider_column = _deduplicate(hierarchy.colliders, node_count, _encode_colliders)
    columns = {
        "camera": camera_column,
        "light": light_column,
        "curve": curve_column,
        "collider": collider_column,
    }
    return cameras | lights | curves | colliders, columns


def validate_components(sections: Sections) -> None:
    """Rules 9 and 11."""
    for tag, choices in _CHOICES.items():
        check_enumerations(sections, tag, choices)
        for field in _FLAGS.get(tag, ()):
            check_values(tag, field, sections[tag][field], sections[tag][field] <= 1, "0 or 1")
    for tag, noun, target in _PARTITIONS:
        check_partition(sections, tag, f"first_{noun}", sections[tag][f"{noun}_count"], target)
    colliders, indices = sections[b"CLDR"], sections[b"CIDX"]
    counts = colliders["index_count"]
    check_values(b"CLDR", "index_count", counts, counts % 3 == 0, "a multiple of 3")
    is_valid = indices < colliders["vertex_count"].repeat(counts)
    check_values(b"CIDX", "index", indices, is_valid, "less than the vertex_count of its collider")


def decode_cameras(sections: Sections) -> list[Camera]:
    return [Camera(**_decode_fields(b"CAMR", record)) for record in sections[b"CAMR"]]


def decode_lights(sections: Sections) -> list[Light]:
    return [Light(**_decode_fields(b"LITE", record)) for record in sections[b"LITE"]]


def decode_curves(sections: Sections) -> list[Curve]:
    splines = []
    for record in sections[b"SPLN"]:
        fields, points = _decode_fields(b"SPLN", record), sections[b"CPNT"][get_range(record, "point")]
        spline = Spline(
            points=points["position"],
            polyline=sections[b"CSMP"]["position"][get_range(record, "sample")],
            weights=points["weight"] if fields["type"] == "nurbs" else None,
            order=int(record["order"]),
            **fields,
        )
        splines.append(spline)
    return [Curve(tuple(splines[get_range(record, "spline")])) for record in sections[b"CURV"]]


def decode_colliders(sections: Sections) -> list[Collider]:
    return [
        Collider(
            positions=sections[b"CVTX"]["position"][get_range(record, "vertex")],
            indices=sections[b"CIDX"][get_range(record, "index")],
            **_decode_fields(b"CLDR", record),
        )
        for record in sections[b"CLDR"]
    ]


def _deduplicate(
    node_components: Mapping[int, Component],
    node_count: int,
    encode: Callable[[Sequence[Component]], Sections],
) -> tuple[Sections, Integers]:
    """Return the sections of the distinct components, and the record index of every node."""
    column, distinct = np.full(node_count, -1, np.intp), list[Component]()
    indices_by_identity: dict[int, int] = {}
    indices_by_content: dict[Hashable, int] = {}
    for node in sorted(node_components):
        component = node_components[node]
        if id(component) not in indices_by_identity:
            content = tuple(records.tobytes() for records in encode([component]).values())
            indices_by_identity[id(component)] = indices_by_content.setdefault(content, len(distinct))
            if len(indices_by_content) > len(distinct):
                distinct.append(component)
        column[node] = indices_by_identity[id(component)]
    return encode(distinct), column


def _encode_cameras(cameras: Sequence[Camera]) -> Sections:
    return {b"CAMR": _encode_fields(b"CAMR", cameras)}


def _encode_lights(lights: Sequence[Light]) -> Sections:
    return {b"LITE": _encode_fields(b"LITE", lights)}


def _encode_curves(curves: Sequence[Curve]) -> Sections:
    splines = [spline for curve in curves for spline in curve.splines]
    curve_records, spline_records = create_records(b"CURV", len(curves)), _encode_fields(b"SPLN", splines)
    set_ranges(curve_records, "spline", [len(curve.splines) for curve in curves])
    set_ranges(spline_records, "point", [len(spline.points) for spline in splines])
    set_ranges(spline_records, "sample", [len(spline.polyline) for spline in splines])
    spline_records["order"] = [spline.order for spline in splines]
    points = _encode_positions(b"CPNT", [spline.points for spline in splines])
    weights = (
        np.ones(len(spline.points)) if spline.weights is None else spline.weights for spline in splines
    )
    points["weight"] = np.concatenate([np.empty(0), *weights])
    samples = _encode_positions(b"CSMP", [spline.polyline for spline in splines])
    return {b"CURV": curve_records, b"SPLN": spline_records, b"CPNT": points, b"CSMP": samples}


def _encode_colliders(colliders: Sequence[Collider]) -> Sections:
    records = _encode_fields(b"CLDR", colliders)
    set_ranges(records, "vertex", [len(collider.positions) for collider in colliders])
    set_ranges(records, "index", [len(collider.indices) for collider in colliders])
    indices = np.concatenate([np.empty(0, np.uint32), *(collider.indices for collider in colliders)])
    return {
        b"CLDR": records,
        b"CVTX": _encode_positions(b"CVTX", [collider.positions for collider in colliders]),
        b"CIDX": indices.astype(RECORDS[b"CIDX"]),
    }


def _encode_positions(tag: bytes, arrays: Sequence[Floats]) -> Records:
    positions = np.concatenate([np.empty((0, 3), np.float32), *arrays]) + np.float32(0)  # No negative zeros.
    return create_records(tag, len(positions), position=positions)


def _list_float_fields(tag: bytes) -> list[str]:
    dtype = RECORDS[tag]
    return [field for field in dtype.names or () if dtype[field].base.kind == "f"]


def _encode_fields(tag: bytes, sources: Sequence[object]) -> Records:
    """Encode the floats, flags and enumerations, which have the same names in the model and the record."""
    fields = [*_list_float_fields(tag), *_FLAGS.get(tag, ())]
    rows = [
        {field: getattr(source, field) for field in fields} | encode_enumerations(source, _CHOICES[tag])
        for source in sources
    ]
    return create_records_from_rows(tag, rows)


def _decode_fields(tag: bytes, record: np.void) -> dict[str, Any]:
    fields = decode_enumerations(record, _CHOICES[tag])
    for field in _list_float_fields(tag):
        value = record[field].tolist()
        fields[field] = tuple(value) if isinstance(value, list) else value
    return fields | {field: bool(record[field]) for field in _FLAGS.get(tag, ())}
