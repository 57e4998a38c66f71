"""Color nodes. An evaluation function returns None for an unsupported mode."""

from collections.abc import Callable
from typing import Any

import numpy as np

from meshpack.kernels.arrays import Floats

from .math_nodes import combine_components, separate_components
from .values import Operands, clamp_to_unit, compute_luminance, divide_or_zero, make_constant, mix_values

_RGB_SOCKETS = ("Red", "Green", "Blue")
_TABLE_POSITIONS = np.linspace(0, 1, 257)
"""The sample positions of ramps and curves, at the table resolution of Blender's renderers."""

_BLEND_MODES: dict[str, Callable[[Floats, Floats], Any]] = {
    "ADD": np.add,
    "DARKEN": np.minimum,
    "DIFFERENCE": lambda a, b: np.abs(a - b),
    "DIVIDE": lambda a, b: np.where(b == 0, a, a / b),
    "LIGHTEN": np.maximum,
    "LINEAR_LIGHT": lambda a, b: a + 2 * b - 1,
    "MULTIPLY": np.multiply,
    "OVERLAY": lambda a, b: np.where(a < 0.5, 2 * a * b, 1 - 2 * (1 - a) * (1 - b)),
    "SCREEN": lambda a, b: a + b - a * b,
    "SOFT_LIGHT": lambda a, b: a * (a + 2 * b * (1 - a)),
    "SUBTRACT": np.subtract,
}


def _blend_colors(
    operands: Operands, factor: Floats, first: str, second: str, mode: str, use_clamp: bool
) -> Floats | None:
    if mode == "MIX":
        result = mix_values(factor, lambda: operands[first], lambda: operands[second])
    elif mode in _BLEND_MODES:
        result = mix_values(
            factor, lambda: operands[first], lambda: _BLEND_MODES[mode](operands[first], operands[second])
        )
    else:
        return None
    return clamp_to_unit(result) if use_clamp else result


def _evaluate_mix(operands: Operands) -> Floats | None:
    node, data_type = operands.node, operands.output_identifier.removeprefix("Result_")
    factor = operands[
        "Factor_Vector" if data_type == "Vector" and node.factor_mode != "UNIFORM" else "Factor_Float"
    ]
    mode, use_clamp = (node.blend_type, node.clamp_result) if data_type == "Color" else ("MIX", False)
    return _blend_colors(
        operands,
        clamp_to_unit(factor) if node.clamp_factor else factor,
        f"A_{data_type}",
        f"B_{data_type}",
        mode,
        use_clamp,
    )


def _evaluate_mix_rgb(operands: Operands) -> Floats | None:
    return _blend_colors(
        operands,
        clamp_to_unit(operands["Fac"]),
        "Color1",
        "Color2",
        operands.node.blend_type,
        operands.node.use_clamp,
    )


def _sample_table(positions: Floats, table: list[float]) -> Floats:
    return np.interp(positions, _TABLE_POSITIONS, table).astype(np.float32)


def _evaluate_color_ramp(operands: Operands) -> Floats:
    ramp, channels = (
        operands.node.color_ramp,
        slice(3, 4) if operands.output_identifier == "Alpha" else slice(3),
    )
    if ramp.interpolation == "CONSTANT" and ramp.color_mode == "RGB":
        stop_positions = [stop.position for stop in ramp.elements][1:]
        colors = np.array([stop.color[channels] for stop in ramp.elements], np.float32)
        return colors[np.searchsorted(stop_positions, clamp_to_unit(operands["Fac"][:, 0]), side="right")]
    columns = zip(*(ramp.evaluate(position)[channels] for position in _TABLE_POSITIONS), strict=True)
    return np.hstack([_sample_table(operands["Fac"], list(column)) for column in columns])


def _evaluate_rgb_curves(operands: Operands) -> Floats:
    mapping, color = operands.node.mapping, operands["Color"]
    *curves, combined_curve = mapping.curves
    combined_table = [mapping.evaluate(combined_curve, position) for position in _TABLE_POSITIONS]
    tables = ([mapping.evaluate(curve, value) for value in combined_table] for curve in curves)
    adjusted = np.hstack([_sample_table(color[:, [index]], table) for index, table in enumerate(tables)])
    return mix_values(operands["Fac"], lambda: color, lambda: adjusted)


def _evaluate_hue_saturation(operands: Operands) -> Floats:
    color = operands["Color"]
    red, green, blue = color[:, :1], color[:, 1:2], color[:, 2:]
    value, chroma = color.max(axis=1, keepdims=True), np.ptp(color, axis=1, keepdims=True)
    hue_candidates = [
        divide_or_zero(green - blue, chroma),
        divide_or_zero(blue - red, chroma) + 2,
        divide_or_zero(red - green, chroma) + 4,
    ]
    sextant = np.select([value == red, value == green, value == blue], hue_candidates) + 6 * (
        operands["Hue"] - 0.5
    )
    saturation = clamp_to_unit(divide_or_zero(chroma, value) * operands["Saturation"])
    channel_phases = (sextant + make_constant(5, 3, 1)) % 6
    adjusted: Floats = (
        value
        * operands["Value"]
        * (1 - saturation * clamp_to_unit(np.minimum(channel_phases, 4 - channel_phases)))
    )
    return np.maximum(mix_values(operands["Fac"], lambda: color, lambda: adjusted), 0)


def _evaluate_brightness_contrast(operands: Operands) -> Floats:
    return np.maximum(
        operands["Color"] * (1 + operands["Contrast"]) + operands["Bright"] - operands["Contrast"] / 2, 0
    )


COLOR_NODES: dict[str, Callable[[Operands], Floats | None]] = {
    "BRIGHTCONTRAST": _evaluate_brightness_contrast,
    "COMBINE_COLOR": lambda operands: (
        combine_components(operands, _RGB_SOCKETS) if operands.node.mode == "RGB" else None
    ),
    "CURVE_RGB": _evaluate_rgb_curves,
    "GAMMA": lambda operands: np.where(
        operands["Color"] < 0, operands["Color"], operands["Color"] ** operands["Gamma"]
    ),
    "HUE_SAT": _evaluate_hue_saturation,
    "INVERT": lambda operands: mix_values(
        operands["Fac"], lambda: operands["Color"], lambda: 1 - operands["Color"]
    ),
    "MIX": _evaluate_mix,
    "MIX_RGB": _evaluate_mix_rgb,
    "RGB": lambda operands: make_constant(*operands.node.outputs[0].default_value[:3]),
    "RGBTOBW": lambda operands: compute_luminance(operands["Color"]),
    "SEPARATE_COLOR": lambda operands: (
        separate_components(operands, "Color", _RGB_SOCKETS) if operands.node.mode == "RGB" else None
    ),
    "VALTORGB": _evaluate_color_ramp,
}
