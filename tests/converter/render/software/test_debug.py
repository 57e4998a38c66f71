from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from meshpack.core.diagnostics import MeshpackError
from meshpack.model.material import BLENDED
from meshpack.render.software.debug import DEBUG_VIEWS
from meshpack.render.software.renderer import render_image
from tests.support.meshes import make_scene, make_triangle
from tests.support.rendering import (
    FRONT_CAMERA,
    ORBIT_CAMERA,
    assert_images_close,
    make_emissive_material,
    make_feature_scene,
    make_quad,
    render_scene,
)

TRANSPARENT = make_emissive_material(0, 0, 0, alpha=0, render_state=BLENDED)


def render_debug_view(view, scene, camera_options=FRONT_CAMERA, **options):
    return render_scene(scene, camera_options, partial(render_image, debug_view=view), **options)


@pytest.mark.parametrize("view", DEBUG_VIEWS)
def test_debug_view_is_independent_of_the_target(view):
    assert_images_close(
        render_debug_view(view, make_feature_scene(), ORBIT_CAMERA),
        render_debug_view(view, make_feature_scene(), ORBIT_CAMERA, target="d3d"),
        max_outlier_fraction=0.002,
    )


@pytest.mark.parametrize("eye", [(0, -1, 0), (0, 1, 0)])
def test_normals_view_shows_stored_normals_from_both_sides(eye):
    image = render_debug_view(
        "normals",
        make_scene(make_quad(TRANSPARENT, normal=[[0.6, 0, -0.8]] * 4)),
        replace(FRONT_CAMERA, eye=eye),
    )
    assert np.abs(image - (204, 127.5, 25.5)).max() <= 1


def test_back_faces_are_red_and_front_faces_blue():
    assert (render_debug_view("backfaces", make_scene(make_quad(TRANSPARENT))).argmax(axis=2) == 2).all()
    assert (
        render_debug_view(
            "backfaces", make_scene(make_quad(TRANSPARENT)), replace(FRONT_CAMERA, eye=(0, 1, 0))
        ).argmax(axis=2)
        == 0
    ).all()


def test_uv_view_maps_u_to_red_and_v_to_green():
    corners = render_debug_view("uv", make_scene(make_quad(TRANSPARENT)))[4::56, 4::56, :2] > 128
    assert corners.tolist() == [[[False, True], [True, True]], [[False, False], [True, False]]]


def test_uv_view_without_uvs_is_an_error():
    with pytest.raises(MeshpackError) as error:
        render_debug_view("uv", make_scene(make_triangle()))
    assert error.value.faults[0].code == "debug-attribute-missing"


def test_wireframe_marks_only_edges():
    is_dark = render_debug_view("wireframe", make_scene(make_quad(TRANSPARENT))).max(axis=2) < 140
    expected = np.eye(64, dtype=bool)[::-1].copy()
    expected[[0, -1]] = expected[:, [0, -1]] = True
    assert is_dark[expected].all() and is_dark.sum() < 2 * expected.sum()
