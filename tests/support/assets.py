"""A small directory of source assets, and functions that inspect a build's outputs."""

import io
import json
import time

import numpy as np
from PIL import Image

from tests.support.command import run_meshpack


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def encode_image(image, image_format="PNG", **save_options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, image_format, **save_options
    )
    return file.getvalue()


def make_png(color):
    return encode_image(Image.new("RGB", (8, 8), color))


def make_obj_text(size=1, header=""):
    return f"{header}v 0 0 0\nv {size} 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n"


def make_json_text(size=1):
    vertices = [{"position": position} for position in ([0, 0, 0], [size, 0, 0], [0, 1, 0])]
    return json.dumps({"Triangle": {"vertices": vertices, "indices": [0, 1, 2]}})


def write_textured_obj(path, texture_name, mtl_statements=""):
    write_file(path.with_suffix(".mtl"), f"newmtl Paint\nmap_Kd {texture_name}\n{mtl_statements}")
    return write_file(path, make_obj_text(header=f"mtllib {path.stem}.mtl\nusemtl Paint\n"))


def write_assets(directory):
    """`crate` and `props/old barrel` share a texture, `props/lamp` uses another, and `plain` uses none."""
    write_file(directory / "art/dark wood.png", make_png("brown"))
    write_file(directory / "art/brass.png", make_png("yellow"))
    write_textured_obj(directory / "crate.obj", "art/dark wood.png")
    write_textured_obj(directory / "props/old barrel.obj", "../art/dark wood.png")
    write_textured_obj(directory / "props/lamp.obj", "../art/brass.png")
    write_file(directory / "plain.json", make_json_text())
    return directory


def snapshot_directory(directory):
    """Return the content of every file, and None for every subdirectory, by relative path."""
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*")}
    return {name: path.read_bytes() if path.is_file() else None for name, path in paths.items()}


def list_outputs(directory):
    """Return the sorted relative paths of all files except the build state."""
    snapshot = snapshot_directory(directory)
    return sorted(name for name, data in snapshot.items() if data is not None and not name.startswith("."))


def get_mpk_signatures(directory):
    statuses = {path.relative_to(directory).as_posix(): path.stat() for path in directory.rglob("*.mpk")}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in statuses.items()}


def list_rewritten_files(directory, action):
    """Call `action`, and return the .mpk files in `directory` that it wrote."""
    previous_signatures = get_mpk_signatures(directory)
    action()
    signatures = get_mpk_signatures(directory)
    return sorted(
        name for name, signature in signatures.items() if previous_signatures.get(name) != signature
    )


def run_build(input_path, output_directory, *flags, **run_options):
    """Return the .mpk files that the build wrote."""
    arguments = "pack", input_path, "-o", output_directory, *flags
    return list_rewritten_files(output_directory, lambda: run_meshpack(*arguments, **run_options))


def wait_until(condition, timeout=120):
    """Poll `condition` for at most `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.02)
