"""The collection table, and the collections that directly contain each node."""

from itertools import chain

import bpy

from meshpack.model.hierarchy import Collection

from ..scene.source import list_background_scenes
from .properties import PropertyReader
from .tree import NodeTree, get_instanced_collection


class CollectionTable:
    """The collections that contain a node, and their ancestors. The scene's root collection is omitted."""

    def __init__(self, scene: bpy.types.Scene, tree: NodeTree, property_reader: PropertyReader) -> None:
        self.collections: list[Collection] = []
        self.node_collections: dict[int, tuple[int, ...]] = {}
        self._property_reader = property_reader
        scene_roots = [source.collection for source in (scene, *list_background_scenes(scene))]
        self._indices: dict[bpy.types.Collection | None, int] = dict.fromkeys([None, *scene_roots], -1)
        self._parents: dict[bpy.types.Collection, bpy.types.Collection] = {}

        memberships_by_root = {scene.collection: self._find_memberships(scene_roots)}
        for index, node in enumerate(tree.nodes):
            root = get_instanced_collection(node.instancer) if node.instancer else scene.collection
            if node.is_generated or node.obj is None or root is None:
                continue
            if root not in memberships_by_root:
                memberships_by_root[root] = self._find_memberships([root])
            rows = set(map(self._ensure_row, memberships_by_root[root].get(node.obj, ()))) - {-1}
            if rows:
                self.node_collections[index] = tuple(sorted(rows))

    def _find_memberships(
        self, roots: list[bpy.types.Collection]
    ) -> dict[bpy.types.Object, list[bpy.types.Collection]]:
        """`Object.users_collection` would search every collection for every object."""
        memberships: dict[bpy.types.Object, list[bpy.types.Collection]] = {}
        for collection in dict.fromkeys(chain(roots, *(root.children_recursive for root in roots))):
            for child in collection.children:
                self._parents.setdefault(child, collection)
            for obj in collection.objects:
                memberships.setdefault(obj, []).append(collection)
        return memberships

    def _ensure_row(self, collection: bpy.types.Collection | None) -> int:
        if collection not in self._indices:
            assert collection
            parent = self._ensure_row(self._parents.get(collection))
            properties = self._property_reader.read_properties(collection)
            self._indices[collection] = len(self.collections)
            self.collections.append(Collection(collection.name_full, parent, properties))
        return self._indices[collection]
