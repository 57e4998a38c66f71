"""Loads an input file through the reader registry."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.diagnostics import attach_error_path
from ..core.gc_control import pause_gc
from ..core.options import Options
from ..core.progress import report_stage
from ..core.report import Report
from ..kernels.arrays import Indices
from ..model.mesh import IndexCallback, Submesh
from ..model.packed import Packed
from ..model.scene import Scene
from ..model.space import Space
from ..readers.registry import (
    BLEND,
    INPUT_FORMATS,
    InputFormat,
    ReaderArguments,
    get_input_format,
    is_packed_file,
)
from .asset_root import check_image_paths, check_referenced_path
from .outputs import enforce_strict


def load_export_source(path: Path, options: Options, report: Report) -> Scene:
    """Blender identifies a file by its content, so it reads any other extension, such as `a.blend1`."""
    input_format = INPUT_FORMATS.get(path.suffix.lower(), BLEND)
    return _convert_to_scene(_read_model(path, options, report, True, input_format=input_format))


def load_scene(path: Path, options: Options, report: Report, uses_images: bool = True) -> Scene:
    """Read any input. `uses_images=False` skips the asset root check, for a job that outputs no image."""
    return _convert_to_scene(_read_model(path, options, report, uses_images))


def load_level(path: Path, options: Options, report: Report, level: int) -> Scene:
    """Read a level of detail of an .mpk file. For any other input, generate it."""
    from ..packing.unpack import unpack

    packed = load_packed(path, replace(options, lods=level, layout="", meshlets=False), report)
    with attach_error_path(path):
        return unpack(packed, level)


def load_packed(path: Path, options: Options, report: Report, uses_images: bool = True) -> Packed:
    """Return an .mpk file's contents unchanged, or any other input packed with `options`."""
    if not is_packed_file(path):
        return load_and_pack(path, options, report, uses_images)
    packed = _read_model(path, options, report, uses_images)
    assert isinstance(packed, Packed)
    return packed


def load_and_pack(path: Path, options: Options, report: Report, uses_images: bool = True) -> Packed:
    """Vertex cache optimization starts during the read, and is repeated if packing changes the indices."""
    from ..transforms.affine import reverse_winding
    from ..transforms.convert_space import resolve_space
    from ..transforms.optimize import MIN_PARALLEL_INDEX_COUNT, VertexCacheOptimizer

    optimizer = VertexCacheOptimizer()

    def start_optimizer(indices: Indices, submeshes: tuple[Submesh, ...], space: Space) -> None:
        if options.is_quantized:  # Quantization changes the indices.
            return
        if options.optimize and len(indices) >= MIN_PARALLEL_INDEX_COUNT and indices.max() < len(indices):
            flips_winding = resolve_space(options, space).winding != space.winding
            optimizer.prefetch(reverse_winding(indices) if flips_winding else indices, submeshes)

    with attach_error_path(path):
        model = _read_model(path, options, report, uses_images, start_optimizer)
        if isinstance(model, Packed):
            _warn_dropped_tables(model, options, report)
        scenes = [_convert_to_scene(model)]
        del model
        # These imports overlap the optimizer's thread. Every caller writes the result with `convert`.
        from ..packing.pack import pack
        from . import convert  # noqa: F401

        return pack(scenes.pop(), options, report, optimizer)  # No reference here keeps the input in memory.


def _warn_dropped_tables(packed: Packed, options: Options, report: Report) -> None:
    """Levels and meshlets index the packed vertices, so repacking cannot keep them."""
    if packed.lods and not options.lods:
        report.warn(
            "the input's levels of detail are dropped",
            "Pass --lods N to generate them again",
            code="lods-dropped",
        )
    if packed.meshlets and not options.meshlets:
        report.warn(
            "the input's meshlets are dropped",
            "Pass --meshlets to generate them again",
            code="meshlets-dropped",
        )


def validate_file(path: Path, options: Options, report: Report) -> Scene:
    """Read a file, and add a warning for data that is valid but probably unintended."""
    from ..analysis.lint import lint_scene

    scene = load_scene(path, options, report, uses_images=False)
    report.warnings += (warning.with_default_file(path) for warning in lint_scene(scene))
    with attach_error_path(path):
        enforce_strict(report, options.strict)
    return scene


@pause_gc()
def _read_model(
    path: Path,
    options: Options,
    report: Report,
    uses_images: bool,
    on_indices: IndexCallback | None = None,
    input_format: InputFormat | None = None,
) -> Scene | Packed:
    input_format = input_format or get_input_format(path)
    report.inputs.append(path)
    with attach_error_path(path), report_stage(f"Reading {path.name}"):
        check_path = partial(check_referenced_path, source=path, asset_root=options.asset_root)
        model = input_format.read(
            ReaderArguments(path, options, report, report.inputs, check_path, on_indices)
        )
    images = (texture.image for material in model.materials for texture in material.textures)
    image_paths = list(dict.fromkeys(image.path for image in images if image.path and image.data is None))
    report.inputs += image_paths
    if uses_images and input_format.uses_asset_root:
        check_image_paths(image_paths, path, options.asset_root)
    return model


@pause_gc()
def _convert_to_scene(model: Scene | Packed) -> Scene:
    if isinstance(model, Scene):
        return model
    from ..packing.unpack import unpack

    return unpack(model)
