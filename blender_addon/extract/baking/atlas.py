"""Textures in a generated UV set, which many meshes share. Every slot of a page takes one joined bake."""

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from meshpack.kernels.arrays import Doubles, Floats, Integers
from meshpack.kernels.segments import compute_offsets, group_rows
from meshpack.model.material import Slot, Texture

from ..materials.sources import InstanceValues
from ..materials.textures import ResolvedInput
from .cycles import BakeJob, BakeObject, bake_objects
from .node_trees import SlotProgram
from .packing import pack_charts
from .patches import Patch, join_patches, reverse_faces, transform_patch
from .texels import convert_texels, dilate_texels, encode_values, measure_values
from .unwrap import compute_charts
from .variants import Variant, VariantMaterial

MAX_PAGE_COUNT = 4
PAGE_AREA = 16.0
"""A page is added for every this many square meters, up to `MAX_PAGE_COUNT`."""


@dataclass(frozen=True, eq=False)
class AtlasEntry:
    """The faces of one variant that have one material."""

    variant: Variant
    material: VariantMaterial
    programs: Mapping[Slot, SlotProgram]
    patch: Patch
    """In object space."""
    corners: Integers
    """The index in the mesh of every corner of `patch`."""
    uv_set: int | None
    """None if the layout has no UV set, so that every slot is reduced to its mean."""

    def compute_area(self) -> float:
        """Return the area in world space, in Blender units."""
        scales = np.diagonal(self.variant.scale_matrix)[:3]
        area_vectors = self.patch.compute_area_vectors() * np.roll(scales, 1) * np.roll(scales, 2)
        return float(np.linalg.norm(area_vectors, axis=1).sum())


def assign_pages(entries: Sequence[AtlasEntry], meters_per_unit: float) -> list[list[AtlasEntry]]:
    """Balance the area of the pages. An entry that is larger than the balanced area gets a page to itself."""
    areas = np.array([entry.compute_area() for entry in entries]) * meters_per_unit**2
    page_count = min(max(math.ceil(min(areas.sum() / PAGE_AREA, MAX_PAGE_COUNT)), 1), len(entries))
    loads = [(0.0, page) for page in range(page_count)]
    pages: list[list[AtlasEntry]] = [[] for _ in loads]
    for index in np.argsort(-areas, kind="stable").tolist():
        load, page = loads[0]
        heapq.heapreplace(loads, (load + float(areas[index]), page))
        pages[page].append(entries[index])
    return [page_entries for page_entries in pages if page_entries]


