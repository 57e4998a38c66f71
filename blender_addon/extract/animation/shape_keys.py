"""Conversion of shape keys to morph targets, measured on the evaluated mesh so that modifiers apply."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from meshpack.kernels.arrays import Floats, Indices
from meshpack.kernels.vectors import dot_rows

from ..arrays import open_object_mesh, read_floats, read_indices, read_positions
from ..scene.context import ExportContext
from .animation_data import DataBlock
from .dependency_graph import DependencyGraph, batch_disjoint
from .undo import UndoStack


@dataclass(frozen=True, eq=False)
class ShapeKeyTarget:
    """The effect of one shape key at weight 1, in object space."""

    name: str
    position_deltas: Floats
    """(point_count, 3), or (corner_count, 3) if `is_per_corner`."""
    is_per_corner: bool
    """Whether the key separates corners of one point, for example by moving it off a Mirror plane."""
    normals: Floats
    """(corner_count, 3) absolute normals; zero where Blender's normal is degenerate."""


@dataclass(frozen=True, eq=False)
class _EvaluatedShape:
    positions: Floats
    """(point_count, 3)"""
    corner_points: Indices
    normals: Floats
    """(corner_count, 3)"""

    @property
    def corner_positions(self) -> Floats:
        return self.positions.take(self.corner_points, axis=0)

    def has_same_topology(self, other: "_EvaluatedShape") -> bool:
        return len(self.positions) == len(other.positions) and np.array_equal(
            self.corner_points, other.corner_points
        )


def list_morph_key_blocks(obj: DataBlock) -> list[Any]:
    """Return the shape keys that become morph targets: those that are relative, unmuted and not the basis."""
    key = getattr(obj.data, "shape_keys", None)
    if not key or not key.use_relative:
        return []
    return [
        key_block for key_block in key.key_blocks if key_block != key.reference_key and not key_block.mute
    ]


@contextmanager
def zero_shape_keys(objects: Sequence[DataBlock]) -> Iterator[None]:
    """Set all shape keys of `objects` to 0, mute their drivers, and widen their ranges to include [0, 1]."""
    with UndoStack() as undo:
        for obj in objects:
            key_blocks = list_morph_key_blocks(obj)
            animation_data = key_blocks and obj.data.shape_keys.animation_data
            for driver in animation_data.drivers if animation_data else ():
                undo.set_attribute(driver, "mute", True)
            for key_block in key_blocks:
                undo.set_attribute(key_block, "slider_min", min(key_block.slider_min, 0))
                undo.set_attribute(key_block, "slider_max", max(key_block.slider_max, 1))
                undo.set_attribute(key_block, "value", 0)  # Restored before the slider range can clamp it.
        yield


def read_shape_key_targets(
    export_context: ExportContext, graph: DependencyGraph, objects: Sequence[DataBlock]
) -> dict[DataBlock, list[ShapeKeyTarget]]:
    """Return the targets of every object. Call it inside `zero_shape_keys(objects)`.

    A depsgraph update takes time proportional to the scene size, so independent objects share each update.
    """
    key_blocks = {obj: blocks for obj in objects if (blocks := list_morph_key_blocks(obj))}
    targets: dict[DataBlock, list[ShapeKeyTarget]] = {obj: [] for obj in objects}
    base_shapes = _evaluate_shapes(export_context, {obj: blocks[0] for obj, blocks in key_blocks.items()}, 0)
    objects_by_key: dict[DataBlock, list[DataBlock]] = {}
    for obj in key_blocks:
        objects_by_key.setdefault(obj.data.shape_keys, []).append(obj)

    for keys in batch_disjoint({key: graph.find_dependents([key]) for key in objects_by_key}):
        key_blocks_by_index: dict[int, dict[DataBlock, Any]] = {}
        for obj in (obj for key in keys for obj in objects_by_key[key]):
            for index, key_block in enumerate(key_blocks[obj]):
                key_blocks_by_index.setdefault(index, {})[obj] = key_block
        for active_key_blocks in key_blocks_by_index.values():
            measured = _measure_targets(export_context, active_key_blocks, base_shapes)
            for obj, key_block in active_key_blocks.items():
                if obj in measured:
                    targets[obj].append(measured[obj])
                    continue
                export_context.diagnostics.warn(
                    f"shape key '{key_block.name}' skipped: it changes a modifier's output topology",
                    "Disable the topology-dependent modifier, such as Decimate or Remesh",
                    obj.name_full,
                    code="shape-key-changes-topology",
                )
    return targets


