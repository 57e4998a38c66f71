"""The Material tab's panel, which displays and overrides the four render states."""

from typing import Any

import bpy
from bpy.props import EnumProperty
from bpy.types import Context, Material, Panel

from ..extract.materials.overrides import STATE_DESCRIPTIONS, get_overrides, set_override

_ENUM_ITEMS = (
    ("AUTO", "Auto", "Derive the state from the material"),
    ("ON", "On", "Always export the state as enabled"),
    ("OFF", "Off", "Always export the state as disabled"),
)
_OVERRIDE_BY_ITEM_INDEX = (None, True, False)


class MESHPACK_PT_render_state(Panel):
    bl_label = "meshpack Render State"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "material"
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.material is not None and not context.material.is_grease_pencil

    def draw(self, context: Context) -> None:
        from ..extract.materials.reader import infer_render_state  # Imports NumPy.
        from ..extract.materials.surface import analyze_surface

        material, layout = context.material, self.layout
        assert material and layout
        surface = analyze_surface(material)
        column = layout.column()
        for state, is_enabled in infer_render_state(material, surface).items():
            property_name = _get_property_name(state)
            split = column.split(factor=0.35)
            label_row, button_row = split.row(), split.row(align=True)
            label_row.alignment = "RIGHT"
            label_row.label(text=_format_state(state))
            button_split = button_row.split(factor=0.5, align=True)
            button_split.prop_enum(
                material, property_name, "AUTO", text="Auto (On)" if is_enabled else "Auto (Off)"
            )
            override_row = button_split.row(align=True)
            override_row.prop_enum(material, property_name, "ON")
            override_row.prop_enum(material, property_name, "OFF")
        if cutoff := surface.inputs["alpha"].alpha_cutoff:
            layout.label(text=f"Fragments with alpha below {cutoff:.3g} are discarded", icon="INFO")


def _make_override_property(state: str) -> Any:
    """Return an enum property without storage, which reads and writes the material's custom property."""

    def get_item_index(material: Material) -> int:
        return _OVERRIDE_BY_ITEM_INDEX.index(get_overrides(material).get(state))

    def set_item_index(material: Material, item_index: int) -> None:
        set_override(material, state, _OVERRIDE_BY_ITEM_INDEX[item_index])

    return EnumProperty(
        items=_ENUM_ITEMS,
        name=_format_state(state),
        description=STATE_DESCRIPTIONS[state],
        options=set(),
        get=get_item_index,
        set=set_item_index,
    )


def _format_state(state: str) -> str:
    return state.removeprefix("alpha_").replace("_", " ").title()


def _get_property_name(state: str) -> str:
    return f"meshpack_override_{state}"


def register() -> None:
    for state in STATE_DESCRIPTIONS:
        setattr(Material, _get_property_name(state), _make_override_property(state))
    bpy.utils.register_class(MESHPACK_PT_render_state)


def unregister() -> None:
    bpy.utils.unregister_class(MESHPACK_PT_render_state)
    for state in STATE_DESCRIPTIONS:
        delattr(Material, _get_property_name(state))
