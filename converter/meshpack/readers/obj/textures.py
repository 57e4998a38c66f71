"""Resolves MTL texture statements: their options, their image files and their material slots."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.diagnostics import Diagnostics
from ...model.material import Channel, Image, Slot, Texture
from .file_search import ENCODING_REMEDY, FileFinder
from .image_content import ImageContent, classify_image
from .mtl import MaterialDefinition
from .text import decode_name, parse_number, quote_text, strip_comment

_SLOT_KEYWORDS: dict[Slot, tuple[bytes, ...]] = {
    "base_color": (b"map_kd",),
    "alpha": (b"map_d",),
    "metallic": (b"map_pm",),
    "roughness": (b"map_pr",),
    "emission": (b"map_ke",),
    "normal": (b"norm", b"map_kn", b"map_bump", b"bump"),
}
"""The keywords of each slot, in order of precedence."""
_BLENDER_SLOT_KEYWORDS: dict[Slot, tuple[bytes, ...]] = {
    **_SLOT_KEYWORDS,
    "metallic": (b"map_pm", b"map_refl", b"refl"),
    "roughness": (b"map_pr", b"map_ns"),
}
"""Other exporters use 'refl' for an environment map and 'map_Ns' for the specular exponent."""
_BUMP_KEYWORDS = (b"map_bump", b"bump")

_NUMBER_PATTERN = rb"\s+[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?(?!\S)"
_OPTION_PATTERN = re.compile(
    rb"(?<!\S)-(?:[ost](?:%b){1,3}|mm(?:%b){1,2}|(?:bm|boost|texres)%b" % ((_NUMBER_PATTERN,) * 3)
    + rb"|(?:blendu|blendv|cc|clamp|colorspace|imfchan|type)\s+\S+)",
    re.IGNORECASE,
)
_CHANNELS: dict[bytes, Channel] = {b"r": "r", b"g": "g", b"b": "b", b"l": "r", b"m": "a"}
_MAX_OPTION_MAGNITUDE = 1e30


@dataclass(frozen=True)
class TextureMap:
    """One parsed texture statement."""

    keyword: bytes
    texture: Texture
    bump_multiplier: float
    has_explicit_channel: bool


@dataclass(frozen=True)
class TextureResolver:
    obj_directory: Path
    finder: FileFinder
    diagnostics: Diagnostics
    dependencies: list[Path]

    def resolve_maps(self, definition: MaterialDefinition) -> dict[Slot, TextureMap]:
        """Return the texture of each slot that has one."""
        maps: dict[Slot, TextureMap] = {}
        slot_keywords = _BLENDER_SLOT_KEYWORDS if definition.is_from_blender else _SLOT_KEYWORDS
        for slot, keywords in slot_keywords.items():
            candidates = [
                texture_map
                for keyword in keywords
                if keyword in definition.statements
                and (texture_map := self._parse_map(definition, keyword, slot))
            ]
            if not candidates:
                continue
            color_image = maps["base_color"].texture.image if "base_color" in maps else None
            selected_map: TextureMap | None = candidates[0]
            if slot == "alpha":
                selected_map = self._select_alpha_channel(candidates[0], color_image)
            elif slot == "normal":
                selected_map = self._select_normal_map(definition, candidates, color_image)
            if selected_map:
                maps[slot] = selected_map
        return maps

    def _parse_map(self, definition: MaterialDefinition, keyword: bytes, slot: Slot) -> TextureMap | None:
        """Options may precede or follow the file name, which may contain spaces. None if there is no name."""
        argument = definition.statements[keyword].argument
        reference = _OPTION_PATTERN.sub(b"", argument).strip()
        if not reference.strip(b'"./\\'):
            return None
        options = {
            name: values for name, *values in map(bytes.split, _OPTION_PATTERN.findall(argument.lower()))
        }

        def parse_option_pair(name: bytes, default: float) -> list[float]:
            values = [parse_number(token) or 0.0 for token in options.get(name, [])] + [default, default]
            return [min(max(value, -_MAX_OPTION_MAGNITUDE), _MAX_OPTION_MAGNITUDE) for value in values[:2]]

        (scale_u, scale_v), (offset_u, offset_v) = (
            parse_option_pair(b"-s", 1.0),
            parse_option_pair(b"-o", 0.0),
        )
        channel = _CHANNELS.get(options.get(b"-imfchan", [b""])[0])
        texture = Texture(
            slot,
            self._find_image(definition, keyword, reference),
            wrap="clamp" if options.get(b"-clamp") == [b"on"] else "repeat",
            channel=channel or "r",
            transform=(scale_u, 0.0, offset_u, 0.0, scale_v, offset_v),
        )
        return TextureMap(keyword, texture, max(0.0, parse_option_pair(b"-bm", 1.0)[0]), channel is not None)

    def _find_image(self, definition: MaterialDefinition, keyword: bytes, reference: bytes) -> Image:
        directories = list(dict.fromkeys([definition.file.parent, self.obj_directory]))
        result = self.finder.find_file(reference, directories)
        if not result.exists and reference != strip_comment(reference):
            result = self.finder.find_file(strip_comment(reference), directories)
        if result.has_encoding_error:
            self.diagnostics.warn(
                f"image {quote_text(reference)} not found: the name's encoding is not UTF-8, "
                "and no file matches it in GBK, Shift-JIS, CP949 or another legacy encoding",
                ENCODING_REMEDY,
                definition.format_location(keyword),
                definition.file,
                code="mtl-file-name-encoding",
            )
        path = result.path
        is_relative = path.is_relative_to(self.obj_directory)
        name = path.relative_to(self.obj_directory).as_posix() if is_relative else path.name
        return Image(decode_name(name.encode(errors="surrogateescape")), path)

    def _select_alpha_channel(self, alpha_map: TextureMap, color_image: Image | None) -> TextureMap | None:
        """'map_d' is either an image with an alpha channel or a grayscale mask. None if it is opaque."""
        if alpha_map.has_explicit_channel:
            return alpha_map
        content = self._classify_map(alpha_map)
        is_color_image = alpha_map.texture.image == color_image
        if content.has_alpha if content else is_color_image:
            return replace(alpha_map, texture=replace(alpha_map.texture, channel="a"))
        return None if is_color_image else alpha_map

    def _select_normal_map(
        self, definition: MaterialDefinition, candidates: list[TextureMap], color_image: Image | None
    ) -> TextureMap | None:
        """Return the first of `candidates` that can be a normal map, or warn and return None.

        Exporters use the bump keywords for normal maps, height maps and copies of the colour texture.
        """
        for candidate in candidates:
            content = self._classify_map(candidate)
            is_valid = not (content and content.is_grayscale)
            if candidate.keyword in _BUMP_KEYWORDS:
                is_valid = candidate.texture.image != color_image and (not content or content.is_normal_map)
            if is_valid:
                return candidate
        self.diagnostics.warn(
            f"ignored {candidates[0].texture.image.name}: "
            "it is a height map or a colour image, not a tangent-space normal map",
            "Bake it to a normal map, or reference it with 'norm' if it already is one",
            definition.format_location(candidates[0].keyword),
            definition.file,
            code="mtl-not-a-normal-map",
        )
        return None

    def _classify_map(self, texture_map: TextureMap) -> ImageContent | None:
        self.dependencies.append(texture_map.texture.image.file)
        return classify_image(texture_map.texture.image.file)
