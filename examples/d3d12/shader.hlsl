// Morph targets, skinning, and diffuse shading with one directional light.
// Adapts to the attributes in the vertex layout.
#include "mesh.hlsl"

cbuffer Frame : register(b0) {
    row_major float4x4 view_projection;
    float3 light_direction;
    float handedness;
    uint max_joint_index;
    MeshDecode decode;
};

cbuffer Material : register(b1) {
    float4 base_color;
    float3 emission;
    float alpha_cutoff;
    float4 alpha_channel;
    float4 occlusion_channel;
    float normal_scale;
    float color_set;
    float unlit;
    float4 uv_transforms[10];  // Two rows per texture. The first row's w is the UV set index.
};

Texture2D color_map : register(t0);    SamplerState color_sampler : register(s0);
Texture2D alpha_map : register(t1);    SamplerState alpha_sampler : register(s1);
Texture2D emission_map : register(t2); SamplerState emission_sampler : register(s2);
Texture2D normal_map : register(t3);   SamplerState normal_sampler : register(s3);
Texture2D occlusion_map : register(t4); SamplerState occlusion_sampler : register(s4);
StructuredBuffer<float4> skin_rows : register(t5);  // Three rows per joint.

struct Fragment {
    float4 clip_position : SV_Position;
    float3 position : POSITION;
    float3 normal : NORMAL;
    float4 tangent : TANGENT;
    float4 color : COLOR;
    float2 color_uv : TEXCOORD0;
    float2 alpha_uv : TEXCOORD1;
    float2 emission_uv : TEXCOORD2;
    float2 normal_uv : TEXCOORD3;
    float2 occlusion_uv : TEXCOORD4;
};

float2 transform_uv(MeshVertex mesh, float4 u, float4 v) {
    float3 uv = float3(0, 0, 1);
#ifdef MESH_HAS_UV
    if (u.w == 0) uv.xy = mesh.uv;
#endif
#ifdef MESH_HAS_UV1
    if (u.w == 1) uv.xy = mesh.uv1;
#endif
#ifdef MESH_HAS_UV2
    if (u.w == 2) uv.xy = mesh.uv2;
#endif
#ifdef MESH_HAS_UV3
    if (u.w == 3) uv.xy = mesh.uv3;
#endif
    return float2(dot(u.xyz, uv), dot(v.xyz, uv));
}

float4 select_color(MeshVertex mesh) {
    float4 color = 1;
#ifdef MESH_HAS_COLOR
    if (color_set == 0) color = mesh.color;
#endif
#ifdef MESH_HAS_COLOR1
    if (color_set == 1) color = mesh.color1;
#endif
#ifdef MESH_HAS_COLOR2
    if (color_set == 2) color = mesh.color2;
#endif
#ifdef MESH_HAS_COLOR3
    if (color_set == 3) color = mesh.color3;
#endif
    return color;
}

float3x4 load_skin_matrix(uint joint_index) {
    uint row = 3 * min(joint_index, max_joint_index);
    return float3x4(skin_rows[row], skin_rows[row + 1], skin_rows[row + 2]);
}

float3x4 blend_skin_matrices(uint4 joints, float4 weights) {
    return load_skin_matrix(joints.x) * weights.x + load_skin_matrix(joints.y) * weights.y +
           load_skin_matrix(joints.z) * weights.z + load_skin_matrix(joints.w) * weights.w;
}

float3x4 compute_model_matrix(MeshVertex mesh, float3x4 instance_matrix) {
#if defined(MESH_HAS_JOINTS) && defined(MESH_HAS_WEIGHTS)
    float3x4 skin_matrix = blend_skin_matrices(mesh.joints, mesh.weights);
#if defined(MESH_HAS_JOINTS1) && defined(MESH_HAS_WEIGHTS1)
    skin_matrix += blend_skin_matrices(mesh.joints1, mesh.weights1);
#endif
#elif defined(MESH_HAS_JOINTS)
    float3x4 skin_matrix = load_skin_matrix(mesh.joints.x);
#else
    float3x4 skin_matrix = float3x4(1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0);
#endif
    return mul(instance_matrix, float4x4(skin_matrix[0], skin_matrix[1], skin_matrix[2], float4(0, 0, 0, 1)));
}

