"""The viewer's event loop. A frame is rendered only when the state or the window has changed."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import glfw
import wgpu

from ...core.diagnostics import MeshpackError
from ..viewer_state import ViewerState
from .renderer import GpuRenderer
from .window import Window

Action = Callable[[ViewerState], None]

_DEGREES_PER_KEY_PRESS = 7.5
_DEGREES_PER_PIXEL = 0.4
_ZOOM_STEP = 1.1
_FRAME_INTERVAL_SECONDS = 1 / 60
_POLL_INTERVAL_SECONDS = 0.25
_KEY_BINDINGS: dict[int, Action] = {
    glfw.KEY_LEFT: lambda state: state.orbit_camera(_DEGREES_PER_KEY_PRESS, 0),
    glfw.KEY_RIGHT: lambda state: state.orbit_camera(-_DEGREES_PER_KEY_PRESS, 0),
    glfw.KEY_UP: lambda state: state.zoom_camera(_ZOOM_STEP),
    glfw.KEY_DOWN: lambda state: state.zoom_camera(1 / _ZOOM_STEP),
    glfw.KEY_HOME: ViewerState.reset_camera,
    glfw.KEY_SPACE: ViewerState.toggle_playback,
    glfw.KEY_N: ViewerState.select_next_clip,
}


class Viewer:
    """Errors in the event loop are passed to `on_error`, and the last valid state remains displayed."""

    def __init__(self, window: Window, state: ViewerState, on_error: Callable[[MeshpackError], None]) -> None:
        self._window, self._state, self._on_error = window, state, on_error
        self._asset, self._pose, self._viewpoint = state.asset, state.pose, state.viewpoint
        self._renderer = GpuRenderer(window.device, state.asset)
        self._pending_actions: deque[Action] = deque()
        self._title, self._cursor_position, self._needs_redraw = "", (0.0, 0.0), True

    def run_event_loop(self) -> None:
        """Run until Esc is pressed or the window is closed."""
        handle = self._window.handle
        glfw.set_key_callback(handle, self._handle_key)
        glfw.set_mouse_button_callback(handle, self._handle_mouse_button)
        glfw.set_cursor_pos_callback(handle, self._handle_cursor_move)
        glfw.set_scroll_callback(handle, self._handle_scroll)
        glfw.set_window_refresh_callback(handle, self._request_redraw)
        glfw.set_framebuffer_size_callback(handle, self._request_redraw)
        glfw.show_window(handle)
        previous_time = time.monotonic()
        while not glfw.window_should_close(handle):
            current_time = time.monotonic()
            self._update_state(current_time - previous_time)
            previous_time = current_time
            if self._needs_redraw:
                self._present_frame()
            is_busy = self._state.is_animating or self._state.is_loading
            interval = _FRAME_INTERVAL_SECONDS if is_busy else _POLL_INTERVAL_SECONDS
            glfw.wait_events_timeout(max(current_time + interval - time.monotonic(), 1e-3))

    def _update_state(self, elapsed_seconds: float) -> None:
        self._pending_actions.appendleft(partial(ViewerState.advance_time, elapsed_seconds=elapsed_seconds))
        self._pending_actions += [ViewerState.poll_worker, self._apply_state_changes]
        while self._pending_actions:
            try:
                self._pending_actions.popleft()(self._state)
            except MeshpackError as error:
                self._on_error(error)

    def _apply_state_changes(self, state: ViewerState) -> None:
        """Update the GPU resources and the window title to match `state`."""
        if self._asset is not state.asset:
            self._asset = state.asset
            self._renderer = GpuRenderer(self._window.device, state.asset)
        has_changed = self._pose is not state.pose or self._viewpoint != state.viewpoint
        if has_changed and self._renderer.asset is state.asset:  # The upload of a new asset can fail.
            self._pose, self._viewpoint, self._needs_redraw = state.pose, state.viewpoint, True
        if self._title != state.title:
            self._title = state.title
            glfw.set_window_title(self._window.handle, self._title)

    def _present_frame(self) -> None:
        surface, size = self._window.surface, glfw.get_framebuffer_size(self._window.handle)
        if min(size) > 0:
            surface.set_physical_size(*size)
            with suppress(wgpu.DrawCancelled):  # The window is hidden or being resized.
                self._renderer.render_frame(self._pose, self._viewpoint, surface.get_current_texture())
                surface.present()
                self._needs_redraw = False

    def _handle_key(self, handle: object, key: int, scancode: int, action: int, modifiers: int) -> None:
        if key == glfw.KEY_ESCAPE and action == glfw.PRESS:
            glfw.set_window_should_close(self._window.handle, True)
        elif key in _KEY_BINDINGS and action != glfw.RELEASE:
            self._pending_actions.append(_KEY_BINDINGS[key])

    def _handle_mouse_button(self, *_: object) -> None:
        self._cursor_position = glfw.get_cursor_pos(self._window.handle)

    def _handle_cursor_move(self, handle: object, x: float, y: float) -> None:
        if glfw.get_mouse_button(self._window.handle, glfw.MOUSE_BUTTON_LEFT) == glfw.PRESS:
            previous_x, previous_y = self._cursor_position
            yaw_delta = (previous_x - x) * _DEGREES_PER_PIXEL
            pitch_delta = (y - previous_y) * _DEGREES_PER_PIXEL
            self._pending_actions.append(lambda state: state.orbit_camera(yaw_delta, pitch_delta))
        self._cursor_position = x, y

    def _handle_scroll(self, handle: object, x_offset: float, y_offset: float) -> None:
        self._pending_actions.append(lambda state: state.zoom_camera(_ZOOM_STEP**y_offset))

    def _request_redraw(self, *_: object) -> None:
        self._needs_redraw = True
