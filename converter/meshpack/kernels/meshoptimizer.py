"""The simplifier and the meshlet builder of meshoptimizer's C API. Calls release the GIL.

The library does not validate its arguments: every index must be less than the number of positions.
"""

import ctypes
from ctypes import c_float, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..core.extras import make_missing_extra_error
from .arrays import Bytes, Floats, Indices

MAX_ATTRIBUTE_COUNT = 32
_PACKAGE_NAME = "meshoptimizer"
_BLENDER_LIBRARY_PATHS = (
    "lib/libmeshoptimizer.so",
    "lib/libmeshoptimizer.dylib",
    "blender.shared/meshoptimizer.dll",
    "meshoptimizer.dll",
)
_SIMPLIFY_SPARSE, _SIMPLIFY_ERROR_ABSOLUTE = 2, 4
_CONE_WEIGHT = 0.25
"""meshoptimizer's recommended trade-off between narrow cones and full meshlets."""

_fallback_paths: list[Path] = []


class _ClusterBounds(ctypes.Structure):
    _fields_ = (
        ("center", c_float * 3),
        ("radius", c_float),
        ("cone_apex", c_float * 3),
        ("cone_axis", c_float * 3),
        ("cone_cutoff", c_float),
        ("quantized_cone", ctypes.c_byte * 4),
    )


_CLUSTER_BOUNDS = np.dtype(_ClusterBounds)
_MESHLET = np.dtype(
    [(name, np.uint32) for name in ("vertex_offset", "triangle_offset", "vertex_count", "triangle_count")]
)
_INDEX_ARGUMENTS = c_void_p, c_size_t
_POSITION_ARGUMENTS = c_void_p, c_size_t, c_size_t
_MESHLET_ARGUMENTS = c_void_p, c_void_p, c_void_p, *_INDEX_ARGUMENTS
# fmt: off
_SIGNATURES = {
    "meshopt_simplifyWithAttributes": (c_size_t, (
        c_void_p, *_INDEX_ARGUMENTS, *_POSITION_ARGUMENTS, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p,
        c_size_t, c_float, c_uint, c_void_p)),
    "meshopt_optimizeVertexCache": (None, (c_void_p, *_INDEX_ARGUMENTS, c_size_t)),
    "meshopt_buildMeshletsBound": (c_size_t, (c_size_t, c_size_t, c_size_t)),
    "meshopt_buildMeshlets": (c_size_t, (
        *_MESHLET_ARGUMENTS, *_POSITION_ARGUMENTS, c_size_t, c_size_t, c_float)),
    "meshopt_buildMeshletsScan": (c_size_t, (*_MESHLET_ARGUMENTS, c_size_t, c_size_t, c_size_t)),
    "meshopt_computeMeshletBounds": (_ClusterBounds, (c_void_p, *_INDEX_ARGUMENTS, *_POSITION_ARGUMENTS)),
}
# fmt: on


@dataclass(frozen=True, eq=False)
class SimplifierVertices:
    """C-contiguous arrays with one row per vertex."""

    positions: Floats
    attributes: Floats
    """Weighted already, with at most `MAX_ATTRIBUTE_COUNT` columns."""
    is_locked: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Clusters:
    """Meshlets, whose vertices and triangles are concatenated without padding."""

    vertex_counts: Indices
    triangle_counts: Indices
    vertices: Indices
    triangles: Bytes
    """(n, 3) indices into the vertices of the meshlet."""
    centers: Floats
    cone_axes: Floats
    """The mean direction of `(b - a) x (c - a)`."""
    cone_cutoffs: Floats
    """The sine of the cone's half angle, or 1 if the cone is too wide to cull."""


def register_blender_directory(directory: Path) -> None:
    """Use the library of the Blender installation in `directory` if the package is not installed."""
    _fallback_paths[:] = [directory / name for name in _BLENDER_LIBRARY_PATHS]


def get_package_version() -> str | None:
    from importlib.metadata import version

    return version(_PACKAGE_NAME) if find_spec(_PACKAGE_NAME) else None


