// ---- Decoding of a compressed file; see docs/mpk-compression.md ----

// The distances from a row of a block to the rows that predict it as a + b - c.
typedef struct { uint16_t a, b, c; } mpki_reference;

// Decodes `row_count` rows of 4 bytes, and replaces each byte by its zigzag delta from the row before.
static inline int mpki_decode_bytes(uint8_t *output, size_t row_count, const uint8_t *data, size_t size) {
    uint32_t previous = 0, row, deltas;
    if (meshopt_decodeVertexBuffer(output, row_count, 4, data, size)) return 0;
    for (size_t i = 0; i < row_count; i++, previous = row) {  // All four bytes at once, without carries.
        memcpy(&row, output + 4 * i, 4);
        deltas = ((row | 0x80808080u) - (previous & 0x7F7F7F7Fu)) ^ ((row ^ ~previous) & 0x80808080u);
        deltas = (deltas << 1 & 0xFEFEFEFEu) ^ (deltas >> 7 & 0x01010101u) * 255;
        memcpy(output + 4 * i, &deltas, 4);
    }
    return 1;
}

static inline int mpki_decode_references(mpki_reference *references, size_t count, const uint8_t *data,
                                         size_t size) {
    uint8_t rows[MPKI_MAX_BLOCK_ROWS][4];
    if (meshopt_decodeVertexBuffer(rows, count, 4, data, size)) return 0;
    for (size_t i = 0; i < count; i++) {
        const mpki_reference reference = {rows[i][0], rows[i][1], rows[i][2]};
        references[i] = reference;
    }
    return 1;
}

typedef struct { uint32_t x, y, z; } mpki_triangle;

static inline mpki_triangle mpki_read_triangle(const uint8_t *indices, size_t index_size) {
    mpki_triangle triangle;
    if (index_size == 2) {
        uint16_t corners[3];
        memcpy(corners, indices, sizeof corners);
        triangle.x = corners[0], triangle.y = corners[1], triangle.z = corners[2];
    } else {
        memcpy(&triangle, indices, sizeof triangle);
    }
    return triangle;
}

static inline int mpki_has_corner(mpki_triangle triangle, uint32_t index) {
    return (triangle.x == index) | (triangle.y == index) | (triangle.z == index);
}

static inline void mpki_find_parallelograms(mpki_reference *references, const uint8_t *indices,
                                            const mpk_chunk *chunk) {
    const size_t triangle_size = 3u * chunk->width;
    uint64_t row = 0, next_index = chunk->parameter;
    for (size_t i = 0; i < chunk->count / 3 && row < MPKI_MAX_BLOCK_ROWS; i++, indices += triangle_size) {
        const mpki_triangle triangle = mpki_read_triangle(indices, chunk->width);
        uint32_t largest = triangle.x > triangle.y ? triangle.x : triangle.y, a, b;
        if (triangle.z > largest) largest = triangle.z;
        if (largest == 2) next_index = 0;
        if (largest < next_index) continue;
        a = triangle.x < triangle.y ? triangle.x : triangle.y;
        if (triangle.z < a) a = triangle.z;
        b = triangle.x + triangle.y + triangle.z - a - largest;
        for (size_t distance = 1; largest == next_index && distance <= 2 && distance <= i; distance++) {
            const mpki_triangle earlier = mpki_read_triangle(indices - distance * triangle_size, chunk->width);
            if (mpki_has_corner(earlier, a) & mpki_has_corner(earlier, b)) {
                references[row].a = (uint16_t)(largest - a);
                references[row].b = (uint16_t)(largest - b);
                references[row].c = (uint16_t)(largest - (earlier.x + earlier.y + earlier.z - a - b));
                break;
            }
        }
        row += largest - next_index + 1;
        next_index = (uint64_t)largest + 1;
    }
}

static inline uint64_t mpki_load_lanes(const uint8_t *bytes, size_t size) {
    uint64_t lanes = 0;
    if (size == 8) memcpy(&lanes, bytes, 8);
    else memcpy(&lanes, bytes, 4);
    return lanes;
}

