"""The columns that `--transforms hierarchy` adds to a scene's `NodeTable`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ..kernels.arrays import Doubles, Integers
from .components import Camera, Collider, Curve, Light, Role
from .properties import Properties

Component = TypeVar("Component")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Collection:
    name: str
    parent: int = -1
    """An earlier collection, or -1."""
    properties: Properties = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class JointAttachment:
    """In a pose, `Pose.matrices[joint] @ matrix` replaces the world matrix of the node's parent."""

    joint: int
    matrix: Doubles
    """(4, 4): the inverse of the joint's skinning matrix @ the parent's world matrix, both at rest."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Hierarchy:
    """Integer keys are rows of the `NodeTable`, whose parents then precede their children.

    A node's world matrix is its parent's @ its local matrix. `NodeTable.world_matrices` holds that product
    @ the node's entry in `mesh_matrices`: the matrix that draws its mesh. Nodes may share a component.
    """

    local_matrices: Doubles
    """(node_count, 4, 4)"""
    mesh_matrices: Mapping[int, Doubles] = field(default_factory=dict)
    """(4, 4), from mesh space to node space; the identity if absent. See `NodeTable.apply_mesh_matrices`."""
    skinned_meshes: Mapping[int, str] = field(default_factory=dict)
    """The name of a node's mesh that is in world space: joints move it, and the node does not."""
    attachments: Mapping[int, JointAttachment] = field(default_factory=dict)
    cameras: Mapping[int, Camera] = field(default_factory=dict)
    lights: Mapping[int, Light] = field(default_factory=dict)
    curves: Mapping[int, Curve] = field(default_factory=dict)
    colliders: Mapping[int, Collider] = field(default_factory=dict)
    roles: Mapping[int, Role] = field(default_factory=dict)
    collections: tuple[Collection, ...] = ()
    node_collections: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """Indices into `collections`."""
    node_properties: Mapping[int, Properties] = field(default_factory=dict)
    mesh_properties: Mapping[str, Properties] = field(default_factory=dict)
    """By mesh name."""
    material_properties: Mapping[str, Properties] = field(default_factory=dict)
    """By material name."""
    scene_properties: Properties = field(default_factory=dict)
    active_camera: int = -1
    """A node with a camera, or -1."""

    def compute_instance_matrices(self, world_matrices: Doubles) -> Doubles:
        """Return the (n, 4, 4) `world_matrices` of the nodes, post-multiplied by `mesh_matrices`."""
        matrices, nodes = world_matrices.copy(), list(self.mesh_matrices)
        with np.errstate(over="ignore", invalid="ignore"):
            matrices[nodes] = matrices[nodes] @ np.array(list(self.mesh_matrices.values())).reshape(-1, 4, 4)
        return matrices


def compute_world_matrices(parents: Integers, local_matrices: Doubles) -> Doubles:
    """Return the (n, 4, 4) products along the parent chains, in log2(depth) steps of pointer jumping."""
    matrices, ancestors = local_matrices.astype(np.float64), parents.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        while len(nodes := np.flatnonzero(ancestors >= 0)):
            targets = ancestors[nodes]
            matrices[nodes] = matrices[targets] @ matrices[nodes]
            ancestors[nodes] = ancestors[targets]
    return matrices


def map_components(
    components: Mapping[int, Component], convert: Callable[[Component], Result]
) -> dict[int, Result]:
    """A component that several nodes share is converted once, and the result is shared."""
    distinct = {id(component): component for component in components.values()}
    converted = {key: convert(component) for key, component in distinct.items()}
    return {node: converted[id(component)] for node, component in components.items()}
