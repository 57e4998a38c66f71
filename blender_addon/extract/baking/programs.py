"""The slots of a material that need a bake, and what they depend on."""

from collections.abc import Hashable, Iterable
from functools import cache

import bpy

from meshpack.core.diagnostics import Diagnostic
from meshpack.model.material import Slot

from ..materials.images import get_image_path, read_image_size
from ..materials.inputs import MaterialInput, format_slot
from ..materials.reader import MaterialReader
from ..materials.sources import Source
from ..materials.surface import Surface
from ..materials.textures import check_image_source
from ..mesh.attributes import MeshLayers
from .dependencies import find_dependencies
from .node_trees import SlotProgram


class ProgramTable:
    """Holds one program per slot of a material, which all its instances share."""

    def __init__(self, material_reader: MaterialReader) -> None:
        self.material_reader = material_reader
        self.read_image_size = cache(read_image_size)
        self._programs: dict[Hashable, SlotProgram] = {}

    def get_program(self, surface: Surface, slot: Slot) -> SlotProgram:
        key = surface.material, slot, surface.terms[slot]
        if key not in self._programs:
            self._programs[key] = SlotProgram(surface, slot, find_dependencies(surface, slot))
        return self._programs[key]

    def list_varying_programs(self, surface: Surface) -> list[SlotProgram]:
        return [self.get_program(surface, slot) for slot, item in surface.inputs.items() if item.is_varying]

    def may_need_bake(self, surface: Surface) -> bool:
        """Return False if `surface` is exact on every mesh."""
        for slot, item in surface.inputs.items():
            if item.needs_mesh_bake or item.needs_image_bake:
                return True
            if (item.color_attribute or _get_uv_map(item)) and self._list_attribute_names(surface, slot):
                return True
        return False

    def select_mesh_slots(self, surface: Surface, layers: MeshLayers, attribute_names: set[str]) -> set[Slot]:
        """Return the slots to bake in the UV space of a mesh that has `layers` and `attribute_names`."""
        slots = set[Slot]()
        for slot, item in surface.inputs.items():
            # Analysis assumes that an Attribute node reads a color attribute or a UV map.
            non_color_names = {item.color_attribute}.difference(layers.color_names)
            non_uv_names = {_get_uv_map(item)}.difference(layers.uv_names)
            if item.needs_mesh_bake or (non_color_names | non_uv_names) & attribute_names:
                slots.add(slot)
        return slots

    def expand_color_slots(self, surface: Surface, slots: set[Slot]) -> set[Slot]:
        """A vertex color multiplies both base color and alpha, so it is baked into both or neither."""
        base_color, alpha = surface.inputs.get("base_color"), surface.inputs["alpha"]
        if "base_color" in slots and alpha.color_attribute is not None:
            return slots | {"alpha"}
        if "alpha" in slots and base_color and base_color.color_attribute is not None:
            sources = self.get_program(surface, "alpha").dependencies.sources
            if any(source.kind in ("color", "attribute") for source in sources):
                return slots | {"base_color"}
        return slots

    def check_images(self, program: SlotProgram) -> bool:
        """Return whether all images are readable, and warn otherwise: Cycles would bake magenta."""
        images = program.dependencies.images
        unreadable_images = [image for image in images if not self.read_image_size(image)]
        warnings = [warning for image in images for warning in check_image_source(image)]
        warnings += (_make_unreadable_warning(program.slot, image) for image in unreadable_images)
        self.material_reader.report_warnings(program.surface.material, warnings)
        return not unreadable_images

    def _list_attribute_names(self, surface: Surface, slot: Slot) -> list[str]:
        sources = self.get_program(surface, slot).dependencies.sources
        return [source.name for source in sources if source.kind == "attribute"]


def collect_sources(programs: Iterable[SlotProgram]) -> list[Source]:
    return sorted({source for program in programs for source in program.dependencies.sources})


def _get_uv_map(material_input: MaterialInput) -> str | None:
    return material_input.samplers[0].mapping.uv_map if material_input.samplers else None


def _make_unreadable_warning(slot: Slot, image: bpy.types.Image) -> Diagnostic:
    name = get_image_path(image) or image.name
    cause = f"{format_slot(slot)} is not baked, because image '{name}' is unreadable"
    return Diagnostic(cause, "Use File > External Data > Find Missing Files", code="bake-source-unreadable")
