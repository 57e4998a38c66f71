"""Converts the MTL definitions that an OBJ file uses to metallic-roughness materials."""

import math
from pathlib import Path

from ...core.diagnostics import Diagnostics
from ...core.formatting import format_count
from ...model.material import BLENDED, DEFAULT_MATERIAL, Material, RenderState
from ...model.names import NameAllocator
from .file_search import FileFinder
from .mtl import MaterialDefinition, find_mtl_files, parse_mtl
from .statements import Statement
from .text import decode_name, quote_text, strip_comment
from .textures import TextureResolver

_BLACK, _DEFAULT_DIFFUSE, _WHITE = (0.0, 0.0, 0.0), (0.8, 0.8, 0.8), (1.0, 1.0, 1.0)
_MAX_LISTED_NAMES = 5
_MAYA_ILLUMINATION_MODEL = 4
_REFLECTIVE_ILLUMINATION_MODELS = (3, 6)


def read_materials(
    obj_path: Path,
    mtllib_statements: list[Statement],
    usemtl_statements: list[Statement],
    diagnostics: Diagnostics,
    dependencies: list[Path],
) -> list[Material]:
    """Return one material per `usemtl_statements` entry. An undefined material has default values."""
    if not mtllib_statements and not any(statement.argument for statement in usemtl_statements):
        return [DEFAULT_MATERIAL] * len(usemtl_statements)
    finder = FileFinder()
    files, all_files_exist = find_mtl_files(obj_path, mtllib_statements, finder, diagnostics, dependencies)
    definitions: dict[bytes, MaterialDefinition] = {}
    for file in files:
        definitions = parse_mtl(file) | definitions
    lowercase_definitions = {name.lower(): definition for name, definition in definitions.items()}

    def find_definition(name: bytes) -> MaterialDefinition | None:
        return (
            definitions.get(name)
            or lowercase_definitions.get(name.lower())
            or lowercase_definitions.get(strip_comment(name).lower())
        )

    resolver = TextureResolver(obj_path.parent, finder, diagnostics, dependencies)
    materials, undefined_statements, names = [], [], NameAllocator()
    for statement in usemtl_statements:
        if not statement.argument:
            materials.append(DEFAULT_MATERIAL)
            continue
        name = names.claim(decode_name(statement.argument))
        if definition := find_definition(statement.argument):
            materials.append(_convert_material(name, definition, resolver, diagnostics))
        else:
            materials.append(Material(name))
            undefined_statements.append(statement)
    if undefined_statements and all_files_exist:
        _report_undefined_materials(undefined_statements, diagnostics)
    return materials


def _report_undefined_materials(statements: list[Statement], diagnostics: Diagnostics) -> None:
    names = [quote_text(statement.argument) for statement in statements[:_MAX_LISTED_NAMES]]
    names += ["..."] * (len(statements) > _MAX_LISTED_NAMES)
    diagnostics.warn(
        f"using white for {format_count(len(statements), 'undefined material')}: {', '.join(names)}",
        "Add a 'newmtl' block to a file listed in 'mtllib'",
        f"line {statements[0].line_number}",
        code="mtl-undefined-material",
    )


def _convert_material(
    name: str, definition: MaterialDefinition, resolver: TextureResolver, diagnostics: Diagnostics
) -> Material:
    """A texture replaces its slot's factor, as in Blender. Maya writes a black factor with every texture."""
    maps = resolver.resolve_maps(definition)
    color = _WHITE if "base_color" in maps else definition.parse_color(b"kd", _DEFAULT_DIFFUSE, diagnostics)
    alpha = _compute_alpha(definition, diagnostics) or float(b"map_d" in definition.statements)
    if not alpha:
        diagnostics.warn(
            f"'d 0' makes material '{name}' invisible",
            "Write 'd 1' for an opaque material",
            definition.format_location(b"d"),
            definition.file,
            code="mtl-invisible-material",
        )
    return Material(
        name=name,
        base_color=(*color, alpha),
        metallic=1.0 if "metallic" in maps else _compute_metallic(definition),
        roughness=1.0 if "roughness" in maps else _compute_roughness(definition),
        emission=_WHITE if "emission" in maps else definition.parse_color(b"ke", _BLACK, diagnostics),
        normal_scale=maps["normal"].bump_multiplier if "normal" in maps else 1.0,
        render_state=BLENDED if alpha < 1 or "alpha" in maps else RenderState(),
        textures=tuple(texture_map.texture for texture_map in maps.values()),
    )


def _compute_alpha(definition: MaterialDefinition, diagnostics: Diagnostics) -> float:
    if (opacity := definition.parse_fraction(b"d")) is not None:
        return opacity
    if (transparency := definition.parse_fraction(b"tr")) is not None:
        return 1 - transparency or 1.0  # Some exporters write 'Tr 1' for an opaque material.
    if definition.parse_scalar(b"illum") == _MAYA_ILLUMINATION_MODEL:  # Maya writes opacity only as 'Tf'.
        return min(sum(definition.parse_color(b"tf", _WHITE, diagnostics)) / 3, 1.0) or 1.0
    return 1.0


def _compute_metallic(definition: MaterialDefinition) -> float:
    if (metallic := definition.parse_fraction(b"pm")) is not None:
        return metallic
    # Without its PBR extensions, Blender's exporter writes a nonzero metallic factor as 'Ka'.
    if definition.is_from_blender and definition.parse_scalar(b"illum") in _REFLECTIVE_ILLUMINATION_MODELS:
        return definition.parse_fraction(b"ka") or 0.0
    return 0.0


def _compute_roughness(definition: MaterialDefinition) -> float:
    if (roughness := definition.parse_fraction(b"pr")) is not None:
        return roughness
    shininess = definition.parse_fraction(b"ns", maximum=1000)
    return DEFAULT_MATERIAL.roughness if shininess is None else 1 - math.sqrt(shininess)  # As in Blender.
