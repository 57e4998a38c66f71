"""Conversion between the working color space of a .blend file and linear Rec. 709, the exported space."""

import bpy
import numpy as np
from mathutils import Color

from meshpack.kernels.arrays import Floats


def convert_to_rec709(colors: Floats) -> Floats:
    """Convert scene-linear `colors` of shape (color_count, 3) to linear Rec. 709."""
    matrix = _get_rec709_matrix()
    return colors if matrix is None else colors @ matrix


def convert_from_rec709(colors: Floats) -> Floats:
    matrix = _get_rec709_matrix()
    return colors if matrix is None else colors @ np.linalg.inv(matrix).astype(np.float32)


def _get_rec709_matrix() -> Floats | None:
    """Return None if the working space is Rec. 709, which it always is before Blender 5.0."""
    if not hasattr(bpy.data, "colorspace") or bpy.data.colorspace.working_space == "Linear Rec.709":
        return None
    matrix = np.array([Color(row).from_scene_linear_to_rec709_linear()[:] for row in np.eye(3).tolist()])
    matrix /= matrix.sum(axis=0)  # Blender's matrix does not map white exactly to white.
    return matrix.astype(np.float32)
