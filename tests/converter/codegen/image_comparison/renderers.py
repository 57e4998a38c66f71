"""Minimal renderers that assume their API's native conventions, as a user's renderer would.

Both expect Y-up, right-handed, counterclockwise data. The UV origin is bottom in OpenGL and top in WebGPU.
"""

import numpy as np
from PIL import Image

from meshpack.codegen import generate_code
from tests.converter.codegen import graphics_apis
from tests.converter.codegen.image_comparison import view_setup
from tests.support.samples import IMAGE_SIZE

Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
FOCAL_LENGTH = 1 / np.tan(view_setup.FIELD_OF_VIEW / 2)
PROJECTION = np.array(
    [
        [FOCAL_LENGTH * IMAGE_SIZE[1] / IMAGE_SIZE[0], 0, 0, 0],
        [0, FOCAL_LENGTH, 0, 0],
        [0, 0, -1, -1],
        [0, 0, -1, 0],
    ]
)
VIEW_PROJECTION = PROJECTION @ np.linalg.inv(Y_UP @ view_setup.CAMERA_MATRIX)
LIGHT_DIRECTION = "vec3({}, {}, {})".format(*Y_UP[:3, :3] @ view_setup.LIGHT_DIRECTION)

GLSL_VERTEX = """
uniform MeshDecode decode;
layout(std140) uniform Matrices { mat4 to_clip, to_world, to_world_normal; };
out vec3 normal; out vec4 tangent; out vec2 uv; out vec3 color;
void main() {
    MeshVertex mesh = mesh_decode(decode);
    gl_Position = to_clip * vec4(mesh.position, 1);
    normal = normalize(mat3(to_world_normal) * mesh.normal);
    tangent = vec4(normalize(mat3(to_world) * mesh.tangent.xyz), mesh.tangent.w);
    uv = mesh.uv;
    color = mesh.color.rgb;
}"""
GLSL_FRAGMENT = f"""#version 330
uniform sampler2D color_map, normal_map;
in vec3 normal; in vec4 tangent; in vec2 uv; in vec3 color;
out vec4 result;
void main() {{
    mat3 tbn = mat3(tangent.xyz, cross(normal, tangent.xyz) * tangent.w, normal);
    float n_dot_l = dot(normalize(tbn * (texture(normal_map, uv).xyz * 2 - 1)), {LIGHT_DIRECTION});
    float irradiance = {view_setup.AMBIENT} + {view_setup.LIGHT_INTENSITY} * max(n_dot_l, 0);
    result = vec4(color * texture(color_map, uv).rgb * irradiance, 1);
}}"""
WGSL = f"""
struct Matrices {{ to_clip: mat4x4f, to_world: mat4x4f, to_world_normal: mat4x4f }}
struct Fragment {{
    @builtin(position) position: vec4f,
    @location(0) normal: vec3f, @location(1) tangent: vec4f,
    @location(2) uv: vec2f, @location(3) color: vec3f,
}}
@group(0) @binding(0) var<uniform> decode: MeshDecode;
@group(0) @binding(1) var<uniform> matrices: Matrices;
@group(0) @binding(2) var linear_sampler: sampler;
@group(0) @binding(3) var color_map: texture_2d<f32>;
@group(0) @binding(4) var normal_map: texture_2d<f32>;

@vertex fn vertex_main(stored: MeshInput) -> Fragment {{
    let mesh = mesh_decode(stored, decode);
    return Fragment(
        matrices.to_clip * vec4(mesh.position, 1),
        normalize((matrices.to_world_normal * vec4(mesh.normal, 0)).xyz),
        vec4(normalize((matrices.to_world * vec4(mesh.tangent.xyz, 0)).xyz), mesh.tangent.w),
        mesh.uv, mesh.color.rgb);
}}
@fragment fn fragment_main(in: Fragment) -> @location(0) vec4f {{
    let tbn = mat3x3(in.tangent.xyz, cross(in.normal, in.tangent.xyz) * in.tangent.w, in.normal);
    let normal = normalize(tbn * (textureSample(normal_map, linear_sampler, in.uv).xyz * 2 - 1));
    let light = {view_setup.AMBIENT} + {view_setup.LIGHT_INTENSITY} * max(dot(normal, {LIGHT_DIRECTION}), 0);
    return vec4(in.color * textureSample(color_map, linear_sampler, in.uv).rgb * light, 1);
}}"""


