"""Generated code compiles with real compilers and API headers, for all formats and names."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.codegen import TEMPLATES, generate_code, read_loader_source
from meshpack.codegen.fields import build_fields
from meshpack.codegen.names import make_field_names, split_identifier_prefix
from meshpack.model.layout import build_layout, parse_layout
from meshpack.model.vertex_formats import FORMATS
from tests.converter.codegen import graphics_apis
from tests.converter.codegen.layouts import LAYOUTS, make_random_packed
from tests.support import requirements
from tests.support.compilers import WARNINGS, check_syntax, run_program

SPECIAL_NAMES = [
    *("_", "__", "_a", "_A", "_a_2", "_a1", "_float", "_*/ int x; /*", '_"\n#error\r', "_\\", "_??/"),
    *("_熱", "_é\u202e\u2028", "_" + "x" * 2000, "_{{ 1 }}{% raw %}"),
]
SPECIAL_NAME_LAYOUT = build_layout([[(name, FORMATS["unorm16x4"]) for name in ["position", *SPECIAL_NAMES]]])
LAYOUTS_BY_PREFIX = {f"layout{index}": layout for index, layout in enumerate(LAYOUTS)}
LAYOUTS_BY_PREFIX |= dict.fromkeys(
    ["mesh", "3 pigs.blend", "gl", "float", "mpk", "*/\n#error", "船", "D3D12", "vk"], SPECIAL_NAME_LAYOUT
)
LAYOUTS_BY_PREFIX["sets"] = parse_layout("position,uv,uv1,uv10,color2,joints,joints1,weights,weights1")

MINGW = "x86_64-w64-mingw32-"
WSL = "-isystem", "/usr/include/wsl/stubs", "-Wno-pedantic"
COMPILER_CASES = [
    ("gcc", ["-std=c99"], "", "c"),
    ("clang", ["-std=c11"], "", "c"),
    ("g++", ["-std=c++11"], "", "cpp"),
    ("gcc", ["-std=c99"], "vulkan/vulkan.h", "vulkan"),
    ("clang++", [], "vulkan/vulkan.h", "vulkan"),
    ("g++", ["-DGL_GLEXT_PROTOTYPES"], "GL/glcorearb.h", "opengl"),
    ("g++", WSL, "wsl/winadapter.h directx/d3d12.h", "d3d12"),
    (MINGW + "gcc", [], "d3d12.h", "d3d12"),
    (MINGW + "g++", [], "d3d11.h", "d3d11"),
    (MINGW + "gcc", [], "d3d10.h", "d3d10"),
]


@pytest.mark.parametrize(("compiler", "flags", "includes", "language"), COMPILER_CASES, ids=str)
def test_generated_headers_compile_together_with_api_headers(compiler, flags, includes, language, tmp_path):
    for header in includes.split() if not compiler.startswith(MINGW) else ():
        requirements.require_path(f"/usr/include/{header}")
    headers = [
        generate_code(layout, target, name)
        for name, layout in LAYOUTS_BY_PREFIX.items()
        for target in ("c", language)
    ]
    (tmp_path / "all.h").write_text(read_loader_source() + "".join(headers))
    source = "".join(f"#include <{header}>\n" for header in includes.split()) + '#include "all.h"\n' * 2
    check_syntax(compiler, source, "-I", tmp_path, *flags)


@pytest.mark.parametrize(("version", "flags"), [("330", []), ("300 es", []), ("450", ["-V"])])
def test_glsl_passes_glslang(version, flags, tmp_path):
    for index, (name, layout) in enumerate(LAYOUTS_BY_PREFIX.items()):
        source = f"#version {version}\n{generate_code(layout, 'glsl', name)}void main() {{}}\n"
        (tmp_path / f"{index}.vert").write_text(source)
    for batch in [[path] for path in sorted(tmp_path.iterdir())[::8]] if flags else [tmp_path.iterdir()]:
        run_program("glslangValidator", *flags, *batch, cwd=tmp_path)


def test_hlsl_passes_glslang(tmp_path):
    source = "".join(generate_code(layout, "hlsl", name) for name, layout in LAYOUTS_BY_PREFIX.items())
    source += (
        "float4 main(MeshInput stored) : SV_Position { return mesh_decode(stored, (MeshDecode)0).custom_a; }"
    )
    (tmp_path / "all.hlsl").write_text(source)
    run_program("glslangValidator", "-D", "-V", "-S", "vert", "-e", "main", "all.hlsl", cwd=tmp_path)


def test_wgsl_compiles_and_javascript_runs():
    graphics_apis.get_webgpu_device().create_shader_module(
        code="".join(generate_code(layout, "wgsl", name) for name, layout in LAYOUTS_BY_PREFIX.items())
    )
    script = "".join(generate_code(layout, "webgpu", name) for name, layout in LAYOUTS_BY_PREFIX.items())
    assert run_program("node", "--input-type=module", input=script.encode()).stdout == b""


def test_vulkan_descriptions_match_direct3d_elements():
    for layout in LAYOUTS:
        vulkan = re.findall(r"\{(\d+), (\d+), VK_FORMAT_(\w+), (\d+)\}", generate_code(layout, "vulkan"))
        direct3d = re.findall(r"DXGI_FORMAT_(\w+), (\d+), (\d+)", generate_code(layout, "d3d12"))
        dxgi_names = {"A2B10G10R10_UNORM_PACK32": "R10G10B10A2_UNORM"}
        assert [int(location) for location, *_ in vulkan] == list(range(len(layout.attributes)))
        assert [
            (dxgi_names.get(format_name, format_name.replace("SFLOAT", "FLOAT")), slot, offset)
            for _, slot, format_name, offset in vulkan
        ] == direct3d
        strides = re.findall(r"\{(\d+), (\d+), VK_VERTEX_INPUT_RATE_VERTEX", generate_code(layout, "vulkan"))
        assert [tuple(map(int, binding)) for binding in strides] == list(enumerate(layout.strides))


def test_struct_members_read_the_stored_values(tmp_path):
    """Static assertions check sizes and offsets. This also checks types and signedness."""
    source, body, expected = "#include <stdio.h>\n", "", []
    for index, layout in enumerate(LAYOUTS):
        packed = make_random_packed(layout)
        source += generate_code(layout, "c", f"n{index}")
        for stream, (start, stride) in enumerate(zip(packed.stream_offsets, layout.strides, strict=True)):
            struct = f"N{index}Vertex{stream if len(layout.strides) > 1 else ''}"
            first_vertex_bytes = ",".join(map(str, packed.vertex_buffer[start : start + stride]))
            body += (
                f"{{ union {{ uint8_t bytes[{stride}]; {struct} vertex; }} u = {{{{{first_vertex_bytes}}}}};"
            )
            for field in (field for field in build_fields(layout) if field.attribute.stream == stream):
                stored = packed.get_attribute_view(field.attribute)[0]
                expected.append(float((stored.view("u2") if stored.dtype == "f2" else stored)[-1]))
                subscript = f"[{len(stored) - 1}]" if len(stored) > 1 else ""
                body += f'printf("%.17g ", (double)u.vertex.{field.name}{subscript});'
            body += "}"
    program = f"{source}int main(void) {{ {body} }}".encode()
    run_program("gcc", *WARNINGS, "-xc", "-", "-o", tmp_path / "read", input=program)
    assert list(map(float, run_program(tmp_path / "read").stdout.split())) == expected


@pytest.mark.parametrize("standard", ["c99", "c11", "c++11"])
def test_modified_struct_fails_a_static_assertion(standard):
    source = generate_code(parse_layout("position,color"), "c").replace("position[3]", "position[4]")
    assert "assert" in check_syntax("g++" if "+" in standard else "gcc", source, f"-std={standard}", status=1)


def test_layout_name_collision_is_a_compile_error():
    source = (
        generate_code(LAYOUTS[0], "c") + "#include <vulkan/vulkan.h>\n" + generate_code(LAYOUTS[1], "vulkan")
    )
    assert "another --name" in check_syntax("gcc", source, status=1)


@pytest.mark.parametrize("language", TEMPLATES)
def test_output_contains_the_hash_and_only_safe_ascii(language):
    code = generate_code(SPECIAL_NAME_LAYOUT, language)
    assert f"0x{SPECIAL_NAME_LAYOUT.hash:08X}" in code
    assert re.fullmatch(r"[ -~\n]*", code) and not re.search(r"\\|\?\?|\*/|/\*", code)


def test_semantics_are_unique_and_have_no_trailing_digit():
    for layout in LAYOUTS_BY_PREFIX.values():
        semantics = [(field.semantic_name, field.semantic_index) for field in build_fields(layout)]
        assert len({(name.upper(), index) for name, index in semantics}) == len(semantics)
        assert not any(name[-1].isdigit() for name, _ in semantics)


@given(st.lists(st.text(st.sampled_from("aA2_ é") | st.characters()), max_size=16, unique=True), st.text())
def test_arbitrary_names_become_unique_identifiers(attributes, name):
    fields = make_field_names(f"_{attribute}" for attribute in attributes)
    assert len(set(fields)) == len(attributes)
    for identifier in [*fields, "_".join(split_identifier_prefix(name))]:
        assert re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)*", identifier) and len(identifier) < 80
