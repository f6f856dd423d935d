#include "analysis/timing/timing.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <limits>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "support/spelling.h"
#include "trace/evidence.h"
#include "trace/select.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kNoCall = "the trace lacks the call that submitted some of the work";

// At each start and end, in time order: for how long at least `least` of the operations have run.
std::vector<std::pair<Nanos, Nanos>> RunningTotals(const Pass& pass, const std::vector<Index>& ops,
                                                   int least) {
  std::vector<std::pair<Nanos, Nanos>> changes;
  changes.reserve(2 * ops.size());
  for (const Index op : ops) {
    changes.emplace_back(pass.ops[op].start, 1);
    changes.emplace_back(pass.ops[op].end, -1);
  }
  std::sort(changes.begin(), changes.end());
  Nanos total = 0;
  Nanos previous = 0;
  Nanos running = 0;
  for (auto& [time, change] : changes) {
    if (running >= least) total += time - previous;
    running += std::exchange(change, total);
    previous = time;
  }
  return changes;
}

Nanos TimeWithRunning(const Pass& pass, const std::vector<Index>& ops, int least) {
  return ops.empty() ? 0 : RunningTotals(pass, ops, least).back().second;
}

double PerBusyTime(double amount, Nanos busy) {
  if (busy == 0) throw CannotJudge("the selected work took no measurable time");
  return amount / static_cast<double>(busy);
}

template <typename Measure>
Samples EachPass(const Passes& passes, const SelectorSpec& selector, Measure measure) {
  Samples samples;
  samples.reserve(passes.size());
  for (const Pass* pass : passes) {
    samples.push_back(static_cast<double>(measure(*pass, SelectSome(*pass, selector))));
  }
  return samples;
}

// The first selected operation of each call.
std::vector<Index> OnePerCall(const Pass& pass, const SelectorSpec& selector) {
  std::vector<Index> ops = SelectSome(pass, selector);
  const auto same_call = [&](Index x, Index y) { return pass.ops[x].call == pass.ops[y].call; };
  ops.erase(std::unique(ops.begin(), ops.end(), same_call), ops.end());
  return ops;
}

using WorkKey = std::tuple<OperationKind, std::string_view, Direction, std::uint64_t>;
using WorkCounts = std::map<WorkKey, std::size_t>;

WorkCounts CountWork(const Pass& pass, const SelectorSpec& selector) {
  WorkCounts counts;
  for (const Index at : Select(pass, selector)) {
    const Op& op = pass.ops[at];
    ++counts[{op.kind, op.name.str(), op.direction, op.bytes}];
  }
  return counts;
}

std::optional<std::string> HowWorkDiffers(const Trace& trace, const Passes& timed,
                                          const SelectorSpec& selector) {
  // A cold held pass is the first run, and may well do one-time work.
  const Pass* held = trace.cold ? nullptr : FindPass(trace, PassKind::kHeld);
  const std::string run =
      FindPass(trace, PassKind::kProgram) != nullptr ? "timed step" : "timed pass";
  WorkCounts expected = CountWork(held != nullptr ? *held : *timed.front(), selector);
  for (std::size_t at = 0; at < timed.size(); ++at) {
    WorkCounts actual = CountWork(*timed[at], selector);
    if (actual == expected) continue;
    for (const auto& entry : actual) expected.try_emplace(entry.first, 0);
    for (const auto& [key, count] : expected) {
      if (actual[key] == count) continue;
      const auto& [kind, name, direction, bytes] = key;
      return fmt::format(
          "{} has {} of {} {}, and {} {} has {}", held != nullptr ? "the held pass" : run + " 1",
          count, Word(kind),
          kind == OperationKind::kKernel ? QualifiedName(name) : fmt::format("({} bytes)", bytes),
          run, at + 1, actual[key]);
    }
  }
  return std::nullopt;
}

}  // namespace

Passes PassesWithSameWork(const Trace& trace, const SelectorSpec& selector) {
  Passes timed = TimedPasses(trace, selector.kind);
  // All the work comes first, since a graph's operations are on other streams in a timed pass.
  if (timed.front()->kind == PassKind::kProgram || !HowWorkDiffers(trace, timed, {})) return timed;
  if (const std::optional<std::string> difference = HowWorkDiffers(trace, timed, selector)) {
    if (FindPass(trace, PassKind::kProgram) != nullptr) {
      throw CannotJudge(fmt::format(
          "the GPU work differs between steps, so their timing cannot be combined: {}. Select work "
          "that stays the same, or leave out the first steps with --skip",
          *difference));
    }
    throw CannotJudge(fmt::format(
        "the body's GPU work differs between runs, so their timing cannot be combined: {}. Select "
        "work that stays the same, reset the body's state with {}, or raise {}",
        *difference, BeforeEachOption(), Spelt("Warmup", "warmup=")));
  }
  return timed;
}

Nanos BusyTime(const Pass& pass, const std::vector<Index>& ops) {
  Periods intervals;
  // Neighbours that overlap are joined first, which leaves little of a busy GPU's work to sort.
  for (const Index index : ops) {
    const Op& op = pass.ops[index];
    if (intervals.empty() || op.start > intervals.back().second ||
        op.end < intervals.back().first) {
      intervals.emplace_back(op.start, op.end);
    } else {
      auto& [start, end] = intervals.back();
      start = std::min(start, op.start);
      end = std::max(end, op.end);
    }
  }
  return LengthOfUnion(std::move(intervals));
}

