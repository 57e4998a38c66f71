import pytest

from meshpack.analysis.lint import lint_scene
from meshpack.model.material import Image, Material, Texture
from meshpack.model.space import TARGETS
from meshpack.transforms.convert_space import convert_space
from tests.support.meshes import make_grid, make_mesh, make_scene, make_triangle

CORNERS = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("target", TARGETS)
def test_valid_mesh_has_no_warnings_in_any_space(target):
    assert list(lint_scene(convert_space(make_scene(make_grid(3, 3)), TARGETS[target]))) == []


@pytest.mark.parametrize(
    ("mesh", "code", "text"),
    [
        (make_mesh([0, 1, 2, 0, 1, 1], position=CORNERS), "degenerate-triangles", "Mesh.indices[3]: 1 "),
        (make_triangle(normal=[[0, 0, -1]] * 3), "inverted-winding", "Mesh.indices[0]: 1 "),
        (
            make_triangle(normal=[[0, 0, 1], [0, 0, 2], [0, 0, 0]]),
            "non-unit-normals",
            "Mesh.vertices[1]: 2 ",
        ),
        (make_triangle(position=[*CORNERS, [5, 5, 5]]), "unused-vertices", "Mesh.vertices[3]: 1 "),
        (
            make_grid(2, 2, material=Material(textures=(Texture("normal", Image("gone.png")),))),
            "missing-texture",
            "gone.png",
        ),
        (
            make_triangle(material=Material(textures=(Texture("normal", Image("a", data=b"a")),))),
            "missing-uv-set",
            "'uv'",
        ),
    ],
)
def test_warning_names_the_rule_and_the_element(mesh, code, text):
    (warning,) = lint_scene(make_scene(make_grid(3, 3, name="Before"), make_triangle(name="Bare"), mesh))
    assert warning.code == code and text in str(warning)
