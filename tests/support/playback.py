"""Random scenes with two skins, steps, visibility tracks, events and root motion."""

from dataclasses import replace

import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.kernels.matrices import compose_matrices
from meshpack.model.animation import (
    PROPERTY_WIDTHS,
    Clip,
    ClipEvent,
    JointTrack,
    MorphTrack,
    NodeTrack,
    Rig,
    Skin,
    Steps,
    VisibilityTrack,
)
from meshpack.model.hierarchy import Hierarchy, JointAttachment
from meshpack.model.mesh import Instances, Morph
from meshpack.model.scene import EMPTY_SCENE
from meshpack.transforms.bind_clips import bind_clips
from meshpack.transforms.track_targets import TrackBinder, list_track_targets
from tests.support.meshes import make_scene, make_triangle
from tests.support.rigs import make_random_rig, make_random_values

SAMPLE_RATE = 24.0


def make_random_samples(rng, sample_count):
    """Return a non-empty ascending subset of the samples after the first."""
    return np.sort(rng.choice(np.arange(1, sample_count), rng.integers(1, sample_count), replace=False))


def make_random_steps(rng, **channels):
    """`channels` has the values of each property of one track."""
    samples = make_random_samples(rng, max(map(len, channels.values())))
    columns = []
    for name, values in channels.items():
        limits = values.take(samples - 1, axis=0, mode="clip")
        limits = limits + rng.uniform(-0.1, 0.1, limits.shape).astype(np.float32)
        columns.append(
            limits / np.linalg.norm(limits, axis=1, keepdims=True) if name == "rotation" else limits
        )
    return Steps(samples, np.hstack(columns))


def make_random_clip(rng, name, joints, morph, sample_count):
    joint_tracks = []
    for joint in joints:
        for property_name in rng.permutation(list(PROPERTY_WIDTHS))[:2].tolist():
            values = make_random_values(rng, property_name, sample_count)
            steps = make_random_steps(rng, **{property_name: values}) if rng.random() < 0.6 else None
            joint_tracks.append(JointTrack(joint, property_name, values, steps))
    weights = rng.random((sample_count, 1), np.float32)
    morph_track = MorphTrack(morph, weights, make_random_steps(rng, weight=weights))
    return Clip(name, SAMPLE_RATE, sample_count, tuple(joint_tracks), (morph_track,))


def make_stage(seed=0, has_hierarchy=False, sample_count=5):
    """Return the characters Hero and Rival with the clips Walk and Wave, and three instances of Prop.

    The first instance is mirrored. Rival and the last instance are hidden at rest.
    """
    rng = np.random.default_rng(seed)
    skeleton = replace(
        make_random_rig(rng).skeleton,
        names=("world", "Hero/Hips", "Hero/Hand", "Rival/Hips", "Rival/Hand"),
        parents=np.int32([-1, 0, 1, 0, 3]),
        skins=(Skin("Hero", 1, 2), Skin("Rival", 3, 2)),
    )
    walk = make_random_clip(rng, "Walk", (1, 2), 0, sample_count)
    root_motion = make_random_values(rng, "translation", sample_count)
    times = (
        0.0,
        float(np.float32(rng.uniform(0, walk.duration))),
        min(float(np.float32(walk.duration)), walk.duration),
    )
    walk = replace(
        walk,
        visibility_tracks=tuple(
            VisibilityTrack(
                target_type, target, bool(rng.integers(2)), make_random_samples(rng, sample_count)
            )
            for target_type, target in (("mesh", 0), ("mesh", 2), ("node", 0), ("node", 2))
        ),
        events=tuple(map(ClipEvent, ("Start", "Stép", "End"), times)),
        is_looping=True,
        root_motion=root_motion,
        root_motion_steps=make_random_steps(rng, translation=root_motion),
    )
    wave = make_random_clip(rng, "Wave", (4,), 2, sample_count)
    matrices = compose_matrices(*(make_random_values(rng, name, 3) for name in PROPERTY_WIDTHS))
    matrices[0, :3, 0] *= -1
    prop = make_triangle(name="Prop", instances=Instances(("A", "B", "C"), matrices.astype(np.float32)))
    scene = make_scene(_make_character(rng, "Hero", 1), prop, _make_character(rng, "Rival", 3))
    if has_hierarchy:
        hierarchy = Hierarchy(
            local_matrices=scene.nodes.world_matrices, attachments={2: JointAttachment(2, np.eye(4))}
        )
        scene = replace(scene, nodes=replace(scene.nodes, hierarchy=hierarchy))
        channels = {name: make_random_values(rng, name, sample_count) for name in PROPERTY_WIDTHS}
        channels["scale"] = channels["scale"][:1]
        track = NodeTrack(1, **channels, base_matrix=np.eye(4), steps=make_random_steps(rng, **channels))
        walk = replace(walk, node_tracks=(track,))
    return replace(scene, rig=Rig(skeleton, (walk, wave), hidden_meshes=(2,), hidden_nodes=(2,)))


def make_clip_library(seed=0):
    """Return a scene without meshes. Its skin Actor has the joints Hips, Tail and Hand, and the clip Run."""
    rng = np.random.default_rng(seed)
    skeleton = replace(
        make_random_rig(rng, 4).skeleton,
        names=("world", "Hips", "Tail", "Hand"),
        parents=np.int32([-1, 0, 1, 1]),
        skins=(Skin("Actor", 1, 3),),
    )
    clip = replace(make_random_clip(rng, "Run", (1, 2, 3), 0, 5), morph_tracks=())
    return replace(EMPTY_SCENE, rig=Rig(skeleton, (replace(clip, events=(ClipEvent("Step", 0.125),)),)))


def bind_scene_clips(model, library):
    """Return the clips of `library` bound to `model`, and the warnings."""
    binder, diagnostics = TrackBinder(list_track_targets(model), list_track_targets(library)), Diagnostics()
    return bind_clips(model.rig, library.rig, binder, diagnostics).clips, diagnostics.warnings


def _make_character(rng, name, first_joint):
    """The morph target Smile moves two of the three vertices, and Frown one."""
    deltas = rng.normal(0, 0.1, (2, 2, 3, 3)).astype(np.float32)
    deltas[0, :, 1] = deltas[1, :, :2] = 0
    return make_triangle(
        name=name,
        morphs=(Morph("Smile", *deltas[0]), Morph("Frown", *deltas[1], 0.25)),
        joints=[[first_joint, first_joint + 1, 1, 0]] * 3,
        weights=[[0.75, 0.25, 0, 0]] * 3,
    )
