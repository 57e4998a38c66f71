// Vector math, and a camera that frames a file's bounds from the front, above and right, in any coordinate system.
#pragma once

#include <cmath>

#include "mpk.h"

struct Vector {
    float x, y, z;

    Vector operator+(Vector other) const { return {x + other.x, y + other.y, z + other.z}; }
    Vector operator*(float scale) const { return {x * scale, y * scale, z * scale}; }
    Vector operator-(Vector other) const { return *this + other * -1; }
};

inline Vector load_vector(const float *values) { return {values[0], values[1], values[2]}; }
inline float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline Vector cross(Vector a, Vector b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline Vector normalize(Vector a) { return a * (1 / std::sqrt(dot(a, a))); }
inline Vector compute_center(const float *bounds_min, const float *bounds_max) {
    return (load_vector(bounds_min) + load_vector(bounds_max)) * 0.5f;
}

// One row of a 4x4 matrix. Multiplying it by a point computes the dot product with (x, y, z, 1).
struct MatrixRow {
    Vector xyz;
    float w;

    float operator*(Vector point) const { return dot(xyz, point) + w; }
};

inline Vector operator*(const mpk_affine &matrix, Vector point) {
    const auto get_row = [&](int i) { return MatrixRow{load_vector(matrix.rows[i]), matrix.rows[i][3]}; };
    return {get_row(0) * point, get_row(1) * point, get_row(2) * point};
}

inline float compute_determinant(const mpk_affine &matrix) {
    return dot(load_vector(matrix.rows[0]), cross(load_vector(matrix.rows[1]), load_vector(matrix.rows[2])));
}

// Converts a direction from Blender's coordinate system to the file's.
inline Vector convert_direction(const mpk_info &info, Vector direction) {
    const Vector axes[] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {-1, 0, 0}, {0, -1, 0}, {0, 0, -1}};
    const Vector forward = axes[info.forward], up = axes[info.up];
    const Vector right = info.handedness == MPK_RIGHT_HANDED ? cross(forward, up) : cross(up, forward);
    return right * direction.x + forward * direction.y + up * direction.z;
}

// The rows of the view-projection matrix. `w * point` is the point's view-space depth.
struct Camera {
    MatrixRow x, y, z, w;
};

inline Camera create_camera(const mpk_info &info, float aspect_ratio) {
    const Vector blender_forward = normalize({-1, 3, -1.5f});
    const Vector blender_right = normalize(cross(blender_forward, {0, 0, 1}));
    const Vector forward = convert_direction(info, blender_forward), right = convert_direction(info, blender_right);
    const Vector up = convert_direction(info, cross(blender_right, blender_forward));
    const Vector center = compute_center(info.bounds_min, info.bounds_max);
    const Vector extent = load_vector(info.bounds_max) - center;
    const float radius = std::hypot(extent.x, extent.y, extent.z);
    const float focal_length = std::sqrt(3.0f);  // A vertical field of view of 60 degrees.

    float distance = radius * 1.1f;  // Increased until every corner of the bounds is inside the frustum.
    for (int i = 0; i < 8; i++) {
        const Vector corner = {i & 1 ? extent.x : -extent.x, i & 2 ? extent.y : -extent.y,
                               i & 4 ? extent.z : -extent.z};
        const float half_height = std::fmax(std::fabs(dot(corner, up)), std::fabs(dot(corner, right)) / aspect_ratio);
        distance = std::fmax(distance, half_height * focal_length - dot(corner, forward));
    }
    const Vector eye = center - forward * distance;
    const float z_near = radius / 20, z_far = distance + 2 * radius;
    const auto make_row = [&](Vector axis, float scale, float offset) {
        return MatrixRow{axis * scale, -(dot(axis, eye) + offset) * scale};
    };
    return {make_row(right, focal_length / aspect_ratio, 0), make_row(up, focal_length, 0),
            make_row(forward, z_far / (z_far - z_near), z_near), make_row(forward, 1, 0)};
}
