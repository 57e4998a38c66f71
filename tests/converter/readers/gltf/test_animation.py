import numpy as np
import pytest
from numpy.testing import assert_allclose

from meshpack.model.animation import Skin
from tests.support.command import expect_error
from tests.support.gltf_files import (
    QUARTER_TURN_Z,
    TRIANGLE,
    GltfBuilder,
    get_world_corners,
    make_triangle_builder,
)
from tests.support.levels import make_translation

TRANSFORM_MODES = ("bake", "instance", "hierarchy")
IDENTITY_ROTATION = [0, 0, 0, 1]


def load_animated_triangle(directory, path, interpolation, times, values, **options):
    builder = make_triangle_builder()
    builder.add_animation("Move", (0, path, interpolation, times, values))
    return builder.load_scene(directory, animation=True, **options)


def get_corner(scene, time, corner=0):
    return get_world_corners(scene, "Move", time)["Triangle"][corner]


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_linear_translation_is_clamped_to_its_keys(tmp_path, transforms):
    values = [[1, 0, 0], [5, 2, 0]]
    scene = load_animated_triangle(
        tmp_path, "translation", "LINEAR", [0.5, 1.5], values, transforms=transforms
    )
    for time, expected in (0, [1, 0, 0]), (0.76, [2.04, 0.52, 0]), (9, [5, 2, 0]):
        assert_allclose(get_corner(scene, time), expected, atol=1e-5)
    assert ("joints" in scene.meshes[0].attributes) == (transforms != "hierarchy")


@pytest.mark.parametrize("duration", [1 / 24, 2])
def test_linear_rotation_has_constant_speed_on_the_shorter_arc(tmp_path, duration):
    end = [0, 0, -np.sin(1.5), -np.cos(1.5)]
    scene = load_animated_triangle(tmp_path, "rotation", "LINEAR", [0, duration], [IDENTITY_ROTATION, end])
    for fraction in np.linspace(0, 1, 14):
        expected = [np.cos(3 * fraction), np.sin(3 * fraction), 0]
        assert_allclose(get_corner(scene, fraction * duration, corner=1), expected, atol=2e-3)


def test_cubic_spline_scales_tangents_by_the_key_interval(tmp_path):
    # x = t^3 - t, with the derivatives -1 and 11. The outer tangents are unused.
    values = np.outer([99, 0, -1, 11, 6, 99], [1, 0, 0])
    scene = load_animated_triangle(tmp_path, "translation", "CUBICSPLINE", [0, 2], values)
    for time in np.linspace(0, 2, 30):
        assert get_corner(scene, time)[0] == pytest.approx(time**3 - time, abs=6e-3)


@pytest.mark.parametrize(
    ("times", "expected_rate", "expected_count"),
    [
        ([0], 24, 1),
        ([0, 1], 24, 25),
        ([0, 1 / 30, 1], 30, 31),
        ([0, 0.033, 0.067], 30, 3),
        ([0, 1001 / 30000, 10.01], 30000 / 1001, 301),
    ],
)
def test_sample_rate_is_the_frame_rate_of_the_keys(tmp_path, times, expected_rate, expected_count):
    values = np.outer(np.arange(len(times)) + 1, [1, 0, 0])
    (clip,) = load_animated_triangle(tmp_path, "translation", "LINEAR", times, values).rig.clips
    assert (clip.sample_rate, clip.sample_count) == (pytest.approx(expected_rate), expected_count)


def test_keys_between_all_frames_keep_the_duration(tmp_path):
    times = [0, 0.1234, 0.3777, 0.9135]
    scene = load_animated_triangle(
        tmp_path, "translation", "LINEAR", times, np.outer([0, 1, 0, 1], [1, 0, 0])
    )
    assert scene.rig.clips[0].duration == pytest.approx(times[-1])
    assert_allclose([get_corner(scene, time)[0] for time in times], [0, 1, 0, 1], atol=0.02)


