"""Triangle clipping against the near and far planes."""

import math

import numpy as np

from ...kernels.arrays import Doubles, Floats, Integers

_MIRROR_Z = np.array([1.0, 1.0, -1.0])[:, None, None]


def clip_triangles(view_positions: Floats, near: float, far: float = math.inf) -> tuple[Doubles, Integers]:
    """Clip `view_positions`, of shape (xyz, corner, triangle), to `-far <= z <= -near`.

    Return the clipped triangles in input order, and the index of each one's input triangle.
    """
    positions, source_indices = _clip_to_near_plane(view_positions.astype(np.float64), near)
    if math.isinf(far):
        return positions, source_indices
    mirrored_positions, kept_indices = _clip_to_near_plane(positions * _MIRROR_Z, -far)
    return mirrored_positions * _MIRROR_Z, source_indices.take(kept_indices)


def _clip_to_near_plane(positions: Doubles, near: float) -> tuple[Doubles, Integers]:
    is_inside = positions[2] <= -near
    if is_inside.all():
        return positions, np.arange(positions.shape[2])

    inside_counts = is_inside.sum(axis=0)
    all_inside, one_inside, two_inside = (np.flatnonzero(inside_counts == count) for count in (3, 1, 2))
    # One corner inside: the result is a triangle.
    inside, b, c = _rotate_corners(positions, one_inside, is_inside[:, one_inside].argmax(axis=0))
    clipped = [(inside, _intersect_near_plane(inside, b, near), _intersect_near_plane(inside, c, near))]
    # Two corners inside: the result is a quad, split into two triangles.
    outside, b, c = _rotate_corners(positions, two_inside, is_inside[:, two_inside].argmin(axis=0))
    b_clipped, c_clipped = _intersect_near_plane(b, outside, near), _intersect_near_plane(c, outside, near)
    clipped += [(b_clipped, b, c), (b_clipped, c, c_clipped)]

    source_indices = np.concatenate([all_inside, one_inside, two_inside, two_inside])
    order = source_indices.argsort(kind="stable")
    triangles = [positions[:, :, all_inside], *(np.stack(corners, axis=1) for corners in clipped)]
    return np.concatenate(triangles, axis=2).take(order, axis=2), source_indices.take(order)


def _rotate_corners(positions: Doubles, triangle_indices: Integers, first_corners: Integers) -> list[Doubles]:
    return [positions[:, (first_corners + offset) % 3, triangle_indices] for offset in range(3)]


def _intersect_near_plane(inside: Doubles, outside: Doubles, near: float) -> Doubles:
    """Always interpolate from `inside`, so that triangles that share an edge get bit-identical points."""
    intersection: Doubles = inside + (outside - inside) * ((-near - inside[2]) / (outside[2] - inside[2]))
    intersection[2] = -near
    return intersection
