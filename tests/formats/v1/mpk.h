// mpk.h: opens meshpack's .mpk files (version 1) where they lie in memory. C99 or C++11; MIT licence.
// It allocates nothing, copies nothing and needs no library. Include it anywhere: there is nothing to define.
//
//     mpk_file file;
//     mpk_error error = mpk_open(&file, bytes, size);
//     if (error) puts(mpk_error_text(error));
//
// Once mpk_open has succeeded, every string, range, record number and index in the file can be used unchecked.
// The contents of vertices, joint numbers among them, are not checked. docs/mpk-format.md explains each field.
#ifndef MPK_H
#define MPK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// ---- Records ----

typedef uint32_t mpk_str;                            // Give it to mpk_string.
typedef struct { float rows[3][4]; } mpk_affine;     // Each row multiplies the column (x, y, z, 1).
typedef struct { float translation[3], rotation[4], scale[3]; } mpk_transform;  // Rotation is x, y, z, w.

enum { MPK_AXIS_X, MPK_AXIS_Y, MPK_AXIS_Z, MPK_AXIS_MINUS_X, MPK_AXIS_MINUS_Y, MPK_AXIS_MINUS_Z };
enum { MPK_RIGHT_HANDED, MPK_LEFT_HANDED };
enum { MPK_COUNTER_CLOCKWISE, MPK_CLOCKWISE };
enum { MPK_UV_ORIGIN_BOTTOM, MPK_UV_ORIGIN_TOP };
enum { MPK_ALPHA_BLENDING = 0x01, MPK_DEPTH_TEST = 0x02, MPK_DEPTH_WRITE = 0x04, MPK_FACE_CULLING = 0x08 };
enum { MPK_SLOT_BASE_COLOR, MPK_SLOT_ALPHA, MPK_SLOT_METALLIC, MPK_SLOT_ROUGHNESS, MPK_SLOT_EMISSION,
       MPK_SLOT_NORMAL, MPK_SLOT_COUNT };
enum { MPK_WRAP_REPEAT, MPK_WRAP_CLAMP, MPK_WRAP_MIRROR, MPK_WRAP_BORDER };
enum { MPK_FILTER_LINEAR, MPK_FILTER_NEAREST };
enum { MPK_TRACK_TRANSLATION, MPK_TRACK_ROTATION, MPK_TRACK_SCALE, MPK_TRACK_WEIGHT };

typedef struct { char magic[4]; uint32_t version, crc, section_count; uint64_t file_size, reserved; } mpk_header;
typedef struct { char tag[4]; uint32_t flags, record_size, reserved; uint64_t offset, count; } mpk_section;

typedef struct {
    mpk_str layout;
    uint32_t layout_hash, vertex_count;
    uint8_t up, forward, handedness, winding, uv_origin, reserved[3];
    float scale, bounds_min[3], bounds_max[3];
} mpk_info;

typedef struct { uint64_t offset; uint32_t stride, reserved; } mpk_stream;

typedef struct {
    mpk_str name;
    uint32_t format, stream, offset;
    float decode_scale[4], decode_offset[4];
} mpk_attribute;

typedef struct { mpk_str name; uint32_t first_vertex, vertex_count, first_morph, morph_count; } mpk_mesh;
typedef struct { mpk_affine matrix; mpk_str name; } mpk_instance;

typedef struct {
    uint32_t mesh, material, first_index, index_count, base_vertex, first_instance, instance_count;
    uint8_t render_state, reserved[3];
    float bounds_min[3], bounds_max[3];
} mpk_draw;

typedef struct {
    mpk_str name;
    float base_color[4], metallic, roughness, emission[3], normal_scale, alpha_cutoff;
    uint8_t render_state, reserved[3];
    uint32_t first_texture, texture_count;
} mpk_material;

typedef struct {
    mpk_str path;
    uint8_t slot, wrap, filter, channel;
    uint32_t uv_set;
    float transform[2][3];
} mpk_texture;

