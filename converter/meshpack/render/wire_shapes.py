"""Wireframes of node components, as (n, endpoint, xyz) line segments."""

import itertools
import math

import numpy as np

from ..kernels.arrays import Doubles
from ..model.components import Camera, Collider, Curve, Light

NO_SEGMENTS = np.empty((0, 2, 3))
_CIRCLE_SEGMENT_COUNT = 32
_ANGLES = np.linspace(0, 2 * np.pi, _CIRCLE_SEGMENT_COUNT + 1)
_CIRCLE_POINTS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)])
_SQUARE_POINTS = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0], [-1, -1, 0]])
_FORWARD = np.array([0.0, 0.0, -1.0])


def connect_points(points: Doubles) -> Doubles:
    return np.stack([points[:-1], points[1:]], axis=1)


_CIRCLE, _SQUARE = connect_points(_CIRCLE_POINTS), connect_points(_SQUARE_POINTS)
_SPHERE = np.concatenate([np.roll(_CIRCLE, shift, axis=2) for shift in range(3)])
_QUADRANT_POINTS = _CIRCLE_POINTS[: -1 : _CIRCLE_SEGMENT_COUNT // 4]
_CUBE_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_CUBE = np.array([[a, b] for a, b in itertools.combinations(_CUBE_CORNERS, 2) if (a != b).sum() == 1])


def build_curve_segments(curve: Curve) -> Doubles:
    """Return the polylines in the node's local space."""
    segments = [NO_SEGMENTS]
    for spline in curve.splines:
        points = spline.polyline.astype(np.float64)
        segments.append(connect_points(np.vstack([points, points[:1]]) if spline.is_cyclic else points))
    return np.concatenate(segments)


def build_collider_segments(collider: Collider, axes: Doubles) -> Doubles:
    """Return the outline in the node's local space. The columns of `axes` are Blender's axes there."""
    segments: Doubles
    if collider.shape == "box":
        segments = _CUBE * np.array(collider.half_extents)
    elif collider.shape == "sphere":
        segments = _SPHERE * collider.radius
    elif collider.shape == "capsule":
        axis = np.array(collider.axis)
        side = np.cross(axis, axes[:, np.abs(axis @ axes).argmin()])
        side /= np.linalg.norm(side) or 1
        basis = np.array([side, np.cross(axis, side), axis])
        segments = _build_capsule(collider.radius, collider.half_height) @ basis
    else:
        triangles = collider.indices.reshape(-1, 3)
        edges = np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=2).reshape(-1, 2)
        return collider.positions.astype(np.float64).take(edges, axis=0)
    translated: Doubles = segments + np.array(collider.center)
    return translated


def build_area_light_segments(light: Light) -> Doubles:
    """Return the emitter's outline in the node's local space."""
    up = np.array(light.up)
    basis = np.array([np.cross(light.direction, up) * light.size[0], up * light.size[1], np.zeros(3)]) / 2
    segments: Doubles = (_SQUARE if light.shape == "rectangle" else _CIRCLE) @ basis
    return segments


def build_light_icon(light: Light) -> Doubles:
    """Return an icon about 1 unit long that points along -Z."""
    if light.type == "point":
        return _SPHERE * 0.3
    if light.type == "spot":
        radius, offset = math.sin(light.outer_angle), _FORWARD * math.cos(light.outer_angle)
        return np.concatenate(
            [_CIRCLE * radius + offset, _connect_to_origin(_QUADRANT_POINTS * radius + offset)]
        )
    arrow = np.concatenate(
        [
            _connect_to_origin(_FORWARD[None]),
            _connect_to_origin(_QUADRANT_POINTS * 0.1 - _FORWARD * 0.2) + _FORWARD,
        ]
    )
    return np.concatenate([arrow, _CIRCLE * 0.3]) if light.type == "sun" else arrow


def build_camera_icon(camera: Camera) -> Doubles:
    """Return a view volume about 1 unit long that points along -Z, with a triangle above its top edge."""
    is_perspective = camera.type == "perspective"
    half_height = math.tan(camera.vertical_fov / 2) if is_perspective else 0.3
    scale = np.array([half_height * camera.aspect_ratio, half_height, 1])
    corners = _SQUARE_POINTS + _FORWARD
    triangle = connect_points(np.array([[-0.5, 1, -1], [0, 1.7, -1], [0.5, 1, -1]]))
    sides = _connect_to_origin(corners) if is_perspective else np.stack([_SQUARE_POINTS, corners], axis=1)
    segments = [connect_points(corners), triangle, sides, NO_SEGMENTS if is_perspective else _SQUARE]
    icon: Doubles = np.concatenate(segments) * (scale / np.abs(scale).max())
    return icon


def _build_capsule(radius: float, half_height: float) -> Doubles:
    """Return a capsule around the Z axis."""
    offset = np.array([0, 0, half_height])
    meridians = _SPHERE[_CIRCLE_SEGMENT_COUNT:] * radius
    caps = meridians + np.sign(meridians[:, :, 2:].sum(axis=1, keepdims=True)) * offset
    sides = np.stack([_QUADRANT_POINTS * radius - offset, _QUADRANT_POINTS * radius + offset], axis=1)
    return np.concatenate([caps, sides, _CIRCLE * radius - offset, _CIRCLE * radius + offset])


def _connect_to_origin(points: Doubles) -> Doubles:
    return np.stack([np.zeros_like(points), points], axis=1)
