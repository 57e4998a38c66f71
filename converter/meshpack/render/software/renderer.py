"""Software rendering of a draw list.

Unblended triangles are rasterized into a visibility buffer and shaded in a deferred pass. Blended triangles
are then shaded and composited in draw order.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...kernels.arrays import Bytes, Floats, Integers, Mask
from ...kernels.color import encode_srgb
from ..draw_list import DrawList
from ..light_rig import BACKGROUND_COLOR
from ..projection import Viewpoint, Viewport
from ..textures import TextureSet
from .chunks import CHUNK_SIZE, raise_malloc_trim_threshold
from .clipping import clip_triangles
from .debug import DEBUG_VIEWS, prepare_debug_draw_list
from .framebuffer import NO_TRIANGLE, Framebuffer
from .geometry import ViewGeometry
from .interpolation import Interpolator
from .material_views import MATERIAL_VIEWS
from .rasterizer import SAMPLE_COUNT, Fragments, rasterize_triangles
from .shading import MaterialShader

MAX_BAND_PIXEL_COUNT = 1 << 21
"""Larger images are rendered in horizontal bands, which limits the framebuffer to 170 MB."""
BACKGROUND_SRGB8 = np.rint(encode_srgb(np.array(BACKGROUND_COLOR, np.float32)) * 255).astype(np.uint8)


def render_image(
    draw_list: DrawList,
    textures: TextureSet,
    camera: Viewpoint,
    size: tuple[int, int],
    debug_view: str | None = None,
) -> Bytes:
    """Return a (height, width, 3) sRGB image. `size` is (width, height).

    `debug_view` is a key of `DEBUG_VIEWS` or `MATERIAL_VIEWS`.
    """
    raise_malloc_trim_threshold()
    width, height = size
    image = np.empty((height, width, 3), np.uint8)
    if debug_view and debug_view not in MATERIAL_VIEWS:
        draw_list = prepare_debug_draw_list(draw_list, debug_view)
    shader = MaterialShader(draw_list.packed.materials, textures)
    compute_color = _select_fragment_shader(debug_view, shader, camera)
    band_height, image_viewport = max(MAX_BAND_PIXEL_COUNT // width, 1), camera.create_viewport(size)
    center_x, center_y = image_viewport.principal_point
    with np.errstate(all="ignore"):  # Values that overflow are either outside the viewport or clamped.
        geometry = ViewGeometry(draw_list, camera)
        for top in range(0, height, band_height):
            band = image[top : top + band_height]
            viewport = replace(image_viewport, height=len(band), principal_point=(center_x, center_y - top))
            renderer = _BandRenderer(
                geometry, shader, compute_color, viewport, Framebuffer(width * len(band))
            )
            renderer.render_band(band.reshape(-1, 3))
    return image


def _select_fragment_shader(
    debug_view: str | None, shader: MaterialShader, camera: Viewpoint
) -> Callable[[Interpolator], Floats]:
    if not debug_view:
        return shader.compute_color
    if debug_view in MATERIAL_VIEWS:
        return partial(MATERIAL_VIEWS[debug_view], shader, camera)
    return partial(DEBUG_VIEWS[debug_view], camera)


@dataclass(frozen=True)
class _BandRenderer:
    geometry: ViewGeometry
    shader: MaterialShader
    compute_color: Callable[[Interpolator], Floats]
    viewport: Viewport
    framebuffer: Framebuffer

    def render_band(self, output: Bytes) -> None:
        """Write sRGB colors to `output`, of shape (pixel_count, 3)."""
        chunks = [slice(start, start + CHUNK_SIZE) for start in range(0, len(output), CHUNK_SIZE)]
        for fragments in self._generate_fragments(is_blended=False):
            self._write_visibility(fragments)
        for chunk in chunks:
            self._shade_visible_samples(chunk)
        for fragments in self._generate_fragments(is_blended=True):
            self._blend_fragments(fragments)
        for chunk in chunks:
            output[chunk] = np.rint(encode_srgb(self.framebuffer.colors[:, :, chunk].mean(axis=1)) * 255).T

    def _generate_fragments(self, is_blended: bool) -> Iterator[Fragments]:
        geometry, viewport = self.geometry, self.viewport
        for batch in geometry.iter_batches(is_blended):
            view_positions, source_indices = clip_triangles(
                geometry.transform_positions(batch), viewport.near, viewport.far
            )
            triangle_indices = batch.triangle_indices[source_indices]
            material_indices = geometry.material_indices[batch.item_indices[source_indices]]
            # Negated because +Y points down in screen space.
            cull_signs = self.shader.face_culling[material_indices] * -float(geometry.winding_sign)
            screen_positions = viewport.project_points(view_positions)
            for fragments in rasterize_triangles(
                screen_positions, cull_signs, viewport.width, viewport.height
            ):
                fragments = replace(
                    fragments, triangle_indices=triangle_indices.take(fragments.triangle_indices)
                )
                if fragments := self._apply_alpha_test(self._apply_early_depth_test(fragments)):
                    yield fragments

    def _apply_early_depth_test(self, fragments: Fragments) -> Fragments:
        """Discard occluded fragments. Valid only if all are depth-tested, so stored depths only grow."""
        if not self._is_set_for_all(self.shader.depth_test, fragments):
            return fragments
        return fragments.select_subset(np.flatnonzero(self.framebuffer.compare_depths(fragments).any(axis=0)))

    def _apply_alpha_test(self, fragments: Fragments) -> Fragments:
        if self._is_set_for_all(self.shader.alpha_cutoffs == 0, fragments):
            return fragments
        cutoffs = self.shader.alpha_cutoffs.take(self._find_material_indices(fragments))
        tested = np.flatnonzero(cutoffs)
        interpolator = self._create_interpolator(
            fragments.triangle_indices[tested], fragments.pixel_indices[tested]
        )
        discarded = tested[self.shader.compute_alpha(interpolator) < cutoffs[tested]]
        return fragments.select_subset(np.delete(np.arange(len(fragments)), discarded))

    def _write_visibility(self, fragments: Fragments) -> None:
        if self._is_set_for_all(self.shader.depth_test & self.shader.depth_write, fragments):
            self.framebuffer.write_nearest_fragments(fragments)
        else:
            self.framebuffer.write_visibility(*self._apply_depth_test(fragments))

    def _shade_visible_samples(self, chunk: slice) -> None:
        """Shade each visible triangle once per pixel, and copy the color to all of its samples there."""
        triangle_indices = self.framebuffer.triangle_indices[:, chunk]
        is_first_sample = triangle_indices != NO_TRIANGLE
        for sample in range(1, SAMPLE_COUNT):
            is_first_sample[sample] &= (triangle_indices[:sample] != triangle_indices[sample]).all(axis=0)
        sample_indices, pixel_offsets = is_first_sample.nonzero()
        colors = np.empty((3, len(pixel_offsets) + 1), np.float32)
        colors[:, 0] = BACKGROUND_COLOR
        for start in range(0, len(pixel_offsets), CHUNK_SIZE):
            batch = slice(start, start + CHUNK_SIZE)
            batch_triangles = triangle_indices[sample_indices[batch], pixel_offsets[batch]].astype(np.intp)
            interpolator = self._create_interpolator(batch_triangles, pixel_offsets[batch] + chunk.start)
            colors[:, 1:][:, batch] = self.compute_color(interpolator)[:3]
        # A sample uses the color of the pixel's first sample of the same triangle. Index 0 is the background.
        color_indices = is_first_sample.cumsum().reshape(triangle_indices.shape) * is_first_sample
        for sample in range(1, SAMPLE_COUNT):
            is_same_triangle = triangle_indices[: sample + 1] == triangle_indices[sample]
            color_indices[sample] = (color_indices[: sample + 1] * is_same_triangle).max(axis=0)
        self.framebuffer.colors[:, :, chunk] = colors.take(color_indices, axis=1)

    def _blend_fragments(self, fragments: Fragments) -> None:
        fragments, sample_mask = self._apply_depth_test(fragments)
        interpolator = self._create_interpolator(fragments.triangle_indices, fragments.pixel_indices)
        self.framebuffer.blend_colors(fragments.pixel_indices, sample_mask, self.compute_color(interpolator))

    def _apply_depth_test(self, fragments: Fragments) -> tuple[Fragments, Mask]:
        """Return `fragments` sorted by pixel, and the mask of their samples that pass."""
        fragments = fragments.select_subset(fragments.pixel_indices.argsort(kind="stable"))
        material_indices = self._find_material_indices(fragments)
        depth_test = self.shader.depth_test.take(material_indices)
        depth_write = self.shader.depth_write.take(material_indices)
        return fragments, self.framebuffer.apply_depth_test(fragments, depth_test, depth_write)

    def _create_interpolator(self, triangle_indices: Integers, pixel_indices: Integers) -> Interpolator:
        return Interpolator(self.geometry, self.viewport, triangle_indices, pixel_indices)

    def _find_material_indices(self, fragments: Fragments) -> Integers:
        return self.geometry.find_material_indices(fragments.triangle_indices)

    def _is_set_for_all(self, material_flags: Mask, fragments: Fragments) -> bool:
        return bool(material_flags.all() or material_flags[self._find_material_indices(fragments)].all())
