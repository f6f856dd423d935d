#include "capture/profile/pc_sampler.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

#include "capture/profile/profiling_errors.h"
#include "capture/state/device_code.h"
#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {

void PcSampler::Buffer::Allocate(std::size_t stall_reasons) {
  constexpr std::size_t kPcs = 4096;
  pcs.resize(kPcs);
  stalls.resize(kPcs * stall_reasons);
  for (std::size_t at = 0; at < kPcs; ++at) {
    pcs[at].size = sizeof(CUpti_PCSamplingPCData);
    pcs[at].stallReason = &stalls[at * stall_reasons];
  }
  data.size = sizeof(data);
  data.collectNumPcs = kPcs;
  data.pPcData = pcs.data();
}

PcSampler::PcSampler(CUcontext context) : context_(context) {
  CUpti_PCSamplingEnableParams enable{CUpti_PCSamplingEnableParamsSize, nullptr, context};
  GPUEXPECT_PROFILING(cuptiPCSamplingEnable, &enable);
}

PcSampler::~PcSampler() {
  CUpti_PCSamplingStopParams stop{CUpti_PCSamplingStopParamsSize, nullptr, context_};
  if (running_) cuptiPCSamplingStop(&stop);
  CUpti_PCSamplingDisableParams disable{CUpti_PCSamplingDisableParamsSize, nullptr, context_};
  cuptiPCSamplingDisable(&disable);
}

std::vector<std::uint32_t> PcSampler::ReadStallReasons() {
  std::size_t count = 0;
  CUpti_PCSamplingGetNumStallReasonsParams number{CUpti_PCSamplingGetNumStallReasonsParamsSize,
                                                  nullptr, context_, &count};
  GPUEXPECT_PROFILING(cuptiPCSamplingGetNumStallReasons, &number);
  std::vector<std::uint32_t> indices(count);
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> texts(count);
  std::vector<char*> names(count);
  for (std::size_t at = 0; at < count; ++at) names[at] = texts[at].data();
  CUpti_PCSamplingGetStallReasonsParams reasons{CUpti_PCSamplingGetStallReasonsParamsSize,
                                                nullptr,
                                                context_,
                                                count,
                                                indices.data(),
                                                names.data()};
  GPUEXPECT_PROFILING(cuptiPCSamplingGetStallReasons, &reasons);

  // The others are totals, or count a part of the same samples again.
  constexpr std::string_view kPrefix = "smsp__pcsamp_warps_issue_stalled_";
  for (std::size_t at = 0; at < count; ++at) {
    const std::string name = names[at];
    if (StartsWith(name, kPrefix) && name.find("_not_issued") == std::string::npos)
      stalls_[indices[at]] = Name(name.substr(kPrefix.size()));
  }
  return indices;
}

void PcSampler::Configure(std::uint32_t period) {
  std::vector<std::uint32_t> reasons = ReadStallReasons();
  cupti_buffer_.Allocate(reasons.size());
  own_buffer_.Allocate(reasons.size());

  std::array<CUpti_PCSamplingConfigurationInfo, 5> settings{};
  auto set = [setting = settings.begin()](auto type) mutable -> auto& {
    setting->attributeType = type;
    return setting++->attributeData;
  };
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD).samplingPeriodData = {period};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON).stallReasonData = {reasons.size(),
                                                                                 reasons.data()};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER).samplingDataBufferData = {
      &cupti_buffer_.data};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL)
      .enableStartStopControlData = {1};
  // The other mode would run one kernel at a time, and miss graphs.
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE).collectionModeData = {
      CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
  CUpti_PCSamplingConfigurationInfoParams configuration{CUpti_PCSamplingConfigurationInfoParamsSize,
                                                        nullptr, context_, settings.size(),
                                                        settings.data()};
  GPUEXPECT_PROFILING(cuptiPCSamplingSetConfigurationAttribute, &configuration);
}

void PcSampler::Start() {
  CUpti_PCSamplingStartParams start{CUpti_PCSamplingStartParamsSize, nullptr, context_};
  GPUEXPECT_PROFILING(cuptiPCSamplingStart, &start);
  running_ = true;
}

void PcSampler::Stop() {
  running_ = false;
  CUpti_PCSamplingStopParams stop{CUpti_PCSamplingStopParamsSize, nullptr, context_};
  GPUEXPECT_CUPTI(cuptiPCSamplingStop, &stop);
  Drain();
}

// The functions' names are not freed, because CUPTI goes on using them.
void PcSampler::Drain() {
  CUpti_PCSamplingData& data = own_buffer_.data;
  do {
    data.totalNumPcs = data.droppedSamples = 0;
    CUpti_PCSamplingGetDataParams get{CUpti_PCSamplingGetDataParamsSize, nullptr, context_, &data};
    const CUptiResult result = cuptiPCSamplingGetData(&get);
    overflowed_ = overflowed_ || data.hardwareBufferFull != 0;
    if (data.hardwareBufferFull == 0) CheckCupti(result, "cuptiPCSamplingGetData");
    dropped_ += data.droppedSamples;
    for (std::size_t at = 0; at < data.totalNumPcs; ++at) {
      const CUpti_PCSamplingPCData& pc = own_buffer_.pcs[at];
      auto& counts =
          samples_[{std::uint64_t{pc.cubinCrc}, pc.functionName != nullptr ? pc.functionName : "",
                    std::uint64_t{pc.pcOffset}}];
      for (std::size_t nth = 0; nth < pc.stallReasonCount; ++nth) {
        const std::uint32_t reason = pc.stallReason[nth].pcSamplingStallReasonIndex;
        if (stalls_.count(reason) == 0) continue;
        counts[reason] += pc.stallReason[nth].samples;
        count_ += pc.stallReason[nth].samples;
      }
    }
  } while (data.totalNumPcs > 0);
}

void PcSampler::AddTo(Pass& pass) const {
  std::map<std::tuple<std::string, std::string, std::string, int, std::uint32_t>, std::uint64_t>
      lines;
  for (const auto& [instruction, counts] : samples_) {
    const auto& [cubin, symbol, offset] = instruction;
    const CodePlace place = PlaceInCode(cubin, symbol, offset);
    for (const auto& [reason, count] : counts)
      lines[{symbol, place.function, place.file, place.line, reason}] += count;
  }
  NameTable names(&Demangle);
  for (const auto& [key, count] : lines) {
    const auto& [kernel, function, file, line, reason] = key;
    pass.samples.push_back(
        {names.Get(kernel), names.Get(function), Name(file), line, stalls_.at(reason), count});
  }
  // The hardware drops samples when they come fastest, which skews the shares.
  if (overflowed_ || dropped_ * 20 > count_) {
    pass.gaps.push_back(
        {Evidence::kSamples,
         overflowed_ ? "the GPU's buffer for samples overflowed. Sample less work"
                     : fmt::format("the GPU dropped {} samples and kept {}", dropped_, count_)});
  }
}

}  // namespace gpuexpect::detail
