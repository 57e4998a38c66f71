import inspect
import json
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from blender_addon.extract.materials.overrides import STATE_DESCRIPTIONS
from blender_addon.ui import material_panel
from meshpack.model.material import RenderState
from tests.support.command import run_meshpack
from tests.support.nodes import add_plane, bpy, create_material, read_material


@contextmanager
def register_panel():
    material_panel.register()
    try:
        yield
    finally:
        material_panel.unregister()


def create_glass():
    return create_material(lambda nodes: nodes.BsdfPrincipled(Alpha=0.5))


def test_every_render_state_has_an_override():
    assert list(STATE_DESCRIPTIONS) == list(inspect.signature(RenderState).parameters)


@pytest.mark.parametrize("state", STATE_DESCRIPTIONS)
def test_override_can_be_set_and_cleared(state):
    material = create_glass()
    automatic = read_material(material)[0].render_state
    with register_panel():
        for choice in ("ON", "OFF"):
            setattr(material, f"meshpack_override_{state}", choice)
            assert getattr(material, f"meshpack_override_{state}") == choice
            assert getattr(read_material(material)[0].render_state, state) is (choice == "ON")
        setattr(material, f"meshpack_override_{state}", "AUTO")
    assert read_material(material)[0].render_state == automatic
    assert not [key for key in list(material.keys()) if "meshpack" in key]


def test_depth_write_follows_a_blending_override():
    material = create_glass()
    material["meshpack_alpha_blending"] = False
    assert read_material(material)[0].render_state == RenderState(face_culling=False)


def test_saved_overrides_apply_without_the_add_on(tmp_path):
    material = create_glass()
    add_plane(material)
    with register_panel():
        material.meshpack_override_depth_test, material.meshpack_override_face_culling = "OFF", "ON"
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    run_meshpack("export", tmp_path / "scene.blend", "-o", tmp_path / "scene.json")
    [submesh] = json.loads((tmp_path / "scene.json").read_bytes())["Plane"]["submeshes"]
    assert submesh["material"]["render_state"] == {
        "alpha_blending": True,
        "depth_test": False,
        "depth_write": False,
        "face_culling": True,
    }


def test_panel_shows_automatic_values_and_stores_nothing():
    material, layout = create_glass(), MagicMock()
    keys = list(material.keys())
    material_panel.MESHPACK_PT_render_state.draw(
        SimpleNamespace(layout=layout), SimpleNamespace(material=material)
    )
    labels = [call.kwargs["text"] for call in layout.mock_calls if "AUTO" in call.args]
    assert labels == ["Auto (On)", "Auto (On)", "Auto (Off)", "Auto (Off)"]
    assert list(material.keys()) == keys