Nanos LengthOfUnion(Periods periods) {
  std::stable_sort(periods.begin(), periods.end());
  Nanos total = 0;
  Nanos busy_until = std::numeric_limits<Nanos>::min();
  for (const auto& [start, end] : periods) {
    if (end > busy_until) total += end - std::max(start, std::exchange(busy_until, end));
  }
  return total;
}

std::optional<double> BusyTimes::Ratio() const {
  if (a == 0 || b == 0) return std::nullopt;
  return static_cast<double>(both) / static_cast<double>(std::min(a, b));
}

BusyTimes MeasureOverlap(const Pass& pass, const std::vector<Index>& a,
                         const std::vector<Index>& b) {
  std::vector<Index> either = a;
  either.insert(either.end(), b.begin(), b.end());
  BusyTimes times{BusyTime(pass, a), BusyTime(pass, b)};
  times.both = times.a + times.b - BusyTime(pass, either);
  return times;
}

std::vector<Nanos> TimesAlongsideAnother(const Pass& pass, const std::vector<Index>& ops) {
  const std::vector<std::pair<Nanos, Nanos>> totals = RunningTotals(pass, ops, 2);
  const auto total_at = [&](Nanos time) {
    return std::lower_bound(totals.begin(), totals.end(), std::pair<Nanos, Nanos>(time, 0))->second;
  };
  std::vector<Nanos> times;
  times.reserve(ops.size());
  for (const Index op : ops)
    times.push_back(total_at(pass.ops[op].end) - total_at(pass.ops[op].start));
  return times;
}

Samples OverlapSamples(const Passes& passes, const SelectorSpec& a, const SelectorSpec& b) {
  return EachPass(passes, a, [&](const Pass& pass, const std::vector<Index>& a_ops) {
    const std::vector<Index> b_ops = SelectSome(pass, b);
    RequireDisjoint(a_ops, a, b_ops, b);
    const BusyTimes times = MeasureOverlap(pass, a_ops, b_ops);
    return PerBusyTime(static_cast<double>(times.both), std::min(times.a, times.b));
  });
}

Samples ConcurrencySamples(const Passes& passes, const SelectorSpec& selector) {
  return EachPass(passes, selector, [](const Pass& pass, const std::vector<Index>& ops) {
    return PerBusyTime(static_cast<double>(TimeWithRunning(pass, ops, 2)), BusyTime(pass, ops));
  });
}

Samples BusyTimeSamples(const Passes& passes, const SelectorSpec& selector) {
  return EachPass(passes, selector, &BusyTime);
}

Samples SpanSamples(const Passes& passes, const SelectorSpec& selector) {
  return EachPass(passes, selector, [](const Pass& pass, const std::vector<Index>& ops) {
    Nanos first = std::numeric_limits<Nanos>::max();
    Nanos last = 0;
    for (const Index op : ops) {
      first = std::min(first, pass.ops[op].start);
      last = std::max(last, pass.ops[op].end);
    }
    return last - first;
  });
}

Samples ThroughputSamples(const Passes& passes, const SelectorSpec& selector) {
  return EachPass(passes, selector, [&](const Pass& pass, const std::vector<Index>& ops) {
    double bytes = 0;
    for (const Index op : ops) {
      if (pass.ops[op].kind == OperationKind::kKernel) {
        throw CannotJudge(fmt::format(
            "{} includes kernels, whose bytes are not known. Select copies", Describe(selector)));
      }
      bytes += static_cast<double>(pass.ops[op].bytes);
    }
    return PerBusyTime(bytes, BusyTime(pass, ops));  // A byte a nanosecond is 1 GB/s.
  });
}

bool HasEveryCall(const Pass& pass) {
  return std::none_of(pass.calls.begin(), pass.calls.end(), [](const Call& call) {
    return !call.out_of_scope && call.name.str().empty();
  });
}

Samples LaunchLatencySamples(const Passes& passes, const SelectorSpec& selector) {
  Samples samples;
  for (const Pass* pass : passes) {
    for (const Index op : OnePerCall(*pass, selector)) {
      const Call& call = pass->calls[pass->ops[op].call];
      if (call.name.str().empty()) throw CannotJudge(kNoCall);
      samples.push_back(static_cast<double>(call.end - call.start));
    }
  }
  return samples;
}

Samples StartLatencySamples(const Passes& passes, const SelectorSpec& selector) {
  Samples samples;
  for (const Pass* pass : passes) {
    Index earlier = 0;
    Nanos busy_until = 0;
    for (const Index selected : OnePerCall(*pass, selector)) {
      for (; earlier < selected; ++earlier)
        busy_until = std::max(busy_until, pass->ops[earlier].end);
      const Op& op = pass->ops[selected];
      if (pass->calls[op.call].name.str().empty()) throw CannotJudge(kNoCall);
      const Nanos submitted = pass->calls[op.call].start;
      // The GPU's clock is only mapped onto the host's, so work can seem to precede its launch.
      if (busy_until <= submitted) {
        samples.push_back(static_cast<double>(std::max<Nanos>(0, op.start - submitted)));
      }
    }
  }
  if (samples.empty()) {
    throw CannotJudge(fmt::format(
        "all of {} had other work ahead of it, so its delay is queue time and not start latency",
        Describe(selector)));
  }
  return samples;
}

}  // namespace gpuexpect::detail
