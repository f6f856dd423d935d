// A baseline as plain values. docs/baselines.md says what goes in, docs/file-formats.md how.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "analysis/memory/memory.h"
#include "analysis/timing/kernel_figures.h"
#include "analysis/timing/rule.h"
#include "code/figures.h"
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
  kOtherSteps,  // What some runs or steps do beyond the usual one. An entry begins with a section.
  kAutotuned,   // The call sites whose kernels differ from one process to the next.
  kPriorities,
  kEvents,
  kLegacyStream,
  kEscapes,  // From the capture of a graph.
  kProgrammaticEdges,
  kCountedIn,  // It has an entry if the counts are those of timed passes, and not of the held one.
};

constexpr auto WordsFor(Section /*section*/) {
  return std::array{
      "kernels", "transfers",          "bytes",     "calls",      "queries", "waits",
      "edges",   "other_steps",        "autotuned", "priorities", "events",  "legacy_stream",
      "escapes", "programmatic_edges", "counted_in"};
}

// Whether its entries are named after operations, and count them.
constexpr bool CountsWork(Section section) {
  return section == Section::kKernels || section == Section::kTransfers;
}

// Whether they are named after operations, whatever they count.
constexpr bool NamesWork(Section section) {
  return CountsWork(section) || section == Section::kBytes;
}

constexpr bool HasEdges(Section section) {
  return section == Section::kEdges || section == Section::kProgrammaticEdges;
}

// Some traces do not have these, and nor do their baselines. Where they are known, and the body has
// work or records an event, they have an entry.
constexpr bool MayBeUnknown(Section section) { return section >= Section::kPriorities; }
// The entry that shows such a section to be known.
inline constexpr const char* kNoOtherWork = "no other work";
// A file leaves these out when they are empty.
constexpr bool MayBeAbsent(Section section) { return section >= Section::kOtherSteps; }

// The counts that processes have shown.
struct CountRange {
  CountRange() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  CountRange(std::uint64_t exact) : least(exact), most(exact) {}
  CountRange(std::uint64_t least, std::uint64_t most) : least(least), most(most) {}
  // Of what an autotuner decides.
  static CountRange Any() { return {0, std::numeric_limits<std::uint64_t>::max()}; }

  friend bool operator==(const CountRange& a, const CountRange& b) {
    return a.least == b.least && a.most == b.most;
  }

  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

// No count is always zero. A query counts 1 however often it is made.
using StructureKey = std::pair<Section, std::string>;
using Structure = std::map<StructureKey, CountRange>;

// Times are in microseconds. A process gives the median of its passes, or for a host time their
// lower quartile.
struct Figure {
  double typical = 0;  // The median of the processes,
  double least = 0;    // and their range, as on the machine of the calibration.
  double most = 0;
  double spread = 0;    // Between the passes of one process.
  double launches = 0;  // How many operations a time is of.
  // The share of their time in which other work ran too. For the GPU time, how much more it would
  // be if nothing ran side by side.
  double crowding = 0;
};

enum class FigureKind : std::uint8_t {
  kSpan,
  kHostTime,
  kLaunchLatency,
  kSlowRun,  // The time of a whole run that one run in ten reaches.
  kOverlap,
  kConcurrency,
  kGpuTime,
  // These have a subject.
  kTransferTime,
  kSiteTime,  // Of all the work that one function enqueues.
  kKernelTime
};

constexpr auto WordsFor(FigureKind /*kind*/) {
  return std::array{"span_us",       "host_time_us",        "launch_latency_us",
                    "slow_run_us",   "copy_kernel_overlap", "kernel_concurrency",
                    "gpu_time_us",   "transfer_time_us",    "site_time_us",
                    "kernel_time_us"};
}

constexpr bool HasSubject(FigureKind kind) { return kind >= FigureKind::kTransferTime; }

// Whether it is the time of a whole run, on the host and on the GPU.
constexpr bool IsOfAWholeRun(FigureKind kind) {
  return kind == FigureKind::kSpan || kind == FigureKind::kSlowRun;
}

struct FigureKey {
  FigureKind kind = FigureKind::kSpan;
  std::string subject{};
  // If it is for some of a kernel's launches: "<<<8, 256>>>", or that "in its shortest launch".
  std::string shape{};

