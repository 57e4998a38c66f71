"""Construction of the scene model's tables from shared meshes."""

from collections import Counter
from collections.abc import Sequence

import bpy
import numpy as np

from meshpack.core.diagnostics import MeshpackError
from meshpack.kernels.arrays import Doubles, Integers
from meshpack.kernels.segments import compute_offsets, expand_ranges
from meshpack.model.nodes import NodeTable
from meshpack.model.scene import PrimitiveTable, Scene
from meshpack.transforms.select import merge_pools
from meshpack.transforms.weld import weld_corners

from ..mesh.pool_builder import PoolBuilder
from ..mesh.processing import process_pool
from ..mesh.reader import MeshReader
from ..mesh.records import MeshRecord
from .context import ExportContext
from .instances import ObjectInstance


def build_mesh_tables(
    meshes: Sequence[MeshRecord], names: Sequence[str], mesh_reader: MeshReader, split_counts: Counter[str]
) -> Scene:
    """Return a welded scene of `meshes`, without nodes. See `weld_corners` for `split_counts`."""
    pool_members: dict[PoolBuilder, list[int]] = {}
    for index, mesh in enumerate(meshes):
        pool_members.setdefault(mesh.pool, []).append(index)

    primitive_counts = np.array([len(mesh.materials.primitive_materials) for mesh in meshes], np.intp)
    primitive_offsets = compute_offsets(primitive_counts)
    index_counts = np.empty(primitive_offsets[-1], np.intp)
    mesh_geometries = np.empty(len(meshes), np.intp)
    geometries = []
    for pool_index, members in enumerate(pool_members.values()):
        primitives = expand_ranges(primitive_offsets[members], primitive_counts[members])
        pool, index_counts[primitives] = process_pool(
            [meshes[index] for index in members], mesh_reader.requested_attributes
        )
        mesh_geometries[members] = pool_index
        geometries.append(weld_corners(pool, split_counts))

    materials = np.array(
        [material for mesh in meshes for material in mesh.materials.primitive_materials], np.intp
    )
    scene = Scene(
        geometries=tuple(geometries),
        mesh_names=tuple(names),
        mesh_geometries=mesh_geometries,
        primitives=PrimitiveTable(primitive_offsets, index_counts, materials),
        materials=tuple(mesh_reader.materials),
    )
    return merge_pools(scene.compact_materials())


def build_node_table(
    export_context: ExportContext, instances: Sequence[ObjectInstance], mesh_indices: Integers
) -> NodeTable:
    """Return one node per instance, with the matrices of `ExportContext.convert_matrices`."""
    return NodeTable(
        names=tuple([instance.key for instance in instances]),
        parents=_find_parents(instances),
        world_matrices=_convert_finite_matrices(export_context, instances),
        meshes=mesh_indices,
    )


def _find_parents(instances: Sequence[ObjectInstance]) -> Integers:
    """An object's parent node is that of its parent object, and an instance's is that of its instancer."""
    object_nodes: dict[bpy.types.Object | None, int] = {}
    parent_objects = []
    for node, instance in enumerate(instances):
        source = instance.source
        # Blender lists the mesh of a curve, text or metaball as an instance of that object.
        is_object = not instance.is_instance or (source == instance.instancer and source.type != "MESH")
        if is_object and object_nodes.setdefault(source, node) == node:
            parent_objects.append(source.parent)
        else:
            parent_objects.append(instance.instancer)
    return np.array([object_nodes.get(parent, -1) for parent in parent_objects], np.intp)


def _convert_finite_matrices(export_context: ExportContext, instances: Sequence[ObjectInstance]) -> Doubles:
    matrices = export_context.convert_matrices([instance.matrix for instance in instances])
    check_finite_matrices(matrices, [instance.key for instance in instances])
    return matrices


def check_finite_matrices(matrices: Doubles, node_names: Sequence[str]) -> None:
    is_valid = np.abs(matrices) <= np.finfo(np.float32).max
    if not is_valid.all():
        node, row, column = np.argwhere(~is_valid)[0].tolist()
        value = matrices[node, row, column]
        raise MeshpackError(
            f"matrix_world[{row}][{column}] is {value:g}: expected a finite float32 value",
            "Correct the object's location, rotation and scale, or the driver or constraint that sets them",
            node_names[node],
            code="non-finite-transform",
        )
