"""The levels of detail and the meshlets that `inspect` lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.arrays import Doubles
from ..kernels.segments import compute_offsets
from ..model.packed import Packed
from ..packing.lods.select import get_mesh_levels, select_draw_rows


@dataclass(frozen=True)
class LevelSummary:
    """The whole model at one level, where a mesh with fewer levels contributes its last."""

    level: int
    triangle_count: int
    meshlet_count: int
    error: float
    """The largest error of any instance, in world units."""


def summarize_levels(packed: Packed) -> list[LevelSummary]:
    lods, index_counts, summaries = packed.lods, packed.draw_records["index_count"], []
    if lods is not None:
        index_counts = np.append(index_counts, lods.draw_records["index_count"])
    world_errors = compute_world_errors(packed)
    for level in range(1 + (lods.max_level if lods else 0)):
        mesh_levels = get_mesh_levels(packed, level)
        rows = select_draw_rows(packed, mesh_levels)
        meshlet_count = packed.meshlets.ranges["meshlet_count"][rows].sum() if packed.meshlets else 0
        error = world_errors[lods.levels <= level].max(initial=0) if lods else 0
        summaries.append(
            LevelSummary(level, int(index_counts[rows].sum()) // 3, int(meshlet_count), float(error))
        )
    return summaries


def compute_world_errors(packed: Packed) -> Doubles:
    """Return the error of each level record, multiplied by the largest scale of its instances."""
    if (lods := packed.lods) is None or not len(lods.level_records):
        return np.empty(0)
    scales = np.linalg.norm(packed.instances.matrices[:, :3, :3].astype(np.float64), 2, axis=(1, 2))
    draws = lods.draw_records[lods.level_records["first_draw"]]
    ranges = zip(draws["first_instance"].tolist(), draws["instance_count"].tolist(), strict=True)
    max_scales = np.array([scales[first : first + count].max() for first, count in ranges])
    errors: Doubles = lods.level_records["error"] * max_scales
    return errors


def describe_lods(packed: Packed) -> list[dict[str, Any]]:
    """Return one object for each level of each mesh, from level 1."""
    if (lods := packed.lods) is None:
        return []
    index_offsets = compute_offsets(lods.draw_records["index_count"])
    world_errors = compute_world_errors(packed)
    return [
        {
            "mesh": packed.mesh_names[lods.draw_records["mesh"][first_draw]],
            "level": int(lods.levels[row]),
            "triangle_count": int(index_offsets[first_draw + draw_count] - index_offsets[first_draw]) // 3,
            "error": float(world_errors[row]),
        }
        for row, (first_draw, draw_count) in enumerate(
            lods.level_records[["first_draw", "draw_count"]].tolist()
        )
    ]


def list_level_rows(packed: Packed) -> Iterator[Sequence[object]]:
    yield "level", "triangles", "max error (world space)", "meshlets"
    for summary in summarize_levels(packed):
        yield (
            summary.level,
            f"{summary.triangle_count:,}",
            f"{summary.error:.3g}",
            f"{summary.meshlet_count:,}",
        )
