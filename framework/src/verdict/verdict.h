// What a comparison with a baseline says of one figure.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/trace.h"
#include "verdict/baseline.h"

namespace gpuexpect::detail {

// Where something comes from: one call for each call stack.
using Origins = std::vector<const Call*>;

inline void AddOrigin(Origins& origins, const Call& call) {
  const auto same_stack = [&](const Call* other) { return other->stack == call.stack; };
  if (std::none_of(origins.begin(), origins.end(), same_stack)) origins.push_back(&call);
}

// The smallest change that counts as real: a share of the figure, but no less than an amount.
struct Tolerance {
  double share = 0;
  double amount = 0;

  [[nodiscard]] double At(double value) const { return std::max(share * value, amount); }
};

// In rising order of concern. What is explained has moved by more than its tolerance, and passes.
enum class Finding : std::uint8_t {
  kIgnored,
  kUnchanged,
  kExplained,
  kImproved,
  kUndecided,
  kRegressed
};

constexpr auto WordsFor(Finding /*finding*/) {
  return std::array{"ignored", "unchanged", "explained", "improved", "undecided", "regressed"};
}

// Points into the trace.
struct FigureVerdict {
  std::string name;
  // At most one of these three is set. With none, it is about a kernel's launch shapes.
  std::optional<FigureKind> kind;
  std::optional<KernelFigure> figure;
  std::optional<MemoryFigure> memory;
  std::string kernel;  // If it is about one.
  std::optional<double> baseline;
  std::optional<double> now;
  std::optional<double> limit;  // A worse value than this has regressed.
  Finding finding = Finding::kUnchanged;
  std::string reason;     // Why it is explained or undecided, or how the launch shapes differ.
  bool outdated = false;  // Storing this run's figures would settle the matter.
  Origins origins;

  void Set(Finding found, std::string why) {
    finding = found;
    reason = std::move(why);
  }
  // For a figure that only one side has.
  void SetMissing() {
    Set(Finding::kUndecided,
        now ? "the baseline does not have it" : "the recording does not have it");
  }
};

}  // namespace gpuexpect::detail
