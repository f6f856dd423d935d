#include "trace/steps.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "trace/evidence.h"
#include "trace/ops_of_call.h"
#include "trace/renumbering.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

const Pass& ProgramOf(const Trace& trace) {
  const Pass* program = FindPass(trace, PassKind::kProgram);
  if (program == nullptr) {
    throw Error(
        "--each is for the trace of a whole program. This one has passes of its own, so use --in");
  }
  return *program;
}

}  // namespace

void SkipFirstSteps(Trace& program, const std::string& range_glob, std::size_t count) {
  const Pass& pass = ProgramOf(program);
  std::vector<Call>& calls =
      program.passes[static_cast<std::size_t>(&pass - program.passes.data())].calls;
  std::vector<Occurrence> steps = OccurrencesOf(pass, range_glob);
  steps.resize(std::min(steps.size(), count));
  for (const Occurrence& step : steps) {
    for (const Index call : step.calls) calls[call].holding = Holding::kSkipped;
  }
}

Steps::Steps(const Trace& program, const std::string& range_glob)
    : trace_(program), pass_(ProgramOf(program)), steps_(OccurrencesOf(pass_, range_glob)) {
  if (steps_.empty()) throw CannotJudge("the program made no CUDA call in that NVTX range");
  const auto is_skipped = [&](const Occurrence& step) {
    return pass_.calls[step.calls.front()].holding == Holding::kSkipped;
  };
  has_first_step_ = !is_skipped(steps_.front());
  steps_.erase(std::remove_if(steps_.begin(), steps_.end(), is_skipped), steps_.end());
  if (steps_.empty()) throw CannotJudge("--skip left out every occurrence of that NVTX range");
}

Pass Steps::Cut(const Occurrence& step) const {
  Pass cut;
  cut.kind = PassKind::kProgram;
  cut.collected = pass_.collected;
  cut.collected.Remove(Evidence::kPaging);
  cut.sampled = pass_.sampled;
  cut.gaps = pass_.gaps;
  cut.threads = pass_.threads;
  Renumbering streams;
  Renumbering graphs;
  cut.calls.reserve(step.calls.size());
  for (const Index original : step.calls) {
    Call& call = cut.calls.emplace_back(pass_.calls[original]);
    call.begins_scope = false;
    call.stream = streams(call.stream);
    call.graph = graphs(call.graph);
    for (const Op& its_op : OpsOfCall(pass_, original)) {
      Op& op = cut.ops.emplace_back(its_op);
      op.call = SizeOf(cut.calls) - 1;
      op.stream = streams(op.stream);
    }
  }
  cut.streams = streams.UsedOf(pass_.streams);
  cut.graphs = graphs.UsedOf(pass_.graphs);
  return cut;
}

Pass Steps::Timed(const Occurrence& step) const {
  Pass timed = Cut(step);
  timed.kind = PassKind::kTimed;
  timed.ops.shrink_to_fit();
  // It is taken as the range opens, and the step begins when it is over.
  const auto calibration =
      std::partition_point(pass_.calibrations.begin(), pass_.calibrations.end(),
                           [&](const StepCalibration& one) { return one.end < step.start; });
  const bool is_its_own = calibration != pass_.calibrations.end() && calibration->end <= step.end;
  if (is_its_own) timed.conditions = calibration->conditions;
  timed.conditions.host_time = step.end - (is_its_own ? calibration->end : step.start);
  return timed;
}

// The order of several threads' calls varies, so it plays no part.
std::size_t Steps::GpuWorkOf(const Occurrence& step) const {
  const std::hash<std::string> hash;
  std::size_t sum = 0;
  for (const Index call : step.calls) {
    for (const Op& op : OpsOfCall(pass_, call)) {
      sum += op.kind == OperationKind::kKernel
                 ? hash(op.name.str())
                 : hash(fmt::format("{} {} {}", Word(op.source), Word(op.destination), op.bytes));
    }
  }
  return sum;
}

std::size_t Steps::WorkOf(const Occurrence& step) const {
  std::size_t sum = GpuWorkOf(step);
  for (const Index call : step.calls) {
    if (!Queries(pass_.calls[call].action))
      sum += std::hash<std::string>()(pass_.calls[call].name.str());
  }
  return sum;
}

// Those before the first whose GPU work comes again in the second half. None if no step's does.
std::size_t Steps::StepsThatSetUp() const {
  const std::size_t half = steps_.size() / 2;
  std::set<std::size_t> later;
  for (std::size_t at = half; at < steps_.size(); ++at) later.insert(GpuWorkOf(steps_[at]));
  for (std::size_t at = 0; at < half; ++at) {
    if (later.count(GpuWorkOf(steps_[at])) != 0) return at;
  }
  return 0;
}

Trace Steps::Alone(std::size_t number) const {
  const Occurrence& step = steps_.at(number);
  Trace trace{trace_.device, trace_.cold, {}};
  Pass& cut = trace.passes.emplace_back(Cut(step));
  std::copy_if(
      pass_.ranges.begin(), pass_.ranges.end(), std::back_inserter(cut.ranges),
      [&](const Range& range) { return range.start <= step.end && range.end >= step.start; });
  for (Stall stall : pass_.stalls) {
    stall.call = PositionAmong(step.calls, stall.call);
    stall.behind = PositionAmong(step.calls, stall.behind);
    const bool is_inside = stall.place == StallPlace::kAfterCall
                               ? stall.released >= step.start && stall.released <= step.end
                               : stall.call != kNone;
    if (is_inside) cut.stalls.push_back(stall);
  }
  for (MemoryChange change : pass_.memory) {
    change.call = PositionAmong(step.calls, change.call);
    if (change.call != kNone) cut.memory.push_back(change);
  }
  return trace;
}

Trace Steps::AsSamples() const {
  std::map<std::size_t, std::vector<std::size_t>> by_work;
  for (std::size_t at = 0; at < steps_.size(); ++at) by_work[WorkOf(steps_[at])].push_back(at);
  // Of two that are as usual the later, since first steps set things up.
  const std::vector<std::size_t>& usual =
      std::max_element(by_work.begin(), by_work.end(), [](const auto& a, const auto& b) {
        return std::pair(a.second.size(), a.second.back()) <
               std::pair(b.second.size(), b.second.back());
      })->second;
  Trace trace = Alone(usual.back());
  const bool has_timing = HasTiming(trace);
  for (std::size_t at = has_first_step_ ? 1 : 0; at < steps_.size(); ++at) {
    // A held step can have a wait that none of its calls shows.
    if (!has_timing || !std::binary_search(usual.begin(), usual.end(), at))
      trace.other_steps.push_back(Alone(at));
  }
  if (!has_timing) return trace;
  if (2 * usual.size() > steps_.size()) {
    for (const std::size_t at : usual) trace.passes.push_back(Timed(steps_[at]));
  } else {
    for (std::size_t at = StepsThatSetUp(); at < steps_.size(); ++at)
      trace.passes.push_back(Timed(steps_[at]));
  }
  return trace;
}

}  // namespace gpuexpect::detail
