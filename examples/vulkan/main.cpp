// draw FILE.mpk OUT.png [CLIP [SECONDS]]: renders a packed file with Vulkan 1.3.
// This code is independent of the vertex layout.
#include "gpu.h"
#include "pipeline.h"

// CMakeLists.txt generates these.
#include "fragment_shader.h"
#include "mesh_vulkan.h"
#include "mpk.h"
#include "vertex_shader.h"

#include "sample.h"

constexpr VkDescriptorPoolSize UNIFORM_BINDING = {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1};
constexpr VkDescriptorPoolSize STORAGE_BINDING = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
constexpr VkDescriptorPoolSize TEXTURES_BINDING = {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, SLOT_COUNT};

static VkSampler create_sampler(VkDevice device, uint8_t wrap, uint8_t filter) {
    const VkSamplerAddressMode address_modes[WRAP_COUNT] = {
        VK_SAMPLER_ADDRESS_MODE_REPEAT, VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE, VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
        VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER};
    const bool is_linear = filter == MPK_FILTER_LINEAR;
    VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO, .maxLod = VK_LOD_CLAMP_NONE};
    info.magFilter = info.minFilter = is_linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;
    info.mipmapMode = is_linear ? VK_SAMPLER_MIPMAP_MODE_LINEAR : VK_SAMPLER_MIPMAP_MODE_NEAREST;
    info.addressModeU = info.addressModeV = address_modes[wrap];
    VkSampler sampler;
    CHECK(vkCreateSampler(device, &info, nullptr, &sampler));
    return sampler;
}

// Returns one descriptor set per material.
static std::vector<VkDescriptorSet> upload_materials(Gpu &gpu, DescriptorAllocator &allocator,
                                                     const MaterialSet &material_set) {
    std::vector<VkImageView> views;
    for (const Image &image : material_set.images) views.push_back(gpu.upload_texture(image));
    VkSampler samplers[WRAP_COUNT][FILTER_COUNT] = {};
    std::vector<VkDescriptorSet> sets;
    for (const Material &material : material_set.materials) {
        VkDescriptorImageInfo images[SLOT_COUNT];
        for (uint32_t i = 0; i < SLOT_COUNT; i++) {
            const auto &texture = material.textures[i];
            VkSampler &sampler = samplers[texture.wrap][texture.filter];
            if (!sampler) sampler = create_sampler(gpu.device, texture.wrap, texture.filter);
            images[i] = {sampler, views[texture.image_index], VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
        }
        const Buffer constants =
            gpu.create_buffer(VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, sizeof material.constants, &material.constants);
        sets.push_back(allocator.create_set({constants}, images));
    }
    return sets;
}

class Renderer {
public:
    Renderer(const mpk_file &file, const FrameConstants &constants, const MaterialSet &material_set) : file(file) {
        // The vertex and index sections are uploaded once, without conversion.
        vertex_buffer = gpu.create_buffer(VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, file.vertex_bytes, file.vertices);
        index_buffer = gpu.create_buffer(VK_BUFFER_USAGE_INDEX_BUFFER_BIT, file.index_bytes, file.indices);
        const VkBufferUsageFlags storage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
        delta_buffer = gpu.create_buffer(storage, file.info->vertex_count * sizeof(mpk_delta));
        skin_buffer = gpu.create_buffer(storage, (constants.max_joint_index + 1) * sizeof(mpk_affine));
        instance_buffer = gpu.create_buffer(storage, file.instance_count * sizeof(mpk_affine));
        const Buffer frame_buffer = gpu.create_buffer(VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, sizeof constants, &constants);

        DescriptorAllocator frames(gpu.device, {UNIFORM_BINDING, STORAGE_BINDING, STORAGE_BINDING, STORAGE_BINDING}, 1);
        DescriptorAllocator materials(gpu.device, {UNIFORM_BINDING, TEXTURES_BINDING}, file.material_count);
        frame_set = frames.create_set({frame_buffer, delta_buffer, skin_buffer, instance_buffer});
        material_sets = upload_materials(gpu, materials, material_set);
        layout = create_pipeline_layout(gpu.device, {frames.layout, materials.layout});

        for (bool is_blended : {false, true})
            pipelines[is_blended] = create_pipeline(gpu.device, {
                .layout = layout, .vertex_shader = vertex_shader, .fragment_shader = fragment_shader,
                .bindings = mesh_vulkan_bindings, .attributes = mesh_vulkan_attributes,
                .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST, .color_format = target.format,
                .color_write_mask = VK_COLOR_COMPONENT_R_BIT | VK_COLOR_COMPONENT_G_BIT | VK_COLOR_COMPONENT_B_BIT,
                .is_blended = is_blended});
    }

    Bytes render_frame(const Pose &pose, const std::vector<DrawCall> &calls) {
        delta_buffer.write_bytes(pose.deltas.data());
        skin_buffer.write_bytes(pose.skin_matrices.data());
        instance_buffer.write_bytes(pose.instance_matrices.data());

        const VkCommandBuffer commands = gpu.commands;
        gpu.begin_frame(target, BACKGROUND);
        for (uint32_t i = 0; i < MESH_STREAM_COUNT; i++)
            vkCmdBindVertexBuffers(commands, i, 1, &vertex_buffer.handle, &file.streams[i].offset);
        vkCmdBindIndexBuffer(commands, index_buffer.handle, 0,
                             file.index_size == 2 ? VK_INDEX_TYPE_UINT16 : VK_INDEX_TYPE_UINT32);
        for (const DrawCall &call : calls) {
            const mpk_draw &draw = *call.draw;
            const uint8_t state = draw.render_state;
            const VkDescriptorSet sets[] = {frame_set, material_sets[draw.material]};
            vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipelines[bool(state & MPK_ALPHA_BLENDING)]);
            vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 2, sets, 0, nullptr);
            vkCmdSetFrontFace(commands,
                              call.is_counter_clockwise ? VK_FRONT_FACE_COUNTER_CLOCKWISE : VK_FRONT_FACE_CLOCKWISE);
            vkCmdSetCullMode(commands, state & MPK_FACE_CULLING ? VK_CULL_MODE_BACK_BIT : VK_CULL_MODE_NONE);
            vkCmdSetDepthCompareOp(commands, state & MPK_DEPTH_TEST ? VK_COMPARE_OP_LESS : VK_COMPARE_OP_ALWAYS);
            vkCmdSetDepthWriteEnable(commands, bool(state & MPK_DEPTH_WRITE));
            vkCmdDrawIndexed(commands, draw.index_count, call.instance_count, draw.first_index,
                             int32_t(draw.base_vertex), call.first_instance);
        }
        return gpu.finish_frame(target);
    }

private:
    const mpk_file &file;
    Gpu gpu;
    const RenderTarget target = gpu.create_render_target(VK_FORMAT_R8G8B8A8_SRGB, 4, {WIDTH, HEIGHT});
    Buffer vertex_buffer, index_buffer, delta_buffer, skin_buffer, instance_buffer;
    VkDescriptorSet frame_set;
    std::vector<VkDescriptorSet> material_sets;
    VkPipelineLayout layout;
    VkPipeline pipelines[2];  // Without and with blending.
};

int main(int argc, char **argv) { return run_sample<Renderer>(argc, argv); }
