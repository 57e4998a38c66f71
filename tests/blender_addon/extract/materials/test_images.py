"""Export of external, packed, generated and unsaved images."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from blender_addon.export import export_scene
from blender_addon.extract.materials.png import encode_png
from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.material import Image
from tests.support.nodes import (
    add_plane,
    bake_material,
    bpy,
    create_image_file,
    create_material,
    decode_image,
    generate_noise,
    read_material,
    render_slot,
)


def create_textured_material(image, modify_color=lambda nodes, color: color):
    return create_material(lambda nodes: nodes.BsdfPrincipled(modify_color(nodes, nodes.add_texture(image))))


def invert_color(nodes, color):
    return nodes.Invert(1, color)


def snapshot_images():
    return [
        (image.name, image.source, image.filepath, image.is_dirty, image.file_format, len(image.packed_files))
        for image in bpy.data.images
    ]


def export_images(output_directory, **options):
    """Return the base color file of every mesh, and the report."""
    before, report = snapshot_images(), Report()
    output_directory.mkdir(exist_ok=True)
    export_scene(bpy.context, output_directory / "scene.json", Options(**options), report)
    assert snapshot_images() == before
    meshes = json.loads((output_directory / "scene.json").read_bytes()).values()
    names = [mesh["submeshes"][0]["material"]["textures"]["base_color"]["path"] for mesh in meshes]
    return [output_directory / name for name in names], report


def read_pixels(path):
    return decode_image(Image(path.name, path))


def set_pixels(image, pixels):
    image.pixels = (pixels[::-1] / 255).ravel().tolist()


def test_external_file_is_copied_unchanged(tmp_path):
    add_plane(create_textured_material(create_image_file(tmp_path / "写真 1.jpg", generate_noise()[..., :3])))
    [output_path], report = export_images(tmp_path / "out")
    assert (output_path.read_bytes(), output_path.suffix) == ((tmp_path / "写真 1.jpg").read_bytes(), ".jpg")
    assert tmp_path / "写真 1.jpg" in report.inputs
    assert not report.warnings


@pytest.mark.parametrize("suffix", [".png", ".tga"])
def test_packed_image_is_written(suffix, tmp_path):
    source = tmp_path / f"wood{suffix}"
    image = create_image_file(source)
    image.pack()
    content = source.read_bytes()
    source.write_bytes(b"modified after packing")
    add_plane(create_textured_material(image))
    [output_path], report = export_images(tmp_path / "out")
    assert (output_path.read_bytes(), report.warnings) == (content, [])


def test_generated_image_is_written(tmp_path):
    image = bpy.data.images.new("../Grid: 1", 16, 8)
    image.generated_type = "COLOR_GRID"
    add_plane(create_textured_material(image))
    [output_path], report = export_images(tmp_path / "out")
    assert (output_path.parent, report.warnings) == (tmp_path / "out", [])
    assert (read_pixels(output_path)[::-1].ravel() == np.round(np.multiply(image.pixels[:], 255))).all()


@pytest.mark.parametrize("source", ["file", "packed", "generated"])
def test_unsaved_pixels_are_exported_and_remain_unsaved(source, color_image, tmp_path):
    image = bpy.data.images.new("Canvas", 8, 8, alpha=True) if source == "generated" else color_image
    if source == "packed":
        image.pack()
    set_pixels(image, generate_noise(5))
    add_plane(create_textured_material(image))
    [output_path], _ = export_images(tmp_path / "out")
    assert (read_pixels(output_path) == generate_noise(5)).all()
    assert image.is_dirty
    assert image.pixels[0] == pytest.approx(generate_noise(5)[-1, 0, 0] / 255)
    assert (read_pixels(tmp_path / "color.png") == generate_noise()).all()


def test_unsaved_float_pixels_are_encoded_per_slot():
    image = bpy.data.images.new("Bake", 8, 8, float_buffer=True)
    image.pixels = [0.2, 0.2, 3, 1] * 64

    def build_nodes(nodes):
        color = nodes.add_texture(image)
        return nodes.BsdfPrincipled(
            Roughness=nodes.SeparateColor(color), Emission_Color=color, Emission_Strength=1
        )

    actual, warnings = bake_material(create_material(build_nodes))
    assert render_slot(actual, "emission")[0, 0] == pytest.approx((0.2, 0.2, 3), abs=0.005)
    assert render_slot(actual, "roughness") == pytest.approx(0.2, abs=0.005)
    assert not warnings


@pytest.mark.parametrize("modify_color", [lambda nodes, color: color, invert_color])
def test_missing_image_warning_has_the_path(modify_color, color_image, tmp_path):
    color_image.filepath = str(tmp_path / "absent" / "missing.png")
    add_plane(create_textured_material(color_image, modify_color))
    [texture_path], report = export_images(tmp_path / "out")
    assert (texture_path.name, texture_path.exists()) == ("missing.png", False)
    assert str(tmp_path / "absent" / "missing.png") in str(report.warnings[-1])
    assert tmp_path / "absent" / "missing.png" in report.inputs


def test_empty_image_is_omitted():
    image = bpy.data.images.new("Empty", 1, 1)
    image.source = "FILE"
    actual, [warning] = read_material(create_textured_material(image))
    assert not actual.textures
    assert (warning.code, warning.place) == ("image-empty", "image 'Empty'")


def test_images_in_the_output_directory_are_not_overwritten(color_image, tmp_path):
    add_plane(create_textured_material(color_image))
    add_plane(
        create_textured_material(create_image_file(tmp_path / "other" / "color.png", generate_noise(3)))
    )
    content = (tmp_path / "color.png").read_bytes()
    (first, second), _ = export_images(tmp_path)
    assert (tmp_path / "color.png").read_bytes() == first.read_bytes() == content
    assert (read_pixels(second) == generate_noise(3)).all()


@pytest.mark.parametrize("modify_color", [lambda nodes, color: color, invert_color])
def test_image_is_unloaded_after_reading(modify_color, color_image):
    assert bake_material(create_textured_material(color_image, modify_color))[0].textures
    assert not color_image.has_data


def test_baked_image_is_shared_and_deterministic(color_image, tmp_path):
    add_plane(create_textured_material(color_image, invert_color))
    add_plane(create_textured_material(color_image, invert_color))
    add_plane(create_textured_material(color_image, lambda nodes, color: nodes.Invert(0.9, color)))
    (first, second, third), report = export_images(tmp_path / "one")
    assert first == second != third
    assert tmp_path / "color.png" in report.inputs
    repeated, _ = export_images(tmp_path / "two")
    assert [path.name for path in repeated] == [first.name, first.name, third.name]


@pytest.mark.parametrize("stored_path", ["//maps/wood.png", "//maps\\wood.png", "//absent/../maps/wood.png"])
def test_linked_image_path_is_relative_to_its_library(stored_path, tmp_path):
    library = tmp_path / "library" / "wood.blend"
    image = create_image_file(library.parent / "maps" / "wood.png")
    create_textured_material(image).use_fake_user = True
    image.filepath_raw = stored_path
    bpy.ops.wm.save_as_mainfile(filepath=str(library), relative_remap=False)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    with bpy.data.libraries.load(str(library), link=True, relative=True) as (_, linked):
        linked.materials = ["Paint"]
    assert (
        read_material(linked.materials[0])[0].textures[0].image.path == library.parent / "maps" / "wood.png"
    )


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(("token", "names"), [("<UDIM>", ("1001", "1002")), ("<UVTILE>", ("u1_v1", "u2_v1"))])
def test_first_udim_tile_is_exported_without_baking(token, names, is_packed, tmp_path):
    for seed, name in enumerate(names):
        PIL.Image.fromarray(generate_noise(seed)).save(tmp_path / f"skin.{name}.png")
    bpy.ops.image.open(filepath=str(tmp_path / f"skin.{names[0]}.png"), use_udim_detecting=True)
    [image] = bpy.data.images
    assert token in image.filepath
    if is_packed:
        image.pack()
    add_plane(create_textured_material(image))
    [output_path], report = export_images(tmp_path / "out", bake_materials=False)
    assert (read_pixels(output_path) == generate_noise(0)).all()
    assert [warning.code for warning in report.warnings] == ["udim-unsupported"]


def test_referenced_sequence_frame_is_exported(tmp_path):
    image = create_image_file(tmp_path / "fire_0003.png")
    shutil.copy(tmp_path / "fire_0003.png", tmp_path / "fire_0004.png")
    image.source = "SEQUENCE"
    actual, [warning] = read_material(create_textured_material(image))
    assert actual.textures[0].image.path == tmp_path / "fire_0003.png"
    assert warning.code == "image-partially-exported"


def test_movie_frame_is_exported_as_png(tmp_path):
    scene = bpy.context.scene
    scene.sequence_editor_create()
    strips = getattr(scene.sequence_editor, "strips", None)
    strips = scene.sequence_editor.sequences if strips is None else strips
    create_image_file(tmp_path / "red.png", np.full((32, 32, 3), (200, 0, 0), np.uint8))
    strips.new_image("Red", str(tmp_path / "red.png"), 1, 1)
    scene.frame_end, scene.render.resolution_x, scene.render.resolution_y = 1, 32, 32
    if bpy.app.version >= (5, 0):
        scene.render.image_settings.media_type = "VIDEO"
    scene.render.image_settings.file_format, scene.render.ffmpeg.format = "FFMPEG", "MPEG4"
    scene.render.filepath, scene.view_settings.view_transform = str(tmp_path / "film.mp4"), "Standard"
    bpy.ops.render.render(animation=True)
    actual, [warning] = read_material(
        create_textured_material(bpy.data.images.load(str(tmp_path / "film.mp4")))
    )
    assert decode_image(actual.textures[0].image)[16, 16].tolist() == pytest.approx((200, 0, 0, 255), abs=20)
    assert (warning.code, warning.place) == ("image-partially-exported", "image 'film.mp4'")


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3, 4]))))
def test_pillow_decodes_the_encoded_png(pixels):
    expected = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGBA")
    assert (decode_image(Image("", data=encode_png(pixels))) == np.asarray(expected)).all()
