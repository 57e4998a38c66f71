"""Selecting and concatenating the nodes of a hierarchy, with every reference to them updated."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..kernels.segments import compute_offsets
from ..model.animation import Clip, NodeTrack
from ..model.hierarchy import Hierarchy
from ..model.nodes import NO_NODES, NodeTable
from ..model.properties import Properties, remap_references
from ..model.scene import Scene
from .select_visibility import remap_visibility

_NODE_COLUMNS = (
    *("mesh_matrices", "skinned_meshes", "attachments", "cameras", "lights", "curves", "colliders"),
    *("roles", "node_collections", "node_properties"),
)
"""The fields of `Hierarchy` that are keyed by node."""


def select_nodes(scene: Scene, nodes: Iterable[int]) -> Scene:
    """Keep `nodes`, their ancestors, and the nodes that the remaining properties refer to, in order."""
    table, hierarchy = scene.nodes, scene.nodes.hierarchy
    assert hierarchy is not None
    hierarchy = replace(
        hierarchy,
        mesh_properties=_select_keys(hierarchy.mesh_properties, scene.mesh_names),
        material_properties=_select_keys(
            hierarchy.material_properties, [material.name for material in scene.materials]
        ),
    )
    pending, selected = list(nodes), {-1}

    def add_pending(node: int) -> int:
        pending.append(node)
        return node

    _remap_shared_properties(hierarchy, add_pending)
    while pending:
        if (node := pending.pop()) not in selected:
            selected.add(node)
            pending.append(int(table.parents[node]))
            remap_references(hierarchy.node_properties.get(node, {}), add_pending)

    rows = sorted(selected)[1:]
    remap = {node: row for row, node in enumerate(rows)}
    table = NodeTable(
        names=tuple(table.names[node] for node in rows),
        parents=np.array([remap.get(parent, -1) for parent in table.parents[rows].tolist()], np.intp),
        world_matrices=table.world_matrices[rows],
        meshes=table.meshes[rows],
        hierarchy=_remap_hierarchy(hierarchy, remap),
    )
    if rig := scene.rig:
        clips = tuple(replace(clip, node_tracks=remap_node_tracks(clip, remap)) for clip in rig.clips)
        rig = remap_visibility(replace(rig, clips=clips), "node", rows)
    return replace(scene, nodes=table, rig=rig)


def ensure_hierarchy(scene: Scene) -> Scene:
    """Files store a scene without meshes as a hierarchy, so add an empty one if it has none."""
    if scene.mesh_count or scene.nodes.hierarchy:
        return scene
    nodes = replace(NO_NODES, hierarchy=Hierarchy(local_matrices=NO_NODES.world_matrices))
    return replace(scene, nodes=nodes, rig=scene.rig and remap_visibility(scene.rig, "node", ()))


def remap_node_tracks(clip: Clip, remap: Mapping[int, int]) -> tuple[NodeTrack, ...]:
    """Drop the tracks of nodes that are not in `remap`."""
    return tuple(replace(track, node=remap[track.node]) for track in clip.node_tracks if track.node in remap)


def list_node_remaps(tables: Sequence[NodeTable]) -> list[dict[int, int]]:
    """Return, per table, the row of every node in the concatenation of `tables`."""
    offsets = compute_offsets([len(table) for table in tables]).tolist()
    return [dict(enumerate(range(offsets[index], offsets[index + 1]))) for index in range(len(tables))]


def concatenate_hierarchies(tables: Sequence[NodeTable]) -> Hierarchy | None:
    """Return None if no table has a hierarchy. Otherwise, a table without one must have only roots."""
    if not any(table.hierarchy for table in tables):
        return None
    hierarchies = [
        _remap_hierarchy(table.hierarchy or Hierarchy(local_matrices=table.world_matrices), remap)
        for table, remap in zip(tables, list_node_remaps(tables), strict=True)
    ]
    offsets = compute_offsets([len(hierarchy.collections) for hierarchy in hierarchies]).tolist()
    hierarchies = list(map(_offset_collections, hierarchies, offsets))
    merged: dict[str, Any] = {
        column: {key: value for source in hierarchies for key, value in getattr(source, column).items()}
        for column in (*_NODE_COLUMNS, "mesh_properties", "material_properties", "scene_properties")
    }
    return Hierarchy(
        local_matrices=np.concatenate([hierarchy.local_matrices for hierarchy in hierarchies]),
        collections=tuple(collection for hierarchy in hierarchies for collection in hierarchy.collections),
        active_camera=max(hierarchy.active_camera for hierarchy in hierarchies),
        **merged,
    )


def append_root_nodes(table: NodeTable, roots: NodeTable) -> NodeTable:
    """`roots` has no hierarchy and no parents, and refers to the same meshes as `table`."""
    if not len(roots):
        return table
    return NodeTable(
        names=table.names + roots.names,
        parents=np.concatenate([table.parents, roots.parents]),
        world_matrices=np.concatenate([table.world_matrices, roots.world_matrices]),
        meshes=np.concatenate([table.meshes, roots.meshes]),
        hierarchy=concatenate_hierarchies([table, roots]),
    )


def _remap_hierarchy(hierarchy: Hierarchy, remap: Mapping[int, int]) -> Hierarchy:
    """`remap` has the new row of every remaining node, in row order."""
    columns: dict[str, Any] = {}
    for name in _NODE_COLUMNS:
        column = getattr(hierarchy, name)
        columns[name] = {remap[node]: column[node] for node in sorted(column.keys() & remap.keys())}
    columns["node_properties"] = _remap_groups(columns["node_properties"], remap.__getitem__)
    return replace(
        _remap_shared_properties(hierarchy, remap.__getitem__),
        local_matrices=hierarchy.local_matrices[list(remap)],
        active_camera=remap.get(hierarchy.active_camera, -1),
        **columns,
    )


def _remap_shared_properties(hierarchy: Hierarchy, remap_node: Callable[[int], int]) -> Hierarchy:
    """Remap the references in the properties that belong to no node."""
    return replace(
        hierarchy,
        collections=tuple(
            replace(collection, properties=remap_references(collection.properties, remap_node))
            for collection in hierarchy.collections
        ),
        mesh_properties=_remap_groups(hierarchy.mesh_properties, remap_node),
        material_properties=_remap_groups(hierarchy.material_properties, remap_node),
        scene_properties=remap_references(hierarchy.scene_properties, remap_node),
    )


def _remap_groups(
    groups: Mapping[Any, Properties], remap_node: Callable[[int], int]
) -> dict[Any, Properties]:
    return {key: remap_references(properties, remap_node) for key, properties in groups.items()}


def _offset_collections(hierarchy: Hierarchy, offset: int) -> Hierarchy:
    return replace(
        hierarchy,
        collections=tuple(
            replace(collection, parent=collection.parent + offset) if collection.parent >= 0 else collection
            for collection in hierarchy.collections
        ),
        node_collections={
            node: tuple(index + offset for index in indices)
            for node, indices in hierarchy.node_collections.items()
        },
    )


def _select_keys(groups: Mapping[str, Properties], keys: Iterable[str]) -> dict[str, Properties]:
    return {key: groups[key] for key in keys if key in groups}
