"""Packed buffers with their decoded textures, from which a draw list is built for any pose."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.diagnostics import Diagnostics
from ..core.options import Options
from ..model.attributes import get_semantic
from ..model.material import Image, Material, Texture
from ..model.packed import Bounds, Packed
from ..model.scene import Scene
from ..packing.unpack import unpack
from .draw_list import DrawList, build_draw_list
from .textures import TextureSet

if TYPE_CHECKING:
    from .deformation import Deformation

_SHADING_SEMANTICS = ("position", "normal", "tangent", "uv", "color")


@dataclass(frozen=True, eq=False)
class RenderAsset:
    packed: Packed
    textures: TextureSet

    @property
    def is_rest_pose_stored(self) -> bool:
        """Whether the unposed buffers are the rest pose: every morph weight is 0 and nothing is hidden."""
        rig = self.packed.rig
        return not (any(self.packed.morphs.weights) or (rig and (rig.hidden_meshes or rig.hidden_nodes)))

    @cached_property
    def deformation(self) -> "Deformation":
        from .deformation import build_deformation

        return build_deformation(self.packed)

    def evaluate_pose(
        self, clip_name: str | None = None, time: float = 0.0, bounds: Bounds | None = None
    ) -> DrawList:
        """Return the draw list for `clip_name` at `time` seconds, normalized to `bounds`.

        The vertices are posed on the CPU. The viewer uses `PoseSampler` instead.
        """
        if clip_name is None and self.is_rest_pose_stored:
            return build_draw_list(self.packed, bounds)
        from ..packing.pack import pack
        from ..transforms.pose import pose_scene

        posed_scene = pose_scene(self._scene, clip_name, time)
        # The default layout would add attributes that the file lacks, such as normals.
        names = [attribute.name for attribute in self.packed.layout.attributes]
        layout = ",".join(name for name in names if get_semantic(name) in _SHADING_SEMANTICS)
        return build_draw_list(
            pack(posed_scene, Options(layout=layout, optimize=False), Diagnostics()), bounds
        )

    @cached_property
    def _scene(self) -> Scene:
        return unpack(self.packed)


def override_base_color(packed: Packed, image_path: Path) -> Packed:
    """Replace the base color texture and RGB factor of every material with the image at `image_path`."""
    override = Texture("base_color", Image(image_path.name, image_path))

    def apply_override(material: Material) -> Material:
        other_textures = (texture for texture in material.textures if texture.slot != override.slot)
        base_color = (1.0, 1.0, 1.0, material.base_color[3])
        return replace(material, base_color=base_color, textures=(override, *other_textures))

    return packed.with_materials(apply_override)
