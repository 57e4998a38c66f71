// draw FILE.mpk OUT.png [CLIP [SECONDS]]: renders a packed file with Direct3D 12.
// This code is independent of the vertex layout.
#include "gpu.h"

// CMakeLists.txt generates these.
#include "mesh_d3d12.h"
#include "mpk.h"
#include "pixel_shader.h"
#include "vertex_shader.h"

#include "sample.h"

constexpr DXGI_FORMAT FORMAT = DXGI_FORMAT_R8G8B8A8_UNORM_SRGB;

// The input slots after the file's streams.
enum InputSlot : UINT { DELTA_SLOT = MESH_STREAM_COUNT, INSTANCE_SLOT, INPUT_SLOT_COUNT };
enum RootParameter : UINT {
    FRAME, MATERIAL, SKIN, TEXTURES, SAMPLERS = TEXTURES + SLOT_COUNT, ROOT_COUNT = SAMPLERS + SLOT_COUNT
};

static ID3D12RootSignature *create_root_signature(Gpu &gpu) {
    std::vector<D3D12_ROOT_PARAMETER> parameters(ROOT_COUNT);
    D3D12_DESCRIPTOR_RANGE ranges[ROOT_COUNT];
    for (UINT i : {FRAME, MATERIAL}) {
        parameters[i].ParameterType = D3D12_ROOT_PARAMETER_TYPE_CBV;
        parameters[i].Descriptor = {i, 0};
    }
    parameters[SKIN].ParameterType = D3D12_ROOT_PARAMETER_TYPE_SRV;
    parameters[SKIN].Descriptor = {SLOT_COUNT, 0};
    for (UINT i = TEXTURES; i < ROOT_COUNT; i++) {
        ranges[i] = {i < SAMPLERS ? D3D12_DESCRIPTOR_RANGE_TYPE_SRV : D3D12_DESCRIPTOR_RANGE_TYPE_SAMPLER, 1,
                     (i - TEXTURES) % SLOT_COUNT, 0, 0};
        parameters[i].DescriptorTable = {1, &ranges[i]};
    }
    return gpu.create_root_signature(parameters);
}

static ID3D12PipelineState *create_pipeline(Gpu &gpu, ID3D12RootSignature *root_signature, uint8_t state,
                                            bool is_counter_clockwise) {
    std::vector<D3D12_INPUT_ELEMENT_DESC> elements(std::begin(mesh_d3d12_elements), std::end(mesh_d3d12_elements));
    for (UINT i = 0; i < 2; i++)  // The position and the normal of an mpk_delta.
        elements.push_back({"DELTA", i, DXGI_FORMAT_R32G32B32_FLOAT, DELTA_SLOT, 12 * i,
                            D3D12_INPUT_CLASSIFICATION_PER_VERTEX_DATA, 0});
    for (UINT row = 0; row < 3; row++)
        elements.push_back({"INSTANCE", row, DXGI_FORMAT_R32G32B32A32_FLOAT, INSTANCE_SLOT, 16 * row,
                            D3D12_INPUT_CLASSIFICATION_PER_INSTANCE_DATA, 1});

    D3D12_GRAPHICS_PIPELINE_STATE_DESC desc = {};
    desc.pRootSignature = root_signature;
    desc.VS = {vertex_shader, sizeof vertex_shader};
    desc.PS = {pixel_shader, sizeof pixel_shader};
    desc.InputLayout = {elements.data(), UINT(elements.size())};
    desc.PrimitiveTopologyType = D3D12_PRIMITIVE_TOPOLOGY_TYPE_TRIANGLE;
    desc.RasterizerState.FillMode = D3D12_FILL_MODE_SOLID;
    desc.RasterizerState.CullMode = state & MPK_FACE_CULLING ? D3D12_CULL_MODE_BACK : D3D12_CULL_MODE_NONE;
    desc.RasterizerState.FrontCounterClockwise = is_counter_clockwise;
    desc.RasterizerState.DepthClipEnable = TRUE;
    desc.DepthStencilState.DepthEnable = TRUE;  // FALSE would also disable depth writes.
    desc.DepthStencilState.DepthFunc =
        state & MPK_DEPTH_TEST ? D3D12_COMPARISON_FUNC_LESS : D3D12_COMPARISON_FUNC_ALWAYS;
    desc.DepthStencilState.DepthWriteMask =
        state & MPK_DEPTH_WRITE ? D3D12_DEPTH_WRITE_MASK_ALL : D3D12_DEPTH_WRITE_MASK_ZERO;
    desc.BlendState.RenderTarget[0] = {
        (state & MPK_ALPHA_BLENDING) != 0, FALSE, D3D12_BLEND_SRC_ALPHA, D3D12_BLEND_INV_SRC_ALPHA, D3D12_BLEND_OP_ADD,
        D3D12_BLEND_ZERO, D3D12_BLEND_ONE, D3D12_BLEND_OP_ADD, D3D12_LOGIC_OP_NOOP,
        D3D12_COLOR_WRITE_ENABLE_ALL & ~D3D12_COLOR_WRITE_ENABLE_ALPHA};  // Keep the output opaque.
    desc.NumRenderTargets = 1;
    desc.RTVFormats[0] = FORMAT;
    desc.DSVFormat = DXGI_FORMAT_D32_FLOAT;
    desc.SampleDesc.Count = 1;
    desc.SampleMask = ~0u;
    ID3D12PipelineState *pipeline;
    CHECK(gpu.device->CreateGraphicsPipelineState(&desc, OUT_OBJECT(pipeline)));
    return pipeline;
}

