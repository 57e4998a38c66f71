// query_nodes FILE CLIP SECONDS, for the scene of `make_level`: asserts its properties, then prints a line of node
// world matrices and a line of instance matrices.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "mpk.h"

enum { MAX_COUNT = 8 };

static void assert_lookup_results(const mpk_file *file) {
    const mpk_node *door = mpk_find_node(file, "Door"), *handle = mpk_find_node(file, "Handle");
    assert(door && handle && !mpk_find_node(file, "Doo"));
    assert(mpk_find_child(file, door, "Handle") == handle);
    assert(!mpk_find_child(file, door, "Lamp") && !mpk_find_child(file, NULL, "Door"));

    const int32_t group = door->properties, lock = mpk_get_group(file, group, "lock");
    assert(mpk_get_bool(file, group, "locked", 0) == 1 && mpk_get_bool(file, group, "count", 2) == 2);
    assert(mpk_get_int(file, group, "count", 0) == -(1LL << 53) - 1 && mpk_get_int(file, group, "speed", 9) == 9);
    assert(mpk_get_float(file, group, "speed", 0) == 0.1 && mpk_get_float(file, group, "label", 1.5) == 1.5);
    assert(strcmp(mpk_get_string(file, group, "label", ""), "T\xC3\xBCr") == 0);
    assert(!mpk_get_string(file, group, "speed", NULL));
    assert(mpk_get_node(file, group, "key") == handle && !mpk_get_node(file, group, "owner"));
    assert(mpk_get_float(file, lock, "level", 0) == 7 && mpk_get_int(file, group, "level", -1) == -1);
    assert(mpk_get_group(file, group, "label") == -1 && mpk_get_int(file, handle->properties, "count", 4) == 4);
    const mpk_property *pins = mpk_find_property(file, lock, "pins", MPK_PROPERTY_ARRAY);
    assert(pins->value.children.count == 2 && file->properties[pins->value.children.first + 1].value.integer == 5);

    assert(mpk_get_int(file, file->mesh_properties[door->mesh], "mass", 0) == 2);
    assert(mpk_get_int(file, file->material_properties[0], "mass", 0) == 3);
    assert(mpk_get_int(file, file->collections[1].properties, "mass", 0) == 4);
    assert(mpk_get_int(file, file->scene->properties, "mass", 0) == 5);
}

static void print_matrices(const mpk_affine *matrices, size_t count) {
    for (size_t i = 0; i < 12 * count; i++) printf("%.9g ", matrices[i / 12].rows[i / 4 % 3][i % 4]);
    puts("");
}

int main(int argc, char **argv) {
    static uint64_t bytes[1 << 12];
    FILE *input = argc == 4 ? fopen(argv[1], "rb") : NULL;
    mpk_file file;
    if (!input || mpk_open(&file, bytes, fread(bytes, 1, sizeof bytes, input))) return 1;
    assert_lookup_results(&file);

    const mpk_clip *clip = mpk_find_clip(&file, argv[2]);
    const float seconds = strtof(argv[3], NULL);
    mpk_transform pose[MAX_COUNT];
    mpk_affine skin[MAX_COUNT], local[MAX_COUNT], world[MAX_COUNT], instances[MAX_COUNT];
    mpk_sample_clip(&file, clip, seconds, pose, NULL);
    mpk_skin_matrices(&file, pose, skin);
    mpk_sample_nodes(&file, clip, seconds, local);
    mpk_compute_node_matrices(&file, local, skin, world);
    mpk_compute_instance_matrices(&file, world, instances);
    print_matrices(world, file.node_count);
    print_matrices(instances, file.instance_count);
    return fclose(input);
}