def load_library() -> ctypes.CDLL:
    if find_spec(_PACKAGE_NAME) and (module := find_spec(f"{_PACKAGE_NAME}._meshoptimizer")):
        return _open_library(str(module.origin))
    if path := next(filter(Path.is_file, _fallback_paths), None):
        return _open_library(str(path))
    # Blender's Python does not see the extra, so an export cannot use it.
    alternative = "export from Blender 5.3. With the package, use 'meshpack pack'" if _fallback_paths else ""
    raise make_missing_extra_error("--lods or --meshlets", _PACKAGE_NAME, "lod", alternative)


@cache
def _open_library(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    for name, (result_type, argument_types) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result_type, argument_types
    return library


def simplify_triangles(
    library: ctypes.CDLL, indices: Indices, vertices: SimplifierVertices, index_count: int, max_error: float
) -> tuple[Indices, float]:
    """Collapse edges until `index_count` or `max_error` is reached. Also return the quadric error.

    The remaining triangles keep their order. Errors are in the units of the positions.
    """
    indices, result, error = np.ascontiguousarray(indices), np.empty_like(indices), c_float()
    weights = np.ones(vertices.attributes.shape[1], np.float32)
    result_count = library.meshopt_simplifyWithAttributes(
        result.ctypes.data, indices.ctypes.data, len(indices),
        vertices.positions.ctypes.data, len(vertices.positions), 12,
        vertices.attributes.ctypes.data, weights.nbytes, weights.ctypes.data, len(weights),
        vertices.is_locked.ctypes.data, index_count, max_error,
        _SIMPLIFY_SPARSE | _SIMPLIFY_ERROR_ABSOLUTE, ctypes.byref(error),
    )  # fmt: skip
    return result[:result_count].copy(), error.value


def optimize_vertex_cache(library: ctypes.CDLL, indices: Indices) -> Indices:
    lowest = indices.min()  # The time grows with the largest index.
    rebased, result = indices - lowest, np.empty(len(indices), np.uint32)
    library.meshopt_optimizeVertexCache(
        result.ctypes.data, rebased.ctypes.data, len(indices), int(rebased.max()) + 1
    )
    result += lowest
    return result


def build_clusters(
    library: ctypes.CDLL,
    indices: Indices,
    positions: Floats,
    max_vertices: int,
    max_triangles: int,
    may_reorder: bool,
) -> Clusters:
    """Partition triangles into meshlets. Unless `may_reorder` is true, the triangles keep their order."""
    indices, positions = np.ascontiguousarray(indices), np.ascontiguousarray(positions)
    capacity = library.meshopt_buildMeshletsBound(len(indices), max_vertices, max_triangles)
    meshlets = np.empty(capacity, _MESHLET)
    vertices = np.empty(capacity * max_vertices, np.uint32)
    corners = np.empty(capacity * max_triangles * 3, np.uint8)
    vertex_address, corner_address = vertices.ctypes.data, corners.ctypes.data
    arguments = meshlets.ctypes.data, vertex_address, corner_address, indices.ctypes.data, len(indices)
    position_arguments = positions.ctypes.data, len(positions), 12
    if may_reorder:
        count = library.meshopt_buildMeshlets(
            *arguments, *position_arguments, max_vertices, max_triangles, _CONE_WEIGHT
        )
    else:
        count = library.meshopt_buildMeshletsScan(*arguments, len(positions), max_vertices, max_triangles)
    meshlets = meshlets[:count]
    bounds = [
        library.meshopt_computeMeshletBounds(
            vertex_address + 4 * first_vertex, corner_address + first_corner, size, *position_arguments
        )
        for first_vertex, first_corner, _, size in meshlets.tolist()
    ]
    records = np.frombuffer(b"".join(bounds), _CLUSTER_BOUNDS)
    corner_lists = [corners[start : start + 3 * size] for _, start, _, size in meshlets.tolist()]
    return Clusters(
        vertex_counts=meshlets["vertex_count"],
        triangle_counts=meshlets["triangle_count"],
        vertices=vertices[: meshlets["vertex_count"].sum()].copy(),
        triangles=np.concatenate(corner_lists).reshape(-1, 3),
        centers=records["center"],
        cone_axes=records["cone_axis"],
        cone_cutoffs=records["cone_cutoff"],
    )
