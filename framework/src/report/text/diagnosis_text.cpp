#include "report/text/diagnosis_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/blame.h"
#include "report/markup.h"
#include "report/text/code_phrases.h"
#include "report/text/kernel_text.h"
#include "report/text/phrases.h"
#include "support/spelling.h"

namespace gpuexpect::detail {
namespace {

// Why a kernel has regressed, as far as the recording shows, and at which lines. Empty if it shows
// nothing.
std::string Diagnosis(const Comparison& comparison, const Snapshot& now, const std::string& kernel,
                      const std::vector<KernelFigure>& figures) {
  const Pass& pass = *now.kernels.pass;
  const std::vector<Index>& ops = now.kernels.launches.at(kernel);
  const Op& first = pass.ops[ops.front()];
  if (first.debug_build) {
    return "\n    It was compiled for a debugger, with nvcc -G, which switches optimisation off. "
           "Compare only builds of one kind.";
  }
  std::string text;
  const auto& compilers = comparison.kernels.earlier_compilers;
  // A library's kernels come from many compilers, so that says nothing of one that replaced
  // another.
  const bool replaces = std::any_of(comparison.renames.begin(), comparison.renames.end(),
                                    [&](const KernelRename& one) { return one.now == kernel; });
  if (compilers.count(kernel) != 0 && !replaces) {
    text += fmt::format("\n    Its compiler changed from {} to {}, which is the likely cause.",
                        OneLine(compilers.at(kernel)), OneLine(first.compiler.str()));
  }
  const auto reason = comparison.code_reasons.find(kernel);
  if (reason != comparison.code_reasons.end() && reason->second.loss) {
    const CodeReason& why = reason->second;
    const CodeLoss loss = why.loss.value_or(CodeLoss());
    return text + fmt::format("\n    In its machine code, {}: {}.\n    {}", ReasonPhrase(why),
                              CountsOfLoss(loss, why.before, why.now), RemedyFor(loss.kind));
  }
  // A spill or a bad access pattern raises other figures too, so it comes first.
  const auto is_root = [](KernelFigure figure) {
    return figure == KernelFigure::kLocalBytes || figure == KernelFigure::kSectorsPerRequest ||
           figure == KernelFigure::kBankConflicts;
  };
  const auto root = std::find_if(figures.begin(), figures.end(), is_root);
  std::optional<KernelFigure> cause;
  if (!figures.empty()) cause = root != figures.end() ? *root : figures.front();
  if (cause) text += fmt::format("\n    {}", CauseOf(*cause));
  return pass.sampled ? text + HotLines(pass, ops, cause) : text;
}

}  // namespace

std::string KernelDiagnoses(const std::vector<std::string>& kernels, const Comparison& comparison,
                            const Snapshot& now) {
  const Pass& pass = *now.kernels.pass;
  std::string text;
  bool wants_reason = false;
  bool wants_lines = false;
  for (const std::string& kernel : kernels) {
    std::vector<KernelFigure> figures;
    bool reshaped = false;
    for (const FigureVerdict& verdict : comparison.kernels.verdicts) {
      if (verdict.finding != Finding::kRegressed || verdict.kernel != kernel) continue;
      if (verdict.figure) figures.push_back(*verdict.figure);
      reshaped |= !verdict.figure;
    }
    const Op& first = pass.ops[now.kernels.launches.at(kernel).front()];
    const std::string diagnosis = Diagnosis(comparison, now, kernel, figures);
    const auto reason = comparison.code_reasons.find(kernel);
    const bool has_line =
        reason != comparison.code_reasons.end() && !reason->second.line.file.empty();
    wants_lines |= !first.debug_build && !has_line;
    // CUPTI cannot count a kernel in a graph.
    const bool is_in_graph = pass.calls[first.call].action == Action::kGraphLaunch;
    wants_reason |= diagnosis.empty() && !pass.counted && !is_in_graph;
    if (diagnosis.empty() && !reshaped) continue;
    text += fmt::format("\n  {}, launched{}{}", ShortName(kernel),
                        PlacePhrase(OriginOf(pass, first)), diagnosis);
  }
  // Page faults are reason enough for a slow kernel.
  const auto faults = [](const FigureVerdict& verdict) {
    return verdict.memory == MemoryFigure::kGpuPageFaults && verdict.finding == Finding::kRegressed;
  };
  const std::vector<FigureVerdict>& memory = comparison.memory;
  if (!wants_lines || pass.sampled || std::any_of(memory.begin(), memory.end(), faults))
    return text;
  if (now.is_program) return text + "\n  To see where, record with --sample.";
  const char* both = Spelt("experimental::WithCounters() and WithSampling()",
                           "experimental.Options(counters=True, sampling=True)");
  return text + fmt::format("\n  To see {}, record with {}.",
                            wants_reason ? "why and where" : "where",
                            wants_reason ? both : SamplingOption());
}

}  // namespace gpuexpect::detail
