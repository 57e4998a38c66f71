"""Bulk reads of Blender collections. `foreach_get` is fast only if `dtype` is the property's own type."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from meshpack.kernels.arrays import Floats, Indices


def read_column(collection: Any, property_name: str, dtype: type[np.generic], width: int = 1) -> NDArray[Any]:
    """Return one property of every element, with shape (len(collection) * width,)."""
    values = np.empty(len(collection) * width, dtype)
    collection.foreach_get(property_name, values)
    return values


def read_floats(collection: Any, property_name: str, width: int) -> Floats:
    """Return one float property of every element, with shape (len(collection), width)."""
    return read_column(collection, property_name, np.float32, width).reshape(-1, width)


def read_indices(mesh: bpy.types.Mesh, attribute_name: str) -> Indices:
    """Return a built-in index attribute, such as '.corner_vert'."""
    return read_column(get_attribute_data(mesh.attributes[attribute_name]), "value", np.int32).view(np.uint32)


def read_positions(mesh: Any) -> Floats:
    """Return (point_count, 3) object-space positions."""
    return read_floats(mesh.attributes["position"].data, "vector", 3)


def read_entry_matrices(entries: Any) -> Floats:
    """Return the (n, 4, 4) world matrices of `Depsgraph.object_instances`, which stores them column-major."""
    return read_floats(entries, "matrix_world", 16).reshape(-1, 4, 4).swapaxes(1, 2)


@contextmanager
def open_object_mesh(obj: Any) -> Iterator[Any]:
    """Yield a temporary copy of the mesh of `obj`, or None if it has none."""
    try:
        yield obj.to_mesh()
    finally:
        obj.to_mesh_clear()  # Omitting this for an instance corrupts Blender's heap.


def get_attribute_data(attribute: Any) -> Any:
    """Return `attribute.data`, which the type stubs declare only on subclasses of `Attribute`."""
    return attribute.data


def read_face_sizes(mesh: bpy.types.Mesh) -> NDArray[np.int32]:
    """Return the corner count of every face."""
    return np.diff(read_column(mesh.polygons, "loop_start", np.int32), append=np.int32(len(mesh.loops)))
