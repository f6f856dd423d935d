#include "capture/cuda/cupti_api.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

namespace gpuexpect::detail {

void CheckCupti(CUptiResult result, const char* function) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  cuptiGetResultString(result, &name);
  throw Error(fmt::format("{} failed with {}", function, name));
}

Nanos CuptiNow() {
  std::uint64_t now = 0;
  cuptiGetTimestamp(&now);  // Fails only on a null argument.
  return static_cast<Nanos>(now);
}

}  // namespace gpuexpect::detail
