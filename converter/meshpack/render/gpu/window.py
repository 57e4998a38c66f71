"""Creation of a GLFW window with a wgpu surface."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import glfw
import wgpu
from wgpu.utils.glfw_present_info import get_glfw_present_info

from ...core.diagnostics import MeshpackError
from .adapter import request_adapter

_REMEDY = "Use 'meshpack preview', which needs no window"


@dataclass(frozen=True)
class Window:
    handle: Any
    """The `GLFWwindow` pointer."""
    surface: wgpu.GPUCanvasContext
    device: wgpu.GPUDevice

    def set_size(self, size: tuple[int, int]) -> None:
        glfw.set_window_size(self.handle, *size)


@contextmanager
def open_window(size: tuple[int, int]) -> Iterator[Window]:
    """Create an initially hidden window. `size` is (width, height)."""
    if sys.platform == "linux":
        # GLFW's Wayland probe prints an irrelevant error if this variable is unset.
        os.environ.setdefault("XDG_RUNTIME_DIR", os.devnull)
    with warnings.catch_warnings(action="ignore", category=glfw.GLFWError), ExitStack() as cleanup:
        if not glfw.init():
            raise MeshpackError("cannot open a window: no display is available", _REMEDY, code="no-display")
        cleanup.callback(glfw.terminate)
        glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
        glfw.window_hint(glfw.VISIBLE, False)
        width, height = size
        if not (handle := glfw.create_window(width, height, "meshpack", None, None)):
            cause = f"cannot open a window of {width}x{height} pixels: glfwCreateWindow failed"
            raise MeshpackError(cause, _REMEDY, code="window-creation-failed")

        # wgpu aborts the process if it creates a surface without a driver, or configures one with an
        # incompatible adapter. Request an adapter both before and after creating the surface.
        request_adapter()
        surface = wgpu.gpu.get_canvas_context(get_glfw_present_info(handle))
        cleanup.callback(surface._release)  # Some drivers crash if a surface outlives its window.
        try:
            device = request_adapter(surface).request_device_sync()
            surface.set_physical_size(*glfw.get_framebuffer_size(handle))
            base_format = surface.get_preferred_format(device.adapter).removesuffix("-srgb")
            surface.configure(device=device, format=f"{base_format}-srgb")
            yield Window(handle, surface, device)
        except wgpu.GPUError as error:
            cause = f"graphics driver error: {error}".rstrip(".\n")
            raise MeshpackError(cause, _REMEDY, code="graphics-driver-error") from error
