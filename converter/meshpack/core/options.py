"""The option definitions. CLI flags, meshpack.toml keys and operator properties are generated from them."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Final, Literal

from .diagnostics import UsageError, suggest_choice

Group = Literal["scene", "space", "vertices", "binary", "diagnostics", "assets", "blender", "files"]
"""The stage that an option controls. An interface offers the groups of the stages that it runs."""

EXPORT_GROUPS: tuple[Group, ...] = ("scene", "space", "vertices", "binary", "diagnostics")
"""The groups that apply to an export inside Blender."""
EXPORT_SUFFIXES = (".json", ".mpk")

OFF: Final = "OFF"
"""The value that disables a numeric option, if that has `allows_off`."""

_AXES = {axis: f"The {axis} axis" for axis in ("X", "Y", "Z", "-X", "-Y", "-Z")}


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    kind: type
    """The value type: bool, int, float or str."""
    group: Group
    label: str
    help: str
    choices: Mapping[str, str] = field(default_factory=dict)
    """The help text of every allowed value, for an enumeration."""
    metavar: str | None = None
    value_range: range = range(0)
    """The allowed values of an integer."""
    allows_off: bool = False
    default_meaning: str = ""
    """What a default of "" or 0 selects. Each interface formats it and appends it to `help`."""
    prerequisite: str = ""
    """The Boolean option without which this one has no effect."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


