// This process's one CUPTI subscription, which lasts until HandBackCupti.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "capture/calls/call_tracker.h"

namespace gpuexpect::detail {

// Switches API callbacks on while it lives, or off for a null observer. It takes the place of an
// earlier one, which must outlive it. A callback in progress keeps the observer alive.
class Observation {
 public:
  explicit Observation(std::shared_ptr<CallTracker> observer);
  ~Observation();
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;

  static bool AnyIsActive();

 private:
  std::shared_ptr<CallTracker> earlier_;
};

// Spares timed passes the callbacks with which stream captures are followed, while it lives.
class UnwatchedCaptures {
 public:
  UnwatchedCaptures();
  ~UnwatchedCaptures();
  UnwatchedCaptures(const UnwatchedCaptures&) = delete;
  UnwatchedCaptures& operator=(const UnwatchedCaptures&) = delete;
};

// Counts those that gpuexpect's own calls load too, of which no observer hears.
std::size_t ModulesLoadedByThisThread();

// Set once CUPTI has shut itself down or a callback has thrown. No later recording is complete.
std::optional<std::string> TracingFault();

}  // namespace gpuexpect::detail
