"""Growable buffers into which Blender writes the arrays of many meshes directly."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from meshpack.kernels.arrays import Floats
from meshpack.model.corners import CornerGeometry

_INITIAL_CAPACITY = 1024


class Column:
    """A growable array of 4-byte numbers, with `width` of them per row."""

    def __init__(self, type_code: Literal["f", "i", "I"], width: int) -> None:
        self._type_code, self.width = type_code, width
        self.row_count = 0
        self._values: NDArray[Any] = np.empty((0, width), type_code)
        self._reserve_rows(_INITIAL_CAPACITY)

    @property
    def values(self) -> NDArray[Any]:
        """A (row_count, width) view."""
        return self._values[: self.row_count]

    def append_property(self, collection: Any, property_name: str) -> None:
        """Append one row per element of the Blender `collection`."""
        start = self.row_count
        end = start + len(collection)
        if end > self._capacity:
            self._reserve_rows(end)
        collection.foreach_get(property_name, self._buffer[start * self.width : end * self.width])
        self.row_count = end

    def append_rows(self, rows: NDArray[Any]) -> None:
        end = self.row_count + len(rows)
        if end > self._capacity:
            self._reserve_rows(end)
        self._values[self.row_count : end] = rows
        self.row_count = end

    def _reserve_rows(self, min_capacity: int) -> None:
        previous_values = self.values
        self._capacity = max(min_capacity, 4 * len(self._values))  # Unused pages are never committed.
        self._values = np.empty((self._capacity, self.width), self._type_code)
        self._values[: self.row_count] = previous_values
        # Slicing and passing a memoryview costs less than an array.
        self._buffer: Any = self._values.data.cast("B").cast(self._type_code)


@dataclass(frozen=True)
class AttributeFormat:
    name: str
    width: int
    is_per_point: bool


@dataclass(frozen=True)
class PoolSignature:
    """Meshes with equal signatures share a pool."""

    attributes: tuple[AttributeFormat, ...]
    tangent_uv_name: str | None
    """The UV attribute whose U direction the tangents follow. None if the meshes need no tangents."""


class PoolBuilder:
    """Accumulates unprocessed object-space meshes. Points are Blender's vertices, and corners its loops.

    To add a mesh, append to every column and call `finish_segment`.
    """

    def __init__(self, signature: PoolSignature) -> None:
        self.signature = signature
        self.attributes = {attribute.name: Column("f", attribute.width) for attribute in signature.attributes}
        self.corner_points = Column("i", 1)
        self.triangles = Column("I", 3)
        self._point_offsets, self._corner_offsets, self._triangle_offsets = [0], [0], [0]

    def finish_segment(self) -> int:
        """Return the index of the segment that the rows appended since the last call form."""
        self._point_offsets.append(self.attributes["position"].row_count)
        self._corner_offsets.append(self.corner_points.row_count)
        self._triangle_offsets.append(self.triangles.row_count)
        return len(self._point_offsets) - 2

    def remove_last_segment(self) -> None:
        for offsets in (self._point_offsets, self._corner_offsets, self._triangle_offsets):
            offsets.pop()
        for attribute in self.signature.attributes:
            offsets = self._point_offsets if attribute.is_per_point else self._corner_offsets
            self.attributes[attribute.name].row_count = offsets[-1]
        self.corner_points.row_count = self._corner_offsets[-1]
        self.triangles.row_count = self._triangle_offsets[-1]

    def count_triangles(self, segment: int) -> int:
        return self._triangle_offsets[segment + 1] - self._triangle_offsets[segment]

    def view_pool(self) -> CornerGeometry:
        return self._view_segments(0, len(self._point_offsets) - 1)

    def view_segment(self, segment: int) -> CornerGeometry:
        return self._view_segments(segment, segment + 1)

    def _view_segments(self, start: int, end: int) -> CornerGeometry:
        points, corners, triangles = (
            np.array(offsets[start : end + 1], np.intp)
            for offsets in (self._point_offsets, self._corner_offsets, self._triangle_offsets)
        )
        return CornerGeometry(
            point_attributes=self._view_attributes(slice(points[0], points[-1]), is_per_point=True),
            corner_attributes=self._view_attributes(slice(corners[0], corners[-1]), is_per_point=False),
            corner_points=self.corner_points.values[corners[0] : corners[-1]].ravel().view(np.uint32),
            triangles=self.triangles.values[triangles[0] : triangles[-1]].ravel(),
            point_offsets=points - points[0],
            corner_offsets=corners - corners[0],
            index_offsets=3 * (triangles - triangles[0]),
        )

    def _view_attributes(self, rows: slice, is_per_point: bool) -> Mapping[str, Floats]:
        return {
            attribute.name: self.attributes[attribute.name].values[rows]
            for attribute in self.signature.attributes
            if attribute.is_per_point == is_per_point
        }