class AtlasPage:
    def __init__(self, entries: Sequence[AtlasEntry], size: int) -> None:
        self._entries = entries
        scaled_patches = [transform_patch(entry.patch, entry.variant.scale_matrix) for entry in entries]
        self._scaled_patches = dict(zip(entries, scaled_patches, strict=True))
        charts = compute_charts(join_patches(scaled_patches))
        layout = pack_charts(charts.sizes, size)
        self.size, self._padding = layout.page_size, layout.padding
        origins, sizes = (values[charts.corner_charts] for values in (layout.origins, layout.sizes))
        uvs = ((origins + charts.corner_coordinates * sizes) / self.size).astype(np.float32)
        corner_offsets = compute_offsets([entry.patch.corner_count for entry in entries])
        self.uvs: dict[AtlasEntry, Floats] = dict(
            zip(entries, np.split(uvs, corner_offsets[1:-1]), strict=True)
        )

        chart_entries = np.empty(len(charts.sizes), np.intp)
        chart_entries[charts.corner_charts] = np.arange(len(entries)).repeat(np.diff(corner_offsets))
        texel_entries = np.full((self.size, self.size), len(entries), np.min_scalar_type(len(entries)))
        rectangles = np.hstack(
            [layout.origins - layout.padding, layout.origins + layout.sizes + layout.padding]
        ).tolist()
        for (left, bottom, right, top), entry_index in zip(rectangles, chart_entries.tolist(), strict=True):
            texel_entries[bottom:top, left:right] = entry_index
        order, offsets = group_rows(texel_entries.ravel(), len(entries) + 1)
        self._texel_indices = dict(zip(entries, np.split(order, offsets[1:-1]), strict=False))

    def bake_slot(self, slot: Slot, stem: str) -> None:
        """Store the result in the `baked_inputs` of every entry's material. `stem` names the image."""
        entries = [entry for entry in self._entries if slot in entry.programs]
        texels = bake_objects(self._group_jobs(entries, slot), self.size, self.size)
        is_covered = texels[..., 3].ravel() > 0
        texels = dilate_texels(texels, self._padding)
        values, is_baked = convert_texels(texels, slot), texels[..., 3].ravel() > 0
        textured, scales = {}, dict[SlotProgram, float]()
        for entry in entries:
            indices = self._texel_indices[entry]
            baked_indices = indices[is_covered[indices]]
            if not len(baked_indices):  # The faces have no area.
                entry.material.baked_inputs[slot] = ResolvedInput(
                    np.ones_like(values[:1]) * (slot != "emission")
                )
                continue
            statistics = measure_values(values[baked_indices], slot)
            entry.material.baked_inputs[slot] = statistics.make_constant_input()
            if entry.uv_set is not None and not statistics.is_constant:
                textured[entry], program = statistics, entry.programs[slot]
                scales[program] = max(scales.get(program, 1.0), statistics.scale)
        if not textured:
            return

        # Unused texels hold a mean, which limits the error in small mip levels.
        means = [statistics.mean / scales[entry.programs[slot]] for entry, statistics in textured.items()]
        stored = np.tile(np.mean(means, axis=0), (len(values), 1))
        for entry, statistics in textured.items():
            indices = self._texel_indices[entry]
            entry_values = np.where(is_baked[indices, None], values[indices], statistics.mean)
            stored[indices] = entry_values / scales[entry.programs[slot]]
        image = encode_values(stored, slot, self.size, stem)
        for entry, statistics in textured.items():
            texture = Texture(slot, image, uv_set=entry.uv_set or 0, wrap="clamp")
            entry.material.baked_inputs[slot] = statistics.make_textured_input(
                texture, scales[entry.programs[slot]]
            )

    def _group_jobs(self, entries: Sequence[AtlasEntry], slot: Slot) -> list[BakeObject]:
        """Join all entries, except those that need both world space and the axes of their object."""
        jobs_by_axes: dict[bytes, list[BakeJob]] = {}
        matrices: dict[bytes, Doubles] = {}
        for entry in entries:
            program, matrix = entry.programs[slot], entry.variant.matrix
            dependencies, patch, uvs, axes = (
                program.dependencies,
                self._scaled_patches[entry],
                self.uvs[entry],
                np.eye(4),
            )
            if dependencies.uses_world_space:
                if dependencies.uses_object_axes and np.linalg.det(matrix):
                    axes[:3, :3] = matrix[:3, :3]
                patch = transform_patch(entry.patch, np.linalg.solve(axes, matrix))
            patch = _add_instance_values(patch, entry.variant.instance_values)
            if dependencies.uses_world_space and np.linalg.det(matrix) * np.linalg.det(axes) < 0:
                patch, corners = reverse_faces(patch)
                uvs = uvs[corners]
            matrices[axes.tobytes()] = axes
            jobs_by_axes.setdefault(axes.tobytes(), []).append(BakeJob(program, patch, uvs))
        return [BakeObject(jobs, matrices[key]) for key, jobs in jobs_by_axes.items()]


def _add_instance_values(patch: Patch, instance_values: InstanceValues) -> Patch:
    constants = {
        source: np.broadcast_to(np.array(value, np.float32), (patch.corner_count, 4))
        for source, value in instance_values.items()
    }
    return replace(patch, attributes={**patch.attributes, **constants})
