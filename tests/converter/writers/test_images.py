import os
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.core.diagnostics import MeshpackError
from meshpack.core.report import Report
from meshpack.model.material import Image, Material, Texture
from meshpack.writers.images import TextureCollector
from tests.support.assets import encode_image, make_png, snapshot_directory, write_file
from tests.support.platforms import requires_symlinks, skip_on_windows

RED_PNG = make_png("red")


def collect_images(directory, *images, report=None):
    """Return the relocated name of every image, and the files to write."""
    report = report or Report()
    collector = TextureCollector(directory, report, report.inputs)
    materials = [
        collector.relocate_textures(Material(textures=(Texture("base_color", image),))) for image in images
    ]
    return [material.textures[0].image.name for material in materials], collector.new_files


@given(
    st.text() | st.sampled_from(["../../a.png", "/etc/a.png", "C:\\a\\..", "..", "con", "a.png:b", "x" * 999])
)
def test_copy_name_is_portable_and_idempotent(name):
    directory = Path("missing directory")
    (copy_name,), files = collect_images(directory, Image(name, data=RED_PNG))
    assert re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}-[0-9a-f]{8}\.png", copy_name, re.ASCII)
    assert files == {directory / copy_name: RED_PNG}
    assert collect_images(directory, Image(copy_name, data=RED_PNG))[0] == [copy_name]


def test_names_are_equal_only_for_equal_content(tmp_path):
    names, files = collect_images(
        tmp_path,
        Image("a/wood.png", data=RED_PNG),
        Image("b/wood.png", data=RED_PNG),
        Image("wood.png", data=make_png("blue")),
    )
    assert names[0] == names[1] != names[2]
    assert len(files) == 2


@pytest.mark.parametrize("image_format", ["png", "jpeg", "webp", "bmp", "tiff", "gif", "dds", "tga"])
def test_extension_is_detected_from_content(tmp_path, image_format):
    data = encode_image(np.zeros((4, 4, 3), np.uint8), image_format)
    (name,), _ = collect_images(tmp_path, Image("a.tga" if image_format == "tga" else "a.exe", data=data))
    assert Path(name).suffix[1:] == {"jpeg": "jpg", "tiff": "tif"}.get(image_format, image_format)


@pytest.mark.parametrize(
    "name",
    [
        "key.png",
        "key.tga",
        "directory.png",
        pytest.param("pipe.png", marks=skip_on_windows("there are no FIFOs")),
        "missing.png",
    ],
)
def test_non_image_is_not_copied(tmp_path, name):
    for file_name in ("key.png", "key.tga", "directory.png/a"):
        write_file(tmp_path / file_name, "-----BEGIN SECRET-----\n" * 3)
    if name == "pipe.png":
        os.mkfifo(tmp_path / name)
    report = Report()
    assert collect_images(tmp_path / "out", Image(f"../{name}", tmp_path / name), report=report) == (
        [name],
        {},
    )
    assert report.inputs == [tmp_path / name]
    assert [(warning.code, warning.file) for warning in report.warnings] == [
        ("texture-not-copied", str(tmp_path / name))
    ]


def test_existing_copy_is_not_rewritten(tmp_path):
    names, _ = collect_images(tmp_path, Image("a.png", data=RED_PNG))
    write_file(tmp_path / names[0], RED_PNG)
    assert collect_images(tmp_path, Image("a.png", tmp_path / names[0])) == (names, {})


@pytest.mark.parametrize("is_link", [False, pytest.param(True, marks=requires_symlinks)])
def test_conflicting_file_or_link_is_never_overwritten(tmp_path, is_link):
    directory, image = tmp_path / "out", Image("a.png", data=RED_PNG)
    directory.mkdir()
    for _ in ("short digest", "full digest"):
        (name,), _ = collect_images(directory, image)
        if is_link:
            (directory / name).symlink_to(tmp_path / "outside")
        else:
            write_file(directory / name, "user data")
    assert len(snapshot_directory(directory)) == 2
    with pytest.raises(MeshpackError) as raised:
        collect_images(directory, image)
    assert raised.value.faults[0].code == "texture-path-conflict"
