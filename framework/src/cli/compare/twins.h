// Which programs and tests two builds have.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/compare/side.h"
#include "verdict/compare/figure_changes.h"

namespace gpuexpect::detail {

struct TwinPrograms {
  std::string name;
  BothSides<std::optional<Command>> commands;  // At least one. They have no arguments.
};

// `builds` are two programs, two checkouts with tests for pytest, or two build folders, of whose
// programs those count that match the glob. Throws Error.
std::vector<TwinPrograms> FindTwins(const BothSides<std::string>& builds, const std::string& glob);

struct Listing {
  std::vector<std::string> tests;  // In the order in which they run.
  std::string build_id;
  std::optional<std::string> why_no_turns;
};

// Runs no test. Disabled ones are left out, unless an argument asks for them.
Listing ListTests(const std::string& side, Command command, const SideSettings& settings);

}  // namespace gpuexpect::detail
