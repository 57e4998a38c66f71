import os
import select
import subprocess
import sys
from contextvars import ContextVar

import pytest

from meshpack import MeshpackError, Options, Report, save
from meshpack.core.diagnostics import Diagnostics, UsageError
from meshpack.readers.blend import Blender, prestart_blender, process, read_blend, reader
from tests.support import requirements
from tests.support.platforms import skip_on_windows

bpy = requirements.require_module("bpy")

ROCKET = requirements.ROOT / "examples/rocket.blend"
SCRIPTS_ENABLED = Options(scripts=True)


@pytest.fixture(scope="module")
def shared_blender():
    with Blender():
        yield


@pytest.fixture(autouse=True)
def _load_default_scene(shared_blender):
    bpy.ops.wm.read_factory_settings()


def save_blend(path, script=None):
    """Save the open scene, with `script` registered to run when the file is opened."""
    if script:
        text = bpy.data.texts.new("start.py")
        text.write(script)
        text.use_module = True
    path.parent.mkdir(exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False, copy=True)
    return path


def read_scene(path, options=None, diagnostics=None):
    return read_blend(path, options or Options(), diagnostics or Diagnostics(), [])


def read_invalid_scene(path, options=None):
    with pytest.raises(MeshpackError) as raised:
        read_scene(path, options)
    (error,) = raised.value.faults
    return error


def get_max_x(scene):
    return scene.meshes[0].attributes["position"][:, 0].max()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (ROCKET, Options(transforms="INSTANCE")),
        ("corpus/blend/gltf-blender-io/03_skinned_cylinder.blend", Options(animation=True)),
        ("corpus/blend/gltf-blender-io/01_morphed_cube.blend", Options(animation=True)),
    ],
)
def test_child_process_scene_equals_in_process_scene(tmp_path, name, options):
    from blender_addon.export import read_blender_scene

    def serialize_scene(scene, directory):
        save(scene, directory / "a.json")
        return {path.name: path.read_bytes() for path in directory.iterdir()}

    path = requirements.require_shared(name)
    bpy.ops.wm.open_mainfile(filepath=str(path))
    expected = serialize_scene(read_blender_scene(bpy.context, options, Report()), tmp_path / "expected")
    assert serialize_scene(read_scene(path, options), tmp_path / "actual") == expected
    assert len(expected) > 1  # Includes an image or a rig.


def test_libraries_and_images_are_dependencies_even_when_missing(tmp_path):
    bpy.data.images.new("Wood", 1, 1).use_fake_user = True
    bpy.data.images["Wood"].source, bpy.data.images["Wood"].filepath = "FILE", "//wood.png"
    bpy.data.materials["Material"].node_tree.nodes.new("ShaderNodeTexImage").image = bpy.data.images["Wood"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "props.blend"), relative_remap=False)
    bpy.ops.wm.read_factory_settings()
    with bpy.data.libraries.load(str(tmp_path / "props.blend"), link=True) as (_, linked):
        linked.objects = ["Cube"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    level_path, dependencies = save_blend(tmp_path / "levels/one.blend"), []
    assert len(read_blend(level_path, Options(), Diagnostics(), dependencies).meshes) == 2
    assert set(dependencies) == {tmp_path / "props.blend", tmp_path / "wood.png"}

    (tmp_path / "props.blend").unlink()
    diagnostics, dependencies = Diagnostics(), []
    read_blend(level_path, Options(), diagnostics, dependencies)
    assert dependencies == [tmp_path / "props.blend"]
    assert "props.blend" in str(diagnostics.warnings)


def test_scripts_are_disabled_by_default(tmp_path):
    marker_path = tmp_path / "script-executed"
    bpy.data.objects["Cube"].driver_add("location", 0).driver.expression = "get_offset()"
    script = f"""import bpy
print("unrelated output")
open({str(marker_path)!r}, "w").close()
bpy.app.driver_namespace["get_offset"] = lambda: 3"""
    path = save_blend(tmp_path / "a.blend", script)
    diagnostics = Diagnostics()
    assert get_max_x(read_scene(path, Options(), diagnostics)) == 1
    assert "--scripts" in diagnostics.warnings[0].remedy
    assert not marker_path.exists()

    diagnostics = Diagnostics()
    with Blender():
        assert get_max_x(read_scene(path, SCRIPTS_ENABLED, diagnostics)) == 4
    assert marker_path.exists() and not diagnostics.warnings


def test_script_without_drivers_causes_no_warning(tmp_path):
    diagnostics = Diagnostics()
    read_scene(save_blend(tmp_path / "a.blend", script="pass"), Options(), diagnostics)
    assert not diagnostics.warnings


def test_script_cannot_read_the_request_pipe(tmp_path):
    output_path = tmp_path / "stdin"
    script = f"import os, pathlib; pathlib.Path({str(output_path)!r}).write_bytes(os.read(0, 1))"
    with Blender():
        assert get_max_x(read_scene(save_blend(tmp_path / "a.blend", script), SCRIPTS_ENABLED)) == 1
    assert output_path.read_bytes() == b""


@pytest.mark.parametrize(
    "corrupt_data", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"oid sha256:0"]
)
def test_corrupt_file_is_reported_and_the_next_file_is_read(tmp_path, corrupt_data):
    valid_path, corrupt_path = save_blend(tmp_path / "valid.blend"), tmp_path / "corrupt.blend"
    corrupt_path.write_bytes(corrupt_data(valid_path.read_bytes()))
    error = read_invalid_scene(corrupt_path)
    assert error.code == "blend-unreadable"
    assert get_max_x(read_scene(valid_path)) == 1