def _define_option(
    default: Any, kind: type, group: Group, label: str, help_text: str,
    choices: Mapping[str, str] | None = None, *, metavar: str | None = None, affects_output: bool = True,
    value_range: range = range(0), allows_off: bool = False, default_meaning: str = "",
    prerequisite: str = "",
) -> Any:  # fmt: skip
    """`affects_output=False` omits the option from `repr(Options)`, and so from a build's settings hash."""
    metadata = {"kind": kind, "group": group, "label": label, "help": help_text, "metavar": metavar}
    constraints = {"choices": choices or {}, "value_range": value_range, "allows_off": allows_off}
    usage = {"default_meaning": default_meaning, "prerequisite": prerequisite}
    return field(default=default, repr=affects_output, metadata={**metadata, **constraints, **usage})


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Options:
    """Choices are case-insensitive and stored in upper case. None inherits from the target or input."""

    # First, because Blender assigns operator properties in this order, and the others override it.
    preset: str = _define_option(
        "NONE", str, "binary", "Preset",
        "Set several options at once. An option that you set yourself keeps its value",
        {"NONE": "Lossless output",
         "RELEASE": "The smallest files: instanced, quantized and compressed"})

    scene: str = _define_option(
        "", str, "scene", "Scene", "The scene to export", metavar="NAME", default_meaning="the active scene")
    view_layer: str = _define_option(
        "", str, "scene", "View Layer", "The view layer to export",
        metavar="NAME", default_meaning="the active view layer")
    collection: str = _define_option(
        "", str, "scene", "Collection", "Export only this collection and its children", metavar="NAME")
    use_selection: bool = _define_option(
        False, bool, "scene", "Selected Only", "Export only the selected objects")
    render_modifiers: bool = _define_option(
        False, bool, "scene", "Render Modifiers",
        "Evaluate modifiers with their render settings instead of their viewport settings")
    transforms: str = _define_option(
        "BAKE", str, "scene", "Transforms", "How object transforms are exported",
        {"BAKE": "One mesh per object, in world space",
         "INSTANCE": "One copy of a shared mesh, with one matrix per instance",
         "HIERARCHY": "Instances, and the node tree: empties, cameras, lights, colliders and properties"})
    normals: str = _define_option(
        "SHADED", str, "scene", "Normals", "Which normals to export",
        {"SHADED": "Blender's shading normals: sharp edges split vertices",
         "VERTEX": "One smooth normal per vertex"})
    colors: str = _define_option(
        "LINEAR", str, "scene", "Colors", "The color space of vertex colors",
        {"LINEAR": "Linear RGB", "SRGB": "sRGB-encoded"})
    bake_materials: bool = _define_option(
        True, bool, "scene", "Bake Materials",
        "Bake shader nodes that factors and images cannot express into textures, with Cycles")
    bake_size: int = _define_option(
        1024, int, "scene", "Bake Size", "The width and height of a baked texture, in pixels",
        metavar="PIXELS", value_range=range(8, 8193), prerequisite="bake_materials")
    animation: bool = _define_option(
        False, bool, "scene", "Animation",
        "Export skins, clips and morph targets instead of the current pose")
    influences: str = _define_option(
        "4", str, "scene", "Influences", "The maximum number of joint influences per vertex",
        {"4": "The four largest weights", "8": "The eight largest weights"}, prerequisite="animation")
    joints: str = _define_option(
        "DEFORM", str, "scene", "Joints", "Which bones become joints",
        {"DEFORM": "The bones that deform or have a child object, in their chains",
         "ALL": "Every bone, including controls"}, prerequisite="animation")
    deform_tolerance: float | Literal["OFF"] = _define_option(
        0.005, float, "scene", "Deform Tolerance",
        "The error, as a fraction of a mesh's diagonal, above which corrective morph targets are added",
        metavar="FRACTION|off", allows_off=True, prerequisite="animation")

    target: str | None = _define_option(
        None, str, "space", "Target", "Convert to a graphics API's conventions",
        {"BLENDER": "Z up, right-handed, counter-clockwise, V up",
         "D3D": "Y up, left-handed, clockwise, V down",
         "OPENGL": "Y up, right-handed, counter-clockwise, V up",
         "VULKAN": "Y up, right-handed, counter-clockwise, V down",
         "WEBGPU": "Y up, right-handed, counter-clockwise, V down"})
    up: str | None = _define_option(
        None, str, "space", "Up", "The output axis that Blender's +Z maps to", _AXES)
    forward: str | None = _define_option(
        None, str, "space", "Forward", "The output axis that Blender's +Y maps to", _AXES)
    handedness: str | None = _define_option(
        None, str, "space", "Handedness", "The handedness of the output coordinate system",
        {"RIGHT": "Right-handed", "LEFT": "Left-handed"})
    winding: str | None = _define_option(
        None, str, "space", "Winding", "The winding order of front faces",
        {"CCW": "Counter-clockwise", "CW": "Clockwise"})
    uv_origin: str | None = _define_option(
        None, str, "space", "UV Origin", "The image edge at which V is 0",
        {"BOTTOM": "V increases upward", "TOP": "V increases downward"})
    scale: float | None = _define_option(
        None, float, "space", "Scale", "Output units per metre: 100 gives centimetres")
    root_motion: str = _define_option(
        "", str, "space", "Root Motion",
        "Move this joint's ground-plane motion into a separate track of each clip",
        metavar="JOINT", prerequisite="animation")

    layout: str = _define_option(
        "", str, "vertices", "Layout",
        "Comma-separated attributes as name[:format], with | between streams, or 'compact'",
        default_meaning="every attribute, in a lossless format")

    index: str = _define_option(
        "AUTO", str, "binary", "Indices", "The index size in bits",
        {"AUTO": "16 bits if that addresses every mesh, else 32",
         "16": "16 bits: larger meshes are split into several draws", "32": "32 bits"})
    morphs: str = _define_option(
        "DENSE", str, "binary", "Morph Targets", "Which vertices a morph target stores",
        {"DENSE": "Every vertex of its mesh", "SPARSE": "Only the vertices that it moves"},
        prerequisite="animation")
    optimize: bool = _define_option(
        True, bool, "binary", "Optimize", "Reorder triangles and vertices for GPU cache efficiency")
    lods: int = _define_option(
        0, int, "binary", "Levels of Detail",
        "Add up to this many levels of detail, each with half the triangles of the one before. Objects named "
        "NAME_LOD1, NAME_LOD2 become the levels of NAME", metavar="N", value_range=range(17))
    meshlets: bool = _define_option(
        False, bool, "binary", "Meshlets", "Add meshlets for mesh shaders, with spheres and normal cones")
    compress: bool = _define_option(
        False, bool, "binary", "Compress", "Compress the .mpk file losslessly, with meshoptimizer's codecs")
    position_bits: int = _define_option(
        0, int, "binary", "Position Bits", "Quantize positions to this many bits",
        metavar="BITS", value_range=range(17), default_meaning="the precision of the layout's format")
    normal_bits: int = _define_option(
        0, int, "binary", "Normal Bits", "Quantize normals to this many bits",
        metavar="BITS", value_range=range(17), default_meaning="the precision of the layout's format")
    uv_bits: int = _define_option(
        0, int, "binary", "UV Bits", "Quantize UVs to this many bits",
        metavar="BITS", value_range=range(17), default_meaning="the precision of the layout's format")
    clip_tolerance: float | Literal["OFF"] = _define_option(
        OFF, float, "binary", "Clip Tolerance",
        "Quantize and reduce clips until vertices move by at most this fraction of their model's diagonal",
        metavar="FRACTION|off", allows_off=True, prerequisite="animation")

    strict: bool = _define_option(
        False, bool, "diagnostics", "Strict", "Treat warnings as errors, and write no output if there is one")

    asset_root: str = _define_option(
        "", str, "assets", "Asset Root",
        "The directory that must contain the files that an OBJ, JSON, glTF or .mpk file names",
        metavar="DIR", affects_output=False,
        default_meaning="that of the outermost meshpack.toml, else the working directory, "
        "else that of the input")

    blender: str = _define_option(
        "", str, "blender", "Blender",
        "The Blender executable that reads .blend files",
        metavar="PATH", default_meaning="the bpy module, else an installed Blender")
    scripts: bool = _define_option(
        False, bool, "blender", "Scripts",
        "Run a .blend file's Python scripts and drivers. Use only with trusted files")
    # fmt: on

    def __post_init__(self) -> None:
        for option in OPTIONS:
            value = getattr(self, option.name)
            if value is not option.default:
                object.__setattr__(self, option.name, validate_option(option, value))

    @property
    def is_quantized(self) -> bool:
        return bool(self.position_bits or self.normal_bits or self.uv_bits)


