"""The operator, its entry in File > Export, and the collection exporter."""

from pathlib import Path
from typing import Any

import bpy
from bpy.types import Context, Event, FileHandler, Operator, UILayout

from meshpack.core.diagnostics import Diagnostics, MeshpackError, UsageError
from meshpack.core.options import EXPORT_SUFFIXES
from meshpack.core.report import Report

from ..extract.paths import RELATIVE_PREFIX, resolve_path
from .dialog import draw_settings
from .properties import define_operator_properties, read_options, replace_extension
from .reporting import log_diagnostics, show_diagnostics, show_progress


class ExportMeshpack(Operator):
    """Export meshes as vertex and index buffers, for a custom renderer"""

    bl_idname = "export_scene.meshpack"
    bl_label = "Export meshpack"
    bl_options = {"PRESET"}  # noqa: RUF012
    __annotations__ = define_operator_properties()
    _previous_extension = EXPORT_SUFFIXES[0]

    def invoke(self, context: Context, event: Event) -> set[Any]:
        self._settings.filepath = self._settings.filepath or bpy.data.filepath or "untitled"
        self.check(context)
        assert context.window_manager
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Context) -> bool:
        """Append the previous extension to a path that has none. Return whether the path changed."""
        path = self._settings.filepath
        if path.lower().endswith(EXPORT_SUFFIXES):
            self._previous_extension = Path(path).suffix or self._previous_extension
        elif bpy.path.basename(path):
            self._settings.filepath = replace_extension(path, self._previous_extension)
        return bool(self._settings.filepath != path)

    def draw(self, context: Context) -> None:
        layout = self.path_resolve("layout")  # `self.layout` is the option of that name.
        assert isinstance(layout, UILayout)
        draw_settings(layout, self._settings)

    def execute(self, context: Context) -> set[Any]:
        from ..export import export_scene  # Deferred, so that Blender's startup does not import NumPy.

        report, window_manager = Report(), context.window_manager
        assert window_manager
        try:
            path, options = _resolve_output_path(self._settings.filepath), read_options(self._settings)
            with show_progress(window_manager) as progress:
                export_scene(context, path, options, report, self._settings.per_object, progress)
        except MeshpackError as error:
            log_diagnostics(self, Diagnostics(warnings=report.warnings))
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        # After a collection export, Blender's status message would replace the warnings.
        needs_popup = self.options.is_invoke or (options.collection and report.warnings)
        if needs_popup and context.window and not bpy.app.background:
            show_diagnostics(self, window_manager, report)
        else:
            log_diagnostics(self, report)
        return {"FINISHED"}

    @property
    def _settings(self) -> Any:
        return self.properties


class CollectionExporter(FileHandler):
    bl_idname = "IO_FH_meshpack"
    bl_label = "meshpack"
    bl_export_operator = ExportMeshpack.bl_idname
    bl_file_extensions = ";".join(EXPORT_SUFFIXES)


def register() -> None:
    bpy.utils.register_class(ExportMeshpack)
    bpy.utils.register_class(CollectionExporter)
    bpy.types.TOPBAR_MT_file_export.append(_draw_menu_entry)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_export.remove(_draw_menu_entry)
    bpy.utils.unregister_class(CollectionExporter)
    bpy.utils.unregister_class(ExportMeshpack)


def _draw_menu_entry(menu: Any, _: Context | None = None) -> None:
    menu.layout.operator(ExportMeshpack.bl_idname, text="meshpack (.json/.mpk)")


def _resolve_output_path(filepath: str) -> Path:
    if not filepath:
        raise UsageError(
            "filepath is empty: expected a path ending in .json or .mpk",
            "Set the output path",
            code="filepath-empty",
        )
    if filepath.startswith(RELATIVE_PREFIX) and not bpy.data.filepath:
        remedy = "Save the .blend file, or give an absolute path"
        raise UsageError(
            "filepath is relative to a .blend file that is not saved",
            remedy,
            file=filepath,
            code="blend-not-saved",
        )
    return resolve_path(filepath)
