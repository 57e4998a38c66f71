import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.core.diagnostics import UsageError
from meshpack.core.options import Options
from meshpack.pipeline.config import Configuration, Settings
from meshpack.pipeline.config_file import _compile_glob
from tests.support.assets import write_file


def test_precedence_is_flags_then_nearer_file_then_overrides(tmp_path):
    write_file(
        tmp_path / "meshpack.toml",
        'target = "d3d"\nscale = 1\nindex = 16\ntextures = "dds"\n[overrides."*.obj"]\nscale = 2\nraw = true',
    )
    write_file(tmp_path / "props/meshpack.toml", 'scale = 3\nuv-origin = "bottom"')
    configuration = Configuration({"index": "32"})
    common = Options(target="D3D", index="32", asset_root=tmp_path.resolve())
    names = "a.json", "a.obj", "props/a.obj"
    assert [configuration.resolve_settings(tmp_path / name) for name in names] == [
        Settings(replace(common, scale=1), textures="DDS"),
        Settings(replace(common, scale=2), raw=True, textures="DDS"),
        Settings(replace(common, scale=3, uv_origin="BOTTOM"), raw=True, textures="DDS"),
    ]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.obj", "a.obj props/b.OBJ props/old/c.obj"),
        ("/*.obj", "a.obj"),
        ("./props/*.obj", "props/b.OBJ"),
        ("props\\**\\*.obj", "props/b.OBJ props/old/c.obj"),
        ("Props/**", "props/b.OBJ props/old/c.obj"),
        ("props/*", "props/b.OBJ props/old/c.obj"),
        ("old/", "props/old/c.obj"),
        ("[ad].*", "a.obj d.json"),
        ("prop", ""),
        ("!*", "!e.json"),
        ("#*", "#f.json"),
    ],
)
def test_override_glob_selects_sources(tmp_path, glob, expected):
    write_file(tmp_path / "meshpack.toml", f"[overrides.'{glob}']\nskip = true")
    names = ["a.obj", "props/b.OBJ", "props/old/c.obj", "d.json", "!e.json", "#f.json"]
    configuration = Configuration({})
    assert [
        name for name in names if configuration.resolve_settings(tmp_path / name).skip
    ] == expected.split()


@given(
    st.lists(st.sampled_from(["a", "b", "*", "**"]), max_size=5),
    st.lists(st.sampled_from("ab"), min_size=1, max_size=5),
)
def test_glob_agrees_with_reference_regular_expression(glob_segments, path_segments):
    reference = "".join({"*": ".", "**": ".*"}.get(segment, segment) for segment in glob_segments)
    reference += "." if glob_segments[-1:] == ["**"] else ""  # A trailing '**' matches only descendants.
    pattern = _compile_glob("/" + "/".join(glob_segments), Path("meshpack.toml"))
    assert bool(pattern.search("/".join(path_segments))) == bool(re.match(reference, "".join(path_segments)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_editor_encodings_are_read(tmp_path, encoding):
    write_file(tmp_path / "meshpack.toml", '# café\r\n[overrides."é*"]\r\nscale = 2'.encode(encoding))
    assert Configuration({}).resolve_settings(tmp_path / "été.obj").options.scale == 2


@pytest.mark.parametrize(
    ("content", "code", "location", "detail"),
    [
        ('taget = "d3d"', "unknown-config-key", "taget", "'target'"),
        ('[overrides."a*"]\noptimise = false', "unknown-config-key", 'overrides."a*".optimise', "'optimize'"),
        ('[override."a*"]\nraw = true', "unknown-config-key", "override", "'overrides'"),
        ('[[overrides]]\nglob = "a"', "invalid-overrides", "overrides", "[overrides."),
        ('[overrides."[z-a]"]\nraw = true', "invalid-glob", 'overrides."[z-a]"', "glob"),
        ('textures = "dss"', "invalid-option-value", "textures", "'dds'"),
        ('raw = "yes"', "invalid-option-value", "raw", "true or false"),
        ("target = d3d", "invalid-toml", "", "line 1"),
        ('uv-origin = "top"\nuv_origin = "top"', "duplicate-config-key", "uv_origin", "'-'"),
        (b"\n# caf\xe9\n", "invalid-config-encoding", "line 2", "UTF-8"),
        ('blender = "./program"', "unsafe-config-key", "blender", "--blender"),
        ("scripts = true", "unsafe-config-key", "scripts", "--scripts"),
        ('asset_root = "/"', "unsafe-config-key", "asset_root", "--asset-root"),
    ],
)
def test_invalid_file_is_reported_with_its_location(tmp_path, content, code, location, detail):
    file = write_file(tmp_path / "meshpack.toml", content)
    with pytest.raises(UsageError) as raised:
        Configuration({}).resolve_settings(tmp_path / "a.obj")
    (error,) = raised.value.faults
    assert (error.file, error.code, error.place) == (str(file), code, location)
    assert detail in str(error)


@pytest.mark.parametrize("glob", ["d\u00e9cor", "de\u0301cor", "d?cor"])
@pytest.mark.parametrize("directory", ["D\u00c9cor", "de\u0301cor"])
def test_override_glob_matches_composed_and_decomposed_accents(tmp_path, glob, directory):
    (tmp_path / "meshpack.toml").write_text(f"[overrides.'{glob}']\nskip = true", encoding="utf-8")
    configuration = Configuration({})
    assert configuration.resolve_settings(tmp_path / directory / "a.obj").skip
    assert not configuration.resolve_settings(tmp_path / "deecor/a.obj").skip
