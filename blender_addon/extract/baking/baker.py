"""The passes of baking: find the variants, choose a tile or the atlas for every slot, bake, and assemble."""

from collections.abc import Container, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import get_args

import bpy
import numpy as np

from meshpack.core.formatting import format_count
from meshpack.core.progress import ProgressCallback
from meshpack.kernels.arrays import Floats
from meshpack.model.attributes import format_set_name
from meshpack.model.material import Slot

from ..materials.textures import ResolvedInput
from ..mesh.records import BakedMesh
from ..scene.context import ExportContext
from .atlas import AtlasEntry, AtlasPage, assign_pages
from .patches import select_faces, transform_patch
from .programs import ProgramTable
from .tiles import (
    Tile,
    bake_tile,
    bind_tile,
    find_tile_uv_map,
    is_periodic,
    is_within_unit_square,
    measure_tile_extent,
)
from .variants import Variant, VariantCollector, VariantMaterial

MAX_FULL_SIZE_TILES = 16
"""The size of tiles is halved until they have at most this many times `bake_size` squared texels."""
_MIN_TILE_SIZE = 16
_MEAN_BAKE_SIZE = 128
"""The size of a bake of which only the mean is used."""
_MAX_UV_SET_COUNT = 100


@dataclass(frozen=True, eq=False)
class _TileUse:
    tile: Tile
    material: VariantMaterial
    uv_map: str
    is_repeated: bool


def bake_materials(export_context: ExportContext, on_progress: ProgressCallback) -> dict[str, BakedMesh]:
    """Return the meshes with baked or per-instance materials, by instance key.

    `on_progress` receives the completed fraction. The scene is not iterated if all materials are exact.
    """
    programs = ProgramTable(export_context.mesh_reader.material_reader)
    materials = {
        material
        for material in bpy.data.materials
        if material.users and programs.may_need_bake(programs.material_reader.get_surface(material))
    }
    if not materials:
        return {}
    collector = VariantCollector(programs, materials, export_context.diagnostics)
    variants = collector.collect_variants(export_context.iterate_instances())
    variants.sort(key=lambda variant: min(variant.instance_keys))
    return _Baker(export_context, programs).bake_variants(variants, on_progress)


def _list_uv_sets(requested_attributes: Container[str] | None) -> list[int]:
    names = (format_set_name("uv", index) for index in range(_MAX_UV_SET_COUNT))
    return [
        index
        for index, name in enumerate(names)
        if requested_attributes is None or name in requested_attributes
    ]


