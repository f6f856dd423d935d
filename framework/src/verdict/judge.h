// Whether the times of one process are over their limits. docs/how-it-works.md has the rule.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "verdict/measure.h"
#include "verdict/rules.h"

namespace gpuexpect::detail {

// What differs in the work itself.
struct OtherWork {
  bool any = false;
  // What has grown within a tolerance for its count: these kernels and transfers, and this share of
  // all calls.
  std::set<std::string> tolerated;
  double tolerated_calls = 0;
  std::set<std::string> autotuned;   // Those that an autotuned function enqueues.
  std::set<std::string> recompiled;  // The kernels that are known to have other machine code.
};

// Whether a figure has to be over its limit in kProcesses processes before it fails.
enum class Confirmed : bool { kInFewer, kInAll };

// One verdict for each figure of the baseline. With other work, only for those that both have.
std::vector<FigureVerdict> JudgeTiming(const Measurements& baseline, const Timing& now,
                                       const Rules& rules, Confirmed confirmed,
                                       const OtherWork& work = {});

}  // namespace gpuexpect::detail
