"""Conversion of Blender curves to control points and polylines."""

from typing import Any

import bpy
import numpy as np

from meshpack.kernels.arrays import Floats
from meshpack.model.components import Curve, Spline

from ..arrays import open_object_mesh, read_floats

_NURBS_SETTINGS = ("use_cyclic_u", "use_endpoint_u", "use_bezier_u", "order_u", "resolution_u")


def read_curve(curve: Any, meters_per_unit: float) -> Curve:
    """Read the splines of the original data-block `curve`, without modifiers."""
    return Curve(tuple(_read_spline(spline, np.float32(meters_per_unit)) for spline in curve.splines))


def _read_spline(spline: Any, scale: np.float32) -> Spline:
    is_cyclic = spline.use_cyclic_u
    if spline.type == "BEZIER":
        columns = [
            read_floats(spline.bezier_points, name, 3) for name in ("handle_left", "co", "handle_right")
        ]
        knots = np.stack(columns, axis=1) * scale
        polyline = _sample_bezier(knots, spline.resolution_u, is_cyclic)
        return Spline(type="bezier", is_cyclic=is_cyclic, points=knots.reshape(-1, 3), polyline=polyline)
    weighted_points = read_floats(spline.points, "co", 4)
    points = weighted_points[:, :3] * scale
    if spline.type == "POLY":
        return Spline(type="poly", is_cyclic=is_cyclic, points=points, polyline=points)
    polyline = _sample_nurbs(spline, weighted_points) * scale
    return Spline(
        type="nurbs",
        is_cyclic=is_cyclic,
        points=points,
        polyline=polyline if len(polyline) else points,
        weights=weighted_points[:, 3].copy(),
        order=spline.order_u,
    )


def _sample_bezier(knots: Floats, resolution: int, is_cyclic: bool) -> Floats:
    """`knots` is (n, 3, 3): left handle, knot and right handle. Return `resolution` samples per segment."""
    segments = np.concatenate([knots[:, 1:], np.roll(knots, -1, axis=0)[:, :2]], axis=1)
    parameters, powers = np.arange(resolution)[:, None] / resolution, np.arange(4)
    basis = np.array([1, 3, 3, 1]) * parameters**powers * (1 - parameters) ** (3 - powers)
    samples: Floats = (basis @ segments).reshape(-1, 3).astype(np.float32)
    return samples if is_cyclic else samples[: (len(knots) - 1) * resolution + 1]


def _sample_nurbs(spline: Any, weighted_points: Floats) -> Floats:
    """Tessellate a copy without bevel or extrusion, as Blender does not expose the knot vector."""
    data: Any
    with bpy.data.temp_data() as data:
        curve = data.curves.new("Spline", "CURVE")
        curve.dimensions = "3D"
        copy = curve.splines.new("NURBS")
        copy.points.add(len(weighted_points) - 1)
        copy.points.foreach_set("co", weighted_points.ravel())
        for name in _NURBS_SETTINGS:
            setattr(copy, name, getattr(spline, name))
        with open_object_mesh(data.objects.new("Spline", curve)) as mesh:
            return read_floats(mesh.vertices, "co", 3)