typedef struct { mpk_str name; float weight; uint32_t first_delta; } mpk_morph;
typedef struct { float position[3], normal[3]; } mpk_delta;
typedef struct { mpk_str name; int32_t parent; mpk_transform rest; mpk_affine inverse_bind; } mpk_joint;
typedef struct { mpk_str name; float sample_rate; uint32_t sample_count, first_track, track_count; } mpk_clip;
typedef struct { uint32_t target, property, first_value, sample_count; } mpk_track;

// Pointers into the bytes that mpk_open was given, which must stay in place and unchanged.
typedef struct {
    const mpk_info *info;
    const void *vertices;            size_t vertex_bytes;
    const void *indices;             size_t index_count, index_size, index_bytes;  // Bytes: a multiple of 4.
    const mpk_stream *streams;       size_t stream_count;
    const mpk_attribute *attributes; size_t attribute_count;
    const mpk_mesh *meshes;          size_t mesh_count;
    const mpk_draw *draws;           size_t draw_count;
    const mpk_material *materials;   size_t material_count;
    const mpk_texture *textures;     size_t texture_count;
    const mpk_instance *instances;   size_t instance_count;
    const mpk_morph *morphs;         size_t morph_count;
    const mpk_delta *deltas;         size_t delta_count;
    const mpk_joint *joints;         size_t joint_count;
    const mpk_clip *clips;           size_t clip_count;
    const mpk_track *tracks;         size_t track_count;
    const float *values;             size_t value_count;
    const char *strings;             size_t string_bytes;
    const mpk_section *sections;     size_t section_count;  // The directory, with those unknown here too.
} mpk_file;

typedef enum {
    MPK_OK, MPK_ERROR_ALIGNMENT, MPK_ERROR_NOT_MPK, MPK_ERROR_VERSION, MPK_ERROR_SIZE, MPK_ERROR_CRC,
    MPK_ERROR_DIRECTORY, MPK_ERROR_UNKNOWN_SECTION, MPK_ERROR_STRING, MPK_ERROR_VALUE, MPK_ERROR_LAYOUT,
    MPK_ERROR_RANGE, MPK_ERROR_INDEX, MPK_ERROR_ANIMATION
} mpk_error;

// ---- Functions ----

// Checks the whole file and fills `file`, or zeroes it. `bytes` must be aligned to 8, as malloc and mmap give.
static inline mpk_error mpk_open(mpk_file *file, const void *bytes, size_t size);
static inline const char *mpk_error_text(mpk_error error);
static inline const char *mpk_string(const mpk_file *file, mpk_str string);

// These return NULL if there is none.
static inline const mpk_attribute *mpk_find_attribute(const mpk_file *file, const char *name);
static inline const mpk_texture *mpk_find_texture(const mpk_file *file, const mpk_material *material, int slot);
static inline const mpk_clip *mpk_find_clip(const mpk_file *file, const char *name);

static inline float mpk_clip_duration(const mpk_clip *clip);
// Fills pose[joint_count] and morph_weights[morph_count] for a time, which is clamped to the clip.
// A NULL clip gives the rest pose. Rotations are left unnormalised: the next two functions see to that.
static inline void mpk_sample_clip(const mpk_file *file, const mpk_clip *clip, float seconds,
                                   mpk_transform *pose, float *morph_weights);
// Each fills matrices[joint_count]: with where each joint is, and with what a skinning shader takes.
static inline void mpk_world_matrices(const mpk_file *file, const mpk_transform *pose, mpk_affine *matrices);
static inline void mpk_skin_matrices(const mpk_file *file, const mpk_transform *pose, mpk_affine *matrices);

// ---- The rest is the implementation. Names that begin with mpki_ are private. ----

#define MPKI_REQUIRE(test, error) do { if (!(test)) return MPK_ERROR_##error; } while (0)

static inline uint32_t mpki_crc_bytes(uint32_t crc, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (0xEDB88320u & (0u - (crc & 1u)));
    }
    return crc;
}

