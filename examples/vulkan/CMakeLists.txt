cmake_minimum_required(VERSION 3.21)
project(draw CXX)

include(../common/sample.cmake)
set(PACK_OPTIONS --target vulkan CACHE STRING "Additional options for meshpack pack, such as --textures;dds")
option(VALIDATION "Enable the Khronos validation layer, and exit with status 3 at its first message" OFF)

# Pack the assets, and generate the loader, the vertex input state and the shader's inputs.
meshpack_add_assets(assets SOURCES ${ASSETS} LAYOUT "${LAYOUT}" OPTIONS ${PACK_OPTIONS}
    GENERATE loader mpk.h vulkan mesh_vulkan.h glsl mesh.glsl)

# Compile each shader to a header that defines its SPIR-V as an array.
find_program(GLSLANG NAMES glslang glslangValidator REQUIRED)
function(add_shader name source)
    add_custom_command(OUTPUT "${generated_directory}/${name}.h"
        COMMAND "${GLSLANG}" -V --quiet "-I${generated_directory}" --vn ${name} -o "${generated_directory}/${name}.h"
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}"
        DEPENDS ${source} interface.glsl "${generated_directory}/mesh.glsl" VERBATIM)
    target_sources(draw PRIVATE "${generated_directory}/${name}.h")
endfunction()

add_shader(vertex_shader shader.vert)
add_shader(fragment_shader shader.frag)

find_package(Vulkan REQUIRED)
target_link_libraries(draw PRIVATE assets Vulkan::Vulkan)
target_compile_definitions(draw PRIVATE VALIDATION=$<BOOL:${VALIDATION}>)
# A designated initializer zeroes the fields that it omits.
target_compile_options(draw PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-Wno-missing-field-initializers>)
