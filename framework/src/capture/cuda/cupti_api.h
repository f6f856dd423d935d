// CUPTI's headers, and the one place that picks its versioned record types.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Only fields that every supported version has are read, and later versions keep their offsets.
#if CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel10;
#else
using KernelRecord = CUpti_ActivityKernel9;
#endif
#if CUPTI_API_VERSION >= 26
using CopyRecord = CUpti_ActivityMemcpy6;
#else
using CopyRecord = CUpti_ActivityMemcpy5;
#endif
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using MemsetRecord = CUpti_ActivityMemset4;
using OverheadRecord = CUpti_ActivityOverhead3;
using PagingRecord = CUpti_ActivityUnifiedMemoryCounter2;

// CUPTI's stream ids are unique only within a context.
struct StreamId {
  std::uint32_t context = 0;
  std::uint32_t stream = 0;

  bool operator<(const StreamId& other) const {
    return std::tie(context, stream) < std::tie(other.context, other.stream);
  }
};

// For a callback's parameters and result, which CUPTI gives untyped.
template <typename Value>
const Value& As(const void* untyped) {
  return *static_cast<const Value*>(untyped);
}

// Throws Error unless `result` is success.
void CheckCupti(CUptiResult result, const char* function);

#define GPUEXPECT_CUPTI(function, ...) \
  ::gpuexpect::detail::CheckCupti(function(__VA_ARGS__), #function)

// Of the CUPTI that the process has loaded, which may be another than gpuexpect was built with.
int CuptiVersion();
// Its file, and how to get another loaded.
std::string LoadedCuptiAndRemedy(std::string_view wanted);
// Throws Error, with those, if it is too old or is known to be defective.
void RequireUsableCupti();

struct TrivialCallback {
  CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_INVALID;
  CUpti_CallbackId id = 0;
  std::string name;
};
// Every form of the calls that IsTrivialCall names, and the plumbing of a launch.
const std::vector<TrivialCallback>& TrivialCallbacks();

// The clock of activity records.
Nanos CuptiNow();

}  // namespace gpuexpect::detail
