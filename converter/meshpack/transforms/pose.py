"""Sampling of clips, and application of the sampled pose to vertices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.diagnostics import MeshpackError, suggest_choice
from ..kernels.arrays import Doubles, Floats, Integers
from ..kernels.matrices import accumulate_parent_matrices, compose_matrices
from ..kernels.segments import find_segment
from ..kernels.vectors import dot_rows, normalize_vectors
from ..model.animation import NODE_TRACK_COLUMNS, PROPERTY_WIDTHS, Clip, NodeTrack, Rig, Skeleton
from ..model.attributes import SKIN_SETS, get_default_value, get_semantic
from ..model.geometry import Geometry
from ..model.scene import NO_MORPHS, Scene
from .affine import VertexTransform, check_finite_positions
from .pose_nodes import pose_nodes
from .sample_tracks import find_hidden_targets, get_sample_position, interpolate_track
from .select import select_meshes
from .select_nodes import ensure_hierarchy


@dataclass(frozen=True, eq=False)
class Pose:
    """The inputs of a skinning shader at one time."""

    matrices: Floats
    """(joint_count, 4, 4): each joint's world matrix @ its inverse bind matrix."""
    morph_weights: Mapping[int, float]
    """By row of the morph table, for the targets that the clip animates."""
    node_matrices: Mapping[int, Doubles] = field(default_factory=dict)
    """The (4, 4) local matrices of the nodes that the clip animates."""


def pose_scene(scene: Scene, clip_name: str | None, time: float) -> Scene:
    """Return the static scene at `time` seconds into a clip, or in the rest pose if `clip_name` is None.

    Hidden meshes and instances are omitted. Root motion is not added.
    """
    clip = None if clip_name is None else find_clip(scene.rig, clip_name)
    if (rig := scene.rig) is None:
        return apply_pose(scene, None)
    scene = apply_pose(scene, sample_clip(rig.skeleton, clip, time))
    hidden_meshes = find_hidden_targets(rig, clip, time, "mesh")
    hidden_nodes = find_hidden_targets(rig, clip, time, "node")
    return ensure_hierarchy(_remove_hidden_targets(scene, hidden_meshes, hidden_nodes))


def find_clip(rig: Rig | None, name: str) -> Clip:
    clips = rig.clips if rig else ()
    for clip in clips:
        if clip.name == name:
            return clip
    if not clips:
        raise MeshpackError(
            f"unknown clip '{name}': the file has no clips", "Export with --animation", code="no-clips"
        )
    raise MeshpackError(
        f"unknown clip '{name}'", suggest_choice(name, (clip.name for clip in clips)), code="unknown-clip"
    )


def sample_clip(skeleton: Skeleton, clip: Clip | None, time: float) -> Pose:
    """Sample `clip` at `time` seconds, clamped to its duration. Without a clip, return the rest pose."""
    local = {name: getattr(skeleton, name).astype(np.float64) for name in PROPERTY_WIDTHS}
    morph_weights, node_matrices = {}, {}
    if clip:
        sample = get_sample_position(clip, time)
        for track in clip.joint_tracks:
            local[track.property][track.joint] = interpolate_track(track.values, track.steps, sample)
        morph_weights = {
            track.morph: float(interpolate_track(track.values, track.steps, sample)[0])
            for track in clip.morph_tracks
        }
        node_matrices = _sample_node_tracks(clip.node_tracks, sample)

    with np.errstate(over="ignore", invalid="ignore"):
        world = compose_matrices(local["translation"], local["rotation"], local["scale"])
        accumulate_parent_matrices(world, skeleton.parents)
        return Pose((world @ skeleton.inverse_bind).astype(np.float32), morph_weights, node_matrices)


def apply_pose(scene: Scene, pose: Pose | None) -> Scene:
    """Apply morph targets, skinning and node tracks, and drop them. Vertex order and indices are unchanged.

    `pose` is None for a scene without a rig, whose morph targets take their default weights.
    """
    weights = np.array(scene.morphs.weights, np.float32)
    for row, weight in pose.morph_weights.items() if pose else ():
        weights[row] = weight
    geometries = []
    for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            attributes = _apply_morphs(geometry, weights, scene.morph_offsets[meshes])
            if pose and "joints" in attributes:
                _check_joints(geometry, len(pose.matrices), [scene.mesh_names[mesh] for mesh in meshes])
                matrices = blend_joint_matrices(attributes, pose.matrices)
                skin = VertexTransform.from_matrices(matrices, np.arange(geometry.vertex_count + 1))
                attributes = skin.transform_attributes(attributes)
        static = {
            name: values
            for name, values in attributes.items()
            if get_semantic(name) not in ("joints", "weights")
        }
        geometries.append(replace(geometry, attributes=static, morph_deltas=(), is_welded=False))
    nodes = pose_nodes(scene.nodes, pose.node_matrices, pose.matrices) if pose else scene.nodes
    scene = replace(scene, geometries=tuple(geometries), nodes=nodes, morphs=NO_MORPHS, rig=None)
    check_finite_positions(scene, "posing", "Check the scales of the joints")
    return scene


