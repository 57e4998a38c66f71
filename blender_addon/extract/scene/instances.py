"""Iteration over the exported mesh objects and instances."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy

from meshpack.kernels.arrays import Floats
from meshpack.model.names import NameAllocator

from ..arrays import read_entry_matrices
from .object_filter import ObjectFilter

SlotMaterials = tuple[bpy.types.Material | None, ...]


class ObjectInstance(NamedTuple):
    """One mesh object or instance. `object` and `data` are valid only until the iterator advances."""

    key: str
    """Unique: 'Cube' for an object, and 'Forest/Tree', 'Forest/Tree#1' for instances."""
    object: bpy.types.Object
    """The evaluated object, of type MESH."""
    data: bpy.types.Mesh
    """The evaluated mesh. It is incomplete in Edit Mode."""
    source: bpy.types.Object
    """The original object that owns or generates the mesh. It can be a curve, text or metaball."""
    instancer: bpy.types.Object
    """The original object in the scene that generates the instance; `source` if `is_instance` is false."""
    matrix: Floats
    """(4, 4), from object space to world space, in Blender units."""
    is_instance: bool
    entry_index: int
    """The index in `Depsgraph.object_instances`."""
    entry: Any
    """The `DepsgraphObjectInstance`, which is valid only until the iterator advances."""

    @property
    def data_pointer(self) -> int:
        """Identifies the mesh. Geometry-nodes instances of different meshes have the same `source`."""
        return self.data.as_pointer()

    def list_slot_materials(self) -> SlotMaterials:
        """Return the evaluated material of every slot. Valid only until the iterator advances."""
        return tuple([slot.material for slot in self.object.material_slots])


class KeyAllocator:
    """Makes names unique: Rock, Rock#1, Rock#2. Blender's '.001' suffix could match another object's name."""

    def __init__(self) -> None:
        self._names = NameAllocator()
        self._use_counts: dict[str, int] = {}

    def allocate_key(self, name: str) -> str:
        use_count = self._use_counts.get(name, 0)
        self._use_counts[name] = use_count + 1
        key = f"{name}#{use_count}" if use_count else name
        return self._names.claim(key) if "#" in key else key  # An object can itself be named 'Rock#1'.


def iterate_instances(
    depsgraph: bpy.types.Depsgraph, object_filter: ObjectFilter
) -> Iterator[ObjectInstance]:
    """Blender lists curves, text and metaballs twice; only their entries of type MESH are yielded."""
    keys, collision_only_objects = KeyAllocator(), object_filter.collision_only_objects
    # One bulk read is faster than converting a `Matrix` per entry.
    matrices = read_entry_matrices(depsgraph.object_instances)
    entry: Any
    for index, (entry, matrix) in enumerate(zip(depsgraph.object_instances, matrices, strict=True)):
        evaluated = entry.object
        if evaluated.type != "MESH" or not entry.show_self:
            continue
        source, is_instance = evaluated.original, entry.is_instance
        instancer = entry.parent.original if is_instance else source
        if not (
            object_filter.includes_instance(instancer, entry) and source not in collision_only_objects
            if is_instance
            else object_filter.includes_object(source)
        ) or not object_filter.check_surface(evaluated, source):
            continue
        name = source.name_full if instancer == source else f"{instancer.name_full}/{source.name_full}"
        yield ObjectInstance(
            keys.allocate_key(name),
            evaluated,
            evaluated.data,
            source,
            instancer,
            matrix,
            is_instance,
            index,
            entry,
        )
