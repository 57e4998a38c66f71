// Direct3D 12 setup that is independent of meshpack. The program waits for each frame and then exits, so
// it uses a single command list and releases no resources.
#pragma once

#define NOMINMAX
#define WIDL_EXPLICIT_AGGREGATE_RETURNS  // MinGW and vkd3d need it to call methods that return a struct.
#ifdef _WIN32
#include <d3d12.h>
#else
#define INITGUID
#include <vkd3d_utils.h>
#undef D3D12CreateDevice
#endif

#include <chrono>
#include <thread>

#include "images.h"

#define CHECK(call) (FAILED(call) ? throw std::runtime_error(#call " failed") : (void)0)
#define OUT_OBJECT(pointer) __uuidof(*pointer), reinterpret_cast<void **>(&pointer)

// Persistently mapped. A production renderer would copy static data to the default heap.
struct Buffer {
    D3D12_GPU_VIRTUAL_ADDRESS address;
    UINT size;
    uint8_t *data;

    void write_bytes(const void *source) const { std::memcpy(data, source, size); }
};

// One mip level of a texture and its staging buffer, whose rows are padded to the required pitch.
struct StagingCopy {
    D3D12_TEXTURE_COPY_LOCATION texture_location, buffer_location;
    UINT row_count;
    UINT64 row_size;
    uint8_t *data;

    uint8_t *get_row(size_t index) const { return data + index * buffer_location.PlacedFootprint.Footprint.RowPitch; }
};

struct RenderTarget {
    UINT width, height;
    ID3D12Resource *color;
    D3D12_CPU_DESCRIPTOR_HANDLE color_view, depth_view;
    StagingCopy readback;
};

struct Descriptor {
    D3D12_CPU_DESCRIPTOR_HANDLE cpu;
    D3D12_GPU_DESCRIPTOR_HANDLE gpu;
};

struct DescriptorHeap {
    ID3D12DescriptorHeap *heap;
    UINT increment_size;
    Descriptor next = {};

    DescriptorHeap(ID3D12Device *device, D3D12_DESCRIPTOR_HEAP_TYPE type, size_t count) {
        const bool is_shader_visible =
            type == D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV || type == D3D12_DESCRIPTOR_HEAP_TYPE_SAMPLER;
        D3D12_DESCRIPTOR_HEAP_DESC desc = {type, UINT(count), D3D12_DESCRIPTOR_HEAP_FLAG_NONE, 0};
        if (is_shader_visible) desc.Flags = D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE;
        CHECK(device->CreateDescriptorHeap(&desc, OUT_OBJECT(heap)));
        increment_size = device->GetDescriptorHandleIncrementSize(type);
        next.cpu = heap->GetCPUDescriptorHandleForHeapStart();
        if (is_shader_visible) next.gpu = heap->GetGPUDescriptorHandleForHeapStart();
    }

    Descriptor allocate_descriptor() {
        const Descriptor descriptor = next;
        next.cpu.ptr += increment_size;
        next.gpu.ptr += increment_size;
        return descriptor;
    }
};

class Gpu {
public:
    ID3D12Device *device;
    ID3D12GraphicsCommandList *command_list;

