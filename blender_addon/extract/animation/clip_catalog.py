"""Selection of the clips of a scene: one per action, one per NLA track name, and the timeline."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meshpack.core.diagnostics import Diagnostics, MeshpackError
from meshpack.core.limits import MAX_CLIP_SAMPLES
from meshpack.model.animation import ClipEvent
from meshpack.model.names import NameAllocator

from .actions import ActionBinding, find_clip_bindings
from .animation_data import DataBlock, list_assigned_slots, list_frame_drivers
from .clip_specs import ClipSpec
from .dependency_graph import DependencyGraph
from .discontinuities import add_subframes
from .nla import ActionUse, list_timeline_uses, list_track_uses
from .simulations import find_simulation_start

MAX_SIMULTANEOUS_CLIPS = 32
"""If more objects each play their only action on the timeline, those actions are exported only in `Scene`."""

_FRAME_TOLERANCE = 0.01
"""A last keyframe that exceeds a whole frame by at most this many frames does not add a sample."""
_DEFAULT_TRACK_NAME = re.compile(r"(NlaTrack|\[Action Stash\])(\.\d+)?")


@dataclass(frozen=True, eq=False)
class ClipCatalog:
    action_specs: list[ClipSpec]
    """The clips of actions and of NLA tracks."""
    probe_spec: ClipSpec
    """A few frames of the scene range with no action, to detect motion from drivers and constraints."""
    timeline_spec: ClipSpec | None
    """None if the scene range exceeds `MAX_CLIP_SAMPLES`."""
    requires_timeline: bool
    """Whether the timeline can differ from every action even if `probe_spec` shows no motion."""

    def list_specs(self) -> list[ClipSpec]:
        """Return all specs except `probe_spec`."""
        return [*self.action_specs, *filter(None, [self.timeline_spec])]

    def list_bindings(self) -> list[ActionBinding]:
        return list(dict.fromkeys(binding for spec in self.list_specs() for binding in spec.bindings))


def build_clip_catalog(scene: Any, graph: DependencyGraph, diagnostics: Diagnostics) -> ClipCatalog:
    """Call before any action, NLA setting or time remapping is overridden."""
    bindings_by_clip = list(find_clip_bindings(graph, diagnostics))
    timeline_uses = [use for data_block in graph.data_blocks for use in list_timeline_uses(data_block)]
    dynamic = graph.find_dynamic_data_blocks()
    has_time_remapping = scene.render.frame_map_old != scene.render.frame_map_new
    requires_timeline = (
        find_simulation_start(scene, dynamic) is not None
        or any(map(list_frame_drivers, dynamic))
        or (bool(timeline_uses) and has_time_remapping)
        or not _is_single_action(timeline_uses, [bindings for _, bindings in bindings_by_clip])
    )
    has_valid_range = scene.frame_end - scene.frame_start < MAX_CLIP_SAMPLES

    uses_by_track = _group_tracks_by_name(graph, dict(bindings_by_clip))
    track_specs = [_build_track_spec(scene, graph, name, uses) for name, uses in uses_by_track.items()]
    track_bindings = {spec.name: set(spec.bindings) for spec in track_specs}
    action_specs = [
        _build_action_spec(scene, graph, name, bindings)
        for name, bindings in bindings_by_clip
        if not track_bindings.get(name, set()).issuperset(bindings)
    ]
    if requires_timeline and has_valid_range:
        action_specs = _omit_timeline_actions(scene, action_specs, timeline_uses, diagnostics)
    names = NameAllocator(uses_by_track)
    specs = [*(replace(spec, name=names.claim(spec.name)) for spec in action_specs), *track_specs]

    duration = scene.frame_end - scene.frame_start
    offsets = {min(offset, duration) for offset in (0, 1, 2, duration // 3, duration // 2, duration)}
    probe_frames = tuple(scene.frame_start + offset for offset in sorted(offsets))
    probe_spec = ClipSpec(names.claim("Scene"), (), probe_frames, dynamic, "idle")
    affected = dynamic | graph.find_dependents(use.binding.data_block for use in timeline_uses)
    timeline_spec = (
        _build_timeline_spec(scene, probe_spec.name, timeline_uses, affected) if has_valid_range else None
    )
    return ClipCatalog(specs, probe_spec, timeline_spec, requires_timeline)


def _list_sample_frames(clip_name: str, first_frame: float, last_frame: float) -> tuple[float, ...]:
    sample_count = math.ceil(last_frame - first_frame - _FRAME_TOLERANCE) + 1
    if sample_count > MAX_CLIP_SAMPLES:
        raise MeshpackError(
            f"clip has {sample_count:,} frames: expected at most {MAX_CLIP_SAMPLES:,}",
            "Remove outlying keyframes, or set a shorter frame range",
            clip_name,
            code="clip-too-long",
        )
    return tuple(first_frame + index for index in range(sample_count))


def _build_action_spec(
    scene: Any, graph: DependencyGraph, name: str, bindings: Sequence[ActionBinding]
) -> ClipSpec:
    frames = _list_sample_frames(name, *_get_frame_range(bindings, scene))
    return _build_spec(scene, graph, name, list(map(ActionUse, bindings)), frames)


def _build_track_spec(scene: Any, graph: DependencyGraph, name: str, uses: Sequence[ActionUse]) -> ClipSpec:
    first_frame = min(use.strip.frame_start for use in uses)
    frames = _list_sample_frames(name, first_frame, max(use.strip.frame_end for use in uses))
    return replace(_build_spec(scene, graph, name, uses, frames), source="track")


def _build_spec(
    scene: Any, graph: DependencyGraph, name: str, uses: Sequence[ActionUse], frames: tuple[float, ...]
) -> ClipSpec:
    affected = graph.find_dependents(use.binding.data_block for use in uses)
    markers = [marker for use in uses for marker in _iterate_pose_markers(use, frames[-1])]
    spec = ClipSpec(
        name,
        tuple(dict.fromkeys(use.binding for use in uses)),
        frames,
        affected,
        simulation_start=find_simulation_start(scene, affected),
        events=_build_events(scene, markers, frames[0], frames[-1]),
        is_looping=all(use.binding.slot.action.use_cyclic for use in uses),
    )
    return add_subframes(spec, uses)


def _build_timeline_spec(
    scene: Any, name: str, uses: Sequence[ActionUse], affected: frozenset[DataBlock]
) -> ClipSpec:
    """Clips are sampled without time remapping, so it is applied to the frames."""
    time_scale = scene.render.frame_map_old / scene.render.frame_map_new
    markers = [_Marker(marker.name, marker.frame) for marker in scene.timeline_markers]
    spec = ClipSpec(
        name,
        tuple(dict.fromkeys(use.binding for use in uses)),
        tuple(frame * time_scale for frame in range(scene.frame_start, scene.frame_end + 1)),
        affected,
        "timeline",
        simulation_start=find_simulation_start(scene, affected),
        events=_build_events(scene, markers, scene.frame_start, scene.frame_end),
    )
    return add_subframes(spec, uses)


@dataclass(frozen=True)
class _Marker:
    name: str
    frame: float
    """In scene time."""


def _iterate_pose_markers(use: ActionUse, last_frame: float) -> Iterator[_Marker]:
    for marker in use.binding.slot.action.pose_markers:
        frames = use.map_to_scene_time(np.array([marker.frame], np.float64), last_frame)
        yield from (_Marker(marker.name, frame) for frame in frames[np.isfinite(frames)].tolist())


def _build_events(
    scene: Any, markers: Sequence[_Marker], first_frame: float, last_frame: float
) -> tuple[ClipEvent, ...]:
    sample_rate = get_sample_rate(scene)
    events = {
        ClipEvent(marker.name, (marker.frame - first_frame) / sample_rate)
        for marker in markers
        if first_frame <= marker.frame <= last_frame
    }
    return tuple(sorted(events, key=lambda event: (event.time, event.name)))


def get_sample_rate(scene: Any) -> float:
    """Return the frames per second, rounded as files store them."""
    return float(np.float32(scene.render.fps / scene.render.fps_base))


def _get_frame_range(bindings: Sequence[ActionBinding], scene: Any) -> tuple[float, float]:
    """Return the action's range, or the scene's if only F-curve modifiers (Noise, Generator) animate it."""
    action = bindings[0].slot.action
    fcurves = [fcurve for binding in bindings for fcurve in binding.slot.list_fcurves()]
    has_range = action.use_frame_range or any(len(fcurve.keyframe_points) > 1 for fcurve in fcurves)
    if not has_range and any(fcurve.modifiers for fcurve in fcurves):
        return scene.frame_start, scene.frame_end
    return action.frame_range[0], action.frame_range[1]


def _group_tracks_by_name(
    graph: DependencyGraph, bindings_by_clip: Mapping[str, Sequence[ActionBinding]]
) -> dict[str, list[ActionUse]]:
    """Omit Blender's default names, and a track that only has the name of its action, as after Push Down."""
    uses_by_name: dict[str, list[ActionUse]] = {}
    for data_block in graph.data_blocks:
        animation_data = getattr(data_block, "animation_data", None)
        for track in animation_data.nla_tracks if animation_data else ():
            if not _DEFAULT_TRACK_NAME.fullmatch(track.name) and (uses := list_track_uses(data_block, track)):
                uses_by_name.setdefault(track.name, []).extend(uses)
    return {
        name: uses
        for name, uses in sorted(uses_by_name.items())
        if name not in bindings_by_clip
        or (
            len({use.binding.data_block for use in uses}) > 1
            and not {use.binding for use in uses}.issubset(bindings_by_clip[name])
        )
    }


