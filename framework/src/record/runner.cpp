#include "record/runner.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace gpuexpect::detail {
namespace {

// A forked child has none of the threads that the rest of a pass waits for.
void EndIfForked(pid_t process) {
  if (getpid() == process) return;
  std::fputs(
      "gpuexpect: a child that the body forked came back into Record. End it with _exit or exec\n",
      stderr);
  _exit(EXIT_FAILURE);
}

}  // namespace

BodyRunner::BodyRunner(std::function<void()> body, const RecordPlan& plan)
    : body_(std::move(body)), before_each_(plan.before_each), cold_l2_(plan.cold_l2) {}

void BodyRunner::Call(const std::function<void()>& users_code) {
  const pid_t process = getpid();
  try {
    users_code();
    EndIfForked(process);
  } catch (...) {
    EndIfForked(process);
    capture_.Abandon();
    throw;
  }
}

void BodyRunner::Prepare() {
  if (!before_each_) return;
  Call(before_each_);
  capture_.WaitUntilIdle();
}

std::function<void()> BodyRunner::Preparation() {
  if (!before_each_) return nullptr;
  return [this] { Prepare(); };
}

std::chrono::nanoseconds BodyRunner::RunUntraced() {
  Prepare();
  const auto start = std::chrono::steady_clock::now();
  Call(body_);
  const auto host_time = std::chrono::steady_clock::now() - start;
  capture_.WaitUntilIdle();
  return host_time;
}

HeldRun BodyRunner::RunHeld(const HoldPlan& plan) {
  Prepare();
  capture_.BeginHeld(plan);
  for (int run = 0; run < plan.runs; ++run) Call(body_);
  return capture_.EndHeld();
}

void BodyRunner::RunTimed(Calibrated calibrated) {
  Prepare();
  if (cold_l2_) capture_.EvictL2();
  capture_.BeginTimed(calibrated);
  Call(body_);
  capture_.EndTimed();
}

void BodyRunner::AddCounters(Pass& held) {
  capture_.AddCounters(held, Preparation(), [this] { Call(body_); });
}

void BodyRunner::AddSamples(Pass& held) {
  capture_.AddSamples(held, Preparation(), [this] { Call(body_); });
}

}  // namespace gpuexpect::detail
