"""Coordinate conventions, and the preset for each graphics API."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

AXES = ("x", "y", "z", "-x", "-y", "-z")
CHOICES = {
    "up": AXES,
    "forward": AXES,
    "handedness": ("right", "left"),
    "winding": ("ccw", "cw"),
    "uv_origin": ("bottom", "top"),
}


@dataclass(frozen=True)
class Space:
    """The defaults are Blender's."""

    up: str = "z"
    """The axis that Blender's +Z becomes."""
    forward: str = "y"
    """The axis that Blender's +Y becomes: the view direction toward the model's front."""
    handedness: str = "right"
    winding: str = "ccw"
    """The screen-space vertex order of a front face."""
    uv_origin: str = "bottom"
    scale: float = 1.0
    """Units per metre."""

    def serialize(self) -> dict[str, str | float]:
        """Return the `space` object of mesh JSON and of `inspect --json`."""
        return {
            "up": self.up,
            "forward": self.forward,
            "handedness": self.handedness,
            "winding": self.winding,
            "uv_origin": self.uv_origin,
            "scale": self.scale,
        }

    @property
    def has_three_axes(self) -> bool:
        return self.up[-1] != self.forward[-1]

    @property
    def axes(self) -> NDArray[np.float64]:
        """The (3, 3) change of basis from Blender's axes. Its columns are right, forward and up."""
        directions = np.vstack([np.eye(3), -np.eye(3)])
        forward, up = directions[AXES.index(self.forward)], directions[AXES.index(self.up)]
        right = np.cross(forward, up) * (1 if self.handedness == "right" else -1)
        return np.column_stack([right, forward, up])

    @property
    def facing(self) -> int:
        """1 if cross(b - a, c - a) points out of the front of triangle (a, b, c), else -1."""
        return 1 if (self.handedness == "right") == (self.winding == "ccw") else -1


BLENDER = Space()
TARGETS = {
    "blender": BLENDER,
    "d3d": Space(up="y", forward="z", handedness="left", winding="cw", uv_origin="top"),
    "opengl": Space(up="y", forward="-z"),
    "vulkan": Space(up="y", forward="-z", uv_origin="top"),
    "webgpu": Space(up="y", forward="-z", uv_origin="top"),
}
