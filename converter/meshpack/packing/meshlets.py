"""Construction of meshlets, with bounding spheres and normal cones, for every draw of every level."""

from dataclasses import replace

import numpy as np

from ..kernels.arrays import Floats, Mask
from ..kernels.meshoptimizer import Clusters, build_clusters, load_library
from ..kernels.remap import generate_fetch_remap
from ..kernels.segments import compute_offsets, compute_segment_bounds, split_batches
from ..kernels.threads import map_in_threads
from ..kernels.vectors import compute_bounding_radii
from ..model.attributes import get_semantic
from ..model.lods import MAX_MESHLET_TRIANGLES, MAX_MESHLET_VERTICES, MeshletTable
from ..model.mpk import Records
from ..model.packed import Packed
from ..transforms.optimize import is_reorderable
from .lods.select import list_all_draws
from .sections.records import create_records
from .unpack import decode_vertices

_CONE_CUTOFF_MARGIN = 1e-3
"""Allows for float32 rounding in the triangle normals and in a shader's cone test."""


def add_meshlets(packed: Packed) -> Packed:
    """Bounds are those of the decoded positions, so they include the quantization error."""
    library, draws, columns = load_library(), list_all_draws(packed), decode_vertices(packed)
    positions = columns["position"]
    may_reorder_material = [is_reorderable(material) for material in packed.materials]
    draw_materials: list[int] = draws.records["material"].tolist()
    may_reorder = [may_reorder_material[material] for material in draw_materials]
    index_offsets: list[int] = draws.offsets.tolist()

    def build_draw(draw: int) -> Clusters:
        indices = draws.indices[index_offsets[draw] : index_offsets[draw + 1]]
        lowest = indices.min()
        vertices, local_indices = generate_fetch_remap(indices - lowest, int(indices.max() - lowest) + 1)
        vertices += lowest
        # Scaling by a power of two is exact, and keeps the products of coordinates within float32.
        local_positions = positions.take(vertices, axis=0)
        exponent = int(np.frexp(np.abs(local_positions).max())[1])
        clusters = build_clusters(
            library,
            local_indices,
            np.ldexp(local_positions, -exponent),
            MAX_MESHLET_VERTICES,
            MAX_MESHLET_TRIANGLES,
            may_reorder[draw],
        )
        centers = np.ldexp(clusters.centers, exponent)
        return replace(clusters, vertices=vertices.take(clusters.vertices), centers=centers)

    def build_batch(batch: slice) -> list[Clusters]:
        return [build_draw(draw) for draw in range(batch.start, batch.stop)]

    batches = map_in_threads(build_batch, split_batches(draws.offsets))
    draw_clusters = [clusters for batch in batches for clusters in batch]
    has_cones = _find_cullable_draws(packed, draws.records, columns)
    return replace(packed, meshlets=_build_table(draw_clusters, has_cones, positions, packed.space.facing))


def _find_cullable_draws(packed: Packed, draws: Records, columns: dict[str, Floats]) -> Mask:
    """Back faces of a double-sided material are visible, and deformation changes a triangle's normal."""
    is_deformed = packed.mesh_records["morph_count"] > 0
    vertex_offsets = compute_offsets(packed.mesh_records["vertex_count"])
    for name, values in columns.items():
        if get_semantic(name) == "joints":
            is_deformed |= compute_segment_bounds(values, vertex_offsets)[1].any(axis=1)
    is_culled = np.array([material.render_state.face_culling for material in packed.materials])
    materials, meshes = draws["material"], draws["mesh"]
    is_cullable: Mask = is_culled[materials] & ~is_deformed[meshes]
    return is_cullable


def _build_table(
    draw_clusters: list[Clusters], has_cones: Mask, positions: Floats, outward_sign: int
) -> MeshletTable:
    counts = [len(clusters.centers) for clusters in draw_clusters]
    vertices = np.concatenate([clusters.vertices for clusters in draw_clusters])
    vertex_offsets = compute_offsets(np.concatenate([clusters.vertex_counts for clusters in draw_clusters]))
    triangle_offsets = compute_offsets(
        np.concatenate([clusters.triangle_counts for clusters in draw_clusters])
    )
    corners = np.zeros((triangle_offsets[-1], 4), np.uint8)
    corners[:, :3] = np.concatenate([clusters.triangles for clusters in draw_clusters])

    centers = np.concatenate([clusters.centers for clusters in draw_clusters])
    axes = np.concatenate([clusters.cone_axes for clusters in draw_clusters])
    cutoffs = np.concatenate([clusters.cone_cutoffs for clusters in draw_clusters]) + _CONE_CUTOFF_MARGIN
    # The library ignores triangles without area. If there is no other, all of its bounds are zero.
    has_cone = has_cones.repeat(counts) & (cutoffs < 1) & axes.any(axis=1)
    records = create_records(
        b"MLET",
        len(centers),
        center=centers,
        radius=compute_bounding_radii(positions.take(vertices, axis=0), vertex_offsets, centers),
        cone_axis=np.where(has_cone[:, None], axes * outward_sign, 0),
        cone_cutoff=np.where(has_cone, cutoffs, 1),
        first_vertex=vertex_offsets[:-1],
        vertex_count=np.diff(vertex_offsets),
        first_triangle=triangle_offsets[:-1],
        triangle_count=np.diff(triangle_offsets),
    )
    ranges = create_records(
        b"MLRG", len(counts), first_meshlet=compute_offsets(counts)[:-1], meshlet_count=counts
    )
    return MeshletTable(ranges, records, vertices, corners.view("<u4").ravel())
