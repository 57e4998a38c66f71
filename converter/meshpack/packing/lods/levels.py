"""Construction of the levels of detail of a packed model, with the measured error of each."""

from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice, pairwise, zip_longest

import numpy as np

from ...core.cpu import get_cpu_count
from ...kernels.arrays import Doubles, Floats, Integers, Mask
from ...kernels.meshoptimizer import load_library, optimize_vertex_cache
from ...kernels.segments import (
    compute_offsets,
    compute_segment_bounds,
    find_run_offsets,
    gather_rows,
    split_batches,
)
from ...kernels.surface_distance import Surface, measure_surface_distances
from ...kernels.vectors import compute_bounding_radii
from ...model.lods import LodTable
from ...model.mpk import Records
from ...model.packed import Packed
from ...transforms.optimize import is_reorderable
from ..sections.records import create_records
from .authored import separate_authored_draws
from .draw_lists import IndexedDraws, concatenate_draws
from .simplify import simplify_mesh
from .vertex_data import VertexData

_BATCH_INDEX_COUNT = 1 << 18
_SAMPLING_MARGIN = 1.1
"""Allows for a maximum distance that is between samples."""


@dataclass(frozen=True, eq=False)
class _Level:
    """One level of a batch of meshes. A mesh without that level has no draws."""

    draws: IndexedDraws
    """In mesh order."""
    errors: Doubles
    """For each draw: the distance of its mesh from level 0, in mesh space."""


def add_lods(packed: Packed, level_count: int, optimize: bool) -> Packed:
    """Move authored levels out of the draws, and generate up to `level_count` levels for other meshes."""
    packed, authored_levels = separate_authored_draws(packed)
    with ThreadPoolExecutor(get_cpu_count()) as executor:
        builder = _LevelBuilder(packed, executor, optimize)
        is_authored = np.zeros(len(packed.mesh_records), np.bool_)
        for draws in authored_levels:
            is_authored[draws.records["mesh"]] = True
        batches = [
            executor.submit(builder.generate_levels, meshes, is_authored, level_count)
            for meshes in split_batches(builder.mesh_index_offsets, _BATCH_INDEX_COUNT)
        ]
        chains = [builder.measure_authored_levels(authored_levels)]
        chains += [[step.result() for step in batch.result()] for batch in batches]
    return replace(packed, lods=_build_table(packed, builder.data, chains))