def render_opengl_image(packed, directory):
    context = graphics_apis.activate_opengl_context()
    vertex_shader = f"#version 330\n{generate_code(packed.layout, 'glsl')}{GLSL_VERTEX}"
    program = context.program(vertex_shader, GLSL_FRAGMENT)
    program["normal_map"] = 1
    indices = packed.indices.astype(np.uint32)
    for draw in packed.draws:  # moderngl has no call that takes a base vertex.
        indices[draw.span] += draw.base_vertex
    array = graphics_apis.create_opengl_vertex_array(program, packed, directory, indices)

    target = context.simple_framebuffer(IMAGE_SIZE, dtype="f4")
    target.use()
    target.clear(*[view_setup.BACKGROUND] * 3)
    context.enable_only(context.DEPTH_TEST | context.CULL_FACE)
    for draw, matrices, images in _iter_draw_calls(packed):
        for unit, (pixels, texture_format) in enumerate(
            zip(images, (0x8C43, 0x8058), strict=True)
        ):  # sRGB, linear.
            context.texture(pixels.shape[1::-1], 4, pixels[::-1].copy(), internal_format=texture_format).use(
                unit
            )
        context.buffer(matrices).bind_to_uniform_block(0)
        array.render(context.TRIANGLES, draw.index_count, first=draw.first_index)
    return np.frombuffer(target.read(dtype="f4"), np.float32).reshape(*IMAGE_SIZE[::-1], 3)[::-1]


def render_webgpu_image(packed, directory):
    device = graphics_apis.get_webgpu_device()
    depth_test = {"format": "depth32float", "depth_write_enabled": True, "depth_compare": "less"}
    pipeline = graphics_apis.create_webgpu_pipeline(
        packed, WGSL, "rgba32float", primitive={"cull_mode": "back"}, depth_stencil=depth_test
    )
    sampler = device.create_sampler(
        mag_filter="linear", min_filter="linear", address_mode_u="repeat", address_mode_v="repeat"
    )

    def create_view(pixels, texture_format):
        size = (*pixels.shape[1::-1], 1)
        texture = device.create_texture(size=size, format=texture_format, usage="TEXTURE_BINDING|COPY_DST")
        device.queue.write_texture({"texture": texture}, pixels, {"bytes_per_row": 4 * size[0]}, size)
        return texture.create_view()

    def record_commands(render_pass):
        indices = device.create_buffer_with_data(data=packed.index_buffer, usage="INDEX")
        render_pass.set_index_buffer(indices, packed.indices.dtype.name)
        for draw, matrices, images in _iter_draw_calls(packed):
            views = map(create_view, images, ("rgba8unorm-srgb", "rgba8unorm"))
            bindings = graphics_apis.create_webgpu_bind_group(
                pipeline, graphics_apis.get_decode_constants(packed), matrices, sampler, *views
            )
            render_pass.set_bind_group(0, bindings)
            render_pass.draw_indexed(draw.index_count, 1, draw.first_index, draw.base_vertex)

    depth = device.create_texture(size=(*IMAGE_SIZE, 1), format="depth32float", usage="RENDER_ATTACHMENT")
    attachment = {"depth_clear_value": 1, "depth_load_op": "clear", "depth_store_op": "store"}
    pass_options = {
        "clear": (view_setup.BACKGROUND,) * 4,
        "depth_stencil_attachment": {"view": depth.create_view()} | attachment,
    }
    pixels = graphics_apis.render_with_webgpu(
        packed, pipeline, "rgba32float", IMAGE_SIZE, record_commands, **pass_options
    )
    return np.frombuffer(pixels, np.float32).reshape(*IMAGE_SIZE[::-1], 4)[..., :3]


def _iter_draw_calls(packed):
    """Yield (draw, the shader's `Matrices`, (color map, normal map)) for each instance of each draw."""
    for draw in packed.draws:
        material = packed.materials[draw.material]
        images = (
            _load_pixels(material, "base_color", (255, 255, 255)),
            _load_pixels(material, "normal", (128, 128, 255)),
        )
        for matrix in packed.instances.matrices[draw.first_instance :][: draw.instance_count]:
            columns = (VIEW_PROJECTION @ matrix).T, matrix.T, np.linalg.inv(matrix)
            yield draw, np.array(columns, np.float32), images


def _load_pixels(material, slot, default_color):
    texture = material.get_texture(slot)
    return np.array(
        (Image.open(texture.image.path) if texture else Image.new("RGB", (1, 1), default_color)).convert(
            "RGBA"
        )
    )
