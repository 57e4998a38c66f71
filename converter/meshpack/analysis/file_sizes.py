"""The bytes of an .mpk file, by section."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..model import mpk
from ..packing.compression.chunk_table import parse_chunks
from ..packing.compression.chunks import Operation
from ..packing.sections.container import is_compressed


@dataclass(frozen=True)
class FileSizes:
    """Sizes in bytes by section tag, and of 'header', 'directory' and 'padding'."""

    stored: dict[str, int]
    """They add up to the size of the file."""
    decoded: dict[str, int] | None = None
    """For a compressed file. They add up to its decoded size."""


def measure_file_sizes(data: bytes) -> FileSizes:
    """`data` is a valid file. In a compressed one, a section's size is that of its chunks' data."""
    stored = _measure_sections(data)
    if not is_compressed(data):
        return FileSizes(stored)
    chunks = parse_chunks(data)[0]
    header = chunks[0].data
    if len(header) < mpk.HEADER.itemsize + mpk.SECTION.itemsize * int(_read_header(header)["section_count"]):
        return FileSizes(stored)  # Another encoder may compress the directory too.
    directory = _read_directory(header)
    names, offsets = ["directory", *map(_get_section_name, directory)], directory["offset"].tolist()
    sizes = Counter(dict.fromkeys(names, 0))
    for chunk, following in zip(chunks, [*chunks[1:], chunks[-1]], strict=True):
        is_source = following.operation == Operation.TRIANGLES and not following.data
        sizes[names[bisect_right(offsets, following.offset if is_source else chunk.offset)]] += len(
            chunk.data
        )
    sizes.update({name: size for name, size in stored.items() if name != "CDAT"})
    return FileSizes({"header": 0, **sizes}, _measure_sections(header))


def _measure_sections(data: bytes) -> dict[str, int]:
    """Only the header and the directory of `data` are read."""
    directory = _read_directory(data)
    sizes = Counter(header=mpk.HEADER.itemsize, directory=directory.nbytes)
    for entry in directory:
        sizes[_get_section_name(entry)] += int(entry["count"]) * int(entry["record_size"])
    return {**sizes, "padding": int(_read_header(data)["file_size"]) - sizes.total()}


def _read_header(data: bytes) -> np.void:
    header: np.void = np.frombuffer(data, mpk.HEADER, 1)[0]
    return header


def _read_directory(data: bytes) -> mpk.Records:
    return np.frombuffer(data, mpk.SECTION, int(_read_header(data)["section_count"]), mpk.HEADER.itemsize)


def _get_section_name(entry: np.void) -> str:
    return bytes(entry["tag"]).decode("latin-1")
