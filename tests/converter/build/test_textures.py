import struct

import numpy as np
import pytest
from PIL import Image

from meshpack.build.jobs import JobRunner, run_job
from meshpack.cli import main
from meshpack.pipeline import texture_store
from meshpack.readers.mpk import read_mpk
from tests.support.assets import (
    encode_image,
    list_outputs,
    make_png,
    snapshot_directory,
    write_file,
    write_textured_obj,
)
from tests.support.command import run_meshpack


def test_format_depends_on_the_slot_and_sizes_are_rounded_up(tmp_path):
    pixels = np.zeros((7, 30, 3), np.uint8)
    pixels[:, 15:] = 128, 128, 255
    write_file(tmp_path / "a.png", encode_image(pixels))
    source = write_textured_obj(tmp_path / "a.obj", "a.png", "map_Ke a.png\nmap_Pr a.png\nnorm a.png\n")
    run_meshpack("pack", source, "-o", tmp_path / "out/a.mpk", "--textures", "dds")
    paths = {
        texture.slot: texture.image.path for texture in read_mpk(tmp_path / "out/a.mpk").materials[0].textures
    }
    formats = {slot: struct.unpack_from("<I", path.read_bytes(), 128)[0] for slot, path in paths.items()}
    assert formats == {"base_color": 99, "emission": 99, "roughness": 98, "normal": 83}
    assert len(snapshot_directory(tmp_path / "out")) == 4
    with Image.open(paths["base_color"]) as image:
        assert image.size == (32, 8)
        assert (np.asarray(image)[7, :, 2] > 127).tolist() == [False] * 16 + [True] * 16


def test_image_is_encoded_once_across_assets_and_builds(input_directory, output_directory, monkeypatch):
    encoded_images, encode_texture = [], texture_store.encode_texture
    monkeypatch.setattr(
        texture_store,
        "encode_texture",
        lambda use, data, encoding: encoded_images.append(data) or encode_texture(use, data, encoding),
    )
    monkeypatch.setattr(JobRunner, "run_jobs", lambda self, jobs: ((job, run_job(job)) for job in jobs))
    for scale in "12":
        assert (
            main(
                [
                    "pack",
                    str(input_directory),
                    "-o",
                    str(output_directory),
                    "--textures",
                    "dds",
                    "--scale",
                    scale,
                ]
            )
            == 0
        )
    assert (
        main(
            [
                "pack",
                str(input_directory / "crate.obj"),
                "-o",
                str(output_directory / "other/a.mpk"),
                "--textures",
                "dds",
            ]
        )
        == 0
    )
    assert [path.read_bytes() for path in output_directory.glob("other/*.dds")] == [
        path.read_bytes() for path in output_directory.glob("textures/dark*")
    ]
    assert sorted(encoded_images) == sorted([make_png("brown"), make_png("yellow")])


def test_concurrent_processes_share_one_encoding(tmp_path, start_pack):
    noise = np.random.default_rng(0).integers(0, 256, (512, 512, 3), np.uint8)
    write_file(tmp_path / "a.png", encode_image(noise))
    sources = [write_textured_obj(tmp_path / f"{name}.obj", "a.png") for name in "ab"]
    processes = [start_pack(path, "-o", path.with_suffix(".mpk"), "--textures", "dds") for path in sources]
    assert [process.wait() for process in processes] == [0, 0]
    (texture,) = tmp_path.glob("*.dds")  # A second write would make it newer than the first .mpk file.
    assert all(texture.stat().st_mtime_ns <= path.stat().st_mtime_ns for path in tmp_path.glob("*.mpk"))


def test_edited_texture_is_neither_reused_nor_overwritten(input_directory, output_directory):
    command = "pack", input_directory / "crate.obj", "-o", output_directory / "crate.mpk", "--textures", "dds"
    run_meshpack(*command)
    (texture,) = output_directory.glob("*.dds")
    original = texture.read_bytes()
    write_file(texture, original[:-4] + b"edit")
    run_meshpack(*command)
    assert (
        read_mpk(output_directory / "crate.mpk").materials[0].textures[0].image.path.read_bytes() == original
    )
    assert texture.read_bytes().endswith(b"edit")


@pytest.mark.parametrize(("name", "data"), [("a.avif", b"\0\0\0\x20ftypavif"), ("a.dds", b"DDS \x7c\0\0\0")])
def test_image_that_cannot_be_converted_is_copied(tmp_path, output_directory, name, data):
    write_file(tmp_path / name, data)
    result = run_meshpack(
        "pack",
        write_textured_obj(tmp_path / "m.obj", name),
        "-o",
        output_directory / "m.mpk",
        "--textures",
        "dds",
    )
    assert (output_directory / list_outputs(output_directory)[0]).read_bytes() == data
    assert "copied without conversion" in result.stderr


def test_invalid_image_fails_only_the_assets_that_use_it(input_directory, output_directory):
    image = write_file(input_directory / "art/brass.png", make_png("yellow")[:50])
    result = run_meshpack("pack", input_directory, "-o", output_directory, "--textures", "dds", status=1)
    assert "brass.png: cannot decode" in result.stderr
    assert "3 packed, 0 up to date, 1 failed" in result.stdout
    assert image.exists()
