"""`meshpack validate` for a list of paths, which can include the sidecar files of an output."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..core.diagnostics import Diagnostic, MeshpackError
from ..core.report import Report
from .config import Configuration
from .load import validate_file
from .outputs import get_raw_paths

_SIDECAR_CODES = ("rig-file-as-input", "scene-file-as-input")


@dataclass(frozen=True)
class ValidationResult:
    report: Report
    errors: list[Diagnostic]


class FileValidator:
    """Reads each file once, also if both a mesh JSON file and its sidecars are listed."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._results: dict[Path, ValidationResult] = {}

    def validate_path(self, path: Path) -> ValidationResult:
        """NAME.rig.json and NAME.scene.json refer to the meshes of NAME.json, and are validated with it."""
        result, stem = self._read_file(path), path.parent / Path(path.stem).stem
        if not result.errors:
            return result
        report = Report()
        vertex_path, _, layout_path = get_raw_paths(stem)
        if path == layout_path and os.path.lexists(vertex_path):
            report.notes.append(
                f"{path}: skipped, as it is the layout of {vertex_path.name} and has no meshes"
            )
            return ValidationResult(report, [])
        mesh_path = Path(f"{stem}.json")
        if result.errors[0].code not in _SIDECAR_CODES or not os.path.lexists(mesh_path):
            return result
        mesh_result = self._read_file(mesh_path)
        if mesh_result.errors:
            return ValidationResult(report, mesh_result.errors)
        if path not in mesh_result.report.inputs:
            return result
        report.notes.append(f"{path}: valid, as part of {mesh_path.name}")
        report.warnings += (item for item in mesh_result.report.warnings if item.file == str(path))
        return ValidationResult(report, [])

    def _read_file(self, path: Path) -> ValidationResult:
        if path not in self._results:
            report, errors = Report(), []
            try:
                scene = validate_file(path, self._configuration.resolve_settings(path).options, report)
                report.notes.append(f"{path}: valid, {scene.summary}")
            except MeshpackError as error:
                errors = list(error.faults)
            self._results[path] = ValidationResult(report, errors)
        return self._results[path]
