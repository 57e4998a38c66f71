"""Builds the attribute tables that face corners index: positions, colours, UVs and normals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.diagnostics import Diagnostics
from ...kernels.arrays import Doubles, Floats, Mask
from ...kernels.color import decode_srgb
from ...kernels.vectors import normalize_vectors
from .parser import ParsedObj
from .statements import Statement

_ZERO_VECTOR = np.zeros(3, np.float32)
_MAX_COLOR_COMPONENT = 1_000_000


@dataclass(frozen=True, eq=False)
class VertexTables:
    """Row 0 of each table is a placeholder, so one-based OBJ indices apply directly and 0 means absent."""

    positions: Doubles
    """(point_count + 1, 3)"""
    uvs: Floats
    """(uv_count + 1, 2)"""
    normals: Floats
    """(normal_count + 1, 3) unit vectors. A zero or non-finite normal is stored as zero."""
    colors: Floats | None
    """(point_count + 1, 4) linear RGBA, white if absent. None if no point has a colour."""
    has_color: Mask
    """(point_count + 1,)"""


def build_vertex_tables(
    parsed: ParsedObj, polypaint_statements: list[Statement], diagnostics: Diagnostics
) -> VertexTables:
    uvs = _prepend_zero_row(parsed.uvs)
    if not (is_finite := np.isfinite(uvs)).all():
        uvs[~is_finite] = 0
        cause, location = "replaced non-finite UV components with 0", f"UV {is_finite.argmin() // 2}"
        diagnostics.warn(cause, "Unwrap the mesh again", location, code="obj-non-finite-uv")
    colors, has_color = _build_color_table(parsed, polypaint_statements, diagnostics)
    return VertexTables(
        positions=_prepend_zero_row(parsed.positions),
        uvs=uvs,
        normals=_prepend_zero_row(normalize_vectors(parsed.normals, _ZERO_VECTOR)),
        colors=colors,
        has_color=has_color,
    )


def _build_color_table(
    parsed: ParsedObj, polypaint_statements: list[Statement], diagnostics: Diagnostics
) -> tuple[Floats | None, Mask]:
    has_color = np.zeros(len(parsed.positions) + 1, bool)
    if not len(parsed.color_points) and not polypaint_statements:
        return None, has_color
    colors = np.ones((len(has_color), 4), np.float32)
    rgb = parsed.colors[:, :3]
    if (is_valid := (rgb >= 0) & (rgb < _MAX_COLOR_COMPONENT)).all():
        colors[parsed.color_points + 1] = _normalize_color_range(parsed.colors)
        has_color[parsed.color_points + 1] = True
    else:
        cause = f"ignored the vertex colours: {rgb[~is_valid][0]:g} is not a valid colour component"
        remedy = "Write colours as 'v x y z r g b' with components from 0 to 1"
        diagnostics.warn(cause, remedy, code="obj-invalid-vertex-color")
    for point_offset, mrgb_bytes in _decode_polypaint(polypaint_statements).items():
        rgb8 = np.frombuffer(mrgb_bytes, np.uint8).reshape(-1, 4)[:point_offset, 1:]
        rows = slice(point_offset + 1 - len(rgb8), point_offset + 1)
        colors[rows, :3], has_color[rows] = rgb8 / 255, True
    colors[:, :3] = decode_srgb(colors[:, :3])
    return colors, has_color


def _prepend_zero_row(table: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([np.zeros((1, table.shape[1]), table.dtype), table])


def _normalize_color_range(colors: Floats) -> Floats:
    """Divide by 255 if all values are integers up to 255 and one exceeds 1. RGB and alpha are independent."""
    colors = colors.copy()
    for channels in (colors[:, :3], colors[:, 3]):
        if (channels > 1).any() and not ((channels > np.floor(channels)) | (channels > 255)).any():
            channels /= 255
    colors[:, 3] = np.nan_to_num(colors[:, 3], nan=1).clip(0, 1)
    return colors


def _decode_polypaint(statements: list[Statement]) -> dict[int, bytearray]:
    """Return the bytes of each run of '#MRGB' lines, keyed by `Statement.point_offset`."""
    runs: dict[int, bytearray] = {}
    for statement in statements:
        runs.setdefault(statement.point_offset, bytearray()).extend(
            bytes.fromhex(statement.argument.decode())
        )
    return runs
