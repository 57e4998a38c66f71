"""Construction of a scene's tables from per-mesh objects. Bulk readers fill the tables directly instead."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..kernels.segments import compute_offsets, concatenate_arrays
from .animation import Rig
from .corners import CornerMesh
from .geometry import Geometry, concatenate_attributes, concatenate_deltas, get_signature
from .material import Material
from .mesh import Mesh
from .nodes import NO_NODES, NodeTable
from .scene import MorphTable, PrimitiveTable, Scene
from .space import BLENDER, Space

AnyMesh = TypeVar("AnyMesh", Mesh, CornerMesh)


def build_scene(meshes: Sequence[Mesh], space: Space = BLENDER, rig: Rig | None = None) -> Scene:
    """Return the scene whose `meshes` views equal `meshes`."""
    scene = build_tables(
        meshes, lambda mesh: (get_signature(mesh.attributes), len(mesh.morphs)), _pool_meshes
    )
    return replace(scene, space=space, rig=rig)


def build_tables(
    meshes: Sequence[AnyMesh],
    get_key: Callable[[AnyMesh], Hashable],
    create_pool: Callable[[list[AnyMesh]], Geometry],
) -> Scene:
    """Return a scene with one `create_pool` result for each group of `meshes` with equal `get_key`."""
    pool_indices: dict[Hashable, int] = {}
    mesh_geometries = [pool_indices.setdefault(get_key(mesh), len(pool_indices)) for mesh in meshes]
    groups: list[list[AnyMesh]] = [[] for _ in pool_indices]
    for mesh, pool in zip(meshes, mesh_geometries, strict=True):
        groups[pool].append(mesh)

    submeshes = [submesh for mesh in meshes for submesh in mesh.submeshes]
    materials: dict[Material, int] = {}
    primitives = PrimitiveTable(
        mesh_offsets=compute_offsets([len(mesh.submeshes) for mesh in meshes]),
        index_counts=np.array([submesh.index_count for submesh in submeshes], np.intp),
        materials=np.array(
            [materials.setdefault(submesh.material, len(materials)) for submesh in submeshes], np.intp
        ),
    )
    morphs = [morph for mesh in meshes for morph in mesh.morphs]
    return Scene(
        geometries=tuple(map(create_pool, groups)),
        mesh_names=tuple(mesh.name for mesh in meshes),
        mesh_geometries=np.array(mesh_geometries, np.intp),
        primitives=primitives,
        materials=tuple(materials),
        nodes=_build_nodes(meshes),
        morphs=MorphTable(tuple(morph.name for morph in morphs), tuple(morph.weight for morph in morphs)),
    )


def _pool_meshes(meshes: list[Mesh]) -> Geometry:
    return Geometry(
        attributes=concatenate_attributes([mesh.attributes for mesh in meshes]),
        indices=concatenate_arrays([mesh.indices for mesh in meshes]),
        vertex_offsets=compute_offsets([mesh.vertex_count for mesh in meshes]),
        index_offsets=compute_offsets([len(mesh.indices) for mesh in meshes]),
        morph_deltas=concatenate_deltas([[morph.deltas for morph in mesh.morphs] for mesh in meshes]),
    )


def _build_nodes(meshes: Sequence[AnyMesh]) -> NodeTable:
    instanced = {index: mesh.instances for index, mesh in enumerate(meshes) if mesh.instances}
    if not instanced:
        return NO_NODES
    return NodeTable.from_instances(
        names=[name for instances in instanced.values() for name in instances.names],
        world_matrices=np.concatenate(
            [instances.matrices for instances in instanced.values()], dtype=np.float64
        ),
        meshes=np.repeat(list(instanced), [len(instances.names) for instances in instanced.values()]),
    )
