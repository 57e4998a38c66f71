import re
import zlib

import numpy as np
import pytest

from meshpack.codegen import read_loader_source
from meshpack.codegen.record_layouts import list_record_types
from meshpack.core.diagnostics import MeshpackError
from meshpack.model import mpk
from meshpack.model.properties import MAX_PROPERTY_DEPTH
from meshpack.model.vertex_formats import FORMATS
from meshpack.readers.mpk import parse_mpk
from meshpack.transforms.pose import sample_clip
from tests.converter.codegen import mpk_files
from tests.converter.codegen.programs import build_program
from tests.support import requirements
from tests.support.command import run_meshpack
from tests.support.compilers import check_syntax, run_program
from tests.support.javascript import create_package, open_files
from tests.support.levels import make_node_scene
from tests.support.meshes import make_grid, make_scene, make_triangle
from tests.support.mpk_corruption import update_checksum

ERROR_NAMES = re.findall(
    r"MPK_(?:ERROR_)?(\w+)", re.search(r"enum \{([^}]*)\} mpk_error", read_loader_source())[1]
)
VALID_FILES = mpk_files.make_valid_files()
LOD_FILE = (requirements.ROOT / "tests/formats/lods/scene.mpk").read_bytes()
PLAYBACK_FILES = mpk_files.make_playback_files()


@pytest.fixture(scope="module")
def load_files(tmp_path_factory):
    """Return a function that maps files to C loader errors, and asserts that the other readers agree."""
    program = build_program("exercise_loader", tmp_path_factory)
    js_package = create_package(tmp_path_factory.mktemp("js_loader"))

    def run_loaders(cases):
        cases = list(cases)
        output = run_program(
            program, input=b"".join(len(case).to_bytes(4, "little") + case for case in cases)
        ).stdout
        errors = [ERROR_NAMES[int(line)] for line in output.split()]
        for index, (case, error) in enumerate(zip(cases, errors, strict=True)):
            python_error = get_python_error(case)
            assert (error == "OK") == (python_error is None), (index, error, python_error)
        assert [error for error, _ in open_files(js_package, cases)] == errors
        return errors

    return run_loaders


def get_python_error(data):
    try:
        parse_mpk(data)
    except MeshpackError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("compiler", "standard"),
    [
        ("gcc", "c99"),
        ("clang", "c17"),
        ("g++", "c++11"),
        ("clang++", "c++20"),
        ("x86_64-w64-mingw32-gcc", "c99"),
    ],
)
def test_header_is_self_contained_idempotent_and_warning_free(compiler, standard, tmp_path):
    (tmp_path / "mpk.h").write_text(read_loader_source())
    strict = (
        "-Wconversion",
        "-Wsign-conversion",
        "-Wshadow",
        "-Wcast-qual",
        "-Wcast-align",
        "-Wdouble-promotion",
    )
    check_syntax(compiler, '#include "mpk.h"\n' * 2, f"-std={standard}", "-I", tmp_path, *strict)


def test_loader_calls_only_string_functions(tmp_path):
    (tmp_path / "mpk.c").write_text(read_loader_source())
    run_program("gcc", "-c", "-fkeep-inline-functions", "-fno-stack-protector", "mpk.c", cwd=tmp_path)
    undefined_symbols = run_program(
        "nm", "--undefined-only", "--just-symbols", tmp_path / "mpk.o"
    ).stdout.split()
    assert undefined_symbols and all(name.startswith((b"mem", b"str")) for name in undefined_symbols)


def test_struct_layouts_match_the_python_dtypes():
    names = {record.name: record.dtype for record in list_record_types()}
    lines = [read_loader_source()]
    for struct, record in names.items():
        lines.append(f"static_assert(sizeof(mpk_{struct}) == {record.itemsize});")
        for field, (_, offset) in record.fields.items():
            member = f"rest.{field}" if struct == "joint" and 8 <= offset < 48 else field
            member += "_distance" if struct == "camera" and field in ("near", "far") else ""
            lines.append(f"static_assert(offsetof(mpk_{struct}, {member}) == {offset});")
    check_syntax("g++", "\n".join(lines), "-std=c++17")


def test_files_of_every_format_open(load_files):
    scene = make_scene(make_triangle(_x=[[1], [0], [1]]))
    assert set(
        load_files(mpk_files.serialize_scene(scene, layout=f"position,_x:{name}") for name in FORMATS)
    ) == {"OK"}


def test_version_1_file_opens(load_files):
    assert load_files([(requirements.ROOT / "tests/formats/v1/scene.mpk").read_bytes()]) == ["OK"]


def test_crc_matches_zlib_at_block_boundaries(load_files):
    rng, original = np.random.default_rng(0), VALID_FILES[1]
    cases = []
    for size in [*range(2300, 2600), *range(11900, 12200), 21616, 100_000]:
        if size % 16 == 0:
            header = original[:16] + size.to_bytes(8, "little")
            cases.append(update_checksum(header + original[24:] + rng.bytes(size - len(original))))
    assert set(load_files(cases)) == {"OK"}
    assert set(load_files(case[:-1] + bytes([case[-1] ^ 1]) for case in cases)) == {"CRC"}


