// Converts a file's materials to the constants, images and sampler states that the samples' shaders expect.
#pragma once

#include <cstdio>
#include <iterator>
#include <map>

#include "images.h"
#include "mpk.h"

// The shaders have only diffuse lighting, so the metallic and roughness slots are omitted.
constexpr int SLOTS[] = {MPK_SLOT_BASE_COLOR, MPK_SLOT_ALPHA, MPK_SLOT_EMISSION, MPK_SLOT_NORMAL, MPK_SLOT_OCCLUSION};
constexpr uint32_t SLOT_COUNT = uint32_t(std::size(SLOTS));
constexpr uint32_t WRAP_COUNT = 4, FILTER_COUNT = 2;

struct MaterialConstants {
    float base_color[4], emission[3], alpha_cutoff, alpha_channel[4], occlusion_channel[4];
    float normal_scale, color_set, unlit, padding;
    struct { float u[3], uv_set, v[3], padding; } uv_transforms[SLOT_COUNT];
};

struct Material {
    MaterialConstants constants;
    struct { size_t image_index; uint8_t wrap, filter; } textures[SLOT_COUNT];
};

class MaterialSet {
public:
    std::vector<Material> materials;
    std::vector<Image> images = {{PixelFormat::RGBA8, 1, 1, 1, {255, 255, 255, 255}}};

    // Texture paths are relative to `directory`.
    MaterialSet(const mpk_file &file, const std::filesystem::path &directory) : file(file), directory(directory) {
        for (size_t i = 0; i < file.material_count; i++) materials.push_back(load_material(file.materials[i]));
    }

private:
    static constexpr size_t WHITE_IMAGE = 0;  // For a slot without a texture.

    const mpk_file &file;
    const std::filesystem::path directory;
    std::map<std::pair<mpk_str, bool>, size_t> image_indices;

    Material load_material(const mpk_material &source) {
        Material material = {};
        MaterialConstants &constants = material.constants;
        std::memcpy(constants.base_color, source.base_color, sizeof source.base_color);
        std::memcpy(constants.emission, source.emission, sizeof source.emission);
        constants.alpha_cutoff = source.alpha_cutoff;
        const mpk_material_extension *extension = mpk_get_material_extension(&file, &source);
        constants.color_set = float(extension->color_set);
        constants.unlit = extension->unlit;
        for (uint32_t i = 0; i < SLOT_COUNT; i++) {
            const mpk_texture *record = mpk_find_texture(&file, &source, SLOTS[i]);
            const size_t image_index = record ? load_image(*record) : WHITE_IMAGE;
            const mpk_texture texture = image_index != WHITE_IMAGE ? *record : mpk_texture{};
            material.textures[i] = {image_index, texture.wrap, texture.filter};
            if (SLOTS[i] == MPK_SLOT_ALPHA) constants.alpha_channel[texture.channel] = 1;
            if (SLOTS[i] == MPK_SLOT_OCCLUSION) constants.occlusion_channel[texture.channel] = 1;
            if (SLOTS[i] == MPK_SLOT_NORMAL && image_index != WHITE_IMAGE) constants.normal_scale = source.normal_scale;

            // Direct3D and Vulkan put an image's first row at V = 0.
            const bool flips_v = (file.info->uv_origin == MPK_UV_ORIGIN_BOTTOM) != images[image_index].is_bottom_up;
            const float *u = texture.transform[0], *v = texture.transform[1], sign = flips_v ? -1.0f : 1.0f;
            constants.uv_transforms[i] = {
                {u[0], u[1], u[2]}, float(texture.uv_set), {sign * v[0], sign * v[1], sign * v[2] + float(flips_v)}, 0};
        }
        return material;
    }

    // Returns an index into `images`.
    size_t load_image(const mpk_texture &texture) {
        const bool is_srgb = texture.slot == MPK_SLOT_BASE_COLOR || texture.slot == MPK_SLOT_EMISSION;
        const auto [entry, is_new] = image_indices.insert({{texture.path, is_srgb}, WHITE_IMAGE});
        if (!is_new) return entry->second;
        const char *path = mpk_string(&file, texture.path);
        try {
            images.push_back(read_image(directory / std::u8string(path, path + std::strlen(path)), is_srgb));
            entry->second = images.size() - 1;
        } catch (const std::runtime_error &error) {
            std::fprintf(stderr, "warning: texture %s skipped: %s\n", path, error.what());
        }
        return entry->second;
    }
};
