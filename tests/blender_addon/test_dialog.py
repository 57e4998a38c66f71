"""The export dialog's panels and inactive options, drawn into a layout that records them."""

from dataclasses import dataclass, field

import pytest

import blender_addon
from meshpack.core.options import EXPORT_GROUPS, get_option_names
from tests.support.blender import bpy

BINARY_OPTIONS = get_option_names("binary") - {"preset"}
ANIMATION_OPTIONS = {"influences", "joints", "deform_tolerance", "root_motion", "morphs", "clip_tolerance"}


@dataclass
class RecordingLayout:
    drawn_properties: list = field(default_factory=list)
    """(name, is_active) pairs, shared with every nested layout."""
    active: bool = True

    def row(self):
        return RecordingLayout(self.drawn_properties, self.active)

    def panel(self, idname, default_closed):
        return self.row(), self.row()

    def label(self, text):
        assert text

    def prop(self, settings, name, **_):
        assert name in settings.bl_rna.properties
        self.drawn_properties.append((name.removeprefix("vertex_"), self.active))


@pytest.fixture
def settings():
    blender_addon.register()
    bpy.ops.collection.exporter_add(name="IO_FH_meshpack")
    yield bpy.context.collection.exporters[0].export_properties
    blender_addon.unregister()


def record_dialog(settings):
    from blender_addon.ui.dialog import draw_settings

    layout = RecordingLayout()
    draw_settings(layout, settings)
    return layout.drawn_properties


def test_every_option_is_drawn_once(settings):
    # Blender sets `collection`, for a collection exporter.
    expected_names = get_option_names(*EXPORT_GROUPS) - {"collection"} | {"file_format", "per_object"}
    assert sorted(name for name, _ in record_dialog(settings)) == sorted(expected_names)


@pytest.mark.parametrize(
    ("values", "expected_names"),
    [
        ({"filepath": "a.mpk", "animation": True}, set()),
        ({"filepath": "a.mpk", "animation": True, "bake_materials": False}, {"bake_size"}),
        ({"filepath": "a.mpk"}, ANIMATION_OPTIONS),
        ({"filepath": "a.json", "animation": True}, BINARY_OPTIONS),
    ],
)
def test_options_without_effect_are_inactive(settings, values, expected_names):
    for name, value in values.items():
        setattr(settings, name, value)
    assert {name for name, is_active in record_dialog(settings) if not is_active} == expected_names
