"""Code generation for a vertex layout: C structs, API input layouts, shader inputs and loaders."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..model.layout import Layout
from ..model.lods import MAX_MESHLET_TRIANGLES, MAX_MESHLET_VERTICES
from .c_loader import read_loader_source as read_loader_source
from .fields import build_fields
from .names import DEFAULT_NAME, escape_comment_text, split_identifier_prefix
from .vertex_fetch import format_fetch_expression

_PACKAGE_DIRECTORY = Path(__file__).parent
_ENVIRONMENT = Environment(
    loader=FileSystemLoader(_PACKAGE_DIRECTORY / "templates"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)

TEMPLATES = {
    "c": "struct.h",
    "cpp": "struct.h",
    "d3d12": "direct3d.h",
    "d3d11": "direct3d.h",
    "d3d10": "direct3d.h",
    "vulkan": "vulkan.h",
    "opengl": "opengl.h",
    "webgpu": "webgpu.js",
    "hlsl": "inputs.hlsl",
    "glsl": "inputs.glsl",
    "wgsl": "inputs.wgsl",
    "meshlets-hlsl": "meshlets.hlsl",
    "meshlets-glsl": "meshlets.glsl",
    "meshlets-wgsl": "meshlets.wgsl",
}


def generate_code(layout: Layout, language: str, name: str = DEFAULT_NAME) -> str:
    """Return source code in `language`, a key of `TEMPLATES`. `name` prefixes every global identifier."""
    words = split_identifier_prefix(name)
    return _ENVIRONMENT.get_template(f"{TEMPLATES[language]}.jinja").render(
        language=language,
        prefix="_".join(words),
        type_prefix="".join(map(str.capitalize, words)),
        macro_prefix="_".join(words).upper(),
        layout_text=escape_comment_text(str(layout)),
        layout_hash=f"{layout.hash:08X}",
        strides=layout.strides,
        fields=build_fields(layout),
        format_fetch_expression=format_fetch_expression,
        max_meshlet_vertices=MAX_MESHLET_VERTICES,
        max_meshlet_triangles=MAX_MESHLET_TRIANGLES,
    )
