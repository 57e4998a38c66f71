"""Conversion between `Options` and the export operator's properties."""

from pathlib import PurePath
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import OperatorProperties, SpaceFileBrowser, SpaceProperties

from meshpack.core.options import (
    EXPORT_GROUPS,
    EXPORT_SUFFIXES,
    OFF,
    OPTIONS,
    OPTIONS_BY_NAME,
    PER_OBJECT,
    Option,
    Options,
)
from meshpack.core.presets import PRESETS

_OPERATOR_OPTIONS = tuple(option for option in OPTIONS if option.group in EXPORT_GROUPS)

_FILE_SPECIFIC_OPTIONS = ("scene", "view_layer", "collection")
"""Names of data in one .blend file, which must not persist in presets or between calls."""
_TARGET_ITEM = ("TARGET", "From Target", "Use the target's value")
_OPERATOR_DEFAULTS = {"target": "BLENDER", "scale": 1.0}
"""On the command line these default to the input's values. The operator's input is always Blender."""
_ITEM_LABELS = {
    "SRGB": "sRGB",
    "D3D": "Direct3D",
    "OPENGL": "OpenGL",
    "WEBGPU": "WebGPU",
    "CCW": "Counter-Clockwise",
    "CW": "Clockwise",
}


def define_operator_properties() -> dict[str, object]:
    return (
        _define_file_properties()
        | {option.name: _define_option_property(option) for option in (*_OPERATOR_OPTIONS, PER_OBJECT)}
        | _define_proxy_properties()
    )


def read_options(properties: OperatorProperties) -> Options:
    return Options(
        **{
            option.name: _convert_property_value(option, getattr(properties, option.name))
            for option in _OPERATOR_OPTIONS
        }
    )


def replace_extension(path: str, extension: str) -> str:
    """Replace a known extension ('a.json' to 'a.mpk'), or else append ('a.v2' to 'a.v2.mpk')."""
    current_extension = PurePath(path).suffix
    return (
        path.removesuffix(current_extension)
        if current_extension.lower() in (*EXPORT_SUFFIXES, ".blend")
        else path
    ) + extension


def _define_file_properties() -> dict[str, object]:
    hidden_flags: set[Any] = {"HIDDEN", "SKIP_PRESET"}
    relative_flags: set[Any] = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
    return {
        "filepath": StringProperty(
            name="File Path",
            description="The output path, ending in .json or .mpk",
            subtype="FILE_PATH",
            options=hidden_flags | relative_flags,
        ),
        "check_existing": BoolProperty(default=True, options=hidden_flags),
        "filter_glob": StringProperty(
            default=";".join(f"*{extension}" for extension in EXPORT_SUFFIXES), options=hidden_flags
        ),
    }


def _define_proxy_properties() -> dict[str, object]:
    """Return properties without storage, which read and write another property."""
    formats = [
        ("JSON", "JSON", "Mesh JSON: human-readable text, suitable for diffs"),
        ("MPK", "Binary (.mpk)", "Vertex and index buffers for zero-copy upload"),
    ]
    layout = OPTIONS_BY_NAME["layout"]
    return {
        "file_format": EnumProperty(
            name="Format",
            description="The output format, which determines the file extension",
            items=formats,
            get=_get_format_index,
            set=_set_format_index,
        ),
        # Presets omit `layout`, because `Operator` has a member of that name.
        "vertex_layout": StringProperty(
            name=layout.label,
            description=_format_tooltip(layout),
            get=lambda properties: getattr(properties, layout.name),
            set=lambda properties, value: setattr(properties, layout.name, value),
        ),
    }


def _define_option_property(option: Option) -> object:
    default = _OPERATOR_DEFAULTS.get(option.name, option.default)
    keywords: dict[str, Any] = {
        "name": option.label,
        "description": _format_tooltip(option),
        "default": default,
    }
    if option.name in _FILE_SPECIFIC_OPTIONS:
        keywords["options"] = {"SKIP_SAVE", "SKIP_PRESET"}
    if option.name == "collection":  # Blender sets it for a collection exporter.
        keywords["options"].add("HIDDEN")
    if option.name == "preset":
        keywords["update"] = _apply_preset
    if option.choices:
        items = [
            (key, _ITEM_LABELS.get(key, key.title()), description)
            for key, description in option.choices.items()
        ]
        if default is None:
            items, keywords["default"] = [_TARGET_ITEM, *items], _TARGET_ITEM[0]
        return EnumProperty(items=items, **keywords)
    if option.kind is int:
        return IntProperty(min=option.value_range[0], max=option.value_range[-1], **keywords)
    if option.allows_off:
        keywords["default"] = _convert_option_value(default)
        return FloatProperty(min=0, soft_max=0.1, precision=4, step=0.1, **keywords)
    if option.kind is float:
        return FloatProperty(soft_min=0.001, soft_max=1000, precision=3, **keywords)
    return BoolProperty(**keywords) if option.kind is bool else StringProperty(**keywords)


def _format_tooltip(option: Option) -> str:
    if option.allows_off:
        return f"{option.help}. 0 turns this off"
    if option.default_meaning:
        return f"{option.help}. {'Empty' if option.kind is str else 0} selects {option.default_meaning}"
    return option.help


def _apply_preset(properties: Any, _: object) -> None:
    """Assign the selected preset's values to the properties that the user has not changed."""
    for option in _OPERATOR_OPTIONS:
        replaceable_values = {values.get(option.name, option.default) for values in PRESETS.values()}
        current_value = _convert_property_value(option, getattr(properties, option.name))
        if len(replaceable_values) > 1 and current_value in replaceable_values:
            value = PRESETS[properties.preset].get(option.name, option.default)
            setattr(properties, option.name, _convert_option_value(value))


def _convert_option_value(value: object) -> object:
    return 0.0 if value == OFF else value


def _convert_property_value(option: Option, value: object) -> Any:
    if option.allows_off and value == 0:
        return OFF
    if option.kind is float:
        return float(f"{value:.7g}")  # Undo float32 rounding: 0.01 is stored as 0.0099999998.
    return None if option.choices and value == _TARGET_ITEM[0] else value


def _get_format_index(properties: Any) -> int:
    return int(properties.filepath.lower().endswith(".mpk"))


def _set_format_index(properties: Any, item_index: int) -> None:
    editor, extension = bpy.context.space_data, EXPORT_SUFFIXES[item_index]
    path = properties.filepath
    if not path and isinstance(editor, SpaceProperties) and bpy.context.collection:
        path = f"//{bpy.path.clean_name(bpy.context.collection.name)}"  # A new exporter has no path yet.
    properties.filepath = replace_extension(path or bpy.data.filepath or "untitled", extension)
    if isinstance(editor, SpaceFileBrowser) and editor.params and editor.active_operator:
        editor.params.filename = replace_extension(editor.params.filename, extension)
