"""Fitting of a collision shape to a mesh."""

from collections.abc import Callable

import numpy as np

from ..kernels.arrays import Doubles, Floats, Indices
from ..model.components import Collider, ColliderShape

_RELATIVE_TOLERANCE = 1e-4


def fit_collider(
    positions: Floats,
    indices: Indices,
    shape: ColliderShape,
    may_be_rotated: bool,
    compute_hull_corners: Callable[[Floats], Floats],
) -> Collider | None:
    """Return None if the mesh has no geometry for `shape`. If `may_be_rotated`, a rotated box is a hull.

    `compute_hull_corners` returns three positions per triangle of the convex hull of distinct positions.
    """
    if shape == "mesh":
        return _create_triangle_collider("mesh", positions[indices])
    if not len(positions):
        return None
    positions = np.unique(positions, axis=0)
    if shape == "hull" or (shape == "box" and may_be_rotated and _is_rotated_box(positions)):
        return _create_triangle_collider("hull", compute_hull_corners(positions))
    return fit_primitive(positions.astype(np.float64), shape)


def _create_triangle_collider(shape: ColliderShape, corners: Floats) -> Collider | None:
    """`corners` has three positions per triangle. Equal positions are merged."""
    if not len(corners):
        return None
    positions, indices = np.unique(corners, axis=0, return_inverse=True)
    return Collider(shape=shape, positions=positions, indices=indices.ravel().astype(np.uint32))


def _is_rotated_box(positions: Floats) -> bool:
    """Return whether there are eight distinct `positions` that are not the corners of their bounding box."""
    low, high = positions.min(axis=0), positions.max(axis=0)
    distances = np.minimum(positions - low, high - positions)
    return len(positions) == 8 and bool(distances.max() > _RELATIVE_TOLERANCE * (high - low).max())


def fit_primitive(positions: Doubles, shape: ColliderShape) -> Collider:
    if shape == "capsule":
        return _fit_capsule(positions)
    center, half_extents = _compute_bounding_box(positions)
    if shape == "box":
        return Collider(shape="box", center=tuple(center.tolist()), half_extents=tuple(half_extents.tolist()))
    return Collider(shape="sphere", center=tuple(center.tolist()), radius=float(half_extents.max()))


def _fit_capsule(positions: Doubles) -> Collider:
    """Return the thinnest capsule along Z, Y, X or the principal axis. A tie selects the earlier axis."""
    centered = positions - positions.mean(axis=0)
    principal_axes = np.linalg.eigh(centered.T @ centered)[1].T  # The last row has the largest variance.
    capsules = []
    for axes in (*(np.roll(np.eye(3), shift, axis=0) for shift in range(3)), principal_axes):
        center, half_extents = _compute_bounding_box(positions @ axes.T)
        radius = float(half_extents[:2].max())
        capsules.append(
            Collider(
                shape="capsule",
                center=tuple((center @ axes).tolist()),
                radius=radius,
                half_height=max(float(half_extents[2]) - radius, 0.0),
                axis=tuple(axes[2].tolist()),
            )
        )
    # The margin covers the dependence of a tessellated cross section's extents on the direction.
    max_radius = 1.05 * min(capsule.radius for capsule in capsules)
    return next(capsule for capsule in capsules if capsule.radius <= max_radius)


def _compute_bounding_box(positions: Doubles) -> tuple[Doubles, Doubles]:
    """Return the center and the half extents."""
    low, high = positions.min(axis=0), positions.max(axis=0)
    return (low + high) / 2, (high - low) / 2
