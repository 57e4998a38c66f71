import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from meshpack import save
from meshpack.model.material import Image, Material, Texture
from meshpack.transforms.pose import pose_scene
from tests.support import requirements
from tests.support.command import run_meshpack
from tests.support.meshes import make_scene
from tests.support.rendering import (
    ORBIT_CAMERA,
    assert_images_close,
    make_double_sided,
    make_feature_scene,
    make_image,
    make_quad,
    make_three_solids,
    read_png,
    render_scene,
)
from tests.support.rigs import make_random_character


def run_preview(path, *flags):
    output = path.parent / "out.png"
    assert run_meshpack("preview", path, "-o", output, "--size", "256x144", *flags).stderr == ""
    return read_png(output)


@pytest.fixture
def solids_path(tmp_path):
    save(make_three_solids(), tmp_path / "solids.json")
    return tmp_path / "solids.json"


def test_output_has_the_default_size_and_is_deterministic(solids_path, tmp_path):
    for name in "a.png", "b.png":
        assert "3 meshes" in run_meshpack("preview", solids_path, "-o", tmp_path / name).stdout
    assert read_png(tmp_path / "a.png").shape == (576, 1024, 3)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def test_camera_flags(solids_path):
    camera_options = replace(ORBIT_CAMERA, fov=40, yaw=-70, pitch=-10, zoom=1.5)
    assert_images_close(
        run_preview(solids_path, "--fov", 40, "--yaw", -70, "--pitch", -10, "--zoom", 1.5),
        render_scene(make_three_solids(), camera_options),
    )
    camera_options = replace(ORBIT_CAMERA, eye=(5, -4, 3), look_at=(0, -1, 1))
    assert_images_close(
        run_preview(solids_path, "--eye", 5, -4, 3, "--look-at", 0, -1, 1),
        render_scene(make_three_solids(), camera_options),
    )


def test_readme_image_matches_the_rendered_rocket(tmp_path):
    requirements.require_module("bpy")
    run_meshpack("preview", requirements.ROOT / "examples/rocket.blend", "-o", tmp_path / "rocket.png")
    assert_images_close(
        read_png(tmp_path / "rocket.png"), read_png(requirements.ROOT / "docs/images/rocket.png")
    )


def test_texture_flag_matches_a_material_texture(tmp_path):
    source, texture_path = (
        requirements.require_shared(f"corpus/obj/spot/spot_{name}")
        for name in ("triangulated.obj", "texture.png")
    )
    shutil.copy(source, tmp_path / "plain.obj")
    shutil.copy(texture_path, tmp_path / "skin.png")
    (tmp_path / "spot.mtl").write_text("newmtl skin\nKd 1 1 1\nmap_Kd skin.png\n")
    (tmp_path / "spot.obj").write_text("mtllib spot.mtl\nusemtl skin\n" + source.read_text())
    front_view = "--yaw", 180, "--pitch", 0
    image = run_preview(tmp_path / "spot.obj", *front_view)
    assert_images_close(image, run_preview(tmp_path / "plain.obj", *front_view, "--texture", texture_path))

    red, _, blue = image.transpose(2, 0, 1)
    eyes = np.argwhere(red[15:40, 114:142] < 90) + np.array([15, 114])
    muzzle = np.argwhere((red > 150) & (red - blue > 50))
    assert len(eyes) > 50 and len(muzzle) > 500
    assert np.median(eyes[:, 0]) < 30 and 45 < np.median(muzzle[:, 0]) < 60


def test_dds_textures_match_their_sources(tmp_path):
    requirements.require_module("ispc_texcomp")
    save(make_feature_scene(), tmp_path / "room.json")
    run_meshpack("pack", tmp_path / "room.json", "-o", tmp_path / "dds/room.mpk", "--textures", "dds")
    assert {path.suffix for path in (tmp_path / "dds").rglob("*.*")} >= {".dds"} and not [
        *tmp_path.glob("dds/**/*.png")
    ]
    assert_images_close(
        run_preview(tmp_path / "dds/room.mpk"),
        render_scene(make_feature_scene()),
        max_mean_error=0.6,
        max_outlier_fraction=0.02,
        outlier_threshold=12,
    )


