"""Path resolution. Windows rules are tested on strings, so no share is accessed."""

import ntpath
import posixpath

import pytest

from blender_addon.extract.blend_file import open_blend
from blender_addon.extract.paths import make_absolute
from meshpack.core.diagnostics import Diagnostics, MeshpackError
from tests.support.blender import bpy


@pytest.mark.parametrize(
    ("path", "blend_path", "expected"),
    [
        (r"\\nas\Game Art\brick.png", r"C:\game\a.blend", r"\\nas\Game Art\brick.png"),
        (r"\\nas\Game Art/maps/../brick.png", "", r"\\nas\Game Art\brick.png"),
        (r"\\?\UNC\nas\art\brick.png", r"C:\game\a.blend", r"\\?\UNC\nas\art\brick.png"),
        (r"//maps\brick.png", r"\\nas\Game Art\a.blend", r"\\nas\Game Art\maps\brick.png"),
        (r"//..\maps/brick.png", r"C:\game\levels\a.blend", r"C:\game\maps\brick.png"),
        (r"//\brick.png", r"C:\game\a.blend", r"C:\game\brick.png"),
        ("D:/maps/brick.png", r"C:\game\a.blend", r"D:\maps\brick.png"),
    ],
)
def test_windows_paths(path, blend_path, expected):
    assert make_absolute(path, blend_path, ntpath) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"//..\maps\brick.png", "/game/maps/brick.png"),
        ("///brick.png", "/game/levels/brick.png"),
        ("/maps/brick.png", "/maps/brick.png"),
        (r"\\nas\art\brick.png", "//nas/art/brick.png"),
    ],
)
def test_posix_paths(path, expected):
    assert make_absolute(path, "/game/levels/a.blend", posixpath) == expected


@pytest.mark.skipif(bpy.app.version < (5, 0), reason="Blender 4 reads big-endian files")
def test_big_endian_file_suggests_blender_4_5(tmp_path):
    (tmp_path / "old.blend").write_bytes(b"BLENDER_V279" + bytes(200))
    with pytest.raises(MeshpackError) as raised:
        open_blend(tmp_path / "old.blend", scripts=False, diagnostics=Diagnostics())
    [diagnostic] = raised.value.faults
    assert diagnostic.code == "blend-big-endian"
    assert "4.5" in diagnostic.remedy
