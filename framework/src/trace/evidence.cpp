#include "trace/evidence.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using WorkKey = std::tuple<OperationKind, std::string_view, Direction, std::uint64_t>;
using WorkCounts = std::map<WorkKey, std::size_t>;

WorkCounts CountWork(const Pass& pass) {
  WorkCounts counts;
  for (const Op& op : pass.ops) {
    if (pass.InScope(op)) ++counts[{op.kind, op.name.str(), op.direction, op.bytes}];
  }
  return counts;
}

void RequireSameWork(WorkCounts expected, std::string_view expected_pass, WorkCounts actual,
                     std::size_t timed_pass_number) {
  if (expected == actual) return;
  for (const auto& entry : actual) expected.try_emplace(entry.first, 0);
  for (const auto& [key, count] : expected) {
    if (actual[key] == count) continue;
    const auto& [kind, name, direction, bytes] = key;
    throw CannotJudge(fmt::format(
        "the body's GPU work differs between runs, so their timing cannot be combined: {} has {} "
        "of {} {}, and timed pass {} has {}. Reset the body's state with Options().BeforeEach, or "
        "raise Warmup",
        expected_pass, count, Word(kind),
        kind == OperationKind::kKernel ? QualifiedName(name) : fmt::format("({} bytes)", bytes),
        timed_pass_number, actual[key]));
  }
}

}  // namespace

const Pass* FindPass(const Trace& trace, PassKind kind) {
  const auto found = std::find_if(trace.passes.begin(), trace.passes.end(),
                                  [&](const Pass& pass) { return pass.kind == kind; });
  return found == trace.passes.end() ? nullptr : &*found;
}

const Pass* FindDetailedPass(const Trace& trace) {
  const Pass* held = FindPass(trace, PassKind::kHeld);
  return held != nullptr ? held : FindPass(trace, PassKind::kProgram);
}

const Gap* FindGap(const Pass& pass, GapKind kind) {
  const auto found = std::find_if(pass.gaps.begin(), pass.gaps.end(),
                                  [&](const Gap& gap) { return gap.kind == kind; });
  return found == pass.gaps.end() ? nullptr : &*found;
}

void RequireNoGap(const Pass& pass, GapKind kind) {
  if (const Gap* gap = FindGap(pass, kind)) throw CannotJudge(gap->reason);
}

const Pass& HeldPass(const Trace& trace) {
  const Pass* held = FindDetailedPass(trace);
  if (held == nullptr) throw CannotJudge("the recording has no held pass");
  RequireNoGap(*held, GapKind::kRecords);
  if (held->calls.empty()) {
    throw CannotJudge("the recording is empty: the body made no CUDA call");
  }
  if (std::all_of(held->calls.begin(), held->calls.end(),
                  [](const Call& call) { return call.out_of_scope; })) {
    throw CannotJudge("the body made no CUDA call in that NVTX range");
  }
  return *held;
}

bool HasTiming(const Trace& trace) {
  const Pass* program = FindPass(trace, PassKind::kProgram);
  if (program == nullptr) return FindPass(trace, PassKind::kTimed) != nullptr;
  if (program->sampled) return false;
  return std::none_of(program->calls.begin(), program->calls.end(), [](const Call& call) {
    return call.holding == Holding::kHeld && !call.out_of_scope;
  });
}

std::vector<const Pass*> TimedPasses(const Trace& trace) {
  if (const Pass* program = FindPass(trace, PassKind::kProgram)) {
    RequireNoGap(*program, GapKind::kRecords);
    if (HasTiming(trace)) return {program};
    throw CannotJudge(program->sampled
                          ? "sampling can change the times. Record again without --sample"
                          : "holding the streams changes the times. Record again without --hold");
  }
  std::vector<const Pass*> timed;
  for (const Pass& pass : trace.passes) {
    if (pass.kind != PassKind::kTimed) continue;
    RequireNoGap(pass, GapKind::kRecords);
    timed.push_back(&pass);
  }
  if (timed.empty()) {
    throw CannotJudge("the recording has no timed pass; Once() and Passes(0) leave them out");
  }
  // A cold held pass is the first run, and may well do one-time work.
  const Pass* held = trace.cold ? nullptr : FindPass(trace, PassKind::kHeld);
  if (held != nullptr) RequireNoGap(*held, GapKind::kRecords);
  const WorkCounts expected = CountWork(held != nullptr ? *held : *timed.front());
  for (std::size_t at = 0; at < timed.size(); ++at) {
    RequireSameWork(expected, held != nullptr ? "the held pass" : "timed pass 1",
                    CountWork(*timed[at]), at + 1);
  }
  return timed;
}

}  // namespace gpuexpect::detail
