"""Deserializes materials that the schema has validated."""

from pathlib import Path
from typing import Any

from ...model.material import DEFAULT_MATERIAL, IDENTITY_UV_TRANSFORM, Image, Material, RenderState, Texture
from ..json_document import JsonObject


class MaterialTable:
    """The distinct materials of one document, in order of first use."""

    def __init__(self, directory: Path) -> None:
        """Texture paths are relative to `directory`."""
        self._directory = directory
        self._indices: dict[Material, int] = {}
        self._cache_by_name: dict[str, tuple[JsonObject, int]] = {}

    @property
    def materials(self) -> tuple[Material, ...]:
        return tuple(self._indices)

    def add_material(self, fields: JsonObject) -> int:
        """Return the index of the material. The format repeats it in every submesh, so repeats are cached."""
        name = fields.get("name", "")
        cached_fields, index = self._cache_by_name.get(name, (None, 0))
        if fields != cached_fields:
            index = self._indices.setdefault(
                _deserialize_material(fields, self._directory), len(self._indices)
            )
            self._cache_by_name[name] = fields, index
        return index


def _deserialize_material(fields: JsonObject, directory: Path) -> Material:
    base_color = (*map(float, fields.get("base_color", DEFAULT_MATERIAL.base_color)), 1.0)[:4]
    alpha_cutoff = float(fields.get("alpha_cutoff", DEFAULT_MATERIAL.alpha_cutoff))
    textures, state = fields.get("textures", {}), fields.get("render_state", {})
    has_alpha = base_color[3] < 1 or "alpha" in textures
    alpha_blending = state.get("alpha_blending", has_alpha and not alpha_cutoff)
    return Material(
        name=fields.get("name", DEFAULT_MATERIAL.name),
        base_color=base_color,
        metallic=float(fields.get("metallic", DEFAULT_MATERIAL.metallic)),
        roughness=float(fields.get("roughness", DEFAULT_MATERIAL.roughness)),
        emission=tuple(map(float, fields.get("emission", DEFAULT_MATERIAL.emission))),
        normal_scale=float(fields.get("normal_scale", DEFAULT_MATERIAL.normal_scale)),
        alpha_cutoff=alpha_cutoff,
        render_state=RenderState(
            alpha_blending=alpha_blending,
            depth_test=state.get("depth_test", True),
            depth_write=state.get("depth_write", not alpha_blending),
            face_culling=state.get("face_culling", True),
        ),
        textures=tuple(_deserialize_texture(slot, texture, directory) for slot, texture in textures.items()),
        color_set=int(fields.get("color_set", DEFAULT_MATERIAL.color_set)),
        unlit=fields.get("unlit", DEFAULT_MATERIAL.unlit),
        transmission=float(fields.get("transmission", DEFAULT_MATERIAL.transmission)),
        ior=float(fields.get("ior", DEFAULT_MATERIAL.ior)),
    )


def _deserialize_texture(slot: Any, fields: JsonObject, directory: Path) -> Texture:
    image_name = fields["path"].replace("\\", "/")
    return Texture(
        slot=slot,
        image=Image(image_name, directory / image_name),
        uv_set=int(fields.get("uv_set", 0)),
        wrap=fields.get("wrap", "repeat"),
        filter=fields.get("filter", "linear"),
        channel=fields.get("channel", "r"),
        transform=tuple(map(float, fields.get("transform", IDENTITY_UV_TRANSFORM))),
    )
