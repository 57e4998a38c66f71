"""Forking is tested in a new interpreter, because this one may have the threads of bpy or a GPU driver."""

import json
import subprocess
import sys
import textwrap

import pytest

import meshpack
from tests.support.command import run_in_process, run_meshpack
from tests.support.meshes import make_grid, make_scene

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="meshpack forks only on Linux")

PREAMBLE = """
import json, os, signal, time
from meshpack.core import processes

processes.get_cpu_count = lambda: 3
parent_id = os.getpid()
marker, marker_input = os.pipe()
os.set_blocking(marker, False)
has_seen_child = False

def is_child():
    '''The parent waits in its first call, so that a child gets an item.'''
    global has_seen_child
    if os.getpid() != parent_id:
        os.write(marker_input, b"x")
        return True
    while not has_seen_child:
        try:
            has_seen_child = bool(os.read(marker, 1))
        except BlockingIOError:
            time.sleep(0.01)
    return False

def collect_results(function, item_count):
    results = []
    try:
        with processes.allow_forking():
            for result in processes.map_in_processes(function, range(item_count)):
                results.append(result)
    except ValueError as error:
        results.append(str(error))
    try:
        os.wait()
    except ChildProcessError:
        print(json.dumps(results))
"""


def run_script(script):
    """Return the printed JSON value. Nothing is printed if a child process remains."""
    command = [sys.executable, "-W", "error", "-c", PREAMBLE + textwrap.dedent(script)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def test_results_of_several_processes_are_in_item_order():
    results = run_script("collect_results(lambda item: (item * item, is_child()), 600)")
    assert [square for square, _ in results] == [item * item for item in range(600)]
    assert any(is_child for _, is_child in results)


def test_the_first_exception_is_raised_after_the_preceding_results():
    script = """
        def check_item(item):
            is_child()
            if item >= 40:
                raise ValueError(f"item {item}")
            return item
        collect_results(check_item, 100)
    """
    assert run_script(script) == [*range(40), "item 40"]


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_items_of_a_killed_child_are_repeated(signal_name):
    script = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        collect_results(lambda item: signal.raise_signal(signal.{signal_name}) if is_child() else item, 50)
    """
    assert run_script(script) == list(range(50))


def test_a_failed_fork_falls_back_to_one_process():
    script = """
        def refuse_fork():
            raise BlockingIOError
        os.fork = refuse_fork
        collect_results(abs, 50)
    """
    assert run_script(script) == list(range(50))


def test_forking_is_off_by_default():
    script = """
        del os.fork
        print(list(processes.map_in_processes(abs, range(50))))
    """
    assert run_script(script) == list(range(50))


def write_grid_json(path):
    meshpack.save(make_scene(make_grid(330, 330)), path)


def write_grid_obj(path):
    """Relative indices refer to the preceding block of lines too."""
    rows = (
        f"v {index} 0.25 0.125\nv {index} 1.25 0.125\nv {index}.5 0.75 1.125\ng {index % 7}\nf -1 -2 -4\n"
        for index in range(120_000)
    )
    path.write_text("v 9 9 9\n" + "".join(rows))


@pytest.mark.parametrize(("name", "write_input"), [("a.json", write_grid_json), ("a.obj", write_grid_obj)])
def test_the_command_writes_the_same_file_and_error_as_one_process(tmp_path, name, write_input):
    write_input(path := tmp_path / name)
    assert path.stat().st_size > 8 << 20
    run_meshpack("pack", path, "-o", tmp_path / "forked.mpk")
    run_in_process("pack", path, "-o", tmp_path / "single.mpk")
    assert (tmp_path / "forked.mpk").read_bytes() == (tmp_path / "single.mpk").read_bytes()

    text = path.read_bytes()
    offset = text.index(b".", len(text) // 3)
    path.write_bytes(text[:offset] + b"x" + text[offset:])
    arguments = "pack", path, "-o", tmp_path / "invalid.mpk"
    message = run_meshpack(*arguments, status=1).stderr
    line_number = text.count(b"\n", 0, offset) + 1
    assert f"line {line_number}" in message
    assert message == run_in_process(*arguments, status=1).stderr
