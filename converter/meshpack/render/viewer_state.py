"""The viewer's state, independent of any window: the asset, the camera and clip playback.

Loading a file and framing a clip take time proportional to the vertex count, so they run on a worker thread.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ..core.diagnostics import MeshpackError, attach_error_path
from ..model.animation import Clip
from ..transforms.pose import find_clip
from .asset import RenderAsset
from .camera import CameraOptions, OrbitCamera, create_camera
from .clip_framing import build_framing_targets
from .frame_pose import FramePose, PoseSampler
from .node_camera import NodeCamera, create_node_camera
from .projection import Viewpoint

_END_HOLD_SECONDS = 0.5
"""How long a clip without the loop flag holds its last pose before it restarts."""
_MAX_SCENE_RADIUS = 100.0
"""In normalized space. It limits the depth range of an orthographic camera in every pose."""

AssetLoader = Callable[[list[Path]], RenderAsset]
"""Loads the asset and appends its dependencies to the given list, also when it raises an error."""


@dataclass(frozen=True)
class _FramedClip:
    sampler: PoseSampler
    home_camera: OrbitCamera


class ViewerState:
    """A method that raises `MeshpackError` leaves the asset, the pose and the camera unchanged.

    With `camera_name`, the view is through that exported camera until the user orbits or zooms.
    """

    def __init__(
        self,
        path: Path,
        load_asset: AssetLoader,
        camera_options: CameraOptions,
        clip_name: str | None,
        camera_name: str | None = None,
    ) -> None:
        self._path, self._load_asset = path, load_asset
        self._camera_options, self._camera_name = camera_options, camera_name
        self._file_signatures: dict[Path, object] = {path: None}
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._job: Future[_FramedClip] | None = None
        self._requested_clip_name, self._has_clip_request = clip_name, False
        self.is_playing = True
        self.reset_camera()
        self._set_pose(self._frame_clip(self._load_and_watch_asset(), clip_name), 0.0)

    @property
    def asset(self) -> RenderAsset:
        return self._framed_clip.sampler.asset

    @property
    def clip(self) -> Clip | None:
        return self._framed_clip.sampler.clip

    @property
    def title(self) -> str:
        clip_label = f"{self.clip.name}{'' if self.is_playing else ' (paused)'}" if self.clip else ""
        file_name = self._path.name.encode(errors="replace").decode()  # The name may contain surrogates.
        return " - ".join(filter(None, [file_name, clip_label, "loading" * self.is_loading, "meshpack"]))

    @property
    def camera(self) -> OrbitCamera:
        """The orbit camera."""
        home_camera = self._framed_clip.home_camera
        return home_camera.apply_orbit(self._yaw_delta, self._pitch_delta).apply_zoom(self._zoom_factor)

    @property
    def viewpoint(self) -> Viewpoint:
        return self.camera if self.node_camera is None or self._has_camera_input else self.node_camera

    @property
    def is_animating(self) -> bool:
        return self.is_playing and self.clip is not None and self.clip.duration > 0

    @property
    def is_loading(self) -> bool:
        return self._job is not None

    def orbit_camera(self, yaw_delta: float, pitch_delta: float) -> None:
        camera, home_camera = self.camera.apply_orbit(yaw_delta, pitch_delta), self._framed_clip.home_camera
        self._yaw_delta, self._pitch_delta = camera.yaw - home_camera.yaw, camera.pitch - home_camera.pitch
        self._has_camera_input = True

    def zoom_camera(self, factor: float) -> None:
        self._zoom_factor = self._framed_clip.home_camera.distance / self.camera.apply_zoom(factor).distance
        self._has_camera_input = True

    def reset_camera(self) -> None:
        self._yaw_delta, self._pitch_delta, self._zoom_factor = 0.0, 0.0, 1.0
        self._has_camera_input = False

    def toggle_playback(self) -> None:
        if self.clip:
            self.is_playing = not self.is_playing
        else:
            self.select_next_clip()

    def select_next_clip(self) -> None:
        """Cycle through the clips, then the rest pose. `poll_worker` completes the change."""
        clip_names = [None, *_get_clip_names(self.asset), None]
        index = clip_names.index(self._requested_clip_name) if self._requested_clip_name in clip_names else 0
        self._requested_clip_name, self._has_clip_request = clip_names[index + 1], True
        self.is_playing = True

    def advance_time(self, elapsed_seconds: float) -> None:
        if self.clip and self.is_animating:
            period = self.clip.duration + (0 if self.clip.is_looping else _END_HOLD_SECONDS)
            self.is_playing = False  # Stays paused if posing fails, so the error is reported once.
            self.set_time((self._time + elapsed_seconds) % period)
            self.is_playing = True

    def set_time(self, time: float) -> None:
        self._set_pose(self._framed_clip, time)

    def poll_worker(self) -> None:
        """Without blocking, apply a finished job, or start one if a dependency or the clip changed.

        A reload preserves orbit and zoom, and the clip and its time if the clip still exists.
        """
        if job := self._job:
            if job.done():
                self._job = None
                framed_clip = job.result()
                clip = framed_clip.sampler.clip
                is_same_clip = clip and self.clip and clip.name == self.clip.name
                self._set_pose(framed_clip, self._time if is_same_clip else 0.0)
            return
        is_stale = any(_read_file_signature(path) != value for path, value in self._file_signatures.items())
        if is_stale or self._has_clip_request:
            current_name = self.clip.name if self.clip else None
            clip_name = self._requested_clip_name if self._has_clip_request else current_name
            self._has_clip_request = False
            self._job = self._executor.submit(self._run_job, None if is_stale else self.asset, clip_name)

    def _run_job(self, asset: RenderAsset | None, clip_name: str | None) -> _FramedClip:
        """Runs on the worker thread, which has exclusive access to `_file_signatures` meanwhile."""
        asset = asset or self._load_and_watch_asset()
        return self._frame_clip(asset, clip_name if clip_name in _get_clip_names(asset) else None)

    def _load_and_watch_asset(self) -> RenderAsset:
        # Read the signatures first, so that a change during loading triggers another reload.
        signatures = {path: _read_file_signature(path) for path in self._file_signatures}
        dependencies: list[Path] = []
        try:
            return self._load_asset(dependencies)
        finally:
            self._file_signatures = {path: _read_file_signature(path) for path in dependencies} | signatures

    def _frame_clip(self, asset: RenderAsset, clip_name: str | None) -> _FramedClip:
        with attach_error_path(self._path):
            if not len(asset.packed.draw_records):
                remedy = "Use 'meshpack preview --show nodes'"
                raise MeshpackError("the file has nodes and no mesh to view", remedy, code="no-mesh-to-view")
            clip = None if clip_name is None else find_clip(asset.packed.rig, clip_name)
            targets, bounds = build_framing_targets(asset, clip)
            home_camera = create_camera(targets, self._camera_options)
            return _FramedClip(PoseSampler(asset, clip, bounds), home_camera)

    def _set_pose(self, framed_clip: _FramedClip, time: float) -> None:
        with attach_error_path(self._path):
            pose, name = framed_clip.sampler.sample_pose(time), self._camera_name
            node_camera = (
                None if name is None else create_node_camera(pose.draw_list, name, _MAX_SCENE_RADIUS)
            )
        self._framed_clip: _FramedClip = framed_clip
        self._time: float = time
        self.pose: FramePose = pose
        self.node_camera: NodeCamera | None = node_camera


def _get_clip_names(asset: RenderAsset) -> list[str]:
    return list(dict.fromkeys(clip.name for clip in asset.packed.rig.clips)) if asset.packed.rig else []


def _read_file_signature(path: Path) -> object:
    """Return an opaque value that changes when the file is modified, replaced, created or deleted."""
    try:
        stat_result = path.stat()
    except (OSError, ValueError):
        return None
    return stat_result.st_mtime_ns, stat_result.st_size, stat_result.st_ino
