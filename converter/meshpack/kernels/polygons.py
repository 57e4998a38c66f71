"""Geometry of batches of polygons with equal corner counts, stored as (3, corner_count, polygon_count).

That axis order gives NumPy long contiguous rows, and float64 holds the product of any float32 coordinates.
"""

import numpy as np

from .arrays import Doubles, Floats, Indices


def gather_corners(values: Floats, rows: Indices) -> Doubles:
    """Gather (n, width) `values` at (corner_count, polygon_count) `rows`, with the width axis first."""
    return values.take(rows, axis=0).transpose(2, 0, 1).astype(np.float64, order="C")


def gather_polygons(positions: Floats, rows: Indices) -> Doubles:
    """Like `gather_corners`, but relative to each polygon's first corner."""
    corners = gather_corners(positions, rows)
    corners -= corners[:, :1].copy()
    return corners


def cross_columns(a: Doubles, b: Doubles) -> Doubles:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def dot_columns(a: Doubles, b: Doubles) -> Doubles:
    products: Doubles = a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    return products


def normalize_columns(vectors: Doubles) -> Doubles:
    """Return unit vectors; zero vectors stay zero."""
    normalized: Doubles = vectors / np.maximum(np.sqrt(dot_columns(vectors, vectors)), 1e-150)
    return normalized


def project_onto_plane(vectors: Doubles, normals: Doubles) -> Doubles:
    """Remove the component of `vectors` along the unit `normals`."""
    return vectors - normals * dot_columns(vectors, normals)


def compute_face_normals(polygons: Doubles) -> Doubles:
    """Return (3, polygon_count) unit normals; zero for a polygon with no area."""
    return normalize_columns(cross_columns(polygons[:, 1:-1], polygons[:, 2:]).sum(axis=1))


def compute_edge_directions(polygons: Doubles) -> tuple[Doubles, Doubles]:
    """Return the unit directions of the incoming and the outgoing edge at each corner."""
    ring = np.concatenate([polygons[:, -1:], polygons, polygons[:, :1]], axis=1)
    edges = normalize_columns(ring[:, 1:] - ring[:, :-1])
    return edges[:, :-1], edges[:, 1:]


def compute_corner_angles(incoming: Doubles, outgoing: Doubles) -> Doubles:
    """Return the (corner_count, polygon_count) interior angles in radians."""
    angles: Doubles = np.arccos(-dot_columns(incoming, outgoing).clip(-1, 1))
    return angles


def accumulate_corners(sums: Doubles, rows: Indices, vectors: Doubles) -> None:
    """Add per-corner `vectors` to the (3, n) `sums` at (corner_count, polygon_count) `rows`."""
    flat_rows = rows.astype(np.intp, order="C").ravel()
    for axis_sums, axis_values in zip(sums, vectors, strict=True):
        np.add.at(axis_sums, flat_rows, axis_values.ravel())
