"""Warnings about attributes that a layout drops."""

import pytest

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.material import Material, Texture
from meshpack.pipeline.convert import save_scene
from tests.support.meshes import make_grid, make_scene
from tests.support.rendering import QUADRANT_TEXELS, make_image


@pytest.mark.parametrize("name", ["out.json", "out.mpk"])
@pytest.mark.parametrize(
    ("layout", "expected_codes"),
    [("position", []), ("compact", []), ("position,uv1", []), ("position,uv", ["uv-set-dropped"])],
)
def test_layout_that_drops_the_uv_set_of_a_texture_is_reported(name, layout, expected_codes, tmp_path):
    texture = Texture("base_color", make_image(QUADRANT_TEXELS), uv_set=1)
    grid = make_grid(2, 2, material=Material(textures=(texture,)), uv1=make_grid(2, 2).attributes["uv"])
    report = Report()
    save_scene(make_scene(grid), tmp_path / name, Options(layout=layout), report)
    assert [warning.code for warning in report.warnings] == expected_codes


@pytest.mark.parametrize("name", ["out.json", "out.mpk"])
@pytest.mark.parametrize(
    ("layout", "expected_codes"),
    [
        ("position,normal", []),
        ("position,uv", []),
        ("compact", []),
        ("position,normal,tangent,uv", []),
        ("position,normal,uv", ["tangent-dropped"]),
        ("compact,color", ["tangent-dropped"]),
    ],
)
def test_layout_without_tangents_for_a_normal_map_is_reported(name, layout, expected_codes, tmp_path):
    grid = make_grid(2, 2, material=Material(textures=(Texture("normal", make_image(QUADRANT_TEXELS)),)))
    report = Report()
    save_scene(make_scene(grid), tmp_path / name, Options(layout=layout), report)
    assert [warning.code for warning in report.warnings] == expected_codes
