"""Truncation and corruption of the hierarchy sections of an .mpk file."""

import random

import numpy as np
import pytest

import meshpack
from meshpack.analysis.describe import format_description
from meshpack.analysis.overview import format_overview
from meshpack.model import mpk
from meshpack.packing.sections.container import encode_container
from meshpack.packing.unpack import unpack
from meshpack.readers.mpk import parse_mpk
from meshpack.writers.mesh_json import serialize_mesh_json
from meshpack.writers.mpk import serialize_mpk
from meshpack.writers.scene_json import serialize_scene_json
from tests.support.mpk_corruption import (
    assert_invalid_field_is_reported,
    collect_truncation_error_locations,
    copy_sections,
    get_parse_error,
    update_checksum,
)
from tests.support.requirements import ROOT

SAMPLE = (ROOT / "tests" / "formats" / "v1" / "level.mpk").read_bytes()
DIRECTORY = np.frombuffer(
    SAMPLE, mpk.SECTION, np.frombuffer(SAMPLE, mpk.HEADER, 1)["section_count"][0], mpk.HEADER.itemsize
)


def test_sample_has_every_section_and_is_written_back_unchanged():
    flags = dict(zip(DIRECTORY["tag"].tolist(), DIRECTORY["flags"].tolist(), strict=True))
    assert {flags[tag] for tag in mpk.HIERARCHY_RECORDS} == {0}
    assert b"".join(serialize_mpk(parse_mpk(SAMPLE))) == SAMPLE


def test_file_is_valid_without_the_hierarchy_sections():
    sections = {
        tag: records for tag, records in copy_sections(SAMPLE).items() if tag not in mpk.HIERARCHY_RECORDS
    }
    packed = parse_mpk(b"".join(encode_container(sections)))
    assert packed.nodes is None and list(packed.draws) == list(parse_mpk(SAMPLE).draws)


def test_truncation_with_a_consistent_header_names_the_truncated_section():
    assert collect_truncation_error_locations(SAMPLE) >= {tag.decode() for tag in mpk.HIERARCHY_RECORDS}


@pytest.mark.parametrize("tag", mpk.HIERARCHY_RECORDS)
def test_section_without_its_last_record_is_rejected(tag):
    sections = copy_sections(SAMPLE)
    # An empty MATP is valid, so that section gets a surplus record instead.
    sections[tag] = sections[tag].repeat(2) if tag == b"MATP" else sections[tag][:-1]
    assert get_parse_error(b"".join(encode_container(sections))).code == "corrupt-mpk"


@pytest.mark.parametrize(
    ("tag", "field", "value"),
    [
        (b"SCEN", "active_camera", 2),
        (b"SCEN", "properties", 777),
        (b"SCEN", "root_property_count", 7777),
        (b"NODE", "parent", 77),
        (b"NODE", "light", -2),
        (b"NODE", "role", 3),
        (b"NODE", "name", 77777),
        (b"INOD", "node", -1),
        (b"ATCH", "joint", 77),
        (b"CAMR", "far", np.inf),
        (b"LITE", "casts_shadows", 2),
        (b"SPLN", "first_sample", 77),
        (b"CLDR", "shape", 5),
        (b"COLL", "parent", 1),
        (b"PROP", "type", 7),
        (b"NTRK", "clip", 1),
        (b"NTRK", "scale_count", 3),
    ],
)
def test_error_names_the_section_the_record_the_field_and_the_value(tag, field, value):
    assert_invalid_field_is_reported(SAMPLE, tag, field, value)


def test_instance_of_two_meshes_unpacks_to_two_nodes():
    sections = copy_sections(SAMPLE)
    draws = sections[b"DRAW"]
    draws["first_instance"], draws["instance_count"] = 1, 1
    scene = unpack(parse_mpk(b"".join(encode_container(sections))))
    assert [len(mesh.instances.names) for mesh in scene.meshes] == [1] * len(draws)


@pytest.mark.filterwarnings("error")
def test_corruption_is_rejected_or_accepted_by_every_writer():
    rng, verdicts = random.Random(1), set()
    entries = [entry for entry in DIRECTORY if entry["tag"] in mpk.HIERARCHY_RECORDS]
    for _ in range(200):
        data, entry = bytearray(SAMPLE), rng.choice(entries)
        offset = int(entry["offset"]) + rng.randrange(int(entry["count"]) * int(entry["record_size"]))
        data[offset] ^= rng.choice([1, 2, 4, 0x40, 0x80, 0xFF])
        try:
            packed = parse_mpk(update_checksum(data))
            assert format_description(packed) and format_overview(packed)
            scene = unpack(packed)
            assert b"".join(serialize_mesh_json(scene)) and b"".join(serialize_scene_json(scene))
            verdicts.add("accepted")
        except meshpack.MeshpackError:
            verdicts.add("rejected")
    assert verdicts == {"accepted", "rejected"}
