"""`--preset release` against gltfpack's smallest output: sizes, errors, and the time to decode in C."""

import os
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import meshpack
from meshpack.packing.unpack import unpack

from .harness import MESHPACK, Case, Measurement, Workspace, create_operator_timer, run_command
from .loader import write_loader_header
from .scene_files import ensure_blend, ensure_json
from .vertex_errors import VertexErrors, add_glb_ids, add_scene_ids, measure_errors

_GLTFPACK = ("npx", "--yes", "gltfpack@1.3", "-cz", "-kn", "-kv")
_PEER = "gltfpack 1.3"
_SCENES = ("platformer", "race_track", "zdm2", "godot_ball", "head")
_ANIMATED_SCENES = ("platformer", "head")
_MATCHING_POSITION_BITS = {"platformer": 10, "race_track": 9}
"""gltfpack has one position grid for a whole level, so fewer bits for each mesh match its error."""
_MIN_ERROR_RATIO = 0.99
"""Equal grids give errors that differ by float32 rounding."""


@dataclass(frozen=True)
class _Result:
    path: Path
    errors: VertexErrors


@dataclass(frozen=True)
class _Metric:
    name: str
    get_value: Callable[[_Result], float]
    min_ratio: float | None
    unit: str


def list_cases() -> Iterator[Case]:
    metrics = (
        _Metric("Size", _get_kilobytes, 1, "kB"),
        _Metric("Size after zstd -19", _measure_zstd_kilobytes, None, "kB"),
        _Metric("Position error", lambda result: 1000 * result.errors.position, _MIN_ERROR_RATIO, "mm"),
        _Metric("Posed error", lambda result: 1000 * result.errors.posed_position, _MIN_ERROR_RATIO, "mm"),
        _Metric("Normal error", lambda result: result.errors.normal, _MIN_ERROR_RATIO, "degrees"),
        _Metric("UV error", lambda result: result.errors.uv, _MIN_ERROR_RATIO, ""),
    )
    for scene in _SCENES:
        for metric in metrics:
            if scene in _ANIMATED_SCENES or metric.name != "Posed error":
                measure = partial(_compare_results, metric.get_value)
                yield Case(metric.name, scene, _PEER, measure, metric.min_ratio, metric.unit)
    for scene, bits in _MATCHING_POSITION_BITS.items():
        yield Case(f"Size with --position-bits {bits}", scene, _PEER, _compare_at_peer_error, unit="kB")
    peer = "Reading the uncompressed file"
    yield Case("Decode --compress in C", "smooth", peer, partial(_compare_decode_time, "none"), 0.5)
    yield Case("Decode --preset release in C", "smooth", peer, partial(_compare_decode_time, "release"))


def _compare_results(get_value: Callable[[_Result], float], workspace: Workspace, scene: str) -> Measurement:
    return Measurement(get_value(_run_meshpack(workspace, scene)), get_value(_run_gltfpack(workspace, scene)))


def _compare_at_peer_error(workspace: Workspace, scene: str) -> Measurement:
    result, peer = (
        _run_meshpack(workspace, scene, _MATCHING_POSITION_BITS[scene]),
        _run_gltfpack(workspace, scene),
    )
    assert result.errors.position <= peer.errors.position, f"{result.errors} exceeds {peer.errors}"
    return Measurement(_get_kilobytes(result), _get_kilobytes(peer))


def _get_kilobytes(result: _Result) -> float:
    return result.path.stat().st_size / 1000


def _measure_zstd_kilobytes(result: _Result) -> float:
    return (
        len(subprocess.run(["zstd", "-19", "-c", result.path], capture_output=True, check=True).stdout) / 1000
    )


@cache
def _run_meshpack(workspace: Workspace, scene: str, position_bits: int | None = None) -> _Result:
    source, output = (
        ensure_blend(workspace, scene),
        workspace.get_output_path(f"{scene}-{position_bits or 'release'}.mpk"),
    )
    # The peer has neither baking nor corrective morph targets.
    read_options = {"animation": True, "deform_tolerance": "off"} if scene in _ANIMATED_SCENES else {}
    expected = meshpack.load(
        source, report=meshpack.Report(), preset="release", bake_materials=False, **read_options
    )
    options = {"preset": "release"} | ({"position_bits": position_bits} if position_bits else {})
    meshpack.save(expected, output, report=meshpack.Report(), **options)
    expected = add_scene_ids(expected)
    actual = unpack(meshpack.pack(expected, report=meshpack.Report(), **options))
    return _Result(output, measure_errors(actual, expected, fits_uvs=False))


@cache
def _run_gltfpack(workspace: Workspace, scene: str) -> _Result:
    is_animated = scene in _ANIMATED_SCENES

    def export_glb(path: Path) -> None:
        properties = {"export_format": "GLB", "export_image_format": "NONE", "export_animations": is_animated}
        properties["export_apply"] = scene != "head"  # Applying modifiers drops shape keys.
        create_operator_timer(
            ensure_blend(workspace, scene), "export_scene.gltf", filepath=path, **properties
        )()

    source = workspace.ensure_input(f"{scene}-size.glb", export_glb)
    output, tagged_source, tagged_output = (
        workspace.get_output_path(f"{scene}-{suffix}.glb") for suffix in ("gltfpack", "ids", "ids-gltfpack")
    )
    add_glb_ids(source, tagged_source)
    run_command(*_GLTFPACK, "-i", source, "-o", output)
    run_command(*_GLTFPACK, "-i", tagged_source, "-o", tagged_output)
    actual, expected = (
        meshpack.load(path, animation=is_animated, transforms="instance", report=meshpack.Report())
        for path in (tagged_output, tagged_source)
    )
    return _Result(output, measure_errors(actual, expected, fits_uvs=True))


def _compare_decode_time(preset: str, workspace: Workspace, scene: str) -> Measurement:
    executable, prefix = (
        workspace.get_output_path("decode"),
        os.environ.get("MESHPACK_TEST_MESHOPTIMIZER", "/usr/local"),
    )
    run_command(
        *("cc", "-O2", "-I", write_loader_header(workspace).parent, "-I", f"{prefix}/include"),
        *(
            Path(__file__).with_name("decode.c"),
            f"-L{prefix}/lib",
            f"-Wl,-rpath,{prefix}/lib",
            "-lmeshoptimizer",
        ),
        *("-o", executable),
    )

    def create_timer(flag: str) -> Callable[[], float]:
        command = MESHPACK, "pack", ensure_json(workspace, scene), "--preset", preset, flag, "-o"
        path = workspace.ensure_input(f"{scene}-{preset}{flag}.mpk", partial(run_command, *command))
        return lambda: float(run_command(executable, path))

    return workspace.compare_timers(create_timer("--compress"), create_timer("--no-compress"))
