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

gpuexpect_add_test(audit_tests SOURCES audit_test.cpp LIBRARIES test_support)
target_compile_options(audit_tests PRIVATE -O0)
target_compile_definitions(
  audit_tests PRIVATE GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
                      PLAIN_BUILD="$<TARGET_FILE:histogram_tests_O0>"
                      OPTIMISED_BUILD="$<TARGET_FILE:histogram_tests_O3>")
add_dependencies(audit_tests gpuexpect_cli histogram_tests_O0 histogram_tests_O3)
