"""The layout of the export dialog."""

from dataclasses import dataclass
from typing import Any

from bpy.types import UILayout

from meshpack.core.options import OPTIONS_BY_NAME, PER_OBJECT


@dataclass(frozen=True)
class _Panel:
    title: str
    option_names: tuple[str, ...]
    is_open: bool = False
    header_option: str = ""
    """The Boolean option that is drawn in the header."""


_TOP_LEVEL_OPTIONS = ("target", "preset", PER_OBJECT.name, "strict")
_PANELS = (
    _Panel("Include", ("use_selection", "scene", "view_layer"), is_open=True),
    _Panel(
        "Geometry",
        ("transforms", "normals", "colors", "layout", "index", "optimize", "render_modifiers"),
        is_open=True,
    ),
    _Panel("Materials", ("bake_materials", "bake_size")),
    _Panel(
        "Animation",
        ("influences", "joints", "root_motion", "deform_tolerance", "morphs"),
        header_option="animation",
    ),
    _Panel("Levels and Meshlets", ("lods", "meshlets")),
    _Panel("Compression", ("compress", "position_bits", "normal_bits", "uv_bits", "clip_tolerance")),
    _Panel("Axes and Units", ("up", "forward", "handedness", "winding", "uv_origin", "scale")),
)
_OPTIONS_BY_NAME = OPTIONS_BY_NAME | {PER_OBJECT.name: PER_OBJECT}
_PLACEHOLDERS = {"scene": "Active", "view_layer": "Active", "layout": "All attributes", "root_motion": "None"}
_SHORT_LABELS = {"deform_tolerance": "Tolerance"}
"""For the options whose labels would be truncated at the default width of the dialog."""


def draw_settings(layout: UILayout, settings: Any) -> None:
    layout.use_property_split, layout.use_property_decorate = True, False
    layout.prop(settings, "file_format")
    _draw_options(layout, settings, _TOP_LEVEL_OPTIONS)
    for panel in _PANELS:
        header, body = layout.panel(f"meshpack_{panel.title}", default_closed=not panel.is_open)
        if panel.header_option:
            header.use_property_split = False
            header.prop(settings, panel.header_option, text="")
        else:
            header.active = any(_is_option_active(settings, name) for name in panel.option_names)
        header.label(text=panel.title)
        if body:
            _draw_options(body, settings, panel.option_names)


def _draw_options(layout: UILayout, settings: Any, names: tuple[str, ...]) -> None:
    for name in names:
        row = layout.row()
        row.active = _is_option_active(settings, name)
        property_name = "vertex_layout" if name == "layout" else name
        label = _SHORT_LABELS.get(name, _OPTIONS_BY_NAME[name].label)
        row.prop(settings, property_name, text=label, placeholder=_PLACEHOLDERS.get(name, ""))


def _is_option_active(settings: Any, name: str) -> bool:
    """Return whether the option affects an export with the other `settings`."""
    option = _OPTIONS_BY_NAME[name]
    # A preset also sets `transforms`, which applies to JSON.
    if option.group == "binary" and name != "preset" and settings.file_format != "MPK":
        return False
    return not option.prerequisite or bool(getattr(settings, option.prerequisite))
