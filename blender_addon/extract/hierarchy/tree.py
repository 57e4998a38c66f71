"""The tree of exported objects, collection members and generated instances."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import bpy
import numpy as np

from meshpack.kernels.arrays import Doubles, Floats
from meshpack.model.names import argsort_keys

from ..arrays import read_entry_matrices
from ..scene.context import ExportContext
from ..scene.instances import KeyAllocator
from ..scene.object_filter import (
    INSTANCED_BY_PARENT,
    RENDER_DISABLED,
    list_collection_objects,
    list_instance_indices,
)
from ..scene.roles import read_collision_settings
from .hidden_objects import list_scene_objects

_UNRENDERED_TYPES = frozenset(("EMPTY", "CAMERA", "CURVE", "ARMATURE"))
"""Object types whose node is exported even if the object is disabled for rendering."""
_GENERATED_TYPES = frozenset(("EMPTY", "CAMERA", "LIGHT"))
"""Object types whose generated instances are exported although they have no mesh."""


@dataclass(eq=False)
class TreeNode:
    name: str
    obj: bpy.types.Object | None
    """The original object. None for an instance of geometry that its parent's modifiers generate."""
    parent: "TreeNode | None"
    instancer: "TreeNode | None"
    """The collection instance that contains this node, or None in the scene itself."""
    is_generated: bool = False
    """True for a geometry-nodes, particle, vertex or face instance. Its parent generates it."""
    has_content: bool = False
    """False for a skipped object that is exported only as the parent of another node."""
    mesh_key: str | None = None
    """The `ObjectInstance.key` of its mesh."""
    matrix: Floats | Doubles | None = None
    """(4, 4), from object space to world space, in Blender units."""
    entry_index: int = -1
    """Its index in `Depsgraph.object_instances`; -1 if it is hidden or skipped."""
    members: "dict[bpy.types.Object, TreeNode]" = field(default_factory=dict)
    """The nodes of the collection that it instances."""


@dataclass(frozen=True, eq=False)
class NodeTree:
    nodes: list[TreeNode]
    """In depth-first order, with siblings sorted by name."""
    indices: dict[TreeNode, int]
    scene_nodes: dict[bpy.types.Object, TreeNode]

    def find_node_index(self, obj: bpy.types.Object, instancer: TreeNode | None) -> int:
        """Return the node of `obj` in `instancer`, or else in the nearest enclosing scope; -1 if none."""
        while instancer and obj not in instancer.members:
            instancer = instancer.instancer
        node = (instancer.members if instancer else self.scene_nodes).get(obj)
        return self.indices[node] if node else -1

    def list_exported_objects(self) -> list[bpy.types.Object]:
        """Return the scene's objects that are exported with their content."""
        return [obj for obj, node in self.scene_nodes.items() if node.has_content]


def build_node_tree(export_context: ExportContext) -> NodeTree:
    """Call within `evaluate_hidden_colliders`."""
    builder = _TreeBuilder(export_context)
    builder.add_evaluated_entries()
    builder.add_colliders()
    builder.compute_missing_matrices()
    nodes = list(_iterate_depth_first(builder.nodes))
    return NodeTree(nodes, {node: index for index, node in enumerate(nodes)}, builder.scene_nodes)


def get_instanced_collection(node: TreeNode) -> bpy.types.Collection | None:
    obj = node.obj
    return obj.instance_collection if obj and obj.instance_type == "COLLECTION" else None


def list_instancers(node: TreeNode) -> list[bpy.types.Object]:
    """Return the collection instances that contain `node`, outermost first."""
    if not node.instancer:
        return []
    assert node.instancer.obj
    return [*list_instancers(node.instancer), node.instancer.obj]


def compute_instance_offset(instancer: TreeNode) -> Doubles:
    """Return the (4, 4) matrix from the space of the instanced collection to that of `instancer`."""
    collection, matrix = get_instanced_collection(instancer), np.eye(4)
    assert collection
    matrix[:3, 3] -= np.array(collection.instance_offset)
    return matrix