OPTIONS = tuple(
    Option(definition.name, definition.default, **definition.metadata) for definition in fields(Options)
)
OPTIONS_BY_NAME = {option.name: option for option in OPTIONS}

# These select output files and apply to one command only, so they are not fields of `Options`.
PER_OBJECT = Option(
    "per_object", False, bool, "files", "File per Object", "Write one file per mesh, named after the mesh"
)
RAW = Option("raw", False, bool, "files", "Raw", "Write NAME.vb, NAME.ib and NAME.layout.json, not .mpk")
TEXTURES = Option(
    "textures", "COPY", str, "files", "Textures", "The output format of texture images",
    {"COPY": "Copy the source files", "DDS": "DDS with BC7, BC5 or BC6H blocks and mip levels",
     "KTX2": "KTX2 with the same contents as DDS", "ASTC": "KTX2 with ASTC 4x4 blocks and mip levels"},
)  # fmt: skip
MAX_TEXTURE_SIZE = Option(
    "max_texture_size", 0, int, "files", "Max Texture Size",
    "Downscale textures whose width or height exceeds this",
    metavar="PIXELS", value_range=range(16385), default_meaning="no limit",
)  # fmt: skip
SKIP = Option("skip", False, bool, "files", "Skip", "Exclude the source from a directory build")


def get_option_names(*groups: Group) -> frozenset[str]:
    return frozenset(option.name for option in OPTIONS if option.group in groups)


def validate_option(option: Option, value: object) -> object:
    """Return `value` in normalized form, or raise a `UsageError`."""
    if option.choices:
        if str(value).upper() in option.choices:
            return str(value).upper()
        choices = [choice.lower() for choice in option.choices]
        expected, remedy = f"one of {', '.join(choices)}", suggest_choice(str(value), choices)
    elif option.kind is float:
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf:
            return float(value)
        if option.allows_off and str(value).upper() == OFF:
            return OFF
        expected = "a finite number > 0" + (", or off" if option.allows_off else "")
        remedy = "Correct the value"
    elif option.kind is int:
        if isinstance(value, int) and not isinstance(value, bool) and value in option.value_range:
            return value
        expected = f"an integer from {option.value_range[0]} to {option.value_range[-1]}"
        remedy = "Correct the value"
    elif option.kind is bool:
        if isinstance(value, bool):
            return value
        expected, remedy = "true or false", "Correct the value"
    else:
        if isinstance(value, str | os.PathLike) and "\0" not in os.fspath(value):
            return os.fspath(value)
        expected, remedy = "a string without NUL characters", "Correct the value"
    cause = f"invalid {option.flag} {value!r}: expected {expected}"
    raise UsageError(cause, remedy, option.name, code="invalid-option-value")
