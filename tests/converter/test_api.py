import meshpack
from tests.support.command import expect_error
from tests.support.meshes import make_grid, make_scene, make_triangle


def test_scene_and_packed_save_identical_bytes(tmp_path):
    scene = make_scene(make_grid(4, 4))
    meshpack.save(scene, tmp_path / "a.mpk", layout="compact")
    meshpack.save(meshpack.pack(scene, layout="compact"), str(tmp_path / "b.mpk"))
    assert (tmp_path / "a.mpk").read_bytes() == (tmp_path / "b.mpk").read_bytes()


def test_layout_selects_the_attributes_of_json(tmp_path):
    meshpack.save(make_scene(make_grid(2, 2)), tmp_path / "a.json", layout="position,color:unorm8x4")
    assert list(meshpack.load(tmp_path / "a.json").meshes[0].attributes) == ["position", "color"]


def test_validate_returns_warnings_and_raises_errors(tmp_path):
    meshpack.save(make_scene(make_triangle(normal=[[0, 0, -1]] * 3)), tmp_path / "a.json")
    assert [warning.place for warning in meshpack.validate(tmp_path / "a.json")] == ["Mesh.indices[0]"]
    with expect_error("unsupported-input-format"):
        meshpack.validate(tmp_path / "a.dae")


def test_save_refuses_an_unsupported_extension(tmp_path):
    with expect_error("unsupported-output-format"):
        meshpack.save(make_scene(make_triangle()), tmp_path / "model.obj")
