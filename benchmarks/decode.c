// decode FILE: prints the CPU seconds to read the file, decode it if it is compressed, and open it.
#define MPK_WITH_MESHOPTIMIZER
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "mpk.h"

int main(int argc, char **argv) {
    struct stat status;
    if (argc != 2 || stat(argv[1], &status)) return 1;
    const clock_t start = clock();
    size_t size = (size_t)status.st_size, decoded_size;
    void *bytes = malloc(size);
    mpk_file file;
    if (fread(bytes, 1, size, fopen(argv[1], "rb")) != size) return 1;
    if (memcmp((const char *)bytes + sizeof(mpk_header), "CHNK", 4) == 0) {
        if (mpk_get_decoded_size(bytes, size, &decoded_size)) return 1;
        void *decoded = malloc(decoded_size);
        if (mpk_decode(decoded, decoded_size, bytes, size)) return 1;
        bytes = decoded, size = decoded_size;
    }
    const mpk_error error = mpk_open(&file, bytes, size);
    printf("%.9f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    return error;
}
