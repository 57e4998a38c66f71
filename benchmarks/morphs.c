// morphs FILE: prints a checksum of the summed deltas, and the CPU seconds to clear and apply all targets once.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "mpk.h"

int main(int argc, char **argv) {
    enum { FRAME_COUNT = 50 };
    static uint64_t bytes[1 << 23];
    FILE *input = argc == 2 ? fopen(argv[1], "rb") : NULL;
    mpk_file file;
    if (!input || mpk_open(&file, bytes, fread(bytes, 1, sizeof bytes, input))) return 1;
    float *weights = malloc(file.morph_count * sizeof *weights);
    mpk_delta *deltas = malloc(file.info->vertex_count * sizeof *deltas);
    for (size_t i = 0; i < file.morph_count; i++) weights[i] = file.morphs[i].weight;

    double checksum = 0;
    const clock_t start = clock();
    for (size_t frame = 0; frame < FRAME_COUNT; frame++) {
        memset(deltas, 0, file.info->vertex_count * sizeof *deltas);
        mpk_apply_morphs(&file, weights, deltas);
        checksum += deltas[frame * file.info->vertex_count / FRAME_COUNT].position[2];
    }
    printf("%.5f %.9g\n", checksum, (double)(clock() - start) / CLOCKS_PER_SEC / FRAME_COUNT);
    return 0;
}
