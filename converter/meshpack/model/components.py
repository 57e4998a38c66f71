"""Cameras, lights, curves and colliders. Lengths and vectors are in the local space of their node.

Directions are explicit, because a change of axes changes them. The defaults are Blender's.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..kernels.arrays import Floats, Indices, Vector

CameraType = Literal["perspective", "orthographic"]
LightType = Literal["point", "spot", "sun", "area"]
AreaShape = Literal["rectangle", "ellipse"]
SplineType = Literal["poly", "bezier", "nurbs"]
ColliderShape = Literal["box", "sphere", "capsule", "hull", "mesh"]
Role = Literal["collider", "trigger"]

LUMENS_PER_WATT = 683.0

# The fields that apply to a type or shape. They are also its keys in a scene file.
_VIEW_FIELDS = ("direction", "up", "aspect_ratio", "shift", "near", "far")
CAMERA_FIELDS: dict[CameraType, tuple[str, ...]] = {
    "perspective": ("vertical_fov", *_VIEW_FIELDS),
    "orthographic": ("height", *_VIEW_FIELDS),
}
_EMISSION_FIELDS = ("color", "intensity", "direction", "up", "range", "casts_shadows")
LIGHT_FIELDS: dict[LightType, tuple[str, ...]] = {
    "point": (*_EMISSION_FIELDS, "radius"),
    "spot": (*_EMISSION_FIELDS, "radius", "inner_angle", "outer_angle"),
    "sun": (*_EMISSION_FIELDS, "outer_angle"),
    "area": (*_EMISSION_FIELDS, "shape", "size"),
}
COLLIDER_FIELDS: dict[ColliderShape, tuple[str, ...]] = {
    "box": ("center", "half_extents"),
    "sphere": ("center", "radius"),
    "capsule": ("center", "radius", "half_height", "axis"),
    "hull": ("positions",),
    "mesh": ("positions",),
}


@dataclass(frozen=True, kw_only=True)
class Camera:
    """The scale of the node affects none of its lengths."""

    type: CameraType = "perspective"
    direction: Vector = (0.0, 0.0, -1.0)
    up: Vector = (0.0, 1.0, 0.0)
    aspect_ratio: float = 1.0
    """Image width / height."""
    vertical_fov: float = 0.0
    """Perspective: the full vertical angle in radians, without `shift`."""
    height: float = 0.0
    """Orthographic: the full height of the view volume."""
    shift: Vector = (0.0, 0.0)
    """The offset of the view to the right and up, as fractions of the image width and height."""
    near: float = 0.1
    far: float = 1000.0


@dataclass(frozen=True, kw_only=True)
class Light:
    type: LightType = "point"
    direction: Vector = (0.0, 0.0, -1.0)
    """The direction in which the light travels."""
    up: Vector = (0.0, 1.0, 0.0)
    """The axis of `size[1]`."""
    color: Vector = (1.0, 1.0, 1.0)
    """Linear RGB."""
    intensity: float = 0.0
    """Lux for a sun; otherwise candela along `direction`. Independent of the space's scale."""
    range: float = 0.0
    """The cutoff distance; 0 for none."""
    radius: float = 0.0
    """Point and spot: the radius of the emitter."""
    inner_angle: float = 0.0
    """Spot: the angle from `direction`, in radians, at which the falloff begins."""
    outer_angle: float = 0.0
    """Spot: the angle at which the falloff ends. Sun: its angular radius."""
    shape: AreaShape = "rectangle"
    size: Vector = (0.0, 0.0)
    """Area: the full width and height."""
    casts_shadows: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class Spline:
    type: SplineType
    is_cyclic: bool
    points: Floats
    """(n, 3) control points. A Bezier spline has three per knot: left handle, knot, right handle."""
    polyline: Floats
    """(m, 3) samples. A cyclic spline does not repeat the first."""
    weights: Floats | None = None
    """NURBS: (n,) weights of `points`."""
    order: int = 0
    """NURBS: the degree + 1."""


@dataclass(frozen=True, eq=False)
class Curve:
    splines: tuple[Spline, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Collider:
    shape: ColliderShape
    center: Vector = (0.0, 0.0, 0.0)
    """Box, sphere and capsule."""
    half_extents: Vector = (0.0, 0.0, 0.0)
    """Box."""
    radius: float = 0.0
    """Sphere and capsule."""
    half_height: float = 0.0
    """Capsule: the distance from `center` to the center of either cap."""
    axis: Vector = (0.0, 0.0, 1.0)
    """Capsule: a unit vector."""
    positions: Floats = field(default_factory=lambda: np.empty((0, 3), np.float32))
    """Hull and mesh: (n, 3)."""
    indices: Indices = field(default_factory=lambda: np.empty(0, np.uint32))
    """Hull and mesh: a triangle list, with the winding of the scene's space."""
