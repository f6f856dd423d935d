add_library(fuzz_target STATIC mutate.cpp read_anything.cpp)
target_include_directories(fuzz_target PRIVATE ../../src)
target_link_libraries(fuzz_target PUBLIC test_support gpuexpect::core
                      PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(fuzz_target PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

# Compiled in every build, so that it stays in order.
add_library(fuzz_entry OBJECT fuzzer.cpp)
target_link_libraries(fuzz_entry PUBLIC fuzz_target)

if(GPUEXPECT_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
