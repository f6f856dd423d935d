#include "verdict/kernels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/blame.h"
#include "trace/evidence.h"
#include "trace/symbols.h"
#include "verdict/op_labels.h"

namespace gpuexpect::detail {
namespace {

// A change counts only beyond this many times the range that a counter showed by itself.
constexpr double kSpreadsForAChange = 3;

// Nothing unless every launch says.
std::optional<double> WorstResource(const Pass& pass, const std::vector<Index>& ops,
                                    KernelFigure figure) {
  std::optional<double> worst;
  for (const Index op : ops) {
    const std::optional<double> value = ResourceOf(pass.ops[op], figure);
    if (!value) return std::nullopt;
    if (!worst || (IsRatio(figure) ? value < worst : value > worst)) worst = value;
  }
  return worst;
}

StoredKernel Describe(const Pass& pass, const std::vector<Index>& ops, OpLabels& label) {
  const Op& first = pass.ops[ops.front()];
  StoredKernel kernel;
  kernel.compiler = first.compiler.str();
  kernel.site = label.SiteOf(OriginOf(pass, first));
  std::set<std::string> codes;  // A run-time compiler can give several kernels one name.
  for (const Index op : ops) {
    ++kernel.launch_shapes[ShapeName(pass.ops[op].shape)];
    codes.insert(pass.ops[op].code.str());
  }
  kernel.code =
      codes.size() == 1 ? *codes.begin() : Fingerprint(fmt::to_string(fmt::join(codes, " ")));
  const std::vector<LaunchCounters> runs = CountersByRun(pass, ops);
  for (const KernelFigure figure : Members<KernelFigure>()) {
    if (IsCounter(figure) && !runs.empty() && HasCounter(runs, figure)) {
      const KernelValue counted = CounterOver(runs, figure);
      kernel.figures[figure] = {Rounded(counted.value), Rounded(counted.spread)};
    } else if (const std::optional<double> worst = WorstResource(pass, ops, figure)) {
      kernel.figures[figure] = {Rounded(*worst), 0};
    }
  }
  return kernel;
}

double LaunchesOf(const StoredKernel& kernel) { return static_cast<double>(kernel.Launches()); }

bool IsASum(KernelFigure figure) {
  return IsCounter(figure) && !IsRatio(figure) && figure != KernelFigure::kSectorsPerRequest;
}

double SharedWavefronts(const KernelSnapshot& run, const std::string& kernel) {
  if (run.launches.count(kernel) == 0) return 0;
  return static_cast<double>(
      CountersByRun(*run.pass, run.launches.at(kernel)).front().shared_wavefronts);
}

Tolerance DefaultTolerance(KernelFigure figure, const KernelSnapshot& run,
                           const std::string& kernel) {
  // The caches write back what they like, and a launch has traffic of its own.
  constexpr double kBytesPerLaunch = 2 << 20;
  switch (figure) {
    case KernelFigure::kInstructions:
      return {0.01, 0};
    case KernelFigure::kDramBytes:
    case KernelFigure::kL2Bytes:
      return {0.1, kBytesPerLaunch * LaunchesOf(run.kernels.at(kernel))};
    case KernelFigure::kSectorsPerRequest:
      return {0.05, 0};
    case KernelFigure::kBankConflicts:
      // The counter also takes in clashes with global loads and stores, which vary.
      return {0.1, 0.05 * SharedWavefronts(run, kernel)};
    case KernelFigure::kAchievedOccupancy:
      return {0, 0.05};
    default:
      return {};
  }
}

void Judge(const KernelValue& before, const KernelValue& now, double tolerance, bool lower_is_worse,
           FigureVerdict& verdict) {
  const double worse = lower_is_worse ? -1 : 1;
  const double change = worse * (now.value - before.value);
  const double margin =
      std::max(tolerance, kSpreadsForAChange * std::max(before.spread, now.spread));
  verdict.limit = std::max(0.0, before.value + (worse * margin));
  if (change > margin) {
    verdict.finding = Finding::kRegressed;
  } else if (change > tolerance) {
    verdict.Set(Finding::kUndecided, "it varies that much from run to run");
  } else if (-change > margin) {
    verdict.finding = Finding::kImproved;
    verdict.outdated = true;
  }
}

// The launch shapes that `other` does not have as often.
std::string ShapesNotIn(const StoredKernel& kernel, const StoredKernel& other) {
  constexpr std::size_t kMostShown = 3;
  std::vector<std::string> texts;
  for (const auto& [shape, count] : kernel.launch_shapes) {
    const auto found = other.launch_shapes.find(shape);
    if (found != other.launch_shapes.end() && found->second == count) continue;
    if (texts.size() <= kMostShown)
      texts.push_back(texts.size() < kMostShown ? fmt::format("{} x {}", count, shape) : "more");
  }
  return texts.empty() ? "none" : fmt::format("{}", fmt::join(texts, ", "));
}

// How often a kernel is launched is for the structure to judge.
bool HaveTheSameShapes(const StoredKernel& a, const StoredKernel& b) {
  if (LaunchesOf(a) == LaunchesOf(b)) return a.launch_shapes == b.launch_shapes;
  return std::equal(a.launch_shapes.begin(), a.launch_shapes.end(), b.launch_shapes.begin(),
                    b.launch_shapes.end(),
                    [](const auto& x, const auto& y) { return x.first == y.first; });
}

class Comparer {
 public:
  Comparer(const KernelSnapshot& now, const Rules& rules) : now_(now), rules_(rules) {}

