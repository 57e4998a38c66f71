"""mpk.h as a shared library."""

import ctypes
import re

import numpy as np
import pytest

from meshpack.codegen import read_loader_source
from tests.converter.codegen import mpk_files
from tests.support.compilers import WARNINGS, get_meshoptimizer_flags, run_program

SOURCE = read_loader_source()
PUBLIC_FUNCTIONS = set(re.findall(r"\b(mpk_\w+)\(", SOURCE))
DECODER_FUNCTIONS = {"mpk_decode", "mpk_get_decoded_size"}
BUILD_FLAGS = (*WARNINGS, "-shared", "-fPIC", "-fvisibility=hidden", "-DMPK_BUILD_LIBRARY")


@pytest.fixture(scope="module", params=["c", "c++"])
def library_path(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("library")
    (directory / "mpk.h").write_text(SOURCE)
    arguments = (
        "-DMPK_WITH_MESHOPTIMIZER",
        "-x",
        request.param,
        "mpk.h",
        "-x",
        "none",
        *get_meshoptimizer_flags(),
    )
    run_program("gcc", *BUILD_FLAGS, *arguments, "-o", "libmpk.so", cwd=directory)
    return directory / "libmpk.so"


def test_library_exports_exactly_the_public_functions(library_path):
    library = ctypes.CDLL(str(library_path))
    assert {"mpk_open", "mpk_find_node"} < PUBLIC_FUNCTIONS
    assert {name for name in PUBLIC_FUNCTIONS if not hasattr(library, name)} == set()
    symbols = run_program("nm", "--dynamic", "--defined-only", "--just-symbols", library_path).stdout
    assert set(symbols.decode().split()) == PUBLIC_FUNCTIONS


def test_library_opens_a_file_through_ctypes(library_path):
    library = ctypes.CDLL(str(library_path))
    library.mpk_error_text.restype = ctypes.c_char_p
    library.mpk_find_clip.restype = ctypes.c_void_p
    library.mpk_clip_duration.restype = ctypes.c_float
    data = np.frombuffer(mpk_files.serialize_scene(mpk_files.make_character()), np.uint8).copy()
    file = (ctypes.c_uint64 * 1024)()
    arguments = file, ctypes.c_void_p(data.ctypes.data), ctypes.c_size_t(len(data))
    assert library.mpk_open(*arguments) == 0
    clip = ctypes.c_void_p(library.mpk_find_clip(file, b"Walk"))
    assert library.mpk_clip_duration(clip) == pytest.approx(2 / 24)
    data[-1] ^= 1
    assert library.mpk_error_text(library.mpk_open(*arguments)).startswith(b"CRC")


def test_client_links_every_function_from_the_library(library_path):
    directory = library_path.parent
    references = "".join(f"auto *volatile {name}_address = &{name};\n" for name in sorted(PUBLIC_FUNCTIONS))
    (directory / "client.cpp").write_text(f'#include "mpk.h"\n{references}int main() {{}}\n')
    flags = "-DMPK_USE_LIBRARY", "-DMPK_WITH_MESHOPTIMIZER", *get_meshoptimizer_flags()
    run_program("g++", *WARNINGS, "client.cpp", library_path, *flags, "-o", "client", cwd=directory)
    symbols = run_program("nm", "--undefined-only", "--just-symbols", directory / "client").stdout
    assert set(symbols.decode().split()) >= PUBLIC_FUNCTIONS


def test_windows_library_without_meshoptimizer_exports_the_other_functions(tmp_path):
    (tmp_path / "mpk.h").write_text(SOURCE)
    flags = "-Wl,--exclude-all-symbols,--output-def,mpk.def", "-x", "c"
    run_program("x86_64-w64-mingw32-gcc", *BUILD_FLAGS, *flags, "mpk.h", "-o", "mpk.dll", cwd=tmp_path)
    assert (
        set(re.findall(r"(\w+) @\d", (tmp_path / "mpk.def").read_text()))
        == PUBLIC_FUNCTIONS - DECODER_FUNCTIONS
    )