@pytest.mark.parametrize("data", [*VALID_FILES, LOD_FILE, PLAYBACK_FILES[0]], ids=len)
def test_truncation_at_every_length_is_rejected(data, load_files):
    assert load_files([data, data + bytes(16)]) == ["OK", "SIZE"]
    assert set(load_files(data[:size] for size in range(len(data)))) == {"NOT_MPK", "SIZE"}
    resized = (data[:16] + size.to_bytes(8, "little") + data[24:size] for size in range(32, len(data), 16))
    assert set(load_files(map(update_checksum, resized))) == {"DIRECTORY"}


@pytest.mark.parametrize("data", [*VALID_FILES, LOD_FILE, PLAYBACK_FILES[0]], ids=len)
def test_readers_agree_on_random_corruption(data, load_files):
    corrupted = [case for case in mpk_files.mutate_random_bytes(data, 600) if case != data]
    assert "OK" not in load_files(corrupted)
    assert {"OK", "DIRECTORY", "LAYOUT", "STRING"} <= set(load_files(map(update_checksum, corrupted)))


def test_readers_agree_on_boundary_values_in_every_word(load_files):
    expected_errors = set(ERROR_NAMES) - {"ALIGNMENT", "CRC", "HIERARCHY"}
    expected_errors -= {"COMPRESSED", "CHUNK", "DECODED_SIZE", "STREAM"}
    assert set(load_files(mpk_files.mutate_words(VALID_FILES[0]))) == expected_errors


def test_readers_agree_on_boundary_values_in_every_word_of_a_hierarchy(load_files):
    data = VALID_FILES[3]
    directory = mpk_files.read_directory(data)
    assert set(mpk.HIERARCHY_RECORDS) <= set(directory["tag"])
    start_offset = int(directory["offset"][np.isin(directory["tag"], list(mpk.HIERARCHY_RECORDS))].min())
    errors = set(load_files(mpk_files.mutate_words(data, start_offset)))
    assert errors == {"OK", "STRING", "VALUE", "RANGE", "INDEX", "ANIMATION", "HIERARCHY"}


def test_readers_agree_on_boundary_values_in_every_word_of_lods_and_meshlets(load_files):
    assert set(load_files(mpk_files.mutate_words(LOD_FILE))) >= {"OK", "DIRECTORY", "VALUE", "RANGE", "INDEX"}
    indices = range(len(mpk_files.read_directory(LOD_FILE)))
    assert "OK" not in load_files(
        mpk_files.set_field(LOD_FILE, b"", "tag", b"XXXX", index) for index in indices
    )


@pytest.mark.parametrize("data", VALID_FILES[3:] + PLAYBACK_FILES[1:], ids=len)
def test_readers_agree_on_shortened_and_missing_sections(data, load_files):
    indices = range(len(mpk_files.read_directory(data)))
    for field, value in ("count", 0), ("count", 1), ("tag", b"XXXX"):
        assert "DIRECTORY" in load_files(
            mpk_files.set_field(data, b"", field, value, index) for index in indices
        )


@pytest.mark.parametrize(
    ("data", "is_sparse"),
    [(PLAYBACK_FILES[0], True), (PLAYBACK_FILES[1], False)],
    ids=["sparse", "hierarchy"],
)
def test_readers_agree_on_boundary_values_in_every_word_of_the_playback_sections(data, is_sparse, load_files):
    directory = mpk_files.read_directory(data)
    assert {*mpk.PLAYBACK_TAGS, *(mpk.SPARSE_MORPH_TAGS if is_sparse else ())} <= set(directory["tag"])
    start_offset = int(directory["offset"][np.isin(directory["tag"], mpk.PLAYBACK_TAGS)].min())
    errors = set(load_files(mpk_files.mutate_words(data, start_offset)))
    assert errors == {"OK", "STRING", "VALUE", "RANGE", "ANIMATION", *(["INDEX"] if is_sparse else [])}


def test_readers_agree_on_shortened_and_missing_sections_of_a_sparse_file(load_files):
    data = PLAYBACK_FILES[0]
    tags = mpk_files.read_directory(data)["tag"].tolist()
    for field, value in ("count", 0), ("count", 1), ("tag", b"XXXX"):
        errors = load_files(mpk_files.set_field(data, b"", field, value, index) for index in range(len(tags)))
        expected_error = "UNKNOWN_SECTION" if field == "tag" else "RANGE"
        assert {errors[tags.index(tag)] for tag in mpk.SPARSE_MORPH_TAGS} == {expected_error}


