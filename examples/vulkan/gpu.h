// Vulkan resources that are independent of meshpack. The program waits for each frame and then exits, so it
// uses a single command buffer, full pipeline barriers and one allocation per resource, and releases nothing.
#pragma once

#include "device.h"
#include "images.h"

constexpr VkFormat DEPTH_FORMAT = VK_FORMAT_D32_SFLOAT;

// Persistently mapped. A production renderer would copy static data to device-local memory.
struct Buffer {
    VkBuffer handle;
    size_t size;
    uint8_t *data;

    void write_bytes(const void *source) const { std::memcpy(data, source, size); }
};

struct Texture {
    VkImage image;
    VkImageView view;
    VkImageSubresourceRange range;
};

struct RenderTarget {
    VkFormat format;
    VkExtent2D extent;
    Texture color, depth;
    Buffer readback;
};

inline VkFormat get_vulkan_format(PixelFormat format) {
    switch (format) {
    case PixelFormat::RGBA8: return VK_FORMAT_R8G8B8A8_UNORM;
    case PixelFormat::RGBA8_SRGB: return VK_FORMAT_R8G8B8A8_SRGB;
    case PixelFormat::BC5: return VK_FORMAT_BC5_UNORM_BLOCK;
    case PixelFormat::BC7: return VK_FORMAT_BC7_UNORM_BLOCK;
    case PixelFormat::BC7_SRGB: return VK_FORMAT_BC7_SRGB_BLOCK;
    }
    return VK_FORMAT_UNDEFINED;
}

class Gpu {
    const VkPhysicalDevice physical_device = select_physical_device(create_instance());
    const uint32_t queue_family = find_graphics_queue_family(physical_device);

public:
    const VkDevice device = create_device(physical_device, queue_family);
    VkCommandBuffer commands;  // Always in the recording state.

    Gpu() {
        const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
            .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, .queueFamilyIndex = queue_family};
        VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
            .commandBufferCount = 1};
        CHECK(vkCreateCommandPool(device, &pool_info, nullptr, &info.commandPool));
        CHECK(vkAllocateCommandBuffers(device, &info, &commands));
        begin_commands();
    }

    // `data` may be null.
    Buffer create_buffer(VkBufferUsageFlags usage, size_t size, const void *data = nullptr) {
        const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
        Buffer buffer = {.size = size};
        VkMemoryRequirements requirements;
        CHECK(vkCreateBuffer(device, &info, nullptr, &buffer.handle));
        vkGetBufferMemoryRequirements(device, buffer.handle, &requirements);
        const VkDeviceMemory memory =
            allocate_memory(requirements, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
        CHECK(vkBindBufferMemory(device, buffer.handle, memory, 0));
        CHECK(vkMapMemory(device, memory, 0, size, 0, reinterpret_cast<void **>(&buffer.data)));
        if (data) buffer.write_bytes(data);
        return buffer;
    }

    VkImageView upload_texture(const Image &image) {
        const Buffer staging =
            create_buffer(VK_BUFFER_USAGE_TRANSFER_SRC_BIT, image.pixels.size(), image.pixels.data());
        const Texture texture =
            create_texture(get_vulkan_format(image.format), {image.width, image.height}, image.mip_count,
                           VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
        const VkImageLayout layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
        record_transition(texture, VK_IMAGE_LAYOUT_UNDEFINED, layout);
        VkDeviceSize offset = 0;
        for (uint32_t level = 0; level < image.mip_count; offset += image.get_level_size(level++)) {
            const VkBufferImageCopy region = {.bufferOffset = offset,
                .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, 1},
                .imageExtent = {image.get_level_width(level), image.get_level_height(level), 1}};
            vkCmdCopyBufferToImage(commands, staging.handle, texture.image, layout, 1, &region);
        }
        record_transition(texture, layout, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
        return texture.view;
    }

    // `pixel_size` is in bytes.
    RenderTarget create_render_target(VkFormat format, size_t pixel_size, VkExtent2D extent) {
        const VkImageUsageFlags color_usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
        return {format, extent, create_texture(format, extent, 1, color_usage),
                create_texture(DEPTH_FORMAT, extent, 1, VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT),
                create_buffer(VK_BUFFER_USAGE_TRANSFER_DST_BIT, pixel_size * extent.width * extent.height)};
    }

    // Clears and binds `target`. The negative viewport height makes +Y up in clip space, as in the other APIs.
    void begin_frame(const RenderTarget &target, const float (&background)[4]) {
        const auto begin_attachment = [&](const Texture &texture, VkImageLayout layout, VkClearValue clear_value) {
            record_transition(texture, VK_IMAGE_LAYOUT_UNDEFINED, layout);
            return VkRenderingAttachmentInfo{.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
                .imageView = texture.view, .imageLayout = layout, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                .storeOp = VK_ATTACHMENT_STORE_OP_STORE, .clearValue = clear_value};
        };
        const auto color = begin_attachment(target.color, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
                                            {.color = {{background[0], background[1], background[2], background[3]}}});
        const auto depth =
            begin_attachment(target.depth, VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL, {.depthStencil = {1, 0}});
        const VkRenderingInfo info = {.sType = VK_STRUCTURE_TYPE_RENDERING_INFO, .renderArea = {{}, target.extent},
            .layerCount = 1, .colorAttachmentCount = 1, .pColorAttachments = &color, .pDepthAttachment = &depth};
        const float width = float(target.extent.width), height = float(target.extent.height);
        const VkViewport viewport = {0, height, width, -height, 0, 1};
        vkCmdBeginRendering(commands, &info);
        vkCmdSetViewport(commands, 0, 1, &viewport);
        vkCmdSetScissor(commands, 0, 1, &info.renderArea);
    }

    // Submits the command buffer, waits for completion and returns the pixels of `target`.
    Bytes finish_frame(const RenderTarget &target) {
        const VkImageLayout layout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
        const VkBufferImageCopy region = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
            .imageExtent = {target.extent.width, target.extent.height, 1}};
        const VkMemoryBarrier host_barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
            .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT, .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
        vkCmdEndRendering(commands);
        record_transition(target.color, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, layout);
        vkCmdCopyImageToBuffer(commands, target.color.image, layout, target.readback.handle, 1, &region);
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &host_barrier,
                             0, nullptr, 0, nullptr);
        CHECK(vkEndCommandBuffer(commands));

        const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
            .commandBufferCount = 1, .pCommandBuffers = &commands};
        VkQueue queue;
        vkGetDeviceQueue(device, queue_family, 0, &queue);
        CHECK(vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
        CHECK(vkQueueWaitIdle(queue));
        begin_commands();
        return Bytes(target.readback.data, target.readback.data + target.readback.size);
    }

