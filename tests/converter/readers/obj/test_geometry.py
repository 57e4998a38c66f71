"""OBJ triangulation, normals, vertex colours and grouping into meshes."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.core.diagnostics import MeshpackError
from meshpack.model.space import TARGETS
from meshpack.readers.obj import triangulate
from tests.support import requirements
from tests.support.meshes import compute_area, compute_area_vectors, get_world_triangles, make_scene
from tests.support.obj_files import (
    SQUARE,
    TRIANGLE,
    get_corner_values,
    read_obj_file,
    read_obj_text,
    read_single_mesh,
)

ROOF = "v 0 1 0\nv 0 1 1\nv 1 0 0\nv -1 0 0\n"
LEFT_NORMAL, RIGHT_NORMAL = np.array([[-1, 1, 0], [1, 1, 0]]) / 2**0.5


def format_polygon(points):
    vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in points)
    return f"{vertices}f {' '.join(str(index + 1) for index in range(len(points)))}\n"


def read_triangles(text):
    return get_world_triangles(make_scene(read_single_mesh(text)))


def test_coordinates_are_unchanged_and_y_is_up():
    scene = read_obj_text("v 1 2 3\nv 4 5 6\nv 7 8 10\nvt 0.25 0.75\nf 1/1 2/1 3/1").scene
    assert scene.space == TARGETS["opengl"]
    assert get_world_triangles(scene).tolist() == [[[1, 2, 3], [4, 5, 6], [7, 8, 10]]]
    assert scene.meshes[0].attributes["uv"][0].tolist() == [0.25, 0.75]


def test_wall_with_holes_has_expected_area():
    scene = read_obj_file(requirements.require_shared("corpus/obj/trimesh/wallhole.obj")).scene
    assert compute_area(get_world_triangles(scene)) == pytest.approx(721.42, abs=0.005)


@pytest.mark.parametrize("start_index", range(8))
def test_concave_face_has_expected_area(start_index):
    points = [(0, 0, 0), (3, 0, 0), (3, 3, 0), (2, 3, 0), (2, 1, 0), (1, 1, 0), (1, 3, 0), (0, 3, 0)]
    assert compute_area(read_triangles(format_polygon(points[start_index:] + points[:start_index]))) == 7


@given(st.integers(0, 2**32), st.integers(4, 120), st.sampled_from([0.1, 1.0]))
def test_triangles_cover_simple_polygon_in_any_plane(seed, corner_count, min_radius):
    rng = np.random.default_rng(seed)
    angles = (np.arange(corner_count) + rng.uniform(0, 0.8, corner_count)) * 2 * np.pi / corner_count
    x, y = np.array([np.cos(angles), np.sin(angles)]) * rng.uniform(min_radius, 1, corner_count)
    x_axis, y_axis, _ = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.choice([-1, 1], (3, 1))
    triangles = read_triangles(format_polygon(np.outer(x, x_axis) + np.outer(y, y_axis)))
    expected = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
    assert len(triangles) == corner_count - 2
    assert compute_area(triangles) == pytest.approx(expected, rel=1e-4)
    assert compute_area_vectors(triangles).sum(axis=0) @ np.cross(x_axis, y_axis) == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize("corner_count", [4, 5])
@pytest.mark.parametrize("start_index", range(4))
def test_collinear_corners_produce_no_degenerate_triangles(corner_count, start_index):
    points = [(1, 1, 0), *((x, 0, 0) for x in range(corner_count - 1))]
    areas = compute_area_vectors(read_triangles(format_polygon(points[start_index:] + points[:start_index])))[
        :, 2
    ]
    assert areas.tolist() == [0.5] * (corner_count - 2)


def test_corner_limit_applies_only_to_concave_faces(monkeypatch):
    monkeypatch.setattr(triangulate, "MAX_CONCAVE_CORNERS", 10_000)
    angles = np.arange(20_000) * np.pi / 10_000
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]).round(6)
    assert compute_area(read_triangles(format_polygon(ring))) == pytest.approx(np.pi, rel=1e-5)
    ring[::2] *= 0.99
    with pytest.raises(MeshpackError, match="20,000") as raised:
        read_obj_text(format_polygon(ring))
    assert (raised.value.faults[0].code, raised.value.faults[0].place) == ("obj-face-too-large", "line 20001")
    assert compute_area(read_triangles(format_polygon(ring[::5]))) == pytest.approx(np.pi * 0.99, rel=1e-5)


def test_hole_bridged_to_outer_ring_stays_open():
    hole = "v .25 .25 0\nv .25 .75 0\nv .75 .75 0\nv .75 .25 0\n"
    assert compute_area(read_triangles(f"{SQUARE}{hole}f 1 2 3 4 1 5 6 7 8 5")) == 0.75


@pytest.mark.parametrize("corners", ["1 2 3 4 1", "1 1 2 3 3 3 4", "1 2 3 4 1 1"])
def test_repeated_index_is_removed(corners):
    assert read_single_mesh(f"{SQUARE}f {corners}").indices.tolist() == [0, 1, 2, 0, 2, 3]


def test_negative_index_is_relative_to_its_line():
    triangles = read_triangles(f"{TRIANGLE}f -3 -2 -1\nv 5 5 5\nf -3 -2 -1\nv 9 9 9\n")
    assert triangles[:, 2].tolist() == [[0, 1, 0], [5, 5, 5]]


def test_corner_formats_can_differ_within_face():
    mesh = read_single_mesh(f"{SQUARE}vt .5 1\nvn 0 3 0\nf 1 2/1 3//1 4/1/1")
    assert mesh.attributes["uv"].tolist() == [[0, 0], [0.5, 1], [0, 0], [0.5, 1]]
    assert mesh.attributes["normal"].tolist() == [[0, 0, 1], [0, 0, 1], [0, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    "normal", ["nan nan nan", "-nan(ind) 0 1", "-1.#IND00 1.#QNAN 0", "inf 0 0", "0 0 0"]
)
def test_invalid_normal_is_recomputed_without_shifting_indices(normal):
    mesh = read_single_mesh(f"{TRIANGLE}vn {normal}\nvn 1 0 0\nf 1//1 2//2 3//2")
    assert mesh.attributes["normal"].tolist() == [[0, 0, 1], [1, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    ("first_statement", "second_statement", "is_smooth"),
    [
        ("", "", False),
        ("s off", "", False),
        ("s 0", "", False),
        ("s 1", "s 2", False),
        ("s 1", "s off", False),
    ]
    + [("s 1", statement, True) for statement in ("", "s 01", "g other", "o other", "usemtl other")]
    + [("s on", "", True)],
)
def test_faces_are_smooth_within_a_smoothing_group(first_statement, second_statement, is_smooth):
    scene = read_obj_text(f"{ROOF}{first_statement}\nf 1 2 3\n{second_statement}\nf 2 1 4\n").scene
    normals = np.concatenate([get_corner_values(mesh, "normal") for mesh in scene.meshes])
    up = [0, 1, 0]
    expected = (
        [up, up, RIGHT_NORMAL, up, up, LEFT_NORMAL] if is_smooth else [RIGHT_NORMAL] * 3 + [LEFT_NORMAL] * 3
    )
    np.testing.assert_allclose(normals, expected, atol=1e-6)


def test_back_to_back_smooth_faces_keep_opposite_normals():
    mesh = read_single_mesh(f"{TRIANGLE}s 1\nf 1 2 3\nf 3 2 1")
    assert get_corner_values(mesh, "normal")[:, 2].tolist() == [1, 1, 1, -1, -1, -1]


def test_equal_corners_with_different_indices_are_welded():
    assert read_single_mesh(f"{SQUARE}{SQUARE}f 1 2 3\nf 5 7 8").indices.tolist() == [0, 1, 2, 0, 2, 3]


@pytest.mark.parametrize(
    ("text", "alpha"),
    [
        ("v 0 0 0 1 0.4 0\nv 1 0 0 1 0.4 0\nv 0 1 0\n", 1),
        ("v 0 0 0 255 102 0\nv 1 0 0 255 102 0\nv 0 1 0\n", 1),
        ("v 0 0 0 1 0.4 0 0.2\nv 1 0 0 1 0.4 0 0.2\nv 0 1 0\n", 0.2),
        ("v 0 0 0 255 102 0 51\nv 1 0 0 255 102 0 51\nv 0 1 0\n", 0.2),
        ("v 0 0 0\nv 1 0 0\n#MRGB ffff6600\n#MRGB 00FF6600\n#Made by hand\nv 0 1 0\n", 1),
    ],
)
def test_vertex_colours_are_srgb_and_white_where_absent(text, alpha):
    orange = [1, 0.132868, 0, alpha]
    np.testing.assert_allclose(
        read_single_mesh(f"{text}f 1 2 3").attributes["color"], [orange, orange, [1] * 4], 1e-5
    )


def test_mesh_has_only_referenced_attributes():
    scene = read_obj_text(f"{TRIANGLE}v 0 0 1 1 0 0\nvt 0 0\no A\nf 1/1 2/1 3/1\no B\nf 1 2 4\n").scene
    assert [list(mesh.attributes)[2:] for mesh in scene.meshes] == [["uv"], ["color"]]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("F", {"model": 1}),
        ("F;o A;F;F;o Empty;o A;F;o;F", {"model": 1, "A": 2, "A.001": 1, "model.001": 1}),
        ("g default;g left arm;F;g B;F;g left arm;F", {"left arm": 2, "B": 1}),
        ("o A;g x;F;g y;F;o B # note;F", {"A": 2, "B": 1}),
        ("o Box #2;F;o 箱;F", {"Box #2": 1, "箱": 1}),
    ],
)
def test_meshes_come_from_objects_or_groups(statements, expected):
    scene = read_obj_text(TRIANGLE + statements.replace("F", "f 1 2 3").replace(";", "\n")).scene
    assert [(mesh.name, mesh.triangle_count) for mesh in scene.meshes] == list(expected.items())


def test_submeshes_group_by_material_and_usemtl_persists_across_objects():
    faces = "".join(f"usemtl {name}\nf 1 2 3 4\n" for name in ("b", "a", "(null)", "b"))
    scene = read_obj_text(f"{SQUARE}o A\nf 1 2 3\n{faces}o B\nf 1 2 3").scene
    ranges = [
        [(submesh.first_index, submesh.index_count, submesh.material.name) for submesh in mesh.submeshes]
        for mesh in scene.meshes
    ]
    assert ranges == [[(0, 9, ""), (9, 12, "b"), (21, 6, "a")], [(0, 3, "b")]]


@pytest.mark.parametrize(
    ("statements", "code", "location", "value"),
    [
        ("l 1 2\np 1", "obj-points-or-lines", "line 4", " 2 "),
        ("f 1 2\nf\nf 1 1 2", "obj-degenerate-face", "line 4", "3 faces"),
        ("v nan 0 0\nv 1e39 0 0\nf 1 2 4\nf 1 2 5", "obj-non-finite-position", "line 6", "2 faces"),
        ("cstype bspline\nsurf 0 1 0 1 1 2 3", "obj-free-form", "line 5", "'surf'"),
        ("usemlt wood", "obj-unknown-keyword", "line 4", "'usemlt'"),
        ("vt 0 0\nvt nan 0", "obj-non-finite-uv", "UV 2", "0"),
        ("v 0 0 1 0 -1 0", "obj-invalid-vertex-color", "", "-1"),
    ],
)
def test_skipped_data_produces_warning(statements, code, location, value):
    result = read_obj_text(f"{TRIANGLE}{statements}\nf 1 2 3")
    assert get_world_triangles(result.scene).tolist() == [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]]
    (warning,) = result.warnings
    assert (warning.code, warning.place, warning.file[-9:]) == (code, location, "model.obj")
    assert value in warning.cause


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "obj-no-vertices"),
        (b"L\x01\x03\0\0\0\0\0.text", "obj-no-vertices"),
        (TRIANGLE, "obj-no-faces"),
        (f"{TRIANGLE}l 1 2 3", "obj-no-faces"),
        (f"{TRIANGLE}f 1 2", "obj-degenerate-face"),
    ],
)
def test_file_without_faces_is_rejected(text, code):
    with pytest.raises(MeshpackError, match=r"model\.obj: ") as raised:
        read_obj_text(text)
    assert raised.value.faults[0].code == code


def test_self_intersecting_face_produces_warning():
    result = read_obj_text(format_polygon([(0, 0, 0), (4, 0, 0), (4, 2, 0), (6, 4, 0), (6, 2, 0), (0, 3, 0)]))
    assert [(warning.code, warning.place) for warning in result.warnings] == [
        ("obj-self-intersecting-face", "line 7")
    ]


def test_collinear_face_has_zero_area():
    assert compute_area(read_triangles(format_polygon([(x, 0, 0) for x in range(5)]))) == 0


def assert_triangles_span_polygon(points):
    """Assert that the boundary of the triangulation is exactly the polygon's directed edges."""
    points = [tuple(point) for point in np.array(points, np.float32).tolist()]
    triangles = get_world_triangles(read_obj_text(format_polygon(points)).scene).tolist()
    edges = Counter(
        (tuple(triangle[index - 1]), tuple(triangle[index])) for triangle in triangles for index in range(3)
    )
    boundary = edges - Counter({(end, start): count for (start, end), count in edges.items()})
    assert len(triangles) == len(points) - 2
    assert boundary == Counter((points[index - 1], points[index]) for index in range(len(points)))


