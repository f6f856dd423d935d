#include "analysis/waits/signs_of_waits.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "analysis/timing/statistics.h"
#include "analysis/waits/polls.h"
#include "analysis/waits/timed_waits.h"
#include "trace/cuda_calls.h"
#include "trace/ranges.h"

namespace gpuexpect::detail {
namespace {

// No work ends sooner after its launch has returned, so a shorter delay is no wait.
constexpr Nanos kShortestSpin = 1'500;
// A delay of less than this share of the body's host time cannot be told from its jitter.
constexpr double kShareOfHostTime = 0.1;
// Disturbance and waits only ever add time, and may do so in most passes.
constexpr double kUsualPercentile = 10;

struct CallsThatMayWait {
  std::size_t loads = 0;
  std::size_t rows_of_queries = 0;
  std::size_t rows_that_ask_again = 0;

  [[nodiscard]] bool Exceed(const CallsThatMayWait& other) const {
    return loads > other.loads || rows_of_queries > other.rows_of_queries ||
           rows_that_ask_again > other.rows_that_ask_again;
  }
};

CallsThatMayWait CountCallsThatMayWait(const Pass& pass) {
  CallsThatMayWait counts;
  std::map<std::uint32_t, std::size_t> in_a_row;  // By thread.
  const std::set<std::uint32_t> working = WorkingThreads(pass);
  for (const Call& call : pass.calls) {
    const CallFacts& facts = FactsOf(call);
    if (facts.role == Role::kLoad) ++counts.loads;
    if (!OnlyLooks(call)) in_a_row.erase(call.thread);
    if (!Queries(facts.action) || working.count(call.thread) == 0) continue;
    const std::size_t queries = ++in_a_row[call.thread];
    if (queries == 1) ++counts.rows_of_queries;
    if (queries == 2) ++counts.rows_that_ask_again;
  }
  return counts;
}

// The time of the body's thread from one call that does something to the next.
struct HostCode {
  Nanos start = 0;
  Nanos length = 0;
};

// A pass does not say when the body was entered, so the last includes the time before any call.
std::vector<HostCode> HostCodeOf(const Pass& pass) {
  std::vector<HostCode> pieces;
  Nanos start = 0;
  for (const Call& call : pass.calls) {
    if (RoleOf(pass, call.thread) != ThreadRole::kMain || OnlyLooks(call)) continue;
    pieces.push_back({start, call.start - start});
    start = call.end;
  }
  pieces.push_back({start, pass.conditions.host_time - start});
  return pieces;
}

enum class Outstays : std::uint8_t { kNothing, kWork, kWorkJustBarely };

// Of the work that was last on each stream when the host code began.
Outstays WhatItOutstays(const Pass& pass, const HostCode& code, Nanos delay) {
  std::map<Index, Nanos> last_ends;
  for (const Op& op : pass.ops) {
    if (pass.calls[op.call].start < code.start + code.length) last_ends[op.stream] = op.end;
  }
  Outstays outstays = Outstays::kNothing;
  for (const auto& [stream, end] : last_ends) {
    const Nanos after = end - code.start;
    if (after < -kClockTolerance || after > code.length + (2 * kClockTolerance)) continue;
    if (after >= delay - (2 * kClockTolerance)) return Outstays::kWorkJustBarely;
    outstays = Outstays::kWork;
  }
  return outstays;
}

}  // namespace

std::vector<std::size_t> PassesWithMoreCallsThatWait(const Pass& held,
                                                     const std::vector<const Pass*>& timed) {
  const TimedWaits known_waits(held, FindWaits(held));
  const CallsThatMayWait in_held = CountCallsThatMayWait(held);
  std::vector<std::size_t> positions;
  for (std::size_t at = 0; at < timed.size(); ++at) {
    if (CountCallsThatMayWait(*timed[at]).Exceed(in_held) ||
        !known_waits.IfMoreThanHeld(*timed[at]).empty())
      positions.push_back(at);
  }
  return positions;
}

bool SometimesOutstaysTheGpu(const std::vector<const Pass*>& timed) {
  if (timed.empty()) return false;
  std::vector<std::vector<HostCode>> pieces;
  std::vector<std::vector<double>> lengths;  // By position in the body, and then by pass.
  std::vector<double> host_times;
  for (const Pass* pass : timed) {
    const std::vector<HostCode>& own = pieces.emplace_back(HostCodeOf(*pass));
    lengths.resize(std::max(lengths.size(), own.size()));
    for (std::size_t at = 0; at < own.size(); ++at)
      lengths[at].push_back(static_cast<double>(own[at].length));
    host_times.push_back(static_cast<double>(pass->conditions.host_time));
  }
  const Nanos least_delay =
      std::max(kShortestSpin,
               static_cast<Nanos>(kShareOfHostTime * Percentile(host_times, kUsualPercentile)));
  for (std::size_t at = 0; at < lengths.size(); ++at) {
    const auto usual = static_cast<Nanos>(Percentile(lengths[at], kUsualPercentile));
    std::size_t late_passes = 0;
    for (std::size_t pass = 0; pass < timed.size(); ++pass) {
      if (at >= pieces[pass].size()) continue;
      const Nanos delay = pieces[pass][at].length - usual;
      if (delay < least_delay) continue;
      // A loop that sleeps goes on late, and so does a thread that was interrupted once.
      const Outstays outstays = WhatItOutstays(*timed[pass], pieces[pass][at], delay);
      if (outstays == Outstays::kWorkJustBarely) return true;
      if (outstays == Outstays::kWork && ++late_passes > 1) return true;
    }
  }
  return false;
}

}  // namespace gpuexpect::detail
