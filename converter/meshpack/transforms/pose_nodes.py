"""Application of node tracks and joint attachments to a hierarchy."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Doubles, Floats
from ..model.hierarchy import compute_world_matrices
from ..model.nodes import NodeTable


def pose_nodes(nodes: NodeTable, node_matrices: Mapping[int, Doubles], joint_matrices: Floats) -> NodeTable:
    """Return static nodes. `node_matrices` replace local matrices; `joint_matrices` are `Pose.matrices`."""
    hierarchy = nodes.hierarchy
    if hierarchy is None or not (node_matrices or hierarchy.attachments):
        return nodes
    local, parents = hierarchy.local_matrices.copy(), nodes.parents.copy()
    for node, matrix in node_matrices.items():
        local[node] = matrix
    with np.errstate(over="ignore", invalid="ignore"):
        for node, attachment in hierarchy.attachments.items():
            local[node], parents[node] = (
                joint_matrices[attachment.joint] @ attachment.matrix @ local[node],
                -1,
            )
        world = compute_world_matrices(parents, local)
        instances = hierarchy.compute_instance_matrices(world)
    _check_finite(nodes, instances)
    detached = np.flatnonzero(parents != nodes.parents)
    local[detached] = np.linalg.pinv(world[nodes.parents[detached]]) @ world[detached]
    local[:, 3] = 0, 0, 0, 1
    _check_finite(nodes, local)
    return replace(
        nodes, world_matrices=instances, hierarchy=replace(hierarchy, local_matrices=local, attachments={})
    )


def _check_finite(nodes: NodeTable, matrices: Doubles) -> None:
    for node in np.flatnonzero(~(np.abs(matrices) <= np.finfo(np.float32).max).all(axis=(1, 2)))[:1]:
        cause, remedy = "the matrix overflows float32 after posing", "Check the scales of its ancestors"
        raise MeshpackError(cause, remedy, nodes.names[node], code="position-overflow")
