// A baseline as plain values. docs/baselines.md says what goes in, docs/file-formats.md how.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "analysis/memory/memory.h"
#include "analysis/timing/kernel_figures.h"
#include "formats/structure_scope.h"
#include "trace/words.h"

namespace gpuexpect::detail {

enum class Section : std::uint8_t {
  kKernels,
  kTransfers,
  kBytes,
  kCalls,
  kQueries,
  kWaits,
  kEdges,
  kOtherSteps,  // What a program's steps do beyond the usual one. An entry begins with a section.
  kPriorities,
  kEvents,
};

constexpr auto WordsFor(Section /*section*/) {
  return std::array{"kernels", "transfers", "bytes",       "calls",      "queries",
                    "waits",   "edges",     "other_steps", "priorities", "events"};
}

// Some traces do not have these, and nor do their baselines. Where they are known, and the body has
// work or records an event, they have an entry.
constexpr bool MayBeUnknown(Section section) { return section >= Section::kPriorities; }
// A file leaves these out when they are empty.
constexpr bool MayBeAbsent(Section section) { return section >= Section::kOtherSteps; }

// Exact counts, none of them zero. A query counts 1 however often it is made.
using StructureKey = std::pair<Section, std::string>;
using Structure = std::map<StructureKey, std::uint64_t>;

// Times are in microseconds.
struct Figure {
  double centre = 0;          // The median over passes, or for a host time the lower quartile.
  double spread = 0;          // Between the passes of one process.
  std::size_t samples = 0;    // Over all processes.
  double process_spread = 0;  // Between processes, beyond what their calibrations explain.
  double crowding = 0;  // The share of a kernel's time in which another kernel ran too. For the GPU
  // time, how much more it would be if nothing ran side by side.
  double launches = 0;  // That a kernel's time, the GPU time or the launch latency is over.
};

enum class FigureKind : std::uint8_t {
  kSpan,
  kHostTime,
  kLaunchLatency,
  kOverlap,
  kConcurrency,
  kGpuTime,
  kKernelTime
};

// A figure's name. A kernel's time has a space and the kernel's name after it.
constexpr auto WordsFor(FigureKind /*kind*/) {
  return std::array{"span_us",
                    "host_time_us",
                    "launch_latency_us",
                    "copy_kernel_overlap",
                    "kernel_concurrency",
                    "gpu_time_us",
                    "kernel_time_us"};
}

struct FigureKey {
  FigureKind kind = FigureKind::kSpan;
  std::string kernel{};  // For kKernelTime.

  // As files, messages and tolerances have it.
  [[nodiscard]] std::string Name() const {
    return std::string(Word(kind)) + (kind == FigureKind::kKernelTime ? " " + kernel : "");
  }
  bool operator<(const FigureKey& other) const {
    return std::tie(kind, kernel) < std::tie(other.kind, other.kernel);
  }
};

// Whether it runs from 0 to 1, and lower is worse.
constexpr bool IsRatio(FigureKind kind) {
  return kind == FigureKind::kOverlap || kind == FigureKind::kConcurrency;
}

constexpr bool IsHostTime(FigureKind kind) {
  return kind == FigureKind::kHostTime || kind == FigureKind::kLaunchLatency;
}

// What says how fast the machine was, and is not judged itself. Zero is "not measured".
struct Calibration {
  double reference_launch_us = 0;  // Host time to launch gpuexpect's own empty kernel.
  double gpu_mhz = 0;
  double copy_time_us = 0;  // Busy time of the body's copies to and from the host.
  double upload_time_us = 0;
  double download_time_us = 0;
  double chunks = 0;               // How many copies go in the direction that has more.
  double kernel_time_us = 0;       // Busy time of its kernels.
  double call_time_us = 0;         // Host time in those of its CUDA calls that do not wait.
  double paced_time_us = 0;        // How much of its span the GPU spent keeping up with the host.
  double device_copy_time_us = 0;  // Busy time of its other copies.
  double empty_kernel_us = 0;      // How long gpuexpect's own kernel runs when it does nothing,
  double kernel_noise_us = 0;      // and how much that varies from one launch to the next.
};

inline constexpr std::array kCalibrationFields{
    std::pair{"reference_launch_us", &Calibration::reference_launch_us},
    std::pair{"gpu_mhz", &Calibration::gpu_mhz},
    std::pair{"copy_time_us", &Calibration::copy_time_us},
    std::pair{"upload_time_us", &Calibration::upload_time_us},
    std::pair{"download_time_us", &Calibration::download_time_us},
    std::pair{"chunks", &Calibration::chunks},
    std::pair{"kernel_time_us", &Calibration::kernel_time_us},
    std::pair{"call_time_us", &Calibration::call_time_us},
    std::pair{"paced_time_us", &Calibration::paced_time_us},
    std::pair{"device_copy_time_us", &Calibration::device_copy_time_us},
    std::pair{"empty_kernel_us", &Calibration::empty_kernel_us},
    std::pair{"kernel_noise_us", &Calibration::kernel_noise_us}};

// Where the time of a typical pass went. It is not judged, but says what grew when a test fails.
enum class Breakdown : std::uint8_t { kCriticalPath, kHostTime, kQueueTime };

constexpr auto WordsFor(Breakdown /*breakdown*/) {
  return std::array{"critical_path_us", "host_time_us", "queue_time_us"};
}

using PartKey = std::pair<Breakdown, std::string>;

struct Measurements {
  int driver_version = 0;
  int cupti_version = 0;
  std::size_t processes = 1;
  Calibration calibration;
  std::map<FigureKey, Figure> figures;
  std::map<PartKey, double> parts;  // Only the larger ones.
};

// To the three decimals that files hold, so that a stored figure is judged as a fresh one is.
inline double Rounded(double value) { return std::round(value * 1000) / 1000; }

// One kernel on one GPU model. A resource is the worst of its launches, and a counter their sum.
struct StoredKernel {
  std::string compiler;
  std::map<std::string, std::uint64_t> launch_shapes;  // How many launches have each.
  std::map<KernelFigure, KernelValue> figures;
};
using StoredKernels = std::map<std::string, StoredKernel>;  // By name.

// In the names of figures, and so in tolerances.
inline constexpr const char* kLaunchShapeFigure = "launch_shapes";

using StoredMemory = std::map<MemoryFigure, std::uint64_t>;

struct Baseline {
  Structure structure;
  std::string structure_model;  // The GPU model that may rewrite `structure`.
  // By GPU model.
  std::map<std::string, Structure> overrides;
  std::map<std::string, Measurements> measurements;
  std::map<std::string, StoredKernels> kernels;
  std::map<std::string, StoredMemory> memory;
  StructureScope scope = StructureScope::kWithHelpers;

  [[nodiscard]] const Structure& StructureFor(const std::string& model) const {
    const auto found = overrides.find(model);
    return found != overrides.end() ? found->second : structure;
  }
};

inline constexpr const char* kBaselineFormat = "gpuexpect baseline";

// Both throw Error.
Baseline LoadBaseline(const std::filesystem::path& path);
void SaveBaseline(const Baseline& baseline, const std::filesystem::path& path);

}  // namespace gpuexpect::detail