def _is_single_action(uses: Sequence[ActionUse], clip_bindings: Sequence[Sequence[ActionBinding]]) -> bool:
    """Return whether `uses` are empty or equal one action's clip, apart from a time offset."""
    uses_by_data_block: dict[DataBlock, list[ActionUse]] = {}
    for use in uses:
        uses_by_data_block.setdefault(use.binding.data_block, []).append(use)
    top_uses = [stack[-1] for stack in uses_by_data_block.values()]
    bindings = {use.binding for use in top_uses}
    return not uses or (
        all(use.is_unmodified for use in top_uses)
        and len({use.frame_offset for use in top_uses}) == 1
        and any(bindings == set(candidate) for candidate in clip_bindings)
        and all(map(_is_overridden_by_top, uses_by_data_block.values()))
    )


def _is_overridden_by_top(stack: Sequence[ActionUse]) -> bool:
    """Return whether the last of a data-block's uses replaces the others at every frame."""
    *lower_uses, top = stack
    if not lower_uses:
        return True
    top_channels = _list_channels(top)
    return top.extrapolation == "HOLD" and all(
        use.track != top.track and _list_channels(use) <= top_channels for use in lower_uses
    )


def _list_channels(use: ActionUse) -> set[tuple[str, int]]:
    fcurves = use.binding.slot.list_fcurves()
    return {(fcurve.data_path, fcurve.array_index) for fcurve in fcurves if not fcurve.mute}


def _omit_timeline_actions(
    scene: Any, specs: Sequence[ClipSpec], timeline_uses: Sequence[ActionUse], diagnostics: Diagnostics
) -> list[ClipSpec]:
    """Apply `MAX_SIMULTANEOUS_CLIPS` to the actions that lose nothing by it."""
    active_bindings = {use.binding for use in timeline_uses if not use.strip and use.is_unmodified}
    redundant = {
        spec
        for spec in specs
        if active_bindings.issuperset(spec.bindings)
        and scene.frame_start <= spec.frames[0] <= spec.frames[-1] <= scene.frame_end
        and not (spec.events or spec.is_looping or spec.bindings[0].slot.action.use_fake_user)
        and all(
            not binding.is_armature and len(list_assigned_slots(binding.data_block)) == 1
            for binding in spec.bindings
        )
    }
    if len(redundant) <= MAX_SIMULTANEOUS_CLIPS:
        return list(specs)
    diagnostics.notes.append(
        f"{len(redundant):,} simultaneous actions were exported only as the clip 'Scene'. "
        "Enable Fake User on an action to also export it as a separate clip"
    )
    return [spec for spec in specs if spec not in redundant]
