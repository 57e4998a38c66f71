// decode_with_d3d12 LAYOUT_INDEX DIRECTORY: renders DIRECTORY/file.mpk as points, with the shaders in DIRECTORY
// and input layout LAYOUT_INDEX, and writes the float pixels to stdout.
#include <cstdio>

#include "gpu.h"
#include "layouts.h"  // Defines `layouts`.
#include "mpk.h"

int main(int, char **argv) {
    const std::filesystem::path directory = argv[2];
    const Bytes bytes = read_file(directory / "file.mpk"), vertex_shader = read_file(directory / "vs"),
                pixel_shader = read_file(directory / "ps");
    mpk_file file;
    if (mpk_open(&file, bytes.data(), bytes.size())) return 1;

    Gpu gpu;
    D3D12_ROOT_PARAMETER constants = {};
    constants.ParameterType = D3D12_ROOT_PARAMETER_TYPE_CBV;
    D3D12_GRAPHICS_PIPELINE_STATE_DESC desc = {};
    desc.pRootSignature = gpu.create_root_signature({constants});
    desc.VS = {vertex_shader.data(), vertex_shader.size()};
    desc.PS = {pixel_shader.data(), pixel_shader.size()};
    desc.InputLayout = layouts[std::stoi(argv[1])].input;
    desc.PrimitiveTopologyType = D3D12_PRIMITIVE_TOPOLOGY_TYPE_POINT;
    desc.RasterizerState.FillMode = D3D12_FILL_MODE_SOLID;
    desc.RasterizerState.CullMode = D3D12_CULL_MODE_NONE;
    desc.BlendState.RenderTarget[0].RenderTargetWriteMask = D3D12_COLOR_WRITE_ENABLE_ALL;
    desc.NumRenderTargets = desc.SampleDesc.Count = desc.SampleMask = 1;
    desc.RTVFormats[0] = DXGI_FORMAT_R32G32B32A32_FLOAT;
    desc.DSVFormat = DXGI_FORMAT_D32_FLOAT;
    ID3D12PipelineState *pipeline;
    CHECK(gpu.device->CreateGraphicsPipelineState(&desc, OUT_OBJECT(pipeline)));

    const UINT width = file.info->vertex_count, height = UINT(file.attribute_count);
    const RenderTarget target = gpu.create_render_target(desc.RTVFormats[0], width, height);
    gpu.begin_frame(target, {0, 0, 0, 0});
    float decode[16][8] = {};
    for (UINT i = 0; i < height; i++) std::memcpy(decode[i], file.attributes[i].decode_scale, sizeof decode[i]);
    gpu.command_list->SetGraphicsRootSignature(desc.pRootSignature);
    gpu.command_list->SetGraphicsRootConstantBufferView(0, gpu.create_upload_buffer(sizeof decode, decode).address);
    const D3D12_GPU_VIRTUAL_ADDRESS vertices = gpu.create_upload_buffer(file.vertex_bytes, file.vertices).address;
    for (UINT i = 0; i < file.stream_count; i++) {
        const UINT stride = layouts[std::stoi(argv[1])].strides[i];
        const D3D12_VERTEX_BUFFER_VIEW view = {vertices + file.streams[i].offset, width * stride, stride};
        gpu.command_list->IASetVertexBuffers(i, 1, &view);
    }
    gpu.command_list->SetPipelineState(pipeline);
    gpu.command_list->IASetPrimitiveTopology(D3D_PRIMITIVE_TOPOLOGY_POINTLIST);
    gpu.command_list->DrawInstanced(width, height, 0, 0);
    const Bytes pixels = gpu.finish_frame(target);
    return std::fwrite(pixels.data(), 1, pixels.size(), stdout) != pixels.size();
}
