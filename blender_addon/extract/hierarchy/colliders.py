"""The collision shapes of objects, in object space."""

from typing import Any

import bmesh
import numpy as np

from meshpack.core.diagnostics import MeshpackError
from meshpack.kernels.arrays import Floats, Indices
from meshpack.model.collision_settings import BOX_PREFIX
from meshpack.model.components import Collider, ColliderShape
from meshpack.transforms.fit_collider import fit_collider, fit_primitive

from ..arrays import open_object_mesh, read_column, read_floats

_EMPTY_SHAPES: dict[str, ColliderShape] = {"CUBE": "box", "SPHERE": "sphere"}


def read_collider(obj: Any, shape: ColliderShape, meters_per_unit: float) -> Collider | None:
    """Return the collider of the evaluated object `obj`, or None if it has no geometry for `shape`."""
    if obj.type == "EMPTY":
        primitive = _EMPTY_SHAPES.get(obj.empty_display_type) if shape in ("hull", "mesh") else shape
        corners = np.outer([-1, 1], [obj.empty_display_size * meters_per_unit] * 3)
        return fit_primitive(corners, primitive) if primitive else None

    positions, indices = _read_triangles(obj)
    if not np.isfinite(positions).all():
        cause = "collider vertex positions contain NaN or infinity"
        raise MeshpackError(cause, "Delete or move those vertices", obj.name_full, code="non-finite-collider")
    positions = positions * np.float32(meters_per_unit) + np.float32(0)  # The addition turns -0.0 into 0.0.
    return fit_collider(positions, indices, shape, obj.name.startswith(BOX_PREFIX), _compute_hull_corners)


def _read_triangles(obj: Any) -> tuple[Floats, Indices]:
    with open_object_mesh(obj) as mesh:
        if not mesh:
            return np.empty((0, 3), np.float32), np.empty(0, np.uint32)
        return read_floats(mesh.vertices, "co", 3), read_column(mesh.loop_triangles, "vertices", np.uint32, 3)


def _compute_hull_corners(positions: Floats) -> Floats:
    """Return three positions per triangle of the convex hull; none if all `positions` are collinear."""
    if len(positions) < 3:
        return positions[:0]
    mesh: Any = bmesh.new()
    try:
        bmesh.ops.convex_hull(mesh, input=[mesh.verts.new(position) for position in positions.tolist()])
        corners = [loop.vert.co[:] for triangle in mesh.calc_loop_triangles() for loop in triangle]
    finally:
        mesh.free()
    return np.array(corners, np.float32).reshape(-1, 3)
