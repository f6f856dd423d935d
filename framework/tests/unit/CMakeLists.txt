add_executable(skipping_program skipping_program.cpp)
target_link_libraries(skipping_program PRIVATE gpuexpect::gpuexpect)

add_executable(replaying_program replaying_program.cpp)
target_link_libraries(replaying_program PRIVATE gpuexpect::main)

add_executable(scripted_side scripted_side.cpp)
target_link_libraries(scripted_side PRIVATE handwritten_traces)

add_executable(
  unit_tests
  audit_findings_test.cpp
  audit_suite_test.cpp
  baseline_test.cpp
  blame_test.cpp
  check_options_test.cpp
  ci_test.cpp
  compare_command_test.cpp
  compare_verdicts_test.cpp
  damaged_files_test.cpp
  evidence_test.cpp
  export_test.cpp
  files_test.cpp
  host_pacing_test.cpp
  kernels_test.cpp
  measure_again_test.cpp
  memory_test.cpp
  messages_test.cpp
  onlookers_test.cpp
  order_property_test.cpp
  order_test.cpp
  page_test.cpp
  placement_test.cpp
  program_test.cpp
  promises_test.cpp
  pytorch_test.cpp
  races_test.cpp
  recordings_test.cpp
  report_test.cpp
  schedule_test.cpp
  scopes_test.cpp
  selector_test.cpp
  skipping_test.cpp
  structure_test.cpp
  symbols_test.cpp
  timing_verdicts_test.cpp
  timing_test.cpp
  trace_file_test.cpp
  trace_parts_test.cpp
  varying_waits_test.cpp
  waits_test.cpp
  workflow_test.cpp)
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
foreach(target unit_tests replaying_program scripted_side skipping_program)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
gpuexpect_name_lines(unit_tests)
add_dependencies(unit_tests gpuexpect_cli replaying_program scripted_side skipping_program)
if(GPUEXPECT_GPU_TESTS)
  target_sources(unit_tests PRIVATE built_suites_test.cpp)
  set_property(SOURCE built_suites_test.cpp PROPERTY COMPILE_DEFINITIONS
                                                     SUITE_BENCHMARKS="$<TARGET_FILE:suite_benchmarks>")
  add_dependencies(unit_tests suites suites_per_thread kernel_suites suite_benchmarks)
endif()

include(GoogleTest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
