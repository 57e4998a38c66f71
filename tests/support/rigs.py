"""Builders for random rigs."""

import numpy as np

from meshpack.kernels.matrices import align_quaternion_signs, compose_matrices
from meshpack.kernels.vectors import normalize_vectors
from meshpack.model.animation import PROPERTY_WIDTHS, Clip, JointTrack, MorphTrack, Rig, Skeleton
from meshpack.model.mesh import Morph
from tests.support.meshes import make_grid, make_scene


def make_random_values(rng, name, count):
    values = rng.normal(size=(count, PROPERTY_WIDTHS[name]))
    if name == "rotation":
        values = align_quaternion_signs(values / np.linalg.norm(values, axis=1, keepdims=True))
    return (np.exp(values / 4) if name == "scale" else values).astype(np.float32)


def make_random_rig(rng, joint_count=5):
    """The clip 'Move' has 4 samples at 10 Hz, and animates morph target 0."""
    rest = {name: make_random_values(rng, name, joint_count) for name in PROPERTY_WIDTHS}
    rest["translation"][0], rest["rotation"][0], rest["scale"][0] = 0, (0, 0, 0, 1), 1
    inverse_bind = compose_matrices(*(make_random_values(rng, name, joint_count) for name in PROPERTY_WIDTHS))
    inverse_bind[0] = np.eye(4)
    parents = np.array([rng.integers(-1, index) for index in range(joint_count)], np.int32)
    names = tuple(f'関節 "{index}"' for index in range(joint_count))
    skeleton = Skeleton(names, parents, *rest.values(), inverse_bind.astype(np.float32))
    tracks = tuple(
        JointTrack(joint, name, make_random_values(rng, name, count))
        for joint in range(1, joint_count)
        for name in PROPERTY_WIDTHS
        if (count := rng.choice([0, 1, 4]))
    )
    bulge = MorphTrack(0, rng.random((4, 1), np.float32))
    return Rig(skeleton, (Clip("Move", 10.0, 4, tracks, (bulge,)), Clip("Idle", 24.0, 1)))


def make_random_character(seed):
    """Return a skinned grid with 8 influences per vertex, two morph targets and a random rig."""
    rng = np.random.default_rng(seed)
    joints, weights = rng.integers(0, 5, (9, 8)), rng.dirichlet(np.ones(8), 9)
    morphs = tuple(
        Morph(name, *rng.normal(0, 0.1, (2, 9, 3)).astype(np.float32), 0.25) for name in ("Bulge", "Dent")
    )
    skin = {
        "joints": joints[:, :4],
        "joints1": joints[:, 4:],
        "weights": weights[:, :4],
        "weights1": weights[:, 4:],
    }
    normals = normalize_vectors(rng.normal(size=(9, 3)))
    tangents = np.c_[normalize_vectors(np.cross(normals, (1, 2, 3))), np.ones(9)]
    return make_scene(
        make_grid(3, 3, morphs=morphs, normal=normals, tangent=tangents, **skin), rig=make_random_rig(rng)
    )
