"""The vertex shader poses the original buffers as `pose_scene` poses them for the software renderer."""

from dataclasses import replace

import numpy as np
import pytest

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.model.animation import JointTrack, MorphTrack
from meshpack.model.components import Camera
from meshpack.model.hierarchy import compute_world_matrices
from meshpack.model.material import BLENDED
from meshpack.model.mesh import Morph
from meshpack.packing.pack import pack
from meshpack.render.asset import RenderAsset
from meshpack.render.camera import CameraOptions, create_camera
from meshpack.render.frame_pose import PoseSampler
from meshpack.render.node_camera import create_node_camera
from meshpack.render.software.renderer import render_image
from meshpack.render.textures import load_textures
from meshpack.transforms.pose import find_clip
from tests.converter.render.gpu.test_gpu_renderer import TOLERANCE, get_device
from tests.support.animated_scenes import (
    make_blinking_scene,
    make_deforming_scene,
    make_node_scene,
    make_rig,
    replace_clip,
)
from tests.support.meshes import make_scene
from tests.support.rendering import (
    assert_images_close,
    make_double_sided,
    make_emissive_material,
    make_quad,
)

SIZE = (384, 216)
TIMES = (0.0, 0.17, 0.3)


def create_asset(scene, **options):
    packed = pack(scene, Options(**options), Diagnostics())
    return RenderAsset(packed, load_textures(packed, Diagnostics(), []))


def create_frame_renderer(asset):
    """Return a function that renders successive frames with the same GPU resources."""
    from meshpack.render.gpu.offscreen import render_offscreen
    from meshpack.render.gpu.renderer import GpuRenderer

    renderer = GpuRenderer(get_device(), asset)
    return lambda pose, camera: render_offscreen(renderer, pose, camera, SIZE).astype(int)


def assert_poses_match(scene, clip_name="Move", times=TIMES, camera_name=None, **options):
    """Return the GPU's images."""
    asset = create_asset(scene, **options)
    bounds, render_frame, images = asset.packed.bounds, create_frame_renderer(asset), []
    sampler = PoseSampler(asset, clip_name and find_clip(asset.packed.rig, clip_name), bounds)
    for time in times:
        draw_list, pose = asset.evaluate_pose(clip_name, time, bounds), sampler.sample_pose(time)
        if camera_name:
            camera = create_node_camera(draw_list, camera_name)
            gpu_camera = create_node_camera(pose.draw_list, camera_name, scene_radius=100)
        else:
            camera = gpu_camera = create_camera([draw_list], CameraOptions(size=SIZE, yaw=15, pitch=25))
        images.append(render_frame(pose, gpu_camera))
        assert_images_close(render_image(draw_list, asset.textures, camera, SIZE), images[-1], **TOLERANCE)
    assert len({image.tobytes() for image in images}) == len(times)
    return images


@pytest.mark.parametrize(
    ("influence_count", "morph_count", "options"),
    [
        (4, 3, {}),
        (8, 200, {"morphs": "sparse"}),
        (8, 3, {"target": "d3d", "layout": "compact", "scale": 100}),
        (4, 3, {"layout": "position,joints"}),
    ],
    ids=str,
)
def test_skinning_and_morph_targets_match(influence_count, morph_count, options):
    scene = make_deforming_scene(influence_count, morph_count)
    if options.get("layout") == "position,joints":
        scene = scene.with_materials(lambda material: replace(material, textures=()))
    assert_poses_match(scene, **options)


@pytest.mark.parametrize("has_rig", [False, True])
def test_default_morph_weights_match(has_rig):
    scene = make_deforming_scene(default_weight=0.8)
    assert_poses_match(scene if has_rig else replace(scene, rig=None), clip_name=None, times=[0])


def test_mirrored_joints_match():
    scale = np.array([[-1, 1, 1]], np.float32)
    scene = make_double_sided(make_deforming_scene())
    scene = replace_clip(scene, joint_tracks=tuple(JointTrack(joint, "scale", scale) for joint in (1, 2)))
    assert_poses_match(scene)


