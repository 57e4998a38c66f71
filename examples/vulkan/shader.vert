#version 450
// Morph targets, skinning and instancing. Adapts to the attributes in the vertex layout.
#extension GL_GOOGLE_include_directive : require
#include "interface.glsl"
#include "mesh.glsl"

struct Delta { float position[3], normal[3]; };  // A vec3 would be aligned to 16 bytes.

// An mpk_affine is three rows, so the vector is the left operand of a mat3x4.
layout(set = 0, binding = 0) uniform Constants { Frame frame; MeshDecode decode; };
layout(set = 0, binding = 1) readonly buffer Deltas { Delta deltas[]; };
layout(set = 0, binding = 2) readonly buffer Skin { mat3x4 skin_matrices[]; };
layout(set = 0, binding = 3) readonly buffer Instances { mat3x4 instance_matrices[]; };
layout(location = 0) out Varyings result;

vec3 load_vector(float values[3]) { return vec3(values[0], values[1], values[2]); }

mat3x4 blend_skin_matrices(uvec4 joints, vec4 weights) {
    mat3x4 sum = mat3x4(0);
    for (int i = 0; i < 4; i++) sum += skin_matrices[min(joints[i], frame.max_joint_index)] * weights[i];
    return sum;
}

mat3x4 compute_skin_matrix(MeshVertex mesh) {
#if defined(MESH_HAS_JOINTS1) && defined(MESH_HAS_WEIGHTS1)
    return blend_skin_matrices(mesh.joints, mesh.weights) + blend_skin_matrices(mesh.joints1, mesh.weights1);
#elif defined(MESH_HAS_JOINTS) && defined(MESH_HAS_WEIGHTS)
    return blend_skin_matrices(mesh.joints, mesh.weights);
#elif defined(MESH_HAS_JOINTS)
    return blend_skin_matrices(mesh.joints, vec4(1, 0, 0, 0));
#else
    return mat3x4(1);
#endif
}

vec2 select_uv(MeshVertex mesh, float uv_set) {
#ifdef MESH_HAS_UV
    if (uv_set == 0) return mesh.uv;
#endif
#ifdef MESH_HAS_UV1
    if (uv_set == 1) return mesh.uv1;
#endif
#ifdef MESH_HAS_UV2
    if (uv_set == 2) return mesh.uv2;
#endif
#ifdef MESH_HAS_UV3
    if (uv_set == 3) return mesh.uv3;
#endif
    return vec2(0);
}

vec4 select_color(MeshVertex mesh, float color_set) {
#ifdef MESH_HAS_COLOR
    if (color_set == 0) return mesh.color;
#endif
#ifdef MESH_HAS_COLOR1
    if (color_set == 1) return mesh.color1;
#endif
#ifdef MESH_HAS_COLOR2
    if (color_set == 2) return mesh.color2;
#endif
#ifdef MESH_HAS_COLOR3
    if (color_set == 3) return mesh.color3;
#endif
    return vec4(1);
}

void main() {
    MeshVertex mesh = mesh_decode(decode);
    Delta delta = deltas[gl_VertexIndex];
    mat3x4 model = mat4(compute_skin_matrix(mesh)) * instance_matrices[gl_InstanceIndex];
    result.position = vec4(mesh.position + load_vector(delta.position), 1) * model;
    gl_Position = vec4(result.position, 1) * frame.view_projection;
    result.color = material.base_color * select_color(mesh, material.color_set);
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        vec4 u = material.uv_transforms[2 * slot], v = material.uv_transforms[2 * slot + 1];
        result.uvs[slot] = vec3(select_uv(mesh, u.w), 1) * mat2x3(u.xyz, v.xyz);
    }

    // The cofactor matrix is the inverse transpose times the determinant.
    mat3 linear = mat3(model);
    mat3 cofactors = mat3(cross(linear[1], linear[2]), cross(linear[2], linear[0]), cross(linear[0], linear[1]));
    float mirror_sign = determinant(linear) < 0 ? -1 : 1;
    result.normal = vec3(0);
    result.tangent = vec4(0);
#ifdef MESH_HAS_NORMAL
    vec3 normal = normalize(mesh.normal + load_vector(delta.normal));
    result.normal = normalize(normal * cofactors) * mirror_sign;
#ifdef MESH_HAS_TANGENT
    vec3 tangent = mesh.tangent.xyz - normal * dot(normal, mesh.tangent.xyz);  // Morph targets have no tangent deltas.
    result.tangent = vec4(normalize(tangent * linear), mesh.tangent.w * mirror_sign);
#endif
#endif
}
