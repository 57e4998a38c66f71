// Samples a clip into the data that changes from frame to frame, and lists the frame's draw calls.
#pragma once

#include <algorithm>
#include <vector>

#include "camera.h"
#include "mpk.h"

// A vertex shader adds the delta, applies the weighted skin matrices, and then the instance matrix.
struct Pose {
    std::vector<mpk_delta> deltas;              // By vertex: the weighted sum of its morph targets.
    std::vector<mpk_affine> skin_matrices;      // By joint. Without a skeleton, one identity matrix.
    std::vector<mpk_affine> instance_matrices;  // By instance.
    std::vector<uint8_t> mesh_visibility, instance_visibility;
};

// A null `clip` gives the rest pose.
inline Pose sample_pose(const mpk_file &file, const mpk_clip *clip, float seconds) {
    const mpk_affine identity = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
    Pose pose;
    std::vector<mpk_transform> joint_transforms(file.joint_count);
    std::vector<float> morph_weights(file.morph_count);
    mpk_sample_clip(&file, clip, seconds, joint_transforms.data(), morph_weights.data());
    pose.skin_matrices.resize(std::max<size_t>(file.joint_count, 1), identity);
    mpk_skin_matrices(&file, joint_transforms.data(), pose.skin_matrices.data());

    pose.deltas.resize(file.info->vertex_count);
    mpk_apply_morphs(&file, morph_weights.data(), pose.deltas.data());

    std::vector<mpk_affine> local_matrices(file.node_count), world_matrices(file.node_count);
    mpk_sample_nodes(&file, clip, seconds, local_matrices.data());
    mpk_compute_node_matrices(&file, local_matrices.data(), pose.skin_matrices.data(), world_matrices.data());
    pose.instance_matrices.resize(file.instance_count);
    mpk_compute_instance_matrices(&file, world_matrices.data(), pose.instance_matrices.data());

    pose.mesh_visibility.resize(file.mesh_count);
    pose.instance_visibility.resize(file.instance_count);
    mpk_sample_visibility(&file, clip, seconds, pose.mesh_visibility.data(), pose.instance_visibility.data(), nullptr);
    return pose;
}

struct DrawCall {
    const mpk_draw *draw;
    uint32_t first_instance, instance_count;
    bool is_counter_clockwise;  // The winding of a front face. A node track that mirrors an instance reverses it.
};

// Returns the visible unblended draws in file order, then one call per blended instance, sorted back to front.
inline std::vector<DrawCall> list_draw_calls(const mpk_file &file, const Pose &pose, const Camera &camera) {
    std::vector<DrawCall> calls, blended_calls;
    for (const mpk_draw *draw = file.draws; draw < file.draws + file.draw_count; draw++)
        for (uint32_t i = draw->first_instance; i < draw->first_instance + draw->instance_count; i++) {
            if (!pose.mesh_visibility[draw->mesh] || !pose.instance_visibility[i]) continue;
            const bool is_mirrored = compute_determinant(pose.instance_matrices[i]) < 0;
            const DrawCall call = {draw, i, 1, (file.info->winding == MPK_COUNTER_CLOCKWISE) != is_mirrored};
            if (draw->render_state & MPK_ALPHA_BLENDING)
                blended_calls.push_back(call);
            else if (!calls.empty() && calls.back().draw == draw &&
                     calls.back().first_instance + calls.back().instance_count == i &&
                     calls.back().is_counter_clockwise == call.is_counter_clockwise)
                calls.back().instance_count++;
            else
                calls.push_back(call);
        }
    const auto compute_depth = [&](const DrawCall &call) {  // The bounds are those of the bind pose.
        const Vector center = compute_center(call.draw->bounds_min, call.draw->bounds_max);
        return camera.w * (pose.instance_matrices[call.first_instance] * center);
    };
    std::ranges::stable_sort(blended_calls, std::ranges::greater(), compute_depth);
    calls.insert(calls.end(), blended_calls.begin(), blended_calls.end());
    return calls;
}