  void Compare(const std::string& name, const StoredKernel& before) {
    const StoredKernel& now = now_.kernels.at(name);
    if (before.launch_shapes.empty()) {
      result.resources_unchecked = true;
    } else if (FigureVerdict& verdict = Add(name, std::nullopt);
               verdict.finding != Finding::kIgnored && !HaveTheSameShapes(before, now)) {
      verdict.finding = Finding::kRegressed;
      verdict.reason =
          fmt::format("{} became {}", ShapesNotIn(before, now), ShapesNotIn(now, before));
    }
    for (const KernelFigure figure : Members<KernelFigure>()) Compare(name, figure, before, now);
    if (!before.compiler.empty() && !now.compiler.empty() && before.compiler != now.compiler)
      result.earlier_compilers[name] = before.compiler;
  }

  KernelComparison result;

 private:
  static const KernelValue* Find(const StoredKernel& kernel, KernelFigure figure) {
    const auto found = kernel.figures.find(figure);
    return found != kernel.figures.end() ? &found->second : nullptr;
  }

  FigureVerdict& Add(const std::string& kernel, std::optional<KernelFigure> figure) {
    FigureVerdict& verdict = result.verdicts.emplace_back();
    verdict.kernel = kernel;
    verdict.figure = figure;
    verdict.name = fmt::format("{} {}", figure ? Word(*figure) : kLaunchShapeFigure, kernel);
    const ToleranceSpec* rule = RuleFor(rules_, verdict.name);
    if (rule != nullptr && !rule->tolerance) verdict.finding = Finding::kIgnored;
    return verdict;
  }

  void Compare(const std::string& kernel, KernelFigure figure, const StoredKernel& stored,
               const StoredKernel& run) {
    const KernelValue* before = Find(stored, figure);
    const KernelValue* now = Find(run, figure);
    if (now == nullptr && (before == nullptr || (IsCounter(figure) && now_.why_no_counters)))
      return;
    if (before == nullptr && !IsCounter(figure)) {
      result.resources_unchecked = true;
      return;
    }
    FigureVerdict& verdict = Add(kernel, figure);
    if (before != nullptr) verdict.baseline = before->value;
    if (now != nullptr) verdict.now = now->value;
    if (verdict.finding == Finding::kIgnored) return;
    if (before == nullptr || now == nullptr) {
      verdict.SetMissing();
      verdict.outdated = IsCounter(figure);
      result.counters_missing |= now == nullptr && IsCounter(figure);
      return;
    }
    const ToleranceSpec* rule = RuleFor(rules_, verdict.name);
    // With another count, anything from the same sum to the same for each launch is as before.
    KernelValue expected = *before;
    if (IsASum(figure) && LaunchesOf(stored) > 0) {
      const double scaled = before->value * LaunchesOf(run) / LaunchesOf(stored);
      expected.value =
          std::clamp(now->value, std::min(scaled, before->value), std::max(scaled, before->value));
    }
    const double tolerance = rule != nullptr && rule->tolerance
                                 ? *rule->tolerance * (IsRatio(figure) ? 1 : expected.value)
                                 : DefaultTolerance(figure, now_, kernel).At(expected.value);
    Judge(expected, *now, tolerance, IsRatio(figure), verdict);
    if (verdict.finding == Finding::kUnchanged &&
        std::abs(expected.value - before->value) > tolerance)
      verdict.Set(Finding::kExplained, "it is launched more or less often");
    if (figure == KernelFigure::kRegisters && rule == nullptr &&
        verdict.finding == Finding::kRegressed && RegistersCostNothing(stored, run)) {
      verdict.Set(Finding::kExplained,
                  "its occupancy is no lower, and no more spills to local memory");
      verdict.limit.reset();
    }
  }