def test_file_from_newer_blender_causes_a_warning(tmp_path):
    path, diagnostics = save_blend(tmp_path / "a.blend"), Diagnostics()
    version = b"%d%02d" % bpy.app.version[:2]
    path.write_bytes(path.read_bytes().replace(version, b"909", 1))
    read_scene(path, Options(), diagnostics)
    assert "Blender 9.9" in diagnostics.warnings[0].cause


def test_invalid_option_raises_usage_error_in_the_parent():
    with pytest.raises(UsageError, match="postion"):
        read_scene(ROCKET, Options(layout="postion"))


def test_process_is_reused_and_restarts_after_a_crash(tmp_path):
    pid_log = tmp_path / "pids"
    log_script = f"import os; print(os.getpid(), file=open({str(pid_log)!r}, 'a'), flush=True)"
    valid_path = save_blend(tmp_path / "valid.blend", f"{log_script}; os.write(2, b'earlier output')")
    crashing_path = save_blend(tmp_path / "crashing.blend", "import os; os.write(2, b'fatal'); os._exit(9)")
    with Blender():
        read_scene(valid_path, SCRIPTS_ENABLED)
        error = read_invalid_scene(crashing_path, SCRIPTS_ENABLED)
        read_scene(valid_path, SCRIPTS_ENABLED)
        read_scene(valid_path, SCRIPTS_ENABLED)
    assert error.code == "blender-crashed" and "exit status 9" in error.cause
    assert "fatal" in error.cause and "\0" not in error.cause
    first_pid, *_, second_pid, third_pid = pid_log.read_text().split()
    assert first_pid != second_pid == third_pid


@skip_on_windows("the test detects the child's exit through a FIFO")
def test_busy_child_exits_when_its_parent_is_killed(tmp_path):
    fifo_path = tmp_path / "fifo"
    os.mkfifo(fifo_path)
    script = f"import time; pipe = open({str(fifo_path)!r}, 'w'); time.sleep(120)"
    path = save_blend(tmp_path / "a.blend", script)
    command = [sys.executable, "-m", "meshpack", "export", path, "-o", tmp_path / "a.json", "--scripts"]
    with (
        subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as parent,
        fifo_path.open() as fifo,
    ):
        parent.kill()
        readable, _, _ = select.select([fifo], [], [], 60)
        assert readable  # End of file: the child has closed the write end.


@pytest.mark.parametrize(
    ("executable", "code"),
    [("no-such-blender", "blender-not-found"), (sys.executable, "blender-start-failed")],
)
def test_invalid_executable_is_reported(executable, code):
    with Blender():
        assert read_invalid_scene(ROCKET, Options(blender=executable)).code == code


@pytest.mark.parametrize("read_count", [0, 1])
def test_a_prestarted_process_serves_the_read_and_is_stopped(monkeypatch, read_count):
    children, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *args, **kwargs: children.append(popen(*args, **kwargs)) or children[-1]
    )
    monkeypatch.setattr(reader, "_active_blender", ContextVar("blender", default=None))
    with prestart_blender(Options()):
        assert len(children) == 1
        for _ in range(read_count):
            assert read_scene(ROCKET)
    assert [child.poll() is None for child in children] == [False]


def test_missing_blender_is_reported(monkeypatch, tmp_path):
    monkeypatch.setattr(process, "find_spec", lambda name: None)
    monkeypatch.setattr("meshpack.readers.blend.executable._list_default_candidates", list)
    error = read_invalid_scene(ROCKET)
    assert error.code == "blender-not-found" and "--blender" in error.remedy
    assert 'pip install ".[blender]"' in error.remedy
