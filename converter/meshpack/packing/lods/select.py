"""Extraction of one level of detail as a separate model."""

from dataclasses import replace

import numpy as np

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Integers
from ...kernels.segments import compute_offsets, expand_ranges
from ...model.packed import Packed
from .draw_lists import IndexedDraws, concatenate_draws


def get_mesh_levels(packed: Packed, level: int) -> Integers:
    """Return the level at which each mesh is drawn: `level`, or its last if it has fewer."""
    if not level:
        return np.zeros(len(packed.mesh_records), np.intp)
    if packed.lods is None:
        cause = f"invalid --lod {level}: the model has no levels of detail"
        raise MeshpackError(cause, f"Pack the source with --lods {level}", code="lod-not-found")
    return np.minimum(
        packed.lods.mesh_records["lod_count"].astype(np.intp), min(level, packed.lods.max_level)
    )


def select_draw_rows(packed: Packed, mesh_levels: Integers) -> Integers:
    """Return the draws of `mesh_levels` in render pass order, as rows of DRAW followed by LDRW."""
    rows, materials = (
        np.flatnonzero(mesh_levels[packed.draw_records["mesh"]] == 0),
        packed.draw_records["material"],
    )
    if (lods := packed.lods) is None:
        return rows
    levels = lods.level_records[(lods.mesh_records["first_lod"] + mesh_levels - 1)[mesh_levels > 0]]
    lod_rows = expand_ranges(levels["first_draw"].astype(np.intp), levels["draw_count"].astype(np.intp))
    rows = np.concatenate([rows, len(materials) + lod_rows])
    materials = np.concatenate([materials, lods.draw_records["material"]])[rows]
    passes = np.array([material.draw_pass for material in packed.materials], np.intp)
    order: Integers = passes[materials].argsort(kind="stable")
    sorted_rows: Integers = rows[order]
    return sorted_rows


def list_all_draws(packed: Packed) -> IndexedDraws:
    """Return the draws of DRAW, followed by those of LDRW."""
    draws = IndexedDraws.from_buffer(packed.draw_records, packed.indices)
    if packed.lods is None:
        return draws
    return concatenate_draws([draws, IndexedDraws.from_buffer(packed.lods.draw_records, packed.lods.indices)])


def select_lod(packed: Packed, level: int) -> Packed:
    """Return a model whose draws are those of `level`, and that has no further levels."""
    mesh_levels = get_mesh_levels(packed, level)
    if packed.lods is None:
        return packed
    rows = select_draw_rows(packed, mesh_levels)
    records, indices = list_all_draws(packed).select_draws(rows).build_buffer(packed.indices.dtype)
    meshlets = packed.meshlets
    if meshlets is not None:
        ranges = meshlets.ranges[rows]
        counts = ranges["meshlet_count"].astype(np.intp)
        selected = meshlets.records[expand_ranges(ranges["first_meshlet"].astype(np.intp), counts)]
        ranges["first_meshlet"] = compute_offsets(counts)[:-1]
        arrays = {}
        for noun, values in ("vertex", meshlets.vertices), ("triangle", meshlets.triangles):
            counts = selected[f"{noun}_count"].astype(np.intp)
            arrays[noun] = values[expand_ranges(selected[f"first_{noun}"].astype(np.intp), counts)]
            selected[f"first_{noun}"] = compute_offsets(counts)[:-1]
        meshlets = replace(
            meshlets, ranges=ranges, records=selected, vertices=arrays["vertex"], triangles=arrays["triangle"]
        )
    return replace(packed, draw_records=records, indices=indices, lods=None, meshlets=meshlets)