class _LevelBuilder:
    def __init__(self, packed: Packed, executor: Executor, optimize: bool) -> None:
        self._library, self._executor = load_library(), executor
        self.data = VertexData(packed)
        self._position_columns = np.ascontiguousarray(self.data.unit_positions.values.T)
        self._optimize = optimize
        self._may_reorder = np.array([is_reorderable(material) for material in packed.materials])
        sort_keys = [packed.draw_records[key] for key in ("first_index", "mesh")]
        order = np.lexsort(sort_keys)
        records = packed.draw_records[order]
        self._draws = IndexedDraws.from_buffer(records, packed.indices)
        self._mesh_draw_offsets = records["mesh"].searchsorted(np.arange(len(packed.mesh_records) + 1))
        self.mesh_index_offsets = self._draws.offsets[self._mesh_draw_offsets]

    def generate_levels(self, meshes: slice, is_authored: Mask, level_count: int) -> list[Future[_Level]]:
        """Simplify `meshes`. Each level is measured in another thread while the next one is simplified."""
        mesh_indices = [mesh for mesh in range(meshes.start, meshes.stop) if not is_authored[mesh]]
        draw_ranges = [slice(*self._mesh_draw_offsets[mesh : mesh + 2]) for mesh in mesh_indices]
        chains = [
            simplify_mesh(
                self._library,
                self.data,
                mesh,
                self._draws.indices[slice(*self.mesh_index_offsets[mesh : mesh + 2])],
                self._draws.records["index_count"][rows].astype(np.intp),
                self._draws.records["material"][rows].astype(np.intp),
                bool(self._may_reorder[self._draws.records["material"][rows]].all()),
            )
            for mesh, rows in zip(mesh_indices, draw_ranges, strict=True)
        ]
        first_draw, end_draw = self._mesh_draw_offsets[[meshes.start, meshes.stop]]
        full_surface = self._create_surface(self._draws.select_draws(np.arange(first_draw, end_draw)), meshes)
        # Tasks start in the order of submission, so those that wait for this one cannot deadlock.
        prepared = self._executor.submit(full_surface.prepare_queries)
        futures = []
        for results in islice(zip_longest(*chains), level_count):
            records = self._draws.records[first_draw:end_draw].copy()
            records["index_count"] = 0
            quadric_errors = np.zeros(meshes.stop - meshes.start, np.float32)
            for mesh, rows, result in zip(mesh_indices, draw_ranges, results, strict=True):
                if result:
                    records["index_count"][rows.start - first_draw : rows.stop - first_draw] = (
                        result.index_counts
                    )
                    quadric_errors[mesh - meshes.start] = result.quadric_error
            indices = np.concatenate([result.indices for result in results if result])
            draws = IndexedDraws(records[records["index_count"] > 0], indices)
            futures.append(self._executor.submit(self._finish_level, draws, prepared, quadric_errors, meshes))
        return futures

    def measure_authored_levels(self, levels: list[IndexedDraws]) -> list[_Level]:
        meshes, results = slice(0, len(self._mesh_draw_offsets) - 1), []
        if levels:
            rows = np.flatnonzero(np.isin(self._draws.records["mesh"], levels[0].records["mesh"]))
            full_surface = self._create_surface(self._draws.select_draws(rows), meshes)
        distances = np.zeros(meshes.stop, np.float32)
        for draws in levels:
            distances = measure_surface_distances(
                full_surface, self._create_surface(draws, meshes), distances
            )
            results.append(self._create_level(draws, distances, meshes))
        return results

    def _finish_level(
        self, draws: IndexedDraws, full_surface: Future[Surface], quadric_errors: Floats, meshes: slice
    ) -> _Level:
        surface = self._create_surface(draws, meshes).prepare_queries()
        distances = measure_surface_distances(full_surface.result(), surface, quadric_errors)
        indices = self.data.restore_hard_normals(draws.indices)
        materials = draws.records["material"].tolist()
        for material, (start, end) in zip(materials, pairwise(draws.offsets.tolist()), strict=True):
            if self._optimize and self._may_reorder[material]:
                indices[start:end] = optimize_vertex_cache(self._library, indices[start:end])
        return self._create_level(replace(draws, indices=indices), distances, meshes)

    def _create_level(self, draws: IndexedDraws, distances: Floats, meshes: slice) -> _Level:
        errors = distances * self.data.unit_positions.extents[meshes] * _SAMPLING_MARGIN
        return _Level(draws, errors[draws.records["mesh"].astype(np.intp) - meshes.start])

    def _create_surface(self, draws: IndexedDraws, meshes: slice) -> Surface:
        """Vertices are welded by position, so that triangles are adjacent across seams."""
        first_vertex, end_vertex = self.data.offsets[[meshes.start, meshes.stop]]
        draw_offsets = draws.records["mesh"].searchsorted(np.arange(meshes.start, meshes.stop + 1))
        return Surface(
            np.ascontiguousarray(self._position_columns[:, first_vertex:end_vertex]),
            (gather_rows(self.data.position_ids, draws.indices) - np.uint32(first_vertex)).reshape(-1, 3),
            draws.offsets[draw_offsets] // 3,
        )


def _build_table(packed: Packed, data: VertexData, chains: list[list[_Level]]) -> LodTable:
    """`chains` has the levels of each batch."""
    empty = IndexedDraws(create_records(b"LDRW", 0), np.empty(0, np.uint32))
    draw_lists, draw_levels, draw_errors = [empty], [np.empty(0, np.intp)], [np.empty(0)]
    max_errors = np.zeros(len(packed.mesh_records))
    for chain in chains:
        for level_index, level in enumerate(chain):
            meshes = level.draws.records["mesh"]
            previous_errors = max_errors[meshes]
            max_errors[meshes] = np.maximum(previous_errors, level.errors)
            draw_lists.append(level.draws)
            draw_levels.append(np.full(len(meshes), level_index))
            draw_errors.append(max_errors[meshes])
    draws, levels = concatenate_draws(draw_lists), np.concatenate(draw_levels)
    passes = np.array([material.draw_pass for material in packed.materials])[draws.records["material"]]
    order = np.lexsort((passes, levels, draws.records["mesh"]))
    records, indices = draws.select_draws(order).build_buffer(packed.indices.dtype)
    level_offsets = find_run_offsets(records["mesh"], levels[order])
    first_draws = level_offsets[:-1]
    errors = np.concatenate(draw_errors)[order[first_draws]]
    level_records = create_records(
        b"LODS",
        len(first_draws),
        error=errors.clip(0, np.finfo(np.float32).max),
        first_draw=first_draws,
        draw_count=np.diff(level_offsets),
    )
    level_counts = np.bincount(records["mesh"][first_draws], minlength=len(packed.mesh_records))
    return LodTable(_build_mesh_records(data, level_counts), level_records, records, indices)


def _build_mesh_records(data: VertexData, level_counts: Integers) -> Records:
    centers = compute_segment_bounds(data.positions, data.offsets).mean(axis=0, dtype=np.float64)
    return create_records(
        b"MLOD",
        len(level_counts),
        center=centers,
        radius=compute_bounding_radii(data.positions, data.offsets, centers.astype(np.float32)),
        first_lod=compute_offsets(level_counts)[:-1],
        lod_count=level_counts,
    )
