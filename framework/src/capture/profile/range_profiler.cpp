#include "capture/profile/range_profiler.h"

#include "capture/profile/profiling_errors.h"

#if __has_include(<cupti_range_profiler.h>)

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <vector>

// The process may have loaded an older CUPTI, which lacks these. They all came in one release.
#pragma weak cuptiProfilerHostConfigAddMetrics
#pragma weak cuptiProfilerHostEvaluateToGpuValues
#pragma weak cuptiProfilerHostGetConfigImage
#pragma weak cuptiProfilerHostGetConfigImageSize
#pragma weak cuptiProfilerHostInitialize
#pragma weak cuptiRangeProfilerCounterDataImageInitialize
#pragma weak cuptiRangeProfilerDecodeData
#pragma weak cuptiRangeProfilerDisable
#pragma weak cuptiRangeProfilerEnable
#pragma weak cuptiRangeProfilerGetCounterDataInfo
#pragma weak cuptiRangeProfilerGetCounterDataSize
#pragma weak cuptiRangeProfilerSetConfig
#pragma weak cuptiRangeProfilerStart
#pragma weak cuptiRangeProfilerStop

// Declares one of CUPTI's parameter structs, with its size filled in.
#define GPUEXPECT_PARAMETERS(type, name) \
  type name{};                           \
  (name).structSize = type##_STRUCT_SIZE

namespace gpuexpect::detail {
namespace {

using Bytes = std::vector<std::uint8_t>;

// The last one is the achieved occupancy, in percent. The others go with kLaunchCounts.
constexpr std::array kMetrics{"smsp__inst_executed.sum",
                              "dram__bytes.sum",
                              "lts__t_bytes.sum",
                              "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
                              "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
                              "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
                              "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
                              "sm__cycles_active.avg",
                              "sm__warps_active.avg.pct_of_peak_sustained_active"};

// One more than is wanted, so that a second kernel shows. Each costs 1 ms to start.
constexpr std::uint32_t kRanges = 2;

// How one GPU measures the metrics.
struct Configuration {
  CUpti_Profiler_Host_Object* host = nullptr;
  std::vector<const char*>
      metrics;                // Those that the chip has: Orin and Thor have no DRAM counters.
  std::uint32_t missing = 0;  // As in LaunchCounters.
  Bytes image;

  // CUPTI only reads the names.
  [[nodiscard]] const char** MetricNames() const {
    return const_cast<const char**>(metrics.data());
  }
};

Configuration Configure(std::uint32_t device, CUcontext context) {
  GPUEXPECT_PARAMETERS(CUpti_Profiler_Initialize_Params, initialize);
  GPUEXPECT_PROFILING(cuptiProfilerInitialize, &initialize);
  GPUEXPECT_PARAMETERS(CUpti_Device_GetChipName_Params, chip);
  chip.deviceIndex = device;
  GPUEXPECT_PROFILING(cuptiDeviceGetChipName, &chip);

  GPUEXPECT_PARAMETERS(CUpti_Profiler_GetCounterAvailability_Params, available);
  available.ctx = context;
  GPUEXPECT_PROFILING(cuptiProfilerGetCounterAvailability, &available);
  Bytes availability(available.counterAvailabilityImageSize);
  available.pCounterAvailabilityImage = availability.data();
  GPUEXPECT_PROFILING(cuptiProfilerGetCounterAvailability, &available);

  GPUEXPECT_PARAMETERS(CUpti_Profiler_Host_Initialize_Params, host);
  host.profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER;
  host.pChipName = chip.pChipName;
  host.pCounterAvailabilityImage = availability.data();
  GPUEXPECT_PROFILING(cuptiProfilerHostInitialize, &host);

  Configuration configuration;
  configuration.host = host.pHostObject;
  CUptiResult result = CUPTI_SUCCESS;
  for (std::size_t at = 0; at < kMetrics.size(); ++at) {
    const char* name = kMetrics.at(at);
    GPUEXPECT_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, metric);
    metric.pHostObject = host.pHostObject;
    metric.ppMetricNames = &name;
    metric.numMetrics = 1;
    result = cuptiProfilerHostConfigAddMetrics(&metric);
    if (result == CUPTI_SUCCESS) {
      configuration.metrics.push_back(name);
    } else {
      configuration.missing |= 1U << at;
    }
  }
  if (configuration.metrics.empty()) CheckProfiling(result, "cuptiProfilerHostConfigAddMetrics");

  GPUEXPECT_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, size);
  size.pHostObject = host.pHostObject;
  GPUEXPECT_PROFILING(cuptiProfilerHostGetConfigImageSize, &size);
  configuration.image.resize(size.configImageSize);
  GPUEXPECT_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, image);
  image.pHostObject = host.pHostObject;
  image.configImageSize = configuration.image.size();
  image.pConfigImage = configuration.image.data();
  GPUEXPECT_PROFILING(cuptiProfilerHostGetConfigImage, &image);
  return configuration;
}

// Made once, since that takes up to a second.
const Configuration& ConfigurationFor(CUcontext context) {
  static auto& by_device = *new std::map<std::uint32_t, Configuration>();
  std::uint32_t device = 0;
  GPUEXPECT_CUPTI(cuptiGetDeviceId, context, &device);
  const auto known = by_device.find(device);
  return known != by_device.end() ? known->second : by_device[device] = Configure(device, context);
}

