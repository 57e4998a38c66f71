"""Construction of the vertex buffer."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.diagnostics import Diagnostics, MeshpackError
from ..kernels.arrays import Bytes, Floats
from ..kernels.quantize import quantize_weights
from ..kernels.segments import compute_offsets, find_segment
from ..model.attributes import get_semantic
from ..model.layout import Attribute, Layout, list_supported_formats
from ..model.packed import Decode, get_attribute_view
from ..model.scene import Scene
from .encode import decode_attribute, encode_attribute, find_unrepresentable_row, is_lossless
from .precision import Precision
from .quantization_error import report_quantization_error


def build_vertex_buffer(
    scene: Scene, layout: Layout, diagnostics: Diagnostics | None, precision: Precision
) -> tuple[Bytes, dict[str, Decode]]:
    """Return the buffer and each attribute's decode. Every mesh must have the attributes of `layout`.

    Errors are measured only if there are `diagnostics` to receive them.
    """
    buffer = np.empty(scene.vertex_count * sum(layout.strides), np.uint8)
    columns = {attribute.name: scene.concatenate_attribute(attribute.name) for attribute in layout.attributes}
    for attribute in layout.attributes:
        _check_representable(scene, attribute, columns[attribute.name])

    rounded_columns = columns | _quantize_weight_sets(layout, columns)
    rounded_columns |= {
        name: round_values(columns[name]) for name, round_values in precision.rounding_functions.items()
    }
    decodes = {}
    for attribute in layout.attributes:
        stored, decodes[attribute.name] = encode_attribute(
            attribute, rounded_columns[attribute.name], precision.decodes.get(attribute.name)
        )
        _view_rows(get_attribute_view(buffer, layout, attribute))[:] = _view_rows(
            np.ascontiguousarray(stored)
        )
        if diagnostics and (attribute.name in precision.rounding_functions or not is_lossless(attribute)):
            decoded = decode_attribute(attribute, stored, decodes[attribute.name])
            report_quantization_error(scene, attribute, columns[attribute.name], decoded, diagnostics)
    return buffer, decodes


def _check_representable(scene: Scene, attribute: Attribute, values: Floats) -> None:
    if (row := find_unrepresentable_row(attribute, values)) is None:
        return
    vertex_format = attribute.format
    low, high = vertex_format.range
    value = ", ".join(f"{component:g}" for component in values[row])
    expected = f"{'integers' if vertex_format.is_integer else 'numbers'} from {low:g} to {high:g}"
    raise MeshpackError(
        f"[{value}] is out of range for {vertex_format.name}: expected {expected}",
        f"Use '{attribute.name}:{_suggest_format(attribute, values)}' in the layout",
        f"{scene.mesh_names[find_segment(compute_offsets(scene.vertex_counts), row)]}.{attribute.name}",
        code="value-out-of-range",
    )


def _suggest_format(attribute: Attribute, values: Floats) -> str:
    """Return the smallest sufficient integer format of the same signedness, or else float32."""
    candidates = [
        candidate
        for candidate in list_supported_formats(attribute.name, attribute.width)
        if candidate.is_integer
        and candidate.kind == attribute.format.kind
        and find_unrepresentable_row(replace(attribute, format=candidate), values) is None
    ]
    if candidates:
        return min(candidates, key=lambda candidate: candidate.size).name
    return f"float32x{attribute.width}".removesuffix("x1")


def _quantize_weight_sets(layout: Layout, columns: dict[str, Floats]) -> dict[str, Floats]:
    """Round both weight sets together, so that a vertex's codes sum to exactly 255 or 65,535."""
    sets = [attribute for attribute in layout.attributes if get_semantic(attribute.name) == "weights"]
    max_codes = [
        float(attribute.format.max_codes.min()) for attribute in sets if attribute.format.is_normalized
    ]
    if not max_codes:
        return {}
    names = [attribute.name for attribute in sets]
    # 255 divides 65,535, so weights rounded for 8 bits are exact in 16 bits too.
    weights = quantize_weights(np.hstack([columns[name] for name in names]), min(max_codes))
    return dict(zip(names, np.hsplit(weights, len(names)), strict=True))


def _view_rows(values: NDArray[Any]) -> NDArray[np.void]:
    """View each row as one element, which NumPy copies several times faster than its components."""
    return values.view(f"V{values.shape[1] * values.itemsize}")
