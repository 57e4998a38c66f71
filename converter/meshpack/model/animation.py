"""A scene's skeleton and animation clips."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Doubles, Floats, Integers

Property = Literal["translation", "rotation", "scale"]
PROPERTY_WIDTHS: dict[Property, int] = {"translation": 3, "rotation": 4, "scale": 3}
NODE_TRACK_COLUMNS: dict[Property, slice] = {
    "translation": slice(0, 3),
    "rotation": slice(3, 7),
    "scale": slice(7, 10),
}
"""The columns of the left limits of a `NodeTrack`."""
TargetType = Literal["mesh", "node"]


@dataclass(frozen=True)
class Skin:
    """The joints of one armature: a range of the joint table."""

    name: str
    first_joint: int
    joint_count: int

    @property
    def joints(self) -> range:
        return range(self.first_joint, self.first_joint + self.joint_count)


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A table of joints, for both bones and animated objects. Parents precede their children.

    Joint 0 is the world and never moves, so static meshes can share a pipeline with skinned ones.
    A vertex is posed by the weighted sum of `world_matrix @ inverse_bind` over its joints.
    """

    names: tuple[str, ...]
    parents: NDArray[np.int32]
    """(joint_count,) joint indices; -1 for a root."""
    translation: Floats
    """(joint_count, 3). With `rotation` and `scale`, the rest pose relative to the parent."""
    rotation: Floats
    """(joint_count, 4) unit quaternions, as x, y, z, w."""
    scale: Floats
    """(joint_count, 3)"""
    inverse_bind: Floats
    """(joint_count, 4, 4), from mesh space to joint space."""
    skins: tuple[Skin, ...] = ()
    """In ascending order, without overlap. Joint 0 and the joints of rigid objects are in no skin."""

    @cached_property
    def joint_skins(self) -> Integers:
        """(joint_count,) indices into `skins`; -1 for a joint in no skin."""
        skins = np.full(len(self.names), -1, np.intp)
        for index, skin in enumerate(self.skins):
            skins[skin.joints] = index
        return skins

    @cached_property
    def unprefixed_names(self) -> tuple[str, ...]:
        """The names without the prefix 'SKIN/' that distinguishes the equal bone names of two skins."""
        return tuple(
            name if skin < 0 else name.removeprefix(f"{self.skins[skin].name}/")
            for name, skin in zip(self.names, self.joint_skins.tolist(), strict=True)
        )


WORLD_SKELETON = Skeleton(
    names=("world",),
    parents=np.array([-1], np.int32),
    translation=np.zeros((1, 3), np.float32),
    rotation=np.array([[0, 0, 0, 1]], np.float32),
    scale=np.ones((1, 3), np.float32),
    inverse_bind=np.eye(4, dtype=np.float32)[None],
)
"""The skeleton of a rig whose clips have only node tracks."""


@dataclass(frozen=True, eq=False)
class Steps:
    """The discontinuities of a track.

    From sample `samples[k] - 1`, the track interpolates toward `left_limits[k]`, and then jumps to its value
    at sample `samples[k]`. For a held key, the left limit equals the value of the previous sample.
    """

    samples: Integers
    """(step_count,) strictly ascending sample indices, each at least 1."""
    left_limits: Floats
    """(step_count, width)"""

    def select_columns(self, columns: slice) -> "Steps":
        return Steps(self.samples, self.left_limits[:, columns])


@dataclass(frozen=True, eq=False)
class JointTrack:
    joint: int
    property: Property
    values: Floats
    """(sample_count, 3 or 4), or one row if constant."""
    steps: Steps | None = None


@dataclass(frozen=True, eq=False)
class MorphTrack:
    morph: int
    """A row of the scene's `MorphTable`."""
    values: Floats
    """(sample_count, 1) weights, or one row if constant."""
    steps: Steps | None = None


@dataclass(frozen=True, eq=False)
class NodeTrack:
    """Replaces a node's local matrix with `base_matrix @ translation @ rotation @ scale`."""

    node: int
    translation: Floats
    """(sample_count, 3), or one row if constant; likewise `rotation`, with 4 columns, and `scale`."""
    rotation: Floats
    scale: Floats
    base_matrix: Doubles
    """(4, 4), constant. It holds the shear that Blender's parent inverse matrix can introduce."""
    steps: Steps | None = None
    """Its left limits have 10 columns: translation, rotation and scale."""


@dataclass(frozen=True, eq=False)
class VisibilityTrack:
    """Shows and hides all instances of a mesh, or the instance of one node without its children."""

    target_type: TargetType
    target: int
    is_initially_visible: bool
    toggle_samples: Integers
    """The strictly ascending sample indices, each at least 1, at which visibility is inverted."""


@dataclass(frozen=True)
class ClipEvent:
    name: str
    time: float
    """In seconds from the start of the clip."""


@dataclass(frozen=True, eq=False)
class Clip:
    """Sample `i` is at `i / sample_rate` seconds. A property without a track keeps its rest value."""

    name: str
    sample_rate: float
    sample_count: int
    joint_tracks: tuple[JointTrack, ...] = ()
    morph_tracks: tuple[MorphTrack, ...] = ()
    node_tracks: tuple[NodeTrack, ...] = ()
    """Sorted by node, with at most one per node."""
    visibility_tracks: tuple[VisibilityTrack, ...] = ()
    events: tuple[ClipEvent, ...] = ()
    """Sorted by time."""
    is_looping: bool = False
    root_motion: Floats | None = None
    """(sample_count, 3): the world-space displacement that was removed from a joint's motion."""
    root_motion_steps: Steps | None = None

    @property
    def joint_and_morph_tracks(self) -> tuple[JointTrack | MorphTrack, ...]:
        return *self.joint_tracks, *self.morph_tracks

    @property
    def duration(self) -> float:
        return (self.sample_count - 1) / self.sample_rate


@dataclass(frozen=True, eq=False)
class Rig:
    skeleton: Skeleton
    clips: tuple[Clip, ...] = ()
    hidden_meshes: tuple[int, ...] = ()
    """The meshes that only a clip's visibility track shows, in ascending order; likewise `hidden_nodes`."""
    hidden_nodes: tuple[int, ...] = ()

    def get_hidden_targets(self, target_type: TargetType) -> tuple[int, ...]:
        return self.hidden_meshes if target_type == "mesh" else self.hidden_nodes

    def list_visibility_targets(self, target_type: TargetType) -> set[int]:
        """Return the meshes or nodes that are hidden at rest or have a visibility track."""
        tracks = (track for clip in self.clips for track in clip.visibility_tracks)
        tracked = {track.target for track in tracks if track.target_type == target_type}
        return tracked.union(self.get_hidden_targets(target_type))

    def find_clip_skin(self, clip: Clip) -> int:
        """Return the only skin that `clip` animates, or -1. Varying tracks take precedence."""
        joint_skins = self.skeleton.joint_skins
        for tracks in [track for track in clip.joint_tracks if len(track.values) > 1], clip.joint_tracks:
            if skins := {int(joint_skins[track.joint]) for track in tracks} - {-1}:
                return skins.pop() if len(skins) == 1 else -1
        return -1
