"""STRS: the string table."""

from collections.abc import Mapping

import numpy as np

from ...model.mpk import SECTION_TYPES, Records
from .validation import Sections, check_values, require

Strings = Mapping[int, str]
"""Strings by their offset in STRS."""


class StringTable:
    """Collects distinct strings in order of first use. Offset 0 is the empty string."""

    def __init__(self) -> None:
        self._data = bytearray(1)
        self._offsets = {"": 0}

    def intern(self, text: str) -> int:
        if text not in self._offsets:
            self._offsets[text] = len(self._data)
            self._data += text.encode() + b"\0"
        return self._offsets[text]

    def encode(self) -> Sections:
        return {b"STRS": np.frombuffer(self._data, np.uint8)}


def decode_strings(sections: Sections) -> Strings:
    """Rule 3: decode the table, and validate every reference to it."""
    table = sections[b"STRS"]
    require(table[-1] == 0, b"STRS", f"the last byte is {table[-1]}: expected 0")
    try:
        texts = table.tobytes().decode().split("\0")[:-1]
    except UnicodeDecodeError as error:
        require(False, f"STRS[{error.start}]", "invalid UTF-8")
    offsets = np.append(0, np.flatnonzero(table[:-1] == 0) + 1)
    for tag, records in sections.items():
        for field in SECTION_TYPES[tag].string_fields:
            check_values(
                tag, field, records[field], np.isin(records[field], offsets), "the offset of a string"
            )
    return dict(zip(offsets.tolist(), texts, strict=True))


def decode_names(records: Records, strings: Strings) -> tuple[str, ...]:
    return tuple([strings[offset] for offset in records["name"].tolist()])
