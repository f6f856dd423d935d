// The decoder and the table of calls, against the CUPTI that is installed.
#include "capture/calls/driver_call.h"

#include <array>

#include "support/expectations.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

DriverCall Decode(CUpti_CallbackId id, const char* name, const void* parameters) {
  return DecodeDriverCall(id, FactsOf(PlainCallName(name)), parameters);
}

#define DECODE(function, parameters) \
  Decode(CUPTI_DRIVER_TRACE_CBID_##function, #function, parameters)

TEST(DriverCalls, StreamZeroDependsOnTheEntryPoint) {
  const cuStreamSynchronize_params legacy{nullptr};
  const cuStreamSynchronize_ptsz_params per_thread{nullptr};
  EXPECT_EQ(DECODE(cuStreamSynchronize, &legacy).stream, CU_STREAM_LEGACY);
  EXPECT_EQ(DECODE(cuStreamSynchronize_ptsz, &per_thread).stream, CU_STREAM_PER_THREAD);
}

TEST(DriverCalls, CallWhoseParametersCannotBeReadIsUnknown) {
  const std::array<void*, 8> parameters{};
  const DriverCall call = DECODE(cuLaunchGridAsync, &parameters);
  EXPECT_FALSE(call.facts.known);
  EXPECT_EQ(call.facts.action, Action::kNone);
}

#if CUPTI_API_VERSION >= 130000
template <typename Parameters>
void ExpectStreamIsRead(const char* name, CUpti_CallbackId id, CUpti_CallbackId per_thread_id) {
  SCOPED_TRACE(name);
  Parameters parameters{};
  parameters.hStream = CU_STREAM_PER_THREAD;
  EXPECT_EQ(Decode(id, name, &parameters).stream, CU_STREAM_PER_THREAD);
  parameters.hStream = nullptr;
  EXPECT_EQ(Decode(id, name, &parameters).stream, CU_STREAM_LEGACY);
  EXPECT_EQ(Decode(per_thread_id, name, &parameters).stream, CU_STREAM_PER_THREAD);
}

#define EXPECT_STREAM_IS_READ(function)                                                \
  ExpectStreamIsRead<function##_params>(#function, CUPTI_DRIVER_TRACE_CBID_##function, \
                                        CUPTI_DRIVER_TRACE_CBID_##function##_ptsz)

TEST(DriverCalls, NewerCallsAreReadAsTheirHeadersDeclareThem) {
  EXPECT_STREAM_IS_READ(cuMemcpyBatchAsync_v2);
  EXPECT_STREAM_IS_READ(cuMemcpy3DBatchAsync_v2);
  EXPECT_STREAM_IS_READ(cuMemPrefetchBatchAsync);
  EXPECT_STREAM_IS_READ(cuMemDiscardBatchAsync);
  EXPECT_STREAM_IS_READ(cuMemDiscardAndPrefetchBatchAsync);
#if CUPTI_API_VERSION >= 130500
  EXPECT_STREAM_IS_READ(cuMemcpyWithAttributesAsync);
  EXPECT_STREAM_IS_READ(cuMemcpy3DWithAttributesAsync);
  EXPECT_STREAM_IS_READ(cuLaunchHostFunc_v2);
  EXPECT_STREAM_IS_READ(cuStreamBeginRecaptureToGraph);
  EXPECT_STREAM_IS_READ(cuStreamBeginCaptureToCig);
  EXPECT_STREAM_IS_READ(cuStreamEndCaptureToCig);
#endif
}
#endif

TEST(DriverCalls, EveryFormOfACallThatSharesMemoryIsKnownAsOne) {
  for (const char* name :
       {"cuMulticastBindMem_v2", "cuMulticastBindAddr", "cuLogicalEndpointBindAddr",
        "cuLogicalEndpointBindMem", "cuIpcGetMemHandle", "cuIpcOpenMemHandle_v2",
        "cuMemPoolImportPointer", "cuMemPoolExportPointer"})
    EXPECT_TRUE(FactsOf(PlainCallName(name)).shares_memory) << name;
  EXPECT_FALSE(FactsOf("cuMulticastGetGranularity").shares_memory);
}

// Only graphics interoperation, checkpoints and calls that NVIDIA does not document may be unknown.
TEST(DriverCalls, TableKnowsEveryCallOfThisCupti) {
  const auto exempt =
      testing::ContainsRegex("^cu(da)?[0-9]|GL|D3D|VDPAU|Checkpoint|NN|NVN|Semaphore|INVALID|SIZE");
  std::size_t known = 0;
  for (const auto& [domain, count] :
       {std::pair<CUpti_CallbackDomain, unsigned>(CUPTI_CB_DOMAIN_DRIVER_API,
                                                  CUPTI_DRIVER_TRACE_CBID_SIZE),
        {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_SIZE}}) {
    for (CUpti_CallbackId id = 1; id < count; ++id) {
      const char* name = nullptr;
      if (cuptiGetCallbackName(domain, id, &name) != CUPTI_SUCCESS) continue;
      if (FactsOf(PlainCallName(name)).known) {
        ++known;
      } else {
        EXPECT_THAT(std::string(name), exempt);
      }
    }
  }
  EXPECT_GT(known, 1000U);
}

}  // namespace
}  // namespace gpuexpect::detail