    Gpu() {
        const D3D12_COMMAND_QUEUE_DESC desc = {};
        CHECK(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, OUT_OBJECT(device)));
        CHECK(device->CreateCommandQueue(&desc, OUT_OBJECT(queue)));
        CHECK(device->CreateCommandAllocator(desc.Type, OUT_OBJECT(allocator)));
        CHECK(device->CreateCommandList(0, desc.Type, allocator, nullptr, OUT_OBJECT(command_list)));
        CHECK(device->CreateFence(0, D3D12_FENCE_FLAG_NONE, OUT_OBJECT(fence)));
    }

    // `data` may be null.
    Buffer create_upload_buffer(size_t size, const void *data = nullptr) {
        ID3D12Resource *resource = create_buffer(D3D12_HEAP_TYPE_UPLOAD, size, D3D12_RESOURCE_STATE_GENERIC_READ);
        const Buffer buffer = {resource->GetGPUVirtualAddress(), UINT(size), map_buffer(resource)};
        if (data) buffer.write_bytes(data);
        return buffer;
    }

    ID3D12Resource *upload_texture(const Image &image) {
        ID3D12Resource *result = create_texture(DXGI_FORMAT(image.format), image.width, image.height, image.mip_count,
                                                D3D12_RESOURCE_FLAG_NONE, D3D12_RESOURCE_STATE_COPY_DEST);
        const uint8_t *source = image.pixels.data();
        for (UINT mip_level = 0; mip_level < image.mip_count; mip_level++) {
            const StagingCopy staging =
                create_staging_copy(result, mip_level, D3D12_HEAP_TYPE_UPLOAD, D3D12_RESOURCE_STATE_GENERIC_READ);
            for (size_t row = 0; row < staging.row_count; row++, source += staging.row_size)
                std::memcpy(staging.get_row(row), source, staging.row_size);
            command_list->CopyTextureRegion(&staging.texture_location, 0, 0, 0, &staging.buffer_location, nullptr);
        }
        record_transition(result, D3D12_RESOURCE_STATE_COPY_DEST, D3D12_RESOURCE_STATE_PIXEL_SHADER_RESOURCE);
        return result;
    }

    RenderTarget create_render_target(DXGI_FORMAT format, UINT width, UINT height) {
        auto *color = create_texture(format, width, height, 1, D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET,
                                     D3D12_RESOURCE_STATE_RENDER_TARGET);
        auto *depth = create_texture(DXGI_FORMAT_D32_FLOAT, width, height, 1, D3D12_RESOURCE_FLAG_ALLOW_DEPTH_STENCIL,
                                     D3D12_RESOURCE_STATE_DEPTH_WRITE);
        const auto color_view = DescriptorHeap(device, D3D12_DESCRIPTOR_HEAP_TYPE_RTV, 1).allocate_descriptor().cpu;
        const auto depth_view = DescriptorHeap(device, D3D12_DESCRIPTOR_HEAP_TYPE_DSV, 1).allocate_descriptor().cpu;
        device->CreateRenderTargetView(color, nullptr, color_view);
        device->CreateDepthStencilView(depth, nullptr, depth_view);
        return {width, height, color, color_view, depth_view,
                create_staging_copy(color, 0, D3D12_HEAP_TYPE_READBACK, D3D12_RESOURCE_STATE_COPY_DEST)};
    }

    // Clears and binds `target`.
    void begin_frame(const RenderTarget &target, const float (&background)[4]) {
        const D3D12_VIEWPORT viewport = {0, 0, float(target.width), float(target.height), 0, 1};
        const D3D12_RECT scissor = {0, 0, LONG(target.width), LONG(target.height)};
        command_list->ClearRenderTargetView(target.color_view, background, 0, nullptr);
        command_list->ClearDepthStencilView(target.depth_view, D3D12_CLEAR_FLAG_DEPTH, 1, 0, 0, nullptr);
        command_list->OMSetRenderTargets(1, &target.color_view, FALSE, &target.depth_view);
        command_list->RSSetViewports(1, &viewport);
        command_list->RSSetScissorRects(1, &scissor);
    }

    // Executes the command list, waits for completion and returns the pixels of `target`.
    Bytes finish_frame(const RenderTarget &target) {
        const StagingCopy &readback = target.readback;
        record_transition(target.color, D3D12_RESOURCE_STATE_RENDER_TARGET, D3D12_RESOURCE_STATE_COPY_SOURCE);
        command_list->CopyTextureRegion(&readback.buffer_location, 0, 0, 0, &readback.texture_location, nullptr);
        record_transition(target.color, D3D12_RESOURCE_STATE_COPY_SOURCE, D3D12_RESOURCE_STATE_RENDER_TARGET);
        CHECK(command_list->Close());

        ID3D12CommandList *list = command_list;
        queue->ExecuteCommandLists(1, &list);
        CHECK(queue->Signal(fence, ++frame_count));
        while (fence->GetCompletedValue() < frame_count) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        CHECK(device->GetDeviceRemovedReason());
        CHECK(allocator->Reset());
        CHECK(command_list->Reset(allocator, nullptr));

        Bytes pixels;
        map_buffer(readback.buffer_location.pResource);  // Invalidates the CPU's cache of the buffer.
        for (size_t row = 0; row < readback.row_count; row++)
            pixels.insert(pixels.end(), readback.get_row(row), readback.get_row(row) + readback.row_size);
        return pixels;
    }

    ID3D12RootSignature *create_root_signature(const std::vector<D3D12_ROOT_PARAMETER> &parameters) {
        const D3D12_ROOT_SIGNATURE_DESC desc = {UINT(parameters.size()), parameters.data(), 0, nullptr,
                                                D3D12_ROOT_SIGNATURE_FLAG_ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT};
        ID3DBlob *blob;
        ID3D12RootSignature *result;
        CHECK(D3D12SerializeRootSignature(&desc, D3D_ROOT_SIGNATURE_VERSION_1_0, &blob, nullptr));
        CHECK(device->CreateRootSignature(0, blob->GetBufferPointer(), blob->GetBufferSize(), OUT_OBJECT(result)));
        return result;
    }

