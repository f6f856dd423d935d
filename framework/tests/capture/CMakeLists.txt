# The parts of capture that run without a GPU.
set(sketch "${PROJECT_SOURCE_DIR}/kernels_under_test/sketch.cu")
add_custom_command(
  OUTPUT sketch.cubin
  COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -cubin -arch=sm_90 -lineinfo -std=c++17
          "-I${PROJECT_SOURCE_DIR}" -ccbin g++ "${sketch}" -o sketch.cubin
  DEPENDS "${sketch}")

set(architectures "")
foreach(capability 75 80 90 100 120)
  list(APPEND architectures -gencode=arch=compute_${capability},code=sm_${capability})
endforeach()
set(options_of_now -DLOSSY)
foreach(form before now)
  add_custom_command(
    OUTPUT planted_losses_${form}.o
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -c ${architectures} -Xfatbin=-compress-all -lineinfo -std=c++17
            ${options_of_${form}} -ccbin g++ "${CMAKE_CURRENT_SOURCE_DIR}/planted_losses.cu"
            -o planted_losses_${form}.o
    DEPENDS planted_losses.cu)
endforeach()
add_custom_target(planted_losses DEPENDS planted_losses_before.o planted_losses_now.o)

# For a Python program to call, as it would call CUDA.
add_library(python_lines MODULE python_lines.cpp)
target_include_directories(python_lines PRIVATE ../../src)
target_link_libraries(python_lines PRIVATE gpuexpect::core)

foreach(version Old New)
  add_library(plugin_${version} MODULE plugin.cpp)
  target_compile_definitions(plugin_${version} PRIVATE CALLER_NAME=${version}Caller)
  gpuexpect_name_lines(plugin_${version})
endforeach()

add_executable(scripted_program scripted_program.cpp)
target_include_directories(scripted_program PRIVATE ../../src)
target_link_libraries(scripted_program PRIVATE gpuexpect::core CUDA::cupti CUDA::nvtx3)
set_target_properties(scripted_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                  "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(
  capture_tests
  allocations_test.cpp
  assemble_test.cpp
  call_stacks_test.cpp
  call_watch_test.cpp
  cubin_test.cpp
  driver_call_test.cpp
  hold_test.cpp
  nvtx_test.cpp
  program_parts_test.cpp
  python_stack_test.cpp
  record_command_test.cpp
  runtime_call_ids_test.cpp
  registry_test.cpp
  scripted_gpu.cpp
  some_runs_test.cpp
  stream_captures_test.cpp
  thread_watch_test.cpp
  threads_test.cpp
  twice_compiled_first.cpp
  twice_compiled_second.cpp
  unoptimised_first.cpp
  unoptimised_second.cpp
  watchdog_test.cpp
  sketch.cubin)
# TSan would make their templates 63 bytes long, and aligning leaves no gap after that size.
set_property(SOURCE unoptimised_first.cpp unoptimised_second.cpp
             PROPERTY COMPILE_OPTIONS -O0 -fno-sanitize=all)
set_property(SOURCE twice_compiled_first.cpp PROPERTY COMPILE_OPTIONS -O2 -fno-inline
                                                      -fno-sanitize=all)
set_property(SOURCE twice_compiled_second.cpp PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=all)
_gpuexpect_add_lines(capture_tests)
precompile_test_headers(capture_tests)
compile_in_batches(capture_tests)
set_property(SOURCE unoptimised_first.cpp unoptimised_second.cpp twice_compiled_first.cpp
                    twice_compiled_second.cpp PROPERTY SKIP_PRECOMPILE_HEADERS ON)
# Earlier Toolkits cannot compile for Blackwell.
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  target_sources(capture_tests PRIVATE machine_code_test.cpp)
  set_property(
    SOURCE machine_code_test.cpp
    PROPERTY COMPILE_DEFINITIONS NVCC="${CUDAToolkit_NVCC_EXECUTABLE}" NVCC_FOLDER="${CUDAToolkit_BIN_DIR}"
             PLANTED_LOSSES="${CMAKE_CURRENT_BINARY_DIR}/planted_losses")
  add_dependencies(capture_tests planted_losses)
endif()
add_dependencies(capture_tests gpuexpect_cli plugin_Old plugin_New python_lines scripted_program)
target_link_libraries(capture_tests PRIVATE handwritten_traces planted_waits CUDA::cupti CUDA::nvtx3
                                            nlohmann_json::nlohmann_json)
target_compile_definitions(
  capture_tests PRIVATE NVCC_VERSION="${CUDAToolkit_VERSION}"
                        GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
                        OLD_PLUGIN="$<TARGET_FILE:plugin_Old>"
                        NEW_PLUGIN="$<TARGET_FILE:plugin_New>"
                        PYTHON_LINES="$<TARGET_FILE:python_lines>"
                        SCRIPTED_PROGRAM="$<TARGET_FILE:scripted_program>"
                        SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
                        SKETCH_CUBIN="${CMAKE_CURRENT_BINARY_DIR}/sketch.cubin")
set_target_properties(capture_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                               "${CMAKE_CURRENT_BINARY_DIR}")

include(GoogleTest)
gtest_discover_tests(capture_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

# NVTX's headers call even their own functions through pointers of other types. Each file that
# includes them defines those functions, and the linker may keep any file's copy.
target_compile_options(capture_tests PRIVATE "$<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>")