class _TreeBuilder:
    def __init__(self, export_context: ExportContext) -> None:
        self.nodes: list[TreeNode] = []
        self.scene_nodes: dict[bpy.types.Object, TreeNode] = {}
        self._export_context = export_context
        self._keys = KeyAllocator()
        self._scene_names = {
            obj: self._keys.allocate_key(obj.name_full) for obj in list_scene_objects(export_context)
        }
        self._list_members = cache(list_collection_objects)
        self._get_member_set = cache(lambda collection: frozenset(self._list_members(collection)))
        self._has_role = cache(lambda obj: read_collision_settings(obj) is not None)

    def add_evaluated_entries(self) -> None:
        """Add the visible objects and instances."""
        export_context = self._export_context
        mesh_keys = {instance.entry_index: instance.key for instance in export_context.iterate_instances()}
        entries: Any = export_context.context.evaluated_depsgraph_get().object_instances
        matrices = read_entry_matrices(entries)
        for index, entry in enumerate(entries):
            source, mesh_key = entry.object.original, mesh_keys.get(index)
            if entry.is_instance:
                node = self._add_instance(entry, matrices[index], mesh_key is not None)
            elif source in self._scene_names and self._includes_object(source):
                node = self._ensure_node(source, None)
            else:
                continue
            if node:
                node.has_content, node.matrix, node.entry_index = True, matrices[index], index
                node.mesh_key = mesh_key or node.mesh_key

    def add_colliders(self) -> None:
        """Add the objects with a role, whether or not they are visible."""
        for obj in filter(self._has_role, self._scene_names):
            self._ensure_node(obj, None).has_content = True
        list_colliders = cache(lambda collection: [*filter(self._has_role, self._list_members(collection))])
        for node in list(self.nodes):
            if node.has_content and not node.is_generated and (collection := get_instanced_collection(node)):
                for obj in list_colliders(collection):
                    self._ensure_node(obj, node).has_content = True

    def compute_missing_matrices(self) -> None:
        depsgraph = self._export_context.context.evaluated_depsgraph_get()
        for node in self.nodes:  # An instancer precedes its members.
            if node.matrix is None:
                assert node.obj
                matrix = np.array(node.obj.evaluated_get(depsgraph).matrix_world, np.float64)
                if instancer := node.instancer:
                    assert instancer.matrix is not None
                    matrix = instancer.matrix @ compute_instance_offset(instancer) @ matrix
                node.matrix = matrix

    def _add_instance(self, entry: Any, matrix: Floats, has_mesh: bool) -> TreeNode | None:
        """Return the node of an instance entry, or None if it is not exported."""
        root, source = entry.parent.original, entry.object.original
        if root not in self._scene_names:
            return None
        path, is_nested = self._resolve_member_path(root, entry.persistent_id[:])
        owner = path[-1]
        if not has_mesh:
            if not is_nested:
                is_included = source.type in _UNRENDERED_TYPES or self._is_rendered(root, entry)
            elif source == owner or entry.object.type != source.type:
                is_included = False
            else:
                is_included = self._has_role(source) or (
                    source.type in _GENERATED_TYPES and self._is_rendered(root, entry)
                )
            if not is_included:
                return None

        node = self._ensure_node(root, None)
        for member in path[1:]:
            node = self._ensure_node(member, node)
        if not is_nested:
            return node
        # Blender lists the mesh of a curve, text or metaball as an instance of that object.
        is_converted = source == owner and source.type != "MESH" and not node.mesh_key
        if is_converted and node.matrix is not None and np.array_equal(node.matrix, matrix):
            return node
        obj = None if source == owner else source
        name = self._keys.allocate_key(f"{node.name}/{source.name_full}" if obj else node.name)
        self.nodes.append(TreeNode(name, obj, node, node.instancer, is_generated=True))
        return self.nodes[-1]

    def _includes_object(self, obj: bpy.types.Object) -> bool:
        object_filter = self._export_context.object_filter
        if obj.type == "LIGHT":  # A light illuminates the scene even if it is invisible to the camera.
            return object_filter.exclusion_reasons.get(obj) not in (RENDER_DISABLED, INSTANCED_BY_PARENT)
        return obj.type in _UNRENDERED_TYPES or object_filter.includes_object(obj)

    def _is_rendered(self, root: bpy.types.Object, entry: Any) -> bool:
        return self._export_context.object_filter.includes_instance(root, entry)

    def _resolve_member_path(
        self, root: bpy.types.Object, persistent_id: tuple[int, ...]
    ) -> tuple[list[bpy.types.Object], bool]:
        """Return `root` and its nested collection members, and whether the last one generates the entry."""
        indices, path = list_instance_indices(persistent_id), [root]
        while indices and path[-1].instance_type == "COLLECTION" and path[-1].instance_collection:
            members = self._list_members(path[-1].instance_collection)
            if indices[-1] >= len(members):  # The nesting depth exceeds the length of `persistent_id`.
                break
            path.append(members[indices.pop()])
        return path, bool(indices)

    def _ensure_node(self, obj: bpy.types.Object, instancer: TreeNode | None) -> TreeNode:
        """Return the node of `obj`, after adding it and those of its ancestors that are in the same scope."""
        nodes = instancer.members if instancer else self.scene_nodes
        if obj in nodes:
            return nodes[obj]
        scope = self._get_member_set(get_instanced_collection(instancer)) if instancer else self._scene_names
        missing: list[bpy.types.Object] = []
        ancestor: bpy.types.Object | None = obj
        while ancestor and ancestor not in nodes:
            if ancestor in scope:
                missing.append(ancestor)
            ancestor = ancestor.parent
        parent = nodes[ancestor] if ancestor else instancer
        for member in reversed(missing):
            if instancer:
                name = self._keys.allocate_key(f"{instancer.name}/{member.name_full}")
            else:
                name = self._scene_names[member]
            parent = nodes[member] = TreeNode(name, member, parent, instancer)
            self.nodes.append(parent)
        return nodes[obj]


def _iterate_depth_first(nodes: list[TreeNode]) -> Iterator[TreeNode]:
    children: dict[TreeNode | None, list[TreeNode]] = {}
    for index in reversed(argsort_keys([node.name for node in nodes])):
        children.setdefault(nodes[index].parent, []).append(nodes[index])
    stack = children.get(None, [])
    while stack:
        node = stack.pop()
        yield node
        stack += children.get(node, ())
