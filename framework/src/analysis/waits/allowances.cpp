#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <optional>

#include "analysis/blame.h"
#include "analysis/waits/timed_waits.h"
#include "analysis/waits/waits.h"
#include "support/spelling.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "trace/recurring.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// Shares waits out among allowances so that as many as possible are covered, whatever order the
// allowances were written in.
class Allocation {
 public:
  // The waits of a timed pass need `timed`.
  explicit Allocation(const std::vector<AllowanceSpec>& allowed, const TimedWaits* timed = nullptr)
      : allowed_(allowed), timed_(timed), taken_(allowed.size()) {}

  bool TryAdd(const HostWait& wait) {
    std::vector<bool> visited(allowed_.size());
    return Place(wait, visited);
  }

 private:
  bool Covers(const AllowanceSpec& allowance, const HostWait& wait) {
    if (allowance.only_first_use && wait.recurs) return false;
    if (allowance.by == AllowanceSpec::By::kKind) {
      return std::count(allowance.kinds.begin(), allowance.kinds.end(), wait.kind) != 0;
    }
    if (wait.call == nullptr) return false;
    const std::string& glob = allowance.glob;
    const bool host_code = wait.kind == WaitKind::kHostCode;
    if (allowance.by == AllowanceSpec::By::kCall) {
      return !host_code && MatchesGlob(PlainCallName(glob), wait.call->name.str());
    }
    const bool by_file = allowance.by == AllowanceSpec::By::kFile;
    const auto is_below = [&](const Call& call) {
      return by_file ? IsBelowFile(call, glob) : IsBelowFunction(call, glob);
    };
    if (wait.pass->kind == PassKind::kTimed ? timed_->AnyLike(*wait.call, is_below)
                                            : is_below(*wait.call)) {
      return true;
    }
    if (by_file) return false;
    auto ranges = ranges_.find({wait.pass, &allowance});
    if (ranges == ranges_.end())
      ranges =
          ranges_.emplace(std::pair(wait.pass, &allowance), BalancedRanges(*wait.pass, glob)).first;
    return host_code ? ranges->second.ContainsHostCode(wait.pass->stalls[wait.stall])
                     : ranges->second.CertainlyContains(*wait.call);
  }

  // Recurses at most once for each allowance.
  bool Place(const HostWait& wait, std::vector<bool>& visited) {  // NOLINT(misc-no-recursion)
    for (std::size_t at = 0; at < allowed_.size(); ++at) {
      if (visited[at] || !Covers(allowed_[at], wait)) continue;
      visited[at] = true;
      if (taken_[at].size() < allowed_[at].times.value_or(SIZE_MAX)) {
        taken_[at].push_back(&wait);
        return true;
      }
      for (const HostWait*& holder : taken_[at]) {
        if (!Place(*holder, visited)) continue;
        holder = &wait;
        return true;
      }
    }
    return false;
  }

  const std::vector<AllowanceSpec>& allowed_;
  const TimedWaits* timed_;
  std::vector<std::vector<const HostWait*>> taken_;
  std::map<std::pair<const Pass*, const AllowanceSpec*>, RangeScope> ranges_;
};

// CUDA's own lazy loading happens once. A body that asks for a load after its warm-up, and in each
// timed pass, has lost its cache.
bool LoadsInEveryRun(const Trace& trace) {
  const auto loads = [](const Pass& pass) {
    return std::any_of(pass.calls.begin(), pass.calls.end(),
                       [](const Call& call) { return FactsOf(call).role == Role::kLoad; });
  };
  return (!trace.cold || FindPass(trace, PassKind::kTimed) != nullptr) &&
         FindPass(trace, PassKind::kHeld) != nullptr &&
         std::all_of(trace.passes.begin(), trace.passes.end(), loads);
}

