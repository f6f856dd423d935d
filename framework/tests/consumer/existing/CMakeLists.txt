# A suite that knows nothing of gpuexpect. The project audits it from above.
if(NOT TARGET GTest::gtest_main)
  find_package(GTest REQUIRED)
endif()
add_executable(plain_tests plain_test.cpp)
target_link_libraries(plain_tests scale GTest::gtest_main)
