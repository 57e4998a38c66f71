"""OpenGL and WebGPU test harnesses whose vertex input state comes only from generated code."""

import ctypes
import json
import re
from functools import cache

import numpy as np

from meshpack.codegen import generate_code
from tests.support import requirements
from tests.support.compilers import WARNINGS, run_program


def activate_opengl_context():
    """Make the shared context current. wgpu replaces the current EGL context when it initializes."""
    return _get_opengl_context().__enter__()


@cache
def _get_opengl_context():
    return requirements.require_module("moderngl").create_standalone_context(backend="egl", require=330)


@cache
def get_webgpu_device():
    gpu = requirements.require_module("wgpu").gpu
    return gpu.request_adapter_sync(power_preference="high-performance").request_device_sync()


def get_decode_constants(packed):
    """Return the contents of `MeshDecode` as (attribute_count, 2, 4)."""
    decodes = [packed.decodes[attribute.name] for attribute in packed.layout.attributes]
    return np.array([(decode.scale, decode.offset) for decode in decodes], np.float32)


def create_opengl_vertex_array(program, packed, directory, indices=None):
    """Set the vertex attributes and the program's `decode` uniform with the generated C functions."""
    requirements.require_path("/usr/include/GL/glcorearb.h")
    source = f"""
        #define GL_GLEXT_PROTOTYPES
        #include <GL/glcorearb.h>
        {generate_code(packed.layout, "opengl")}
        void configure_vertex_array(GLuint program, GLuint array, GLuint buffer,
                                    GLuint vertex_count, float (*decode)[8]) {{
            glUseProgram(program);
            glBindVertexArray(array);
            glBindBuffer(GL_ARRAY_BUFFER, buffer);
            mesh_opengl_set_attributes(vertex_count);
            for (size_t i = 0; i < MESH_ATTRIBUTE_COUNT; i++)
                mesh_opengl_set_decode(program, i, decode[i], decode[i] + 4);
        }}"""
    library = directory / f"{packed.layout.hash}.so"
    if not library.exists():
        flags = "-shared", "-fPIC", "-xc", "-", "-lOpenGL", "-o", library
        run_program("gcc", *WARNINGS, *flags, input=source.encode())
    context = activate_opengl_context()
    array = context.vertex_array(program, [], None if indices is None else context.buffer(indices))
    object_names = program.glo, array.glo, context.buffer(packed.vertex_buffer).glo
    ctypes.CDLL(str(library)).configure_vertex_array(
        *object_names, packed.vertex_count, get_decode_constants(packed).tobytes()
    )
    return array


@cache
def evaluate_webgpu_module(layout):
    """Return the generated module's [layout hash, buffers], with snake_case keys as wgpu-py expects."""
    script = (
        generate_code(layout, "webgpu") + "console.log(JSON.stringify([MESH_LAYOUT_HASH, MESH_BUFFERS]));"
    )
    text = run_program("node", "--input-type=module", input=script.encode()).stdout.decode()
    text = text.replace('"unorm10-10-10-2"', "40")  # wgpu-py accepts only the webgpu.h value.
    return json.loads(re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", text))


def create_webgpu_pipeline(packed, shader, target, **descriptor_fields):
    """`shader` is appended to the generated WGSL, and must define `vertex_main` and `fragment_main`."""
    module = get_webgpu_device().create_shader_module(code=generate_code(packed.layout, "wgsl") + shader)
    return get_webgpu_device().create_render_pipeline(
        layout="auto",
        vertex={
            "module": module,
            "entry_point": "vertex_main",
            "buffers": evaluate_webgpu_module(packed.layout)[1],
        },
        fragment={"module": module, "entry_point": "fragment_main", "targets": [{"format": target}]},
        **descriptor_fields,
    )


def create_webgpu_bind_group(pipeline, *resources):
    """Create bind group 0. NumPy arrays are uploaded as uniform buffers."""

    def make_bindable(resource):
        if isinstance(resource, np.ndarray):
            return {"buffer": get_webgpu_device().create_buffer_with_data(data=resource, usage="UNIFORM")}
        return resource

    entries = [
        {"binding": index, "resource": make_bindable(resource)} for index, resource in enumerate(resources)
    ]
    return get_webgpu_device().create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)


def render_with_webgpu(
    packed, pipeline, target, size, record_commands, clear=(0, 0, 0, 0), **descriptor_fields
):
    """Call `record_commands(render_pass)` on a texture of format `target`, and return its bytes."""
    device = get_webgpu_device()
    texture = device.create_texture(size=(*size, 1), format=target, usage="RENDER_ATTACHMENT|COPY_SRC")
    attachment = {
        "view": texture.create_view(),
        "clear_value": clear,
        "load_op": "clear",
        "store_op": "store",
    }
    encoder = device.create_command_encoder()
    render_pass = encoder.begin_render_pass(color_attachments=[attachment], **descriptor_fields)
    render_pass.set_pipeline(pipeline)
    vertices = device.create_buffer_with_data(data=packed.vertex_buffer, usage="VERTEX")
    for slot, offset in enumerate(packed.stream_offsets):
        render_pass.set_vertex_buffer(slot, vertices, offset)
    record_commands(render_pass)
    render_pass.end()
    device.queue.submit([encoder.finish()])
    bytes_per_row = size[0] * (16 if "32" in target else 4)
    return device.queue.read_texture({"texture": texture}, {"bytes_per_row": bytes_per_row}, (*size, 1))
