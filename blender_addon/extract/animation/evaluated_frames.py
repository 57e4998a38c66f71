"""Reading of Blender's deformed vertices, in the order of an exported mesh's points."""

from dataclasses import dataclass

import numpy as np

from meshpack.kernels.arrays import Doubles, Floats, Indices

from ..arrays import open_object_mesh, read_floats, read_indices, read_positions
from .animation_data import DataBlock
from .meshes import AnimatedMesh

_RECONNECTING_MODIFIERS = frozenset(("BOOLEAN", "DECIMATE", "REMESH"))


@dataclass(frozen=True, eq=False)
class EvaluatedFrame:
    matrix: Doubles
    """(4, 4), from object space to world space in meters."""
    positions: Floats
    """(point_count, 3), in object space."""
    normals: Floats
    """(point_count, 3) or (corner_count, 3), like the mesh's attribute. Zero where they are unknown."""


@dataclass(frozen=True, eq=False)
class _MeshArrays:
    corner_points: Indices
    positions: Floats
    normals: Floats


MeshCache = dict[str | None, _MeshArrays | None]
"""What has been read of one evaluated mesh at one frame, by normal collection. Its instances share it."""


class FrameReader:
    def __init__(self, animated: AnimatedMesh) -> None:
        self._mesh, self._has_split_corners = animated.mesh, animated.has_split_corners
        self._allows_other_diagonals = _has_variable_diagonals(animated.instance.source)
        self._normal_collection: str | None = None
        if "normal" in self._mesh.on_points:
            self._normal_collection = "vertex_normals"
        elif "normal" in self._mesh.on_corners:
            self._normal_collection = "corner_normals"

    def read_frame(
        self, evaluated_object: DataBlock, matrix: Doubles, cache: MeshCache
    ) -> EvaluatedFrame | None:
        """Return None if the topology differs from that of the exported mesh."""
        if self._normal_collection not in cache:
            cache[self._normal_collection] = _read_mesh_arrays(evaluated_object, self._normal_collection)
        arrays = cache[self._normal_collection]
        if not arrays or len(arrays.corner_points) != len(self._mesh.corner_points):
            return None
        corner_points, positions, normals = arrays.corner_points, arrays.positions, arrays.normals
        if self._has_split_corners:
            positions = positions.take(corner_points, axis=0)
            if self._normal_collection == "vertex_normals":
                normals = normals.take(corner_points, axis=0)
        elif (is_reconnected := corner_points != self._mesh.corner_points).any():
            if not self._allows_other_diagonals:
                return None
            if self._normal_collection == "corner_normals":
                normals = np.where(is_reconnected[:, None], np.float32(0), normals)
        return (
            EvaluatedFrame(matrix, positions, normals) if len(positions) == self._mesh.point_count else None
        )


def _read_mesh_arrays(evaluated_object: DataBlock, normal_collection: str | None) -> _MeshArrays | None:
    with open_object_mesh(evaluated_object) as mesh:
        if not mesh or not len(mesh.loops):
            return None
        normals = np.empty((0, 3), np.float32)
        if normal_collection:
            normals = read_floats(getattr(mesh, normal_collection), "vector", 3)
        return _MeshArrays(read_indices(mesh, ".corner_vert"), read_positions(mesh), normals)


def _has_variable_diagonals(obj: DataBlock) -> bool:
    """Triangulate picks each quad's diagonal from the pose, but keeps the order of the vertices."""
    modifier_types = {modifier.type for modifier in obj.modifiers if modifier.show_viewport}
    return "TRIANGULATE" in modifier_types and modifier_types.isdisjoint(_RECONNECTING_MODIFIERS)
