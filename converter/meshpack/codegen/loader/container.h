// ---- The header, the CRC and the section directory ----

static inline uint32_t mpki_update_crc_bytes(uint32_t crc, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (0xEDB88320u & (0u - (crc & 1u)));
    }
    return crc;
}

// Table-free CRC-32 of `count` 64-bit words. The CRC-32 polynomial divides
// x^300 + x^155 + x^117 + x^89 + 1, and hence its 64th power, so a word is eliminated by XORing it into the
// words at offsets +145, +183, +211 and +300. Only the last 300 words need the bitwise loop.
static inline uint32_t mpki_update_crc_words(uint32_t crc, const uint8_t *bytes, size_t count) {
    enum { DEGREE = 300, BLOCK_SIZE = 1200 };
    uint64_t window[DEGREE + BLOCK_SIZE] = {0}, word;  // DEGREE eliminated words, then the current block.
    if (count < DEGREE) return mpki_update_crc_bytes(crc, bytes, count * 8);
    window[0] = crc;  // This element is XORed into the first input word only.
    for (size_t remaining = count - DEGREE, block_size; remaining; remaining -= block_size) {
        block_size = remaining < BLOCK_SIZE ? remaining : (size_t)BLOCK_SIZE;
        for (size_t i = 0; i < block_size; i++, bytes += 8) {
            memcpy(&word, bytes, 8);
            window[i + DEGREE] = word ^ window[i + 155] ^ window[i + 117] ^ window[i + 89] ^ window[i];
        }
        memmove(window, window + block_size, DEGREE * 8);
    }
    memset(window + DEGREE, 0, DEGREE * 8);
    crc = 0;
    for (size_t i = 0; i < DEGREE; i++, bytes += 8) {
        memcpy(&word, bytes, 8);
        word ^= window[i + 155] ^ window[i + 117] ^ window[i + 89] ^ window[i];
        crc = mpki_update_crc_bytes(crc, &word, 8);
    }
    return crc;
}

static inline mpk_error mpki_check_header(const void *bytes, size_t size, int checks_crc) {
    const mpk_header *header;
    const uint8_t *start = (const uint8_t *)bytes;
    uint32_t crc;
    MPKI_REQUIRE(size >= 4 && memcmp(bytes, "MPK\x1A", 4) == 0, NOT_MPK);
    MPKI_REQUIRE((uintptr_t)bytes % 8 == 0, ALIGNMENT);
    MPKI_REQUIRE(size >= sizeof *header, SIZE);
    header = (const mpk_header *)bytes;
    MPKI_REQUIRE(header->version == 1, VERSION);
    MPKI_REQUIRE(header->file_size == size && size % 16 == 0, SIZE);
    crc = mpki_update_crc_bytes(~0u, start + 12, 4);
    MPKI_REQUIRE(!checks_crc || header->crc == ~mpki_update_crc_words(crc, start + 16, size / 8 - 2), CRC);
    MPKI_REQUIRE(header->section_count <= 256 && header->section_count < size / sizeof(mpk_section), DIRECTORY);
    return MPK_OK;
}

static inline int mpki_is_compressed(const void *bytes, size_t size) {
    return size > sizeof(mpk_header) && memcmp((const uint8_t *)bytes + sizeof(mpk_header), "CHNK", 4) == 0;
}

// Bit i of a mask is set if the record's 32-bit word i is a string offset or a float, respectively.
typedef struct { char tag[5]; uint32_t record_size, flags; uint64_t string_mask, float_mask; } mpki_section_type;
typedef struct { const void *records; size_t count, record_size; } mpki_span;

enum { MPKI_IS_REQUIRED = 1, MPKI_IS_GEOMETRY = 2, MPKI_IS_HIERARCHY = 4 };

// @section_types

static inline mpk_error mpki_check_section_counts(const mpki_span *spans) {
    const int has_hierarchy = spans[MPKI_SCEN].count != 0, has_geometry = !has_hierarchy || spans[MPKI_MESH].count;
    for (size_t type_index = 0; type_index < MPKI_TYPE_COUNT; type_index++) {
        const uint32_t flags = mpki_section_types[type_index].flags;
        const mpki_span *span = &spans[type_index];
        if (flags & MPKI_IS_HIERARCHY) MPKI_REQUIRE(has_hierarchy || !span->count, DIRECTORY);
        if (!(flags & MPKI_IS_REQUIRED)) continue;
        MPKI_REQUIRE(span->records && (span->count != 0) == (has_geometry || !(flags & MPKI_IS_GEOMETRY)), DIRECTORY);
    }
    MPKI_REQUIRE(spans[MPKI_INFO].count == 1 && spans[MPKI_SCEN].count <= 1, DIRECTORY);
    MPKI_REQUIRE(!has_hierarchy || spans[MPKI_INOD].count == spans[MPKI_INST].count, DIRECTORY);
    MPKI_REQUIRE(!spans[MPKI_MSHP].count || spans[MPKI_MSHP].count == spans[MPKI_MESH].count, DIRECTORY);
    MPKI_REQUIRE(!spans[MPKI_MATP].count || spans[MPKI_MATP].count == spans[MPKI_MATL].count, DIRECTORY);
    return MPK_OK;
}

static inline mpk_error mpki_read_directory(mpk_file *file, mpki_span *spans, const void *bytes, size_t size) {
    const mpk_header *header = (const mpk_header *)bytes;
    uint64_t end = sizeof *header + header->section_count * sizeof(mpk_section);
    file->sections = (const mpk_section *)(const void *)(header + 1);
    file->section_count = header->section_count;
    for (size_t i = 0; i < file->section_count; i++) {
        const mpk_section *section = &file->sections[i];
        size_t type_index = 0;
        MPKI_REQUIRE(section->offset % 16 == 0 && section->offset >= end && section->offset <= size, DIRECTORY);
        MPKI_REQUIRE(section->record_size && section->count <= (size - section->offset) / section->record_size,
                     DIRECTORY);
        end = section->offset + section->count * section->record_size;
        while (type_index < MPKI_TYPE_COUNT && memcmp(section->tag, mpki_section_types[type_index].tag, 4) != 0)
            type_index++;
        if (type_index == MPKI_TYPE_COUNT) {
            MPKI_REQUIRE(!(section->flags & 1), UNKNOWN_SECTION);
            continue;
        }
        MPKI_REQUIRE(!spans[type_index].records, DIRECTORY);
        if (section->record_size != mpki_section_types[type_index].record_size)
            MPKI_REQUIRE((type_index == MPKI_INDX || type_index == MPKI_LIDX) && section->record_size == 2, DIRECTORY);
        spans[type_index].records = (const uint8_t *)bytes + section->offset;
        spans[type_index].count = (size_t)section->count;
        spans[type_index].record_size = section->record_size;
    }
    return mpki_check_section_counts(spans);
}

static inline void mpki_assign_sections(mpk_file *file, const mpki_span *spans) {
    // @section_assignments
    if (!file->scene) file->instance_nodes = NULL;
    file->index_size = spans[MPKI_INDX].record_size;
    file->index_bytes = (file->index_count * file->index_size + 3) / 4 * 4;
}
