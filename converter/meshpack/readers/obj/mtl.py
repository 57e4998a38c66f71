"""Locates and parses MTL files."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...core.diagnostics import Diagnostics, MeshpackError
from ...kernels.arrays import Vector
from .file_search import ENCODING_REMEDY, FileFinder, SearchResult
from .statements import Statement
from .text import CONTINUATION, parse_number, quote_text, read_text, split_statement, strip_comment

_MAX_MAGNITUDE = 3e38
_BLENDER_HEADER = re.compile(rb"\s*#\s*Blender\b[^\n]*MTL File")
_XYZ_TO_LINEAR_SRGB = ((3.2406, -1.5372, -0.4986), (-0.9689, 1.8758, 0.0415), (0.0557, -0.2040, 1.0570))


@dataclass(frozen=True)
class MaterialDefinition:
    """The statements of one 'newmtl' block."""

    file: Path
    is_from_blender: bool
    statements: dict[bytes, Statement]
    """By lowercase keyword."""

    def parse_scalar(self, keyword: bytes) -> float | None:
        """Return the first number of the statement, or None if it is absent."""
        if keyword not in self.statements:
            return None
        tokens = [token for token in self._split_argument(keyword) if token != b"-halo"]
        return self._parse_numbers(keyword, tokens, (1, 2, 3, 4), "one finite number")[0]

    def parse_fraction(self, keyword: bytes, maximum: float = 1.0) -> float | None:
        """Return the value divided by `maximum` and clamped to [0, 1], or None if it is absent."""
        value = self.parse_scalar(keyword)
        return None if value is None else min(max(0.0, value / maximum), 1.0)

    def parse_color(self, keyword: bytes, default: Vector, diagnostics: Diagnostics) -> Vector:
        """Return linear RGB for the forms 'r [g b]' and 'xyz x [y z]'. 'spectral' gives `default`."""
        if keyword not in self.statements:
            return default
        tokens = self._split_argument(keyword)
        if tokens[:1] == [b"spectral"]:
            cause = f"spectral colours are not supported: using RGB {default} for {quote_text(keyword)}"
            location = self.format_location(keyword)
            diagnostics.warn(cause, "Write the colour as RGB", location, self.file, code="mtl-spectral-color")
            return default
        is_xyz = tokens[:1] == [b"xyz"]
        color = (self._parse_numbers(keyword, tokens[is_xyz:], (1, 3, 4), "1 or 3 finite numbers") * 3)[:3]
        if is_xyz:
            x, y, z = color
            color = [row[0] * x + row[1] * y + row[2] * z for row in _XYZ_TO_LINEAR_SRGB]
        return tuple(min(max(0.0, component), _MAX_MAGNITUDE) for component in color)

    def format_location(self, keyword: bytes) -> str:
        return f"line {self.statements[keyword].line_number}"

    def _split_argument(self, keyword: bytes) -> list[bytes]:
        tokens = strip_comment(self.statements[keyword].argument).lower().split()
        return [token.removesuffix(b",") for token in tokens]

    def _parse_numbers(
        self, keyword: bytes, tokens: list[bytes], valid_counts: tuple[int, ...], expected: str
    ) -> list[float]:
        values = [
            value for value in map(parse_number, tokens) if value is not None and abs(value) < _MAX_MAGNITUDE
        ]
        if len(values) != len(tokens) or len(values) not in valid_counts:
            cause = f"invalid {quote_text(keyword)} value {quote_text(self.statements[keyword].argument)}"
            location = self.format_location(keyword)
            raise MeshpackError(cause, f"Write {expected}", location, self.file, code="mtl-invalid-value")
        return values


def parse_mtl(file: Path) -> dict[bytes, MaterialDefinition]:
    """Return the definitions in `file` by material name."""
    text = read_text(file)
    is_from_blender = bool(_BLENDER_HEADER.match(text))
    definitions: dict[bytes, MaterialDefinition] = {}
    statements: dict[bytes, Statement] = {}
    line_number = 1
    for line in text.split(b"\n"):
        keyword, argument = split_statement(line)
        if keyword == b"newmtl":
            statements = definitions.setdefault(
                argument, MaterialDefinition(file, is_from_blender, {})
            ).statements
        elif argument:
            statements[keyword] = Statement(argument, line_number)
        line_number += 1 + line.count(CONTINUATION)
    return definitions


def find_mtl_files(
    obj_path: Path,
    mtllib_statements: list[Statement],
    finder: FileFinder,
    diagnostics: Diagnostics,
    dependencies: list[Path],
) -> tuple[list[Path], bool]:
    """Return (the MTL files that exist, whether every referenced file exists)."""
    line_numbers: dict[SearchResult, int] = {}
    for argument, statement in {statement.argument: statement for statement in mtllib_statements}.items():
        if not argument:
            continue
        results = [finder.find_file(argument, [obj_path.parent])]
        if not results[0].exists:
            results = [finder.find_file(name, [obj_path.parent]) for name in _split_file_names(argument)]
        line_numbers |= dict.fromkeys(results, statement.line_number)
    results = list(line_numbers)
    missing_results = [result for result in results if not result.exists]
    for result in missing_results:
        cause, remedy = f"MTL file not found: {result.path}", "Restore the file, or correct 'mtllib'"
        if result.has_encoding_error:
            cause, remedy = f"{cause}: the name's encoding is not UTF-8", ENCODING_REMEDY
        diagnostics.warn(cause, remedy, f"line {line_numbers[result]}", code="mtl-not-found")
    if len(missing_results) == len(results):  # As in Blender, fall back to the MTL with the OBJ's stem.
        fallback_path = obj_path.with_suffix(".mtl")
        results.append(SearchResult(fallback_path, fallback_path.is_file()))
    dependencies.extend(dict.fromkeys(result.path for result in results))
    return [result.path for result in results if result.exists], not missing_results


def _split_file_names(argument: bytes) -> list[bytes]:
    """Split an 'mtllib' argument after each '.mtl'. Names may contain plain or backslash-escaped spaces."""
    names = re.split(rb'(?i)(?<=\.mtl)"?\s+', strip_comment(argument))
    return [name.replace(b"\\ ", b" ") for name in names]
