"""Construction of the index buffer, the draw records, the instance table and their bounds."""

import numpy as np

from ..kernels.arrays import Floats, Indices, Integers
from ..kernels.matrices import transform_bounds
from ..kernels.segments import (
    compute_offsets,
    compute_segment_bounds,
    expand_ranges,
    gather_ranges,
    gather_rows,
    offset_indices,
)
from ..model.mesh import Instances
from ..model.mpk import Records
from ..model.packed import Bounds
from ..model.scene import Scene
from .sections.records import create_records


def build_draws(scene: Scene, base_vertices: Integers, positions: Floats) -> tuple[Indices, Records]:
    """Return the index buffer in mesh order, and one DRAW record per primitive in render pass order.

    `base_vertices` has each primitive's base vertex within its mesh. `positions` has the decoded positions of
    all meshes, in scene order.
    """
    primitives, indices = scene.primitives, scene.concatenate_indices()
    index_offsets, vertex_offsets = (
        compute_offsets(primitives.index_counts),
        compute_offsets(scene.vertex_counts),
    )
    node_offsets = scene.mesh_nodes[1]
    node_counts = np.diff(node_offsets)
    bounds = _compute_primitive_bounds(scene, indices, positions)
    draws = create_records(
        b"DRAW",
        len(primitives.index_counts),
        mesh=primitives.meshes,
        material=primitives.materials,
        first_index=index_offsets[:-1],
        index_count=primitives.index_counts,
        base_vertex=vertex_offsets[primitives.meshes] + base_vertices,
        first_instance=np.where(node_counts > 0, node_offsets[:-1] + 1, 0)[primitives.meshes],
        instance_count=np.maximum(node_counts, 1)[primitives.meshes],
        render_state=np.array([material.render_state.flags for material in scene.materials])[
            primitives.materials
        ],
        bounds_min=bounds[0],
        bounds_max=bounds[1],
    )
    passes = np.array([material.draw_pass for material in scene.materials])[primitives.materials]
    return offset_indices(indices, index_offsets, -base_vertices), draws[passes.argsort(kind="stable")]


def build_instances(scene: Scene) -> Instances:
    """Return the identity instance, followed by the nodes of each mesh."""
    nodes = scene.mesh_nodes[0]
    matrices = np.concatenate([np.eye(4)[None], scene.nodes.world_matrices[nodes]], dtype=np.float32)
    return Instances(("", *[scene.nodes.names[node] for node in nodes.tolist()]), matrices)


def compute_world_bounds(draws: Records, instances: Instances) -> Bounds:
    """Return a box around the bounds of every instance of every draw."""
    counts = draws["instance_count"].astype(np.intp)
    matrices = instances.matrices[expand_ranges(draws["first_instance"].astype(np.intp), counts)]
    bounds_min, bounds_max = draws["bounds_min"], draws["bounds_max"]
    draw_bounds = np.array([bounds_min, bounds_max])
    low, high = transform_bounds(draw_bounds.repeat(counts, axis=1), matrices)
    limit = np.finfo(np.float32).max
    minimum, maximum = np.clip([low.min(axis=0), high.max(axis=0)], -limit, limit).astype(np.float32).tolist()
    return Bounds(tuple(minimum), tuple(maximum))


def _compute_primitive_bounds(scene: Scene, indices: Indices, positions: Floats) -> Floats:
    """Return (2, primitive_count, 3) boxes. A mesh's only primitive reuses the mesh's box."""
    primitives, vertex_offsets = scene.primitives, compute_offsets(scene.vertex_counts)
    bounds = compute_segment_bounds(positions, vertex_offsets)[:, primitives.meshes]
    rows = np.flatnonzero(np.diff(primitives.mesh_offsets)[primitives.meshes] > 1)
    counts = primitives.index_counts[rows]
    offsets = compute_offsets(counts)
    row_indices = gather_ranges(indices, compute_offsets(primitives.index_counts)[rows], counts)
    vertices = offset_indices(row_indices, offsets, vertex_offsets[primitives.meshes[rows]])
    for axis in range(3 if len(rows) else 0):  # One axis at a time limits the size of the gathered copy.
        coordinates = gather_rows(np.ascontiguousarray(positions[:, axis]), vertices)
        bounds[:, rows, axis] = compute_segment_bounds(coordinates[:, None], offsets)[..., 0]
    return bounds
