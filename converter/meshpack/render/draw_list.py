"""Packed draws expanded per instance and transformed to normalized space.

Normalized space has Blender's axes, with the model's bounds inside the unit sphere. The image is therefore
independent of the file's axes, units and distance from the origin, and float32 precision is sufficient.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Doubles, Floats, Integers, Mask, Vector
from ..kernels.matrices import compute_cofactors, compute_determinants
from ..kernels.segments import expand_ranges
from ..model.packed import Bounds, Packed
from ..packing.unpack import decode_vertices

MAX_ITEM_COUNT = 5_000_000
_MAX_EXACT_SUPPORT_COUNT = 32


@dataclass(frozen=True, eq=False)
class DrawList:
    """An item is one instance of one draw. The arrays have one row per item, in file order."""

    packed: Packed
    normalization_matrix: Doubles
    """(3, 4): file coordinates to normalized space."""
    draw_indices: Integers
    """(item_count,): indices into `packed.draws`."""
    instance_indices: Integers
    """(item_count,): indices into `packed.instances`."""
    is_blended: Mask
    """(item_count,)"""
    centers: Floats
    """(item_count, 3): the center of the draw's bounds. Subtracting it first preserves float32 precision."""
    half_extents: Doubles
    """(item_count, 3): the half extents of the draw's bounds."""
    matrices: Doubles
    """(item_count, 3, 4): `position - center` to normalized space."""
    position_source: Callable[[int], Floats] | None = None
    """For `compute_support`: returns a draw's (n, 3) posed positions, which replace those in `packed`."""
    _position_cache: dict[int, Doubles] = field(default_factory=dict)

    @cached_property
    def attributes(self) -> dict[str, Floats]:
        """The decoded vertex attributes, by name."""
        return decode_vertices(self.packed)

    @cached_property
    def direction_matrices(self) -> Doubles:
        """(item_count, 2, 3, 3): the normal matrix and the tangent matrix, each up to a positive factor."""
        tangent_matrices = _normalize_max_abs(self.matrices[:, :, :3])
        normal_matrices = _normalize_max_abs(compute_cofactors(tangent_matrices) * self.handedness_sign)
        return np.stack([normal_matrices, tangent_matrices], axis=1)

    @cached_property
    def is_mirrored(self) -> Mask:
        """(item_count,): whether the instance matrix is a reflection, which only a node track can cause."""
        return compute_determinants(self.matrices) * self.handedness_sign < 0

    @property
    def handedness_sign(self) -> int:
        """1 if the file's coordinate system is right-handed, else -1."""
        return 1 if self.packed.space.handedness == "right" else -1

    def transform_point(self, point: Vector) -> Doubles:
        """Transform `point` from file coordinates to normalized space."""
        transformed: Doubles = self.normalization_matrix @ np.array([*point, 1])
        return transformed

    def select_items(self, is_selected: Mask) -> "DrawList":
        return replace(
            self,
            draw_indices=self.draw_indices[is_selected],
            instance_indices=self.instance_indices[is_selected],
            is_blended=self.is_blended[is_selected],
            centers=self.centers[is_selected],
            half_extents=self.half_extents[is_selected],
            matrices=self.matrices[is_selected],
        )

    def sort_items(self, eye: Doubles, draw_centers: Doubles | None = None) -> Integers:
        """Return item indices in draw order: unblended in file order, then blended from back to front.

        `draw_centers` is (draw_count, 3), in mesh space, and replaces the centers of the draws' bounds.
        """
        blended_items = np.flatnonzero(self.is_blended)
        matrices = self.matrices[blended_items]
        points = matrices[:, :, 3]
        if draw_centers is not None:
            blended_draws = self.draw_indices[blended_items]
            offsets = draw_centers[blended_draws] - self.centers[blended_items]
            points = points + np.einsum("pij,pj->pi", matrices[:, :, :3], offsets)
        distances = np.linalg.norm(points - eye, axis=1)
        back_to_front = blended_items[np.argsort(-distances, kind="stable")]
        return np.concatenate([np.flatnonzero(~self.is_blended), back_to_front])

    def compute_support(self, direction: Doubles) -> float:
        """Return the maximum dot product of `direction` with any vertex in normalized space.

        Branch and bound: each item's bounding box gives an upper bound, and only items that can still hold
        the maximum are evaluated exactly. After `_MAX_EXACT_SUPPORT_COUNT` items, the upper bound is used.
        """
        rows = direction @ self.matrices
        upper_bounds = rows[:, 3] + np.einsum("pi,pi->p", np.abs(rows[:, :3]), self.half_extents)
        support = -np.inf
        for _ in range(min(len(rows), _MAX_EXACT_SUPPORT_COUNT)):
            if upper_bounds[item_index := upper_bounds.argmax()] <= support:
                break
            projections = rows[item_index, :3] @ self._get_centered_positions(item_index)
            support = max(support, projections.max() + rows[item_index, 3])
            upper_bounds[item_index] = -np.inf
        return float(upper_bounds.max(initial=support))

    def _get_centered_positions(self, item_index: np.intp) -> Doubles:
        """Return (3, n): the positions that the item's draw references, relative to its center."""
        draw_index = int(self.draw_indices[item_index])
        if draw_index not in self._position_cache:
            if self.position_source:
                positions = self.position_source(draw_index)
            else:
                positions = self.attributes["position"].take(
                    self.packed.find_draw_vertices(draw_index), axis=0
                )
            self._position_cache[draw_index] = np.subtract(
                positions.T, self.centers[item_index, :, None], dtype=np.float64, order="C"
            )
        return self._position_cache[draw_index]


