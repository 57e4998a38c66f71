"""Text formatting for messages."""

import re

# C0, DEL and C1; line separators and bidirectional overrides; lone surrogates from undecodable file names.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    """Replace the characters that a terminal would interpret, newlines included, with Python escapes."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return '1 mesh' or '2,000 meshes'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_geometry_summary(mesh_count: int, triangle_count: int, vertex_count: int) -> str:
    counts = (
        format_count(mesh_count, "mesh", "meshes"),
        format_count(triangle_count, "triangle"),
        format_count(vertex_count, "vertex", "vertices"),
    )
    return ", ".join(counts)
