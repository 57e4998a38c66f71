"""Cameras, lights, curves and colliders in a scene file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...kernels.arrays import Floats
from ...model.components import (
    CAMERA_FIELDS,
    COLLIDER_FIELDS,
    LIGHT_FIELDS,
    Camera,
    Collider,
    Curve,
    Light,
    Spline,
)
from ...model.space import Space
from ..json_document import JsonObject, JsonPath, require
from .values import check_index


def deserialize_camera(fields: JsonObject, json_path: JsonPath, space: Space) -> Camera:
    defaults = _convert_directions({"direction": Camera.direction, "up": Camera.up}, space)
    defaults |= {"near": Camera.near * space.scale, "far": Camera.far * space.scale}
    return Camera(**_deserialize_fields(fields, "type", CAMERA_FIELDS, defaults, json_path))


def deserialize_light(fields: JsonObject, json_path: JsonPath, space: Space) -> Light:
    defaults = _convert_directions({"direction": Light.direction, "up": Light.up}, space)
    return Light(**_deserialize_fields(fields, "type", LIGHT_FIELDS, defaults, json_path))


def deserialize_curve(fields: JsonObject, json_path: JsonPath) -> Curve:
    splines = enumerate(fields["splines"])
    return Curve(
        tuple(_deserialize_spline(spline, (*json_path, "splines", index)) for index, spline in splines)
    )


def deserialize_collider(fields: JsonObject, json_path: JsonPath, space: Space) -> Collider:
    parameters = {key: value for key, value in fields.items() if key != "indices"}
    defaults = _convert_directions({"axis": Collider.axis}, space)
    values = _deserialize_fields(parameters, "shape", COLLIDER_FIELDS, defaults, json_path)
    indices, indices_path = fields.get("indices", []), (*json_path, "indices")
    cause, remedy = f"the index count {len(indices)} is not a multiple of 3", "Use three indices per triangle"
    require(len(indices) % 3 == 0, indices_path, cause, remedy, code="incomplete-triangle")
    if indices:
        largest = max(indices)
        check_index(
            largest, len(fields.get("positions", ())), "vertex", (*indices_path, indices.index(largest))
        )
    return Collider(indices=np.array(indices, np.uint32), **values)


def _deserialize_spline(fields: JsonObject, json_path: JsonPath) -> Spline:
    points, weights = _deserialize_points(fields["points"]), fields.get("weights")
    if weights is not None:
        cause = f"there are {len(weights)} weights for {len(points)} points"
        is_valid, remedy = len(weights) == len(points), "Use one weight per point"
        require(is_valid, (*json_path, "weights"), cause, remedy, code="invalid-array-length")
    is_nurbs = fields["type"] == "nurbs"
    return Spline(
        type=fields["type"],
        is_cyclic=fields.get("is_cyclic", False),
        points=points,
        polyline=_deserialize_points(fields["polyline"]),
        weights=np.array(weights, np.float32) if is_nurbs and weights is not None else None,
        order=int(fields.get("order", 0)) if is_nurbs else 0,
    )


def _deserialize_fields(
    fields: JsonObject,
    type_key: str,
    type_fields: Mapping[Any, Sequence[str]],
    defaults: JsonObject,
    json_path: JsonPath,
) -> JsonObject:
    """Return constructor arguments. `type_fields` has the keys that apply to every value of `type_key`."""
    allowed_keys = (type_key, *type_fields[fields[type_key]])
    for key in fields:
        cause = f"the key does not apply to the {type_key} '{fields[type_key]}'"
        require(key in allowed_keys, (*json_path, key), cause, "Remove the key", code="unknown-key")
    values = {}
    for key, value in (defaults | fields).items():
        if key == "positions":
            value = _deserialize_points(value)
        elif not isinstance(value, str | bool):
            value = np.array(value, np.float32).tolist()
        values[key] = tuple(value) if isinstance(value, list) else value
    return values


def _deserialize_points(points: list[Any]) -> Floats:
    return np.array(points, np.float32).reshape(-1, 3)


def _convert_directions(directions: Mapping[str, Sequence[float]], space: Space) -> JsonObject:
    """Convert default directions from Blender's axes."""
    axes = space.axes
    return {key: (axes @ np.array(direction) + 0.0).tolist() for key, direction in directions.items()}
