// A typical third-party loader: every top-level key is a mesh with position, normal and indices.
// For each mesh it prints the triangle count, the area, and the number of triangles whose winding matches the normal.
#include <array>
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

using Vector = std::array<float, 3>;

int main(int, char **argv) {
    const auto meshes = nlohmann::json::parse(std::ifstream(argv[1]));
    nlohmann::json results;
    for (const auto &[name, mesh] : meshes.items()) {
        std::vector<Vector> positions, normals;
        for (const auto &vertex : mesh.at("vertices")) {
            positions.push_back(vertex.at("position"));
            normals.push_back(vertex.at("normal"));
        }
        const std::vector<uint32_t> indices = mesh.at("indices");
        double area = 0;
        size_t outward_count = 0;
        for (size_t i = 0; i < indices.size(); i += 3) {
            const Vector a = positions.at(indices[i]), b = positions.at(indices[i + 1]), c = positions.at(indices[i + 2]);
            double squared_length = 0, normal_dot = 0;
            for (int x = 0; x < 3; x++) {
                const int y = (x + 1) % 3, z = (x + 2) % 3;
                const double cross = (b[y] - a[y]) * (c[z] - a[z]) - (b[z] - a[z]) * (c[y] - a[y]);
                squared_length += cross * cross;
                normal_dot += cross * normals[indices[i]][x];
            }
            area += std::sqrt(squared_length) / 2;
            outward_count += normal_dot > 0;
        }
        results[name] = {indices.size() / 3, area, outward_count};
    }
    std::cout << results;
}