// The same for 64-bit words, at the speed of memory and with no table. CRC-32's polynomial divides
// x^300 + x^155 + x^117 + x^89 + 1, and so its 64th power: a word can be cleared by XORing it into those 145,
// 183, 211 and 300 places on. That leaves only the last 300 words for the bitwise loop.
static inline uint32_t mpki_crc_words(uint32_t crc, const uint8_t *bytes, size_t count) {
    enum { REACH = 300, BLOCK = 1200 };
    uint64_t window[REACH + BLOCK] = {0}, word;  // The last REACH words cleared, then the block in hand.
    if (count < REACH) return mpki_crc_bytes(crc, bytes, count * 8);
    window[0] = crc;  // From here it reaches the first word, and only that.
    for (size_t left = count - REACH, block; left; left -= block) {
        block = left < BLOCK ? left : (size_t)BLOCK;
        for (size_t i = 0; i < block; i++, bytes += 8) {
            memcpy(&word, bytes, 8);
            window[i + REACH] = word ^ window[i + 155] ^ window[i + 117] ^ window[i + 89] ^ window[i];
        }
        memmove(window, window + block, REACH * 8);
    }
    memset(window + REACH, 0, REACH * 8);
    crc = 0;
    for (size_t i = 0; i < REACH; i++, bytes += 8) {
        memcpy(&word, bytes, 8);
        word ^= window[i + 155] ^ window[i + 117] ^ window[i + 89] ^ window[i];
        crc = mpki_crc_bytes(crc, &word, 8);
    }
    return crc;
}

static inline mpk_error mpki_check_header(const void *bytes, size_t size) {
    const mpk_header *header;
    const uint8_t *start = (const uint8_t *)bytes;
    MPKI_REQUIRE(size >= 4 && memcmp(bytes, "MPK\x1A", 4) == 0, NOT_MPK);
    MPKI_REQUIRE((uintptr_t)bytes % 8 == 0, ALIGNMENT);
    MPKI_REQUIRE(size >= sizeof *header, SIZE);
    header = (const mpk_header *)bytes;
    MPKI_REQUIRE(header->version == 1, VERSION);
    MPKI_REQUIRE(header->file_size == size && size % 16 == 0, SIZE);
    MPKI_REQUIRE(header->crc == ~mpki_crc_words(mpki_crc_bytes(~0u, start + 12, 4), start + 16, size / 8 - 2), CRC);
    MPKI_REQUIRE(header->section_count <= 256 && header->section_count < size / sizeof(mpk_section), DIRECTORY);
    return MPK_OK;
}

// In the masks, bit i says that the record's 32-bit word i is a string, or a float.
typedef struct { char tag[5]; uint32_t record_size, strings, floats; } mpki_kind;
typedef struct { const void *records; size_t count, record_size; } mpki_span;

enum { MPKI_INFO, MPKI_STRS, MPKI_STRM, MPKI_ATTR, MPKI_VERT, MPKI_INDX, MPKI_MESH, MPKI_DRAW, MPKI_MATL, MPKI_INST,
       MPKI_TEXR, MPKI_MRPH, MPKI_DLTA, MPKI_JOIN, MPKI_CLIP, MPKI_TRAK, MPKI_VALS, MPKI_KINDS };

static const mpki_kind mpki_kinds[MPKI_KINDS] = {
    {"INFO", 48, 1, 0xFE0}, {"STRS", 1, 0, 0},      {"STRM", 16, 0, 0},      {"ATTR", 48, 1, 0xFF0},
    {"VERT", 1, 0, 0},      {"INDX", 4, 0, 0},      {"MESH", 20, 1, 0},      {"DRAW", 56, 0, 0x3F00},
    {"MATL", 60, 1, 0xFFE}, {"INST", 52, 0x1000, 0xFFF},                     {"TEXR", 36, 1, 0x1F8},
    {"MRPH", 12, 1, 0x2},   {"DLTA", 24, 0, 0x3F},  {"JOIN", 96, 1, 0xFFFFFC}, {"CLIP", 20, 1, 0x2},
    {"TRAK", 16, 0, 0},     {"VALS", 4, 0, 0x1},
};

