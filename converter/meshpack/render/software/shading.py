"""The fragment stage: materials, textures and vertex colors. One batch may contain several materials."""

from collections.abc import Sequence

import numpy as np

from ...kernels.arrays import Floats, Integers
from ...model.attributes import format_set_name
from ...model.material import NO_COLOR_SET, Material, Slot, Texture
from ..textures import MipChain, TextureSet
from .geometry import gather_columns
from .interpolation import Interpolator
from .lighting import compute_lighting
from .sampling import sample_texture
from .vector_math import cross_vectors, dot_vectors, normalize_vectors, saturate_values

_CHANNEL_COUNTS: dict[Slot, int] = {
    "base_color": 3,
    "alpha": 1,
    "metallic": 1,
    "roughness": 1,
    "emission": 3,
    "normal": 2,
    "occlusion": 1,
}
_FACTOR_SLOTS: tuple[Slot, ...] = ("base_color", "metallic", "roughness", "emission")
_NO_TEXTURE = -1
_UvCache = dict[int, Floats]
"""Interpolated texture coordinates of one batch, by UV set index."""


class MaterialShader:
    """The arrays have one column per material."""

    def __init__(self, materials: Sequence[Material], textures: TextureSet) -> None:
        def collect_factors(field_name: str) -> Floats:
            return np.array([getattr(material, field_name) for material in materials], np.float32).T

        self._factors = {slot: collect_factors(slot) for slot in _FACTOR_SLOTS}
        self._normal_scales = collect_factors("normal_scale")
        self._color_sets = np.array([material.color_set for material in materials], np.intp)
        self._distinct_color_sets = {material.color_set for material in materials} - {NO_COLOR_SET}
        self._is_unlit = np.array([material.unlit for material in materials], np.bool_)
        self.alpha_cutoffs = collect_factors("alpha_cutoff")
        self.depth_test = np.array([material.render_state.depth_test for material in materials], np.bool_)
        self.depth_write = np.array([material.render_state.depth_write for material in materials], np.bool_)
        self.face_culling = np.array([material.render_state.face_culling for material in materials], np.bool_)

        self._textures: list[tuple[Texture, MipChain]] = []
        self._texture_indices = {slot: np.full(len(materials), _NO_TEXTURE) for slot in _CHANNEL_COUNTS}
        index_by_texture: dict[Texture, int] = {}
        for material_index, material in enumerate(materials):
            for texture, mip_chain in textures.iter_material_textures(material):
                if texture not in index_by_texture:
                    index_by_texture[texture] = len(self._textures)
                    self._textures.append((texture, mip_chain))
                self._texture_indices[texture.slot][material_index] = index_by_texture[texture]

    def compute_alpha(self, interpolator: Interpolator) -> Floats:
        """Return (n,) alpha values."""
        return self._sample_alpha(interpolator, self._compute_color_factor(interpolator), {})

    def compute_color(self, interpolator: Interpolator) -> Floats:
        """Return (4, n) linear RGBA colors."""
        uv_cache: _UvCache = {}
        color = self._compute_base_color(interpolator, uv_cache)
        is_unlit = gather_columns(self._is_unlit, interpolator.material_indices)
        if not is_unlit.all():
            radiance = compute_lighting(
                color[:3],
                saturate_values(self._evaluate_slot("metallic", interpolator, uv_cache)),
                self._evaluate_slot("roughness", interpolator, uv_cache),
                self._compute_shading_normal(interpolator, uv_cache) * interpolator.face_signs,
                interpolator.view_directions,
                self._sample_slot("occlusion", interpolator, uv_cache),
            )
            np.copyto(color[:3], radiance, where=~is_unlit)
        color[:3] += self._evaluate_slot("emission", interpolator, uv_cache)
        return saturate_values(color)

    def compute_base_color(self, interpolator: Interpolator) -> Floats:
        """Return (4, n) linear RGBA base colors."""
        return saturate_values(self._compute_base_color(interpolator, {}))

    def compute_scalar(self, slot: Slot, interpolator: Interpolator) -> Floats:
        """Return values broadcastable to (1, n). `slot` is "metallic" or "roughness"."""
        return saturate_values(self._evaluate_slot(slot, interpolator, {}))

    def compute_shading_normal(self, interpolator: Interpolator) -> Floats:
        """Return (3, n) view-space normals after normal mapping, negated on back faces."""
        normals: Floats = self._compute_shading_normal(interpolator, {}) * interpolator.face_signs
        return normals

    def _compute_base_color(self, interpolator: Interpolator, uv_cache: _UvCache) -> Floats:
        color_factor = self._compute_color_factor(interpolator)
        color = np.empty((4, interpolator.fragment_count), np.float32)
        color[:3] = color_factor[:3] * self._sample_slot("base_color", interpolator, uv_cache)
        color[3] = self._sample_alpha(interpolator, color_factor, uv_cache)
        return color

    def _evaluate_slot(self, slot: Slot, interpolator: Interpolator, uv_cache: _UvCache) -> Floats:
        factors = gather_columns(self._factors[slot], interpolator.material_indices)
        values: Floats = factors * self._sample_slot(slot, interpolator, uv_cache)
        return values

    def _compute_color_factor(self, interpolator: Interpolator) -> Floats:
        """Return the base color factor multiplied by the `color_set` attribute, if the layout has it."""
        factor: Floats = gather_columns(self._factors["base_color"], interpolator.material_indices)
        color_sets = gather_columns(self._color_sets, interpolator.material_indices)
        for color_set in self._distinct_color_sets:
            name, is_selected = format_set_name("color", color_set), color_sets == color_set
            if interpolator.geometry.has_attribute(name) and is_selected.any():
                factor = np.where(is_selected, factor * interpolator.interpolate_attribute(name), factor)
        return factor

    def _sample_alpha(self, interpolator: Interpolator, color_factor: Floats, uv_cache: _UvCache) -> Floats:
        alpha = color_factor[3] * self._sample_slot("alpha", interpolator, uv_cache)[0]
        return np.broadcast_to(alpha, interpolator.fragment_count)

    def _compute_shading_normal(self, interpolator: Interpolator, uv_cache: _UvCache) -> Floats:
        normal, material_indices = interpolate_normals(interpolator), interpolator.material_indices
        has_normal_map = gather_columns(self._texture_indices["normal"], material_indices) != _NO_TEXTURE
        if not has_normal_map.any():
            return normal
        tangent = interpolator.interpolate_direction("tangent")
        tangent = normalize_vectors(tangent - normal * dot_vectors(normal, tangent))
        bitangent_sign = np.sign(interpolator.interpolate_attribute("tangent")[3])
        handedness_sign = interpolator.geometry.handedness_sign
        bitangent = cross_vectors(normal, tangent) * (bitangent_sign * handedness_sign)
        x, y = (self._sample_slot("normal", interpolator, uv_cache) * 2 - 1) * has_normal_map
        z = np.sqrt(np.maximum(1 - x * x - y * y, 0))  # BC5 stores only X and Y.
        normal_scale = gather_columns(self._normal_scales, material_indices)
        return normalize_vectors((tangent * x + bitangent * y) * normal_scale + normal * z)

    def _sample_slot(self, slot: Slot, interpolator: Interpolator, uv_cache: _UvCache) -> Floats:
        """Return values broadcastable to (channel_count, n): the `slot` texture, or 1 where there is none."""
        texture_indices = gather_columns(self._texture_indices[slot], interpolator.material_indices)
        if texture_indices.max() == _NO_TEXTURE:
            return np.ones((1, 1), np.float32)
        channel_count = _CHANNEL_COUNTS[slot]

        def sample_fragments(texture_index: int, fragment_indices: slice | Integers) -> Floats:
            texture, mip_chain = self._textures[texture_index]
            if texture.uv_set not in uv_cache:
                uv_cache[texture.uv_set] = interpolator.interpolate_uv(format_set_name("uv", texture.uv_set))
            first_channel = "rgba".index(texture.channel) if channel_count == 1 else 0
            channels = range(first_channel, first_channel + channel_count)
            return sample_texture(
                texture, mip_chain, uv_cache[texture.uv_set][..., fragment_indices], channels
            )

        if len(texture_indices) == 1:
            return sample_fragments(texture_indices[0], slice(None))
        values = np.ones((channel_count, len(texture_indices)), np.float32)
        order = texture_indices.argsort(kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(texture_indices[order])) + 1):
            if (texture_index := texture_indices[group[0]]) != _NO_TEXTURE:
                values[:, group] = sample_fragments(texture_index, group)
        return values


def interpolate_normals(interpolator: Interpolator) -> Floats:
    """Return (3, n) view-space front-face normals. Face normals are used if the layout has no 'normal'."""
    if interpolator.geometry.has_attribute("normal"):
        return normalize_vectors(interpolator.interpolate_direction("normal"))
    return compute_face_normals(interpolator)


def compute_face_normals(interpolator: Interpolator) -> Floats:
    a, b, c = interpolator.view_positions.swapaxes(0, 1)
    normals = normalize_vectors(cross_vectors(normalize_vectors(b - a), normalize_vectors(c - a)))
    return normals * np.float32(interpolator.geometry.winding_sign)
