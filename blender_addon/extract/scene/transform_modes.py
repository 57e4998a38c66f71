"""The `transforms` option: one world-space mesh per instance, or shared meshes with one node per instance."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from meshpack.core.diagnostics import MeshpackError
from meshpack.core.formatting import format_count
from meshpack.core.limits import MAX_SEPARATE_INSTANCES, MAX_TRIANGLES
from meshpack.model.names import argsort_keys
from meshpack.model.scene import Scene
from meshpack.transforms.bake import bake_nodes, transform_meshes
from meshpack.transforms.select import select_meshes

from .context import ExportContext
from .instances import KeyAllocator
from .shared_meshes import SharedMeshes
from .summary import format_names
from .tables import build_mesh_tables, build_node_table

_INSTANCE_REMEDY = "Set transforms to INSTANCE (--transforms instance) to store every shared mesh once"


def build_baked_scene(
    export_context: ExportContext, shared: SharedMeshes, split_counts: Counter[str]
) -> Scene:
    """Return world-space meshes that are named after their instances, sorted by name."""
    _check_triangle_counts(shared, is_baked=True)
    groups = _group_instances(export_context, shared)
    keys = [shared.instances[group].key for group in groups]
    instance_order = argsort_keys(keys)
    scene = _build_scene(
        export_context, shared, [mesh.name for mesh in shared.meshes], instance_order, split_counts
    )
    return bake_nodes(scene, np.array(groups, np.intp)[instance_order])


def build_instanced_scene(
    export_context: ExportContext,
    shared: SharedMeshes,
    reserved_names: Iterable[str],
    split_counts: Counter[str],
) -> Scene:
    """Return object-space meshes, named after their source objects, and nodes. Both are sorted by name."""
    _check_triangle_counts(shared, is_baked=False)
    names = _name_shared_meshes(shared, reserved_names)
    instance_order = argsort_keys([instance.key for instance in shared.instances])
    scene = sort_meshes(_build_scene(export_context, shared, names, instance_order, split_counts))

    # The unit scale moves from the matrices to the vertices, so an unscaled object has an unscaled matrix.
    unit_scale = np.array([export_context.meters_per_unit] * 3 + [1])
    scene = transform_meshes(scene, np.broadcast_to(np.diag(unit_scale), (scene.mesh_count, 4, 4)))
    return replace(scene, nodes=replace(scene.nodes, world_matrices=scene.nodes.world_matrices / unit_scale))


def sort_meshes(scene: Scene) -> Scene:
    return select_meshes(scene, np.array(argsort_keys(scene.mesh_names), np.intp))


def _build_scene(
    export_context: ExportContext,
    shared: SharedMeshes,
    mesh_names: Sequence[str],
    instance_order: list[int],
    split_counts: Counter[str],
) -> Scene:
    instances = [shared.instances[index] for index in instance_order]
    nodes = build_node_table(
        export_context, instances, np.array(shared.instance_meshes, np.intp)[instance_order]
    )
    scene = build_mesh_tables(shared.meshes, mesh_names, export_context.mesh_reader, split_counts)
    return replace(scene, nodes=nodes)


def _group_instances(export_context: ExportContext, shared: SharedMeshes) -> list[int]:
    """Return, for every instance, the index of the first instance that is baked into the same mesh."""
    instance_counts = Counter([instance.instancer for instance in shared.instances])
    merged_instancers = {obj for obj, count in instance_counts.items() if count > MAX_SEPARATE_INSTANCES}
    if not merged_instancers:
        return list(range(len(shared.instances)))
    merged_count = format_count(sum(instance_counts[obj] for obj in merged_instancers), "instance")
    names = format_names(obj.name_full for obj in merged_instancers)
    export_context.diagnostics.notes.append(
        f"Merged {merged_count} of {names} into one mesh per shared mesh. {_INSTANCE_REMEDY}"
    )
    first_instances: dict[Hashable, int] = {}
    return [
        first_instances.setdefault((instance.instancer, mesh), index)
        if instance.instancer in merged_instancers
        else index
        for index, (instance, mesh) in enumerate(zip(shared.instances, shared.instance_meshes, strict=True))
    ]


def _name_shared_meshes(shared: SharedMeshes, reserved_names: Iterable[str]) -> list[str]:
    """Name every mesh after the source object whose name sorts first."""
    source_names: list[list[str]] = [[] for _ in shared.meshes]
    sources = [instance.source for instance in shared.instances]
    for mesh, source in set(zip(shared.instance_meshes, sources, strict=True)):
        source_names[mesh].append(source.name_full)
    keys = KeyAllocator()
    for name in reserved_names:
        keys.allocate_key(name)
    return [keys.allocate_key(min(names)) for names in source_names]


def _check_triangle_counts(shared: SharedMeshes, is_baked: bool) -> None:
    """Runs before welding and baking allocate memory."""
    triangle_counts = np.array([mesh.pool.count_triangles(mesh.segment) for mesh in shared.meshes], np.int64)
    if (total := triangle_counts.sum()) > MAX_TRIANGLES:
        remedy = "Export fewer objects, or reduce their subdivision levels"
    elif is_baked and (total := triangle_counts[shared.instance_meshes].sum()) > MAX_TRIANGLES:
        remedy = _INSTANCE_REMEDY
    else:
        return
    cause = f"the output would have {total:,} triangles: the limit is {MAX_TRIANGLES:,}"
    raise MeshpackError(cause, remedy, code="too-many-triangles")
