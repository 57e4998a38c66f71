"""An upper bound on how far a change to a clip moves any vertex.

A skinned vertex is a convex combination of its joints' transforms of it, so its error is at most the largest
error at the corners of the boxes around the vertices of those joints.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...kernels.arrays import Doubles, Floats, Integers
from ...kernels.matrices import accumulate_parent_matrices, compose_matrices, transform_bounds
from ...model.animation import PROPERTY_WIDTHS, Clip, Skeleton
from ...model.scene import Scene
from ...transforms.pose import sample_clip

_CORNER_SIDES = np.array(list(np.ndindex(2, 2, 2)), np.bool_)
_EMPTY_JOINT_RADIUS = 0.05
"""A joint without vertices, such as a socket, is measured at this fraction of its model's size."""
_MAX_BLOCK_MATRIX_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class SkinBounds:
    """A model is everything that one root joint moves, and its size is the diagonal of its box at rest."""

    skeleton: Skeleton
    corners: Doubles
    """(joint_count, 4, 8) homogeneous corners of the box around each joint's vertices, in joint space."""
    model_sizes: Doubles
    """(joint_count,)"""
    morph_extents: Doubles
    """For each morph target, its longest delta as a fraction of its mesh's diagonal."""


def compute_skin_bounds(scene: Scene, skeleton: Skeleton) -> SkinBounds:
    joint_count = len(skeleton.names)
    skinning = sample_clip(skeleton, None, 0).matrices.astype(np.float64)
    low, high = np.full((joint_count, 3), np.inf), np.full((joint_count, 3), -np.inf)
    for joints, lows, highs in (
        *_iterate_vertex_boxes(scene, joint_count),
        *_iterate_attachment_boxes(scene, skinning),
    ):
        np.minimum.at(low, joints, lows)
        np.maximum.at(high, joints, highs)
    has_vertices = (low <= high).all(axis=1)

    roots = np.arange(joint_count)
    for joint, parent in enumerate(skeleton.parents.tolist()):
        roots[joint] = roots[parent] if parent > 0 else joint
    model_low, model_high = np.full_like(low, np.inf), np.full_like(high, -np.inf)
    rest_low, rest_high = transform_bounds(np.array([low, high])[:, has_vertices], skinning[has_vertices])
    np.minimum.at(model_low, roots[has_vertices], rest_low)
    np.maximum.at(model_high, roots[has_vertices], rest_high)
    sizes = np.linalg.norm(np.maximum(model_high - model_low, 0), axis=1)[roots]
    sizes[sizes == 0] = scene.space.scale

    corners = np.ones((joint_count, 4, 8))
    corners[:, :3] = np.where(_CORNER_SIDES.T, high[..., None], low[..., None])
    corners[has_vertices] = skeleton.inverse_bind[has_vertices] @ corners[has_vertices]
    radii = _EMPTY_JOINT_RADIUS * sizes / compute_axis_scales(compute_rest_matrices(skeleton))
    corners[~has_vertices, :3] = np.where(_CORNER_SIDES.T, 1, -1) * radii[~has_vertices, None, None]
    return SkinBounds(skeleton, corners, sizes, _compute_morph_extents(scene))


def compute_rest_matrices(skeleton: Skeleton) -> Doubles:
    """Return the (joint_count, 4, 4) world matrices of the rest pose."""
    world_matrices: Doubles = _compute_world_matrices(skeleton, None, np.arange(1))[0]
    return world_matrices


def compute_axis_scales(matrices: Doubles) -> Doubles:
    """Return the length of the longest axis of each of the (n, 4, 4) `matrices`, or 1 if that is zero."""
    scales = np.linalg.norm(matrices[:, :3, :3], axis=1).max(axis=1)
    return np.where(scales > 0, scales, 1)


