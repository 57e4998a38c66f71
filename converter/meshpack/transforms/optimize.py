"""Triangle order for the GPU's vertex cache and vertex order for its fetch cache, by meshoptimizer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise, repeat
from typing import TYPE_CHECKING

import numpy as np

from ..core.cpu import get_cpu_count
from ..kernels.arrays import Indices
from ..kernels.remap import generate_fetch_remap
from ..kernels.segments import compute_offsets, concatenate_arrays, offset_indices
from ..model.geometry import Geometry
from ..model.material import Material
from ..model.mesh import Submesh
from ..model.scene import Scene
from .reorder_chunks import MIN_CHUNKED_INDEX_COUNT, Remap, reorder_in_chunks
from .weld import merge_equal_vertices

if TYPE_CHECKING:
    from concurrent.futures import Executor

MIN_PARALLEL_INDEX_COUNT = 15_000
"""meshoptimizer takes about a millisecond for this many indices, which pays for a thread."""
_MAX_KEY_INDEX_COUNT = 4096
_MAX_VALENCE = 1024

_Ranges = tuple[tuple[int, bool], ...]
"""For each primitive of a mesh: (index_count, may_reorder)."""


class VertexCacheOptimizer:
    """Optimizes each distinct index list once. Large ones run in threads: meshoptimizer releases the GIL."""

    def __init__(self, prefers_strips: bool = False) -> None:
        """`prefers_strips` gives an order that compresses better, with slightly more cache misses."""
        self._prefers_strips = prefers_strips
        self._results: dict[tuple[bytes, _Ranges], tuple[Indices, Callable[[], Remap]]] = {}

    def optimize(self, scene: Scene) -> Scene:
        """Weld, reorder each primitive's triangles, and drop unused vertices. No mesh may be empty."""
        scene = scene.map_geometries(merge_equal_vertices)
        return replace(
            scene, geometries=tuple(map(_apply_remaps, scene.geometries, self.compute_remaps(scene)))
        )

    def compute_remaps(self, scene: Scene) -> list[list[Remap]]:
        """Return the result for each segment of each pool."""
        primitives = scene.primitives
        may_reorder = np.array([is_reorderable(material) for material in scene.materials])[
            primitives.materials
        ]
        ranges = tuple(zip(primitives.index_counts.tolist(), may_reorder.tolist(), strict=True))
        mesh_ranges = [ranges[start:end] for start, end in pairwise(primitives.mesh_offsets.tolist())]

        pending = [
            [
                self._submit(geometry.indices[start:end], mesh_ranges[mesh])
                for mesh, (start, end) in zip(
                    meshes.tolist(), pairwise(geometry.index_offsets.tolist()), strict=True
                )
            ]
            for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True)
        ]
        return [[get_result() for get_result in segments] for segments in pending]

    def prefetch(self, indices: Indices, submeshes: Sequence[Submesh]) -> None:
        """Start on a mesh before its vertices are read. `optimize` reuses the result if the indices match."""
        self._submit(
            indices, tuple((submesh.index_count, is_reorderable(submesh.material)) for submesh in submeshes)
        )

    def _submit(self, indices: Indices, ranges: _Ranges) -> Callable[[], Remap]:
        """Return a function that waits for the result."""
        # Hashing a long list costs several times as much as comparing it, so its key is a sample.
        step = len(indices) // _MAX_KEY_INDEX_COUNT + 1
        key = indices[::step].tobytes(), ranges
        if cached := self._results.get(key):
            cached_indices, get_result = cached
            if step == 1 or np.array_equal(indices, cached_indices):
                return get_result
        if len(indices) >= MIN_PARALLEL_INDEX_COUNT:
            get_result = self._executor.submit(_optimize_mesh, indices, ranges, self._prefers_strips).result
        else:
            get_result = repeat(_optimize_mesh(indices, ranges, self._prefers_strips)).__next__
        self._results[key] = indices, get_result
        return get_result

    @cached_property
    def _executor(self) -> "Executor":
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(get_cpu_count())


