"""`meshpack preview`"""

import argparse
import io
from dataclasses import replace
from functools import partial
from pathlib import Path

import PIL.Image

from ..core.diagnostics import UsageError, attach_error_path
from ..core.progress import report_stage
from ..core.report import Report
from ..kernels.arrays import Bytes
from ..model.packed import Packed
from ..packing.lods.select import select_lod
from ..pipeline.outputs import Output, commit_outputs
from ..render.asset import RenderAsset
from ..render.camera import CameraOptions, FramingTarget, create_camera
from ..render.lod_views import LODS_VIEW, MESHLETS_VIEW, color_meshlets, render_level_grid
from ..render.node_camera import create_node_camera
from ..render.node_overlay import NodeOverlay
from ..render.node_space import compute_node_bounds
from ..render.projection import Viewpoint
from ..render.software.debug import DEBUG_VIEWS
from ..render.software.material_views import MATERIAL_VIEWS
from ..render.software.renderer import BACKGROUND_SRGB8, render_image
from .render_flags import add_render_arguments, get_camera_options, load_render_asset, resolve_render_options

NODES_VIEW = "nodes"
_DEFAULT_LEVEL_COUNT = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.png", help="Output image")
    parser.add_argument(
        "--show",
        type=str.lower,
        choices=[*DEBUG_VIEWS, *MATERIAL_VIEWS, NODES_VIEW, LODS_VIEW, MESHLETS_VIEW],
        help="Render a debug view of the geometry, one material input, the nodes, the levels or the meshlets",
    )
    add_render_arguments(parser, clip_help="Animation clip that poses the model")


def run(args: argparse.Namespace, report: Report) -> None:
    if args.output.suffix.lower() != ".png":
        cause = f"unsupported output extension '{args.output.suffix}': expected .png"
        raise UsageError(cause, "Change --output", file=args.output, code="unsupported-output-format")
    camera_options = get_camera_options(args)
    options = resolve_render_options(args, report, uses_nodes=args.show == NODES_VIEW)
    if args.show == LODS_VIEW:
        options = replace(options, lods=options.lods or _DEFAULT_LEVEL_COUNT)
    options = replace(options, meshlets=args.show == MESHLETS_VIEW)
    asset = load_render_asset(args, options, report, keeps_levels=True)
    with attach_error_path(args.input), report_stage("Rendering"):
        image = _render_preview(asset, args, camera_options)
    if (image == BACKGROUND_SRGB8).all():
        remedy = "Change --yaw or --pitch, or use --show backfaces to render culled faces"
        if args.camera is not None:
            remedy = "Check the camera's direction and clip distances with --show nodes"
        if not len(asset.packed.draw_records):
            remedy = "Use --show nodes, because the file has no mesh"
            if asset.packed.rig and not asset.packed.nodes:
                remedy = "Preview a model, and pass this clip library as --clips"
        report.warn("no geometry is visible from the camera", remedy, file=args.input, code="empty-image")
    png = io.BytesIO()
    PIL.Image.fromarray(image).save(png, "PNG")
    commit_outputs([Output(args.output, [png.getvalue()], "image")], report, options.strict)
    report.notes.append(f"{args.output}: {select_lod(asset.packed, args.lod).summary}")


def _render_preview(asset: RenderAsset, args: argparse.Namespace, camera_options: CameraOptions) -> Bytes:
    """The camera frames level 0, so that images of different levels can be compared."""
    shows_nodes, time = args.show == NODES_VIEW, args.time or 0.0
    bounds = compute_node_bounds(asset.packed) if shows_nodes else None
    draw_list = asset.evaluate_pose(args.clip, time, bounds)
    overlay = NodeOverlay(draw_list) if shows_nodes else None

    def render_model(packed: Packed, size: tuple[int, int], debug_view: str | None) -> Bytes:
        camera: Viewpoint
        if args.camera is None:
            targets: list[FramingTarget] = [draw_list, overlay] if overlay else [draw_list]
            camera = create_camera(targets, replace(camera_options, size=size))
        else:
            camera = create_node_camera(draw_list, args.camera)
        draws = draw_list
        if packed is not asset.packed:
            draws = replace(asset, packed=packed).evaluate_pose(
                args.clip, time, bounds or draw_list.packed.bounds
            )
        image = render_image(draws, asset.textures, camera, size, debug_view)
        if overlay:
            overlay.draw_over(image, camera)
        return image

    size = camera_options.size
    if args.camera is not None and "size" not in args:
        size = create_node_camera(draw_list, args.camera).compute_image_size(max(size))
    if args.show == LODS_VIEW:
        return render_level_grid(asset.packed, size, partial(render_model, debug_view="wireframe"))
    level = select_lod(asset.packed, args.lod)
    if args.show == MESHLETS_VIEW:
        return render_model(color_meshlets(level), size, None)
    return render_model(level, size, None if shows_nodes else args.show)
