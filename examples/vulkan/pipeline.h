// Pipelines and descriptor sets. The cull mode, front face and depth states are dynamic.
#pragma once

#include <span>

#include "gpu.h"

struct PipelineDescription {
    VkPipelineLayout layout;
    std::span<const uint32_t> vertex_shader, fragment_shader;  // SPIR-V.
    std::span<const VkVertexInputBindingDescription> bindings;
    std::span<const VkVertexInputAttributeDescription> attributes;
    VkPrimitiveTopology topology;
    VkFormat color_format;
    VkColorComponentFlags color_write_mask;
    bool is_blended;
};

inline VkPipelineShaderStageCreateInfo create_shader_stage(VkDevice device, VkShaderStageFlagBits stage,
                                                           std::span<const uint32_t> code) {
    const VkShaderModuleCreateInfo module_info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = code.size_bytes(), .pCode = code.data()};
    VkPipelineShaderStageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage = stage, .pName = "main"};
    CHECK(vkCreateShaderModule(device, &module_info, nullptr, &info.module));
    return info;
}

inline VkPipeline create_pipeline(VkDevice device, const PipelineDescription &description) {
    const VkPipelineShaderStageCreateInfo stages[] = {
        create_shader_stage(device, VK_SHADER_STAGE_VERTEX_BIT, description.vertex_shader),
        create_shader_stage(device, VK_SHADER_STAGE_FRAGMENT_BIT, description.fragment_shader)};
    const VkPipelineVertexInputStateCreateInfo vertex_input = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
        .vertexBindingDescriptionCount = uint32_t(description.bindings.size()),
        .pVertexBindingDescriptions = description.bindings.data(),
        .vertexAttributeDescriptionCount = uint32_t(description.attributes.size()),
        .pVertexAttributeDescriptions = description.attributes.data()};
    const VkPipelineInputAssemblyStateCreateInfo input_assembly = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO, .topology = description.topology};
    const VkPipelineViewportStateCreateInfo viewport = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1, .scissorCount = 1};
    const VkPipelineRasterizationStateCreateInfo rasterization = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
    const VkPipelineMultisampleStateCreateInfo multisample = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
        .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
    const VkPipelineDepthStencilStateCreateInfo depth = {  // Disabling the test would also disable depth writes.
        .sType = VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO, .depthTestEnable = VK_TRUE};
    const VkPipelineColorBlendAttachmentState blend_attachment = {.blendEnable = description.is_blended,
        .srcColorBlendFactor = VK_BLEND_FACTOR_SRC_ALPHA, .dstColorBlendFactor = VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA,
        .colorWriteMask = description.color_write_mask};
    const VkPipelineColorBlendStateCreateInfo blend = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
        .attachmentCount = 1, .pAttachments = &blend_attachment};
    const VkDynamicState dynamic_states[] = {
        VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR, VK_DYNAMIC_STATE_CULL_MODE, VK_DYNAMIC_STATE_FRONT_FACE,
        VK_DYNAMIC_STATE_DEPTH_COMPARE_OP, VK_DYNAMIC_STATE_DEPTH_WRITE_ENABLE};
    const VkPipelineDynamicStateCreateInfo dynamic = {.sType = VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO,
        .dynamicStateCount = uint32_t(std::size(dynamic_states)), .pDynamicStates = dynamic_states};
    const VkPipelineRenderingCreateInfo rendering = {.sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
        .colorAttachmentCount = 1, .pColorAttachmentFormats = &description.color_format,
        .depthAttachmentFormat = DEPTH_FORMAT};
    const VkGraphicsPipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
        .pNext = &rendering, .stageCount = 2, .pStages = stages, .pVertexInputState = &vertex_input,
        .pInputAssemblyState = &input_assembly, .pViewportState = &viewport, .pRasterizationState = &rasterization,
        .pMultisampleState = &multisample, .pDepthStencilState = &depth, .pColorBlendState = &blend,
        .pDynamicState = &dynamic, .layout = description.layout};
    VkPipeline pipeline;
    CHECK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
    return pipeline;
}

// A descriptor set layout, with a pool for `set_count` sets. Binding i has the type and count of `bindings[i]`.
class DescriptorAllocator {
public:
    VkDescriptorSetLayout layout;

    DescriptorAllocator(VkDevice device, std::vector<VkDescriptorPoolSize> bindings, size_t set_count)
        : device(device), bindings(bindings) {
        std::vector<VkDescriptorSetLayoutBinding> layout_bindings;
        std::vector<VkDescriptorPoolSize> pool_sizes;
        for (const auto &[type, count] : bindings) {
            layout_bindings.push_back({uint32_t(layout_bindings.size()), type, count, VK_SHADER_STAGE_ALL_GRAPHICS});
            pool_sizes.push_back({type, uint32_t(count * set_count)});
        }
        const VkDescriptorSetLayoutCreateInfo layout_info = {
            .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
            .bindingCount = uint32_t(bindings.size()), .pBindings = layout_bindings.data()};
        const VkDescriptorPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
            .maxSets = uint32_t(set_count), .poolSizeCount = uint32_t(bindings.size()),
            .pPoolSizes = pool_sizes.data()};
        CHECK(vkCreateDescriptorSetLayout(device, &layout_info, nullptr, &layout));
        CHECK(vkCreateDescriptorPool(device, &pool_info, nullptr, &pool));
    }

    // The first bindings receive `buffers`, and a binding after them receives the array `images`.
    VkDescriptorSet create_set(const std::vector<Buffer> &buffers, const VkDescriptorImageInfo *images = nullptr) {
        const VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
            .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &layout};
        VkDescriptorSet set;
        CHECK(vkAllocateDescriptorSets(device, &info, &set));
        for (uint32_t i = 0; i < bindings.size(); i++) {
            const VkDescriptorBufferInfo buffer = {
                i < buffers.size() ? buffers[i].handle : VK_NULL_HANDLE, 0, VK_WHOLE_SIZE};
            const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = set,
                .dstBinding = i, .descriptorCount = bindings[i].descriptorCount, .descriptorType = bindings[i].type,
                .pImageInfo = images, .pBufferInfo = &buffer};
            vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
        }
        return set;
    }

private:
    const VkDevice device;
    const std::vector<VkDescriptorPoolSize> bindings;
    VkDescriptorPool pool;
};

inline VkPipelineLayout create_pipeline_layout(VkDevice device, const std::vector<VkDescriptorSetLayout> &set_layouts) {
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = uint32_t(set_layouts.size()), .pSetLayouts = set_layouts.data()};
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(device, &info, nullptr, &layout));
    return layout;
}
