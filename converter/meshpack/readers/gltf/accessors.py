"""Accessors: validation of their byte ranges, and decoding of many accessors into one array."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Floats, Indices
from ...kernels.segments import compute_offsets, concatenate_arrays, find_segment
from .buffers import BufferReader, slice_bytes
from .document import Document
from .elements import Element

COMPONENT_TYPES: dict[int, np.dtype[Any]] = {
    5120: np.dtype("i1"),
    5121: np.dtype("u1"),
    5122: np.dtype("<i2"),
    5123: np.dtype("<u2"),
    5125: np.dtype("<u4"),
    5126: np.dtype("<f4"),
}
TYPE_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
"""MAT2 and MAT3 occur only in custom attributes, which are too wide or ambiguous for a vertex layout."""
_INDEX_COMPONENT_TYPES = (5121, 5123, 5125)


@dataclass(frozen=True, slots=True, eq=False)
class Accessor:
    element: Element
    count: int
    width: int
    dtype: np.dtype[Any]
    is_normalized: bool
    data: memoryview
    """From the first byte of the first element to the last byte of the last."""
    stride: int

    @classmethod
    def from_array(cls, element: Element, values: NDArray[Any], is_normalized: bool = False) -> "Accessor":
        """`values` is (count, width), and not empty."""
        count, width = values.shape
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
        return cls(element, count, width, values.dtype, is_normalized, data, width * values.itemsize)


class AccessorReader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.buffers = BufferReader(document)
        self._accessors: dict[int, Accessor] = {}

    def get_accessor(self, owner: Element, key: str, widths: Collection[int]) -> Accessor:
        """Return the accessor that the member `key` of `owner` refers to. Its width must be in `widths`."""
        index = owner.get_index(key, self._document.accessors)
        if (accessor := self._accessors.get(index)) is None:
            accessor = self._accessors[index] = self._parse_accessor(self._document.accessors[index])
        check_width(accessor, key, widths)
        return accessor

    def read_floats(self, accessors: Sequence[Accessor]) -> Floats:
        """Return the concatenated (count, width) finite values of `accessors`, which have equal widths."""
        runs = self._read_runs(accessors)
        values = concatenate_arrays([_convert_to_floats(run, is_normalized) for run, is_normalized in runs])
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).all(axis=1).argmin())
            offsets = compute_offsets([accessor.count for accessor in accessors])
            index = find_segment(offsets, row)
            cause = f"element {row - offsets[index]:,} is {values[row].tolist()}: expected finite numbers"
            raise accessors[index].element.create_error(cause, code="gltf-non-finite")
        return values

    def read_indices(self, accessors: Sequence[Accessor]) -> Indices:
        """Return the concatenated (count,) values of scalar `accessors`."""
        for accessor in accessors:
            if accessor.dtype.kind != "u":
                cause = f"indices have the component type {accessor.dtype}: expected an unsigned integer"
                raise accessor.element.create_error(cause, code="gltf-invalid-accessor")
        runs = self._read_runs(accessors)
        return concatenate_arrays([run[:, 0].astype(np.uint32) for run, _ in runs])

    def _read_runs(self, accessors: Sequence[Accessor]) -> list[tuple[NDArray[Any], bool]]:
        """Return (values, is_normalized) for every run of accessors with one format.

        Joining the bytes first takes one NumPy call per run instead of one per accessor.
        """
        runs = []
        for (dtype, width, stride, is_normalized), group in groupby(
            accessors, attrgetter("dtype", "width", "stride", "is_normalized")
        ):
            members = list(group)
            count = sum([accessor.count for accessor in members])
            self._document.reserve_bytes(count * max(stride, 4 * width), members[0].element)
            padding = bytes(stride - width * dtype.itemsize)
            chunks = [accessor.data for accessor in members]
            data = chunks[0] if len(chunks) == 1 else padding.join(chunks)
            runs.append((_view_elements(data, count, width, dtype, stride), is_normalized))
        return runs

    def _parse_accessor(self, element: Element) -> Accessor:
        dtype = COMPONENT_TYPES[element.get_choice("componentType", COMPONENT_TYPES)]
        width = TYPE_WIDTHS[element.get_choice("type", TYPE_WIDTHS)]
        count, element_size = element.get_integer("count", minimum=1), width * dtype.itemsize
        is_normalized = "normalized" in element and element.get_boolean("normalized") and dtype.kind != "f"
        if "bufferView" in element:
            view = self.buffers.read_view(element)
            stride = view.stride or element_size
            if stride < element_size:
                cause = (
                    f"the byteStride {stride} of its buffer view is less than the element size {element_size}"
                )
                raise element.create_error(cause, code="gltf-invalid-accessor")
            offset, length = element.get_integer("byteOffset", 0), (count - 1) * stride + element_size
            data = slice_bytes(view.data, offset, length, element, "buffer view")
        else:
            self._document.reserve_bytes(count * element_size, element)
            data, stride = memoryview(bytes(count * element_size)), element_size
        if "sparse" not in element:
            return Accessor(element, count, width, dtype, is_normalized, data, stride)
        self._document.reserve_bytes(len(data) if "bufferView" in element else 0, element)
        values = _view_elements(data, count, width, dtype, stride).copy()
        self._apply_sparse_values(element.get_child("sparse"), values)
        return Accessor.from_array(element, values, is_normalized)

    def _apply_sparse_values(self, sparse: Element, values: NDArray[Any]) -> None:
        count = sparse.get_integer("count", maximum=len(values))
        index_source, value_source = sparse.get_child("indices"), sparse.get_child("values")
        index_dtype = COMPONENT_TYPES[index_source.get_choice("componentType", _INDEX_COMPONENT_TYPES)]
        rows = self._read_packed(index_source, count, index_dtype)
        if count and rows.max() >= len(values):
            cause = f"sparse index {rows.max():,} is out of range: the accessor has {len(values):,} elements"
            raise index_source.create_error(cause, code="index-out-of-range")
        width = values.shape[1]
        values[rows] = self._read_packed(value_source, count * width, values.dtype).reshape(count, width)

    def _read_packed(self, source: Element, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        view, offset = self.buffers.read_view(source), source.get_integer("byteOffset", 0)
        return np.frombuffer(
            slice_bytes(view.data, offset, count * dtype.itemsize, source, "buffer view"), dtype
        )


def check_width(accessor: Accessor, usage: str, widths: Collection[int]) -> None:
    if accessor.width not in widths:
        expected = " or ".join(map(str, widths))
        cause = f"the accessor has {accessor.width} components: expected {expected} for '{usage}'"
        raise accessor.element.create_error(cause, code="gltf-invalid-accessor")


def check_count(accessor: Accessor, expected_count: int, reason: str) -> None:
    if accessor.count != expected_count:
        cause = f"the accessor has {accessor.count:,} elements: expected {expected_count:,}, {reason}"
        raise accessor.element.create_error(cause, code="gltf-count-mismatch")


def _view_elements(
    data: bytes | memoryview, count: int, width: int, dtype: np.dtype[Any], stride: int
) -> NDArray[Any]:
    return np.ndarray((count, width), dtype, data, strides=(stride, dtype.itemsize))


def _convert_to_floats(values: NDArray[Any], is_normalized: bool) -> Floats:
    """Return an aligned copy, which the caller may modify and which does not keep the file in memory."""
    floats = values.astype(np.float32, order="C")
    if is_normalized:
        floats /= np.float32(np.iinfo(values.dtype).max)
        np.maximum(floats, -1, out=floats)
    return floats