class _Baker:
    def __init__(self, export_context: ExportContext, programs: ProgramTable) -> None:
        self._export_context = export_context
        self._programs = programs
        self._uv_sets = _list_uv_sets(export_context.mesh_reader.requested_attributes)
        bake_size = export_context.options.bake_size
        self._size = bake_size if self._uv_sets else min(bake_size, _MEAN_BAKE_SIZE)
        self._is_periodic = cache(is_periodic)
        self._check_images = cache(programs.check_images)
        self._image_tiles: dict[Hashable, Tile] = {}
        self._tile_uses: list[_TileUse] = []
        self._atlas_entries: list[AtlasEntry] = []

    def bake_variants(
        self, variants: Sequence[Variant], on_progress: ProgressCallback
    ) -> dict[str, BakedMesh]:
        for variant in variants:
            self._plan_variant(variant)
        tiles = list(dict.fromkeys(use.tile for use in self._tile_uses))
        pages = assign_pages(self._atlas_entries, self._export_context.meters_per_unit)
        page_slots = [
            [slot for slot in get_args(Slot) if any(slot in entry.programs for entry in page)]
            for page in pages
        ]
        bake_count = len(tiles) + sum(map(len, page_slots))
        fractions = iter(np.arange(1, bake_count + 1) / max(bake_count, 1))

        baked_tiles, tile_size = {}, self._select_tile_size(tiles)
        for tile in tiles:
            size = tile_size if tile.program.dependencies.sources else 1
            baked_tiles[tile] = bake_tile(tile, size, allows_texture=bool(self._uv_sets))
            on_progress(next(fractions))
        for use in self._tile_uses:
            use.material.baked_inputs[use.tile.program.slot] = _bind_tile_use(use, baked_tiles[use.tile])

        atlas_uvs: dict[Variant, Floats] = {}
        for index, (entries, slots) in enumerate(zip(pages, page_slots, strict=True)):
            page = AtlasPage(entries, self._size)
            for slot in slots:
                page.bake_slot(slot, f"atlas{index}")
                on_progress(next(fractions))
            for entry in entries:
                if any(entry.material.baked_inputs[slot].texture for slot in entry.programs):
                    empty_uvs = np.zeros((entry.variant.mesh.corner_count, 2), np.float32)
                    atlas_uvs.setdefault(entry.variant, empty_uvs)[entry.corners] = page.uvs[entry]
        self._note_results(variants, bake_count)
        return self._assemble_meshes(variants, atlas_uvs)

    def _select_tile_size(self, tiles: Iterable[Tile]) -> int:
        count = sum(bool(tile.program.dependencies.sources) and not tile.program.texel_grid for tile in tiles)
        size = self._size
        while count * size**2 > MAX_FULL_SIZE_TILES * self._size**2 and size >= 2 * _MIN_TILE_SIZE:
            size //= 2
        return size

    def _select_atlas_uv_set(self, variant: Variant) -> int | None:
        """Return the first UV set of the layout that the mesh lacks, else the last one, which is replaced."""
        unused_sets = (index for index in self._uv_sets if index >= len(variant.mesh.layers.uv))
        return next(unused_sets, self._uv_sets[-1] if self._uv_sets else None)

    def _plan_variant(self, variant: Variant) -> None:
        uses = [use for material in variant.materials for use in self._plan_tiles(variant, material)]
        uv_set = self._select_atlas_uv_set(variant)
        if any(material.pending_slots for material in variant.materials):
            self._add_displaced_slots(variant, uses, uv_set)
        self._tile_uses += (use for use in uses if use.tile.program.slot not in use.material.pending_slots)
        for material in variant.materials:
            slots = self._programs.expand_color_slots(material.surface, material.pending_slots)
            programs = [self._programs.get_program(material.surface, slot) for slot in sorted(slots)]
            if readable := {program.slot: program for program in programs if self._check_images(program)}:
                assert variant.mesh.patch
                patch, corners = select_faces(variant.mesh.patch, material.faces)
                self._atlas_entries.append(AtlasEntry(variant, material, readable, patch, corners, uv_set))

    def _plan_tiles(self, variant: Variant, material: VariantMaterial) -> list[_TileUse]:
        """Return the tiles of `material`, and leave in `pending_slots` only the slots that need the atlas."""
        uses: list[_TileUse] = []
        for slot, material_input in material.surface.inputs.items():
            needs_mesh_bake = slot in material.pending_slots
            if not needs_mesh_bake and not material_input.needs_image_bake:
                continue
            if slot == "normal" and not self._uv_sets:  # Without a texture, the mesh's normal applies.
                material.baked_inputs[slot] = ResolvedInput(material_input.factor)
                material.pending_slots.discard(slot)
            elif not self._check_images(self._programs.get_program(material.surface, slot)):
                material.pending_slots.discard(slot)  # The slot keeps its unbaked approximation.
            elif not needs_mesh_bake:
                uses.append(self._plan_image_tile(material, slot))
            elif use := self._plan_uv_tile(variant, material, slot):
                uses.append(use)
                material.pending_slots.discard(slot)
        return uses

    def _plan_image_tile(self, material: VariantMaterial, slot: Slot) -> _TileUse:
        """The tile has the largest width and height of the source images."""
        material_input = material.surface.inputs[slot]
        samplers = material_input.samplers
        if (key := (slot, samplers, material_input.probe_result)) not in self._image_tiles:
            sizes = np.array([self._programs.read_image_size(sampler.image) for sampler in samplers])
            width, height = sizes.max(axis=0).clip(1, None if self._uv_sets else self._size).tolist()
            program = self._programs.get_program(material.surface, slot)
            self._image_tiles[key] = Tile(
                replace(program, surface=material.surface, texel_grid=(width, height))
            )
        return _TileUse(self._image_tiles[key], material, samplers[0].mapping.uv_map, is_repeated=False)

    def _plan_uv_tile(self, variant: Variant, material: VariantMaterial, slot: Slot) -> _TileUse | None:
        """Return None if one tile cannot represent the slot on this mesh."""
        program, mesh = self._programs.get_program(material.surface, slot), variant.mesh
        uv_map = find_tile_uv_map(program, mesh.layers)
        if uv_map is None:
            return None
        if not uv_map:  # The slot is constant.
            return _TileUse(Tile(program), material, "", is_repeated=False)
        if mesh.layers.uv_names.index(uv_map) not in self._uv_sets:
            return None
        assert mesh.patch
        patch, _ = select_faces(mesh.patch, material.faces)
        uvs, tile = patch.attributes[min(program.dependencies.sources)][:, :2], Tile(program)
        if program.dependencies.uses_scale:
            if not (extent := measure_tile_extent(transform_patch(patch, variant.scale_matrix), uvs)):
                return None
            tile = Tile(program, extent)
        is_repeated = not is_within_unit_square(uvs)
        if is_repeated and not self._is_periodic(tile):
            return None
        return _TileUse(tile, material, uv_map, is_repeated)

    def _add_displaced_slots(self, variant: Variant, uses: Sequence[_TileUse], uv_set: int | None) -> None:
        """Move a texture to the atlas if the atlas replaces its UV set or its tangents."""
        uv_names = variant.mesh.layers.uv_names
        has_atlas_normal = any("normal" in material.pending_slots for material in variant.materials)
        for material in variant.materials:
            inputs = material.surface.inputs
            uv_maps = {
                slot: item.samplers[0].mapping.uv_map for slot, item in inputs.items() if item.samplers
            }
            uv_maps |= {
                use.tile.program.slot: use.uv_map for use in uses if use.material is material and use.uv_map
            }
            for slot, uv_map in uv_maps.items():
                texture_uv_set = uv_names.index(uv_map) if uv_map in uv_names else 0
                if texture_uv_set == uv_set or (slot == "normal" and has_atlas_normal):
                    material.pending_slots.add(slot)

    def _assemble_meshes(
        self, variants: Sequence[Variant], atlas_uvs: dict[Variant, Floats]
    ) -> dict[str, BakedMesh]:
        meshes: dict[str, BakedMesh] = {}
        equal_meshes: dict[Hashable, BakedMesh] = {}
        for variant in variants:
            layers = variant.mesh.layers
            materials = {
                material.surface.material: self._programs.material_reader.assemble_material(
                    material.surface, layers.uv_names, layers.color_names, material.baked_inputs
                )
                for material in variant.materials
            }
            baked = BakedMesh(materials, atlas_uvs.get(variant), self._select_atlas_uv_set(variant) or 0)
            if variant not in atlas_uvs:  # Different instance values can give equal materials.
                baked = equal_meshes.setdefault(tuple(materials.items()), baked)
            meshes |= dict.fromkeys(variant.instance_keys, baked)
        return meshes

    def _note_results(self, variants: Sequence[Variant], bake_count: int) -> None:
        materials = [
            material for variant in variants for material in variant.materials if material.baked_inputs
        ]
        images = {
            item.texture.image
            for material in materials
            for item in material.baked_inputs.values()
            if item.texture
        }
        if bake_count:
            material_count = format_count(
                len({material.surface.material for material in materials}), "material"
            )
            self._export_context.diagnostics.notes.append(
                f"Baked {material_count} into {format_count(len(images), 'texture')}"
            )


def _bind_tile_use(use: _TileUse, baked: ResolvedInput) -> ResolvedInput:
    surface, slot = use.material.surface, use.tile.program.slot
    if not use.tile.program.texel_grid:
        return bind_tile(baked, use.uv_map, use.is_repeated)
    color_attribute, strength = surface.inputs[slot].color_attribute, surface.normal_map.strength
    return replace(baked, uv_map=use.uv_map, color_attribute=color_attribute, normal_scale=strength)
