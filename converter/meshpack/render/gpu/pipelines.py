"""Render pipelines and bind group layouts, cached by vertex layout, `PipelineKey` and `VertexStageKey`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import wgpu
from jinja2 import StrictUndefined, Template

from ...codegen import generate_code
from ...model.attributes import SKIN_SETS
from ...model.layout import Layout
from ...model.material import RenderState, Slot
from ...model.space import Space
from ...model.vertex_formats import VertexFormat
from .. import light_rig

SAMPLE_COUNT = 4
DEPTH_FORMAT = "depth32float"

_BLEND_SOURCE_OVER = {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha"}
_BLEND_KEEP_DESTINATION = {"src_factor": "zero", "dst_factor": "one"}
_VERTEX_FORMAT_UNORM_10_10_10_2 = 0x28
"""The enumerator's value in webgpu.h. wgpu-py has no name for it."""


@dataclass(frozen=True)
class TextureBinding:
    slot: Slot
    uv_attribute: str
    has_border: bool


@dataclass(frozen=True)
class PipelineKey:
    """The properties of a material that determine its render pipeline."""

    render_state: RenderState
    is_alpha_tested: bool
    texture_bindings: tuple[TextureBinding, ...]
    color_attribute: str | None
    is_unlit: bool


@dataclass(frozen=True)
class VertexStageKey:
    """The properties of a posed instance that determine its render pipeline."""

    is_skinned: bool
    is_morphed: bool
    is_mirrored: bool
    """If true, the front face has the opposite of the file's winding."""


@cache
def get_frame_layout(device: wgpu.GPUDevice) -> wgpu.GPUBindGroupLayout:
    buffer_types = ["uniform"] * 2 + ["read-only-storage"] * 6
    entries: list[dict[str, object]] = [{"buffer": {"type": buffer_type}} for buffer_type in buffer_types]
    entries[0]["visibility"] = wgpu.ShaderStage.VERTEX | wgpu.ShaderStage.FRAGMENT
    return _create_bind_group_layout(device, wgpu.ShaderStage.VERTEX, entries)


@cache
def get_material_layout(device: wgpu.GPUDevice, texture_count: int) -> wgpu.GPUBindGroupLayout:
    texture_entries = [{"texture": {"sample_type": "float"}}, {"sampler": {"type": "filtering"}}]
    entries = [{"buffer": {"type": "uniform"}}, *texture_entries * texture_count]
    return _create_bind_group_layout(device, wgpu.ShaderStage.FRAGMENT, entries)


def create_bind_group(
    device: wgpu.GPUDevice, layout: wgpu.GPUBindGroupLayout, resources: list[object]
) -> wgpu.GPUBindGroup:
    entries = [{"binding": binding, "resource": resource} for binding, resource in enumerate(resources)]
    return device.create_bind_group(layout=layout, entries=entries)


@cache
def get_render_pipeline(
    device: wgpu.GPUDevice,
    color_format: str,
    layout: Layout,
    space: Space,
    key: PipelineKey,
    vertex_key: VertexStageKey,
) -> wgpu.GPURenderPipeline:
    state = key.render_state
    shader = device.create_shader_module(code=_generate_shader_source(layout, space, key, vertex_key))
    front_face = "ccw" if (space.winding == "ccw") != vertex_key.is_mirrored else "cw"
    group_layouts = [get_frame_layout(device), get_material_layout(device, len(key.texture_bindings))]
    blend = {"color": _BLEND_SOURCE_OVER, "alpha": _BLEND_KEEP_DESTINATION} if state.alpha_blending else None
    return device.create_render_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=group_layouts),
        vertex={"module": shader, "entry_point": "vertex_main", "buffers": _describe_vertex_buffers(layout)},
        primitive={"front_face": front_face, "cull_mode": "back" if state.face_culling else "none"},
        depth_stencil={
            "format": DEPTH_FORMAT,
            "depth_compare": "greater-equal" if state.depth_test else "always",
            "depth_write_enabled": state.depth_write,
        },
        multisample={"count": SAMPLE_COUNT},
        fragment={
            "module": shader,
            "entry_point": "fragment_main",
            "targets": [{"format": color_format, "blend": blend}],
        },
    )


def _create_bind_group_layout(
    device: wgpu.GPUDevice, visibility: int, entries: Sequence[Mapping[str, object]]
) -> wgpu.GPUBindGroupLayout:
    return device.create_bind_group_layout(
        entries=[
            {"binding": binding, "visibility": visibility, **entry} for binding, entry in enumerate(entries)
        ]
    )


def _describe_vertex_buffers(layout: Layout) -> list[dict[str, object]]:
    return [
        {
            "array_stride": stride,
            "attributes": [
                {
                    "format": _get_wgpu_format(attribute.format),
                    "offset": attribute.offset,
                    "shader_location": location,
                }
                for location, attribute in enumerate(layout.attributes)
                if attribute.stream == stream_index
            ],
        }
        for stream_index, stride in enumerate(layout.strides)
    ]


def _get_wgpu_format(vertex_format: VertexFormat) -> str | int:
    return _VERTEX_FORMAT_UNORM_10_10_10_2 if vertex_format.is_packed else vertex_format.name


def _generate_shader_source(
    layout: Layout, space: Space, key: PipelineKey, vertex_key: VertexStageKey
) -> str:
    text = Path(__file__).with_name("shader.wgsl.jinja").read_text(encoding="utf-8")
    template: Template = Template(text, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return template.render(
        vertex_input_source=generate_code(layout, "wgsl"),
        light_rig=light_rig,
        attribute_names=[attribute.name for attribute in layout.attributes],
        texture_bindings={binding.slot: binding for binding in key.texture_bindings},
        uv_attributes=sorted({binding.uv_attribute for binding in key.texture_bindings}),
        handedness_sign=1 if space.handedness == "right" else -1,
        is_alpha_tested=key.is_alpha_tested,
        color_attribute=key.color_attribute,
        is_unlit=key.is_unlit,
        skin_sets=SKIN_SETS if vertex_key.is_skinned else {},
        is_morphed=vertex_key.is_morphed,
        is_blended=key.render_state.alpha_blending,
    )
