"""Scenes with a node hierarchy, for the C loader and the renderer."""

from dataclasses import replace

import numpy as np

from meshpack.model.animation import WORLD_SKELETON, Clip, JointTrack, NodeTrack, Rig
from meshpack.model.components import Camera, Collider, Curve, Light, Spline
from meshpack.model.hierarchy import Collection, Hierarchy, JointAttachment, compute_world_matrices
from meshpack.model.material import Material
from meshpack.model.nodes import NodeTable
from meshpack.model.properties import NodeReference
from tests.support.meshes import make_scene, make_triangle

DOOR_PROPERTIES = {
    "locked": True,
    "count": -(2**53) - 1,
    "speed": 0.1,
    "label": "Tür",
    "key": NodeReference(1),
    "owner": NodeReference(-1),
    "lock": {"pins": (3, 5), "level": 7},
}


def make_translation(x, y, z):
    matrix = np.eye(4)
    matrix[:3, 3] = x, y, z
    return matrix


def make_node_scene(local_matrices, parents=None, meshes=None, rig=None, **hierarchy_fields):
    """`local_matrices` is keyed by node name, and `meshes` by node index."""
    meshes, matrices = meshes or {}, np.array(list(local_matrices.values()), np.float64)
    parents = np.array(parents or [-1] * len(matrices), np.intp)
    unique_meshes = list(dict.fromkeys(meshes.values()))
    mesh_indices = [
        unique_meshes.index(meshes[node]) if node in meshes else -1 for node in range(len(matrices))
    ]
    nodes = NodeTable(
        tuple(local_matrices),
        parents,
        compute_world_matrices(parents, matrices),
        np.array(mesh_indices, np.intp),
        Hierarchy(local_matrices=matrices, **hierarchy_fields),
    )
    return replace(make_scene(*unique_meshes), nodes=nodes, rig=rig)


def make_level(has_meshes=True):
    """Return a scene that fills every hierarchy section. Handle is a mirrored child of Door."""
    rng = np.random.default_rng(0)

    def make_floats(*shape):
        return rng.uniform(-1, 1, shape).astype(np.float32)

    def make_matrix():
        return np.eye(4) + np.pad(make_floats(3, 4) * 0.3, ((0, 1), (0, 0)))

    def make_rotations(count):
        quaternions = np.float32([0, 0, 0, 1]) + make_floats(count, 4) * 0.4
        return quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)

    matrices = {name: make_matrix() for name in ("Door", "Handle", "Lamp", "Sword")}
    matrices["Handle"][:3, 0] *= -1
    node_tracks = (
        NodeTrack(0, make_floats(2, 3), make_rotations(2), 1 + make_floats(1, 3) / 2, make_matrix()),
        NodeTrack(2, make_floats(1, 3), make_rotations(1), 1 + make_floats(2, 3) / 2, np.eye(4)),
    )
    skeleton_fields = ("translation", "rotation", "scale", "inverse_bind")
    skeleton = replace(
        WORLD_SKELETON,
        names=("world", "Hand"),
        parents=np.int32([-1, 0]),
        **{name: getattr(WORLD_SKELETON, name).repeat(2, axis=0) for name in skeleton_fields},
    )
    clips = (
        Clip("Still", 24.0, 1),
        Clip("Open", 2.0, 2, (JointTrack(1, "translation", make_floats(2, 3)),), node_tracks=node_tracks),
    )
    mesh = make_triangle(name="Panel", material=Material("Wood"))
    mesh_fields = {
        "meshes": {0: mesh, 1: mesh},
        "mesh_properties": {"Panel": {"mass": 2}},
        "material_properties": {"Wood": {"mass": 3}},
    }
    spline = Spline(type="poly", is_cyclic=True, points=make_floats(2, 3), polyline=make_floats(2, 3))
    return make_node_scene(
        matrices,
        parents=[-1, 0, 1, -1],
        rig=Rig(skeleton, clips),
        attachments={3: JointAttachment(1, np.eye(4))},
        cameras={3: Camera(vertical_fov=1.0)},
        active_camera=3,
        lights={2: Light(type="spot", intensity=10, outer_angle=0.5)},
        curves={2: Curve((spline,))},
        colliders={0: Collider(shape="mesh", positions=make_floats(3, 3), indices=np.uint32([0, 1, 2]))},
        roles={0: "collider"},
        collections=(Collection("Props"), Collection("Doors", 0, {"mass": 4})),
        node_collections={0: (0, 1)},
        node_properties={0: DOOR_PROPERTIES},
        scene_properties={"mass": 5},
        **(mesh_fields if has_meshes else {}),
    )
