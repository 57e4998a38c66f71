"""The MATX and TEXX sections and their JSON keys. Never regenerate the files in material_extensions/."""

import json
from pathlib import Path

import numpy as np
import pytest

import meshpack
from meshpack.analysis.describe import format_description
from meshpack.analysis.overview import format_overview
from meshpack.codegen import read_loader_source
from meshpack.core.diagnostics import MeshpackError
from meshpack.packing.sections.container import decode_container, encode_container
from meshpack.readers.mpk import parse_mpk
from tests.converter.codegen.mpk_files import read_section_flags, serialize_scene, set_field
from tests.support.compilers import WARNINGS, run_program
from tests.support.meshes import make_scene, make_triangle

FIXTURE_DIRECTORY = Path(__file__).parent / "material_extensions"
MPK_BYTES = (FIXTURE_DIRECTORY / "scene.mpk").read_bytes()
PRINT_MATERIALS_SOURCE = r"""
#include <stdio.h>
int main(void) {
    static uint64_t buffer[1024];
    mpk_file file;
    if (mpk_open(&file, buffer, fread(buffer, 1, sizeof buffer, stdin))) return 1;
    for (size_t i = 0; i < file.material_count; i++) {
        const mpk_material_extension *extension = mpk_get_material_extension(&file, &file.materials[i]);
        const mpk_texture *occlusion = mpk_find_texture(&file, &file.materials[i], MPK_SLOT_OCCLUSION);
        printf("%d %d %g %g %d\n", extension->color_set, extension->unlit, extension->transmission,
               extension->ior, occlusion ? occlusion->channel : -1);
    }
    return 0;
}
"""


@pytest.mark.parametrize("name", ["scene.json", "scene.mpk"])
def test_fixture_loads_with_all_fields(name):
    glass, sign = meshpack.load(FIXTURE_DIRECTORY / name).materials
    assert (glass.color_set, glass.unlit, glass.transmission, glass.ior) == (-1, False, 1, 1.25)
    assert (sign.color_set, sign.unlit, sign.transmission, sign.ior, sign.textures) == (1, True, 0, 1.5, ())
    textures = [(texture.slot, texture.channel, texture.wrap) for texture in glass.textures]
    assert textures == [("roughness", "g", "repeat"), ("occlusion", "b", "clamp")]


def test_sections_are_optional_and_omitted_for_default_values():
    flags = read_section_flags(serialize_scene(meshpack.load(FIXTURE_DIRECTORY / "scene.json")))
    assert flags[b"MATX"] == flags[b"TEXX"] == 0
    assert not read_section_flags(serialize_scene(make_scene(make_triangle()))).keys() & {b"MATX", b"TEXX"}


@pytest.mark.parametrize(
    ("tag", "field", "value"),
    [
        (b"MATX", "color_set", -2),
        (b"MATX", "color_set", 100),
        (b"MATX", "unlit", 2),
        (b"MATX", "ior", np.inf),
        (b"MATX", "first_texture", 1),
        (b"TEXR", "slot", 6),
        (b"TEXX", "slot", 5),
        (b"TEXX", "slot", 7),
    ],
)
def test_invalid_field_is_rejected(tag, field, value):
    with pytest.raises(MeshpackError) as error:
        parse_mpk(set_field(MPK_BYTES, tag, field, value))
    diagnostic = error.value.faults[0]
    assert (diagnostic.code, diagnostic.place) == ("corrupt-mpk", f"{tag.decode()}[0]")


@pytest.mark.parametrize("tag", [b"MATX", b"TEXX"])
def test_section_without_its_last_record_is_rejected(tag):
    sections = decode_container(MPK_BYTES)
    with pytest.raises(MeshpackError) as error:
        parse_mpk(b"".join(encode_container(sections | {tag: sections[tag][:-1]})))
    assert error.value.faults[0].place == tag.decode()


@pytest.mark.parametrize("name", ["out.json", "out.mpk"])
@pytest.mark.parametrize(
    ("layout", "expected_codes"),
    [("position,uv", []), ("position,uv,color1", []), ("position,uv,color", ["color-set-dropped"])],
)
def test_layout_preserves_color_set_indices(name, layout, expected_codes, tmp_path):
    report = meshpack.Report()
    meshpack.save(
        meshpack.load(FIXTURE_DIRECTORY / "scene.json"), tmp_path / name, layout=layout, report=report
    )
    assert [warning.code for warning in report.warnings] == expected_codes
    assert [material.color_set for material in meshpack.load(tmp_path / name).materials] == [-1, 1]


def test_inspect_lists_the_fields():
    packed = parse_mpk(MPK_BYTES)
    assert "blended, transmission 1" in format_overview(packed) and "opaque, unlit" in format_overview(packed)
    glass, sign = json.loads(format_description(packed))["materials"]
    assert (glass["ior"], glass["textures"]["occlusion"]["channel"], sign["color_set"]) == (1.25, "b", 1)


def test_occlusion_is_compressed_as_linear_data():
    assert parse_mpk(MPK_BYTES).materials[0].get_texture("occlusion").content_type == "data"


def test_c_loader_returns_stored_values_or_defaults(tmp_path):
    (tmp_path / "main.c").write_text(read_loader_source() + PRINT_MATERIALS_SOURCE)
    run_program("gcc", *WARNINGS, tmp_path / "main.c", "-o", tmp_path / "main")
    lines = run_program(tmp_path / "main", input=MPK_BYTES).stdout.splitlines()
    assert lines == [b"-1 0 1 1.25 2", b"1 1 0 1.5 -1"]
    default_file = serialize_scene(make_scene(make_triangle()))
    assert run_program(tmp_path / "main", input=default_file).stdout.splitlines() == [b"0 0 0 1.5 -1"]
