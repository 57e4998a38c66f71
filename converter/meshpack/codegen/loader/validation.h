// ---- Validation of strings, geometry, materials and animation ----

static inline mpk_error mpki_check_utf8(const mpk_file *file) {
    const uint8_t *cursor = (const uint8_t *)file->strings, *end = cursor + file->string_bytes;
    MPKI_REQUIRE(end[-1] == 0, STRING);  // The terminator also ends a truncated sequence.
    while (cursor < end) {
        static const uint32_t min_code_points[] = {0, 0x80, 0x800, 0x10000};
        uint32_t code_point = *cursor++, continuation_count;
        if (code_point < 0x80) continue;
        MPKI_REQUIRE(code_point >= 0xC0 && code_point < 0xF8, STRING);
        continuation_count = code_point < 0xE0 ? 1u : code_point < 0xF0 ? 2u : 3u;
        code_point &= 0x3Fu >> continuation_count;
        for (uint32_t i = 0; i < continuation_count; i++) {
            MPKI_REQUIRE((*cursor & 0xC0) == 0x80, STRING);
            code_point = code_point << 6 | (*cursor++ & 0x3Fu);
        }
        MPKI_REQUIRE(code_point >= min_code_points[continuation_count] && code_point <= 0x10FFFF &&
                     (code_point < 0xD800 || code_point > 0xDFFF), STRING);
    }
    return MPK_OK;
}

static inline int mpki_is_string_valid(const mpk_file *file, mpk_str string) {
    return string < file->string_bytes && (!string || !file->strings[string - 1]);
}

// Floats are checked by bit pattern, because -ffast-math can remove isfinite.
static inline mpk_error mpki_check_strings_and_floats(const mpk_file *file, const mpki_span *spans) {
    for (size_t type_index = 0; type_index < MPKI_TYPE_COUNT; type_index++) {
        const uint64_t string_mask = mpki_section_types[type_index].string_mask;
        const uint64_t float_mask = mpki_section_types[type_index].float_mask;
        const uint8_t *cursor = (const uint8_t *)spans[type_index].records;
        for (size_t record = 0; (string_mask || float_mask) && record < spans[type_index].count; record++) {
            for (size_t i = 0; i < spans[type_index].record_size / 4; i++, cursor += 4) {
                uint32_t word;
                memcpy(&word, cursor, 4);
                if (float_mask >> i & 1) MPKI_REQUIRE((word & 0x7F800000) != 0x7F800000, VALUE);
                if (string_mask >> i & 1) MPKI_REQUIRE(mpki_is_string_valid(file, word), STRING);
            }
        }
    }
    return MPK_OK;
}

static inline mpk_error mpki_check_space(const mpk_info *info) {
    MPKI_REQUIRE(info->up < 6 && info->forward < 6 && info->up % 3 != info->forward % 3, VALUE);
    MPKI_REQUIRE(info->handedness < 2 && info->winding < 2 && info->uv_origin < 2 && info->scale > 0, VALUE);
    return MPK_OK;
}

// If `*text` starts with `prefix`, advances `*text` past it and returns 1. Otherwise returns 0.
static inline int mpki_consume_prefix(const char **text, const char *prefix) {
    const size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0) return 0;
    *text += length;
    return 1;
}

// Advances `*text` past the name of `format` and returns the format's size in bytes, or returns 0 on a mismatch.
static inline uint32_t mpki_consume_format(const char **text, uint32_t format) {
    static const char component_types[12][8] = {"float32", "uint32", "sint32", "float16", "unorm16", "snorm16",
                                                "uint16",  "sint16", "unorm8", "snorm8",  "uint8",   "sint8"};
    static const char suffixes[4][3] = {"", "x2", "x3", "x4"};
    const uint32_t row = (format - 1) / 4, column = (format - 1) % 4;
    const uint32_t size = (row < 3 ? 4u : row < 8 ? 2u : 1u) * (column + 1);
    if (format == 252) return mpki_consume_prefix(text, "unorm10-10-10-2") ? 4u : 0u;
    if (row >= 12 || size % 4 != 0) return 0;
    return mpki_consume_prefix(text, component_types[row]) && mpki_consume_prefix(text, suffixes[column]) ? size : 0;
}