def test_property_depth_is_limited(load_files):
    """Both cases have the same records. The second makes the last array a child of the one before it."""
    chain = ()
    for _ in range(MAX_PROPERTY_DEPTH - 1):
        chain = (chain,)
    data = mpk_files.serialize_scene(
        make_node_scene({"A": np.eye(4)}, scene_properties={"a": chain, "b": ()})
    )
    deeper = data
    for index in range(MAX_PROPERTY_DEPTH + 2):
        child_count = int(index <= MAX_PROPERTY_DEPTH)
        deeper = mpk_files.set_field(deeper, b"PROP", "value", child_count << 32 | index + 1, index)
    assert load_files([data, deeper]) == ["OK", "HIERARCHY"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (b"\xf4\x8f\xbf\xbf", "OK"),
        (b"\xed\x9f\xbfa", "OK"),
        (b"\xf4\x90\x80\x80", "STRING"),
        (b"\xed\xa0\x80a", "STRING"),
        (b"\xc0\x80ab", "STRING"),
        (b"\xe0\x9f\xbfa", "STRING"),
        (b"\xf0\x8f\xbf\xbf", "STRING"),
        (b"ab\xe2\x82", "STRING"),
    ],
)
def test_strings_are_strict_utf8(text, error, load_files):
    assert load_files([update_checksum(VALID_FILES[0].replace(b"Face", text))]) == [error]


def test_an_unknown_section_is_skipped_unless_it_is_required(load_files):
    scene = make_scene(make_triangle())
    data = mpk_files.serialize_scene(scene)
    entry = np.array([(b"XXXX", 0, 8, 0, len(data) + 32, 0)], mpk.SECTION)
    directory = np.append(np.frombuffer(data, mpk.SECTION, 10, 32), entry)
    directory["offset"][:10] += 32
    header = np.array([(mpk.MAGIC, 1, 0, 11, len(data) + 32, 0)], mpk.HEADER)
    extended = update_checksum(header.tobytes() + directory.tobytes() + data[352:])
    assert load_files([extended, mpk_files.set_field(extended, b"", "flags", 1, 10)]) == [
        "OK",
        "UNKNOWN_SECTION",
    ]


def test_16_bit_primitive_restart_index_is_rejected(load_files):
    data = mpk_files.serialize_scene(
        make_scene(make_grid(256, 256)), layout="position", index="16", optimize=False
    )
    packed = parse_mpk(data)
    first = packed.indices[:3].tobytes()
    start = data.index(packed.indices.tobytes())
    assert packed.draws[0].base_vertex == 0 and packed.vertex_count > 0xFFFF
    cases = (data[:start] + index + first[2:] + data[start + 6 :] for index in (b"\xfe\xff", b"\xff\xff"))
    assert load_files(map(update_checksum, cases)) == ["OK", "INDEX"]


def test_duplicate_attribute_names_are_rejected(load_files):
    data = mpk_files.serialize_scene(make_scene(make_triangle()), layout="position,_a:float32,_b:float32")
    duplicated = data.replace(b"_b", b"_a")
    layout_hash = zlib.crc32(str(parse_mpk(data).layout).replace("_b", "_a").encode())
    assert load_files([mpk_files.set_field(duplicated, b"INFO", "layout_hash", layout_hash)]) == ["LAYOUT"]


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    return build_program("sample_clip", tmp_path_factory)


def assert_sampler_matches_python(program, path):
    times = np.float32([-1, 0, 0.01, 1 / 24, 0.2, 0.3749, 0.375, 1.1, 700]).tolist()
    packed = parse_mpk(path.read_bytes())
    rest_weights = [morph.weight for mesh in packed.meshes for morph in mesh.morphs]
    assert packed.rig.clips
    for clip in (None, *packed.rig.clips):
        lines = run_program(program, path, clip.name if clip else "", *times).stdout.splitlines()
        for time, line in zip(times, lines, strict=True):
            sample = sample_clip(packed.rig.skeleton, clip, time)
            weights = [sample.morph_weights.get(index, weight) for index, weight in enumerate(rest_weights)]
            expected = np.append(sample.matrices[:, :3], weights)
            tolerance = 1e-5 * np.abs(expected).max()
            np.testing.assert_allclose(np.array(line.split(), float), expected, 0, tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_clip_sampler_matches_python(seed, sampler, tmp_path):
    (tmp_path / "a.mpk").write_bytes(
        mpk_files.serialize_scene(
            mpk_files.make_character(seed, joint_count=12, sample_count=10), target="d3d"
        )
    )
    assert_sampler_matches_python(sampler, tmp_path / "a.mpk")


@pytest.mark.parametrize("name", ["armory-templates/platformer", "gltf-blender-io/28_shapekeys_anim"])
def test_clip_sampler_matches_python_on_corpus_files(name, sampler, tmp_path):
    requirements.require_module("bpy")
    run_meshpack(
        "export",
        requirements.require_shared(f"corpus/blend/{name}.blend"),
        "--animation",
        "-o",
        tmp_path / "a.mpk",
    )
    assert_sampler_matches_python(sampler, tmp_path / "a.mpk")


def test_fuzzer_builds_and_runs(tmp_path_factory, tmp_path):
    fuzzer = build_program("exercise_loader", tmp_path_factory, "-fsanitize=fuzzer", "-DFUZZER", "-lz")
    for data in [*VALID_FILES, LOD_FILE, *PLAYBACK_FILES]:
        (tmp_path / f"{len(data)}.mpk").write_bytes(data)
    assert b"Done 5000 runs" in run_program(fuzzer, "-runs=5000", "-seed=1", tmp_path, cwd=tmp_path).stderr
