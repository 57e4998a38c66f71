"""The search for the coarsest sample rate and quantization of each clip that meet the tolerance."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...core.diagnostics import Diagnostics
from ...kernels.arrays import Doubles
from ...kernels.quantize import round_to_binary_grid
from ...model.animation import Clip, JointTrack, MorphTrack, Property
from ...model.scene import Scene
from .skin_error import (
    SkinBounds,
    compute_axis_scales,
    compute_rest_matrices,
    compute_skin_bounds,
    measure_clip_error,
)

Track = TypeVar("Track", JointTrack, MorphTrack)

_SAMPLE_STRIDES = (8, 6, 5, 4, 3, 2)
_STEP_FACTORS = tuple(2 ** (-exponent / 2) for exponent in range(-1, 16))
_MAX_UNITLESS_STEP = 2.0**-10
"""Rotations, scales and weights also affect normals, and whatever a program attaches to a joint."""
_MIN_RELATIVE_STEP = 2.0**-20
"""`--compress` stores a track as integers only if its values are at most 2^22 steps from zero."""


def reduce_clips(scene: Scene, tolerance: float, diagnostics: Diagnostics) -> Scene:
    """Move no vertex by more than `tolerance` times its model's size. Node tracks are left unchanged."""
    if scene.rig is None or not any(clip.joint_tracks or clip.morph_tracks for clip in scene.rig.clips):
        return scene
    bounds = compute_skin_bounds(scene, scene.rig.skeleton)
    sensitivities = _estimate_sensitivities(bounds)
    clips, errors = zip(
        *(_reduce_clip(clip, bounds, sensitivities, tolerance) for clip in scene.rig.clips), strict=True
    )
    diagnostics.notes.append(f"max clip error {max(errors):.3g} of the model's size (at the skin)")
    return replace(scene, rig=replace(scene.rig, clips=clips))


def _estimate_sensitivities(bounds: SkinBounds) -> dict[Property, Doubles]:
    """Return, for each joint, the relative error at rest that a unit change of each property causes."""
    skeleton, world = bounds.skeleton, compute_rest_matrices(bounds.skeleton)
    points, radii = (world @ bounds.corners)[:, :3], np.zeros(len(world))
    joints = ancestors = np.arange(len(world))
    while len(joints):
        distances = np.linalg.norm(points[joints] - world[ancestors, :3, 3:], axis=1).max(axis=1)
        np.maximum.at(radii, ancestors, distances)
        parents = skeleton.parents[ancestors]
        joints, ancestors = joints[parents >= 0], parents[parents >= 0].astype(np.intp)
    parent_scales = np.append(compute_axis_scales(world), 1)[skeleton.parents]
    local_scales = np.abs(skeleton.scale).max(axis=1)
    return {
        "translation": parent_scales / bounds.model_sizes,
        "rotation": 2 * radii / bounds.model_sizes,
        "scale": radii / np.where(local_scales > 0, local_scales, 1) / bounds.model_sizes,
    }


def _reduce_clip(
    source: Clip, bounds: SkinBounds, sensitivities: dict[Property, Doubles], tolerance: float
) -> tuple[Clip, float]:
    """Return the reduced clip and its error; `source` itself if no quantization meets `tolerance`."""
    clip = _lower_sample_rate(source, bounds, tolerance / 2)
    for factor in _STEP_FACTORS:
        budget = tolerance * factor
        joint_tracks = tuple(
            _quantize_track(
                track, budget, sensitivities[track.property][track.joint], track.property != "translation"
            )
            for track in clip.joint_tracks
        )
        morph_tracks = tuple(
            _quantize_track(track, budget, bounds.morph_extents[track.morph], True)
            for track in clip.morph_tracks
        )
        reduced = replace(clip, joint_tracks=joint_tracks, morph_tracks=morph_tracks)
        if (error := measure_clip_error(bounds, source, reduced)) <= tolerance:
            return reduced, error
    return source, 0.0


def _lower_sample_rate(clip: Clip, bounds: SkinBounds, tolerance: float) -> Clip:
    """Keep every n-th sample. A clip in which anything else refers to samples keeps its rate."""
    has_steps = any(track.steps for track in clip.joint_and_morph_tracks)
    if has_steps or clip.node_tracks or clip.visibility_tracks or clip.root_motion is not None:
        return clip
    interval_count = clip.sample_count - 1
    for stride in _SAMPLE_STRIDES:
        sample_rate = clip.sample_rate / stride
        # A rate that float32 rounds would change the duration.
        if not interval_count or interval_count % stride or float(np.float32(sample_rate)) != sample_rate:
            continue
        reduced = replace(
            clip,
            sample_rate=sample_rate,
            sample_count=interval_count // stride + 1,
            joint_tracks=tuple(replace(track, values=track.values[::stride]) for track in clip.joint_tracks),
            morph_tracks=tuple(replace(track, values=track.values[::stride]) for track in clip.morph_tracks),
        )
        if _has_aligned_rotations(reduced) and measure_clip_error(bounds, clip, reduced) <= tolerance:
            return reduced
    return clip


def _has_aligned_rotations(clip: Clip) -> bool:
    rotations = (track.values for track in clip.joint_tracks if track.property == "rotation")
    return all(((values[1:] * values[:-1]).sum(axis=1) >= 0).all() for values in rotations)


def _quantize_track(track: Track, budget: float, sensitivity: float, is_unitless: bool) -> Track:
    """`sensitivity` is the error that a unit change of the values causes, in the units of `budget`."""
    step = budget / sensitivity if sensitivity > 0 else _MAX_UNITLESS_STEP
    step = min(step, _MAX_UNITLESS_STEP) if is_unitless else step
    min_step = _MIN_RELATIVE_STEP * max(float(np.abs(track.values).max()), _MIN_RELATIVE_STEP)
    if track.steps is None and np.ptp(track.values, axis=0).max() <= step / 2:
        return replace(track, values=round_to_binary_grid(track.values[:1], max(step / 16, min_step)))
    step = max(step, min_step)
    steps = track.steps and replace(
        track.steps, left_limits=round_to_binary_grid(track.steps.left_limits, step)
    )
    return replace(track, values=round_to_binary_grid(track.values, step), steps=steps)
