#include "code/changes.h"

#include <fmt/format.h>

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
    AddSecondVersions(pairs);
    std::vector<LineQuestion> questions;
    changes_.losses.reserve(losses_.size());
    for (auto& [key, row] : losses_) {
      LossRow& kept = changes_.losses.emplace_back(std::move(row));
      const auto& [before, now] = kept.pairs.front();
      questions.push_back(
          {&now->origin, kept.loss.shown_by, before->figures[kept.loss.shown_by], &kept.line});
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
    if (has_.count(capability) == 0)
      return void(changes_.gone_architectures.insert(kernel.architecture));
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

  // A kernel can be new under a name that another still has. In one file, those are two kernels.
  // In two, the older may be left over from an earlier build, and would then hide a loss.
  void AddSecondVersions(const std::vector<KernelPair>& pairs) {
    std::map<std::string, std::vector<KernelPair>> by_name;
    for (const KernelPair& pair : pairs) {
      if (pair.now != nullptr)
        by_name[pair.now->name + pair.now->parameters + pair.now->architecture].push_back(pair);
    }
    for (const auto& entry : by_name) {
      const std::vector<KernelPair>& all = entry.second;
      const auto kept = std::find_if(all.begin(), all.end(),
                                     [](const KernelPair& one) { return one.before != nullptr; });
      const auto shares_a_file = [&](const KernelPair& one) {
        return std::any_of(all.begin(), all.end(), [&](const KernelPair& other) {
          return other.now->origin.container == one.now->origin.container &&
                 !(other.now->figures == one.now->figures);
        });
      };
      if (kept == all.end() || std::any_of(all.begin(), all.end(), shares_a_file)) continue;
      for (const auto& pair : all) {
        const CompiledKernel& now = *pair.now;
        const auto would_be_a_loss = [&](const KernelPair& other) {
          return other.before == nullptr || !LossesBetween(other.before->figures, now.figures,
                                                           ComputeCapabilityIn(now.architecture))
                                                 .empty();
        };
        if (pair.before == nullptr && paired_.count(IdentityOf(now)) == 0 &&
            std::all_of(all.begin(), all.end(), would_be_a_loss))
          changes_.second_versions.insert(fmt::format(
              "{} is in {} too, and has a loss in {}. If the first file is out of date, delete it",
              TemplateNameOf(now), kept->now->origin.container, now.origin.container));
      }
    }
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
