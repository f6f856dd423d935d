#include "baseline/compare.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <set>
#include <system_error>
#include <utility>

namespace gpuexpect::detail {
namespace {

// How far a figure may move in the bad direction: a share of its value, a fixed amount, and a
// multiple of the noise in the baseline. Host-side figures move a lot between processes and
// machines.
struct Tolerance {
  double share = 0;
  double amount = 0;
  bool higher_is_worse = true;
};

Tolerance ToleranceFor(const std::string& figure) {
  if (figure == kOverlapFigure) return {0, 0.15, false};
  if (figure == kLaunchLatencyFigure) return {2, 10};
  if (figure == kSpanFigure) return {1, 100};
  return {0.25, 5};
}

void CompareFigures(const Measurements& baseline, const Measurements& now, Comparison& comparison) {
  constexpr double kSpreads = 3;
  for (const auto& [name, before] : baseline.figures) {
    const auto found = now.figures.find(name);
    if (found == now.figures.end()) continue;  // Now too small to be measured.
    const Tolerance tolerance = ToleranceFor(name);
    const double margin =
        (tolerance.share * before.centre) + tolerance.amount + (kSpreads * before.spread);
    const double sign = tolerance.higher_is_worse ? 1 : -1;
    const double worse_by = sign * (found->second.centre - before.centre);
    if (worse_by > margin) {
      comparison.regressed.push_back(
          {name, before.centre, found->second.centre, before.centre + (sign * margin)});
    }
    comparison.improved |= -worse_by > margin / (1 + tolerance.share);
  }
}

}  // namespace

Comparison Compare(const Baseline& baseline, const Snapshot& now) {
  Comparison comparison;
  const Structure& expected = baseline.StructureFor(now.model);
  std::set<StructureKey> keys;
  for (const Structure* structure : {&expected, &now.structure}) {
    for (const auto& entry : *structure) keys.insert(entry.first);
  }
  for (const StructureKey& key : keys) {
    const auto lookup = [&](const auto& table) {
      const auto found = table.find(key);
      return found != table.end() ? found->second : decltype(found->second){};
    };
    if (lookup(expected) != lookup(now.structure)) {
      comparison.structure.push_back(
          {key, lookup(expected), lookup(now.structure), lookup(now.origins)});
    }
  }
  if (!comparison.structure.empty()) return comparison;

  const auto measured = baseline.measurements.find(now.model);
  if (measured == baseline.measurements.end()) {
    comparison.timing_unchecked = !now.measurements.figures.empty();
  } else if (now.measurements.figures.empty() && !measured->second.figures.empty()) {
    throw CannotJudge(fmt::format(
        "the baseline has timing for {}, and the recording has no timed pass. Record with timed "
        "passes, or update the baseline to check structure alone",
        now.model));
  } else {
    CompareFigures(measured->second, now.measurements, comparison);
  }
  return comparison;
}

Baseline Updated(std::optional<Baseline> baseline, const Snapshot& now) {
  Baseline updated = baseline ? std::move(*baseline) : Baseline{now.structure, now.model, {}, {}};
  if (updated.structure_model == now.model) updated.structure = now.structure;
  if (updated.structure == now.structure) {
    updated.overrides.erase(now.model);
  } else {
    updated.overrides[now.model] = now.structure;
  }
  if (now.measurements.figures.empty()) {
    updated.measurements.erase(now.model);
  } else {
    updated.measurements[now.model] = now.measurements;
  }
  return updated;
}

BaselineResult CheckBaseline(const Trace& trace, const BaselineRequest& request) {
  using Status = BaselineResult::Status;
  const Snapshot now = TakeSnapshot(trace);
  std::error_code error;
  std::optional<Baseline> baseline;
  if (std::filesystem::exists(request.file, error) || error) baseline = LoadBaseline(request.file);

  BaselineResult result;
  result.model = now.model;
  if (request.update) {
    SaveBaseline(Updated(std::move(baseline), now), request.file);
    result.status = Status::kUpdated;
    return result;
  }
  if (baseline) {
    result.comparison = Compare(*baseline, now);
    result.status = result.comparison.Holds() ? Status::kHolds : Status::kDiffers;
  } else {
    result.status = Status::kMissing;
  }
  if (!request.candidate) return result;
  if (result.Passes() && !result.comparison.timing_unchecked && !result.comparison.improved) {
    std::filesystem::remove(*request.candidate, error);  // One from an earlier run is out of date.
    return result;
  }
  try {
    SaveBaseline(Updated(std::move(baseline), now), *request.candidate);
    result.candidate = request.candidate;
  } catch (const Error& failure) {
    result.candidate_error = failure.what();  // The verdict matters more than its by-product.
  }
  return result;
}

}  // namespace gpuexpect::detail