private:
    ID3D12CommandQueue *queue;
    ID3D12CommandAllocator *allocator;
    ID3D12Fence *fence;
    UINT64 frame_count = 0;

    StagingCopy create_staging_copy(ID3D12Resource *texture, UINT mip_level, D3D12_HEAP_TYPE heap,
                                    D3D12_RESOURCE_STATES state) {
        const D3D12_RESOURCE_DESC desc = texture->GetDesc();
        StagingCopy staging = {};
        UINT64 size;
        device->GetCopyableFootprints(&desc, mip_level, 1, 0, &staging.buffer_location.PlacedFootprint,
                                      &staging.row_count, &staging.row_size, &size);
        staging.texture_location.pResource = texture;
        staging.texture_location.Type = D3D12_TEXTURE_COPY_TYPE_SUBRESOURCE_INDEX;
        staging.texture_location.SubresourceIndex = mip_level;
        staging.buffer_location.pResource = create_buffer(heap, size, state);
        staging.buffer_location.Type = D3D12_TEXTURE_COPY_TYPE_PLACED_FOOTPRINT;
        staging.data = map_buffer(staging.buffer_location.pResource);
        return staging;
    }

    ID3D12Resource *create_buffer(D3D12_HEAP_TYPE heap, UINT64 size, D3D12_RESOURCE_STATES state) {
        size = (size + 255) / 256 * 256;  // Constant buffers require 256-byte alignment.
        return create_resource(heap, state,
                               {D3D12_RESOURCE_DIMENSION_BUFFER, 0, size, 1, 1, 1, DXGI_FORMAT_UNKNOWN, {1, 0},
                                D3D12_TEXTURE_LAYOUT_ROW_MAJOR, D3D12_RESOURCE_FLAG_NONE});
    }

    ID3D12Resource *create_texture(DXGI_FORMAT format, UINT width, UINT height, UINT mip_count,
                                   D3D12_RESOURCE_FLAGS flags, D3D12_RESOURCE_STATES state) {
        return create_resource(D3D12_HEAP_TYPE_DEFAULT, state,
                               {D3D12_RESOURCE_DIMENSION_TEXTURE2D, 0, width, height, 1, UINT16(mip_count), format,
                                {1, 0}, D3D12_TEXTURE_LAYOUT_UNKNOWN, flags});
    }

    ID3D12Resource *create_resource(D3D12_HEAP_TYPE type, D3D12_RESOURCE_STATES state,
                                    const D3D12_RESOURCE_DESC &desc) {
        D3D12_HEAP_PROPERTIES heap = {};
        heap.Type = type;
        ID3D12Resource *result;
        CHECK(device->CreateCommittedResource(&heap, D3D12_HEAP_FLAG_NONE, &desc, state, nullptr, OUT_OBJECT(result)));
        return result;
    }

    void record_transition(ID3D12Resource *resource, D3D12_RESOURCE_STATES before, D3D12_RESOURCE_STATES after) {
        D3D12_RESOURCE_BARRIER barrier = {};
        barrier.Transition = {resource, D3D12_RESOURCE_BARRIER_ALL_SUBRESOURCES, before, after};
        command_list->ResourceBarrier(1, &barrier);
    }

    static uint8_t *map_buffer(ID3D12Resource *buffer) {
        void *address;
        CHECK(buffer->Map(0, nullptr, &address));
        return static_cast<uint8_t *>(address);
    }
};
