"""The sections of levels of detail and meshlets. Never regenerate lods/scene.mpk."""

from dataclasses import replace
from pathlib import Path

import pytest

from meshpack.packing.sections.container import encode_container
from meshpack.packing.unpack import unpack
from meshpack.readers.mpk import parse_mpk
from meshpack.writers.mpk import serialize_mpk
from tests.converter.codegen.mpk_files import read_section_flags
from tests.support.meshes import assert_same_triangles, get_world_triangles
from tests.support.mpk_corruption import (
    assert_invalid_field_is_reported,
    collect_truncation_error_locations,
    copy_sections,
    get_parse_error,
)

SAMPLE = (Path(__file__).parent / "lods" / "scene.mpk").read_bytes()
TAGS = (b"MLOD", b"LODS", b"LDRW", b"LIDX", b"MLRG", b"MLET", b"MLVX", b"MLTR")


def test_sections_are_optional_and_are_written_back_unchanged():
    flags = read_section_flags(SAMPLE)
    assert {flags[tag] for tag in TAGS} == {0}
    assert b"".join(serialize_mpk(parse_mpk(SAMPLE))) == SAMPLE


def test_reader_that_skips_the_sections_draws_level_0():
    sections = {tag: records for tag, records in copy_sections(SAMPLE).items() if tag not in TAGS}
    packed = parse_mpk(b"".join(encode_container(sections)))
    assert packed.lods is None and packed.meshlets is None
    assert [draw.index_count // 3 for draw in packed.draws] == [8, 1, 4]


@pytest.mark.parametrize(
    ("level", "triangle_counts", "roof_material", "roof_vertex_count"),
    [(0, [8, 1, 4], "Bark", 6), (1, [4, 1, 2], "Card", 4), (9, [2, 1, 2], "Card", 4)],
)
def test_level_is_unpacked(level, triangle_counts, roof_material, roof_vertex_count):
    meshes = unpack(parse_mpk(SAMPLE), level).meshes
    assert [len(mesh.indices) // 3 for mesh in meshes] == triangle_counts
    assert meshes[2].submeshes[0].material.name == roof_material
    assert len(meshes[2].attributes["position"]) == roof_vertex_count


def test_compression_preserves_levels_and_meshlets():
    packed = parse_mpk(SAMPLE)
    decoded = parse_mpk(b"".join(serialize_mpk(replace(packed, is_compressed=True))))
    for level in 1, 2:
        assert_same_triangles(*(get_world_triangles(unpack(model, level)) for model in (decoded, packed)), 0)
    for field in "ranges", "records", "vertices", "triangles":
        assert getattr(decoded.meshlets, field).tobytes() == getattr(packed.meshlets, field).tobytes()


def test_truncation_names_the_truncated_section():
    assert collect_truncation_error_locations(SAMPLE) >= {tag.decode() for tag in TAGS}


@pytest.mark.parametrize("tag", TAGS)
@pytest.mark.parametrize("end", [-1, 0])
def test_shortened_or_missing_section_is_rejected(tag, end):
    sections = copy_sections(SAMPLE)
    sections[tag] = sections[tag][:end]
    assert get_parse_error(b"".join(encode_container(sections))).code == "corrupt-mpk"


@pytest.mark.parametrize(
    ("tag", "field", "value"),
    [
        (b"MLOD", "radius", -1),
        (b"MLOD", "first_lod", 77),
        (b"LODS", "error", -1),
        (b"LODS", "draw_count", 0),
        (b"LDRW", "material", 77),
        (b"MLRG", "meshlet_count", 0),
        (b"MLET", "radius", -1),
        (b"MLET", "vertex_count", 65),
        (b"MLET", "triangle_count", 125),
    ],
)
def test_invalid_field_is_reported(tag, field, value):
    assert_invalid_field_is_reported(SAMPLE, tag, field, value)


def test_index_sizes_must_match():
    sections = copy_sections(SAMPLE)
    sections[b"LIDX"] = sections[b"LIDX"].astype("<u4")
    assert get_parse_error(b"".join(encode_container(sections))).place == "LIDX"
