"""GPU rendering of an asset. Its packed buffers are uploaded once, and posed by the vertex shader."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import wgpu

from ...kernels.arrays import Integers, Mask
from ...kernels.segments import find_run_offsets
from ..asset import RenderAsset
from ..frame_pose import FramePose
from ..light_rig import BACKGROUND_COLOR
from ..projection import Viewpoint
from .buffers import AssetBuffers
from .materials import MaterialCache
from .pipelines import DEPTH_FORMAT, SAMPLE_COUNT, VertexStageKey, get_render_pipeline


@dataclass(frozen=True)
class _DrawCall:
    draw_index: int
    first_instance: int
    """An index into the draw order buffer."""
    instance_count: int
    is_mirrored: bool


@dataclass(frozen=True)
class _BundleKey:
    calls: tuple[_DrawCall, ...]
    color_format: str
    has_skinning: bool
    has_morphing: bool


class GpuRenderer:
    """Owns the GPU resources of one asset."""

    def __init__(self, device: wgpu.GPUDevice, asset: RenderAsset) -> None:
        self.asset, self.device = asset, device
        material_cache = MaterialCache(device, asset.textures)
        self._materials = [material_cache.get_gpu_material(material) for material in asset.packed.materials]
        self._buffers = AssetBuffers(device, asset)
        self._bundles: dict[_BundleKey, wgpu.GPURenderBundle] = {}

    def render_frame(self, pose: FramePose, camera: Viewpoint, target: wgpu.GPUTexture) -> None:
        """`target` must have an sRGB format, so that blending and the MSAA resolve are in linear space."""
        draw_order = pose.sort_visible_items(camera.eye)
        self._buffers.write_frame(pose, draw_order, camera, (target.width, target.height))
        is_mirrored = pose.draw_list.is_mirrored[draw_order] != (np.linalg.det(camera.rotation) < 0)
        bundles = self._get_bundles(pose, draw_order, is_mirrored, target.format)

        color_view, depth_view = _get_attachments(self.device, target.size, target.format)
        color_ops = {"load_op": "clear", "clear_value": (*BACKGROUND_COLOR, 1), "store_op": "discard"}
        depth_ops = {"depth_load_op": "clear", "depth_clear_value": 0.0, "depth_store_op": "discard"}
        encoder = self.device.create_command_encoder()
        render_pass = encoder.begin_render_pass(
            color_attachments=[{"view": color_view, "resolve_target": target.create_view(), **color_ops}],
            depth_stencil_attachment={"view": depth_view, **depth_ops},
        )
        render_pass.execute_bundles(bundles)
        render_pass.end()
        self.device.queue.submit([encoder.finish()])

    def _get_bundles(
        self, pose: FramePose, draw_order: Integers, is_mirrored: Mask, color_format: str
    ) -> list[wgpu.GPURenderBundle]:
        """Return the unblended and the blended draw calls. Each list is recorded again only if it changed.

        Every wgpu call releases the GIL, so a call per draw would also stall behind the loader's thread.
        """
        draw_indices = pose.draw_list.draw_indices[draw_order]
        run_offsets = find_run_offsets(draw_indices, is_mirrored) if len(draw_order) else np.zeros(1, np.intp)
        starts = run_offsets[:-1]
        columns = draw_indices[starts], starts, np.diff(run_offsets), is_mirrored[starts]
        calls = tuple(map(_DrawCall, *(column.tolist() for column in columns)))
        unblended_count = np.count_nonzero(~pose.draw_list.is_blended[draw_order[starts]])
        keys = [
            _BundleKey(
                pass_calls, color_format, pose.joint_matrices is not None, pose.morph_weights is not None
            )
            for pass_calls in (calls[:unblended_count], calls[unblended_count:])
        ]
        self._bundles = {key: self._bundles.get(key) or self._record_bundle(key) for key in keys if key.calls}
        return list(self._bundles.values())

    def _record_bundle(self, key: _BundleKey) -> wgpu.GPURenderBundle:
        packed, deformation = self.asset.packed, self.asset.deformation
        encoder = self.device.create_render_bundle_encoder(
            color_formats=[key.color_format], depth_stencil_format=DEPTH_FORMAT, sample_count=SAMPLE_COUNT
        )
        self._buffers.bind_buffers(encoder)
        bound_state = None
        for call in key.calls:
            draw = packed.draws[call.draw_index]
            vertex_key = VertexStageKey(
                is_skinned=key.has_skinning and bool(deformation.is_mesh_skinned[draw.mesh]),
                is_morphed=key.has_morphing and bool(deformation.is_mesh_morphed[draw.mesh]),
                is_mirrored=call.is_mirrored,
            )
            if bound_state != (draw.material, vertex_key):
                bound_state, material = (draw.material, vertex_key), self._materials[draw.material]
                pipeline = get_render_pipeline(
                    self.device,
                    key.color_format,
                    packed.layout,
                    packed.space,
                    material.pipeline_key,
                    vertex_key,
                )
                encoder.set_pipeline(pipeline)
                encoder.set_bind_group(1, material.bind_group)
            encoder.draw_indexed(
                draw.index_count, call.instance_count, draw.first_index, draw.base_vertex, call.first_instance
            )
        return encoder.finish()


@lru_cache(maxsize=1)
def _get_attachments(
    device: wgpu.GPUDevice, size: tuple[int, ...], color_format: str
) -> list[wgpu.GPUTextureView]:
    """Return the multisampled color and depth attachments."""
    return [
        device.create_texture(
            size=size, format=texture_format, sample_count=SAMPLE_COUNT, usage="RENDER_ATTACHMENT"
        ).create_view()
        for texture_format in (color_format, DEPTH_FORMAT)
    ]
