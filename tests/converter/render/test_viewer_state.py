import threading
import time
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

import meshpack
from meshpack.core.diagnostics import MeshpackError
from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.animation import VisibilityTrack
from meshpack.model.components import Camera
from meshpack.model.material import Image, Material, Texture
from meshpack.pipeline.load import load_packed
from meshpack.render.asset import RenderAsset
from meshpack.render.camera import CameraOptions
from meshpack.render.textures import load_textures
from meshpack.render.viewer_state import ViewerState
from meshpack.transforms.pose import sample_clip
from tests.support.animated_scenes import make_node_scene, replace_clip
from tests.support.meshes import make_scene, make_triangle
from tests.support.rendering import make_quad, make_three_solids
from tests.support.rigs import make_random_character


def create_state(path, scene, clip_name=None, on_report=lambda report: None, camera_name=None):
    def load_asset(dependencies):
        report = Report(inputs=dependencies)
        on_report(report)
        packed = load_packed(path, Options(), report)
        return RenderAsset(packed, load_textures(packed, report, dependencies))

    meshpack.save(scene, path)
    return ViewerState(path, load_asset, CameraOptions(), clip_name, camera_name)


def wait_for_worker(state):
    """Start any pending job, and apply its result."""
    deadline = time.monotonic() + 60
    state.poll_worker()
    while state.is_loading:
        assert time.monotonic() < deadline
        time.sleep(0.001)
        state.poll_worker()


def assert_pose_time(state, scene, expected_time):
    expected = sample_clip(scene.rig.skeleton, scene.rig.clips[0], expected_time)
    np.testing.assert_allclose(state.pose.joint_matrices, expected.matrices, atol=1e-4)


def test_vertex_buffer_is_taken_from_the_file_unchanged(tmp_path):
    state = create_state(tmp_path / "a.mpk", make_three_solids())
    assert state.pose.draw_list.packed.vertex_buffer.tobytes() in (tmp_path / "a.mpk").read_bytes()


def test_changed_file_is_reloaded_and_invalid_file_preserves_state(tmp_path):
    path = tmp_path / "a.json"
    state = create_state(path, make_three_solids())
    state.orbit_camera(10, 5)
    draw_list = state.pose.draw_list
    wait_for_worker(state)
    for corrupt_file in lambda: path.write_text("{"), path.unlink:
        corrupt_file()
        with pytest.raises(MeshpackError):
            wait_for_worker(state)
        wait_for_worker(state)  # The error is raised only once.
    assert state.pose.draw_list is draw_list

    meshpack.save(make_scene(make_triangle()), path)
    wait_for_worker(state)
    assert state.pose.draw_list.packed.vertex_count == 3
    assert (state.camera.yaw, state.camera.pitch) == (CameraOptions().yaw + 10, CameraOptions().pitch + 5)


@pytest.mark.filterwarnings("ignore:.*not copied")
def test_texture_created_later_triggers_a_reload(tmp_path):
    reports = []
    material = Material(textures=(Texture("base_color", Image("late.png", tmp_path / "late.png")),))
    state = create_state(tmp_path / "a.mpk", make_scene(make_quad(material)), on_report=reports.append)
    assert not state.asset.textures.loaded
    PIL.Image.new("RGB", (2, 2)).save(tmp_path / "late.png")
    wait_for_worker(state)
    assert state.asset.textures.loaded
    assert [len(report.warnings) for report in reports] == [1, 0]


def test_clip_loops_and_pauses(tmp_path):
    scene = replace_clip(make_random_character(1), is_looping=True)
    state = create_state(tmp_path / "a.mpk", scene, "Move")
    state.advance_time(0.25)
    state.advance_time(0.2)
    state.toggle_playback()
    state.advance_time(0.1)
    assert_pose_time(state, scene, 0.15)
    assert state.title == "a.mpk - Move (paused) - meshpack"


