"""PROP: trees of custom properties, in breadth-first order."""

import struct
from collections.abc import Mapping

import numpy as np

from ...kernels.segments import compute_offsets
from ...model.mpk import PROPERTY_TYPES, Records
from ...model.properties import MAX_PROPERTY_DEPTH, NodeReference, Properties, PropertyValue
from .records import create_records
from .strings import Strings, StringTable
from .validation import Sections, check_below, check_values, require

_BOOL, _INT, _FLOAT, _STRING, _NODE, _ARRAY, _GROUP = map(
    PROPERTY_TYPES.index, ("bool", "int", "float", "string", "node", "array", "group")
)


class PropertyTable:
    """Collects distinct root groups in order of first use."""

    def __init__(self) -> None:
        self.roots: list[Properties] = []
        self._indices: dict[str, int] = {}

    def intern(self, properties: Properties | None) -> int:
        """Return the index of the root, or -1 if `properties` is empty."""
        if not properties:
            return -1
        # Unlike ==, `repr` distinguishes 1, 1.0 and True.
        index = self._indices.setdefault(repr(properties), len(self.roots))
        if index == len(self.roots):
            self.roots.append(properties)
        return index

    def encode(self, strings: StringTable) -> Records:
        queue: list[tuple[str, PropertyValue]] = [("", root) for root in self.roots]
        names, types, payloads = [], [], []
        for name, value in queue:  # The loop appends the children of arrays and groups.
            names.append(strings.intern(name))
            if isinstance(value, tuple | Mapping):
                type_code = _ARRAY if isinstance(value, tuple) else _GROUP
                payload = struct.pack("<II", len(queue), len(value))
                queue.extend([("", child) for child in value] if isinstance(value, tuple) else value.items())
            else:
                type_code, payload = _encode_scalar(value, strings)
            types.append(type_code)
            payloads.append(payload)
        values = np.frombuffer(b"".join(payloads), "<u8")
        return create_records(b"PROP", len(names), name=names, type=types, value=values)


def decode_properties(sections: Sections, strings: Strings) -> list[Properties]:
    """Rule 12. Return the root groups."""
    records, root_count = sections[b"PROP"], int(sections[b"SCEN"]["root_property_count"][0])
    _validate_tree(sections, root_count)
    _validate_scalars(sections, strings)
    names = [strings[offset] for offset in records["name"].tolist()]
    types, payloads = records["type"].tolist(), records["value"].tobytes()

    def decode_group(index: int) -> Properties:
        group: dict[str, PropertyValue] = {}
        for child in list_children(index):
            group.setdefault(names[child], decode_value(child))  # The C loader also finds the first.
        return group

    def list_children(index: int) -> range:
        first_child, child_count = struct.unpack_from("<II", payloads, 8 * index)
        return range(first_child, first_child + child_count)

    def decode_value(index: int) -> PropertyValue:
        if types[index] == _GROUP:
            return decode_group(index)
        if types[index] == _ARRAY:
            return tuple(map(decode_value, list_children(index)))
        return _decode_scalar(types[index], payloads[8 * index : 8 * index + 8], strings)

    return list(map(decode_group, range(root_count)))


def _encode_scalar(
    value: bool | int | float | str | NodeReference, strings: StringTable
) -> tuple[int, bytes]:
    """Return the type code and the 8 bytes of the value."""
    if isinstance(value, int):
        return _BOOL if isinstance(value, bool) else _INT, struct.pack("<q", value)
    if isinstance(value, float):
        return _FLOAT, struct.pack("<d", value)
    if isinstance(value, str):
        return _STRING, struct.pack("<I4x", strings.intern(value))
    return _NODE, struct.pack("<i4x", value.node)


def _decode_scalar(type_code: int, payload: bytes, strings: Strings) -> PropertyValue:
    if type_code == _FLOAT:
        return float(struct.unpack("<d", payload)[0])
    if type_code == _STRING:
        return strings[struct.unpack("<I4x", payload)[0]]
    if type_code == _NODE:
        return NodeReference(struct.unpack("<i4x", payload)[0])
    integer = int(struct.unpack("<q", payload)[0])
    return bool(integer) if type_code == _BOOL else integer


def _validate_tree(sections: Sections, root_count: int) -> None:
    records = sections[b"PROP"]
    types, indices = records["type"], np.arange(len(records))
    cause = f"root_property_count is {root_count}: expected at most {len(records)}"
    require(root_count <= len(records), "SCEN[0]", cause)
    check_below(sections, b"PROP", "type", len(PROPERTY_TYPES))
    check_values(b"PROP", "type", types, (types == _GROUP) | (indices >= root_count), f"{_GROUP} for a root")

    starts, counts = np.ascontiguousarray(records["value"]).view("<u4").reshape(-1, 2).T
    is_container = (types == _ARRAY) | (types == _GROUP)
    offsets = root_count + compute_offsets(np.where(is_container, counts, 0))
    require(offsets[-1] == len(records), b"PROP", f"ranges cover {offsets[-1]} of {len(records)} records")
    is_valid = ~is_container | ((starts == offsets[:-1]) & (starts > indices))
    check_values(b"PROP", "first_child", starts, is_valid, "the end of the previous range, after the record")
    level_end = root_count
    for _ in range(MAX_PROPERTY_DEPTH):
        level_end = int(offsets[level_end])
    require(level_end == len(records), f"PROP[{level_end}]", f"the depth exceeds {MAX_PROPERTY_DEPTH}")


def _validate_scalars(sections: Sections, strings: Strings) -> None:
    types, values = sections[b"PROP"]["type"], np.ascontiguousarray(sections[b"PROP"]["value"])
    floats, offsets, nodes = values.view("<f8"), values.view("<u4")[::2], values.view("<i4")[::2]
    node_count = len(sections[b"NODE"])
    for type_code, typed_values, is_valid, expected in (
        (_BOOL, values, values <= 1, "0 or 1"),
        (_FLOAT, floats, np.isfinite(floats), "a finite number"),
        (_STRING, offsets, np.isin(offsets, list(strings)), "the offset of a string"),
        (_NODE, nodes, (nodes >= -1) & (nodes < node_count), f"-1 or less than {node_count}"),
    ):
        check_values(b"PROP", "value", typed_values, is_valid | (types != type_code), expected)
