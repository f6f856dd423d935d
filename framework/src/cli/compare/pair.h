// Runs tests in a fresh process of each build. Only one of the two runs at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/compare/side.h"
#include "verdict/compare/paired_test.h"

namespace gpuexpect::detail {

struct PairOutcome {
  BothSides<TestRun> runs;
  std::optional<Trouble> trouble;
  // The most of the GPU's memory that was in use after a Record, as a share.
  BothSides<double> memory_share;
};

struct PairPlan {
  BothSides<Command> commands;
  SideSettings settings;
  std::size_t number = 0;  // Of the pair, from 0.
};

// The two take turns within each test. Both programs must have the tests in this order. `take` gets
// the outcome of at least the first. It stops after a test that has failed or had trouble, since
// that can leave a process unfit for the next.
void RunInTurns(const PairPlan& plan, const std::vector<std::string>& tests,
                const std::function<void(PairOutcome)>& take);

// One process has ended before the other starts.
PairOutcome RunApart(const PairPlan& plan, const std::string& test);

}  // namespace gpuexpect::detail