static inline mpk_error mpki_read_directory(mpk_file *file, mpki_span *spans, const void *bytes, size_t size) {
    const mpk_header *header = (const mpk_header *)bytes;
    uint64_t end = sizeof *header + header->section_count * sizeof(mpk_section);
    file->sections = (const mpk_section *)(const void *)(header + 1);
    file->section_count = header->section_count;
    for (size_t i = 0; i < file->section_count; i++) {
        const mpk_section *section = &file->sections[i];
        size_t kind = 0;
        MPKI_REQUIRE(section->offset % 16 == 0 && section->offset >= end && section->offset <= size, DIRECTORY);
        MPKI_REQUIRE(section->record_size && section->count <= (size - section->offset) / section->record_size,
                     DIRECTORY);
        end = section->offset + section->count * section->record_size;
        while (kind < MPKI_KINDS && memcmp(section->tag, mpki_kinds[kind].tag, 4) != 0) kind++;
        if (kind == MPKI_KINDS) {
            MPKI_REQUIRE(!(section->flags & 1), UNKNOWN_SECTION);
            continue;
        }
        MPKI_REQUIRE(!spans[kind].records, DIRECTORY);
        if (section->record_size != mpki_kinds[kind].record_size)
            MPKI_REQUIRE(kind == MPKI_INDX && section->record_size == 2, DIRECTORY);
        spans[kind].records = (const uint8_t *)bytes + section->offset;
        spans[kind].count = (size_t)section->count;
        spans[kind].record_size = section->record_size;
    }
    for (size_t kind = 0; kind <= MPKI_INST; kind++) MPKI_REQUIRE(spans[kind].count, DIRECTORY);
    MPKI_REQUIRE(spans[MPKI_INFO].count == 1, DIRECTORY);
    return MPK_OK;
}

static inline void mpki_point_at_sections(mpk_file *file, const mpki_span *spans) {
#define MPKI_POINT(kind, type, pointer, size) \
    file->pointer = (const type *)spans[kind].records; \
    file->size = spans[kind].count
    MPKI_POINT(MPKI_STRS, char, strings, string_bytes);
    MPKI_POINT(MPKI_STRM, mpk_stream, streams, stream_count);
    MPKI_POINT(MPKI_ATTR, mpk_attribute, attributes, attribute_count);
    MPKI_POINT(MPKI_VERT, void, vertices, vertex_bytes);
    MPKI_POINT(MPKI_INDX, void, indices, index_count);
    MPKI_POINT(MPKI_MESH, mpk_mesh, meshes, mesh_count);
    MPKI_POINT(MPKI_DRAW, mpk_draw, draws, draw_count);
    MPKI_POINT(MPKI_MATL, mpk_material, materials, material_count);
    MPKI_POINT(MPKI_INST, mpk_instance, instances, instance_count);
    MPKI_POINT(MPKI_TEXR, mpk_texture, textures, texture_count);
    MPKI_POINT(MPKI_MRPH, mpk_morph, morphs, morph_count);
    MPKI_POINT(MPKI_DLTA, mpk_delta, deltas, delta_count);
    MPKI_POINT(MPKI_JOIN, mpk_joint, joints, joint_count);
    MPKI_POINT(MPKI_CLIP, mpk_clip, clips, clip_count);
    MPKI_POINT(MPKI_TRAK, mpk_track, tracks, track_count);
    MPKI_POINT(MPKI_VALS, float, values, value_count);
#undef MPKI_POINT
    file->info = (const mpk_info *)spans[MPKI_INFO].records;
    file->index_size = spans[MPKI_INDX].record_size;
    file->index_bytes = (file->index_count * file->index_size + 3) / 4 * 4;
}

static inline mpk_error mpki_check_utf8(const mpk_file *file) {
    const uint8_t *at = (const uint8_t *)file->strings, *end = at + file->string_bytes;
    MPKI_REQUIRE(end[-1] == 0, STRING);  // This also stops a sequence that is cut short.
    while (at < end) {
        static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
        uint32_t code = *at++, more;
        if (code < 0x80) continue;
        MPKI_REQUIRE(code >= 0xC0 && code < 0xF8, STRING);
        more = code < 0xE0 ? 1u : code < 0xF0 ? 2u : 3u;
        code &= 0x3Fu >> more;
        for (uint32_t i = 0; i < more; i++) {
            MPKI_REQUIRE((*at & 0xC0) == 0x80, STRING);
            code = code << 6 | (*at++ & 0x3Fu);
        }
        MPKI_REQUIRE(code >= least[more] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF), STRING);
    }
    return MPK_OK;
}

