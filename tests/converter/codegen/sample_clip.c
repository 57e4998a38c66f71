// sample_clip FILE CLIP SECONDS...: prints a line of skin matrices and morph weights for each time.
#include <stdio.h>
#include <stdlib.h>

#include "mpk.h"

int main(int argc, char **argv) {
    static uint64_t bytes[1 << 22];
    FILE *input = fopen(argv[1], "rb");
    mpk_file file;
    if (!input || mpk_open(&file, bytes, fread(bytes, 1, sizeof bytes, input))) return 1;

    enum { MAX_COUNT = 256 };
    if (file.joint_count > MAX_COUNT || file.morph_count > MAX_COUNT) return 1;
    mpk_transform pose[MAX_COUNT];
    mpk_affine matrices[MAX_COUNT];
    float weights[MAX_COUNT];
    for (int i = 3; i < argc; i++) {
        mpk_sample_clip(&file, mpk_find_clip(&file, argv[2]), strtof(argv[i], NULL), pose, weights);
        mpk_skin_matrices(&file, pose, matrices);
        for (size_t j = 0; j < 12 * file.joint_count; j++) printf("%.9g ", matrices[j / 12].rows[j / 4 % 3][j % 4]);
        for (size_t j = 0; j < file.morph_count; j++) printf("%.9g ", weights[j]);
        puts("");
    }
    return fclose(input);
}
