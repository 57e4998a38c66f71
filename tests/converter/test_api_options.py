"""The Python API's keyword options: their static types, and the refusal of those that a call would ignore."""

from types import UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pytest
from PIL import Image

import meshpack
from meshpack.core.options import MAX_TEXTURE_SIZE, OPTIONS, OPTIONS_BY_NAME, TEXTURES, get_option_names
from meshpack.readers.mpk import read_mpk
from tests.support import requirements
from tests.support.command import expect_error, run_in_process
from tests.support.meshes import make_grid, make_scene
from tests.support.textures import make_gradient

KEYWORD_OPTIONS = (*OPTIONS, TEXTURES, MAX_TEXTURE_SIZE)
SCENE = make_scene(make_grid(2, 2))
CALLS = {
    "load": meshpack.load,
    "validate": meshpack.validate,
    "pack": lambda _, **options: meshpack.pack(SCENE, **options),
    "save": lambda path, **options: meshpack.save(SCENE, path, **options),
    "save_packed": lambda path, **options: meshpack.save(meshpack.pack(SCENE), path, **options),
}


def list_type_members(annotation):
    """Return the classes and literal values of a union."""
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    if get_origin(annotation) in (Union, UnionType):
        return {member for argument in get_args(annotation) for member in list_type_members(argument)}
    return {annotation}


@pytest.fixture
def textured_obj(tmp_path):
    Image.fromarray(np.ascontiguousarray(make_gradient(16, 16)[..., :3])).save(tmp_path / "wood.png")
    (tmp_path / "a.mtl").write_text("newmtl Wood\nmap_Kd wood.png\n")
    vertices = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\n"
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{vertices}usemtl Wood\nf 1/1 2/2 3/3\n")
    return tmp_path / "a.obj"


def test_typed_options_have_the_names_of_the_option_table():
    load_names = get_option_names("scene", "vertices", "diagnostics", "assets", "blender") | {"preset"}
    pack_names = get_option_names("space", "vertices", "binary", "diagnostics")
    assert load_names | pack_names == set(OPTIONS_BY_NAME)
    assert meshpack.LoadOptions.__optional_keys__ == load_names
    assert meshpack.PackOptions.__optional_keys__ == pack_names
    assert meshpack.SaveOptions.__optional_keys__ == pack_names | {"textures", "max_texture_size"}


def test_typed_options_have_the_types_of_the_option_table():
    annotations = get_type_hints(meshpack.LoadOptions) | get_type_hints(meshpack.SaveOptions)
    for option in KEYWORD_OPTIONS:
        expected = {option.kind}
        if option.choices:
            expected = {*option.choices, *map(str.lower, option.choices)}
            expected |= {int(choice) for choice in option.choices if choice.isdigit()}
        if option.allows_off:
            expected |= {"off", "OFF"}
        if option.default is None:
            expected.add(type(None))
        if option.metavar in ("DIR", "PATH"):
            expected = list_type_members(get_type_hints(meshpack.load)["path"])
        assert list_type_members(annotations[option.name]) == expected, option.name


def test_manual_lists_every_option():
    page = (requirements.ROOT / "docs/python.md").read_text("utf-8")
    assert [option.name for option in KEYWORD_OPTIONS if f"`{option.name}`" not in page] == []


@pytest.mark.parametrize(
    ("call", "file_name", "options", "expected_remedy"),
    [
        ("load", "a.blend", {"target": "d3d"}, "pack()"),
        ("load", "a.blend", {"asset_root": "."}, ".obj"),
        ("load", "a.blend", {"joints": "all"}, "animation=True"),
        ("load", "a.blend", {"bake_size": 64, "bake_materials": False}, "bake_materials=True"),
        ("load", "a.fbx", {"scripts": True}, ".blend"),
        ("load", "a.obj", {"bake_size": 64}, ".blend"),
        ("load", "a.obj", {"preset": "release"}, "pack()"),
        ("load", "a.json", {"layout": "position"}, "pack()"),
        ("load", "a.GLB", {"collection": "Props"}, ".blend"),
        ("load", "a.mpk", {"animation": True}, ".glb"),
        ("validate", "a.json", {"lods": 2}, "pack()"),
        ("validate", "a.obj", {"asset_root": "."}, "load()"),
        ("pack", "", {"animation": True}, "load()"),
        ("pack", "", {"textures": "dds"}, "save()"),
        ("save", "a.mpk", {"transforms": "instance"}, "load()"),
        ("save", "a.json", {"compress": True}, ".mpk"),
        ("save", "a.json", {"max_texture_size": 8}, ".mpk"),
        ("save_packed", "a.mpk", {"target": "d3d"}, "pack()"),
        ("save_packed", "a.mpk", {"preset": "release"}, "pack()"),
        ("save_packed", "a.json", {"scale": 2}, "pack()"),
    ],
)
def test_ignored_option_is_refused(call, file_name, options, expected_remedy, tmp_path):
    with expect_error("inapplicable-option") as raised:
        CALLS[call](tmp_path / file_name, **options)
    (error,) = raised.value.faults
    assert error.place == next(iter(options)) and expected_remedy in error.remedy
    assert not list(tmp_path.iterdir())


def test_default_values_are_accepted_by_every_call(tmp_path):
    defaults = {option.name: option.default for option in KEYWORD_OPTIONS}
    defaults |= {"transforms": "bake", "influences": 4, "clip_tolerance": "off", "textures": "copy"}
    meshpack.save(SCENE, tmp_path / "a.json", **defaults)
    scene = meshpack.load(tmp_path / "a.json", **defaults)
    del defaults["scene"]  # It is the name of the first parameter of pack().
    packed = meshpack.pack(scene, **defaults)
    meshpack.save(packed, tmp_path / "a.mpk", **defaults)
    assert meshpack.load(tmp_path / "a.mpk").triangle_count == SCENE.triangle_count


def test_preset_applies_in_part_and_yields_to_an_explicit_default():
    assert meshpack.pack(SCENE, preset="release").is_compressed
    assert not meshpack.pack(SCENE, preset="release", compress=False).is_compressed


def test_unknown_option_gives_the_closest_name():
    with expect_error("unknown-option") as raised:
        meshpack.pack(SCENE, taget="d3d")
    assert "'target'" in raised.value.faults[0].remedy


@pytest.mark.parametrize("options", [{"textures": "png"}, {"max_texture_size": -1}], ids=str)
def test_invalid_texture_option_is_refused(options, tmp_path):
    with expect_error("invalid-option-value"):
        meshpack.save(SCENE, tmp_path / "a.mpk", **options)


@pytest.mark.parametrize(("textures", "extension"), [("copy", ".png"), ("dds", ".dds")])
def test_save_converts_textures_as_the_command_does(textures, extension, textured_obj, tmp_path):
    if textures == "dds":
        requirements.require_module("ispc_texcomp")
    flags = "--textures", textures, "--max-texture-size", 8
    run_in_process("pack", textured_obj, "-o", tmp_path / "cli/a.mpk", *flags)
    scene = meshpack.load(textured_obj)
    for directory, model in (("scene", scene), ("packed", meshpack.pack(scene))):
        meshpack.save(model, tmp_path / directory / "a.mpk", textures=textures, max_texture_size=8)
        actual, expected = (
            {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}
            for name in (directory, "cli")
        )
        assert actual == expected
    image_path = read_mpk(tmp_path / "packed/a.mpk").materials[0].textures[0].image.path
    with Image.open(image_path) as image:
        assert (image_path.suffix, image.size) == (extension, (8, 8))
