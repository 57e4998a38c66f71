"""The generated meshlet code compiles, fetches every vertex format, and draws the indexed image."""

import numpy as np
import pytest

from meshpack.codegen import generate_code
from meshpack.codegen.fields import build_fields
from meshpack.model.layout import parse_layout
from meshpack.packing.lods.select import select_lod
from tests.converter.codegen import graphics_apis
from tests.converter.codegen.layouts import LAYOUTS, VERTEX_COUNT, make_random_packed
from tests.converter.codegen.test_decoding import ROW_COUNT, assert_decoded_values, generate_shader_body
from tests.support import requirements
from tests.support.compilers import run_program
from tests.support.lod_meshes import make_torus, move_mesh, pack_meshes
from tests.support.manual import get_code

SIZE = 128
DRAW_SHADER = """
    @group(0) @binding(0) var<uniform> decode: MeshDecode;
    const EYE = vec3f(0.2, 0.1, 3.5);
    struct Point { @builtin(position) position: vec4f, @location(0) color: vec4f }
    fn project(vertex: MeshVertex) -> Point {
        let view = vertex.position - EYE;
        let color = vec4f(vertex.normal.xy * 0.5 + 0.5, vertex.uv.x, 1);
        return Point(vec4f(view.xy, -view.z - 0.1, -view.z), color);
    }
    @vertex fn draw_indexed(stored: MeshInput) -> Point { return project(mesh_decode(stored, decode)); }
    @vertex fn draw_meshlet(@builtin(vertex_index) corner: u32,
                            @builtin(instance_index) index: u32) -> Point {
        let meshlet = mesh_meshlets[index];
        if corner / 3 >= meshlet.triangle_count || mesh_is_meshlet_backfacing(meshlet, EYE) {
            return Point(vec4f(0, 0, 0, 1), vec4f(0));
        }
        let triangle = mesh_fetch_triangle(meshlet, corner / 3);
        let vertex_index = mesh_fetch_vertex_index(meshlet, triangle[corner % 3]);
        return project(mesh_fetch_vertex(vertex_index, VERTEX_COUNT, decode));
    }
    @fragment fn shade(point: Point) -> @location(0) vec4f { return point.color; }"""


def create_storage_bind_group(pipeline, *arrays):
    device = graphics_apis.get_webgpu_device()
    buffers = [device.create_buffer_with_data(data=array.tobytes(), usage="STORAGE") for array in arrays]
    entries = [{"binding": index, "resource": {"buffer": buffer}} for index, buffer in enumerate(buffers)]
    return device.create_bind_group(layout=pipeline.get_bind_group_layout(1), entries=entries)


def render_model(packed, uses_meshlets):
    device, table = graphics_apis.get_webgpu_device(), packed.meshlets
    code = f"{generate_code(packed.layout, 'meshlets-wgsl')}const VERTEX_COUNT = {packed.vertex_count}u;"
    module = device.create_shader_module(code=code + DRAW_SHADER)
    vertex_stage = {"entry_point": "draw_meshlet", "buffers": []}
    if not uses_meshlets:
        buffers = graphics_apis.evaluate_webgpu_module(packed.layout)[1]
        vertex_stage = {"entry_point": "draw_indexed", "buffers": buffers}
    pipeline = device.create_render_pipeline(
        layout="auto",
        vertex={"module": module, **vertex_stage},
        fragment={"module": module, "entry_point": "shade", "targets": [{"format": "rgba8unorm"}]},
        primitive={"cull_mode": "back"},
        depth_stencil={"format": "depth32float", "depth_write_enabled": True, "depth_compare": "less"},
    )

    def record_commands(render_pass):
        constants = graphics_apis.get_decode_constants(packed)
        render_pass.set_bind_group(0, graphics_apis.create_webgpu_bind_group(pipeline, constants))
        if uses_meshlets:
            arrays = packed.vertex_buffer, table.records, table.vertices, table.triangles
            render_pass.set_bind_group(1, create_storage_bind_group(pipeline, *arrays))
            for first_meshlet, meshlet_count in table.ranges.tolist():
                render_pass.draw(3 * 124, meshlet_count, 0, first_meshlet)
            return
        index_buffer = device.create_buffer_with_data(data=packed.index_buffer, usage="INDEX")
        render_pass.set_index_buffer(index_buffer, packed.indices.dtype.name)
        for draw in packed.draws:
            render_pass.draw_indexed(draw.index_count, 1, draw.first_index, draw.base_vertex)

    depth = device.create_texture(size=(SIZE, SIZE, 1), format="depth32float", usage="RENDER_ATTACHMENT")
    attachment = {"view": depth.create_view(), "depth_clear_value": 1}
    attachment |= {"depth_load_op": "clear", "depth_store_op": "store"}
    pixels = graphics_apis.render_with_webgpu(
        packed, pipeline, "rgba8unorm", (SIZE, SIZE), record_commands, depth_stencil_attachment=attachment
    )
    return np.frombuffer(pixels, np.uint8).reshape(SIZE, SIZE, 4).astype(int)


