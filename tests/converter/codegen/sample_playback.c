// sample_playback MODEL LIBRARY SECONDS...: prints one line of JSON per time, for the first clip of each file.
#include <stdio.h>
#include <stdlib.h>

#include "mpk.h"

enum { MAX_COUNT = 64 };

static void open_file(mpk_file *file, const char *path, uint64_t *bytes, size_t capacity) {
    FILE *input = fopen(path, "rb");
    if (!input || mpk_open(file, bytes, fread(bytes, 1, capacity, input)) || fclose(input)) exit(1);
}

#define PRINT_ARRAY(key, type, values, count) \
    do { \
        printf("\"%s\": [", key); \
        for (size_t i = 0; i < (count); i++) printf("%s%.9g", i ? ", " : "", (double)((const type *)(values))[i]); \
        printf("], "); \
    } while (0)

static void print_skin_matrices(const char *key, const mpk_file *file, const mpk_transform *pose) {
    mpk_affine matrices[MAX_COUNT];
    mpk_skin_matrices(file, pose, matrices);
    PRINT_ARRAY(key, float, matrices, 12 * file->joint_count);
}

static void print_pose(const mpk_file *file, float seconds) {
    static mpk_delta deltas[MAX_COUNT];  // Cleared by mpk_clear_morphs only.
    mpk_transform pose[MAX_COUNT];
    mpk_affine skin[MAX_COUNT], local[MAX_COUNT], world[MAX_COUNT], instances[MAX_COUNT];
    float weights[MAX_COUNT];
    uint8_t mesh_visibility[MAX_COUNT], instance_visibility[MAX_COUNT], node_visibility[MAX_COUNT];
    mpk_sample_skin(file, NULL, file->clips, seconds, pose, weights);  // Calls mpk_sample_clip.
    print_skin_matrices("matrices", file, pose);
    mpk_apply_morphs(file, weights, deltas);
    PRINT_ARRAY("deltas", float, deltas, 6 * file->info->vertex_count);
    mpk_clear_morphs(file, weights, deltas);

    mpk_skin_matrices(file, pose, skin);
    mpk_sample_nodes(file, file->clips, seconds, local);
    mpk_compute_node_matrices(file, local, skin, world);
    mpk_compute_instance_matrices(file, world, instances);
    PRINT_ARRAY("node_matrices", float, instances, file->scene ? 12 * file->instance_count : 0);
    mpk_sample_visibility(file, file->clips, seconds, mesh_visibility, instance_visibility, node_visibility);
    PRINT_ARRAY("mesh_visibility", uint8_t, mesh_visibility, file->mesh_count);
    PRINT_ARRAY("instance_visibility", uint8_t, instance_visibility, file->instance_count);
    PRINT_ARRAY("node_visibility", uint8_t, node_visibility, file->node_count);
}

// The two clips play on their skins, at different times.
static void print_skins(const mpk_file *file, float seconds) {
    mpk_transform pose[MAX_COUNT];
    float weights[MAX_COUNT];
    mpk_sample_clip(file, &file->clips[1], 0, pose, weights);
    mpk_sample_skin(file, mpk_get_clip_skin(file, file->clips), file->clips, seconds, pose, weights);
    mpk_sample_skin(file, mpk_find_skin(file, "Rival"), &file->clips[1], seconds / 2, pose, weights);
    print_skin_matrices("skin_matrices", file, pose);
    PRINT_ARRAY("skin_weights", float, weights, file->morph_count);
}

static void print_bound_clip(const mpk_file *file, const mpk_file *library, float seconds) {
    mpk_transform pose[MAX_COUNT];
    float weights[MAX_COUNT];
    int32_t joint_map[MAX_COUNT];
    mpk_sample_clip(file, file->clips, 0, pose, weights);
    for (const mpk_skin *skin = file->skins; skin < file->skins + file->skin_count; skin++) {
        if (mpk_bind_joints(file, skin, library, mpk_get_clip_skin(library, library->clips), joint_map) != 2) exit(2);
        mpk_sample_bound_clip(file, library, library->clips, joint_map, seconds, pose);
    }
    print_skin_matrices("bound_matrices", file, pose);
}

static void print_timeline(const mpk_file *file, double start, double end, int is_looping) {
    const mpk_event *events[MAX_COUNT];
    const size_t count = mpk_find_events(file, file->clips, start, end, is_looping, events, MAX_COUNT);
    double indices[MAX_COUNT], displacement[3];
    for (size_t i = 0; i < count; i++) indices[i] = (double)(events[i] - file->events);
    PRINT_ARRAY(is_looping ? "looped_events" : "events", double, indices, count);
    mpk_sample_root_motion(file, file->clips, end, is_looping, displacement);
    PRINT_ARRAY(is_looping ? "looped_root_motion" : "root_motion", double, displacement, 3);
}

int main(int argc, char **argv) {
    static uint64_t model_bytes[1 << 12], library_bytes[1 << 12];
    mpk_file file, library;
    open_file(&file, argv[1], model_bytes, sizeof model_bytes);
    open_file(&library, argv[2], library_bytes, sizeof library_bytes);
    const mpk_skin *rival = mpk_get_mesh_skin(&file, &file.meshes[file.mesh_count - 1]);
    if (mpk_find_joint(&file, "Hand") || mpk_find_joint(&file, "Rival/Hand") != &file.joints[4]) return 3;
    if (mpk_find_skin_joint(&file, rival, "Hand") != &file.joints[4]) return 4;
    if (mpk_find_skin_joint(&file, NULL, "Hand") != &file.joints[2]) return 5;
    if (!mpk_get_clip_extension(&file, file.clips)->is_looping) return 6;
    float previous_seconds = 0;
    for (int index = 3; index < argc; index++) {
        const float seconds = strtof(argv[index], NULL);
        printf("{");
        print_pose(&file, seconds);
        print_skins(&file, seconds);
        print_bound_clip(&file, &library, seconds);
        print_timeline(&file, previous_seconds, seconds, 0);
        print_timeline(&file, previous_seconds, seconds, 1);
        printf("\"clip_time\": [%.9g]}\n", mpk_get_clip_time(file.clips, seconds, 1));
        previous_seconds = seconds;
    }
    return 0;
}