  // As files, messages and tolerances have it.
  [[nodiscard]] std::string Name() const {
    return std::string(Word(kind)) + (HasSubject(kind) ? " " + subject : "") +
           (shape.empty() ? "" : " " + shape);
  }
  bool operator<(const FigureKey& other) const {
    return std::tie(kind, subject, shape) < std::tie(other.kind, other.subject, other.shape);
  }
};

// Whether it runs from 0 to 1, and lower is worse.
constexpr bool IsRatio(FigureKind kind) {
  return kind == FigureKind::kOverlap || kind == FigureKind::kConcurrency;
}

constexpr bool IsHostTime(FigureKind kind) {
  return kind == FigureKind::kHostTime || kind == FigureKind::kLaunchLatency;
}

// Whether it is the time of work that the GPU's clock paces.
constexpr bool IsGpuTime(FigureKind kind) {
  return kind >= FigureKind::kGpuTime && kind != FigureKind::kTransferTime;
}

// What is needed to scale figures to another machine, and is not judged itself.
struct Calibration {
  // How fast the machine was, as in Conditions. Zero is "not measured".
  double gpu_mhz = 0;
  double empty_kernel_us = 0;
  double reference_launch_us = 0;
  double reference_upload_us = 0;
  double reference_download_us = 0;
  double reference_duplex_us = 0;
  // What the body's span is made of. The first five are busy times.
  double kernel_time_us = 0;
  double copy_time_us = 0;  // To and from the host.
  double upload_time_us = 0;
  double download_time_us = 0;
  double device_copy_time_us = 0;  // All other copies.
  double paced_time_us = 0;        // The GPU was keeping up with the host.
  double call_time_us = 0;         // The host was in a call that launches one kernel.
};

inline constexpr std::array kCalibrationFields{
    std::pair{"gpu_mhz", &Calibration::gpu_mhz},
    std::pair{"empty_kernel_us", &Calibration::empty_kernel_us},
    std::pair{"reference_launch_us", &Calibration::reference_launch_us},
    std::pair{"reference_upload_us", &Calibration::reference_upload_us},
    std::pair{"reference_download_us", &Calibration::reference_download_us},
    std::pair{"reference_duplex_us", &Calibration::reference_duplex_us},
    std::pair{"kernel_time_us", &Calibration::kernel_time_us},
    std::pair{"copy_time_us", &Calibration::copy_time_us},
    std::pair{"upload_time_us", &Calibration::upload_time_us},
    std::pair{"download_time_us", &Calibration::download_time_us},
    std::pair{"device_copy_time_us", &Calibration::device_copy_time_us},
    std::pair{"paced_time_us", &Calibration::paced_time_us},
    std::pair{"call_time_us", &Calibration::call_time_us}};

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
  std::set<std::string> cards;  // Those of the processes that are known, as in Device.
  Calibration calibration;
  std::map<FigureKey, Figure> figures;
  std::map<PartKey, double> parts;  // Only the larger ones.
};

// To the three decimals that files hold, so that a stored figure is judged as a fresh one is.
inline double Rounded(double value) { return std::round(value * 1000) / 1000; }

// One kernel on one GPU model. A resource is the worst of its launches, and a counter their sum.
struct StoredKernel {
  std::string compiler;
  // These two find it again under another name. Either is empty if it is not known.
  std::string code;                                    // A fingerprint of its machine code.
  std::string site;                                    // The first function that launches it.
  std::map<std::string, std::uint64_t> launch_shapes;  // How many launches have each.
  std::map<KernelFigure, KernelValue> figures;
  std::optional<CodeFigures> machine_code{};  // It is not judged, but can say why a time regressed.

  [[nodiscard]] std::uint64_t Launches() const {
    std::uint64_t launches = 0;
    for (const auto& [shape, count] : launch_shapes) launches += count;
    return launches;
  }
};
using StoredKernels = std::map<std::string, StoredKernel>;  // By name.

// In the names of figures, and so in tolerances.
inline constexpr const char* kLaunchShapeFigure = "launch_shapes";

using StoredMemory = std::map<MemoryFigure, std::uint64_t>;

// How the structure was taken from its recording. Only a new run can change that.
enum class StructureScope : bool {
  kWithHelpers,  // A range covers the threads that work for it, and implied edges are left out.
  kOwnThreads,   // A range covers no other thread, and every edge is kept.
};

struct Baseline {
  Structure structure;
  std::string structure_model;  // The GPU model that may rewrite `structure`.
  // By GPU model.
  std::map<std::string, Structure> overrides;
  std::map<std::string, Measurements> measurements;
  std::map<std::string, StoredKernels> kernels;
  std::map<std::string, StoredMemory> memory;
  std::map<std::string, int> compute_capabilities;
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
