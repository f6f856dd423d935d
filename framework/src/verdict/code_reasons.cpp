#include "verdict/code_reasons.h"

#include <algorithm>

#include "code/loaded_code.h"
#include "verdict/compare.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

KernelIdentities IdentitiesOf(const KernelSnapshot& run, const std::string& kernel) {
  KernelIdentities identities;
  for (const Index op : ValueOrEmpty(run.launches, kernel))
    identities.emplace(run.pass->ops[op].code.str(), run.pass->ops[op].name.str());
  return identities;
}

// A launch also chooses its dynamic shared memory, and the carveout that decides its occupancy.
bool IsLaunchedAlike(const StoredKernel& before, const StoredKernel& now) {
  const auto has_same = [&](KernelFigure figure) {
    return ValueOrEmpty(before.figures, figure).value == ValueOrEmpty(now.figures, figure).value;
  };
  return before.launch_shapes == now.launch_shapes && has_same(KernelFigure::kSharedBytes) &&
         has_same(KernelFigure::kTheoreticalOccupancy);
}

// Resources speak for themselves, in the table of figures.
std::optional<CodeLoss> TellingLoss(const CodeFigures& before, const CodeFigures& now) {
  const std::vector<CodeLoss> losses = LossesBetween(before, now, 0);
  if (!losses.empty() && losses.front().kind < LossKind::kLocalMemory) return losses.front();
  return LostWidestPath(before, now);
}

std::optional<CodeReason> ReasonFor(const StoredKernel& before, const StoredKernel& now,
                                    const KernelIdentities& identities) {
  // One whose code is not known comes first.
  if (identities.empty() || identities.begin()->first.empty()) return std::nullopt;
  if (now.code == before.code)
    return IsLaunchedAlike(before, now) ? std::optional(CodeReason{true}) : std::nullopt;
  const std::optional<CodeFigures> figures =
      before.machine_code ? FiguresOfLoadedKernels(identities) : std::nullopt;
  if (!figures) return std::nullopt;
  CodeReason reason{false, before.machine_code.value_or(*figures), *figures};
  if (const std::optional<CodeLoss> loss = TellingLoss(reason.before, reason.now)) {
    reason.loss = loss;
    reason.line = LineInLoadedKernels(identities, loss->shown_by, reason.before);
    return reason;
  }
  for (const CodeFigure figure : DifferingFigures(reason.before, reason.now)) {
    if (!IsResource(figure) && reason.now[figure] > reason.before[figure])
      reason.grown.push_back(figure);
  }
  // Unless most of them are new, the line that is found may have had them before.
  if (!reason.grown.empty() &&
      2 * reason.before[reason.grown.front()] < reason.now[reason.grown.front()])
    reason.line = LineInLoadedKernels(identities, reason.grown.front(), reason.before);
  return reason;
}

}  // namespace

void AddMachineCode(const KernelSnapshot& run, StoredKernels& kernels) {
  for (auto& [name, kernel] : kernels)
    kernel.machine_code = FiguresOfLoadedKernels(IdentitiesOf(run, name));
}

void AddCodeReasons(const StoredKernels& before, const KernelSnapshot& now,
                    Comparison& comparison) {
  // Each line takes a run of nvdisasm, and a message has room for only a few kernels.
  constexpr std::size_t kMostExplained = 8;
  std::vector<const FigureVerdict*> slower;
  for (const FigureVerdict& figure : comparison.figures) {
    if (figure.finding == Finding::kRegressed && now.kernels.count(figure.kernel) != 0)
      slower.push_back(&figure);
  }
  const auto rise = [](const FigureVerdict* one) {
    return one->now.value_or(0) - one->baseline.value_or(0);
  };
  std::stable_sort(slower.begin(), slower.end(),
                   [&](auto* a, auto* b) { return rise(a) > rise(b); });
  for (const FigureVerdict* figure : slower) {
    const std::string& name = figure->kernel;
    if (comparison.code_reasons.size() == kMostExplained) break;
    if (comparison.code_reasons.count(name) != 0) continue;
    const auto rename = std::find_if(comparison.renames.begin(), comparison.renames.end(),
                                     [&](const KernelRename& one) { return one.now == name; });
    const StoredKernel earlier =
        ValueOrEmpty(before, rename != comparison.renames.end() ? rename->before : name);
    if (const auto reason = ReasonFor(earlier, now.kernels.at(name), IdentitiesOf(now, name)))
      comparison.code_reasons[name] = *reason;
  }
}

}  // namespace gpuexpect::detail
