// decode_with_vulkan LAYOUT_INDEX DIRECTORY: renders DIRECTORY/file.mpk as points, with the shaders in DIRECTORY
// and vertex input state LAYOUT_INDEX, and writes the float pixels to stdout.
#include "pipeline.h"

#include "layouts.h"  // Defines `layouts`.
#include "mpk.h"

static std::span<const uint32_t> get_words(const Bytes &bytes) {
    return {reinterpret_cast<const uint32_t *>(bytes.data()), bytes.size() / 4};
}

int main(int, char **argv) {
    const std::filesystem::path directory = argv[2];
    const Bytes bytes = read_file(directory / "file.mpk"), vertex_shader = read_file(directory / "vert"),
                fragment_shader = read_file(directory / "frag");
    mpk_file file;
    if (mpk_open(&file, bytes.data(), bytes.size())) return 1;

    Gpu gpu;
    const uint32_t width = file.info->vertex_count, height = uint32_t(file.attribute_count);
    float decode[16][8] = {};
    for (uint32_t i = 0; i < height; i++) std::memcpy(decode[i], file.attributes[i].decode_scale, sizeof decode[i]);
    DescriptorAllocator allocator(gpu.device, {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1}}, 1);
    const VkDescriptorSet set =
        allocator.create_set({gpu.create_buffer(VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, sizeof decode, decode)});
    const Buffer vertices = gpu.create_buffer(VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, file.vertex_bytes, file.vertices);
    const RenderTarget target = gpu.create_render_target(VK_FORMAT_R32G32B32A32_SFLOAT, 16, {width, height});
    const VkPipelineLayout layout = create_pipeline_layout(gpu.device, {allocator.layout});
    const auto &[bindings, attributes] = layouts[std::stoi(argv[1])];
    const VkPipeline pipeline =
        create_pipeline(gpu.device, {layout, get_words(vertex_shader), get_words(fragment_shader), bindings, attributes,
                                     VK_PRIMITIVE_TOPOLOGY_POINT_LIST, target.format, 0xF, false});

    gpu.begin_frame(target, {0, 0, 0, 0});
    for (uint32_t i = 0; i < file.stream_count; i++)
        vkCmdBindVertexBuffers(gpu.commands, i, 1, &vertices.handle, &file.streams[i].offset);
    vkCmdBindPipeline(gpu.commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdBindDescriptorSets(gpu.commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &set, 0, nullptr);
    vkCmdSetFrontFace(gpu.commands, VK_FRONT_FACE_CLOCKWISE);
    vkCmdSetCullMode(gpu.commands, VK_CULL_MODE_NONE);
    vkCmdSetDepthCompareOp(gpu.commands, VK_COMPARE_OP_ALWAYS);
    vkCmdSetDepthWriteEnable(gpu.commands, VK_FALSE);
    vkCmdDraw(gpu.commands, width, height, 0, 0);
    const Bytes pixels = gpu.finish_frame(target);
    return std::fwrite(pixels.data(), 1, pixels.size(), stdout) != pixels.size();
}
