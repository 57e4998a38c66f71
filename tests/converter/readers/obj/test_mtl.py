"""MTL materials, texture maps and file lookup."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from meshpack.core.diagnostics import MeshpackError
from meshpack.model.material import Material
from tests.support.command import run_meshpack
from tests.support.obj_files import TRIANGLE, read_obj_text


def encode_png(*color):
    Image.fromarray(np.full((2, 2, len(color)), color, np.uint8).squeeze()).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


IMAGES = {
    "rgb.png": encode_png(128, 128, 255),
    "rgba.png": encode_png(9, 99, 9, 100),
    "brick.png": encode_png(140, 90, 50),
    "sand.png": encode_png(220, 200, 170),
    "sky.png": encode_png(100, 220, 235),
    "gray.png": encode_png(70),
    "gray_rgba.png": encode_png(70, 70, 70, 255),
}


def format_obj(library="a.mtl", material="M"):
    return f"mtllib {library}\n{TRIANGLE}vt 0 0\nusemtl {material}\nf 1/1 2/1 3/1\n"


def read_material(statements, directory, files=IMAGES):
    result = read_obj_text(
        format_obj(), directory, {"a.mtl": "newmtl M\n" + statements.replace(";", "\n"), **files}
    )
    return result.scene.materials[0], result


def get_warning_locations(result):
    return [(warning.code, Path(warning.file).name, warning.place) for warning in result.warnings]


@pytest.mark.parametrize(
    ("statements", "field", "expected"),
    [
        ("", "base_color", (0.8, 0.8, 0.8, 1)),
        ("Kd 0.1 0.2 0.3 #brown", "base_color", (0.1, 0.2, 0.3, 1)),
        ("\tkd\t0,5", "base_color", (0.5, 0.5, 0.5, 1)),
        ("Kd -1 2 \\;0", "base_color", (0, 2, 0, 1)),
        ("Kd 0 0 0;map_Kd rgb.png", "base_color", (1, 1, 1, 1)),
        ("Kd 0.1, 0.2, 0.3", "base_color", (0.1, 0.2, 0.3, 1)),
        ("Tr 0.25 0.25", "base_color", (0.8, 0.8, 0.8, 0.75)),
        ("Ka 0.5 0.5 0.5;illum 3;map_refl gray.png", "metallic", 0),
        ("Ns 250;map_Ns gray.png", "roughness", 0.5),
        ("Ke 0 5 -1", "emission", (0, 5, 0)),
        ("Ke 0 0 0;map_Ke rgb.png", "emission", (1, 1, 1)),
        ("Ns 250", "roughness", 0.5),
        ("Ns 2000", "roughness", 0),
        ("Ns -1", "roughness", 1),
        ("Pr 0.2;Ns 250", "roughness", 0.2),
        ("Pr 0.2;map_Pr gray.png", "roughness", 1),
        ("Pm 0.3", "metallic", 0.3),
        ("Pm 7", "metallic", 1),
        ("map_Pm gray.png", "metallic", 1),
        ("map_Bump -bm 0.25 rgb.png", "normal_scale", 0.25),
        ("norm rgb.png -bm 2", "normal_scale", 2),
    ],
)
def test_statement_sets_material_field(statements, field, expected, tmp_path):
    material, result = read_material(statements, tmp_path)
    assert getattr(material, field) == pytest.approx(expected)
    assert result.warnings == []


@pytest.mark.parametrize(
    ("statements", "alpha"),
    [
        ("d 1", 1),
        ("d 3", 1),
        ("d 0.25", 0.25),
        ("d -halo 0.25", 0.25),
        ("Tr 0.25", 0.75),
        ("Tr 0", 1),
        ("Tr 1", 1),
        ("d 0.75;Tr 0.5", 0.75),
        ("illum 4;Tf 0.25 0.25 0.25", 0.25),
        ("illum 4;Tf 1 1 1", 1),
        ("illum 2;Tf 0.25 0.25 0.25", 1),
    ],
)
def test_transparency_statements_set_alpha(statements, alpha, tmp_path):
    material, _ = read_material(statements, tmp_path)
    assert material.base_color[3] == alpha
    assert material.render_state.flags == (0x0E if alpha == 1 else 0x0B)


def test_invisible_material_produces_warning(tmp_path):
    material, result = read_material("d 0", tmp_path)
    assert material.base_color[3] == 0
    assert get_warning_locations(result) == [("mtl-invisible-material", "a.mtl", "line 2")]


@pytest.mark.parametrize(
    ("statements", "channel"),
    [
        ("map_Kd rgba.png;map_d rgba.png", "a"),
        ("map_Kd missing.png;map_d missing.png", "a"),
        ("map_d rgba.png", "a"),
        ("map_d gray.png", "r"),
        ("map_d gray_rgba.png", "r"),
        ("map_d -imfchan g rgba.png", "g"),
        ("map_Kd rgb.png;map_d rgb.png", None),
    ],
)
def test_alpha_map_channel_is_detected(statements, channel, tmp_path):
    material, _ = read_material(statements, tmp_path)
    texture = material.get_texture("alpha")
    assert (texture and texture.channel) == channel
    assert material.render_state.alpha_blending == bool(channel)


def test_height_map_is_not_used_as_normal_map(tmp_path):
    material, result = read_material("bump gray.png", tmp_path)
    assert material.textures == ()
    assert get_warning_locations(result) == [("mtl-not-a-normal-map", "a.mtl", "line 2")]
    assert tmp_path / "gray.png" in result.dependencies
    assert (
        read_material("bump gray.png;norm rgb.png", tmp_path)[0].get_texture("normal").image.name == "rgb.png"
    )


def test_texture_options_are_parsed(tmp_path):
    line = "map_Kd -blendu on -s 2 3 1 -mm 0 1 -o .5 -clamp on 1 - o.png -texres 8"
    (texture,) = read_material(line, tmp_path, {"1 - o.png": b""})[0].textures
    assert (texture.image.name, texture.image.path) == ("1 - o.png", tmp_path / "1 - o.png")
    assert (texture.transform, texture.wrap) == ((2, 0, 0.5, 0, 3, 0), "clamp")


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("old  oak.png", "old  oak.png"),
        ('"old oak.png"', "old oak.png"),
        ("oak #2.png", "oak #2.png"),
        ("oak.png #wood", "oak.png"),
        (r"maps\oak.png", "maps/oak.png"),
        (r".\\maps\\oak.png", "maps/oak.png"),
        (r"C:\Users\Al\My Art\maps\oak.png", "maps/oak.png"),
        (r"C:\Users\Al\oak.png", "oak.png"),
        ("/no/such/directory/oak.png", "oak.png"),
        ("../elsewhere/oak.png", "oak.png"),
        (r"MAPS\Oak.PNG", "maps/oak.png"),
        ("grün.png".encode("latin-1"), "grün.png"),
        ("gru\u0308n.png", "grün.png"),
        ("木纹.png".encode("gbk"), "木纹.png"),
        ("木.png".encode("gbk"), "木.png"),  # These bytes are also valid UTF-8.
        ("나무.PNG".encode("cp949"), "나무.png"),
        (r"C:\素材\表.png".encode("cp932"), "素材/表.png"),  # The trail byte of 表 is a backslash.
        ("木紋.png".encode("cp950"), "木紋.png"),
        ("дуб.png".encode("cp1251"), "дуб.png"),
    ],
)
def test_texture_reference_is_resolved(reference, name, tmp_path):
    library = b"newmtl M\nmap_Kd " + (reference.encode() if isinstance(reference, str) else reference)
    scene = read_obj_text(format_obj(), tmp_path, {"a.mtl": library, name: b"found"}).scene
    assert scene.materials[0].textures[0].image.path.read_bytes() == b"found"


def test_texture_path_is_relative_to_mtl_or_absolute(tmp_path):
    library = f"newmtl M\nmap_Kd a.png\nmap_Ke {tmp_path / 'far' / 'b.png'}"
    files = {"lib/a.mtl": library, "lib/a.png": b"", "a.png": b"", "../far/b.png": b""}
    scene = read_obj_text(format_obj("lib/a.mtl"), tmp_path / "near", files).scene
    images = [(texture.image.name, texture.image.path) for texture in scene.materials[0].textures]
    assert images == [("lib/a.png", tmp_path / "near/lib/a.png"), ("b.png", tmp_path / "far/b.png")]


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("my lib.mtl", "my lib.mtl"),
        (r"my\ lib.mtl", "my lib.mtl"),
        ('"my lib.mtl"', "my lib.mtl"),
        (r"lib\a.mtl", "lib/a.mtl"),
        (r"D:\work\A.MTL", "a.mtl"),
        ("other.mtl my lib.mtl", "my lib.mtl"),
        ("other.mtl\nmtllib a.mtl #note", "a.mtl"),
        ("", "model.mtl"),
    ],
)
def test_mtllib_reference_is_resolved(reference, name, tmp_path):
    result = read_obj_text(format_obj(reference), tmp_path, {name: "newmtl M\nPm 1", "other.mtl": "newmtl N"})
    assert (result.scene.materials[0].metallic, result.warnings) == (1, [])
    assert result.dependencies[-1].samefile(tmp_path / name)


@pytest.mark.parametrize(
    ("material_name", "metallic"),
    [("Material #25", 0.25), ("Material #26", 0.5), ("wood #oak", 1), ("WOOD", 1)],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_material_name_is_resolved(material_name, metallic, encoding):
    library = "newmtl Material #25\r\nPm .25\r\n newmtl  Material #26 \r\nPm .5\r\nnewmtl wood\r\nPm 1"
    scene = read_obj_text(format_obj(material=material_name), files={"a.mtl": library.encode(encoding)}).scene
    assert scene.materials[0].metallic == metallic


def test_missing_mtl_produces_one_warning_with_path(tmp_path):
    result = read_obj_text(format_obj("missing.mtl"), tmp_path)
    assert result.scene.materials == (Material("M"),)
    (warning,) = result.warnings
    assert str(tmp_path / "missing.mtl") in warning.cause
    assert tmp_path / "missing.mtl" in result.dependencies


def test_undefined_material_produces_warning():
    result = read_obj_text(format_obj(), files={"a.mtl": "newmtl N\nKd unused and wrong"})
    assert get_warning_locations(result) == [("mtl-undefined-material", "model.obj", "line 6")]
    assert "'M'" in result.warnings[0].cause


@pytest.mark.parametrize("line", ["Kd red", "Kd 1 0", "Kd 1 nan 1", "Ke 1e39 0 0", "d 50%", "Ns inf"])
def test_invalid_value_reports_line(line, tmp_path):
    with pytest.raises(MeshpackError, match=r"a\.mtl: line 3: ") as raised:
        read_material(f"# note;{line}", tmp_path)
    assert raised.value.faults[0].code == "mtl-invalid-value"
    assert line.split(maxsplit=1)[1] in raised.value.faults[0].cause


def test_pack_copies_images_and_no_other_file(tmp_path):
    library = "newmtl M\nmap_Kd ../private.txt\nnorm rgb.png\nmap_Ke missing.png"
    read_obj_text(format_obj(), tmp_path / "in", {"a.mtl": library, "../private.txt": "private", **IMAGES})
    result = run_meshpack(
        "pack", tmp_path / "in/model.obj", "-o", tmp_path / "out/model.mpk", "--asset-root", tmp_path
    )
    assert [path.read_bytes() for path in (tmp_path / "out").rglob("*.png")] == [IMAGES["rgb.png"]]
    assert not list((tmp_path / "out").rglob("private*"))
    assert "missing.png" in result.stderr
    assert "tangent" in run_meshpack("inspect", tmp_path / "out/model.mpk").stdout


def test_xyz_color_is_converted_to_linear_srgb(tmp_path):
    material, _ = read_material("Kd xyz 0.9505 1 1.089;Ke XYZ 0.4124 0.2126 0.0193", tmp_path)
    assert material.base_color == pytest.approx((1, 1, 1, 1), abs=1e-3)  # The D65 white point.
    assert material.emission == pytest.approx((1, 0, 0), abs=1e-3)  # The sRGB red primary.


def test_spectral_color_uses_default_with_warning(tmp_path):
    material, result = read_material("Kd spectral oak.rfl 0.5", tmp_path)
    assert material.base_color == (0.8, 0.8, 0.8, 1)
    assert get_warning_locations(result) == [("mtl-spectral-color", "a.mtl", "line 2")]


@pytest.mark.parametrize(
    ("statements", "expected_image"),
    [
        ("map_Kd brick.png;map_bump brick.png", None),
        ("map_Kd missing.png;map_bump missing.png", None),
        ("bump brick.png", None),
        ("bump sand.png", None),
        ("bump sky.png", None),
        ("map_bump gray.png;bump rgb.png", "rgb.png"),
        ("map_bump brick.png;bump rgb.png", "rgb.png"),
        ("map_bump rgb.png;bump gray.png", "rgb.png"),
        ("norm brick.png", "brick.png"),
    ],
)
def test_bump_statement_is_used_only_for_normal_map(statements, expected_image, tmp_path):
    material, result = read_material(statements, tmp_path)
    texture = material.get_texture("normal")
    assert (texture and texture.image.name) == expected_image
    assert [warning.code for warning in result.warnings] == (
        [] if expected_image else ["mtl-not-a-normal-map"]
    )


def test_hemisphere_normal_map_with_black_background_is_accepted(tmp_path):
    x, y = np.mgrid[-1:1:64j, -1:1:64j]
    squared_z = (1 - x * x - y * y).clip(0)
    pixels = (np.dstack([x, y, np.sqrt(squared_z)]) + 1) * 127.5 * (squared_z > 0)[..., None]
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "dome.jpg")
    assert read_material("bump dome.jpg", tmp_path)[0].get_texture("normal").image.name == "dome.jpg"


def test_missing_non_utf8_image_reports_encoding(tmp_path):
    result = read_obj_text(format_obj(), tmp_path, {"a.mtl": "newmtl M\nmap_Kd 木纹.png".encode("gbk")})
    assert get_warning_locations(result) == [("mtl-file-name-encoding", "a.mtl", "line 2")]


def test_case_insensitive_lookup_lists_directory_once(tmp_path, monkeypatch):
    listed_directories, list_directory = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed_directories.append(path) or list_directory(path))
    material, _ = read_material("map_Kd BRICK.PNG;map_Ke SAND.PNG;map_Pr GRAY.PNG", tmp_path)
    assert [texture.image.path.is_file() for texture in material.textures] == [True] * 3
    assert listed_directories.count(tmp_path) <= 1  # 0 on a case-insensitive file system.
