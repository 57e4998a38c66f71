"""`--position-bits`, `--normal-bits` and `--uv-bits`: fewer bits than a vertex format has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..core.diagnostics import UsageError
from ..core.options import Options
from ..kernels.arrays import Doubles, Floats
from ..kernels.quantize import quantize_normals, round_to_binary_grid
from ..kernels.segments import compute_offsets, compute_segment_bounds
from ..model.attributes import get_semantic
from ..model.layout import Attribute, Layout
from ..model.packed import Decode
from ..model.scene import Scene


@dataclass(frozen=True)
class Precision:
    """How attributes are rounded, by name. An attribute in neither mapping has its format's precision."""

    decodes: Mapping[str, Decode] = field(default_factory=dict)
    """A normalized format with such a decode uses only its lowest codes, which compress well."""
    rounding_functions: Mapping[str, Callable[[Floats], Floats]] = field(default_factory=dict)
    """Applied before encoding."""


def resolve_precision(scene: Scene, layout: Layout, options: Options) -> Precision:
    if options.normal_bits == 1:
        cause = "invalid --normal-bits 1: expected 0, or an integer from 2 to 16"
        raise UsageError(cause, "Correct the value", "normal_bits", code="invalid-option-value")
    decodes: dict[str, Decode] = {}
    functions: dict[str, Callable[[Floats], Floats]] = {}
    bits_by_semantic = {
        "position": options.position_bits,
        "normal": options.normal_bits,
        "uv": options.uv_bits,
    }
    for attribute in layout.attributes:
        bits = bits_by_semantic.get(get_semantic(attribute.name) or "", 0)
        if not bits or bits >= attribute.format.bits[0]:
            continue
        if attribute.name == "normal":
            functions["normal"] = partial(quantize_normals, bits=bits)
            continue
        low, high = _compute_mesh_ranges(scene, attribute.name)
        steps = (
            _compute_position_steps(low, high, bits)
            if attribute.name == "position"
            else _compute_uv_steps(low, high, bits)
        )
        if attribute.is_fitted:
            decodes[attribute.name] = _create_decode(attribute, low.min(axis=0), high.max(axis=0), steps)
        else:
            functions[attribute.name] = partial(round_to_binary_grid, max_step=float(steps.min()))
    return Precision(decodes, functions)


def compute_position_step(scene: Scene, bits: int) -> float:
    """Return the spacing of the position grid, in the space of the vertices."""
    low, high = _compute_mesh_ranges(scene, "position")
    return float(_compute_position_steps(low, high, bits)[0])


def _compute_mesh_ranges(scene: Scene, name: str) -> Doubles:
    """Return the (2, mesh_count, width) minima and maxima of the attribute `name`."""
    bounds = compute_segment_bounds(scene.concatenate_attribute(name), compute_offsets(scene.vertex_counts))
    return bounds.astype(np.float64)


def _compute_position_steps(low: Doubles, high: Doubles, bits: int) -> Doubles:
    extent = float((high.max(axis=0) - low.min(axis=0)).max()) or 1.0
    return np.full(3, extent / (2**bits - 1))


def _compute_uv_steps(low: Doubles, high: Doubles, bits: int) -> Doubles:
    """A mesh whose texture repeats many times must not coarsen the UVs of the other meshes."""
    extents = high.max(axis=0) - low.min(axis=0)
    mesh_extents = np.maximum((high - low).min(axis=0), np.minimum(extents, 1))
    steps: Doubles = np.where(mesh_extents > 0, mesh_extents, 1) / (2**bits - 1)
    return steps


def _create_decode(attribute: Attribute, minimum: Doubles, maximum: Doubles, steps: Doubles) -> Decode:
    scale = np.maximum(steps * float(attribute.format.max_codes[0]), maximum - minimum)
    limits, padding = np.finfo(np.float32), 4 - len(scale)
    rounded_scale = scale.clip(limits.tiny, limits.max).astype(np.float32)
    return Decode((*rounded_scale.tolist(), *[1.0] * padding), (*minimum.tolist(), *[0.0] * padding))
