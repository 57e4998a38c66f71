"""Debug views of geometry. They ignore materials and disable face culling."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Floats
from ...kernels.color import decode_srgb
from ...model.material import Material, RenderState
from ..draw_list import DrawList
from ..projection import Viewpoint
from .interpolation import Interpolator
from .lighting import compute_lighting
from .shading import compute_face_normals, interpolate_normals
from .vector_math import saturate_values

_FILL_COLOR, _LINE_COLOR = np.array([[0.6, 0.6, 0.6], [0.004, 0.004, 0.008]], np.float32)[:, :, None]
_FRONT_COLOR, _BACK_COLOR = np.array([[0.12, 0.25, 0.85], [0.9, 0.03, 0.02]], np.float32)[:, :, None]
_CHECKER_CELLS_PER_UNIT = 8
_DEBUG_MATERIAL = Material(render_state=RenderState(face_culling=False))


def prepare_debug_draw_list(draw_list: DrawList, debug_view: str) -> DrawList:
    """Replace every material with an opaque, double-sided one."""
    if debug_view == "uv" and "uv" not in draw_list.attributes:
        raise MeshpackError(
            "--show uv requires the 'uv' vertex attribute",
            "Unwrap the mesh and include 'uv' in --layout",
            code="debug-attribute-missing",
        )
    packed = draw_list.packed.with_materials(lambda material: _DEBUG_MATERIAL)
    return replace(draw_list, packed=packed, is_blended=np.zeros_like(draw_list.is_blended))


def encode_normals(camera: Viewpoint, normals: Floats) -> Floats:
    """Map (3, n) view-space `normals` to colors, in Blender's axes: +X is red, +Y green and +Z blue."""
    return decode_srgb(camera.rotation.T.astype(np.float32) @ normals * 0.5 + 0.5)


def _shade_normals(camera: Viewpoint, interpolator: Interpolator) -> Floats:
    return encode_normals(camera, interpolate_normals(interpolator))


def _shade_uv(camera: Viewpoint, interpolator: Interpolator) -> Floats:
    """Draw a checkerboard. Red increases toward the texture's right edge, and green toward its top."""
    uv, *derivatives = np.nan_to_num(interpolator.interpolate_uv("uv")).clip(-1e6, 1e6)
    if interpolator.geometry.draw_list.packed.space.uv_origin == "top":
        uv[1] = 1 - uv[1]
    # One band-limited square wave per axis: its amplitude is 0 where cells are smaller than a pixel.
    filter_width = np.abs(derivatives).max(axis=0) * _CHECKER_CELLS_PER_UNIT + 1e-6
    amplitudes = (2 - 2 * filter_width).clip(0, 1)
    sine_waves = np.sin(uv * (np.pi * _CHECKER_CELLS_PER_UNIT))
    square_waves = (sine_waves / (filter_width * (np.pi / 2))).clip(-1, 1) * amplitudes
    gradient = np.vstack([(uv - np.floor(uv)) * 0.85 + 0.15, np.full_like(uv[0], 0.3)])
    return decode_srgb(gradient * (0.85 + 0.15 * square_waves[0] * square_waves[1]))


def _shade_wireframe(camera: Viewpoint, interpolator: Interpolator) -> Floats:
    edge_distances = (interpolator.edge_values / np.hypot(*interpolator.edge_derivatives)).min(axis=0)
    fill = _shade_flat(_FILL_COLOR, interpolator)
    color: Floats = fill + (_LINE_COLOR - fill) * 0.9 * saturate_values(1.2 - edge_distances)
    return color


def _shade_back_faces(camera: Viewpoint, interpolator: Interpolator) -> Floats:
    """Color front faces blue and back faces red."""
    return _shade_flat(np.where(interpolator.face_signs > 0, _FRONT_COLOR, _BACK_COLOR), interpolator)


def _shade_flat(base_color: Floats, interpolator: Interpolator) -> Floats:
    metallic, roughness = np.zeros(1, np.float32), np.ones(1, np.float32)
    normals = compute_face_normals(interpolator) * interpolator.face_signs
    return compute_lighting(base_color, metallic, roughness, normals, interpolator.view_directions)


DEBUG_VIEWS: dict[str, Callable[[Viewpoint, Interpolator], Floats]] = {
    "normals": _shade_normals,
    "uv": _shade_uv,
    "wireframe": _shade_wireframe,
    "backfaces": _shade_back_faces,
}
