"""Converts a scene to output files: selects the format, runs the transforms, and calls the writers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.diagnostics import MeshpackError, UsageError
from ..core.formatting import format_count, format_geometry_summary
from ..core.options import Options
from ..core.project_files import SCENE_FILE_SUFFIX
from ..core.report import Report
from ..model.layout import get_named_attributes, parse_layout
from ..model.packed import Packed
from ..model.scene import Scene
from ..model.space import Space
from ..packing.pack import pack
from ..transforms.conform import (
    conform_attributes,
    get_required_attributes,
    warn_dropped_color_sets,
    warn_dropped_texture_attributes,
)
from ..transforms.convert_space import convert_space, resolve_space
from ..transforms.root_motion import extract_root_motion
from ..transforms.select_nodes import ensure_hierarchy
from ..writers.images import StoreImage, TextureCollector
from ..writers.mpk import serialize_mpk
from .outputs import Output, OutputFormat, check_output_path, commit_outputs, get_raw_paths, is_stream
from .per_object import get_per_object_paths, select_remaining_nodes, split_scene
from .texture_encoding import orient_texture

_FORMATS_BY_EXTENSION: dict[str, OutputFormat] = {".json": "mesh JSON", ".mpk": ".mpk"}


def get_output_format(path: Path) -> OutputFormat:
    if path.suffix.lower() not in _FORMATS_BY_EXTENSION:
        cause = f"unsupported output extension '{path.suffix}': expected .json or .mpk"
        raise UsageError(cause, "Change the extension", file=path, code="unsupported-output-format")
    return _FORMATS_BY_EXTENSION[path.suffix.lower()]


def check_export_path(path: Path, per_object: bool = False) -> None:
    """Call this before reading the scene, so that an invalid `path` fails immediately."""
    output_format = get_output_format(path)
    if not per_object:
        check_output_path(path, output_format)


def save_scene(scene: Scene, path: Path, options: Options, report: Report) -> Scene | Packed:
    """Write mesh JSON or .mpk, according to the extension of `path`. Return the model that was written."""
    model = _convert_scene(scene, path, options, report)
    textures = _create_collector(path, model.space, report)
    _commit_with_textures(_serialize_model(model, path, textures), textures, report, options.strict)
    return model


def save_export(
    scene: Scene,
    path: Path,
    options: Options,
    report: Report,
    per_object: bool = False,
    *,
    can_encode_textures: bool = False,
) -> None:
    """Write a scene to one file, or to one file per mesh. The last note in `report` has the totals.

    Blender has no texture codecs, so only with `can_encode_textures` does a row order follow the UV origin.
    """
    # Every file of a character must get the same clips.
    scene, options = extract_root_motion(scene, options.root_motion, report), replace(options, root_motion="")
    scenes = {path: scene}
    if per_object and scene.mesh_count:
        paths = get_per_object_paths(path, scene.mesh_names)
        scenes = dict(zip(paths, split_scene(scene), strict=True))
        if (remainder := select_remaining_nodes(scene)) is not None:
            scenes[path] = remainder
    textures = (
        _create_collector(path, resolve_space(options, scene.space), report)
        if can_encode_textures
        else TextureCollector(path.parent, report, report.inputs)
    )
    models, outputs = [], []
    for output_path, output_scene in scenes.items():
        first_note = len(report.notes)
        models.append(_convert_scene(output_scene, output_path, options, report))
        outputs += _serialize_model(models[-1], output_path, textures)
        if per_object:
            report.notes[first_note:] = [f"{output_path.name}: {note}" for note in report.notes[first_note:]]
    _commit_with_textures(outputs, textures, report, options.strict)
    destination = next(iter(scenes)).name if len(scenes) == 1 else format_count(len(scenes), "file")
    report.notes.append(f"Exported {_format_totals(models)} to {destination}")


def save_packed(
    packed: Packed,
    path: Path,
    report: Report,
    raw: bool = False,
    store_image: StoreImage | None = None,
    *,
    strict: bool = False,
    create_extra_outputs: Callable[[], Sequence[Output]] = tuple,
) -> None:
    """Write an .mpk file or, with `raw`, the files of `get_raw_paths`.

    `create_extra_outputs` is called once `report.inputs` is complete; its outputs join the transaction.
    """
    if is_stream(path) and (raw or any(material.textures for material in packed.materials)):
        cause = "cannot write to a stream: the output consists of several files"
        raise UsageError(cause, "Specify a regular file", file=path, code="multiple-outputs-to-stream")
    textures = _create_collector(path, packed.space, report, store_image)
    outputs = _serialize_raw(packed, path, textures) if raw else _serialize_model(packed, path, textures)
    _commit_with_textures([*outputs, *create_extra_outputs()], textures, report, strict)


def _create_collector(
    path: Path, space: Space, report: Report, store_image: StoreImage | None = None
) -> TextureCollector:
    """Return a collector that gives encoded textures the row order of `space`."""
    convert_image = partial(orient_texture, uv_origin=space.uv_origin, diagnostics=report)
    return TextureCollector(path.parent, report, report.inputs, store_image, convert_image)


def _convert_scene(scene: Scene, path: Path, options: Options, report: Report) -> Scene | Packed:
    if get_output_format(path) == ".mpk":
        return pack(scene, options, report)
    if not (scene.mesh_count or scene.nodes.hierarchy or scene.rig):
        raise MeshpackError("the scene has no meshes", "Add a mesh with faces", code="no-meshes")
    scene = extract_root_motion(scene, options.root_motion, report)
    scene = convert_space(ensure_hierarchy(scene), resolve_space(options, scene.space))
    if get_named_attributes(options.layout) and scene.mesh_count:
        widths = get_required_attributes(scene)
        attributes = parse_layout(options.layout, widths).attributes
        layout_names = [attribute.name for attribute in attributes]
        warn_dropped_color_sets(scene, layout_names, report)
        warn_dropped_texture_attributes(scene, layout_names, report)
        scene = conform_attributes(
            scene, {attribute.name: widths.get(attribute.name, attribute.width) for attribute in attributes}
        )
    return scene


def _serialize_model(model: Scene | Packed, path: Path, textures: TextureCollector) -> list[Output]:
    """Return the outputs in commit order: a file follows the files that it references."""
    model = model.with_materials(textures.relocate_textures)
    if isinstance(model, Packed):
        return [Output(path, serialize_mpk(model), ".mpk")]
    from ..writers.mesh_json import serialize_mesh_json
    from ..writers.rig_json import serialize_rig_json
    from ..writers.scene_json import serialize_scene_json

    outputs, rig_file, scene_file = [], None, None
    if model.rig:
        rig_path = path.with_suffix(".rig.json")
        rig_file = rig_path.name
        outputs.append(Output(rig_path, serialize_rig_json(model), "rig JSON"))
    if model.nodes.hierarchy:
        scene_path = path.with_suffix(SCENE_FILE_SUFFIX)
        scene_file = scene_path.name
        outputs.append(Output(scene_path, serialize_scene_json(model, rig_file), "scene JSON"))
    return [*outputs, Output(path, serialize_mesh_json(model, rig_file, scene_file), "mesh JSON")]


def _serialize_raw(packed: Packed, path: Path, textures: TextureCollector) -> list[Output]:
    from ..analysis.describe import format_description

    if packed.rig or packed.morphs.names:
        cause = "--raw cannot store the model's skeleton, clips or morph targets"
        remedy = "Write an .mpk file (--no-raw), or export the model without --animation"
        raise MeshpackError(cause, remedy, code="raw-drops-animation")
    if packed.lods or packed.meshlets:
        cause, remedy = "--raw cannot store levels of detail or meshlets", "Write an .mpk file (--no-raw)"
        raise MeshpackError(cause, remedy, code="raw-drops-lods")
    if packed.is_compressed:
        cause = "--raw conflicts with --compress: raw buffers have no container"
        raise UsageError(
            cause, "Write an .mpk file (--no-raw), or pass --no-compress", code="raw-not-compressed"
        )
    packed = packed.with_materials(textures.relocate_textures)
    vertex_path, index_path, layout_path = get_raw_paths(path)
    return [
        Output(vertex_path, [packed.vertex_buffer.data]),
        Output(index_path, [packed.index_buffer]),
        Output(layout_path, [format_description(packed).encode()], "layout JSON"),
    ]


def _commit_with_textures(
    outputs: Sequence[Output], textures: TextureCollector, report: Report, strict: bool
) -> None:
    images = [Output(path, [data], "image") for path, data in textures.new_files.items()]
    # A file is committed after the images that it references.
    commit_outputs(sorted([*images, *outputs], key=lambda output: output.format != "image"), report, strict)
    report.outputs += textures.existing_files


def _format_totals(models: Sequence[Scene | Packed]) -> str:
    return format_geometry_summary(
        sum(len(model.mesh_names) for model in models),
        sum(model.triangle_count for model in models),
        sum(model.vertex_count for model in models),
    )
