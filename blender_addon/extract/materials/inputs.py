"""Classification of a slot as a constant, a factor times an image, or an expression that must be baked.

The expression is evaluated on probe texels, so the result is independent of how the nodes are connected.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import bpy
import numpy as np

from meshpack.core.diagnostics import Diagnostic
from meshpack.kernels.arrays import Floats
from meshpack.model.material import Channel

from .evaluator.expression import COLOR_SLOTS, WHITE, ExpressionResult, SocketExpression
from .evaluator.nodes import BAKE_REMEDY
from .evaluator.samplers import Sampler
from .evaluator.shaders import Parameter
from .evaluator.values import compute_luminance, make_constant
from .images import format_image, get_color_space, has_unsaved_float_pixels, is_data_image, is_linear_image

_RAMP_STEP_COUNT = 1000
_GREY_RAMP = np.concatenate([[0], (np.arange(_RAMP_STEP_COUNT) + 0.5) / _RAMP_STEP_COUNT, [1]])
_QUASIRANDOM_COLORS = np.arange(1, 65)[:, None] * np.sqrt([2, 3, 5, 7]) % 1
_PROBE_TEXELS = np.vstack([np.tile(_GREY_RAMP[:, None], 4), np.eye(4), _QUASIRANDOM_COLORS]).astype(
    np.float32
)
"""The grey ramp measures an expression's transfer curve, and the colors identify the channels it reads."""
_PROBE_STRIDE = 311
"""The row offset between the probes of two samplers, which decorrelates them."""
_PROBE_VERTEX_COLORS = np.roll(_PROBE_TEXELS, -_PROBE_STRIDE, axis=0)
_TOLERANCE = 1e-4
_IMAGE_BAKE_CODES = frozenset(("image-expression-unsupported", "image-color-space"))
_MESH_BAKE_CODES = frozenset(
    (
        "color-attribute-unsupported",
        "node-bypassed",
        "node-chain-too-long",
        "node-unsupported",
        "normal-map-count",
        "normal-map-space",
        "displacement-unsupported",
        "texture-coordinates-unsupported",
        "udim-unsupported",
        "uv-mappings-differ",
    )
)
BAKEABLE_CODES = _IMAGE_BAKE_CODES | _MESH_BAKE_CODES
"""The codes of the approximations that a bake removes."""


@dataclass(frozen=True)
class MaterialInput:
    """A slot as factor * image * vertex color. It is exact if it has no `warnings`."""

    factor: Floats
    """The slot's maximum value, of shape (1, 1) or (1, 3)."""
    samplers: tuple[Sampler, ...] = ()
    channel: Channel = "r"
    probe_result: bytes = b""
    """Set if the slot is another function of `samplers`, which is equal for equal probe results."""
    alpha_cutoff: float = 0.0
    """Greater than 0 if the slot is an alpha that is either 0 or 1."""
    color_attribute: str | None = None
    """The color attribute that multiplies the slot. An empty name selects the active render attribute."""
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def needs_mesh_bake(self) -> bool:
        """Whether the slot must be baked in the UV space of a mesh."""
        return any(warning.code in _MESH_BAKE_CODES for warning in self.warnings)

    @property
    def needs_image_bake(self) -> bool:
        """Whether the slot must be baked in the texel space of `samplers`, unless `needs_mesh_bake`."""
        return any(warning.code in _IMAGE_BAKE_CODES for warning in self.warnings)

    @property
    def is_varying(self) -> bool:
        """Whether the slot can differ between two points, or between two instances."""
        return bool(self.samplers) or self.color_attribute is not None or self.needs_mesh_bake

    def add_warnings(self, *warnings: Diagnostic) -> "MaterialInput":
        """Return a copy with additional `warnings`."""
        return replace(self, warnings=self.warnings + warnings)


def classify_input(expression: SocketExpression) -> MaterialInput:
    probes: dict[Sampler, Floats] = {}

    def read_probe(sampler: Sampler) -> Floats:
        return probes.setdefault(sampler, np.roll(_PROBE_TEXELS, _PROBE_STRIDE * len(probes), axis=0))

    result = expression.evaluate_texels(read_probe)
    fitted = _fit_input(result.value, expression, result.samplers)
    if len({sampler.mapping for sampler in fitted.samplers}) > 1:
        fitted = _reduce_to_one_sampler(expression, fitted)
    if result.color_attributes:
        colored = expression.evaluate_texels(read_probe, _PROBE_VERTEX_COLORS)
        fitted = _fit_color_attribute(expression, fitted, result.value, colored)
    if expression.slot == "alpha" and result.warnings and not fitted.factor.any():
        fitted = MaterialInput(make_constant(1))  # An approximation must not make the surface invisible.
    if fitted.samplers and not (fitted.probe_result or fitted.warnings or result.warnings):
        warnings = check_color_space(expression.slot, fitted.samplers[0].image, fitted.channel)
        fitted = (
            replace(fitted, probe_result=result.value.tobytes(), warnings=warnings) if warnings else fitted
        )
    return fitted.add_warnings(*result.warnings)


def make_color_attribute_warning(slot: Parameter) -> Diagnostic:
    cause = (
        f"a color attribute in {format_slot(slot)} is replaced by white: "
        "only one attribute can multiply Base Color and Alpha"
    )
    return Diagnostic(cause, BAKE_REMEDY, code="color-attribute-unsupported")


