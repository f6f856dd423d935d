// What a Selector, an Allow and the options hold.
#pragma once

#include <gpuexpect/values.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuexpect::detail {

// The values of cudaStreamLegacy and cudaStreamPerThread.
inline constexpr std::uint64_t kLegacyStreamHandle = 1;
inline constexpr std::uint64_t kPerThreadStreamHandle = 2;

struct RangeSpec {
  std::string glob;
  std::optional<std::size_t> occurrence;  // Among the matching ranges, by start.
};

struct SelectorSpec {
  std::optional<OperationKind> kind;
  std::optional<std::string> glob;  // With a "!" in front, for all other kernels.
  bool are_collectives = false;
  std::optional<std::string> exact_name;  // Demangled.
  std::optional<Direction> direction;
  std::optional<std::uint64_t> stream_handle;
  std::optional<std::string> stream_name;
  std::vector<RangeSpec> ranges;  // Work must be inside each.
  std::optional<std::size_t> nth;
};

struct CallSelectorSpec {
  enum class Group : std::uint8_t {
    kNamed,
    kGraphLaunches,
    kAllocations,
    kModuleLoads,
    kResourceCreations,
    kOnLegacyStream,
    kPageableCopies,
    kCaptureEscapes,
  };

  Group group = Group::kNamed;
  std::string glob;  // For kNamed.
  std::vector<RangeSpec> ranges;
};

struct AllowanceSpec {
  enum class By : std::uint8_t { kCall, kInside, kKind, kFile };

  By by = By::kKind;
  std::string glob;
  std::vector<WaitKind> kinds;
  std::optional<std::size_t> times;
  bool only_first_use = false;  // It leaves out a wait that comes back in every run.
};

// What one launch does. One of the two amounts is zero.
struct DeclaredWork {
  std::string kernels;  // A glob.
  double bytes = 0;
  double operations = 0;
};

struct ToleranceSpec {
  std::string glob;                 // Of figures.
  std::optional<double> tolerance;  // Otherwise they are not judged.
  bool only_timing = false;
};

// A test's own rules. Of those that match a figure or an entry, the last applies.
struct BaselineRules {
  std::vector<ToleranceSpec> figures;
  std::vector<ToleranceSpec> structure;  // Globs are for "SECTION ENTRY", and tolerances shares.
};

struct BaselineSpec {
  std::string name;
  BaselineRules rules;
  bool strict = false;
};

}  // namespace gpuexpect::detail
