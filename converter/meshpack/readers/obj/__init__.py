"""Reader for Wavefront OBJ files and their MTL libraries.

Parsing: `text`, `lines`, `numbers`, `block_parser`, `parser`.
Validation: `statements`, `vertices`, `faces`.
Geometry: `normals`, `triangulate`, `meshes`. Materials: `mtl`, `materials`, `textures`, `file_search`.
"""

from pathlib import Path

from ...core.diagnostics import Diagnostics, attach_error_path
from ...model.scene import Scene
from .faces import build_faces
from .materials import read_materials
from .meshes import UnweldedScene, build_unwelded_scene, weld_scene
from .parser import parse_obj
from .statements import resolve_statements
from .text import read_text
from .vertices import build_vertex_tables


def read_obj(path: Path, diagnostics: Diagnostics, dependencies: list[Path]) -> Scene:
    """Return the welded meshes of `path`, in the OBJ coordinate system: Y up, right-handed, V up.

    Appends to `dependencies` every MTL file and image that the result depends on.
    """
    warning_start = len(diagnostics.warnings)
    with attach_error_path(path):
        scene = weld_scene(_read_unwelded(path, diagnostics, dependencies))
    diagnostics.warnings[warning_start:] = [
        warning.with_default_file(path) for warning in diagnostics.warnings[warning_start:]
    ]
    return scene


def _read_unwelded(path: Path, diagnostics: Diagnostics, dependencies: list[Path]) -> UnweldedScene:
    parsed = parse_obj(read_text(path))
    grouping = resolve_statements(parsed, path.stem, diagnostics)
    vertices = build_vertex_tables(parsed, grouping.polypaint_statements, diagnostics)
    faces = build_faces(parsed, grouping, vertices, diagnostics)
    del parsed  # Reduces peak memory.
    materials = read_materials(
        path, grouping.mtllib_statements, grouping.usemtl_statements, diagnostics, dependencies
    )
    return build_unwelded_scene(faces, vertices, grouping.mesh_names, materials, diagnostics)
