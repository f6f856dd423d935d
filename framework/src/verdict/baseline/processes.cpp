#include "verdict/baseline/processes.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <set>
#include <utility>

#include "trace/evidence.h"
#include "trace/ranges.h"
#include "verdict/onlookers.h"

namespace gpuexpect::detail {
namespace {

std::set<std::string> LaunchingSites(const Snapshot& snapshot) {
  std::set<std::string> names;
  for (const auto& [name, site] : snapshot.sites) {
    if (!site.launches.empty()) names.insert(name);
  }
  return names;
}

// A test can do other work when it runs by itself, or for the second time.
bool IsOfTheSameBody(const Snapshot& a, const Snapshot& b) {
  return a.model == b.model && LaunchingSites(a) == LaunchingSites(b) &&
         a.timing.measurements.figures.empty() == b.timing.measurements.figures.empty();
}

}  // namespace

Processes::Processes(const Trace& first) {
  processes_.push_back(ProcessOf(first));
  last_was_of_use_ = timed() == 1;
}

const Trace& Processes::Keep(Trace trace) {
  return *traces_.emplace_back(std::make_shared<const Trace>(std::move(trace)));
}

Processes::Process Processes::ProcessOf(const Trace& trace) {
  const std::shared_ptr<const Trace> without = WithoutOnlookers(trace);
  if (without) traces_.push_back(without);
  return {&trace, TakeSnapshot(without ? *without : trace)};
}

// A process that is of no use is taken again, and two in a row end the search.
bool Processes::TakeAnother(const std::function<std::optional<Trace>(std::size_t nth)>& measure) {
  const std::size_t had = timed();
  if (std::optional<Trace> trace = measure(++asked_)) {
    const std::size_t kept = traces_.size();
    try {
      Process process = ProcessOf(Keep(std::move(*trace)));
      if (IsOfTheSameBody(first(), process.now)) processes_.push_back(std::move(process));
    } catch (const CannotJudge&) {
      traces_.resize(kept);
    }
  }
  const bool is_of_use = timed() > had;
  return (std::exchange(last_was_of_use_, is_of_use) || is_of_use) && timed() < kProcesses;
}

std::size_t Processes::timed() const {
  return static_cast<std::size_t>(
      std::count_if(processes_.begin(), processes_.end(),
                    [](const Process& process) { return !process.now.timing.why_disturbed; }));
}

std::optional<std::string> Processes::WhyDisturbed() const {
  return timed() == 0 ? first().timing.why_disturbed : std::nullopt;
}

std::optional<Comparison> Processes::MatchInOwnThreads(const Process& process,
                                                       const Baseline& baseline,
                                                       const BaselineRules& rules,
                                                       Confirmed confirmed) try {
  const std::vector<Call>& calls = HeldPass(*process.trace).calls;
  const bool has_helpers =
      std::any_of(calls.begin(), calls.end(), [](const Call& call) { return call.helps_scope; });
  const Trace& narrower = has_helpers ? Keep(WithoutHelpers(*process.trace)) : *process.trace;
  Comparison comparison =
      detail::Compare(baseline, TakeSnapshot(narrower, ImpliedEdges::kKept), rules, confirmed);
  if (!comparison.structure.changes.empty()) return std::nullopt;
  matched_without_helpers_ |= has_helpers;
  return comparison;
} catch (const CannotJudge&) {
  return std::nullopt;  // Nothing is left of the range without its helpers.
}

Comparison Processes::Compare(const Baseline& baseline, const BaselineRules& rules,
                              Confirmed confirmed) {
  matched_without_helpers_ = false;
  Comparison all;
  for (const Process& process : processes_) {
    Comparison its = detail::Compare(baseline, process.now, rules, confirmed);
    if (baseline.scope == StructureScope::kOwnThreads && !its.structure.changes.empty())
      its = MatchInOwnThreads(process, baseline, rules, confirmed).value_or(its);
    if (&process == &processes_.front()) {
      all = std::move(its);
    } else {
      AddProcess(its, all);
    }
  }
  return all;
}

Contribution Processes::Contribute() const {
  std::vector<const Snapshot*> snapshots;
  snapshots.reserve(processes_.size());
  for (const Process& process : processes_) snapshots.push_back(&process.now);
  return ContributionOf(snapshots);
}

}  // namespace gpuexpect::detail
