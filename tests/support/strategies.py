"""Hypothesis strategies for scenes."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from meshpack.model.animation import MorphTrack
from meshpack.model.builder import build_scene
from meshpack.model.material import BLENDED, DEFAULT_MATERIAL, Material
from meshpack.model.mesh import Instances, Mesh, Morph, Submesh
from meshpack.model.space import CHOICES, Space
from tests.support.rigs import make_random_rig

MATERIALS = [
    DEFAULT_MATERIAL,
    Material("Glass", base_color=(1.0, 1.0, 1.0, 0.5), render_state=BLENDED),
    Material("Sign", color_set=-1, unlit=True, transmission=0.5, ior=1.25),
    Material("Leaf", alpha_cutoff=0.5),
    Material("鉄", metallic=1.0, emission=(2.0, 0.0, 0.25)),
]
WIDTHS = {"normal": 3, "tangent": 4, "uv": 2, "uv1": 2, "color": 4, "_heat": 1, "_é 1e5": 3}

rngs = st.integers(0, 2**32).map(np.random.default_rng)
names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=6)
spaces = st.builds(
    Space,
    **{name: st.sampled_from(values) for name, values in CHOICES.items()},
    scale=st.sampled_from([1.0, 0.5, 100.0]),
).filter(lambda space: space.has_three_axes)


def make_random_mesh(name, attribute_names, rng, joint_count=0):
    """Return a small mesh that may have several materials, mirrored instances and morph targets."""
    vertex_count = rng.integers(3, 12)
    attributes = {"position": rng.normal(size=(vertex_count, 3))}
    for key in attribute_names:
        values = attributes[key] = rng.random((vertex_count, WIDTHS[key]))
        if key in ("normal", "tangent"):
            values[:, :3] = rng.normal(size=(vertex_count, 3))
            values[:, :3] /= np.linalg.norm(values[:, :3], axis=1, keepdims=True)
            values[:, 3:] = rng.choice([-1, 1], size=values[:, 3:].shape)
    submeshes, index_count = [], 0
    for material in rng.permutation(len(MATERIALS))[: rng.integers(1, 4)]:
        submeshes.append(Submesh(index_count, 3 * int(rng.integers(1, 5)), MATERIALS[material]))
        index_count = submeshes[-1].span.stop
    triangles = [rng.choice(vertex_count, 3, replace=False) for _ in range(index_count // 3)]

    matrices = np.tile(np.eye(4, dtype=np.float32), (3, 1, 1))
    matrices[:, :3] = rng.normal(size=(3, 3, 4))
    instances = Instances(("a", "b", "ç"), matrices) if rng.random() < 0.4 else None
    deltas = rng.normal(size=(rng.choice([0, 0, 1, 2]), 2, vertex_count, 3)).astype(np.float32)
    morphs = tuple(Morph(f"Key {index}", *target, 0.25) for index, target in enumerate(deltas))
    if joint_count:
        attributes["joints"] = rng.integers(0, joint_count, (vertex_count, 4))
        attributes["weights"] = rng.dirichlet(np.ones(4), vertex_count)
    attributes = {key: values.astype(np.float32) for key, values in attributes.items()}
    return Mesh(
        name, attributes, np.concatenate(triangles).astype(np.uint32), tuple(submeshes), instances, morphs
    )


@st.composite
def scenes(draw, attribute_names=None):
    """Up to three meshes with the same attributes, and no rig."""
    rng = draw(rngs)
    attribute_names = attribute_names or [name for name in WIDTHS if draw(st.booleans())]
    mesh_names = draw(st.lists(names, min_size=1, max_size=3, unique=True))
    return build_scene([make_random_mesh(name, attribute_names, rng) for name in mesh_names], draw(spaces))


@st.composite
def rigged_scenes(draw):
    """Up to six meshes with differing attributes, skins, instances and morph targets, and the clip 'Move'."""
    rng = draw(rngs)
    rig = make_random_rig(rng)
    attribute_sets = [[name for name in WIDTHS if rng.random() < 0.5] for _ in range(2)]
    meshes = [
        make_random_mesh(
            f"Mesh{index}", attribute_sets[rng.integers(2)], rng, rng.choice([0, len(rig.skeleton.names)])
        )
        for index in range(draw(st.integers(1, 6)))
    ]
    morph_count = sum(len(mesh.morphs) for mesh in meshes)
    tracks = tuple(
        MorphTrack(row, rng.random((4, 1), np.float32)) for row in range(morph_count) if rng.random() < 0.7
    )
    move, idle = rig.clips
    return build_scene(meshes, draw(spaces), replace(rig, clips=(replace(move, morph_tracks=tracks), idle)))


def get_mesh_contents(mesh):
    """Return a mesh's data as plain values that compare by equality."""
    return (
        mesh.name,
        {name: values.tolist() for name, values in mesh.attributes.items()},
        mesh.indices.tolist(),
        mesh.submeshes,
        mesh.instances and (mesh.instances.names, mesh.instances.matrices.tolist()),
        [(morph.name, morph.position.tolist(), morph.normal.tolist(), morph.weight) for morph in mesh.morphs],
    )


def get_scene_contents(scene):
    return scene.space, [get_mesh_contents(mesh) for mesh in scene.meshes]
