// What a comparison with a baseline or with another build says of one figure.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/trace.h"
#include "verdict/baseline.h"
#include "verdict/rates.h"

namespace gpuexpect::detail {

// Where something comes from: one call for each call stack.
using Origins = std::vector<const Call*>;

inline bool HaveOneStack(const Call* a, const Call* b) { return a->stack == b->stack; }

inline void AddOrigin(Origins& origins, const Call& call) {
  const auto same_stack = [&](const Call* other) { return HaveOneStack(other, &call); };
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

template <typename Value>
struct BothSides {
  Value before{};  // OLD.
  Value after{};   // NEW.
};

struct Interval {
  double low = 0;
  double high = 0;
};

// What pairs of processes of two builds show of a time. Changes are shares of the old time.
struct PairStatistics {
  std::vector<double> changes;  // In each pair that has it on both sides.
  std::optional<Interval> interval;
  double threshold = 0;
  // It is undecided, but could not move the whole that it is part of, and so decides nothing.
  bool minor = false;
  BothSides<std::optional<Rate>> rate;

  [[nodiscard]] bool any() const { return !changes.empty(); }
};

// Points into the trace.
struct FigureVerdict {
  static FigureVerdict OfTime(const FigureKey& key, double launches) {
    FigureVerdict verdict;
    verdict.name = key.Name();
    verdict.kind = key.kind;
    if (key.kind == FigureKind::kKernelTime) verdict.kernel = key.subject;
    verdict.subject = key.subject;
    verdict.shape = key.shape;
    verdict.launches = launches;
    return verdict;
  }

  std::string name;
  // At most one of these three is set. With none, it is about a kernel's launch shapes.
  std::optional<FigureKind> kind;
  std::optional<KernelFigure> figure;
  std::optional<MemoryFigure> memory;
  std::string kernel;   // If it is about one.
  std::string subject;  // These three are of a time, as in its FigureKey and its Figure.
  std::string shape;
  double launches = 0;
  std::string slow_part;  // Of a slow run, as in its Timing.
  std::optional<double> baseline;
  std::optional<double> now;
  std::optional<double> limit;  // A worse value than this has regressed.
  Finding finding = Finding::kUnchanged;
  std::string reason;     // Why it is explained or undecided, or how the launch shapes differ.
  bool outdated = false;  // Storing this run's figures would settle the matter.
  Origins origins;
  PairStatistics pairs;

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
