"""MESH, MRPH, DLTA, DCNT and DVTX: meshes and their morph targets."""

import numpy as np

from ...kernels.arrays import Indices
from ...kernels.segments import compute_offsets
from ...model.mpk import RECORDS, Records
from ...model.packed import Packed
from ...model.scene import MorphTable
from .records import create_records
from .strings import Strings, StringTable, decode_names
from .validation import Sections, check_ascending_ranges, check_count, check_partition, check_range


def encode_meshes(packed: Packed, strings: StringTable) -> Sections:
    meshes = packed.mesh_records.copy()
    mesh_names, morph_names = [], list[int]()
    for name, morph_count in zip(packed.mesh_names, meshes["morph_count"].tolist(), strict=True):
        mesh_names.append(strings.intern(name))
        morph_names += map(
            strings.intern, packed.morphs.names[len(morph_names) : len(morph_names) + morph_count]
        )
    meshes["name"] = mesh_names
    first_deltas = compute_offsets([len(deltas) for deltas in packed.morph_deltas])[:-1]
    return {
        b"MESH": meshes,
        b"MRPH": create_records(
            b"MRPH",
            len(morph_names),
            name=morph_names,
            weight=packed.morphs.weights,
            first_delta=first_deltas,
        ),
        b"DLTA": np.concatenate([np.empty(0, RECORDS[b"DLTA"]), *packed.morph_deltas]),
        b"DCNT": np.array([len(vertices) for vertices in packed.morph_vertices or ()], RECORDS[b"DCNT"]),
        b"DVTX": np.concatenate([np.empty(0, RECORDS[b"DVTX"]), *(packed.morph_vertices or ())]),
    }


def validate_meshes(sections: Sections) -> None:
    meshes = sections[b"MESH"]
    check_range(sections, b"MESH", "vertex", int(sections[b"INFO"]["vertex_count"][0]))
    check_partition(sections, b"MESH", "first_morph", meshes["morph_count"], b"MRPH")
    vertex_counts, sparse_counts = meshes["vertex_count"].repeat(meshes["morph_count"]), sections[b"DCNT"]
    is_sparse = len(sparse_counts) > 0
    check_count(sections, b"DCNT", {0, len(vertex_counts)})
    check_count(sections, b"DVTX", {len(sections[b"DLTA"]) if is_sparse else 0})
    check_partition(sections, b"MRPH", "first_delta", sparse_counts if is_sparse else vertex_counts, b"DLTA")
    if is_sparse:
        check_ascending_ranges(b"DVTX", sections[b"DVTX"], sparse_counts, 0, vertex_counts)


def decode_morphs(sections: Sections, strings: Strings) -> tuple[MorphTable, tuple[Records, ...]]:
    """Return the morph table, and the DLTA records of each of its rows."""
    morphs = sections[b"MRPH"]
    table = MorphTable(decode_names(morphs, strings), tuple(morphs["weight"].tolist()))
    return table, tuple(np.split(sections[b"DLTA"], morphs["first_delta"].tolist())[1:])


def decode_morph_vertices(sections: Sections) -> tuple[Indices, ...] | None:
    """Return the DVTX records of each morph target, or None if the targets are dense."""
    if not len(sections[b"DCNT"]):
        return None
    return tuple(np.split(sections[b"DVTX"], sections[b"MRPH"]["first_delta"].tolist())[1:])