  static bool RegistersCostNothing(const StoredKernel& before, const StoredKernel& now) {
    const auto no_worse = [&](KernelFigure figure) {
      const KernelValue* then = Find(before, figure);
      const KernelValue* value = Find(now, figure);
      return then != nullptr && value != nullptr &&
             (IsRatio(figure) ? value->value >= then->value : value->value <= then->value);
    };
    return no_worse(KernelFigure::kTheoreticalOccupancy) && no_worse(KernelFigure::kLocalBytes);
  }

  const KernelSnapshot& now_;
  const Rules& rules_;
};

}  // namespace

KernelSnapshot SnapshotKernels(const Pass& pass) {
  KernelSnapshot snapshot;
  snapshot.pass = &pass;
  const Gap* refusal = FindGap(pass, Evidence::kProfiling);
  if (pass.counted && pass.counters.empty() && refusal != nullptr)
    snapshot.why_no_counters = refusal->reason;
  OpLabels label;
  for (Index at = 0; at < SizeOf(pass.ops); ++at) {
    const Op& op = pass.ops[at];
    if (op.kind == OperationKind::kKernel && pass.InScope(op))
      snapshot.launches[label(op)].push_back(at);
  }
  for (const auto& [name, ops] : snapshot.launches)
    snapshot.kernels[name] = Describe(pass, ops, label);
  return snapshot;
}

KernelComparison CompareKernels(const StoredKernels& baseline, const Structure& structure,
                                const KernelSnapshot& now, const Rules& rules) {
  Comparer comparer(now, rules);
  for (const auto& entry : now.kernels) {
    const auto count = structure.find({Section::kKernels, entry.first});
    if (count == structure.end() || count->second.least == 0) continue;
    const auto before = baseline.find(entry.first);
    comparer.Compare(entry.first, before != baseline.end() ? before->second : StoredKernel());
  }
  return std::move(comparer.result);
}

StoredKernels KeepingCounters(StoredKernels now, const StoredKernels& stored) {
  for (auto& [name, kernel] : now) {
    if (stored.count(name) == 0) continue;
    for (const auto& figure : stored.at(name).figures) {
      if (IsCounter(figure.first)) kernel.figures.insert(figure);
    }
  }
  return now;
}

StoredKernels Pooled(const std::vector<StoredKernels>& processes) {
  StoredKernels pooled;
  std::map<std::pair<std::string, KernelFigure>, std::vector<double>> values;
  for (const StoredKernels& process : processes) {
    for (const auto& [name, kernel] : process) {
      StoredKernel& all = pooled.try_emplace(name, kernel).first->second;
      for (const auto& [figure, one] : kernel.figures) {
        all.figures[figure].spread = std::max(all.figures[figure].spread, one.spread);
        values[{name, figure}].push_back(one.value);
      }
    }
  }
  for (auto& [key, each] : values) {
    std::sort(each.begin(), each.end());
    KernelValue& value = pooled[key.first].figures[key.second];
    if (IsCounter(key.second)) {
      value = {each[each.size() / 2], Rounded(std::max(value.spread, each.back() - each.front()))};
    } else {
      value.value = IsRatio(key.second) ? each.front() : each.back();
    }
  }
  return pooled;
}

}  // namespace gpuexpect::detail
