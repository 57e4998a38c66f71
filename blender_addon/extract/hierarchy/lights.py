"""Conversion of Blender lights to photometric units."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from meshpack.model.components import LUMENS_PER_WATT, Light

from ..materials.color_spaces import convert_to_rec709


def read_light(obj: Any, meters_per_unit: float) -> Light:
    """Read the evaluated light object `obj`."""
    light = obj.data
    color, strength = np.array(light.color), light.energy * LUMENS_PER_WATT
    if hasattr(light, "exposure"):  # Blender 4.5 and later.
        color *= np.array(light.temperature_color) if light.use_temperature else 1
        strength *= 2**light.exposure * (1 if light.normalize else light.area(matrix_world=obj.matrix_world))
    common = Light(color=tuple(convert_to_rec709(color[None])[0].tolist()), casts_shadows=light.use_shadow)
    if light.type == "SUN":
        return replace(common, type="sun", intensity=strength, outer_angle=light.angle / 2)

    # Blender's falloff is in scene units, so the same illuminance in meters needs this factor.
    flux = strength * meters_per_unit**2
    common = replace(common, range=light.cutoff_distance * meters_per_unit * light.use_custom_distance)
    if light.type == "AREA":
        height = light.size_y if light.shape in ("RECTANGLE", "ELLIPSE") else light.size
        return replace(
            common,
            type="area",
            intensity=flux / math.pi,  # A Lambertian emitter.
            shape="ellipse" if light.shape in ("DISK", "ELLIPSE") else "rectangle",
            size=(light.size * meters_per_unit, height * meters_per_unit),
        )
    point = replace(common, intensity=flux / (4 * math.pi), radius=light.shadow_soft_size * meters_per_unit)
    if light.type == "POINT":
        return point
    # A spot is a masked point light. `spot_blend` is a fraction of the range of the angle's cosine.
    outer_angle = light.spot_size / 2
    inner_angle = math.acos(1 - (1 - light.spot_blend) * (1 - math.cos(outer_angle)))
    return replace(point, type="spot", inner_angle=min(inner_angle, outer_angle), outer_angle=outer_angle)
