"""Assembly of the node table and the hierarchy of a scene whose meshes have been read."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from meshpack.core.formatting import format_count
from meshpack.model.hierarchy import Hierarchy
from meshpack.model.nodes import NodeTable
from meshpack.model.properties import Properties
from meshpack.model.scene import Scene

from ..scene.context import ExportContext
from ..scene.summary import format_names
from .collection_table import CollectionTable
from .components import add_components
from .node_matrices import compute_local_matrices, convert_world_matrices
from .properties import PropertyReader
from .tree import NodeTree, TreeNode

_NON_MESH_TYPES = frozenset(("EMPTY", "CAMERA", "LIGHT"))


def attach_hierarchy(
    export_context: ExportContext, tree: NodeTree, scene: Scene, skinned_keys: Collection[str] = ()
) -> Scene:
    """Replace the instance nodes of `scene` with `tree`.

    A mesh without instance nodes is named by its instance key. It is in world space if that is in
    `skinned_keys`, and otherwise in object space.
    """
    meshes_by_key = {name: mesh for mesh, name in enumerate(scene.mesh_names)}
    for mesh in np.unique(scene.nodes.meshes).tolist():
        del meshes_by_key[scene.mesh_names[mesh]]
    meshes_by_key |= zip(scene.nodes.names, scene.nodes.meshes.tolist(), strict=True)
    node_meshes = {
        index: meshes_by_key[node.mesh_key]
        for index, node in enumerate(tree.nodes)
        if node.mesh_key in meshes_by_key
    }
    mesh_names = {index: scene.mesh_names[mesh] for index, mesh in node_meshes.items()}
    skinned_meshes = {
        index: name for index, name in mesh_names.items() if tree.nodes[index].mesh_key in skinned_keys
    }
    meshes = [
        -1 if index in skinned_meshes else node_meshes.get(index, -1) for index in range(len(tree.nodes))
    ]

    world_matrices = convert_world_matrices(tree, export_context.meters_per_unit)
    parents, local_matrices = compute_local_matrices(tree, world_matrices, export_context.meters_per_unit)
    hierarchy = Hierarchy(local_matrices=local_matrices, skinned_meshes=skinned_meshes)
    hierarchy = add_components(export_context, tree, hierarchy)
    hierarchy = _add_properties(export_context, tree, scene, mesh_names, hierarchy)
    _note_skipped_objects(export_context, tree)
    names = tuple([node.name for node in tree.nodes])
    return replace(
        scene, nodes=NodeTable(names, parents, world_matrices, np.array(meshes, np.intp), hierarchy)
    )


def _add_properties(
    export_context: ExportContext,
    tree: NodeTree,
    scene: Scene,
    mesh_names: Mapping[int, str],
    hierarchy: Hierarchy,
) -> Hierarchy:
    """Add the collections and all custom properties. `mesh_names` is by node index."""
    material_names = export_context.mesh_reader.material_reader.names
    reader = PropertyReader(tree, material_names)
    table = CollectionTable(export_context.scene, tree, reader)
    mesh_data = {name: obj.data for index, name in mesh_names.items() if (obj := tree.nodes[index].obj)}
    hierarchy = replace(
        hierarchy,
        collections=tuple(table.collections),
        node_collections=table.node_collections,
        node_properties={
            index: properties
            for index, node in enumerate(tree.nodes)
            if (properties := _read_node_properties(reader, node))
        },
        mesh_properties={
            name: properties
            for name, data in mesh_data.items()
            if (properties := reader.read_properties(data))
        },
        material_properties={
            material.name: properties
            for material in scene.materials
            if (source := material_names.find_material(material.name))
            and (properties := reader.read_properties(source))
        },
        scene_properties=reader.read_properties(export_context.scene),
    )
    reader.report_omissions(export_context.diagnostics)
    return hierarchy


def _read_node_properties(reader: PropertyReader, node: TreeNode) -> Properties:
    """A node also has the properties of its camera, light, curve or armature. The object's override them."""
    if (obj := node.obj) is None:
        return {}
    properties = reader.read_properties(obj, node.instancer)
    if obj.type == "MESH" or obj.data is None:
        return properties
    return {**reader.read_properties(obj.data, node.instancer), **properties}


def _note_skipped_objects(export_context: ExportContext, tree: NodeTree) -> None:
    """`describe_skipped_objects` lists the objects with geometry."""
    exported_objects = set(tree.list_exported_objects())
    if names := [
        obj.name_full
        for obj in export_context.object_filter.requested_objects
        if obj not in exported_objects and obj.type in _NON_MESH_TYPES and obj.instance_type == "NONE"
    ]:
        export_context.diagnostics.notes.append(
            f"Skipped {format_count(len(names), 'object')} without geometry "
            f"(hidden, or a light disabled for rendering): {format_names(names)}"
        )
