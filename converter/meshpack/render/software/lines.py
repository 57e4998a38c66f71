"""Anti-aliased line segments and text labels, composited over a rendered image without a depth test."""

from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from ...kernels.arrays import Bytes, Doubles
from ..projection import Viewport
from .chunks import CHUNK_SIZE
from .rasterizer import SAMPLE_COUNT, rasterize_triangles

_SAMPLE_BITS = (1 << np.arange(SAMPLE_COUNT, dtype=np.uint8))[:, None]
_COVERAGE_BY_MASK = np.array([mask.bit_count() for mask in range(1 << SAMPLE_COUNT)]) / SAMPLE_COUNT
_MAX_LABEL_LENGTH = 63
_LABEL_OUTLINE_COLOR = (16, 18, 22)

Color = tuple[int, int, int]
"""8-bit sRGB."""


@dataclass(frozen=True)
class Label:
    text: str
    x: float
    """With `y`, the labeled point in pixels from the top left corner."""
    y: float
    color: Color


def draw_segments(
    image: Bytes, view_segments: Doubles, viewport: Viewport, color: Color, line_width: float
) -> None:
    """Draw `view_segments`, of shape (n, endpoint, xyz), into `image`. `line_width` is in pixels."""
    sample_masks = np.zeros(viewport.width * viewport.height, np.uint8)
    for start in range(0, len(view_segments), CHUNK_SIZE):
        clipped = _clip_segments(view_segments[start : start + CHUNK_SIZE], viewport.near)
        triangles = _expand_segments(viewport.project_points(clipped.T)[:2], line_width)
        cull_signs = np.zeros(triangles.shape[2])
        for fragments in rasterize_triangles(triangles, cull_signs, viewport.width, viewport.height):
            fragment_masks = ((fragments.depths > 0) * _SAMPLE_BITS).sum(axis=0, dtype=np.uint8)
            np.bitwise_or.at(sample_masks, fragments.pixel_indices, fragment_masks)
    pixels, covered_indices = image.reshape(-1, 3), np.flatnonzero(sample_masks)
    coverage = _COVERAGE_BY_MASK.take(sample_masks[covered_indices])[:, None]
    pixels[covered_indices] = np.rint(pixels[covered_indices] * (1 - coverage) + coverage * np.array(color))


def draw_labels(image: Bytes, labels: list[Label], font_size: float) -> None:
    """Draw `labels` centered below their points, except those that overlap an earlier one."""
    canvas, font = PIL.Image.fromarray(image), PIL.ImageFont.load_default(font_size)
    context = PIL.ImageDraw.Draw(canvas)
    label_boxes: list[tuple[float, float, float, float]] = []
    for label in labels:
        text = label.text[:_MAX_LABEL_LENGTH]
        origin = round(label.x), round(label.y + font_size * 1.5)
        left, top, right, bottom = box = context.textbbox(origin, text, font, "ma", stroke_width=1)
        if not any(x0 < right and left < x1 and y0 < bottom and top < y1 for x0, y0, x1, y1 in label_boxes):
            label_boxes.append(box)
            context.text(
                origin, text, label.color, font, "ma", stroke_width=1, stroke_fill=_LABEL_OUTLINE_COLOR
            )
    image[:] = np.asarray(canvas)


def _clip_segments(view_segments: Doubles, near: float) -> Doubles:
    """Clip (n, endpoint, xyz) segments to `z <= -near`."""
    segments = view_segments[(view_segments[:, :, 2] <= -near).any(axis=1)]
    segment_indices, endpoint_indices = np.nonzero(segments[:, :, 2] > -near)
    outside, inside = (
        segments[segment_indices, endpoint_indices],
        segments[segment_indices, 1 - endpoint_indices],
    )
    fractions = (-near - inside[:, 2:]) / (outside[:, 2:] - inside[:, 2:])
    segments[segment_indices, endpoint_indices] = inside + (outside - inside) * fractions
    return segments


def _expand_segments(screen_segments: Doubles, line_width: float) -> Doubles:
    """Convert (xy, endpoint, n) segments to (3, corner, 2 * n) triangles: rectangles at depth 1."""
    start, end = screen_segments.swapaxes(0, 1)
    angles = np.arctan2(end[1] - start[1], end[0] - start[0])
    tangents = np.array([np.cos(angles), np.sin(angles)]) * (line_width / 2)
    tangent_x, tangent_y = tangents
    normals = np.array([-tangent_y, tangent_x])
    start, end = start - tangents, end + tangents
    a, b, c, d = start - normals, end - normals, end + normals, start + normals
    triangles = np.concatenate([np.stack([a, b, c], axis=1), np.stack([a, c, d], axis=1)], axis=2)
    return np.concatenate([triangles, np.ones_like(triangles[:1])])
