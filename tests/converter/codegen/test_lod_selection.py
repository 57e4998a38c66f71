"""The C loader's level selection and cone test, against projections computed here."""

import ctypes
import math

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from meshpack.codegen import read_loader_source
from meshpack.model.mesh import Instances
from meshpack.writers.mpk import serialize_mpk
from tests.support import requirements
from tests.support.lod_meshes import get_level_corners, make_torus, pack_meshes
from tests.support.manual import compile_library

requirements.require_module("meshoptimizer")

FOV, VIEWPORT_HEIGHT, SUPERSAMPLING = math.radians(50), 1080, 4
WRAPPER_SOURCE = """
static mpk_file file;
int open_file(const void *bytes, size_t size) { return mpk_open(&file, bytes, size); }
uint32_t select_level(float distance, float fov, float height, float max_pixels) {
    return mpk_select_lod(&file, 0, &file.instances[1].matrix, distance, fov, height, max_pixels);
}
int is_backfacing(uint32_t meshlet, const float *eye) {
    return mpk_is_meshlet_backfacing(&file.meshlets[meshlet], eye);
}
"""


class LoadedModel:
    """An instance with a rotation and a non-uniform scale, in the C loader."""

    def __init__(self, directory):
        matrix = np.eye(4, dtype=np.float32)
        matrix[:3, :3] = np.array([[1, 0, 0], [0, 0.6, -0.8], [0, 0.8, 0.6]]) * [3, 2, 2.5]
        mesh = make_torus(64, roughness=0.01, instances=Instances(("A",), matrix[None]))
        self.packed = pack_meshes(mesh, lods=4, meshlets=True, layout="compact")
        self._data = np.frombuffer(b"".join(serialize_mpk(self.packed)), np.uint64).copy()
        self.library = ctypes.CDLL(compile_library(read_loader_source() + WRAPPER_SOURCE, directory))
        self.library.select_level.argtypes = [ctypes.c_float] * 4
        assert self.library.open_file(self._data.ctypes, ctypes.c_size_t(self._data.nbytes)) == 0

    def get_world_triangles(self, level):
        matrix = self.packed.instances.matrices[1]
        return get_level_corners(self.packed, level) @ matrix[:3, :3].T + matrix[:3, 3]

    def find_switch_distance(self, level, max_pixels, fov=FOV):
        near, far = 0, 1e6
        for _ in range(50):
            middle = (near + far) / 2
            is_selected = self.library.select_level(middle, fov, VIEWPORT_HEIGHT, max_pixels) >= level
            near, far = (near, middle) if is_selected else (middle, far)
        return far


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return LoadedModel(tmp_path_factory.mktemp("selection"))


def draw_silhouettes(triangle_lists, view_axis, distance):
    """Return one supersampled mask per list. The nearest point of the first list is `distance` away."""
    triangle_lists = [np.roll(triangles, 2 - view_axis, axis=2) for triangles in triangle_lists]
    eye_depth = triangle_lists[0][..., 2].max() + distance
    focal_length = SUPERSAMPLING * VIEWPORT_HEIGHT / 2 / math.tan(FOV / 2)
    projections = [
        triangles[..., :2] * focal_length / (eye_depth - triangles[..., 2:]) for triangles in triangle_lists
    ]
    origin = projections[0].min(axis=(0, 1)) - 20
    size = np.ceil(projections[0].max(axis=(0, 1)) + 20 - origin).astype(int).tolist()
    masks = [Image.new("L", size) for _ in projections]
    for mask, projection in zip(masks, projections, strict=True):
        context = ImageDraw.Draw(mask)
        for corners in (projection - origin).reshape(-1, 6).tolist():
            context.polygon(corners, 255)
    return masks


def is_covered(masks, pixel_count):
    """Return whether both masks are within `pixel_count` of the other one, plus a sample for rounding."""
    for mask, other in masks, masks[::-1]:
        for _ in range(round(pixel_count * SUPERSAMPLING) + 1):
            other = other.filter(ImageFilter.MaxFilter(3))
        if (np.asarray(mask) > np.asarray(other)).any():
            return False
    return True


@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_silhouette_at_the_switch_distance_is_within_the_threshold(level, model):
    distance = model.find_switch_distance(level, max_pixels=1)
    triangle_lists = model.get_world_triangles(0), model.get_world_triangles(level)
    for view_axis in 0, 2:
        assert is_covered(draw_silhouettes(triangle_lists, view_axis, distance), 1)


def test_silhouette_well_before_the_switch_distance_exceeds_the_threshold(model):
    distance = model.find_switch_distance(4, max_pixels=1) / 4
    triangle_lists = model.get_world_triangles(0), model.get_world_triangles(4)
    assert not is_covered(draw_silhouettes(triangle_lists, 2, distance), 1)


@pytest.mark.parametrize("degrees", [1, 60, 170])
def test_switch_distance_projects_the_world_error_to_the_threshold(degrees, model):
    scale = np.linalg.norm(model.packed.instances.matrices[1, :3, :3], 2)
    error, fov = model.packed.lods.level_records["error"][1] * scale, math.radians(degrees)
    distance = model.find_switch_distance(2, max_pixels=2.5, fov=fov)
    assert error * VIEWPORT_HEIGHT / (2 * distance * math.tan(fov / 2)) == pytest.approx(2.5, rel=1e-4)


@pytest.mark.parametrize("distance", [0, -1, math.nan])
def test_invalid_distance_selects_level_0(distance, model):
    assert model.library.select_level(distance, FOV, VIEWPORT_HEIGHT, 1e9) == 0


def test_cone_test_matches_the_specification(model):
    meshlets = model.packed.meshlets.records
    for eye in np.random.default_rng(0).normal(0, 3, (8, 3)).astype(np.float32):
        offsets = meshlets["center"] - eye.astype(np.float64)
        limits = meshlets["cone_cutoff"] * np.linalg.norm(offsets, axis=1) + meshlets["radius"]
        expected = (offsets * meshlets["cone_axis"]).sum(axis=1) > limits
        assert [model.library.is_backfacing(index, eye.ctypes) for index in range(len(meshlets))] == list(
            expected
        )
