"""The per-mesh data that accompanies a pool's arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import bpy
import numpy as np
from numpy.typing import NDArray

from meshpack.kernels.arrays import Floats
from meshpack.model.material import Material

from .pool_builder import PoolBuilder


@dataclass(frozen=True, eq=False)
class BakedMesh:
    """The result of baking for one mesh. Instances that look the same share it."""

    materials: Mapping[bpy.types.Material, Material]
    """Keyed by original material."""
    atlas_uvs: Floats | None
    """(corner_count, 2). None if no texture is in an atlas."""
    atlas_uv_set: int


class MaterialAssignment(NamedTuple):
    primitive_materials: tuple[int, ...]
    """One index into `MeshReader.materials` per distinct material that a face uses."""
    triangle_primitives: NDArray[np.uint16] | None
    """One index into `primitive_materials` per triangle. None if there is only one primitive."""
    tangent_uv_name: str | None
    """The UV attribute of the first normal map, or the default one. None if the mesh needs no tangents."""


class MeshRecord(NamedTuple):
    name: str
    pool: PoolBuilder
    segment: int
    materials: MaterialAssignment
    face_sizes: NDArray[np.int32] | None
    """Read only if the mesh needs tangents."""
