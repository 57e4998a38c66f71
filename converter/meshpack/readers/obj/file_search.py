"""Resolves file references in OBJ and MTL files, which were often written on another operating system."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from .text import REPLACEMENT_CHARACTER, decode_name

_MAX_SUFFIX_DEPTH = 8
_LEGACY_ENCODINGS = (
    *("gb18030", "cp932", "cp949", "cp950", "euc_jp"),
    *("cp1252", "cp1251", "cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258", "cp874"),
    *("mac_roman", "cp850", "cp866", "iso8859_2", "koi8_r"),
)
"""OBJ declares no encoding, and Windows exporters use the system code page."""

ENCODING_REMEDY = "Save the OBJ and MTL files as UTF-8, or use an ASCII file name"


@dataclass(frozen=True)
class SearchResult:
    path: Path
    """The file, or its expected path if it was not found."""
    exists: bool

    @property
    def has_encoding_error(self) -> bool:
        """True if the file was not found and its reference is not valid UTF-8."""
        return not self.exists and REPLACEMENT_CHARACTER in self.path.name


class FileFinder:
    """Searches for referenced files. Each directory is listed at most once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find_file(self, reference: bytes, directories: Sequence[Path]) -> SearchResult:
        """Search `directories` for `reference`, decoded as UTF-8 and then in each legacy encoding."""
        name = _normalize_separators(decode_name(reference))
        if path := self._find_decoded_name(name, directories):
            return SearchResult(path, exists=True)
        if not reference.isascii():
            # Decoding comes first because 0x5C, the backslash, is also a trail byte in Shift-JIS and GBK.
            candidates = [decode_name(reference, encoding) for encoding in _LEGACY_ENCODINGS]
            if os.name == "posix" and b"\0" not in reference:  # `unzip` preserves legacy bytes in file names.
                candidates.append(os.fsdecode(reference))
            for candidate in dict.fromkeys(candidates):
                if path := self._find_decoded_name(_normalize_separators(candidate), directories):
                    return SearchResult(path, exists=True)
        windows_path = PureWindowsPath(name)
        return SearchResult(
            directories[0] / (windows_path.name if windows_path.anchor else name), exists=False
        )

    def _find_decoded_name(self, name: str, directories: Sequence[Path]) -> Path | None:
        """Try the full path, then successively shorter suffixes: C:/art/maps/a.png, maps/a.png, a.png."""
        is_unc_path = name.startswith(
            "//"
        )  # Opening one on Windows sends the user's credentials to the host.
        if not is_unc_path and os.path.isfile(exact_path := directories[0] / name):  # noqa: PTH113
            return exact_path  # Unlike `Path.is_file`, `os.path.isfile` never raises.
        windows_path = PureWindowsPath(name)
        components = windows_path.parts[bool(windows_path.anchor) :]
        for start in range(max(len(components) - _MAX_SUFFIX_DEPTH, 0), len(components)):
            for directory in directories:
                if path := self._find_case_insensitive(directory, components[start:]):
                    return path
        return None

    def _find_case_insensitive(self, path: Path, components: Sequence[str]) -> Path | None:
        for component in components:
            if os.path.exists(path / component):  # noqa: PTH110
                path /= component
                continue
            matches = self._list_directory(path).get(_fold_name(component), [])
            if len(matches) != 1:
                return None
            path /= matches[0]
        return path if os.path.isfile(path) else None  # noqa: PTH113

    def _list_directory(self, directory: Path) -> dict[str, list[str]]:
        """Return the entries of `directory` grouped by folded name; empty if it cannot be listed."""
        if directory not in self._listings:
            listing = self._listings[directory] = {}
            try:
                entries = os.listdir(directory)  # noqa: PTH208
            except OSError:
                entries = []
            for entry in entries:
                listing.setdefault(_fold_name(entry), []).append(entry)
        return self._listings[directory]


def _normalize_separators(name: str) -> str:
    return name.strip('"').replace("\\", "/")


def _fold_name(name: str) -> str:
    """Return a key that ignores case (as Windows does) and Unicode normalization (as macOS does)."""
    return unicodedata.normalize("NFC", name).casefold()