@pytest.mark.parametrize(("layout", "level"), [("compact", 0), ("position|normal:snorm8x4,uv:float16x2", 1)])
def test_culled_meshlets_match_the_indexed_image(layout, level):
    requirements.require_module("meshoptimizer")
    meshes = make_torus(96), move_mesh(make_torus(48, 0.02, name="Behind"), [1, 0.5, -1])
    packed = select_lod(pack_meshes(*meshes, lods=1, meshlets=True, layout=layout), level)
    expected, actual = render_model(packed, False), render_model(packed, True)
    assert (expected[..., 3] > 0).mean() > 0.1
    # Rounding in the decode may move an edge across a pixel center.
    assert (np.abs(actual - expected).max(axis=2) > 1).sum() <= 2


def test_wgsl_fetches_every_format():
    device = graphics_apis.get_webgpu_device()
    for layout in LAYOUTS:
        packed = make_random_packed(layout)
        values = "".join(
            f"values[{field.location * VERTEX_COUNT}u + id.x] = vec4f("
            f"{'f32' if (width := field.attribute.width) == 1 else f'vec{width}f'}(mesh.{field.name})"
            f"{', 0' * (4 - width)});"
            for field in build_fields(layout)
        )
        shader = f"""{generate_code(layout, "meshlets-wgsl")}
            @group(0) @binding(0) var<uniform> decode: MeshDecode;
            @group(0) @binding(1) var<storage, read_write> values: array<vec4f>;
            @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
                let mesh = mesh_fetch_vertex(id.x, {VERTEX_COUNT}u, decode);
                {values}
            }}"""
        pipeline = device.create_compute_pipeline(
            layout="auto", compute={"module": device.create_shader_module(code=shader)}
        )
        output = device.create_buffer(size=16 * ROW_COUNT * VERTEX_COUNT, usage="STORAGE|COPY_SRC")
        constants, encoder = graphics_apis.get_decode_constants(packed), device.create_command_encoder()
        compute_pass = encoder.begin_compute_pass()
        compute_pass.set_pipeline(pipeline)
        compute_pass.set_bind_group(
            0, graphics_apis.create_webgpu_bind_group(pipeline, constants, {"buffer": output})
        )
        compute_pass.set_bind_group(1, create_storage_bind_group(pipeline, packed.vertex_buffer))
        compute_pass.dispatch_workgroups(VERTEX_COUNT)
        compute_pass.end()
        device.queue.submit([encoder.finish()])
        assert_decoded_values(packed, device.queue.read_buffer(output))


def test_glsl_fetches_every_format():
    context = graphics_apis.activate_opengl_context()
    for layout in LAYOUTS:
        packed = make_random_packed(layout)
        shader = f"""#version 450
            {generate_code(layout, "meshlets-glsl")}
            #define scalar float
            layout(local_size_x = 1) in;
            layout(std430, binding = 4) buffer Output {{ MeshDecode decode; vec4 values[]; }};
            void main() {{
                MeshVertex mesh = mesh_fetch_vertex(gl_WorkGroupID.x, {VERTEX_COUNT}u, decode);
                float column = gl_WorkGroupID.x, row = gl_WorkGroupID.y;
                vec4 clip_position, value;
                {generate_shader_body(layout, "vec", 1.0)}
                values[gl_WorkGroupID.y * {VERTEX_COUNT}u + gl_WorkGroupID.x] = value;
            }}"""
        constants = graphics_apis.get_decode_constants(packed).tobytes()
        output = context.buffer(constants + bytes(16 * ROW_COUNT * VERTEX_COUNT))
        context.buffer(packed.vertex_buffer).bind_to_storage_buffer(0)
        output.bind_to_storage_buffer(4)
        context.compute_shader(shader).run(VERTEX_COUNT, ROW_COUNT)
        context.memory_barrier()
        assert_decoded_values(packed, output.read(offset=len(constants)))


def test_hlsl_passes_glslang(tmp_path):
    source = generate_code(LAYOUTS[0], "hlsl", "n0")
    source += "".join(
        generate_code(layout, "meshlets-hlsl", f"n{index}") for index, layout in enumerate(LAYOUTS)
    )
    source += """float3 main(uint i : SV_VertexID) : VALUE {
        N0Meshlet meshlet = n0_meshlets[i];
        uint index = n0_fetch_vertex_index(meshlet, n0_fetch_triangle(meshlet, i).x);
        return n0_is_meshlet_backfacing(meshlet, 0) ? 0 : n0_fetch_vertex(index, 3, (N0Decode)0).position;
    }"""
    (tmp_path / "all.hlsl").write_text(source)
    run_program("glslangValidator", "-D", "-V", "-S", "vert", "-e", "main", "all.hlsl", cwd=tmp_path)


def test_mesh_shader_of_the_manual_passes_glslang(tmp_path):
    (shader,) = get_code(requirements.ROOT / "docs/lods.md", "glsl")
    code = generate_code(parse_layout("compact"), "meshlets-glsl")
    (tmp_path / "a.mesh").write_text(f"#version 450\n#extension GL_EXT_mesh_shader : require\n{code}{shader}")
    run_program("glslangValidator", "--target-env", "vulkan1.3", "a.mesh", cwd=tmp_path)