def _sample_node_tracks(tracks: Sequence[NodeTrack], sample: float) -> dict[int, Doubles]:
    if not tracks:
        return {}
    channels = (
        np.array(
            [
                interpolate_track(
                    getattr(track, name), track.steps and track.steps.select_columns(columns), sample
                )
                for track in tracks
            ]
        )
        for name, columns in NODE_TRACK_COLUMNS.items()
    )
    matrices = np.array([track.base_matrix for track in tracks]) @ compose_matrices(*channels)
    return {track.node: matrix for track, matrix in zip(tracks, matrices, strict=True)}


def _remove_hidden_targets(scene: Scene, hidden_meshes: list[int], hidden_nodes: list[int]) -> Scene:
    """A hidden node loses its mesh. A mesh that loses all of its nodes is removed too."""
    if not (hidden_meshes or hidden_nodes):
        return scene
    node_meshes = scene.nodes.meshes.copy()
    node_meshes[hidden_nodes] = -1
    removed = np.union1d(hidden_meshes, np.setdiff1d(scene.nodes.meshes, node_meshes))
    scene = replace(scene, nodes=replace(scene.nodes, meshes=node_meshes))
    return select_meshes(scene, np.setdiff1d(np.arange(scene.mesh_count), removed))


def _apply_morphs(geometry: Geometry, weights: Floats, first_rows: Integers) -> dict[str, Floats]:
    """`first_rows` has the row in `weights` of each segment's first morph target."""
    attributes, vertex_counts = dict(geometry.attributes), np.diff(geometry.vertex_offsets)
    active = [
        (deltas, weights[first_rows + index].repeat(vertex_counts)[:, None])
        for index, deltas in enumerate(geometry.morph_deltas)
        if weights[first_rows + index].any()
    ]
    if not active:
        return attributes
    for name in attributes.keys() & {"position", "normal"}:
        attributes[name] = attributes[name] + sum(getattr(deltas, name) * weight for deltas, weight in active)
    if "normal" in attributes:
        normals = attributes["normal"] = normalize_vectors(
            attributes["normal"], geometry.attributes["normal"]
        )
        if "tangent" in attributes:  # Morph targets have no tangent deltas, so tangents follow the normals.
            tangents = attributes["tangent"][:, :3]
            tangents = normalize_vectors(tangents - normals * dot_rows(tangents, normals)[:, None], tangents)
            attributes["tangent"] = np.hstack([tangents, attributes["tangent"][:, 3:]])
    return attributes


def _check_joints(geometry: Geometry, joint_count: int, mesh_names: Sequence[str]) -> None:
    def format_vertex(vertex: int) -> str:
        segment = find_segment(geometry.vertex_offsets, vertex)
        return f"{mesh_names[segment]}.vertices[{vertex - geometry.vertex_offsets[segment]}]"

    check_joint_indices(geometry.attributes, joint_count, format_vertex)


def check_joint_indices(
    attributes: Mapping[str, Floats], joint_count: int, format_vertex: Callable[[int], str]
) -> None:
    """`format_vertex` returns the location of a row of `attributes`, for the error."""
    for name in [name for name in SKIN_SETS if name in attributes]:
        joints = attributes[name]
        if (is_invalid := (joints < 0) | (joints >= joint_count) | (joints != np.rint(joints))).any():
            raise MeshpackError(
                f"invalid joint index {joints[is_invalid][0]:g}: the skeleton has {joint_count} joints",
                "Export the file again",
                f"{format_vertex(int(is_invalid.any(axis=1).argmax()))}.{name}",
                code="joint-out-of-range",
            )


def blend_joint_matrices(attributes: Mapping[str, Floats], matrices: Floats) -> Floats:
    """Return the (vertex_count, 3, 4) weighted sums of the joint `matrices`."""
    affine = np.ascontiguousarray(matrices[:, :3]).reshape(-1, 12)
    blended = np.zeros((len(attributes["position"]), 12), np.float32)
    for joints_name, weights_name in SKIN_SETS.items():
        if joints_name not in attributes:
            continue
        weights = attributes.get(weights_name, np.array([get_default_value(weights_name, 4)], np.float32))
        for joint_column, weight_column in zip(
            attributes[joints_name].T.astype(np.intp), weights.T, strict=True
        ):
            if weight_column.any():
                blended += affine.take(joint_column, axis=0) * weight_column[:, None]
    return blended.reshape(-1, 3, 4)
