from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.core.diagnostics import Diagnostics, MeshpackError, UsageError
from meshpack.core.options import Options
from meshpack.model.material import Material
from meshpack.packing.pack import pack
from meshpack.render.camera import CameraOptions, create_camera
from meshpack.render.draw_list import build_draw_list
from meshpack.render.projection import compute_view_matrix
from tests.support.meshes import get_world_triangles, make_mesh, make_scene, make_triangle
from tests.support.rendering import (
    ORBIT_CAMERA,
    get_coverage_mask,
    make_instances,
    make_prism,
    make_three_solids,
    render_scene,
)


def project_to_ndc(scene, camera_options):
    """Return (n, 2): the normalized device coordinates of every triangle corner."""
    draw_list = build_draw_list(pack(scene, Options(), Diagnostics()))
    camera = create_camera([draw_list], camera_options)
    points = np.array(
        [
            compute_view_matrix(camera) @ [*draw_list.transform_point(point), 1]
            for point in get_world_triangles(scene).reshape(-1, 3)
        ]
    )
    assert (points[:, 2] < -camera.near).all()
    return (
        points[:, :2]
        / -points[:, 2:]
        / camera.tan_half_fov
        / (camera_options.size[0] / camera_options.size[1], 1)
    )


@given(
    st.integers(0, 10**6),
    st.sampled_from([1e-20, 1, 1e20]),
    st.integers(-180, 180),
    st.integers(-90, 90),
    st.integers(5, 90),
)
def test_framing_is_tight_and_centered(seed, scale, yaw, pitch, fov):
    rng = np.random.default_rng(seed)
    points = (rng.normal(size=(31, 3)) * rng.uniform(0.5, 2, 3) + 500) * scale
    points[0] *= 9  # An unreferenced vertex must not affect framing.
    instances = make_instances(*rng.normal(size=(5, 3)) * scale, z_angle=1)
    scene = make_scene(make_mesh(range(1, 31), position=points, instances=instances))
    ndc = project_to_ndc(
        scene, CameraOptions(size=(rng.choice([300, 1000]), 500), fov=fov, yaw=yaw, pitch=pitch)
    )
    assert np.abs(ndc).max() == pytest.approx(0.92, abs=0.015)
    assert np.abs(ndc.max(axis=0) + ndc.min(axis=0)).max() < 0.03


def test_framing_is_conservative_beyond_the_exact_support_limit():
    prisms = replace(
        make_prism("Prism", Material(), 0, side_count=5), instances=make_instances(*[(0, 0, 0)] * 40)
    )
    assert 0.5 < np.abs(project_to_ndc(make_scene(prisms), CameraOptions())).max() < 0.93


def test_look_at_centers_the_point_and_frames_the_model():
    ndc = project_to_ndc(make_scene(make_triangle()), CameraOptions(look_at=(0, 0, 0)))
    assert np.abs(ndc[0]).max() < 1e-9
    assert np.abs(ndc).max() == pytest.approx(0.92)


def test_yaw_and_pitch_select_front_right_and_top_views():
    draw_list = build_draw_list(pack(make_three_solids(), Options(), Diagnostics()))
    directions = [
        create_camera([draw_list], CameraOptions(yaw=yaw, pitch=pitch)).rotation[2]
        for yaw, pitch in ((0, 0), (90, 0), (0, 90))
    ]
    np.testing.assert_allclose(directions, [[0, -1, 0], [1, 0, 0], [0, 0, 1]], atol=1e-12)


@pytest.mark.parametrize("position", [[[1, 2, 3]] * 3, [[0, 0, 0], [0, 1, 0], [0, 2, 0]]])
def test_degenerate_triangle_renders_an_empty_image(position):
    assert not get_coverage_mask(
        render_scene(make_scene(make_triangle(position=position)), replace(ORBIT_CAMERA, yaw=0, pitch=0))
    ).any()


def test_eye_equal_to_look_at_is_rejected():
    with pytest.raises(UsageError) as error:
        render_scene(make_scene(make_triangle()), CameraOptions(eye=(1, 2, 3), look_at=(1, 2, 3)))
    assert error.value.faults[0].code == "eye-equals-look-at"


def test_too_many_draw_instances_are_rejected():
    packed = pack(
        make_scene(make_triangle(instances=make_instances(*[(0, 0, 0)] * 10_000))), Options(), Diagnostics()
    )
    with pytest.raises(MeshpackError, match="10,000,000") as error:
        build_draw_list(replace(packed, draw_records=packed.draw_records.repeat(1000)))
    assert error.value.faults[0].code == "too-many-draw-instances"