static D3D12_SAMPLER_DESC describe_sampler(UINT wrap, UINT filter) {
    const D3D12_TEXTURE_ADDRESS_MODE address_modes[WRAP_COUNT] = {
        D3D12_TEXTURE_ADDRESS_MODE_WRAP, D3D12_TEXTURE_ADDRESS_MODE_CLAMP, D3D12_TEXTURE_ADDRESS_MODE_MIRROR,
        D3D12_TEXTURE_ADDRESS_MODE_BORDER};
    D3D12_SAMPLER_DESC desc = {};
    desc.Filter = filter == MPK_FILTER_LINEAR ? D3D12_FILTER_MIN_MAG_MIP_LINEAR : D3D12_FILTER_MIN_MAG_MIP_POINT;
    desc.AddressU = desc.AddressV = desc.AddressW = address_modes[wrap];
    desc.ComparisonFunc = D3D12_COMPARISON_FUNC_NEVER;
    desc.MaxLOD = D3D12_FLOAT32_MAX;
    return desc;
}

class Renderer {
public:
    Renderer(const mpk_file &file, const FrameConstants &constants, const MaterialSet &material_set)
        : texture_heap(gpu.device, D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, material_set.images.size()),
          sampler_heap(gpu.device, D3D12_DESCRIPTOR_HEAP_TYPE_SAMPLER, WRAP_COUNT * FILTER_COUNT),
          frame_buffer(gpu.create_upload_buffer(sizeof constants, &constants)),
          delta_buffer(gpu.create_upload_buffer(file.info->vertex_count * sizeof(mpk_delta))),
          skin_buffer(gpu.create_upload_buffer((constants.max_joint_index + 1) * sizeof(mpk_affine))),
          instance_buffer(gpu.create_upload_buffer(file.instance_count * sizeof(mpk_affine))) {
        upload_geometry(file);
        upload_materials(material_set);
    }

