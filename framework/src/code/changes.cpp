#include "code/changes.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <utility>

#include "code/occupancy.h"

namespace gpuexpect::detail {
namespace {

std::set<int> CapabilitiesOf(const CompiledCode& code) {
  std::set<int> capabilities;
  for (const CompiledKernel& kernel : code.kernels)
    capabilities.insert(ComputeCapabilityIn(kernel.architecture));
  return capabilities;
}

std::int64_t DistanceIn(const KernelPair& pair, CodeFigure figure) {
  const auto value = [&](const CompiledKernel* one) {
    return one != nullptr ? std::int64_t{one->figures[figure]} : 0;
  };
  return std::abs(value(pair.now) - value(pair.before));
}

// Puts first the one whose figure has moved the most.
bool AddToRow(const KernelPair& pair, CodeFigure figure, std::vector<KernelPair>& row) {
  const bool leads = row.empty() || DistanceIn(pair, figure) > DistanceIn(row.front(), figure);
  row.push_back(pair);
  if (leads) std::swap(row.front(), row.back());
  return leads;
}

class ChangeFinder {
 public:
  ChangeFinder(const CompiledCode& before, const CompiledCode& now)
      : before_(before), now_(now), had_(CapabilitiesOf(before)), has_(CapabilitiesOf(now)) {}

  CodeChanges Find() && {
    const std::vector<KernelPair> pairs = PairKernels(before_, now_);
    for (const KernelPair& pair : pairs) {
      if (pair.before != nullptr && pair.now != nullptr) paired_.insert(IdentityOf(*pair.now));
    }
    for (const KernelPair& pair : pairs) Add(pair);
    std::vector<LineQuestion> questions;
    changes_.losses.reserve(losses_.size());
    for (auto& [key, row] : losses_) {
      LossRow& kept = changes_.losses.emplace_back(std::move(row));
      questions.push_back({&kept.pairs.front().now->origin, kept.loss.shown_by, &kept.line});
    }
    FindLines(questions);
    for (auto& [key, row] : others_) changes_.others.push_back({key.first, std::move(row)});
    AddCompilers();
    changes_.kernels = kernels_.size();
    changes_.kernels_with_a_loss = with_a_loss_.size();
    changes_.unchanged_kernels = kernels_.size() - changed_.size();
    changes_.unjudged.insert(before_.unjudged.begin(), before_.unjudged.end());
    changes_.unjudged.insert(now_.unjudged.begin(), now_.unjudged.end());
    return std::move(changes_);
  }

 private:
  static std::string IdentityOf(const CompiledKernel& kernel) {
    return kernel.name + " " + kernel.architecture + " " + FiguresText(kernel.figures);
  }

  void Add(const KernelPair& pair) {
    const CompiledKernel& kernel = pair.now != nullptr ? *pair.now : *pair.before;
    const int capability = ComputeCapabilityIn(kernel.architecture);
    if (has_.count(capability) == 0) return;
    if (had_.count(capability) == 0 && !had_.empty())
      return void(changes_.new_architectures.insert(kernel.architecture));
    // One more or one fewer source file has a copy of it.
    if ((pair.now == nullptr || pair.before == nullptr) && paired_.count(IdentityOf(kernel)) != 0)
      return;
    if (pair.now == nullptr) return AddOther(CodeChangeKind::kGone, pair);
    const std::string name = kernel.name + kernel.parameters;
    kernels_.insert(name);
    changes_.architectures.insert(kernel.architecture);
    if (pair.before == nullptr) return AddOther(CodeChangeKind::kNew, pair);

    const std::vector<CodeLoss> losses =
        LossesBetween(pair.before->figures, kernel.figures, capability);
    for (const CodeLoss& loss : losses) {
      LossRow& row = losses_[{loss, TemplateNameOf(kernel)}];
      if (AddToRow(pair, loss.figure, row.pairs)) row.loss = loss;
      with_a_loss_.insert(name);
      changed_.insert(name);
    }
    const auto has_grown = [&](CodeFigure figure) {
      return kernel.figures[figure] > pair.before->figures[figure];
    };
    if (!ResidentWarps(kernel.figures, capability) &&
        (has_grown(CodeFigure::kRegisters) || has_grown(CodeFigure::kSharedBytes)))
      changes_.unjudged.insert(kernel.architecture + ": gpuexpect does not know its occupancy");
    if (!losses.empty()) return;
    if (!DifferingFigures(pair.before->figures, kernel.figures).empty()) {
      AddOther(CodeChangeKind::kChanged, pair);
    } else if (pair.before->name != kernel.name) {
      AddOther(CodeChangeKind::kRenamed, pair);
    }
  }

  void AddOther(CodeChangeKind kind, const KernelPair& pair) {
    const CompiledKernel& kernel = pair.now != nullptr ? *pair.now : *pair.before;
    if (kind <= CodeChangeKind::kChanged) changed_.insert(kernel.name + kernel.parameters);
    AddToRow(pair, CodeFigure::kInstructions, others_[{kind, TemplateNameOf(kernel)}]);
  }

  void AddCompilers() {
    for (const auto& [architecture, compilers] : now_.compilers) {
      const auto earlier = before_.compilers.find(architecture);
      if (earlier == before_.compilers.end() || earlier->second == compilers) continue;
      changes_.earlier_compilers.insert(earlier->second.begin(), earlier->second.end());
      changes_.compilers.insert(compilers.begin(), compilers.end());
    }
  }

  const CompiledCode& before_;
  const CompiledCode& now_;
  const std::set<int> had_;  // Compute capabilities.
  const std::set<int> has_;
  std::set<std::string> paired_;
  std::map<std::pair<CodeLoss, std::string>, LossRow> losses_;
  std::map<std::pair<CodeChangeKind, std::string>, std::vector<KernelPair>> others_;
  std::set<std::string> kernels_;
  std::set<std::string> with_a_loss_;
  std::set<std::string> changed_;
  CodeChanges changes_;
};

}  // namespace

CodeChanges CodeChangesBetween(const CompiledCode& before, const CompiledCode& now) {
  return ChangeFinder(before, now).Find();
}

}  // namespace gpuexpect::detail
