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
  file(READ "src/report/page/${file}" ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "src/report/page/${file}")
endforeach()
configure_file(src/report/page_files.h.in generated/report/page_files.h @ONLY)

# A shared library, because NVTX loads it by path to deliver ranges.
add_library(
  gpuexpect_core SHARED
  src/analysis/allowances.cpp
  src/analysis/audit_findings.cpp
  src/analysis/blame.cpp
  src/analysis/confirmation.cpp
  src/analysis/direct_edges.cpp
  src/analysis/fork_join.cpp
  src/analysis/hotspots.cpp
  src/analysis/inefficiencies.cpp
  src/analysis/inferred_stalls.cpp
  src/analysis/kernel_figures.cpp
  src/analysis/lost_overlap.cpp
  src/analysis/memory.cpp
  src/analysis/missing_link.cpp
  src/analysis/order.cpp
  src/analysis/order_clocks.cpp
  src/analysis/order_graph.cpp
  src/analysis/queue_time.cpp
  src/analysis/races.cpp
  src/analysis/reach.cpp
  src/analysis/schedule.cpp
  src/analysis/statistics.cpp
  src/analysis/thread_sharing.cpp
  src/analysis/timed_waits.cpp
  src/analysis/timeline.cpp
  src/analysis/timing.cpp
  src/analysis/waits.cpp
  src/api/allow.cpp
  src/api/call_selector.cpp
  src/api/claims.cpp
  src/api/delays.cpp
  src/api/kernel_claims.cpp
  src/api/measuring.cpp
  src/api/memory_claims.cpp
  src/api/memory_queries.cpp
  src/api/order_queries.cpp
  src/api/profile.cpp
  src/api/program_audit.cpp
  src/api/record.cpp
  src/api/recording.cpp
  src/api/schedule_queries.cpp
  src/api/selector.cpp
  src/api/suite_audit.cpp
  src/api/test_baselines.cpp
  src/api/test_races.cpp
  src/api/timing_queries.cpp
  src/api/values.cpp
  src/baseline/accept.cpp
  src/baseline/audit_results.cpp
  src/baseline/audit_summary.cpp
  src/baseline/baseline_file.cpp
  src/baseline/breakdown.cpp
  src/baseline/candidates.cpp
  src/baseline/check.cpp
  src/baseline/compare.cpp
  src/baseline/drift.cpp
  src/baseline/excepted_tests.cpp
  src/baseline/excuses.cpp
  src/baseline/host_pacing.cpp
  src/baseline/judge.cpp
  src/baseline/kernels.cpp
  src/baseline/known_findings.cpp
  src/baseline/known_races.cpp
  src/baseline/measure.cpp
  src/baseline/memory.cpp
  src/baseline/onlookers.cpp
  src/baseline/pool.cpp
  src/baseline/rates.cpp
  src/baseline/rules.cpp
  src/baseline/run_figures.cpp
  src/baseline/snapshot.cpp
  src/baseline/store.cpp
  src/baseline/structure.cpp
  src/baseline/tolerances.cpp
  src/benchmark/timed_runs.cpp
  src/compare/figure_changes.cpp
  src/compare/paired_record.cpp
  src/compare/paired_test.cpp
  src/compare/statistics.cpp
  src/import/load_trace.cpp
  src/import/polling_loops.cpp
  src/import/pytorch_events.cpp
  src/import/pytorch_import.cpp
  src/io/byte_set_text.cpp
  src/io/input_file.cpp
  src/io/json_file.cpp
  src/io/json_parser.cpp
  src/io/output_file.cpp
  src/io/progress.cpp
  src/io/trace_parts.cpp
  src/io/trace_reader.cpp
  src/io/trace_upgrade.cpp
  src/io/trace_writer.cpp
  src/record/build_id.cpp
  src/record/child_process.cpp
  src/record/ctest_gpu.cpp
  src/record/deadlock.cpp
  src/record/delays.cpp
  src/record/doubt.cpp
  src/record/early_work.cpp
  src/record/only_recording.cpp
  src/record/passes.cpp
  src/record/range_switch.cpp
  src/record/ranks.cpp
  src/record/run_again.cpp
  src/record/runner.cpp
  src/record/sampling.cpp
  src/record/settings.cpp
  src/record/settling.cpp
  src/record/single_run.cpp
  src/record/turn_taking_runner.cpp
  src/record/turns.cpp
  src/report/advice_text.cpp
  src/report/audit_text.cpp
  src/report/baseline_text.cpp
  src/report/call_text.cpp
  src/report/changes_text.cpp
  src/report/commands_text.cpp
  src/report/comparison_html.cpp
  src/report/comparison_json.cpp
  src/report/comparison_phrases.cpp
  src/report/comparison_text.cpp
  src/report/github.cpp
  src/report/history.cpp
  src/report/html_report.cpp
  src/report/kernel_text.cpp
  src/report/kernel_view.cpp
  src/report/lanes.cpp
  src/report/markdown_report.cpp
  src/report/markup.cpp
  src/report/measuring_text.cpp
  src/report/memory_text.cpp
  src/report/option_text.cpp
  src/report/order_text.cpp
  src/report/perfetto_report.cpp
  src/report/phrases.cpp
  src/report/race_html.cpp
  src/report/race_text.cpp
  src/report/schedule_text.cpp
  src/report/source_files.cpp
  src/report/summary.cpp
  src/report/summary_json.cpp
  src/report/summary_text.cpp
  src/report/view.cpp
  src/report/wait_text.cpp
  src/trace/block_map.cpp
  src/trace/byte_set.cpp
  src/trace/cuda_calls.cpp
  src/trace/evidence.cpp
  src/trace/nearest.cpp
  src/trace/parts.cpp
  src/trace/pending_work.cpp
  src/trace/ranges.cpp
  src/trace/select.cpp
  src/trace/select_calls.cpp
  src/trace/spelling.cpp
  src/trace/steps.cpp
  src/trace/stream_rules.cpp
  src/trace/symbols.cpp
  src/trace/this_library.cpp
  src/trace/tidying.cpp)
