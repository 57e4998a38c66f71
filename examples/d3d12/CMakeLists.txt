cmake_minimum_required(VERSION 3.21)
project(draw CXX)

include(../common/sample.cmake)
set(PACK_OPTIONS --target d3d CACHE STRING "Additional options for meshpack pack, such as --textures;dds")

# Pack the assets, and generate the loader, the input layout and the shader's inputs.
meshpack_add_assets(assets SOURCES ${ASSETS} LAYOUT "${LAYOUT}" OPTIONS ${PACK_OPTIONS}
    GENERATE loader mpk.h d3d12 mesh_d3d12.h hlsl mesh.hlsl)
target_link_libraries(draw PRIVATE assets)

# Compile the shaders in the directory of the generated HLSL that they include.
configure_file(shader.hlsl "${generated_directory}/shader.hlsl" COPYONLY)
find_program(HLSL_COMPILER NAMES fxc vkd3d-compiler REQUIRED)
function(add_shader name profile)
    if(HLSL_COMPILER MATCHES "fxc[^/]*$")
        set(arguments /nologo /T ${profile} /E ${name} /Fo ${name}.dxbc)
    else()
        set(arguments -x hlsl -b dxbc-tpf -p ${profile} -e ${name} -o ${name}.dxbc)
    endif()
    add_custom_command(OUTPUT "${generated_directory}/${name}.h" BYPRODUCTS "${generated_directory}/${name}.dxbc"
        COMMAND "${HLSL_COMPILER}" ${arguments} shader.hlsl
        COMMAND "${CMAKE_COMMAND}" -DNAME=${name} -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
        DEPENDS "${generated_directory}/shader.hlsl" "${generated_directory}/mesh.hlsl"
        WORKING_DIRECTORY "${generated_directory}" VERBATIM)
    target_sources(draw PRIVATE "${generated_directory}/${name}.h")
endfunction()

add_shader(vertex_shader vs_5_0)
add_shader(pixel_shader ps_5_0)

if(WIN32)
    target_link_libraries(draw PRIVATE d3d12 $<$<BOOL:${MINGW}>:-static>)
else()
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(VKD3D REQUIRED IMPORTED_TARGET libvkd3d-utils)
    target_link_libraries(draw PRIVATE PkgConfig::VKD3D)
endif()
