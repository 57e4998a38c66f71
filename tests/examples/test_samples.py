"""The Direct3D 12 and Vulkan samples. tests/converter/codegen/image_comparison compares them with Blender."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as PillowImage

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.kernels.color import decode_srgb
from meshpack.model.material import BLENDED, Image, Material, RenderState, Texture
from meshpack.model.mesh import Instances
from meshpack.pipeline.convert import save_scene
from tests.support import requirements, samples
from tests.support.command import run_meshpack
from tests.support.compilers import require_meshoptimizer, run_program
from tests.support.meshes import make_grid, make_scene

LAYOUT = "position:unorm16x4|normal:unorm10-10-10-2,tangent:snorm8x4|uv1:float16x2,color:unorm8x4,uv"
RED, GREEN, BLUE, BACKGROUND = *np.eye(3), np.full(3, 0.25)


@pytest.fixture(params=samples.APIS)
def api(request):
    return request.param


@pytest.fixture
def program(api, tmp_path):
    return samples.get_program(api, LAYOUT, tmp_path.parent)


@pytest.fixture
def render(program, tmp_path):
    """Return a function that renders meshes to a linear RGB image."""

    def render_meshes(*meshes, **options):
        save_scene(make_scene(*meshes), tmp_path / "a.mpk", Options(layout=LAYOUT, **options), Report())
        return decode_pixels(samples.render_file(program, tmp_path / "a.mpk"))

    return render_meshes


def decode_pixels(pixels):
    return decode_srgb((pixels / 255).astype(np.float32))


def make_quad(material, depth=0.0, grid_size=2, **fields):
    """Return a unit square that faces the camera, at y = `depth`."""
    grid = make_grid(grid_size, grid_size, name=f"{material.name} {depth}", material=material, **fields)
    x, z = grid.attributes["uv"].T
    attributes = {
        "position": np.column_stack([x, x * 0 + depth, z]),
        "normal": np.tile([0, -1, 0], (len(x), 1)),
    }
    return replace(
        grid, attributes=grid.attributes | {k: v.astype(np.float32) for k, v in attributes.items()}
    )


def make_emissive_material(color, alpha=1.0, **fields):
    return Material(str(color), (0, 0, 0, alpha), emission=tuple(color), **fields)


def write_texture(slot, pixels, directory, **fields):
    PillowImage.fromarray(np.array(pixels, np.uint8)).save(directory / f"{slot}.png")
    return Texture(slot, Image(f"{slot}.png", directory / f"{slot}.png"), **fields)


def assert_colors(image, *expected):
    """Check pixels 200 columns apart, from left to right, centered on the image."""
    columns = 512 + 200 * (np.arange(len(expected)) - (len(expected) - 1) / 2)
    np.testing.assert_allclose(image[288, columns.astype(int)], expected, atol=0.015)


def test_blended_instances_are_sorted_back_to_front(render):
    matrices = np.tile(np.eye(4, dtype=np.float32), (2, 1, 1))
    matrices[:, 1, 3] = 0, 0.2
    red_instances = make_quad(
        make_emissive_material(RED, 0.5, render_state=BLENDED), instances=Instances(("Near", "Far"), matrices)
    )
    expected = BLUE
    for color in (RED, GREEN, RED):
        expected = (expected + color) / 2
    image = render(
        red_instances,
        make_quad(make_emissive_material(GREEN, 0.5, render_state=BLENDED), 0.1),
        make_quad(make_emissive_material(BLUE), 0.3),
    )
    assert_colors(image, expected)


@pytest.mark.parametrize(
    ("near", "far", "expected"),
    [({}, {}, RED), ({"depth_write": False}, {}, GREEN), ({}, {"depth_test": False}, GREEN)],
)
def test_depth_states(near, far, expected, render):
    first = make_quad(make_emissive_material(RED, render_state=RenderState(**near)))
    assert_colors(
        render(first, make_quad(make_emissive_material(GREEN, render_state=RenderState(**far)), 0.1)),
        expected,
    )


@pytest.mark.parametrize("winding", ["cw", "ccw"])
@pytest.mark.parametrize(("face_culling", "expected"), [(True, BACKGROUND), (False, RED)])
def test_a_back_face_is_drawn_only_without_culling(face_culling, expected, winding, render):
    front = make_quad(make_emissive_material(RED, render_state=RenderState(face_culling=face_culling)))
    assert_colors(render(replace(front, indices=front.indices[::-1].copy()), winding=winding), expected)


@pytest.mark.parametrize(("color_set", "expected"), [(0, RED), (-1, RED + GREEN), (1, RED + GREEN)])
def test_unlit_material_uses_only_its_color_set(color_set, expected, render):
    material = Material(base_color=(1, 1, 0, 1), unlit=True, color_set=color_set)
    assert_colors(render(make_quad(material, color=[[1, 0, 1, 1]] * 4)), expected)


def test_occlusion_scales_the_ambient_term(render, tmp_path):
    occlusion = write_texture("occlusion", [[[255, 0, 255]]], tmp_path, channel="g")
    unoccluded = render(make_quad(Material()))[288, 512]
    assert_colors(render(make_quad(Material(textures=(occlusion,)))), unoccluded - 0.25)


def test_alpha_test_uses_the_texture_channel_uv_set_and_transform(render, tmp_path):
    pixels = [[[255, 0, 255, 255], [0, 255, 0, 0]]]
    mask = write_texture(
        "alpha", pixels, tmp_path, channel="g", uv_set=1, filter="nearest", transform=(0, 1, 0, 1, 0, 0)
    )
    mesh = make_quad(
        make_emissive_material(RED, alpha_cutoff=0.5, textures=(mask,)),
        uv1=make_grid(2, 2).attributes["uv"][:, ::-1],
    )
    assert_colors(render(mesh, target="d3d"), BACKGROUND, RED)


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        ("repeat", (RED, GREEN)),
        ("mirror", (GREEN, RED)),
        ("clamp", (GREEN, GREEN)),
        ("border", (RED * 0,) * 2),
    ],
)
def test_wrap_modes(wrap, expected, render, tmp_path):
    fields = {"wrap": wrap, "filter": "nearest", "transform": (1, 0, 1, 0, 1, 0)}
    two_texels = write_texture("emission", [[RED * 255, GREEN * 255]], tmp_path, **fields)
    assert_colors(render(make_quad(make_emissive_material([1, 1, 1], textures=(two_texels,)))), *expected)


@pytest.mark.parametrize("index", ["16", "32"])
def test_mesh_beyond_the_16_bit_index_range_matches_a_small_mesh(index, render):
    is_different = render(make_quad(make_emissive_material(RED), grid_size=260), index=index) != render(
        make_quad(make_emissive_material(RED))
    )
    assert is_different.mean() < 1e-4


@pytest.mark.parametrize("container", ["dds", "ktx2"])
def test_gpu_textures_match_their_sources_and_have_mipmaps(container, program, tmp_path):
    requirements.require_module("ispc_texcomp")
    v, u = np.mgrid[0:1:50j, 0:1:70j]
    vectors = np.dstack([u - 0.5, 0.6 * np.sin(6 * v), np.ones_like(u)])
    normals = vectors / np.linalg.norm(vectors, axis=2, keepdims=True) * 127.5 + 128
    stripes = np.tile([[0], [255]], (32, 64, 3))
    textures = (
        write_texture("base_color", np.dstack([u, v, u * 0]) * 255, tmp_path, wrap="clamp"),
        write_texture("normal", normals, tmp_path, wrap="clamp"),
    )
    minified = write_texture("emission", stripes.reshape(64, 64, 3), tmp_path, transform=(99, 0, 0, 0, 99, 0))
    material = Material(emission=(0, 0, 1), textures=(*textures, minified))
    save_scene(make_scene(make_quad(material)), tmp_path / "a.json", Options(), Report())
    images = {}
    for mode in ("copy", container):
        run_meshpack(
            "pack",
            tmp_path / "a.json",
            "-o",
            tmp_path / mode / "a.mpk",
            "--layout",
            LAYOUT,
            "--textures",
            mode,
        )
        images[mode] = decode_pixels(samples.render_file(program, tmp_path / mode / "a.mpk"))[
            150:400, 420:600
        ]
    assert len(list((tmp_path / container).rglob(f"*.{container}"))) == 3
    assert np.abs(images["copy"] - images[container])[..., :2].max() < 0.03 < images[container][..., 1].std()
    assert np.abs(images[container][..., 2] - 0.5).max() < 0.05 < images["copy"][..., 2].std()

    for path in (tmp_path / container).rglob(f"*.{container}"):
        path.write_bytes(path.read_bytes()[:-1])
    assert (
        run_program(program, tmp_path / container / "a.mpk", tmp_path / "a.png").stderr.count(b"truncated")
        == 3
    )


def test_compression_option_reads_compressed_and_uncompressed_files(tmp_path):
    settings = "-DCOMPRESSION=ON", f"-DCMAKE_PREFIX_PATH={require_meshoptimizer()}", f"-DLAYOUT={LAYOUT}"
    program = samples.build_sample("vulkan", tmp_path / "build", *settings, "-DASSETS=")
    scene = make_scene(make_quad(make_emissive_material(RED), grid_size=20))
    for compress in (False, True):
        path = tmp_path / f"{compress}.mpk"
        save_scene(scene, path, Options(layout=LAYOUT, compress=compress), Report())
        assert_colors(decode_pixels(samples.render_file(program, path)), RED)


def test_compressed_file_error_names_the_compression_option(program, tmp_path):
    scene = make_scene(make_quad(Material(), grid_size=20))
    save_scene(scene, tmp_path / "a.mpk", Options(layout=LAYOUT, compress=True), Report())
    result = run_program(program, tmp_path / "a.mpk", tmp_path / "a.png", status=1)
    assert b"-DCOMPRESSION=ON" in result.stderr


def test_missing_texture_is_skipped_with_a_warning(render, program, tmp_path):
    render(
        make_quad(
            make_emissive_material(RED, textures=(write_texture("emission", [[BLUE * 255]], tmp_path),))
        )
    )
    for path in tmp_path.glob("emission*"):
        path.unlink()
    assert b"texture emission" in run_program(program, tmp_path / "a.mpk", tmp_path / "a.png").stderr
    assert_colors(decode_pixels(samples.render_file(program, tmp_path / "a.mpk")), RED)


def test_layout_without_normals_is_flat_shaded(api, render, tmp_path):
    expected = render(make_quad(Material()))[288, 512]
    for target in ("d3d", "opengl"):
        save_scene(
            make_scene(make_quad(Material())),
            tmp_path / "b.mpk",
            Options(layout="position", target=target),
            Report(),
        )
        assert_colors(
            decode_pixels(
                samples.render_file(samples.get_program(api, "position", tmp_path.parent), tmp_path / "b.mpk")
            ),
            expected,
        )


def test_missing_mismatched_and_truncated_files_are_rejected(program, tmp_path):
    path, output = tmp_path / "a.mpk", tmp_path / "a.png"
    assert b"a.mpk" in run_program(program, path, output, status=1).stderr
    save_scene(
        make_scene(make_grid(2, 2)), path, Options(layout=LAYOUT.replace("unorm16", "snorm16")), Report()
    )
    assert b"layout mismatch" in run_program(program, path, output, status=1).stderr
    path.write_bytes(path.read_bytes()[:-16])
    assert b"truncated" in run_program(program, path, output, status=1).stderr
    assert not output.exists()


def test_default_build_packs_and_renders_the_rocket(api, tmp_path):
    requirements.require_module("bpy")
    program = samples.build_sample(api, tmp_path / "a build")
    image = samples.render_file(program, tmp_path / "a build" / "assets" / "rocket.mpk")
    assert 0.03 < (image != image[0, 0]).any(axis=2).mean() < 0.5
    assert len(np.unique(image.reshape(-1, 3), axis=0)) > 500


def test_direct3d_12_sample_cross_compiles_for_windows(tmp_path):
    stb = shutil.copytree(requirements.require_path("/usr/include/stb"), tmp_path / "stb")
    compiler = f"-DCMAKE_CXX_COMPILER={requirements.require_tool('x86_64-w64-mingw32-g++')}"
    samples.build_sample(
        "d3d12",
        tmp_path / "build",
        "-DCMAKE_SYSTEM_NAME=Windows",
        compiler,
        f"-DSTB_FOLDER={stb}",
        "-DASSETS=",
    )
    assert b"d3d12.dll" in (tmp_path / "build" / "draw.exe").read_bytes()
