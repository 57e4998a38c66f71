// Opens files with the C loader and accesses all data that it guarantees to be in bounds.
//
// As a program, it reads files from stdin, each prefixed with its 32-bit length, and prints their mpk_error values.
// As a fuzzer (seed CORPUS with small .mpk files):
//     meshpack codegen --lang loader -o mpk.h
//     clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -DFUZZER \
//         -I . tests/converter/codegen/exercise_loader.c -lz -o fuzzer
//     ./fuzzer -max_total_time=600 CORPUS
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "mpk.h"

static volatile uint8_t sink;

static void access_range(const void *bytes, size_t size) {
    if (size) sink = ((const uint8_t *)bytes)[0] ^ ((const uint8_t *)bytes)[size - 1];
}

static void access_string(const mpk_file *file, mpk_str string) {
    assert(string + strlen(mpk_string(file, string)) < file->string_bytes);
}

// AddressSanitizer only detects accesses outside the file, so also check each range against its section.
#define ACCESS_RECORDS(section, total, first, count) \
    do { \
        assert((uint64_t)(first) + (count) <= file->total); \
        if (count) access_range(&file->section[first], (count) * sizeof *file->section); \
    } while (0)

#include "exercise_nodes.h"
#include "exercise_playback.h"

static void exercise_draw(const mpk_file *file, const mpk_draw *draw) {
    ACCESS_RECORDS(meshes, mesh_count, draw->mesh, 1);
    ACCESS_RECORDS(materials, material_count, draw->material, 1);
    ACCESS_RECORDS(instances, instance_count, draw->first_instance, draw->instance_count);
    assert((uint64_t)draw->first_index + draw->index_count <= file->index_count);
    const mpk_mesh *mesh = &file->meshes[draw->mesh];
    for (size_t i = draw->first_index; i < draw->first_index + draw->index_count; i++) {
        uint64_t vertex = draw->base_vertex;
        vertex += file->index_size == 2 ? ((const uint16_t *)file->indices)[i] : ((const uint32_t *)file->indices)[i];
        assert(vertex >= mesh->first_vertex && vertex - mesh->first_vertex < mesh->vertex_count);
        for (size_t j = 0; j < file->attribute_count; j++) {
            const mpk_stream *stream = &file->streams[file->attributes[j].stream];
            assert(stream->offset + (vertex + 1) * stream->stride <= file->vertex_bytes);
        }
        for (size_t j = 0; !file->sparse_morph_count && j < mesh->morph_count; j++)
            ACCESS_RECORDS(deltas, delta_count,
                           file->morphs[mesh->first_morph + j].first_delta + vertex - mesh->first_vertex, 1);
    }
}

#include "exercise_lods.h"

static void exercise_clip(const mpk_file *file, const mpk_clip *clip) {
    mpk_transform *pose = malloc(file->joint_count * sizeof *pose);
    mpk_affine *matrices = malloc(file->joint_count * sizeof *matrices);
    float *weights = malloc(file->morph_count * sizeof *weights);
    const float times[] = {-1, 0, 0.13f, clip ? mpk_clip_duration(clip) : 0, 3e38f, strtof("inf", 0), strtof("nan", 0)};
    for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
        mpk_sample_clip(file, clip, times[i], pose, weights);
        mpk_skin_matrices(file, pose, matrices);
        access_range(matrices, file->joint_count * sizeof *matrices);
        exercise_node_matrices(file, clip, times[i], i % 2 ? matrices : NULL);
        access_range(weights, file->morph_count * sizeof *weights);
        exercise_playback(file, clip, times[i], pose, weights);
    }
    free(pose), free(matrices), free(weights);
}

static mpk_error exercise_file(const void *bytes, size_t size) {
    mpk_file opened_file, *file = &opened_file;
    const mpk_error error = mpk_open(file, bytes, size);
    assert(*mpk_error_text(error));
    if (error) {
        assert(!file->info && !file->draw_count);
        return error;
    }
    access_range(file->vertices, file->vertex_bytes);
    access_range(file->indices, file->index_bytes);
    for (size_t i = 0; i < file->draw_count; i++) exercise_draw(file, &file->draws[i]);
    for (size_t i = 0; i < file->mesh_count; i++) access_string(file, file->meshes[i].name);
    for (size_t i = 0; i < file->instance_count; i++) access_string(file, file->instances[i].name);
    for (size_t i = 0; i < file->morph_count; i++) access_string(file, file->morphs[i].name);
    for (size_t i = 0; i < file->joint_count; i++) access_string(file, file->joints[i].name);
    for (size_t i = 0; i < file->material_count; i++) {
        access_string(file, file->materials[i].name);
        for (int slot = 0; slot < MPK_SLOT_COUNT; slot++) {
            const mpk_texture *texture = mpk_find_texture(file, &file->materials[i], slot);
            if (texture) access_string(file, texture->path);
        }
    }
    exercise_clip(file, NULL);
    for (size_t i = 0; i < file->clip_count; i++) {
        assert(mpk_find_clip(file, mpk_string(file, file->clips[i].name)));
        exercise_clip(file, &file->clips[i]);
    }
    exercise_hierarchy(file);
    exercise_lods(file);
    return MPK_OK;
}

#ifdef FUZZER
#include <zlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < sizeof(mpk_header)) return exercise_file(data, size), 0;
    // Repair the size and the CRC, which would otherwise reject almost every mutation.
    size -= size % 16;
    mpk_header *header = memcpy(malloc(size), data, size);
    header->file_size = size;
    header->crc = (uint32_t)crc32(0, (const uint8_t *)header + 12, (unsigned)size - 12);
    const mpk_error error = exercise_file(header, size);
    assert(error != MPK_ERROR_CRC);
    free(header);
    return 0;
}
#else
int main(void) {
    for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1;) {
        void *bytes = malloc(size);
        if (fread(bytes, 1, size, stdin) != size) return 1;
        printf("%d\n", exercise_file(bytes, size));
        free(bytes);
    }
    return 0;
}
#endif
