"""Poses of a clip as framing targets. Only the positions of deformed draws are computed on the CPU."""

from dataclasses import replace
from functools import cache

import numpy as np

from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Floats
from ..kernels.segments import compute_segment_bounds
from ..model.animation import Clip
from ..model.packed import Bounds
from ..packing.draws import compute_world_bounds
from .asset import RenderAsset
from .deformation import sample_vertices
from .draw_list import DrawList, build_draw_list
from .frame_pose import FramePose, PoseSampler

_POSE_COUNT = 8
"""The number of evenly spaced poses of a clip that the camera frames."""


def build_framing_targets(asset: RenderAsset, clip: Clip | None) -> tuple[list[DrawList], Bounds]:
    """Return the visible items of poses of `clip`, and the bounds to which all of them are normalized.

    If every item is hidden in every pose, the hidden items are returned.
    """
    if clip is None and asset.is_rest_pose_stored:
        return [build_draw_list(asset.packed)], asset.packed.bounds
    sampler, deformation = PoseSampler(asset, clip), asset.deformation
    times = np.linspace(0, clip.duration, _POSE_COUNT).tolist() if clip else [0.0]
    poses = [sampler.sample_pose(time) for time in times]
    visible_poses = [pose for pose in poses if pose.is_item_visible is None or pose.is_item_visible.any()]
    poses = visible_poses or [replace(pose, is_item_visible=None) for pose in poses]

    is_mesh_deformed = deformation.is_mesh_skinned | deformation.is_mesh_morphed
    deformed_draws = np.flatnonzero(is_mesh_deformed[asset.packed.draw_records["mesh"]])
    samples = sample_vertices(asset.packed, deformed_draws, deformation.attributes, deformation.deltas)
    offsets = samples.vertex_offsets.tolist()
    spans = dict(zip(deformed_draws.tolist(), map(slice, offsets, offsets[1:]), strict=False))

    @cache
    def get_static_positions(draw_index: int) -> Floats:
        return deformation.attributes["position"][asset.packed.find_draw_vertices(draw_index)]

    def build_target(pose: FramePose, bounds: Bounds | None) -> DrawList:
        positions = samples.compute_positions(pose.joint_matrices, pose.morph_weights)
        if not np.isfinite(positions).all():
            cause, remedy = "positions overflow float32 after posing", "Check the scales of the joints"
            raise MeshpackError(cause, remedy, code="position-overflow")
        packed = pose.draw_list.packed
        draws = packed.draw_records.copy()
        draw_bounds = compute_segment_bounds(positions, samples.vertex_offsets)
        draws["bounds_min"][deformed_draws], draws["bounds_max"][deformed_draws] = draw_bounds
        packed = replace(packed, draw_records=draws, bounds=compute_world_bounds(draws, packed.instances))
        draw_list = replace(
            build_draw_list(packed, bounds),
            position_source=lambda draw: (
                positions[spans[draw]] if draw in spans else get_static_positions(draw)
            ),
        )
        return draw_list if pose.is_item_visible is None else draw_list.select_items(pose.is_item_visible)

    first_target = build_target(poses[0], None)
    bounds = first_target.packed.bounds
    return [first_target, *(build_target(pose, bounds) for pose in poses[1:])], bounds
