"""Opening a .blend file, and warnings about content that Blender could not load or run."""

from pathlib import Path
from typing import Any, cast

import bpy

from meshpack.core.diagnostics import Diagnostics, MeshpackError


def open_blend(path: Path, scripts: bool, diagnostics: Diagnostics) -> None:
    """Open `path`. `scripts` allows the file to run its embedded Python."""
    is_loaded = False

    def record_load(*_: object) -> None:
        nonlocal is_loaded
        is_loaded = True

    # The operator raises for any error report, including one that Blender recovers from.
    bpy.app.handlers.load_post.append(cast(Any, bpy.app.handlers.persistent)(record_load))
    try:
        # The saved window holds the active view layer, so it is lost without `load_ui`.
        bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=True, use_scripts=scripts)
    except RuntimeError as error:
        reason = format_operator_error(error)
        if is_loaded:
            diagnostics.warn(
                f"Blender loaded the file with an error: {reason}",
                "Open the file in Blender, check its content and save it",
                code="blend-load-recovered",
            )
            return
        if "created by a Big Endian version" in reason:
            raise MeshpackError(
                f"Blender {bpy.app.version_string} cannot open a big-endian .blend file",
                "Export with Blender 4.5 (--blender PATH), or open and save the file in 4.5 to convert it",
                code="blend-big-endian",
            ) from error
        raise MeshpackError(
            f"Blender {bpy.app.version_string} cannot open the file: {reason}",
            "Check that it is a complete .blend file; if a newer Blender saved it, export with that version",
            code="blend-unreadable",
        ) from error
    finally:
        if record_load in bpy.app.handlers.load_post:  # The file's scripts can clear the list.
            bpy.app.handlers.load_post.remove(record_load)


def format_operator_error(error: RuntimeError) -> str:
    """Return the first message of a failed operator, without its prefix and period."""
    return str(error).strip().splitlines()[0].removeprefix("Error: ").rstrip(".")


def check_blend_file(diagnostics: Diagnostics) -> None:
    """Warn about a newer file version and blocked drivers. Call this after the scene is evaluated."""
    major, minor, _ = cast(tuple[int, int, int], bpy.data.version)
    if (major, minor) > bpy.app.version[:2]:
        diagnostics.warn(
            f"saved by Blender {major}.{minor}, so Blender {bpy.app.version_string} may not load all data",
            "Export with the newer Blender (--blender PATH)",
            code="blend-newer-version",
        )
    if bpy.app.autoexec_fail and not bpy.app.autoexec_fail_message.startswith("Text"):
        diagnostics.warn(
            f"drivers that need Python keep their saved values ({bpy.app.autoexec_fail_message})",
            "If you trust the file, allow its scripts: --scripts, or Blender's --enable-autoexec",
            code="scripts-disabled",
        )
