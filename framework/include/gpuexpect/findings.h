// Plain values that the queries on calls, dependencies and advice return. The structs may gain
// fields and the enums may gain members.
#pragma once

#include <gpuexpect/values.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace gpuexpect {

struct ApiCall {
  std::string name;
  SourceLocation location;
  std::string description;
};

struct CriticalStep {
  enum class Kind : std::uint8_t {
    kOperation,
    kCall,
    kHostCode,  // Between two calls.
    kGpuDelay,  // An operation was submitted and free to run, but had not started.
  };

  Kind kind = Kind::kOperation;
  Duration time{};
  std::string description;
};

// How one operation is ordered after another.
enum class Link : std::uint8_t { kStream, kEvent, kLegacyStream, kGraph, kHostWait };

struct Dependency {
  Operation operation;
  Link through = Link::kStream;
};

struct OperationSchedule {
  Operation operation;
  Duration time_on_critical_path{};
  Duration slack{};         // How much later it could end without the whole run ending later.
  Duration waiting_time{};  // From its submission to its start.
  std::vector<Dependency> incoming;
  std::vector<Dependency> outgoing;
};

enum class AdviceKind : std::uint8_t {
  // Why overlap was lost.
  kOrdered,
  kHostWaited,
  kLaunchedTooSlowly,
  kQueuedBehindCopy,
  kNotCoScheduled,
  // Other findings.
  kLowCopyThroughput,
  kLowKernelConcurrency,
  kIdleGap,
};

struct Advice {
  AdviceKind kind = AdviceKind::kOrdered;
  std::string description;
};

std::ostream& operator<<(std::ostream& out, const ApiCall& call);
std::ostream& operator<<(std::ostream& out, const CriticalStep& step);
std::ostream& operator<<(std::ostream& out, const Advice& advice);

}  // namespace gpuexpect
