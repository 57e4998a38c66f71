// mpk.h: zero-copy loader for meshpack's .mpk files (version 1). C99 or C++11; MIT license.
// Header-only, with no allocation and no dependency. Only compressed files need meshoptimizer: see mpk_decode.
//
//     mpk_file file;
//     mpk_error error = mpk_open(&file, bytes, size);
//     if (error) puts(mpk_error_text(error));
//
// After mpk_open succeeds, every string offset, range, record index and vertex index in the file is in bounds.
// Vertex data, including joint indices, is not validated. docs/mpk-format.md specifies each field.
//
// To call it from another language, compile it with MPK_BUILD_LIBRARY defined, which exports the functions:
//     cc -O2 -shared -fPIC -DMPK_BUILD_LIBRARY -x c mpk.h -o libmpk.so
// With MPK_USE_LIBRARY defined, it only declares them, for binding generators and for callers of that library.
#ifndef MPK_H
#define MPK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef MPK_WITH_MESHOPTIMIZER
#include <meshoptimizer.h>
#endif

#if defined(MPK_BUILD_LIBRARY) && defined(_WIN32)
#define MPK_API __declspec(dllexport)
#elif defined(MPK_BUILD_LIBRARY)
#define MPK_API __attribute__((visibility("default")))
#elif defined(MPK_USE_LIBRARY)
#define MPK_API extern
#else
#define MPK_API static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

// ---- Records ----

typedef uint32_t mpk_str;                            // String table offset; see mpk_string.
typedef struct { float rows[3][4]; } mpk_affine;     // Each row multiplies the column (x, y, z, 1).
typedef struct { float translation[3], rotation[4], scale[3]; } mpk_transform;  // Rotation is x, y, z, w.

enum { MPK_AXIS_X, MPK_AXIS_Y, MPK_AXIS_Z, MPK_AXIS_MINUS_X, MPK_AXIS_MINUS_Y, MPK_AXIS_MINUS_Z };
enum { MPK_RIGHT_HANDED, MPK_LEFT_HANDED };
enum { MPK_COUNTER_CLOCKWISE, MPK_CLOCKWISE };
enum { MPK_UV_ORIGIN_BOTTOM, MPK_UV_ORIGIN_TOP };
enum { MPK_ALPHA_BLENDING = 0x01, MPK_DEPTH_TEST = 0x02, MPK_DEPTH_WRITE = 0x04, MPK_FACE_CULLING = 0x08 };
enum { MPK_SLOT_BASE_COLOR, MPK_SLOT_ALPHA, MPK_SLOT_METALLIC, MPK_SLOT_ROUGHNESS, MPK_SLOT_EMISSION,
       MPK_SLOT_NORMAL, MPK_SLOT_OCCLUSION, MPK_SLOT_COUNT };
enum { MPK_WRAP_REPEAT, MPK_WRAP_CLAMP, MPK_WRAP_MIRROR, MPK_WRAP_BORDER };
enum { MPK_FILTER_LINEAR, MPK_FILTER_NEAREST };
enum { MPK_TRACK_TRANSLATION, MPK_TRACK_ROTATION, MPK_TRACK_SCALE, MPK_TRACK_WEIGHT };
enum { MPK_TARGET_MESH, MPK_TARGET_NODE };
enum { MPK_ROLE_NONE, MPK_ROLE_COLLIDER, MPK_ROLE_TRIGGER };
enum { MPK_CAMERA_PERSPECTIVE, MPK_CAMERA_ORTHOGRAPHIC };
enum { MPK_LIGHT_POINT, MPK_LIGHT_SPOT, MPK_LIGHT_SUN, MPK_LIGHT_AREA };
enum { MPK_AREA_RECTANGLE, MPK_AREA_ELLIPSE };
enum { MPK_SPLINE_POLY, MPK_SPLINE_BEZIER, MPK_SPLINE_NURBS };
enum { MPK_COLLIDER_BOX, MPK_COLLIDER_SPHERE, MPK_COLLIDER_CAPSULE, MPK_COLLIDER_HULL, MPK_COLLIDER_MESH };
enum { MPK_PROPERTY_BOOL, MPK_PROPERTY_INT, MPK_PROPERTY_FLOAT, MPK_PROPERTY_STRING, MPK_PROPERTY_NODE,
       MPK_PROPERTY_ARRAY, MPK_PROPERTY_GROUP };

