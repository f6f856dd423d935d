// A baseline as plain values. docs/baselines.md says what goes in, docs/file-formats.md how.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "trace/trace.h"

namespace gpuexpect::detail {

enum class Section : std::uint8_t {
  kKernels,
  kTransfers,
  kBytes,
  kCalls,
  kQueries,
  kWaits,
  kEdges
};

constexpr auto WordsFor(Section /*section*/) {
  return std::array{"kernels", "transfers", "bytes", "calls", "queries", "waits", "edges"};
}

// Exact counts, none of them zero. A query counts 1 however often it is made.
using StructureKey = std::pair<Section, std::string>;
using Structure = std::map<StructureKey, std::uint64_t>;

struct Figure {
  double centre = 0;  // The median.
  double spread = 0;
  std::size_t samples = 0;
};

// Names of figures. Times are in microseconds.
inline constexpr std::string_view kSpanFigure = "span_us";
inline constexpr std::string_view kLaunchLatencyFigure = "launch_latency_us";
inline constexpr std::string_view kOverlapFigure = "copy_kernel_overlap";
inline constexpr std::string_view kKernelTimeFigure = "kernel_time_us ";  // Then the kernel's name.

struct Measurements {
  int driver_version = 0;
  int cupti_version = 0;
  std::map<std::string, Figure> figures;
};

struct Baseline {
  Structure structure;
  std::string structure_model;  // The GPU model that may rewrite `structure`.
  // By GPU model.
  std::map<std::string, Structure> overrides;
  std::map<std::string, Measurements> measurements;

  [[nodiscard]] const Structure& StructureFor(const std::string& model) const {
    const auto found = overrides.find(model);
    return found != overrides.end() ? found->second : structure;
  }
};

// Both throw Error.
Baseline LoadBaseline(const std::filesystem::path& path);
void SaveBaseline(const Baseline& baseline, const std::filesystem::path& path);

// A file name that is safe, and distinct for each test and `name`.
std::string BaselineFileName(std::string_view suite, std::string_view test, std::string_view name);

}  // namespace gpuexpect::detail
