"""Assembles a loader from its source files and generated blocks."""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path


def assemble_source(path: Path, block_generators: Mapping[str, Callable[[], Iterable[str]]]) -> str:
    """Return the text of `path` with its directives expanded.

    A line `#include "file"` or `// #include "file"` is replaced with that file, and then a line `// @name`
    with the lines of `block_generators[name]`.
    """

    def read_include(match: re.Match[str]) -> str:
        return (path.parent / match[1]).read_text(encoding="utf-8")

    def generate_block(match: re.Match[str]) -> str:
        return textwrap.indent("\n".join(block_generators[match[2]]()).strip(), match[1])

    source = re.sub(r'(?m)^(?:// )?#include "(.+)"\n', read_include, path.read_text(encoding="utf-8"))
    return re.sub(r"(?m)^( *)// @(\w+)$", generate_block, source)