@pytest.mark.parametrize("transforms", ["bake", "hierarchy"])
@pytest.mark.parametrize(
    ("interpolation", "times", "positions", "left_limit"),
    [("STEP", [0, 0.5, 1], [1, 4, 4], 1), ("LINEAR", [0, 0.5, 0.5, 1], [1, 2, 4, 4], 2)],
)
def test_jumps_become_steps(tmp_path, transforms, interpolation, times, positions, left_limit):
    values = np.outer(positions, [1, 0, 0])
    scene = load_animated_triangle(
        tmp_path, "translation", interpolation, times, values, transforms=transforms
    )
    (clip,) = scene.rig.clips
    (track,) = clip.joint_tracks + clip.node_tracks
    assert track.steps.samples.tolist() == [12]
    assert track.steps.left_limits[0, 0] == left_limit
    assert get_corner(scene, 0.4999)[0] == pytest.approx(left_limit, abs=1e-3)
    assert get_corner(scene, 0.5)[0] == 4


def test_tracks_that_equal_the_rest_pose_are_omitted(tmp_path):
    builder = make_triangle_builder()
    builder.add_animation(
        "Hold",
        (0, "rotation", "STEP", [0, 1], [[0, 0, 0, -1]] * 2),
        (0, "scale", "LINEAR", [0, 1], [[2, 2, 2]] * 2),
    )
    (track,) = builder.load_scene(tmp_path, animation=True).rig.clips[0].joint_tracks
    assert (track.property, track.values.tolist(), track.steps) == ("scale", [[2, 2, 2]], None)


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_node_grows_from_zero_scale_with_its_child(tmp_path, transforms):
    builder = make_triangle_builder()
    builder.document["nodes"][0]["translation"] = [1, 0, 0]
    parent = builder.add_node("Parent", children=[0], scale=[0, 0, 0])
    builder.add_node("Root", children=[parent], translation=[0, 0, 3])
    builder.add_animation("Move", (parent, "scale", "LINEAR", [0, 1], [[0, 0, 0], [2, 2, 2]]))
    scene = builder.load_scene(tmp_path, animation=True, transforms=transforms)
    assert_allclose(get_corner(scene, 1, corner=2), [2, 2, 3], atol=1e-6)


def make_arm_builder():
    """The skin lists its joints child first, has a plain node between them, and is posed by default."""
    builder = GltfBuilder()
    sword = builder.add_node("Sword", mesh=builder.add_mesh(), translation=[1, 0, 0])
    hand = builder.add_node("Hand", translation=[0, 1, 0], scale=[2, 2, 2], children=[sword])
    wrist = builder.add_node("Wrist", translation=[0, 1, 0], children=[hand])
    arm = builder.add_node("Arm", children=[wrist])
    builder.add_node("Rig", translation=[0, 0, 10], children=[arm])
    joints = builder.add_accessor([[1, 0, 0, 0], [0, 1, 0, 0], [0, 9, 0, 0]], "u1")
    mesh = builder.add_mesh(JOINTS_0=joints, WEIGHTS_0=[[1, 0, 0, 0], [2, 2, 0, 0], [1, 0, 0, 0]])
    skin = builder.add_skin([hand, arm], [make_translation(0, -2, 0), np.eye(4)], name="Skeleton")
    builder.add_node("Body", mesh=mesh, skin=skin, translation=[7, 7, 7])
    builder.add_animation("Move", (arm, "rotation", "LINEAR", [0, 1], [IDENTITY_ROTATION, QUARTER_TURN_Z]))
    return builder


REST_BODY = [[0, 0, 10], [1.5, -1, 10], [0, 0, 10]]
REST_SWORD = [[2, 2, 10], [4, 2, 10], [2, 4, 10]]


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
@pytest.mark.parametrize("animation", [False, True])
def test_skinning_ignores_the_node_transform(tmp_path, transforms, animation):
    scene = make_arm_builder().load_scene(tmp_path, transforms=transforms, animation=animation)
    for name, rest_corners in ("Body", REST_BODY), ("Sword", REST_SWORD):
        assert_allclose(get_world_corners(scene)[name], rest_corners, atol=1e-5)
        if animation:
            expected = [[-y, x, z] for x, y, z in rest_corners]
            assert_allclose(get_world_corners(scene, "Move", 1)[name], expected, atol=1e-5)
    assert (scene.rig is not None) == animation


