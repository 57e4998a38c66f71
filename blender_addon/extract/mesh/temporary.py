"""Temporary meshes, built from arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from meshpack.kernels.arrays import Floats, Indices

from ..arrays import get_attribute_data


@contextmanager
def create_temporary_mesh(
    positions: Floats, corner_points: Indices, face_sizes: NDArray[np.int32]
) -> Iterator[bpy.types.Mesh]:
    mesh = bpy.data.meshes.new("meshpack temporary")
    try:
        mesh.vertices.add(len(positions))
        mesh.loops.add(len(corner_points))
        mesh.polygons.add(len(face_sizes))
        get_attribute_data(mesh.attributes["position"]).foreach_set("vector", positions.ravel())
        get_attribute_data(mesh.attributes[".corner_vert"]).foreach_set("value", corner_points.view(np.int32))
        mesh.polygons.foreach_set("loop_start", face_sizes.cumsum(dtype=np.int32) - face_sizes)
        mesh.update(calc_edges=True)
        mesh.shade_smooth()
        yield mesh
    finally:
        bpy.data.meshes.remove(mesh)


def set_corner_normals(mesh: Any, normals: Floats) -> None:
    if bpy.app.version >= (4, 5):  # Exact, whereas `normals_split_custom_set` quantizes.
        attribute = mesh.attributes.new("custom_normal", "FLOAT_VECTOR", "CORNER")
        attribute.data.foreach_set("vector", normals.ravel())
    else:
        mesh.normals_split_custom_set(normals)
