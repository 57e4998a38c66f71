"""Benchmark cases, timers and the cache of generated input files."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

PROJECT_ROOT = Path(__file__).resolve().parents[1]
CORPUS_DIRECTORY = PROJECT_ROOT.parent / "shared" / "corpus"
MESHPACK = Path(sys.executable).with_name("meshpack")
_BACKGROUND_SCRIPT = (
    "import bpy, runpy, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]);"
    f"runpy.run_path({str(PROJECT_ROOT / 'blender_addon' / 'background.py')!r}, run_name='__main__')"
)
BACKGROUND_COMMAND = (sys.executable, "-c", _BACKGROUND_SCRIPT)
"""Takes a .blend file, "--" and the flags of the background script."""

Timer = Callable[[], float]
"""Runs a job once and returns its duration in seconds."""


@dataclass(frozen=True)
class Measurement:
    """The same quantity for meshpack and for the peer. Lower values are better."""

    meshpack: float
    peer: float

    @property
    def ratio(self) -> float:
        return self.peer / self.meshpack


@dataclass(frozen=True)
class Workspace:
    directory: Path
    """Holds generated inputs, which later runs reuse, and outputs."""
    repeat_count: int

    def limit_repeats(self, max_repeat_count: int) -> Self:
        return replace(self, repeat_count=min(self.repeat_count, max_repeat_count))

    def compare_timers(self, meshpack_timer: Timer, peer_timer: Timer) -> Measurement:
        """Return median durations after one warm-up. Runs are interleaved, so drift affects both equally."""
        samples = [(meshpack_timer(), peer_timer()) for _ in range(self.repeat_count + 1)][1:]
        meshpack_times, peer_times = zip(*samples, strict=True)
        return Measurement(meshpack=statistics.median(meshpack_times), peer=statistics.median(peer_times))

    def get_output_path(self, name: str) -> Path:
        (self.directory / "out").mkdir(parents=True, exist_ok=True)
        return self.directory / "out" / name

    def ensure_input(self, name: str, generate: Callable[[Path], object]) -> Path:
        """Return the path of input `name`, calling `generate(path)` unless an earlier call completed."""
        path, marker_path = self.directory / name, self.directory / f".{name}.done"
        if not marker_path.exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            generate(path)
            marker_path.touch()
        return path


@dataclass(frozen=True)
class Case:
    """One table row. No input is generated until `measure(workspace, scene)` is called."""

    job: str
    scene: str
    peer: str
    measure: Callable[[Workspace, str], Measurement]
    min_ratio: float | None = None
    """The target for `Measurement.ratio`."""
    unit: str = "s"

    def is_target_missed(self, measurement: Measurement) -> bool:
        return self.min_ratio is not None and measurement.ratio < self.min_ratio


def run_command(*command: object) -> str:
    """Run `command` with Python's bytecode cache enabled, as in normal use, and return its stdout."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, cwd=PROJECT_ROOT
    )
    if result.returncode:
        raise SystemExit(f"{command} exited with status {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def create_process_timer(*command: object) -> Timer:
    """Time `command` as a whole process, including startup."""

    def time_process() -> float:
        start_time = time.perf_counter()
        run_command(*command)
        return time.perf_counter() - start_time

    return time_process


def create_operator_timer(blend_path: Path, operator_name: str, **properties: object) -> Timer:
    """Time only `bpy.ops.<operator_name>(**properties)`, in a new process that has opened `blend_path`."""
    literal = repr(
        {key: str(value) if isinstance(value, Path) else value for key, value in properties.items()}
    )

    def time_operator() -> float:
        stdout = run_command(
            sys.executable, "-m", "benchmarks.time_operator", blend_path, operator_name, literal
        )
        return float(stdout.split("seconds:")[1].split()[0])

    return time_operator


def measure_peak_megabytes(command: Sequence[object]) -> float:
    """Return the peak resident set size. A child inherits its parent's peak, so the parent is minimal."""
    parent_script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(run_command(sys.executable, "-c", parent_script, *command).split()[-1]) * 1024 / 1e6
