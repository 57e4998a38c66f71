"""GPU adapter selection."""

import wgpu

from ...core.diagnostics import MeshpackError


def request_adapter(surface: wgpu.GPUCanvasContext | None = None) -> wgpu.GPUAdapter:
    """Return an adapter, compatible with `surface` if one is given."""
    try:
        return wgpu.gpu.request_adapter_sync(power_preference="high-performance", canvas=surface)
    except RuntimeError as error:
        raise MeshpackError(
            "no graphics driver is compatible with wgpu",
            "Install a Vulkan, Direct3D 12 or Metal driver, or use 'meshpack preview', which needs no GPU",
            code="no-graphics-driver",
        ) from error
