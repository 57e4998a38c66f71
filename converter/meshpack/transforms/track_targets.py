"""Binding of another file's morph, node and visibility tracks to a model by name."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ..core.diagnostics import Diagnostics
from ..core.formatting import format_count
from ..model.animation import Clip, MorphTrack, NodeTrack, TargetType, VisibilityTrack
from ..model.packed import Packed
from ..model.scene import Scene

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_MIRRORED_SUFFIX = re.compile(r"\.mirrored(\.\d+)?$")
_CORRECTIVE_NAME = re.compile(r"Corrective\d+(\.\d+)?")


@dataclass(frozen=True)
class TrackTargets:
    """The names of the rows that a file's tracks refer to. A mirrored copy has the name of its original."""

    mesh_names: Sequence[str] = ()
    instanced_meshes: frozenset[int] = frozenset()
    morph_keys: Sequence[tuple[str, str]] = ()
    """The mesh name and the target name of each row of the morph table."""
    node_names: Sequence[str] = ()
    node_parents: Sequence[int] | None = None
    """None without a hierarchy."""

    def get_parent_name(self, node: int) -> str | None:
        parent = self.node_parents[node] if self.node_parents else -1
        return self.node_names[parent] if parent >= 0 else None


def list_track_targets(model: Scene | Packed) -> TrackTargets:
    mesh_names = [_MIRRORED_SUFFIX.sub("", name) for name in model.mesh_names]
    if isinstance(model, Scene):
        instanced_meshes, node_names = model.nodes.meshes, model.nodes.names
        first_morphs, morph_counts = (
            model.morph_offsets[:-1],
            model.morph_offsets[1:] - model.morph_offsets[:-1],
        )
    else:
        instanced_meshes = model.draw_records["mesh"][model.draw_records["first_instance"] > 0]
        node_names = model.instances.names if model.nodes is None else model.nodes.names
        first_morphs, morph_counts = model.mesh_records["first_morph"], model.mesh_records["morph_count"]
    morph_meshes = {
        row: name
        for name, first, count in zip(mesh_names, first_morphs.tolist(), morph_counts.tolist(), strict=True)
        for row in range(first, first + count)
    }
    return TrackTargets(
        mesh_names,
        frozenset(instanced_meshes.tolist()),
        [(morph_meshes.get(row, ""), name) for row, name in enumerate(model.morphs.names)],
        node_names,
        model.nodes.parents.tolist() if model.nodes and model.nodes.hierarchy else None,
    )


class TrackBinder:
    """Maps tracks from the rows of `source` to those of `model`, and records the targets without a match."""

    def __init__(self, model: TrackTargets, source: TrackTargets) -> None:
        self._model, self._source = model, source
        self._morphs = _group_values((key, row) for row, key in enumerate(model.morph_keys))
        source_meshes, self._model_meshes = set(source.mesh_names), set(model.mesh_names)
        self._unmatched_mesh_morphs = _group_values(
            (name, row) for row, (mesh, name) in enumerate(model.morph_keys) if mesh not in source_meshes
        )
        self._nodes = _group_values((name, node) for node, name in enumerate(model.node_names))
        self._meshes = _group_values((name, mesh) for mesh, name in enumerate(model.mesh_names))
        self._unbound_names: dict[str, dict[str, None]] = {}
        self._reparented_names: list[str] = []

    def bind_tracks(self, clip: Clip) -> Clip:
        """Return `clip` with the morph, node and visibility tracks that have a target in the model."""
        return replace(
            clip,
            morph_tracks=self._bind_morph_tracks(clip.morph_tracks),
            node_tracks=self._bind_node_tracks(clip.node_tracks),
            visibility_tracks=self._bind_visibility_tracks(clip.visibility_tracks),
        )

    def report_warnings(self, diagnostics: Diagnostics) -> None:
        for track_type, names in self._unbound_names.items():
            cause = f"skipped the {track_type} tracks of {format_count(len(names), 'target')}"
            remedy = "Use the same names in both files"
            if track_type == "corrective":
                cause += ", whose weights are valid only for the file that they were fitted for"
                remedy = "Export the clips together with the model"
            else:
                cause += " that the model lacks"
            if track_type == "node" and self._model.node_parents is None:
                remedy = "Export the model with --transforms hierarchy"
            diagnostics.warn(cause, remedy, next(iter(names)), code="unbound-tracks")
        if self._reparented_names:
            cause = "the node has different parents in the model and in the clips, so its pose may be wrong"
            remedy = "Give it the same parent in both files"
            diagnostics.warn(cause, remedy, self._reparented_names[0], code="node-parent-mismatch")

    def _bind_morph_tracks(self, tracks: Sequence[MorphTrack]) -> tuple[MorphTrack, ...]:
        """The tracks of a mesh that the model lacks bind by target name to meshes that the source lacks."""
        bound_tracks: dict[int, MorphTrack] = {}
        for track in tracks:
            mesh, name = key = self._source.morph_keys[track.morph]
            rows = (
                self._morphs.get(key) if mesh in self._model_meshes else self._unmatched_mesh_morphs.get(name)
            )
            if _CORRECTIVE_NAME.fullmatch(name):
                self._record_unbound("corrective", f"{mesh}/{name}")
            elif not rows:
                self._record_unbound("morph", f"{mesh}/{name}")
            else:
                for row in rows:
                    bound_tracks.setdefault(row, replace(track, morph=row))
        return tuple(bound_tracks[row] for row in sorted(bound_tracks))

    def _bind_node_tracks(self, tracks: Sequence[NodeTrack]) -> tuple[NodeTrack, ...]:
        bound_tracks: dict[int, NodeTrack] = {}
        for track in tracks:
            name = self._source.node_names[track.node]
            if self._model.node_parents is None or name not in self._nodes:
                self._record_unbound("node", name)
                continue
            for node in self._nodes[name]:
                bound_tracks.setdefault(node, replace(track, node=node))
                if self._model.get_parent_name(node) != self._source.get_parent_name(track.node):
                    self._reparented_names.append(name)
        return tuple(bound_tracks[node] for node in sorted(bound_tracks))

    def _bind_visibility_tracks(self, tracks: Sequence[VisibilityTrack]) -> tuple[VisibilityTrack, ...]:
        bound_tracks: dict[tuple[TargetType, int], VisibilityTrack] = {}
        for track in tracks:
            is_mesh = track.target_type == "mesh"
            name = (self._source.mesh_names if is_mesh else self._source.node_names)[track.target]
            target_type: TargetType = "mesh"
            targets = self._meshes.get(name, [])
            if not (is_mesh and track.target in self._source.instanced_meshes):
                # The track is of one object, which is either a mesh in world space or a node.
                targets = [mesh for mesh in targets if mesh not in self._model.instanced_meshes]
                if not targets:
                    target_type, targets = "node", self._nodes.get(name, [])
            if not targets:
                self._record_unbound("visibility", name)
            for target in targets:
                bound_track = replace(track, target_type=target_type, target=target)
                bound_tracks.setdefault((target_type, target), bound_track)
        return tuple(bound_tracks[key] for key in sorted(bound_tracks))

    def _record_unbound(self, track_type: str, name: str) -> None:
        self._unbound_names.setdefault(track_type, {})[name] = None


def _group_values(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    groups: dict[Key, list[Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
