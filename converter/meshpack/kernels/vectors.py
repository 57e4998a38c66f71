"""Arithmetic on arrays with one vector per row."""

import numpy as np

from .arrays import Doubles, Floats, Integers
from .segments import expand_ranges, split_blocks

_Z_AXIS = np.array([0, 0, 1], np.float32)
_MAX_GATHERED_SEGMENT_ROWS = 128


def round_to_float32(values: Doubles) -> Floats:
    """Adding 0 replaces -0, so that equal values have equal bytes."""
    return values.astype(np.float32) + np.float32(0)


def dot_rows(a: Floats, b: Floats) -> Floats:
    """Return the (n,) dot products of two (n, k) arrays."""
    products: Floats = np.einsum("ij,ij->i", a, b)
    return products


def normalize_vectors(vectors: Floats, fallback: Floats = _Z_AXIS) -> Floats:
    """Return (n, 3) unit vectors. Zero and non-finite vectors become `fallback`, of shape (3,) or (n, 3)."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(dot_rows(vectors, vectors))
        normalized: Floats = vectors / lengths[:, None]
        rows = np.flatnonzero(~((lengths > 1e-15) & (lengths < 1e15)))
        if len(rows):  # The squared length overflowed or underflowed float32.
            precise = vectors[rows].astype(np.float64)
            precise /= np.linalg.norm(precise, axis=1, keepdims=True)
            is_finite = np.isfinite(precise.sum(axis=1, keepdims=True))
            normalized[rows] = np.where(
                is_finite, precise, fallback if fallback.ndim == 1 else fallback[rows]
            )
    return normalized


def find_perpendiculars(normals: Floats) -> Floats:
    """Return an arbitrary unit vector perpendicular to each of the (n, 3) `normals`."""
    return normalize_vectors(np.cross(normals, np.eye(3, dtype=np.float32)[np.abs(normals).argmin(axis=1)]))


def orthonormalize_tangents(tangents: Floats, normals: Floats) -> Floats:
    """Return (n, 3) unit tangents perpendicular to the unit `normals`, even for degenerate `tangents`."""
    projected = normalize_vectors(tangents, np.zeros(3, np.float32))
    projected -= normals * dot_rows(normals, projected)[:, None]
    is_degenerate = dot_rows(projected, projected) < 1e-6
    projected[is_degenerate] = find_perpendiculars(normals[is_degenerate])
    return normalize_vectors(projected)


def multiply_segments(vectors: Floats, matrices: Floats, offsets: Integers) -> Floats:
    """Return `vectors @ matrices[i]` for the (n, 3) row vectors of each segment `i`.

    Short segments of equal length are multiplied in one call, because they would otherwise cost a call each.
    """
    products = np.empty(vectors.shape, np.float32)
    counts = np.diff(offsets)
    is_short = counts <= _MAX_GATHERED_SEGMENT_ROWS
    with np.errstate(over="ignore", invalid="ignore"):
        for count in np.flatnonzero(np.bincount(counts[is_short])).tolist():
            segments = np.flatnonzero(counts == count)
            rows = expand_ranges(offsets[segments], counts[segments])
            stacked = vectors.take(rows, axis=0).reshape(len(segments), count, 3) @ matrices[segments]
            products.view("V12")[rows] = stacked.reshape(-1, 3).view("V12")  # Whole rows scatter faster.
        for segment in np.flatnonzero(~is_short).tolist():
            span = slice(offsets[segment], offsets[segment + 1])
            segment_vectors, segment_products, matrix = vectors[span], products[span], matrices[segment]
            for block in split_blocks(counts[segment]):  # Larger products would wake BLAS threads.
                block_vectors, block_products = segment_vectors[block], segment_products[block]
                np.matmul(block_vectors, matrix, out=block_products)
    return products


def compute_bounding_radii(positions: Floats, offsets: Integers, centers: Floats) -> Floats:
    """Return the radius around `centers[i]` that contains the non-empty segment `i`, rounded up."""
    squared_distances = np.zeros(len(positions))
    for axis in range(3):
        squared_distances += np.square(
            positions[:, axis] - centers[:, axis].astype(np.float64).repeat(np.diff(offsets))
        )
    squared_radii = np.maximum.reduceat(squared_distances, offsets[:-1])
    radii: Floats = (np.sqrt(squared_radii) * (1 + 1e-6)).clip(0, np.finfo(np.float32).max).astype(np.float32)
    return radii