// A signed field that is a record index is -1 for none.
// @records

// Pointers into the buffer passed to mpk_open, which must outlive this struct and remain unmodified.
typedef struct {
    const mpk_section *sections; size_t section_count;  // Includes unknown sections.
    size_t index_size, index_bytes;  // The size of one index; the size of all, padded to 4 bytes.
    // @file_members
} mpk_file;

typedef enum {
    MPK_OK, MPK_ERROR_ALIGNMENT, MPK_ERROR_NOT_MPK, MPK_ERROR_VERSION, MPK_ERROR_SIZE, MPK_ERROR_CRC,
    MPK_ERROR_DIRECTORY, MPK_ERROR_UNKNOWN_SECTION, MPK_ERROR_STRING, MPK_ERROR_VALUE, MPK_ERROR_LAYOUT,
    MPK_ERROR_RANGE, MPK_ERROR_INDEX, MPK_ERROR_ANIMATION, MPK_ERROR_HIERARCHY,
    MPK_ERROR_COMPRESSED, MPK_ERROR_CHUNK, MPK_ERROR_DECODED_SIZE, MPK_ERROR_STREAM
} mpk_error;

// ---- Functions ----

// Validates the entire file and fills `file`, or zeroes it on error. `bytes` must be 8-byte aligned.
static inline mpk_error mpk_open(mpk_file *file, const void *bytes, size_t size);
static inline const char *mpk_error_text(mpk_error error);
static inline const char *mpk_string(const mpk_file *file, mpk_str string);
// `material` must point into file->materials. Returns the default values if the file has no MATX section.
static inline const mpk_material_extension *mpk_get_material_extension(const mpk_file *file,
                                                                       const mpk_material *material);

// These return NULL if no record matches.
static inline const mpk_attribute *mpk_find_attribute(const mpk_file *file, const char *name);
static inline const mpk_texture *mpk_find_texture(const mpk_file *file, const mpk_material *material, int slot);
static inline const mpk_clip *mpk_find_clip(const mpk_file *file, const char *name);

static inline float mpk_clip_duration(const mpk_clip *clip);
// Fills pose[joint_count] and morph_weights[morph_count] at `seconds`, clamped to the clip's duration.
// A NULL clip gives the rest pose. Rotations are not normalized; the two functions below normalize them.
static inline void mpk_sample_clip(const mpk_file *file, const mpk_clip *clip, float seconds,
                                   mpk_transform *pose, float *morph_weights);
// Both fill matrices[joint_count]. A skin matrix is the joint's world matrix times its inverse bind matrix.
static inline void mpk_world_matrices(const mpk_file *file, const mpk_transform *pose, mpk_affine *matrices);
static inline void mpk_skin_matrices(const mpk_file *file, const mpk_transform *pose, mpk_affine *matrices);

// Returns translation * rotation * scale.
static inline mpk_affine mpk_compose_matrix(const mpk_transform *local);
// Returns a * b, which applies `b` first.
static inline mpk_affine mpk_multiply_matrices(const mpk_affine *a, const mpk_affine *b);

#include "loader/playback_api.h"

#include "loader/node_api.h"

#include "loader/lod_api.h"

#include "loader/compression_api.h"

// ---- Implementation. Names prefixed with mpki_ or MPKI_ are private. ----

#ifndef MPK_USE_LIBRARY

#define MPKI_REQUIRE(condition, error) do { if (!(condition)) return MPK_ERROR_##error; } while (0)

