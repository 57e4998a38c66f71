"""MLRG, MLET, MLVX and MLTR: meshlets."""

import numpy as np

from ...model.lods import MAX_MESHLET_TRIANGLES, MAX_MESHLET_VERTICES, MeshletTable
from ...model.mpk import Records
from .validation import (
    Sections,
    check_below,
    check_count,
    check_partition,
    check_positive,
    check_values,
    get_range_ends,
)


def encode_meshlets(table: MeshletTable | None) -> Sections:
    if table is None:
        return {}
    return {b"MLRG": table.ranges, b"MLET": table.records, b"MLVX": table.vertices, b"MLTR": table.triangles}


def decode_meshlets(sections: Sections) -> MeshletTable | None:
    """The rules of "Meshlets". DRAW and LDRW must be valid."""
    table = MeshletTable(sections[b"MLRG"], sections[b"MLET"], sections[b"MLVX"], sections[b"MLTR"])
    check_count(sections, b"MLRG", {0, len(sections[b"DRAW"]) + len(sections[b"LDRW"])})
    check_positive(sections, b"MLRG", "meshlet_count")
    check_partition(sections, b"MLRG", "first_meshlet", table.ranges["meshlet_count"], b"MLET")
    for noun, limit, target in (
        ("vertex", MAX_MESHLET_VERTICES, b"MLVX"),
        ("triangle", MAX_MESHLET_TRIANGLES, b"MLTR"),
    ):
        check_positive(sections, b"MLET", f"{noun}_count")
        check_below(sections, b"MLET", f"{noun}_count", limit + 1)
        check_partition(sections, b"MLET", f"first_{noun}", table.records[f"{noun}_count"], target)
    if not len(table.ranges):
        return None
    _validate_contents(table, np.concatenate([sections[b"DRAW"], sections[b"LDRW"]]), sections[b"MESH"])
    return table


def _validate_contents(table: MeshletTable, draws: Records, meshes: Records) -> None:
    meshlets, first_meshlets = table.records, table.ranges["first_meshlet"].astype(np.intp)
    check_values(b"MLET", "radius", meshlets["radius"], meshlets["radius"] >= 0, "at least 0")
    totals = np.add.reduceat(meshlets["triangle_count"].astype(np.int64), first_meshlets)
    check_values(b"MLRG", "triangle count", totals, 3 * totals == draws["index_count"], "that of its draw")

    corners = table.triangles.view(np.uint8).reshape(-1, 4)[:, :3]
    largest = np.maximum.reduceat(corners, meshlets["first_triangle"].astype(np.intp)).max(axis=1)
    is_valid = largest < meshlets["vertex_count"]
    check_values(b"MLET", "largest index in MLTR", largest, is_valid, "less than vertex_count")

    starts, draw_meshes = meshlets["first_vertex"][first_meshlets].astype(np.intp), meshes[draws["mesh"]]
    for label, reduction in ("smallest", np.minimum), ("largest", np.maximum):
        vertices = reduction.reduceat(table.vertices, starts)
        is_valid = (vertices >= draw_meshes["first_vertex"]) & (
            vertices < get_range_ends(draw_meshes, "vertex")
        )
        check_values(b"MLRG", f"{label} index in MLVX", vertices, is_valid, "a vertex of its draw's mesh")
