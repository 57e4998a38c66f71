"""A packed file's nodes in a draw list's normalized space."""

from dataclasses import dataclass

import numpy as np

from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Doubles
from ..model.hierarchy import Hierarchy, compute_world_matrices
from ..model.nodes import NodeTable
from ..model.packed import Bounds, Packed
from .draw_list import DrawList


@dataclass(frozen=True, eq=False)
class NormalizedNodes:
    table: NodeTable
    hierarchy: Hierarchy
    matrices: Doubles
    """(node_count, 3, 4): a node's local space to normalized space."""
    axes: Doubles
    """(3, 3): the columns are Blender's X, Y and Z axes in the file's coordinates."""
    unit_length: float
    """The length of one unit of the file in normalized space."""


def normalize_nodes(draw_list: DrawList) -> NormalizedNodes:
    table, hierarchy = _require_hierarchy(draw_list.packed)
    normalization_matrix = draw_list.normalization_matrix
    with np.errstate(all="ignore"):
        matrices = normalization_matrix @ compute_world_matrices(table.parents, hierarchy.local_matrices)
    unit_length = float(np.linalg.norm(normalization_matrix[:, 0]))
    return NormalizedNodes(table, hierarchy, matrices, draw_list.packed.space.axes, unit_length)


def compute_node_bounds(packed: Packed) -> Bounds:
    """Return the bounds of the draws and of the nodes' origins."""
    table, hierarchy = _require_hierarchy(packed)
    points = compute_world_matrices(table.parents, hierarchy.local_matrices)[:, :3, 3]
    points = points[(np.abs(points) <= np.finfo(np.float32).max).all(axis=1)]
    if len(packed.draw_records) or not len(points):
        points = np.vstack([points, packed.bounds.min, packed.bounds.max])
    return Bounds(tuple(points.min(axis=0).tolist()), tuple(points.max(axis=0).tolist()))


def _require_hierarchy(packed: Packed) -> tuple[NodeTable, Hierarchy]:
    if packed.nodes is None or packed.nodes.hierarchy is None:
        raise MeshpackError(
            "--show nodes and --camera require a node hierarchy, and the file has none",
            "Export the .blend file with --transforms hierarchy",
            code="hierarchy-missing",
        )
    return packed.nodes, packed.nodes.hierarchy
