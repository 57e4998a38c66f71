# The settings and the executable `draw`, which both samples share. Defines meshpack_add_assets.
set(LAYOUT "position,normal,tangent,uv,color" CACHE STRING "Vertex layout of the assets and the program")
set(ASSETS "${CMAKE_CURRENT_LIST_DIR}/../rocket.blend" CACHE STRING "Absolute paths of the files to pack")

find_program(MESHPACK meshpack REQUIRED)
execute_process(COMMAND "${MESHPACK}" pack --cmake-module
    OUTPUT_VARIABLE module_path OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF-8)
include("${module_path}")
set(generated_directory "${CMAKE_CURRENT_BINARY_DIR}/assets_include")

find_path(STB_FOLDER stb_image.h PATH_SUFFIXES stb REQUIRED)
add_executable(draw main.cpp "${CMAKE_CURRENT_LIST_DIR}/stb.cpp")
target_compile_features(draw PRIVATE cxx_std_20)
target_include_directories(draw PRIVATE "${CMAKE_CURRENT_LIST_DIR}")
target_include_directories(draw SYSTEM PRIVATE "${STB_FOLDER}")

option(COMPRESSION "Link meshoptimizer, to read the files of --compress and --preset release" OFF)
if(COMPRESSION)
    find_package(meshoptimizer CONFIG REQUIRED)
    target_link_libraries(draw PRIVATE meshoptimizer::meshoptimizer)
    target_compile_definitions(draw PRIVATE MPK_WITH_MESHOPTIMIZER)
endif()
