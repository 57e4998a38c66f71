// File and image loading: DDS and KTX2 as written by `meshpack pack --textures`, and other formats with stb_image.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <stb_image.h>

using Bytes = std::vector<uint8_t>;

// The values are those of DXGI_FORMAT, which a DDS header stores.
enum class PixelFormat : uint32_t { RGBA8 = 28, RGBA8_SRGB = 29, BC5 = 83, BC7 = 98, BC7_SRGB = 99 };

struct Image {
    PixelFormat format;
    uint32_t width, height, mip_count;
    Bytes pixels;  // Tightly packed, with the largest mip level first.
    bool is_bottom_up = false;

    uint32_t get_level_width(uint32_t level) const { return std::max(width >> level, 1u); }
    uint32_t get_level_height(uint32_t level) const { return std::max(height >> level, 1u); }

    // In bytes. A BC format stores a block of 4x4 pixels in 16 bytes.
    size_t get_level_size(uint32_t level) const {
        const size_t columns = get_level_width(level), rows = get_level_height(level);
        return format < PixelFormat::BC5 ? 4 * columns * rows : 16 * ((columns + 3) / 4) * ((rows + 3) / 4);
    }
};

constexpr uint32_t MAX_IMAGE_DIMENSION = 16384;  // Direct3D 12's limit, and that of most Vulkan drivers.

inline Bytes read_file(const std::filesystem::path &path) {
    Bytes bytes(std::filesystem::file_size(path));
    if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char *>(bytes.data()), bytes.size()))
        throw std::runtime_error("cannot read " + path.string());
    return bytes;
}

inline void check_image_size(const Image &image) {
    const uint32_t max_dimension = std::max(image.width, image.height);
    if (!image.width || !image.height || max_dimension > MAX_IMAGE_DIMENSION || image.mip_count > 32 ||
        max_dimension >> (image.mip_count - 1) == 0)
        throw std::runtime_error("unsupported size: " + std::to_string(image.width) + "x" +
                                 std::to_string(image.height) + " pixels with " + std::to_string(image.mip_count) +
                                 " mip levels");
}

inline Image parse_dds(const Bytes &bytes) {
    uint32_t header[37] = {};  // The magic, DDS_HEADER and DDS_HEADER_DXT10.
    std::memcpy(header, bytes.data(), std::min(bytes.size(), sizeof header));
    Image image = {PixelFormat(header[32]), header[4], header[3], std::max(header[7], 1u), {}};
    if (std::memcmp(&header[21], "DX10", 4) != 0 ||
        (image.format != PixelFormat::BC7 && image.format != PixelFormat::BC7_SRGB && image.format != PixelFormat::BC5))
        throw std::runtime_error("unsupported DDS format: expected BC7 or BC5");
    check_image_size(image);

    size_t expected_size = sizeof header;
    for (uint32_t level = 0; level < image.mip_count; level++) expected_size += image.get_level_size(level);
    if (bytes.size() < expected_size)
        throw std::runtime_error("DDS file is truncated: " + std::to_string(bytes.size()) + " of " +
                                 std::to_string(expected_size) + " bytes");
    image.pixels.assign(bytes.begin() + sizeof header, bytes.end());
    image.is_bottom_up = std::memcmp(&header[17], "mpk-v-up", 8) == 0;  // meshpack's signature for a V-up space.
    return image;
}

// Returns `size` bytes from `offset`, or throws if they are out of bounds.
inline std::span<const uint8_t> get_ktx2_range(const Bytes &bytes, uint64_t offset, uint64_t size) {
    if (offset > bytes.size() || size > bytes.size() - offset)
        throw std::runtime_error("KTX2 file is truncated: expected " + std::to_string(size) + " bytes at offset " +
                                 std::to_string(offset));
    return std::span(bytes).subspan(offset, size);
}

inline PixelFormat convert_vk_format(uint32_t vk_format) {
    switch (vk_format) {
    case 141: return PixelFormat::BC5;
    case 145: return PixelFormat::BC7;
    case 146: return PixelFormat::BC7_SRGB;
    }
    throw std::runtime_error("unsupported KTX2 vkFormat " + std::to_string(vk_format) + ": expected BC7 or BC5");
}

inline Image parse_ktx2(const Bytes &bytes) {
    struct {
        uint8_t magic[12];
        uint32_t vk_format, type_size, width, height, depth, layer_count, face_count, level_count, supercompression;
        uint32_t descriptor_offset, descriptor_size, metadata_offset, metadata_size;
        uint64_t global_data_offset, global_data_size;
    } header;
    std::memcpy(&header, get_ktx2_range(bytes, 0, sizeof header).data(), sizeof header);
    if (header.depth || header.layer_count || header.face_count != 1 || header.supercompression)
        throw std::runtime_error("unsupported KTX2 file: expected one 2D image without supercompression");
    Image image = {convert_vk_format(header.vk_format), header.width, header.height, std::max(header.level_count, 1u), {}};
    check_image_size(image);

    for (uint32_t level = 0; level < image.mip_count; level++) {
        struct { uint64_t offset, size, uncompressed_size; } entry;
        std::memcpy(&entry, get_ktx2_range(bytes, sizeof header + level * sizeof entry, sizeof entry).data(), sizeof entry);
        const auto blocks = get_ktx2_range(bytes, entry.offset, image.get_level_size(level));
        image.pixels.insert(image.pixels.end(), blocks.begin(), blocks.end());
    }
    const auto metadata = get_ktx2_range(bytes, header.metadata_offset, header.metadata_size);
    image.is_bottom_up = !std::ranges::search(metadata, "KTXorientation\0ru").empty();
    return image;
}

// `is_srgb` is ignored for DDS and KTX2, whose headers specify the format.
inline Image read_image(const std::filesystem::path &path, bool is_srgb) {
    const Bytes bytes = read_file(path);
    if (bytes.size() >= 4 && std::memcmp(bytes.data(), "DDS ", 4) == 0) return parse_dds(bytes);
    if (bytes.size() >= 7 && std::memcmp(bytes.data(), "\xABKTX 20", 7) == 0) return parse_ktx2(bytes);
    int width, height;
    stbi_uc *pixels = stbi_load_from_memory(bytes.data(), int(bytes.size()), &width, &height, nullptr, 4);
    if (!pixels) throw std::runtime_error(stbi_failure_reason());
    Image image = {is_srgb ? PixelFormat::RGBA8_SRGB : PixelFormat::RGBA8, uint32_t(width), uint32_t(height), 1,
                   Bytes(pixels, pixels + size_t(4) * width * height)};
    stbi_image_free(pixels);
    check_image_size(image);
    return image;
}