private:
    void begin_commands() {
        const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        CHECK(vkBeginCommandBuffer(commands, &info));
    }

    VkDeviceMemory allocate_memory(const VkMemoryRequirements &requirements, VkMemoryPropertyFlags flags) {
        VkPhysicalDeviceMemoryProperties properties;
        vkGetPhysicalDeviceMemoryProperties(physical_device, &properties);
        for (uint32_t i = 0; i < properties.memoryTypeCount; i++) {
            if (!(requirements.memoryTypeBits >> i & 1) || (properties.memoryTypes[i].propertyFlags & flags) != flags)
                continue;
            const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                .allocationSize = requirements.size, .memoryTypeIndex = i};
            VkDeviceMemory memory;
            CHECK(vkAllocateMemory(device, &info, nullptr, &memory));
            return memory;
        }
        throw std::runtime_error("no memory type has the property flags " + std::to_string(flags));
    }

    Texture create_texture(VkFormat format, VkExtent2D extent, uint32_t mip_count, VkImageUsageFlags usage) {
        const VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D,
            .format = format, .extent = {extent.width, extent.height, 1}, .mipLevels = mip_count, .arrayLayers = 1,
            .samples = VK_SAMPLE_COUNT_1_BIT, .usage = usage};
        const VkImageAspectFlags aspect =
            format == DEPTH_FORMAT ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
        Texture texture = {.range = {aspect, 0, mip_count, 0, 1}};
        VkMemoryRequirements requirements;
        CHECK(vkCreateImage(device, &info, nullptr, &texture.image));
        vkGetImageMemoryRequirements(device, texture.image, &requirements);
        const VkDeviceMemory memory = allocate_memory(requirements, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
        CHECK(vkBindImageMemory(device, texture.image, memory, 0));

        const VkImageViewCreateInfo view_info = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
            .image = texture.image, .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = format,
            .subresourceRange = texture.range};
        CHECK(vkCreateImageView(device, &view_info, nullptr, &texture.view));
        return texture;
    }

    void record_transition(const Texture &texture, VkImageLayout old_layout, VkImageLayout new_layout) {
        const VkImageMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
            .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
            .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
            .oldLayout = old_layout, .newLayout = new_layout, .image = texture.image,
            .subresourceRange = texture.range};
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0,
                             nullptr, 0, nullptr, 1, &barrier);
    }
};
