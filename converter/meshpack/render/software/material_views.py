"""Debug views of one material input, without lighting. Alpha and render states apply as usual."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...kernels.arrays import Floats
from ...kernels.color import decode_srgb
from ...model.material import Slot
from ..projection import Viewpoint
from .debug import encode_normals
from .interpolation import Interpolator
from .shading import MaterialShader


def _shade_base_color(shader: MaterialShader, camera: Viewpoint, interpolator: Interpolator) -> Floats:
    return shader.compute_base_color(interpolator)


def _shade_scalar(
    slot: Slot, shader: MaterialShader, camera: Viewpoint, interpolator: Interpolator
) -> Floats:
    """The 8-bit level is 255 times the value: `decode_srgb` cancels the encoding of the output image."""
    return _append_alpha(decode_srgb(shader.compute_scalar(slot, interpolator)), shader, interpolator)


def _shade_normal(shader: MaterialShader, camera: Viewpoint, interpolator: Interpolator) -> Floats:
    colors = encode_normals(camera, shader.compute_shading_normal(interpolator))
    return _append_alpha(colors, shader, interpolator)


def _append_alpha(colors: Floats, shader: MaterialShader, interpolator: Interpolator) -> Floats:
    rgba = np.empty((4, interpolator.fragment_count), np.float32)
    rgba[:3], rgba[3] = colors, shader.compute_alpha(interpolator).clip(0, 1)
    return rgba


MATERIAL_VIEWS: dict[str, Callable[[MaterialShader, Viewpoint, Interpolator], Floats]] = {
    "base_color": _shade_base_color,
    "metallic": partial(_shade_scalar, "metallic"),
    "roughness": partial(_shade_scalar, "roughness"),
    "shading_normals": _shade_normal,
}