def is_reorderable(material: Material) -> bool:
    """Under any other render state the triangle order affects the image, so it is preserved."""
    state = material.render_state
    return state.depth_test and state.depth_write and not state.alpha_blending


def _apply_remaps(geometry: Geometry, remaps: list[Remap]) -> Geometry:
    vertex_lists, index_lists = zip(*remaps, strict=True)
    vertex_offsets = compute_offsets(list(map(len, vertex_lists)))
    vertices = offset_indices(concatenate_arrays(vertex_lists), vertex_offsets, geometry.vertex_offsets[:-1])
    return geometry.select_vertices(vertices, concatenate_arrays(index_lists), vertex_offsets)


def _optimize_mesh(indices: Indices, ranges: _Ranges, prefers_strips: bool) -> Remap:
    if ranges == ((len(indices), True),):
        return _run_meshoptimizer(indices, prefers_strips)
    primitives, start = [], 0
    for index_count, may_reorder in ranges:
        primitive = indices[start : start + index_count]
        primitives.append(_optimize_primitive(primitive, prefers_strips) if may_reorder else primitive)
        start += index_count
    return generate_fetch_remap(concatenate_arrays(primitives), int(indices.max()) + 1)


def _optimize_primitive(indices: Indices, prefers_strips: bool) -> Indices:
    # meshoptimizer's time grows with the largest index, so renumber the primitive's vertices from zero.
    lowest = indices.min()
    if indices.max() - lowest < 4 * len(indices):
        vertices, reordered = _run_meshoptimizer(indices - lowest, prefers_strips)
        vertices += lowest
        return vertices.take(reordered)
    used_vertices, local_indices = np.unique(indices, return_inverse=True)
    vertices, reordered = _run_meshoptimizer(local_indices.astype(np.uint32), prefers_strips)
    return used_vertices.take(vertices).take(reordered)


def _run_meshoptimizer(indices: Indices, prefers_strips: bool) -> Remap:
    reorder = partial(_reorder_with_split_fans, prefers_strips=prefers_strips)
    return (
        reorder_in_chunks(indices, reorder) if len(indices) >= MIN_CHUNKED_INDEX_COUNT else reorder(indices)
    )


def _reorder_with_split_fans(indices: Indices, prefers_strips: bool) -> Remap:
    """meshoptimizer's time is quadratic in a vertex's valence, so a fan's center is split for it."""
    if (
        len(indices) <= _MAX_VALENCE
        or (valences := np.bincount(indices.view(np.int32))).max() <= _MAX_VALENCE
    ):
        return _reorder_triangles(indices, prefers_strips)
    uses = np.flatnonzero((valences > _MAX_VALENCE).take(indices))
    uses = uses[np.argsort(indices[uses], kind="stable")]
    centers, split_indices = indices[uses], indices.copy()
    is_copy_start = np.append(True, centers[1:] != centers[:-1])
    is_copy_start[::_MAX_VALENCE] = True
    split_indices[uses] = len(valences) - 1 + is_copy_start.cumsum()
    originals = np.append(np.arange(len(valences), dtype=np.uint32), centers[is_copy_start])
    vertices, reordered = _reorder_triangles(split_indices, prefers_strips)
    return generate_fetch_remap(originals.take(vertices).take(reordered), len(valences))


def _reorder_triangles(indices: Indices, prefers_strips: bool) -> Remap:
    import meshopt

    reordered, remap, vertex_count = meshopt.reorder_mesh(indices, triangles=True, optsize=prefers_strips)
    # The extra element absorbs unused vertices (0xFFFFFFFF).
    vertices = np.empty(vertex_count + 1, np.uint32)
    vertices[np.minimum(remap, vertex_count)] = np.arange(len(remap), dtype=np.uint32)
    return vertices[:vertex_count], reordered
