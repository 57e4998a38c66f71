from dataclasses import replace

import numpy as np
import pytest

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.model.animation import JointTrack
from meshpack.packing.pack import pack
from meshpack.render.asset import RenderAsset
from meshpack.render.clip_framing import build_framing_targets
from meshpack.render.textures import TextureSet
from tests.support.animated_scenes import (
    make_blinking_scene,
    make_deforming_scene,
    make_node_scene,
    replace_clip,
)
from tests.support.command import expect_error
from tests.support.rigs import make_random_character, make_random_rig

SCENES = {
    "deforming": make_deforming_scene,
    "nodes": make_node_scene,
    "blinking": lambda: make_blinking_scene(has_hierarchy=True),
    "random": lambda: make_random_character(2),
}


def create_asset(scene, **options):
    return RenderAsset(pack(scene, Options(**options), Diagnostics()), TextureSet({}))


@pytest.mark.parametrize("options", [{}, {"target": "d3d", "layout": "compact", "morphs": "sparse"}], ids=str)
@pytest.mark.parametrize("scene_name", SCENES)
def test_targets_have_the_extents_of_the_posed_scene(scene_name, options):
    asset = create_asset(SCENES[scene_name](), **options)
    clip = asset.packed.rig.clips[0]
    targets, bounds = build_framing_targets(asset, clip)
    directions = np.random.default_rng(0).normal(size=(6, 3))
    for target, time in zip(targets, np.linspace(0, clip.duration, 8), strict=True):
        expected = asset.evaluate_pose(clip.name, time, bounds)
        for direction in directions:
            assert target.compute_support(direction) == pytest.approx(
                expected.compute_support(direction), abs=1e-4
            )


def test_joint_index_beyond_the_skeleton_is_rejected():
    packed = create_asset(make_random_character(1)).packed
    rig = make_random_rig(np.random.default_rng(0), joint_count=2)
    with expect_error("joint-out-of-range"):
        build_framing_targets(RenderAsset(replace(packed, rig=rig), TextureSet({})), rig.clips[0])


def test_overflowing_pose_is_rejected():
    tracks = tuple(JointTrack(joint, "scale", np.full((1, 3), 1e30, np.float32)) for joint in (1, 3))
    asset = create_asset(replace_clip(make_deforming_scene(), joint_tracks=tracks))
    with expect_error("position-overflow"):
        build_framing_targets(asset, asset.packed.rig.clips[0])
