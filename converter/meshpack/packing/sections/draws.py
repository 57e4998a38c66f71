"""DRAW, INDX and INST: the draws, the index buffer and the instances."""

from collections.abc import Sequence

import numpy as np

from ...kernels.matrices import expand_affine
from ...kernels.segments import compute_offsets, gather_ranges
from ...model.material import Material
from ...model.mesh import Instances
from ...model.mpk import Records
from ...model.packed import Packed
from .records import create_records
from .strings import Strings, StringTable, decode_names
from .validation import (
    Sections,
    check_below,
    check_positive,
    check_range,
    check_values,
    get_range_ends,
    require,
)

RENDER_STATE_LIMIT = 0x10
_PRIMITIVE_RESTART_16 = 0xFFFF


def encode_draws(packed: Packed, strings: StringTable) -> Sections:
    instances = packed.instances
    names = [strings.intern(name) for name in instances.names]
    return {
        b"INDX": packed.indices,
        b"DRAW": assign_render_states(packed.draw_records, packed.materials),
        b"INST": create_records(b"INST", len(names), matrix=instances.matrices[:, :3], name=names),
    }


def assign_render_states(draws: Records, materials: Sequence[Material]) -> Records:
    draws = draws.copy()
    material_flags = np.array([material.render_state.flags for material in materials])
    draw_materials = draws["material"]
    draws["render_state"] = material_flags[draw_materials]
    return draws


def validate_draws(sections: Sections, tag: bytes = b"DRAW", index_tag: bytes = b"INDX") -> None:
    """Rules 6 and 7. Draws and indices need no decoding."""
    draws, index_count = sections[tag], len(sections[index_tag])
    check_below(sections, tag, "render_state", RENDER_STATE_LIMIT)
    check_below(sections, tag, "mesh", len(sections[b"MESH"]))
    check_below(sections, tag, "material", len(sections[b"MATL"]))
    check_range(sections, tag, "index", index_count)
    check_range(sections, tag, "instance", len(sections[b"INST"]))
    check_positive(sections, tag, "instance_count")
    counts = draws["index_count"]
    check_values(tag, "index_count", counts, (counts > 0) & (counts % 3 == 0), "a positive multiple of 3")
    total = counts.sum(dtype=np.int64)
    require(
        total == index_count, index_tag, f"ranges in {tag.decode()} cover {total} of {index_count} indices"
    )
    if len(draws):
        _validate_indices(sections, tag, index_tag)


def decode_instances(sections: Sections, strings: Strings) -> Instances:
    return Instances(decode_names(sections[b"INST"], strings), expand_affine(sections[b"INST"]["matrix"]))


def _validate_indices(sections: Sections, tag: bytes, index_tag: bytes) -> None:
    draws, indices = sections[tag], sections[index_tag]
    meshes, bases = sections[b"MESH"][draws["mesh"]], draws["base_vertex"]
    check_values(
        tag, "base_vertex", bases, bases >= meshes["first_vertex"], "at least its mesh's first_vertex"
    )

    order = draws[
        "first_index"
    ].argsort()  # In buffer order the ranges are usually adjacent, and are not copied.
    starts, counts = draws["first_index"][order].astype(np.intp), draws["index_count"][order].astype(np.intp)
    largest = np.empty(len(draws), np.intp)
    largest[order] = np.maximum.reduceat(gather_ranges(indices, starts, counts), compute_offsets(counts)[:-1])
    vertices = largest + bases
    check_values(
        tag,
        "base_vertex + largest index",
        vertices,
        vertices < get_range_ends(meshes, "vertex"),
        "a vertex of its mesh",
    )
    if indices.itemsize == 2:
        check_values(
            tag,
            "largest index",
            largest,
            largest < _PRIMITIVE_RESTART_16,
            "less than 65535 for 16-bit indices",
        )
