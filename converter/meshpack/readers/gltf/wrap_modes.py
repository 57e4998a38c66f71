"""Reduction of a sampler's two wrap modes to the single one that a texture has in the model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.diagnostics import Diagnostics
from ...kernels.arrays import Integers
from ...kernels.segments import group_rows
from ...model.attributes import format_set_name
from ...model.material import Slot, Texture, Wrap
from ...model.scene import Scene

_UV_MARGIN = 1e-3
"""A coordinate this far outside 0 to 1 does not count as wrapping."""


def resolve_wrap_modes(
    scene: Scene, v_wrap_modes: Mapping[tuple[str, Slot], Wrap], diagnostics: Diagnostics
) -> Scene:
    """Give a texture the mode of the axis on which its coordinates leave the range 0 to 1.

    Textures have the mode of U. `v_wrap_modes` has that of V where it differs, by material name and slot.
    """
    if not v_wrap_modes:
        return scene
    primitive_order, offsets = group_rows(scene.primitives.materials, len(scene.materials))

    def resolve_texture(material: int, texture: Texture) -> Texture:
        name = scene.materials[material].name
        if (v_wrap := v_wrap_modes.get((name, texture.slot))) is None:
            return texture
        primitives = primitive_order[offsets[material] : offsets[material + 1]]
        wraps_u, wraps_v = _find_wrapping_axes(scene, primitives, texture)
        if wraps_u and wraps_v:
            cause = f"the {texture.slot} texture uses {texture.wrap} on both axes, but wrapT is {v_wrap}"
            remedy = "Use equal modes for wrapS and wrapT"
            diagnostics.warn(cause, remedy, f"material '{name}'", code="gltf-wrap-modes-differ")
        return replace(texture, wrap=v_wrap) if wraps_v and not wraps_u else texture

    materials = (
        material.with_textures(partial(resolve_texture, index))
        for index, material in enumerate(scene.materials)
    )
    return replace(scene, materials=tuple(materials))


def _find_wrapping_axes(scene: Scene, primitives: Integers, texture: Texture) -> tuple[bool, bool]:
    matrix, table = np.reshape(texture.transform, (2, 3)), scene.primitives
    is_wrapping = np.zeros(2, np.bool_)
    for primitive in primitives.tolist():
        mesh = scene.meshes[int(table.meshes[primitive])]
        if (uvs := mesh.attributes.get(format_set_name("uv", texture.uv_set))) is not None:
            indices = mesh.indices[table.first_indices[primitive] :][: table.index_counts[primitive]]
            coordinates = uvs[indices] @ matrix[:, :2].T + matrix[:, 2]
            is_wrapping |= (np.abs(coordinates - 0.5) > 0.5 + _UV_MARGIN).any(axis=0)
    return bool(is_wrapping[0]), bool(is_wrapping[1])
