// The declarations that both shader stages share. The blocks match the structs in ../common.
layout(set = 1, binding = 0) uniform Material {
    vec4 base_color;
    vec3 emission;
    float alpha_cutoff;
    vec4 alpha_channel, occlusion_channel;
    float normal_scale, color_set, unlit;
    vec4 uv_transforms[10];  // Two rows per slot. The first row's w is the UV set index.
} material;

const int BASE_COLOR = 0, ALPHA = 1, EMISSION = 2, NORMAL = 3, OCCLUSION = 4, SLOT_COUNT = 5;

// The layout of the set 0 uniform block up to `decode`, which only the vertex shader can declare.
struct Frame {
    mat4 view_projection;  // Stored by rows, so the vector is the left operand.
    vec3 light_direction;
    float handedness;
    uint max_joint_index;
};

struct Varyings {
    vec3 position, normal;  // `normal` is zero if the vertex layout has none; likewise `tangent`.
    vec4 tangent, color;
    vec2 uvs[SLOT_COUNT];
};
