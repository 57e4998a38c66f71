"""The difference between Blender's vertices and an exported mesh's, taken back through its skinning.

Vector fields and matrices have the shapes of `kernels/vector_fields.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meshpack.kernels.arrays import Doubles, Floats, Integers
from meshpack.kernels.low_rank import NEGLIGIBLE_ERROR, compute_max_lengths
from meshpack.kernels.matrices import compute_cofactors, compute_determinants
from meshpack.kernels.remap import find_first_positions
from meshpack.kernels.vector_fields import (
    blend_matrices,
    normalize_field,
    solve_displacements,
    transform_points,
    transform_vectors,
)
from meshpack.model.corners import CornerMesh

from .evaluated_frames import EvaluatedFrame

_ROUNDING_ERROR = 1e-5
"""The smallest tolerance, as a fraction of the largest coordinate. Blender computes in float32."""
_MIN_RELATIVE_SIZE = 0.25
"""The tolerance shrinks with a pose's bounding box, down to this fraction of the bind pose's."""


@dataclass(frozen=True, eq=False)
class Residuals:
    """Consecutive frames, scaled so that a displacement of length 1 causes at most the tolerated error."""

    tolerances: Doubles
    """(frame_count,), in meters."""
    scales: Doubles
    """(frame_count,): the factors that were applied to `positions` and `normals`."""
    fixed_errors: Doubles
    """(frame_count,): what no morph target can remove, as a multiple of `tolerances`."""
    positions: Floats | None = None
    """A field over the used points. None, like `normals`, if all errors are negligible."""
    normals: Floats | None = None


class ResidualSolver:
    def __init__(self, mesh: CornerMesh, tolerance: float) -> None:
        """`tolerance` is a fraction of the bounding-box diagonal."""
        self._mesh, self._tolerance = mesh, tolerance
        first_corners = find_first_positions(mesh.corner_points, mesh.point_count)
        self.used_points = np.flatnonzero(first_corners < len(mesh.corner_points))
        """The points of the faces. Only those are exported."""
        self._positions = self._select_points(mesh.on_points["position"])
        self._diagonal = float(np.linalg.norm(np.ptp(self._positions, axis=1)))

        self._corner_points: Integers | None = None
        """If normals are per corner, the index of each corner's point in `used_points`."""
        self._normal_corners = first_corners[self.used_points].astype(np.intp)
        """The corner of each normal."""
        if "normal" in mesh.on_points:
            self._normals = self._select_points(mesh.on_points["normal"])
        elif "normal" in mesh.on_corners:
            self._normals = np.ascontiguousarray(mesh.on_corners["normal"].T)
            self._corner_points = self.used_points.searchsorted(mesh.corner_points)
            self._normal_corners = np.arange(len(mesh.corner_points))
        else:
            self._normals = np.empty((3, 0), np.float32)
        self.normal_count = self._normals.shape[1]

        self._point_stretches: Floats = np.ones(1, np.float32)
        """The most that skinning lengthens each point's displacement, relative to the frame's scale."""
        self.joints = np.empty(0, np.intp)
        """The joints that move the mesh, in ascending order. Empty if it has no skin weights."""
        if suffixes := [suffix for suffix in ("", "1") if f"joints{suffix}" in mesh.on_points]:
            joints, weights = (
                np.vstack([self._select_points(mesh.on_points[semantic + suffix]) for suffix in suffixes])
                for semantic in ("joints", "weights")
            )
            self.joints = np.unique(joints[weights > 0]).astype(np.intp)
            is_used = weights.any(axis=1)
            self._slot_weights = weights[is_used]
            self._slot_joints = self.joints.searchsorted(joints[is_used]) % len(self.joints)

    def set_joint_stretches(self, stretches: Doubles) -> None:
        """`stretches` is `compute_stretches` for `joints` and all frames. Call this first."""
        self._point_stretches = (stretches.take(self._slot_joints) * self._slot_weights).sum(
            axis=0, dtype=np.float32
        )

    def compute_residuals(
        self, frames: Sequence[EvaluatedFrame], skin_matrices: Doubles, morph_weights: Doubles
    ) -> Residuals:
        """`skin_matrices` is (frame_count, n, 4, 4), for `joints` or else for the whole mesh.

        `morph_weights` is (frame_count, morph_count).
        """
        object_matrices = np.array([frame.matrix for frame in frames])
        expected = transform_points(
            _transpose_matrices(object_matrices[:, None]),
            np.array([self._select_points(frame.positions) for frame in frames]),
        )
        matrices = _transpose_matrices(skin_matrices)
        if len(self.joints) > 1:
            matrices = blend_matrices(matrices, self._slot_joints, self._slot_weights)
        active_morphs = [
            (morph, weights.astype(np.float32)[:, None, None])
            for morph, weights in zip(self._mesh.morphs, morph_weights.T, strict=True)
            if weights.any()
        ]
        morphed = self._positions[None]
        for morph, weights in active_morphs:
            morphed = morphed + weights * self._select_points(morph.position)
        errors = expected - transform_points(matrices, morphed)

        frame_scales = _compute_frame_scales(_bound_scales(skin_matrices))
        tolerances = self._compute_tolerances(expected, frame_scales)
        scales = frame_scales / tolerances
        relative_errors = compute_max_lengths(errors) / tolerances
        if not relative_errors.max() > NEGLIGIBLE_ERROR:  # This includes NaN, which the caller reports.
            return Residuals(tolerances, scales, relative_errors)

        displacements = solve_displacements(matrices, errors)
        fixed_errors = compute_max_lengths(errors - transform_vectors(matrices, displacements)) / tolerances
        factors = scales.astype(np.float32)[:, None, None]
        normals = self._compute_bind_normals(frames, object_matrices, matrices)
        is_known = normals.any(axis=1, keepdims=True)
        normals -= self._normals
        for morph, weights in active_morphs if self.normal_count else ():
            normals -= weights * morph.normal.take(self._normal_corners, axis=0).T
        return Residuals(
            tolerances,
            scales,
            fixed_errors,
            displacements * factors * self._point_stretches,
            normals * (factors * is_known),
        )

    def expand_positions(self, field: Floats) -> Floats:
        """Convert a (3, used_count) field to (point_count, 3) position deltas."""
        return self._expand_points(field / self._point_stretches)

    def expand_normals(self, field: Floats) -> Floats:
        """Convert a (3, normal_count) field to (corner_count, 3) normal deltas."""
        if self._corner_points is not None:
            return np.ascontiguousarray(field.T)
        if not self.normal_count:
            return np.zeros((len(self._mesh.corner_points), 3), np.float32)
        return self._expand_points(field).take(self._mesh.corner_points, axis=0)

    def _expand_points(self, field: Floats) -> Floats:
        values = np.zeros((self._mesh.point_count, 3), np.float32)
        values[self.used_points] = field.T
        return values

    def _select_points(self, values: Floats) -> Floats:
        """Convert (point_count, width) values to (width, used_count)."""
        is_complete = len(self.used_points) == len(values)
        return np.ascontiguousarray((values if is_complete else values.take(self.used_points, axis=0)).T)

    def _compute_tolerances(self, positions: Floats, frame_scales: Doubles) -> Doubles:
        """Use the smaller diagonal of the pose and of the bind pose, which grows with `frame_scales`."""
        lower, upper = positions.min(axis=2).astype(np.float64), positions.max(axis=2).astype(np.float64)
        sizes = np.linalg.norm(upper - lower, axis=1)
        bind_sizes = self._diagonal * frame_scales
        sizes = np.where(bind_sizes > 0, sizes.clip(_MIN_RELATIVE_SIZE * bind_sizes, bind_sizes), sizes)
        magnitudes = np.maximum(-lower, upper).max(axis=1, initial=1e-12)
        tolerances: Doubles = np.maximum(self._tolerance * sizes, _ROUNDING_ERROR * magnitudes)
        return tolerances

    def _compute_bind_normals(
        self, frames: Sequence[EvaluatedFrame], object_matrices: Doubles, matrices: Floats
    ) -> Floats:
        """Return the unit normals that the inverse transposes of `matrices` map to Blender's."""
        if not self.normal_count:
            return np.empty((len(frames), 3, 0), np.float32)
        if self._corner_points is None:
            normals = np.array([self._select_points(frame.normals) for frame in frames])
        else:
            normals = np.array([frame.normals.T for frame in frames])
            if matrices.shape[3] > 1:
                matrices = matrices[:, :, :3].take(self._corner_points, axis=3)
        signs = np.where(compute_determinants(object_matrices) < 0, -1, 1)
        normal_matrices = (compute_cofactors(object_matrices) * signs[:, None, None]).astype(np.float32)
        normals = transform_vectors(normal_matrices[..., None], normals)
        return normalize_field(transform_vectors(matrices[:, :, :3].swapaxes(1, 2), normals))


