"""`--morphs sparse` against dense targets, for a head with 32,041 vertices and 50 local shape keys."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import meshpack
from meshpack.model.builder import build_scene
from meshpack.model.material import DEFAULT_MATERIAL
from meshpack.model.mesh import Mesh, Morph, Submesh

from .harness import Case, Measurement, Workspace, run_command
from .loader import write_loader_header

_GRID_SIZE = 179
_TARGET_COUNT = 50
_TARGET_RADIUS = 0.12
"""A fraction of the grid's width: a target moves about 4% of the vertices."""


def list_cases() -> Iterator[Case]:
    yield Case("Apply 50 sparse morph targets in C", "head", "--morphs dense", _compare_apply_time, 10)


def _create_head() -> meshpack.Scene:
    rng, size = np.random.default_rng(0), _GRID_SIZE
    rows, columns = np.divmod(np.arange(size * size), size)
    positions = np.float32(np.c_[columns, rows, np.zeros(size * size)] / size)
    corners = np.flatnonzero((rows < size - 1) & (columns < size - 1))
    indices = np.uint32(corners[:, None] + [0, 1, size + 1, 0, size + 1, size]).ravel()
    morphs = []
    for index, center in enumerate(rng.choice(positions, _TARGET_COUNT)):
        falloff = (1 - np.linalg.norm(positions - center, axis=1, keepdims=True) / _TARGET_RADIUS).clip(0)
        morphs.append(Morph(f"Key{index}", *(falloff * np.float32(rng.normal(0, 0.02, (2, 1, 3)))), 0.5))
    submeshes = (Submesh(0, len(indices), DEFAULT_MATERIAL),)
    return build_scene([Mesh("Head", {"position": positions}, indices, submeshes, morphs=tuple(morphs))])


def _compare_apply_time(workspace: Workspace, scene: str) -> Measurement:
    executable, header = workspace.get_output_path("morphs"), write_loader_header(workspace)
    run_command("cc", "-O2", "-I", header.parent, Path(__file__).with_suffix(".c"), "-o", executable)
    head, checksums = _create_head(), set()
    paths = {storage: workspace.get_output_path(f"{scene}-{storage}.mpk") for storage in ("sparse", "dense")}
    for storage, path in paths.items():
        meshpack.save(head, path, morphs=storage)

    def time_loader(path: Path) -> float:
        checksum, seconds = run_command(executable, path).split()
        checksums.add(checksum)
        return float(seconds)

    measurement = workspace.compare_timers(*(partial(time_loader, path) for path in paths.values()))
    assert len(checksums) == 1, f"dense and sparse targets give different checksums: {checksums}"
    return measurement
