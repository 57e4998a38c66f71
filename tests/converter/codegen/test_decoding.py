"""On real graphics APIs, generated code decodes every format to the same values as the Python decoder.

Each vertex is rendered as a column of points with one instance per attribute, colored by the decoded value.
"""

import numpy as np
import pytest

from meshpack.codegen import generate_code, read_loader_source
from meshpack.codegen.fields import build_fields
from meshpack.model.vertex_formats import FORMATS
from meshpack.packing.encode import decode_attribute
from meshpack.writers.mpk import serialize_mpk
from tests.converter.codegen import graphics_apis
from tests.converter.codegen.layouts import LAYOUTS, VERTEX_COUNT, make_random_packed
from tests.support import requirements, samples
from tests.support.compilers import run_program

ROW_COUNT = len(LAYOUTS[0].attributes)
LAYOUT_INDICES = range(len(LAYOUTS))


def generate_shader_body(layout, vector, y_sign):
    """Return GLSL, HLSL or WGSL that sets `clip_position` and `value` from `mesh`, `column` and `row`."""
    x, y = f"(column + 0.5) / {VERTEX_COUNT / 2} - 1.0", f"(row + 0.5) / {ROW_COUNT / 2} - 1.0"
    lines = [f"clip_position = {vector}4({x}, ({y}) * {y_sign}, 0.5, 1.0);"]
    for field in build_fields(layout):
        width = field.attribute.width
        as_floats = f"{vector}{width}(mesh.{field.name})" if width > 1 else f"scalar(mesh.{field.name})"
        lines.append(
            f"if (row == {field.location}.0) {{ value = {vector}4({as_floats}{', 0.0' * (4 - width)}); }}"
        )
    return "\n".join(lines)


def assert_decoded_values(packed, pixels):
    rows = np.frombuffer(pixels, np.float32).reshape(ROW_COUNT, VERTEX_COUNT, 4)
    for attribute, row in zip(packed.layout.attributes, rows, strict=True):
        expected = decode_attribute(
            attribute, packed.get_attribute_view(attribute), packed.decodes[attribute.name]
        )
        tolerance = 1e-5 if attribute.format.is_normalized or attribute.is_octahedral else 0
        message = f"{attribute.name}:{attribute.format.name}"
        np.testing.assert_allclose(row[:, : attribute.width], expected, 0, tolerance, err_msg=message)


def test_layouts_cover_every_format():
    assert {attribute.format.name for layout in LAYOUTS for attribute in layout.attributes} == set(FORMATS)


@pytest.mark.parametrize("index", LAYOUT_INDICES)
def test_opengl_decodes_every_format(index, tmp_path):
    packed, context = make_random_packed(LAYOUTS[index]), graphics_apis.activate_opengl_context()
    vertex = f"""#version 330
        {generate_code(packed.layout, "glsl")}
        #define scalar float
        #define clip_position gl_Position
        uniform MeshDecode decode;
        flat out vec4 value;
        void main() {{
            MeshVertex mesh = mesh_decode(decode);
            float column = gl_VertexID, row = gl_InstanceID;
            {generate_shader_body(packed.layout, "vec", 1.0)}
        }}"""
    fragment = "#version 330\nflat in vec4 value; out vec4 color; void main() { color = value; }"
    array = graphics_apis.create_opengl_vertex_array(context.program(vertex, fragment), packed, tmp_path)
    target = context.simple_framebuffer((VERTEX_COUNT, ROW_COUNT), dtype="f4")
    target.use()
    context.enable_only(context.NOTHING)
    array.render(context.POINTS, VERTEX_COUNT, instances=ROW_COUNT)
    assert_decoded_values(packed, target.read(components=4, dtype="f4"))


@pytest.mark.parametrize("index", LAYOUT_INDICES)
def test_webgpu_decodes_every_format(index):
    packed = make_random_packed(LAYOUTS[index])
    shader = f"""
        alias scalar = f32; alias float2 = vec2f; alias float3 = vec3f; alias float4 = vec4f;
        struct Point {{
            @builtin(position) clip_position: vec4f, @location(0) @interpolate(flat) value: vec4f,
        }}
        @group(0) @binding(0) var<uniform> decode: MeshDecode;
        @vertex fn vertex_main(stored: MeshInput, @builtin(vertex_index) x: u32,
                               @builtin(instance_index) y: u32) -> Point {{
            let mesh = mesh_decode(stored, decode);
            let column = f32(x); let row = f32(y); var clip_position: vec4f; var value: vec4f;
            {generate_shader_body(packed.layout, "float", -1.0)}
            return Point(clip_position, value);
        }}
        @fragment fn fragment_main(point: Point) -> @location(0) vec4f {{ return point.value; }}"""
    pipeline = graphics_apis.create_webgpu_pipeline(
        packed, shader, "rgba32float", primitive={"topology": "point-list"}
    )

    def record_commands(render_pass):
        render_pass.set_bind_group(
            0, graphics_apis.create_webgpu_bind_group(pipeline, graphics_apis.get_decode_constants(packed))
        )
        render_pass.draw(VERTEX_COUNT, ROW_COUNT)

    assert_decoded_values(
        packed,
        graphics_apis.render_with_webgpu(
            packed, pipeline, "rgba32float", (VERTEX_COUNT, ROW_COUNT), record_commands
        ),
    )
    assert graphics_apis.evaluate_webgpu_module(packed.layout)[0] == packed.layout.hash


