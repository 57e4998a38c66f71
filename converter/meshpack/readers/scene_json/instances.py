"""Reconciles the nodes of a scene file with the instances of its mesh JSON file, which are redundant."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.diagnostics import Diagnostics
from ...model.nodes import NodeTable
from ...model.scene import Scene
from ...transforms.select_nodes import append_root_nodes

_ROUNDING_TOLERANCE = 4e-6
"""Within this relative difference an instance's matrix is kept: it has no rounding from the parent chain."""
_MISMATCH_TOLERANCE = 1e-3


def link_instances(nodes: NodeTable, scene: Scene, path: Path, diagnostics: Diagnostics) -> NodeTable:
    """The `nodes` in `path` replace the instances of their meshes. Other instances become root nodes."""
    instances = scene.nodes  # Sorted by mesh.
    rows, offsets = nodes.group_by_mesh(scene.mesh_count)
    node_counts, instance_counts = np.diff(offsets), np.diff(scene.mesh_nodes[1])
    is_paired = node_counts == instance_counts
    rows = rows[is_paired.repeat(node_counts)]
    stored, computed = instances.world_matrices[is_paired.repeat(instance_counts)], nodes.world_matrices[rows]

    magnitudes = np.abs(computed[:, :3]).max(axis=1, keepdims=True)
    magnitudes[:, :, 3] = np.maximum(magnitudes[:, :, 3], scene.space.scale)
    differences = np.abs(stored - computed)
    is_equal = (differences <= _ROUNDING_TOLERANCE * magnitudes).all(axis=(1, 2))
    matrices = nodes.world_matrices.copy()
    matrices[rows[is_equal]] = stored[is_equal]

    is_mismatched = ~is_paired & (node_counts > 0) & (instance_counts > 0)
    tolerances = _MISMATCH_TOLERANCE * magnitudes.max(axis=2, keepdims=True)
    is_mismatched[nodes.meshes[rows[(differences > tolerances).any(axis=(1, 2))]]] = True
    for mesh in np.flatnonzero(is_mismatched).tolist():
        diagnostics.warn(
            f"ignored the instances of mesh '{scene.mesh_names[mesh]}': they differ from its nodes",
            "Update the mesh's 'instances' to match the nodes, or remove that key",
            file=path,
            code="instances-differ-from-nodes",
        )

    unlinked = np.flatnonzero(node_counts[instances.meshes] == 0)
    names = [instances.names[instance] for instance in unlinked.tolist()]
    roots = NodeTable.from_instances(names, instances.world_matrices[unlinked], instances.meshes[unlinked])
    return append_root_nodes(replace(nodes, world_matrices=matrices), roots)