#include "loader/container.h"

#include "loader/validation.h"

#include "loader/node_validation.h"

#include "loader/lod_validation.h"

#include "loader/playback_validation.h"

static inline mpk_error mpk_open(mpk_file *file, const void *bytes, size_t size) {
    mpki_span spans[MPKI_TYPE_COUNT];
    mpk_error error = mpki_check_header(bytes, size, 1);
    memset(spans, 0, sizeof spans);
    if (!error && mpki_is_compressed(bytes, size)) error = MPK_ERROR_COMPRESSED;
    if (!error) error = mpki_read_directory(file, spans, bytes, size);
    if (!error) mpki_assign_sections(file, spans);
    if (!error) error = mpki_check_utf8(file);
    if (!error) error = mpki_check_strings_and_floats(file, spans);
    if (!error) error = mpki_check_space(file->info);
    if (!error) error = mpki_check_layout(file);
    if (!error) error = mpki_check_meshes(file);
    if (!error) error = mpki_check_materials(file);
    if (!error) error = mpki_check_material_extensions(file);
    if (!error) error = mpki_check_draws(file, file->draws, file->draw_count, file->indices, file->index_count);
    if (!error) error = mpki_check_lods(file, &spans[MPKI_LIDX]);
    if (!error) error = mpki_check_meshlets(file);
    if (!error) error = mpki_check_animation(file);
    if (!error && file->scene) error = mpki_check_hierarchy(file);
    if (!error) error = mpki_check_playback(file);
    if (error) memset(file, 0, sizeof *file);
    return error;
}

static inline const char *mpk_error_text(mpk_error error) {
    switch (error) {
    case MPK_OK: return "no error";
    case MPK_ERROR_ALIGNMENT: return "buffer is not 8-byte aligned";
    case MPK_ERROR_NOT_MPK: return "not an .mpk file";
    case MPK_ERROR_VERSION: return "unsupported format version: expected 1";
    case MPK_ERROR_SIZE: return "file is truncated or has trailing bytes";
    case MPK_ERROR_CRC: return "CRC mismatch: file is corrupt";
    case MPK_ERROR_DIRECTORY: return "a section is missing or duplicated, or has an invalid offset or size";
    case MPK_ERROR_UNKNOWN_SECTION: return "unsupported required section";
    case MPK_ERROR_STRING: return "invalid UTF-8 or invalid string table offset";
    case MPK_ERROR_VALUE: return "non-finite float or invalid enumeration value";
    case MPK_ERROR_LAYOUT: return "layout, attributes, streams and vertex buffer are inconsistent";
    case MPK_ERROR_RANGE: return "range or record index is out of bounds";
    case MPK_ERROR_INDEX: return "vertex index is outside its mesh's vertex range";
    case MPK_ERROR_ANIMATION: return "invalid joint parent, skin, sample rate, sample count or event order";
    case MPK_ERROR_HIERARCHY: return "invalid node, collection or property tree";
    case MPK_ERROR_COMPRESSED: return "file is compressed: call mpk_decode first";
    case MPK_ERROR_CHUNK: return "invalid chunk in a compressed file";
    case MPK_ERROR_DECODED_SIZE: return "decoded size does not match the chunks or the output buffer";
    case MPK_ERROR_STREAM: return "corrupt compressed stream";
    }
    return "unknown error";
}

#include "loader/lookup.h"

#include "loader/animation.h"

#include "loader/skins.h"

#include "loader/playback.h"

#include "loader/morphs.h"

#include "loader/nodes.h"

#include "loader/lods.h"

#ifdef MPK_WITH_MESHOPTIMIZER
#include "loader/chunk_validation.h"

#include "loader/compression.h"
#endif

#undef MPKI_REQUIRE

#endif  // MPK_USE_LIBRARY

#ifdef __cplusplus
}
#endif

#endif