@pytest.mark.parametrize("options", [{}, {"target": "d3d", "layout": "compact"}], ids=str)
def test_node_tracks_and_attachments_match(options):
    assert_poses_match(make_node_scene(), **options)


@pytest.mark.parametrize("has_hierarchy", [False, True])
def test_visibility_matches(has_hierarchy):
    scene = make_blinking_scene(has_hierarchy)
    assert_poses_match(scene, times=[0, 0.1, 0.2], transforms="instance")
    assert_poses_match(scene, clip_name=None, times=[0], transforms="instance")


@pytest.mark.parametrize("mover", ["joint", "morph"])
def test_blended_draws_are_sorted_by_their_posed_centers(mover):
    red, green = (make_emissive_material(*color, alpha=0.7, render_state=BLENDED) for color in np.eye(3)[:2])
    offsets = np.array([[0, 0, 0], [0, 1, 0], [0, 2, 0], [0, 3, 0]], np.float32)
    morph = Morph("Recede", np.tile(offsets[3], (4, 1)), np.zeros((4, 3), np.float32))
    moving = make_quad(red, joints=[[1, 0, 0, 0]] * 4, weights=[[1, 0, 0, 0]] * 4, morphs=(morph,))
    scene = make_scene(moving, make_quad(green, y=1.5), rig=make_rig(np.random.default_rng(0)))
    tracks = {
        "joint": {"joint_tracks": (JointTrack(1, "translation", offsets),)},
        "morph": {"joint_tracks": (), "morph_tracks": (MorphTrack(0, offsets[:, 1:2] / 3),)},
    }
    assert_poses_match(replace_clip(scene, **tracks[mover]), times=[0, 0.3])


@pytest.mark.parametrize(
    ("camera", "x_scale"),
    [
        (Camera(vertical_fov=0.7, shift=(0.1, -0.1), near=7.5, far=9), 1),
        (Camera(type="orthographic", height=6, shift=(-0.1, 0.05), near=7.5, far=1e6), 1),
        (Camera(vertical_fov=0.9), -1),
    ],
    ids=["clipped", "orthographic", "mirrored"],
)
def test_animated_exported_camera_matches(camera, x_scale):
    scene = make_node_scene()
    nodes, camera_node = scene.nodes, scene.nodes.names.index("Child")
    local = nodes.hierarchy.local_matrices.copy()
    local[camera_node, :3] = [[x_scale, 0, 0, 1.5], [0, 0, -1, -13], [0, 1, 0, 0.5]]
    nodes = replace(
        nodes,
        meshes=np.where(np.arange(len(nodes)) == camera_node, -1, 0),
        world_matrices=compute_world_matrices(nodes.parents, local),
        hierarchy=replace(nodes.hierarchy, local_matrices=local, cameras={camera_node: camera}),
    )
    assert_poses_match(replace(scene, nodes=nodes), times=[0.05, 0.15], camera_name="Child")


def test_frame_upload_is_independent_of_the_vertex_count(monkeypatch):
    asset = create_asset(make_deforming_scene(morph_count=20))
    sampler = PoseSampler(asset, asset.packed.rig.clips[0])
    render_frame, camera = (
        create_frame_renderer(asset),
        create_camera([asset.evaluate_pose()], CameraOptions()),
    )
    render_frame(sampler.sample_pose(0), camera)

    device, written_sizes = get_device(), []
    monkeypatch.setattr(
        device.queue, "write_buffer", lambda buffer, _, data: written_sizes.append(data.nbytes)
    )
    monkeypatch.setattr(device, "create_render_bundle_encoder", None)  # The draw calls are unchanged.
    render_frame(sampler.sample_pose(0.1), camera)
    camera_bytes, item_count, joint_count, morph_count = 128, 3, 9, 22
    assert sum(written_sizes) == camera_bytes + 4 * item_count + 48 * joint_count + 4 * morph_count