def test_skeleton_and_attachments(tmp_path):
    scene = make_arm_builder().load_scene(tmp_path, transforms="hierarchy", animation=True)
    skeleton, hierarchy = scene.rig.skeleton, scene.nodes.hierarchy
    assert skeleton.names == ("world", "Rig", "Arm", "Wrist", "Hand")
    assert skeleton.skins == (Skin("Skeleton", 2, 3),)
    assert scene.meshes[0].attributes["joints"].tolist() == [[2, 2, 2, 2], [4, 2, 2, 2], [4, 2, 2, 2]]
    assert_allclose(scene.meshes[0].attributes["position"], np.add(TRIANGLE, [0, 0, 10]))
    assert scene.nodes.names == ("Body", "Rig", "Wrist", "Sword")
    assert {node: attachment.joint for node, attachment in hierarchy.attachments.items()} == {2: 2, 3: 4}
    assert hierarchy.skinned_meshes == {0: "Body"}


def test_skins_that_share_joints_keep_their_inverse_bind_matrices(tmp_path):
    builder = make_arm_builder()
    skin = builder.add_skin([1, 3], [make_translation(0, -2, 1), make_translation(0, 0, 1)])
    builder.add_node("Coat", mesh=1, skin=skin)
    scene = builder.load_scene(tmp_path, animation=True)
    assert scene.rig.skeleton.skins == (Skin("Skeleton", 2, 3), Skin("Skin_1", 5, 2))
    assert len(scene.rig.clips[0].joint_tracks) == 1
    assert_allclose(
        get_world_corners(scene, "Move", 1)["Coat"], [[0, 0, 11], [1, 1.5, 11.5], [0, 0, 12]], atol=1e-5
    )


def test_weighted_joint_must_be_in_the_skin(tmp_path):
    builder = make_arm_builder()
    builder.document["skins"][0]["joints"].pop()
    with expect_error("joint-out-of-range"):
        builder.load_scene(tmp_path)


@pytest.mark.parametrize(("influences", "warning_codes"), [(4, ["influences-dropped"]), (8, [])])
def test_largest_influences_are_kept(tmp_path, influences, warning_codes):
    builder = GltfBuilder()
    skin = builder.add_element("skins", joints=[builder.add_node(str(index)) for index in range(8)])
    attributes = {}
    for index, values in enumerate(np.arange(8).reshape(2, 4)):
        attributes[f"JOINTS_{index}"] = builder.add_accessor([values] * 3, "u1")
        attributes[f"WEIGHTS_{index}"] = builder.add_accessor([values + 1] * 3, "u1", normalized=True)
    builder.add_node("Body", mesh=builder.add_mesh(**attributes), skin=skin)
    (mesh,) = builder.load_scene(tmp_path, warning_codes, animation=True, influences=influences).meshes
    joints, weights = (
        np.hstack([values[0] for name, values in mesh.attributes.items() if name.startswith(semantic)])
        for semantic in ("joints", "weights")
    )
    expected = np.arange(8, 8 - influences, -1)
    assert joints.tolist() == expected.tolist()
    assert_allclose(weights, expected / expected.sum(), rtol=1e-6)


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
@pytest.mark.parametrize("animation", [False, True])
def test_morph_weights_belong_to_the_node(tmp_path, transforms, animation):
    builder = make_triangle_builder(targets=[{"POSITION": [[0, 0, 1]] * 3}, {"POSITION": [[4, 0, 0]] * 3}])
    builder.document["meshes"][0] |= {"weights": [0.5, 0], "extras": {"targetNames": ["Lift"]}}
    builder.add_node("Default", mesh=0, scale=[2, 2, 2])
    builder.add_node("Override", mesh=0, weights=[0, 0.25])
    builder.add_animation("Move", (0, "weights", "LINEAR", [0, 1], [0, 0, 1, 0.5]))
    scene = builder.load_scene(tmp_path, transforms=transforms, animation=animation)
    corners = get_world_corners(scene, "Move" if animation else None, 1)
    assert {name: values[0].tolist() for name, values in corners.items()} == {
        "Default": [0, 0, 1],
        "Override": [1, 0, 0],
        "Triangle": [2, 0, 1] if animation else [0, 0, 0.5],
    }
    assert scene.morphs.names == (("Lift", "target_1") * 3 if animation else ())


def test_pointer_channels_are_skipped(tmp_path):
    builder = make_triangle_builder()
    builder.add_animation("Fade", (None, "pointer", "LINEAR", [0], [1]))
    assert builder.load_scene(tmp_path, ["gltf-channel-skipped"], animation=True).rig is None


def test_layout_without_joints_gives_a_warning(tmp_path):
    scene = make_arm_builder().load_scene(
        tmp_path, ["layout-lacks-skinning"], animation=True, layout="position"
    )
    assert len(scene.rig.clips) == 1