def build_draw_list(packed: Packed, bounds: Bounds | None = None) -> DrawList:
    """Normalize to `bounds` (default: `packed.bounds`). Poses with equal `bounds` share one space."""
    draws = packed.draw_records
    instance_counts = draws["instance_count"].astype(np.intp)
    if (item_count := instance_counts.sum()) > MAX_ITEM_COUNT:
        raise MeshpackError(
            f"{item_count:,} draw instances exceed the rendering limit of {MAX_ITEM_COUNT:,}",
            "Render a subset of the scene",
            code="too-many-draw-instances",
        )
    draw_indices = np.arange(len(instance_counts)).repeat(instance_counts)
    instance_indices = expand_ranges(draws["first_instance"].astype(np.intp), instance_counts)
    instance_matrices = packed.instances.matrices[instance_indices].astype(np.float64)

    draw_bounds = np.stack([draws["bounds_min"], draws["bounds_max"]], axis=1).astype(np.float64)
    centers = draw_bounds.mean(axis=1).astype(np.float32)
    centered_bounds = draw_bounds - centers[:, None]
    half_extents = np.abs(centered_bounds).max(axis=1)
    instance_matrices[:, :3, 3] += np.einsum(
        "pij,pj->pi", instance_matrices[:, :3, :3], centers[draw_indices]
    )

    bounds = bounds or packed.bounds
    bounds_min, bounds_max = np.array([bounds.min, bounds.max])
    basis = packed.space.axes.T / (np.linalg.norm(bounds_max - bounds_min) / 2 or 1)
    normalization_matrix = np.column_stack([basis, -basis @ (bounds_min + bounds_max) / 2])
    is_material_blended = np.array(
        [material.render_state.alpha_blending for material in packed.materials], np.bool_
    )
    return DrawList(
        packed=packed,
        normalization_matrix=normalization_matrix,
        draw_indices=draw_indices,
        instance_indices=instance_indices,
        is_blended=is_material_blended[draws["material"]][draw_indices],
        centers=centers[draw_indices],
        half_extents=half_extents[draw_indices],
        matrices=normalization_matrix @ instance_matrices,
    )


def _normalize_max_abs(matrices: Doubles) -> Doubles:
    """Scale each nonzero matrix so that its largest absolute element is 1."""
    max_abs = np.abs(matrices).max(axis=(1, 2), keepdims=True)
    scaled: Doubles = matrices / np.where(max_abs > 0, max_abs, 1)
    return scaled