def build_decoder(api, directory, table_fields, format_entry, *flags):
    """Build one program that contains every layout. `format_entry` takes a layout's identifier prefix."""
    samples.require_tools(api)
    headers = "".join(generate_code(LAYOUTS[index], api, f"n{index}") for index in LAYOUT_INDICES)
    entries = ",".join(f"{{{format_entry(f'n{index}_{api}')}}}" for index in LAYOUT_INDICES)
    (directory / "layouts.h").write_text(f"{headers}struct {{ {table_fields} }} layouts[] = {{{entries}}};")
    (directory / "mpk.h").write_text(read_loader_source())
    include_paths = directory, samples.EXAMPLES_DIRECTORY / api, samples.EXAMPLES_DIRECTORY / "common"
    source = requirements.ROOT / f"tests/converter/codegen/decode_with_{api}.cpp"
    library = {"d3d12": "libvkd3d-utils", "vulkan": "vulkan"}[api]
    flags += tuple(run_program("pkg-config", "--cflags", "--libs", library, "stb").stdout.decode().split())
    include_flags = [f"-I{path}" for path in include_paths]
    run_program("g++", "-std=gnu++20", *include_flags, source, "-o", directory / "decode", *flags)
    return directory / "decode"


@pytest.fixture(scope="module")
def d3d12_program(tmp_path_factory):
    return build_decoder(
        "d3d12",
        tmp_path_factory.mktemp("decoding"),
        "D3D12_INPUT_LAYOUT_DESC input; const UINT *strides;",
        lambda prefix: f"{{{prefix}_elements, {ROW_COUNT}}}, {prefix}_strides",
    )


@pytest.fixture(scope="module")
def vulkan_program(tmp_path_factory):
    return build_decoder(
        "vulkan",
        tmp_path_factory.mktemp("decoding"),
        "std::span<const VkVertexInputBindingDescription> bindings;"
        "std::span<const VkVertexInputAttributeDescription> attributes;",
        lambda prefix: f"{prefix}_bindings, {prefix}_attributes",
        "-DVALIDATION=1",
    )


@pytest.mark.parametrize("index", LAYOUT_INDICES)
def test_direct3d_12_decodes_every_format(index, d3d12_program, tmp_path):
    packed = make_random_packed(LAYOUTS[index])
    shader = f"""
        {generate_code(packed.layout, "hlsl")}
        #define scalar float
        cbuffer Constants : register(b0) {{ MeshDecode decode; }};
        void vs(MeshInput stored, uint x : SV_VertexID, uint y : SV_InstanceID,
                out nointerpolation float4 value : VALUE, out float4 clip_position : SV_Position) {{
            MeshVertex mesh = mesh_decode(stored, decode);
            float column = x, row = y;
            value = 0;
            {generate_shader_body(packed.layout, "float", -1.0)}
        }}
        float4 ps(nointerpolation float4 value : VALUE) : SV_Target {{ return value; }}"""
    for stage in ("vs", "ps"):
        arguments = "-x", "hlsl", "-b", "dxbc-tpf", "-p", f"{stage}_5_0", "-e", stage, "-o", tmp_path / stage
        run_program("vkd3d-compiler", *arguments, input=shader.encode())
    (tmp_path / "file.mpk").write_bytes(b"".join(serialize_mpk(packed)))
    assert_decoded_values(packed, run_program(d3d12_program, index, tmp_path).stdout)


def write_vulkan_inputs(packed, directory, point_size_statement="gl_PointSize = 1;"):
    vertex = f"""#version 450
        {generate_code(packed.layout, "glsl")}
        #define scalar float
        #define clip_position gl_Position
        layout(binding = 0) uniform Constants {{ MeshDecode decode; }};
        layout(location = 0) flat out vec4 value;
        void main() {{
            MeshVertex mesh = mesh_decode(decode);
            float column = gl_VertexIndex, row = gl_InstanceIndex;
            {point_size_statement}
            {generate_shader_body(packed.layout, "vec", -1.0)}
        }}"""
    fragment = """#version 450
        layout(location = 0) flat in vec4 value;
        layout(location = 0) out vec4 color;
        void main() { color = value; }"""
    for stage, source in ("vert", vertex), ("frag", fragment):
        arguments = "-V", "--stdin", "-S", stage, "-o", directory / stage
        run_program("glslangValidator", *arguments, input=source.encode())
    (directory / "file.mpk").write_bytes(b"".join(serialize_mpk(packed)))


@pytest.mark.parametrize("index", LAYOUT_INDICES)
def test_vulkan_decodes_every_format(index, vulkan_program, tmp_path):
    packed = make_random_packed(LAYOUTS[index])
    write_vulkan_inputs(packed, tmp_path)
    assert_decoded_values(packed, run_program(vulkan_program, index, tmp_path).stdout)


def test_vulkan_validation_message_fails_the_program(vulkan_program, tmp_path):
    write_vulkan_inputs(make_random_packed(LAYOUTS[0]), tmp_path, point_size_statement="")
    assert b"PointSize" in run_program(vulkan_program, 0, tmp_path, status=3).stderr
