import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from meshpack.kernels.segments import compute_offsets
from meshpack.transforms.affine import VertexTransform
from meshpack.transforms.bake import transform_meshes
from tests.support.meshes import compute_area_vectors, get_world_triangles, make_scene, make_triangle
from tests.support.strategies import rngs

TRIANGLE = make_triangle(normal=[[0, 0, 1]] * 3, tangent=[[1, 0, 0, 1]] * 3)


def transform_attributes(matrices, attributes, vertex_offsets=None):
    return VertexTransform.from_matrices(matrices, vertex_offsets).transform_attributes(attributes)


@given(rngs, st.sampled_from([1e-10, 1, 1e10]))
def test_tangent_frame_follows_the_surface_under_any_matrix(rng, scale):
    matrix = np.vstack([rng.normal(size=(3, 4)) * scale, [0, 0, 0, 1]])
    scene = transform_meshes(make_scene(TRIANGLE), matrix[None])
    (front,) = compute_area_vectors(get_world_triangles(scene))
    normal, tangent = (scene.meshes[0].attributes[name][0] for name in ("normal", "tangent"))
    np.testing.assert_allclose(normal, front / np.linalg.norm(front), atol=1e-3)
    np.testing.assert_allclose(tangent[:3], matrix[:3, 0] / np.linalg.norm(matrix[:3, 0]), atol=1e-5)
    assert normal @ matrix[:3, 2] > 0
    assert np.cross(normal, tangent[:3]) * tangent[3] @ matrix[:3, 1] > 0


@given(rngs, st.lists(st.integers(1, 4), min_size=1, max_size=8))
def test_segmented_transform_equals_separate_transforms(rng, counts):
    matrices = rng.normal(size=(len(counts), 3, 4))
    widths = {"position": 3, "normal": 3, "tangent": 4}
    segments = [
        {name: rng.random((count, width), np.float32) for name, width in widths.items()} for count in counts
    ]
    expected = list(map(transform_attributes, matrices, segments))
    pool = {name: np.vstack([segment[name] for segment in segments]) for name in widths}
    actual = transform_attributes(matrices, pool, compute_offsets(counts))
    for name in widths:
        np.testing.assert_allclose(
            actual[name], np.vstack([segment[name] for segment in expected]), atol=1e-4
        )


def test_zero_scale_along_the_normal_keeps_the_normal():
    assert (
        transform_attributes(np.diag([2, 3, 0, 1]), TRIANGLE.attributes)["normal"].tolist() == [[0, 0, 1]] * 3
    )


def test_zero_scale_across_the_normal_gives_the_normal_of_the_plane():
    attributes = transform_attributes(np.diag([0, 3, 2, 1]), TRIANGLE.attributes)
    assert attributes["normal"].tolist() == [[1, 0, 0]] * 3
    assert np.allclose(np.linalg.norm(attributes["tangent"][:, :3], axis=1), 1)
    assert not attributes["tangent"][:, 0].any()
