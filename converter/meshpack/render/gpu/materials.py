"""GPU resources of materials. Each material and each mip chain is uploaded once."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import wgpu

from ...model.attributes import format_set_name
from ...model.material import Filter, Material, Texture, Wrap
from ..textures import MipChain, TextureSet
from .pipelines import PipelineKey, TextureBinding, create_bind_group, get_material_layout

_ADDRESS_MODES = {
    "repeat": "repeat",
    "mirror": "mirror-repeat",
    "clamp": "clamp-to-edge",
    "border": "clamp-to-edge",
}


@dataclass(frozen=True)
class GpuMaterial:
    pipeline_key: PipelineKey
    bind_group: wgpu.GPUBindGroup


class MaterialCache:
    def __init__(self, device: wgpu.GPUDevice, textures: TextureSet) -> None:
        self._device = device
        self._textures = textures
        self._materials: dict[Material, GpuMaterial] = {}
        self._texture_views: dict[MipChain, wgpu.GPUTextureView] = {}

    def get_gpu_material(self, material: Material) -> GpuMaterial:
        if material not in self._materials:
            self._materials[material] = self._upload_material(material)
        return self._materials[material]

    def _upload_material(self, material: Material) -> GpuMaterial:
        device = self._device
        # The layout of the shader's `Material` struct, including padding.
        uniforms = [*material.base_color, *material.emission, material.metallic]
        uniforms += [material.roughness, material.normal_scale, material.alpha_cutoff, 0]
        bindings, resources = [], []
        for texture, mip_chain in self._textures.iter_material_textures(material):
            uniforms += _serialize_texture_parameters(texture)
            uv_attribute = format_set_name("uv", texture.uv_set)
            bindings.append(TextureBinding(texture.slot, uv_attribute, has_border=texture.wrap == "border"))
            if mip_chain not in self._texture_views:
                self._texture_views[mip_chain] = _upload_mip_chain(device, mip_chain)
            resources += [self._texture_views[mip_chain], _get_sampler(device, texture.wrap, texture.filter)]
        uniform_buffer = device.create_buffer_with_data(data=np.array(uniforms, np.float32), usage="UNIFORM")
        layout = get_material_layout(device, len(bindings))
        return GpuMaterial(
            PipelineKey(
                render_state=material.render_state,
                is_alpha_tested=material.alpha_cutoff > 0,
                texture_bindings=tuple(bindings),
                color_attribute=material.color_attribute,
                is_unlit=material.unlit,
            ),
            create_bind_group(device, layout, [uniform_buffer, *resources]),
        )


def _upload_mip_chain(device: wgpu.GPUDevice, mip_chain: MipChain) -> wgpu.GPUTextureView:
    level_sizes = mip_chain.level_sizes.T.tolist()
    texture = device.create_texture(
        size=(*level_sizes[0], 1),
        mip_level_count=len(level_sizes),
        format="rgba8unorm-srgb" if mip_chain.is_srgb else "rgba8unorm",
        usage="TEXTURE_BINDING|COPY_DST",
    )
    for level_index, texels in enumerate(np.split(mip_chain.texels, mip_chain.level_offsets[1:])):
        width, height = level_sizes[level_index]
        destination = {"texture": texture, "mip_level": level_index}
        device.queue.write_texture(destination, texels, {"bytes_per_row": 4 * width}, (width, height, 1))
    return texture.create_view()


def _serialize_texture_parameters(texture: Texture) -> list[float]:
    """Return the fields of the shader's `TextureParameters` struct, including padding."""
    channel_mask = [channel == texture.channel for channel in "rgba"]
    return [*texture.transform[:3], 0, *texture.transform[3:], 0, *channel_mask]


@cache
def _get_sampler(device: wgpu.GPUDevice, wrap: Wrap, mag_filter: Filter) -> wgpu.GPUSampler:
    return device.create_sampler(
        address_mode_u=_ADDRESS_MODES[wrap],
        address_mode_v=_ADDRESS_MODES[wrap],
        mag_filter=mag_filter,
        min_filter="linear",
        mipmap_filter="linear",
    )
