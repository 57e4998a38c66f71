import pytest

from meshpack.build.discovery import find_sources, group_by_output
from meshpack.build.json_detection import is_unrelated_json
from tests.support.assets import make_json_text, write_file
from tests.support.platforms import requires_symlinks

MESH_JSON = make_json_text()


@requires_symlinks
def test_hidden_files_backups_and_link_cycles_are_ignored(tmp_path):
    for name in (
        "a/b.OBJ",
        "c.blend",
        "c.blend1",
        "c.blend@",
        "._c.blend",
        ".git/d.json",
        "e.mpk",
        "f.obj/g.json",
    ):
        write_file(tmp_path / "assets" / name, "")
    write_file(tmp_path / "shared/h.obj", "")
    (tmp_path / "assets/a/loop").symlink_to("..")
    (tmp_path / "assets/linked").symlink_to("../shared")
    names = [source.name for source in find_sources([tmp_path / "assets"]).sources]
    assert names == ["a/b.OBJ", "c.blend", "f.obj/g.json", "linked/h.obj"]


def test_names_equal_after_case_folding_and_normalization_collide(tmp_path):
    names = ["caf\u00e9.obj", "CAFE\u0301.json", "a.v1.obj", "a.v2.obj"]
    groups = group_by_output(find_sources([tmp_path / name for name in names]).sources)
    assert [[source.name for source in group] for group in groups] == [names[:2], names[2:3], names[3:]]


@pytest.mark.parametrize(
    "content",
    [
        MESH_JSON,
        MESH_JSON.encode("utf-16"),
        MESH_JSON[:30],
        MESH_JSON[:18],
        "",
        " \r\n",
        b"\xef\xbb\xbf",
        bytes(64),
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
        f"// comment\n{MESH_JSON}",
        MESH_JSON.replace('"', "'"),
        MESH_JSON.replace("vertices", "verts"),
        MESH_JSON.replace("indices", "indicies"),
        MESH_JSON.replace("position", "pos"),
        MESH_JSON.removeprefix('{"Triangle": ')[:-1],
        '{"$schema": "' + "x" * 100_000 + '", ' + MESH_JSON[1:],
    ],
    ids=lambda content: repr(content[:60]),
)
def test_invalid_mesh_json_is_not_skipped(tmp_path, content):
    assert not is_unrelated_json(write_file(tmp_path / "a.json", content), was_mesh_json=False)


@pytest.mark.parametrize(
    "content",
    [
        "[1, 2]",
        b"\xff\x00\x81",
        '{"a": 1, // a comment\n}',
        '{"level": {"lights": [{"position": [0, 0, 0]}]}}',
        '{"statistics": {"vertices": 8, "indices": 36}}',
        '{"graph": {"vertices": [{"id": 1}], "edges": []}}',
        '{"vertices": [0, 0, 0], "indices": [0]}',
        '{"skins": [{"attachments": {"arm": {"vertices": [1, 2], "indices": [0]}}}]}',
    ],
)
def test_unrelated_json_is_skipped(tmp_path, content):
    assert is_unrelated_json(write_file(tmp_path / "a.json", content), was_mesh_json=False)
