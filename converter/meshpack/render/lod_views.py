"""The debug views of levels of detail and meshlets."""

import colorsys
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from ..analysis.lod_summary import summarize_levels
from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Bytes
from ..model.material import NO_COLOR_SET, Material, RenderState
from ..model.packed import Packed
from ..packing.lods.draw_lists import IndexedDraws
from ..packing.lods.select import select_lod
from .software.renderer import BACKGROUND_SRGB8

LODS_VIEW, MESHLETS_VIEW = "lods", "meshlets"
_PALETTE_SIZE = 89
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_LABEL_COLOR = (235, 235, 235)


def color_meshlets(packed: Packed) -> Packed:
    """Return a model with one draw for each meshlet, in a cycle of colors. `packed` has one level."""
    if (table := packed.meshlets) is None:
        cause = "--show meshlets: the model has no meshlets"
        raise MeshpackError(cause, "Pack the source with --meshlets", code="meshlets-not-found")
    triangle_counts = table.records["triangle_count"].astype(np.intp)
    records = packed.draw_records.repeat(table.ranges["meshlet_count"].astype(np.intp))
    records["index_count"], records["material"] = 3 * triangle_counts, np.arange(len(records)) % _PALETTE_SIZE
    first_vertices, meshes = packed.mesh_records["first_vertex"], records["mesh"]
    records["base_vertex"] = first_vertices[meshes]
    corners = table.triangles.view(np.uint8).reshape(-1, 4)[:, :3]
    rows = table.records["first_vertex"].repeat(triangle_counts)[:, None] + corners
    records, indices = IndexedDraws(records, table.vertices[rows.ravel()]).build_buffer(np.dtype(np.uint32))
    materials = tuple(map(_create_palette_material, range(_PALETTE_SIZE)))
    return replace(packed, draw_records=records, indices=indices, materials=materials, meshlets=None)


def render_level_grid(
    packed: Packed, size: tuple[int, int], render_tile: Callable[[Packed, tuple[int, int]], Bytes]
) -> Bytes:
    """Return an image of `size` with one labeled tile for each level. `render_tile` gets a tile's size."""
    if packed.lods is None:
        cause = "--show lods: the model has no levels of detail"
        raise MeshpackError(cause, "Pack the source with --lods 3", code="lod-not-found")
    summaries = summarize_levels(packed)
    column_count = math.ceil(math.sqrt(len(summaries)))
    width, height = (
        max(size[0] // column_count, 1),
        max(size[1] // math.ceil(len(summaries) / column_count), 1),
    )
    canvas = PIL.Image.fromarray(np.full((size[1], size[0], 3), BACKGROUND_SRGB8, np.uint8))
    context, font = PIL.ImageDraw.Draw(canvas), PIL.ImageFont.load_default(max(width // 26, 8))
    for summary in summaries:
        row, column = divmod(summary.level, column_count)
        tile = render_tile(select_lod(packed, summary.level), (width, height))
        canvas.paste(PIL.Image.fromarray(tile), (column * width, row * height))
        label = f"LOD {summary.level}: {summary.triangle_count:,} triangles, error {summary.error:.2g}"
        context.text((column * width + 6, row * height + 4), label, _LABEL_COLOR, font)
    return np.array(canvas)


def _create_palette_material(index: int) -> Material:
    color = colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.95 - 0.2 * (index % 3), 0.9 - 0.45 * (index % 2))
    return Material(
        base_color=(*color, 1),
        roughness=1,
        color_set=NO_COLOR_SET,
        render_state=RenderState(face_culling=False),
    )
