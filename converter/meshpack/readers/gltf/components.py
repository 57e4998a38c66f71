"""Cameras, and the lights of KHR_lights_punctual. Both point along -Z, which is the model's default."""

import math

from ...model.components import Camera, Light, LightType
from .elements import FLOAT32_MAX, Element

_DEFAULT_ASPECT_RATIO = 16 / 9
"""For a camera that takes the aspect ratio of the viewport."""
_INFINITE_FAR = 1e6
"""Metres. The model has no infinite projection."""
_LIGHT_TYPES: dict[str, LightType] = {"point": "point", "spot": "spot", "directional": "sun"}


def read_camera(element: Element) -> Camera:
    camera_type = element.get_choice("type", ("perspective", "orthographic"))
    projection = element.get_child(camera_type)
    near = projection.get_number("znear", minimum=0)
    if camera_type == "perspective":
        return Camera(
            vertical_fov=projection.get_number("yfov", minimum=0),
            aspect_ratio=projection.get_number("aspectRatio", 0.0, minimum=0) or _DEFAULT_ASPECT_RATIO,
            near=near,
            far=projection.get_number("zfar", _INFINITE_FAR, minimum=0),
        )
    half_width, half_height = abs(projection.get_number("xmag")), abs(projection.get_number("ymag"))
    return Camera(
        type="orthographic",
        height=min(2 * half_height, FLOAT32_MAX),
        aspect_ratio=min(half_width / half_height, FLOAT32_MAX) if half_height else _DEFAULT_ASPECT_RATIO,
        near=near,
        far=projection.get_number("zfar", minimum=0),
    )


def read_light(element: Element) -> Light:
    light_type = _LIGHT_TYPES[element.get_choice("type", _LIGHT_TYPES)]
    cone, is_spot = element.get_child("spot"), light_type == "spot"
    return Light(
        type=light_type,
        color=element.get_vector("color", (1.0, 1.0, 1.0)),
        intensity=element.get_number("intensity", 1.0),
        range=element.get_number("range", 0.0, minimum=0),
        inner_angle=cone.get_number("innerConeAngle", 0.0, minimum=0) if is_spot else 0.0,
        outer_angle=cone.get_number("outerConeAngle", math.pi / 4, minimum=0) if is_spot else 0.0,
    )