def measure_clip_error(bounds: SkinBounds, source: Clip, reduced: Clip) -> float:
    """Return the largest error at any sample of `source`, as a fraction of the size of the model.

    `reduced` has the same tracks, at the same sample rate or at one that divides it.
    """
    error, block_size = 0.0, max(_MAX_BLOCK_MATRIX_COUNT // len(bounds.corners), 1)
    for start in range(0, source.sample_count, block_size):
        samples = np.arange(start, min(start + block_size, source.sample_count))
        positions = samples * float(max(reduced.sample_count - 1, 1)) / max(source.sample_count - 1, 1)
        differences = _compute_world_matrices(bounds.skeleton, source, samples)
        differences -= _compute_world_matrices(bounds.skeleton, reduced, positions)
        distances = np.linalg.norm(differences[..., :3, :] @ bounds.corners, axis=2).max(axis=2)
        morph_errors = np.zeros(len(samples))
        for expected, actual in zip(source.morph_tracks, reduced.morph_tracks, strict=True):
            weight_errors = _sample_values(expected.values, samples) - _sample_values(
                actual.values, positions
            )
            morph_errors += np.abs(weight_errors[:, 0]) * bounds.morph_extents[expected.morph]
        error = float(np.maximum(error, ((distances / bounds.model_sizes).max(axis=1) + morph_errors).max()))
    return error


def _sample_values(values: Floats, positions: Doubles | Integers) -> Doubles:
    """Interpolate (n, width) `values` at fractional sample `positions`."""
    previous = np.minimum(positions.astype(np.intp), len(values) - 1)
    start, end = values[previous].astype(np.float64), values[np.minimum(previous + 1, len(values) - 1)]
    interpolated: Doubles = start + (end - start) * (positions % 1)[:, None]
    return interpolated


def _compute_world_matrices(skeleton: Skeleton, clip: Clip | None, positions: Doubles | Integers) -> Doubles:
    """Return (len(positions), joint_count, 4, 4) matrices."""
    local = {
        name: np.tile(getattr(skeleton, name).astype(np.float64), (len(positions), 1, 1))
        for name in PROPERTY_WIDTHS
    }
    for track in clip.joint_tracks if clip else ():
        local[track.property][:, track.joint] = _sample_values(track.values, positions)
    matrices = compose_matrices(local["translation"], local["rotation"], local["scale"])
    accumulate_parent_matrices(matrices, skeleton.parents)
    return matrices


def _iterate_vertex_boxes(scene: Scene, joint_count: int) -> Iterator[tuple[Integers, Doubles, Doubles]]:
    """Yield joints, and for each the box that any one morph target can move a vertex of that joint within."""
    for geometry in scene.geometries:
        low = high = positions = geometry.attributes["position"].astype(np.float64)
        for deltas in geometry.morph_deltas:
            low, high = (
                np.minimum(low, positions + deltas.position),
                np.maximum(high, positions + deltas.position),
            )
        for joints in geometry.iterate_weighted_joints():
            vertices, slots = np.nonzero((joints > 0) & (joints < joint_count))
            yield joints[vertices, slots].astype(np.intp), low[vertices], high[vertices]


def _iterate_attachment_boxes(scene: Scene, skinning: Doubles) -> Iterator[tuple[Integers, Doubles, Doubles]]:
    """Yield the boxes of the meshes that nodes attach to joints, as if they were skinned."""
    nodes = scene.nodes
    if not nodes.hierarchy or not (attachments := nodes.hierarchy.attachments):
        return
    joints = np.full(len(nodes) + 1, -1, np.intp)
    for node, parent in enumerate(nodes.parents.tolist()):
        joints[node] = attachments[node].joint if node in attachments else joints[parent]
    rows = np.flatnonzero((joints[:-1] >= 0) & (nodes.meshes >= 0))
    matrices = np.linalg.pinv(skinning)[joints[rows]] @ nodes.world_matrices[rows]
    low, high = transform_bounds(np.array(scene.compute_mesh_bounds())[:, nodes.meshes[rows]], matrices)
    yield joints[rows], low, high


def _compute_morph_extents(scene: Scene) -> Doubles:
    extents = []
    for mesh in np.flatnonzero(np.diff(scene.morph_offsets)).tolist():
        view = scene.meshes[mesh]
        diagonal = float(np.linalg.norm(np.ptp(view.attributes["position"], axis=0))) or scene.space.scale
        extents += [float(np.linalg.norm(morph.position, axis=1).max()) / diagonal for morph in view.morphs]
    return np.array(extents, np.float64)
