"""MLOD, LODS, LDRW and LIDX: levels of detail."""

import numpy as np

from ...model.lods import LodTable
from ...model.packed import Packed
from .draws import assign_render_states, validate_draws
from .validation import Sections, check_count, check_partition, check_positive, check_values, require


def encode_lods(packed: Packed) -> Sections:
    if (lods := packed.lods) is None:
        return {}
    return {
        b"MLOD": lods.mesh_records,
        b"LODS": lods.level_records,
        b"LDRW": assign_render_states(lods.draw_records, packed.materials),
        b"LIDX": lods.indices,
    }


def decode_lods(sections: Sections) -> LodTable | None:
    """The rules of "Levels of detail"."""
    meshes, levels, draws, indices = (sections[tag] for tag in (b"MLOD", b"LODS", b"LDRW", b"LIDX"))
    mesh_count, index_size = len(sections[b"MESH"]), sections[b"INDX"].itemsize
    check_count(sections, b"MLOD", {0, mesh_count})
    cause = f"record_size is {indices.itemsize} bytes: expected {index_size}, as in INDX"
    require(not len(indices) or indices.itemsize == index_size, b"LIDX", cause)
    check_values(b"MLOD", "radius", meshes["radius"], meshes["radius"] >= 0, "at least 0")
    check_partition(sections, b"MLOD", "first_lod", meshes["lod_count"], b"LODS")
    check_positive(sections, b"LODS", "draw_count")
    check_partition(sections, b"LODS", "first_draw", levels["draw_count"], b"LDRW")
    validate_draws(sections, b"LDRW", b"LIDX")
    if not len(meshes):
        return None

    table = LodTable(meshes, levels, draws, indices if len(indices) else sections[b"INDX"][:0])
    errors = levels["error"]
    is_ascending = errors >= np.where(table.levels > 1, np.roll(errors, 1), 0)
    check_values(b"LODS", "error", errors, is_ascending, "at least 0 and at least that of the previous level")
    owners = np.arange(mesh_count).repeat(meshes["lod_count"]).repeat(levels["draw_count"])
    check_values(b"LDRW", "mesh", draws["mesh"], draws["mesh"] == owners, "the mesh of its level")
    return table
