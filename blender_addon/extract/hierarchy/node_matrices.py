"""World and local matrices of nodes, in meters."""

import numpy as np

from meshpack.kernels.arrays import Doubles, Integers

from ..animation.matrices import compare_matrices, convert_to_meters, invert_affine
from ..scene.tables import check_finite_matrices
from .tree import NodeTree


def convert_world_matrices(tree: NodeTree, meters_per_unit: float) -> Doubles:
    """Return (node_count, 4, 4) matrices. The unit scale affects only their translations."""
    matrices = convert_to_meters(np.array([node.matrix for node in tree.nodes]), meters_per_unit)
    check_finite_matrices(matrices, [node.name for node in tree.nodes])
    return matrices


def compute_local_matrices(
    tree: NodeTree, world_matrices: Doubles, meters_per_unit: float
) -> tuple[Integers, Doubles]:
    """Return the parent indices and the local matrices.

    A node becomes a root if no local matrix gives its world matrix, because its parent has zero scale.
    """
    parents = np.array([tree.indices[node.parent] if node.parent else -1 for node in tree.nodes], np.intp)
    local_matrices, children = world_matrices.copy(), np.flatnonzero(parents >= 0)
    if not len(children):
        return parents, local_matrices
    parent_matrices, expected = world_matrices[parents[children]], world_matrices[children]
    candidates = invert_affine(parent_matrices) @ expected

    # A singular parent does not determine the local matrix, so prefer the object's transform properties.
    for row in np.flatnonzero(np.linalg.det(parent_matrices) == 0).tolist():
        if obj := tree.nodes[children[row]].obj:
            basis = convert_to_meters(np.array(obj.matrix_parent_inverse @ obj.matrix_basis), meters_per_unit)
            if compare_matrices(parent_matrices[row] @ basis, expected[row]):
                candidates[row] = basis

    is_valid = compare_matrices(parent_matrices @ candidates, expected)
    local_matrices[children[is_valid]] = candidates[is_valid]
    parents[children[~is_valid]] = -1
    return parents, local_matrices