// Returns a + b - c in each of four 16-bit lanes. The even and the odd lanes are separated, to absorb carries.
static inline uint64_t mpki_combine_lanes(uint64_t a, uint64_t b, uint64_t c) {
    const uint64_t mask = UINT64_C(0x0000FFFF0000FFFF), borrow = UINT64_C(0x0001000000010000);
    const uint64_t even = (a & mask) + (b & mask) + (borrow - (c & mask));
    const uint64_t odd = (a >> 16 & mask) + (b >> 16 & mask) + (borrow - (c >> 16 & mask));
    return (even & mask) | (odd & mask) << 16;
}

// Reconstructs `size` bytes, 4 or 8, of each row from the running sums of the residuals.
static inline void mpki_reconstruct_lanes(uint8_t *rows, size_t size, const mpk_chunk *chunk, const uint8_t *sums,
                                          const uint8_t *duplicates, const mpki_reference *references) {
    const size_t count = chunk->count, stride = chunk->stride, width = chunk->width;
    uint64_t row = 0, previous_sum = 0;
    for (size_t i = 0, literal_index = 0; i < count; i++) {
        uint8_t *const output = rows + i * stride;
        if (duplicates[i]) {
            row = mpki_load_lanes(output - duplicates[i] * stride, size);
        } else {
            const uint64_t sum = mpki_load_lanes(sums + literal_index++ * width, size);
            if (references) {
                const size_t a = references[i].a, b = references[i].b, c = references[i].c;
                if ((a - 1 < i) & (b - 1 < i) & (c - 1 < i))
                    row = mpki_combine_lanes(mpki_load_lanes(output - a * stride, size),
                                             mpki_load_lanes(output - b * stride, size),
                                             mpki_load_lanes(output - c * stride, size));
            }
            row = mpki_combine_lanes(row, sum, previous_sum);
            previous_sum = sum;
        }
        if (size == 8) memcpy(output, &row, 8);
        else memcpy(output, &row, 4);
    }
}

static inline int mpki_decode_column(uint8_t *output, const mpk_chunk *chunk, const uint8_t *data,
                                     const mpki_reference *references) {
    uint8_t sums[MPKI_MAX_BLOCK_BYTES], duplicates[MPKI_MAX_BLOCK_ROWS] = {0};
    size_t literal_count = chunk->count;
    if (chunk->parameter) {
        if (!mpki_decode_bytes(duplicates, (chunk->count + 3) / 4, data, chunk->parameter)) return 0;
        for (size_t i = 0; i < chunk->count; i++) {
            if (duplicates[i] > i) return 0;
            literal_count -= duplicates[i] != 0;
        }
    }
    if (meshopt_decodeVertexBuffer(sums, literal_count, chunk->width, data + chunk->parameter,
                                   chunk->size - chunk->parameter)) return 0;
    for (size_t start = 0; start < chunk->width; start += 8) {
        const size_t size = chunk->width - start >= 8 ? 8 : 4;
        mpki_reconstruct_lanes(output + start, size, chunk, sums + start, duplicates, references);
    }
    return 1;
}

static inline uint32_t mpki_expand_snorm(uint32_t word, uint32_t factor) {
    const uint32_t low = ((word & 0xFFFF) ^ 0x8000) - 0x8000, high = (word >> 16 ^ 0x8000) - 0x8000;
    return (low * factor + 0x8000) >> 16 | ((high * factor + 0x8000) & 0xFFFF0000u);
}

static inline uint32_t mpki_expand_float(uint32_t word) {
    const uint32_t scale_bits = word >> 24 << 23;
    float value;
    memcpy(&value, &scale_bits, 4);
    value *= (float)((int32_t)(word & 0xFFFFFF) - 0x808000);
    memcpy(&word, &value, 4);
    return word;
}

static inline void mpki_expand_rows(uint8_t *rows, mpk_chunk chunk) {
    uint32_t word;
    for (size_t i = 0; i < chunk.count; i++)
        for (size_t offset = i * chunk.stride; offset < i * chunk.stride + chunk.width; offset += 4) {
            memcpy(&word, rows + offset, 4);
            word = chunk.operation == MPKI_EXPAND_FLOAT ? mpki_expand_float(word)
                                                        : mpki_expand_snorm(word, chunk.parameter);
            memcpy(rows + offset, &word, 4);
        }
}

