"""Reader for glTF 2.0 and GLB files.

File: `container`, `document`, `elements`. Binary data: `buffers`, `accessors`, `draco`.
Meshes: `primitives`, `topology`, `pools`, `normals`, `influences`, `library`.
Materials: `materials`, `textures`, `wrap_modes`.
Scene: `nodes`, `instances`, `scene`, `assembly`, `hierarchy`, `components`, `colliders`, `extras`.
Animation: `skeleton`, `channels`, `resampling`, `clips`.
"""

from .reader import read_gltf

__all__ = ["read_gltf"]