Fragment vertex_shader(MeshInput encoded, float3 position_delta : DELTA0, float3 normal_delta : DELTA1,
                       float4 row0 : INSTANCE0, float4 row1 : INSTANCE1, float4 row2 : INSTANCE2) {
    MeshVertex mesh = mesh_decode(encoded, decode);
    float3x4 model = compute_model_matrix(mesh, float3x4(row0, row1, row2));
    Fragment result = (Fragment)0;
    result.position = mul(model, float4(mesh.position + position_delta, 1));
    result.clip_position = mul(view_projection, float4(result.position, 1));
    result.color = base_color * select_color(mesh);
    result.color_uv = transform_uv(mesh, uv_transforms[0], uv_transforms[1]);
    result.alpha_uv = transform_uv(mesh, uv_transforms[2], uv_transforms[3]);
    result.emission_uv = transform_uv(mesh, uv_transforms[4], uv_transforms[5]);
    result.normal_uv = transform_uv(mesh, uv_transforms[6], uv_transforms[7]);
    result.occlusion_uv = transform_uv(mesh, uv_transforms[8], uv_transforms[9]);

    // The cofactor matrix is the inverse transpose times the determinant.
    float3 x = model[0].xyz, y = model[1].xyz, z = model[2].xyz;
    float3x3 cofactors = float3x3(cross(y, z), cross(z, x), cross(x, y));
    float mirror_sign = dot(x, cofactors[0]) < 0 ? -1 : 1;
#ifdef MESH_HAS_NORMAL
    result.normal = normalize(mul(cofactors, mesh.normal + normal_delta)) * mirror_sign;
#ifdef MESH_HAS_TANGENT
    float3 normal = normalize(mesh.normal + normal_delta);  // Morph targets have no tangent deltas.
    float3 tangent = mesh.tangent.xyz - normal * dot(normal, mesh.tangent.xyz);
    result.tangent = float4(normalize(mul(float3x3(x, y, z), tangent)), mesh.tangent.w * mirror_sign);
#endif
#endif
    return result;
}

float3 compute_normal(Fragment fragment, bool is_front_face) {
#ifdef MESH_HAS_NORMAL
    float3 normal = normalize(fragment.normal);
#ifdef MESH_HAS_TANGENT
    float2 normal_xy = normal_map.Sample(normal_sampler, fragment.normal_uv).xy * 2 - 1;
    float normal_z = normal_scale == 0 ? 1 : sqrt(saturate(1 - dot(normal_xy, normal_xy)));  // BC5 has no Z.
    float3 bitangent = cross(normal, fragment.tangent.xyz) * fragment.tangent.w;
    float3 perturbation = (fragment.tangent.xyz * normal_xy.x + bitangent * normal_xy.y) * normal_scale;
    normal = normalize(perturbation + normal * normal_z);
#endif
    return is_front_face ? normal : -normal;
#else
    return normalize(cross(ddy(fragment.position), ddx(fragment.position))) * handedness;
#endif
}

float4 pixel_shader(Fragment fragment, bool is_front_face : SV_IsFrontFace) : SV_Target {
    float3 color = fragment.color.rgb * color_map.Sample(color_sampler, fragment.color_uv).rgb;
    float alpha = fragment.color.a * dot(alpha_map.Sample(alpha_sampler, fragment.alpha_uv), alpha_channel);
    float3 emitted = emission * emission_map.Sample(emission_sampler, fragment.emission_uv).rgb;
    float occlusion = dot(occlusion_map.Sample(occlusion_sampler, fragment.occlusion_uv), occlusion_channel);
    float n_dot_l = saturate(dot(compute_normal(fragment, is_front_face), light_direction));
    float irradiance = unlit != 0 ? 1 : 0.25 * occlusion + 0.75 * n_dot_l;
    clip(alpha - alpha_cutoff);
    return float4(color * irradiance + emitted, alpha);
}
