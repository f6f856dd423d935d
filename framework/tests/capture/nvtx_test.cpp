// Real NVTX calls, which reach gpuexpect through its injection with or without a GPU.
#include "capture/host/nvtx.h"

#include <nvtx3/nvToolsExtCudaRt.h>

#include <nvtx3/nvtx3.hpp>
#include <thread>

#include "capture/capture.h"
#include "support/expectations.h"
#include "trace/ranges.h"

#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#endif

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;

Nanos Counter() {
  static Nanos now = 0;
  return ++now;
}

std::vector<std::string> Described(const std::vector<Range>& ranges) {
  std::vector<std::string> texts;
  texts.reserve(ranges.size());
  for (const Range& range : ranges) {
    texts.push_back(range.domain.str() + ":" + range.name.str() +
                    (range.process_wide ? " wide" : "") + (range.left_open ? " open" : ""));
  }
  return texts;
}

struct Codec {
  static constexpr const char* name = "codec";  // NOLINT(readability-identifier-naming): NVTX's.
};

#if __has_include(<nvtx3/nvToolsExtPayload.h>)
TEST(Nvtx, PopWithAPayloadClosesAPlainRange) {
  const RangeCollector collector(&Counter);
  {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    const nvtx3::event_attributes attributes("reduce");
    nvtxDomainRangePushEx(domain, attributes.get());
    nvtxRangePopPayload(domain, nullptr, 0);
  }
  EXPECT_THAT(Described(collector.Ranges()), ElementsAre("library:reduce"));
}
#endif

TEST(Nvtx, RangesOfEveryKindArrive) {
  const nvtx3::registered_string_in<Codec> registered_earlier("decode");
  const nvtx3::scoped_range around_the_recording("outer");
  RangeCollector collector(&Counter);
  nvtxRangePushW(L"gr\u00f6\u00dfe");
  {
    const nvtx3::scoped_range_in<Codec> range(registered_earlier);
  }
  const nvtxRangeId_t id = nvtxRangeStartA("transfer");
  std::thread([id] { nvtxRangeEnd(id); }).join();
  nvtxRangePop();
  nvtxRangePushA("forgotten");
  EXPECT_THAT(Described(collector.Ranges()),
              ElementsAre(":outer", ":gr\u00f6\u00dfe", "codec:decode", ":transfer wide",
                          ":forgotten open"));
  nvtxRangePop();
}

TEST(Nvtx, PopsThatTheBodyDidNotPushAreReported) {
  nvtxRangePushA("the caller's");
  RangeCollector collector(&Counter);
  nvtxRangePop();
  nvtxRangePop();
  Pass pass;
  pass.ranges = collector.Ranges();
  EXPECT_THAT(UnbalancedRanges(pass), ElementsAre(Says("\"the caller's\" is closed by the body"),
                                                  Says("popped when none is open")));
}

TEST(Nvtx, StreamNamesAreKeptUntilTheStreamGoes) {
  nvtxNameCudaStreamA(cudaStreamPerThread, "mine");
  EXPECT_EQ(NvtxStreamName(kPerThreadStreamHandle), "mine");
  ForgetNvtxStreamName(kPerThreadStreamHandle);
  EXPECT_EQ(NvtxStreamName(kPerThreadStreamHandle), "");
}

TEST(Nvtx, AnotherToolsInjectionIsReported) {
  EXPECT_EQ(WhyNoRanges(), std::nullopt);
  const ScopedVariable other("NVTX_INJECTION64_PATH", "/opt/other/libtool.so");
  EXPECT_THAT(WhyNoRanges().value_or(""), Says("/opt/other/libtool.so"));
}

}  // namespace
}  // namespace gpuexpect::detail