    Bytes render_frame(const Pose &pose, const std::vector<DrawCall> &calls) {
        delta_buffer.write_bytes(pose.deltas.data());
        skin_buffer.write_bytes(pose.skin_matrices.data());
        instance_buffer.write_bytes(pose.instance_matrices.data());

        ID3D12GraphicsCommandList *commands = gpu.command_list;
        ID3D12DescriptorHeap *heaps[] = {texture_heap.heap, sampler_heap.heap};
        gpu.begin_frame(target, BACKGROUND);
        commands->SetDescriptorHeaps(2, heaps);
        commands->SetGraphicsRootSignature(root_signature);
        commands->SetGraphicsRootConstantBufferView(FRAME, frame_buffer.address);
        commands->SetGraphicsRootShaderResourceView(SKIN, skin_buffer.address);
        commands->IASetVertexBuffers(0, INPUT_SLOT_COUNT, vertex_views);
        commands->IASetIndexBuffer(&index_view);
        commands->IASetPrimitiveTopology(D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST);
        for (const DrawCall &call : calls) {
            const mpk_draw &draw = *call.draw;
            ID3D12PipelineState *&pipeline = pipelines[draw.render_state][call.is_counter_clockwise];
            if (!pipeline)
                pipeline = create_pipeline(gpu, root_signature, draw.render_state, call.is_counter_clockwise);
            commands->SetPipelineState(pipeline);

            const MaterialBindings &material = materials[draw.material];
            commands->SetGraphicsRootConstantBufferView(MATERIAL, material.constants);
            for (UINT i = 0; i < SLOT_COUNT; i++) {
                commands->SetGraphicsRootDescriptorTable(TEXTURES + i, material.textures[i]);
                commands->SetGraphicsRootDescriptorTable(SAMPLERS + i, material.samplers[i]);
            }
            commands->DrawIndexedInstanced(draw.index_count, call.instance_count, draw.first_index,
                                           INT(draw.base_vertex), call.first_instance);
        }
        return gpu.finish_frame(target);
    }

private:
    struct MaterialBindings {
        D3D12_GPU_VIRTUAL_ADDRESS constants;
        D3D12_GPU_DESCRIPTOR_HANDLE textures[SLOT_COUNT], samplers[SLOT_COUNT];
    };

    Gpu gpu;
    const RenderTarget target = gpu.create_render_target(FORMAT, WIDTH, HEIGHT);
    ID3D12RootSignature *root_signature = create_root_signature(gpu);
    ID3D12PipelineState *pipelines[16][2] = {};  // By render state and winding; created on first use.
    DescriptorHeap texture_heap, sampler_heap;
    const Buffer frame_buffer, delta_buffer, skin_buffer, instance_buffer;
    D3D12_VERTEX_BUFFER_VIEW vertex_views[INPUT_SLOT_COUNT];
    D3D12_INDEX_BUFFER_VIEW index_view;
    std::vector<MaterialBindings> materials;

    // The vertex and index sections are uploaded once, without conversion.
    void upload_geometry(const mpk_file &file) {
        const Buffer vertices = gpu.create_upload_buffer(file.vertex_bytes, file.vertices);
        const Buffer indices = gpu.create_upload_buffer(file.index_bytes, file.indices);
        for (UINT i = 0; i < MESH_STREAM_COUNT; i++)
            vertex_views[i] = {vertices.address + file.streams[i].offset,
                               file.info->vertex_count * mesh_d3d12_strides[i], mesh_d3d12_strides[i]};
        vertex_views[DELTA_SLOT] = {delta_buffer.address, delta_buffer.size, sizeof(mpk_delta)};
        vertex_views[INSTANCE_SLOT] = {instance_buffer.address, instance_buffer.size, sizeof(mpk_affine)};
        index_view = {indices.address, indices.size,
                      file.index_size == 2 ? DXGI_FORMAT_R16_UINT : DXGI_FORMAT_R32_UINT};
    }

    void upload_materials(const MaterialSet &material_set) {
        std::vector<Descriptor> views;
        for (const Image &image : material_set.images) {
            views.push_back(texture_heap.allocate_descriptor());
            gpu.device->CreateShaderResourceView(gpu.upload_texture(image), nullptr, views.back().cpu);
        }
        Descriptor samplers[WRAP_COUNT][FILTER_COUNT];
        for (UINT wrap = 0; wrap < WRAP_COUNT; wrap++)
            for (UINT filter = 0; filter < FILTER_COUNT; filter++) {
                const D3D12_SAMPLER_DESC desc = describe_sampler(wrap, filter);
                samplers[wrap][filter] = sampler_heap.allocate_descriptor();
                gpu.device->CreateSampler(&desc, samplers[wrap][filter].cpu);
            }
        for (const Material &material : material_set.materials) {
            MaterialBindings &bindings = materials.emplace_back();
            bindings.constants = gpu.create_upload_buffer(sizeof material.constants, &material.constants).address;
            for (UINT i = 0; i < SLOT_COUNT; i++) {
                const auto &texture = material.textures[i];
                bindings.textures[i] = views[texture.image_index].gpu;
                bindings.samplers[i] = samplers[texture.wrap][texture.filter].gpu;
            }
        }
    }
};

int main(int argc, char **argv) { return run_sample<Renderer>(argc, argv); }