struct Disable {
  void operator()(CUpti_RangeProfiler_Object* profiler) const {
    GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_Disable_Params, disable);
    disable.pRangeProfilerObject = profiler;
    cuptiRangeProfilerDisable(&disable);
  }
};

}  // namespace

struct RangeProfiler::State {
  void ClearData() {
    GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, clear);
    clear.pRangeProfilerObject = profiler.get();
    clear.counterDataSize = data.size();
    clear.pCounterData = data.data();
    GPUEXPECT_PROFILING(cuptiRangeProfilerCounterDataImageInitialize, &clear);
  }

  [[nodiscard]] std::optional<LaunchCounters> Evaluate() const {
    GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info);
    info.pCounterDataImage = data.data();
    info.counterDataImageSize = data.size();
    GPUEXPECT_CUPTI(cuptiRangeProfilerGetCounterDataInfo, &info);
    if (info.numTotalRanges != 1) return std::nullopt;

    std::array<double, kMetrics.size()> values{};
    GPUEXPECT_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, evaluate);
    evaluate.pHostObject = configuration->host;
    evaluate.pCounterDataImage = data.data();
    evaluate.counterDataImageSize = data.size();
    evaluate.ppMetricNames = configuration->MetricNames();
    evaluate.numMetrics = configuration->metrics.size();
    evaluate.pMetricValues = values.data();
    GPUEXPECT_CUPTI(cuptiProfilerHostEvaluateToGpuValues, &evaluate);
    // A counter that was not collected reads as NaN.
    if (!std::all_of(values.begin(), values.end(), [](double value) { return value >= 0; }))
      return std::nullopt;

    LaunchCounters counters;
    counters.missing = configuration->missing;
    std::size_t next = 0;
    const auto take = [&](std::size_t metric) {
      return ((counters.missing >> metric) & 1U) == 0 ? values.at(next++) : 0;
    };
    for (std::size_t at = 0; at < kLaunchCounts.size(); ++at)
      counters.*kLaunchCounts.at(at) = static_cast<std::uint64_t>(std::llround(take(at)));
    counters.achieved_occupancy = std::round(take(kLaunchCounts.size()) * 10) / 1000;
    return counters;
  }

  const Configuration* configuration = nullptr;
  Bytes data;
  std::unique_ptr<CUpti_RangeProfiler_Object, Disable> profiler;
};

RangeProfiler::RangeProfiler(CUcontext context) : state_(std::make_unique<State>()) {
  if (&cuptiRangeProfilerEnable == nullptr)
    throw NoProfiling("its CUPTI has no range profiler. " +
                      LoadedCuptiAndRemedy("CUDA 12.6 Update 2 or later"));
  state_->configuration = &ConfigurationFor(context);
  GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_Enable_Params, enable);
  enable.ctx = context;
  GPUEXPECT_PROFILING(cuptiRangeProfilerEnable, &enable);
  state_->profiler.reset(enable.pRangeProfilerObject);

  GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size);
  size.pRangeProfilerObject = enable.pRangeProfilerObject;
  size.pMetricNames = state_->configuration->MetricNames();
  size.numMetrics = state_->configuration->metrics.size();
  size.maxNumOfRanges = size.maxNumRangeTreeNodes = kRanges;
  GPUEXPECT_PROFILING(cuptiRangeProfilerGetCounterDataSize, &size);
  state_->data.resize(size.counterDataSize);
  state_->ClearData();

  GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, config);
  config.pRangeProfilerObject = enable.pRangeProfilerObject;
  config.configSize = state_->configuration->image.size();
  config.pConfig = state_->configuration->image.data();
  config.counterDataImageSize = state_->data.size();
  config.pCounterDataImage = state_->data.data();
  config.range = CUPTI_AutoRange;
  config.replayMode = CUPTI_KernelReplay;
  config.maxRangesPerPass = kRanges;
  config.numNestingLevels = config.minNestingLevel = config.targetNestingLevel = 1;
  GPUEXPECT_PROFILING(cuptiRangeProfilerSetConfig, &config);

  // The first start is what claims the hardware.
  Start();
  Stop();
}

void RangeProfiler::Start() {
  GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_Start_Params, start);
  start.pRangeProfilerObject = state_->profiler.get();
  GPUEXPECT_PROFILING(cuptiRangeProfilerStart, &start);
}

std::optional<LaunchCounters> RangeProfiler::Stop() {
  GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_Stop_Params, stop);
  stop.pRangeProfilerObject = state_->profiler.get();
  GPUEXPECT_CUPTI(cuptiRangeProfilerStop, &stop);
  GPUEXPECT_PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, decode);
  decode.pRangeProfilerObject = state_->profiler.get();
  GPUEXPECT_CUPTI(cuptiRangeProfilerDecodeData, &decode);
  const std::optional<LaunchCounters> counters = state_->Evaluate();
  state_->ClearData();
  return counters;
}

RangeProfiler::~RangeProfiler() = default;

}  // namespace gpuexpect::detail

#else

namespace gpuexpect::detail {

struct RangeProfiler::State {};

RangeProfiler::RangeProfiler(CUcontext /*context*/) {
  throw NoProfiling(
      "this CUPTI has no range profiler. Build gpuexpect with CUDA 12.6 Update 2 or later");
}
RangeProfiler::~RangeProfiler() = default;
void RangeProfiler::Start() {}
std::optional<LaunchCounters> RangeProfiler::Stop() { return std::nullopt; }

}  // namespace gpuexpect::detail

#endif
