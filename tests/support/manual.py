"""Extracts and runs the code blocks of the manual's pages."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from . import requirements
from .compilers import WARNINGS, run_program

CODE_BLOCK_PATTERN = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
INTERPRETER_COMMANDS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}


def get_code_blocks(page, *languages):
    return [
        block
        for block in CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))
        if block[0] in languages
    ]


def get_code(page, language):
    return [text for _, text in get_code_blocks(page, language)]


def run_page(page, directory):
    """Run the page's `sh` and `python` blocks in order, in `directory`, with a copy of the examples."""
    requirements.require_module("bpy")
    if any("--lods" in text for text in get_code(page, "sh")):
        requirements.require_module("meshoptimizer")
    shutil.copytree(requirements.ROOT / "examples", directory / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, text in get_code_blocks(page, *INTERPRETER_COMMANDS):
        result = subprocess.run(
            [*INTERPRETER_COMMANDS[language], text],
            cwd=directory,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"{text}\n{result.stdout}{result.stderr}"


def compile_library(source, directory, *libraries):
    flags = "-std=c99", "-shared", "-fPIC", "-I.", "-xc", "-", *libraries, "-o", "page.so"
    run_program("gcc", *WARNINGS, *flags, input=source.encode(), cwd=directory)
    return str(directory / "page.so")
