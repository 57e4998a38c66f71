"""Resolves state statements ('o', 'g', 'usemtl', 's') to a mesh, material and smoothing group per face."""

import re
from dataclasses import dataclass

import numpy as np

from ...core.diagnostics import Diagnostics, MeshpackError
from ...core.limits import MAX_DIAGNOSTICS
from ...kernels.arrays import Integers
from ...kernels.remap import find_first_positions, generate_fetch_remap
from ...model.names import NameAllocator
from .lines import Int32Array
from .parser import ParsedObj
from .text import REPLACEMENT_CHARACTER, decode_name, quote_text, split_statement, strip_comment

_STATE_KEYWORDS = b"g mtllib o s usemtl".split()
_IGNORED_KEYWORDS = b"bevel c_interp d_interp lod maplib mg shadow_obj t trace_obj usemap vp vw".split()
_FREE_FORM_KEYWORDS = b"bmat con cstype ctech curv2 deg end hole parm scrv sp stech step trim".split()
_KNOWN_KEYWORDS = {b"", *_STATE_KEYWORDS, *_IGNORED_KEYWORDS, *_FREE_FORM_KEYWORDS}
_MALFORMED_GEOMETRY_KEYWORD = re.compile(rb"[^a-z#]*(v[tn]?|f)([^a-z_].*)?")
_POLYPAINT_ARGUMENT = re.compile(rb"(?:[0-9a-fA-F]{8})+")


@dataclass(frozen=True)
class Statement:
    """The default instance represents the state before the first statement of a keyword."""

    argument: bytes = b""
    line_number: int = 0
    point_offset: int = 0
    """The count of 'v' statements that precede it."""


@dataclass(frozen=True, eq=False)
class FaceGrouping:
    mesh_names: list[str]
    """Unique."""
    usemtl_statements: list[Statement]
    """The first 'usemtl' of each material that has faces. An empty argument selects the default material."""
    mtllib_statements: list[Statement]
    polypaint_statements: list[Statement]
    """ZBrush '#MRGB' comments: hexadecimal mask, red, green and blue bytes for the preceding points."""
    mesh_indices: Int32Array
    """(face_count,) indices into `mesh_names`."""
    material_indices: Int32Array
    """(face_count,) indices into `usemtl_statements`."""
    smoothing_groups: Int32Array
    """(face_count,). 0 means flat shading."""


class _StatementTable:
    """Looks up statements by keyword. Each distinct statement text is split only once."""

    def __init__(self, parsed: ParsedObj) -> None:
        self._parsed = parsed
        self.keyword_ids: dict[bytes, int] = {}
        argument_ids = {b"": 0, b"(null)": 0}  # Blender writes 'usemtl (null)' for faces without a material.
        id_pairs = [
            (
                self.keyword_ids.setdefault(keyword, len(self.keyword_ids)),
                argument_ids.setdefault(argument, len(argument_ids)),
            )
            for keyword, argument in map(split_statement, parsed.statement_texts)
        ]
        self._arguments = list(argument_ids)
        statement_ids = np.array(id_pairs, np.intp).reshape(-1, 2)[parsed.statement_text_indices]
        self._statement_keyword_ids, self._statement_argument_ids = statement_ids.T

    def find_statements(self, keyword: bytes) -> list[Statement]:
        return self._create_statements(self._find_rows(keyword))

    def find_first_line_number(self, keyword: bytes) -> int:
        return int(self._parsed.statement_line_numbers[self._find_rows(keyword)[0]])

    def assign_faces(self, keyword: bytes, deduplicate: bool = True) -> tuple[list[Statement], Int32Array]:
        """Return the `keyword` statements that apply to at least one face, and each face's index into them.

        With `deduplicate`, statements with equal arguments share the entry of the first.
        """
        rows = self._find_rows(keyword)
        face_offsets = self._parsed.statement_face_offsets[rows]
        face_counts = np.diff(face_offsets, prepend=0, append=len(self._parsed.face_sizes))
        has_faces = face_counts > 0  # Element 0 is the range before the first statement.
        argument_ids = np.concatenate([[0], self._statement_argument_ids[rows]])[has_faces].astype(np.uint32)
        rows = np.concatenate([[-1], rows])[has_faces]
        entry_indices = np.arange(len(rows), dtype=np.uint32)
        if deduplicate:
            distinct_ids, entry_indices = generate_fetch_remap(argument_ids, len(self._arguments))
            rows = rows[find_first_positions(entry_indices, len(distinct_ids))]
        statements = [Statement()] * int(has_faces[0]) + self._create_statements(rows[rows >= 0])
        return statements, entry_indices.astype(np.int32).repeat(face_counts[has_faces])

    def _find_rows(self, keyword: bytes) -> Integers:
        return np.flatnonzero(self._statement_keyword_ids == self.keyword_ids.get(keyword, -1))

    def _create_statements(self, rows: Integers) -> list[Statement]:
        return [
            Statement(self._arguments[argument_id], line_number, point_offset)
            for argument_id, line_number, point_offset in zip(
                self._statement_argument_ids[rows].tolist(),
                self._parsed.statement_line_numbers[rows].tolist(),
                self._parsed.statement_point_offsets[rows].tolist(),
                strict=True,
            )
        ]


