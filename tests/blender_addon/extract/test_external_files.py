"""The files that evaluation reads are dependencies, and are reported when they are missing."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from blender_addon.extract.external_files.collector import collect_external_files
from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from tests.support.blender import add_collection, add_object, add_primitive, bpy
from tests.support.command import run_meshpack

requires_import_nodes = pytest.mark.skipif(bpy.app.version < (4, 5), reason="Import nodes need Blender 4.5")
TRIANGLE_OBJ = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


@pytest.fixture
def cube(tmp_path):
    """A cube in a saved file, so that '//' is `tmp_path`."""
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    return add_primitive("cube")


def collect_files(collection=None, **options):
    """Return the dependencies, and the names of those that are reported as missing."""
    diagnostics, dependencies = Diagnostics(), []
    bpy.context.view_layer.update()
    collect_external_files(bpy.context, Options(**options), collection, diagnostics, dependencies)
    assert {warning.code for warning in diagnostics.warnings} <= {"dependency-missing"}
    causes = "\n".join(warning.cause for warning in diagnostics.warnings)
    return dependencies, [path.name for path in dependencies if f"'{path}'" in causes]


def create_image(path, source="FILE"):
    image = bpy.data.images.new("Height", 1, 1)
    image.source, image.filepath = source, path
    return image


def add_displacement(obj, path, source="FILE"):
    modifier = obj.modifiers.new("Displace", "DISPLACE")
    modifier.texture = bpy.data.textures.new("Height", "IMAGE")
    modifier.texture.image = create_image(path, source)
    return modifier


def create_node_tree(node_type):
    """Return a geometry node tree with a string input, and its node that is linked to the output."""
    tree = bpy.data.node_groups.new("Tree", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    tree.interface.new_socket("Path", socket_type="NodeSocketString")
    tree.nodes.new("NodeGroupInput")
    node, output = tree.nodes.new(node_type), tree.nodes.new("NodeGroupOutput")
    if node_type == "GeometryNodeBake" and not node.bake_items:
        node.bake_items.new("GEOMETRY", "Geometry")
    if node.outputs:
        tree.links.new(node.outputs[0], output.inputs[0])
    return tree, node


def add_nodes_modifier(obj, tree):
    modifier = obj.modifiers.new("Nodes", "NODES")
    modifier.node_group = tree
    return modifier


def reopen_file():
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()


def test_modifier_paths_match_the_list_of_blender(cube, tmp_path):
    add_displacement(cube, "//height.png")
    cube.modifiers.new("Cache", "MESH_CACHE").filepath = "//wave.pc2"
    (tmp_path / "wave.pc2").touch()
    dependencies, missing = collect_files()
    assert list(map(str, dependencies)) == sorted(bpy.utils.blend_paths(absolute=True))
    assert missing == ["height.png"]


@pytest.mark.parametrize("reason", ["hidden", "unrendered", "unselected", "disabled", "other_collection"])
def test_files_of_unexported_data_are_ignored(reason, cube):
    modifier = add_displacement(cube, "//height.png")
    assert collect_files()[1] == ["height.png"]
    cube.hide_render, modifier.show_viewport = reason == "unrendered", reason != "disabled"
    cube.select_set(False)
    cube.hide_set(reason == "hidden")
    collection = add_collection("Empty") if reason == "other_collection" else None
    assert collect_files(collection, use_selection=reason == "unselected") == ([], [])


def test_render_modifiers_select_the_files(cube):
    add_displacement(cube, "//render.png").show_viewport = False
    add_displacement(cube, "//viewport.png").show_render = False
    assert collect_files(render_modifiers=True)[1] == ["render.png"]
    assert collect_files(render_modifiers=False)[1] == ["viewport.png"]


def test_hidden_operand_is_traversed_and_reference_image_is_not(cube):
    cutter = add_primitive("cube", "Cutter")
    add_displacement(cutter, "//height.png")
    cutter.hide_render = True
    cube.modifiers.new("Cut", "BOOLEAN").object = cutter
    cube.parent = add_object("Reference", empty_display_type="IMAGE")
    cube.parent.data = create_image("//reference.png")
    assert collect_files()[1] == ["height.png"]


def test_every_udim_tile_is_a_dependency(cube, tmp_path):
    image = add_displacement(cube, "//height.<UDIM>.png", "TILED").texture.image
    image.tiles.new(1012)
    Image.new("L", (1, 1)).save(tmp_path / "height.1001.png")
    assert collect_files() == (
        [tmp_path / "height.1001.png", tmp_path / "height.1012.png"],
        ["height.1012.png"],
    )


def test_sequence_requires_the_current_frame(cube, tmp_path):
    for frame in (1, 2):
        Image.new("L", (1, 1)).save(tmp_path / f"wave_{frame:03}.png")
    user = add_displacement(cube, "//wave_001.png", "SEQUENCE").texture.image_user
    user.frame_start, user.frame_duration, user.frame_offset = 1, 3, 0
    assert collect_files() == ([tmp_path / f"wave_00{frame}.png" for frame in (1, 2, 3)], [])
    bpy.context.scene.frame_set(7)
    assert collect_files()[1] == ["wave_003.png"]


def test_font_and_volume(cube):
    text = add_object("Sign", bpy.data.curves.new("Sign", "FONT"))
    assert collect_files() == ([], [])
    font_path = next(Path(bpy.utils.system_resource("DATAFILES", path="fonts")).glob("DejaVu*"))
    text.data.font = bpy.data.fonts.load(str(font_path))
    text.data.font.filepath = "//sign.ttf"
    volume = add_object("Smoke", bpy.data.volumes.new("Smoke"))
    volume.data.filepath = "//smoke.vdb"
    assert collect_files()[1] == ["sign.ttf"]
    cube.modifiers.new("Surface", "VOLUME_TO_MESH").object = volume
    assert collect_files()[1] == ["sign.ttf", "smoke.vdb"]


def test_cache_sequence_requires_the_current_frame(cube, tmp_path):
    (tmp_path / "wave_08.abc").touch()
    bpy.ops.cachefile.open(filepath=str(tmp_path / "wave_08.abc"))
    [cache_file] = bpy.data.cache_files
    cache_file.is_sequence = True
    cube.modifiers.new("Cache", "MESH_SEQUENCE_CACHE").cache_file = cache_file
    assert collect_files() == ([tmp_path / f"wave_0{frame}.abc" for frame in (1, 8, 9)], ["wave_01.abc"])


@pytest.mark.skipif(bpy.app.version < (4, 4), reason="The bpy module exposes its USD bindings from 4.4")
def test_usd_cache_and_its_sublayers(cube, tmp_path):
    (tmp_path / "shot.usda").write_text("#usda 1.0\n(subLayers = [@./base.usda@, @./lost.usda@])\n")
    (tmp_path / "base.usda").write_text("#usda 1.0\n")
    bpy.ops.cachefile.open(filepath=str(tmp_path / "shot.usda"))
    assert collect_files() == ([], [])
    cube.modifiers.new("Cache", "MESH_SEQUENCE_CACHE").cache_file = bpy.data.cache_files[0]
    assert collect_files() == (
        [tmp_path / f"{stem}.usda" for stem in ("base", "lost", "shot")],
        ["lost.usda"],
    )


def test_library_of_a_material(cube, tmp_path):
    bpy.data.libraries.write(str(tmp_path / "paints.blend"), {bpy.data.materials.new("Paint")})
    with bpy.data.libraries.load(str(tmp_path / "paints.blend"), link=True) as (_, linked):
        linked.materials = ["Paint"]
    assert collect_files() == ([], [])
    cube.data.materials.append(linked.materials[0])
    assert collect_files() == ([tmp_path / "paints.blend"], [])
    (tmp_path / "paints.blend").unlink()
    reopen_file()
    assert collect_files()[1] == ["paints.blend"]


def test_baked_point_cache(cube, tmp_path):
    point_cache = cube.modifiers.new("Cloth", "CLOTH").point_cache
    point_cache.use_disk_cache, point_cache.frame_end = True, 3
    bpy.ops.ptcache.bake_all()
    directory = tmp_path / "blendcache_scene"
    assert collect_files() == ([directory, *sorted(directory.iterdir())], [])
    shutil.rmtree(directory)
    reopen_file()
    assert collect_files() == ([directory], [directory.name])


def test_restored_cache_directory_triggers_a_rebuild(cube, tmp_path):
    def build_asset():
        run_meshpack("pack", tmp_path / "assets", "-o", tmp_path / "built")
        return (tmp_path / "built/cloth.mpk").read_bytes()

    (tmp_path / "assets").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "assets/cloth.blend"))
    point_cache = cube.modifiers.new("Cloth", "CLOTH").point_cache
    point_cache.use_disk_cache, point_cache.frame_end = True, 5
    bpy.ops.ptcache.bake_all()
    bpy.context.scene.frame_set(5)
    bpy.ops.wm.save_mainfile()
    directory = tmp_path / "assets/blendcache_cloth"
    directory.rename(tmp_path / "backup")
    without_cache = build_asset()
    shutil.copytree(tmp_path / "backup", directory, dirs_exist_ok=True)
    assert build_asset() != without_cache


def test_geometry_nodes_bake(cube, tmp_path):
    tree, node = create_node_tree("GeometryNodeBake")
    tree.links.new(tree.nodes.new("GeometryNodeMeshCube").outputs[0], node.inputs[0])
    modifier = add_nodes_modifier(cube, tree)
    assert collect_files() == ([], [])
    if bpy.app.version >= (4, 3):
        modifier.bake_target = "DISK"
    bpy.ops.object.geometry_node_bake_single(
        session_uid=cube.session_uid, modifier_name=modifier.name, bake_id=modifier.bakes[0].bake_id
    )
    [directory] = (tmp_path / "blendcache_scene").iterdir()
    assert collect_files() == ([directory, *sorted(directory.rglob("*"))], [])
    shutil.rmtree(directory)
    assert collect_files()[1] == [directory.name]


def test_only_connected_image_nodes_count(cube):
    tree, node = create_node_tree("GeometryNodeMeshCube")
    for name in ("unconnected", "connected"):
        texture = tree.nodes.new("GeometryNodeImageTexture")
        texture.inputs["Image"].default_value = create_image(f"//{name}.png")
    tree.links.new(texture.outputs[0], node.inputs["Size"])
    add_nodes_modifier(cube, tree)
    assert collect_files()[1] == ["connected.png"]


@requires_import_nodes
def test_import_path_from_a_modifier_input_through_a_group(cube, tmp_path):
    inner, importer = create_node_tree("GeometryNodeImportOBJ")
    importer.inputs[0].default_value = "//overridden.obj"
    inner.links.new(inner.nodes["Group Input"].outputs[0], importer.inputs[0])
    inner.nodes.new("GeometryNodeImportSTL").inputs[0].default_value = "//unconnected.stl"
    outer, group = create_node_tree("GeometryNodeGroup")
    group.node_tree = inner
    outer.links.new(outer.nodes["Group Input"].outputs[0], group.inputs[0])
    outer.links.new(group.outputs[0], outer.nodes["Group Output"].inputs[0])
    outer.interface.items_tree["Path"].default_value = "//rock.obj"
    add_nodes_modifier(cube, outer)
    assert collect_files() == ([tmp_path / "rock.obj"], ["rock.obj"])


@requires_import_nodes
def test_computed_import_path_matches_every_candidate(cube, tmp_path):
    for name in ("rock_1.obj", "rock_2.obj", "tree.obj"):
        (tmp_path / name).write_text(TRIANGLE_OBJ)
    tree, importer = create_node_tree("GeometryNodeImportOBJ")
    prefix, suffix = (tree.nodes.new("FunctionNodeInputString") for _ in range(2))
    prefix.string, suffix.string = "//rock_", ".obj"
    index, join = tree.nodes.new("FunctionNodeValueToString"), tree.nodes.new("GeometryNodeStringJoin")
    index.inputs[0].default_value = 2
    for node in (suffix, index, prefix):
        tree.links.new(node.outputs[0], join.inputs[1])
    tree.links.new(join.outputs[0], importer.inputs[0])
    add_nodes_modifier(cube, tree)
    assert collect_files() == ([tmp_path / "rock_1.obj", tmp_path / "rock_2.obj"], [])
    assert any(instance.is_instance for instance in bpy.context.evaluated_depsgraph_get().object_instances)
    tree.links.new(index.outputs[0], importer.inputs[0])
    diagnostics = Diagnostics()
    collect_external_files(bpy.context, Options(), None, diagnostics, [])
    assert [warning.code for warning in diagnostics.warnings] == ["dependency-untracked"]