static inline mpk_error mpki_check_layout(const mpk_file *file) {
    const char *text = mpk_string(file, file->info->layout);
    const mpk_attribute *attribute = file->attributes, *end = attribute + file->attribute_count;
    uint64_t start = 0;
    MPKI_REQUIRE(file->stream_count <= 8 && file->attribute_count <= 16, LAYOUT);
    MPKI_REQUIRE(file->info->layout_hash == ~mpki_update_crc_bytes(~0u, text, strlen(text)), LAYOUT);
    for (size_t stream = 0; stream < file->stream_count; stream++) {
        uint32_t stride = 0, size;
        for (; attribute < end && attribute->stream == stream; attribute++, stride += size) {
            const char *name = mpk_string(file, attribute->name);
            MPKI_REQUIRE(attribute->offset == stride && mpk_find_attribute(file, name) == attribute, LAYOUT);
            MPKI_REQUIRE(mpki_consume_prefix(&text, stride ? "," : stream ? "|" : ""), LAYOUT);
            MPKI_REQUIRE(mpki_consume_prefix(&text, name) && mpki_consume_prefix(&text, ":"), LAYOUT);
            size = mpki_consume_format(&text, attribute->format);
            MPKI_REQUIRE(size, LAYOUT);
        }
        MPKI_REQUIRE(stride && file->streams[stream].stride == stride && file->streams[stream].offset == start, LAYOUT);
        start += (uint64_t)stride * file->info->vertex_count;
    }
    MPKI_REQUIRE(attribute == end && !*text && start == file->vertex_bytes, LAYOUT);
    MPKI_REQUIRE(mpk_find_attribute(file, "position"), LAYOUT);
    return MPK_OK;
}

static inline int mpki_is_range_valid(uint64_t first, uint64_t count, uint64_t total) { return first + count <= total; }

// Returns whether the range starts at `*next` and ends within `total`. Sets `*next` to the end of the range.
static inline int mpki_consume_range(uint64_t *next, uint64_t first, uint64_t count, uint64_t total) {
    const int is_valid = first == *next && mpki_is_range_valid(first, count, total);
    *next = first + count;
    return is_valid;
}

// Returns whether values[first] to values[first + count - 1] are strictly ascending, from `minimum` to below `limit`.
static inline int mpki_is_ascending(const uint32_t *values, size_t first, size_t count, uint32_t minimum,
                                    uint32_t limit) {
    for (size_t i = first; i < first + count; minimum = values[i++] + 1)
        if (values[i] < minimum || values[i] >= limit) return 0;
    return 1;
}

