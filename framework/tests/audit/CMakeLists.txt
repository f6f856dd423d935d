# A library and its plain tests, which know nothing of gpuexpect, in two builds that inline differently.
foreach(level 0 3)
  add_library(histogram_O${level} SHARED histogram.cu)
  target_link_libraries(histogram_O${level} PUBLIC test_support PRIVATE CUDA::cublas)
  target_compile_options(histogram_O${level} PRIVATE -Xcompiler=-O${level})
  set_target_properties(histogram_O${level} PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
  add_executable(histogram_tests_O${level} histogram_tests.cpp)
  target_link_libraries(histogram_tests_O${level} histogram_O${level} GTest::gtest CUDA::cudart)
endforeach()
gpuexpect_audit(histogram_tests_O0 KNOWN unused.json RULES wait leak)
gpuexpect_audit(histogram_tests_O3)

gpuexpect_add_test(audit_tests SOURCES audit_test.cpp LIBRARIES test_support SHARE_GPU)
target_compile_options(audit_tests PRIVATE -O0)
target_compile_definitions(
  audit_tests PRIVATE GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
                      PLAIN_BUILD="$<TARGET_FILE:histogram_tests_O0>"
                      OPTIMISED_BUILD="$<TARGET_FILE:histogram_tests_O3>")
add_dependencies(audit_tests gpuexpect_cli histogram_tests_O0 histogram_tests_O3)

add_executable(session_tests session.cpp session_tests.cpp)
target_include_directories(session_tests PRIVATE ..)
target_link_libraries(session_tests GTest::gtest_main CUDA::cudart_static)
gpuexpect_audit(session_tests KNOWN session.json)
target_compile_definitions(audit_tests PRIVATE SESSION_SUITE="$<TARGET_FILE:session_tests>")
add_dependencies(audit_tests session_tests)

# These need no GPU.
add_executable(scripted_audit_tests scripted_audit_test.cpp)
target_include_directories(scripted_audit_tests PRIVATE ../../src)
target_link_libraries(scripted_audit_tests PRIVATE handwritten_traces CUDA::cupti ${CMAKE_DL_LIBS})
target_compile_options(scripted_audit_tests PRIVATE -O0)
_gpuexpect_add_lines(scripted_audit_tests)
foreach(level 0 3)
  add_library(styles_O${level} MODULE styles.cpp)
  target_compile_options(styles_O${level} PRIVATE -O${level})
  gpuexpect_name_lines(styles_O${level})
  target_compile_definitions(scripted_audit_tests
                             PRIVATE STYLES_O${level}="$<TARGET_FILE:styles_O${level}>")
  add_dependencies(scripted_audit_tests styles_O${level})
endforeach()

add_executable(sanitized_tests sanitized_tests.cpp)
target_link_libraries(sanitized_tests GTest::gtest_main -fsanitize=address)
target_compile_options(sanitized_tests PRIVATE -O0 -fsanitize=address)
gpuexpect_audit(sanitized_tests KNOWN sanitized.json)
target_compile_definitions(scripted_audit_tests
                           PRIVATE SANITIZED_SUITE="$<TARGET_FILE:sanitized_tests>")
add_dependencies(scripted_audit_tests sanitized_tests)
include(GoogleTest)
gtest_discover_tests(scripted_audit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