def _measure_targets(
    export_context: ExportContext,
    key_blocks: Mapping[DataBlock, Any],
    base_shapes: Mapping[DataBlock, _EvaluatedShape],
) -> dict[DataBlock, ShapeKeyTarget]:
    """Measure one shape key per object. Omit the objects whose vertices have no counterpart in the base."""
    full_shapes = _evaluate_shapes(export_context, key_blocks, 1)
    targets, mismatched = {}, {}
    for obj in full_shapes.keys() & base_shapes.keys():
        base, full = base_shapes[obj], full_shapes[obj]
        if full.has_same_topology(base):
            deltas = full.positions - base.positions
            targets[obj] = ShapeKeyTarget(key_blocks[obj].name, deltas, False, full.normals)
        else:
            mismatched[obj] = key_blocks[obj]
    for obj, half in _evaluate_shapes(export_context, mismatched, 0.5).items():
        if target := _match_changed_topology(key_blocks[obj].name, base_shapes[obj], half, full_shapes[obj]):
            targets[obj] = target
    return targets


def _match_changed_topology(
    name: str, base: _EvaluatedShape, half: _EvaluatedShape, full: _EvaluatedShape
) -> ShapeKeyTarget | None:
    """Build a target if either the corners or the points correspond across weights 0, 0.5 and 1."""
    if _is_linear_motion(base.corner_positions, half.corner_positions, full.corner_positions):
        return ShapeKeyTarget(name, full.corner_positions - base.corner_positions, True, full.normals)
    if not _is_linear_motion(base.positions, half.positions, full.positions):
        return None
    # Only the corners differ, as when Triangulate picks other diagonals: average the normal deltas by point.
    delta_sums = np.zeros_like(full.positions)
    np.add.at(delta_sums, full.corner_points, full.normals)
    np.subtract.at(delta_sums, base.corner_points, base.normals)
    normal_deltas = delta_sums / np.bincount(base.corner_points, minlength=len(delta_sums)).clip(1)[:, None]
    normals = base.normals + normal_deltas.astype(np.float32).take(base.corner_points, axis=0)
    return ShapeKeyTarget(name, full.positions - base.positions, False, normals)


def _is_linear_motion(start: Floats, middle: Floats, end: Floats) -> bool:
    """Equal row counts do not prove that rows correspond, so also require `middle` near the midpoint."""
    if not len(start) == len(middle) == len(end):
        return False
    return bool(np.abs((start + end) / 2 - middle).max() <= 0.05 * np.abs(end - start).max())


def _evaluate_shapes(
    export_context: ExportContext, key_blocks: Mapping[DataBlock, Any], weight: float
) -> dict[DataBlock, _EvaluatedShape]:
    """Evaluate the objects with their `key_blocks` at `weight`. Omit the objects that have no faces."""
    if not key_blocks:
        return {}
    with UndoStack() as undo:
        for key_block in key_blocks.values():
            undo.set_attribute(key_block, "value", weight)
        depsgraph = export_context.context.evaluated_depsgraph_get()
        use_vertex_normals = export_context.options.normals == "VERTEX"
        return {
            obj: shape
            for obj in key_blocks
            if (shape := _read_shape(obj.evaluated_get(depsgraph), use_vertex_normals))
        }


def _read_shape(evaluated_object: DataBlock, use_vertex_normals: bool) -> _EvaluatedShape | None:
    with open_object_mesh(evaluated_object) as mesh:
        if not mesh or not len(mesh.polygons):
            return None
        corner_points = read_indices(mesh, ".corner_vert")
        if use_vertex_normals:
            normals = read_floats(mesh.vertex_normals, "vector", 3).take(corner_points, axis=0)
        else:
            normals = read_floats(mesh.corner_normals, "vector", 3)
        normals[~(dot_rows(normals, normals) > 0.5)] = 0
        return _EvaluatedShape(read_positions(mesh), corner_points, normals)
