"""The exported names of materials. Blender's names are unique only within one library."""

from collections import Counter

import bpy

from meshpack.model.names import NameAllocator


class MaterialNames:
    """Create it before any temporary material: a copy of a linked material is local and has its name."""

    def __init__(self) -> None:
        materials = [material for material in bpy.data.materials if material.users]
        name_counts = Counter(material.name for material in materials)
        allocator = NameAllocator(name_counts)
        self._qualified_names = {
            material: allocator.claim(material.name_full)
            for material in materials
            if material.library and name_counts[material.name] > 1
        }
        self._materials = {self.get_name(material): material for material in materials}

    def get_name(self, material: bpy.types.Material) -> str:
        """Return 'NAME [LIBRARY]' for a linked material that shares its name, and otherwise 'NAME'."""
        return self._qualified_names.get(material, material.name)

    def find_material(self, name: str) -> bpy.types.Material | None:
        return self._materials.get(name)
