#include "analysis/timing/hotspots.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <tuple>

#include "support/spelling.h"
#include "trace/evidence.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// A share is then known to within 0.02, at one standard error.
constexpr std::uint64_t kFewestSamples = 600;

void Add(const SampleCount& sample, Spot& spot) {
  spot.samples += sample.count;
  spot.stalls[sample.stall.str()] += sample.count;
}

template <typename Key>
std::vector<Spot> MostFirst(const std::map<Key, Spot>& spots) {
  std::vector<Spot> sorted;
  sorted.reserve(spots.size());
  for (const auto& entry : spots) sorted.push_back(entry.second);
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const Spot& a, const Spot& b) { return a.samples > b.samples; });
  return sorted;
}

}  // namespace

std::set<std::string> KernelNames(const Pass& pass, const std::vector<Index>& ops) {
  std::set<std::string> names;
  for (const Index op : ops) names.insert(pass.ops[op].name.str());
  return names;
}

Hotspots FindHotspots(const Pass& pass, const std::set<std::string>& kernels) {
  Hotspots found;
  std::map<std::tuple<std::string, int, std::string>, Spot> lines;
  std::map<std::string, Spot> functions;
  std::set<std::string> with_lines;
  for (const SampleCount& sample : pass.samples) {
    if (kernels.count(sample.kernel.str()) == 0 || sample.count == 0) continue;
    const std::string& file = sample.file.str();
    const std::string& function = sample.function.str();
    const Spot line{file, sample.line, function, 0, {}};
    Add(sample, found.whole);
    Add(sample,
        lines.try_emplace({file, sample.line, file.empty() ? function : ""}, line).first->second);
    Add(sample, functions.try_emplace(function, Spot{"", 0, function, 0, {}}).first->second);
    if (!IsCompilerRoutine(function))
      (file.empty() ? found.kernels_without_lines : with_lines).insert(sample.kernel.str());
  }
  for (const std::string& kernel : with_lines) found.kernels_without_lines.erase(kernel);
  found.lines = MostFirst(lines);
  found.functions = MostFirst(functions);
  return found;
}

Hotspots RequireHotspots(const Pass& pass, const std::vector<Index>& ops) {
  if (!pass.sampled)
    throw CannotJudge(std::string("the recording has no samples. Record it with ") +
                      SamplingOption() + ", or `gpuexpect record --sample`");
  // A machine can give samples and refuse counters.
  pass.samples.empty() ? RequireToAnswer(pass, Question::kSamples)
                       : RequireEvidence(pass, Evidence::kSamples);
  const std::set<std::string> kernels = KernelNames(pass, ops);
  for (Index at = 0; at < SizeOf(pass.ops); ++at) {
    const std::string& name = pass.ops[at].name.str();
    if (kernels.count(name) == 0 || std::binary_search(ops.begin(), ops.end(), at)) continue;
    throw CannotJudge(fmt::format(
        "samples do not say which launch they come from, and only some launches of {} are selected",
        QualifiedName(name)));
  }
  Hotspots found = FindHotspots(pass, kernels);
  if (found.whole.samples >= kFewestSamples) return found;
  throw CannotJudge(
      fmt::format("the kernels have {} samples, and {} are needed. Give them more work{}",
                  found.whole.samples, kFewestSamples,
                  found.whole.samples > 0
                      ? ""
                      : ". Code that was first loaded in a run with no warm-up is never sampled"));
}

}  // namespace gpuexpect::detail
