"""The state that all stages of one export share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import bpy
import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.kernels.arrays import Doubles, Floats

from ..mesh.reader import MeshReader
from .evaluation import prepare_evaluation
from .instances import ObjectInstance, iterate_instances
from .object_filter import ObjectFilter


@dataclass(frozen=True, eq=False)
class ExportContext:
    context: bpy.types.Context
    options: Options
    diagnostics: Diagnostics
    object_filter: ObjectFilter
    mesh_reader: MeshReader

    @property
    def scene(self) -> bpy.types.Scene:
        assert self.context.scene
        return self.context.scene

    @property
    def meters_per_unit(self) -> float:
        units = self.scene.unit_settings
        return 1.0 if units.system == "NONE" else units.scale_length

    def iterate_instances(self) -> Iterator[ObjectInstance]:
        """Evaluate the scene in its current state. It must not be modified during the iteration."""
        return iterate_instances(self.context.evaluated_depsgraph_get(), self.object_filter)

    def convert_matrices(self, matrices: Sequence[Floats] | Floats) -> Doubles:
        """Return world `matrices` as an (n, 4, 4) array that maps object space to world space in meters."""
        converted = np.array(matrices, np.float64)
        converted[:, :3] *= self.meters_per_unit
        return converted


@contextmanager
def open_export_context(
    context: bpy.types.Context,
    options: Options,
    diagnostics: Diagnostics,
    collection: bpy.types.Collection | None = None,
) -> Iterator[ExportContext]:
    """Modes and modifier settings that the export changes are restored on exit."""
    object_filter = ObjectFilter(context, options.use_selection, collection)
    with prepare_evaluation(context, options.render_modifiers):
        yield ExportContext(context, options, diagnostics, object_filter, MeshReader(options, diagnostics))
