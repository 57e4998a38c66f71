"""Sampling of geometry-nodes, particle, vertex and face instances that move relative to their generator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from meshpack.kernels.arrays import Doubles, Integers

from ..arrays import read_column, read_entry_matrices
from ..hierarchy.tree import TreeNode, build_node_tree, list_instancers
from ..scene.context import ExportContext
from .animation_data import DataBlock
from .clip_specs import ClipSpec
from .matrices import compare_matrices, convert_to_meters, invert_affine
from .playback import ClipPlayer
from .time_series import TimeSeries

_MAX_MATRIX_COUNT = 5_000_000
"""Moving instances times samples. Above it they are exported as static, which `verification.py` reports."""
_MAX_JOINT_COUNT = 32_768
"""Likewise for the moving instances outside a hierarchy, which each need a joint with a 16-bit index."""
_PERSISTENT_ID_LENGTH = 8


@dataclass(frozen=True, eq=False)
class _Entries:
    """The rows of `Depsgraph.object_instances`."""

    persistent_ids: NDArray[np.int32]
    matrices: Doubles
    """(n, 4, 4) world matrices, in meters."""


@dataclass(frozen=True, eq=False)
class GeneratedMotion:
    """An instance that moves relative to its generator."""

    node: TreeNode
    local_matrices: TimeSeries


class GeneratedMotionSampler:
    """The scene must be in the idle state. Instances are identified by their index in the dependency graph,
    so none is sampled in a clip that changes their count or order."""

    def __init__(self, export_context: ExportContext, player: ClipPlayer) -> None:
        self._export_context, self._player = export_context, player
        self._has_nodes = export_context.options.transforms == "HIERARCHY"
        has_generators = any(map(_is_generator, player.graph.objects))
        self._nodes = [
            node
            for node in (build_node_tree(export_context).nodes if has_generators else ())
            if node.is_generated
            and node.parent
            and node.parent.entry_index >= 0
            and (self._has_nodes or node.mesh_key)
        ]
        self._rows_by_instancer: dict[DataBlock, list[int]] = {}
        """Indices into `_nodes`, by the object in the scene that generates or instances them."""
        self._is_moving = np.zeros(len(self._nodes), np.bool_)
        self.has_scene_motion = False
        """Whether an instance moves while no action plays."""
        if not self._nodes:
            return
        for row, node in enumerate(self._nodes):
            self._rows_by_instancer.setdefault(_get_scene_instancer(node), []).append(row)
        self._children = np.array([node.entry_index for node in self._nodes], np.intp)
        self._parents = np.array([node.parent.entry_index for node in self._nodes if node.parent], np.intp)
        self._idle_entries = self._read_entries()
        self._idle_matrices = self._compute_local_matrices(self._idle_entries, np.arange(len(self._nodes)))
        self._find_moving_rows()

    def sample_motions(self, clips: Sequence[ClipSpec]) -> list[GeneratedMotion]:
        if not (rows := self._select_rows(clips)):
            return []
        samples: dict[ClipSpec, list[Doubles]] = {clip: [] for clip in rows}
        for clip, entries in self._iterate_entries({clip: range(len(clip.frames)) for clip in rows}):
            samples[clip].append(self._compute_local_matrices(entries, rows[clip]))
            self._mark_moving_rows(entries, rows[clip])

        series: dict[int, TimeSeries] = {}
        for clip, matrices in samples.items():
            if len(matrices) < len(clip.frames) or not np.isfinite(values := np.stack(matrices, 1)).all():
                continue
            for row, node_samples in zip(rows[clip].tolist(), values, strict=True):
                if self._is_moving[row]:
                    previous = series.get(row) or TimeSeries.from_constant(self._idle_matrices[row])
                    series[row] = TimeSeries(
                        (*previous.clips, clip), np.concatenate([previous.values, node_samples])
                    )
        return [GeneratedMotion(self._nodes[row], matrices) for row, matrices in series.items()]

    def _find_moving_rows(self) -> None:
        """Test a few frames of every clip, so that static instances are not read at every frame."""
        catalog = self._player.catalog
        candidates = self._list_affected_rows([*catalog.list_specs(), catalog.probe_spec])
        sample_indices = {
            clip: sorted({(len(clip.frames) - 1) * step // 7 for step in range(8)}) for clip in candidates
        }
        for clip, entries in self._iterate_entries(sample_indices):
            has_motion = self._mark_moving_rows(entries, candidates[clip])
            self.has_scene_motion |= has_motion and clip is catalog.probe_spec

    def _mark_moving_rows(self, entries: _Entries, rows: Integers) -> bool:
        """Return whether any of `rows` differs from its idle local matrix."""
        parents, children = self._parents[rows], self._children[rows]
        rigid_matrices = entries.matrices[parents] @ self._idle_matrices[rows]
        is_moving = ~compare_matrices(rigid_matrices, entries.matrices[children])
        self._is_moving[rows] |= is_moving
        return bool(is_moving.any())

    def _select_rows(self, clips: Sequence[ClipSpec]) -> dict[ClipSpec, Integers]:
        """Within the limits, include the siblings of moving instances, which may move at untested frames."""
        has_moving_sibling = self._is_moving.copy()
        for sibling_rows in self._rows_by_instancer.values():
            has_moving_sibling[sibling_rows] = self._is_moving[sibling_rows].any()
        affected_rows = self._list_affected_rows(clips)
        for is_selected in (has_moving_sibling, self._is_moving):
            selected = {clip: rows[is_selected[rows]] for clip, rows in affected_rows.items()}
            matrix_count = sum(len(clip.frames) * len(rows) for clip, rows in selected.items())
            if matrix_count <= _MAX_MATRIX_COUNT and (
                self._has_nodes or is_selected.sum() <= _MAX_JOINT_COUNT
            ):
                return {clip: rows for clip, rows in selected.items() if len(rows)}
        return {}

    def _list_affected_rows(self, clips: Sequence[ClipSpec]) -> dict[ClipSpec, Integers]:
        return {
            clip: np.sort(np.concatenate([self._rows_by_instancer[obj] for obj in instancers]))
            for clip in clips
            if (instancers := self._rows_by_instancer.keys() & clip.affected)
        }

    def _iterate_entries(
        self, sample_indices: Mapping[ClipSpec, Sequence[int]]
    ) -> Iterator[tuple[ClipSpec, _Entries]]:
        """Omit the samples whose instances differ from those of the idle state."""
        for active_clips in self._player.play_samples(sample_indices):
            entries = self._read_entries()
            if np.array_equal(entries.persistent_ids, self._idle_entries.persistent_ids):
                yield from ((clip, entries) for clip in active_clips)

    def _read_entries(self) -> _Entries:
        entries = self._export_context.context.evaluated_depsgraph_get().object_instances
        matrices = read_entry_matrices(entries)
        return _Entries(
            read_column(entries, "persistent_id", np.int32, _PERSISTENT_ID_LENGTH),
            convert_to_meters(matrices, self._export_context.meters_per_unit),
        )

    def _compute_local_matrices(self, entries: _Entries, rows: Integers) -> Doubles:
        parents, children = self._parents[rows], self._children[rows]
        matrices: Doubles = invert_affine(entries.matrices[parents]) @ entries.matrices[children]
        return matrices


def _is_generator(obj: DataBlock) -> bool:
    return obj.instance_type in ("VERTS", "FACES") or any(
        modifier.type in ("NODES", "PARTICLE_SYSTEM") for modifier in obj.modifiers
    )


def _get_scene_instancer(node: TreeNode) -> DataBlock:
    assert node.parent
    return next(iter(list_instancers(node.parent)), node.parent.obj)
