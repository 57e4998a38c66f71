// The command line and the frame loop, which are independent of the graphics API.
// Include the generated header of the vertex layout first.
#pragma once

#include <stb_image_write.h>

#include "camera.h"
#include "materials.h"
#include "mpk.h"
#include "pose.h"

constexpr uint32_t WIDTH = 1024, HEIGHT = 576;
constexpr float BACKGROUND[] = {0.25f, 0.25f, 0.25f, 1};

struct FrameConstants {
    Camera camera;
    Vector light_direction;
    float handedness;
    uint32_t max_joint_index, padding[3];  // mpk_open does not validate the joint indices in vertex data.
    struct { float scale[4], offset[4]; } decode[MESH_ATTRIBUTE_COUNT];  // The shader's MeshDecode.
};

inline FrameConstants create_frame_constants(const mpk_file &file) {
    FrameConstants constants = {};
    constants.camera = create_camera(*file.info, float(WIDTH) / HEIGHT);
    constants.light_direction = convert_direction(*file.info, normalize({1, -2, 3}));
    constants.handedness = file.info->handedness == MPK_RIGHT_HANDED ? 1.0f : -1.0f;
    constants.max_joint_index = file.joint_count ? uint32_t(file.joint_count - 1) : 0;
    for (size_t i = 0; i < MESH_ATTRIBUTE_COUNT; i++) {
        std::memcpy(constants.decode[i].scale, file.attributes[i].decode_scale, sizeof(float[4]));
        std::memcpy(constants.decode[i].offset, file.attributes[i].decode_offset, sizeof(float[4]));
    }
    return constants;
}

inline void check_mpk_error(mpk_error error) {
    if (error == MPK_ERROR_COMPRESSED)
        throw std::runtime_error("the file is compressed. Rebuild this program with -DCOMPRESSION=ON");
    if (error) throw std::runtime_error(mpk_error_text(error));
}

// Decodes the file if it is compressed and the CMake option COMPRESSION is on.
inline Bytes read_mpk(const std::filesystem::path &path) {
    Bytes bytes = read_file(path);
#ifdef MPK_WITH_MESHOPTIMIZER
    size_t decoded_size;
    check_mpk_error(mpk_get_decoded_size(bytes.data(), bytes.size(), &decoded_size));
    Bytes decoded(decoded_size);
    check_mpk_error(mpk_decode(decoded.data(), decoded.size(), bytes.data(), bytes.size()));
    bytes.swap(decoded);
#endif
    return bytes;
}

inline mpk_file open_mpk(const Bytes &bytes) {
    mpk_file file;
    check_mpk_error(mpk_open(&file, bytes.data(), bytes.size()));
    if (file.info->layout_hash != MESH_LAYOUT_HASH || file.attribute_count != MESH_ATTRIBUTE_COUNT)
        throw std::runtime_error("vertex layout mismatch. Repack the file, or rebuild this program with LAYOUT " +
                                 std::string(mpk_string(&file, file.info->layout)));
    if (!file.draw_count) throw std::runtime_error("the file has no mesh");
    return file;
}

inline const mpk_clip *require_clip(const mpk_file &file, const std::string &name) {
    if (const mpk_clip *clip = mpk_find_clip(&file, name.c_str())) return clip;
    throw std::runtime_error("unknown CLIP '" + name + "'. 'meshpack inspect' lists the clips");
}

inline float parse_seconds(const std::string &text) {
    char *end;
    const float seconds = std::strtof(text.c_str(), &end);
    if (text.empty() || *end || !std::isfinite(seconds))
        throw std::runtime_error("invalid SECONDS '" + text + "': expected a finite number");
    return seconds;
}

// Returns "out.0012.png" for "out.png" and 12.
inline std::filesystem::path format_frame_path(std::filesystem::path path, uint32_t frame_index) {
    char extension[32];
    std::snprintf(extension, sizeof extension, ".%04u.png", frame_index);
    return path.replace_extension(extension);
}

// `Renderer` uploads the file in its constructor, and its `render_frame` returns RGBA pixels.
template <class Renderer> int run_sample(int argc, char **argv) {
    if (argc < 3 || argc > 5) {
        std::fputs("usage: draw FILE.mpk OUT.png [CLIP [SECONDS]]\n"
                   "CLIP without SECONDS writes every frame of the clip: OUT.0000.png, OUT.0001.png, ...\n", stderr);
        return 2;
    }
    try {
        const std::filesystem::path input_path = argv[1], output_path = argv[2];
        const Bytes bytes = read_mpk(input_path);
        const mpk_file file = open_mpk(bytes);
        const mpk_clip *clip = argc > 3 ? require_clip(file, argv[3]) : nullptr;
        const FrameConstants constants = create_frame_constants(file);
        Renderer renderer(file, constants, MaterialSet(file, input_path.parent_path()));

        const auto save_frame = [&](float seconds, const std::filesystem::path &path) {
            const Pose pose = sample_pose(file, clip, seconds);
            const Bytes pixels = renderer.render_frame(pose, list_draw_calls(file, pose, constants.camera));
            if (!stbi_write_png(path.string().c_str(), WIDTH, HEIGHT, 4, pixels.data(), 0))
                throw std::runtime_error("cannot write " + path.string());
        };
        if (argc == 4)
            for (uint32_t i = 0; i < clip->sample_count; i++)
                save_frame(float(i) / clip->sample_rate, format_frame_path(output_path, i));
        else
            save_frame(argc == 5 ? parse_seconds(argv[4]) : 0, output_path);
        return 0;
    } catch (const std::runtime_error &error) {
        std::fprintf(stderr, "error: %s: %s\n", argv[1], error.what());
        return 1;
    }
}
