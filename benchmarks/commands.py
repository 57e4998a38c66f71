"""The remaining commands, options and input styles against a default `pack`, to detect slow paths."""

import json
import random
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from .harness import (
    BACKGROUND_COMMAND,
    MESHPACK,
    Case,
    Measurement,
    Workspace,
    create_process_timer,
)
from .pack import InputProvider, build_pack_command
from .scene_files import ensure_blend, ensure_json, ensure_mpk

_API_SCRIPT = "import meshpack, sys; meshpack.save(meshpack.pack(meshpack.load(sys.argv[1])), sys.argv[2])"
_PACK_FLAGS = ("--layout compact", "--layout position,normal,tangent,uv", "--index 16", "--target d3d")

# Command templates. An argument that is a key of `_PLACEHOLDERS` is replaced by a path.
_COMMANDS: dict[str, tuple[object, ...]] = {
    **{
        f"`pack {flags}`": (MESHPACK, "pack", "IN.json", "-o", "OUT.mpk", *flags.split())
        for flags in _PACK_FLAGS
    },
    "`pack --raw`": (MESHPACK, "pack", "IN.json", "--raw", "-o", "OUT"),
    "`pack` indented JSON": (MESHPACK, "pack", "INDENTED.json", "-o", "OUT.mpk"),
    "`pack` shuffled JSON": (MESHPACK, "pack", "SHUFFLED.json", "-o", "OUT.mpk"),
    "`validate` JSON": (MESHPACK, "validate", "IN.json"),
    "`unpack`": (MESHPACK, "unpack", "IN.mpk", "-o", "OUT.json"),
    "`inspect`": (MESHPACK, "inspect", "IN.mpk"),
    "Python: load, pack, save": (sys.executable, "-c", _API_SCRIPT, "IN.json", "OUT.mpk"),
    "`export`, including Blender startup": (MESHPACK, "export", "IN.blend", "-o", "OUT.json"),
    "`pack` .blend, including Blender startup": (MESHPACK, "pack", "IN.blend", "-o", "OUT.mpk"),
    "Background script, including Blender startup": (*BACKGROUND_COMMAND, "IN.blend", "--", "-o", "OUT.json"),
}


def list_cases() -> Iterator[Case]:
    for scene in ("smooth", "tiny"):
        for job, template in _COMMANDS.items():
            yield Case(job, scene, "default `pack` JSON", partial(_compare_with_pack, template))


def _compare_with_pack(template: tuple[object, ...], workspace: Workspace, scene: str) -> Measurement:
    command = [
        _PLACEHOLDERS[argument](workspace, scene) if argument in _PLACEHOLDERS else argument
        for argument in template
    ]
    return workspace.compare_timers(
        create_process_timer(*command),
        create_process_timer(*build_pack_command(workspace, ensure_json(workspace, scene))),
    )


def _ensure_reformatted_json(
    style: str, serialize: Callable[[Any], str], workspace: Workspace, scene: str
) -> Path:
    source_path = ensure_json(workspace, scene)
    return workspace.ensure_input(
        f"{scene}-{style}.json", lambda path: path.write_text(serialize(json.loads(source_path.read_bytes())))
    )


def _serialize_shuffled(document: Any) -> str:
    """Serialize `document` with a random key order in every vertex."""
    rng = random.Random(1)
    for mesh in document.values():
        mesh["vertices"] = [
            dict(rng.sample(list(vertex.items()), len(vertex))) for vertex in mesh["vertices"]
        ]
    return json.dumps(document)


_PLACEHOLDERS: dict[object, InputProvider] = {
    "IN.blend": ensure_blend,
    "IN.json": ensure_json,
    "IN.mpk": ensure_mpk,
    "INDENTED.json": partial(_ensure_reformatted_json, "indented", partial(json.dumps, indent=4)),
    "SHUFFLED.json": partial(_ensure_reformatted_json, "shuffled", _serialize_shuffled),
    "OUT": lambda workspace, _: workspace.get_output_path("meshpack"),
    "OUT.json": lambda workspace, _: workspace.get_output_path("meshpack.json"),
    "OUT.mpk": lambda workspace, _: workspace.get_output_path("meshpack.mpk"),
}