def compute_stretches(skin_matrices: Doubles) -> Doubles:
    """Return, for (frame_count, n, 4, 4) matrices, the n largest scales relative to their frame's scale."""
    joint_scales = _bound_scales(skin_matrices)
    frame_scales = _compute_frame_scales(joint_scales)[:, None]
    stretches: Doubles = (joint_scales / np.where(frame_scales > 0, frame_scales, 1)).max(axis=0, initial=1)
    return stretches


def _compute_frame_scales(joint_scales: Doubles) -> Doubles:
    """Return the scale of the whole mesh, which neither stretched nor collapsed joints change."""
    scales: Doubles = np.maximum(np.median(joint_scales, axis=1), joint_scales.max(axis=1).clip(max=1))
    return scales


def _transpose_matrices(matrices: Doubles) -> Floats:
    """Convert (frame_count, n, 4, 4) matrices to (frame_count, 3, 4, n)."""
    return np.ascontiguousarray(np.moveaxis(matrices[:, :, :3], 1, 3), np.float32)


def _bound_scales(matrices: Doubles) -> Doubles:
    """Return an upper bound of the factor by which each matrix lengthens a vector (Gershgorin's theorem)."""
    linear = matrices[..., :3, :3]
    bounds: Doubles = np.sqrt(np.abs(linear.swapaxes(-1, -2) @ linear).sum(axis=-1).max(axis=-1))
    return bounds
