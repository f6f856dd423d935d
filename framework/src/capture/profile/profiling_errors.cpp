#include "capture/profile/profiling_errors.h"

#include <fmt/format.h>

namespace gpuexpect::detail {
namespace {

const char* Remedy(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "The driver keeps the GPU's counters for administrators. Run as root or with "
             "CAP_SYS_ADMIN (in Docker, --cap-add SYS_ADMIN), or load the nvidia module with "
             "NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_HARDWARE_BUSY:
      return "Another profiler is using the GPU's counters. Stop it, or for DCGM run `dcgmi "
             "profile --pause`";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
      return "This is a virtual GPU. Enable profiling for it on the host";
    default:
      return "Check that libnvperf_host.so and libnvperf_target.so lie beside libcupti, that no "
             "other profiler is running, and that the GPU is not under MPS, confidential computing "
             "or a sandbox such as gVisor";
  }
}

}  // namespace

void CheckProfiling(CUptiResult result, const char* function) {
  try {
    CheckCupti(result, function);
  } catch (const Error& error) {
    throw NoProfiling(fmt::format("{}. {}", error.what(), Remedy(result)));
  }
}

}  // namespace gpuexpect::detail
