"""A perspective orbit camera in a draw list's normalized space, and automatic framing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..core.diagnostics import UsageError
from ..kernels.arrays import Doubles, Vector
from .projection import Viewport

_FILL_FRACTION = 0.92
"""The fraction of the image's width or height that a framed model spans."""
_MIN_CLEARANCE = 0.05
"""The minimum view-space depth of a framed model's nearest vertex."""
_BISECTION_STEP_COUNT = 7
_MIN_DISTANCE, _MAX_DISTANCE = 1e-6, 1e6


class FramingTarget(Protocol):
    """Geometry in normalized space that a camera can frame."""

    def transform_point(self, point: Vector) -> Doubles:
        """Transform `point` from file coordinates to normalized space."""

    def compute_support(self, direction: Doubles) -> float:
        """Return the maximum dot product of `direction` with any vertex."""


@dataclass(frozen=True)
class CameraOptions:
    """Angles are in degrees. `eye` and `look_at` are in the packed file's coordinate system."""

    size: tuple[int, int] = (1024, 576)
    """(width, height) in pixels."""
    fov: float = 60.0
    """Vertical field of view."""
    yaw: float = 35.0
    """0 is the front view and 90 the right view."""
    pitch: float = 35.0
    """90 is the top view."""
    zoom: float = 1.0
    eye: Vector | None = None
    look_at: Vector | None = None


@dataclass(frozen=True)
class OrbitCamera:
    """In view space, the camera is at the origin and looks along -Z with +Y up. Depth is `near / -z`."""

    fov: float
    yaw: float
    pitch: float
    pivot: Vector = (0.0, 0.0, 0.0)
    distance: float = 1.0
    pan: Vector = (0.0, 0.0)
    """The offset from `pivot` along the camera's right and up axes."""

    @property
    def rotation(self) -> Doubles:
        """(3, 3): the rows are the camera's right, up and back axes in normalized space."""
        yaw, pitch = math.radians(self.yaw), math.radians(self.pitch)
        right = [math.cos(yaw), math.sin(yaw), 0]
        back = [math.sin(yaw) * math.cos(pitch), -math.cos(yaw) * math.cos(pitch), math.sin(pitch)]
        return np.array([right, np.cross(back, right), back])

    @property
    def eye(self) -> Doubles:
        eye: Doubles = np.array([*self.pan, self.distance]) @ self.rotation + np.array(self.pivot)
        return eye

    @property
    def near(self) -> float:
        """The distance to the near plane."""
        return min(self.distance, 1) / 1000

    @property
    def tan_half_fov(self) -> float:
        return math.tan(math.radians(self.fov) / 2)

    def create_viewport(self, size: tuple[int, int]) -> Viewport:
        width, height = size
        return Viewport(width, height, (width / 2, height / 2), height / 2 / self.tan_half_fov, self.near)

    def apply_orbit(self, yaw_delta: float, pitch_delta: float) -> "OrbitCamera":
        return replace(self, yaw=self.yaw + yaw_delta, pitch=min(max(self.pitch + pitch_delta, -90), 90))

    def apply_zoom(self, factor: float) -> "OrbitCamera":
        return replace(self, distance=min(max(self.distance / factor, _MIN_DISTANCE), _MAX_DISTANCE))


def create_camera(targets: Sequence[FramingTarget], options: CameraOptions) -> OrbitCamera:
    """Create the camera for `targets`, such as the poses of one model, which share a normalized space.

    Unless `options.eye` is set, the camera frames all of them.
    """
    camera = OrbitCamera(options.fov, options.yaw, options.pitch)
    if options.look_at:
        camera = replace(camera, pivot=tuple(targets[0].transform_point(options.look_at)))
    if options.eye:
        camera = _set_eye(camera, targets[0].transform_point(options.eye))
    else:
        width, height = options.size
        camera = _fit_frustum(camera, targets, width / height, allow_pan=not options.look_at)
    return camera.apply_zoom(options.zoom)


def _set_eye(camera: OrbitCamera, eye: Doubles) -> OrbitCamera:
    x, y, z = eye - np.array(camera.pivot)
    if not (distance := math.hypot(x, y, z)):
        raise UsageError(
            "the camera position equals the look-at point, so the view direction is undefined",
            "Change --eye or --look-at",
            "eye",
            code="eye-equals-look-at",
        )
    yaw, pitch = math.atan2(x, 0.0 - y), math.atan2(z, math.hypot(x, y))
    return replace(camera, yaw=math.degrees(yaw), pitch=math.degrees(pitch), distance=distance)


def _fit_frustum(
    camera: OrbitCamera, targets: Sequence[FramingTarget], aspect_ratio: float, allow_pan: bool
) -> OrbitCamera:
    """Move the four side planes of the frustum inward until two opposite planes touch the model."""
    right, up, back = camera.rotation

    def compute_support(direction: Doubles) -> float:
        support = max(target.compute_support(direction) for target in targets)
        if support == -math.inf:  # A file with nodes and no mesh.
            return 0.0
        return support - float(direction @ np.array(camera.pivot))

    def fit_plane_pair(axis: Doubles, slope: float) -> tuple[float, float]:
        """Return the (pan, distance) at which two opposite planes that touch the model intersect."""
        positive, negative = compute_support(back * slope + axis), compute_support(back * slope - axis)
        pan = (positive - negative) / 2 if allow_pan else 0.0
        return pan, max(positive - pan, negative + pan) / slope

    def find_centering_pan(axis: Doubles, slope: float) -> float:
        """For the axis that does not limit `distance`, bisect for the slope whose planes meet at the eye."""
        low, high = 0.0, slope
        for _ in range(_BISECTION_STEP_COUNT if allow_pan else 0):
            midpoint = (low + high) / 2
            _, midpoint_distance = fit_plane_pair(axis, midpoint)
            low, high = (midpoint, high) if midpoint_distance > distance else (low, midpoint)
        pan, _ = fit_plane_pair(axis, high)
        return pan

    plane_pairs = (
        (right, camera.tan_half_fov * aspect_ratio * _FILL_FRACTION),
        (up, camera.tan_half_fov * _FILL_FRACTION),
    )
    fits = [fit_plane_pair(axis, slope) for axis, slope in plane_pairs]
    min_distance = max(compute_support(back), 0) + _MIN_CLEARANCE
    distance = max(min_distance, *(fit_distance for _, fit_distance in fits))
    pans = (
        pan if fit_distance == distance else find_centering_pan(axis, slope)
        for (axis, slope), (pan, fit_distance) in zip(plane_pairs, fits, strict=True)
    )
    return replace(camera, distance=distance, pan=tuple(pans))