def resolve_statements(parsed: ParsedObj, file_stem: str, diagnostics: Diagnostics) -> FaceGrouping:
    """`file_stem` is the name of any mesh that has no 'o' or 'g' name."""
    table = _StatementTable(parsed)
    if len(parsed.face_sizes) or len(parsed.positions):
        _validate_keywords(table, diagnostics)
    # Every 'o' starts a new mesh, whereas a repeated 'g' name continues its group.
    mesh_statements, mesh_indices = table.assign_faces(b"o", deduplicate=False)
    if not any(statement.line_number for statement in mesh_statements):
        mesh_statements, mesh_indices = table.assign_faces(b"g")
    usemtl_statements, material_indices = table.assign_faces(b"usemtl")
    smoothing_statements, smoothing_indices = table.assign_faces(b"s")

    for statement in (*mesh_statements, *usemtl_statements):
        if REPLACEMENT_CHARACTER in decode_name(statement.argument):
            cause = f"the name {quote_text(statement.argument)} is not UTF-8: invalid bytes become U+FFFD"
            remedy = "Save the OBJ and MTL files as UTF-8"
            diagnostics.warn(cause, remedy, f"line {statement.line_number}", code="obj-name-encoding")
            break
    names, default_name = NameAllocator(), decode_name(file_stem.encode(errors="replace"))
    return FaceGrouping(
        mesh_names=[
            names.claim(decode_name(statement.argument) or default_name) for statement in mesh_statements
        ],
        usemtl_statements=usemtl_statements,
        mtllib_statements=table.find_statements(b"mtllib"),
        polypaint_statements=[
            statement
            for statement in table.find_statements(b"#mrgb")
            if _POLYPAINT_ARGUMENT.fullmatch(statement.argument)
        ],
        mesh_indices=mesh_indices,
        material_indices=material_indices,
        smoothing_groups=_parse_smoothing_groups(smoothing_statements).take(smoothing_indices),
    )


def _parse_smoothing_groups(statements: list[Statement]) -> Int32Array:
    group_ids = {b"": 0, b"off": 0, b"null": 0}
    group_names = (strip_comment(statement.argument).lower().lstrip(b"0") for statement in statements)
    return np.array([group_ids.setdefault(name, len(group_ids)) for name in group_names], np.int32)


def _validate_keywords(table: _StatementTable, diagnostics: Diagnostics) -> None:
    unknown_keywords = [
        keyword for keyword in table.keyword_ids if keyword not in _KNOWN_KEYWORDS and keyword[:1] != b"#"
    ]
    # Skipping a malformed 'v' line would shift all later indices, so it is an error.
    if malformed_keyword := next(filter(_MALFORMED_GEOMETRY_KEYWORD.fullmatch, unknown_keywords), None):
        raise MeshpackError(
            f"malformed keyword {decode_name(malformed_keyword[:20])!a}",
            "Start the line with v, vt, vn or f, followed by an ASCII space",
            f"line {table.find_first_line_number(malformed_keyword)}",
            code="obj-malformed-keyword",
        )
    for keyword in unknown_keywords[:MAX_DIAGNOSTICS]:
        location = f"line {table.find_first_line_number(keyword)}"
        if keyword in (b"curv", b"surf"):
            cause = f"skipped {quote_text(keyword)}: free-form curves and surfaces are not supported"
            diagnostics.warn(cause, "Export them as polygons", location, code="obj-free-form")
        else:
            cause = f"skipped unknown keyword {quote_text(keyword)}"
            diagnostics.warn(cause, "Correct or remove the line", location, code="obj-unknown-keyword")
