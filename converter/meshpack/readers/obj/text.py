"""Lexical rules common to OBJ and MTL: encodings, line endings, line continuations, names and numbers."""

import json
import re
from codecs import BOM_UTF8
from pathlib import Path

from ...core.filesystem import read_file

CONTINUATION = b"\v"
"""Replaces a backslash-newline pair. It is whitespace to the parser and counts toward line numbers."""
REPLACEMENT_CHARACTER = "\ufffd"

_MAX_QUOTED_BYTES = 40
_MSVC_NON_FINITE = re.compile(rb"[-+]?(1\.#[a-z]+\d*(e\+0+)?|nan\(\w*\))", re.IGNORECASE)
_CONTROL_CHARACTERS = dict.fromkeys(range(32), REPLACEMENT_CHARACTER) | dict.fromkeys(b"\t\v\r", " ")
_BACKSLASH_TRAIL_BYTE = re.compile(rb"\\(?<=[\x80-\xff]\\)")
"""In Shift-JIS, GBK and Big5, 0x5C after a lead byte is the second byte of a character."""


def read_text(path: Path) -> bytes:
    """Return the file's text in an ASCII-compatible encoding, with one statement per LF-terminated line."""
    text = read_file(path)
    encoding = json.detect_encoding(text)
    text = text.removeprefix(BOM_UTF8) if "utf-8" in encoding else text.decode(encoding, "replace").encode()
    if b"\r" in text and re.search(rb"\r[^\n]", text):
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if CONTINUATION in text:
        text = text.replace(CONTINUATION, b" ")
    if b"\\" in text:
        # A backslash that ends a comment, such as a directory path, is not a continuation.
        text = re.sub(rb"#[^\n]*", lambda comment: comment[0].rstrip(b"\\ \t\r"), text)
        text = b"\\".join(map(_join_continued_lines, _BACKSLASH_TRAIL_BYTE.split(text)))
    return text


def _join_continued_lines(text: bytes) -> bytes:
    # `replace` handles the common forms with much less memory than `re.sub`.
    text = text.replace(b"\\\n", CONTINUATION).replace(b"\\\r\n", CONTINUATION)
    return re.sub(rb"\\[ \t\r]+\n", CONTINUATION, text)


def split_statement(line: bytes) -> tuple[bytes, bytes]:
    """Return (lowercase keyword, argument). The argument may contain '#', as in 3ds Max's 'Material #25'."""
    keyword, argument = [*line.split(None, 1), b"", b""][:2]
    if b"#" in argument:
        argument = re.split(rb"(?:^|\s)#+(?:\s|$)", argument, maxsplit=1)[0]
    return keyword.lower(), argument.strip()


def strip_comment(argument: bytes) -> bytes:
    """Return `argument` up to the first token that starts with '#'."""
    return re.split(rb"\s#", argument, maxsplit=1)[0].rstrip()


def decode_name(encoded_name: bytes, encoding: str = "utf-8") -> str:
    """Decode a name, replacing invalid bytes and control characters with U+FFFD."""
    return encoded_name.decode(encoding, "replace").translate(_CONTROL_CHARACTERS)


def quote_text(text: bytes) -> str:
    """Return `text` decoded, truncated and quoted for a diagnostic."""
    ellipsis = "..." if len(text) > _MAX_QUOTED_BYTES else ""
    return f"'{decode_name(text[:_MAX_QUOTED_BYTES].strip())}{ellipsis}'"


def parse_number(token: bytes) -> float | None:
    """Return the value of `token`, or None if it is not a number. Accepts a decimal comma."""
    try:
        return None if b"_" in token else float(token.replace(b",", b"."))
    except ValueError:
        return float("nan") if _MSVC_NON_FINITE.fullmatch(token) else None
