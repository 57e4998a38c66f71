"""Meshes and their primitives, validated and reduced to triangle lists. No vertex is decoded yet."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...kernels.arrays import Indices, Vector
from ...model.attributes import MAX_CUSTOM_WIDTH, format_set_name, get_semantic
from ...model.names import NameAllocator
from .accessors import Accessor, AccessorReader, check_count, check_width
from .document import Document
from .elements import INVALID_CHARACTERS, Element

_TRIANGLES, _TRIANGLE_STRIP, _TRIANGLE_FAN = 4, 5, 6
_SEMANTIC_PATTERN = re.compile(r"(POSITION|NORMAL|TANGENT)|(TEXCOORD|COLOR|JOINTS|WEIGHTS)_(0|[1-9][0-9]?)")
_WIDTHS = {
    "position": (3,),
    "normal": (3,),
    "tangent": (4,),
    "uv": (2,),
    "color": (3, 4),
    "joints": (4,),
    "weights": (4,),
}
_CUSTOM_WIDTHS = range(1, MAX_CUSTOM_WIDTH + 1)
_MORPH_SEMANTICS = ("POSITION", "NORMAL")
_REMEDIES = {
    "gltf-primitive-skipped": "Convert points and lines to triangles",
    "gltf-attribute-skipped": "Use a name that starts with _, and at most 4 components",
    "gltf-morph-attribute-skipped": "Morph only positions and normals",
}


@dataclass(frozen=True, slots=True, eq=False)
class VertexSource:
    """The vertices of one or more primitives."""

    count: int
    attributes: dict[str, Accessor]
    """By attribute name in the model. Skins may have more than two sets, such as 'joints2'."""
    targets: tuple[dict[str, Accessor], ...]
    """The 'position' and 'normal' deltas of every morph target; either may be absent."""


@dataclass(frozen=True, slots=True, eq=False)
class Primitive:
    vertices: VertexSource
    indices: Accessor
    """A non-empty triangle list. The range of its values is not yet validated."""
    material: int
    """An index into `materials`, or -1."""


@dataclass(frozen=True, slots=True, eq=False)
class GltfMesh:
    element: Element
    primitives: list[Primitive]
    """Empty if the mesh has no triangles."""
    target_names: tuple[str, ...]
    default_weights: Vector
    has_skin_attributes: bool


class MeshParser:
    def __init__(self, document: Document, accessors: AccessorReader) -> None:
        self._document, self._accessors = document, accessors
        self._sources: dict[object, VertexSource] = {}
        self._omission_counts = Counter[tuple[str, str]]()
        self._omission_locations: dict[tuple[str, str], str] = {}

    def parse_mesh(self, index: int) -> GltfMesh:
        mesh = self._document.meshes[index]
        primitives, target_count = [], 0
        for element in mesh.list_children("primitives"):
            count = len(element.get_array("targets"))
            if count and target_count and count != target_count:
                cause = (
                    f"the primitive has {count} morph targets: expected {target_count}, as in an earlier one"
                )
                raise element.create_error(cause, code="gltf-count-mismatch")
            target_count = target_count or count
            if primitive := self._parse_primitive(element):
                primitives.append(primitive)
        return GltfMesh(
            mesh,
            primitives,
            _list_target_names(mesh, target_count) if target_count else (),
            mesh.get_vector("weights", (0.0,) * target_count) if target_count else (),
            any("joints" in primitive.vertices.attributes for primitive in primitives),
        )

    def report_omissions(self) -> None:
        """Add one warning per cause, with the location of its first occurrence."""
        for (code, subject), count in self._omission_counts.items():
            cause = f"skipped {subject}" + (f", here and in {count - 1:,} more" if count > 1 else "")
            location = self._omission_locations[code, subject]
            self._document.diagnostics.warn(cause, _REMEDIES[code], location, code=code)

    def _record_omission(self, element: Element, subject: str, *, code: str) -> None:
        self._omission_counts[code, subject] += 1
        self._omission_locations.setdefault((code, subject), element.location)

    def _parse_primitive(self, element: Element) -> Primitive | None:
        mode = element.get_integer("mode", _TRIANGLES, maximum=_TRIANGLE_FAN)
        references = element.get_child("attributes")
        if mode < _TRIANGLES or "POSITION" not in references:
            subject = "points or lines" if mode < _TRIANGLES else "a primitive without POSITION"
            self._record_omission(element, subject, code="gltf-primitive-skipped")
            return None
        material = element.get_optional_index("material", self._document.materials)
        compression = element.get_extension("KHR_draco_mesh_compression")
        if compression and not self._has_uncompressed_fallback(references):
            from .draco import decode_primitive

            decoded = decode_primitive(self._document, self._accessors.buffers, element, compression)
            vertices = self._parse_vertices(element, references, decoded.attributes)
            return Primitive(vertices, decoded.indices, material)
        vertices = self._parse_vertices(element, references, {})
        indices = self._parse_indices(element, mode, vertices.count)
        return Primitive(vertices, indices, material) if indices else None

    def _has_uncompressed_fallback(self, references: Element) -> bool:
        accessors = self._document.accessors
        return "bufferView" in accessors[references.get_index("POSITION", accessors)]

    def _parse_vertices(
        self, primitive: Element, references: Element, decoded: dict[str, Accessor]
    ) -> VertexSource:
        attributes = {}
        for semantic in references.members:
            name, widths = _map_semantic(semantic)
            if not name or (name[0] == "_" and self._is_matrix(references, semantic)):
                self._record_omission(primitive, f"the attribute '{semantic}'", code="gltf-attribute-skipped")
            elif semantic in decoded:
                attributes[name] = decoded[semantic]
                check_width(attributes[name], semantic, widths)
            else:
                attributes[name] = self._accessors.get_accessor(references, semantic, widths)
        targets = tuple(map(self._parse_target, primitive.list_children("targets")))

        key = tuple([tuple(table.items()) for table in (attributes, *targets)])
        if key not in self._sources:
            count = attributes["position"].count
            for table in attributes, *targets:
                for accessor in table.values():
                    check_count(accessor, count, "as in POSITION")
            self._sources[key] = VertexSource(count, attributes, targets)
        return self._sources[key]

    def _is_matrix(self, references: Element, semantic: str) -> bool:
        accessors = self._document.accessors
        return accessors[references.get_index(semantic, accessors)].get_string("type").startswith("MAT")

    def _parse_target(self, target: Element) -> dict[str, Accessor]:
        # A posed tangent is derived from the posed normal, so its deltas are not needed.
        for semantic in sorted(target.members.keys() - {*_MORPH_SEMANTICS, "TANGENT"}):
            self._record_omission(target, f"the deltas of '{semantic}'", code="gltf-morph-attribute-skipped")
        return {
            semantic.lower(): self._accessors.get_accessor(target, semantic, (3,))
            for semantic in _MORPH_SEMANTICS
            if semantic in target
        }

    def _parse_indices(self, primitive: Element, mode: int, vertex_count: int) -> Accessor | None:
        if "indices" in primitive:
            accessor = self._accessors.get_accessor(primitive, "indices", (1,))
        else:
            self._document.reserve_bytes(4 * vertex_count, primitive)
            accessor = Accessor.from_array(primitive, np.arange(vertex_count, dtype=np.uint32)[:, None])
        if mode == _TRIANGLES:
            if accessor.count % 3:
                cause = f"the triangle list has {accessor.count:,} vertices: expected a multiple of 3"
                raise primitive.create_error(cause, code="gltf-count-mismatch")
            return accessor
        self._document.reserve_bytes(12 * accessor.count, primitive)
        triangles = _list_triangles(self._accessors.read_indices([accessor]), mode)
        return Accessor.from_array(accessor.element, triangles.reshape(-1, 1)) if len(triangles) else None


@lru_cache(maxsize=1024)
def _map_semantic(semantic: str) -> tuple[str, tuple[int, ...]]:
    """Return the attribute's name in the model and its valid widths. The name is empty if there is none."""
    if match := _SEMANTIC_PATTERN.fullmatch(semantic):
        base_name = "uv" if match[2] == "TEXCOORD" else (match[1] or match[2]).lower()
        return format_set_name(base_name, int(match[3] or 0)), _WIDTHS[base_name]
    return semantic if semantic.startswith("_") and get_semantic(semantic) else "", tuple(_CUSTOM_WIDTHS)


def _list_triangles(indices: Indices, mode: int) -> Indices:
    """Return the (n, 3) triangles of a strip or fan, without the degenerate ones that join strips."""
    triangles = np.stack([indices[:-2], indices[1:-1], indices[2:]], axis=1)
    if mode == _TRIANGLE_STRIP:
        triangles[1::2] = triangles[1::2, [0, 2, 1]]
    else:
        triangles[:, 0] = indices[0]
    is_valid = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    valid_triangles: Indices = triangles[is_valid]
    return valid_triangles


def _list_target_names(mesh: Element, target_count: int) -> tuple[str, ...]:
    """`extras.targetNames` is a convention, so a malformed value is ignored."""
    extras = mesh.members.get("extras")
    names = extras.get("targetNames") if isinstance(extras, dict) else None
    names_by_index = dict(enumerate(names)) if isinstance(names, list) else {}
    allocator = NameAllocator()
    return tuple(
        allocator.claim(
            INVALID_CHARACTERS.sub("\ufffd", name)
            if isinstance(name := names_by_index.get(index), str) and name
            else f"target_{index}"
        )
        for index in range(target_count)
    )
