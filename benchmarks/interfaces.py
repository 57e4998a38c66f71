"""Each feature through each interface, against the operator, to detect a slow path in one of them."""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from .harness import (
    BACKGROUND_COMMAND,
    MESHPACK,
    Case,
    Measurement,
    Timer,
    Workspace,
    create_operator_timer,
    create_process_timer,
)
from .scene_files import ensure_blend

Options = dict[str, object]

_STATIC_SCENES = ("rocket", "cad")
_FEATURES: dict[str, tuple[Options, Options, tuple[str, ...]]] = {
    # The options for reading, those for packing, and the scenes.
    "Defaults": ({}, {}, _STATIC_SCENES),
    "Hierarchy": ({"transforms": "HIERARCHY"}, {}, _STATIC_SCENES),
    "Animation": ({"transforms": "HIERARCHY", "animation": True}, {}, ("rocket", "rocks")),
    "Release preset": ({"preset": "RELEASE"}, {"preset": "RELEASE"}, _STATIC_SCENES),
    "Levels of detail": ({}, {"lods": 3}, _STATIC_SCENES),
    "Meshlets": ({}, {"meshlets": True}, _STATIC_SCENES),
}


def list_cases() -> Iterator[Case]:
    for feature, (_, _, scenes) in _FEATURES.items():
        for scene in scenes:
            for interface, create_timer in _INTERFACES.items():
                measure = partial(_compare_with_operator, feature, create_timer)
                yield Case(f"{feature}: {interface}", scene, "operator, without start-up", measure)


def _compare_with_operator(
    feature: str,
    create_timer: Callable[[Path, Path, Options, Options], Timer],
    workspace: Workspace,
    scene: str,
) -> Measurement:
    """One run without a warm-up: the matrix is large, and only a gross difference matters."""
    read_options, pack_options, _ = _FEATURES[feature]
    paths = ensure_blend(workspace, scene), workspace.get_output_path("meshpack.mpk")
    return Measurement(create_timer(*paths, read_options, pack_options)(), _time_operator(feature, *paths))


@cache
def _time_operator(feature: str, source: Path, output: Path) -> float:
    read_options, pack_options, _ = _FEATURES[feature]
    options = read_options | pack_options
    return create_operator_timer(source, "export_scene.meshpack", filepath=output, **options)()


def _format_flags(options: Options) -> list[str]:
    return [f"--{name}" if value is True else f"--{name}={value}".lower() for name, value in options.items()]


def _create_background_timer(
    source: Path, output: Path, read_options: Options, pack_options: Options
) -> Timer:
    flags = _format_flags(read_options | pack_options)
    return create_process_timer(*BACKGROUND_COMMAND, source, "--", "-o", output, *flags)


def _create_cli_timer(source: Path, output: Path, read_options: Options, pack_options: Options) -> Timer:
    return create_process_timer(
        MESHPACK, "pack", source, "-o", output, *_format_flags(read_options | pack_options)
    )


def _create_api_timer(source: Path, output: Path, read_options: Options, pack_options: Options) -> Timer:
    script = (
        f"import meshpack, sys; scene = meshpack.load(sys.argv[1], **{read_options!r});"
        f"meshpack.save(meshpack.pack(scene, **{pack_options!r}), sys.argv[2])"
    )
    return create_process_timer(sys.executable, "-c", script, source, output)


_INTERFACES = {
    "background script": _create_background_timer,
    "`pack`": _create_cli_timer,
    "Python": _create_api_timer,
}