// Tracing takes room in the launch queue, so the untraced pass has the last word on a full one.
std::vector<HostWait> AllWaits(const Trace& trace, const Pass& held) {
  std::vector<HostWait> waits = FindWaits(held);
  const bool reloads = LoadsInEveryRun(trace);
  for (HostWait& wait : waits) wait.recurs = reloads && wait.kind == WaitKind::kModuleLoad;
  const Pass* queue_check = FindPass(trace, PassKind::kQueueCheck);
  const auto queue_full = [](const HostWait& wait) { return wait.kind == WaitKind::kQueueFull; };
  if (held.kind == PassKind::kProgram) {
    waits.erase(std::remove_if(waits.begin(), waits.end(), queue_full), waits.end());
    return waits;
  }
  if (queue_check == nullptr) {
    // About as many plain launches fit with tracing and gates as without.
    const bool only_launches =
        std::all_of(held.calls.begin(), held.calls.end(), [](const Call& call) {
          return call.action == Action::kLaunch || call.action == Action::kHostFunction ||
                 !Enqueues(call.action);
        });
    for (HostWait& wait : waits) wait.confirmed &= only_launches || !queue_full(wait);
    return waits;
  }
  RequireEvidence(*queue_check, Evidence::kRecords);
  waits.erase(std::remove_if(waits.begin(), waits.end(), queue_full), waits.end());
  for (const HostWait& wait : FindWaits(*queue_check)) {
    if (queue_full(wait)) waits.push_back(wait);
  }
  std::stable_sort(waits.begin(), waits.end(), [](const HostWait& a, const HostWait& b) {
    return a.calls_before < b.calls_before;
  });
  return waits;
}

// Which calls count. A program recorded with --hold is judged where it was held, unless it has been
// narrowed to a range. Occurrences that --skip left out never count.
class JudgedCalls {
 public:
  explicit JudgedCalls(const Pass& pass) {
    bool narrowed = false;
    for (const Call& call : pass.calls) {
      narrowed = narrowed || call.out_of_scope || call.begins_scope;
      any_held_ = any_held_ || (call.holding == Holding::kHeld && !call.out_of_scope);
    }
    only_held_ = any_held_ && !narrowed;
  }

  [[nodiscard]] bool operator()(const Call& call) const {
    return !call.out_of_scope &&
           (call.holding == Holding::kHeld || (call.holding == Holding::kFree && !only_held_));
  }
  [[nodiscard]] bool any_held() const { return any_held_; }

 private:
  bool any_held_ = false;
  bool only_held_ = false;
};

std::string WhyUnconfirmed(const HostWait& wait) {
  const std::string what = wait.call != nullptr ? CallAndLine(*wait.call) : "the start of the body";
  const bool program = wait.pass->kind == PassKind::kProgram;
  if (wait.kind == WaitKind::kQueueFull) {
    return what + " found the launch queue full, but tracing takes room in it. Record it without " +
           OnceOption() + ", so that it can be tried again untraced";
  }
  return fmt::format(
      "{}{} took long with the streams held, and went on taking long after they were released. It "
      "may be waiting or only slow. {}",
      wait.kind == WaitKind::kHostCode ? "host code after " : "", what,
      program
          ? "Leave out the first occurrences with --skip, or hold a range without the slow code"
          : fmt::format("Record it with a warm-up and without {}, so that it can be tried again",
                        OnceOption()));
}

// The first wait of the timed pass that is beyond those of `held` and that no allowance covers.
const Call* FindUncoveredWait(const Pass& timed, const TimedWaits& held,
                              const std::vector<AllowanceSpec>& allowed) {
  const std::vector<HostWait> waits = held.IfMoreThanHeld(timed);
  Allocation allocation(allowed, &held);
  for (const HostWait& wait : waits) {
    if (!allocation.TryAdd(wait)) return wait.call;
  }
  return nullptr;
}