def test_clip_flag_poses_the_model(tmp_path):
    scene = make_double_sided(make_random_character(3))
    save(scene, tmp_path / "a.mpk")
    assert_images_close(
        run_preview(tmp_path / "a.mpk", "--clip", "Move", "--time", 0.17),
        render_scene(pose_scene(scene, "Move", 0.17)),
    )
    assert_images_close(run_preview(tmp_path / "a.mpk"), render_scene(pose_scene(scene, None, 0)))
    stderr = run_meshpack(
        "preview", tmp_path / "a.mpk", "-o", tmp_path / "b.png", "--clip", "move", status=1
    ).stderr
    assert "a.mpk: " in stderr and "'move'" in stderr


@pytest.mark.filterwarnings("ignore:.*not copied")
@pytest.mark.parametrize(
    "content",
    [None, b"", b"text", make_image(np.eye(64) * 255).data[:70]],
    ids=["missing", "empty", "text", "truncated"],
)
def test_unreadable_texture_is_a_warning(tmp_path, content):
    material = Material(textures=(Texture("base_color", Image("skin.png", tmp_path / "skin.png")),))
    save(make_scene(make_quad(material)), tmp_path / "a.mpk")
    if content is not None:
        (tmp_path / "skin.png").write_bytes(content)
    result = run_meshpack("preview", tmp_path / "a.mpk", "-o", tmp_path / "a.png", "--size", "256x144")
    assert "skin.png: texture skipped" in result.stderr
    assert_images_close(read_png(tmp_path / "a.png"), render_scene(make_scene(make_quad(Material()))))


def test_texture_with_missing_attributes_is_a_warning(tmp_path):
    save(make_feature_scene(), tmp_path / "a.json")
    result = run_meshpack(
        "preview", tmp_path / "a.json", "-o", tmp_path / "a.png", "--layout", "position,normal,uv"
    )
    assert "has no 'uv1'" in result.stderr and "has no 'tangent'" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--layout", "position"]])
def test_output_does_not_overwrite_a_texture(solids_path, tmp_path, flags):
    texture_path = tmp_path / "skin.png"
    PIL.Image.new("RGB", (2, 2)).save(texture_path)
    original_bytes = texture_path.read_bytes()
    assert (
        "overwrite the input"
        in run_meshpack(
            "preview", solids_path, "--texture", texture_path, "-o", texture_path, *flags, status=2
        ).stderr
    )
    assert texture_path.read_bytes() == original_bytes


@pytest.mark.parametrize(
    "flags",
    [
        "--size 100000x100000",
        "--size 0x5",
        "--size 512",
        "--fov 180",
        "--yaw nan",
        "--zoom 0",
        "--time 1",
        "--eye 1 2 3 --yaw 4",
        "-o a.jpg",
    ],
)
def test_invalid_flags_are_usage_errors(solids_path, tmp_path, flags):
    run_meshpack("preview", solids_path, "-o", "a.png", *flags.split(), status=2, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["solids.json"]


def test_empty_image_is_a_warning(tmp_path):
    save(make_scene(make_quad(Material())), tmp_path / "a.json")
    result = run_meshpack("preview", tmp_path / "a.json", "-o", tmp_path / "a.png", "--yaw", 180)
    assert "no geometry is visible" in result.stderr and "--show backfaces" in result.stderr


def test_invalid_input_preserves_the_existing_output(tmp_path):
    (tmp_path / "a.json").write_text("{")
    (tmp_path / "a.png").write_bytes(b"existing")
    run_meshpack("preview", tmp_path / "a.json", "-o", tmp_path / "a.png", status=1)
    assert (tmp_path / "a.png").read_bytes() == b"existing"
