"""Meshes for the tests of levels of detail and meshlets, and reference measurements of their levels."""

from dataclasses import replace

import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.packing.pack import pack
from meshpack.packing.unpack import decode_vertices
from meshpack.readers.mpk import parse_mpk
from meshpack.writers.mpk import serialize_mpk
from tests.support.meshes import compute_area_vectors, make_grid, make_mesh, make_scene


def pack_meshes(*meshes, diagnostics=None, rig=None, **options):
    """Return the packed meshes after a round trip through the .mpk reader, which validates them."""
    packed = pack(make_scene(*meshes, rig=rig), Options(**options), diagnostics or Diagnostics())
    return parse_mpk(b"".join(serialize_mpk(packed)))


def make_torus(segment_count=32, roughness=0.0, seed=0, **overrides):
    """Return a closed torus with two UV seams. Its tube has half as many segments as its ring."""
    grid = make_grid(segment_count + 1, segment_count // 2 + 1)
    uv = grid.attributes["uv"].astype(np.float64)
    ring, tube = (uv % 1).T * 2 * np.pi
    radial = np.column_stack([np.cos(ring), np.sin(ring), np.zeros(len(ring))])
    normals = radial * np.cos(tube)[:, None] + np.outer(np.sin(tube), [0, 0, 1])
    noise = np.random.default_rng(seed).uniform(-1, 1, (segment_count // 2, segment_count))
    radii = 0.4 + roughness * np.pad(noise, (0, 1), "wrap").reshape(-1, 1)
    attributes = {"position": radial + radii * normals, "normal": normals, "uv": uv}
    return make_mesh(grid.indices, **{**attributes, **overrides})


def make_flat_shaded(mesh):
    corners = mesh.attributes["position"][mesh.indices]
    normals = compute_area_vectors(corners.reshape(-1, 3, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return make_mesh(np.arange(len(corners)), position=corners, normal=normals.repeat(3, axis=0))


def move_mesh(mesh, offset):
    return replace(
        mesh, attributes={**mesh.attributes, "position": mesh.attributes["position"] + np.float32(offset)}
    )


def list_level_draws(packed, level, mesh=0):
    """Return (record, (n, 3) absolute indices) for every draw of a level, as the format specifies them."""
    records, indices = packed.draw_records[packed.draw_records["mesh"] == mesh], packed.indices
    if level:
        assert level <= packed.lods.mesh_records["lod_count"][mesh]
        lod = packed.lods.level_records[packed.lods.mesh_records["first_lod"][mesh] + level - 1]
        records = packed.lods.draw_records[lod["first_draw"] :][: lod["draw_count"]]
        indices = packed.lods.indices
    return [
        (
            record,
            indices[record["first_index"] :][: record["index_count"]].astype(np.int64).reshape(-1, 3)
            + int(record["base_vertex"]),
        )
        for record in records
    ]


def get_level_corners(packed, level, attribute="position", mesh=0):
    """Return an attribute at the corners of a level's triangles, as an (n, 3, width) float64 array."""
    indices = np.concatenate([indices for _, indices in list_level_draws(packed, level, mesh)])
    return decode_vertices(packed)[attribute][indices].astype(np.float64)


def sample_triangles(triangles, subdivision_count):
    """Return the distinct points of a barycentric lattice on (n, 3, 3) `triangles`."""
    steps = range(subdivision_count + 1)
    weights = [(a, b, subdivision_count - a - b) for a in steps for b in steps if a + b <= subdivision_count]
    return np.unique((np.array(weights) / subdivision_count @ triangles).reshape(-1, 3), axis=0)


def measure_distances_reference(points, triangles):
    """Return each point's distance to the nearest triangle. Only bounding spheres limit the pairs."""
    centers = triangles.mean(axis=1)
    radii = np.linalg.norm(triangles - centers[:, None], axis=2).max(axis=1)
    squared = (points**2).sum(axis=1)[:, None] + (centers**2).sum(axis=1) - 2 * points @ centers.T
    center_distances = np.sqrt(squared.clip(0))
    rows, columns = np.nonzero(center_distances - radii <= center_distances.min(axis=1)[:, None] + 1e-6)
    corners = triangles[columns] - points[rows, None]
    edges = np.roll(corners, -1, axis=1) - corners
    fractions = (-(corners * edges).sum(axis=2) / (edges**2).sum(axis=2).clip(1e-300)).clip(0, 1)
    distances = np.linalg.norm(corners + edges * fractions[..., None], axis=2).min(axis=1)
    normals = np.cross(edges[:, 0], edges[:, 1])
    is_inside = ((np.cross(corners, edges) * normals[:, None]).sum(axis=2) > 0).all(axis=1)
    heights = np.abs((corners[:, 0] * normals).sum(axis=1)) / np.linalg.norm(normals, axis=1).clip(1e-300)
    nearest = np.full(len(points), np.inf)
    np.minimum.at(nearest, rows, np.where(is_inside, heights, distances))
    return nearest


def measure_hausdorff_reference(full, simplified):
    return max(
        measure_distances_reference(sample_triangles(full, 2), simplified).max(),
        measure_distances_reference(sample_triangles(simplified, 5), full).max(),
    )
