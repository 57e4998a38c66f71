"""The corrective morph targets of one mesh, fitted to the frames that Blender evaluates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from meshpack.core.diagnostics import MeshpackError
from meshpack.core.limits import MAX_CORRECTIVE_TARGETS
from meshpack.kernels.arrays import Doubles
from meshpack.kernels.low_rank import Factorization, LowRankApproximator
from meshpack.kernels.threads import MAX_NUMPY_THREADS, map_in_threads
from meshpack.model.mesh import Morph
from meshpack.model.names import NameAllocator

from .animation_data import DataBlock
from .clip_specs import ClipSpec
from .evaluated_frames import EvaluatedFrame, FrameReader, MeshCache
from .joints import WORLD_JOINT, Joint
from .local_transforms import LocalTransform
from .matrices import invert_affine
from .meshes import AnimatedMesh
from .residuals import Residuals, ResidualSolver, compute_stretches
from .time_series import FIRST_SAMPLE_ROW, TimeSeries

_STRETCH_FRAME_COUNT = 256
"""Bounds the memory for the matrices of all joints."""
_MAX_BLOCK_FRAME_COUNT = 32
_BLOCK_ELEMENT_COUNT = 1 << 16
"""Frames are processed in blocks of about this many points and normals, to amortize NumPy's call overhead."""
_MAX_PENDING_BLOCK_COUNT = 16
"""Pending blocks are solved in threads."""


@dataclass(frozen=True)
class FrameError:
    clip: ClipSpec | None
    """None for the poses without a clip."""
    row: int
    """An index into `clip.frames`."""
    distance: float
    """An upper bound for all vertices, in meters. Infinite if the topology differs."""
    tolerance: float