// A wait that no held pass met has no line to name, so it cannot fail a test. But it rules out a
// pass.
void RequireNoFurtherWait(const Trace& trace, const std::vector<TimedWaits>& held,
                          const std::vector<AllowanceSpec>& allowed) {
  std::size_t number = 0;
  for (const Pass* pass : PassesOfKind(trace, PassKind::kTimed)) {
    ++number;
    RequireEvidence(*pass, Evidence::kRecords);
    const Call* call = FindUncoveredWait(*pass, held.front(), allowed);
    const auto explains = [&](const TimedWaits& further) {
      return FindUncoveredWait(*pass, further, allowed) == nullptr;
    };
    if (call == nullptr || std::any_of(held.begin() + 1, held.end(), explains)) continue;
    throw CannotJudge(fmt::format(
        "the body waits more often in timed pass {} than in the held pass, and no allowance "
        "covers its call to {}. Make every run do the same with {}, so that "
        "the held pass can name the line, or allow the wait with {}",
        number, CallAndThread(*pass, *call), BeforeEachOption(),
        Spelt("Allow::Call", "Allow.call")));
  }
}

std::vector<HostWait> NotCovered(const std::vector<HostWait>& waits, Allocation& allocation) {
  std::vector<HostWait> unallowed;
  for (const HostWait& wait : waits) {
    if (wait.confirmed && !allocation.TryAdd(wait)) unallowed.push_back(wait);
  }
  return unallowed;
}

}  // namespace

bool WaitsAreInferred(const Trace& trace) {
  const Pass* program = FindPass(trace, PassKind::kProgram);
  if (program == nullptr) return false;
  const JudgedCalls judged(*program);
  return std::any_of(program->calls.begin(), program->calls.end(), [&](const Call& call) {
    return judged(call) && call.holding != Holding::kHeld;
  });
}

bool HoldFilledTheQueue(const Trace& trace) {
  const Pass* program = FindPass(trace, PassKind::kProgram);
  return program != nullptr &&
         std::any_of(program->stalls.begin(), program->stalls.end(), [&](const Stall& stall) {
           return stall.queue_full && stall.call != kNone &&
                  !program->calls[stall.call].out_of_scope;
         });
}

std::vector<HostWait> UnallowedWaits(const Trace& trace, const std::vector<AllowanceSpec>& allowed,
                                     WaitsOf passes) {
  const Pass& held = HeldPass(trace, Question::kWaits);
  const JudgedCalls judged(held);
  // Without this, a --hold range that never came would leave the start-up's waits to be blamed.
  if (held.kind == PassKind::kProgram && !judged.any_held())
    RequireEvidence(held, Evidence::kWaits);
  if (std::none_of(held.calls.begin(), held.calls.end(), judged)) {
    throw CannotJudge("every call in that range is in an occurrence that --skip left out");
  }
  std::vector<HostWait> waits = AllWaits(trace, held);
  const auto left_out = [&](const HostWait& wait) {
    // Host code stalls only while the streams are held.
    return wait.kind == WaitKind::kHostCode ? !wait.InScope() : !judged(*wait.call);
  };
  waits.erase(std::remove_if(waits.begin(), waits.end(), left_out), waits.end());
  Allocation allocation(allowed);
  std::vector<HostWait> unallowed = NotCovered(waits, allocation);
  if (!unallowed.empty()) return unallowed;
  const bool every_pass = passes == WaitsOf::kEveryPass;
  std::vector<TimedWaits> each_held;
  if (every_pass && FindPass(trace, PassKind::kTimed) != nullptr)
    each_held.emplace_back(held, waits);
  for (const Pass* further : PassesOfKind(trace, PassKind::kHeld)) {
    if (!every_pass || further == &held) continue;
    const std::vector<HostWait> its_waits = WaitsOfAFurtherPass(*further);
    Allocation anew(allowed);
    unallowed = NotCovered(its_waits, anew);
    if (!unallowed.empty()) return unallowed;
    each_held.emplace_back(*further, its_waits);
  }
  for (const HostWait& wait : waits) {
    if (!wait.confirmed && !allocation.TryAdd(wait)) throw CannotJudge(WhyUnconfirmed(wait));
  }
  RequireToRuleOut(held, Question::kWaits);
  if (every_pass) RequireNoFurtherWait(trace, each_held, allowed);
  return unallowed;
}

}  // namespace gpuexpect::detail
