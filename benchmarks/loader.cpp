// loader map|read|json FILE: prints the triangle count and the load time in seconds, excluding deallocation.
#include <fcntl.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "mpk.h"

static const char *read_file(const char *path, size_t size) {
    char *bytes = new char[size];
    return std::fread(bytes, 1, size, std::fopen(path, "rb")) == size ? bytes : nullptr;
}

static size_t open_mpk(const void *bytes, size_t size) {
    mpk_file file;
    if (mpk_open(&file, bytes, size)) std::exit(1);
    return file.index_count / 3;
}

static size_t load_json(const char *text, size_t size) {
    static const nlohmann::json meshes = nlohmann::json::parse(text, text + size);
    static std::vector<float> vertices;
    static std::vector<uint32_t> indices;
    for (const auto &mesh : meshes) {
        for (const auto &vertex : mesh["vertices"])
            for (const auto &attribute : vertex) vertices.insert(vertices.end(), attribute.begin(), attribute.end());
        indices.insert(indices.end(), mesh["indices"].begin(), mesh["indices"].end());
    }
    return indices.size() / 3;
}

int main(int, char **arguments) {
    const auto start_time = std::chrono::steady_clock::now();
    const std::string mode = arguments[1];
    const char *path = arguments[2];
    const size_t size = std::filesystem::file_size(path);
    const size_t triangle_count = mode == "map"
                                 ? open_mpk(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0), size)
                             : mode == "read" ? open_mpk(read_file(path, size), size)
                                             : load_json(read_file(path, size), size);
    std::printf("%zu %.9f\n", triangle_count,
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count());
}
