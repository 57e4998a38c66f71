"""The triangle order that compresses best: strips that continue across seams and sharp edges."""

from dataclasses import replace

import numpy as np

from ..kernels.arrays import Indices
from ..kernels.segments import concatenate_arrays, gather_rows
from ..kernels.threads import map_in_threads
from ..model.geometry import Geometry
from ..model.scene import Scene
from .optimize import VertexCacheOptimizer
from .reorder_chunks import Remap
from .weld import redirect_indices


def order_strips(scene: Scene) -> Scene:
    """Reorder the triangles of each primitive, and then the vertices by first use.

    The first pass uses the adjacency of positions, so that vertices that differ only in other attributes
    become neighbours. The second uses that of vertices, and starts each new strip in the order of the first.
    """
    optimizer = VertexCacheOptimizer(prefers_strips=True)
    points = scene.map_geometries(lambda pool: redirect_indices(pool, [pool.attributes["position"]]))
    geometries = map(
        _reorder_like_points, scene.geometries, points.geometries, optimizer.compute_remaps(points)
    )
    return optimizer.optimize(replace(scene, geometries=tuple(geometries)))


def _reorder_like_points(geometry: Geometry, points: Geometry, remaps: list[Remap]) -> Geometry:
    """meshoptimizer returns no permutation, so it is recovered by sorting the triangles before and after."""
    indices = concatenate_arrays([gather_rows(vertices, indices) for vertices, indices in remaps])
    old_rows, new_rows = map_in_threads(_argsort_triangles, [points, replace(points, indices=indices)])
    order = np.empty_like(old_rows)
    order[new_rows] = old_rows
    return replace(geometry, indices=gather_rows(geometry.indices.reshape(-1, 3), order).ravel())


def _argsort_triangles(geometry: Geometry) -> Indices:
    """Equivalent to `np.lexsort`, but several times faster: each pass sorts words of a key and its row."""
    corners = np.ascontiguousarray(geometry.compute_absolute_indices().reshape(-1, 3).T)
    rows = order = np.arange(corners.shape[1], dtype=np.uint32)
    for column in corners:
        words = gather_rows(column, order).astype(np.uint64) << np.uint64(32) | rows
        words.sort()
        order = gather_rows(order, words.astype(np.uint32))
    return order