class CorrectiveFitter:
    """Append the rest state, the idle state, and then every frame of each clip in order."""

    def __init__(
        self,
        animated: AnimatedMesh,
        tolerance: float,
        joints: Sequence[Joint],
        transforms: Sequence[LocalTransform],
        has_node: bool,
    ) -> None:
        """If `has_node` is true, a mesh without skin weights is in object space."""
        self.animated = animated
        self.topology_error: FrameError | None = None
        self._reader, self._solver = FrameReader(animated), ResidualSolver(animated.mesh, tolerance)
        point_count, normal_count = len(self._solver.used_points), self._solver.normal_count
        self._approximator = LowRankApproximator(point_count, normal_count, MAX_CORRECTIVE_TARGETS)
        self._block_size = min(
            1 + _BLOCK_ELEMENT_COUNT // (point_count + normal_count), _MAX_BLOCK_FRAME_COUNT
        )
        self._max_pending_count = self._block_size * min(
            _MAX_PENDING_BLOCK_COUNT, _MAX_BLOCK_FRAME_COUNT // self._block_size
        )
        self._has_node = has_node and not len(self._solver.joints)
        indices = self._solver.joints.tolist() or [WORLD_JOINT]
        self._world_matrices = [
            transforms[index].sheared_matrices or joints[index].world_matrices for index in indices
        ]
        self._inverse_bind = np.array([invert_affine(joints[index].bind_matrix) for index in indices])
        socket = animated.instance.socket_joint
        if socket is not None and (sheared := transforms[socket].sheared_matrices):
            exact = joints[socket].world_matrices  # The node has the error of its joint.
            self._world_matrices = [sheared @ exact.with_values(invert_affine(exact.values))]
        if len(indices) > 1:
            self._solver.set_joint_stretches(self._compute_joint_stretches())
        self._clips: list[ClipSpec] = []
        self._pending_frames: list[EvaluatedFrame] = []
        self._next_row = 0
        """Within the last of `_clips`."""
        self._scales: list[Doubles] = []
        self._tolerances: list[Doubles] = []

    def append_frame(
        self, clip: ClipSpec | None, evaluated_object: DataBlock | None, matrix: Doubles, cache: MeshCache
    ) -> None:
        """`evaluated_object` is None if the instance does not exist at this frame."""
        if self.topology_error:
            return
        if clip and clip not in self._clips[-1:]:
            self._process_pending_frames()
            self._clips.append(clip)
            self._next_row = 0
        frame = self._reader.read_frame(evaluated_object, matrix, cache) if evaluated_object else None
        if frame is None:
            self.topology_error = FrameError(clip, self._next_row, math.inf, 0)
            return
        self._pending_frames.append(frame)
        self._next_row += 1
        if len(self._pending_frames) == self._max_pending_count:
            self._process_pending_frames()

    def build_mesh(self) -> tuple[AnimatedMesh, FrameError]:
        """Return the mesh with its corrective targets, and its largest error relative to the tolerance."""
        if self.topology_error:
            return self.animated, self.topology_error
        self._process_pending_frames()
        factorization = self._approximator.factorize()
        frames = [(None, row) for row in range(FIRST_SAMPLE_ROW)] + [
            (clip, row) for clip in self._clips for row in range(len(clip.frames))
        ]
        index = int(factorization.errors.argmax())
        tolerance = float(np.concatenate(self._tolerances)[index])
        worst_clip, worst_row = frames[index]
        error = FrameError(worst_clip, worst_row, float(factorization.errors[index]) * tolerance, tolerance)
        return self._append_targets(factorization), error

    def _append_targets(self, factorization: Factorization) -> AnimatedMesh:
        """Scale each target so that its weight of largest magnitude is 1."""
        scales = np.concatenate(self._scales)
        columns = factorization.weights.T / np.where(scales > 0, scales, 1)
        morphs, morph_weights = list(self.animated.mesh.morphs), dict(self.animated.morph_weights)
        names = NameAllocator(morph_weights)
        for index, weights in enumerate(columns):
            peak = weights[np.abs(weights).argmax()]
            name = names.claim(f"Corrective{index}")
            morph_weights[name] = TimeSeries(tuple(self._clips), weights[:, None] / peak + 0.0)
            morphs.append(
                Morph(
                    name,
                    self._solver.expand_positions(factorization.components[index] * np.float32(peak)),
                    self._solver.expand_normals(factorization.secondary_components[index] * np.float32(peak)),
                    morph_weights[name].rest_value.item(),
                )
            )
        mesh = replace(self.animated.mesh, morphs=tuple(morphs))
        return replace(self.animated, mesh=mesh, morph_weights=morph_weights)

    def _process_pending_frames(self) -> None:
        if not (frames := self._pending_frames):
            return
        clip = self._clips[-1] if self._clips else None
        rows = range(self._next_row - len(frames), self._next_row)
        skin_matrices = self._compute_skin_matrices(clip, rows)
        if self._has_node:
            node_matrices = np.array([frame.matrix for frame in frames])[:, None]
            node_matrices[..., :3, :3] /= self.animated.instance.mesh_binding.matrix[0, 0]  # Meters per unit.
            skin_matrices = skin_matrices @ node_matrices
        morph_weights = _gather_rows(list(self.animated.morph_weights.values()), (1,), clip, rows)[:, :, 0]

        def solve_block(start: int) -> Residuals:
            block = slice(start, start + self._block_size)
            with np.errstate(over="ignore", invalid="ignore"):
                return self._solver.compute_residuals(
                    frames[block], skin_matrices[block], morph_weights[block]
                )

        for residuals in map_in_threads(
            solve_block, range(0, len(frames), self._block_size), MAX_NUMPY_THREADS
        ):
            self._append_residuals(residuals, clip)
        self._pending_frames = []

    def _append_residuals(self, residuals: Residuals, clip: ClipSpec | None) -> None:
        if not np.isfinite(residuals.fixed_errors).all():
            raise MeshpackError(
                "deformed positions contain NaN or infinity" + (f" in clip '{clip.name}'" if clip else ""),
                "Fix the modifier or simulation that computes them",
                self.animated.instance.source.name_full,
                code="non-finite-animation",
            )
        self._scales.append(residuals.scales)
        self._tolerances.append(residuals.tolerances)
        if residuals.positions is None or residuals.normals is None:
            self._approximator.append_negligible_frames(residuals.fixed_errors)
        else:
            self._approximator.append_frames(residuals.positions, residuals.normals, residuals.fixed_errors)

    def _compute_joint_stretches(self) -> Doubles:
        """A stretched bone magnifies the errors of its vertices, so only those need a smaller tolerance."""
        clips = dict.fromkeys(clip for series in self._world_matrices for clip in series.clips)
        blocks: list[tuple[ClipSpec | None, range]] = [(None, range(FIRST_SAMPLE_ROW))]
        for clip in clips:
            rows = range(len(clip.frames))
            blocks += [
                (clip, rows[start : start + _STRETCH_FRAME_COUNT]) for start in rows[::_STRETCH_FRAME_COUNT]
            ]
        stretches: Doubles = np.max(
            [compute_stretches(self._compute_skin_matrices(*block)) for block in blocks], axis=0
        )
        return stretches

    def _compute_skin_matrices(self, clip: ClipSpec | None, rows: range) -> Doubles:
        matrices: Doubles = _gather_rows(self._world_matrices, (4, 4), clip, rows) @ self._inverse_bind
        return matrices


def _gather_rows(
    series_list: Sequence[TimeSeries], value_shape: tuple[int, ...], clip: ClipSpec | None, rows: range
) -> Doubles:
    """Return (len(rows), len(series_list), *value_shape) values. Without `clip`, `rows` index the series."""
    gathered = np.empty((len(rows), len(series_list), *value_shape))
    for index, series in enumerate(series_list):
        values = series.get_clip_samples(clip) if clip else series.values
        gathered[:, index] = values[rows.start : rows.stop] if len(values) > 1 else values
    return gathered
