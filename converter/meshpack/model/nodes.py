"""The node graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..kernels.arrays import Doubles, Integers
from ..kernels.segments import group_rows
from .hierarchy import Hierarchy


@dataclass(frozen=True, eq=False)
class NodeTable:
    """A forest of named transforms. A node with a mesh is an instance of that mesh."""

    names: tuple[str, ...]
    parents: Integers
    """(n,) node indices; -1 for a root."""
    world_matrices: Doubles
    """(n, 4, 4) for column vectors. World rather than local, so that a drawn position never depends on
    rounding along the parent chain or on a parent with zero scale."""
    meshes: Integers
    """(n,) mesh indices; -1 for a node without a mesh."""
    hierarchy: Hierarchy | None = None
    """None unless the node tree is exported."""

    @classmethod
    def from_instances(cls, names: Sequence[str], world_matrices: Doubles, meshes: Integers) -> "NodeTable":
        """Create root nodes."""
        return cls(tuple(names), np.full(len(names), -1, np.intp), world_matrices, meshes)

    def __len__(self) -> int:
        return len(self.names)

    def group_by_mesh(self, mesh_count: int) -> tuple[Integers, Integers]:
        """Return the indices of the nodes that have a mesh, sorted by mesh, and each mesh's offsets there."""
        nodes = np.flatnonzero(self.meshes >= 0)
        order, offsets = group_rows(self.meshes[nodes], mesh_count)
        return nodes[order], offsets

    def resolve_meshes(self, mesh_names: Sequence[str]) -> Integers:
        """Return `meshes`, completed with those of `Hierarchy.skinned_meshes` that are in `mesh_names`."""
        meshes, indices = self.meshes.copy(), {name: index for index, name in enumerate(mesh_names)}
        for node, name in self.hierarchy.skinned_meshes.items() if self.hierarchy else ():
            meshes[node] = indices.get(name, -1) if meshes[node] < 0 else meshes[node]
        return meshes

    def apply_mesh_matrices(self, nodes: Integers, matrices: Doubles) -> "NodeTable":
        """Record in `hierarchy` that the world matrices of `nodes` were post-multiplied by `matrices`."""
        if self.hierarchy is None:
            return self
        mesh_matrices = dict(self.hierarchy.mesh_matrices)
        for node, matrix in zip(nodes.tolist(), np.broadcast_to(matrices, (len(nodes), 4, 4)), strict=True):
            mesh_matrices[node] = mesh_matrices[node] @ matrix if node in mesh_matrices else matrix
        return replace(self, hierarchy=replace(self.hierarchy, mesh_matrices=mesh_matrices))


NO_NODES = NodeTable.from_instances((), np.empty((0, 4, 4)), np.empty(0, np.intp))