def check_color_space(slot: Parameter, image: bpy.types.Image, channel: Channel) -> tuple[Diagnostic, ...]:
    """Warn if a renderer would decode a copy of the file differently from Blender."""
    actual = get_color_space(image)
    if slot in COLOR_SLOTS:
        expected, is_valid = "sRGB", actual == "sRGB" or image.filepath.lower().endswith((".exr", ".hdr"))
    else:
        expected, is_valid = "Non-Color", is_linear_image(image) or channel == "a"
    if is_valid or not actual:  # A movie has no color space until it is loaded.
        return ()
    cause = f"its Color Space is {actual}, but a renderer reads {format_slot(slot)} as {expected}"
    return (Diagnostic(cause, BAKE_REMEDY, format_image(image), code="image-color-space"),)


def format_slot(slot: Parameter) -> str:
    """Return Blender's label for `slot`."""
    return slot.replace("_", " ").title()


def _fit_input(
    value: Floats, expression: SocketExpression, samplers: tuple[Sampler, ...] = ()
) -> MaterialInput:
    """Find the simplest input that reproduces `value`, the expression's result for the probe texels."""
    if len(value) == 1:
        return MaterialInput(value)
    slot, maximum = expression.slot, value.max(axis=0, keepdims=True)
    if _is_close(value, maximum):
        return MaterialInput(maximum)
    is_binary = slot == "alpha" and _is_close(value, value.round())
    if len(samplers) < 2 and not any(has_unsaved_float_pixels(sampler.image) for sampler in samplers):
        for channel, samples in _list_channel_samples(slot, samplers):
            if _is_close(value, samples * (1 if slot == "normal" else maximum)):
                return MaterialInput(maximum, samplers, channel)
            if is_binary and (cutoff := _find_alpha_cutoff(value, samples)):
                return MaterialInput(maximum, samplers, channel, alpha_cutoff=cutoff)
    cause = f"{format_slot(slot)} is not a factor times an image, so its first image is exported unmodified"
    return MaterialInput(
        maximum,
        samplers,
        probe_result=value.tobytes(),
        alpha_cutoff=0.5 if is_binary else 0.0,
        warnings=(Diagnostic(cause, BAKE_REMEDY, code="image-expression-unsupported"),),
    )


def _list_channel_samples(slot: Parameter, samplers: tuple[Sampler, ...]) -> Iterator[tuple[Channel, Floats]]:
    """Yield every channel that a renderer can sample for `slot`, with its values for the probe texels."""
    if slot in (*COLOR_SLOTS, "normal"):
        yield "r", _PROBE_TEXELS[:, :3]
        return
    for index, channel in enumerate(get_args(Channel)):
        yield channel, _PROBE_TEXELS[:, [index]]
    # Blender converts a color to its luminance, which equals green only in a greyscale image. That is not
    # assumed for the alpha of a color image, because a red sprite would become invisible.
    if slot != "alpha" or all(is_data_image(sampler.image) for sampler in samplers):
        yield "g", compute_luminance(_PROBE_TEXELS[:, :3])


def _is_close(actual: Floats, expected: Floats) -> bool:
    return bool((np.abs(actual - expected) <= _TOLERANCE * np.maximum(actual, 1)).all())


def _find_alpha_cutoff(value: Floats, samples: Floats) -> float:
    """Return the threshold if `value` is a rising step function of `samples`, else 0."""
    cutoff = (int(np.argmax(value > 0.5)) - 1) / _RAMP_STEP_COUNT
    matches = ((value > 0.5) == (samples > cutoff)) | (np.abs(samples - cutoff) < 0.5 / _RAMP_STEP_COUNT)
    return float(np.float32(max(cutoff, 1 / _RAMP_STEP_COUNT))) if cutoff >= 0 and matches.all() else 0.0


def _reduce_to_one_sampler(expression: SocketExpression, fitted: MaterialInput) -> MaterialInput:
    """Keep the first sampler that affects the result while the other samplers are white."""
    is_data_slot = expression.slot not in COLOR_SLOTS
    candidates = sorted(fitted.samplers, key=lambda sampler: is_data_image(sampler.image) != is_data_slot)
    for candidate in candidates:
        result = expression.evaluate_texels(lambda sampler: _PROBE_TEXELS if sampler == candidate else WHITE)  # noqa: B023
        if (reduced := _fit_input(result.value, expression, (candidate,))).samplers:
            break
    else:
        reduced = replace(fitted, samplers=(candidates[0],))
    cause = (
        f"{format_slot(expression.slot)} combines images with different UV mappings, "
        f"so only '{reduced.samplers[0].image.name}' is exported"
    )
    return replace(reduced, warnings=(Diagnostic(cause, BAKE_REMEDY, code="uv-mappings-differ"),))


def _fit_color_attribute(
    expression: SocketExpression, fitted: MaterialInput, white_value: Floats, colored: ExpressionResult
) -> MaterialInput:
    """A renderer can apply a vertex color only as a multiplier.

    `white_value` is the probe result for a white vertex color, and `colored` that for varying colors.
    """
    slot, names = expression.slot, colored.color_attributes
    if len(names) == 1 and _is_close(colored.value, white_value):
        return fitted
    if len(names) == 1 and slot in (*COLOR_SLOTS, "alpha"):
        multiplier = _PROBE_VERTEX_COLORS[:, 3:] if slot == "alpha" else _PROBE_VERTEX_COLORS[:, :3]
        if not fitted.alpha_cutoff and _is_close(colored.value, white_value * multiplier):
            return replace(fitted, color_attribute=names[0])
        response = _fit_input(expression.evaluate_texels(lambda _: WHITE, _PROBE_TEXELS).value, expression)
        if response.alpha_cutoff and response.channel == "a" and not response.warnings:
            return replace(fitted, color_attribute=names[0], alpha_cutoff=response.alpha_cutoff)
    return replace(fitted, warnings=(make_color_attribute_warning(slot),))
