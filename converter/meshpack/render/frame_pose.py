"""The data that changes between the frames of a clip. The GPU renderer applies it to the original buffers."""

from dataclasses import dataclass, replace

import numpy as np

from ..kernels.arrays import Doubles, Floats, Integers, Mask
from ..kernels.segments import compute_segment_bounds
from ..model.animation import Clip, Rig
from ..model.packed import Bounds
from ..transforms.pose import Pose, sample_clip
from ..transforms.pose_nodes import pose_nodes
from ..transforms.sample_tracks import find_hidden_targets
from .asset import RenderAsset
from .draw_list import DrawList, build_draw_list


@dataclass(frozen=True, eq=False)
class FramePose:
    draw_list: DrawList
    """It has the original vertices, and the posed nodes and instance matrices."""
    joint_matrices: Floats | None = None
    """(joint_count, 4, 4) skinning matrices; None if no skinning applies."""
    morph_weights: Floats | None = None
    """(morph_count,); None if all are 0."""
    is_item_visible: Mask | None = None
    """(item_count,); None if all are visible."""
    draw_centers: Doubles | None = None
    """(draw_count, 3): the centers of the draws' posed bounds; None if they equal the stored ones."""

    def sort_visible_items(self, eye: Doubles) -> Integers:
        items = self.draw_list.sort_items(eye, self.draw_centers)
        return items if self.is_item_visible is None else items[self.is_item_visible[items]]


class PoseSampler:
    """Samples one clip, or the rest pose if `clip` is None, in time independent of the vertex count.

    The poses equal those of `RenderAsset.evaluate_pose`, and are normalized to `bounds`.
    """

    def __init__(self, asset: RenderAsset, clip: Clip | None = None, bounds: Bounds | None = None) -> None:
        self.asset, self.clip, self._bounds = asset, clip, bounds
        self._bind_draw_list = build_draw_list(asset.packed, bounds)
        self._blended_samples = asset.deformation.blended_samples

    def sample_pose(self, time: float) -> FramePose:
        """`time` is in seconds."""
        packed, draw_list = self.asset.packed, self._bind_draw_list
        if self.clip is None and self.asset.is_rest_pose_stored:
            return FramePose(draw_list)
        morph_weights = np.array(packed.morphs.weights, np.float32)
        joint_matrices = is_item_visible = None
        if rig := packed.rig:
            pose = sample_clip(rig.skeleton, self.clip, time)
            morph_weights[list(pose.morph_weights)] = list(pose.morph_weights.values())
            joint_matrices, draw_list = pose.matrices, self._pose_instances(pose)
            is_item_visible = self._find_visible_items(rig, time)
        return FramePose(
            draw_list=draw_list,
            joint_matrices=joint_matrices,
            morph_weights=morph_weights if morph_weights.any() else None,
            is_item_visible=is_item_visible,
            draw_centers=self._compute_draw_centers(joint_matrices, morph_weights),
        )

    def _pose_instances(self, pose: Pose) -> DrawList:
        packed = self.asset.packed
        if packed.nodes is None or packed.instance_nodes is None:
            return self._bind_draw_list
        if (nodes := pose_nodes(packed.nodes, pose.node_matrices, pose.matrices)) is packed.nodes:
            return self._bind_draw_list
        matrices, has_node = packed.instances.matrices.copy(), packed.instance_nodes >= 0
        matrices[has_node] = nodes.world_matrices[packed.instance_nodes[has_node]]
        instances = replace(packed.instances, matrices=matrices)
        return build_draw_list(replace(packed, nodes=nodes, instances=instances), self._bounds)

    def _find_visible_items(self, rig: Rig, time: float) -> Mask | None:
        hidden_meshes = find_hidden_targets(rig, self.clip, time, "mesh")
        hidden_nodes = find_hidden_targets(rig, self.clip, time, "node")
        if not (hidden_meshes or hidden_nodes):
            return None
        packed, draw_list = self.asset.packed, self._bind_draw_list
        item_meshes, item_nodes = (
            packed.draw_records["mesh"][draw_list.draw_indices],
            draw_list.instance_indices,
        )
        if packed.instance_nodes is not None:  # Otherwise the targets are instance indices.
            item_nodes = packed.instance_nodes[item_nodes]
        return ~(np.isin(item_meshes, hidden_meshes) | np.isin(item_nodes, hidden_nodes))

    def _compute_draw_centers(self, joint_matrices: Floats | None, morph_weights: Floats) -> Doubles | None:
        if (samples := self._blended_samples) is None:
            return None
        draws = self.asset.packed.draw_records
        centers: Doubles = (draws["bounds_min"].astype(np.float64) + draws["bounds_max"]) / 2
        positions = samples.compute_positions(joint_matrices, morph_weights)
        with np.errstate(over="ignore", invalid="ignore"):
            centers[samples.draw_indices] = compute_segment_bounds(positions, samples.vertex_offsets).mean(
                axis=0
            )
        return centers
