find_package(CLI11 2.1 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
if(SKBUILD)
  set(ZLIB_USE_STATIC_LIBS ON)  # A wheel needs nothing from the system.
endif()
find_package(ZLIB REQUIRED)
if(NOT TARGET GTest::gmock)
  find_package(GTest 1.12 QUIET GLOBAL)
endif()
if(NOT TARGET benchmark::benchmark)
  find_package(benchmark QUIET GLOBAL)
endif()

# The HTML report's own files go into the library as strings.
foreach(file body.html comparison.css panels.js races.css style.css timeline.js)
  string(MAKE_C_IDENTIFIER "page/${file}" variable)
  file(READ "src/report/html/page/${file}" ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "src/report/html/page/${file}")
endforeach()
configure_file(src/report/html/page_files.h.in generated/report/html/page_files.h @ONLY)

# gpuexpect_add_folders(<target> <folder>...)
#
# Adds the sources of each folder under src/, without its subfolders. A folder is compiled as one
# unit, which takes a third of the time, so two of its files cannot give two things one name.
function(gpuexpect_add_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  endif()
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "src/${folder}/*.cpp")
    list(FILTER sources EXCLUDE REGEX "/without_[a-z]*\\.cpp$")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    target_sources(${target} PRIVATE ${sources})
    set_property(SOURCE ${sources} PROPERTY UNITY_GROUP ${group})
  endforeach()
  # GCC takes each source of such a unit for a header, where a type with no linkage would be a fault.
  target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>")
endfunction()

# A shared library, because NVTX loads it by path to deliver ranges.
add_library(gpuexpect_core SHARED)
gpuexpect_add_folders(
  gpuexpect_core
  support
  trace
  formats formats/import formats/upgrade
  code
  analysis analysis/memory analysis/order analysis/races analysis/timing analysis/waits
  record
  processes
  verdict verdict/baseline verdict/compare
  findings
  report report/ci report/html report/text
  api
  benchmark)
if(GPUEXPECT_CAPTURE)
  gpuexpect_add_folders(
    gpuexpect_core
    capture capture/audit capture/calls capture/cuda capture/hold capture/host capture/profile
    capture/state capture/timeline
    processes/injected)
  target_link_libraries(gpuexpect_core PRIVATE CUDA::cupti CUDA::toolkit backtrace)
  # debug_information.cpp gives the reason.
  target_link_options(gpuexpect_core PRIVATE "LINKER:--wrap=dl_iterate_phdr")
  # libbacktrace comes with GCC. Clang links from GCC's folder, but does not read its headers.
  find_path(GPUEXPECT_BACKTRACE_HEADERS backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}
            PATH_SUFFIXES include REQUIRED)
  # As two words, since ccache takes one for an option that changes the object.
  target_compile_options(gpuexpect_core PRIVATE "SHELL:-idirafter \"${GPUEXPECT_BACKTRACE_HEADERS}\"")
else()
  target_sources(gpuexpect_core PRIVATE src/capture/without_toolkit.cpp)
endif()
include(cmake/preloaded_library.cmake)
gpuexpect_add_preloaded_library(gpuexpect_exec processes/preloaded)
include(cmake/access_capture.cmake)
target_compile_features(gpuexpect_core PUBLIC cxx_std_17)
target_include_directories(
  gpuexpect_core
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:include>"
  PRIVATE src "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(gpuexpect_core PRIVATE fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
                                             ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_link_options(gpuexpect_core PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map")
# Where pip puts cuobjdump and nvdisasm. In a wheel that is relative to the folder of this library.
set(packaged_tools "${PROJECT_SOURCE_DIR}/.deps/binary-utilities/nvidia/cu13/bin")
if(SKBUILD)
  set(packaged_tools "../../nvidia/cu13/bin")
endif()
set_property(SOURCE src/code/tools.cpp PROPERTY COMPILE_DEFINITIONS
                                                "GPUEXPECT_PACKAGED_TOOLS=\"${packaged_tools}\"")
# Call stacks are cut at this library's frames, so it must have some around the body.
target_compile_options(gpuexpect_core PRIVATE -fno-optimize-sibling-calls)
# Its callbacks run in every CUDA call, so its functions may be inlined into each other.
target_compile_options(gpuexpect_core PRIVATE -fno-semantic-interposition)

include(cmake/gpuexpect_gtest.cmake)
gpuexpect_add_gtest_front("${CMAKE_CURRENT_SOURCE_DIR}/src")

# Only a header, so that it works with the user's own version of Google Benchmark.
add_library(gpuexpect_benchmark INTERFACE)
target_link_libraries(gpuexpect_benchmark INTERFACE gpuexpect_core benchmark::benchmark)

add_executable(gpuexpect_cli)
gpuexpect_add_folders(gpuexpect_cli cli cli/compare)
target_include_directories(gpuexpect_cli PRIVATE src)
target_compile_definitions(gpuexpect_cli PRIVATE GPUEXPECT_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpuexpect_cli PRIVATE gpuexpect_core CLI11::CLI11 fmt::fmt
                                            nlohmann_json::nlohmann_json)

set_target_properties(gpuexpect_core PROPERTIES EXPORT_NAME core OUTPUT_NAME gpuexpect)
set_target_properties(gpuexpect_benchmark PROPERTIES EXPORT_NAME benchmark)
set_target_properties(gpuexpect_cli PROPERTIES EXPORT_NAME cli OUTPUT_NAME gpuexpect)
add_executable(gpuexpect::cli ALIAS gpuexpect_cli)
add_library(gpuexpect::core ALIAS gpuexpect_core)
add_library(gpuexpect::benchmark ALIAS gpuexpect_benchmark)

include(cmake/gpuexpect_add_test.cmake)

# Python cannot load a library that has a sanitizer.
if(SKBUILD OR (GPUEXPECT_DEVELOPER AND NOT GPUEXPECT_SANITIZE))
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/install.cmake)
endif()
