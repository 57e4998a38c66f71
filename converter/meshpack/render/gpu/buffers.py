"""The vertex stage's buffers: an asset's constant geometry, and the pose and camera of the current frame."""

import math
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Doubles, Floats, Integers
from ..asset import RenderAsset
from ..draw_list import DrawList
from ..frame_pose import FramePose
from ..projection import Viewpoint, Viewport, compute_view_matrix
from .pipelines import create_bind_group, get_frame_layout

_FRAME_UNIFORM_BYTES = 128
_DRAW_ITEM_BYTES = 160
_JOINT_BYTES = 48
_MIN_BUFFER_BYTES = 48
"""A binding must hold at least one element of its array."""


class AssetBuffers:
    def __init__(self, device: wgpu.GPUDevice, asset: RenderAsset) -> None:
        self._device, self._asset = device, asset
        self._written_pose: FramePose | None = None
        packed, deltas = asset.packed, asset.deformation.deltas
        item_count = int(packed.draw_records["instance_count"].sum(dtype=np.int64))
        joint_count = len(packed.rig.skeleton.names) if packed.rig else 1
        decodes = [packed.decodes[attribute.name] for attribute in packed.layout.attributes]
        self._vertices = self._upload_array(packed.vertex_buffer, "VERTEX")
        self._indices = self._upload_array(np.asarray(packed.index_buffer), "INDEX")
        self._frame_uniforms = self._create_buffer(_FRAME_UNIFORM_BYTES, "UNIFORM")
        self._draw_items = self._create_buffer(_DRAW_ITEM_BYTES * item_count, "STORAGE")
        self._draw_order = self._create_buffer(4 * item_count, "STORAGE")
        self._joint_matrices = self._create_buffer(_JOINT_BYTES * joint_count, "STORAGE")
        self._morph_weights = self._create_buffer(4 * len(packed.morphs.weights), "STORAGE")
        resources: list[object] = [
            self._frame_uniforms,
            self._upload_array(
                np.array([(decode.scale, decode.offset) for decode in decodes], "f4"), "UNIFORM"
            ),
            self._draw_items,
            self._draw_order,
            self._joint_matrices,
            self._morph_weights,
            self._upload_array(deltas.row_offsets, "STORAGE"),
            self._upload_array(deltas.records, "STORAGE"),
        ]
        self._bind_group = create_bind_group(device, get_frame_layout(device), resources)

    def bind_buffers(self, encoder: wgpu.GPURenderBundleEncoder) -> None:
        packed = self._asset.packed
        encoder.set_bind_group(0, self._bind_group)
        encoder.set_index_buffer(self._indices, packed.indices.dtype.name)
        for stream_index, offset in enumerate(packed.stream_offsets):
            encoder.set_vertex_buffer(stream_index, self._vertices, offset)

    def write_frame(
        self, pose: FramePose, draw_order: Integers, camera: Viewpoint, size: tuple[int, int]
    ) -> None:
        """Upload the camera, the draw order, and whatever differs from the previous pose."""
        self._write_array(self._frame_uniforms, _serialize_camera(camera, size))
        self._write_array(self._draw_order, draw_order.astype(np.uint32))
        previous_pose, self._written_pose = self._written_pose, pose
        if previous_pose is None or previous_pose.draw_list is not pose.draw_list:
            self._write_array(self._draw_items, self._serialize_draw_items(pose.draw_list))
        if previous_pose is not pose and pose.joint_matrices is not None:
            self._write_array(self._joint_matrices, pose.joint_matrices[:, :3])
        if previous_pose is not pose and pose.morph_weights is not None:
            self._write_array(self._morph_weights, pose.morph_weights)

    def _serialize_draw_items(self, draw_list: DrawList) -> Floats:
        """Return (item_count, 10, 4): an array of the shader's `DrawItem` struct."""
        item_meshes = draw_list.packed.draw_records["mesh"][draw_list.draw_indices]
        records = np.zeros((len(item_meshes), 10, 4), np.float32)
        records[:, :3] = draw_list.matrices
        records[:, 3:9, :3] = draw_list.direction_matrices.reshape(-1, 6, 3)
        records[draw_list.is_mirrored, 3:6] *= -1
        records[:, 3, 3] = np.where(draw_list.is_mirrored, -1, 1)
        records[:, 9, :3] = draw_list.centers
        records.view(np.int32)[:, 9, 3] = self._asset.deformation.deltas.mesh_row_bases[item_meshes]
        return records

    def _create_buffer(self, size: int, usage: str) -> wgpu.GPUBuffer:
        limit_name = "max-storage-buffer-binding-size" if usage == "STORAGE" else "max-buffer-size"
        if size > (limit := self._device.limits[limit_name]):
            raise MeshpackError(
                f"{usage.lower()} buffer of {size:,} bytes exceeds {limit_name} ({limit:,} bytes)",
                "Use 'meshpack preview', which needs no GPU",
                code="gpu-buffer-too-large",
            )
        return self._device.create_buffer(size=max(size, _MIN_BUFFER_BYTES), usage=f"{usage}|COPY_DST")

    def _upload_array(self, array: NDArray[Any], usage: str) -> wgpu.GPUBuffer:
        buffer = self._create_buffer(array.nbytes, usage)
        self._write_array(buffer, array)
        return buffer

    def _write_array(self, buffer: wgpu.GPUBuffer, array: NDArray[Any]) -> None:
        if array.size:
            self._device.queue.write_buffer(buffer, 0, np.ascontiguousarray(array).reshape(-1).view(np.uint8))


def _serialize_camera(camera: Viewpoint, size: tuple[int, int]) -> Floats:
    """Return the shader's `FrameUniforms` struct."""
    viewport = camera.create_viewport(size)
    flags = [math.copysign(1, np.linalg.det(camera.rotation)), viewport.is_orthographic, 0, 0]
    return np.vstack(
        [compute_view_matrix(camera), _compute_projection_matrix(viewport), flags], dtype=np.float32
    )


def _compute_projection_matrix(viewport: Viewport) -> Doubles:
    """Return (4, 4): view space to clip space, with depth 1 at the near plane and 0 at the far plane."""
    (center_x, center_y), near, far = viewport.principal_point, viewport.near, viewport.far
    if viewport.is_orthographic:
        z_row, w_row = np.array([0, 0, 1, far]) / (far - near), np.array([0, 0, 0, 1])
    else:
        slope = near / (far - near)
        z_row, w_row = np.array([0, 0, slope, near * (1 + slope)]), np.array([0, 0, -1, 0])
    x_row = (np.array([viewport.focal_length, 0, 0, 0]) + center_x * w_row) * 2 / viewport.width - w_row
    y_row = (np.array([0, viewport.focal_length, 0, 0]) - center_y * w_row) * 2 / viewport.height + w_row
    return np.array([x_row, y_row, z_row, w_row])
