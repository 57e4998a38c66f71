"""The C samples of docs/playback.md play a clip library on a character, and its socket matches Blender."""

import numpy as np
import pytest

from meshpack.codegen import read_loader_source
from tests.converter.codegen.mpk_files import serialize_scene
from tests.support import requirements
from tests.support.blender import add_object
from tests.support.characters import (
    add_action,
    add_armature,
    add_character,
    add_column,
    add_skin,
    bpy,
    export_animation,
)
from tests.support.compilers import SANITIZERS, WARNINGS, run_program
from tests.support.manual import get_code

HARNESS = """
static int read_file(mpk_file *file, const char *path, uint64_t *bytes, size_t capacity) {
    FILE *input = fopen(path, "rb");
    return input && !mpk_open(file, bytes, fread(bytes, 1, capacity, input)) && !fclose(input);
}

int main(void) {
    static uint64_t model_bytes[1 << 14], library_bytes[1 << 14];
    mpk_file model, library;
    if (!read_file(&model, "model.mpk", model_bytes, sizeof model_bytes)) return 1;
    if (!read_file(&library, "library.mpk", library_bytes, sizeof library_bytes)) return 2;
    player state = {mpk_find_clip(&library, "Walk"), 0, {0, 0, 0}};
    mpk_transform pose[MAX_JOINTS];
    mpk_affine skin[MAX_JOINTS], socket;
    mpk_sample_clip(&model, NULL, 0, pose, NULL);
    for (int step = 0; step < 5; step++) {
        const float seconds = advance_player(&library, &state, 3.0 / 24);
        const mpk_skin *hero = mpk_find_skin(&model, "Hero");
        if (!sample_library_clip(&model, hero, &library, state.clip, seconds, pose)) return 3;
        mpk_skin_matrices(&model, pose, skin);
        if (!get_socket_matrix(&model, NULL, 0, skin, "Grip", &socket)) return 4;
        for (int i = 0; i < 3; i++) fprintf(stderr, "%.9g ", socket.rows[i][3] + state.position[i]);
        fprintf(stderr, "%.9g\\n", state.position[0]);
    }
}"""


def add_walk_action(armature):
    """Frames 1 to 9 move the character by 2 along X, and loop."""
    keyframes = {
        'pose.bones["B0"].location': {1: (0, 0, 0), 5: (0.5, 0.3, 0.2), 9: (2, 0, 0)},
        'pose.bones["B1"].rotation_euler': {1: (0, 0, 0), 9: (1.1, 0.8, -0.5)},
    }
    action = add_action(armature, "Walk", keyframes)
    action.pose_markers.new("Step").frame = 3
    action.use_frame_range, action.frame_start, action.frame_end, action.use_cyclic = True, 1, 9, True


def test_samples_play_a_library_clip_with_events_root_motion_and_a_socket(tmp_path):
    bpy.ops.wm.read_homefile(use_empty=True)
    add_walk_action(add_armature("Actor"))
    (tmp_path / "library.mpk").write_bytes(serialize_scene(export_animation()[0], root_motion="B0"))

    bpy.ops.wm.read_homefile(use_empty=True)
    add_character(name="Extra")  # Has the same bone names, so that the joints get prefixes.
    hero = add_armature("Hero")
    add_skin(add_column("HeroBody", parent=hero), hero)
    grip = add_object("Grip", None, parent=hero, parent_type="BONE", parent_bone="B2", location=(0.2, 0.1, 0))
    (tmp_path / "model.mpk").write_bytes(serialize_scene(export_animation(transforms="hierarchy")[0]))

    (tmp_path / "mpk.h").write_text(read_loader_source())
    source = "".join(get_code(requirements.ROOT / "docs" / "playback.md", "c")) + HARNESS
    arguments = *WARNINGS, *SANITIZERS, "-std=c99", "-I.", "-xc", "-", "-o", "play"
    run_program("gcc", *arguments, input=source.encode(), cwd=tmp_path)
    result = run_program(tmp_path / "play", cwd=tmp_path)
    assert result.stdout.split() == [b"Step", b"Step"]

    add_walk_action(hero)
    rows = np.array(result.stderr.split(), float).reshape(5, 4)
    for step, row in enumerate(rows, 1):
        loop_count, frame_offset = divmod(3 * step, 8)
        bpy.context.scene.frame_set(1 + frame_offset)
        expected = np.array(grip.matrix_world.translation) + np.array([2 * loop_count, 0, 0])
        np.testing.assert_allclose(row[:3], expected, atol=1e-4)
        assert row[3] == pytest.approx(hero.pose.bones["B0"].head.x + 2 * loop_count, abs=1e-4)
