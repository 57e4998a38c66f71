import random

import numpy as np
import pytest
from hypothesis import given

import meshpack
from meshpack.analysis.describe import format_description
from meshpack.analysis.overview import format_overview
from meshpack.model import mpk
from meshpack.packing.sections.container import decode_container, encode_container
from meshpack.packing.unpack import unpack
from meshpack.readers.mpk import parse_mpk
from meshpack.writers.mesh_json import serialize_mesh_json
from meshpack.writers.mpk import serialize_mpk
from tests.support.mpk_corruption import (
    assert_invalid_field_is_reported,
    collect_truncation_error_locations,
    copy_sections,
    get_parse_error,
    update_checksum,
)
from tests.support.requirements import ROOT
from tests.support.strategies import get_scene_contents, rigged_scenes, scenes

SAMPLE = (ROOT / "tests" / "formats" / "v1" / "scene.mpk").read_bytes()
SAMPLE_TAGS = [tag for tag, records in decode_container(SAMPLE).items() if len(records)]


@given(scenes() | rigged_scenes())
def test_round_trip(scene):
    packed = meshpack.pack(scene)
    data = b"".join(serialize_mpk(packed))
    parsed = parse_mpk(data)
    assert get_scene_contents(unpack(parsed)) == get_scene_contents(unpack(packed))
    assert list(parsed.draws) == list(packed.draws)
    assert b"".join(serialize_mpk(parsed)) == data


def test_every_truncation_is_refused():
    assert {get_parse_error(SAMPLE[:length]).place for length in range(len(SAMPLE))} == {"header"}


def test_truncation_with_a_consistent_header_names_the_section_that_was_cut():
    assert collect_truncation_error_locations(SAMPLE) == {"directory", *(tag.decode() for tag in SAMPLE_TAGS)}


@pytest.mark.parametrize("tag", SAMPLE_TAGS)
def test_a_section_without_its_last_record_is_refused(tag):
    sections = copy_sections(SAMPLE)
    sections[tag] = sections[tag][: 0 if tag == b"JOIN" else -1]  # The sample's last joint has no dependents.
    assert get_parse_error(b"".join(encode_container(sections))).code == "corrupt-mpk"


@pytest.mark.parametrize(
    ("tag", "field", "value"),
    [
        (b"INFO", "up", 77),
        (b"ATTR", "format", 77),
        (b"STRM", "stride", 77),
        (b"MESH", "first_morph", 77),
        (b"DRAW", "material", 77),
        (b"DRAW", "index_count", 1),
        (b"MATL", "metallic", np.inf),
        (b"TEXR", "wrap", 77),
        (b"INST", "name", 77777),
        (b"JOIN", "parent", 77),
        (b"CLIP", "sample_rate", -77),
        (b"TRAK", "target", 77),
    ],
)
def test_error_names_the_section_the_record_the_field_and_the_value(tag, field, value):
    assert_invalid_field_is_reported(SAMPLE, tag, field, value)


def test_corruption_is_refused_or_accepted_by_every_writer():
    rng, verdicts = random.Random(1), set()
    for _ in range(600):
        data = bytearray(SAMPLE)
        data[rng.randrange(12, len(data))] ^= rng.choice([1, 2, 4, 0x40, 0x80, 0xFF])
        assert get_parse_error(data).place == "header"
        try:
            packed = parse_mpk(update_checksum(data))
            assert format_description(packed) and format_overview(packed)
            assert b"".join(serialize_mesh_json(unpack(packed)))
            verdicts.add("accepted")
        except meshpack.MeshpackError:
            verdicts.add("refused")
    assert verdicts == {"accepted", "refused"}


@pytest.mark.parametrize("is_required", [False, True])
def test_unknown_section_is_skipped_unless_it_is_required(is_required, monkeypatch):
    with monkeypatch.context() as patch:
        sections = copy_sections(SAMPLE) | {b"XXXX": np.zeros(5, np.uint8)}
        patch.setitem(mpk.RECORDS, b"XXXX", np.dtype(np.uint8))
        patch.setattr(mpk, "OPTIONAL", mpk.OPTIONAL if is_required else (*mpk.OPTIONAL, b"XXXX"))
        data = b"".join(encode_container(sections))
    assert b"XXXX" in data
    if is_required:
        assert get_parse_error(data).code == "unsupported-mpk-section"
    else:
        assert b"".join(serialize_mpk(parse_mpk(data))) == SAMPLE


def test_later_version_asks_for_an_upgrade():
    error = get_parse_error(SAMPLE[:4] + b"\2" + SAMPLE[5:])
    assert (error.code, "version 2" in error.cause) == ("unsupported-mpk-version", True)
