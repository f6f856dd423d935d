add_executable(skipping_program skipping_program.cpp)
target_link_libraries(skipping_program PRIVATE gpuexpect::gpuexpect)

add_executable(replaying_program replaying_program.cpp)
target_link_libraries(replaying_program PRIVATE gpuexpect::main)

add_executable(fronts_program fronts_program.cpp)
target_link_libraries(fronts_program PRIVATE gpuexpect::main)

add_executable(scripted_side scripted_side.cpp)
target_link_libraries(scripted_side PRIVATE handwritten_traces)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX built_suites_test)
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE ../../src)
target_link_libraries(unit_tests PRIVATE handwritten_traces fuzz_target planted_races
                                         nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_definitions(
  unit_tests
  PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
          BUILD_FOLDER="${PROJECT_BINARY_DIR}"
          CTEST_COMMAND="${CMAKE_CTEST_COMMAND}"
          GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
          REPLAYING_PROGRAM="$<TARGET_FILE:replaying_program>"
          SCRIPTED_SIDE="$<TARGET_FILE:scripted_side>"
          SKIPPING_PROGRAM="$<TARGET_FILE:skipping_program>")
# They take far longer to optimise than to run.
foreach(target unit_tests fronts_program replaying_program scripted_side skipping_program)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
_gpuexpect_add_lines(unit_tests)
precompile_test_headers(unit_tests <nlohmann/json.hpp>)
compile_in_batches(unit_tests)
add_dependencies(unit_tests gpuexpect_cli replaying_program scripted_side skipping_program)
if(GPUEXPECT_GPU_TESTS)
  target_sources(unit_tests PRIVATE built_suites_test.cpp)
  set_property(SOURCE built_suites_test.cpp PROPERTY COMPILE_DEFINITIONS
                                                     SUITE_BENCHMARKS="$<TARGET_FILE:suite_benchmarks>")
  add_dependencies(unit_tests suites suites_per_thread kernel_suites suite_benchmarks)
endif()

include(GoogleTest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
