"""The C decoder, under sanitizers, against the Python and JavaScript ones."""

from dataclasses import replace

import pytest

from meshpack.codegen import read_loader_source
from meshpack.packing.compression.chunk_table import parse_chunks, serialize_chunks
from meshpack.packing.compression.chunks import Operation
from meshpack.packing.compression.decoder import decompress_mpk
from tests.converter.codegen import mpk_files
from tests.converter.codegen.programs import build_program
from tests.converter.codegen.test_loader import ERROR_NAMES, get_python_error
from tests.support import compressed_files, requirements
from tests.support.compilers import check_syntax, get_meshoptimizer_flags, run_program
from tests.support.javascript import create_package, open_files
from tests.support.manual import get_code
from tests.support.meshes import make_scene
from tests.support.mpk_corruption import update_checksum

FILES = compressed_files.make_compressed_files()


@pytest.fixture(scope="module")
def decode_files(tmp_path_factory):
    """Return a function that maps files to (error, decoded CRC), and asserts that all decoders agree."""
    program = build_program("decode_files", tmp_path_factory, *get_meshoptimizer_flags())
    js_package = create_package(tmp_path_factory.mktemp("js_decoder"))

    def run_decoders(cases):
        cases = list(cases)
        stdin = b"".join(len(case).to_bytes(4, "little") + case for case in cases)
        lines = run_program(program, input=stdin).stdout.splitlines()
        results = [(ERROR_NAMES[int(error)], int(crc)) for error, crc in map(bytes.split, lines)]
        for index, (case, (error, _)) in enumerate(zip(cases, results, strict=True)):
            python_error = get_python_error(case)
            assert (error == "OK") == (python_error is None), (index, error, python_error)
        assert open_files(js_package, cases, has_decoder=True) == results
        return results

    return run_decoders


def read_crc(data):
    return int.from_bytes(data[8:12], "little")


def test_decoders_write_the_same_bytes(decode_files):
    large = make_scene(compressed_files.make_terrain(80), compressed_files.make_flat_terrain(30))
    files = [
        *FILES,
        (requirements.ROOT / "tests/formats/compressed/scene.mpk").read_bytes(),
        *(compressed_files.serialize_scene(large, preset="release", index=index) for index in ("16", "32")),
        compressed_files.serialize_scene(large, compress=True),
    ]
    assert decode_files(files) == [("OK", read_crc(decompress_mpk(data))) for data in files]


def test_uncompressed_file_is_copied(decode_files):
    data = decompress_mpk(FILES[0])
    assert decode_files([data]) == [("OK", read_crc(data))]


def test_false_sizes_and_damaged_streams_have_distinct_errors(decode_files):
    chunks, size = parse_chunks(FILES[1])
    index = next(index for index, chunk in enumerate(chunks) if chunk.operation == Operation.ROWS)

    def replace_chunk(**fields):
        return b"".join(
            serialize_chunks([*chunks[:index], replace(chunks[index], **fields), *chunks[index + 1 :]])
        )

    cases = {
        FILES[1][:-16]: "SIZE",
        FILES[1][:-20] + b"\xff" * 20: "CRC",
        compressed_files.set_decoded_size(FILES[1], size + 16): "DECODED_SIZE",
        compressed_files.set_decoded_size(FILES[1], 2**40): "DECODED_SIZE",
        replace_chunk(offset=2**40): "DECODED_SIZE",
        replace_chunk(count=2**31): "CHUNK",
        replace_chunk(data=chunks[index].data[:-1]): "STREAM",
    }
    assert [error for error, _ in decode_files(cases)] == list(cases.values())


def test_decoders_agree_on_corrupted_files(decode_files):
    cases = [*compressed_files.mutate_chunk_fields(FILES[0])]
    cases += (update_checksum(case) for data in FILES for case in mpk_files.mutate_random_bytes(data, 150))
    assert {error for error, _ in decode_files(cases)} >= {"CHUNK", "DECODED_SIZE", "STREAM", "CRC"}


def test_fuzzer_finds_no_error(tmp_path_factory, tmp_path):
    flags = "-DFUZZER", "-fsanitize=fuzzer", "-O1", *get_meshoptimizer_flags()
    program = build_program("decode_files", tmp_path_factory, *flags)
    for index, data in enumerate(FILES):
        (tmp_path / f"{index}.mpk").write_bytes(data)
    assert b"Done 2000 runs" in run_program(program, tmp_path, "-runs=2000", "-seed=1", cwd=tmp_path).stderr


@pytest.mark.parametrize(("compiler", "standard"), [("gcc", "c99"), ("g++", "c++11")])
def test_manual_example_compiles_without_warnings(compiler, standard, tmp_path):
    (tmp_path / "mpk.h").write_text(read_loader_source())
    (source,) = get_code(requirements.ROOT / "docs/shipping.md", "c")
    flags = f"-std={standard}", "-Wconversion", "-Wshadow", "-I", tmp_path, *get_meshoptimizer_flags()
    assert check_syntax(compiler, source, *flags) == ""
