#include "formats/import/runtime_call_ids.h"

#include <cupti.h>
#include <gtest/gtest.h>

#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

TEST(RuntimeCallIds, AgreeWithCupti) {
  CUpti_CallbackId id = 1;
  for (; id < CUPTI_RUNTIME_TRACE_CBID_SIZE && RuntimeCallWithId(id); ++id) {
    const char* name = nullptr;
    ASSERT_EQ(cuptiGetCallbackName(CUPTI_CB_DOMAIN_RUNTIME_API, id, &name), CUPTI_SUCCESS) << id;
    EXPECT_EQ(RuntimeCallWithId(id), PlainCallName(name)) << id;
  }
  EXPECT_GT(id, CUPTI_RUNTIME_TRACE_CBID_cudaStreamGetId_v12000);
}

}  // namespace
}  // namespace gpuexpect::detail
