# Adds what `gpuexpect races` needs to gpuexpect_core, if NVIDIA's Sanitizer API is there.
set(GPUEXPECT_SANITIZER_ROOT "${PROJECT_SOURCE_DIR}/.deps/sanitizer"
    CACHE PATH "Where pip has installed nvidia-cuda-sanitizer-api")

# pip has installed it for a wheel's build.
set(pip_packages "${GPUEXPECT_SANITIZER_ROOT}")
if(SKBUILD)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c
                          "import importlib.metadata as m; print(m.distribution('nvidia-cuda-sanitizer-api').locate_file(''))"
                  OUTPUT_VARIABLE pip_packages OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

# The library comes from where its headers are, since the two must be of one version.
set(sanitizer_headers "")
if(GPUEXPECT_CAPTURE AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13 AND CUDAToolkit_NVCC_EXECUTABLE
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  unset(sanitizer_headers)
  find_path(
    sanitizer_headers sanitizer_patching.h NO_CACHE NO_DEFAULT_PATH
    PATHS "${GPUEXPECT_SANITIZER_ROOT}" "${GPUEXPECT_SANITIZER_ROOT}/nvidia/cu13"
          "${pip_packages}/nvidia/cu13" "${CUDAToolkit_BIN_DIR}/.."
    PATH_SUFFIXES compute-sanitizer/include include)
  find_library(sanitizer_library sanitizer-public NO_CACHE NO_DEFAULT_PATH
               PATHS "${sanitizer_headers}/.." PATH_SUFFIXES lib)
endif()
if(NOT sanitizer_headers OR NOT sanitizer_library)
  message(STATUS "NVIDIA's Sanitizer API was not found, so `gpuexpect races` can only read traces")
  target_sources(gpuexpect_core PRIVATE src/capture/access/without_sanitizer.cpp)
  return()
endif()

# It has no version number, so its header is asked for each thing that has changed.
file(READ "${sanitizer_headers}/sanitizer_patching.h" patching_header)
set(features "")
foreach(feature SCOPES:FLAG_SCOPE_CTA ZERO_FILL:zFillSize BYTE_MASKS:hasCpMask
                TENSOR_LOADS:INSTRUCTION_TMA_LOAD)
  string(REGEX MATCH "(.*):(.*)" feature "${feature}")
  string(FIND "${patching_header}" "${CMAKE_MATCH_2}" position)
  if(position GREATER -1)
    list(APPEND features "GPUEXPECT_SANITIZER_HAS_${CMAKE_MATCH_1}")
  endif()
endforeach()

set(folder "${CMAKE_CURRENT_SOURCE_DIR}/src/capture/access")
set(images "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(options_of_patches --compile-as-tools-patch)
list(TRANSFORM features PREPEND -D OUTPUT_VARIABLE definitions)
foreach(image collect patches)
  add_custom_command(
    OUTPUT "${images}/${image}.fatbin"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -fatbin -arch=all-major -std=c++17
            -Wno-deprecated-gpu-targets ${options_of_${image}} ${definitions}
            "-I${CMAKE_CURRENT_SOURCE_DIR}/src" "-I${sanitizer_headers}"
            "${folder}/device/${image}.cu" -o "${images}/${image}.fatbin"
    DEPENDS "${folder}/device/${image}.cu" "${folder}/device/shadow_layout.h"
    VERBATIM)
endforeach()

file(SIZE "${sanitizer_library}" sanitizer_bytes)
cmake_path(NORMAL_PATH sanitizer_library)
if(SKBUILD)
  # From the folder of gpuexpect's library, in whichever site-packages the two end up.
  string(REGEX REPLACE "^.*/nvidia/" "../../nvidia/" sanitizer_library "${sanitizer_library}")
endif()
set_source_files_properties(
  "${folder}/sanitizer.cpp"
  PROPERTIES OBJECT_DEPENDS "${images}/collect.fatbin;${images}/patches.fatbin"
             COMPILE_DEFINITIONS
             "GPUEXPECT_IMAGES=\"${images}\";GPUEXPECT_SANITIZER_LIBRARY=\"${sanitizer_library}\";GPUEXPECT_SANITIZER_BYTES=${sanitizer_bytes}U")

gpuexpect_add_folders(gpuexpect_core capture/access capture/access/host)
target_compile_definitions(gpuexpect_core PRIVATE ${features})
# Last, because that folder has its own versions of some of CUPTI's headers.
target_compile_options(gpuexpect_core PRIVATE "SHELL:-idirafter \"${sanitizer_headers}\"")

gpuexpect_add_preloaded_library(gpuexpect_preload capture/access/preloaded)
# Before version 2.34 of the C library, aio_read and mq_send are there.
target_link_libraries(gpuexpect_preload PRIVATE -Wl,--no-as-needed rt)