// Floats are judged by their bits, so that -ffast-math cannot remove the test.
static inline mpk_error mpki_check_strings_and_floats(const mpk_file *file, const mpki_span *spans) {
    for (size_t kind = 0; kind < MPKI_KINDS; kind++) {
        const uint32_t strings = mpki_kinds[kind].strings, floats = mpki_kinds[kind].floats;
        const uint8_t *at = (const uint8_t *)spans[kind].records;
        for (size_t record = 0; (strings || floats) && record < spans[kind].count; record++) {
            for (size_t i = 0; i < spans[kind].record_size / 4; i++, at += 4) {
                uint32_t word;
                memcpy(&word, at, 4);
                if (floats >> i & 1) MPKI_REQUIRE((word & 0x7F800000) != 0x7F800000, VALUE);
                if (strings >> i & 1)
                    MPKI_REQUIRE(word < file->string_bytes && (!word || !file->strings[word - 1]), STRING);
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

// Moves `text` past `word`, if that is how it begins.
static inline int mpki_skip(const char **text, const char *word) {
    const size_t length = strlen(word);
    if (strncmp(*text, word, length) != 0) return 0;
    *text += length;
    return 1;
}

// Moves `text` past the name of a format and returns its size, or returns 0.
static inline uint32_t mpki_skip_format(const char **text, uint32_t format) {
    static const char scalars[12][8] = {"float32", "uint32", "sint32", "float16", "unorm16", "snorm16",
                                        "uint16",  "sint16", "unorm8", "snorm8",  "uint8",   "sint8"};
    static const char counts[4][3] = {"", "x2", "x3", "x4"};
    const uint32_t row = (format - 1) / 4, column = (format - 1) % 4;
    const uint32_t size = (row < 3 ? 4u : row < 8 ? 2u : 1u) * (column + 1);
    if (format == 252) return mpki_skip(text, "unorm10-10-10-2") ? 4u : 0u;
    return row < 12 && size % 4 == 0 && mpki_skip(text, scalars[row]) && mpki_skip(text, counts[column]) ? size : 0;
}

static inline mpk_error mpki_check_layout(const mpk_file *file) {
    const char *text = mpk_string(file, file->info->layout);
    const mpk_attribute *each = file->attributes, *end = each + file->attribute_count;
    uint64_t start = 0;
    MPKI_REQUIRE(file->stream_count <= 8 && file->attribute_count <= 16, LAYOUT);
    MPKI_REQUIRE(file->info->layout_hash == ~mpki_crc_bytes(~0u, text, strlen(text)), LAYOUT);
    for (size_t stream = 0; stream < file->stream_count; stream++) {
        uint32_t stride = 0, size;
        for (; each < end && each->stream == stream; each++, stride += size) {
            const char *name = mpk_string(file, each->name);
            MPKI_REQUIRE(each->offset == stride && mpk_find_attribute(file, name) == each, LAYOUT);
            MPKI_REQUIRE(mpki_skip(&text, stride ? "," : stream ? "|" : ""), LAYOUT);
            size = mpki_skip(&text, name) && mpki_skip(&text, ":") ? mpki_skip_format(&text, each->format) : 0;
            MPKI_REQUIRE(size, LAYOUT);
        }
        MPKI_REQUIRE(stride && file->streams[stream].stride == stride && file->streams[stream].offset == start, LAYOUT);
        start += (uint64_t)stride * file->info->vertex_count;
    }
    MPKI_REQUIRE(each == end && !*text && start == file->vertex_bytes && mpk_find_attribute(file, "position"), LAYOUT);
    return MPK_OK;
}

static inline int mpki_within(uint64_t first, uint64_t count, uint64_t total) { return first + count <= total; }

// Whether a range begins at `*next`, which it then moves past, and ends within `total`.
static inline int mpki_follows(uint64_t *next, uint64_t first, uint64_t count, uint64_t total) {
    const int follows = first == *next && mpki_within(first, count, total);
    *next = first + count;
    return follows;
}

static inline mpk_error mpki_check_meshes(const mpk_file *file) {
    uint64_t morphs = 0, deltas = 0;
    for (size_t i = 0; i < file->mesh_count; i++) {
        const mpk_mesh *mesh = &file->meshes[i];
        MPKI_REQUIRE(mpki_within(mesh->first_vertex, mesh->vertex_count, file->info->vertex_count), RANGE);
        MPKI_REQUIRE(mpki_follows(&morphs, mesh->first_morph, mesh->morph_count, file->morph_count), RANGE);
        for (size_t j = mesh->first_morph; j < morphs; j++)
            MPKI_REQUIRE(mpki_follows(&deltas, file->morphs[j].first_delta, mesh->vertex_count, file->delta_count),
                         RANGE);
    }
    MPKI_REQUIRE(morphs == file->morph_count && deltas == file->delta_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpki_check_materials(const mpk_file *file) {
    uint64_t textures = 0;
    for (size_t i = 0; i < file->material_count; i++) {
        const mpk_material *material = &file->materials[i];
        MPKI_REQUIRE(material->render_state < 16, VALUE);
        MPKI_REQUIRE(mpki_follows(&textures, material->first_texture, material->texture_count, file->texture_count),
                     RANGE);
    }
    MPKI_REQUIRE(textures == file->texture_count, RANGE);
    for (size_t i = 0; i < file->texture_count; i++) {
        const mpk_texture *each = &file->textures[i];
        MPKI_REQUIRE(each->slot < MPK_SLOT_COUNT && each->wrap < 4 && each->filter < 2 && each->channel < 4, VALUE);
    }
    return MPK_OK;
}

// A triangle at a time, so that the processor has three comparisons to overlap.
static inline uint32_t mpki_largest_index(const mpk_file *file, const mpk_draw *draw) {
    uint32_t a = 0, b = 0, c = 0;
#define MPKI_SCAN(type) \
    for (size_t i = 0; i < draw->index_count; i += 3) { \
        const type *corners = (const type *)file->indices + draw->first_index + i; \
        a = corners[0] > a ? corners[0] : a; \
        b = corners[1] > b ? corners[1] : b; \
        c = corners[2] > c ? corners[2] : c; \
    }
    if (file->index_size == 2) MPKI_SCAN(uint16_t)
    else MPKI_SCAN(uint32_t)
#undef MPKI_SCAN
    return a > b && a > c ? a : b > c ? b : c;
}

static inline mpk_error mpki_check_draws(const mpk_file *file) {
    uint64_t indices = 0;
    for (size_t i = 0; i < file->draw_count; i++) {
        const mpk_draw *draw = &file->draws[i];
        const mpk_mesh *mesh;
        uint64_t largest;
        MPKI_REQUIRE(draw->render_state < 16, VALUE);
        MPKI_REQUIRE(draw->mesh < file->mesh_count && draw->material < file->material_count, RANGE);
        MPKI_REQUIRE(draw->instance_count && draw->index_count && draw->index_count % 3 == 0, RANGE);
        MPKI_REQUIRE(mpki_within(draw->first_instance, draw->instance_count, file->instance_count), RANGE);
        MPKI_REQUIRE(mpki_within(draw->first_index, draw->index_count, file->index_count), RANGE);
        indices += draw->index_count;  // Held to the total as we go, so that overlapping draws cannot cost more time.
        MPKI_REQUIRE(indices <= file->index_count, RANGE);
        mesh = &file->meshes[draw->mesh];
        largest = mpki_largest_index(file, draw);
        MPKI_REQUIRE(draw->base_vertex >= mesh->first_vertex && (file->index_size == 4 || largest < 0xFFFF), INDEX);
        MPKI_REQUIRE(draw->base_vertex - mesh->first_vertex + largest < mesh->vertex_count, INDEX);
    }
    MPKI_REQUIRE(indices == file->index_count, RANGE);
    return MPK_OK;
}

static inline size_t mpki_track_width(const mpk_track *track) {
    return track->property == MPK_TRACK_WEIGHT ? 1u : track->property == MPK_TRACK_ROTATION ? 4u : 3u;
}

static inline mpk_error mpki_check_animation(const mpk_file *file) {
    uint64_t tracks = 0, values = 0;
    for (size_t i = 0; i < file->joint_count; i++)
        MPKI_REQUIRE(file->joints[i].parent >= -1 && file->joints[i].parent < (int64_t)i, ANIMATION);
    for (size_t i = 0; i < file->clip_count; i++) {
        const mpk_clip *clip = &file->clips[i];
        MPKI_REQUIRE(clip->sample_rate > 0 && clip->sample_count, ANIMATION);
        MPKI_REQUIRE(mpki_follows(&tracks, clip->first_track, clip->track_count, file->track_count), RANGE);
        for (size_t j = clip->first_track; j < tracks; j++) {
            const mpk_track *track = &file->tracks[j];
            const uint64_t count = (uint64_t)track->sample_count * mpki_track_width(track);
            MPKI_REQUIRE(track->property <= MPK_TRACK_WEIGHT, VALUE);
            MPKI_REQUIRE(track->target < (track->property == MPK_TRACK_WEIGHT ? file->morph_count : file->joint_count),
                         RANGE);
            MPKI_REQUIRE(track->sample_count == 1 || track->sample_count == clip->sample_count, ANIMATION);
            MPKI_REQUIRE(mpki_follows(&values, track->first_value, count, file->value_count), RANGE);
        }
    }
    MPKI_REQUIRE(tracks == file->track_count && values == file->value_count, RANGE);
    return MPK_OK;
}

static inline mpk_error mpk_open(mpk_file *file, const void *bytes, size_t size) {
    mpki_span spans[MPKI_KINDS];
    mpk_error error = mpki_check_header(bytes, size);
    memset(spans, 0, sizeof spans);
    if (!error) error = mpki_read_directory(file, spans, bytes, size);
    if (!error) mpki_point_at_sections(file, spans);
    if (!error) error = mpki_check_utf8(file);
    if (!error) error = mpki_check_strings_and_floats(file, spans);
    if (!error) error = mpki_check_space(file->info);
    if (!error) error = mpki_check_layout(file);
    if (!error) error = mpki_check_meshes(file);
    if (!error) error = mpki_check_materials(file);
    if (!error) error = mpki_check_draws(file);
    if (!error) error = mpki_check_animation(file);
    if (error) memset(file, 0, sizeof *file);
    return error;
}

static inline const char *mpk_error_text(mpk_error error) {
    switch (error) {
    case MPK_OK: return "no error";
    case MPK_ERROR_ALIGNMENT: return "the bytes are not at an address that is a multiple of 8";
    case MPK_ERROR_NOT_MPK: return "not an .mpk file";
    case MPK_ERROR_VERSION: return "a version of the format that this loader does not know";
    case MPK_ERROR_SIZE: return "the file is cut short, or has bytes added";
    case MPK_ERROR_CRC: return "the file is damaged: its CRC is wrong";
    case MPK_ERROR_DIRECTORY: return "a section is missing, repeated, misplaced or of the wrong size";
    case MPK_ERROR_UNKNOWN_SECTION: return "the file needs a section that this loader does not know";
    case MPK_ERROR_STRING: return "a string is not UTF-8, or not in the string table";
    case MPK_ERROR_VALUE: return "a number is not finite, or not one of its allowed values";
    case MPK_ERROR_LAYOUT: return "the layout, attributes, streams and vertex buffer disagree";
    case MPK_ERROR_RANGE: return "a range or a record number does not fit its section";
    case MPK_ERROR_INDEX: return "an index is not one of its mesh's vertices";
    case MPK_ERROR_ANIMATION: return "a joint's parent, or a clip's rate or length, is impossible";
    }
    return "unknown error";
}

static inline const char *mpk_string(const mpk_file *file, mpk_str string) { return file->strings + string; }

static inline const mpk_attribute *mpk_find_attribute(const mpk_file *file, const char *name) {
    for (size_t i = 0; i < file->attribute_count; i++)
        if (strcmp(mpk_string(file, file->attributes[i].name), name) == 0) return &file->attributes[i];
    return NULL;
}

static inline const mpk_texture *mpk_find_texture(const mpk_file *file, const mpk_material *material, int slot) {
    for (size_t i = 0; i < material->texture_count; i++)
        if (file->textures[material->first_texture + i].slot == slot)
            return &file->textures[material->first_texture + i];
    return NULL;
}

static inline const mpk_clip *mpk_find_clip(const mpk_file *file, const char *name) {
    for (size_t i = 0; i < file->clip_count; i++)
        if (strcmp(mpk_string(file, file->clips[i].name), name) == 0) return &file->clips[i];
    return NULL;
}

static inline float mpk_clip_duration(const mpk_clip *clip) {
    return (float)(clip->sample_count - 1) / clip->sample_rate;
}

// `place` counts samples; one that is NaN is taken as 0.
static inline void mpki_sample_track(const mpk_file *file, const mpk_track *track, double place, float *result) {
    const size_t width = mpki_track_width(track), last = track->sample_count - 1;
    const double clamped = place > 0 ? (place < (double)last ? place : (double)last) : 0;
    const size_t sample = (size_t)clamped;
    const float share = (float)(clamped - (double)sample);
    const float *before = file->values + track->first_value + sample * width;
    const float *after = sample < last ? before + width : before;
    for (size_t i = 0; i < width; i++) result[i] = before[i] + (after[i] - before[i]) * share;
}

static inline void mpk_sample_clip(const mpk_file *file, const mpk_clip *clip, float seconds,
                                   mpk_transform *pose, float *morph_weights) {
    for (size_t i = 0; i < file->joint_count; i++) pose[i] = file->joints[i].rest;
    for (size_t i = 0; i < file->morph_count; i++) morph_weights[i] = file->morphs[i].weight;
    for (size_t i = 0; clip && i < clip->track_count; i++) {
        const mpk_track *track = &file->tracks[clip->first_track + i];
        float *result = track->property == MPK_TRACK_TRANSLATION ? pose[track->target].translation
                      : track->property == MPK_TRACK_ROTATION    ? pose[track->target].rotation
                      : track->property == MPK_TRACK_SCALE       ? pose[track->target].scale
                                                                 : &morph_weights[track->target];
        mpki_sample_track(file, track, (double)seconds * (double)clip->sample_rate, result);
    }
}

static inline mpk_affine mpki_compose(const mpk_transform *local) {
    const float *t = local->translation, *s = local->scale;
    const float x = local->rotation[0], y = local->rotation[1], z = local->rotation[2], w = local->rotation[3];
    const float square = x * x + y * y + z * z + w * w, k = square > 0 ? 2 / square : 0;  // Normalises, with no root.
    const mpk_affine matrix = {{
        {s[0] * (1 - k * (y * y + z * z)), s[1] * k * (x * y - z * w), s[2] * k * (x * z + y * w), t[0]},
        {s[0] * k * (x * y + z * w), s[1] * (1 - k * (x * x + z * z)), s[2] * k * (y * z - x * w), t[1]},
        {s[0] * k * (x * z - y * w), s[1] * k * (y * z + x * w), s[2] * (1 - k * (x * x + y * y)), t[2]},
    }};
    return matrix;
}

static inline mpk_affine mpki_multiply(const mpk_affine *a, const mpk_affine *b) {
    mpk_affine product;
    for (int i = 0; i < 3; i++) {
        const float *row = a->rows[i];
        for (int j = 0; j < 4; j++)
            product.rows[i][j] = row[0] * b->rows[0][j] + row[1] * b->rows[1][j] + row[2] * b->rows[2][j];
        product.rows[i][3] += row[3];
    }
    return product;
}

static inline void mpk_world_matrices(const mpk_file *file, const mpk_transform *pose, mpk_affine *matrices) {
    for (size_t i = 0; i < file->joint_count; i++) {
        const mpk_affine local = mpki_compose(&pose[i]);
        matrices[i] = file->joints[i].parent < 0 ? local : mpki_multiply(&matrices[file->joints[i].parent], &local);
    }
}

static inline void mpk_skin_matrices(const mpk_file *file, const mpk_transform *pose, mpk_affine *matrices) {
    mpk_world_matrices(file, pose, matrices);
    for (size_t i = 0; i < file->joint_count; i++)
        matrices[i] = mpki_multiply(&matrices[i], &file->joints[i].inverse_bind);
}

#undef MPKI_REQUIRE

#endif
