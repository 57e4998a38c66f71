// ---- Validation of a compressed file's chunk table; see docs/mpk-compression.md ----

enum { MPKI_COPY, MPKI_ROWS, MPKI_BYTES, MPKI_TRIANGLES, MPKI_COLUMN, MPKI_PREDICTED_COLUMN, MPKI_REFERENCES,
       MPKI_PARALLELOGRAMS, MPKI_EXPAND_SNORM, MPKI_EXPAND_FLOAT };
enum { MPKI_MAX_BLOCK_ROWS = 4096, MPKI_MAX_BLOCK_BYTES = 32768, MPKI_MAX_COLUMN_WIDTH = 16,
       MPKI_BYTE_TABLE_SIZE = 256, MPKI_MAX_CODEC_RATIO = 1024, MPKI_MAX_PADDING_BYTES = 4096,
       MPKI_MAX_PASS_COUNT = 4 };

typedef struct { const mpk_chunk *chunks; size_t count; const uint8_t *data; size_t data_size; } mpki_chunk_table;

static inline uint64_t mpki_get_chunk_end(const mpk_chunk *chunk) {
    return chunk->offset + (uint64_t)(chunk->count - 1) * chunk->stride + chunk->width;
}

static inline int mpki_is_index_chunk_valid(const mpk_chunk *chunk, const mpk_chunk *previous) {
    if ((chunk->width != 2 && chunk->width != 4) || chunk->stride != chunk->width) return 0;
    if (chunk->offset % chunk->width || chunk->count % 3) return 0;
    if (chunk->operation == MPKI_PARALLELOGRAMS) return chunk->size == 0;
    if (chunk->size) return chunk->count / 3 <= chunk->size;
    return previous->operation == MPKI_BYTES && chunk->count / 3 <= chunk->parameter &&
           chunk->parameter <= (uint64_t)previous->count * 4 &&
           (mpki_get_chunk_end(previous) <= chunk->offset || mpki_get_chunk_end(chunk) <= previous->offset);
}

// `previous` is NULL for the first chunk, which copies the decoded file's header.
static inline int mpki_is_chunk_valid(const mpk_chunk *chunk, const mpk_chunk *previous) {
    const uint64_t byte_count = (uint64_t)chunk->count * chunk->width;
    const uint64_t max_byte_count = (uint64_t)chunk->size * MPKI_MAX_CODEC_RATIO;
    if (!chunk->count || !chunk->width || chunk->width > chunk->stride || chunk->offset >> 62) return 0;
    if (!previous || chunk->operation == MPKI_COPY)
        return chunk->operation == MPKI_COPY && chunk->stride == 1 && chunk->size == chunk->count &&
               (previous || (chunk->offset == 0 && chunk->count >= sizeof(mpk_header)));
    if (chunk->operation == MPKI_TRIANGLES || chunk->operation == MPKI_PARALLELOGRAMS)
        return mpki_is_index_chunk_valid(chunk, previous);
    if ((chunk->offset | chunk->width | chunk->stride) % 4) return 0;
    switch (chunk->operation) {
    case MPKI_ROWS: return chunk->stride == chunk->width && byte_count <= max_byte_count;
    case MPKI_BYTES:
        return chunk->stride == 4 && byte_count + MPKI_BYTE_TABLE_SIZE * MPKI_MAX_CODEC_RATIO <= max_byte_count;
    case MPKI_COLUMN:
    case MPKI_PREDICTED_COLUMN:
        return chunk->count <= MPKI_MAX_BLOCK_ROWS && byte_count <= MPKI_MAX_BLOCK_BYTES &&
               chunk->width <= MPKI_MAX_COLUMN_WIDTH && chunk->parameter < chunk->size &&
               chunk->count <= max_byte_count;
    case MPKI_REFERENCES: return chunk->count <= MPKI_MAX_BLOCK_ROWS;
    case MPKI_EXPAND_SNORM:
    case MPKI_EXPAND_FLOAT: return chunk->size == 0;
    default: return 0;
    }
}

// The header must be valid.
static inline mpk_error mpki_read_chunk_table(mpki_chunk_table *table, const void *bytes, size_t size) {
    const mpk_header *header = (const mpk_header *)bytes;
    const mpk_section *sections = (const mpk_section *)(const void *)(header + 1);
    uint64_t offset = sizeof *header + 2 * sizeof *sections;
    MPKI_REQUIRE(header->section_count == 2 && memcmp(sections[1].tag, "CDAT", 4) == 0, DIRECTORY);
    for (size_t i = 0; i < 2; i++) {
        const size_t record_size = i == 0 ? sizeof(mpk_chunk) : 1;
        MPKI_REQUIRE(sections[i].offset == offset && sections[i].record_size == record_size, DIRECTORY);
        MPKI_REQUIRE(sections[i].count && sections[i].count <= (size - offset) / record_size, DIRECTORY);
        offset += (sections[i].count * record_size + 15) / 16 * 16;
    }
    table->chunks = (const mpk_chunk *)(const void *)((const uint8_t *)bytes + sections[0].offset);
    table->count = (size_t)sections[0].count;
    table->data = (const uint8_t *)bytes + sections[1].offset;
    table->data_size = (size_t)sections[1].count;
    return MPK_OK;
}

static inline mpk_error mpki_check_chunks(const mpki_chunk_table *table, size_t *decoded_size) {
    uint64_t data_size = 0, end = 0, written = 0, accessed = 0;
    mpk_header header;
    for (size_t i = 0; i < table->count; i++) {
        const mpk_chunk *chunk = &table->chunks[i];
        MPKI_REQUIRE(mpki_is_chunk_valid(chunk, i ? chunk - 1 : NULL), CHUNK);
        data_size += chunk->size;
        accessed += (uint64_t)chunk->count * chunk->width;
        MPKI_REQUIRE(data_size <= table->data_size && !(accessed >> 62), CHUNK);
        if (chunk->operation < MPKI_REFERENCES) written += (uint64_t)chunk->count * chunk->width;
        if (mpki_get_chunk_end(chunk) > end) end = mpki_get_chunk_end(chunk);
    }
    MPKI_REQUIRE(data_size == table->data_size, CHUNK);
    memcpy(&header, table->data, sizeof header);
    MPKI_REQUIRE(header.file_size == (end + 15) / 16 * 16 && header.file_size <= written + MPKI_MAX_PADDING_BYTES &&
                 accessed <= header.file_size * MPKI_MAX_PASS_COUNT && header.file_size == (size_t)header.file_size,
                 DECODED_SIZE);
    *decoded_size = (size_t)header.file_size;
    return MPK_OK;
}
