"""Geometry pools: the vertices and indices of many meshes with the same attributes, in flat arrays."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..kernels.arrays import Floats, Indices, Integers, Mask
from ..kernels.segments import (
    compute_offsets,
    compute_segment_bounds,
    concatenate_arrays,
    gather_ranges,
    gather_rows,
    offset_indices,
)
from .attributes import SKIN_SETS


@dataclass(frozen=True, eq=False)
class MorphDeltas:
    """The (n, 3) offsets that one morph target adds at weight 1, before skinning."""

    position: Floats
    normal: Floats


@dataclass(frozen=True, eq=False)
class Geometry:
    """A pool of indexed triangle lists. Each mesh is one segment of the vertex and index arrays."""

    attributes: Mapping[str, Floats]
    """(vertex_count, width) float32 by name, `joints` included. 'position' is always present."""
    indices: Indices
    """Three per triangle, relative to the first vertex of their segment."""
    vertex_offsets: Integers
    """(segment_count + 1,)"""
    index_offsets: Integers
    """(segment_count + 1,)"""
    morph_deltas: tuple[MorphDeltas, ...] = ()
    """Element `i` holds the deltas of every segment's `i`-th morph target."""
    is_welded: bool = False
    """Whether no segment has two equal vertices."""

    @property
    def segment_count(self) -> int:
        return len(self.vertex_offsets) - 1

    @property
    def vertex_count(self) -> int:
        return len(self.attributes["position"])

    @property
    def signature(self) -> Hashable:
        """Equal for pools that can be concatenated."""
        return get_signature(self.attributes), len(self.morph_deltas)

    def compute_absolute_indices(self) -> Indices:
        """Return the indices relative to the first vertex of the pool."""
        return offset_indices(self.indices, self.index_offsets, self.vertex_offsets[:-1])

    def find_skinned_segments(self) -> Mask:
        """A segment that refers only to joint 0, the world, is not skinned."""
        is_skinned = np.zeros(self.segment_count, np.bool_)
        for name in self.attributes.keys() & SKIN_SETS.keys():
            is_skinned |= compute_segment_bounds(self.attributes[name], self.vertex_offsets)[1].any(axis=1)
        return is_skinned

    def iterate_weighted_joints(self) -> Iterator[Floats]:
        """Yield each (vertex_count, 4) joint attribute, with joint 0 wherever the weight is not positive."""
        for joints_name, weights_name in SKIN_SETS.items():
            if (joints := self.attributes.get(joints_name)) is not None:
                yield joints * (self.attributes.get(weights_name, np.float32(1)) > 0)

    def select_segments(self, segments: Integers) -> "Geometry":
        """Return a pool of the given `segments`, which may repeat."""
        vertex_starts, index_starts = self.vertex_offsets[segments], self.index_offsets[segments]
        vertex_counts = self.vertex_offsets[segments + 1] - vertex_starts
        index_counts = self.index_offsets[segments + 1] - index_starts
        return replace(
            self._map_vertices(lambda values: gather_ranges(values, vertex_starts, vertex_counts)),
            indices=gather_ranges(self.indices, index_starts, index_counts),
            vertex_offsets=compute_offsets(vertex_counts),
            index_offsets=compute_offsets(index_counts),
        )

    def select_vertices(self, vertices: Indices, indices: Indices, vertex_offsets: Integers) -> "Geometry":
        """Return a pool of the given `vertices`, to which `indices` and `vertex_offsets` refer."""
        selected = self._map_vertices(lambda values: gather_rows(values, vertices))
        return replace(selected, indices=indices, vertex_offsets=vertex_offsets)

    def _map_vertices(self, function: Callable[[Floats], Floats]) -> "Geometry":
        return replace(
            self,
            attributes={name: function(values) for name, values in self.attributes.items()},
            morph_deltas=tuple(
                MorphDeltas(function(deltas.position), function(deltas.normal))
                for deltas in self.morph_deltas
            ),
        )


def get_signature(attributes: Mapping[str, Floats]) -> Hashable:
    """Return the names and widths of `attributes`, in order."""
    return tuple([(name, values.shape[1]) for name, values in attributes.items()])


def make_indices_relative(
    indices: Indices, index_offsets: Integers, vertex_count: int
) -> tuple[Indices, Integers]:
    """Return segment-relative indices and vertex offsets, from absolute `indices` in fetch order."""
    vertex_offsets = np.full(len(index_offsets), vertex_count, np.intp)
    has_indices = index_offsets < len(indices)
    vertex_offsets[has_indices] = indices[index_offsets[has_indices]]
    return offset_indices(indices, index_offsets, -vertex_offsets[:-1]), vertex_offsets


def concatenate_geometries(geometries: Sequence[Geometry]) -> Geometry:
    """Concatenate pools of one signature."""
    if len(geometries) == 1:
        return geometries[0]
    return Geometry(
        attributes=concatenate_attributes([geometry.attributes for geometry in geometries]),
        indices=np.concatenate([geometry.indices for geometry in geometries]),
        vertex_offsets=concatenate_offsets([geometry.vertex_offsets for geometry in geometries]),
        index_offsets=concatenate_offsets([geometry.index_offsets for geometry in geometries]),
        morph_deltas=concatenate_deltas([geometry.morph_deltas for geometry in geometries]),
        is_welded=all(geometry.is_welded for geometry in geometries),
    )


def concatenate_attributes(tables: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    return {name: concatenate_arrays([table[name] for table in tables]) for name in tables[0]}


def concatenate_offsets(offset_arrays: Sequence[Integers]) -> Integers:
    return compute_offsets(np.concatenate([offsets[1:] - offsets[:-1] for offsets in offset_arrays]))


def concatenate_deltas(target_lists: Sequence[Sequence[MorphDeltas]]) -> tuple[MorphDeltas, ...]:
    """Concatenate the `i`-th morph target of every list, for each `i`."""
    return tuple(
        MorphDeltas(
            concatenate_arrays([target.position for target in targets]),
            concatenate_arrays([target.normal for target in targets]),
        )
        for targets in zip(*target_lists, strict=True)
    )
