"""Metallic-roughness shading. `compute_lighting` in gpu/shader.wgsl.jinja must match."""

import numpy as np

from ...kernels.arrays import Floats
from .. import light_rig
from .vector_math import dot_vectors, normalize_vectors

_SKY_COLOR = np.array(light_rig.SKY_COLOR, np.float32)[:, None]
_GROUND_COLOR = np.array(light_rig.GROUND_COLOR, np.float32)[:, None]
_LIGHTS = list(zip(light_rig.LIGHT_DIRECTIONS[:, :, None], light_rig.LIGHT_COLORS[:, :, None], strict=True))


def compute_lighting(
    base_color: Floats,
    metallic: Floats,
    roughness: Floats,
    normal: Floats,
    view_direction: Floats,
    occlusion: Floats | float = 1.0,
) -> Floats:
    """Return (3, n) linear RGB. `metallic` and `roughness` are (n,); directions are (3, n) in view space.

    `occlusion` scales the hemisphere light and its reflection, but not the directional lights.
    """
    roughness = roughness.clip(light_rig.MIN_ROUGHNESS, 1)
    alpha_squared = np.square(np.square(roughness))
    n_dot_v = dot_vectors(normal, view_direction)

    irradiance = _GROUND_COLOR + (_SKY_COLOR - _GROUND_COLOR) * (normal[1] * 0.5 + 0.5)
    irradiance *= occlusion
    direct_specular = np.zeros_like(irradiance)
    for light_direction, light_color in _LIGHTS:
        n_dot_l = np.maximum(dot_vectors(normal, light_direction), 0)
        n_dot_h = dot_vectors(normal, normalize_vectors(view_direction + light_direction))
        ggx_denominator = 2 * (n_dot_h * n_dot_h * (alpha_squared - 1) + 1)
        irradiance += light_color * n_dot_l
        direct_specular += light_color * (n_dot_l * alpha_squared / np.square(ggx_denominator))

    reflection_y = 2 * n_dot_v * normal[1] - view_direction[1]
    sky_weight = (reflection_y / (2 * roughness) * 0.5 + 0.5).clip(0, 1)
    environment = _GROUND_COLOR + (_SKY_COLOR * light_rig.SKY_SPECULAR_SCALE - _GROUND_COLOR) * sky_weight
    environment *= occlusion
    f0 = 0.04 + (base_color - 0.04) * metallic
    fresnel = np.square(np.square(1 - np.maximum(n_dot_v, 0))) * (1 - roughness) * 0.5
    radiance = base_color * (1 - metallic) * irradiance + f0 * (direct_specular + environment)
    color: Floats = radiance + (environment - radiance) * fresnel
    return color
