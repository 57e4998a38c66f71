"""Animation channels: their keys, and evaluation of STEP, LINEAR and CUBICSPLINE interpolation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...kernels.arrays import Doubles
from ...model.animation import PROPERTY_WIDTHS
from .accessors import AccessorReader, check_count
from .document import Document
from .elements import Element, Table
from .nodes import NodeForest, normalize_quaternions

WEIGHTS = "weights"
_INTERPOLATIONS = ("LINEAR", "STEP", "CUBICSPLINE")
_WIDTHS: dict[str, int] = {str(name): width for name, width in PROPERTY_WIDTHS.items()}


@dataclass(frozen=True, eq=False)
class AnimationChannel:
    row: int
    """The target node, as a row of the forest."""
    path: str
    """'translation', 'rotation', 'scale' or 'weights'."""
    interpolation: str
    times: Doubles
    """(key_count,) seconds, in non-decreasing order."""
    values: Doubles
    """(key_count, width)"""
    tangents: Doubles | None
    """CUBICSPLINE: (key_count, 2, width) incoming and outgoing derivatives per second."""

    def evaluate_at(
        self, key_positions: Doubles, positions: Doubles, side: Literal["left", "right"]
    ) -> Doubles:
        """Return the (n, width) one-sided limits at `positions`. `key_positions` is `times` in their unit."""
        insertion_points = key_positions.searchsorted(positions, side)
        previous = np.maximum(insertion_points - 1, 0)
        following = np.minimum(insertion_points, len(key_positions) - 1)
        start, end = self.values[previous], self.values[following]
        if self.interpolation == "STEP":
            return start
        spans = key_positions[following] - key_positions[previous]
        fraction = ((positions - key_positions[previous]) / np.where(spans > 0, spans, np.inf))[:, None]
        if self.tangents is not None:
            seconds = (self.times[following] - self.times[previous])[:, None]
            slopes = seconds * self.tangents[previous, 1], seconds * self.tangents[following, 0]
            values = _interpolate_hermite(start, end, *slopes, fraction)
        elif self.path == "rotation":
            values = _interpolate_spherically(start, end, fraction)
        else:
            values = start * (1 - fraction) + end * fraction
        return normalize_quaternions(values) if self.path == "rotation" else values


@dataclass(frozen=True, eq=False)
class Animation:
    element: Element
    name: str
    channels: list[AnimationChannel]
    """At most one per node and path."""


def read_animations(
    document: Document, accessors: AccessorReader, forest: NodeForest, target_counts: Mapping[int, int]
) -> list[Animation]:
    """`target_counts` has the morph target count of every row that draws a mesh with morph targets."""
    animations = []
    for index in range(len(document.animations)):
        element = document.animations[index]
        samplers, channels, ignored_paths = Table(element, "samplers"), {}, set()
        for channel in element.list_children("channels"):
            target = channel.get_child("target")
            path = target.get_string("path")
            if "node" not in target or path not in (*_WIDTHS, WEIGHTS):
                ignored_paths.add(path)
                continue
            row = forest.node_rows[target.get_index("node", document.nodes)]
            if width := _WIDTHS.get(path, target_counts.get(row)):
                sampler = samplers[channel.get_index("sampler", samplers)]
                channels[row, path] = _read_channel(accessors, sampler, row, path, width)
        if ignored_paths:
            cause = f"skipped the channels with the target path {', '.join(sorted(ignored_paths))}"
            document.diagnostics.warn(cause, place=element.location, code="gltf-channel-skipped")
        animations.append(Animation(element, element.get_name() or f"Anim_{index}", list(channels.values())))
    return animations


def _read_channel(
    accessors: AccessorReader, sampler: Element, row: int, path: str, width: int
) -> AnimationChannel:
    interpolation = sampler.get_choice("interpolation", _INTERPOLATIONS, "LINEAR")
    key_accessor = accessors.get_accessor(sampler, "input", (1,))
    times = accessors.read_floats([key_accessor])[:, 0].astype(np.float64)
    for key in np.flatnonzero(times[1:] < times[:-1])[:1].tolist():
        cause = f"key time {times[key + 1]:g} s follows {times[key]:g} s: expected ascending times"
        raise key_accessor.element.create_error(cause, code="gltf-invalid-key-times")

    value_accessor = accessors.get_accessor(sampler, "output", (1 if path == WEIGHTS else width,))
    values_per_key = 3 if interpolation == "CUBICSPLINE" else 1
    expected_count = len(times) * values_per_key * width // value_accessor.width
    check_count(value_accessor, expected_count, f"for the {len(times):,} keys of {sampler.location}")
    keys = accessors.read_floats([value_accessor]).astype(np.float64).reshape(-1, values_per_key, width)
    if interpolation == "CUBICSPLINE":
        return AnimationChannel(row, path, interpolation, times, keys[:, 1], keys[:, ::2])
    values = normalize_quaternions(keys[:, 0]) if path == "rotation" else keys[:, 0]
    return AnimationChannel(row, path, interpolation, times, values, None)


def _interpolate_hermite(
    start: Doubles, end: Doubles, start_slope: Doubles, end_slope: Doubles, fraction: Doubles
) -> Doubles:
    end_weight, remainder = fraction**2 * (3 - 2 * fraction), 1 - fraction
    slope_terms = fraction * remainder * (remainder * start_slope - fraction * end_slope)
    return (1 - end_weight) * start + end_weight * end + slope_terms


def _interpolate_spherically(start: Doubles, end: Doubles, fraction: Doubles) -> Doubles:
    """Return multiples of the quaternions on the shorter arc. `sinc` is defined for equal ones too."""
    cosines: Doubles = np.einsum("ij,ij->i", start, end)[:, None]
    half_turns: Doubles = np.arccos(np.abs(cosines).clip(0, 1)) / np.pi
    start_weights = (1 - fraction) * np.sinc((1 - fraction) * half_turns)
    end_weights = np.copysign(fraction * np.sinc(fraction * half_turns), cosines)
    rotations: Doubles = start * start_weights + end * end_weights
    return rotations
