"""Opening an .mpk file with the C and JavaScript loaders against parsing the same mesh's JSON."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from meshpack.codegen import read_loader_source
from meshpack.codegen.js_loader import read_js_loader_source

from .harness import Case, Measurement, Workspace, run_command
from .scene_files import ensure_json, ensure_mpk


def list_cases() -> Iterator[Case]:
    yield Case("Map and open .mpk in C", "smooth", "nlohmann/json", partial(_compare_with_json, "map"), 100)
    yield Case("Read and open .mpk in C", "smooth", "nlohmann/json", partial(_compare_with_json, "read"))
    yield Case("Read and open .mpk in Node.js", "smooth", "JSON.parse", _compare_in_node)


def write_loader_header(workspace: Workspace) -> Path:
    path = workspace.get_output_path("mpk.h")
    path.write_text(read_loader_source(), encoding="utf-8")
    return path


def _compare_with_json(mpk_mode: str, workspace: Workspace, scene: str) -> Measurement:
    executable, source_path = workspace.get_output_path("loader"), Path(__file__).with_suffix(".cpp")
    include_directory = write_loader_header(workspace).parent
    run_command(
        "c++", "-std=c++17", "-O2", "-DNDEBUG", "-I", include_directory, source_path, "-o", executable
    )
    return _compare_commands([executable, mpk_mode], [executable, "json"], workspace, scene)


def _compare_in_node(workspace: Workspace, scene: str) -> Measurement:
    workspace.get_output_path("mpk.mjs").write_text(read_js_loader_source(), encoding="utf-8")
    script_path = workspace.get_output_path("loader.mjs")
    script_path.write_bytes(Path(__file__).with_suffix(".js").read_bytes())
    return _compare_commands(["node", script_path], ["node", script_path], workspace, scene)


def _compare_commands(
    mpk_command: Sequence[str | Path], json_command: Sequence[str | Path], workspace: Workspace, scene: str
) -> Measurement:
    """Both commands take a file's path, and print its triangle count and the seconds taken."""
    triangle_counts = set()

    def time_loader(command: Sequence[str | Path], path: Path) -> float:
        triangle_count, seconds = run_command(*command, path).split()
        triangle_counts.add(triangle_count)
        return float(seconds)

    measurement = workspace.compare_timers(
        partial(time_loader, mpk_command, ensure_mpk(workspace, scene)),
        partial(time_loader, json_command, ensure_json(workspace, scene)),
    )
    assert len(triangle_counts) == 1, f"the loaders report different triangle counts: {triangle_counts}"
    return measurement