// Returns 0 if the chunk's `data` is invalid.
static inline int mpki_decode_chunk(uint8_t *output, const mpk_chunk *chunk, const uint8_t *data,
                                    mpki_reference *references) {
    uint8_t *rows = output + chunk->offset;
    if (chunk->operation == MPKI_REFERENCES || chunk->operation == MPKI_PARALLELOGRAMS)
        memset(references, 0, MPKI_MAX_BLOCK_ROWS * sizeof *references);
    switch (chunk->operation) {
    case MPKI_COPY: memcpy(rows, data, chunk->size); return 1;
    case MPKI_ROWS: return !meshopt_decodeVertexBuffer(rows, chunk->count, chunk->width, data, chunk->size);
    case MPKI_BYTES:
        if (!mpki_decode_bytes(rows, chunk->count, data + MPKI_BYTE_TABLE_SIZE, chunk->size - MPKI_BYTE_TABLE_SIZE))
            return 0;
        for (size_t i = 0, byte_count = (size_t)chunk->count * 4; i < byte_count; i++) rows[i] = data[rows[i]];
        return 1;
    case MPKI_TRIANGLES:
        return !meshopt_decodeIndexBuffer(rows, chunk->count, chunk->width,
                                          chunk->size ? data : output + chunk[-1].offset,
                                          chunk->size ? chunk->size : chunk->parameter);
    case MPKI_COLUMN: return mpki_decode_column(rows, chunk, data, NULL);
    case MPKI_PREDICTED_COLUMN: return mpki_decode_column(rows, chunk, data, references);
    case MPKI_REFERENCES: return mpki_decode_references(references, chunk->count, data, chunk->size);
    case MPKI_PARALLELOGRAMS: mpki_find_parallelograms(references, rows, chunk); return 1;
    default: mpki_expand_rows(rows, *chunk); return 1;
    }
}

// Leaves `table` empty for an uncompressed file.
static inline mpk_error mpki_open_compressed(mpki_chunk_table *table, const void *bytes, size_t size,
                                             int checks_crc, size_t *decoded_size) {
    mpk_error error = mpki_check_header(bytes, size, checks_crc);
    memset(table, 0, sizeof *table);
    *decoded_size = 0;
    if (error) return error;
    if (!mpki_is_compressed(bytes, size)) {
        *decoded_size = size;
        return MPK_OK;
    }
    error = mpki_read_chunk_table(table, bytes, size);
    return error ? error : mpki_check_chunks(table, decoded_size);
}

static inline mpk_error mpk_get_decoded_size(const void *bytes, size_t size, size_t *decoded_size) {
    mpki_chunk_table table;
    return mpki_open_compressed(&table, bytes, size, 1, decoded_size);
}

static inline mpk_error mpk_decode(void *output, size_t output_size, const void *bytes, size_t size) {
    mpki_reference references[MPKI_MAX_BLOCK_ROWS] = {{0, 0, 0}};
    uint8_t *const start = (uint8_t *)output;
    mpki_chunk_table table;
    size_t decoded_size, initialized_size = 0;
    // mpk_get_decoded_size has checked the input's CRC, and mpk_open checks that of the output.
    const mpk_error error = mpki_open_compressed(&table, bytes, size, 0, &decoded_size);
    if (error) return error;
    MPKI_REQUIRE(output_size == decoded_size, DECODED_SIZE);
    MPKI_REQUIRE((uintptr_t)output % 8 == 0, ALIGNMENT);
    if (!table.count) {
        memcpy(output, bytes, size);
        return MPK_OK;
    }
    for (size_t i = 0; i < table.count; table.data += table.chunks[i++].size) {
        // The output is zeroed on demand, except where a chunk overwrites its whole range.
        const mpk_chunk *chunk = &table.chunks[i];
        const size_t end = (size_t)mpki_get_chunk_end(chunk);
        const size_t zeroed_end = chunk->operation <= MPKI_TRIANGLES ? (size_t)chunk->offset : end;
        if (zeroed_end > initialized_size) memset(start + initialized_size, 0, zeroed_end - initialized_size);
        if (end > initialized_size) initialized_size = end;
        MPKI_REQUIRE(mpki_decode_chunk(start, chunk, table.data, references), STREAM);
    }
    memset(start + initialized_size, 0, output_size - initialized_size);
    return MPK_OK;
}
