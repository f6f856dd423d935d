#include <gpuexpect/experimental/profile.h>

#include <algorithm>

#include "analysis/timing/hotspots.h"
#include "analysis/timing/kernel_figures.h"
#include "api/recording_access.h"
#include "report/kernel_view.h"
#include "trace/select.h"

namespace gpuexpect {

Options detail::AddSampling(Options options) {
  PlanOf(options).sampling = true;
  return options;
}

namespace experimental {
namespace {

using detail::Index;
using detail::KernelFigure;
using detail::Pass;

std::vector<Hotspot> ToHotspots(const std::vector<detail::Spot>& spots, std::uint64_t all_samples) {
  std::vector<Hotspot> hotspots;
  for (const detail::Spot& spot : spots) {
    Hotspot hotspot{{spot.file, spot.line, spot.function, "", 0},
                    spot.samples,
                    static_cast<double>(spot.samples) / static_cast<double>(all_samples),
                    {spot.stalls.begin(), spot.stalls.end()}};
    std::stable_sort(hotspot.stalls.begin(), hotspot.stalls.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    hotspots.push_back(std::move(hotspot));
  }
  return hotspots;
}

// Returns `query(pass, kernels)`.
template <typename Query>
auto AskProfile(const Recording& run, const Selector& selector, detail::CallSite site,
                const Query& query) {
  if (const std::optional<std::string> reason = WhyNoProfiling(run)) throw NotRecorded(*reason);
  return Ask(run, site, [&](const detail::Trace& trace) {
    const Pass& pass = HeldPass(trace);
    return query(pass, SelectKernels(pass, SpecOf(selector)));
  });
}

}  // namespace

Options WithCounters(Options options) {
  PlanOf(options).counters = true;
  return options;
}

std::optional<std::string> WhyNoProfiling(const Recording& run) {
  if (run.WhyNotRecorded()) return run.WhyNotRecorded();
  const Pass* pass = FindDetailedPass(detail::RecordingAccess::TraceOf(run));
  const detail::Gap* gap = pass != nullptr ? FindGap(*pass, detail::Evidence::kProfiling) : nullptr;
  return gap != nullptr ? std::optional("the GPU cannot be profiled: " + gap->reason)
                        : std::nullopt;
}

Counters CountersOf(const Recording& run, const Selector& selector, detail::CallSite site) {
  return AskProfile(run, selector, site, [](const Pass& pass, const std::vector<Index>& ops) {
    const std::vector<detail::LaunchCounters> runs = RequireCounters(pass, ops);
    const auto value = [&](KernelFigure figure) { return CounterOver(runs, figure).value; };
    const auto count = [&](KernelFigure figure) {
      return static_cast<std::uint64_t>(value(figure));
    };
    Counters counters{count(KernelFigure::kInstructions),  count(KernelFigure::kDramBytes),
                      count(KernelFigure::kL2Bytes),       value(KernelFigure::kSectorsPerRequest),
                      count(KernelFigure::kBankConflicts), value(KernelFigure::kAchievedOccupancy)};
    for (const KernelFigure figure : detail::Members<KernelFigure>()) {
      if (IsCounter(figure) && !HasCounter(runs, figure))
        counters.missing.emplace_back(Word(figure));
    }
    return counters;
  });
}

Profile ProfileOf(const Recording& run, const Selector& selector, detail::CallSite site) {
  return AskProfile(run, selector, site, [](const Pass& pass, const std::vector<Index>& ops) {
    const detail::Hotspots found = RequireHotspots(pass, ops);
    const std::uint64_t samples = found.whole.samples;
    return Profile{samples, ToHotspots(found.lines, samples), ToHotspots(found.functions, samples),
                   KernelsText(ViewKernels(pass, ops))};
  });
}

}  // namespace experimental
}  // namespace gpuexpect
