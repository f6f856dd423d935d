#include "capture/profile/launch_counter.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <map>
#include <string_view>
#include <utility>

#include "capture/cuda/cuda_thread.h"
#include "support/spelling.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

thread_local std::unique_lock<std::mutex> turn;

}  // namespace

void LaunchCounter::OnDriverCallBegins(const CudaFunction& /*call*/, const DriverCall& driver) {
  // The profiler synchronises, which would ruin a capture.
  if (driver.facts.action != Action::kLaunch || HasOpenCapture()) return;
  const OwnCalls own;
  turn = std::unique_lock(mutex_);
  launches_.push_back({names_.Get(driver.symbol != nullptr ? driver.symbol : ""), std::nullopt});
  if (!profiler_ || driver.current != context_) {
    problem_ = "only the launches of one context are counted";
    return;
  }
  try {
    profiler_->Start();
    started_ = true;
  } catch (const Error& error) {
    problem_ = error.what();
  }
}

void LaunchCounter::OnDriverCallEnds(const CudaFunction& /*call*/, const DriverCall& /*driver*/,
                                     Outcome outcome, const std::vector<BlockChange>& /*memory*/) {
  if (!turn) return;
  const OwnCalls own;
  const std::unique_lock<std::mutex> until_return = std::move(turn);
  try {
    if (std::exchange(started_, false) && profiler_) launches_.back().counters = profiler_->Stop();
  } catch (const Error& error) {
    problem_ = error.what();
  }
  if (outcome != Outcome::kSucceeded) launches_.pop_back();
}

void LaunchCounter::OnContextDestroyed(CUcontext context) {
  const OwnCalls own;
  const std::scoped_lock lock(mutex_);
  if (context == context_) profiler_.reset();
}

void LaunchCounter::AddTo(Pass& held, Index run) {
  const std::scoped_lock lock(mutex_);
  const std::vector<Launch> launches = std::exchange(launches_, {});
  std::map<std::string_view, std::vector<const Launch*>> counted;
  for (const Launch& launch : launches) counted[launch.kernel.str()].push_back(&launch);
  std::map<std::string_view, std::vector<Index>> ops;
  for (Index at = 0; at < SizeOf(held.ops); ++at) {
    if (held.calls[held.ops[at].call].action == Action::kLaunch)
      ops[held.ops[at].name.str()].push_back(at);
  }

  for (const auto& [kernel, its_ops] : ops) {
    const std::vector<const Launch*>& its_launches = counted[kernel];
    if (its_launches.size() != its_ops.size()) {
      problem_ = fmt::format(
          "{} has {} launches in the held pass and {} in the counted one. Reset the body's state "
          "with {}",
          QualifiedName(kernel), its_ops.size(), its_launches.size(), BeforeEachOption());
      continue;
    }
    for (std::size_t nth = 0; nth < its_ops.size(); ++nth) {
      std::optional<LaunchCounters> counters = its_launches[nth]->counters;
      if (!counters) continue;
      counters->op = its_ops[nth];
      counters->run = run;
      held.counters.push_back(*counters);
    }
  }
  if (!problem_.empty()) AddGap(held, Evidence::kCounters, problem_);
}

}  // namespace gpuexpect::detail
