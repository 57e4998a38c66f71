"""The static types of the Python API's keyword options. `options.py` defines and validates the options.

A choice is case-insensitive at run time; its type lists the lower-case and the upper-case form.
"""

from typing import Literal, TypedDict

from .diagnostics import FilePath

_Axis = Literal["x", "y", "z", "-x", "-y", "-z", "X", "Y", "Z", "-X", "-Y", "-Z"]
_Tolerance = float | Literal["off", "OFF"]


class _CommonOptions(TypedDict, total=False):
    preset: Literal["none", "release", "NONE", "RELEASE"]
    layout: str
    strict: bool


class LoadOptions(_CommonOptions, total=False):
    """The options of `load` and `validate`."""

    scene: str
    view_layer: str
    collection: str
    use_selection: bool
    render_modifiers: bool
    transforms: Literal["bake", "instance", "hierarchy", "BAKE", "INSTANCE", "HIERARCHY"]
    normals: Literal["shaded", "vertex", "SHADED", "VERTEX"]
    colors: Literal["linear", "srgb", "LINEAR", "SRGB"]
    bake_materials: bool
    bake_size: int
    animation: bool
    influences: Literal[4, 8, "4", "8"]
    joints: Literal["deform", "all", "DEFORM", "ALL"]
    deform_tolerance: _Tolerance
    asset_root: FilePath
    blender: FilePath
    scripts: bool


class PackOptions(_CommonOptions, total=False):
    """The options of `pack`."""

    target: (
        Literal["blender", "d3d", "opengl", "vulkan", "webgpu"]
        | Literal["BLENDER", "D3D", "OPENGL", "VULKAN", "WEBGPU"]
        | None
    )
    up: _Axis | None
    forward: _Axis | None
    handedness: Literal["right", "left", "RIGHT", "LEFT"] | None
    winding: Literal["ccw", "cw", "CCW", "CW"] | None
    uv_origin: Literal["bottom", "top", "BOTTOM", "TOP"] | None
    scale: float | None
    root_motion: str
    index: Literal[16, 32, "16", "32", "auto", "AUTO"]
    morphs: Literal["dense", "sparse", "DENSE", "SPARSE"]
    optimize: bool
    lods: int
    meshlets: bool
    compress: bool
    position_bits: int
    normal_bits: int
    uv_bits: int
    clip_tolerance: _Tolerance


class SaveOptions(PackOptions, total=False):
    """The options of `save`."""

    textures: Literal["copy", "dds", "ktx2", "astc", "COPY", "DDS", "KTX2", "ASTC"]
    max_texture_size: int