if(GPUEXPECT_CAPTURE)
  target_sources(
    gpuexpect_core
    PRIVATE src/capture/audit/audit_capture.cpp
            src/capture/audit/call_watch.cpp
            src/capture/audit/sighting_log.cpp
            src/capture/capture.cpp
            src/capture/cuda/copy_ends.cpp
            src/capture/cuda/cuda_thread.cpp
            src/capture/cuda/cupti_api.cpp
            src/capture/cuda/driver.cpp
            src/capture/cuda/driver_call.cpp
            src/capture/cuda/occupied_memory.cpp
            src/capture/cuda/pageable_download.cpp
            src/capture/cuda/subscriber.cpp
            src/capture/hold/call_log.cpp
            src/capture/hold/call_parts.cpp
            src/capture/hold/cuda_gate_driver.cpp
            src/capture/hold/gate_ledger.cpp
            src/capture/hold/gatekeeper.cpp
            src/capture/hold/hold.cpp
            src/capture/hold/releases.cpp
            src/capture/hold/thread_watch.cpp
            src/capture/hold/watchdog.cpp
            src/capture/host/call_stacks.cpp
            src/capture/host/debug_information.cpp
            src/capture/host/nvtx.cpp
            src/capture/host/nvtx_injection.cpp
            src/capture/host/python_stack.cpp
            src/capture/host/static_variables.cpp
            src/capture/host/thread_probe.cpp
            src/capture/host/thread_roles.cpp
            src/capture/host/unwinding.cpp
            src/capture/known/allocations.cpp
            src/capture/known/creation_flags.cpp
            src/capture/known/cubin.cpp
            src/capture/known/device_code.cpp
            src/capture/known/graph_reader.cpp
            src/capture/known/graphs.cpp
            src/capture/known/kernel_details.cpp
            src/capture/known/registry.cpp
            src/capture/known/shared_events.cpp
            src/capture/profile/launch_counter.cpp
            src/capture/profile/pc_sampler.cpp
            src/capture/profile/profiling_errors.cpp
            src/capture/profile/range_profiler.cpp
            src/capture/profile/sampling.cpp
            src/capture/program_capture.cpp
            src/capture/timeline/activity.cpp
            src/capture/timeline/activity_decoder.cpp
            src/capture/timeline/assemble.cpp
            src/capture/timeline/conditional_work.cpp
            src/capture/timeline/gpu_clock.cpp
            src/capture/timeline/l2_eviction.cpp
            src/capture/timeline/paging.cpp
            src/capture/timeline/pass_ending.cpp
            src/capture/timeline/program_parts.cpp
            src/capture/timeline/reference_kernel.cpp
            src/capture/timeline/step_calibrations.cpp
            src/record/early_attach.cpp
            src/record/program.cpp)
  target_link_libraries(gpuexpect_core PRIVATE CUDA::cupti CUDA::toolkit backtrace)
  # debug_information.cpp gives the reason.
  target_link_options(gpuexpect_core PRIVATE "LINKER:--wrap=dl_iterate_phdr")
  # libbacktrace comes with GCC. Clang links from GCC's folder, but does not read its headers.
  find_path(GPUEXPECT_BACKTRACE_HEADERS backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}
            PATH_SUFFIXES include REQUIRED)
  set_property(SOURCE src/capture/host/debug_information.cpp
               PROPERTY COMPILE_OPTIONS "-idirafter${GPUEXPECT_BACKTRACE_HEADERS}")
else()
  target_sources(gpuexpect_core PRIVATE src/capture/without_toolkit.cpp)
endif()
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
# Call stacks are cut at this library's frames, so it must have some around the body.
target_compile_options(gpuexpect_core PRIVATE -fno-optimize-sibling-calls)

include(cmake/gpuexpect_gtest.cmake)
gpuexpect_add_gtest_front("${CMAKE_CURRENT_SOURCE_DIR}/src")

# Only a header, so that it works with the user's own version of Google Benchmark.
add_library(gpuexpect_benchmark INTERFACE)
target_link_libraries(gpuexpect_benchmark INTERFACE gpuexpect_core benchmark::benchmark)

add_executable(
  gpuexpect_cli
  src/cli/accept_command.cpp
  src/cli/audit_command.cpp
  src/cli/check_command.cpp
  src/cli/checks.cpp
  src/cli/compare/pair.cpp
  src/cli/compare/rounds.cpp
  src/cli/compare/side.cpp
  src/cli/compare/twins.cpp
  src/cli/compare_command.cpp
  src/cli/doctor_command.cpp
  src/cli/export_command.cpp
  src/cli/gpus_command.cpp
  src/cli/kernels_command.cpp
  src/cli/main.cpp
  src/cli/orphans.cpp
  src/cli/program_recording.cpp
  src/cli/races_command.cpp
  src/cli/record_command.cpp
  src/cli/report_command.cpp
  src/cli/summary_command.cpp
  src/cli/test_programs.cpp)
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
