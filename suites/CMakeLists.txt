gpuexpect_add_test(
  suites
  SOURCES library_steps_test.cpp pipeline_test.cu reduction_test.cpp stream_order_test.cpp
  LIBRARIES workloads
  BASELINES "${PROJECT_SOURCE_DIR}/baselines")
