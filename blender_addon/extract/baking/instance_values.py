"""The values of Object Info nodes, and of Attribute nodes of type Object or Instancer, as in Cycles."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import bpy
import numpy as np

from meshpack.kernels.arrays import Floats, Vector

from ..materials.sources import Source
from ..mesh.attributes import Layer, read_shader_layer
from ..scene.instances import ObjectInstance
from ..scene.object_filter import list_instance_indices

_UINT32_MAX = 0xFFFFFFFF
_HASH_ROTATIONS = (14, 11, 25, 16, 4, 14, 24)


class InstanceValueReader:
    """Valid for one iteration over the instances."""

    def __init__(self) -> None:
        self._instance_attributes: dict[tuple[bpy.types.Object, str], Floats | None] = {}

    def read_values(self, instance: ObjectInstance, sources: Iterable[Source]) -> tuple[Vector, ...]:
        """Return the RGBA value of every source."""
        return tuple(_convert_to_rgba(self._read_value(instance, source)) for source in sources)

    def _read_value(self, instance: ObjectInstance, source: Source) -> object:
        obj = instance.object
        if source.kind == "object_info":
            match source.name:
                case "Location":
                    return instance.matrix[:3, 3]
                case "Color":
                    return obj.color
                case "Object Index":
                    return obj.pass_index
            random_id = instance.entry.random_id if instance.is_instance else _hash_object_name(obj.name)
            return (random_id & _UINT32_MAX) / _UINT32_MAX
        owners = [obj, obj.data]
        if source.kind == "instancer" and instance.is_instance:
            if (value := self._read_instance_attribute(instance, source.name)) is not None:
                return value
            owners.insert(0, instance.entry.parent)
        values = (_read_property(owner, source.name) for owner in owners)
        return next((value for value in values if value is not None), None)

    def _read_instance_attribute(self, instance: ObjectInstance, name: str) -> Floats | None:
        """Return a geometry-nodes attribute of the outermost instance."""
        key = instance.instancer, name
        if key not in self._instance_attributes:
            self._instance_attributes[key] = _read_instance_domain(instance.entry.parent, name)
        values = self._instance_attributes[key]
        indices = list_instance_indices(instance.entry.persistent_id)
        return values[indices[-1]] if values is not None and indices[-1] < len(values) else None


def _read_instance_domain(instancer: Any, name: str) -> Floats | None:
    """Return None if there is no such attribute, or before Blender 4.5, which has no API for it."""
    if bpy.app.version < (4, 5) or not any(modifier.type == "NODES" for modifier in instancer.modifiers):
        return None
    geometry = instancer.evaluated_geometry()  # Owns `points`.
    points = geometry.instances_pointcloud()
    attribute = points.attributes.get(name) if points else None
    if not attribute or not (layer := Layer(name, attribute.data_type, "POINT")).width:
        return None
    return read_shader_layer(points, layer)


def _read_property(owner: Any, name: str) -> object:
    """Return the custom property `name`, else the property with that data path, else None."""
    if name in owner:
        return owner[name]
    with suppress(ValueError):
        return owner.path_resolve(name)
    return None


def _convert_to_rgba(value: Any) -> Vector:
    """A value that is not 1 to 4 numbers is transparent black."""
    with suppress(TypeError, ValueError):
        components = np.nan_to_num(np.array(value, np.float32, ndmin=1)).tolist()
        if value is not None and len(components) == 1:
            return (*components * 3, 1.0)
        if 1 < len(components) <= 4 and isinstance(components[0], float):
            return (*components, *(0.0, 0.0, 0.0, 1.0)[len(components) :])
    return 0.0, 0.0, 0.0, 0.0


def _hash_object_name(name: str) -> int:
    """Return Cycles' random ID of an object: Jenkins' lookup3 of a polynomial hash of its name."""
    key = 0
    for character in np.frombuffer(name.encode(errors="replace"), np.int8).tolist():
        key = (key * 37 + character) & _UINT32_MAX
    seed = 0xDEADBEEF + (2 << 2) + 13
    state = [(seed + key) & _UINT32_MAX, seed, seed]
    for step, rotation in enumerate(_HASH_ROTATIONS):
        target, operand = (step + 2) % 3, state[(step + 1) % 3]
        rotated = operand << rotation | operand >> (32 - rotation)
        state[target] = ((state[target] ^ operand) - rotated) & _UINT32_MAX
    return state[2]
