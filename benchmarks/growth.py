"""Scaling from one million to ten million triangles. A ratio of 1 is the growth limit, a factor of 12."""

from collections.abc import Iterator
from functools import partial

from .export import create_export_timer
from .harness import Case, Measurement, Timer, Workspace, create_process_timer, measure_peak_megabytes
from .pack import InputProvider, build_pack_command
from .scene_files import ensure_json, ensure_obj

MAX_GROWTH_FACTOR = 12
BASE_SCENE = "smooth"
_PEER = f"{MAX_GROWTH_FACTOR} x {BASE_SCENE}"


def list_cases() -> Iterator[Case]:
    for extension in (".json", ".mpk"):
        yield Case(f"Operator to {extension}", "tenfold", _PEER, partial(_compare_export, extension), 1)
    for format_name, ensure_input in (("JSON", ensure_json), ("OBJ", ensure_obj)):
        yield Case(f"`pack` {format_name}", "tenfold", _PEER, partial(_compare_pack, ensure_input), 1)
        measure = partial(_compare_peak_memory, ensure_input)
        yield Case(f"Peak memory of `pack` {format_name}", "tenfold", _PEER, measure, 1, "MB")


def _compare_with_limit(workspace: Workspace, time_large: Timer, time_base: Timer) -> Measurement:
    return workspace.limit_repeats(3).compare_timers(time_large, lambda: MAX_GROWTH_FACTOR * time_base())


def _compare_export(extension: str, workspace: Workspace, scene: str) -> Measurement:
    time_large, time_base = (create_export_timer(workspace, name, extension) for name in (scene, BASE_SCENE))
    return _compare_with_limit(workspace, time_large, time_base)


def _compare_pack(ensure_input: InputProvider, workspace: Workspace, scene: str) -> Measurement:
    time_large, time_base = (
        create_process_timer(*build_pack_command(workspace, ensure_input(workspace, name)))
        for name in (scene, BASE_SCENE)
    )
    return _compare_with_limit(workspace, time_large, time_base)


def _compare_peak_memory(ensure_input: InputProvider, workspace: Workspace, scene: str) -> Measurement:
    large_peak, base_peak = (
        measure_peak_megabytes(build_pack_command(workspace, ensure_input(workspace, name)))
        for name in (scene, BASE_SCENE)
    )
    return Measurement(meshpack=large_peak, peer=MAX_GROWTH_FACTOR * base_peak)
