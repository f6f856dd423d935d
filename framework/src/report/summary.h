// What `gpuexpect summary` prints. A part that cannot be judged says so and the rest still shows.
#pragma once

#include <gpuexpect/detail/specs.h>
#include <gpuexpect/findings.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/timing/timing.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct KernelRow {
  std::string name;  // Demangled.
  std::size_t launches = 0;
  double nanoseconds = 0;
};

// A result, or why there is none.
template <typename Value>
struct Judged {
  std::optional<Value> value;
  std::string why_not;
};

struct TimingSummary {
  std::size_t passes = 0;
  BusyTimes overlap;
  std::optional<double> span;
  std::optional<double> launch_latency;
  std::vector<KernelRow> kernels;  // Longest first.
};

struct Dependencies {
  std::vector<CriticalStep> critical_path;
  std::vector<OperationSchedule> operations;
  std::vector<Advice> advice;
};

struct Summary {
  std::string work;
  std::string model;
  std::array<std::string, 2> sides;     // Of the overlap.
  std::array<std::size_t, 3> counts{};  // Kernels, copies and memsets.
  std::vector<std::string> unbalanced_ranges;
  std::optional<std::string> why_incomplete;
  std::optional<std::string> why_order_is_partial;
  bool waits_inferred = false;
  std::string evidence_line;
  Judged<std::vector<Wait>> waits;
  Judged<TimingSummary> timing;
  Judged<Dependencies> dependencies;
};

// `a` and `b` are the sides of the overlap. Throws CannotJudge if records were lost.
Summary Summarize(const Trace& trace, const SelectorSpec& a, const SelectorSpec& b);

std::string SummaryText(const Summary& summary);
std::string SummaryJson(const Summary& summary);

}  // namespace gpuexpect::detail