def test_clips_cycle_and_a_removed_clip_is_deselected(tmp_path):
    state = create_state(tmp_path / "a.mpk", make_random_character(1))
    clip_names = []
    for _ in range(4):
        state.select_next_clip()
        wait_for_worker(state)
        state.advance_time(1)
        clip_names.append(state.clip and state.clip.name)
    assert clip_names == ["Move", "Idle", None, "Move"]
    meshpack.save(make_three_solids(), tmp_path / "a.mpk")
    wait_for_worker(state)
    state.select_next_clip()
    wait_for_worker(state)
    assert state.clip is None


def test_camera_input_does_not_accumulate_beyond_the_limits(tmp_path):
    state = create_state(tmp_path / "a.mpk", make_three_solids())
    state.orbit_camera(0, 1000)
    state.orbit_camera(0, -10)
    state.zoom_camera(1e30)
    min_distance = state.camera.distance
    state.zoom_camera(0.5)
    assert (state.camera.pitch, state.camera.distance) == pytest.approx((80, 2 * min_distance))


def test_clip_without_the_loop_flag_holds_its_last_pose_and_restarts(tmp_path):
    scene = make_random_character(1)
    state = create_state(tmp_path / "a.mpk", scene, "Move")
    for elapsed_seconds, expected_time in (0.45, 0.3), (0.3, 0.3), (0.15, 0.1):
        state.advance_time(elapsed_seconds)
        assert_pose_time(state, scene, expected_time)


def test_playback_and_input_continue_during_a_reload(tmp_path):
    scene, can_load = make_random_character(1), threading.Event()
    can_load.set()
    state = create_state(tmp_path / "a.mpk", scene, "Move", on_report=lambda report: can_load.wait(60))
    can_load.clear()
    previous_asset = state.asset
    meshpack.save(scene, tmp_path / "a.mpk", layout="compact")
    for _ in range(2):
        state.poll_worker()
        state.advance_time(0.1)
        state.orbit_camera(5, 0)
    assert_pose_time(state, scene, 0.2)
    assert (state.asset, state.title) == (previous_asset, "a.mpk - Move - loading - meshpack")

    can_load.set()
    wait_for_worker(state)
    assert state.asset.packed.layout != previous_asset.packed.layout
    assert state.camera.yaw == CameraOptions().yaw + 10
    assert_pose_time(state, scene, 0.2)


def test_clip_selections_during_a_job_are_not_lost(tmp_path):
    state = create_state(tmp_path / "a.mpk", make_random_character(1))
    state.select_next_clip()
    state.poll_worker()
    state.select_next_clip()
    for _ in range(2):
        wait_for_worker(state)
    assert state.clip.name == "Idle"


@pytest.mark.parametrize("toggle_samples", [[2], []], ids=["appears", "never visible"])
def test_clip_that_hides_everything_is_framed_by_its_visible_geometry(toggle_samples, tmp_path):
    scene = replace_clip(make_node_scene(), joint_tracks=(), node_tracks=())
    expected = create_state(tmp_path / "a.mpk", scene, "Move").camera
    track = VisibilityTrack("mesh", 0, False, np.array(toggle_samples, np.intp))
    state = create_state(tmp_path / "b.mpk", replace_clip(scene, visibility_tracks=(track,)), "Move")
    assert not len(state.pose.sort_visible_items(state.camera.eye))
    np.testing.assert_allclose(state.camera.eye, expected.eye, atol=1e-4)


def test_exported_camera_follows_its_node_until_the_user_orbits(tmp_path):
    scene = make_node_scene()
    hierarchy = replace(
        scene.nodes.hierarchy, cameras={scene.nodes.names.index("Child"): Camera(vertical_fov=1)}
    )
    scene = replace(scene, nodes=replace(scene.nodes, hierarchy=hierarchy))
    state = create_state(tmp_path / "a.mpk", scene, "Move", camera_name="Child")
    first_eye = state.viewpoint.eye
    state.advance_time(0.1)
    assert np.linalg.norm(state.viewpoint.eye - first_eye) > 0.01
    state.orbit_camera(1, 0)
    assert state.viewpoint == state.camera
    state.reset_camera()
    assert state.viewpoint is state.node_camera
