"""A compressed file decodes to the uncompressed one, up to the rotation of triangles."""

import numpy as np
import pytest

import meshpack
from meshpack.analysis.file_sizes import measure_file_sizes
from meshpack.model import mpk
from meshpack.model.mesh import Morph
from meshpack.packing.compression.chunk_table import parse_chunks
from meshpack.packing.compression.chunks import Operation
from meshpack.packing.compression.decoder import decompress_mpk
from meshpack.packing.compression.filters import expand_floats, reduce_floats
from meshpack.packing.compression.tables import encode_records
from meshpack.packing.sections.container import decode_container
from tests.converter.codegen.mpk_files import make_character
from tests.support.command import expect_error
from tests.support.compressed_files import (
    make_animated_scene,
    make_compressed_files,
    make_flat_terrain,
    make_terrain,
    serialize_scene,
    set_decoded_size,
)
from tests.support.levels import make_level
from tests.support.meshes import make_mesh, make_scene
from tests.support.mpk_corruption import get_parse_error
from tests.support.requirements import require_module


def assert_same_sections(actual, expected):
    for tag in mpk.RECORDS:
        if actual[tag].tobytes() != expected[tag].tobytes():
            assert tag in (b"INDX", b"LIDX") and actual[tag].dtype == expected[tag].dtype
            triangles = expected[tag].reshape(-1, 3)
            rotations = np.stack([np.roll(triangles, shift, axis=1) for shift in range(3)])
            assert (rotations == actual[tag].reshape(-1, 3)).all(axis=2).any(axis=0).all()


def make_triangle_soup():
    """Return random triangles, including degenerate ones, that use vertices in no order."""
    rng = np.random.default_rng(1)
    return make_scene(
        *(
            make_mesh(
                rng.integers(count, size=3 * count), f"Soup {count}", position=rng.integers(-2, 3, (count, 3))
            )
            for count in (3, 5, 5000, 4)
        )
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimize": False, "index": "32", "layout": "position:snorm16x4|normal:snorm8x4,color"},
        {"preset": "release"},
        {"position_bits": 9, "uv_bits": 7, "normal_bits": 5, "optimize": False},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "make_source",
    [
        make_character,
        make_level,
        lambda: make_level(has_meshes=False),
        make_animated_scene,
        make_triangle_soup,
        lambda: make_scene(make_terrain(70), make_flat_terrain(30)),
    ],
)
def test_decoded_file_has_the_same_sections(make_source, options):
    scene = make_source()
    decoded = decompress_mpk(serialize_scene(scene, **options, compress=True))
    assert_same_sections(
        decode_container(decoded), decode_container(serialize_scene(scene, **options, compress=False))
    )


def test_levels_of_detail_and_meshlets_are_compressed():
    require_module("meshoptimizer")
    options = {"preset": "release", "lods": 2, "meshlets": True}
    scene = make_scene(make_terrain(40))
    data, expected = serialize_scene(scene, **options), serialize_scene(scene, **options, compress=False)
    assert_same_sections(decode_container(decompress_mpk(data)), decode_container(expected))
    sizes = measure_file_sizes(data)
    assert all(sizes.stored[tag] < sizes.decoded[tag] * 0.6 for tag in ("LIDX", "MLVX", "MLTR"))


def test_sample_files_use_every_operation():
    operations = {chunk.operation for data in make_compressed_files() for chunk in parse_chunks(data)[0]}
    assert operations == set(Operation)


def test_prediction_stores_a_smooth_mesh_in_under_4_bytes_per_vertex():
    assert len(serialize_scene(make_scene(make_terrain(100)), preset="release")) < 4 * 100 * 100


def test_smooth_morph_target_is_extrapolated():
    deltas = np.float32(np.sin(np.arange(3600)[:, None] / [90, 100, 110]))
    scene = make_scene(make_terrain(60, morphs=(Morph("Wave", deltas, deltas / 2),)))
    data = serialize_scene(scene, preset="release", optimize=False)
    assert measure_file_sizes(data).stored["DLTA"] < 3 * 3600
    expected = serialize_scene(scene, preset="release", optimize=False, compress=False)
    assert_same_sections(decode_container(decompress_mpk(data)), decode_container(expected))


def test_unknown_record_type_is_compressed_by_its_fields():
    records = np.zeros(1000, [("vertex", "<u4"), ("delta", "<f4", 3)])
    records["vertex"], records["delta"] = np.arange(1000), np.arange(3000).reshape(-1, 3) % 7 / 64 - 1 / 32
    chunks = encode_records(records, 0)
    assert chunks[-1].operation == Operation.EXPAND_FLOAT
    assert sum(len(chunk.data) for chunk in chunks) < records.nbytes / 6


@pytest.mark.parametrize("values", [[0.1, 1000.1], [-0.0, 1], [np.nan, 1], [1e-42, 0], [3e38, 1]])
def test_floats_that_would_change_are_not_reduced(values):
    assert reduce_floats(np.array([values], np.float32)) is None


def test_reduced_floats_expand_exactly():
    values = np.array([[0, -0.75], [1024.25, 3], [2.0**-40, 0]], np.float32)
    assert expand_floats(reduce_floats(values, np.array([2, 1]))).tobytes() == values.tobytes()


@pytest.mark.parametrize("size", [0, 16, 2**40, 2**64 - 16])
def test_false_decoded_size_is_reported(size):
    error = get_parse_error(set_decoded_size(make_compressed_files()[1], size))
    assert (error.code, error.place) == ("corrupt-mpk", "CHNK")


def test_raw_output_cannot_be_compressed(tmp_path):
    with expect_error("raw-not-compressed"):
        meshpack.save(make_scene(make_terrain(3)), tmp_path / "terrain", raw=True, compress=True)
    assert not list(tmp_path.iterdir())
