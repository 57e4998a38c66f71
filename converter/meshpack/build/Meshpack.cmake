# meshpack_add_assets(<name>
#     [SOURCES <file>...]            any inputs of `meshpack pack`
#     [BASE_DIR <dir>]               BASE_DIR/a/b.obj becomes OUTPUT_DIR/a/b.mpk (default: CMAKE_CURRENT_SOURCE_DIR)
#     [OUTPUT_DIR <dir>]             (default: CMAKE_CURRENT_BINARY_DIR/<name>)
#     [LAYOUT <layout>]              the vertex layout of both the assets and the generated code
#     [OPTIONS <flag>...]            additional flags for `meshpack pack`
#     [GENERATE <lang> <file>...])   pairs for `meshpack codegen`, written to <name>_include
#
# <name> is an interface library. Linking to it builds the assets and adds the generated files to the include path.
# The asset root is CMAKE_SOURCE_DIR, unless OPTIONS contains --asset-root.

include_guard(GLOBAL)
cmake_policy(VERSION 3.20...3.25)
find_program(MESHPACK meshpack REQUIRED)

function(meshpack_add_assets name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BASE_DIR;OUTPUT_DIR;LAYOUT" "SOURCES;OPTIONS;GENERATE")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "meshpack_add_assets: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(CMAKE_GENERATOR MATCHES "Visual Studio|Xcode" AND CMAKE_VERSION VERSION_LESS 3.21)
    message(FATAL_ERROR "meshpack_add_assets: the generator '${CMAKE_GENERATOR}' supports DEPFILE from CMake 3.21, "
      "and this is CMake ${CMAKE_VERSION}. Upgrade CMake, or use the Ninja generator.")
  endif()
  if(NOT DEFINED arg_OUTPUT_DIR)
    set(arg_OUTPUT_DIR "${name}")
  endif()
  get_filename_component(base_directory "${CMAKE_CURRENT_SOURCE_DIR}" ABSOLUTE)
  get_filename_component(base_directory "${arg_BASE_DIR}" ABSOLUTE BASE_DIR "${base_directory}")
  get_filename_component(output_directory "${arg_OUTPUT_DIR}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  set(layout_flag "")
  if(DEFINED arg_LAYOUT)
    set(layout_flag "--layout=${arg_LAYOUT}")
  endif()

  set(outputs "")
  foreach(source IN LISTS arg_SOURCES)
    get_filename_component(source "${source}" ABSOLUTE)
    _meshpack_get_output_name("${source}" "${base_directory}" output_name)
    set(output "${output_directory}/${output_name}")
    _meshpack_check_path("${source}")
    _meshpack_check_path("${output}")
    if(output IN_LIST outputs)
      message(FATAL_ERROR "meshpack_add_assets: two sources map to the output ${output}")
    endif()
    _meshpack_find_config_files("${source}" config_files)
    string(MD5 name_hash "${output_name}")
    set(depfile "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/${name_hash}.d")
    add_custom_command(
      OUTPUT "${output}"
      COMMAND "${MESHPACK}" pack "${source}" -o "${output}" --depfile "${depfile}"
        --asset-root "${CMAKE_SOURCE_DIR}" ${layout_flag} ${arg_OPTIONS}
      DEPENDS "${source}" "${MESHPACK}" ${config_files}
      DEPFILE "${depfile}"
      COMMENT "Packing ${output_name}"
      VERBATIM)
    list(APPEND outputs "${output}")
  endforeach()

  set(include_directory "${CMAKE_CURRENT_BINARY_DIR}/${name}_include")
  set(layout_source "")
  if(outputs AND layout_flag MATCHES "^(--layout=(compact)?)?$") # These layouts depend on the asset.
    list(GET outputs 0 layout_source)
    set(layout_flag "")
  endif()
  set(generated_files "")
  while(arg_GENERATE)
    set(file "")
    list(POP_FRONT arg_GENERATE language file)
    if(NOT file)
      message(FATAL_ERROR "meshpack_add_assets: GENERATE expects a file name after '${language}'")
    endif()
    add_custom_command(
      OUTPUT "${include_directory}/${file}"
      COMMAND "${MESHPACK}" codegen ${layout_flag} ${layout_source} --lang "${language}" -o "${include_directory}/${file}"
      DEPENDS "${MESHPACK}" ${layout_source}
      COMMENT "Generating ${file}"
      VERBATIM)
    list(APPEND generated_files "${include_directory}/${file}")
  endwhile()

  add_custom_target(${name}_files ALL DEPENDS ${outputs} ${generated_files})
  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}_files)
  target_include_directories(${name} INTERFACE "${include_directory}")
endfunction()

# CMake writes these characters unescaped, which breaks the build files or drops the dependency.
function(_meshpack_check_path path)
  cmake_path(GET path RELATIVE_PART text)
  string(REGEX REPLACE "\\[([^][]*)\\]" "\\1" text "${text}") # Only an unbalanced bracket breaks a CMake list.
  set(pattern "[][|<>;\\\\\r\n]|\\$\\(")
  if(CMAKE_GENERATOR MATCHES "Make")
    string(APPEND pattern "|[:%\t]")
  endif()
  if(text MATCHES "${pattern}")
    message(FATAL_ERROR "meshpack_add_assets: the generator '${CMAKE_GENERATOR}' cannot escape "
      "'${CMAKE_MATCH_0}' in the path '${path}'. Rename the file or its directory.")
  endif()
endfunction()

function(_meshpack_get_output_name source base_directory result)
  cmake_path(IS_PREFIX base_directory "${source}" is_inside)
  if(is_inside)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${base_directory}" OUTPUT_VARIABLE name)
  else()
    cmake_path(GET source FILENAME name)
  endif()
  cmake_path(REPLACE_EXTENSION name LAST_ONLY ".mpk")
  set(${result} "${name}" PARENT_SCOPE)
endfunction()

# A depfile cannot list a meshpack.toml that does not exist yet, but a glob detects its creation.
function(_meshpack_find_config_files path result)
  set(patterns "")
  cmake_path(GET path PARENT_PATH directory)
  while(NOT directory STREQUAL path)
    cmake_path(APPEND directory meshpack.toml OUTPUT_VARIABLE file)
    string(REGEX REPLACE "([][*?])" "?" pattern "${file}")
    list(APPEND patterns "${pattern}")
    set(path "${directory}")
    cmake_path(GET path PARENT_PATH directory)
  endwhile()
  file(GLOB found CONFIGURE_DEPENDS ${patterns})
  set(${result} "${found}" PARENT_SCOPE)
endfunction()
