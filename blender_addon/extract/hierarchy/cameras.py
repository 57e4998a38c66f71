"""Conversion of Blender cameras."""

import math
from typing import Any

from meshpack.model.components import Camera

from ..scene.context import ExportContext


def read_camera(camera: Any, object_name: str, export_context: ExportContext) -> Camera:
    """The aspect ratio is that of the scene's render resolution, including its pixel aspect."""
    if camera.type not in ("PERSP", "ORTHO"):
        export_context.diagnostics.warn(
            f"camera type {camera.type} is exported as a perspective camera",
            "Set its type to Perspective or Orthographic",
            object_name,
            code="unsupported-camera-type",
        )
    render, meters_per_unit = export_context.scene.render, export_context.meters_per_unit
    aspect_ratio = render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)
    is_orthographic = camera.type == "ORTHO"
    sensor_size = camera.sensor_height if camera.sensor_fit == "VERTICAL" else camera.sensor_width
    # The size of the view along the fitted axis; for a perspective camera, at distance 1.
    extent = camera.ortho_scale * meters_per_unit if is_orthographic else sensor_size / camera.lens
    if camera.sensor_fit == "HORIZONTAL" or (camera.sensor_fit == "AUTO" and aspect_ratio >= 1):
        height, shift = extent / aspect_ratio, (camera.shift_x, camera.shift_y * aspect_ratio)
    else:
        height, shift = extent, (camera.shift_x / aspect_ratio, camera.shift_y)
    return Camera(
        type="orthographic" if is_orthographic else "perspective",
        aspect_ratio=aspect_ratio,
        vertical_fov=0.0 if is_orthographic else 2 * math.atan(height / 2),
        height=height if is_orthographic else 0.0,
        shift=shift,
        near=camera.clip_start * meters_per_unit,
        far=camera.clip_end * meters_per_unit,
    )