static inline mpk_error mpki_check_meshes(const mpk_file *file) {
    const int is_sparse = file->sparse_morph_count != 0;
    uint64_t next_morph = 0, next_delta = 0;
    MPKI_REQUIRE(!is_sparse || file->sparse_morph_count == file->morph_count, RANGE);
    MPKI_REQUIRE(file->delta_vertex_count == (is_sparse ? file->delta_count : 0), RANGE);
    for (size_t i = 0; i < file->mesh_count; i++) {
        const mpk_mesh *mesh = &file->meshes[i];
        MPKI_REQUIRE(mpki_is_range_valid(mesh->first_vertex, mesh->vertex_count, file->info->vertex_count), RANGE);
        MPKI_REQUIRE(mpki_consume_range(&next_morph, mesh->first_morph, mesh->morph_count, file->morph_count), RANGE);
        for (size_t j = mesh->first_morph; j < next_morph; j++) {
            const uint32_t first = file->morphs[j].first_delta;
            const uint32_t count = is_sparse ? file->sparse_counts[j] : mesh->vertex_count;
            MPKI_REQUIRE(mpki_consume_range(&next_delta, first, count, file->delta_count), RANGE);
            if (is_sparse)
                MPKI_REQUIRE(mpki_is_ascending(file->delta_vertices, first, count, 0, mesh->vertex_count), INDEX);
        }
    }
    MPKI_REQUIRE(next_morph == file->morph_count && next_delta == file->delta_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_textures(const mpk_texture *textures, size_t count, int first_slot, int end_slot) {
    for (size_t i = 0; i < count; i++) {
        MPKI_REQUIRE(textures[i].slot >= first_slot && textures[i].slot < end_slot, VALUE);
        MPKI_REQUIRE(textures[i].wrap < 4 && textures[i].filter < 2 && textures[i].channel < 4, VALUE);
    }
    return MPK_OK;
}

static inline mpk_error mpki_check_material_extensions(const mpk_file *file) {
    uint64_t next_texture = 0;
    MPKI_REQUIRE(!file->material_extension_count || file->material_extension_count == file->material_count, RANGE);
    for (size_t i = 0; i < file->material_extension_count; i++) {
        const mpk_material_extension *extension = &file->material_extensions[i];
        MPKI_REQUIRE(extension->color_set >= -1 && extension->color_set <= 99 && extension->unlit < 2, VALUE);
        MPKI_REQUIRE(mpki_consume_range(&next_texture, extension->first_texture, extension->texture_count,
                                        file->extension_texture_count), RANGE);
    }
    MPKI_REQUIRE(next_texture == file->extension_texture_count, RANGE);
    return mpki_check_textures(file->extension_textures, file->extension_texture_count, MPK_SLOT_OCCLUSION,
                               MPK_SLOT_COUNT);
}

static inline mpk_error mpki_check_materials(const mpk_file *file) {
    uint64_t next_texture = 0;
    for (size_t i = 0; i < file->material_count; i++) {
        const mpk_material *material = &file->materials[i];
        MPKI_REQUIRE(material->render_state < 16, VALUE);
        MPKI_REQUIRE(mpki_consume_range(&next_texture, material->first_texture, material->texture_count,
                                        file->texture_count), RANGE);
    }
    MPKI_REQUIRE(next_texture == file->texture_count, RANGE);
    return mpki_check_textures(file->textures, file->texture_count, 0, MPK_SLOT_OCCLUSION);
}

// Three independent accumulators, one per triangle corner, for instruction-level parallelism.
static inline uint32_t mpki_find_max_index(const mpk_file *file, const mpk_draw *draw, const void *indices) {
    uint32_t a = 0, b = 0, c = 0;
#define MPKI_SCAN(type) \
    for (size_t i = 0; i < draw->index_count; i += 3) { \
        const type *corners = (const type *)indices + draw->first_index + i; \
        a = corners[0] > a ? corners[0] : a; \
        b = corners[1] > b ? corners[1] : b; \
        c = corners[2] > c ? corners[2] : c; \
    }
    if (file->index_size == 2) MPKI_SCAN(uint16_t)
    else MPKI_SCAN(uint32_t)
#undef MPKI_SCAN
    return a > b && a > c ? a : b > c ? b : c;
}

static inline mpk_error mpki_check_draws(const mpk_file *file, const mpk_draw *draws, size_t draw_count,
                                         const void *indices, size_t index_count) {
    uint64_t total_index_count = 0;
    for (size_t i = 0; i < draw_count; i++) {
        const mpk_draw *draw = &draws[i];
        const mpk_mesh *mesh;
        uint64_t max_index;
        MPKI_REQUIRE(draw->render_state < 16, VALUE);
        MPKI_REQUIRE(draw->mesh < file->mesh_count && draw->material < file->material_count, RANGE);
        MPKI_REQUIRE(draw->instance_count && draw->index_count && draw->index_count % 3 == 0, RANGE);
        MPKI_REQUIRE(mpki_is_range_valid(draw->first_instance, draw->instance_count, file->instance_count), RANGE);
        MPKI_REQUIRE(mpki_is_range_valid(draw->first_index, draw->index_count, index_count), RANGE);
        total_index_count += draw->index_count;  // Checked per draw, so overlapping draws cannot add scan time.
        MPKI_REQUIRE(total_index_count <= index_count, RANGE);
        mesh = &file->meshes[draw->mesh];
        max_index = mpki_find_max_index(file, draw, indices);
        MPKI_REQUIRE(draw->base_vertex >= mesh->first_vertex && (file->index_size == 4 || max_index < 0xFFFF), INDEX);
        MPKI_REQUIRE(draw->base_vertex - mesh->first_vertex + max_index < mesh->vertex_count, INDEX);
    }
    MPKI_REQUIRE(total_index_count == index_count, RANGE);
    return MPK_OK;
}

static inline size_t mpki_get_component_count(const mpk_track *track) {
    return track->property == MPK_TRACK_WEIGHT ? 1u : track->property == MPK_TRACK_ROTATION ? 4u : 3u;
}

static inline mpk_error mpki_check_animation(const mpk_file *file) {
    uint64_t next_track = 0, next_value = 0;
    for (size_t i = 0; i < file->joint_count; i++)
        MPKI_REQUIRE(file->joints[i].parent >= -1 && file->joints[i].parent < (int64_t)i, ANIMATION);
    for (size_t i = 0; i < file->clip_count; i++) {
        const mpk_clip *clip = &file->clips[i];
        MPKI_REQUIRE(clip->sample_rate > 0 && clip->sample_count, ANIMATION);
        MPKI_REQUIRE(mpki_consume_range(&next_track, clip->first_track, clip->track_count, file->track_count), RANGE);
        for (size_t j = clip->first_track; j < next_track; j++) {
            const mpk_track *track = &file->tracks[j];
            const uint64_t count = (uint64_t)track->sample_count * mpki_get_component_count(track);
            MPKI_REQUIRE(track->property <= MPK_TRACK_WEIGHT, VALUE);
            MPKI_REQUIRE(track->target < (track->property == MPK_TRACK_WEIGHT ? file->morph_count : file->joint_count),
                         RANGE);
            MPKI_REQUIRE(track->sample_count == 1 || track->sample_count == clip->sample_count, ANIMATION);
            MPKI_REQUIRE(mpki_consume_range(&next_value, track->first_value, count, file->value_count), RANGE);
        }
    }
    MPKI_REQUIRE(next_track == file->track_count && next_value == file->value_count, RANGE);
    return MPK_OK;
}
