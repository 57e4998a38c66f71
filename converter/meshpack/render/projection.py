"""The interface between a camera and the renderers."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..kernels.arrays import Doubles


@dataclass(frozen=True)
class Viewport:
    """The projection from view space to an image, or to a horizontal band of it."""

    width: int
    height: int
    principal_point: tuple[float, float]
    """Where the optical axis meets the image plane, in pixels from the top left corner."""
    focal_length: float
    """Pixels per view-space unit: at distance 1, or at every distance if `is_orthographic`."""
    near: float
    """The distance to the near plane, in view-space units."""
    far: float = math.inf
    """The distance to the far plane. It must be finite if `is_orthographic`."""
    is_orthographic: bool = False

    def project_points(self, view_positions: Doubles) -> Doubles:
        """Convert (3, ...) view-space positions to x and y in pixels, and a positive, reversed depth."""
        x, y, z = view_positions
        center_x, center_y = self.principal_point
        if self.is_orthographic:
            scale, depth = self.focal_length, 1 + z / (2 * self.far)
        else:
            scale, depth = -self.focal_length / z, -self.near / z
        return np.stack([center_x + x * scale, center_y - y * scale, depth])


class Viewpoint(Protocol):
    """A camera in normalized space. In view space, it is at the origin and looks along -Z with +Y up."""

    @property
    def rotation(self) -> Doubles:
        """(3, 3): the rows are the right, up and back axes. A mirrored camera has a reflection."""

    @property
    def eye(self) -> Doubles:
        """(3,)"""

    def create_viewport(self, size: tuple[int, int]) -> Viewport:
        """Return the projection to an image of `size`: (width, height) in pixels."""


def compute_view_matrix(camera: Viewpoint) -> Doubles:
    """Return (3, 4): normalized space to view space."""
    return np.column_stack([camera.rotation, -camera.rotation @ camera.eye])
