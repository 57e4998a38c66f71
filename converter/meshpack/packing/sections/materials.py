"""MATL and TEXR: materials and their textures. MATX and TEXX: their optional extensions."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...model.material import (
    DEFAULT_MATERIAL,
    MAX_COLOR_SET,
    NO_COLOR_SET,
    Image,
    Material,
    RenderState,
    Texture,
)
from ...model.mpk import TEXTURE_CHOICES, TEXTURE_SECTION_SLOTS
from ...model.packed import Packed
from .draws import RENDER_STATE_LIMIT
from .records import create_records_from_rows, decode_enumerations, encode_enumerations
from .strings import Strings, StringTable
from .validation import (
    Sections,
    check_below,
    check_enumerations,
    check_partition,
    check_values,
    get_range,
    require,
)


def encode_materials(packed: Packed, strings: StringTable) -> Sections:
    rows: dict[bytes, list[dict[str, Any]]] = {tag: [] for tag in (b"MATL", b"MATX", b"TEXR", b"TEXX")}

    def append_textures(tag: bytes, material: Material) -> dict[str, int]:
        """Return the fields of the range that the material's textures occupy in the section `tag`."""
        first_texture, slots = len(rows[tag]), TEXTURE_SECTION_SLOTS[tag]
        rows[tag] += [
            _encode_texture(texture, strings) for texture in material.textures if texture.slot in slots
        ]
        return {"first_texture": first_texture, "texture_count": len(rows[tag]) - first_texture}

    for material in packed.materials:
        rows[b"MATL"].append(
            {
                "name": strings.intern(material.name),
                "base_color": material.base_color,
                "metallic": material.metallic,
                "roughness": material.roughness,
                "emission": material.emission,
                "normal_scale": material.normal_scale,
                "alpha_cutoff": material.alpha_cutoff,
                "render_state": material.render_state.flags,
                **append_textures(b"TEXR", material),
            }
        )
        rows[b"MATX"].append(_encode_extension(material) | append_textures(b"TEXX", material))
    default_extension = _encode_extension(DEFAULT_MATERIAL) | {"first_texture": 0, "texture_count": 0}
    if all(row == default_extension for row in rows[b"MATX"]):
        del rows[b"MATX"]
    return {tag: create_records_from_rows(tag, section_rows) for tag, section_rows in rows.items()}


def decode_materials(sections: Sections, strings: Strings, directory: Path) -> tuple[Material, ...]:
    """Texture paths are resolved against `directory`."""
    _validate_materials(sections)
    textures = {
        tag: tuple(_decode_texture(record, strings, directory) for record in sections[tag])
        for tag in TEXTURE_SECTION_SLOTS
    }
    materials = [
        Material(
            name=strings[record["name"]],
            base_color=tuple(record["base_color"].tolist()),
            metallic=float(record["metallic"]),
            roughness=float(record["roughness"]),
            emission=tuple(record["emission"].tolist()),
            normal_scale=float(record["normal_scale"]),
            alpha_cutoff=float(record["alpha_cutoff"]),
            render_state=RenderState.from_flags(int(record["render_state"])),
            textures=textures[b"TEXR"][get_range(record, "texture")],
        )
        for record in sections[b"MATL"]
    ]
    for index, record in enumerate(sections[b"MATX"]):
        materials[index] = replace(
            materials[index],
            color_set=int(record["color_set"]),
            transmission=float(record["transmission"]),
            ior=float(record["ior"]),
            unlit=bool(record["unlit"]),
            textures=materials[index].textures + textures[b"TEXX"][get_range(record, "texture")],
        )
    return tuple(materials)


def _validate_materials(sections: Sections) -> None:
    material_count, extension_count = len(sections[b"MATL"]), len(sections[b"MATX"])
    require(
        extension_count in (0, material_count),
        b"MATX",
        f"the section has {extension_count} records: expected {material_count}, as in MATL",
    )
    check_below(sections, b"MATL", "render_state", RENDER_STATE_LIMIT)
    check_below(sections, b"MATX", "unlit", 2)
    color_sets = sections[b"MATX"]["color_set"]
    is_valid = (color_sets >= NO_COLOR_SET) & (color_sets <= MAX_COLOR_SET)
    check_values(b"MATX", "color_set", color_sets, is_valid, f"{NO_COLOR_SET} to {MAX_COLOR_SET}")
    for material_tag, texture_tag in (b"MATL", b"TEXR"), (b"MATX", b"TEXX"):
        check_enumerations(sections, texture_tag, TEXTURE_CHOICES)
        slots = sections[texture_tag]["slot"]
        codes = [TEXTURE_CHOICES["slot"].index(slot) for slot in TEXTURE_SECTION_SLOTS[texture_tag]]
        check_values(texture_tag, "slot", slots, np.isin(slots, codes), f"one of {codes}")
        texture_counts = sections[material_tag]["texture_count"]
        check_partition(sections, material_tag, "first_texture", texture_counts, texture_tag)


def _encode_extension(material: Material) -> dict[str, Any]:
    return {
        "color_set": material.color_set,
        "transmission": material.transmission,
        "ior": material.ior,
        "unlit": material.unlit,
    }


def _encode_texture(texture: Texture, strings: StringTable) -> dict[str, Any]:
    return {
        "path": strings.intern(texture.image.name),
        "uv_set": texture.uv_set,
        "transform": texture.transform,
        **encode_enumerations(texture, TEXTURE_CHOICES),
    }


def _decode_texture(record: np.void, strings: Strings, directory: Path) -> Texture:
    name = strings[record["path"]]
    return Texture(
        image=Image(name, directory / name),
        uv_set=int(record["uv_set"]),
        transform=tuple(record["transform"].tolist()),
        **decode_enumerations(record, TEXTURE_CHOICES),
    )
