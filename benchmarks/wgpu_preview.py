"""Render what `meshpack preview` renders, with the same flags, using wgpu. Prints the device name."""

import argparse

import PIL.Image

from meshpack.cli.render_flags import (
    add_render_arguments,
    get_camera_options,
    load_render_asset,
    resolve_render_options,
)
from meshpack.core.report import Report
from meshpack.render.asset import RenderAsset
from meshpack.render.camera import create_camera
from meshpack.render.frame_pose import FramePose
from meshpack.render.gpu.adapter import request_adapter
from meshpack.render.gpu.offscreen import render_offscreen
from meshpack.render.gpu.renderer import GpuRenderer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", required=True)
    add_render_arguments(parser, clip_help="Animation clip that poses the model")
    args = parser.parse_args()
    asset, camera_options = (
        load_render_asset(args, resolve_render_options(args, Report()), Report()),
        get_camera_options(args),
    )
    draw_list = asset.evaluate_pose(args.clip, args.time or 0.0)
    camera = create_camera([draw_list], camera_options)
    device = request_adapter().request_device_sync()
    posed_asset = RenderAsset(draw_list.packed, asset.textures)
    pose = FramePose(draw_list)
    image = render_offscreen(GpuRenderer(device, posed_asset), pose, camera, camera_options.size)
    PIL.Image.fromarray(image).save(args.output)
    print(device.adapter.info["device"])


if __name__ == "__main__":
    main()
