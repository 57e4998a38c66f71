#version 450
// Diffuse shading with one directional light.
#extension GL_GOOGLE_include_directive : require
#include "interface.glsl"

layout(set = 0, binding = 0) uniform Constants { Frame frame; };
layout(set = 1, binding = 1) uniform sampler2D textures[SLOT_COUNT];
layout(location = 0) in Varyings fragment;
layout(location = 0) out vec4 result;

#define SAMPLE(slot) texture(textures[slot], fragment.uvs[slot])

vec3 compute_normal() {
    vec3 face_normal = cross(dFdy(fragment.position), dFdx(fragment.position)) * frame.handedness;
    vec2 xy = SAMPLE(NORMAL).xy * 2 - 1;
    if (fragment.normal == vec3(0)) return normalize(face_normal);

    vec3 normal = normalize(fragment.normal);
    if (material.normal_scale != 0 && fragment.tangent != vec4(0)) {
        vec3 tangent = fragment.tangent.xyz, bitangent = cross(normal, tangent) * fragment.tangent.w;
        float z = sqrt(max(1 - dot(xy, xy), 0));  // BC5 has no Z.
        normal = normalize((tangent * xy.x + bitangent * xy.y) * material.normal_scale + normal * z);
    }
    return gl_FrontFacing ? normal : -normal;
}

void main() {
    vec3 color = fragment.color.rgb * SAMPLE(BASE_COLOR).rgb;
    float alpha = fragment.color.a * dot(SAMPLE(ALPHA), material.alpha_channel);
    float occlusion = dot(SAMPLE(OCCLUSION), material.occlusion_channel);
    float n_dot_l = max(dot(compute_normal(), frame.light_direction), 0);
    float irradiance = material.unlit != 0 ? 1 : 0.25 * occlusion + 0.75 * n_dot_l;
    result = vec4(color * irradiance + material.emission * SAMPLE(EMISSION).rgb, alpha);
    if (alpha < material.alpha_cutoff) discard;
}
