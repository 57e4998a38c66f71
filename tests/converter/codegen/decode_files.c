// Reads size-prefixed files from stdin. Prints, for each, the first error and the CRC field of its decoded form.
#define MPK_WITH_MESHOPTIMIZER
#include "mpk.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

static mpk_error decode_file(const void *bytes, size_t size, uint32_t *crc) {
    mpk_file file;
    size_t decoded_size;
    mpk_error error = mpk_get_decoded_size(bytes, size, &decoded_size);
    if (error) {
        assert(decoded_size == 0);
        return error;
    }
    mpk_header *decoded = malloc(decoded_size);
    assert(mpk_decode(decoded, decoded_size - 16, bytes, size) == MPK_ERROR_DECODED_SIZE);
    assert(decoded_size == size || mpk_open(&file, bytes, size) == MPK_ERROR_COMPRESSED);
    error = mpk_decode(decoded, decoded_size, bytes, size);
    if (!error) error = mpk_open(&file, decoded, decoded_size);
    if (!error) *crc = decoded->crc;
    free(decoded);
    return error;
}

#ifdef FUZZER
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint32_t crc;
    if (size < sizeof(mpk_header)) return 0;
    // Repair the size and the CRC, which would otherwise reject almost every mutation.
    size -= size % 16;
    mpk_header *header = memcpy(malloc(size), data, size);
    header->file_size = size;
    header->crc = ~mpki_update_crc_bytes(~0u, (const uint8_t *)header + 12, size - 12);
    decode_file(header, size, &crc);
    free(header);
    return 0;
}
#else
int main(void) {
    for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1;) {
        uint32_t crc = 0;
        void *bytes = malloc(size);
        if (fread(bytes, 1, size, stdin) != size) return 1;
        const mpk_error error = decode_file(bytes, size, &crc);
        printf("%d %u\n", error, crc);
        free(bytes);
    }
    return 0;
}
#endif
