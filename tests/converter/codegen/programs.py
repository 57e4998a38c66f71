"""Builds the C test programs in this directory against the generated loader."""

from pathlib import Path

from meshpack.codegen import read_loader_source
from tests.support.compilers import SANITIZERS, WARNINGS, run_program

TEST_DIRECTORY = Path(__file__).parent


def build_program(name, tmp_path_factory, *flags):
    directory = tmp_path_factory.mktemp(name)
    (directory / "mpk.h").write_text(read_loader_source())
    run_program(
        "clang",
        *SANITIZERS,
        *WARNINGS,
        "-I",
        directory,
        TEST_DIRECTORY / f"{name}.c",
        "-o",
        directory / name,
        *flags,
    )
    return directory / name