@pytest.mark.parametrize("start_index", range(5))
def test_folded_pentagon_has_no_gap(start_index):
    points = [(0, 0, 2), (2, 0, 2), (2, 0, 0), (0, 0, 0), (1, 1, 0)]
    assert_triangles_span_polygon(points[start_index:] + points[:start_index])


@pytest.mark.parametrize("corner_count", [5, 6, 7, 9, 16, 40])
def test_random_non_planar_polygons_have_no_gaps(corner_count):
    for points in np.random.default_rng(corner_count).normal(size=(20, corner_count, 3)):
        assert_triangles_span_polygon(points)


def test_distant_mesh_keeps_positions_and_normals():
    points = np.array([[0, 0, 0], [2.01, 0, 0.1], [2.01, 1.03, 0.1], [0, 1.03, 0]]) + np.array(
        [500_000, 4_000_000, 0]
    )
    vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in points)
    result = read_obj_text(f"{TRIANGLE}{vertices}o Near\nf 1 2 3\no Distant\nf 4 5 6 7")
    near_mesh, distant_mesh = result.scene.meshes
    assert (near_mesh.instances, result.warnings) == (None, [])
    (matrix,) = distant_mesh.instances.matrices.astype(np.float64)
    np.testing.assert_allclose(distant_mesh.attributes["position"] + matrix[:3, 3], points, rtol=0, atol=1e-6)
    expected_normal = np.array([-0.1, 0, 2.01]) / np.hypot(0.1, 2.01)
    np.testing.assert_allclose(distant_mesh.attributes["normal"], [expected_normal] * 4, atol=1e-6)
