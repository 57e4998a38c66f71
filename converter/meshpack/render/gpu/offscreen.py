"""GPU rendering to an array, without a window."""

import numpy as np

from ...kernels.arrays import Bytes
from ..frame_pose import FramePose
from ..projection import Viewpoint
from .renderer import GpuRenderer


def render_offscreen(
    renderer: GpuRenderer, pose: FramePose, camera: Viewpoint, size: tuple[int, int]
) -> Bytes:
    """Return a (height, width, 3) sRGB image. `size` is (width, height)."""
    device, (width, height) = renderer.device, size
    target = device.create_texture(
        size=(width, height, 1), format="rgba8unorm-srgb", usage="RENDER_ATTACHMENT|COPY_SRC"
    )
    renderer.render_frame(pose, camera, target)
    data = device.queue.read_texture({"texture": target}, {"bytes_per_row": 4 * width}, target.size)
    return np.frombuffer(data, np.uint8).reshape(height, width, 4)[:, :, :3]
