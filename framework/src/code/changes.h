// What has changed between the machine code of two builds.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "code/losses.h"
#include "code/pairing.h"
#include "code/source_lines.h"

namespace gpuexpect::detail {

// The instances of one template that have a loss, for every architecture.
struct LossRow {
  CodeLoss loss;                  // As the first of them has it.
  std::vector<KernelPair> pairs;  // The one that lost the most comes first.
  SourceLine line{};              // In that one.
};

enum class CodeChangeKind : std::uint8_t { kNew, kChanged, kGone, kRenamed };

constexpr auto WordsFor(CodeChangeKind /*kind*/) {
  return std::array{"new", "changed", "gone", "renamed"};
}

// The same for a change that is no loss.
struct ChangeRow {
  CodeChangeKind kind{};
  std::vector<KernelPair> pairs;
};

// Points into both builds.
struct CodeChanges {
  std::vector<LossRow> losses;  // By their kind.
  std::vector<ChangeRow> others;
  std::set<std::string> architectures;  // That both have.
  std::set<std::string> new_architectures;
  std::set<std::string> gone_architectures;
  std::set<std::string> earlier_compilers;  // These two are empty unless they differ.
  std::set<std::string> compilers;
  std::size_t kernels = 0;  // Each name counts once, in these three.
  std::size_t kernels_with_a_loss = 0;
  std::size_t unchanged_kernels = 0;
  std::set<std::string> unjudged;
  std::set<std::string> second_versions;  // Each would be a loss, if the other file is out of date.
};

// An architecture that only `before` has is left out, and so is one that only `now` has, unless
// `before` is empty. It runs nvdisasm for the lines.
CodeChanges CodeChangesBetween(const CompiledCode& before, const CompiledCode& now);

}  // namespace gpuexpect::detail
