"""Skin weights: selection of the largest influences, and mapping of joint indices to the skeleton."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core.diagnostics import Diagnostics, MeshpackError
from ...core.options import Options
from ...kernels.arrays import Floats, Integers
from ...kernels.segments import compute_offsets, find_segment
from ...model.attributes import format_set_name, sort_attributes
from ...model.geometry import Geometry
from ...model.layout import get_named_attributes
from ...model.scene import Scene
from .elements import EXPORT_REMEDY

_SET_WIDTH = 4
_MAX_INFLUENCES = 8
_NEGLIGIBLE_WEIGHT = 1e-3
"""A smaller dropped weight is not reported."""


def is_skin_attribute(name: str) -> bool:
    return name.startswith(("joints", "weights"))


class InfluenceSelector:
    def __init__(self, options: Options) -> None:
        """An explicit layout overrides `influences`. A static pose uses as many as the model can store."""
        layout_names = get_named_attributes(options.layout)
        if not options.animation or "weights1" in (layout_names or ()):
            self.max_count = _MAX_INFLUENCES
        else:
            self.max_count = int(options.influences) if layout_names is None else _SET_WIDTH
        self._truncated_vertex_count, self._max_dropped_weight = 0, 0.0

    def select_influences(self, attributes: Mapping[str, Floats]) -> dict[str, Floats]:
        """Replace all joint and weight sets with the largest `max_count` weights, normalized.

        A vertex without a positive weight follows its first joint.
        """
        suffixes = [name.removeprefix("joints") for name in attributes if name.startswith("joints")]
        joints = np.hstack([attributes[f"joints{suffix}"] for suffix in suffixes])
        absent_weights = np.zeros_like(attributes["joints"])
        weights = np.hstack([attributes.get(f"weights{suffix}", absent_weights) for suffix in suffixes])
        weights = np.maximum(weights, 0, dtype=np.float64)
        weights[~weights.any(axis=1), 0] = 1
        weights /= weights.sum(axis=1, keepdims=True)

        order = (-weights).argsort(axis=1, kind="stable")
        joints, weights = np.take_along_axis(joints, order, 1), np.take_along_axis(weights, order, 1)
        dropped_weights = weights[:, self.max_count :].sum(axis=1)
        self._truncated_vertex_count += int(np.count_nonzero(dropped_weights > _NEGLIGIBLE_WEIGHT))
        self._max_dropped_weight = max(self._max_dropped_weight, float(dropped_weights.max()))
        joints, weights = joints[:, : self.max_count], weights[:, : self.max_count]
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        other_attributes = {
            name: values for name, values in attributes.items() if not is_skin_attribute(name)
        }
        return other_attributes | self._split_sets(np.where(weights > 0, joints, np.float32(0)), weights)

    def bind_rigid_meshes(self, scene: Scene, mesh_joints: Integers) -> Scene:
        """Give the vertices of every mesh the weight 1 on its entry in `mesh_joints`."""
        geometries = []
        for pool, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True):
            joints = mesh_joints[meshes].astype(np.float32).repeat(np.diff(pool.vertex_offsets))[:, None]
            attributes = {**pool.attributes, **self._split_sets(joints, np.ones_like(joints))}
            geometries.append(
                replace(pool, attributes={name: attributes[name] for name in sort_attributes(attributes)})
            )
        return replace(scene, geometries=tuple(geometries))

    def warn_dropped_weights(self, diagnostics: Diagnostics) -> None:
        if self._truncated_vertex_count:
            cause = (
                f"{self._truncated_vertex_count:,} vertices have more than {self.max_count} influences: "
                f"up to {self._max_dropped_weight:.1%} of a vertex's weight was dropped"
            )
            remedy = "Use --influences 8" if self.max_count < _MAX_INFLUENCES else "Limit the influences to 8"
            diagnostics.warn(cause, remedy, code="influences-dropped")

    def _split_sets(self, joints: Floats, weights: Floats) -> dict[str, Floats]:
        """Pad (n, at most max_count) arrays with zeros, and split them into attributes of four columns."""
        sets = {}
        for semantic, values in ("joints", joints), ("weights", weights):
            padded = np.pad(values, ((0, 0), (0, self.max_count - values.shape[1])))
            for index, columns in enumerate(np.hsplit(padded, self.max_count // _SET_WIDTH)):
                sets[format_set_name(semantic, index)] = np.ascontiguousarray(columns)
        return sets


def remap_joints(scene: Scene, joint_tables: Sequence[Integers], mesh_tables: Integers) -> Scene:
    """Replace indices into a skin's `joints` with skeleton indices. Mesh `i` uses table `mesh_tables[i]`.

    An influence with the weight 0 gets the first joint of the skin.
    """
    table_offsets = compute_offsets([len(table) for table in joint_tables])
    skeleton_joints = np.concatenate(joint_tables).astype(np.float32)
    first_joints = np.minimum.reduceat(skeleton_joints, table_offsets[:-1])

    def remap_pool(pool: Geometry, meshes: Integers) -> Geometry:
        tables = mesh_tables[meshes].repeat(np.diff(pool.vertex_offsets))[:, None]
        starts, counts = table_offsets[tables], np.diff(table_offsets)[tables]
        attributes = dict(pool.attributes)
        for name in [name for name in attributes if name.startswith("joints")]:
            joints = attributes[name]
            if (is_invalid := (joints < 0) | (joints >= counts) | (joints != np.rint(joints))).any():
                vertex = int(is_invalid.any(axis=1).argmax())
                cause = (
                    f"invalid joint index {joints[is_invalid][0]:g}: the skin has {counts[vertex, 0]} joints"
                )
                mesh_name = scene.mesh_names[meshes[find_segment(pool.vertex_offsets, vertex)]]
                raise MeshpackError(cause, EXPORT_REMEDY, mesh_name, code="joint-out-of-range")
            is_used = attributes[name.replace("joints", "weights")] > 0
            used_joints = skeleton_joints[starts + joints.astype(np.intp)]
            attributes[name] = np.where(is_used, used_joints, first_joints[tables])
        return replace(pool, attributes=attributes)

    return replace(scene, geometries=tuple(map(remap_pool, scene.geometries, scene.geometry_meshes)))
