from dataclasses import replace

import meshopt
import numpy as np
from hypothesis import given

from meshpack.model.material import Material
from meshpack.model.mesh import Submesh
from meshpack.transforms.strip_order import order_strips
from tests.support.meshes import make_mesh, make_scene
from tests.support.strategies import rngs


def order_strips_reference(triangles, vertex_keys):
    """Return `triangles` in meshoptimizer's order for `vertex_keys`. Equal triangles keep their order."""
    keys = vertex_keys[triangles].astype(np.uint32)
    reordered, remap, _ = meshopt.reorder_mesh(keys.ravel(), triangles=True, optsize=True)
    queues = {}
    for key, triangle in zip(remap[keys].tolist(), triangles, strict=True):
        queues.setdefault(tuple(key), []).append(triangle)
    return np.array([queues[tuple(key)].pop(0) for key in reordered.reshape(-1, 3).tolist()])


@given(rngs)
def test_each_primitive_matches_the_reference(rng):
    meshes, expected = [], []
    for name in "abc":
        points = rng.integers(0, 5, 20)  # Few positions, so that both primitives have equal triangles.
        primitives = [rng.integers(0, 20, (count, 3)) for count in rng.integers(1, 60, 2)]
        submeshes = (
            Submesh(0, primitives[0].size, Material("First")),
            Submesh(primitives[0].size, primitives[1].size, Material("Second")),
        )
        attributes = {"position": points[:, None].repeat(3, axis=1), "_id": np.arange(20)[:, None]}
        meshes.append(replace(make_mesh(np.vstack(primitives), name, **attributes), submeshes=submeshes))
        ordered = [
            order_strips_reference(order_strips_reference(triangles, points), np.arange(20))
            for triangles in primitives
        ]
        expected.append(np.vstack(ordered).ravel().tolist())
    actual = order_strips(make_scene(*meshes)).meshes
    assert [mesh.attributes["_id"][mesh.indices, 0].tolist() for mesh in actual] == expected
