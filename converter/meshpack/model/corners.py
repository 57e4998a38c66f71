"""Unwelded meshes as modelling tools store them: triangles refer to face corners, and corners to points."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from ..kernels.arrays import Floats, Indices, Integers
from ..kernels.segments import compute_offsets, concatenate_arrays
from .geometry import MorphDeltas, concatenate_attributes, concatenate_deltas, get_signature
from .mesh import Instances, Morph, Submesh


@dataclass(frozen=True, eq=False)
class CornerGeometry:
    """A pool of unwelded meshes with the same attributes, one segment each. See `Geometry`."""

    point_attributes: Mapping[str, Floats]
    """(point_count, width) by name, including 'position'."""
    corner_attributes: Mapping[str, Floats]
    """(corner_count, width) by name."""
    corner_points: Indices
    """(corner_count,): the point of each corner, relative to the first point of its segment."""
    triangles: Indices
    """Three corner indices per triangle, relative to the first corner of their segment."""
    point_offsets: Integers
    corner_offsets: Integers
    index_offsets: Integers
    morph_deltas: tuple[MorphDeltas, ...] = ()
    """Position deltas are per point, and normal deltas per corner."""

    def slice_segments(self, segments: slice) -> "CornerGeometry":
        """Return a view of consecutive `segments`."""
        boundaries = slice(segments.start, segments.stop + 1)
        offset_arrays = [
            offsets[boundaries] for offsets in (self.point_offsets, self.corner_offsets, self.index_offsets)
        ]
        points, corners, indices = (slice(offsets[0], offsets[-1]) for offsets in offset_arrays)
        point_offsets, corner_offsets, index_offsets = (offsets - offsets[0] for offsets in offset_arrays)
        return CornerGeometry(
            point_attributes={name: values[points] for name, values in self.point_attributes.items()},
            corner_attributes={name: values[corners] for name, values in self.corner_attributes.items()},
            corner_points=self.corner_points[corners],
            triangles=self.triangles[indices],
            point_offsets=point_offsets,
            corner_offsets=corner_offsets,
            index_offsets=index_offsets,
            morph_deltas=tuple(
                MorphDeltas(deltas.position[points], deltas.normal[corners]) for deltas in self.morph_deltas
            ),
        )


@dataclass(frozen=True, eq=False)
class CornerMesh:
    """One unwelded mesh. The arrays have the meaning of those in `CornerGeometry`."""

    name: str
    on_points: Mapping[str, Floats]
    on_corners: Mapping[str, Floats]
    corner_points: Indices
    triangles: Indices
    submeshes: tuple[Submesh, ...]
    instances: Instances | None = None
    morphs: tuple[Morph, ...] = ()

    @property
    def point_count(self) -> int:
        return len(self.on_points["position"])

    @property
    def signature(self) -> Hashable:
        """Equal for meshes that can share a pool."""
        return get_signature(self.on_points), get_signature(self.on_corners), len(self.morphs)


def pool_corner_meshes(meshes: Sequence[CornerMesh]) -> CornerGeometry:
    """Concatenate meshes of one signature."""
    return CornerGeometry(
        point_attributes=concatenate_attributes([mesh.on_points for mesh in meshes]),
        corner_attributes=concatenate_attributes([mesh.on_corners for mesh in meshes]),
        corner_points=concatenate_arrays([mesh.corner_points for mesh in meshes]),
        triangles=concatenate_arrays([mesh.triangles for mesh in meshes]),
        point_offsets=compute_offsets([mesh.point_count for mesh in meshes]),
        corner_offsets=compute_offsets([len(mesh.corner_points) for mesh in meshes]),
        index_offsets=compute_offsets([len(mesh.triangles) for mesh in meshes]),
        morph_deltas=concatenate_deltas([[morph.deltas for morph in mesh.morphs] for mesh in meshes]),
    )
